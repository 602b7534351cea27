"""Writes a sheet. Of a source, only the cells that changed are touched."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property
from itertools import compress, count
from pathlib import Path

import numpy as np

from fashion_browser.datasets.builder import DatasetBuilder
from fashion_browser.datasets.dataset import UNKNOWN
from fashion_browser.datasets.formats.sheet.read import FlagColumn, Layout, read_layouts
from fashion_browser.datasets.formats.sheet.table import EditedRow, SheetTable, save_table
from fashion_browser.datasets.formats.sheet.workbook import save_workbook
from fashion_browser.datasets.labels import (
    FLAG_GROUP,
    SEPARATORS,
    answer_of,
    code_words,
    is_flag_column,
    list_text,
)
from fashion_browser.datasets.photo_finder import plain_name
from fashion_browser.datasets.values import format_number, rounded
from fashion_browser.datasets.writing import Output, Revision, has_meaningful_ids
from fashion_browser.garments import LANDMARKS, AttributeGroup, Visibility, label_key, tidy

_Cells = dict[int, object]  # By column.
_MOST_FLAG_COLUMNS = 60
_PHOTO_ROLES = {"photo", "more_photos", "photo_width", "photo_height"}
_PHOTO_ROLES |= {"split", "item", "description", "other"}


class _SheetEditor:
    """Collects one file's edits by the dataset's row, since several of those can share a line."""

    def __init__(self, layout: Layout, revision: Revision, file: int) -> None:
        self.layout, self._table = layout, layout.table
        self._revision, self._dataset = revision, revision.dataset
        self._in_file = revision.records[:, 0] == file
        self._groups = {group.name: column for group, column in layout.groups.items()}
        self.added_roles: dict[str, str] = {}
        self.edits: dict[int, _Cells] = defaultdict(dict)
        self._columns = {heading: column for column, heading in enumerate(layout.headings)}
        self._width = max(map(len, layout.table.rows))
        label_roles = set(layout.roles.values()) - _PHOTO_ROLES
        self._no_labels: _Cells = dict.fromkeys(layout.with_role(*label_roles), "")
        # By record, its photos that stay, that are copied for a new annotation, and that go. Each is given
        # by its place in the record, and the first two kinds with their edits.
        self._kept: dict[int, list[tuple[int, _Cells]]] = defaultdict(list)
        self._copies: dict[int, list[tuple[int, _Cells]]] = defaultdict(list)
        self.gone: dict[int, set[int]] = defaultdict(set)
        self._appended: list[EditedRow] = []

    def column(self, role: str) -> int:
        """Returns the column with this role, which is added if the sheet has none."""
        if role not in self.layout.columns:
            self.layout.columns[role] = self.add(role, role)
        return self.layout.columns[role]

    def add(self, heading: str, role: str) -> int:
        names = (tidy(f"{heading} ({number})" if number > 1 else heading) for number in count(1))
        heading = next(name for name in names if name not in self._columns)
        self.added_roles[heading], self._columns[heading] = role, self._width
        self._width += 1
        return self._columns[heading]

    def put_changes(self) -> None:
        """Sets the cells of every label that changed in this file's rows."""
        dataset, changed = self._dataset, self._revision.changed
        self._put_categories()
        for row in self._rows(changed.splits):
            if "split" in self.layout.columns or self._revision.moves_to(row) is None:
                self._put(row, "split", dataset.splits[row])
        for row in self._rows(changed.items):
            self._put(row, "item", dataset.items[row])
        for index, mask in enumerate(changed.groups):
            if edited := self._rows(mask):
                self._put_group(index, edited)
        for row in self._rows(changed.boxes):
            self._put_box(row, dataset.boxes[row])
        if edited := self._rows(changed.landmarks):
            self._put_landmarks(edited)
        for row in self._rows(changed.model_labelled):
            self._put(row, "model_labelled", "yes" if dataset.model_labelled[row] else "")
        if "annotation_id" in self.layout.columns or has_meaningful_ids(dataset):
            for row in self._rows(self._revision.records[:, 2] == UNKNOWN):
                self._put(row, "annotation_id", dataset.ids[row] if changed.labels[row] else "")
        for heading, mask in changed.columns.items():
            if edited := self._rows(mask):
                if (column := self.layout.text_columns.get(heading)) is None:
                    role = "description" if heading in dataset.description_columns else "other"
                    column = self.add(heading, role)
                for row in edited:
                    self.edits[row][column] = dataset.columns[heading][row]

    def keep(self, row: int, record: int, place: int, new: bool) -> None:
        """Keeps the photo at `place` in a record. A `new` annotation copies the row without its labels."""
        if new:
            self._copies[record].append((place, self._no_labels | self.edits[row]))
        else:
            self._kept[record].append((place, self.edits.get(row, {})))

    def move(self, row: int, record: int, new: bool, to: "_SheetEditor", photo: str) -> None:
        """Moves a row into another split's sheet, matching the columns by heading."""
        cells: _Cells = dict(enumerate(self.layout.cells(record)))
        cells |= (self._no_labels if new else {}) | self.edits[row]
        moved: _Cells = {to.column("photo"): photo}
        for heading, role in (self.layout.roles | self.added_roles).items():
            value = cells.get(self._columns[heading], "")
            if role not in ("photo", "more_photos") and value != "":
                column = to._columns.get(heading, to.layout.columns.get(role))
                moved[to.add(heading, role) if column is None else column] = value
        to._appended.append(EditedRow(None, moved))

    def save(self, out: Path, source: Path | None) -> None:
        lines = [line for record in range(len(self._table.rows)) for line in self._lines(record)]
        lines += self._appended
        self._keep_inherited(lines)
        if source and self._table.worksheet:
            save_workbook(out, source, self._table, lines)
        else:
            save_table(out, self._table, lines, self._width)

    def _rows(self, mask: np.ndarray | bool = True) -> list[int]:
        return np.flatnonzero(self._in_file & mask).tolist()

    def _put(self, row: int, role: str, value: object) -> None:
        self.edits[row][self.column(role)] = value

    def _put_numbers(self, row: int, roles: Sequence[str], numbers: np.ndarray) -> None:
        for role, number in zip(roles, numbers, strict=True):
            self._put(row, role, "" if math.isnan(number) else rounded(number))

    def _put_categories(self) -> None:
        one_hot = self.layout.class_flags
        for row in self._rows(self._revision.changed.categories):
            category = self._dataset.category(row)
            if not one_hot:
                self._put(row, "category", category.replace(",", "\\,") if self.layout.is_shop else category)
            elif category and label_key(category) not in map(label_key, one_hot):
                added = next(iter(one_hot.values()))._replace(column=self.add(category, "category"))
                one_hot[category] = added
                for other in self._rows():
                    self.edits[other][added.column] = added.no
            for name, flag in one_hot.items():
                self.edits[row][flag.column] = flag.yes if label_key(name) == label_key(category) else flag.no

    def _put_group(self, index: int, edited: list[int]) -> None:
        """Writes one group of attributes: a column of yes and no for each value, or else one of names."""
        dataset, group = self._dataset, self._dataset.schema.groups[index]
        states = dataset.attributes[:, dataset.schema.group_columns[index]]
        if self._takes_flags(group, states):
            for value, name in enumerate(group.values):
                flag = self.layout.flags.get(name)
                column, yes, no = flag or FlagColumn(self.add(f"attribute:{name}", "attribute"), "yes", "no")
                for row in edited if flag else self._rows():
                    self.edits[row][column] = {1: yes, 0: no, UNKNOWN: "?"}[states[row, value]]
            return
        used = list(compress(group.values, states.max(axis=0) == 1))
        if group.name not in self._groups:
            # A column of attributes that only says yes or no would be read as one flag.
            role = "attribute" if group.exclusive and not is_flag_column(used) else "tags"
            heading = role if group.name == role == "tags" else f"{role}:{group.name}"
            self._groups[group.name] = self.add(heading, role)
        column = self._groups[group.name]
        separator, words = self._separator(column), code_words(used)
        for row in edited:
            self.edits[row][column] = list_text(answer_of(dataset, row, index), separator, words)

    def _takes_flags(self, group: AttributeGroup, states: np.ndarray) -> bool:
        if self.layout.flags:
            return group.name == self.layout.flag_group.name
        fitting = group.name == FLAG_GROUP and not group.exclusive and len(group.values) <= _MOST_FLAG_COLUMNS
        # A column with no yes or no in it wouldn't be recognised.
        return fitting and group.name not in self._groups and bool((states != UNKNOWN).any(axis=0).all())

    def _separator(self, column: int) -> str:
        """Returns what this column puts between names, or else what the sheet's other lists do."""
        by_column = dict(enumerate(self._table.columns.values()))
        for columns in ([column], self.layout.groups.values()):
            cells = (cell for index in columns for cell in by_column.get(index, ()))
            if used := Counter(mark for cell in cells for mark in re.findall(rf" ?[{SEPARATORS}] ?", cell)):
                return used.most_common(1)[0][0]
        return "; "

    def _put_box(self, row: int, box: np.ndarray) -> None:
        columns = self.layout.columns
        sized = "box_xywh" in columns or ("width" in columns and not {"x2", "box"} & columns.keys())
        numbers = np.append(box[:2], box[2:] - box[:2]) if sized else box
        if (column := columns.get("box", columns.get("box_xywh"))) is not None:
            self.edits[row][column] = "" if np.isnan(box).any() else ", ".join(map(format_number, numbers))
        else:
            roles = ("x1", "y1", "width", "height") if sized else ("x1", "y1", "x2", "y2")
            self._put_numbers(row, roles, numbers)

    def _put_landmarks(self, edited: list[int]) -> None:
        dataset, layout, shown = self._dataset, self.layout, self._dataset.visibility[self._in_file]
        hidden = bool((shown == Visibility.HIDDEN).any())
        words, needs_column = layout.coordinates.visibility_words(hidden), _needs_visibility(shown)
        for slot, name in enumerate(LANDMARKS):
            if f"{name}_x" not in layout.columns and (shown[:, slot] == Visibility.UNKNOWN).all():
                continue
            for row in edited:
                self._put_numbers(row, (f"{name}_x", f"{name}_y"), dataset.landmarks[row, slot])
            exists = (role := f"{name}_visibility") in layout.columns
            if exists or needs_column[slot]:
                # Beside the word "hidden", a 1 would no longer mean visible.
                as_before = exists and not (hidden and layout.coordinates.visible_or_not)
                for row in edited if as_before else self._rows():
                    self._put(row, role, words.get(dataset.visibility[row, slot], ""))

    def _lines(self, record: int) -> list[EditedRow]:
        """Returns the rows that a record becomes. Its photos get separate rows where their labels differ."""
        if record <= self._table.header:
            added: _Cells = {self._columns[heading]: heading for heading in self.added_roles}
            return [EditedRow(record, added if record == self._table.header else {})]
        alike: dict[tuple[tuple[int, object], ...], set[int]] = defaultdict(set)
        for place, cells in sorted(self._kept.get(record, ()), key=lambda pair: bool(pair[1])):
            alike[tuple(sorted(cells.items()))].add(place)
        groups = [(places, dict(cells)) for cells, places in alike.items()]
        if len(groups) < 2 and record not in self._copies and not self.gone:
            return [EditedRow(record, groups[0][1] if groups else {})]
        photos = self.layout.photos(self.layout.cells(record))
        leaving = self.gone.get(record, set()).union(*(places for places, _ in groups[1:]))
        if self.layout.is_shop:  # Its variants name the product's photos again.
            read = {place for place, _ in self._kept.get(record, ())}
            plain = [plain_name(name) for _column, name in photos]
            names = self._gone_names | {name for index, name in enumerate(plain) if index in leaving}
            leaving |= {index for index, name in enumerate(plain) if name in names} - read
        staying = set(range(max(len(photos), 1))) - leaving
        groups[:1] = [(staying, groups[0][1] if groups else {})] if staying or self.layout.is_shop else []
        groups += [({place}, cells) for place, cells in self._copies.get(record, ())]
        return [
            EditedRow(record, cells | self._photo_cells(record, photos, places)) for places, cells in groups
        ]

    @cached_property
    def _gone_names(self) -> set[str]:
        photos = {record: self.layout.photos(self.layout.cells(record)) for record in self.gone}
        gone = (photos[record][place] for record in photos if photos[record] for place in self.gone[record])
        return {plain_name(name) for _column, name in gone}

    def _photo_cells(self, record: int, photos: list[tuple[int, str]], places: set[int]) -> _Cells:
        """Returns the cells that change if a row names only some of its photos."""
        cells: _Cells = {}
        kept = [photo for place, photo in enumerate(photos) if place in places]
        for column in {column for place, (column, _name) in enumerate(photos) if place not in places}:
            between = re.search(r"[;,|\n] ?| ", self._table.rows[record][column].partition(photos[0][1])[2])
            names = (name for origin, name in kept if origin == column)
            cells[column] = (between[0] if between else "\n").join(names)
        return cells

    def _keep_inherited(self, lines: list[EditedRow]) -> None:
        """Writes an inherited value into its cell, if the row that it came from changes or goes."""
        firsts = {line.record: line for line in reversed(lines)}
        for line in lines if self.layout.is_shop else ():
            for column in range(len(self.layout.headings)):
                if (origin := self.layout.inherited.get((line.record or 0, column))) is not None:
                    before = self._table.rows[origin][column]
                    now, wanted = firsts[origin].cells.get(column, before), line.cells.pop(column, before)
                    line.cells.update({column: wanted or "?"} if wanted != now else {})


def write_sheet(revision: Revision, output: Output) -> None:
    dataset, sources = revision.dataset, revision.source.files if revision.source else ()
    records = revision.records.tolist()
    if revision.source:
        layouts = read_layouts(revision.source, DatasetBuilder(dataset.options))
    else:
        names = [[output.photo_name(path)] for path in dataset.paths]
        layouts = [Layout(_table([["path"], *names]), {"path": "photo"})]
        records = [(0, row + 1, 0) for row in range(len(dataset))]
    for _file in revision.files[len(layouts) :]:
        layouts.append(Layout(_table([layouts[0].headings]), layouts[0].roles))
    editors = [_SheetEditor(layout, revision, file) for file, layout in enumerate(layouts)]
    for editor in editors:
        editor.put_changes()
    pairs = zip(records, dataset.paths, strict=True)
    places = {(file, record, path): place for (file, record, place), path in pairs if place != UNKNOWN}
    for row, (file, record, place) in enumerate(records):
        editor, photo_place = editors[file], places[file, record, dataset.paths[row]]
        if (target := revision.moves_to(row)) is None:
            editor.keep(row, record, photo_place, new=place == UNKNOWN)
        else:
            editor.move(row, record, place == UNKNOWN, editors[target], revision.name_in(target, row))
            editor.gone[record].add(photo_place)
    for file, record, place in revision.dropped:
        editors[file].gone[record].add(place)
    for index, (editor, out) in enumerate(zip(editors, output.files, strict=True)):
        editor.save(out, sources[index] if index < len(sources) else None)
        output.roles |= editor.added_roles
        output.progress(index + 1, len(editors))


def _table(rows: list[list[str]]) -> SheetTable:
    return SheetTable(rows, range(1, len(rows) + 1), header=0)


def _needs_visibility(shown: np.ndarray) -> np.ndarray:
    """Returns which landmarks need a visibility column, as coordinates alone can't say all that is known."""
    given = (shown > Visibility.ABSENT).any(axis=1, keepdims=True)
    known = (shown > Visibility.UNKNOWN).any(axis=1, keepdims=True)
    absent, unknown = shown == Visibility.ABSENT, shown == Visibility.UNKNOWN
    return ((shown == Visibility.HIDDEN) | (absent & ~given) | (unknown & known)).any(axis=0)
