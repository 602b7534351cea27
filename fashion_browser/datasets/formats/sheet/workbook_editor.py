"""Saves a copy of a workbook with some cells changed and rows copied or deleted, and its references true."""

import re
import shutil
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterator, Mapping, Sequence
from copy import deepcopy
from itertools import accumulate, count, pairwise
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

from lxml import etree

from fashion_browser.datasets.formats.sheet.table import EditedRow, SheetTable
from fashion_browser.datasets.formats.sheet.workbook import (
    Workbook,
    area_of,
    cells_of,
    links_part,
    name_of,
    tag_of,
)
from fashion_browser.datasets.formats.xml import Element, remove
from fashion_browser.datasets.tables import cell_xml

_LAST_ROW = 1_048_576
_REFERENCE = re.compile(
    r'"(?:[^"]|"")*"|\[[^\]]*\](?:[\w.]+![$\w:]+)?'  # Text, a table's column, or another workbook's cell.
    r"|(?<![\w.!$'])(?P<sheet>(?:'(?:[^']|'')+'|[\w.]+)!)?(?P<left>\$?[A-Z]{1,3}\$?|\$?(?=\d+:\$?\d))(?P<top>\d+)"
    r"(?::(?P<right>\$?[A-Z]{0,3}\$?)(?P<bottom>\d+))?(?![\w(!])|'(?:[^']|'')+'"
)
_FORMULAS = ("f", "formula", "formula1", "formula2", "definedName", "calculatedColumnFormula", "sqref")


class _RowShift:
    """Maps a worksheet's rows to their numbers after some are deleted and copied."""

    def __init__(self, title: str, deleted: Collection[int], copies: Mapping[int, int]) -> None:
        """`copies` counts the rows that are inserted below a row."""
        self._title, self.deleted, self._copies = title, deleted, copies
        self._rows = sorted({*deleted, *copies})
        self._offsets = [0, *accumulate(copies.get(row, 0) - (row in deleted) for row in self._rows)]

    def __bool__(self) -> bool:
        return bool(self._rows)

    def start(self, row: int) -> int:
        """Returns a row's new number or, for a deleted row, the next one's."""
        return min(row + self._offsets[bisect_left(self._rows, row)], _LAST_ROW)

    def end(self, row: int) -> int:
        """Returns the number of a row's last copy or, for a deleted row, of the one before."""
        return row if row == _LAST_ROW else self.start(row) + self._copies.get(row, 0) - (row in self.deleted)

    def text(self, formula: str, on_this_sheet: bool) -> str:
        """Returns a formula with its references moved. Bare ones count only `on_this_sheet`."""

        def moved(found: re.Match[str]) -> str:
            title = (found["sheet"] or "")[:-1].strip("'").replace("''", "'")
            if not found["top"] or (title.lower() != self._title.lower() if title else not on_this_sheet):
                return found[0]
            top, bottom = self.start(int(found["top"])), self.end(int(found["bottom"] or found["top"]))
            rest = f":{found['right']}{bottom}" if found["bottom"] else ""
            return f"{found['sheet'] or ''}{found['left']}{top}{rest}" if bottom >= top else "#REF!"

        return _REFERENCE.sub(moved, formula)


def _shift_references(workbook: Workbook, sheet: str, shift: _RowShift) -> None:
    """Moves the references in formulas, names, charts, tables, links, rules and comments, but no cell."""
    attached = [name for link_type, name in workbook.links(sheet).values() if name.endswith((".xml", ".vml"))]
    drawings = (part for name in workbook.sheets.values() for part in workbook.linked(name, "drawing"))
    charts = [chart for drawing in drawings for chart in workbook.linked(drawing, "chart")]
    for part in dict.fromkeys((sheet, *attached, workbook.main, *workbook.sheets.values(), *charts)):
        on_this_sheet = part == sheet or part in attached
        for element in list(workbook.edit(part).iter("*")):
            if (tag := tag_of(element)) in _FORMULAS and element.text:
                element.text = shift.text(element.text, on_this_sheet)
            if on_this_sheet and tag != "c" and tag != "row":
                _shift_areas(element, shift)
            if on_this_sheet and tag == "Row" and (element.text or "").isdecimal():  # A comment's shape.
                if int(element.text) + 1 in shift.deleted:
                    remove(element.getparent().getparent())
                element.text = str(shift.start(int(element.text) + 1) - 1)


def _unshare_formulas(sheet: Element) -> None:
    """Writes each shared formula into all of its cells, since the first may change or go."""
    from openpyxl.formula.translate import Translator

    firsts = {}
    for formula in sheet.iterfind("{*}sheetData/{*}row/{*}c/{*}f[@t='shared']"):
        place = formula.getparent().get("r")
        if formula.text:
            firsts[formula.get("si")] = Translator(f"={formula.text}", place)
        elif formula.get("si") in firsts:
            formula.text = firsts[formula.get("si")].translate_formula(place)[1:]
        formula.attrib.clear()


def _shift_areas(element: Element, shift: _RowShift) -> None:
    for name in ("ref", "sqref"):
        if areas := element.get(name):
            kept = [area for area in shift.text(areas, True).split() if area != "#REF!"]
            element.set(name, " ".join(kept))
            if not kept and (parent := element.getparent()) is not None and tag_of(element) != "f":
                parent.remove(element)
                parent.attrib.pop("count", None)
                if not len(parent) and tag_of(parent) != "commentList":  # An empty list is damage to Excel.
                    remove(parent)


_Versions = dict[int, list[EditedRow]]  # By row of the worksheet, the lines that it becomes.
_UNCHANGED = [EditedRow(0, {})]
_WIDEST_GAP = 20  # Columns. Beyond it there are only stray cells.


class _WorksheetEditor:
    """Changes a worksheet's cells, and copies and deletes its rows with whatever belongs to them."""

    def __init__(self, workbook: Workbook, table: SheetTable, versions: _Versions) -> None:
        self._workbook, self._table, self._versions = workbook, table, versions
        self._part = workbook.sheets[str(table.worksheet)]
        self._grid, self._sheet = workbook.grid(self._part), workbook.edit(self._part)
        self._columns = {place: column for column, place in enumerate(table.column_numbers)}
        deleted = {line for line, rows in versions.items() if not rows}
        copies = {line: len(rows) - 1 for line, rows in versions.items() if len(rows) > 1}
        self._shift = _RowShift(str(table.worksheet), deleted, copies)
        self._column_numbers, free = list(table.column_numbers), self._free_columns()
        edited = (column for rows in versions.values() for line in rows for column in line.cells)
        width = 1 + max(edited, default=0)
        self._column_numbers += [next(free) for _ in range(width - len(table.column_numbers))]

    def apply(self) -> None:
        data, rows = self._sheet.find("{*}sheetData"), self._numbered_rows()
        for part in self._workbook.sheets.values() if self._shift else [self._part]:
            _unshare_formulas(self._workbook.edit(part))
        self._move_drawings(self._unmerge(rows))
        if self._shift:
            _shift_references(self._workbook, self._part, self._shift)
        data[:] = [new for number, row in sorted(rows.items()) for new in self._rows_from(number, row)]
        remove(*self._sheet.findall("{*}dimension"))
        for settings in self._workbook.edit(self._workbook.main).iterfind("{*}calcPr"):
            settings.set("fullCalcOnLoad", "1")

    def _free_columns(self) -> Iterator[int]:
        places, top = self._table.column_numbers, self._table.lines[self._table.header]
        used = {column for line, cells in self._grid.texts.items() if line >= top for column in cells}
        last = next((left for left, right in pairwise(places) if right - left > _WIDEST_GAP), places[-1])
        return (place for place in count(last + 1) if place not in used and place not in places)

    def _numbered_rows(self) -> dict[int, Element]:
        """Returns the row elements by number, with a new one for each row that holds only a picture."""
        rows, number = {}, 0
        for row in self._sheet.iterfind("{*}sheetData/{*}row"):
            rows[number := int(float(row.get("r", number + 1)))] = row
            _renumber(row, number)
        return {number: self._new("<row/>") for number in self._versions.keys() - rows.keys()} | rows

    def _unmerge(self, rows: dict[int, Element]) -> dict[tuple[int, int], Sequence[int]]:
        """Unmerges cells whose rows come to differ, and returns the rows of each merge by its first cell."""
        lines, parted = self._table.lines, {}
        for merge in self._sheet.findall("{*}mergeCells/{*}mergeCell"):
            first, place, last, _ = area_of(merge.get("ref"))
            spanned = lines[bisect_left(lines, first) : bisect_right(lines, last)]
            versions = [self._versions[line] for line in spanned]
            edits = {line.cells.get(self._columns.get(place, -1)) for version in versions for line in version}
            alike = len(edits) < 2 and all(len(version) == 1 for version in versions)
            if first == last or first not in rows or alike:
                continue
            if (shown := dict(cells_of(rows[first])).get(place)) is not None:
                for line in spanned:
                    _put(rows[line], place, deepcopy(shown))
            parted[first, place], parent = spanned, merge.getparent()
            parent.attrib.pop("count", None)
            remove(merge if len(parent) > 1 else parent)
        return parted

    def _move_drawings(self, parted: dict[tuple[int, int], Sequence[int]]) -> None:
        """Moves each picture with its row, and any other drawing with the row that it starts in."""
        floating = self._workbook.floating(self._part, self._grid.heights)
        owners = {anchor: (row, place, part) for row, place, part, anchor in floating}
        for drawing in map(self._workbook.edit, self._workbook.linked(self._part, "drawing")):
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
            # Copies need new ids, which is safe where no connector refers to the old ones.
            if drawing.find(".//{*}cxnSp") is None:
                for number, shape in enumerate(drawing.iter("{*}cNvPr"), 1):
                    shape.set("id", str(number))

    def _rows_showing(self, number: int, place: int, picture: str) -> Iterator[int]:
        """Yields those of the rows that a row becomes whose cell still names the picture."""
        for target, line in enumerate(self._versions.get(number, _UNCHANGED), self._shift.start(number)):
            named = line.cells.get(self._columns.get(place, -1))
            if line.record is not None and (named is None or self._workbook.unpack(picture) in str(named)):
                yield target

    def _rows_from(self, number: int, row: Element) -> list[Element]:
        """Returns the rows that a row becomes: none, itself with its edits, or several copies."""
        from openpyxl.formula.translate import Translator

        lines = self._versions.get(number, _UNCHANGED)
        copies = [row, *(deepcopy(row) for _line in lines[1:])]
        rows = [self._new("<row/>") if line.record is None else copies[at] for at, line in enumerate(lines)]
        for offset, (line, copy) in enumerate(zip(lines, rows, strict=True)):
            for formula in copy.iterfind("{*}c/{*}f") if offset else ():
                translator = Translator(f"={formula.text or ''}", "A1")
                formula.text = translator.translate_formula(row_delta=offset)[1:]
                formula.attrib.clear()
            for column, value in line.cells.items():
                if value == "" or (line.record, column) not in self._table.pictures:
                    _put(copy, self._column_numbers[column], self._new(cell_xml("A1", value)))
            _renumber(copy, self._shift.start(number) + offset)
        return rows

    def _new(self, xml: str) -> Element:
        return etree.fromstring(f'<all xmlns="{etree.QName(self._sheet).namespace}">{xml}</all>')[0]


def _put(row: Element, place: int, cell: Element) -> None:
    """Puts a cell in a row, with the style of the one that it replaces."""
    cells = dict(cells_of(row))
    if place in cells and "s" not in cell.attrib and cells[place].get("s"):
        cell.set("s", cells[place].get("s"))
    cell.set("r", name_of(1, place))
    row[:] = [element for _place, element in sorted((cells | {place: cell}).items())]
    row.attrib.pop("spans", None)


def _renumber(row: Element, number: int) -> None:
    row.set("r", str(number))
    for column, cell in cells_of(row):
        cell.set("r", name_of(number, column))


# Excel calls it damage if its list of formulas by their places is out of date, or if an xlsx file has macros.
_LEFT_OUT = re.compile("calcchain|vbaproject", re.IGNORECASE)
_WITH_MACROS = "application/vnd.ms-excel.sheet.macroEnabled.main+xml"
_WITHOUT_MACROS = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet.main+xml"


def save_workbook(out: Path, source: Path, table: SheetTable, lines: Sequence[EditedRow]) -> None:
    out.parent.mkdir(parents=True, exist_ok=True)
    versions: _Versions = {line: [] for line in table.lines}
    last = table.lines[max(table.body, default=table.header)]
    for line in lines:
        versions[last if line.record is None else table.lines[line.record]].append(line)
    unchanged = all(len(rows) == 1 and not rows[0].cells for rows in versions.values())
    if unchanged and source.suffix.lower() == out.suffix.lower():
        shutil.copyfile(source, out)
        return
    with ZipFile(source) as archive, ZipFile(out, "w", ZIP_DEFLATED) as copy:
        workbook = Workbook(archive, source)
        _WorksheetEditor(workbook, table, versions).apply()
        for entry in [*workbook.edit(links_part(workbook.main)), *workbook.edit("[Content_Types].xml")]:
            if _LEFT_OUT.search(entry.get("Target") or entry.get("PartName") or ""):
                remove(entry)
            elif entry.get("ContentType") == _WITH_MACROS:
                entry.set("ContentType", _WITHOUT_MACROS)
        for name in (name for name in dict.fromkeys(archive.namelist()) if not _LEFT_OUT.search(name)):
            if name in workbook.changed:
                data = etree.tostring(workbook.changed[name], xml_declaration=True, encoding="UTF-8")
            else:
                data = archive.read(name)
            copy.writestr(name, data)
