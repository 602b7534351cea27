"""Reads a sheet: from its columns' roles to the photos and labels of each row."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import islice, repeat
from pathlib import Path
from typing import NamedTuple

from fashion_browser.datasets import values
from fashion_browser.datasets.builder import DatasetBuilder, Landmarks, Row
from fashion_browser.datasets.dataset import Dataset
from fashion_browser.datasets.formats.sheet.columns import Column, group_name, guess_roles, is_shop, squashed
from fashion_browser.datasets.formats.sheet.table import FormattedNumber, SheetTable, read_text_file
from fashion_browser.datasets.formats.sheet.workbook import read_workbook
from fashion_browser.datasets.labels import (
    FLAG_GROUP,
    NO,
    NOTHING,
    YES,
    Answer,
    code_words,
    is_flag_column,
    read_list,
)
from fashion_browser.datasets.options import ColumnGuess, Guesses, ReadOptions, roles_by_heading
from fashion_browser.datasets.photo_finder import PhotoFinder, is_photo_name, photo_names
from fashion_browser.datasets.source import Source
from fashion_browser.datasets.values import Outcome, RowError, is_blank
from fashion_browser.errors import DatasetError
from fashion_browser.garments import LANDMARKS, AttributeGroup, Box, Visibility, tidy
from fashion_browser.translation import _
from fashion_browser.wording import listed

_NUMBER_ROLES = re.compile(r"_[xy]$|^([xy][12]|(photo_)?(width|height))$")
_WITH_THOUSANDS = re.compile(r"[1-9]\d?[.,]\d{3}")
_VISIBILITIES = {
    Visibility.VISIBLE: ("visible", "2", "2.0", "true", "yes"),
    Visibility.HIDDEN: ("hidden", "occluded", "1", "1.0"),
    Visibility.ABSENT: ("absent", "0", "0.0", "false", "no"),
}
_VISIBILITY_WORDS = {word: visibility for visibility, words in _VISIBILITIES.items() for word in words}
_CHANGE_LIST_HEADINGS = {"field", "changed photo"}
_SAMPLES_SHOWN = 4
_MATCHES_BEYOND_CHANCE = 100


class SheetMerit(NamedTuple):
    """How likely a sheet is to hold its folder's labels. Larger is likelier."""

    chosen_columns: int  # Those that the user gave a role.
    has_labels: bool
    is_plain: bool  # Its heading or its file extensions mark the photo column.


def read_table(
    path: Path, encoding: str | None, finder: PhotoFinder | None = None, preview: bool = False
) -> SheetTable:
    """Reads any kind of sheet. A `preview` has only the start of a large one."""
    if path.suffix.lower() in (".xlsx", ".xlsm") and path.stat().st_size:
        return read_workbook(path, finder or PhotoFinder(path.parent), preview)
    return read_text_file(path, encoding, preview)


def merit(path: Path, options: ReadOptions, finder: PhotoFinder) -> SheetMerit | None:
    """Judges a sheet by its start. Returns None for one that names no photos, or lists changes."""
    table = read_table(path, options.encoding, finder, preview=True)
    if _CHANGE_LIST_HEADINGS & set(map(str.lower, table.headings)):
        return None
    roles = guess_roles(table.columns, options.roles, finder)
    chosen = roles_by_heading(options.roles, table.headings)
    has_labels = bool(set(roles.values()) - {"photo", "more_photos", "other"})
    for column in (Column(name, table.columns[name]) for name, role in roles.items() if role == "photo"):
        plain = column.heading in chosen or column.named_role == "photo" or column.has_file_names
        enough = min(finder.photo_count / 2, _MATCHES_BEYOND_CHANCE) if not plain else 0
        if plain or column.has_long_values or column.matches(finder) >= enough:
            return SheetMerit(len(chosen), has_labels, plain)
    return None


def guess_sheet(source: Source, builder: DatasetBuilder) -> Guesses:
    layout = read_layouts(source, builder)[0]
    encoding = (layout.table.encoding or "").removesuffix("_sig") or None
    cells = layout.table.columns
    columns = (ColumnGuess(name, role, samples_of(cells[name])) for name, role in layout.roles.items())
    return Guesses(source.format, encoding, tuple(columns))


def samples_of(cells: Iterable[str]) -> tuple[str, ...]:
    return tuple(islice(filter(None, map(tidy, dict.fromkeys(cells))), _SAMPLES_SHOWN))


def read_layouts(source: Source, builder: DatasetBuilder) -> list["Layout"]:
    """Returns each file's layout. Files with the same headings, one a split, are guessed as one sheet."""
    finders = [builder.finder_for(source, file) for file in source.files]
    tables = list(map(read_table, source.files, repeat(builder.options.encoding), finders))
    roles: dict[tuple[str, ...], dict[str, str]] = {}
    for table, finder in sorted(zip(tables, finders, strict=True), key=lambda pair: -len(pair[0].headings)):
        if (headings := tuple(table.headings)) not in roles:
            alike = [other for other in tables if other.headings == table.headings]
            columns = {name: [cell for other in alike for cell in other.columns[name]] for name in headings}
            known = {name: role for earlier in roles.values() for name, role in earlier.items()}
            roles[headings] = guess_roles(columns, known | builder.options.roles, finder)
    return [Layout(table, roles[tuple(table.headings)]) for table in tables]


def read_sheet(source: Source, builder: DatasetBuilder) -> Dataset:
    layouts, by_product = read_layouts(source, builder), []
    for index, (file, layout) in enumerate(zip(source.files, layouts, strict=True)):
        finder = builder.finder_for(source, file)
        photos = _photo_column(layout, file, finder)
        builder.notes += [*layout.table.notes, *_layout_notes(layout, builder.options)]
        builder.problems += layout.table.problems
        builder.categories |= {name: None for name in layout.class_flags if name not in builder.categories}
        for group in (*layout.groups, layout.flag_group):
            builder.groups.setdefault(group.name, group)
        by_product.append(photos.names_products(finder))
        _read_rows(builder, source, index, layout, by_product[-1])
    builder.problems.sort(key=lambda problem: (source.files.index(problem.file), problem.line or 0))
    roles = {heading: role for layout in layouts for heading, role in layout.roles.items()}
    encodings = {layout.table.encoding for layout in layouts}
    encoding = encodings.pop() if len(encodings) == 1 else None
    builder.options = replace(builder.options, roles=roles, encoding=encoding)
    if not any(by_product):
        return builder.build()
    builder.notes.append(_("Each row is a product, and labels the photos that are named after its code."))
    return replace(builder.build(), records=None)  # A row can't hold labels that differ among its photos.


def _photo_column(layout: "Layout", file: Path, finder: PhotoFinder) -> Column:
    """Returns the column that names the photos, or raises DatasetError with the reason why none does."""
    heading = layout.headings[layout.columns["photo"]] if "photo" in layout.columns else None
    if layout.table.problems and not layout.headings:
        cause = _("{file} has no line that is a whole JSON object; save it with one object on each line.")
    elif heading is None and not layout.table.body:
        cause = _("{file} is empty; choose a sheet with one row for each photo.")
    elif heading is None:
        cause = _(
            "{file} has no photo column among {headings}: none names the photos in {folder}. "
            "Put the photos beside or below it, or choose their folder."
        )
    elif is_photo_name(heading) or (re.search(r"\d{3}", heading) and finder.knows(heading)):
        cause = _("{file} has no header row; add one that names its columns, such as path and category.")
    else:
        return Column(heading, layout.table.columns[heading])
    headings = ", ".join(listed([heading[:30]]) for heading in layout.headings[:6])
    raise DatasetError(cause.format(file=file, headings=headings, folder=finder.root))


def _layout_notes(layout: "Layout", options: ReadOptions) -> list[str]:
    """Returns what the user should know of the guesses, and of the cells that aren't read."""
    notes = []
    if layout.is_shop:
        notes.append(_("This is read as a shop's export: each photo has its product's labels."))
    for column in layout.groups.values():
        heading = layout.headings[column]
        blanks = {value.strip() for value in set(layout.table.columns[heading]) if is_blank(value)}
        if words := {word for word in blanks if len(word) > 1} - set(layout.code_words[column]):
            note = _(
                "In the column “{heading}”, {words} means “not labelled”; put a word in quotes to keep it."
            )
            notes.append(note.format(heading=heading, words=listed(sorted(words))))
    chosen = roles_by_heading(options.roles, layout.headings)
    guessed = {heading: role for heading, role in layout.roles.items() if heading not in chosen}
    for heading, role in guessed.items():
        if role == "box_xywh":
            note = _("The boxes in “{heading}” can't all be two corners, so are read as x, y, width, height.")
            notes.append(note.format(heading=heading))
        elif role == "other" and Column(heading, layout.table.columns[heading]).holds_shapes:
            note = _(
                "The column “{heading}” seems to hold boxes or outlines, which are not read. Give each box a "
                "row with x1, y1, x2 and y2, or export the labels as COCO."
            )
            notes.append(note.format(heading=heading))
    return notes


def _read_rows(
    builder: DatasetBuilder, source: Source, index: int, layout: "Layout", by_product: bool
) -> None:
    table, file, width = layout.table, source.files[index], len(layout.headings)
    pictures = {record: paths[0] for (record, _column), paths in table.pictures.items()}
    finder = builder.finder_for(source, file)
    named = []  # Each photo's record, its index in the row, its name and its split.
    for record, written in table.body.items():
        cells = layout.cells(record)
        split = values.split_named(layout.cell(cells, "split")) or source.split_of(file)
        photos = [name for _column, name in layout.photos(cells)]
        if by_product:
            photos = [name for code in photos for name in [*map(str, finder.views_of(code))] or [code]]
        if table.worksheet is None and "".join(written[width:]).strip():
            cause = _("The row has more cells than the header's {count}, perhaps from a “{mark}” in a name")
            cause = cause.format(count=width, mark=table.delimiter)
            builder.report_at(file, table.lines[record], cause, Outcome.NO_ROW)
        elif photos or not layout.is_shop:  # A variant needs no photo.
            named += [(record, place, name, split) for place, name in enumerate(photos or [""])]
    taken = set()
    names, splits = [photo[2] for photo in named], [photo[3] for photo in named]
    paths = finder.locate(names, splits, addresses=layout.is_shop)
    folder_splits = _splits_by_folder(paths, finder.root)
    for (record, place, _name, split), path in zip(named, paths, strict=True):
        if isinstance(path, RowError) and record in pictures and not place:
            builder.notes.append(_("Where a row names no photo that is there, its pasted picture is taken."))
            path = Path(pictures[record])
        if isinstance(path, RowError):
            builder.report_at(file, table.lines[record], path, Outcome.NO_ROW)
            continue
        row = Row(path, (index, record, place), file, table.lines[record])
        row.split = split or folder_splits.get(path.parent, "")
        layout.read_labels(builder, row, by_product)
        if layout.is_shop and not row.box and (row.item, path) in taken:  # A variant repeats a photo.
            continue
        taken.add((row.item, path))
        builder.rows.append(row)


def _splits_by_folder(paths: list[Path | RowError], root: Path) -> dict[Path, str]:
    """Returns the split that each photo's folder is named for, unless all are in one, which is no split."""
    photos = {path.parent: path for path in paths if isinstance(path, Path)}
    inside = (path for path in photos.values() if path.is_relative_to(root))
    splits = {path.parent: values.split_in_path(path.relative_to(root)) for path in inside}
    return splits if len(set(splits.values()) - {""}) > 1 else {}


class FlagColumn(NamedTuple):
    """A column of yes and no, with the words that this sheet uses for them."""

    column: int
    yes: str
    no: str  # Empty in a column of ticks, where an empty cell means no.

    @classmethod
    def of(cls, column: int, cells: Sequence[str]) -> "FlagColumn":
        words = [cell.strip() for cell in dict.fromkeys(cells)]
        no = next((word for word in words if word.casefold() in NO), "")
        default = {"0": "1", "false": "true"}.get(no, "yes")
        return cls(column, next((word for word in words if word.casefold() in YES), default), no)


class Layout:
    """A table's columns sorted by role, and what a row's cells say under those roles."""

    def __init__(self, table: SheetTable, roles: Mapping[str, str]) -> None:
        """`roles` has a role for each heading, in the table's order."""
        self.table, self.headings, self.roles = table, table.headings, dict(roles)
        self.is_shop = is_shop(self.headings)
        self.columns: dict[str, int] = {}  # By role, for the roles that only one column has.
        self.groups: dict[AttributeGroup, int] = {}
        self.flags: dict[str, FlagColumn] = {}
        self.class_flags: dict[str, FlagColumn] = {}  # In a one-hot sheet, each category's column.
        self.text_columns: dict[str, int] = {}  # Those that become the dataset's `columns`.
        pictured = {column for _record, column in table.pictures}
        one_hot = len(self.with_role("category")) > 1
        for column, (heading, role) in enumerate(roles.items()):
            cells, name = table.columns[heading], group_name(heading)
            if role == "category" and one_hot:
                self.class_flags[heading] = FlagColumn.of(column, cells)
            elif role == "attribute" and is_flag_column(cells):
                self.flags[name] = FlagColumn.of(column, cells)
            elif role in ("attribute", "tags"):
                taken = any(group.name == name for group in self.groups)
                self.groups[AttributeGroup(heading if taken else name, (), role == "attribute")] = column
            elif role not in ("other", "description"):
                self.columns[role] = column
            # An item's code stays under its heading too, so that it can be shown and split by.
            is_text = role in ("other", "description") or (role == "item" and heading.lower() != "item")
            if is_text and column not in pictured and (tidy(table.rows[table.header][column]) or any(cells)):
                self.text_columns[heading] = column
        taken = any(group.name == FLAG_GROUP for group in self.groups)
        self.flag_group = AttributeGroup("flags" if taken else FLAG_GROUP, tuple(self.flags), exclusive=False)
        self.photo_columns = self.with_role("photo") + self.with_role("more_photos")
        self._cells = list(table.columns.values())  # By column.
        self.coordinates = _Coordinates(self.columns, self._cells)
        self.code_words = {column: code_words(set(self._cells[column])) for column in self.groups.values()}
        self.inherited = dict(table.merged)  # The record that a blank cell takes its value from.
        self._products: dict[int, str] = {}
        if self.is_shop:
            self._inherit_from_products()

    def with_role(self, *roles: str) -> list[int]:
        return [column for column, role in enumerate(self.roles.values()) if role in roles]

    def cells(self, record: int) -> list[str]:
        """Returns a row's cells, as many as the header's, with those that it inherits from its product."""
        cells = self.table.rows[record] + [""] * (len(self.headings) - len(self.table.rows[record]))
        for column in range(len(cells)) if self.is_shop else ():
            if (record, column) in self.inherited:
                cells[column] = self.table.rows[self.inherited[record, column]][column]
        return cells

    def cell(self, cells: Sequence[str], role: str) -> str:
        return cells[self.columns[role]].strip() if role in self.columns else ""

    def photos(self, cells: Sequence[str]) -> list[tuple[int, str]]:
        """Returns the column and name of each photo in a row."""
        names = ((column, name) for column in self.photo_columns for name in photo_names(cells[column]))
        return [(column, name) for column, name in names if not is_blank(name)]

    def read_labels(self, builder: DatasetBuilder, row: Row, by_product: bool) -> None:
        """Sets a row's labels from its record. With `by_product`, the photo's cell is the item's code."""
        record = row.record[1]
        cells = self.cells(record)
        row.category = builder.attempt(row, Outcome.NO_LABEL, self._category, cells) or ""
        item = self._products.get(record) or self.cell(cells, "item")
        row.item = "" if is_blank(item) else tidy(item)
        if by_product and not row.item:
            row.item = self.cell(cells, "photo")
        row.answers = self._answers(cells)
        row.columns = {heading: cells[column].strip() for heading, column in self.text_columns.items()}
        row.model_labelled = self.cell(cells, "model_labelled").casefold() in YES
        split = self.cell(cells, "split")
        row.split = builder.attempt(row, Outcome.NO_SPLIT, values.parse_split, split) or row.split
        row.size = self.coordinates.photo_size(cells)
        row.box = builder.attempt(row, Outcome.NO_BOX, self.coordinates.box, cells)
        row.landmarks = builder.attempt(row, Outcome.NO_LANDMARKS, self.coordinates.landmarks, cells)
        row.id = self.cell(cells, "annotation_id")

    def _category(self, cells: Sequence[str]) -> str:
        flags = self.class_flags
        ticked = [name for name in flags if cells[flags[name].column].strip().lower() in YES]
        if len(ticked) > 1:
            raise RowError(_("The row has several categories: {names}", names=listed(ticked)))
        text = "".join(ticked) or self.cell(cells, "category")
        return _shop_category(text) if self.is_shop else text

    def _answers(self, cells: Sequence[str]) -> dict[str, Answer]:
        answers = {}
        for group, column in self.groups.items():
            if (answer := read_list(cells[column], self.code_words[column])) is not None:
                answers[group.name] = answer
        if words := {name: cells[flag.column].strip().casefold() for name, flag in self.flags.items()}:
            present = (name for name, word in words.items() if word in YES)
            blank = (name for name, word in words.items() if is_blank(word))
            unknown = (name for name in blank if words[name] or self.flags[name].no)
            answers[self.flag_group.name] = Answer(tuple(present), tuple(unknown))
        return answers

    def _inherit_from_products(self) -> None:
        inheriting = [*self.with_role("category", "split", "description"), *self.groups.values()]
        item = self.headings[self.columns["item"]] if "item" in self.columns else None
        records, cells = list(self.table.body), self._cells
        for row, (first, name) in enumerate(_shop_products(self.table.columns, item)):
            self._products[records[row]] = name
            for column in inheriting:
                if not cells[column][row].strip() and cells[column][first].strip():
                    self.inherited[records[row], column] = records[first]


class _Coordinates:
    """Reads boxes and landmarks from a row's cells."""

    def __init__(self, columns: Mapping[str, int], cells: Sequence[Sequence[str]]) -> None:
        """`columns` are by role, and `cells` by column."""
        self._columns = columns
        numeric = (column for role, column in columns.items() if _NUMBER_ROLES.search(role))
        self._thousands = _thousands_mark(cell for column in numeric for cell in cells[column])
        marked = (column for role, column in columns.items() if role.endswith("_visibility"))
        self._codes = {value.strip() for column in marked for value in cells[column]} - {""}
        # Columns of only 0 and 1 say "visible or not", where COCO's 1 would be "hidden".
        self.visible_or_not = "1" in self._codes and self._codes <= {"0", "1"}
        self._visibilities = _VISIBILITY_WORDS | ({"1": Visibility.VISIBLE} if self.visible_or_not else {})
        self._slots = [
            slot for slot, name in enumerate(LANDMARKS) if f"{name}_x" in columns or f"{name}_y" in columns
        ]

    def photo_size(self, cells: Sequence[str]) -> tuple[float, float] | None:
        if "photo_width" not in self._columns:
            return None
        return values.parse_size(self._text(cells, "photo_width"), self._text(cells, "photo_height"))

    def visibility_words(self, hidden: bool) -> dict[int, int | str]:
        """Returns this sheet's words for each visibility. With `hidden`, they include one for that."""
        if self.visible_or_not and not hidden:
            return {Visibility.VISIBLE: 1, Visibility.ABSENT: 0}
        numbered = "2" in self._codes
        return {value: int(value) if numbered else words[0] for value, words in _VISIBILITIES.items()}

    def box(self, cells: Sequence[str]) -> Box | None:
        for role in ("box", "box_xywh"):
            if not is_blank(text := self._text(cells, role)) and text != NOTHING:
                return values.parse_box(values.box_fields(text), sized=role == "box_xywh")
        sized = "x2" not in self._columns
        roles = ("x1", "y1", "width", "height") if sized else ("x1", "y1", "x2", "y2")
        fields = [text for role in roles if not is_blank(text := self._text(cells, role))]
        return values.parse_box(fields, sized=sized) if fields else None

    def landmarks(self, cells: Sequence[str]) -> Landmarks:
        """Returns the row's landmarks. Beside others, an empty one with no visibility column is absent."""
        points: Landmarks = {}
        empty = []
        for slot in self._slots:
            name = LANDMARKS[slot]
            x, y, word = (self._text(cells, f"{name}_{part}") for part in ("x", "y", "visibility"))
            visibility = Visibility.VISIBLE if is_blank(word) else self._visibilities.get(word.casefold())
            if visibility is None:
                raise RowError(_("“{word}” is not a visibility such as visible, hidden or absent", word=word))
            if visibility == Visibility.ABSENT:
                points[slot] = (math.nan, math.nan, visibility)
            elif is_blank(x) and is_blank(y):
                empty += [] if f"{name}_visibility" in self._columns else [slot]
            elif is_blank(x) or is_blank(y):
                raise RowError(_("{landmark} has only one of x and y", landmark=name))
            elif any(point := (values.parse_number(x), values.parse_number(y))) or not is_blank(word):
                points[slot] = (*point, visibility)
            else:
                empty.append(slot)
        return points and dict.fromkeys(empty, (math.nan, math.nan, Visibility.ABSENT)) | points

    def _text(self, cells: Sequence[str], role: str) -> str:
        """Returns a cell's text. A number has its full value, and no mark between thousands."""
        cell = cells[self._columns[role]] if role in self._columns else ""
        if isinstance(cell, FormattedNumber):
            return f"{cell.number:f}".rstrip("0").rstrip(".")
        text = cell.strip()
        grouped = self._thousands and _WITH_THOUSANDS.fullmatch(text)
        return text.replace(self._thousands, "") if grouped else text


def _thousands_mark(numbers: Iterable[str]) -> str:
    """Returns the mark between thousands, which shows from the decimal mark of the sheet's other numbers."""
    decimals = {found[1] for number in numbers if (found := re.search(r"([.,])\d\d?\s*$", number))}
    return {".": ",", ",": "."}[decimals.pop()] if len(decimals) == 1 else ""


def _shop_products(cells: Mapping[str, Sequence[str]], item: str | None) -> list[tuple[int, str]]:
    """Returns each row's product, as its first row and its name. A parent is named by SKU or as id:12."""
    by_word = {squashed(heading): [value.strip() for value in texts] for heading, texts in cells.items()}
    blank = [""] * len(next(iter(by_word.values())))
    ids, items = by_word.get("id", blank), by_word[squashed(item)] if item else blank
    parents = by_word.get("parent", by_word.get("parentsku", blank))
    names = [name or number for name, number in zip(items, ids, strict=True)]
    firsts: dict[str, int] = {}
    for row, (name, number) in enumerate(zip(names, ids, strict=True)):
        firsts.setdefault(name, row)
        firsts.setdefault(f"id:{number}", row)
    products: list[tuple[int, str]] = []
    for row, (name, parent) in enumerate(zip(names, parents, strict=True)):
        if parent:
            products.append((firsts[parent], names[firsts[parent]]) if parent in firsts else (row, parent))
        elif not name and row and "productidnoneditable" in by_word:  # Squarespace leaves a variant's blank.
            products.append(products[-1])
        else:
            products.append((firsts[name] if name else row, name))
    return products


def _shop_category(text: str) -> str:
    """Returns the end of the longest path in a cell such as "Sale, Clothing > Dresses"."""
    has_root = "Default Category/" in text
    paths = (re.split(r"/" if has_root else r">", path) for path in re.split(r"(?<!\\)[,;]", text))
    return max(paths, key=len)[-1].replace("\\,", ",").strip()
