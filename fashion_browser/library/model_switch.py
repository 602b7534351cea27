"""After a switch of model, a library searches with the previous one until the new one has caught up."""

import os
from contextlib import suppress
from pathlib import Path
from weakref import ref

import numpy as np

from fashion_browser.errors import ModelError
from fashion_browser.files import sha256_hex, write_atomically
from fashion_browser.inference.model import Model
from fashion_browser.library.listing.data import LibraryData
from fashion_browser.library.listing.snapshot import LibrarySnapshot
from fashion_browser.library.storage.paths import as_path
from fashion_browser.locations import data_dir, default_library_dir


class ModelChooser:
    def __init__(self, data: LibraryData) -> None:
        self._data = data
        self.previous: Model | None = None  # Keeping it spares opening it again from its folder.
        self._choice: tuple[ref[LibrarySnapshot], Model, Model] | None = None  # A snapshot may take 400 MB.

    def most_complete(self, active: Model) -> Model:
        """Returns the active model, or the previous one if that can search more of the photos."""
        snapshot, choice = self._data.snapshots.current(), self._choice
        if not (choice and choice[0]() is snapshot and choice[1] is active):
            choice = self._choice = ref(snapshot), active, self._choose(snapshot, active)
        return choice[2]

    def _choose(self, snapshot: LibrarySnapshot, active: Model) -> Model:
        waiting = _waiting_for(self._data, snapshot, active)
        if not waiting.any():
            return active
        sql = "SELECT features_key, folder FROM models WHERE id = ?"
        commonest = int(np.bincount(waiting[waiting > 0]).argmax())
        key, folder = self._data.catalog.database.rows(sql, commonest)[0]
        if not (self.previous and self.previous.features_key == key):
            with suppress(ModelError):
                self.previous = Model(as_path(folder), active.backbone_dir)
        previous = self.previous
        if previous is None or previous.features_key != key or previous.needs_download:
            return active
        return previous if len(_waiting_for(self._data, snapshot, previous)) < len(waiting) else active


def note_library(folder: Path) -> None:
    """Notes where a library lies, so that it can be asked before a model is removed."""
    name = os.fsencode(folder)
    note = data_dir() / "known-libraries" / sha256_hex(name)[:16]
    with suppress(OSError):
        if not note.exists():
            write_atomically(note, name)


def known_libraries() -> set[Path]:
    noted = (Path(os.fsdecode(note.read_bytes())) for note in (data_dir() / "known-libraries").glob("[!.]*"))
    return {default_library_dir().absolute(), *noted}


def photos_that_need(data: LibraryData, model_folder: Path, active: Model) -> int:
    """Counts the photos that the model in this folder analysed, and the active one hasn't yet."""
    waiting = _waiting_for(data, data.snapshots.current(), active)
    return sum(
        int(np.count_nonzero(waiting == model_id))
        for model_id, folder in data.catalog.database.rows("SELECT id, folder FROM models")
        if model_id in waiting and as_path(folder).resolve() == model_folder.resolve()
    )


def _waiting_for(data: LibraryData, snapshot: LibrarySnapshot, model: Model) -> np.ndarray:
    """Returns, for each photo that this model is yet to analyse, the id of the model that tagged it, or 0."""
    return snapshot.photos["model"][snapshot.listed & (data.snapshots.analysed_hashes(snapshot, model) == 0)]
