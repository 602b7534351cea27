"""A sheet as rows of text, wherever its header stands."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from fashion_browser.datasets.formats.sheet.columns import named_role
from fashion_browser.datasets.names import tidy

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
