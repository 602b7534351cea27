"""A sheet as rows of text, wherever its header stands."""

import csv
import io
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from fashion_browser.datasets.formats.sheet.columns import named_role
from fashion_browser.datasets.options import ENCODINGS
from fashion_browser.datasets.reading.files import decode
from fashion_browser.datasets.tables import csv_line, unguarded
from fashion_browser.datasets.values import tidy
from fashion_browser.errors import DatasetError
from fashion_browser.files import write_atomically
from fashion_browser.translation import _

HEADER_WITHIN = 50
Cell = tuple[int, int]  # A record, which is a place in a table's rows, and a column.


class Shown(str):
    """A number as its cell shows it."""

    __slots__ = ("number",)
    number: float


@dataclass(frozen=True)
class Table:
    rows: list[list[str]]  # With titles and empty ones, but a workbook's rows that hold nothing.
    lines: Sequence[int]  # Where each row starts in the file.
    header: int
    notes: list[str] = field(default_factory=list)
    # Of a text file:
    encoding: str | None = None
    delimiter: str = ","
    text: list[str] = field(default_factory=list)  # Its lines as they stand.
    # Of a workbook:
    worksheet: str | None = None
    places: list[int] = field(default_factory=list)  # Each column's number, from 1.
    merged: dict[Cell, int] = field(default_factory=dict)  # The record whose value a merged cell shows.
    pictures: dict[Cell, list[str]] = field(default_factory=dict)  # Their paths, which are the cell's text.

    @cached_property
    def headings(self) -> list[str]:
        """Filled in and made distinct."""
        seen: Counter[str] = Counter()
        headings = []
        for column, cell in enumerate(self.rows[self.header] if self.rows else ()):
            heading = tidy(cell) or f"Column {self.places[column] if self.places else column + 1}"
            seen[heading] += 1
            headings.append(heading if seen[heading] == 1 else f"{heading} ({seen[heading]})")
        return headings

    def body(self) -> Iterator[tuple[int, list[str]]]:
        """The rows that hold data, with their places in `rows`."""
        for index in range(self.header + 1, len(self.rows)):
            cells = self.rows[index]
            if "".join(cells).strip() and cells != self.rows[self.header]:
                yield index, cells


class Line(NamedTuple):
    """A row to be saved: one of a table's, with some cells changed. A second line of one record is a copy."""

    record: int | None  # None for a new one.
    cells: dict[int, object]

    def filled(self, table: Table, width: int) -> list[object]:
        cells: list[object] = [] if self.record is None else list(table.rows[self.record])
        cells += [""] * (max(width, max(self.cells, default=0) + 1) - len(cells))
        return [self.cells.get(column, cell) for column, cell in enumerate(cells)]


def find_header(rows: list[list[str]]) -> tuple[tuple[bool, int, int], int]:
    """The likeliest header's merit and place: it names a photo column, other known ones, and is wide."""
    widths = [sum(bool(cell.strip()) for cell in cells) for cells in rows]
    usual = Counter(filter(None, widths)).most_common(1)[0][0] if any(widths) else 0
    best = ((False, 0, 0), 0)
    for index, cells in enumerate(rows):
        roles = {named_role(cell) for cell in cells if cell} - {None}
        plausible = widths[index] >= min(usual, 2)  # A title such as "Photos" fills one cell.
        merit = ("photo" in roles, len(roles) * ("photo" in roles), min(widths[index], usual))
        if plausible and merit > best[0]:
            best = (merit, index)
    return best


_DELIMITERS = ",;\t|，"
csv.field_size_limit(2**31 - 1)  # A shop's descriptions and a tool's masks pass the default.


def read_text_file(path: Path, encoding: str | None, most: int | None) -> Table:
    data = path.read_bytes()
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        cause = _("{name} is a workbook under another name; open it and save it as xlsx or CSV.")
        raise DatasetError(cause.format(name=path.name))
    text, used = decode(data, path, encoding)
    lines = list(io.StringIO(text.replace("\0", "").rstrip("\x1a"), newline=""))
    starts = {
        mark: [cells for line, cells in islice(_split(lines, mark), HEADER_WITHIN)] for mark in _DELIMITERS
    }
    delimiter = max(starts, key=lambda mark: find_header(starts[mark])[0])
    numbered = list(islice(_split(lines, delimiter), most))
    note = _("{name} is read as {encoding}; if its names look wrong, choose another encoding.")
    is_guess = encoding is None and not used.startswith("utf")
    return Table(
        rows=[cells for line, cells in numbered],
        lines=[line for line, cells in numbered],
        header=find_header(starts[delimiter])[1],
        notes=[note.format(name=path.name, encoding=_(ENCODINGS.get(used, used)))] * is_guess,
        encoding=used,
        delimiter=delimiter,
        text=lines,
    )


def save_text_file(out: Path, table: Table, lines: Sequence[Line], width: int) -> None:
    """A line with no edits stays as it stands, unless the sheet has gained columns."""
    newline = next((line[len(line.rstrip("\r\n")) :] for line in table.text), "") or "\r\n"
    ends, wider, texts = [*table.lines[1:], len(table.text) + 1], width > max(map(len, table.rows)), []
    for line in lines:
        in_body = line.record is not None and line.record > table.header and any(table.rows[line.record])
        if line.record is None or line.cells or (wider and in_body):
            texts.append(
                csv_line(
                    line.filled(table, width if wider else len(table.headings)), table.delimiter, newline
                )
            )
        else:
            own = "".join(table.text[table.lines[line.record] - 1 : ends[line.record] - 1])
            texts.append(own if own.endswith(("\r", "\n")) or line is lines[-1] else own + newline)
    text = "".join(texts)
    data = text.encode("utf_8_sig", "backslashreplace")
    # The source's own encoding is kept only if it holds every name, and is recognised again.
    with suppress(UnicodeError, DatasetError):
        if decode(own_data := text.encode(str(table.encoding)), out)[0] == text:
            data = own_data
    write_atomically(out, data)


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
