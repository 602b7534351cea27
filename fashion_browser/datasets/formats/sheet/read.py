"""Reads a sheet."""

import json
import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from fashion_browser.datasets.answers import FLAG_GROUP, SEPARATORS, Answer, code_words, read_list
from fashion_browser.datasets.dataset import Dataset
from fashion_browser.datasets.formats.label_studio import Result, choices_in, read_regions
from fashion_browser.datasets.formats.sheet.columns import (
    NO,
    YES,
    group_name,
    guess_roles,
    is_flag_column,
    is_shop,
    products,
    shop_category,
    shop_roles,
)
from fashion_browser.datasets.formats.sheet.table import Shown, Table, read_text_file
from fashion_browser.datasets.formats.sheet.workbook import read_workbook
from fashion_browser.datasets.options import ColumnGuess, Guesses, ReadOptions
from fashion_browser.datasets.reading.builder import DatasetBuilder, Landmarks, Row
from fashion_browser.datasets.reading.photos import is_photo_name, photo_names
from fashion_browser.datasets.reading.source import Source
from fashion_browser.datasets.values import (
    BOX_LEFT_OUT,
    LANDMARKS_LEFT_OUT,
    SKIPPED,
    SPLIT_LEFT_OUT,
    Problem,
    RowError,
    is_blank,
    parse_box,
    parse_number,
    parse_size,
    parse_split,
    split_named,
    tidy,
)
from fashion_browser.errors import DatasetError
from fashion_browser.garments import LANDMARKS, AttributeGroup, Box, Visibility
from fashion_browser.translation import _
from fashion_browser.wording import listed

_NUMBER_ROLES = re.compile(r"_[xy]$|^([xy][12]|(photo_)?(width|height))$")
_GROUPED = re.compile(r"[1-9]\d?[.,]\d{3}")
_VISIBILITIES = {
    Visibility.VISIBLE: ("visible", "2", "2.0", "true", "yes"),
    Visibility.HIDDEN: ("hidden", "occluded", "1", "1.0"),
    Visibility.ABSENT: ("absent", "0", "0.0", "false", "no"),
}
_VISIBILITY_WORDS = {word: visibility for visibility, words in _VISIBILITIES.items() for word in words}


class Coordinates:
    def __init__(self, columns: Mapping[str, int], values: Sequence[Sequence[str]]) -> None:
        """`columns` are by role, and `values` by column."""
        self._columns = columns
        numbers = (
            value for role, at in columns.items() if _NUMBER_ROLES.search(role) for value in values[at]
        )
        self._thousands = _thousands_mark(numbers)
        marked = (at for role, at in columns.items() if role.endswith("_visibility"))
        self._codes = {value.strip() for at in marked for value in values[at]} - {""}
        # Columns of only 0 and 1 say "visible or not", where COCO's 1 would be "hidden".
        self.visible_or_not = "1" in self._codes and self._codes <= {"0", "1"}
        self._visibilities = _VISIBILITY_WORDS | ({"1": Visibility.VISIBLE} if self.visible_or_not else {})
        self._slots = [
            s for s, name in enumerate(LANDMARKS) if f"{name}_x" in columns or f"{name}_y" in columns
        ]

    def photo_size(self, cells: Sequence[str]) -> tuple[float, float] | None:
        if "photo_width" not in self._columns:
            return None
        return parse_size(self._number(cells, "photo_width"), self._number(cells, "photo_height"))

    def visibility_words(self, hidden: bool) -> dict[int, int | str]:
        """As this sheet writes them. With `hidden`, they have to be able to say that too."""
        if self.visible_or_not and not hidden:
            return {Visibility.VISIBLE: 1, Visibility.ABSENT: 0}
        numbered = "2" in self._codes
        return {value: int(value) if numbered else words[0] for value, words in _VISIBILITIES.items()}

    def box(self, cells: Sequence[str]) -> Box | None:
        if not is_blank(text := self._number(cells, "box")):
            fields = re.findall(r"[^\s,;\[\]()]+", text)
            return parse_box(fields if len(fields) == 4 else re.findall(r"[^\s;\[\]()]+", text))
        sized = "x2" not in self._columns
        fields = [
            self._number(cells, role)
            for role in ("x1", "y1", *(("width", "height") if sized else ("x2", "y2")))
        ]
        fields = [field for field in fields if not is_blank(field)]
        return parse_box(fields, sized=sized) if fields else None

    def landmarks(self, cells: Sequence[str]) -> Landmarks:
        """Where some are given, an empty one is absent; with a visibility column, that has to say so."""
        points: Landmarks = {}
        empty = []
        for slot in self._slots:
            name = LANDMARKS[slot]
            x, y, word = (self._number(cells, f"{name}_{part}") for part in ("x", "y", "visibility"))
            visibility = Visibility.VISIBLE if is_blank(word) else self._visibilities.get(word.casefold())
            if visibility is None:
                raise RowError(
                    _("“{word}” is not a visibility such as visible, hidden or absent").format(word=word)
                )
            if visibility == Visibility.ABSENT:
                points[slot] = (math.nan, math.nan, visibility)
            elif is_blank(x) and is_blank(y):
                empty += [slot] * (f"{name}_visibility" not in self._columns)
            elif is_blank(x) or is_blank(y):
                raise RowError(_("{landmark} has only one of x and y").format(landmark=name))
            elif any(point := (parse_number(x), parse_number(y))) or not is_blank(word):
                points[slot] = (*point, visibility)
            else:
                empty.append(slot)
        return points and dict.fromkeys(empty, (math.nan, math.nan, Visibility.ABSENT)) | points

    def _number(self, cells: Sequence[str], role: str) -> str:
        """Whatever its cell rounds it to."""
        cell = cells[self._columns[role]] if role in self._columns else ""
        if isinstance(cell, Shown):
            return f"{cell.number:f}".rstrip("0").rstrip(".")
        text = cell.strip()
        return text.replace(self._thousands, "") if self._thousands and _GROUPED.fullmatch(text) else text


def _thousands_mark(numbers: Iterable[str]) -> str:
    """Whether 1.200 or 1,200 is over a thousand shows from the decimal mark of the sheet's other numbers."""
    decimals = {found[1] for number in numbers if (found := re.search(r"([.,])\d\d?\s*$", number))}
    return {".": ",", ",": "."}[decimals.pop()] if len(decimals) == 1 else ""


class FlagColumn(NamedTuple):
    column: int
    yes: str  # As this sheet writes them.
    no: str


class Layout:
    """A table's columns by meaning."""

    def __init__(self, table: Table, chosen: Mapping[str, str]) -> None:
        self.table, self.headings = table, table.headings
        body = dict(table.body())
        self.values = {
            h: [cells[i] if i < len(cells) else "" for cells in body.values()]
            for i, h in enumerate(self.headings)
        }
        self.is_shop = is_shop(self.headings)
        self.roles = (shop_roles if self.is_shop else guess_roles)(self.values, chosen)
        self.columns: dict[str, int] = {}  # By role.
        self.groups: dict[AttributeGroup, int] = {}
        self.flags: dict[str, FlagColumn] = {}
        self.others: dict[str, int] = {}
        pictured = {column for record, column in table.pictures}
        for column, (heading, role) in enumerate(self.roles.items()):
            if role == "attribute" and is_flag_column(self.values[heading]):
                self.flags[group_name(heading)] = _flag_column(column, self.values[heading])
            elif role in ("attribute", "tags"):
                taken = any(group.name == group_name(heading) for group in self.groups)
                self.groups[
                    AttributeGroup(heading if taken else group_name(heading), (), role == "attribute")
                ] = column
            elif role != "other":
                self.columns[role] = column
            elif column not in pictured and (
                tidy(table.rows[table.header][column]) or any(self.values[heading])
            ):
                self.others[heading] = column
        taken = any(group.name == FLAG_GROUP for group in self.groups)
        self.flag_group = AttributeGroup("flags" if taken else FLAG_GROUP, tuple(self.flags), exclusive=False)
        self.photo_columns = self.with_role("photo") + self.with_role("more_photos")
        self.regions = self.with_role("regions")
        self.coordinates = Coordinates(self.columns, list(self.values.values()))
        self.words = {at: code_words(set(self.values[self.headings[at]])) for at in self.groups.values()}
        self.inherited = dict(table.merged)  # The record that a blank cell takes its value from.
        self._products: dict[int, str] = {}
        if self.is_shop:
            self._inherit(list(body))

    def with_role(self, role: str) -> list[int]:
        return [column for column, own in enumerate(self.roles.values()) if own == role]

    def cells(self, record: int) -> list[str]:
        """As wide as the header, and with what the row takes from its product's first."""
        cells = self.table.rows[record] + [""] * (len(self.headings) - len(self.table.rows[record]))
        for column in range(len(cells)) if self.is_shop else ():
            if (record, column) in self.inherited:
                cells[column] = self.table.rows[self.inherited[record, column]][column]
        return cells

    def cell(self, cells: Sequence[str], role: str) -> str:
        return cells[self.columns[role]].strip() if role in self.columns else ""

    def photos(self, cells: Sequence[str]) -> list[tuple[int, str]]:
        """The names in a row, each with its column."""
        return [
            (at, name) for at in self.photo_columns for name in photo_names(cells[at]) if not is_blank(name)
        ]

    def category(self, cells: Sequence[str]) -> str:
        text = self.cell(cells, "category")
        return shop_category(text) if self.is_shop else text

    def item(self, record: int, cells: Sequence[str]) -> str:
        text = self._products.get(record) or self.cell(cells, "item")
        return "" if is_blank(text) else tidy(text)

    def answers(self, cells: Sequence[str]) -> dict[str, Answer]:
        found = ((group.name, _answer(cells[at], self.words[at])) for group, at in self.groups.items())
        answers = {name: answer for name, answer in found if answer is not None}
        words = {name: cells[flag.column].strip().casefold() for name, flag in self.flags.items()}
        if words:
            answers[self.flag_group.name] = Answer(
                present=tuple(name for name, word in words.items() if word in YES),
                unknown=tuple(
                    name for name, word in words.items() if is_blank(word) and (word or self.flags[name].no)
                ),
            )
        return answers

    def separator(self, column: int) -> str:
        """What this column puts between names, or else what the sheet's other lists do."""
        for columns in ([column], self.groups.values()):
            cells = (
                cell for at in columns if at < len(self.headings) for cell in self.values[self.headings[at]]
            )
            if used := Counter(mark for cell in cells for mark in re.findall(rf" ?[{SEPARATORS}] ?", cell)):
                return used.most_common(1)[0][0]
        return "; "

    def _inherit(self, records: list[int]) -> None:
        labels = [*self.with_role("category"), *self.with_role("split"), *self.groups.values()]
        item = self.headings[self.columns["item"]] if "item" in self.columns else None
        values = list(self.values.values())
        for row, (first, name) in enumerate(products(self.values, item)):
            self._products[records[row]] = name
            blank = (at for at in labels if not values[at][row].strip() and values[at][first].strip())
            self.inherited |= {(records[row], column): records[first] for column in blank}


def results_in(heading: str, cell: str) -> list[Result]:
    """Label Studio's JSON in a cell."""
    if '{"' in cell[:3]:
        with suppress(ValueError, RecursionError):
            return Result.all_in(heading, json.loads(cell))
    return []


def _answer(cell: str, words: tuple[str, ...]) -> Answer | None:
    choices = choices_in(results_in("", cell)) if cell[:1] in "[{" else None
    return Answer(tuple(choices[""])) if choices else read_list(cell, words)


def _flag_column(column: int, values: Sequence[str]) -> FlagColumn:
    """In a column of ticks, which has no word for no, an empty cell is no."""
    words = [value.strip() for value in dict.fromkeys(values)]
    no = next((word for word in words if word.casefold() in NO), "")
    return FlagColumn(
        column, next((word for word in words if word.casefold() in YES), "1" if no == "0" else "yes"), no
    )


_CHANGE_LISTS = {"field", "changed photo"}
_SAMPLES = 4
_ROWS_TO_RECOGNISE = 100


def read_table(path: Path, encoding: str | None = None, most: int | None = None) -> Table:
    is_workbook = path.suffix.lower() in (".xlsx", ".xlsm")
    return read_workbook(path, most) if is_workbook else read_text_file(path, encoding, most)


def holds_labels(path: Path) -> bool:
    """False for other sheets that lie in a dataset's folder, such as a list of changes."""
    try:
        layout = Layout(read_table(path, most=_ROWS_TO_RECOGNISE), {})
    except DatasetError:
        return False
    return "photo" in layout.columns and not _CHANGE_LISTS & set(map(str.lower, layout.headings))


def guess(source: Source, options: ReadOptions) -> Guesses:
    table = read_table(source.files[0], options.encoding)
    layout = Layout(table, options.roles)
    columns = tuple(
        ColumnGuess(
            h, role, tuple(islice(filter(None, map(tidy, dict.fromkeys(layout.values[h]))), _SAMPLES))
        )
        for h, role in layout.roles.items()
    )
    return Guesses(source.format, (table.encoding or "").removesuffix("_sig") or None, columns)


def read(source: Source, options: ReadOptions) -> Dataset:
    builder = DatasetBuilder(source.name, options)
    roles: dict[str, str] = {}
    encodings = set()
    for index, file in enumerate(source.files):
        table = read_table(file, options.encoding)
        layout = Layout(table, roles | options.roles)
        _check_layout(layout, file)
        roles |= layout.roles
        encodings.add(table.encoding)
        builder.notes += [*table.notes, *_notes(layout)]
        for group in (*layout.groups, layout.flag_group):
            builder.groups.setdefault(group.name, group)
        _read_rows(builder, source, index, layout)
    builder.options = replace(options, roles=roles, encoding=encodings.pop() if len(encodings) == 1 else None)
    dataset = builder.build()
    return replace(dataset, records=None) if "regions" in roles.values() else dataset


def _check_layout(layout: Layout, file: Path) -> None:
    if not layout.headings:
        cause = _("{file} is empty; choose a sheet with one row for each photo.")
    elif "photo" not in layout.columns:
        cause = _("{file} has no photo column among {headings}; head one path, file, filename or image.")
    elif is_photo_name(layout.headings[layout.columns["photo"]]):
        cause = _("{file} has no header row; add one that names its columns, such as path and category.")
    else:
        return
    raise DatasetError(
        cause.format(file=file, headings=", ".join(listed([h[:30]]) for h in layout.headings[:6]))
    )


def _notes(layout: Layout) -> list[str]:
    notes = [_("This is read as a shop's export: each photo has its product's labels.")] * layout.is_shop
    for column in layout.groups.values():
        words = {value.strip() for value in set(layout.values[layout.headings[column]]) if is_blank(value)}
        if words := {word for word in words if len(word) > 1} - set(layout.words[column]):
            note = _(
                "In the column “{heading}”, {words} means “not labelled”; put a word in quotes to keep it."
            )
            notes.append(note.format(heading=layout.headings[column], words=listed(sorted(words))))
    return notes


def _read_rows(builder: DatasetBuilder, source: Source, index: int, layout: Layout) -> None:
    table, file, width = layout.table, source.files[index], len(layout.headings)
    pictures = {record: paths[0] for (record, column), paths in table.pictures.items()}
    named = []  # Each photo's record, its place in the row, its name and its split.
    for record, own in table.body():
        cells = layout.cells(record)
        split = split_named(layout.cell(cells, "split")) or source.split_of(file)
        if table.worksheet is None and "".join(own[width:]).strip():
            cause = _("The row has more cells than the header's {count}, perhaps from a “{mark}” in a name")
            cause = cause.format(count=width, mark=table.delimiter)
            builder.problems.append(Problem.of(file, table.lines[record], cause, SKIPPED))
        elif (photos := layout.photos(cells)) or not layout.is_shop:  # A shop's variant needs no photo.
            named += [
                (record, place, name, split) for place, (column, name) in enumerate(photos or [(0, "")])
            ]
    finder, seen = builder.finder(source.photo_root(file, builder.options)), set()
    paths = finder.locate([each[2] for each in named], [each[3] for each in named], addresses=layout.is_shop)
    for (record, place, _name, split), path in zip(named, paths, strict=True):
        if isinstance(path, RowError) and record in pictures and not place:
            builder.notes.append(_("Where a row names no photo that is there, its pasted picture is taken."))
            path = Path(pictures[record])
        if isinstance(path, RowError):
            builder.problems.append(Problem.of(file, table.lines[record], path, SKIPPED))
            continue
        cells, row = layout.cells(record), Row(path, (index, record, place), file, table.lines[record], split)
        _read_labels(builder, row, cells, layout)
        if (
            layout.is_shop and not row.box and (row.item, path) in seen
        ):  # A variant shows its product's photo.
            continue
        seen.add((row.item, path))
        results = [each for at in layout.regions for each in results_in(layout.headings[at], cells[at])]
        builder.rows += (results and read_regions(builder, row, results)) or [row]
    builder.problems.sort(key=lambda problem: (source.files.index(problem.file), problem.line or 0))


def _read_labels(builder: DatasetBuilder, row: Row, cells: list[str], layout: Layout) -> None:
    coordinates = layout.coordinates
    row.category, row.item, row.answers = (
        layout.category(cells),
        layout.item(row.record[1], cells),
        layout.answers(cells),
    )
    row.columns = {heading: cells[column].strip() for heading, column in layout.others.items()}
    row.model_labelled = layout.cell(cells, "model_labelled").casefold() in YES
    row.split = builder.attempt(row, SPLIT_LEFT_OUT, parse_split, layout.cell(cells, "split")) or row.split
    row.box = builder.attempt(row, BOX_LEFT_OUT, coordinates.box, cells)
    row.landmarks = builder.attempt(row, LANDMARKS_LEFT_OUT, coordinates.landmarks, cells)
    row.id = layout.cell(cells, "annotation_id")
    if size := coordinates.photo_size(cells):
        builder.sizes[row.path] = size
