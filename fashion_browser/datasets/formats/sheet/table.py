"""A sheet as rows of text, and reading and saving one as CSV, TSV or JSON."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from fashion_browser.datasets import values
from fashion_browser.datasets.formats.sheet.columns import named_role
from fashion_browser.datasets.labels import NOTHING, YES, is_flag_column, names_text, read_list
from fashion_browser.datasets.options import ENCODINGS
from fashion_browser.datasets.photo_finder import is_photo_name
from fashion_browser.datasets.source import decode, line_of, read_json, start_of
from fashion_browser.datasets.values import Outcome, Problem
from fashion_browser.errors import DatasetError
from fashion_browser.files import write_atomically
from fashion_browser.garments import tidy
from fashion_browser.tables import csv_line, unguarded, write_table
from fashion_browser.translation import _

HEADER_WITHIN = 50  # Rows.
JSON_LINES_SUFFIXES = (".jsonl", ".ndjson")
Cell = tuple[int, int]  # A record, which is an index into a table's rows, and a column.
_DELIMITERS = ",;\t|，"
_PREVIEW_BYTES = 1 << 20
csv.field_size_limit(2**31 - 1)  # A shop's descriptions and a tool's masks exceed the default.


class FormattedNumber(str):
    """A number as its cell shows it, with its full value."""

    __slots__ = ("number",)
    number: float


@dataclass(frozen=True)
class SheetTable:
    rows: list[list[str]]  # Titles and empty rows too, except a workbook's empty rows.
    lines: Sequence[int]  # The line of the file on which each row starts.
    header: int
    notes: list[str] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    # Only for a text file:
    encoding: str | None = None
    delimiter: str = ","
    text: list[str] = field(default_factory=list)  # The file's lines, unchanged.
    # Only for a workbook:
    worksheet: str | None = None
    column_numbers: list[int] = field(default_factory=list)  # In the worksheet, from 1.
    merged: dict[Cell, int] = field(default_factory=dict)  # The record whose value a merged cell shows.
    pictures: dict[Cell, list[str]] = field(default_factory=dict)  # The paths of a cell's pictures.

    @cached_property
    def headings(self) -> list[str]:
        """The header's cells, with blank ones named and repeated ones numbered. No two are the same."""
        uses: Counter[str] = Counter()
        headings: dict[str, None] = {}
        for column, cell in enumerate(self.rows[self.header] if self.rows else ()):
            number = self.column_numbers[column] if self.column_numbers else column + 1
            heading = written = tidy(cell) or f"Column {number}"
            while heading in headings:
                uses[written] += 1
                heading = f"{written} ({uses[written] + 1})"
            headings[heading] = None
        return list(headings)

    @cached_property
    def body(self) -> dict[int, list[str]]:
        """The rows that hold data, by record."""
        rows = islice(enumerate(self.rows), self.header + 1, None)
        return {at: cells for at, cells in rows if "".join(cells).strip() and cells != self.rows[self.header]}

    @cached_property
    def columns(self) -> dict[str, list[str]]:
        """The body's cells, by heading."""
        return {
            heading: [cells[column] if column < len(cells) else "" for cells in self.body.values()]
            for column, heading in enumerate(self.headings)
        }


class EditedRow(NamedTuple):
    """A row to save: one of a table's, with some cells changed. A record that comes twice is copied."""

    record: int | None  # None for a new row.
    cells: dict[int, object]

    def filled(self, table: SheetTable, width: int) -> list[object]:
        """Returns all of the row's cells, at least `width` of them."""
        cells: list[object] = [] if self.record is None else list(table.rows[self.record])
        cells += [""] * (max(width, max(self.cells, default=0) + 1) - len(cells))
        return [self.cells.get(column, cell) for column, cell in enumerate(cells)]


class HeaderGuess(NamedTuple):
    merit: tuple[int, int]  # The roles that it names, if one is the photo's, and then its filled cells.
    row: int


def find_header(rows: list[list[str]]) -> HeaderGuess:
    """Returns the likeliest header: it names a photo column and other roles, or is the first full row."""
    widths = [sum(bool(cell.strip()) for cell in cells) for cells in rows]
    usual = Counter(filter(None, widths)).most_common(1)[0][0] if any(widths) else 0
    best = HeaderGuess((0, 0), 0)
    for index, cells in enumerate(rows):
        roles = {named_role(cell) for cell in cells if cell} - {None}
        names_photo_column = "photo" in roles and not any(map(is_photo_name, cells))
        # A header may leave one column unnamed, as pandas does its index.
        width = min(widths[index] + (widths[index] > 1 and len(cells) == usual), usual)
        merit = (len(roles) * names_photo_column, width)
        if widths[index] >= min(usual, 2) and merit > best.merit:  # A title such as "Photos" fills one cell.
            best = HeaderGuess(merit, index)
    return best


def read_text_file(path: Path, encoding: str | None, preview: bool) -> SheetTable:
    """Reads CSV, TSV, JSON or JSON Lines. A `preview` has only the start of a large file."""
    if path.suffix.lower() == ".json":
        records = values.list_of(read_json(path))
        return _json_table(path, records, [line_of(record) or 0 for record in records])
    with path.open("rb") as file:
        data = file.read(_PREVIEW_BYTES if preview else -1) + file.readline(_PREVIEW_BYTES)
        data += file.read(len(data) % 2 if b"\0" in data else 0)  # UTF-16's newline has a second byte.
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        cause = _("{name} is a workbook under another name; open it and save it as xlsx or CSV.")
        raise DatasetError(cause.format(name=path.name))
    text, used = decode(data, path, encoding)
    lines = list(io.StringIO(text.replace("\0", "").rstrip("\x1a"), newline=""))
    note = _("{name} is read as {encoding}; if its names look wrong, choose another encoding.")
    is_guess = encoding is None and not used.startswith("utf")
    notes = [note.format(name=path.name, encoding=_(ENCODINGS.get(used, used)))] if is_guess else []
    if path.suffix.lower() in JSON_LINES_SUFFIXES:
        objects: list[object] = [_json_object(line) if line.strip() else {} for line in lines]
        table = _json_table(path, objects, range(1, len(lines) + 1))
        return replace(table, notes=notes, encoding=used, text=lines)
    delimiter = max(_DELIMITERS, key=lambda mark: _delimiter_merit(lines, mark))
    numbered = list(_csv_rows(lines, delimiter))
    rows, starts = [cells for _line, cells in numbered], [line for line, _cells in numbered]
    return SheetTable(rows, starts, find_header(rows[:HEADER_WITHIN]).row, notes, [], used, delimiter, lines)


def _delimiter_merit(lines: list[str], delimiter: str) -> tuple[int, int, int]:
    """Ranks a delimiter by its header, and by the rows that it cuts as wide: prose has commas too."""
    rows = [cells for _line, cells in islice(_csv_rows(lines, delimiter), HEADER_WITHIN)]
    (roles, width), header = find_header(rows)
    return roles, sum(len(cells) == len(rows[header]) > 1 for cells in rows), width


def _csv_rows(lines: list[str], delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Yields rows with their line numbers. A stray quote spoils at most the line that it is on."""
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


def save_table(out: Path, table: SheetTable, rows: Sequence[EditedRow], width: int) -> None:
    """Saves the edited rows of a table that is new, or was read from a text file."""
    if out.suffix.lower() in JSON_LINES_SUFFIXES:
        _save_json_lines(out, table, rows, width)
    elif table.text:
        _save_csv(out, table, rows, width)
    else:
        write_table(out, (row.filled(table, width) for row in rows))


def _save_csv(out: Path, table: SheetTable, rows: Sequence[EditedRow], width: int) -> None:
    """Saves a CSV or TSV as its source was. An unedited line is copied, unless the sheet gained columns."""
    newline = _newline_of(table)
    ends = [*table.lines[1:], len(table.text) + 1]
    wider = width > max(map(len, table.rows))
    texts = []
    for row in rows:
        in_body = row.record is not None and row.record > table.header and any(table.rows[row.record])
        if row.record is None or row.cells or (wider and in_body):
            cells = row.filled(table, width if wider else len(table.headings))
            texts.append(csv_line(cells, table.delimiter, newline))
        else:
            line = "".join(table.text[table.lines[row.record] - 1 : ends[row.record] - 1])
            texts.append(line if line.endswith(("\r", "\n")) or row is rows[-1] else line + newline)
    text = "".join(texts)
    data = text.encode("utf_8_sig", "backslashreplace")
    # The source's encoding is kept only if it holds every name, and is recognised again.
    with suppress(UnicodeError, DatasetError):
        if decode(as_source := text.encode(str(table.encoding)), out)[0] == text:
            data = as_source
    write_atomically(out, data)


def _newline_of(table: SheetTable) -> str:
    return next((line[len(line.rstrip("\r\n")) :] for line in table.text), "") or "\r\n"


def is_json_array(path: Path) -> bool:
    """Returns whether a file is a list of objects, other than a detector's results for a COCO dataset."""
    start = start_of(path)
    return bool(re.match(rb"[^\w{]*\[\s*\{", start)) and not (b'"image_id"' in start and b'"score"' in start)


def _json_table(path: Path, objects: list[object], lines: Sequence[int]) -> SheetTable:
    """Returns a header of all keys and a row for each object. Anything else gives an empty row."""
    cause, flat = _("The line is not one whole JSON object"), list(map(_flattened, objects))
    bad = (line for line, record in zip(lines, objects, strict=True) if not isinstance(record, dict))
    keys = list(dict.fromkeys(key for fields in flat for key in fields))
    rows = [keys, *([_json_cell(fields.get(key)) for key in keys] for fields in flat)]
    problems = [Problem.of(path, line or None, cause, Outcome.NO_ROW) for line in bad]
    return SheetTable(rows, [0, *lines], 0, problems=problems)


def _json_object(line: str) -> Any:
    """Returns a line's JSON, or None if it is damaged."""
    with suppress(ValueError, RecursionError):
        return json.loads(line.strip().removesuffix(","), strict=False)
    return None


def _flattened(record: object) -> dict[str, Any]:
    """Returns an object's fields, with those of an object inside it named as in "attributes.colour"."""
    fields: dict[str, Any] = {}
    for key, value in values.fields_of(record).items():
        nested = isinstance(value, dict)
        fields |= {f"{key}.{name}": inner for name, inner in value.items()} if nested else {key: value}
    return fields


def _json_cell(value: object) -> str:
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return names_text(value) or NOTHING
    if isinstance(value, list | dict | bool):
        return json.dumps(value, ensure_ascii=False)
    return values.text_of(value)


def _save_json_lines(out: Path, table: SheetTable, rows: Sequence[EditedRow], width: int) -> None:
    """Saves JSON Lines. An unedited line is copied, and an edited value keeps the type of its field."""
    keys, newline = list(map(str, rows[0].filled(table, width))), _newline_of(table) if table.text else "\n"
    records = (_flattened(_json_object(line)) for line in reversed(table.text))
    examples = {key: value for record in records for key, value in record.items() if value not in (None, [])}
    texts = []
    for row in rows[1:]:
        line = table.text[row.record - 1].rstrip("\r\n") if table.text and row.record else ""
        edits = row.cells
        if not line:
            edits = {column: cell for column, cell in enumerate(row.filled(table, 0)) if cell != ""}
        if edits:
            fields = _json_object(line or "{}")
            for column, cell in edits.items():
                parent, _dot, name = keys[column].partition(".")
                nested = isinstance(fields.get(parent), dict)
                holder, key = (fields[parent], name) if nested else (fields, keys[column])
                holder[key] = _json_value(cell, examples.get(keys[column]))
            line = json.dumps(fields, ensure_ascii=False)
        texts.append(line + newline)
    write_atomically(out, "".join(texts).encode("utf_8", "backslashreplace"))


def _json_value(cell: object, example: object) -> object:
    if not isinstance(cell, str) or not cell:
        return None if cell == "" else cell
    if isinstance(example, bool) and is_flag_column([cell]):
        return cell.casefold() in YES
    with suppress(ValueError):
        if isinstance(example, int | float):
            return json.loads(cell)
        if isinstance(example, list) and not isinstance(example[0], str):
            return json.loads(cell if cell[0] == "[" else f"[{','.join(values.box_fields(cell))}]")
    answer = read_list(cell) if isinstance(example, list) else None
    return list(answer.present) if answer and not answer.unknown else cell
