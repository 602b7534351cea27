"""Reads a workbook's cells as they show, with their pictures. Only filled cells take time and memory.

It works on the XML, since openpyxl drops cells' pictures, charts and formulas' results.
"""

import posixpath
import re
import zlib
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from decimal import ROUND_HALF_UP, Context, Decimal
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote
from zipfile import BadZipFile, ZipFile

from lxml import etree

from fashion_browser.datasets.formats.sheet.table import (
    HEADER_WITHIN,
    FormattedNumber,
    SheetTable,
    find_header,
)
from fashion_browser.datasets.formats.xml import SAFELY, Element
from fashion_browser.datasets.reading.photos import PhotoFinder, is_photo_name
from fashion_browser.datasets.reading.source import unpacked_picture
from fashion_browser.errors import DatasetError
from fashion_browser.translation import _

_LARGEST_PART = 2_000_000_000
_PREVIEW_ROWS = 1000
_EMU_A_POINT = 12700
_BAD_ARCHIVE = (BadZipFile, zlib.error, EOFError, RuntimeError)
_DAMAGE = (*_BAD_ARCHIVE, etree.LxmlError, LookupError, ValueError, TypeError)


class Package:
    """The parts of an xlsx file, and the links between them."""

    def __init__(self, archive: ZipFile, path: Path) -> None:
        self.archive, self._names = archive, {name.lower(): name for name in archive.namelist()}
        if any(part.file_size > _LARGEST_PART for part in archive.infolist()):
            cause = _("{path} unpacks to more than 2 GB; save its labels as CSV.")
            raise DatasetError(cause.format(path=path))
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
        for link in self.xml(links_part(part)):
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


def links_part(part: str) -> str:
    return posixpath.join(posixpath.dirname(part), "_rels", posixpath.basename(part) + ".rels")


def _link_of(element: Element) -> str:
    return next((value for name, value in element.items() if name.endswith(("}id", "}embed"))), "")


def tag_of(element: Element) -> str:
    return str(element.tag).rpartition("}")[2]


def _position_of(reference: str) -> tuple[int, int]:
    """Returns the row and column of "B7", from 1."""
    from openpyxl.utils import column_index_from_string

    letters = reference.rstrip("0123456789")
    return int(reference[len(letters) :]), column_index_from_string(letters.strip("$"))


def name_of(row: int, column: int) -> str:
    from openpyxl.utils import get_column_letter

    return f"{get_column_letter(column)}{row}"


def area_of(reference: str) -> tuple[int, int, int, int]:
    """Returns the first row and column of "B7:C9", then the last."""
    return *_position_of(reference.partition(":")[0]), *_position_of(reference.rpartition(":")[2])


def cells_of(row: Element) -> Iterator[tuple[int, Element]]:
    """Yields a row's cells with their column numbers, which a cell need not state."""
    column = 0
    for cell in row.iterchildren("{*}c"):
        column = _position_of(cell.get("r"))[1] if cell.get("r") else column + 1
        yield column, cell


def _string_of(element: Element) -> str:
    """Returns the text of a shared or inline string, without its phonetic guide."""
    text = "".join(part.text or "" for part in element.iter("{*}t") if tag_of(part.getparent()) != "rPh")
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
    for place in reversed(
        places
    ):  # Digits fill their places from the right, and the first takes what is left.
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


class Workbook(Package):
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
        for row, column, picture, _anchor in self.floating(part, grid.heights):
            if not most or row <= line:
                grid.pictures[row, column].append(picture)
        return grid

    def _read_cell(self, grid: _Grid, line: int, column: int, cell: Element) -> None:
        if not len(cell):
            return
        parts, cell_type = {tag_of(part): part for part in cell}, cell.get("t", "n")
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
                height = heights.get(row + 1, heights[0]) * _EMU_A_POINT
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
                found[picture.find(".//{*}cNvPr").get("name")] = links[_link_of(picture.find(".//{*}blip"))][
                    1
                ]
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
            workbook = Workbook(archive, path)
            starts = {title: workbook.grid(part, HEADER_WITHIN) for title, part in workbook.sheets.items()}
            titles = [title for title, grid in starts.items() if grid.has_photo_column]
            titles = titles or sorted(starts, key=lambda title: starts[title].merit(finder), reverse=True)
            title, *others = [title for title in titles if starts[title].texts] or titles
            notes = [_("Only the worksheet “{title}” is read.").format(title=title)] if others else []
            grid = workbook.grid(workbook.sheets[title], _PREVIEW_ROWS if preview else None)
            return _table(grid, workbook, title, notes)
    except _DAMAGE as error:
        cause = _("{path} is damaged or has a password; open it and save it again as xlsx.")
        raise DatasetError(cause.format(path=path)) from error


def _table(grid: _Grid, workbook: Workbook, title: str, notes: list[str]) -> SheetTable:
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
