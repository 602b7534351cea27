"""Reading a CSV or TSV file, and saving it as it was saved before."""

import csv
import io
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from fashion_browser.datasets.formats.sheet.table import HEADER_WITHIN, Line, Table, find_header
from fashion_browser.datasets.options import ENCODINGS
from fashion_browser.datasets.reading.text import decode
from fashion_browser.datasets.tables import csv_line, unguarded
from fashion_browser.errors import DatasetError
from fashion_browser.files import write_atomically
from fashion_browser.translation import _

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
