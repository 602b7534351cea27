"""How a sheet's cells hold boxes and landmarks."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence

from fashion_browser.datasets.formats.sheet.table import Shown
from fashion_browser.datasets.names import is_blank
from fashion_browser.datasets.numbers import parse_box, parse_number, parse_size
from fashion_browser.datasets.problems import RowError
from fashion_browser.datasets.reading.row import Landmarks
from fashion_browser.garments import LANDMARKS, Box, Visibility
from fashion_browser.translation import _

_NUMBER_ROLES = re.compile(r"_[xy]$|^([xy][12]|(photo_)?(width|height))$")
_GROUPED = re.compile(r"[1-9]\d?[.,]\d{3}")
_VISIBILITIES = {
    Visibility.VISIBLE: ("visible", "2", "2.0", "true", "yes"),
    Visibility.HIDDEN: ("hidden", "occluded", "1", "1.0"),
    Visibility.ABSENT: ("absent", "0", "0.0", "false", "no"),
}
_VISIBILITY_WORDS = {word: visibility for visibility, words in _VISIBILITIES.items() for word in words}


class Coordinates:
    def __init__(self, columns: Mapping[str, int], values: Sequence[Sequence[str]]) -> None:
        """`columns` are by role, and `values` by column."""
        self._columns = columns
        numbers = (
            value for role, at in columns.items() if _NUMBER_ROLES.search(role) for value in values[at]
        )
        self._thousands = _thousands_mark(numbers)
        marked = (at for role, at in columns.items() if role.endswith("_visibility"))
        self._codes = {value.strip() for at in marked for value in values[at]} - {""}
        # Columns of only 0 and 1 say "visible or not", where COCO's 1 would be "hidden".
        self.visible_or_not = "1" in self._codes and self._codes <= {"0", "1"}
        self._visibilities = _VISIBILITY_WORDS | ({"1": Visibility.VISIBLE} if self.visible_or_not else {})
        self._slots = [
            s for s, name in enumerate(LANDMARKS) if f"{name}_x" in columns or f"{name}_y" in columns
        ]

    def photo_size(self, cells: Sequence[str]) -> tuple[float, float] | None:
        if "photo_width" not in self._columns:
            return None
        return parse_size(self._number(cells, "photo_width"), self._number(cells, "photo_height"))

    def visibility_words(self, hidden: bool) -> dict[int, int | str]:
        """As this sheet writes them. With `hidden`, they have to be able to say that too."""
        if self.visible_or_not and not hidden:
            return {Visibility.VISIBLE: 1, Visibility.ABSENT: 0}
        numbered = "2" in self._codes
        return {value: int(value) if numbered else words[0] for value, words in _VISIBILITIES.items()}

    def box(self, cells: Sequence[str]) -> Box | None:
        if not is_blank(text := self._number(cells, "box")):
            fields = re.findall(r"[^\s,;\[\]()]+", text)
            return parse_box(fields if len(fields) == 4 else re.findall(r"[^\s;\[\]()]+", text))
        sized = "x2" not in self._columns
        fields = [
            self._number(cells, role)
            for role in ("x1", "y1", *(("width", "height") if sized else ("x2", "y2")))
        ]
        fields = [field for field in fields if not is_blank(field)]
        return parse_box(fields, sized=sized) if fields else None

    def landmarks(self, cells: Sequence[str]) -> Landmarks:
        """Where some are given, an empty one is absent; with a visibility column, that has to say so."""
        points: Landmarks = {}
        empty = []
        for slot in self._slots:
            name = LANDMARKS[slot]
            x, y, word = (self._number(cells, f"{name}_{part}") for part in ("x", "y", "visibility"))
            visibility = Visibility.VISIBLE if is_blank(word) else self._visibilities.get(word.casefold())
            if visibility is None:
                raise RowError(
                    _("“{word}” is not a visibility such as visible, hidden or absent").format(word=word)
                )
            if visibility == Visibility.ABSENT:
                points[slot] = (math.nan, math.nan, visibility)
            elif is_blank(x) and is_blank(y):
                empty += [slot] * (f"{name}_visibility" not in self._columns)
            elif is_blank(x) or is_blank(y):
                raise RowError(_("{landmark} has only one of x and y").format(landmark=name))
            elif any(point := (parse_number(x), parse_number(y))) or not is_blank(word):
                points[slot] = (*point, visibility)
            else:
                empty.append(slot)
        return points and dict.fromkeys(empty, (math.nan, math.nan, Visibility.ABSENT)) | points

    def _number(self, cells: Sequence[str], role: str) -> str:
        """Whatever its cell rounds it to."""
        cell = cells[self._columns[role]] if role in self._columns else ""
        if isinstance(cell, Shown):
            return f"{cell.number:f}".rstrip("0").rstrip(".")
        text = cell.strip()
        return text.replace(self._thousands, "") if self._thousands and _GROUPED.fullmatch(text) else text


def _thousands_mark(numbers: Iterable[str]) -> str:
    """Whether 1.200 or 1,200 is over a thousand shows from the decimal mark of the sheet's other numbers."""
    decimals = {found[1] for number in numbers if (found := re.search(r"([.,])\d\d?\s*$", number))}
    return {".": ",", ",": "."}[decimals.pop()] if len(decimals) == 1 else ""
