"""The files of one library, opened, for its parts to share."""

from pathlib import Path

import numpy as np

from fashion_browser.inference.model import Model
from fashion_browser.library.features.store import FeatureStore
from fashion_browser.library.features.thumbnails import ThumbnailCache
from fashion_browser.library.listing.snapshot import Snapshot
from fashion_browser.library.listing.snapshots import Snapshots
from fashion_browser.library.storage.catalog import Catalog
from fashion_browser.library.storage.region_rows import tagger_id, version_of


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
        """The ids and contents of photos that this model can bring up to date from what is stored."""
        snapshot = self.snapshots.current()
        contents, columns = self.snapshots.analysed(snapshot, model), snapshot.columns
        stored = snapshot.listed & (contents != 0)
        stale = stored & (columns["model"] != tagger_id(self.catalog.database, model))
        if len(ids := np.flatnonzero(stored & ~stale & self.unanalysed(snapshot, model))):
            stale[ids] = self.features.rows.has(model, contents[ids], pieces=True)
        return np.flatnonzero(stale), contents[stale]

    def unanalysed(self, snapshot: Snapshot, model: Model) -> np.ndarray:
        """Flags for the photos that lack this model's features, or its pieces."""
        lacking = self.snapshots.analysed(snapshot, model) == 0
        return (
            lacking | (snapshot.columns["pieces_version"] != version_of(model))
            if model.has_pieces
            else lacking
        )
