"""Writes a sheet. Of a source, only the cells that changed are touched."""

import math
import re
from collections import defaultdict
from functools import cached_property
from itertools import compress, count
from pathlib import Path

import numpy as np

from fashion_browser.datasets.answers import FLAG_GROUP, answer_of, code_words, list_text
from fashion_browser.datasets.dataset import UNKNOWN, Dataset
from fashion_browser.datasets.formats.sheet.columns import is_flag_column
from fashion_browser.datasets.formats.sheet.read import FlagColumn, Layout, read_layouts
from fashion_browser.datasets.formats.sheet.table import (
    JSON_LINES_SUFFIXES,
    EditedRow,
    SheetTable,
    save_json_lines,
    save_text_file,
)
from fashion_browser.datasets.formats.sheet.workbook_editor import save_workbook
from fashion_browser.datasets.reading.builder import DatasetBuilder
from fashion_browser.datasets.reading.photos import plain_name
from fashion_browser.datasets.tables import write_table
from fashion_browser.datasets.values import format_number, label_key, rounded, tidy
from fashion_browser.datasets.writing import Output, Revision, has_meaningful_ids
from fashion_browser.garments import LANDMARKS, Visibility

_Cells = dict[int, object]  # By column.
_PHOTO_ROLES = {"photo", "more_photos", "photo_width", "photo_height"}
_PHOTO_ROLES |= {"split", "item", "description", "other"}


class _SheetEditor:
    """Collects one sheet's edits by the dataset's row, since several of those can share a line."""

    def __init__(self, layout: Layout) -> None:
        self.layout, self._table = layout, layout.table
        self.groups = {group.name: column for group, column in self.layout.groups.items()}
        self.added_roles: dict[str, str] = {}
        self.edits: dict[int, _Cells] = defaultdict(dict)
        self._headings: _Cells = {}
        self._width = max(map(len, layout.table.rows))
        self._kept: dict[int, list[tuple[int, _Cells]]] = defaultdict(
            list
        )  # By record, its photos that stay.
        self._copies: dict[int, list[tuple[int, _Cells]]] = defaultdict(list)
        self._gone: dict[int, set[int]] = defaultdict(set)
        self._appended: list[EditedRow] = []

    def column(self, role: str) -> int:
        """Returns the column with this role, which is added if the sheet has none."""
        if role not in self.layout.columns:
            self.layout.columns[role] = self.add(role, role)
        return self.layout.columns[role]

    def add(self, heading: str, role: str) -> int:
        names = (tidy(f"{heading} ({number})" if number > 1 else heading) for number in count(1))
        heading = next(name for name in names if name not in self.layout.roles | self.added_roles)
        self.added_roles[heading], self._headings[self._width] = role, heading
        self._width += 1
        return self._width - 1

    def put(self, row: int, column: int, value: object) -> None:
        self.edits[row][column] = value

    def put_number(self, row: int, role: str, number: float) -> None:
        self.put(row, self.column(role), "" if math.isnan(number) else rounded(number))

    def keep(self, row: int, record: int, place: int, new: bool) -> None:
        """Keeps the photo at `place` in a record. A `new` annotation copies the row without its labels."""
        if new:
            labels = (
                column for column, role in enumerate(self.layout.roles.values()) if role not in _PHOTO_ROLES
            )
            self._copies[record].append((place, dict.fromkeys(labels, "") | self.edits[row]))
        else:
            self._kept[record].append((place, self.edits.get(row, {})))

    def drop(self, record: int, place: int) -> None:
        self._gone[record].add(place)

    def move(self, row: int, record: int, new: bool, to: "_SheetEditor", photo: str) -> None:
        """Moves a row into another split's sheet, matching the columns by heading."""
        roles, cells = self.layout.roles | self.added_roles, self.layout.cells(record)
        kept = [
            cell if not new or role in _PHOTO_ROLES else ""
            for cell, role in zip(cells, roles.values(), strict=False)
        ]
        values, columns = dict(enumerate(kept)) | self.edits[row], self._columns()
        moved: _Cells = {to.column("photo"): photo}
        for heading, role in roles.items():
            if role not in ("photo", "more_photos") and (value := values.get(columns[heading], "")) != "":
                column = to._columns().get(heading, to.layout.columns.get(role))
                moved[to.add(heading, role) if column is None else column] = value
        to._appended.append(EditedRow(None, moved))

    def save(self, out: Path, source: Path | None) -> None:
        lines = [line for record in range(len(self._table.rows)) for line in self._lines(record)]
        lines += self._appended
        self._keep_inherited(lines)
        if out.suffix.lower() in JSON_LINES_SUFFIXES:
            save_json_lines(out, self._table, lines, self._width)
        elif source is None:
            write_table(out, (line.filled(self._table, self._width) for line in lines))
        elif self._table.worksheet:
            save_workbook(out, source, self._table, lines)
        else:
            save_text_file(out, self._table, lines, self._width)

    def _columns(self) -> dict[str, int]:
        existing = {heading: column for column, heading in enumerate(self.layout.headings)}
        return existing | {str(heading): column for column, heading in self._headings.items()}

    def _lines(self, record: int) -> list[EditedRow]:
        """Returns the rows that a record becomes. Its photos get separate rows where their labels differ."""
        if record <= self._table.header:
            return [EditedRow(record, self._headings if record == self._table.header else {})]
        alike: dict[tuple[tuple[int, object], ...], set[int]] = defaultdict(set)
        for place, cells in sorted(self._kept.get(record, ()), key=lambda pair: bool(pair[1])):
            alike[tuple(sorted(cells.items()))].add(place)
        groups = [(places, dict(cells)) for cells, places in alike.items()]
        if len(groups) < 2 and record not in self._copies and not self._gone:
            return [EditedRow(record, groups[0][1] if groups else {})]
        photos = self.layout.photos(self.layout.cells(record))
        leaving = self._gone.get(record, set()).union(*(places for places, _ in groups[1:]))
        if self.layout.is_shop:  # Its variants name the product's photos again.
            read = {place for place, _ in self._kept.get(record, ())}
            plain = [plain_name(name) for _column, name in photos]
            names = self._gone_names | {name for at, name in enumerate(plain) if at in leaving}
            leaving |= {at for at, name in enumerate(plain) if name in names} - read
        staying = set(range(max(len(photos), 1))) - leaving
        groups[:1] = [(staying, groups[0][1] if groups else {})] if staying or self.layout.is_shop else []
        groups += [({place}, cells) for place, cells in self._copies.get(record, ())]
        return [EditedRow(record, cells | self._naming(record, photos, places)) for places, cells in groups]

    @cached_property
    def _gone_names(self) -> set[str]:
        photos = {record: self.layout.photos(self.layout.cells(record)) for record in self._gone}
        gone = (photos[record][place] for record in photos if photos[record] for place in self._gone[record])
        return {plain_name(name) for _column, name in gone}

    def _naming(self, record: int, photos: list[tuple[int, str]], places: set[int]) -> _Cells:
        """Returns the cells that change if a row names only some of its photos."""
        cells: _Cells = {}
        for column in {column for at, (column, _) in enumerate(photos) if at not in places}:
            between = re.search(r"[;,|\n] ?| ", self._table.rows[record][column].partition(photos[0][1])[2])
            names = (name for at, (origin, name) in enumerate(photos) if origin == column and at in places)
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


_MOST_FLAG_COLUMNS = 60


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
    editors = list(map(_SheetEditor, layouts))
    for index, editor in enumerate(editors):
        _edit(editor, revision, revision.records[:, 0] == index)
    places = {(*r[:2], path): r[2] for r, path in zip(records, dataset.paths, strict=True) if r[2] != UNKNOWN}
    for row, (file, record, place) in enumerate(records):
        if (target := revision.moves_to(row)) is None:
            editors[file].keep(row, record, places[file, record, dataset.paths[row]], new=place == UNKNOWN)
        else:
            editors[file].move(row, record, place == UNKNOWN, editors[target], revision.name_in(target, row))
            editors[file].drop(record, places[file, record, dataset.paths[row]])
    for file, record, place in revision.dropped:
        editors[file].drop(record, place)
    for index, (editor, out) in enumerate(zip(editors, output.files, strict=True)):
        editor.save(out, sources[index] if index < len(sources) else None)
        output.roles |= editor.added_roles
        output.progress(index + 1, len(editors))


def _table(rows: list[list[str]]) -> SheetTable:
    return SheetTable(rows, range(1, len(rows) + 1), header=0)


def _edit(editor: _SheetEditor, revision: Revision, in_file: np.ndarray) -> None:
    dataset, changed = revision.dataset, revision.changed

    def rows(mask: np.ndarray | bool = True) -> list[int]:
        return np.flatnonzero(in_file & mask).tolist()

    _put_categories(editor, dataset, rows(changed.categories), rows())
    for row in rows(changed.splits):
        if "split" in editor.layout.columns or revision.moves_to(row) is None:
            editor.put(row, editor.column("split"), dataset.splits[row])
    for row in rows(changed.items):
        editor.put(row, editor.column("item"), dataset.items[row])
    for index in range(len(dataset.schema.groups)):
        if _has_flag_columns(editor, dataset, index):
            _put_flags(editor, dataset, index, rows(changed.groups[index]), rows())
        elif edited := rows(changed.groups[index]):
            _put_lists(editor, dataset, index, edited)
    for row in rows(changed.boxes):
        _put_box(editor, row, dataset.boxes[row])
    _put_landmarks(editor, dataset, rows(changed.landmarks), rows())
    for row in rows(changed.model_labelled):
        editor.put(row, editor.column("model_labelled"), "yes" * bool(dataset.model_labelled[row]))
    numbered = "annotation_id" in editor.layout.columns or has_meaningful_ids(dataset)
    for row in rows(revision.records[:, 2] == UNKNOWN) if numbered else ():
        editor.put(row, editor.column("annotation_id"), dataset.ids[row] if changed.labels[row] else "")
    for heading, mask in changed.columns.items():
        if edited := rows(mask):
            column = editor.layout.text_columns.get(heading)
            role = "description" if heading in dataset.description_columns else "other"
            column = editor.add(heading, role) if column is None else column
            for row in edited:
                editor.put(row, column, dataset.columns[heading][row])


def _put_categories(editor: _SheetEditor, dataset: Dataset, edited: list[int], every: list[int]) -> None:
    one_hot = editor.layout.class_flags
    for row in edited:
        category = dataset.category(row)
        if not one_hot:
            text = category.replace(",", "\\,") if editor.layout.is_shop else category
            editor.put(row, editor.column("category"), text)
            continue
        if category and label_key(category) not in map(label_key, one_hot):
            one_hot[category] = next(iter(one_hot.values()))._replace(column=editor.add(category, "category"))
            for other in every:
                editor.put(other, one_hot[category].column, one_hot[category].no)
        for name, flag in one_hot.items():
            editor.put(row, flag.column, flag.yes if label_key(name) == label_key(category) else flag.no)


def _put_lists(editor: _SheetEditor, dataset: Dataset, index: int, edited: list[int]) -> None:
    group, states = dataset.schema.groups[index], dataset.attributes[:, dataset.schema.group_columns[index]]
    used = list(compress(group.values, states.max(axis=0) == 1))
    if group.name not in editor.groups:
        # A column of attributes that only says yes or no would be read as one flag.
        role = "attribute" if group.exclusive and not is_flag_column(used) else "tags"
        heading = role if group.name == role == "tags" else f"{role}:{group.name}"
        editor.groups[group.name] = editor.add(heading, role)
    column, words = editor.groups[group.name], code_words(used)
    separator = editor.layout.separator(column)
    for row in edited:
        editor.put(row, column, list_text(answer_of(dataset, row, index), separator, words))


def _has_flag_columns(editor: _SheetEditor, dataset: Dataset, index: int) -> bool:
    group, states = dataset.schema.groups[index], dataset.attributes[:, dataset.schema.group_columns[index]]
    if editor.layout.flags:
        return group.name == editor.layout.flag_group.name
    fitting = group.name == FLAG_GROUP and not group.exclusive and len(group.values) <= _MOST_FLAG_COLUMNS
    # A column with no yes or no in it wouldn't be recognised.
    return fitting and group.name not in editor.groups and bool((states != UNKNOWN).any(axis=0).all())


def _put_flags(
    editor: _SheetEditor, dataset: Dataset, group: int, edited: list[int], every: list[int]
) -> None:
    states = dataset.attributes[:, dataset.schema.group_columns[group]]
    for index, name in enumerate(dataset.schema.groups[group].values if edited else ()):
        present = editor.layout.flags.get(name)
        column, yes, no = present or FlagColumn(editor.add(f"attribute:{name}", "attribute"), "yes", "no")
        for row in edited if present else every:
            editor.put(row, column, {1: yes, 0: no, UNKNOWN: "?"}[states[row, index]])


def _put_box(editor: _SheetEditor, row: int, box: np.ndarray) -> None:
    columns, numbers = editor.layout.columns, box.copy()
    sized = "box_xywh" in columns or ("width" in columns and not {"x2", "box"} & columns.keys())
    if sized:
        numbers[2:] -= box[:2]
    if (column := columns.get("box", columns.get("box_xywh"))) is not None:
        editor.put(row, column, "" if np.isnan(box).any() else ", ".join(map(format_number, numbers)))
        return
    roles = ("x1", "y1", "width", "height") if sized else ("x1", "y1", "x2", "y2")
    for role, number in zip(roles, numbers, strict=True):
        editor.put_number(row, role, number)


def _put_landmarks(editor: _SheetEditor, dataset: Dataset, edited: list[int], every: list[int]) -> None:
    if not edited:
        return
    layout, shown = editor.layout, dataset.visibility[every]
    hidden = bool((shown == Visibility.HIDDEN).any())
    words, needs_column = layout.coordinates.visibility_words(hidden), _needs_visibility(shown)
    for slot, name in enumerate(LANDMARKS):
        if f"{name}_x" not in layout.columns and (shown[:, slot] == Visibility.UNKNOWN).all():
            continue
        for row in edited:
            for axis, number in zip("xy", dataset.landmarks[row, slot], strict=True):
                editor.put_number(row, f"{name}_{axis}", number)
        exists = (role := f"{name}_visibility") in layout.columns
        if exists or needs_column[slot]:
            # Beside the word "hidden", a 1 would no longer mean visible.
            as_before = exists and not (hidden and layout.coordinates.visible_or_not)
            for row in edited if as_before else every:
                editor.put(row, editor.column(role), words.get(dataset.visibility[row, slot], ""))


def _needs_visibility(shown: np.ndarray) -> np.ndarray:
    """Returns which landmarks need a visibility column, as coordinates alone can't say all that is known."""
    given = (shown > Visibility.ABSENT).any(axis=1, keepdims=True)
    known = (shown > Visibility.UNKNOWN).any(axis=1, keepdims=True)
    absent, unknown = shown == Visibility.ABSENT, shown == Visibility.UNKNOWN
    return ((shown == Visibility.HIDDEN) | (absent & ~given) | (unknown & known)).any(axis=0)
