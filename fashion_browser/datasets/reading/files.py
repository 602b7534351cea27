"""Reads label files as text or JSON."""

import codecs
import io
import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from json import decoder
from pathlib import Path
from typing import Any

from fashion_browser.datasets.options import ENCODINGS
from fashion_browser.errors import DatasetError
from fashion_browser.translation import _

_LARGEST_DECODED = 20_000_000
_SUPERSETS = {"ascii": "utf_8", "big5": "cp950"}
_CANDIDATES = (*ENCODINGS, "ascii", "utf_8_sig", "utf_16_le", "utf_16_be")


def decode(data: bytes, path: Path, encoding: str | None = None) -> tuple[str, str]:
    """Returns the text, and the encoding that gave it."""
    from chardet import detect

    encoding = encoding or detect(data, max_bytes=len(data) + 1, include_encodings=_CANDIDATES)["encoding"]
    try:
        name = codecs.lookup(str(encoding)).name.replace("-", "_")
        name = _SUPERSETS.get(name, name)
        return data.decode(name).removeprefix("\ufeff"), name
    except (UnicodeError, LookupError) as error:
        cause = _("{path} is not written in {encoding}; choose another encoding.")
        raise DatasetError(cause.format(path=path, encoding=encoding or "UTF-8")) from error


def read_text(path: Path) -> str:
    """Returns a file's text. Plain ASCII skips the guess, which matters with a file for each photo."""
    with path.open("rb", buffering=0) as file:
        data = file.read()
    return data.decode() if data.isascii() and b"\0" not in data else decode(data, path)[0]


def filled_lines(path: Path) -> Iterator[tuple[int, str]]:
    """Yields the number and text of each filled line, and none for a missing file. Huge files stream."""
    if not path.is_file():
        return
    huge = path.stat().st_size > _LARGEST_DECODED
    streamed = partial(path.open, encoding="utf_8_sig", errors="replace")
    with streamed() if huge else io.StringIO(read_text(path), None) as file:
        for number, line in enumerate(file, 1):
            if (line := line.rstrip("\n")).strip(" \t\xa0\x1a"):
                yield number, line


def start_of(path: Path, size: int = 65536) -> bytes:
    """Returns a file's first bytes without NULs, so that ASCII words are found in UTF-16 too."""
    with suppress(OSError), path.open("rb") as file:
        return file.read(size).replace(b"\0", b"")
    return b""


class JsonRecord(dict[str, Any]):
    """An object in one of a JSON file's outermost lists, which knows its line."""

    __slots__ = ("line",)
    line: int


def read_json(path: Path, compact: Callable[[JsonRecord], None] | None = None) -> Any:
    """Reads a JSON file. `compact` may shrink each record once read, so that a huge file fits in memory."""
    text = read_text(path).strip("\x1a")
    scan = json.JSONDecoder(strict=False).scan_once  # type: ignore[attr-defined]
    line, counted = 1, 0

    def element(text: str, start: int) -> tuple[Any, int]:
        nonlocal line, counted
        value, end = scan(text, start)
        if isinstance(value, dict):
            line, counted = line + text.count("\n", counted, start), start
            value = JsonRecord(value)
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
    """Returns the objects in what should be a list of them."""
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def fields_of(value: object) -> dict[str, Any]:
    """Returns what should be an object, or an empty one."""
    return value if isinstance(value, dict) else {}


def text_of(value: object) -> str:
    """Returns a JSON value as text: "7" for 7, 7.0 and "7", and "" for null."""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None else str(value).strip()


def list_of(value: object) -> list[Any]:
    return value if isinstance(value, list) else [value]
