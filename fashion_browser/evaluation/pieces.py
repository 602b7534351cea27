"""How many of a dataset's boxed pieces the model finds unaided."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fashion_browser.datasets.dataset import Dataset
from fashion_browser.datasets.metrics import mean
from fashion_browser.datasets.values import label_key
from fashion_browser.garments import ACCESSORIES, CLOTHES, PIECE_KINDS, Box
from fashion_browser.inference.model import Model
from fashion_browser.jobs.boxes import in_company
from fashion_browser.library.features.store import FeatureStore
from fashion_browser.library.sentences.reading import kinds_named
from fashion_browser.progress import Progress, no_progress

LEAST_IOU = 0.5


@dataclass(frozen=True)
class KindScores:
    kind: str
    labelled: int
    precision: float
    recall: float
    f1: float


@dataclass(frozen=True)
class PieceScores:
    clothes_f1: float  # The mean over the labelled kinds; NaN with none.
    accessories_f1: float
    kinds: list[KindScores]


def piece_scores(
    dataset: Dataset, model: Model, store: FeatureStore, progress: Progress = no_progress
) -> PieceScores | None:
    """None unless some photo has several boxes, with names that tell their kinds."""
    kinds = [_kind(dataset, row) for row in range(len(dataset))]
    if not (model.has_pieces and in_company(dataset).any() and any(kinds)):
        return None
    table = store.collect(model, dataset.photos, None, progress)
    labelled, found, right = Counter[str](), Counter[str](), Counter[str]()
    for photo in np.flatnonzero(table.ready).tolist():
        rows, pieces = dataset.photo_rows[photo].tolist(), table.analysis(photo).pieces
        for kind in PIECE_KINDS:
            given = [box for row in rows if kinds[row] == kind and (box := dataset.box(row))]
            said = [piece.box for piece in pieces if piece.kind == kind]
            if kind == "shoes" and len(given) == 2:  # Some datasets box each shoe, and a pair is one piece.
                given = [given[0].union(given[1])] if len(said) < 2 else given
            labelled[kind] += len(given)
            found[kind] += len(said)
            right[kind] += _matches(given, said)
    scores = [
        KindScores(
            kind,
            labelled[kind],
            right[kind] / max(found[kind], 1),
            right[kind] / labelled[kind],
            2 * right[kind] / (labelled[kind] + found[kind]),
        )
        for kind in PIECE_KINDS
        if labelled[kind]
    ]
    clothes, accessories = (
        mean(np.array([own.f1 for own in scores if own.kind in group])) for group in (CLOTHES, ACCESSORIES)
    )
    return PieceScores(clothes, accessories, scores)


def _kind(dataset: Dataset, row: int) -> str | None:
    """From a column named "kind", or else from the category's name."""
    given = label_key(dataset.columns["kind"][row]) if "kind" in dataset.columns else ""
    return given if given in PIECE_KINDS else next(iter(kinds_named(dataset.category(row) or "")), None)


def _matches(given: Sequence[Box], said: Sequence[Box]) -> int:
    """Each box is matched once."""
    left = list(said)
    for box in given:
        if left and (best := max(left, key=box.iou)).iou(box) >= LEAST_IOU:
            left.remove(best)
    return len(said) - len(left)
