"""What work will cost, said before it starts."""

import shutil
from pathlib import Path

import numpy as np

from fashion_browser.imaging.decode import TYPICAL_THUMBNAIL_SIZE
from fashion_browser.imaging.scan import Found, require_folder, scan
from fashion_browser.inference.model import Model
from fashion_browser.library.records import Estimate
from fashion_browser.library.storage.catalog import State
from fashion_browser.library.storage.photos.labels import ATTRIBUTE, CATEGORY
from fashion_browser.library.storage.photos.listing_rows import labels_added
from fashion_browser.library.stores import Stores
from fashion_browser.progress import Progress

# Bytes a photo, beside its vector and thumbnail.
_DETAILS_AND_INDEXES, _CATALOG_AND_FINGERPRINT = 3_500, 1_800
_USUAL_VECTOR_SIZE = 2_200
_PIECES = 7_000  # Between a shop photo's one and a street photo's four.
_RETAG_SECONDS = 0.0005


def indexing_cost(stores: Stores, model: Model | None, folder: Path, progress: Progress) -> Estimate:
    require_folder(folder)
    found = 0
    for item in scan(folder):
        found += isinstance(item, Found)
        progress(found, 0)
    snapshot = stores.snapshots.current()
    lacking = stores.unanalysed(snapshot, model) if model else snapshot.columns["content"] == 0
    inside = snapshot.folder_tree.within([folder])[snapshot.columns["folder"]]
    done = inside & ((snapshot.listed & ~lacking) | (snapshot.columns["state"] == State.FAILED))
    photos = max(found - int(np.count_nonzero(done)), 0)
    seconds = photos * stores.features.seconds_a_photo(model) if model and photos else 0
    each = _features_size(model) + _CATALOG_AND_FINGERPRINT + TYPICAL_THUMBNAIL_SIZE
    return Estimate(photos, seconds, photos * each, shutil.disk_usage(stores.catalog.folder).free)


def switching_cost(stores: Stores, active: Model | None, other: Model) -> Estimate:
    snapshot = stores.snapshots.current()
    contents = stores.snapshots.analysed(snapshot, other)[snapshot.listed]
    stored = stores.features.rows.has(other, contents, pieces=True) if other.has_pieces else True
    photos = int(np.count_nonzero(~((contents != 0) & stored)))
    to_retag = len(stores.to_retag(other)[0])
    kept = {CATEGORY: other.schema.categories, ATTRIBUTE: other.schema.attributes}
    own = labels_added(stores.catalog.database)
    predicted = {CATEGORY: snapshot.schema.categories, ATTRIBUTE: snapshot.schema.attributes}
    lost = [
        name
        for label, (kind, name) in snapshot.in_use.items()
        if kind in kept and name not in kept[kind] and (label not in own or name in predicted[kind])
    ]
    return Estimate(
        to_analyse=photos,
        seconds=(photos and photos * stores.features.seconds_a_photo(other)) + to_retag * _RETAG_SECONDS,
        disk_bytes=photos * _features_size(other),
        free_bytes=shutil.disk_usage(stores.catalog.folder).free,
        to_retag=to_retag,
        lost_tags=tuple(sorted(lost)),
        lost_searches=tuple(
            s for s in (active.spaces.names if active else ()) if s not in other.spaces.names
        ),
    )


def _features_size(model: Model | None) -> int:
    pieces = _PIECES if model is None or model.has_pieces else 0
    return 2 * (model.card.layout.size if model else _USUAL_VECTOR_SIZE) + _DETAILS_AND_INDEXES + pieces
