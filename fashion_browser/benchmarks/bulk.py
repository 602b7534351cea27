"""Fills a library with photos that have vectors but no files, to measure it at any size."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from fashion_browser.imaging.decode import Photo
from fashion_browser.imaging.scan import Found
from fashion_browser.inference.features import Features
from fashion_browser.library.library import Library
from fashion_browser.library.listing.predicted import tagged_photos
from fashion_browser.library.storage.catalog import State
from fashion_browser.library.storage.feature_rows import PhotoFeatures, content_hash_of
from fashion_browser.library.storage.paths import joined, stored_path
from fashion_browser.library.storage.photos import folder_rows, photo_rows
from fashion_browser.library.storage.photos.photo_rows import Arrival
from fashion_browser.library.storage.region_rows import pending_photos, save_analysed

_PHOTOS_A_FOLDER = 1000
_SIZE = (600, 800)


def insert_photos(
    library: Library, root: Path, batches: Iterable[Sequence[Features]], pictures: Sequence[Photo] = ()
) -> np.ndarray:
    """Returns their ids. The photos are offline, under `root`, with thumbnails of `pictures` in turn."""
    model, stores, top = library.required_model(), library.stores, stored_path(root)
    inserted = [np.zeros(0, np.int64)]
    for batch in batches:
        ids = _add_rows(library, top, len(batch))
        photos = {
            content_hash_of(top + b"%d" % n): PhotoFeatures(own, *_SIZE)
            for n, own in zip(ids, batch, strict=True)
        }
        stores.features.rows.put(model, photos)
        tagged = zip(
            pending_photos(stores.catalog.database, ids), tagged_photos(model, photos).values(), strict=True
        )
        save_analysed(stores.catalog, model, dict(tagged), {}, {})
        for turn, picture in enumerate(pictures):
            _share_thumbnail(library, picture, list(photos)[turn :: len(pictures)])
        inserted.append(np.array(ids))
    stores.snapshots.current()  # As indexing does, so that the next start finds the columns saved.
    return np.concatenate(inserted)


def _add_rows(library: Library, top: bytes, count: int) -> range:
    first = photo_rows.last_id(library.stores.catalog.database) + 1
    with library.stores.catalog.changing(paths=True) as change:
        folder_rows.set_root(change, top, offline=True)
        ids = photo_rows.add_photos(change, [_arrival(top, photo) for photo in range(first, first + count)])
        photo_rows.set_state(change, ids, State.OFFLINE)
    return ids


def _share_thumbnail(library: Library, picture: Photo, contents: list[int]) -> None:
    thumbnails = library.stores.thumbnails
    if contents:
        thumbnails.make(contents[0], picture)
        thumbnails.link(contents[0], contents[1:])


def _mtime_ns(photo: int) -> int:
    return (1_500_000_000 + photo * 7919 % 200_000_000) * 10**9


def _arrival(top: bytes, photo: int) -> Arrival:
    folder, name = joined(top, b"shoot %d" % (photo // _PHOTOS_A_FOLDER)), b"IMG_%07d.jpg" % photo
    return Arrival(folder, name, Found(name, 1 + photo % 64, _mtime_ns(photo)))
