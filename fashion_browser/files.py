"""Writing files whole or not at all, and naming them by content."""

import errno
import hashlib
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


@contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """Readers see the old file or the new one, even after a crash."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_atomically(path: Path, data: bytes) -> None:
    with atomic_write(path) as file:
        file.write(data)


def is_database(path: Path) -> bool:
    """Only SQLite may open one, since closing it would drop the locks of a library that is open."""
    return path.suffix in (".sqlite", ".sqlite-wal", ".sqlite-shm") or path.name == "open.lock"


def sha256_of(path: Path) -> str:
    if is_database(path):
        raise OSError(errno.EBUSY, os.strerror(errno.EBUSY), path)
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def content_hash(path: Path) -> str:
    """A photo's identity: 32 hex digits that follow it through renames and copies."""
    return sha256_of(path)[:32]
