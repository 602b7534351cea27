"""Writing CSV and xlsx files in which a user's text stays text."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from fashion_browser.files import atomic_write

if TYPE_CHECKING:
    from openpyxl.cell import Cell

_FORMULA = r"'*\s*[=+\-@]"
_NUMBER = r"[+-]?\d+([.,]\d+)?|-"


def write_table(path: Path, rows: Iterable[Sequence[object]]) -> None:
    """As xlsx, TSV or CSV, by the file's extension."""
    if path.suffix.lower() == ".xlsx":
        write_workbook(path, rows)
    else:
        write_csv(path, rows, "\t" if path.suffix.lower() == ".tsv" else ",")


def write_csv(
    path: Path,
    rows: Iterable[Sequence[object]],
    delimiter: str = ",",
    encoding: str = "utf_8_sig",  # Excel needs the mark to recognise UTF-8.
    newline: str = "\r\n",
) -> None:
    """A cell that a spreadsheet would run as a formula gets an apostrophe, which `unguarded` removes."""
    errors = "backslashreplace" if encoding.startswith("utf") else "strict"
    with atomic_write(path) as file:
        text = io.TextIOWrapper(file, encoding, errors, newline="")
        try:
            writer = csv.writer(text, delimiter=delimiter, lineterminator=newline)
            writer.writerows(
                [_guarded(cell) if isinstance(cell, str) else cell for cell in row] for row in rows
            )
        finally:
            text.detach()


def write_workbook(path: Path, rows: Iterable[Sequence[object]]) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    workbook = Workbook(write_only=True)
    sheet = workbook.create_sheet("Photos")
    sheet.freeze_panes = "A2"
    for row in rows:
        sheet.append([fill_cell(WriteOnlyCell(sheet), value) for value in row])
    with atomic_write(path) as file:
        workbook.save(file)


def fill_cell(cell: "Cell", value: object) -> "Cell":
    if isinstance(value, str | Path):
        printable = re.sub(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]", "\ufffd", str(value))
        cell.value = printable or None
        cell.data_type = "s" if printable else "n"
    else:
        cell.value = value
    return cell


def unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and re.match(_FORMULA, cell) else cell


def _guarded(cell: str) -> str:
    return f"'{cell}" if re.match(_FORMULA, cell) and not re.fullmatch(_NUMBER, cell) else cell
