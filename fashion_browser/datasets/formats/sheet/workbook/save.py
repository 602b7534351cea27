"""Saves a copy of a workbook in which only some cells and rows have changed."""

import shutil
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from copy import deepcopy
from itertools import pairwise
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

from lxml import etree

from fashion_browser.datasets.formats.sheet.table import Line, Table
from fashion_browser.datasets.formats.sheet.workbook.package import Package, area_of, cells_of
from fashion_browser.datasets.formats.sheet.workbook.read import Reader
from fashion_browser.datasets.formats.sheet.workbook.references import (
    Shift,
    drop_calculation_order,
    shift_references,
)
from fashion_browser.datasets.reading.xml_file import Element, remove
from fashion_browser.datasets.tables import cell_xml

_Versions = dict[int, list[Line]]  # By row of the worksheet, the lines that it becomes.


def save_workbook(out: Path, source: Path, table: Table, lines: Sequence[Line]) -> None:
    out.parent.mkdir(parents=True, exist_ok=True)
    versions: _Versions = {line: [] for line in table.lines}
    last = table.lines[max(record for record, _ in (*table.body(), (table.header, [])))]
    for line in lines:
        versions[last if line.record is None else table.lines[line.record]].append(line)
    if all(len(own) == 1 and not own[0].cells and own[0].record is not None for own in versions.values()):
        shutil.copyfile(source, out)
        return
    with ZipFile(source) as archive, ZipFile(out, "w", ZIP_DEFLATED) as copy:
        package = Package(archive, source)
        _Editor(package, table, versions).apply()
        left_out = drop_calculation_order(package)
        for name in (name for name in dict.fromkeys(archive.namelist()) if name != left_out):
            if name in package.changed:
                copy.writestr(
                    name, etree.tostring(package.changed[name], xml_declaration=True, encoding="UTF-8")
                )
            else:
                copy.writestr(name, archive.read(name))


class _Editor:
    def __init__(self, package: Package, table: Table, versions: _Versions) -> None:
        self._package, self._table, self._versions = package, table, versions
        self._part, self._reader = package.sheets[str(table.worksheet)], Reader(package)
        self._grid, self._sheet = self._reader.grid(self._part), package.edit(self._part)
        self._data = self._sheet.find("{*}sheetData")
        deleted = {line for line, own in versions.items() if not own}
        copies = {line: len(own) - 1 for line, own in versions.items() if len(own) > 1}
        self._shift = Shift(str(table.worksheet), deleted, copies)
        used = {
            column
            for line, cells in self._grid.texts.items()
            if line >= table.lines[table.header]
            for column in cells
        }
        added = (
            max((column for own in versions.values() for line in own for column in line.cells), default=0) + 1
        )
        free = (
            place
            for place in range(table.places[0], 16385)
            if place not in used and place not in table.places
        )
        after = [place for place in free if place > _end_of_block(table.places)]
        self._places = table.places + after[: max(added - len(table.places), 0)]

    def apply(self) -> None:
        rows = self._numbered_rows()
        for part in self._package.sheets.values() if self._shift else [self._part]:
            _unshare_formulas(self._package.edit(part))
        self._unmerge(rows)
        self._move_pictures()
        if self._shift:
            shift_references(self._package, self._part, self._shift)
        self._data[:] = [
            each for number, row in sorted(rows.items()) for each in self._rows_from(number, row)
        ]
        for stale in self._sheet.findall("{*}dimension"):
            remove(stale)
        for settings in self._package.edit(self._package.workbook).iterfind("{*}calcPr"):
            settings.set("fullCalcOnLoad", "1")

    def _numbered_rows(self) -> dict[int, Element]:
        """With one for each row that holds only a picture."""
        rows, number = {}, 0
        for row in self._data.iterchildren("{*}row"):
            rows[number := int(float(row.get("r", number + 1)))] = row
            _renumber(row, number)
        return {number: self._new("<row/>") for number in self._versions.keys() - rows.keys()} | rows

    def _unmerge(self, rows: dict[int, Element]) -> None:
        """Cells whose rows part ways each get the value that they showed."""
        lines, columns = self._table.lines, {place: at for at, place in enumerate(self._table.places)}
        for merge in self._sheet.findall("{*}mergeCells/{*}mergeCell"):
            first, place, last, _ = area_of(merge.get("ref"))
            spanned = lines[bisect_left(lines, first) : bisect_right(lines, last)]
            versions, column = [self._versions[line] for line in spanned], columns.get(place, -1)
            edits = {own[0].cells.get(column) if len(own) == 1 else object() for own in versions}
            if (
                first == last
                or (len(edits) == 1 and all(len(own) == 1 for own in versions))
                or first not in rows
            ):
                continue
            shown = dict(cells_of(rows[first])).get(place)
            for line in (line for line in spanned if line != first and shown is not None):
                self._put(rows[line], place, deepcopy(shown))
            parent = merge.getparent()
            parent.attrib.pop("count", None)
            remove(merge if len(parent) > 1 else parent)

    def _move_pictures(self) -> None:
        """A picture goes where its row does, and any other drawing moves with the row that it starts in."""
        pictures, columns = self._reader.pictures, {place: at for at, place in enumerate(self._table.places)}
        owners = {a: (row, c, part) for row, c, part, a in pictures.floating(self._part, self._grid.heights)}
        for drawing in map(self._package.edit, self._package.linked(self._part, "drawing")):
            for anchor in list(drawing.iter("{*}oneCellAnchor", "{*}twoCellAnchor")):
                row, place, part = owners.get(
                    anchor, (int(anchor.findtext("{*}from/{*}row", "0")) + 1, 0, "")
                )
                for offset, line in enumerate(self._versions.get(row, [None]) if part else [None]):
                    named = line.cells.get(columns.get(place, -1)) if line else None
                    if (
                        named is None or pictures.path(part) in str(named)
                        if not line or line.record is not None
                        else False
                    ):
                        anchor.addprevious(moved := deepcopy(anchor))
                        for number in moved.iterfind("*/{*}row"):
                            number.text = str(
                                max(int(number.text) + self._shift.start(row) + offset - row, 0)
                            )
                remove(anchor)
            for number, shape in enumerate(
                drawing.iter("{*}cNvPr") if drawing.find(".//{*}cxnSp") is None else (), 1
            ):
                shape.set("id", str(number))

    def _rows_from(self, number: int, row: Element) -> list[Element]:
        from openpyxl.formula.translate import Translator

        start, own = self._shift.start(number), self._versions.get(number, [Line(0, {})])
        rows = [
            self._new("<row/>") if line.record is None else deepcopy(row) if at else row
            for at, line in enumerate(own)
        ]
        for offset, (line, each) in enumerate(zip(own, rows, strict=True)):
            for formula in each.iterfind("{*}c/{*}f") if offset else ():
                formula.text = Translator(f"={formula.text or ''}", "A1").translate_formula(row_delta=offset)[
                    1:
                ]
                formula.attrib.clear()
            for column, value in line.cells.items():
                floats = (line.record, column) in self._table.pictures and value != ""
                if not floats:
                    self._put(each, self._places[column], self._new(cell_xml("A1", value)), keep_style=True)
            _renumber(each, start + offset)
        return rows

    def _put(self, row: Element, place: int, cell: Element, keep_style: bool = False) -> None:
        from openpyxl.utils import get_column_letter

        cells = dict(cells_of(row))
        if keep_style and place in cells and cells[place].get("s"):
            cell.set("s", cells[place].get("s"))
        cell.set("r", f"{get_column_letter(place)}1")
        row[:] = [each for _, each in sorted((cells | {place: cell}).items())]
        row.attrib.pop("spans", None)

    def _new(self, xml: str) -> Element:
        return etree.fromstring(f'<all xmlns="{etree.QName(self._sheet).namespace}">{xml}</all>')[0]


def _end_of_block(places: list[int]) -> int:
    """The last column before a wide gap, after which there are only stray cells."""
    return next((own for own, following in pairwise(places) if following - own > 20), places[-1])


def _renumber(row: Element, number: int) -> None:
    from openpyxl.utils import get_column_letter

    row.set("r", str(number))
    for column, cell in cells_of(row):
        cell.set("r", f"{get_column_letter(column)}{number}")


def _unshare_formulas(sheet: Element) -> None:
    """A shared formula stands only in its first cell, which may change or go."""
    from openpyxl.formula.translate import Translator

    firsts = {}
    for formula in sheet.iterfind("{*}sheetData/{*}row/{*}c/{*}f[@t='shared']"):
        place = formula.getparent().get("r")
        if formula.text:
            firsts[formula.get("si")] = Translator(f"={formula.text}", place)
        elif formula.get("si") in firsts:
            formula.text = firsts[formula.get("si")].translate_formula(place)[1:]
        formula.attrib.clear()
