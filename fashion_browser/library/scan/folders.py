"""The folders that a user has added."""

import os
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np

from fashion_browser.errors import FashionBrowserError, LibraryError
from fashion_browser.files import fold_name, sha256_of, true_path
from fashion_browser.imaging.scan import NOT_DOWNLOADED, is_passed_over, require_folder
from fashion_browser.library.edits.searches import with_folders_moved
from fashion_browser.library.records import FolderRecord, IndexReport, SkippedFile
from fashion_browser.library.scan.inheritance import Inheritance
from fashion_browser.library.scan.pictures import is_as_listed
from fashion_browser.library.scan.scanner import scan_folders, scan_lock
from fashion_browser.library.scan.walk import is_online, reaches
from fashion_browser.library.storage import folder_rows, heirs, photo_rows
from fashion_browser.library.storage.catalog import Change, State
from fashion_browser.library.storage.database import Ids
from fashion_browser.library.storage.paths import SEPARATOR, as_path, is_within, joined, stored_path
from fashion_browser.library.storage.work_rows import write
from fashion_browser.library.stores import Stores
from fashion_browser.progress import Progress, no_progress
from fashion_browser.translation import _

_DOWNLOAD_SECONDS = 120
_PHOTOS_LOOKED_FOR = 200


class Folders:
    def __init__(self, stores: Stores) -> None:
        self._stores = stores
        self._catalog = stores.catalog

    def roots(self) -> list[FolderRecord]:
        return [folder for folder in self.tree() if folder.path == folder.root]

    def tree(self) -> list[FolderRecord]:
        """Returns the roots and the folders in them that hold photos, parents first."""
        snapshot = self._stores.snapshots.current()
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
        before = self._stores.snapshots.current()
        with self._catalog.changing(paths=True, back_up=True) as change:
            folder_rows.drop_tree(change, path)
        Inheritance(self._catalog).run()
        after = self._stores.snapshots.current()
        unused = np.setdiff1d(
            before.photos["content_hash"][before.listed], after.photos["content_hash"][after.listed]
        )
        # A photo with work keeps its thumbnail, by which an edit of it can be known later.
        database = self._catalog.database
        with_work = photo_rows.by_ids(database, heirs.without_heir(database, State.GONE))
        for content_hash in set(unused.tolist()) - {photo.content_hash for photo in with_work}:
            self._stores.thumbnails.discard(content_hash)

    def locate(self, root: Path, new_path: Path) -> None:
        """Reconnects a root that was moved, or whose drive has another name. Scan it afterwards."""
        require_folder(new_path)
        old, new = self._root(root), stored_path(new_path)
        rebased = partial(_rebased, old, new)
        sample = folder_rows.sample_under(self._catalog.database, old, _PHOTOS_LOOKED_FOR)
        if sample and not any(as_path(rebased(path), name).is_file() for path, name in sample):
            message = _(
                "{folder} doesn't hold the photos of “{name}”; choose the folder that took its place."
            )
            raise LibraryError(message.format(folder=new_path, name=root.name))

        with scan_lock(self._catalog), self._catalog.changing(paths=True, back_up=True) as change:
            folder_rows.move_tree(change, old, rebased)
            folder_rows.drop_root(change, old)
            folder_rows.set_skipped(change, old, ())
            write(change, with_folders_moved(change.connection, lambda x: as_path(rebased(os.fsencode(x)))))
            if not any(reaches(other, new) for other in folder_rows.roots(change.connection)):
                _add_root(change, new)

    def catch_up(self, ids: Ids) -> bool:
        """Scans again if another file has taken the name of any of these photos, and says whether it did."""
        photos = photo_rows.by_ids(self._catalog.database, ids)
        stale = {x.folder for x in photos if not is_as_listed(x) and os.path.lexists(x.path)}
        if roots := {root for folder in stale if (root := self._catalog.root_of(folder))}:
            scan_folders(self._catalog, list(roots), IndexReport(), lambda seen: None)
        return bool(roots)

    def hidden_photos(self) -> np.ndarray:
        """Returns the ids of the listed photos that a scan would now pass over as hidden."""
        hidden: list[int] = []
        for folder in self._stores.snapshots.current().folder_tree.paths.values():
            if root := self._catalog.root_of(folder):
                reached, photos = reaches(root, folder), photo_rows.in_folder(self._catalog.database, folder)
                hidden += [photo.id for photo in photos if not reached or is_passed_over(photo.path)]
        return np.array(hidden, np.int64)

    def not_downloaded(self) -> list[Path]:
        """Returns the photos that the last scan found to be only in the cloud."""
        return list(map(as_path, folder_rows.skipped_for(self._catalog.database, NOT_DOWNLOADED)))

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
    for root in folder_rows.roots(change.connection):
        # An unplugged one stays a root, or the scan of its new parent would find its photos gone.
        if reaches(path, root) and is_online(root):
            folder_rows.drop_root(change, root)
    folder_rows.set_root(change, path)


def _rebased(old: bytes, new: bytes, path: bytes) -> bytes:
    return joined(new, path[len(old) :].lstrip(SEPARATOR)) if is_within(path, old) else path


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
