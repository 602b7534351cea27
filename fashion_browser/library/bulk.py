"""Fills a library with photos that have vectors but no files, to measure it at any size."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import faiss
import numpy as np

from fashion_browser.imaging.scan import Found
from fashion_browser.inference.features import Features
from fashion_browser.library import scan_writes, swatches
from fashion_browser.library.catalog import State, joined, stored_path
from fashion_browser.library.database import chunks
from fashion_browser.library.feature_rows import Packed, content_of
from fashion_browser.library.library import Library
from fashion_browser.library.moves import Arrival
from fashion_browser.library.tagging import Analysed, save_analysed

_PHOTOS_A_FOLDER = 1000
_SIZE = (600, 800)


def insert_photos(
    library: Library,
    root: Path,
    batches: Iterable[np.ndarray],
    like: Sequence[Features],
    thumbnail: bytes | None = None,
) -> np.ndarray:
    """Returns ids in the order of the vectors. Heatmaps and colours are those of `like`, in turn.

    The photos are offline, under `root`, and tagged by the library's model.
    """
    model, stores, top = library.required_model(), library.stores, stored_path(root)
    looks = [(f.details(), swatches.pack(f.colours), swatches.families(f.colours)) for f in like]
    inserted = [np.zeros(0, np.int64)]
    for vectors in (batch for given in batches for batch in chunks(given, 10_000)):
        with stores.catalog.changing(placement=True) as change:
            change.connection.execute("INSERT OR IGNORE INTO roots VALUES (?, 1)", (top,))
            (last,) = change.connection.execute("SELECT coalesce(max(id), 0) FROM photos").fetchone()
            ids = list(range(last + 1, last + 1 + len(vectors)))
            scan_writes.add_photos(change, [_arrival(top, photo) for photo in ids])
            scan_writes.set_state(change, ids, State.OFFLINE)
        photos = [
            Analysed(
                photo,
                _mtime_ns(photo),
                content_of(top + b"%d" % photo),
                *_SIZE,
                vector,
                *looks[photo % len(looks)][1:],
                [],
            )
            for photo, vector in zip(ids, vectors, strict=True)
        ]
        stores.features.rows.put(
            model, [Packed(p.content, None, *_SIZE, p.vector, looks[p.id % len(looks)][0]) for p in photos]
        )
        save_analysed(stores.catalog, model, photos, {})
        for photo in photos:
            if thumbnail:
                stores.thumbnails.put(photo.content, thumbnail)
        inserted.append(np.array(ids))
    stores.snapshots.current()  # As indexing does, so that the next start finds the columns saved.
    return np.concatenate(inserted)


def flat_index(size: int) -> Any:
    """Plain exact FAISS, as a baseline."""
    return faiss.IndexFlatIP(size)


def _mtime_ns(photo: int) -> int:
    return (1_500_000_000 + photo * 7919 % 200_000_000) * 10**9


def _arrival(top: bytes, photo: int) -> Arrival:
    folder, name = joined(top, b"shoot %d" % (photo // _PHOTOS_A_FOLDER)), b"IMG_%07d.jpg" % photo
    return Arrival(folder, name, Found(name, 1 + photo % 64, _mtime_ns(photo)), None)
