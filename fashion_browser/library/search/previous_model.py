"""While a new model's pass is under way, the one before it can still search more of the photos."""

from contextlib import suppress
from weakref import ref

import numpy as np

from fashion_browser.errors import ModelError
from fashion_browser.inference.model import Model
from fashion_browser.library.listing.snapshot import Snapshot
from fashion_browser.library.storage.photos.analysis_rows import tagger_of
from fashion_browser.library.stores import Stores


class PreviousModel:
    def __init__(self, stores: Stores) -> None:
        self._stores = stores
        self.opened: Model | None = None  # Spares opening it again from its folder.
        self._choice: tuple[ref[Snapshot], Model, Model] | None = None  # A snapshot may be 400 MB.

    def model_for(self, snapshot: Snapshot, active: Model) -> Model:
        choice = self._choice
        if not (choice and choice[0]() is snapshot and choice[1] is active):
            choice = self._choice = ref(snapshot), active, self._choose(snapshot, active)
        return choice[2]

    def _choose(self, snapshot: Snapshot, active: Model) -> Model:
        covered = self._covered(snapshot, active)
        taggers = snapshot.columns["model"][snapshot.listed & ~covered]
        if not taggers.any():
            return active
        previous = self._open(int(np.bincount(taggers[taggers > 0]).argmax()), active)
        if previous is None or previous.needs_download:
            return active
        return previous if self._covered(snapshot, previous).sum() > covered.sum() else active

    def _covered(self, snapshot: Snapshot, model: Model) -> np.ndarray:
        return snapshot.listed & (self._stores.snapshots.analysed(snapshot, model) != 0)

    def _open(self, tagger: int, active: Model) -> Model | None:
        key, folder = tagger_of(self._stores.catalog.database, tagger)
        if not (self.opened and self.opened.features_key == key):
            with suppress(ModelError):
                self.opened = Model(folder, active.backbone_dir)
        return self.opened if self.opened and self.opened.features_key == key else None
