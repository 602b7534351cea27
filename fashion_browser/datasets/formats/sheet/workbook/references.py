"""Keeping a workbook's references true when one worksheet's rows move."""

import re
from bisect import bisect_left
from collections.abc import Collection, Mapping
from itertools import accumulate

from fashion_browser.datasets.formats.sheet.workbook.package import Package, tag_of
from fashion_browser.datasets.reading.xml_file import Element, remove

_LAST_ROW = 1_048_576
_REFERENCE = re.compile(
    r'"(?:[^"]|"")*"|\[[^\]]*\](?:[\w.]+![$\w:]+)?'  # Text, a table's column, or another workbook's cell.
    r"|(?<![\w.!$'])(?P<sheet>(?:'(?:[^']|'')+'|[\w.]+)!)?(?P<left>\$?[A-Z]{1,3}\$?|\$?(?=\d+:\$?\d))(?P<top>\d+)"
    r"(?::(?P<right>\$?[A-Z]{0,3}\$?)(?P<bottom>\d+))?(?![\w(!])|'(?:[^']|'')+'"
)
_FORMULAS = ("f", "formula", "formula1", "formula2", "definedName", "calculatedColumnFormula", "sqref")


class Shift:
    """Where a worksheet's rows end up."""

    def __init__(self, title: str, deleted: Collection[int], copies: Mapping[int, int]) -> None:
        """`copies` counts the rows that are inserted below a row."""
        self._title, self.deleted, self._copies = title, deleted, copies
        self._rows = sorted({*deleted, *copies})
        self._offsets = [0, *accumulate(copies.get(row, 0) - (row in deleted) for row in self._rows)]

    def __bool__(self) -> bool:
        return bool(self._rows)

    def start(self, row: int) -> int:
        """For a deleted row, where the next one goes."""
        return min(row + self._offsets[bisect_left(self._rows, row)], _LAST_ROW)

    def end(self, row: int) -> int:
        """Its last copy or, for a deleted row, where the one before goes."""
        return row if row == _LAST_ROW else self.start(row) + self._copies.get(row, 0) - (row in self.deleted)

    def text(self, formula: str, own_sheet: bool) -> str:
        """A reference with no worksheet's name means this one only on it."""

        def moved(found: re.Match[str]) -> str:
            title = (found["sheet"] or "")[:-1].strip("'").replace("''", "'")
            if not found["top"] or (title.lower() != self._title.lower() if title else not own_sheet):
                return found[0]
            top, bottom = self.start(int(found["top"])), self.end(int(found["bottom"] or found["top"]))
            rest = f":{found['right']}{bottom}" if found["bottom"] else ""
            return f"{found['sheet'] or ''}{found['left']}{top}{rest}" if bottom >= top else "#REF!"

        return _REFERENCE.sub(moved, formula)


def shift_references(package: Package, sheet: str, shift: Shift) -> None:
    """In formulas, names, charts, tables, links, rules, comments and drawings. Cells are the caller's."""
    own = [name for link_type, name in package.links(sheet).values() if name.endswith((".xml", ".vml"))]
    drawings = (part for each in package.sheets.values() for part in package.linked(each, "drawing"))
    charts = [chart for drawing in drawings for chart in package.linked(drawing, "chart")]
    for part in dict.fromkeys((sheet, *own, package.workbook, *package.sheets.values(), *charts)):
        is_own = part == sheet or part in own
        for element in list(package.edit(part).iter("*")):
            if (tag := tag_of(element)) in _FORMULAS and element.text:
                element.text = shift.text(element.text, is_own)
            if is_own and tag != "c" and tag != "row":
                _shift_areas(element, shift)
            if is_own and tag == "Row" and (element.text or "").isdecimal():  # A comment's shape.
                if int(element.text) + 1 in shift.deleted:
                    remove(element.getparent().getparent())
                element.text = str(shift.start(int(element.text) + 1) - 1)


def copied_down(formula: str, rows: int) -> str:
    from openpyxl.formula.translate import Translator

    return Translator(f"={formula}", "A1").translate_formula(row_delta=rows)[1:]


def unshare_formulas(sheet: Element) -> None:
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


def _shift_areas(element: Element, shift: Shift) -> None:
    for name in ("ref", "sqref"):
        if areas := element.get(name):
            kept = [area for area in shift.text(areas, True).split() if area != "#REF!"]
            element.set(name, " ".join(kept))
            if not kept and (parent := element.getparent()) is not None and tag_of(element) != "f":
                parent.remove(element)
                parent.attrib.pop("count", None)
                if not len(parent) and tag_of(parent) != "commentList":  # An empty list is damage to Excel.
                    remove(parent)
