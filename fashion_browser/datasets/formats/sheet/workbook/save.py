"""Saves a copy of a workbook in which only some cells and rows have changed."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

from lxml import etree

from fashion_browser.datasets.formats.sheet.table import Line, Table
from fashion_browser.datasets.formats.sheet.workbook.package import Package, links_part
from fashion_browser.datasets.formats.sheet.workbook.worksheet import Versions, WorksheetEditor
from fashion_browser.datasets.reading.xml_file import remove

# Excel calls it damage if its list of formulas by their places is out of date, or if an xlsx file has macros.
_LEFT_OUT = ("calcchain", "vbaproject")
_WITH_MACROS = "application/vnd.ms-excel.sheet.macroEnabled.main+xml"
_WITHOUT_MACROS = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet.main+xml"


def save_workbook(out: Path, source: Path, table: Table, lines: Sequence[Line]) -> None:
    out.parent.mkdir(parents=True, exist_ok=True)
    versions: Versions = {line: [] for line in table.lines}
    last = table.lines[max((record for record, _ in table.body()), default=table.header)]
    for line in lines:
        versions[last if line.record is None else table.lines[line.record]].append(line)
    unchanged = all(len(own) == 1 and not own[0].cells for own in versions.values())
    if unchanged and source.suffix.lower() == out.suffix.lower():
        shutil.copyfile(source, out)
        return
    with ZipFile(source) as archive, ZipFile(out, "w", ZIP_DEFLATED) as copy:
        package = Package(archive, source)
        WorksheetEditor(package, table, versions).apply()
        for entry in [*package.edit(links_part(package.workbook)), *package.edit("[Content_Types].xml")]:
            if _is_left_out(entry.get("Target") or entry.get("PartName") or ""):
                remove(entry)
            elif entry.get("ContentType") == _WITH_MACROS:
                entry.set("ContentType", _WITHOUT_MACROS)
        for name in (name for name in dict.fromkeys(archive.namelist()) if not _is_left_out(name)):
            if name in package.changed:
                copy.writestr(
                    name, etree.tostring(package.changed[name], xml_declaration=True, encoding="UTF-8")
                )
            else:
                copy.writestr(name, archive.read(name))


def _is_left_out(part: str) -> bool:
    return any(word in part.lower() for word in _LEFT_OUT)
