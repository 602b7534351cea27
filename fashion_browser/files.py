"""File system helpers: atomic writes, drafts, copies, true names and content hashes."""

import errno
import hashlib
import os
import platform
import re
import shutil
import time
import unicodedata
import uuid
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO, TypeVar

_Summary = TypeVar("_Summary")

# A draft's name says which process on which machine is writing it. Earlier releases left both out.
_DRAFT = re.compile(r"\.[0-9a-f]{32}(?:-(?P<machine>[0-9a-f]{8})-(?P<process>\d+))?\.part(\.\w+)?")
_MACHINE = f"{zlib.crc32(os.fsencode(platform.node())):08x}"
_ABANDONED_SECONDS = 24 * 3600
_LARGE_FOLDER, _LISTING_SECONDS = 200, 2.0


@contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """Opens a file for writing so that readers see the old one or the new one, even after a crash."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = draft_path(path.parent)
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


def draft_path(folder: Path, suffix: str = "") -> Path:
    """Returns a hidden name for an unfinished file or folder, and removes what killed runs left."""
    for draft in summarise_listing(folder, _drafts):
        with suppress(OSError):
            if _is_abandoned(path := folder / draft[0], draft):
                (shutil.rmtree if path.is_dir() else os.unlink)(path)
    return folder / f".{uuid.uuid4().hex}-{_MACHINE}-{os.getpid()}.part{suffix}"


def _drafts(names: list[str]) -> list[re.Match[str]]:
    return list(filter(None, map(_DRAFT.fullmatch, names)))


def _is_abandoned(path: Path, draft: re.Match[str]) -> bool:
    import psutil

    if draft["machine"] == _MACHINE:
        return not psutil.pid_exists(int(draft["process"]))
    return time.time() - path.stat().st_mtime > _ABANDONED_SECONDS


def summarise_listing(folder: Path, summarise: Callable[[list[str]], _Summary]) -> _Summary:
    """Returns `summarise` of the names in a folder, which are none if it can't be read.

    A large folder's summary is reused for a moment, or asking once for each file would take quadratic time.
    """
    recent = _recent_summary(folder, summarise, time.monotonic() // _LISTING_SECONDS)
    if recent:
        return recent[0]
    try:
        names = os.listdir(folder)  # noqa: PTH208
    except OSError:
        names = []
    summary = summarise(names)
    if len(names) > _LARGE_FOLDER:
        recent.append(summary)
    return summary


@lru_cache(maxsize=16)
def _recent_summary(*key: object) -> list:
    return []


def copy_file(source: Path, target: Path) -> None:
    """Copies a file's bytes and date. `shutil.copy2` would also copy macOS's lock, and then fail on it."""
    shutil.copyfile(source, target)
    status = source.stat()
    with suppress(OSError):  # Some network drives keep no dates.
        os.utime(target, ns=(status.st_atime_ns, status.st_mtime_ns))


def true_path(path: Path) -> Path:
    """Returns the absolute path without links, each name spelt as its folder lists it."""
    real = Path(os.path.realpath(path))
    spelt = Path(real.anchor)
    for name in real.parts[1:]:
        spelt = with_true_name(spelt / name)
    return spelt


def with_true_name(path: Path) -> Path:
    """Spells the last name as its folder lists it. macOS opens a file under any case or Unicode form."""
    name = path.name
    spellings = {name.swapcase(), *(unicodedata.normalize(form, name) for form in ("NFC", "NFD"))} - {name}
    others = map(path.with_name, spellings)
    if not (name and os.path.lexists(path) and any(map(os.path.lexists, others))):
        return path  # This drive tells spellings apart, so the folder needn't be listed.
    listed = summarise_listing(path.parent, _by_folded_name).get(fold_name(name), [name])
    return path if name in listed else path.with_name(listed[0])


def _by_folded_name(names: list[str]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for name in names:
        groups.setdefault(fold_name(name), []).append(name)
    return groups


def fold_name(name: str) -> str:
    """Returns a key that is equal for all cases and Unicode forms of a file name."""
    return name.lower() if name.isascii() else unicodedata.normalize("NFC", name).casefold()


def is_database(path: Path) -> bool:
    """Tells whether only SQLite may open the file: closing it would drop an open library's locks."""
    return path.suffix in (".sqlite", ".sqlite-wal", ".sqlite-shm") or path.name == "open.lock"


def sha256_hex(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def sha256_of(path: Path) -> str:
    if is_database(path):
        raise OSError(errno.EBUSY, os.strerror(errno.EBUSY), path)
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def content_hash(path: Path) -> str:
    """Returns 32 hex digits that identify a photo through renames and copies."""
    return sha256_of(path)[:32]
