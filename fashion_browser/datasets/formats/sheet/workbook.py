"""Reads a workbook's cells as they show, with their pictures, and saves a copy with some of them changed.

It works on the XML, since openpyxl drops cells' pictures, charts and formulas' results. Only filled cells
take time and memory.
"""

import posixpath
import re
import shutil
import zlib
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field
from datetime import datetime
from decimal import ROUND_HALF_UP, Context, Decimal
from functools import cached_property
from itertools import accumulate, count, pairwise
from pathlib import Path
from urllib.parse import unquote
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

from lxml import etree

from fashion_browser.datasets.formats.sheet.table import (
    HEADER_WITHIN,
    EditedRow,
    FormattedNumber,
    SheetTable,
    find_header,
)
from fashion_browser.datasets.formats.xml import SAFELY, Element, remove
from fashion_browser.datasets.photo_finder import PhotoFinder, is_photo_name
from fashion_browser.datasets.source import unpacked_picture
from fashion_browser.errors import DatasetError
from fashion_browser.tables import cell_xml
from fashion_browser.translation import _

_LARGEST_PART = 2_000_000_000
_PREVIEW_ROWS = 1000
_EMU_PER_POINT = 12700
_BAD_ARCHIVE = (BadZipFile, zlib.error, EOFError, RuntimeError)
_DAMAGE = (*_BAD_ARCHIVE, etree.LxmlError, LookupError, ValueError, TypeError)


class _Package:
    """The parts of an xlsx file, and the links between them."""

    def __init__(self, archive: ZipFile, path: Path) -> None:
        self.archive, self._names = archive, {name.lower(): name for name in archive.namelist()}
        if any(part.file_size > _LARGEST_PART for part in archive.infolist()):
            raise DatasetError(_("{path} unpacks to more than 2 GB; save its labels as CSV.", path=path))
        self.changed: dict[str, Element] = {}  # Parts that were opened for editing.
        self.main = self.linked("", "officeDocument")[0]

    def xml(self, part: str | None) -> Element:
        """Returns a part's root, or an empty element for a part that isn't there."""
        if part in self.changed or not part or part.lower() not in self._names:
            return self.changed.get(part or "", etree.Element("none"))
        data = self.archive.read(self._names[part.lower()])
        return etree.fromstring(data, etree.XMLParser(recover=part.endswith(".vml"), **SAFELY))

    def edit(self, part: str) -> Element:
        self.changed[part] = self.xml(part)
        return self.changed[part]

    def stream(self, part: str, *tags: str) -> Iterator[Element]:
        """Yields a part's elements with these tags. Each is cleared once the next is taken."""
        with self.archive.open(part) as file:
            for _event, element in etree.iterparse(file, tag=[f"{{*}}{tag}" for tag in tags], **SAFELY):
                yield element
                element.clear()
                while element.getprevious() is not None:
                    del element.getparent()[0]

    def links(self, part: str) -> dict[str, tuple[str, str]]:
        """Returns the type and name of each part that this one refers to, by the link's id."""
        folder, links = posixpath.dirname(part), {}
        for link in self.xml(_links_part(part)):
            target = posixpath.join("/", folder, unquote(link.get("Target", "")))
            target = posixpath.normpath(target).lstrip("/")
            if link.get("TargetMode") != "External" and target.lower() in self._names:
                links[link.get("Id")] = link.get("Type", "").rpartition("/")[2], self._names[target.lower()]
        return links

    def linked(self, part: str, link_type: str) -> list[str]:
        return [name for kind, name in self.links(part).values() if kind.lower() == link_type.lower()]

    def named(self, ending: str) -> str | None:
        return next((name for key, name in self._names.items() if key.endswith(ending.lower())), None)

    @cached_property
    def sheets(self) -> dict[str, str]:
        """Worksheets' parts by title, the visible first."""
        links, listed = self.links(self.main), self.xml(self.main).iterfind("{*}sheets/{*}sheet")
        ordered = sorted(listed, key=lambda sheet: sheet.get("state", "visible") != "visible")
        found = ((sheet.get("name"), links.get(_link_of(sheet), ("", ""))) for sheet in ordered)
        return {title: part for title, (link_type, part) in found if link_type == "worksheet"}


def _links_part(part: str) -> str:
    return posixpath.join(posixpath.dirname(part), "_rels", posixpath.basename(part) + ".rels")


def _link_of(element: Element) -> str:
    return next((value for name, value in element.items() if name.endswith(("}id", "}embed"))), "")


def _tag_of(element: Element) -> str:
    return str(element.tag).rpartition("}")[2]


def _position_of(reference: str) -> tuple[int, int]:
    """Returns the row and column of "B7", from 1."""
    from openpyxl.utils import column_index_from_string

    letters = reference.rstrip("0123456789")
    return int(reference[len(letters) :]), column_index_from_string(letters.strip("$"))


def _name_of(row: int, column: int) -> str:
    from openpyxl.utils import get_column_letter

    return f"{get_column_letter(column)}{row}"


def _area_of(reference: str) -> tuple[int, int, int, int]:
    """Returns the first row and column of "B7:C9", then the last."""
    return *_position_of(reference.partition(":")[0]), *_position_of(reference.rpartition(":")[2])


def _cells_of(row: Element) -> Iterator[tuple[int, Element]]:
    """Yields a row's cells with their column numbers, which a cell need not state."""
    column = 0
    for cell in row.iterchildren("{*}c"):
        column = _position_of(cell.get("r"))[1] if cell.get("r") else column + 1
        yield column, cell


def _string_of(element: Element) -> str:
    """Returns the text of a shared or inline string, without its phonetic guide."""
    text = "".join(part.text or "" for part in element.iter("{*}t") if _tag_of(part.getparent()) != "rPh")
    return re.sub(r"_x([0-9A-Fa-f]{4})_", lambda code: chr(int(code[1], 16)), text) if "_x" in text else text


_TOKENS = re.compile(
    r'"([^"]*)"|\\(.)|\[\$([^\]-]*)[^\]]*\]|\[[^\]]*\]|[_*].|(General|.)', re.DOTALL | re.IGNORECASE
)


def number_as_shown(number: float, code: str, epoch: datetime) -> str:
    """Returns a number as its format shows it, but dates as in ISO, and fractions and powers in full."""
    from openpyxl.styles.numbers import is_date_format
    from openpyxl.utils.datetime import from_excel

    general = str(int(number)) if number.is_integer() else f"{number:.15g}"
    if code in ("General", "@", "") or not abs(number) < 1e30:
        return general
    if is_date_format(code) and 0 <= number < 2_958_466:
        text = FormattedNumber(str(from_excel(number, epoch)).removesuffix(" 00:00:00"))
    else:
        sections = re.split(r';(?=(?:[^"]*"[^"]*")*[^"]*$)', code)
        section = sections[2 if number == 0 and sections[2:] else 1 if number < 0 and sections[1:] else 0]
        sign = "-" * (number < 0 and len(sections) == 1)
        digits = _formatted(Decimal(general).copy_abs(), section) or general.lstrip("-")
        text = FormattedNumber(sign + digits)
    text.number = number
    return text


def _formatted(number: Decimal, code: str) -> str:
    tokens = [(found[4] or "", found[1] or found[2] or found[3] or "") for found in _TOKENS.finditer(code)]
    marks = [mark for mark, _ in tokens]
    if {"E", "e", "/", "@"} & set(marks) and not re.search(r"0/0", code):
        return ""
    point = marks.index(".") if "." in marks else len(marks)
    decimals = [mark for mark in marks[point:] if mark in ("0", "#", "?")]
    last_place = Decimal(10) ** -len(decimals)
    number = (number * 100 ** marks.count("%")).quantize(last_place, ROUND_HALF_UP, Context(99))
    whole, _, fraction = f"{number:f}".partition(".")
    places = [place for place in range(point) if marks[place] in ("0", "#", "?")]
    whole = whole.lstrip("0").zfill(marks[:point].count("0"))
    whole = re.sub(r"(?<=\d)(?=(\d{3})+$)", ",", whole) if "," in marks else whole
    fraction = fraction.rstrip("0").ljust(decimals.count("0"), "0")
    texts = [literal or ("" if mark in ("0", "#", "?", ",") else mark) for mark, literal in tokens]
    for place in reversed(places):  # Digits fill their places from the right, and the first takes the rest.
        texts[place], whole = (whole, "") if place == places[0] else (whole[-1:], whole[:-1])
    if point < len(marks):
        texts[point] = whole + "." * bool(fraction) + fraction
    return "".join(f"{number.normalize():f}" if text.lower() == "general" else text for text in texts).strip()


@dataclass
class _Grid:
    """A worksheet's filled cells. Rows and columns count from 1."""

    texts: dict[int, dict[int, str]] = field(default_factory=lambda: defaultdict(dict))
    pictures: dict[tuple[int, int], list[str]] = field(default_factory=lambda: defaultdict(list))  # Parts.
    merges: list[tuple[int, int, int, int]] = field(default_factory=list)
    heights: dict[int, float] = field(default_factory=lambda: {0: 15.0})

    @property
    def has_photo_column(self) -> bool:
        """Whether a heading says so, or several rows have pictures, which a logo doesn't explain."""
        roles, _width = find_header([list(cells.values()) for cells in self.texts.values()]).merit
        return bool(roles) or len({row for row, _column in self.pictures} & self.texts.keys()) > 1

    def merit(self, finder: PhotoFinder) -> tuple[int, int]:
        """Returns the number of rows that name a photo, and then the width of the widest."""
        naming = sum(any(map(finder.knows, cells.values())) for cells in self.texts.values())
        return naming, max(map(len, self.texts.values()), default=0)


class _Workbook(_Package):
    """Reads the cells, and the pictures that float over them or that Excel or WPS placed in them."""

    def __init__(self, archive: ZipFile, path: Path) -> None:
        from openpyxl.styles.numbers import BUILTIN_FORMATS
        from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH

        super().__init__(archive, path)
        self._unpacked: dict[str, str] = {}
        shared = self.linked(self.main, "sharedStrings")
        self._strings = [_string_of(string) for part in shared for string in self.stream(part, "si")]
        styles = self.xml(next(iter(self.linked(self.main, "styles")), None))
        custom = {int(fmt.get("numFmtId")): fmt.get("formatCode") for fmt in styles.iterfind("{*}numFmts/*")}
        numbers = (int(style.get("numFmtId", 0)) for style in styles.iterfind("{*}cellXfs/{*}xf"))
        codes = (custom.get(number) or BUILTIN_FORMATS.get(number, "") for number in numbers)
        self._codes = {str(style): code for style, code in enumerate(codes)}
        settings = self.xml(self.main).find("{*}workbookPr")
        from_1904 = settings is not None and settings.get("date1904") in ("1", "true")
        self._epoch = MAC_EPOCH if from_1904 else WINDOWS_EPOCH

    def grid(self, part: str, most: int | None = None) -> _Grid:
        grid, line = _Grid(), 0
        for element in self.stream(part, "row", "mergeCell", "sheetFormatPr"):
            if (tag := _tag_of(element)) == "sheetFormatPr":
                grid.heights[0] = float(element.get("defaultRowHeight", 15))
            elif tag == "mergeCell":
                grid.merges.append(_area_of(element.get("ref")))
            elif len(grid.texts) == most:
                break
            else:
                line = int(float(element.get("r", line + 1)))
                grid.heights |= {line: float(element.get("ht"))} if element.get("ht") else {}
                for column, cell in _cells_of(element):
                    self._read_cell(grid, line, column, cell)
        for row, column, picture, _anchor in self.floating(part, grid.heights):
            if not most or row <= line:
                grid.pictures[row, column].append(picture)
        return grid

    def _read_cell(self, grid: _Grid, line: int, column: int, cell: Element) -> None:
        if not len(cell):
            return
        parts, cell_type = {_tag_of(part): part for part in cell}, cell.get("t", "n")
        value, formula = (parts[tag].text or "" if tag in parts else "" for tag in "vf")
        if name := re.search(r'DISPIMG\("([^"]+)"', formula):
            picture = self._by_name.get(name[1])
        else:
            picture = self._by_metadata.get(cell.get("vm")) if cell.get("vm") else None
        if picture:
            grid.pictures[line, column].append(picture)
            return
        if "is" in parts:
            value = _string_of(parts["is"])
        elif address := re.match(r'(?:_xlfn\.)?IMAGE\("([^"]+)"[,)]', formula):
            value = address[1]
        elif not value:
            # A formula that no spreadsheet has worked out is how a program wrote a label such as "=1+1".
            value = f"={formula}" if formula and cell_type == "n" else ""
        elif cell_type == "s":
            value = self._strings[int(value)]
        elif cell_type == "b":
            value = "FALSE" if value == "0" else "TRUE"
        elif cell_type == "n":
            value = number_as_shown(float(value), self._codes.get(cell.get("s", "0"), ""), self._epoch)
        if value:
            grid.texts[line][column] = value

    def floating(self, sheet: str, heights: Mapping[int, float]) -> Iterator[tuple[int, int, str, Element]]:
        """Yields each floating picture's row, column, part and anchor. `heights[0]` is the usual row's."""
        for drawing in self.linked(sheet, "drawing"):
            links = self.links(drawing)
            for anchor in self.edit(drawing).iter("{*}oneCellAnchor", "{*}twoCellAnchor"):
                corner = (anchor.findtext(f"{{*}}from/{{*}}{tag}", "0") for tag in ("row", "col", "rowOff"))
                row, column, offset = map(int, corner)
                height = heights.get(row + 1, heights[0]) * _EMU_PER_POINT
                extent = anchor.find("{*}ext")
                reaches = int(anchor.findtext("{*}to/{*}row", "0")) > row or (
                    extent is not None and int(extent.get("cy", 0)) > 2 * (height - offset)
                )
                # A picture that is pasted by hand often starts too high.
                row += 1 + (reaches and offset > 0.6 * height)
                shown = map(_link_of, anchor.iterfind(".//{*}pic//{*}blip"))
                yield from ((row, column + 1, links[link][1], anchor) for link in shown if link in links)

    def unpack(self, part: str) -> str:
        """Unpacks a picture, and returns its path."""
        if part not in self._unpacked:
            self._unpacked[part] = str(unpacked_picture(self.archive.read(part), Path(part).name))
        return self._unpacked[part]

    @cached_property
    def _by_name(self) -> dict[str, str]:
        part = self.named("/cellimages.xml")
        links, found = self.links(part or ""), {}
        for picture in self.xml(part).iter("{*}pic"):
            with suppress(AttributeError, LookupError):
                _link_type, image = links[_link_of(picture.find(".//{*}blip"))]
                found[picture.find(".//{*}cNvPr").get("name")] = image
        return found

    @cached_property
    def _by_metadata(self) -> dict[str, str]:
        """Pictures by a cell's "vm" attribute, which leads through four lists to a link."""
        metadata, listing = self.xml(self.named("/metadata.xml")), self.named("/richValueRel.xml")
        blocks = metadata.findall("{*}futureMetadata[@name='XLRICHVALUE']//{*}rvb")
        values = list(self.xml(self.named("/rdrichvalue.xml")))
        structures = self.xml(self.named("/rdrichvaluestructure.xml"))
        relations, links = list(self.xml(listing)), self.links(listing or "")
        found = {}
        for number, entry in enumerate(metadata.iterfind("{*}valueMetadata/{*}bk/{*}rc"), 1):
            with suppress(LookupError, TypeError, ValueError):
                value = values[int(blocks[int(entry.get("v"))].get("i"))]
                keys = [key.get("n") for key in structures[int(value.get("s"))]]
                image = value.findall("{*}v")[keys.index("_rvRel:LocalImageIdentifier")]
                found[str(number)] = links[_link_of(relations[int(image.text)])][1]
        return found


def read_workbook(path: Path, finder: PhotoFinder, preview: bool) -> SheetTable:
    """Reads the first worksheet that names or shows photos. A `preview` has only its first rows."""
    try:
        with ZipFile(path) as archive:
            workbook = _Workbook(archive, path)
            starts = {title: workbook.grid(part, HEADER_WITHIN) for title, part in workbook.sheets.items()}
            titles = [title for title, grid in starts.items() if grid.has_photo_column]
            titles = titles or sorted(starts, key=lambda title: starts[title].merit(finder), reverse=True)
            title, *others = [title for title in titles if starts[title].texts] or titles
            notes = [_("Only the worksheet “{title}” is read.", title=title)] if others else []
            grid = workbook.grid(workbook.sheets[title], _PREVIEW_ROWS if preview else None)
            return _table(grid, workbook, title, notes)
    except _DAMAGE as error:
        cause = _("{path} is damaged or has a password; open it and save it again as xlsx.", path=path)
        raise DatasetError(cause) from error


def _table(grid: _Grid, workbook: _Workbook, title: str, notes: list[str]) -> SheetTable:
    lines = sorted(grid.texts)
    header = find_header([list(grid.texts[line].values()) for line in lines[:HEADER_WITHIN]]).row
    top = lines[header] if lines else 0
    paths = {cell: [*map(workbook.unpack, parts)] for cell, parts in grid.pictures.items() if cell[0] > top}
    for (line, column), files in paths.items():
        text = grid.texts[line].get(column, "")
        grid.texts[line][column] = text if is_photo_name(text) else "\n".join(files)
    lines, places = sorted(grid.texts), _columns(grid, top)
    records = {line: record for record, line in enumerate(lines)}
    columns = {place: column for column, place in enumerate(places)}
    rows = [[grid.texts[line].get(place, "") for place in places] for line in lines]
    merged = {}
    for first, place, last, _last_column in grid.merges:
        if first in records and place in columns:
            origin, column = records[first], columns[place]
            for record in range(origin + 1, bisect_right(lines, last)):
                rows[record][column] = rows[record][column] or rows[origin][column]
                merged[record, column] = origin
    pasted = {
        (records[line], columns[place]): files for (line, place), files in paths.items() if place in columns
    }
    return SheetTable(
        rows, lines, header, notes, worksheet=title, column_numbers=places, merged=merged, pictures=pasted
    )


def _columns(grid: _Grid, top: int) -> list[int]:
    """Returns the columns with a heading or pictures, and their filled neighbours, but no stray cell's."""
    used = {column for line, cells in grid.texts.items() if line >= top for column in cells}
    columns = set(grid.texts.get(top, ())) | {column for line, column in grid.pictures if line > top}
    while beside := {column + step for column in columns for step in (-1, 1)} & used - columns:
        columns |= beside
    return sorted(columns)


# Editing: rows are copied and deleted, and whatever refers to them follows


_Versions = dict[int, list[EditedRow]]  # By row of the worksheet, the lines that it becomes.
_LAST_ROW = 1_048_576
_REFERENCE = re.compile(
    r'"(?:[^"]|"")*"|\[[^\]]*\](?:[\w.]+![$\w:]+)?'  # Text, a table's column, or another workbook's cell.
    r"|(?<![\w.!$'])(?P<sheet>(?:'(?:[^']|'')+'|[\w.]+)!)?(?P<left>\$?[A-Z]{1,3}\$?|\$?(?=\d+:\$?\d))(?P<top>\d+)"
    r"(?::(?P<right>\$?[A-Z]{0,3}\$?)(?P<bottom>\d+))?(?![\w(!])|'(?:[^']|'')+'"
)
_FORMULAS = ("f", "formula", "formula1", "formula2", "definedName", "calculatedColumnFormula", "sqref")


class _RowShift:
    """Maps a worksheet's rows to their numbers after some are deleted and copied."""

    def __init__(self, title: str, versions: _Versions) -> None:
        self._title = title
        # The number of copies that are inserted below a row, or -1 if it is deleted.
        self.growth = {row: len(lines) - 1 for row, lines in versions.items() if len(lines) != 1}
        self._rows = sorted(self.growth)
        self._offsets = [0, *accumulate(self.growth[row] for row in self._rows)]

    def start(self, row: int) -> int:
        """Returns a row's new number or, for a deleted row, the next one's."""
        return min(row + self._offsets[bisect_left(self._rows, row)], _LAST_ROW)

    def end(self, row: int) -> int:
        """Returns the number of a row's last copy or, for a deleted row, of the one before."""
        return row if row == _LAST_ROW else self.start(row) + self.growth.get(row, 0)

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


def _shift_references(workbook: _Workbook, sheet: str, shift: _RowShift) -> None:
    """Moves the references in formulas, names, charts, tables, links, rules and comments, but no cell."""
    attached = [name for link_type, name in workbook.links(sheet).values() if name.endswith((".xml", ".vml"))]
    drawings = (part for name in workbook.sheets.values() for part in workbook.linked(name, "drawing"))
    charts = [chart for drawing in drawings for chart in workbook.linked(drawing, "chart")]
    for part in dict.fromkeys((sheet, *attached, workbook.main, *workbook.sheets.values(), *charts)):
        on_this_sheet = part == sheet or part in attached
        for element in list(workbook.edit(part).iter("*")):
            if (tag := _tag_of(element)) in _FORMULAS and element.text:
                element.text = shift.text(element.text, on_this_sheet)
            if on_this_sheet and tag != "c" and tag != "row":
                _shift_areas(element, shift)
            if on_this_sheet and tag == "Row" and (element.text or "").isdecimal():  # A comment's shape.
                if shift.growth.get(int(element.text) + 1) == -1:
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
            if not kept and (parent := element.getparent()) is not None and _tag_of(element) != "f":
                parent.remove(element)
                parent.attrib.pop("count", None)
                if not len(parent) and _tag_of(parent) != "commentList":  # An empty list is damage to Excel.
                    remove(parent)


_UNCHANGED = [EditedRow(0, {})]
_WIDEST_GAP = 20  # Columns. Beyond it there are only stray cells.


class _WorksheetEditor:
    """Changes a worksheet's cells, and copies and deletes its rows with whatever belongs to them."""

    def __init__(self, workbook: _Workbook, table: SheetTable, versions: _Versions) -> None:
        self._workbook, self._table, self._versions = workbook, table, versions
        self._part = workbook.sheets[str(table.worksheet)]
        self._grid, self._sheet = workbook.grid(self._part), workbook.edit(self._part)
        self._columns = {place: column for column, place in enumerate(table.column_numbers)}
        self._shift = _RowShift(str(table.worksheet), versions)
        self._column_numbers, free = list(table.column_numbers), self._free_columns()
        edited = (column for rows in versions.values() for line in rows for column in line.cells)
        width = 1 + max(edited, default=0)
        self._column_numbers += [next(free) for _ in range(width - len(table.column_numbers))]

    def apply(self) -> None:
        data, rows = self._sheet.find("{*}sheetData"), self._numbered_rows()
        for part in self._workbook.sheets.values() if self._shift.growth else [self._part]:
            _unshare_formulas(self._workbook.edit(part))
        self._move_drawings(self._unmerge(rows))
        if self._shift.growth:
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
            first, place, last, _ = _area_of(merge.get("ref"))
            spanned = lines[bisect_left(lines, first) : bisect_right(lines, last)]
            versions = [self._versions[line] for line in spanned]
            edits = {line.cells.get(self._columns.get(place, -1)) for version in versions for line in version}
            alike = len(edits) < 2 and all(len(version) == 1 for version in versions)
            if first == last or first not in rows or alike:
                continue
            if (shown := dict(_cells_of(rows[first])).get(place)) is not None:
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
    cells = dict(_cells_of(row))
    if place in cells and "s" not in cell.attrib and cells[place].get("s"):
        cell.set("s", cells[place].get("s"))
    cell.set("r", _name_of(1, place))
    row[:] = [element for _place, element in sorted((cells | {place: cell}).items())]
    row.attrib.pop("spans", None)


def _renumber(row: Element, number: int) -> None:
    row.set("r", str(number))
    for column, cell in _cells_of(row):
        cell.set("r", _name_of(number, column))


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
        workbook = _Workbook(archive, source)
        _WorksheetEditor(workbook, table, versions).apply()
        for entry in [*workbook.edit(_links_part(workbook.main)), *workbook.edit("[Content_Types].xml")]:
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
