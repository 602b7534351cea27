"""What no photo or model needs: the features, thumbnails and indexes of those that have gone."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from fashion_browser.errors import ModelError
from fashion_browser.inference.model import Model
from fashion_browser.library.records import Unused
from fashion_browser.library.search.local.indexes import Indexes
from fashion_browser.library.storage.features import unused_rows
from fashion_browser.library.stores import Stores
from fashion_browser.progress import Progress

_STEPS = 3


def sweep(
    stores: Stores, indexes: Indexes, active: Model, progress: Progress, *, other_models: bool, drop: bool
) -> Unused:
    """With `other_models`, also what switching back to a model that is still there would use."""
    catalog, features = stores.catalog.database, stores.features.rows.database
    progress(0, _STEPS)
    needed, gone = unused_rows.catalog_contents(catalog)
    needed |= {
        own
        for path, own in unused_rows.known_files(features)
        if own not in needed and own not in gone and os.path.lexists(path)
    }
    progress(1, _STEPS)
    models = [active, *_earlier_models(stores, active, in_use_only=other_models)]
    rows = unused_rows.unused_rows(
        features, {key for own in models for key in (own.features_key, own.pieces_key)}, needed
    )
    files = [path for content, path in stores.thumbnails.files() if content not in needed] + indexes.unused(
        *models
    )
    size = sum(size for own in rows.values() for _content, size in own.values()) + sum(map(_size, files))
    progress(2, _STEPS)
    if drop and size:
        for path in files:
            with suppress(OSError):
                path.unlink()
        unused_rows.delete(features, rows, needed)
        stores.features.rows.losses += 1
    return Unused(len({content for content, _size in rows["features"].values()}), size)


def _earlier_models(stores: Stores, active: Model, *, in_use_only: bool) -> Iterator[Model]:
    for folder in {
        folder for folder, used in unused_rows.taggers(stores.catalog.database) if used or not in_use_only
    }:
        with suppress(ModelError):
            yield Model(folder, active.backbone_dir)


def _size(path: Path) -> int:
    with suppress(OSError):
        return path.stat().st_size
    return 0
