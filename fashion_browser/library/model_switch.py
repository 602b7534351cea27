"""After a switch of model, a library searches with the previous one until the new one has caught up."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path
from weakref import ref

import numpy as np

from fashion_browser.errors import ModelError
from fashion_browser.files import write_atomically
from fashion_browser.inference.model import Model
from fashion_browser.library.listing.snapshot import Snapshot
from fashion_browser.library.stores import Stores
from fashion_browser.library.tagging import tagger_of
from fashion_browser.locations import data_dir, default_library_dir


class ModelChooser:
    def __init__(self, stores: Stores) -> None:
        self._stores = stores
        self.previous: Model | None = None  # Keeping it spares opening it again from its folder.
        self._choice: tuple[ref[Snapshot], Model, Model] | None = None  # A snapshot may take 400 MB.

    def most_complete(self, active: Model) -> Model:
        """Returns the active model, or the previous one if that can search more of the photos."""
        snapshot, choice = self._stores.snapshots.current(), self._choice
        if not (choice and choice[0]() is snapshot and choice[1] is active):
            choice = self._choice = ref(snapshot), active, self._choose(snapshot, active)
        return choice[2]

    def _choose(self, snapshot: Snapshot, active: Model) -> Model:
        waiting = _waiting_for(self._stores, snapshot, active)
        taggers = snapshot.photos["tagger"][waiting]
        if not taggers.any():
            return active
        previous = self._open(int(np.bincount(taggers[taggers > 0]).argmax()), active)
        if previous is None or previous.needs_download:
            return active
        return previous if _waiting_for(self._stores, snapshot, previous).sum() < waiting.sum() else active

    def _open(self, tagger: int, active: Model) -> Model | None:
        key, folder = tagger_of(self._stores.catalog.database, tagger)
        if not (self.previous and self.previous.features_key == key):
            with suppress(ModelError):
                self.previous = Model(folder, active.backbone_dir)
        return self.previous if self.previous and self.previous.features_key == key else None


def note_library(folder: Path) -> None:
    """Notes where a library lies, so that it can be asked before a model is removed."""
    name = os.fsencode(folder)
    note = data_dir() / "known-libraries" / hashlib.sha256(name).hexdigest()[:16]
    with suppress(OSError):
        if not note.exists():
            write_atomically(note, name)


def known_libraries() -> set[Path]:
    noted = (Path(os.fsdecode(note.read_bytes())) for note in (data_dir() / "known-libraries").glob("[!.]*"))
    return {default_library_dir().absolute(), *noted}


def photos_that_need(stores: Stores, model_folder: Path, active: Model) -> int:
    """Counts the photos that the model in this folder analysed, and the active one hasn't yet."""
    snapshot = stores.snapshots.current()
    waiting = _waiting_for(stores, snapshot, active)
    taggers, counts = np.unique(snapshot.photos["tagger"][waiting], return_counts=True)
    return sum(
        count
        for tagger, count in zip(taggers.tolist(), counts.tolist(), strict=True)
        if tagger > 0 and tagger_of(stores.catalog.database, tagger)[1].resolve() == model_folder.resolve()
    )


def _waiting_for(stores: Stores, snapshot: Snapshot, model: Model) -> np.ndarray:
    return snapshot.listed & (stores.snapshots.analysed_hashes(snapshot, model) == 0)
