"""Changing a sheet's cells, and adding, splitting and deleting its rows."""

import math
import re
from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property
from itertools import count
from pathlib import Path

from fashion_browser.datasets.formats.sheet.layout import Layout
from fashion_browser.datasets.formats.sheet.table import Line, Table
from fashion_browser.datasets.formats.sheet.text_file import save_text_file
from fashion_browser.datasets.formats.sheet.workbook.save import save_workbook
from fashion_browser.datasets.names import tidy
from fashion_browser.datasets.numbers import rounded
from fashion_browser.datasets.reading.photo_names import plain_name
from fashion_browser.datasets.tables import write_table

Cells = dict[int, object]  # By column.
_PHOTO_ROLES = ("photo", "more_photos", "other", "split", "item", "photo_width", "photo_height")


class SheetEditor:
    """Edits are kept by the dataset's row, since several of those can share a line of the sheet."""

    def __init__(self, table: Table, roles: Mapping[str, str]) -> None:
        self.layout, self._table = Layout(table, roles), table
        self.groups = {group.name: column for group, column in self.layout.groups.items()}
        self.added_roles: dict[str, str] = {}
        self.edits: dict[int, Cells] = defaultdict(dict)
        self._headings: Cells = {}
        self._width = max(map(len, table.rows))
        self._kept: dict[int, list[tuple[int, Cells]]] = defaultdict(list)  # By record, its photos that stay.
        self._copies: dict[int, list[tuple[int, Cells]]] = defaultdict(list)
        self._gone: dict[int, set[int]] = defaultdict(set)
        self._appended: list[Line] = []

    def column(self, role: str) -> int:
        """Adds it if the sheet has none."""
        if role not in self.layout.columns:
            self.layout.columns[role] = self.add(role, role)
        return self.layout.columns[role]

    def add(self, heading: str, role: str) -> int:
        names = (tidy(f"{heading} ({number})" if number > 1 else heading) for number in count(1))
        heading = next(name for name in names if name not in self.layout.roles | self.added_roles)
        self.added_roles[heading], self._headings[self._width] = role, heading
        self._width += 1
        return self._width - 1

    def put(self, row: int, column: int, value: object) -> None:
        self.edits[row][column] = value

    def put_number(self, row: int, column: int, number: float) -> None:
        self.put(row, column, "" if math.isnan(number) else rounded(number))

    def keep(self, row: int, record: int, place: int, new: bool) -> None:
        """`place` is the photo's among those of the record. A new annotation is a copy without the labels."""
        if new:
            labels = (at for at, role in enumerate(self.layout.roles.values()) if role not in _PHOTO_ROLES)
            self._copies[record].append((place, dict.fromkeys(labels, "") | self.edits[row]))
        else:
            self._kept[record].append((place, self.edits.get(row, {})))

    def drop(self, record: int, place: int) -> None:
        self._gone[record].add(place)

    def move(self, row: int, record: int, new: bool, to: "SheetEditor", photo: str) -> None:
        """Into another split's sheet, where columns go by their headings."""
        roles, cells = self.layout.roles | self.added_roles, self.layout.cells(record)
        own = [
            cell if not new or role in _PHOTO_ROLES else ""
            for cell, role in zip(cells, roles.values(), strict=False)
        ]
        values, columns = dict(enumerate(own)) | self.edits[row], self._columns()
        moved: Cells = {to.column("photo"): photo}
        for heading, role in roles.items():
            if role not in ("photo", "more_photos") and (value := values.get(columns[heading], "")) != "":
                at = to._columns().get(heading, to.layout.columns.get(role))
                moved[to.add(heading, role) if at is None else at] = value
        to._appended.append(Line(None, moved))

    def save(self, out: Path, source: Path | None) -> None:
        lines = [
            *(line for record in range(len(self._table.rows)) for line in self._lines(record)),
            *self._appended,
        ]
        self._keep_inherited(lines)
        if source is None:
            write_table(out, (line.filled(self._table, self._width) for line in lines))
        elif self._table.worksheet:
            save_workbook(out, source, self._table, lines)
        else:
            save_text_file(out, self._table, lines, self._width)

    def _columns(self) -> dict[str, int]:
        own = {heading: column for column, heading in enumerate(self.layout.headings)}
        return own | {str(heading): column for column, heading in self._headings.items()}

    def _lines(self, record: int) -> list[Line]:
        """Photos that share a row part ways where their labels do."""
        if record <= self._table.header:
            return [Line(record, self._headings if record == self._table.header else {})]
        alike: dict[tuple[tuple[int, object], ...], set[int]] = defaultdict(set)
        for place, cells in sorted(self._kept.get(record, ()), key=lambda pair: bool(pair[1])):
            alike[tuple(sorted(cells.items()))].add(place)
        groups = [(places, dict(cells)) for cells, places in alike.items()]
        if len(groups) < 2 and record not in self._copies and not self._gone:
            return [Line(record, groups[0][1] if groups else {})]
        photos = self.layout.photos(self.layout.cells(record))
        leaving = self._gone.get(record, set()).union(*(places for places, _ in groups[1:]))
        if self.layout.is_shop:  # Its variants name the product's photos again.
            read = {place for place, _ in self._kept.get(record, ())}
            names = self._gone_names | {
                plain_name(name) for at, (_, name) in enumerate(photos) if at in leaving
            }
            leaving |= {at for at, (_, name) in enumerate(photos) if plain_name(name) in names} - read
        staying = set(range(max(len(photos), 1))) - leaving
        groups = [(staying, groups[0][1] if groups else {})] * bool(staying or self.layout.is_shop) + groups[
            1:
        ]
        groups += [({place}, cells) for place, cells in self._copies.get(record, ())]
        return [Line(record, cells | self._naming(record, photos, places)) for places, cells in groups]

    @cached_property
    def _gone_names(self) -> set[str]:
        photos = {record: self.layout.photos(self.layout.cells(record)) for record in self._gone}
        return {
            plain_name(photos[r][at][1]) for r, places in self._gone.items() for at in places if photos[r]
        }

    def _naming(self, record: int, photos: list[tuple[int, str]], places: set[int]) -> Cells:
        """The cells that change if a row names only some of its photos."""
        cells: Cells = {}
        for column in {column for at, (column, _) in enumerate(photos) if at not in places}:
            between = re.search(r"[;,|\n] ?| ", self._table.rows[record][column].partition(photos[0][1])[2])
            names = (name for at, (own, name) in enumerate(photos) if own == column and at in places)
            cells[column] = (between[0] if between else "\n").join(names)
        return cells

    def _keep_inherited(self, lines: list[Line]) -> None:
        """A cell that took its value from another row gets it outright, if that row changes or goes."""
        firsts = {line.record: line for line in reversed(lines)}
        for line in lines if self.layout.is_shop else ():
            for column in range(len(self.layout.headings)):
                if (origin := self.layout.inherited.get((line.record or 0, column))) is not None:
                    before = self._table.rows[origin][column]
                    now, wanted = firsts[origin].cells.get(column, before), line.cells.pop(column, before)
                    line.cells.update({column: wanted or "?"} if wanted != now else {})
