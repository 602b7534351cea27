"""A JSON file whose records know their lines."""

import json
from collections.abc import Callable
from json import decoder
from pathlib import Path
from typing import Any

from fashion_browser.datasets.reading.text import read_text
from fashion_browser.errors import DatasetError
from fashion_browser.translation import _


class Record(dict[str, Any]):
    """An object in one of the file's outermost lists."""

    __slots__ = ("line",)
    line: int


def read_json(path: Path, compact: Callable[[Record], None] | None = None) -> Any:
    """`compact` may shrink each record as soon as it is read, so that a huge file fits in memory."""
    text = read_text(path).strip("\x1a")
    scan = json.JSONDecoder(strict=False).scan_once  # type: ignore[attr-defined]
    line, counted = 1, 0

    def element(text: str, start: int) -> tuple[Any, int]:
        nonlocal line, counted
        value, end = scan(text, start)
        if isinstance(value, dict):
            line, counted = line + text.count("\n", counted, start), start
            value = Record(value)
            value.line = line
            if compact:
                compact(value)
        return value, end

    def member(text: str, start: int) -> tuple[Any, int]:
        if text.startswith("[", start):
            return decoder.JSONArray((text, start + 1), element)  # type: ignore[attr-defined]
        return scan(text, start)

    def outermost(text: str, start: int) -> tuple[Any, int]:
        if text.startswith("{", start):
            return decoder.JSONObject((text, start + 1), False, member, None, None)  # type: ignore[attr-defined]
        return member(text, start)

    reader = json.JSONDecoder()
    reader.scan_once = outermost  # type: ignore[attr-defined]
    try:
        return reader.decode(text)
    except (ValueError, RecursionError) as error:
        cause = _("{path} is not valid JSON ({error}); export it again.")
        raise DatasetError(cause.format(path=path, error=error)) from error


def line_of(record: object) -> int | None:
    return getattr(record, "line", None)


def records_in(value: object) -> list[dict[str, Any]]:
    """The objects of what should be a list of them."""
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def text_of(value: object) -> str:
    """Equal for 7, 7.0 and "7", and empty for null."""
    if type(value) is int:
        return str(value)
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None else str(value).strip()


def list_of(value: object) -> list[Any]:
    return value if isinstance(value, list) else [value]
