"""The files of one library, opened, for its parts to share."""

from contextlib import ExitStack
from pathlib import Path

from fashion_browser.library.features.store import FeatureStore
from fashion_browser.library.features.thumbnails import ThumbnailCache
from fashion_browser.library.listing.snapshots import Snapshots
from fashion_browser.library.storage.catalog import Catalog
from fashion_browser.library.storage.regions import update_migrated


class Stores:
    def __init__(self, folder: Path) -> None:
        self.catalog = Catalog(folder)
        with ExitStack() as on_failure:
            on_failure.callback(self.catalog.close)
            update_migrated(self.catalog)
            self.features = FeatureStore(folder)
            on_failure.pop_all()
        self.thumbnails = ThumbnailCache(folder)
        self.snapshots = Snapshots(self.catalog, self.features.rows)

    def close(self) -> None:
        self.catalog.close()
        self.features.close()
