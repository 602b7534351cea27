"""The folders that a user has added."""

import os
from pathlib import Path

import numpy as np
from filelock import FileLock

from fashion_browser.errors import LibraryError
from fashion_browser.imaging.scan import require_folder
from fashion_browser.library.records import FolderRecord
from fashion_browser.library.storage.catalog import (
    IN_SUBTREE,
    WITH_FOLDERS,
    Catalog,
    Change,
    State,
    folder_id,
)
from fashion_browser.library.storage.paths import SEPARATOR, as_path, is_within, joined, stored_path, subtree
from fashion_browser.library.stores import Stores

IN_FOLDERS = f"folder IN (SELECT id FROM folders WHERE {IN_SUBTREE})"

_PHOTOS_LOOKED_FOR = 200


class Folders:
    def __init__(self, stores: Stores) -> None:
        self._stores = stores
        self._catalog = stores.catalog

    def roots(self) -> list[FolderRecord]:
        return [folder for folder in self.tree() if folder.path == folder.root]

    def tree(self) -> list[FolderRecord]:
        """Roots, and the folders in them that hold photos. Parents come first."""
        snapshot = self._stores.snapshots.current()
        folder_tree = snapshot.folder_tree
        present = snapshot.folder_totals(snapshot.columns["state"] == State.PRESENT)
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
        path = stored_path(folder)
        if not any(_reaches(root, path) for root in self._catalog.roots()):
            with self._catalog.changing(paths=True, back_up=True) as change:
                _add_root(change, path)
        return as_path(path)

    def remove(self, root: Path) -> None:
        """No file is touched. Tags, boards and analyses come back if the folder is added again."""
        path = self._root(root)
        before = self._stores.snapshots.current()
        with self._catalog.changing(paths=True, back_up=True) as change:
            for table in ("roots", "skipped"):
                change.connection.execute(f"DELETE FROM {table} WHERE {IN_SUBTREE}", subtree(path))
            change.connection.execute(
                f"UPDATE photos SET state = ?, revision = ? WHERE {IN_FOLDERS}",
                (State.GONE, change.revision, *subtree(path)),
            )
        after = self._stores.snapshots.current()
        unused = np.setdiff1d(
            before.columns["content"][before.listed], after.columns["content"][after.listed]
        )
        for content in unused.tolist():
            self._stores.thumbnails.discard(content)

    def locate(self, root: Path, new_path: Path) -> None:
        """Reconnects a root that was moved, or whose drive has another name. Scan it afterwards."""
        require_folder(new_path)
        old, new = self._root(root), stored_path(new_path)
        sample = self._catalog.database.rows(
            f"SELECT path, name FROM {WITH_FOLDERS} WHERE {IN_SUBTREE} AND state <= ? "
            "ORDER BY random() LIMIT ?",
            *(*subtree(old), State.OFFLINE, _PHOTOS_LOOKED_FOR),
        )
        if sample and not any(as_path(_rebased(path, old, new), name).is_file() for path, name in sample):
            raise LibraryError(
                f"{new_path} doesn't hold the photos of “{root.name}”; choose the folder that took its place."
            )
        with scan_lock(self._catalog), self._catalog.changing(paths=True, back_up=True) as change:
            connection = change.connection
            folders = connection.execute(
                f"SELECT id, path FROM folders WHERE {IN_SUBTREE}", subtree(old)
            ).fetchall()
            moves = [
                (folder_id(connection, _rebased(path, old, new)), photo)
                for folder, path in folders
                for (photo,) in connection.execute(
                    "SELECT id FROM photos WHERE folder = ?", (folder,)
                ).fetchall()
            ]
            connection.executemany(
                f"UPDATE photos SET folder = ?, revision = {change.revision}, "
                f"state = iif(state = {State.OFFLINE}, {State.PRESENT}, state) WHERE id = ?",
                moves,
            )
            connection.execute("DELETE FROM roots WHERE path = ?", (old,))
            connection.execute(f"DELETE FROM skipped WHERE {IN_SUBTREE}", subtree(old))
            if not any(_reaches(other, new) for (other,) in connection.execute("SELECT path FROM roots")):
                _add_root(change, new)

    def _root(self, folder: Path) -> bytes:
        roots = self._catalog.roots()
        for path in (os.fsencode(folder.absolute()), stored_path(folder)):
            if path in roots:
                return path
        raise LibraryError(
            f"{folder} is not one of the library's folders; choose a folder that was added to it."
        )


def scan_lock(catalog: Catalog) -> FileLock:
    """One scan at a time, across processes, or both would add the same photo."""
    return FileLock(catalog.folder / "scan.lock")


def is_online(root: bytes) -> bool:
    """An unplugged drive leaves no folder, or an empty one."""
    try:
        with os.scandir(root) as entries:
            return any(not entry.name.startswith(b".") for entry in entries)
    except OSError:
        return False


def _add_root(change: Change, path: bytes) -> None:
    inner = [root for root in change.connection.execute("SELECT path FROM roots") if _reaches(path, root[0])]
    # An unplugged one stays a root, or the scan of its new parent would find its photos gone.
    change.connection.executemany(
        "DELETE FROM roots WHERE path = ?", [root for root in inner if is_online(root[0])]
    )
    change.connection.execute("INSERT OR IGNORE INTO roots (path) VALUES (?)", (path,))


def _reaches(root: bytes, path: bytes) -> bool:
    """A scan passes over hidden folders."""
    return is_within(path, root) and SEPARATOR + b"." not in path[len(root.rstrip(SEPARATOR)) :]


def _rebased(path: bytes, old: bytes, new: bytes) -> bytes:
    return joined(new, path[len(old) :].lstrip(SEPARATOR))
