"""Paths as the catalog keeps them, and names as people sort and search them.

Paths are bytes, since a file's name need not be valid text.
"""

import os
import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from fashion_browser.files import true_path
from fashion_browser.imaging.scan import is_ignored

_WORD = re.compile(r"\d+|[^\W\d_]+")
_SHORT_WORD = 3


def _folded(text: str) -> str:
    """Returns the text without case, accents, or the stand-ins for bytes that aren't text."""
    letters = unicodedata.normalize("NFKD", text.encode(errors="ignore").decode()).casefold()
    return letters if letters.isascii() else "".join(c for c in letters if not unicodedata.combining(c))


def name_words(name: bytes | str) -> str:
    """Returns a name's words, each between spaces."""
    return f" {' '.join(_WORD.findall(_folded(os.fsdecode(name))))} "


def name_order(name: bytes) -> str:
    """Returns a key that sorts "look 2" before "look 10"."""
    return re.sub(r"0*([0-9]+)", lambda number: f"{len(number[1]):02}{number[1]}", _folded(os.fsdecode(name)))


def search_terms(words: str) -> list[str]:
    """Returns what `name_words` must contain. "red" doesn't find "reduced", but "flor" finds "floral"."""
    terms = []
    for word in _WORD.findall(_folded(words)):
        if word.isdigit() or not word.isascii():  # Some scripts put no spaces between words.
            terms.append(word)
        else:
            terms.append(f" {word} " if len(word) <= _SHORT_WORD else f" {word}")
    return terms


def exact_names(names: dict[int, str], typed: str) -> list[int]:
    """Returns the ids of the files with this name, with or without a suffix, or else with its words."""
    for key in (_folded, name_words):
        wanted = key(typed)
        ids = [photo for photo, name in names.items() if wanted in (key(name), key(name.rpartition(".")[0]))]
        if ids:
            return ids
    return []


SEPARATOR = os.fsencode(os.sep)


def stored_path(path: Path) -> bytes:
    """Returns one spelling for a folder, however it was reached."""
    return os.fsencode(true_path(path))


def joined(folder: bytes, name: bytes) -> bytes:
    return folder.rstrip(SEPARATOR) + SEPARATOR + name if name else folder


def as_path(folder: bytes, name: bytes = b"") -> Path:
    return Path(os.fsdecode(joined(folder, name)))


def is_within(path: bytes, folder: bytes) -> bool:
    return path == folder or path.startswith(folder.rstrip(SEPARATOR) + SEPARATOR)


def root_of(path: bytes, roots: Iterable[bytes]) -> bytes | None:
    """Returns the innermost of the added folders that holds the path."""
    return max((root for root in roots if is_within(path, root)), key=len, default=None)


def is_online(root: bytes) -> bool:
    """Returns whether the folder holds anything. An unplugged drive leaves no folder, or an empty one."""
    with suppress(OSError), os.scandir(root) as entries:
        return any(not entry.name.startswith(b".") or entry.name.endswith(b".icloud") for entry in entries)
    return False


def reaches(root: bytes, path: bytes) -> bool:
    """Returns whether a scan of the root comes to this file or folder."""
    if not is_within(path, root):
        return False
    steps = as_path(path).relative_to(as_path(root)).parts
    return not any(is_ignored(as_path(root).joinpath(*steps[: end + 1])) for end in range(len(steps)))


def subtree(folder: bytes) -> tuple[bytes, bytes, bytes]:
    """Returns a folder, and the two bounds between which every path inside it sorts."""
    stem = folder.rstrip(SEPARATOR)
    return folder, stem + SEPARATOR, stem + bytes([SEPARATOR[0] + 1])
