"""Finds the photos under a folder, without opening them."""

import os
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from fashion_browser.errors import FashionBrowserError
from fashion_browser.imaging import formats
from fashion_browser.imaging.problems import reason_for

# Names in lower case. Anything that starts with a dot is passed over as well.
_SYSTEM_NAMES = frozenset(
    {"$recycle.bin", "recycler", "system volume information", "lost+found", "__macosx"}
    | {"@eadir", "@recycle", "@recently-snapshot", "#recycle", "#snapshot", "thumbs.db", "desktop.ini"}
)
_LATEST_NS = 2**63 - 1
_PREVIEW_FOLDERS = (".lrdata", ".app")
_COMPANION_SUFFIXES = frozenset({".xmp", ".aae", ".thm", ".part", ".crdownload", ".tmp"})


class Found(NamedTuple):
    relative: bytes  # From the scanned folder, with "/" between names on every system.
    size: int
    mtime_ns: int
    sidecar_mtime_ns: int = 0  # Of its XMP sidecar, if it has one.


class Skipped(NamedTuple):
    relative: bytes
    reason: str
    picture: bool  # Such as a drawing, which a user may expect to see; not a text file or a film.


class Unreadable(NamedTuple):
    """A folder, file or link that exists but can't be read now: what it held is not known to be gone."""

    relative: bytes
    reason: str


def scan(folder: Path) -> Iterator[Found | Skipped | Unreadable]:
    """Walks in name order. A folder that can't be listed at all is `Unreadable(b"", …)`."""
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
        sidecars = {
            entry.name.lower()[:-4]: entry for entry in entries if entry.name.lower().endswith(".xmp")
        }
        subfolders: list[tuple[Path, bytes]] = []
        for entry in entries:
            name = entry.name.lower()
            if name.startswith(".") or name in _SYSTEM_NAMES:
                continue
            child = prefix + os.fsencode(entry.name)
            try:
                if not entry.is_dir():
                    if outcome := _judge_file(entry, child, sidecars):
                        yield outcome
                elif not name.endswith(_PREVIEW_FOLDERS):
                    (pending if entry.is_symlink() else subfolders).append((Path(entry.path), child))
            except OSError as error:
                yield _unreadable(child, error)
        pending.extendleft(reversed(subfolders))


def full_path(folder: Path, relative: bytes) -> Path:
    return folder / os.fsdecode(relative)


def modified_ns(status: os.stat_result) -> int:
    """Within 64 bits: a camera with no clock, or a bad copy, can date a file to 1601 or 30828."""
    return max(min(status.st_mtime_ns, _LATEST_NS), -_LATEST_NS)


def file_stamp(status: os.stat_result) -> int:
    """Differs when another file has taken the name, even one of the same size and date."""
    return hash((status.st_ino, status.st_ctime_ns))


def find_photos(folder: Path) -> list[Path]:
    """Just the photos' paths, for callers that keep no record."""
    require_folder(folder)
    return [full_path(folder, item.relative) for item in scan(folder) if isinstance(item, Found)]


def require_folder(folder: Path) -> None:
    try:
        os.scandir(folder).close()
    except FileNotFoundError as error:
        raise FashionBrowserError(
            f"The folder {folder} doesn't exist; check its name, or plug in its drive."
        ) from error
    except NotADirectoryError as error:
        raise FashionBrowserError(f"{folder} is a file; choose the folder that holds it.") from error
    except OSError as error:
        raise FashionBrowserError(f"{folder}: {_unreadable(b'', error).reason}") from error


def _judge_file(
    entry: os.DirEntry[str], relative: bytes, sidecars: dict[str, os.DirEntry[str]]
) -> Found | Skipped | None:
    name = entry.name.lower()
    stem, dot, ending = name.rpartition(".")
    suffix = dot + ending
    if suffix in _COMPANION_SUFFIXES:
        return None
    status = entry.stat()
    if not entry.is_file():  # Opening a pipe would wait for ever.
        return None
    if suffix not in formats.PHOTO_SUFFIXES and not _starts_like_a_photo(Path(entry.path)):
        picture = suffix in formats.OTHER_PICTURE_SUFFIXES
        return Skipped(relative, reason_for("other_picture") if picture else "Not a photo.", picture)
    own = [
        modified_ns(sidecars[key].stat())
        for key in (name, stem)
        if key in sidecars and sidecars[key].is_file()
    ]
    return Found(relative, status.st_size, modified_ns(status), max(own, default=0))


def _starts_like_a_photo(path: Path) -> bool:
    with path.open("rb", buffering=0) as file:
        return formats.has_photo_signature(file.read(formats.SIGNATURE_SIZE))


def _unreadable(relative: bytes, error: OSError) -> Unreadable:
    return Unreadable(
        relative, f"This can't be read ({error.strerror}); check its permissions and its drive."
    )
