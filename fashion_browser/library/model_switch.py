"""While a new model's pass is under way, the one before it can still search more of the photos."""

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
from fashion_browser.library.storage.region_rows import tagger_of
from fashion_browser.library.stores import Stores
from fashion_browser.locations import data_dir, default_library_dir


def note_library(folder: Path) -> None:
    """A library may lie anywhere, so each that is indexed is noted, to be asked before a model is removed."""
    name = os.fsencode(folder)
    note = data_dir() / "known-libraries" / hashlib.sha256(name).hexdigest()[:16]
    with suppress(OSError):
        if not note.exists():
            write_atomically(note, name)


def known_libraries() -> set[Path]:
    noted = (Path(os.fsdecode(note.read_bytes())) for note in (data_dir() / "known-libraries").glob("[!.]*"))
    return {default_library_dir().absolute(), *noted}


def photos_that_need(stores: Stores, model_folder: Path, active: Model) -> int:
    """Those that the model in this folder analysed, and the active one hasn't yet."""
    snapshot = stores.snapshots.current()
    waiting = snapshot.listed & (stores.snapshots.analysed(snapshot, active) == 0)
    taggers, counts = np.unique(snapshot.columns["model"][waiting], return_counts=True)
    return sum(
        count
        for tagger, count in zip(taggers.tolist(), counts.tolist(), strict=True)
        if tagger > 0 and tagger_of(stores.catalog.database, tagger)[1].resolve() == model_folder.resolve()
    )


class ModelChooser:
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
