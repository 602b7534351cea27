"""The files of one library, opened, for its parts to share."""

from pathlib import Path

import numpy as np

from fashion_browser.inference.model import Model
from fashion_browser.library.features.store import FeatureStore
from fashion_browser.library.features.thumbnails import ThumbnailCache
from fashion_browser.library.listing.snapshot import Snapshots
from fashion_browser.library.storage.analysis_rows import tagger_id
from fashion_browser.library.storage.catalog import Catalog


class Stores:
    def __init__(self, folder: Path) -> None:
        self.catalog = Catalog(folder)
        try:
            self.features = FeatureStore(folder)
        except BaseException:
            self.catalog.close()
            raise
        self.thumbnails = ThumbnailCache(folder)
        self.snapshots = Snapshots(self.catalog, self.features.rows)

    def close(self) -> None:
        self.catalog.close()
        self.features.close()

    def to_retag(self, model: Model) -> tuple[np.ndarray, np.ndarray]:
        """The ids and contents of photos that another model tagged, and this one can from what is stored."""
        snapshot = self.snapshots.current()
        contents = self.snapshots.analysed(snapshot, model)
        tagger = tagger_id(self.catalog.database, model)
        ids = np.flatnonzero(snapshot.listed & (contents != 0) & (snapshot.columns["model"] != tagger))
        return ids, contents[ids]
