"""The folders that a user has added, and the inbox: the one where pasted and dragged pictures go."""

import os
import re
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path, PurePosixPath
from urllib.parse import unquote, urlsplit

import numpy as np

from fashion_browser.errors import FashionBrowserError, LibraryError
from fashion_browser.files import fold_name, sha256_of, true_path
from fashion_browser.imaging.decode import load_photo
from fashion_browser.imaging.formats import SIGNATURE_SIZE, format_of
from fashion_browser.imaging.scan import NOT_DOWNLOADED, is_ignored, require_folder
from fashion_browser.library.edits.history import storable, write
from fashion_browser.library.edits.searches import move_folders
from fashion_browser.library.listing.data import LibraryData
from fashion_browser.library.listing.photos import Photos
from fashion_browser.library.pictures import Pictures, is_as_listed
from fashion_browser.library.records import FolderRecord, IndexReport, SkippedFile
from fashion_browser.library.scan import heirs
from fashion_browser.library.scan.inheritance import Inheritance
from fashion_browser.library.scan.scanner import scan_folders, scan_lock
from fashion_browser.library.storage import photo_rows
from fashion_browser.library.storage.catalog import WITH_FOLDERS, Catalog, Change, State
from fashion_browser.library.storage.database import Ids
from fashion_browser.library.storage.paths import (
    SEPARATOR,
    as_path,
    is_online,
    is_within,
    joined,
    reaches,
    stored_path,
    subtree,
)
from fashion_browser.library.storage.photo_rows import IN_FOLDERS, IN_SUBTREE
from fashion_browser.locations import default_inbox_dir
from fashion_browser.outputs import output_file, path_for
from fashion_browser.progress import Progress, no_progress
from fashion_browser.translation import _

_DOWNLOAD_SECONDS = 120
_PHOTOS_LOOKED_FOR = 200
_INBOX_SETTING = "inbox"
_SUFFIXES = {"jpeg": "jpg", "tiff": "tif", "heif": "heic"}
_LONGEST_STEM, _LONGEST_ADDRESS = 50, 4000


class Folders:
    def __init__(self, data: LibraryData) -> None:
        self._data, self._catalog, self._database = data, data.catalog, data.catalog.database

    def roots(self) -> list[FolderRecord]:
        return [folder for folder in self.tree() if folder.path == folder.root]

    def tree(self) -> list[FolderRecord]:
        """Returns the roots and the folders in them that hold photos, parents first."""
        snapshot = self._data.snapshots.current()
        folder_tree = snapshot.folder_tree
        present = snapshot.folder_totals(snapshot.photos["state"] == State.PRESENT)
        records = []
        for path, photos in snapshot.folder_totals(snapshot.listed).items():
            root = folder_tree.root_of(os.fsencode(path))
            if photos or os.fsencode(path) == root:
                offline = not present[path] if photos else bool(folder_tree.roots[root])
                records.append(FolderRecord(path, as_path(root), photos, offline))
        return records

    def add(self, folder: Path) -> Path:
        """Records the folder, for the next scan. One that lies in an added folder needs no record."""
        require_folder(folder)
        self.respell_roots()
        path = stored_path(folder)
        if not any(reaches(root, path) for root in self._catalog.roots()):
            with self._catalog.changing(paths=True, back_up=True) as change:
                _add_root(change, path)
        return as_path(path)

    def respell_roots(self) -> None:
        """Spells each root as the disk does. Earlier releases kept the case that was typed on macOS."""
        for root in map(as_path, self._catalog.roots()):
            if (spelt := true_path(root)) != root and fold_name(str(spelt)) == fold_name(str(root)):
                with suppress(FashionBrowserError):
                    self.locate(root, spelt)

    def remove(self, root: Path) -> None:
        """Takes a folder out of the library. Its work and analyses come back if it is added again."""
        path = self._root(root)
        before = self._data.snapshots.current()
        with self._catalog.changing(paths=True, back_up=True) as change:
            change.connection.run(f"DELETE FROM roots WHERE {IN_SUBTREE}", *subtree(path))
            photo_rows.set_skipped(change, path, ())
            sql = f"UPDATE photos SET state = {State.GONE}, revision = ? WHERE {IN_FOLDERS}"
            change.connection.run(sql, change.revision, *subtree(path))
        Inheritance(self._catalog).run()
        after = self._data.snapshots.current()
        unused = np.setdiff1d(
            before.photos["content_hash"][before.listed], after.photos["content_hash"][after.listed]
        )
        # A photo with work keeps its thumbnail, by which an edit of it can be known later.
        with_work = heirs.without_heir(self._database, State.GONE)
        for content_hash in set(unused.tolist()) - {photo.content_hash for photo in with_work}:
            self._data.thumbnails.discard(content_hash)

    def locate(self, root: Path, new_path: Path) -> None:
        """Reconnects a root that was moved, or whose drive has another name. Scan it afterwards."""
        require_folder(new_path)
        old, new = self._root(root), stored_path(new_path)

        def rebased(path: bytes) -> bytes:
            return joined(new, path[len(old) :].lstrip(SEPARATOR)) if is_within(path, old) else path

        sql = f"SELECT path, name FROM {WITH_FOLDERS} WHERE {IN_SUBTREE} AND state <= {State.OFFLINE}"
        sample = self._database.rows(f"{sql} ORDER BY random() LIMIT ?", *subtree(old), _PHOTOS_LOOKED_FOR)
        if sample and not any(as_path(rebased(path), name).is_file() for path, name in sample):
            message = _(
                "{folder} doesn't hold the photos of “{name}”; choose the folder that took its place."
            )
            raise LibraryError(message.format(folder=new_path, name=root.name))

        with scan_lock(self._catalog), self._catalog.changing(paths=True, back_up=True) as change:
            _move_tree(change, old, rebased)
            photo_rows.drop_root(change, old)
            photo_rows.set_skipped(change, old, ())
            write(change, move_folders(change.connection, lambda path: as_path(rebased(os.fsencode(path)))))
            if not any(reaches(other, new) for other in photo_rows.roots(change.connection)):
                _add_root(change, new)

    def catch_up(self, ids: Ids) -> bool:
        """Scans again if another file has taken the name of any of these photos, and says whether it did."""
        photos = photo_rows.by_ids(self._database, ids)
        stale = {photo.folder for photo in photos if not is_as_listed(photo) and os.path.lexists(photo.path)}
        if roots := {root for folder in stale if (root := self._catalog.root_of(folder))}:
            scan_folders(self._catalog, roots, IndexReport())
        return bool(roots)

    def hidden_photos(self) -> np.ndarray:
        """Returns the ids of the listed photos that a scan would now pass over as hidden."""
        hidden: list[int] = []
        for folder in self._data.snapshots.current().folder_tree.paths.values():
            if root := self._catalog.root_of(folder):
                reached, photos = reaches(root, folder), photo_rows.in_folder(self._database, folder)
                hidden += [photo.id for photo in photos if not reached or is_ignored(photo.path)]
        return np.array(hidden, np.int64)

    def not_downloaded(self) -> list[Path]:
        """Returns the photos that the last scan found to be only in the cloud."""
        sql = "SELECT path FROM skipped WHERE reason = ? ORDER BY path"
        return list(map(as_path, self._database.column(sql, NOT_DOWNLOADED)))

    def download(self, paths: Sequence[Path], progress: Progress = no_progress) -> list[SkippedFile]:
        """Fetches photos from the cloud, and returns those that failed. Scan afterwards."""
        failed = []
        for done, path in enumerate(paths):
            progress(done, len(paths))
            if reason := _download(path):
                failed.append(SkippedFile(path, reason))
        return failed

    def _root(self, folder: Path) -> bytes:
        roots = self._catalog.roots()
        for path in (os.fsencode(folder.absolute()), stored_path(folder)):
            if path in roots:
                return path
        message = _("{folder} is not one of the library's folders; choose a folder that was added to it.")
        raise LibraryError(message.format(folder=folder))


def _add_root(change: Change, path: bytes) -> None:
    for root in photo_rows.roots(change.connection):
        # An unplugged one stays a root, or the scan of its new parent would find its photos gone.
        if reaches(path, root) and is_online(root):
            photo_rows.drop_root(change, root)
    photo_rows.set_root(change, path)


def _move_tree(change: Change, top: bytes, new_path: Callable[[bytes], bytes]) -> None:
    connection, sql = change.connection, f"SELECT photos.id, path FROM {WITH_FOLDERS} WHERE {IN_SUBTREE}"
    photos = connection.rows(sql, *subtree(top))
    connection.executemany(
        "UPDATE photos SET folder = ?, revision = ?, "
        f"state = iif(state = {State.OFFLINE}, {State.PRESENT}, state) WHERE id = ?",
        [
            (photo_rows.folder_id(connection, new_path(path)), change.revision, photo)
            for photo, path in photos
        ],
    )


def _download(path: Path) -> str | None:
    """Makes a cloud's service fetch a file, by reading it. Returns the reason if that fails."""
    try:
        if sys.platform == "darwin" and not path.exists():  # Before macOS 14, a hidden stub stands for it.
            subprocess.run(["/usr/bin/brctl", "download", path.absolute()], capture_output=True, check=False)
            deadline = time.monotonic() + _DOWNLOAD_SECONDS
            while not path.exists() and time.monotonic() < deadline:
                time.sleep(0.2)
        sha256_of(path)
    except OSError:
        return _(
            "This photo couldn't be downloaded; check that you are online and that its cloud's app runs."
        )
    return None


class Inbox:
    """Keeps pictures as ordinary files, in a folder of the user's."""

    def __init__(self, catalog: Catalog, folders: Folders, photos: Photos) -> None:
        self._catalog, self._folders, self._photos = catalog, folders, photos

    @property
    def folder(self) -> Path:
        return self._chosen() or default_inbox_dir()

    def choose_folder(self, folder: Path) -> None:
        """Sets the folder for the pictures that are kept from now on."""
        require_folder(folder)
        with self._catalog.changing(back_up=True) as change:
            write(change, {"settings": {(_INBOX_SETTING,): (stored_path(folder),)}})

    def keep(self, data: bytes, address: str = "", name: str = "") -> int:
        """Saves the bytes as they are, once, and returns the photo's id. Indexing then analyses it."""
        load_photo(data, 64)
        address = _public_address(address)
        path = _free_path(self._reachable_folder(), _stem(name or unquote(urlsplit(address).path)), data)
        if not path.exists():
            with output_file(path, force=False) as draft:
                draft.write_bytes(data)
        (photo,) = self._scanned(path.parent, [path])
        if address:
            with self._catalog.changing(back_up=True) as change:
                write(change, {"addresses": {(photo,): (address,)}})
        Pictures(self._catalog).remember([photo])
        return photo

    def keep_lookbook(self, lookbook: Path, progress: Progress = no_progress) -> list[int]:
        """Saves a PDF's pictures in a folder with its name, and returns their ids, page by page."""
        from fashion_browser.imaging import lookbooks  # PDFium would slow every start.

        inbox = self._reachable_folder()
        saved = lookbooks.save_pictures(lookbook, inbox / lookbooks.short_name(lookbook), progress)
        return self._scanned(inbox, [picture.path for picture in saved])

    def address_of(self, photo: int) -> str:
        """Returns the web address that the photo came from, or an empty string."""
        return self._catalog.database.value("SELECT address FROM addresses WHERE photo = ?", int(photo)) or ""

    def _reachable_folder(self) -> Path:
        if chosen := self._chosen():
            require_folder(chosen)  # Or an unplugged drive's mount point would be filled.
        return self.folder

    def _scanned(self, inbox: Path, paths: list[Path]) -> list[int]:
        """Adds the inbox to the library, and returns the ids of these files in it."""
        scan_folders(self._catalog, [os.fsencode(self._folders.add(inbox))], IndexReport())
        if None in (photos := [self._photos.find(path) for path in paths]):
            message = _(
                "The picture was saved as {path}, where the library doesn't look; choose another inbox."
            )
            raise LibraryError(message.format(path=paths[photos.index(None)]))
        return list(filter(None, photos))

    def _chosen(self) -> Path | None:
        chosen = self._catalog.database.value("SELECT value FROM settings WHERE name = ?", _INBOX_SETTING)
        return as_path(chosen) if chosen else None


def _public_address(address: str) -> str:
    """Returns a web address without any password in it, or an empty string for any other."""
    try:
        parts = urlsplit(storable(address).strip())
    except ValueError:
        return ""
    on_the_web = parts.scheme in ("http", "https") and len(address) <= _LONGEST_ADDRESS
    return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl() if on_the_web else ""


def _stem(source: str) -> str:
    """Returns a name with the date first, so that files sort by it and none is reserved on Windows."""
    words = re.findall(r"[\w-]+", PurePosixPath(storable(source)).stem)
    return " ".join([f"{datetime.now():%Y-%m-%d}", *words])[:_LONGEST_STEM].strip()


def _free_path(folder: Path, stem: str, data: bytes) -> Path:
    """Returns an unused path, or that of the file which holds these bytes already."""
    kind = "avif" if data[4:11] == b"ftypavi" else format_of(data[:SIGNATURE_SIZE]) or "jpg"
    return path_for(data, folder / f"{stem}.{_SUFFIXES.get(kind, kind)}")
