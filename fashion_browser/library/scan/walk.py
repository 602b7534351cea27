"""One pass over an added folder, or a part of it, and what it can tell about files that it didn't see."""

from collections.abc import Callable, Iterable, Iterator
from itertools import groupby

from fashion_browser.imaging.scan import Found, Unreadable, scan
from fashion_browser.library.scan.folders import is_online
from fashion_browser.library.storage.catalog import IN_SUBTREE, Catalog
from fashion_browser.library.storage.paths import SEPARATOR, as_path, is_within, joined, stored_path, subtree


class Walk:
    """The attributes are complete once `folders` has run to its end."""

    def __init__(self, catalog: Catalog, top: bytes, root: bytes) -> None:
        self.top, self.root = top, root
        self.online = is_online(root)
        self.skipped: set[tuple[bytes, str, bool]] = set()  # Path, reason, and whether it may be a picture.
        self.changed_drives: dict[
            bytes, bool
        ] = {}  # Whether a folder now lies on another drive than its root.
        inner = (*catalog.roots(), stored_path(catalog.folder))
        self._foreign = [other for other in inner if other != top and is_within(other, top)]
        sql = f"SELECT path, other_drive FROM folders WHERE {IN_SUBTREE}"
        self._other_drive: dict[bytes, int] = dict(catalog.database.rows(sql, *subtree(top)))
        self._unreadable: list[bytes] = []
        self._unplugged: set[bytes] = set()

    def owns(self, path: bytes) -> bool:
        """Not what lies in a root of its own, or in the library's folder."""
        return not any(is_within(path, other) for other in self._foreign)

    def folders(self, count: Callable[[int], None]) -> Iterator[tuple[bytes, Iterable[Found]]]:
        """Each folder that holds photos or used to, with those that it holds now."""
        if not self.online:
            return
        unvisited, own_device = set(filter(self.owns, self._other_drive)), _device(self.root)
        for relative, files in groupby(self._photos(count), lambda file: file.relative.rpartition(b"/")[0]):
            folder = self._path(relative)
            unvisited.discard(folder)
            device = _device(folder)
            if device is not None and (device != own_device) != self._other_drive.get(folder, False):
                self.changed_drives[folder] = device != own_device
            yield folder, files
        for folder in unvisited:
            if self._other_drive[folder] and _device(folder) in (None, own_device):
                self._unplugged.add(folder)
            yield folder, ()
        self.online = is_online(self.root)  # Asked again, since a drive may go at any time.

    def proves_gone(self, folder: bytes, name: bytes) -> bool:
        """For a file that wasn't seen: was its place there to be looked at?"""
        hidden = any(is_within(joined(folder, name), other) for other in self._unreadable)
        return not hidden and folder not in self._unplugged

    def _photos(self, count: Callable[[int], None]) -> Iterator[Found]:
        for item in scan(as_path(self.top)):
            count(isinstance(item, Found))
            if self._foreign and not self.owns(self._path(item.relative)):
                continue
            if isinstance(item, Found):
                yield item
                continue
            path = self._path(item.relative)
            self.skipped.add((path, item.reason, isinstance(item, Unreadable) or item.picture))
            if isinstance(item, Unreadable):
                self._unreadable.append(path)

    def _path(self, relative: bytes) -> bytes:
        return joined(self.top, relative.replace(b"/", SEPARATOR))


def _device(folder: bytes) -> int | None:
    try:
        return as_path(folder).stat().st_dev
    except OSError:
        return None
