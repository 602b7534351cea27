"""Label files as text."""

import codecs
import io
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from fashion_browser.datasets.options import ENCODINGS
from fashion_browser.errors import DatasetError
from fashion_browser.translation import _

_LARGEST_DECODED = 20_000_000
_SUPERSETS = {"ascii": "utf_8", "big5": "cp950"}
_CANDIDATES = (*ENCODINGS, "ascii", "utf_8_sig", "utf_16_le", "utf_16_be")


def decode(data: bytes, path: Path, encoding: str | None = None) -> tuple[str, str]:
    """The text, and the encoding that gave it."""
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
    """Plain ASCII needs no guess, which matters where there is a file for each photo."""
    data = path.read_bytes()
    return data.decode() if data.isascii() and b"\0" not in data else decode(data, path)[0]


def filled_lines(path: Path) -> Iterator[tuple[int, str]]:
    """Each line that isn't empty, with its number; none for a missing file. A huge one is streamed."""
    if not path.is_file():
        return
    huge = path.stat().st_size > _LARGEST_DECODED
    with (
        path.open(encoding="utf_8_sig", errors="replace")
        if huge
        else io.StringIO(read_text(path), None) as file
    ):
        for number, line in enumerate(file, 1):
            if (line := line.rstrip("\n")).strip(" \t\xa0\x1a"):
                yield number, line


def start_of(path: Path, size: int = 65536) -> bytes:
    """For recognising a format by ASCII words, in UTF-16 too."""
    with suppress(OSError), path.open("rb") as file:
        return file.read(size).replace(b"\0", b"")
    return b""
