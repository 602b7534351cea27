"""Changing a sheet's cells, and saving it as it was saved before."""

import math
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from itertools import chain, count, pairwise
from pathlib import Path
from typing import TYPE_CHECKING

from fashion_browser.datasets.formats.sheet_file import Table, open_workbook
from fashion_browser.datasets.formats.sheet_layout import Layout
from fashion_browser.datasets.names import tidy
from fashion_browser.datasets.numbers import rounded
from fashion_browser.datasets.tables import fill_cell, write_csv, write_table
from fashion_browser.datasets.text import decode
from fashion_browser.errors import DatasetError

if TYPE_CHECKING:
    from openpyxl.worksheet.worksheet import Worksheet


def blank_table(photos: Iterable[str]) -> Table:
    rows = [["path"], *([photo] for photo in photos)]
    return Table(rows, range(1, len(rows) + 1), header=0)


class SheetEditor:
    """A record is a place in the table's rows."""

    def __init__(self, table: Table, roles: Mapping[str, str]) -> None:
        self.layout = Layout(table, roles)
        self.groups = {group.name: column for group, column in self.layout.groups.items()}
        self.added_roles: dict[str, str] = {}
        self._table = table
        self._width = max(map(len, table.rows))
        self._cells: dict[int, dict[int, object]] = {}

    def column(self, role: str) -> int:
        """Adds it if the sheet has none."""
        if role not in self.layout.columns:
            self.layout.columns[role] = self.add(role, role)
        return self.layout.columns[role]

    def add(self, heading: str, role: str) -> int:
        names = (tidy(f"{heading} ({number})" if number > 1 else heading) for number in count(1))
        heading = next(name for name in names if name not in self.layout.roles | self.added_roles)
        self.added_roles[heading] = role
        self._width += 1
        self.put(self._table.header, self._width - 1, heading)
        return self._width - 1

    def put(self, record: int, column: int, value: object) -> None:
        self._cells.setdefault(record, {})[column] = value

    def put_number(self, record: int, column: int, number: float) -> None:
        self.put(record, column, "" if math.isnan(number) else rounded(number))

    def save(self, out: Path, source: Path | None, dropped: Collection[int]) -> None:
        if source and self._table.worksheet:
            self._save_workbook(out, source, dropped)
            return
        rows = [self._edited(record) for record in range(len(self._table.rows)) if record not in dropped]
        if source is None:
            write_table(out, rows)
            return
        table = self._table
        write_csv(out, rows, table.delimiter, newline=table.newline)
        text = out.read_bytes().decode("utf_8_sig")
        # The source's own encoding is kept only if it holds every name, and is recognised again.
        with suppress(UnicodeError, DatasetError):
            data = ("\ufeff" * source.read_bytes().startswith(b"\xef\xbb\xbf") + text).encode(
                str(table.encoding)
            )
            if decode(data, out)[0] == text:
                out.write_bytes(data)

    def _edited(self, record: int) -> list[object]:
        cells: list[object] = list(self._table.rows[record])
        if record in self._cells or (self.added_roles and record > self._table.header and any(cells)):
            cells += [""] * ((self._width if self.added_roles else len(self.layout.headings)) - len(cells))
        for column, value in self._cells.get(record, {}).items():
            cells[column] = value
        return cells

    def _save_workbook(self, out: Path, source: Path, dropped: Collection[int]) -> None:
        workbook = open_workbook(source)
        sheet = workbook[str(self._table.worksheet)]
        for merged in list(sheet.merged_cells.ranges):
            if merged.min_row > self._table.header:  # Merges don't move with their rows.
                sheet.unmerge_cells(merged.coord)
        for record, cells in self._cells.items():
            for column, value in cells.items():
                fill_cell(sheet.cell(record + 1, column + 1), value)
        _delete_rows(sheet, sorted(record + 1 for record in dropped))
        out.parent.mkdir(parents=True, exist_ok=True)
        workbook.save(out)


def _delete_rows(sheet: "Worksheet", numbers: list[int]) -> None:
    """Each kept row moves once, where deleting rows one by one would move all that follow each time."""
    from openpyxl.utils import get_column_letter

    if not numbers:
        return
    last, width = sheet.max_row, get_column_letter(sheet.max_column)
    for shift, (gap, end) in enumerate(pairwise([*numbers, last + 1]), 1):
        if end > gap + 1:
            sheet.move_range(f"A{gap + 1}:{width}{end - 1}", rows=-shift)
    sheet.delete_rows(last - len(numbers) + 1, len(numbers))
    for cell in chain.from_iterable(sheet):
        if cell.hyperlink:
            cell.hyperlink.ref = cell.coordinate
