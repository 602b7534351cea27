"""A CSV, TSV or xlsx file as rows of text, wherever its header stands."""

import csv
import io
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from fashion_browser.datasets.formats.sheet_columns import named_role
from fashion_browser.datasets.names import tidy
from fashion_browser.datasets.options import ENCODINGS
from fashion_browser.datasets.tables import fill_cell, unguarded
from fashion_browser.datasets.text import decode
from fashion_browser.errors import DatasetError

if TYPE_CHECKING:
    from openpyxl import Workbook

SHEET_FORMATS = {".csv": "csv", ".tsv": "tsv", ".tab": "tsv", ".txt": "tsv", ".xlsx": "xlsx", ".xlsm": "xlsx"}
_HEADER_WITHIN = 50
_DELIMITERS = ",;\t|，"
_ENCODING_NOTE = "{} is read as {}; if its names look wrong, choose another encoding."
_LARGEST_WITH_MERGES = 3_000_000  # Seeing merged cells takes the whole workbook in memory.


@dataclass(frozen=True)
class Table:
    rows: list[list[str]]  # All of them, with titles and empty ones.
    lines: Sequence[int]  # Where each row starts in the file.
    header: int
    encoding: str | None = None
    delimiter: str = ","
    newline: str = "\r\n"
    worksheet: str | None = None
    notes: list[str] = field(default_factory=list)

    @property
    def headings(self) -> list[str]:
        """Filled in and made distinct."""
        seen: Counter[str] = Counter()
        headings = []
        for number, cell in enumerate(self.rows[self.header] if self.rows else (), 1):
            heading = tidy(cell) or f"Column {number}"
            seen[heading] += 1
            headings.append(heading if seen[heading] == 1 else f"{heading} ({seen[heading]})")
        return headings

    def body(self) -> Iterator[tuple[int, list[str]]]:
        """The rows that hold data, with their places in `rows`."""
        for index in range(self.header + 1, len(self.rows)):
            cells = self.rows[index]
            if "".join(cells).strip() and cells != self.rows[self.header]:
                yield index, cells


def read_table(path: Path, encoding: str | None = None, most: int | None = None) -> Table:
    if SHEET_FORMATS.get(path.suffix.lower()) == "xlsx":
        return _read_workbook(path, most)
    data = path.read_bytes()
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise DatasetError(
            f"{path.name} is a workbook under another name; open it and save it as xlsx or CSV."
        )
    text, used = decode(data, path, encoding)
    is_guess = encoding is None and not used.startswith("utf")
    lines = list(io.StringIO(text.replace("\0", ""), newline=""))
    starts = {
        mark: [cells for _, cells in islice(_split(lines, mark), _HEADER_WITHIN)] for mark in _DELIMITERS
    }
    delimiter = max(starts, key=lambda mark: _find_header(starts[mark])[0])
    numbered = list(islice(_split(lines, delimiter), most))
    return Table(
        rows=[cells for _, cells in numbered],
        lines=[line for line, _ in numbered],
        header=_find_header(starts[delimiter])[1],
        encoding=used,
        delimiter=delimiter,
        newline="\r\n" if "\r\n" in text else "\n",
        notes=[_ENCODING_NOTE.format(path.name, ENCODINGS.get(used, used))] if is_guess else [],
    )


def open_workbook(path: Path) -> "Workbook":
    """With formulas as their last results, and a cell merged down several rows repeated in each."""
    workbook = _load_workbook(path)
    formulas = [
        cell for sheet in workbook.worksheets for row in sheet for cell in row if cell.data_type == "f"
    ]
    results = _load_workbook(path, data_only=True) if formulas else workbook
    for cell in formulas:
        result = results[cell.parent.title][cell.coordinate]
        # One that no spreadsheet has ever worked out is a program's way of writing a label such as "=1+1".
        unworked = result.value is None and result.data_type == "n" and isinstance(cell.value, str)
        fill_cell(cell, cell.value if unworked else result.value)
    for sheet in workbook.worksheets:
        for merged in [cells for cells in sheet.merged_cells.ranges if cells.max_row > cells.min_row]:
            sheet.unmerge_cells(merged.coord)
            for row in range(merged.min_row + 1, merged.max_row + 1):
                fill_cell(sheet.cell(row, merged.min_col), sheet.cell(merged.min_row, merged.min_col).value)
    return workbook


def _load_workbook(path: Path, **options: bool) -> "Workbook":
    from openpyxl import load_workbook

    with warnings.catch_warnings(action="ignore"):
        return load_workbook(io.BytesIO(path.read_bytes()), keep_links=False, **options)


def _read_workbook(path: Path, most: int | None) -> Table:
    try:
        if most or path.stat().st_size > _LARGEST_WITH_MERGES:
            workbook = _load_workbook(path, read_only=True, data_only=True)
            for sheet in workbook.worksheets:
                sheet.reset_dimensions()  # Some programs state them wrongly.
        else:
            workbook = open_workbook(path)
        sheets = {
            sheet.title: [[_cell_text(value) for value in row] for row in islice(sheet.values, most)]
            for sheet in sorted(workbook.worksheets, key=lambda sheet: sheet.sheet_state != "visible")
        }
    except OSError:
        raise
    except Exception as error:  # openpyxl raises all sorts on damaged files.
        raise DatasetError(
            f"{path} is damaged or has a password; open it and save it again as xlsx."
        ) from error
    headers = {title: _find_header(rows[:_HEADER_WITHIN]) for title, rows in sheets.items()}
    with_photos = [title for title, (score, _) in headers.items() if score[0]]
    title = with_photos[0] if with_photos else max(headers, key=lambda title: headers[title][0])
    notes = [f"Only the worksheet “{title}” is read."] if len(with_photos) > 1 else []
    return Table(
        sheets[title], range(1, len(sheets[title]) + 1), headers[title][1], worksheet=title, notes=notes
    )


def _cell_text(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None else str(value)


def _split(lines: list[str], delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Rows with their line numbers. A stray quote spoils at most its own line."""
    start = 0
    while start < len(lines):
        rest = (lines[index] for index in range(start, len(lines)))
        reader, offset = csv.reader(rest, delimiter=delimiter, skipinitialspace=True, strict=True), start
        try:
            for cells in reader:
                yield start + 1, [unguarded(cell) for cell in cells]
                start = offset + reader.line_num
        except csv.Error:
            yield start + 1, [cell.strip().strip('"') for cell in lines[start].split(delimiter)]
            start += 1


def _find_header(rows: list[list[str]]) -> tuple[tuple[bool, int, int], int]:
    """The likeliest header's merit and place: it names a photo column, other known ones, and is wide."""
    widths = [sum(bool(cell.strip()) for cell in cells) for cells in rows]
    usual = Counter(filter(None, widths)).most_common(1)[0][0] if any(widths) else 0
    best = ((False, 0, 0), 0)
    for index, cells in enumerate(rows):
        roles = {named_role(cell) for cell in cells} - {None}
        plausible = widths[index] >= min(usual, 2)  # A title such as "Photos" fills one cell.
        merit = ("photo" in roles, len(roles) * ("photo" in roles), min(widths[index], usual))
        if plausible and merit > best[0]:
            best = (merit, index)
    return best
