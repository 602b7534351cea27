"""Writes a model's predictions into the catalog."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fashion_browser.inference.model import Model
from fashion_browser.library.listing import swatches
from fashion_browser.library.storage.analysis_rows import Tagged, save_retagged, save_tagged
from fashion_browser.library.storage.catalog import Catalog
from fashion_browser.library.storage.feature_rows import Stored
from fashion_browser.library.storage.labels import (
    ATTRIBUTE,
    CATEGORY,
    COLOUR,
    Label,
)


class Analysed(NamedTuple):
    id: int
    mtime_ns: int  # As the catalog had it when the work began.
    content: int
    stored: Stored
    keywords: list[str]


def save_analysed(catalog: Catalog, model: Model, photos: Sequence[Analysed], failed: dict[int, str]) -> None:
    predictions = _predicted(model, np.array([p.stored.features.vector for p in photos])) if photos else []
    tagged = []
    for (photo, mtime_ns, content, (features, *size), keywords), labels in zip(
        photos, predictions, strict=True
    ):
        labels += [Label(COLOUR, name) for name in swatches.families(features.colours)]
        tagged.append(
            Tagged(photo, mtime_ns, content, *size, swatches.pack(features.colours), labels, keywords)
        )
    save_tagged(catalog, model, tagged, failed)


def retag(catalog: Catalog, model: Model, ids: np.ndarray, contents: np.ndarray, vectors: np.ndarray) -> None:
    """From stored vectors alone. One that turned out to be gone is left for a new analysis."""
    photos = zip(
        ids.tolist(), contents.tolist(), _predicted(model, vectors), vectors.any(axis=1), strict=True
    )
    save_retagged(
        catalog, model, {photo: (content, labels) for photo, content, labels, kept in photos if kept}
    )


def _predicted(model: Model, vectors: np.ndarray) -> list[list[Label]]:
    predictions, schema = model.predict(vectors), model.schema
    categories = [Label(CATEGORY, name) for name in schema.categories]
    attributes = [Label(ATTRIBUTE, name) for name in schema.attributes]
    labels: list[list[Label]] = [[] for _ in range(len(vectors))]
    if categories:
        best = predictions.categories.argmax(axis=1).tolist()
        for row in np.flatnonzero(predictions.tagged).tolist():
            labels[row].append(categories[best[row]])
    for row, column in np.argwhere(predictions.shown).tolist():
        labels[row].append(attributes[column])
    return labels
