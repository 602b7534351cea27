"""Finds the photos under a folder, without opening them."""

import os
import re
from collections import deque
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from fashion_browser.errors import FashionBrowserError
from fashion_browser.imaging import formats
from fashion_browser.imaging.formats import reason_for
from fashion_browser.translation import _

# All in lower case.
COMPANION_SUFFIXES = frozenset({".xmp", ".aae", ".thm", ".part", ".crdownload", ".tmp"})
_SYSTEM_NAMES = frozenset(
    {"$recycle.bin", "recycler", "system volume information", "lost+found", "__macosx"}
    | {"@eadir", "@recycle", "@recently-snapshot", "#recycle", "#snapshot", "thumbs.db", "desktop.ini"}
    | {"captureone"}  # A session's cache and settings, beside its photos.
)
_PREVIEW_FOLDERS = (".lrdata", ".lrcat-data", ".app")
# Packages of Apple's programs, Lightroom and Capture One. Only their originals are photos.
_PACKAGES = (
    ".photoslibrary",
    ".photolibrary",
    ".migratedphotolibrary",
    ".aplibrary",
    ".lrlibrary",
    ".cocatalog",
)
_ORIGINALS = ("originals", "masters")
_LIBRARY_STARTS = ("thumbnails", "indexes", "backups", "damaged-")
_LIBRARY_ENDS = (".sqlite", ".sqlite-wal", ".sqlite-shm", ".sqlite-journal", ".lock", ".suspect")


def is_passed_over(parent: str, name: str) -> bool:
    """By the names of a file or folder and of the folder that it lies in."""
    name = name.lower()
    if name.startswith(".") or name in _SYSTEM_NAMES or name.endswith(_PREVIEW_FOLDERS):
        return True
    return parent.lower().endswith(_PACKAGES) and name not in _ORIGINALS


def left_to_a_library(names: Collection[str]) -> set[str]:
    """A library's own files in a folder. Opening its databases would drop their locks."""
    return set(filter(is_library_name, names)) if "features.sqlite" in names else set()


def is_library_name(name: str) -> bool:
    return name.endswith(_LIBRARY_ENDS) or (name.startswith(_LIBRARY_STARTS) and "." not in name)


NOT_DOWNLOADED = "not_downloaded"

_LARGEST = 2**63 - 1
_EXTENSION = re.compile(r"\.(?!\d+$)[a-z\d]{1,16}(-wal|-shm|-journal)?")
_ICLOUD_STUB = re.compile(r"\.(.+)\.icloud")
# Windows' offline, recall-on-open and recall-on-access; macOS' dataless.
_WINDOWS_IN_CLOUD, _MACOS_IN_CLOUD = 0x1000 | 0x40000 | 0x400000, 0x40000000
_BESIDE_A_RAW = (".jpg", ".jpeg", ".heic", ".heif", ".hif")


class Found(NamedTuple):
    relative: bytes  # From the scanned folder, with "/" between names on every system.
    size: int
    mtime_ns: int
    sidecar_mtime_ns: int = 0  # Of its XMP sidecar, if it has one.
    inode: int = 0
    ctime_ns: int = 0


class Skipped(NamedTuple):
    relative: bytes
    code: str
    picture: bool  # Such as a drawing, which a user may expect to see; not a text file or a film.

    @property
    def reason(self) -> str:
        return reason_for(self.code)


class Unreadable(Skipped):
    """A folder, file or link that exists but can't be read now: what it held is not known to be gone."""


def scan(
    folder: Path, is_known: Callable[[bytes], bool] = lambda relative: False
) -> Iterator[Found | Skipped]:
    """Walks in name order. A folder that can't be listed at all is `Unreadable(b"", …)`.

    A file that `is_known` for a photo is one, whatever its extension.
    """
    root = Path(os.path.realpath(folder))
    visited = {root, *root.parents}
    # Links wait until last, so that a folder reached in two ways keeps its own name.
    pending = deque([(root, b"")])
    while pending:
        path, relative = pending.popleft()
        if relative:
            path = Path(os.path.realpath(path))
            if path in visited:
                continue
            visited.add(path)
        try:
            with os.scandir(path) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
        except OSError as error:
            yield _unreadable(relative, error)
            continue
        prefix = relative + b"/" if relative else b""
        by_name = {entry.name.lower(): entry for entry in entries}
        parent, not_ours = path.name, left_to_a_library(by_name)
        subfolders: list[tuple[Path, bytes]] = []
        for entry in entries:
            if stub := _ICLOUD_STUB.fullmatch(entry.name):
                if _suffix(stub[1].lower()) in formats.PHOTO_SUFFIXES and stub[1].lower() not in by_name:
                    yield Unreadable(prefix + os.fsencode(stub[1]), NOT_DOWNLOADED, True)
                continue
            if is_passed_over(parent, entry.name) or entry.name in not_ours:
                continue
            child = prefix + os.fsencode(entry.name)
            try:
                if entry.is_dir():
                    (pending if entry.is_symlink() else subfolders).append((Path(entry.path), child))
                elif outcome := _judge_file(entry, child, by_name, is_known):
                    yield outcome
            except OSError as error:
                yield _unreadable(child, error)
        pending.extendleft(reversed(subfolders))


def full_path(folder: Path, relative: bytes) -> Path:
    return folder / os.fsdecode(relative)


def modified_ns(status: os.stat_result) -> int:
    """Within 64 bits: a camera with no clock, or a bad copy, can date a file to 1601 or 30828."""
    return max(min(status.st_mtime_ns, _LARGEST), -_LARGEST)


def inode_and_ctime(status: os.stat_result, inode: int = 0) -> tuple[int, int]:
    """Within 64 bits. They tell apart two files of the same name, size and date."""
    return (status.st_ino or inode) & _LARGEST, status.st_ctime_ns & _LARGEST


def file_stamp(status: os.stat_result) -> int:
    return hash(inode_and_ctime(status))


def is_placeholder(status: os.stat_result) -> bool:
    """A file whose bytes are in the cloud. Opening it would download them."""
    return bool(
        getattr(status, "st_file_attributes", 0) & _WINDOWS_IN_CLOUD
        or getattr(status, "st_flags", 0) & _MACOS_IN_CLOUD
    )


def find_photos(folder: Path) -> list[Path]:
    """Just the photos' paths, for callers that keep no record."""
    require_folder(folder)
    return [full_path(folder, item.relative) for item in scan(folder) if isinstance(item, Found)]


def require_folder(folder: Path) -> None:
    try:
        os.scandir(folder).close()
    except FileNotFoundError as error:
        message = _("The folder {folder} doesn't exist; check its name, or plug in its drive.")
        raise FashionBrowserError(message.format(folder=folder)) from error
    except NotADirectoryError as error:
        message = _("{folder} is a file; choose the folder that holds it.")
        raise FashionBrowserError(message.format(folder=folder)) from error
    except OSError as error:
        message = _("The folder {folder} can't be read ({cause}); check its permissions and its drive.")
        raise FashionBrowserError(message.format(folder=folder, cause=error.strerror)) from error


def _judge_file(
    entry: os.DirEntry[str],
    relative: bytes,
    beside: dict[str, os.DirEntry[str]],
    is_known: Callable[[bytes], bool],
) -> Found | Skipped | None:
    name = entry.name.lower()
    suffix = _suffix(name)
    stem = name.removesuffix(suffix)
    if suffix in COMPANION_SUFFIXES or (suffix in formats.RAW_SUFFIXES and _has_twin(stem, beside)):
        return None
    status = entry.stat()
    if not entry.is_file():  # Opening a pipe would wait for ever.
        return None
    if not (suffix in formats.PHOTO_SUFFIXES or is_known(relative) or _starts_like_a_photo(entry, suffix)):
        picture = suffix in formats.OTHER_PICTURE_SUFFIXES
        return Skipped(relative, "other_picture" if picture else "other_file", picture)
    if is_placeholder(status):
        return Unreadable(relative, NOT_DOWNLOADED, True)
    sidecars = (beside.get(f"{name}.xmp"), beside.get(f"{stem}.xmp"))
    dates = [modified_ns(sidecar.stat()) for sidecar in sidecars if sidecar and sidecar.is_file()]
    # On Windows a listing leaves the inode out.
    stamps = inode_and_ctime(status, status.st_ino or entry.inode())
    return Found(relative, status.st_size, modified_ns(status), max(dates) if dates else 0, *stamps)


def _suffix(name: str) -> str:
    return name[name.rindex(".") :] if "." in name else ""


def _has_twin(stem: str, beside: Collection[str]) -> bool:
    """A camera's RAW and JPEG are one photo, which the JPEG shows."""
    return any(stem + suffix in beside for suffix in _BESIDE_A_RAW)


def _starts_like_a_photo(entry: os.DirEntry[str], suffix: str) -> bool:
    """Opens only a file whose name says nothing, such as "download", "no. 5" or "look.jpg_large"."""
    if _EXTENSION.fullmatch(suffix) or is_placeholder(entry.stat()):
        return False
    with Path(entry.path).open("rb", buffering=0) as file:
        return formats.has_photo_signature(file.read(formats.SIGNATURE_SIZE))


def _unreadable(relative: bytes, error: OSError) -> Unreadable:
    return Unreadable(relative, f"unreachable:{error.errno or 0}", True)
