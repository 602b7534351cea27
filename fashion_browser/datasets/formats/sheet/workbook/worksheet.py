"""Changing a worksheet's cells, and copying and deleting its rows with whatever belongs to them."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from copy import deepcopy
from itertools import count, pairwise

from lxml import etree

from fashion_browser.datasets.formats.sheet.table import Line, Table
from fashion_browser.datasets.formats.sheet.workbook.package import Package, area_of, cells_of, name_of
from fashion_browser.datasets.formats.sheet.workbook.read import Reader
from fashion_browser.datasets.formats.sheet.workbook.references import (
    Shift,
    copied_down,
    shift_references,
    unshare_formulas,
)
from fashion_browser.datasets.reading.xml_file import Element, remove
from fashion_browser.datasets.tables import cell_xml

Versions = dict[int, list[Line]]  # By row of the worksheet, the lines that it becomes.
_UNCHANGED = [Line(0, {})]
_WIDEST_GAP = 20  # Columns. Beyond it there are only stray cells.


class WorksheetEditor:
    def __init__(self, package: Package, table: Table, versions: Versions) -> None:
        self._package, self._table, self._versions = package, table, versions
        self._part, self._reader = package.sheets[str(table.worksheet)], Reader(package)
        self._grid, self._sheet = self._reader.grid(self._part), package.edit(self._part)
        self._columns = {place: column for column, place in enumerate(table.places)}
        deleted = {line for line, own in versions.items() if not own}
        copies = {line: len(own) - 1 for line, own in versions.items() if len(own) > 1}
        self._shift = Shift(str(table.worksheet), deleted, copies)
        self._places, free = list(table.places), self._free_columns()
        width = 1 + max((max(line.cells, default=0) for own in versions.values() for line in own), default=0)
        self._places += [next(free) for _ in range(width - len(table.places))]

    def apply(self) -> None:
        data, rows = self._sheet.find("{*}sheetData"), self._numbered_rows()
        for part in self._package.sheets.values() if self._shift else [self._part]:
            unshare_formulas(self._package.edit(part))
        self._move_drawings(self._unmerge(rows))
        if self._shift:
            shift_references(self._package, self._part, self._shift)
        data[:] = [each for number, row in sorted(rows.items()) for each in self._rows_from(number, row)]
        for stale in self._sheet.findall("{*}dimension"):
            remove(stale)
        for settings in self._package.edit(self._package.workbook).iterfind("{*}calcPr"):
            settings.set("fullCalcOnLoad", "1")

    def _free_columns(self) -> Iterator[int]:
        places, top = self._table.places, self._table.lines[self._table.header]
        used = {column for line, cells in self._grid.texts.items() if line >= top for column in cells}
        last = next((own for own, following in pairwise(places) if following - own > _WIDEST_GAP), places[-1])
        return (place for place in count(last + 1) if place not in used and place not in places)

    def _numbered_rows(self) -> dict[int, Element]:
        """With one for each row that holds only a picture."""
        rows, number = {}, 0
        for row in self._sheet.iterfind("{*}sheetData/{*}row"):
            rows[number := int(float(row.get("r", number + 1)))] = row
            _renumber(row, number)
        return {number: self._new("<row/>") for number in self._versions.keys() - rows.keys()} | rows

    def _unmerge(self, rows: dict[int, Element]) -> dict[tuple[int, int], Sequence[int]]:
        """Cells whose rows part ways each get the value that they showed. Gives those rows, by first cell."""
        lines, parted = self._table.lines, {}
        for merge in self._sheet.findall("{*}mergeCells/{*}mergeCell"):
            first, place, last, _ = area_of(merge.get("ref"))
            spanned = lines[bisect_left(lines, first) : bisect_right(lines, last)]
            versions = [self._versions[line] for line in spanned]
            edits = {line.cells.get(self._columns.get(place, -1)) for own in versions for line in own}
            if (
                first == last
                or first not in rows
                or (len(edits) < 2 and all(len(own) == 1 for own in versions))
            ):
                continue
            if (shown := dict(cells_of(rows[first])).get(place)) is not None:
                for line in spanned:
                    _put(rows[line], place, deepcopy(shown))
            parted[first, place], parent = spanned, merge.getparent()
            parent.attrib.pop("count", None)
            remove(merge if len(parent) > 1 else parent)
        return parted

    def _move_drawings(self, parted: dict[tuple[int, int], Sequence[int]]) -> None:
        """A picture goes where its row does, and any other drawing moves with the row that it starts in."""
        floating = self._reader.pictures.floating(self._part, self._grid.heights)
        owners = {anchor: (row, place, part) for row, place, part, anchor in floating}
        for drawing in map(self._package.edit, self._package.linked(self._part, "drawing")):
            for anchor in list(drawing.iter("{*}oneCellAnchor", "{*}twoCellAnchor")):
                if anchor in owners:
                    row, place, part = owners[anchor]
                    lines = parted.get((row, place), [row])
                    targets = [target for line in lines for target in self._rows_showing(line, place, part)]
                else:
                    row = int(anchor.findtext("{*}from/{*}row", "0")) + 1
                    targets = [self._shift.start(row)]
                for target in targets:
                    anchor.addprevious(moved := deepcopy(anchor))
                    for number in moved.iterfind("*/{*}row"):
                        number.text = str(max(int(number.text) + target - row, 0))
                remove(anchor)
            if (
                drawing.find(".//{*}cxnSp") is None
            ):  # Copies need ids of their own, which only connectors use.
                for number, shape in enumerate(drawing.iter("{*}cNvPr"), 1):
                    shape.set("id", str(number))

    def _rows_showing(self, number: int, place: int, picture: str) -> Iterator[int]:
        """Of the rows that a row becomes, those whose cell still names the picture."""
        for target, line in enumerate(self._versions.get(number, _UNCHANGED), self._shift.start(number)):
            named = line.cells.get(self._columns.get(place, -1))
            if line.record is not None and (
                named is None or self._reader.pictures.path(picture) in str(named)
            ):
                yield target

    def _rows_from(self, number: int, row: Element) -> list[Element]:
        lines = self._versions.get(number, _UNCHANGED)
        rows = [row, *(self._new("<row/>") if line.record is None else deepcopy(row) for line in lines[1:])]
        rows[0] = self._new("<row/>") if lines and lines[0].record is None else row
        for offset, (line, each) in enumerate(zip(lines, rows, strict=False)):
            for formula in each.iterfind("{*}c/{*}f") if offset else ():
                formula.text = copied_down(formula.text or "", offset)
                formula.attrib.clear()
            for column, value in line.cells.items():
                if value == "" or (line.record, column) not in self._table.pictures:
                    _put(each, self._places[column], self._new(cell_xml("A1", value)))
            _renumber(each, self._shift.start(number) + offset)
        return rows[: len(lines)]

    def _new(self, xml: str) -> Element:
        return etree.fromstring(f'<all xmlns="{etree.QName(self._sheet).namespace}">{xml}</all>')[0]


def _put(row: Element, place: int, cell: Element) -> None:
    """It takes the style of the one that it replaces."""
    cells = dict(cells_of(row))
    if place in cells and "s" not in cell.attrib and cells[place].get("s"):
        cell.set("s", cells[place].get("s"))
    cell.set("r", name_of(1, place))
    row[:] = [each for _, each in sorted((cells | {place: cell}).items())]
    row.attrib.pop("spans", None)


def _renumber(row: Element, number: int) -> None:
    row.set("r", str(number))
    for column, cell in cells_of(row):
        cell.set("r", name_of(number, column))
