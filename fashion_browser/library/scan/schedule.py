"""When a folder needs a scan: it has changed, its drive has come or gone, or it has been a while."""

import time

from fashion_browser.library.scan.drives import is_online
from fashion_browser.library.scan.walk import reaches
from fashion_browser.library.scan.watching import Watcher
from fashion_browser.library.storage.catalog import Catalog
from fashion_browser.library.storage.paths import SEPARATOR, as_path, stored_path
from fashion_browser.library.storage.photos.folder_rows import has_folder

DRIVE_SECONDS = 3.0
_RESCAN_SECONDS = 15 * 60  # Network drives report no changes.


class ScanSchedule:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._watcher = Watcher(stored_path(catalog.folder))
        self._online: dict[bytes, bool] = {}
        self._next_drive_check, self._next_rescan = 0.0, time.monotonic() + _RESCAN_SECONDS

    def close(self) -> None:
        self._watcher.close()

    def due(self) -> set[bytes]:
        tops = {top for path in self._watcher.changed_folders() if (top := self._known(path))}
        if time.monotonic() >= self._next_drive_check:
            self._next_drive_check = time.monotonic() + DRIVE_SECONDS
            tops |= self.watch()
        if time.monotonic() >= self._next_rescan:
            self._next_rescan = time.monotonic() + _RESCAN_SECONDS
            tops |= set(self._catalog.roots())
        return tops

    def watch(self) -> set[bytes]:
        """Returns the roots that were plugged in or unplugged since the last call."""
        online = {root: is_online(root) for root in self._catalog.roots()}
        flipped = {root for root, now in online.items() if self._online.get(root, now) != now}
        self._online = online
        self._watcher.watch(root for root, now in online.items() if now)
        return flipped

    def _known(self, path: bytes) -> bytes | None:
        """The nearest folder from which a scan gives what a scan of the root would."""
        root = self._catalog.root_of(path)
        if root is None or not reaches(root, path):
            return None
        while len(path) > len(root) and not (
            as_path(path).is_dir() and has_folder(self._catalog.database, path)
        ):
            path = path.rpartition(SEPARATOR)[0]
        return max(path, root, key=len)
