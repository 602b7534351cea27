"""Finds the photos under a folder without opening them, and passes over what is hidden or only a preview."""

import os
import re
import stat
from collections import Counter, deque
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from fashion_browser.errors import FashionBrowserError
from fashion_browser.imaging import companions, formats
from fashion_browser.imaging.companions import FolderListing, split_name
from fashion_browser.imaging.formats import is_placeholder, reason_for
from fashion_browser.translation import _

NOT_DOWNLOADED = "not_downloaded"

_LARGEST = 2**63 - 1
_EXTENSION = re.compile(r"\.(?!\d+$)[a-z\d]{1,16}(-wal|-shm|-journal)?")
_ICLOUD_STUB = re.compile(r"\.(.+)\.icloud")

# The names below are in lower case.
_UNLISTED_SUFFIXES = frozenset({".xmp", ".aae", ".thm", ".part", ".crdownload", ".tmp"})
_SYSTEM_NAMES = frozenset(
    {"$recycle.bin", "recycler", "system volume information", "lost+found", "__macosx", "appdata"}
    | {"@eadir", "@recycle", "@recently-snapshot", "#recycle", "#snapshot", "thumbs.db", "desktop.ini"}
    | {"captureone"}  # A session's cache and settings lie beside its photos.
)
_PREVIEW_FOLDERS = (".lrdata", ".lrcat-data", ".app")
# In the packages of Apple's programs, Lightroom and Capture One, only the originals are photos.
_APPLE_PACKAGES = (".photoslibrary", ".photolibrary", ".migratedphotolibrary", ".aplibrary")
_PACKAGES = (*_APPLE_PACKAGES, ".lrlibrary", ".cocatalog")
_ORIGINALS = ("originals", "masters")
_LIBRARY_STARTS = ("thumbnails", "indexes", "backups", "damaged-")
_LIBRARY_ENDS = (".sqlite", ".sqlite-wal", ".sqlite-shm", ".sqlite-journal", ".lock", ".suspect")

# These tell macOS's `Library`, even in a backup that has lost its flag, from a user's folder of that name.
_IN_MACOS_LIBRARY = ("Application Support", "Caches", "Containers", "Preferences", "Mobile Documents")


class ScannedPhoto(NamedTuple):
    """A photo file that a scan has met."""

    relative: bytes  # From the scanned folder, with "/" between names on every system.
    size: int
    mtime_ns: int
    sidecar_mtime_ns: int = 0  # The sum over its sidecars, which changes whenever one of them does.
    inode: int = 0
    ctime_ns: int = 0


class SkippedEntry(NamedTuple):
    """A file that is no photo."""

    relative: bytes
    code: str  # For `reason_for`.
    picture: bool  # Whether a user would miss it, as with a drawing, and not with a text file or a film.

    @property
    def reason(self) -> str:
        return reason_for(self.code)


class UnreadableEntry(SkippedEntry):
    """A folder, file or link that exists but can't be read now: what it held is not known to be gone."""


def scan(
    folder: Path, is_known: Callable[[bytes], bool] = lambda relative: False, root: Path | None = None
) -> Iterator[ScannedPhoto | SkippedEntry]:
    """Yields the files under a folder, in name order. If it can't be listed, that is one `UnreadableEntry`.

    A file that `is_known` is a photo, whatever its extension. `root` is the added folder that `folder` is a
    part of: a RAW file gives way only to a JPEG within it.
    """
    top = Path(os.path.realpath(folder))
    visited = {top, *top.parents}
    pending = deque([(top, b"")])
    while pending:
        path, relative = pending.popleft()
        if relative:
            path = Path(os.path.realpath(path))
            if path in visited:
                continue
            visited.add(path)
        try:
            with os.scandir(path) as entries:
                listed = _ScannedFolder(path, sorted(entries, key=lambda entry: entry.name), root or top)
        except OSError as error:
            yield _unreadable(relative, error)
            continue
        prefix = relative + b"/" if relative else b""
        subfolders: list[tuple[Path, bytes]] = []
        for entry in listed.entries:
            if stub := _ICLOUD_STUB.fullmatch(entry.name):
                if split_name(stub[1])[1] in formats.PHOTO_SUFFIXES and not os.path.lexists(path / stub[1]):
                    yield UnreadableEntry(prefix + os.fsencode(stub[1]), NOT_DOWNLOADED, True)
                continue
            child = prefix + os.fsencode(entry.name)
            try:
                if listed.passes_over(entry):
                    continue
                if entry.is_dir():
                    # Links wait until last, so that a folder reached in two ways keeps its real name.
                    (pending if entry.is_symlink() else subfolders).append((Path(entry.path), child))
                elif outcome := listed.classify_file(entry, child, is_known):
                    yield outcome
            except OSError as error:
                yield _unreadable(child, error)
        pending.extendleft(reversed(subfolders))


class _ScannedFolder:
    """One folder's entries, and what they say about each other."""

    def __init__(self, path: Path, entries: list[os.DirEntry[str]], root: Path) -> None:
        self.entries = entries
        self._path, self._root = path, root
        self._listing = FolderListing(entry.name for entry in entries)
        self._eagle_item = companions.eagle_item(path)
        self._internal_files = _internal_files(path.name, self._listing.names)

    def passes_over(self, entry: os.DirEntry[str]) -> bool:
        name, item = entry.name, self._eagle_item
        if name in self._internal_files or _has_ignored_name(self._path.name, name):
            return True
        if item and name == companions.EAGLE_RECORD:
            return not item.damaged
        if item and (item.in_trash or item.is_thumbnail(name)):
            return True
        return _is_hidden(entry, entry.stat(follow_symlinks=False))

    def classify_file(
        self, entry: os.DirEntry[str], relative: bytes, is_known: Callable[[bytes], bool]
    ) -> ScannedPhoto | SkippedEntry | None:
        """Returns a file as a photo or as skipped, or None if it isn't worth listing, like a JPEG's RAW."""
        stem, suffix = split_name(entry.name)
        if suffix in _UNLISTED_SUFFIXES or (suffix in formats.RAW_SUFFIXES and self._has_jpeg(stem)):
            return None
        if self._eagle_item and entry.name == companions.EAGLE_RECORD:
            return SkippedEntry(relative, "eagle_record", True)
        status = entry.stat()
        if not entry.is_file():  # Opening a pipe would wait for ever.
            return None
        is_photo = suffix in formats.PHOTO_SUFFIXES or is_known(relative)
        if not (is_photo or _starts_like_a_photo(entry, suffix)):
            picture = suffix in formats.OTHER_PICTURE_SUFFIXES
            return SkippedEntry(relative, "other_picture" if picture else "other_file", picture)
        if is_placeholder(status):
            return UnreadableEntry(relative, NOT_DOWNLOADED, True)
        dates = self._sidecar_dates
        sidecar_date = (dates[stem] + dates[None]) & _LARGEST if dates else 0
        # On Windows a listing leaves the inode out.
        stamps = inode_and_ctime(status, status.st_ino or entry.inode())
        return ScannedPhoto(relative, status.st_size, modified_ns(status), sidecar_date, *stamps)

    def _has_jpeg(self, stem: str) -> bool:
        return any(listing.with_stem(stem, companions.CAMERA_SUFFIXES) for listing in self._jpeg_listings)

    @cached_property
    def _jpeg_listings(self) -> list[FolderListing]:
        others = companions.paired_folders(self._path, self._listing, companions.JPEG_FOLDERS)
        within = (path for path in others if path.is_relative_to(self._root))
        return [self._listing, *map(FolderListing.of, within)]

    @cached_property
    def _sidecar_dates(self) -> Counter[str | None]:
        """Sums the sidecars' dates by their photo's stem. That of Eagle's record is under None."""
        dates = Counter[str | None]()
        raw_folders = companions.paired_folders(self._path, self._listing, companions.RAW_FOLDERS)
        others = {path: FolderListing.of(path) for path in raw_folders}
        for folder, listing in {self._path: self._listing, **others}.items():
            for name in listing.names:
                if name[-4:].lower() == ".xmp":
                    base = split_name(name)[0]
                    with suppress(OSError):  # `look.2.xmp` may be that of `look.2.jpg` or of `look.2`.
                        date = modified_ns((folder / name).stat())
                        dates.update(dict.fromkeys({base, split_name(base)[0]}, date))
        if self._eagle_item:
            with suppress(OSError):
                dates[None] = modified_ns((self._path / companions.EAGLE_RECORD).stat())
        return dates


def _internal_files(folder_name: str, names: Collection[str]) -> set[str]:
    """Returns the names of our library's or Eagle's internal files. Ours mustn't even be opened."""
    if folder_name.endswith(".library") and "images" in names and companions.EAGLE_RECORD in names:
        return set(names) - {"images"}
    return set(filter(is_library_name, names)) if "features.sqlite" in names else set()


def is_library_name(name: str) -> bool:
    return name.endswith(_LIBRARY_ENDS) or (name.startswith(_LIBRARY_STARTS) and "." not in name)


def is_ignored(path: Path) -> bool:
    """Tells whether a file or folder is hidden, the system's, or a program's preview. It need not exist."""
    if _has_ignored_name(path.parent.name, path.name):
        return True
    with suppress(OSError):
        return _is_hidden(path, os.lstat(path))
    return False


def _has_ignored_name(parent: str, name: str) -> bool:
    name = name.lower()
    if name.startswith(".") or name in _SYSTEM_NAMES or name.endswith(_PREVIEW_FOLDERS):
        return True
    return parent.lower().endswith(_PACKAGES) and name not in _ORIGINALS


def _is_hidden(entry: Path | os.DirEntry[str], status: os.stat_result) -> bool:
    attributes = getattr(status, "st_file_attributes", 0)
    if attributes & stat.FILE_ATTRIBUTE_HIDDEN or getattr(status, "st_flags", 0) & stat.UF_HIDDEN:
        return True
    if attributes & stat.FILE_ATTRIBUTE_SYSTEM:
        # Cloud drives also give the user's folders this attribute, so that Windows shows their icon.
        return not os.path.lexists(Path(entry, "desktop.ini"))
    return entry.name == "Library" and any(os.path.lexists(Path(entry, name)) for name in _IN_MACOS_LIBRARY)


def _starts_like_a_photo(entry: os.DirEntry[str], suffix: str) -> bool:
    """Checks a file's first bytes, but only if its name says nothing, as "no. 5" or "look.jpg_large"."""
    if _EXTENSION.fullmatch(suffix) or is_placeholder(entry.stat()):
        return False
    with Path(entry.path).open("rb", buffering=0) as file:
        return formats.format_of(file.read(formats.SIGNATURE_SIZE)) is not None


def _unreadable(relative: bytes, error: OSError) -> UnreadableEntry:
    return UnreadableEntry(relative, f"unreachable:{error.errno or 0}", True)


def full_path(folder: Path, relative: bytes) -> Path:
    return folder / os.fsdecode(relative)


def find_photos(folder: Path) -> list[Path]:
    """Returns the paths of the photos under a folder."""
    require_folder(folder)
    return [full_path(folder, item.relative) for item in scan(folder) if isinstance(item, ScannedPhoto)]


def require_folder(folder: Path) -> None:
    """Raises an error that names the cause, unless the folder can be listed."""
    try:
        os.scandir(folder).close()
    except FileNotFoundError as error:
        message = _("The folder {folder} doesn't exist; check its name, or plug in its drive.", folder=folder)
        raise FashionBrowserError(message) from error
    except NotADirectoryError as error:
        message = _("{folder} is a file; choose the folder that holds it.", folder=folder)
        raise FashionBrowserError(message) from error
    except OSError as error:
        message = _("The folder {folder} can't be read ({cause}); check its permissions and its drive.")
        raise FashionBrowserError(message.format(folder=folder, cause=error.strerror)) from error


def modified_ns(status: os.stat_result) -> int:
    """Returns a file's date within 64 bits: a camera with no clock, or a bad copy, can give 1601 or 30828."""
    return max(min(status.st_mtime_ns, _LARGEST), -_LARGEST)


def inode_and_ctime(status: os.stat_result, inode: int = 0) -> tuple[int, int]:
    """Returns the two numbers, within 64 bits, that tell apart files of the same name, size and date."""
    return (status.st_ino or inode) & _LARGEST, status.st_ctime_ns & _LARGEST


def file_stamp(status: os.stat_result) -> int:
    """Returns a number that changes when the file is replaced, even by one of the same size and date."""
    return hash(inode_and_ctime(status))
