"""Scores how well a model finds what a dataset has boxed: by kind, and under a user's model by class."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np

from fashion_browser.datasets.dataset import Dataset, fully_boxed_photos, is_findable
from fashion_browser.datasets.metrics import DetectionScores, NamedBox, PhotoBoxes, detection_scores, mean
from fashion_browser.datasets.report import Accepted, accepted_places, name_key
from fashion_browser.garments import ACCESSORIES, CLOTHES, OTHER_KIND, PIECE_KINDS, label_key
from fashion_browser.inference.analysis import Piece
from fashion_browser.inference.model import Model
from fashion_browser.library.features.store import FeatureStore
from fashion_browser.library.search.sentences import kinds_named
from fashion_browser.progress import Progress, no_progress


@dataclass(frozen=True)
class KindScores:
    kind: str
    labelled: int
    precision: float
    recall: float
    f1: float
    ap50: float


@dataclass(frozen=True)
class PieceScores:
    clothes_f1: float  # The mean over the labelled kinds; NaN with none.
    accessories_f1: float
    kinds: list[KindScores]


def piece_scores(
    dataset: Dataset, model: Model, store: FeatureStore, progress: Progress = no_progress
) -> PieceScores | None:
    """Scores the pieces found, or returns None unless photos have several boxes of known kinds."""
    kinds = [_kind(dataset, row) for row in range(len(dataset))]
    if not (model.finds_pieces and dataset.has_several_boxes and any(kinds)):
        return None
    photos = []
    for rows, pieces in _pieces_by_photo(dataset, model, store, progress):
        given = [NamedBox(kind, box) for row in rows if (kind := kinds[row]) and (box := dataset.box(row))]
        shoes = [box for name, box, _score in given if name == "shoes"]
        # Some datasets box each shoe, and a pair is one piece.
        if len(shoes) == 2 and sum(piece.kind == "shoes" for piece in pieces) < 2:
            given = [named for named in given if named.name != "shoes"]
            given.append(NamedBox("shoes", shoes[0].union(shoes[1])))
        photos.append(PhotoBoxes(given, [NamedBox(piece.kind, piece.box, piece.score) for piece in pieces]))
    scores = [
        KindScores(kind.name, kind.labelled, kind.precision, kind.recall, kind.f1, kind.ap50)
        for kind in detection_scores(photos, PIECE_KINDS).classes
    ]

    def mean_f1(group: Collection[str]) -> float:
        return mean(np.array([score.f1 for score in scores if score.kind in group]))

    return PieceScores(mean_f1(CLOTHES), mean_f1(ACCESSORIES), scores)


def class_detection(
    dataset: Dataset,
    model: Model,
    store: FeatureStore,
    progress: Progress = no_progress,
    accepted: Accepted | None = None,
) -> DetectionScores | None:
    """Scores each piece under its first category. It is None unless a user's model knows a boxed class."""
    dataset = dataset.take(np.flatnonzero(np.isin(dataset.photo_of, fully_boxed_photos(dataset))))
    given, learned = dataset.schema.categories, model.card.labels
    by_key = {name_key(name): name for name in given}
    # The dataset's name for each of the model's classes.
    names = {name: by_key[name_key(name)] for name in learned.categories if name_key(name) in by_key}
    for name, index in accepted_places(dataset.schema, learned, accepted).items():
        names[name] = given[index]
    if model.card.vocabulary or not (model.finds_pieces and names and is_findable(dataset).any()):
        return None
    photos = []
    for rows, pieces in _pieces_by_photo(dataset, model, store, progress):
        labelled = [NamedBox(dataset.category(row), box) for row in rows if (box := dataset.box(row))]
        found = [
            NamedBox(names[tag.name], piece.box, piece.score)
            for piece in pieces
            for tag in piece.analysis.categories[:1]
            if piece.analysis.tagged and tag.name in names
        ]
        crowds = dataset.crowds.get(dataset.paths[rows[0]], ())
        photos.append(PhotoBoxes(labelled, found, [NamedBox(c.category, c.box) for c in crowds if c.box]))
    scores = detection_scores(photos, (name for name in given if name in names.values()))
    return scores if scores.classes else None


def _pieces_by_photo(
    dataset: Dataset, model: Model, store: FeatureStore, progress: Progress
) -> Iterator[tuple[list[int], tuple[Piece, ...]]]:
    """Yields each readable photo's rows and pieces."""
    table = store.collect(model, dataset.photos, None, progress)
    for photo in np.flatnonzero(table.ready).tolist():
        yield dataset.photo_rows[photo].tolist(), table.analysis(photo).pieces


def _kind(dataset: Dataset, row: int) -> str | None:
    """Returns a row's kind, from a column named "kind" or else from its category's name."""
    given = label_key(dataset.columns["kind"][row]) if "kind" in dataset.columns else ""
    is_kind = given in PIECE_KINDS and given != OTHER_KIND
    return given if is_kind else next(iter(kinds_named(dataset.category(row) or "")), None)
