"""Paths as the catalog keeps them: bytes, since names need not be valid text."""

import os
from pathlib import Path

SEPARATOR = os.fsencode(os.sep)


def stored_path(path: Path) -> bytes:
    """One spelling for a folder, however it was reached."""
    return os.fsencode(os.path.realpath(path))


def joined(folder: bytes, name: bytes) -> bytes:
    return folder.rstrip(SEPARATOR) + SEPARATOR + name if name else folder


def as_path(folder: bytes, name: bytes = b"") -> Path:
    return Path(os.fsdecode(joined(folder, name)))


def is_within(path: bytes, folder: bytes) -> bool:
    return path == folder or path.startswith(folder.rstrip(SEPARATOR) + SEPARATOR)


def subtree(folder: bytes) -> tuple[bytes, bytes, bytes]:
    stem = folder.rstrip(SEPARATOR)
    return folder, stem + SEPARATOR, stem + bytes([SEPARATOR[0] + 1])
