"""One pass over an added folder, or a part of it, and what it can tell about files that it didn't see."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import groupby

from fashion_browser.imaging.scan import ScannedPhoto, UnreadableEntry, is_passed_over, scan
from fashion_browser.library.storage import folder_rows, photo_rows
from fashion_browser.library.storage.catalog import Catalog
from fashion_browser.library.storage.paths import SEPARATOR, as_path, is_within, joined


def is_online(root: bytes) -> bool:
    """Returns whether the folder holds anything. An unplugged drive leaves no folder, or an empty one."""
    with suppress(OSError), os.scandir(root) as entries:
        return any(not entry.name.startswith(b".") or entry.name.endswith(b".icloud") for entry in entries)
    return False


def _device_of(folder: bytes) -> int | None:
    with suppress(OSError):
        return as_path(folder).stat().st_dev
    return None


def device_at(folder: bytes) -> int | None:
    """Returns the device of the folder, or else of the nearest one above it that exists."""
    devices = map(_device_of, (folder, *map(os.fsencode, as_path(folder).parents)))
    return next((device for device in devices if device is not None), None)


def reaches(root: bytes, path: bytes) -> bool:
    """Returns whether a scan of the root comes to this file or folder."""
    if not is_within(path, root):
        return False
    steps = as_path(path).relative_to(as_path(root)).parts
    return not any(is_passed_over(as_path(root).joinpath(*steps[: end + 1])) for end in range(len(steps)))


class Walk:
    """Lists the files under `top`. The attributes are complete once `folders` has run to its end."""

    def __init__(self, catalog: Catalog, top: bytes, root: bytes) -> None:
        self.top, self.root = top, root
        self.online = is_online(root)
        self.skipped: set[folder_rows.SkippedRow] = set()
        self.changed_drives: dict[bytes, bool] = {}  # Whether a folder is now on another drive than its root.
        self._database = catalog.database
        self._inner_roots = [other for other in catalog.roots() if other != top and is_within(other, top)]
        self._other_drive = folder_rows.folders_under(catalog.database, top)
        self._unreadable: set[bytes] = set()
        self._unplugged: set[bytes] = set()

    def covers(self, path: bytes) -> bool:
        """Returns whether the path is this walk's, and not in another added folder."""
        return not any(is_within(path, other) for other in self._inner_roots)

    def folders(self, count: Callable[[int], None]) -> Iterator[tuple[bytes, Iterable[ScannedPhoto]]]:
        """Yields each folder that holds photos or used to, with those that it holds now."""
        if not self.online:
            return
        unvisited, root_device = set(filter(self.covers, self._other_drive)), _device_of(self.root)
        for relative, files in groupby(self._photos(count), lambda file: file.relative.rpartition(b"/")[0]):
            folder = self._path(relative)
            unvisited.discard(folder)
            device = _device_of(folder)
            if device is not None and (device != root_device) != self._other_drive.get(folder, False):
                self.changed_drives[folder] = device != root_device
            yield folder, files
        for folder in unvisited:
            if self._other_drive[folder] and _device_of(folder) in (None, root_device):
                self._unplugged.add(folder)
            yield folder, ()
        self.online = is_online(self.root)  # Asked again, since a drive may go at any time.

    def proves_gone(self, folder: bytes, name: bytes) -> bool:
        """Returns whether a file that wasn't seen has gone, rather than being unreadable or unplugged."""
        path = as_path(folder, name)
        hidden = self._unreadable and any(os.fsencode(x) in self._unreadable for x in (path, *path.parents))
        return not hidden and folder not in self._unplugged

    def _photos(self, count: Callable[[int], None]) -> Iterator[ScannedPhoto]:
        for item in scan(as_path(self.top), self._is_listed, as_path(self.root)):
            count(isinstance(item, ScannedPhoto))
            if self._inner_roots and not self.covers(self._path(item.relative)):
                continue
            if isinstance(item, ScannedPhoto):
                yield item
                continue
            path = self._path(item.relative)
            self.skipped.add((path, item.code, item.picture))
            if isinstance(item, UnreadableEntry):
                self._unreadable.add(path)

    def _is_listed(self, relative: bytes) -> bool:
        folder, _, name = relative.rpartition(b"/")
        return photo_rows.is_listed(self._database, self._path(folder), name)

    def _path(self, relative: bytes) -> bytes:
        return joined(self.top, relative.replace(b"/", SEPARATOR))
