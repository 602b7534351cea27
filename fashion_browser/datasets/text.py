"""Label files as text."""

import codecs
from collections.abc import Iterator
from pathlib import Path

from fashion_browser.errors import DatasetError

_LARGEST_DECODED = 20_000_000
_WINDOWS_NAMES = {"big5": "cp950", "shift_jis": "cp932", "euc_kr": "cp949"}


def decode(data: bytes, path: Path, encoding: str | None = None) -> tuple[str, str]:
    """The text, and the encoding that gave it."""
    encoding = encoding or _guess_encoding(data)
    try:
        return data.decode(encoding).removeprefix("\ufeff"), encoding
    except (UnicodeError, LookupError) as error:
        raise DatasetError(f"{path} is not written in {encoding}; choose another encoding.") from error


def _guess_encoding(data: bytes) -> str:
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf_16"
    try:
        from chardetng_py import detect
    except ImportError:  # It isn't built for every system; there the user chooses.
        return "utf_8"
    name = codecs.lookup(detect(data, allow_utf8=True)).name
    return _WINDOWS_NAMES.get(name, name.replace("-", "_"))


def filled_lines(path: Path) -> Iterator[tuple[int, str]]:
    """Each line that isn't empty, with its number; none for a missing file. A huge one is streamed."""
    if not path.is_file():
        return
    huge = path.stat().st_size > _LARGEST_DECODED
    encoding = "utf_8" if huge else decode(path.read_bytes(), path)[1]
    with path.open(encoding=encoding, errors="replace") as file:
        for number, line in enumerate(file, 1):
            if (line := line.removeprefix("\ufeff").rstrip("\n")).strip(" \t\xa0\x1a"):
                yield number, line


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
