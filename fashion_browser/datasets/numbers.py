"""Coordinates as label files write them."""

import math
import re
import unicodedata
from collections.abc import Sequence

from fashion_browser.datasets.problems import RowError
from fashion_browser.garments import Box
from fashion_browser.translation import _

_LARGEST = 1e9


def parse_number(value: object) -> float:
    """Reads decimal commas too, unless the comma could as well separate thousands."""
    try:
        number = float(value)  # type: ignore[arg-type]
    except (TypeError, ValueError, OverflowError):
        number = _typed_number(str(value))
    if not abs(number) < _LARGEST:
        raise RowError(_("“{text}” is not a number of pixels").format(text=str(value)[:40]))
    return number


def _typed_number(text: str) -> float:
    digits = re.sub(r"\s|px$", "", unicodedata.normalize("NFKC", text).replace("−", "-").strip())
    if re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", digits):
        cause = _("“{text}” could be a decimal or thousands; write it with a point, or without the comma")
        raise RowError(cause.format(text=text))
    if "," in digits and "." in digits:
        digits = digits.replace(min(",", ".", key=digits.index), "")
    try:
        return float(digits.replace(",", "."))
    except ValueError:
        return math.nan


def parse_box(fields: Sequence[object], *, sized: bool = False) -> Box | None:
    """From two corners or, if `sized`, from a corner and a size. Four zeros mean that there is none."""
    if len(fields) != 4:
        raise RowError(_("A box needs 4 numbers, and this has {count}").format(count=len(fields)))
    x1, y1, x2, y2 = map(parse_number, fields)
    if not (x1 or y1 or x2 or y2):
        return None
    if sized:
        x2, y2 = x1 + x2, y1 + y2
    if x2 <= x1 or y2 <= y1:
        raise RowError(_("The box's second corner is not below and to the right of its first"))
    return Box(x1, y1, x2, y2)


def parse_size(width: object, height: object) -> tuple[float, float] | None:
    """The size that a label file states for a photo. Tools write zero or null where they don't know."""
    try:
        size = parse_number(width), parse_number(height)
    except RowError:
        return None
    return size if min(size) > 1 else None


def rounded(number: float) -> float:
    """To a hundredth, and an int where that is whole."""
    number = round(float(number), 2)
    return int(number) if number.is_integer() else number


def format_number(number: float) -> str:
    return str(rounded(number))
