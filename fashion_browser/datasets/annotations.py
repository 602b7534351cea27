"""Adding annotations to a dataset's photos, and deleting them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fashion_browser.datasets.dataset import UNKNOWN, Dataset, unique_ids
from fashion_browser.garments import Visibility


def with_added(
    dataset: Dataset, rows: Sequence[int] | np.ndarray, ids: Sequence[str] | None = None
) -> Dataset:
    """With a blank annotation at the end for each of `rows`, on that row's photo, for the caller to fill."""
    longer = dataset.take([*range(len(dataset)), *rows])
    clear(longer, np.arange(len(dataset), len(longer)))
    shared = per_photo(dataset)
    for name, values in (*longer.columns.items(), ("item", longer.items)):
        if name not in shared:
            values[len(dataset) :] = [""] * len(rows)
    if longer.records is not None:
        longer.records[len(dataset) :, -1] = UNKNOWN
    return replace(longer, ids=unique_ids(longer.paths, [*dataset.ids, *(ids or [""] * len(rows))]))


def without(dataset: Dataset, rows: Sequence[int] | np.ndarray) -> Dataset:
    """Less these annotations. A photo that loses them all keeps one bare row."""
    gone = np.zeros(len(dataset), bool)
    gone[np.asarray(rows, np.intp)] = True
    emptied = np.setdiff1d(dataset.photo_of[gone], dataset.photo_of[~gone])
    kept = ~gone
    kept[[dataset.photo_rows[photo][0] for photo in emptied]] = True
    shorter = dataset.take(np.flatnonzero(kept))
    clear(shorter, np.flatnonzero(gone[kept]))
    return shorter


def per_photo(dataset: Dataset) -> set[str]:
    """The columns, and "item", in which all annotations of a photo agree."""
    firsts = np.unique(dataset.photo_of, return_index=True)[1][dataset.photo_of].tolist()
    texts = dataset.columns | {"item": dataset.items}
    return {name for name, values in texts.items() if values == [values[row] for row in firsts]}


def clear(dataset: Dataset, rows: np.ndarray) -> None:
    """Takes every label off these rows, in place."""
    dataset.categories[rows], dataset.attributes[rows] = UNKNOWN, UNKNOWN
    dataset.boxes[rows], dataset.landmarks[rows] = np.nan, np.nan
    dataset.visibility[rows], dataset.model_labelled[rows] = Visibility.UNKNOWN, False
    for row in rows.tolist():
        dataset.outlines[row], dataset.keypoints[row], dataset.rare_tags[row] = None, None, ()
