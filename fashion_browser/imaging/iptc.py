"""Reads and edits IPTC's older block of records, which often doesn't say how its text is encoded."""

import codecs
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import lru_cache

from fashion_browser.imaging.xmp import keyword_key

_MARK = 0x1C
_KEYWORD, _DATE, _TIME = b"\x02\x19", b"\x02\x37", b"\x02\x3c"
_CAPTIONS = (b"\x02\x05", b"\x02\x69", b"\x02\x78")  # The title, the headline and the caption.
# Windows' code pages, which are what photo programs wrote in.
_LATIN = "cp1252"
_ASIAN_PAGES = ("cp874", "gb18030", "big5hkscs", "cp932", "cp949")
_CODE_PAGES = (_LATIN, "cp1251", "cp1253", "cp1255", "cp1256", *_ASIAN_PAGES)
# With less to go by, or less of a lead over the next, a guess at another script is often wrong.
_FEWEST_BYTES, _LEAST_CONFIDENCE, _LEAD = 4, 0.01, 2


def keywords(block: bytes) -> list[str | None]:
    """Returns the keywords, with None for one whose encoding can't be told."""
    encoding = _encoding(block)
    return [_decode(value, encoding) for name, value, _whole in _records(block) if name == _KEYWORD]


def captions(block: bytes) -> list[str]:
    encoding = _encoding(block)
    return [_decode(value, encoding) or "" for name, value, _whole in _records(block) if name in _CAPTIONS]


def decode_text(text: bytes) -> str | None:
    """Decodes text that names no encoding, or returns None if that can't be told."""
    return _decode(text, _guess_encoding(text))


def date_created(block: bytes) -> str:
    values = {name: value for name, value, _whole in _records(block)}
    return (values.get(_DATE, b"") + values.get(_TIME, b"")).decode("ascii", "replace")


def without_keywords(block: bytes, keys: Collection[str]) -> bytes:
    encoding = _encoding(block)
    for name, value, whole in _records(block):
        if name == _KEYWORD and keyword_key(_decode(value, encoding) or "") in keys:
            block = block.replace(whole, b"", 1)
    return block


def _records(block: bytes) -> Iterator[tuple[bytes, bytes, bytes]]:
    """Yields each record's name, its value, and all of its bytes."""
    if block.startswith(b"8BIM"):  # Inside a PNG, it comes wrapped as a resource of Photoshop's.
        block = block.partition(b"8BIM\x04\x04")[2][6:]
    offset = 0
    while offset + 5 <= len(block) and block[offset] == _MARK:
        start, size = offset + 5, int.from_bytes(block[offset + 3 : offset + 5])
        if size >= 0x8000:  # Then it counts the bytes that hold the size.
            start, size = start + size - 0x8000, int.from_bytes(block[start : start + size - 0x8000])
        yield block[offset + 1 : offset + 3], block[start : start + size], block[offset : start + size]
        offset = start + size


def _encoding(block: bytes) -> str:
    """Guesses the encoding from all the text together, since a caption helps with a short keyword."""
    texts = (value for name, value, _whole in _records(block) if b"\x02\x00" < name < b"\x02\xc8")
    return _guess_encoding(b" ".join(texts))


@lru_cache(maxsize=8)
def _guess_encoding(text: bytes) -> str:
    if sum(byte > 127 for byte in text) < _FEWEST_BYTES:
        return _LATIN
    import chardet

    best, *others = chardet.detect_all(text, ignore_threshold=True, include_encodings=_CODE_PAGES)
    needed = max([_LEAST_CONFIDENCE, *(_LEAD * other["confidence"] for other in others)])
    return codecs.lookup(best["encoding"] or _LATIN).name if best["confidence"] >= needed else _LATIN


def _decode(value: bytes, encoding: str) -> str | None:
    with suppress(UnicodeDecodeError):
        return value.decode()
    with suppress(UnicodeDecodeError):
        text = value.decode(encoding)
        if encoding != _LATIN or _reads_as_latin(text):
            return text
    return None


def _reads_as_latin(text: str) -> bool:
    """Tells whether text looks Latin. Another script, misread, is all accents, signs and stray capitals."""
    words = [word for word in re.split(r"[\s\-–—'‘’“”„«»\"/_.,:;!?¿¡…()]+", text) if not word.isascii()]
    return all(
        re.search("[A-Za-z0-9]", word)
        and re.fullmatch(r"[\w€£®™©°]+", word)
        and (word.isupper() or word[1:] == word[1:].lower())
        for word in words
        if len(word) > 1
    )
