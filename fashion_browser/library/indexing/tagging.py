"""Writes a model's predictions into the catalog."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fashion_browser.inference.model import Model
from fashion_browser.library.storage.catalog import Catalog, State, model_id
from fashion_browser.library.storage.database import IN_LIST, listed
from fashion_browser.library.storage.labels import (
    ATTRIBUTE,
    CATEGORY,
    COLOUR,
    Label,
    Labels,
    as_ids,
    as_text,
    update_shown,
)
from fashion_browser.library.storage.photo_rows import keyword_labels


class Analysed(NamedTuple):
    id: int
    mtime_ns: int  # As the catalog had it when the work began.
    content: int
    width: int
    height: int
    vector: np.ndarray
    palette: int
    families: list[str]
    keywords: list[str]


def save_analysed(catalog: Catalog, model: Model, photos: Sequence[Analysed], failed: dict[int, str]) -> None:
    """A photo that another process has meanwhile seen change, or go, is left as that process put it."""
    predictions = _predicted(model, np.array([photo.vector for photo in photos])) if photos else []
    with catalog.changing() as change:
        labels, tagger = Labels(change.connection), model_id(change.connection, model)
        change.connection.executemany(
            f"UPDATE photos SET state = iif(state = {State.FAILED}, {State.PRESENT}, state), "
            "error = NULL, model = ?, content = ?, width = ?, height = ?, palette = ?, predicted = ?, "
            "keywords = ? WHERE id = ? AND mtime_ns = ?",
            [
                (
                    *(tagger, photo.content, photo.width, photo.height, photo.palette),
                    as_text(map(labels.id, [*predicted, *(Label(COLOUR, name) for name in photo.families)])),
                    *(keyword_labels(labels, photo.keywords), photo.id, photo.mtime_ns),
                )
                for photo, predicted in zip(photos, predictions, strict=True)
            ],
        )
        change.connection.executemany(
            f"UPDATE photos SET state = {State.FAILED}, error = ?, revision = ? "
            f"WHERE id = ? AND state != {State.GONE}",
            [(error, change.revision, photo) for photo, error in failed.items()],
        )
        update_shown(change, labels, [photo.id for photo in photos])


def retag(catalog: Catalog, model: Model, ids: np.ndarray, contents: np.ndarray, vectors: np.ndarray) -> None:
    """From stored vectors alone. The photos keep their colours."""
    predictions = _predicted(model, vectors)
    with catalog.changing() as change:
        labels, tagger = Labels(change.connection), model_id(change.connection, model)
        colours = {label for label, (kind, _) in labels.by_id.items() if kind == COLOUR}
        sql = f"SELECT id, predicted FROM photos WHERE id {IN_LIST}"
        before = dict(change.connection.execute(sql, (listed(ids),)))
        change.connection.executemany(
            "UPDATE photos SET model = ?, predicted = ? WHERE id = ? AND content = ? AND model != 0",
            [
                (
                    tagger,
                    as_text([*map(labels.id, predicted), *colours.intersection(as_ids(before[photo]))]),
                    photo,
                    content,
                )
                for photo, content, predicted in zip(
                    ids.tolist(), contents.tolist(), predictions, strict=True
                )
            ],
        )
        update_shown(change, labels, ids)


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
