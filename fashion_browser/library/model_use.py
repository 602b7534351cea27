"""After a switch, a library searches with its previous model until the new one has analysed the photos."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

import numpy as np

from fashion_browser.files import write_atomically
from fashion_browser.inference.model import Model
from fashion_browser.library.storage.photos.analysis_rows import tagger_of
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
