"""How a sheet's cells hold labels."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from fashion_browser.datasets.formats.sheet_columns import (
    LIST_SEPARATORS,
    NO,
    YES,
    group_name,
    guess_roles,
    is_flag_column,
)
from fashion_browser.datasets.formats.sheet_file import Table
from fashion_browser.datasets.names import is_blank, tidy
from fashion_browser.datasets.numbers import parse_box, parse_number
from fashion_browser.datasets.problems import RowError
from fashion_browser.datasets.rows import Answer
from fashion_browser.garments import LANDMARKS, AttributeGroup, Box, Visibility

FLAG_GROUP = "attributes"
NOTHING = "(none)"  # In a cell of tags, where an empty one would mean "not labelled".
_NUMBER_ROLES = re.compile(r"_[xy]$|^([xy][12]|width|height)$")
_GROUPED = re.compile(r"[1-9]\d?[.,]\d{3}")
_VISIBILITIES = {
    Visibility.VISIBLE: ("visible", "2", "2.0", "true", "yes"),
    Visibility.HIDDEN: ("hidden", "occluded", "1", "1.0"),
    Visibility.ABSENT: ("absent", "0", "0.0", "false", "no"),
}
_VISIBILITY_WORDS = {word: visibility for visibility, words in _VISIBILITIES.items() for word in words}


class FlagColumn(NamedTuple):
    column: int
    yes: str  # As this sheet writes them.
    no: str


class Layout:
    """A table's columns by meaning."""

    def __init__(self, table: Table, chosen: Mapping[str, str]) -> None:
        self.headings = table.headings
        body = [cells for _, cells in table.body()]
        self.values = {
            h: [cells[i] if i < len(cells) else "" for cells in body] for i, h in enumerate(self.headings)
        }
        self.roles = guess_roles(self.values, chosen)
        self.columns: dict[str, int] = {}  # By role.
        self.groups: dict[AttributeGroup, int] = {}
        self.flags: dict[str, FlagColumn] = {}
        self.others: dict[str, int] = {}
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
            elif tidy(table.rows[table.header][column]) or any(self.values[heading]):
                self.others[heading] = column
        taken = any(group.name == FLAG_GROUP for group in self.groups)
        self.flag_group = AttributeGroup("flags" if taken else FLAG_GROUP, tuple(self.flags), exclusive=False)
        self._thousands = _thousands_mark(
            value
            for heading, role in self.roles.items()
            if _NUMBER_ROLES.search(role)
            for value in self.values[heading]
        )
        marked = (heading for heading, role in self.roles.items() if role.endswith("_visibility"))
        self._codes = {value.strip() for heading in marked for value in self.values[heading]} - {""}
        # Columns of only 0 and 1 say "visible or not", where COCO's 1 would be "hidden".
        self.visible_or_not = "1" in self._codes and self._codes <= {"0", "1"}
        self._visibilities = _VISIBILITY_WORDS | ({"1": Visibility.VISIBLE} if self.visible_or_not else {})

    def visibility_words(self, hidden: bool) -> dict[int, int | str]:
        """As this sheet writes them. With `hidden`, they have to be able to say that too."""
        if self.visible_or_not and not hidden:
            return {Visibility.VISIBLE: 1, Visibility.ABSENT: 0}
        numbered = "2" in self._codes
        return {value: int(value) if numbered else words[0] for value, words in _VISIBILITIES.items()}

    def cell(self, cells: Sequence[str], role: str) -> str:
        return cells[self.columns[role]].strip() if role in self.columns else ""

    def _number(self, cells: Sequence[str], role: str) -> str:
        text = self.cell(cells, role)
        return text.replace(self._thousands, "") if _GROUPED.fullmatch(text) else text

    def answers(self, cells: Sequence[str]) -> dict[str, Answer]:
        answers = {
            g.name: _read_list(cells[column])
            for g, column in self.groups.items()
            if not is_blank(cells[column])
        }
        words = {name: cells[flag.column].strip().casefold() for name, flag in self.flags.items()}
        if words:
            answers[self.flag_group.name] = Answer(
                present=tuple(name for name, word in words.items() if word in YES),
                unknown=tuple(
                    name for name, word in words.items() if is_blank(word) and (word or self.flags[name].no)
                ),
            )
        return answers

    def box(self, cells: Sequence[str]) -> Box | None:
        if not is_blank(text := self.cell(cells, "box")):
            fields = re.findall(r"[^\s,;\[\]()]+", text)
            return parse_box(fields if len(fields) == 4 else re.findall(r"[^\s;\[\]()]+", text))
        sized = "x2" not in self.columns
        fields = [
            self._number(cells, role)
            for role in ("x1", "y1", *(("width", "height") if sized else ("x2", "y2")))
        ]
        fields = [field for field in fields if not is_blank(field)]
        return parse_box(fields, sized=sized) if fields else None

    def landmarks(self, cells: Sequence[str]) -> dict[int, tuple[float, float, Visibility]]:
        """Where some are given, an empty one is absent; with a visibility column, that has to say so."""
        points: dict[int, tuple[float, float, Visibility]] = {}
        empty = []
        for slot, name in enumerate(LANDMARKS):
            if f"{name}_x" not in self.columns and f"{name}_y" not in self.columns:
                continue
            x, y, word = (self._number(cells, f"{name}_{part}") for part in ("x", "y", "visibility"))
            visibility = Visibility.VISIBLE if is_blank(word) else self._visibilities.get(word.casefold())
            if visibility is None:
                raise RowError(f"“{word}” is not a visibility such as visible, hidden or absent")
            if visibility == Visibility.ABSENT:
                points[slot] = (math.nan, math.nan, visibility)
            elif is_blank(x) and is_blank(y):
                empty += [slot] * (f"{name}_visibility" not in self.columns)
            elif is_blank(x) or is_blank(y):
                raise RowError(f"{name} has only one of x and y")
            elif any(point := (parse_number(x), parse_number(y))) or not is_blank(word):
                points[slot] = (*point, visibility)
            else:
                empty.append(slot)
        return points and dict.fromkeys(empty, (math.nan, math.nan, Visibility.ABSENT)) | points


def list_text(answer: Answer | None) -> str:
    if answer is None:
        return ""
    return "; ".join([*answer.present, *(f"{name}?" for name in answer.unknown)]) or NOTHING


def _read_list(text: str) -> Answer:
    bare = text.strip()
    names = [
        tidy(name) for name in LIST_SEPARATORS.split(bare[1:-1] if re.fullmatch(r"\[.*\]", bare) else bare)
    ]
    names = [
        re.sub(r"^(['\"])(.*)\1$", r"\2", name) for name in names if not is_blank(name) and name != NOTHING
    ]
    return Answer(
        present=tuple(name for name in names if name and not name.endswith("?")),
        unknown=tuple(name[:-1] for name in names if name.endswith("?")),
    )


def _thousands_mark(numbers: Iterable[str]) -> str:
    """Whether 1.200 or 1,200 is over a thousand shows from the decimal mark of the sheet's other numbers."""
    decimals = {found[1] for number in numbers if (found := re.search(r"([.,])\d\d?\s*$", number))}
    return {".": ",", ",": "."}[decimals.pop()] if len(decimals) == 1 else ""


def _flag_column(column: int, values: Sequence[str]) -> FlagColumn:
    """In a column of ticks, which has no word for no, an empty cell is no."""
    words = [value.strip() for value in dict.fromkeys(values)]
    no = next((word for word in words if word.casefold() in NO), "")
    return FlagColumn(
        column, next((word for word in words if word.casefold() in YES), "1" if no == "0" else "yes"), no
    )
