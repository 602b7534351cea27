"""Writing CSV and xlsx files in which a user's text stays text."""

import csv
import io
import math
import re
import zipfile
from collections.abc import Iterable, Sequence
from numbers import Real
from pathlib import Path
from xml.sax.saxutils import escape

from fashion_browser.files import atomic_write

_FORMULA = r"'*\s*[=+\-@]"
_NUMBER = r"[+-]?\d+([.,]\d+)?|-"
_SCHEMAS = "http://schemas.openxmlformats.org"
_RELATIONS = f"{_SCHEMAS}/officeDocument/2006/relationships"
_MAIN = f"{_SCHEMAS}/spreadsheetml/2006/main"
_TYPE = "application/vnd.openxmlformats-"
_LINK = f'<Relationships xmlns="{_SCHEMAS}/package/2006/relationships">'
_LINK += f'<Relationship Id="rId1" Type="{_RELATIONS}/{{}}" Target="{{}}"/></Relationships>'
_PARTS = {
    "[Content_Types].xml": f'<Types xmlns="{_SCHEMAS}/package/2006/content-types">'
    f'<Default Extension="rels" ContentType="{_TYPE}package.relationships+xml"/>'
    '<Override PartName="/xl/workbook.xml" '
    f'ContentType="{_TYPE}officedocument.spreadsheetml.sheet.main+xml"/>'
    '<Override PartName="/xl/worksheets/sheet1.xml" '
    f'ContentType="{_TYPE}officedocument.spreadsheetml.worksheet+xml"/></Types>',
    "_rels/.rels": _LINK.format("officeDocument", "xl/workbook.xml"),
    "xl/_rels/workbook.xml.rels": _LINK.format("worksheet", "worksheets/sheet1.xml"),
    "xl/workbook.xml": f'<workbook xmlns="{_MAIN}" xmlns:r="{_RELATIONS}">'
    '<bookViews><workbookView/></bookViews><sheets><sheet name="Photos" sheetId="1" r:id="rId1"/>'
    "</sheets></workbook>",
}
_FROZEN_HEADER = '<pane ySplit="1" topLeftCell="A2" activePane="bottomLeft" state="frozen"/>'


def write_table(path: Path, rows: Iterable[Sequence[object]]) -> None:
    """Writes rows as xlsx, TSV or CSV, by the file's extension."""
    if path.suffix.lower() == ".xlsx":
        _write_workbook(path, rows)
        return
    delimiter = "\t" if path.suffix.lower() == ".tsv" else ","
    with atomic_write(path) as file:
        file.write("\ufeff".encode())  # Excel needs the mark to recognise UTF-8.
        file.writelines(csv_line(row, delimiter).encode(errors="backslashreplace") for row in rows)


def csv_line(row: Sequence[object], delimiter: str, newline: str = "\r\n") -> str:
    """Returns a row as CSV. A cell that would run as a formula gets an apostrophe: see `unguarded`."""
    line = io.StringIO()
    csv.writer(line, delimiter=delimiter).writerow(_guarded(c) if isinstance(c, str) else c for c in row)
    return line.getvalue().removesuffix("\r\n") + newline


def _write_workbook(path: Path, rows: Iterable[Sequence[object]]) -> None:
    """Writes straight into the file, since openpyxl's temporary files fail obscurely on a full disk."""
    from openpyxl.utils import get_column_letter

    with atomic_write(path) as file, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as package:
        for name, text in _PARTS.items():
            package.writestr(name, text)
        with package.open("xl/worksheets/sheet1.xml", "w") as sheet:
            view = f'<sheetViews><sheetView workbookViewId="0">{_FROZEN_HEADER}</sheetView></sheetViews>'
            sheet.write(f'<worksheet xmlns="{_MAIN}">{view}<sheetData>'.encode())
            for line, row in enumerate(rows, 1):
                cells = (cell_xml(f"{get_column_letter(at)}{line}", cell) for at, cell in enumerate(row, 1))
                sheet.write(f'<row r="{line}">{"".join(cells)}</row>'.encode())
            sheet.write(b"</sheetData></worksheet>")


def cell_xml(reference: str, value: object) -> str:
    """Returns a worksheet's cell that holds a number or a text, and never a formula."""
    if value is None or value == "":
        return f'<c r="{reference}"/>'
    if isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value):
        return f'<c r="{reference}"><v>{value}</v></c>'
    text = re.sub(r"_(?=x[0-9A-Fa-f]{4}_)", "_x005F_", escape(printable(str(value))))
    return f'<c r="{reference}" t="inlineStr"><is><t xml:space="preserve">{text}</t></is></c>'


def printable(text: str) -> str:
    """Returns the text with the characters that XML can't hold replaced."""
    return re.sub(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]", "\ufffd", text)


def unguarded(cell: str) -> str:
    """Returns a cell without the apostrophe that kept it from running as a formula."""
    return cell[1:] if cell.startswith("'") and re.match(_FORMULA, cell) else cell


def _guarded(cell: str) -> str:
    return f"'{cell}" if re.match(_FORMULA, cell) and not re.fullmatch(_NUMBER, cell) else cell
