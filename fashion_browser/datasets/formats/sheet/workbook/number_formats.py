"""A number as its cell's format shows it."""

import re
from datetime import datetime
from decimal import ROUND_HALF_UP, Context, Decimal

from fashion_browser.datasets.formats.sheet.table import Shown

_TOKENS = re.compile(
    r'"([^"]*)"|\\(.)|\[\$([^\]-]*)[^\]]*\]|\[[^\]]*\]|[_*].|(General|.)', re.DOTALL | re.IGNORECASE
)


def shown(number: float, code: str, epoch: datetime) -> str:
    """Dates are in ISO's order. Fractions and powers of ten, which lose digits, are shown in full."""
    from openpyxl.styles.numbers import is_date_format
    from openpyxl.utils.datetime import from_excel

    general = str(int(number)) if number.is_integer() else f"{number:.15g}"
    if code in ("General", "@", "") or not abs(number) < 1e30:
        return general
    if is_date_format(code) and 0 <= number < 2_958_466:
        text = Shown(str(from_excel(number, epoch)).removesuffix(" 00:00:00"))
    else:
        sections = re.split(r';(?=(?:[^"]*"[^"]*")*[^"]*$)', code)
        own = sections[2 if number == 0 and sections[2:] else 1 if number < 0 and sections[1:] else 0]
        sign = "-" * (number < 0 and len(sections) == 1)
        text = Shown(sign + (_formatted(Decimal(general).copy_abs(), own) or general.lstrip("-")))
    text.number = number
    return text


def _formatted(number: Decimal, code: str) -> str:
    tokens = [(found[4] or "", found[1] or found[2] or found[3] or "") for found in _TOKENS.finditer(code)]
    marks = [mark for mark, _ in tokens]
    if {"E", "e", "/", "@"} & set(marks) and not re.search(r"0/0", code):
        return ""
    point = marks.index(".") if "." in marks else len(marks)
    decimals = [mark for mark in marks[point:] if mark in ("0", "#", "?")]
    number = (number * 100 ** marks.count("%")).quantize(
        Decimal(10) ** -len(decimals), ROUND_HALF_UP, Context(99)
    )
    whole, _, fraction = f"{number:f}".partition(".")
    places = [at for at in range(point) if marks[at] in ("0", "#", "?")]
    whole = whole.lstrip("0").zfill(marks[:point].count("0"))
    whole = re.sub(r"(?<=\d)(?=(\d{3})+$)", ",", whole) if "," in marks else whole
    fraction = fraction.rstrip("0").ljust(decimals.count("0"), "0")
    texts = [literal or ("" if mark in ("0", "#", "?", ",") else mark) for mark, literal in tokens]
    for at in reversed(places):  # Digits fill their places from the right, and the first takes what is left.
        texts[at], whole = (whole, "") if at == places[0] else (whole[-1:], whole[:-1])
    if point < len(marks):
        texts[point] = whole + "." * bool(fraction) + fraction
    return "".join(f"{number.normalize():f}" if text.lower() == "general" else text for text in texts).strip()
