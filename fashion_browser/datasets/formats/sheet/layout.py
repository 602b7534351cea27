"""How a sheet's cells hold photos and labels."""

import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from fashion_browser.datasets.answers import FLAG_GROUP, SEPARATORS, Answer, code_words, read_list
from fashion_browser.datasets.formats.label_studio.results import Result, choices_in
from fashion_browser.datasets.formats.sheet.columns import NO, YES, group_name, guess_roles, is_flag_column
from fashion_browser.datasets.formats.sheet.coordinates import Coordinates
from fashion_browser.datasets.formats.sheet.shops import is_shop, products, shop_category, shop_roles
from fashion_browser.datasets.formats.sheet.table import Table
from fashion_browser.datasets.names import is_blank, tidy
from fashion_browser.datasets.reading.photo_names import photo_names
from fashion_browser.garments import AttributeGroup


class FlagColumn(NamedTuple):
    column: int
    yes: str  # As this sheet writes them.
    no: str


class Layout:
    """A table's columns by meaning."""

    def __init__(self, table: Table, chosen: Mapping[str, str]) -> None:
        self.table, self.headings = table, table.headings
        body = dict(table.body())
        self.values = {
            h: [cells[i] if i < len(cells) else "" for cells in body.values()]
            for i, h in enumerate(self.headings)
        }
        self.is_shop = is_shop(self.headings)
        self.roles = (shop_roles if self.is_shop else guess_roles)(self.values, chosen)
        self.columns: dict[str, int] = {}  # By role.
        self.groups: dict[AttributeGroup, int] = {}
        self.flags: dict[str, FlagColumn] = {}
        self.others: dict[str, int] = {}
        pictured = {column for record, column in table.pictures}
        for column, (heading, role) in enumerate(self.roles.items()):
            if role == "attribute" and is_flag_column(self.values[heading]):
                self.flags[group_name(heading)] = _flag_column(column, self.values[heading])
            elif role in ("attribute", "tags"):
                taken = any(group.name == group_name(heading) for group in self.groups)
                self.groups[
                    AttributeGroup(heading if taken else group_name(heading), (), role == "attribute")
                ] = column
            elif role != "other":
                self.columns[role] = column
            elif column not in pictured and (
                tidy(table.rows[table.header][column]) or any(self.values[heading])
            ):
                self.others[heading] = column
        taken = any(group.name == FLAG_GROUP for group in self.groups)
        self.flag_group = AttributeGroup("flags" if taken else FLAG_GROUP, tuple(self.flags), exclusive=False)
        self.photo_columns = self.with_role("photo") + self.with_role("more_photos")
        self.regions = self.with_role("regions")
        self.coordinates = Coordinates(self.columns, list(self.values.values()))
        self.words = {at: code_words(set(self.values[self.headings[at]])) for at in self.groups.values()}
        self.inherited = dict(table.merged)  # The record that a blank cell takes its value from.
        self._products: dict[int, str] = {}
        if self.is_shop:
            self._inherit(list(body))

    def with_role(self, role: str) -> list[int]:
        return [column for column, own in enumerate(self.roles.values()) if own == role]

    def cells(self, record: int) -> list[str]:
        """As wide as the header, and with what the row takes from its product's first."""
        cells = self.table.rows[record] + [""] * (len(self.headings) - len(self.table.rows[record]))
        for column in range(len(cells)) if self.is_shop else ():
            if (record, column) in self.inherited:
                cells[column] = self.table.rows[self.inherited[record, column]][column]
        return cells

    def cell(self, cells: Sequence[str], role: str) -> str:
        return cells[self.columns[role]].strip() if role in self.columns else ""

    def photos(self, cells: Sequence[str]) -> list[tuple[int, str]]:
        """The names in a row, each with its column."""
        return [
            (at, name) for at in self.photo_columns for name in photo_names(cells[at]) if not is_blank(name)
        ]

    def category(self, cells: Sequence[str]) -> str:
        text = self.cell(cells, "category")
        return shop_category(text) if self.is_shop else text

    def item(self, record: int, cells: Sequence[str]) -> str:
        text = self._products.get(record) or self.cell(cells, "item")
        return "" if is_blank(text) else tidy(text)

    def answers(self, cells: Sequence[str]) -> dict[str, Answer]:
        found = ((group.name, _answer(cells[at], self.words[at])) for group, at in self.groups.items())
        answers = {name: answer for name, answer in found if answer is not None}
        words = {name: cells[flag.column].strip().casefold() for name, flag in self.flags.items()}
        if words:
            answers[self.flag_group.name] = Answer(
                present=tuple(name for name, word in words.items() if word in YES),
                unknown=tuple(
                    name for name, word in words.items() if is_blank(word) and (word or self.flags[name].no)
                ),
            )
        return answers

    def separator(self, column: int) -> str:
        """What this column puts between names, or else what the sheet's other lists do."""
        for columns in ([column], self.groups.values()):
            cells = (
                cell for at in columns if at < len(self.headings) for cell in self.values[self.headings[at]]
            )
            if used := Counter(mark for cell in cells for mark in re.findall(rf" ?[{SEPARATORS}] ?", cell)):
                return used.most_common(1)[0][0]
        return "; "

    def _inherit(self, records: list[int]) -> None:
        labels = [*self.with_role("category"), *self.with_role("split"), *self.groups.values()]
        item = self.headings[self.columns["item"]] if "item" in self.columns else None
        values = list(self.values.values())
        for row, (first, name) in enumerate(products(self.values, item)):
            self._products[records[row]] = name
            blank = (at for at in labels if not values[at][row].strip() and values[at][first].strip())
            self.inherited |= {(records[row], column): records[first] for column in blank}


def results_in(heading: str, cell: str) -> list[Result]:
    """Label Studio's JSON in a cell."""
    if '{"' in cell[:3]:
        with suppress(ValueError, RecursionError):
            return Result.all_in(heading, json.loads(cell))
    return []


def _answer(cell: str, words: tuple[str, ...]) -> Answer | None:
    choices = choices_in(results_in("", cell)) if cell[:1] in "[{" else None
    return Answer(tuple(choices[""])) if choices else read_list(cell, words)


def _flag_column(column: int, values: Sequence[str]) -> FlagColumn:
    """In a column of ticks, which has no word for no, an empty cell is no."""
    words = [value.strip() for value in dict.fromkeys(values)]
    no = next((word for word in words if word.casefold() in NO), "")
    return FlagColumn(
        column, next((word for word in words if word.casefold() in YES), "1" if no == "0" else "yes"), no
    )
