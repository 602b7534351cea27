"""Reads a workbook's cells as they show. Only cells that hold something take time and memory."""

import re
import zlib
from bisect import bisect_right
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from lxml import etree

from fashion_browser.datasets.formats.sheet.table import HEADER_WITHIN, Table, find_header
from fashion_browser.datasets.formats.sheet.workbook.number_formats import shown
from fashion_browser.datasets.formats.sheet.workbook.package import (
    Package,
    area_of,
    cells_of,
    string_of,
    tag_of,
)
from fashion_browser.datasets.formats.sheet.workbook.pictures import Pictures
from fashion_browser.datasets.reading.photo_names import is_photo_name
from fashion_browser.datasets.reading.xml_file import Element
from fashion_browser.errors import DatasetError
from fashion_browser.translation import _

_DAMAGE = (
    BadZipFile,
    zlib.error,
    EOFError,
    etree.LxmlError,
    LookupError,
    ValueError,
    TypeError,
    RuntimeError,
)


@dataclass
class Grid:
    """Rows and columns count from 1."""

    texts: dict[int, dict[int, str]] = field(default_factory=lambda: defaultdict(dict))
    pictures: dict[tuple[int, int], list[str]] = field(default_factory=lambda: defaultdict(list))  # Parts.
    merges: list[tuple[int, int, int, int]] = field(default_factory=list)
    heights: dict[int, float] = field(default_factory=lambda: {0: 15.0})


def read_workbook(path: Path, most: int | None) -> Table:
    try:
        with ZipFile(path) as archive:
            reader = Reader(Package(archive, path))
            merits = {title: reader.merit(part) for title, part in reader.package.sheets.items()}
            with_photos = [title for title, merit in merits.items() if merit[0]]
            title = with_photos[0] if with_photos else max(merits, key=merits.__getitem__)
            notes = [_("Only the worksheet “{title}” is read.").format(title=title)] * (len(with_photos) > 1)
            return _table(reader.grid(reader.package.sheets[title], most), reader.pictures, title, notes)
    except _DAMAGE as error:
        cause = _("{path} is damaged or has a password; open it and save it again as xlsx.")
        raise DatasetError(cause.format(path=path)) from error


class Reader:
    def __init__(self, package: Package) -> None:
        from openpyxl.styles.numbers import BUILTIN_FORMATS
        from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH

        self.package, self.pictures = package, Pictures(package)
        shared = package.linked(package.workbook, "sharedStrings")
        self._strings = [string_of(each) for part in shared for each in package.stream(part, "si")]
        styles = package.xml(next(iter(package.linked(package.workbook, "styles")), None))
        own = {int(each.get("numFmtId")): each.get("formatCode") for each in styles.iterfind("{*}numFmts/*")}
        numbers = (int(each.get("numFmtId", 0)) for each in styles.iterfind("{*}cellXfs/{*}xf"))
        self._codes = {str(at): own.get(n) or BUILTIN_FORMATS.get(n, "") for at, n in enumerate(numbers)}
        settings = package.xml(package.workbook).find("{*}workbookPr")
        self._epoch = (
            MAC_EPOCH if settings is not None and settings.get("date1904") in ("1", "true") else WINDOWS_EPOCH
        )

    def merit(self, part: str) -> tuple[bool, int, int]:
        """As a header's. Pictures in several rows count as a photo column, where a logo doesn't."""
        grid = self.grid(part, HEADER_WITHIN)
        merit = find_header([list(cells.values()) for cells in grid.texts.values()])[0]
        return merit[0] or len({row for row, column in grid.pictures} & grid.texts.keys()) > 1, *merit[1:]

    def grid(self, part: str, most: int | None = None) -> Grid:
        grid, line = Grid(), 0
        for element in self.package.stream(part, "row", "mergeCell", "sheetFormatPr"):
            if (tag := tag_of(element)) == "sheetFormatPr":
                grid.heights[0] = float(element.get("defaultRowHeight", 15))
            elif tag == "mergeCell":
                grid.merges.append(area_of(element.get("ref")))
            elif len(grid.texts) == most:
                break
            else:
                line = int(float(element.get("r", line + 1)))
                grid.heights |= {line: float(element.get("ht"))} if element.get("ht") else {}
                for column, cell in cells_of(element):
                    self._read_cell(grid, line, column, cell)
        for row, column, picture, _anchor in self.pictures.floating(part, grid.heights):
            if not most or row <= line:
                grid.pictures[row, column].append(picture)
        return grid

    def _read_cell(self, grid: Grid, line: int, column: int, cell: Element) -> None:
        if not len(cell):
            return
        parts, cell_type = {tag_of(part): part for part in cell}, cell.get("t", "n")
        value, formula = (parts[tag].text or "" if tag in parts else "" for tag in "vf")
        if picture := self.pictures.in_cell(cell, formula):
            grid.pictures[line, column].append(picture)
            return
        if "is" in parts:
            value = string_of(parts["is"])
        elif address := re.match(r'(?:_xlfn\.)?IMAGE\("([^"]+)"[,)]', formula):
            value = address[1]
        elif (
            not value
        ):  # One that no spreadsheet has worked out is a program's way of writing a label such as "=1+1".
            value = f"={formula}" if formula and cell_type == "n" else ""
        elif cell_type == "s":
            value = self._strings[int(value)]
        elif cell_type == "b":
            value = "FALSE" if value == "0" else "TRUE"
        elif cell_type == "n":
            value = shown(float(value), self._codes.get(cell.get("s", "0"), ""), self._epoch)
        if value:
            grid.texts[line][column] = value


def _table(grid: Grid, pictures: Pictures, title: str, notes: list[str]) -> Table:
    lines = sorted(grid.texts)
    header = find_header([list(grid.texts[line].values()) for line in lines[:HEADER_WITHIN]])[1]
    top = lines[header] if lines else 0
    paths = {cell: list(map(pictures.path, parts)) for cell, parts in grid.pictures.items() if cell[0] > top}
    for (line, column), own in paths.items():
        text = grid.texts[line].get(column, "")
        grid.texts[line][column] = text if is_photo_name(text) else "\n".join(own)
    lines, places = sorted(grid.texts), _columns(grid, top)
    records, columns = ({place: at for at, place in enumerate(each)} for each in (lines, places))
    rows, merged = [[grid.texts[line].get(place, "") for place in places] for line in lines], {}
    for first, place, last, _last_column in grid.merges:
        if first in records and place in columns:
            for record in range(records[first] + 1, bisect_right(lines, last)):
                rows[record][columns[place]] = (
                    rows[record][columns[place]] or rows[records[first]][columns[place]]
                )
                merged[record, columns[place]] = records[first]
    pasted = {
        (records[line], columns[place]): own for (line, place), own in paths.items() if place in columns
    }
    return Table(rows, lines, header, notes, worksheet=title, places=places, merged=merged, pictures=pasted)


def _columns(grid: Grid, top: int) -> list[int]:
    """Those with a heading or pictures, and their neighbours that hold anything. A stray cell makes none."""
    used = {column for line, cells in grid.texts.items() if line >= top for column in cells}
    columns = set(grid.texts.get(top, ())) | {column for line, column in grid.pictures if line > top}
    while beside := {column + step for column in columns for step in (-1, 1)} & used - columns:
        columns |= beside
    return sorted(columns)
