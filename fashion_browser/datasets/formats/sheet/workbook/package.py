"""The parts of an xlsx file, and the links between them."""

import posixpath
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote
from zipfile import ZipFile

from lxml import etree

from fashion_browser.datasets.reading.xml_file import SAFELY, Element
from fashion_browser.errors import DatasetError
from fashion_browser.translation import _

_LARGEST_PART = 2_000_000_000


class Package:
    def __init__(self, archive: ZipFile, path: Path) -> None:
        self.archive, self._names = archive, {name.lower(): name for name in archive.namelist()}
        if any(part.file_size > _LARGEST_PART for part in archive.infolist()):
            raise DatasetError(
                _("{path} unpacks to more than 2 GB; save its labels as CSV.").format(path=path)
            )
        self.changed: dict[str, Element] = {}  # Parts that were opened for editing.
        self.workbook = self.linked("", "officeDocument")[0]

    def xml(self, part: str | None) -> Element:
        """An empty element for a part that isn't there."""
        if part in self.changed or not part or part.lower() not in self._names:
            return self.changed.get(part or "", etree.Element("none"))
        data = self.archive.read(self._names[part.lower()])
        return etree.fromstring(data, etree.XMLParser(recover=part.endswith(".vml"), **SAFELY))

    def edit(self, part: str) -> Element:
        self.changed[part] = self.xml(part)
        return self.changed[part]

    def stream(self, part: str, *tags: str) -> Iterator[Element]:
        """Each element is gone once the next is taken."""
        with self.archive.open(part) as file:
            for _event, element in etree.iterparse(file, tag=[f"{{*}}{tag}" for tag in tags], **SAFELY):
                yield element
                element.clear()
                while element.getprevious() is not None:
                    del element.getparent()[0]

    def links(self, part: str) -> dict[str, tuple[str, str]]:
        """By id, the type and name of each part that this one refers to."""
        folder, links = posixpath.dirname(part), {}
        for link in self.xml(links_part(part)):
            target = posixpath.normpath(posixpath.join("/", folder, unquote(link.get("Target", "")))).lstrip(
                "/"
            )
            if link.get("TargetMode") != "External" and target.lower() in self._names:
                links[link.get("Id")] = link.get("Type", "").rpartition("/")[2], self._names[target.lower()]
        return links

    def linked(self, part: str, link_type: str) -> list[str]:
        return [name for own, name in self.links(part).values() if own.lower() == link_type.lower()]

    def named(self, ending: str) -> str | None:
        return next((name for key, name in self._names.items() if key.endswith(ending.lower())), None)

    @cached_property
    def sheets(self) -> dict[str, str]:
        """Worksheets' parts by title, the visible first."""
        links, listed = self.links(self.workbook), self.xml(self.workbook).iterfind("{*}sheets/{*}sheet")
        ordered = sorted(listed, key=lambda sheet: sheet.get("state", "visible") != "visible")
        found = ((sheet.get("name"), links.get(link_of(sheet), ("", ""))) for sheet in ordered)
        return {title: part for title, (link_type, part) in found if link_type == "worksheet"}


def links_part(part: str) -> str:
    return posixpath.join(posixpath.dirname(part), "_rels", posixpath.basename(part) + ".rels")


def link_of(element: Element) -> str:
    return next((value for name, value in element.items() if name.endswith(("}id", "}embed"))), "")


def tag_of(element: Element) -> str:
    return str(element.tag).rpartition("}")[2]


def place_of(reference: str) -> tuple[int, int]:
    """The row and column of "B7", from 1."""
    from openpyxl.utils import column_index_from_string

    letters = reference.rstrip("0123456789")
    return int(reference[len(letters) :]), column_index_from_string(letters.strip("$"))


def name_of(row: int, column: int) -> str:
    from openpyxl.utils import get_column_letter

    return f"{get_column_letter(column)}{row}"


def area_of(reference: str) -> tuple[int, int, int, int]:
    """The first row and column of "B7:C9", then the last."""
    return *place_of(reference.partition(":")[0]), *place_of(reference.rpartition(":")[2])


def cells_of(row: Element) -> Iterator[tuple[int, Element]]:
    """With their columns, which a cell need not state."""
    column = 0
    for cell in row.iterchildren("{*}c"):
        column = place_of(cell.get("r"))[1] if cell.get("r") else column + 1
        yield column, cell


def string_of(element: Element) -> str:
    """Of a shared or inline string, less its phonetic guide."""
    text = "".join(part.text or "" for part in element.iter("{*}t") if tag_of(part.getparent()) != "rPh")
    return re.sub(r"_x([0-9A-Fa-f]{4})_", lambda code: chr(int(code[1], 16)), text) if "_x" in text else text
