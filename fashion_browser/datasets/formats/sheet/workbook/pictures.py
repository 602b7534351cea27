"""The pictures in a worksheet: floating over its cells, or placed in them by Excel or WPS."""

import hashlib
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from fashion_browser.datasets.formats.sheet.workbook.package import Package, link_of
from fashion_browser.datasets.reading.source import pasted_pictures
from fashion_browser.datasets.reading.xml_file import Element
from fashion_browser.files import write_atomically

_EMU_A_POINT = 12700


class Pictures:
    def __init__(self, package: Package) -> None:
        self._package = package
        self._unpacked: dict[str, str] = {}

    def floating(self, sheet: str, heights: Mapping[int, float]) -> Iterator[tuple[int, int, str, Element]]:
        """Each one's row, column, part and anchor. `heights` are the rows', with the usual one as row 0's."""
        for drawing in self._package.linked(sheet, "drawing"):
            links = self._package.links(drawing)
            for anchor in self._package.edit(drawing).iter("{*}oneCellAnchor", "{*}twoCellAnchor"):
                row, column, offset = (
                    int(anchor.findtext(f"{{*}}from/{{*}}{t}", "0")) for t in ("row", "col", "rowOff")
                )
                height = heights.get(row + 1, heights[0]) * _EMU_A_POINT
                extent = anchor.find("{*}ext")
                reaches = int(anchor.findtext("{*}to/{*}row", "0")) > row or (
                    extent is not None and int(extent.get("cy", 0)) > 2 * (height - offset)
                )
                row += 1 + (
                    reaches and offset > 0.6 * height
                )  # One that is pasted by hand often starts too high.
                parts = (
                    links[link_of(b)][1] for b in anchor.iterfind(".//{*}pic//{*}blip") if link_of(b) in links
                )
                yield from ((row, column + 1, part, anchor) for part in parts)

    def in_cell(self, cell: Element, formula: str) -> str | None:
        """The part that a cell shows."""
        if name := re.search(r'DISPIMG\("([^"]+)"', formula):
            return self._by_name.get(name[1])
        return self._by_metadata.get(cell.get("vm")) if cell.get("vm") else None

    def path(self, part: str) -> str:
        """Unpacks it, to a place that its content names."""
        if part not in self._unpacked:
            data = self._package.archive.read(part)
            path = pasted_pictures() / hashlib.sha256(data).hexdigest()[:20] / Path(part).name
            if not path.is_file():
                write_atomically(path, data)
            self._unpacked[part] = str(path)
        return self._unpacked[part]

    @cached_property
    def _by_name(self) -> dict[str, str]:
        part = self._package.named("/cellimages.xml")
        links, found = self._package.links(part or ""), {}
        for picture in self._package.xml(part).iter("{*}pic"):
            with suppress(AttributeError, LookupError):
                found[picture.find(".//{*}cNvPr").get("name")] = links[link_of(picture.find(".//{*}blip"))][1]
        return found

    @cached_property
    def _by_metadata(self) -> dict[str, str]:
        """A cell's "vm" leads through four lists to a link."""
        package, found = self._package, {}
        metadata, listing = package.xml(package.named("/metadata.xml")), package.named("/richValueRel.xml")
        blocks = metadata.findall("{*}futureMetadata[@name='XLRICHVALUE']//{*}rvb")
        values, structures = (package.xml(package.named(f"/rdrichvalue{n}.xml")) for n in ("", "structure"))
        values, relations, links = list(values), list(package.xml(listing)), package.links(listing or "")
        for number, entry in enumerate(metadata.iterfind("{*}valueMetadata/{*}bk/{*}rc"), 1):
            with suppress(LookupError, TypeError, ValueError):
                value = values[int(blocks[int(entry.get("v"))].get("i"))]
                keys = [key.get("n") for key in structures[int(value.get("s"))]]
                relation = relations[
                    int(value.findall("{*}v")[keys.index("_rvRel:LocalImageIdentifier")].text)
                ]
                found[str(number)] = links[link_of(relation)][1]
        return found
