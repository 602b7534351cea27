"""Runs an audit: analyses a dataset's photos, and ranks the results of every check together."""

import time
from collections.abc import Callable, Iterator, Sequence
from itertools import count

import numpy as np

from fashion_browser.curation.annotation_features import AnnotationFeatures, has_several_boxes
from fashion_browser.curation.audit import classifiers, label_check
from fashion_browser.curation.audit.box_check import BoxCheck, Pieces, rank_doubled
from fashion_browser.curation.audit.findings import CATEGORY_TARGET, NONE, Fault, ranked
from fashion_browser.curation.audit.label_check import rank_tags
from fashion_browser.curation.audit.landmark_check import LandmarkFeatures, PredictedLandmarks, rank_landmarks
from fashion_browser.curation.audit.photo_check import counterparts, rank_copies, rank_garmentless
from fashion_browser.curation.audit.report import Audit
from fashion_browser.curation.edits.changes import DatasetEdits
from fashion_browser.datasets.dataset import Dataset
from fashion_browser.datasets.splits import grouped_by
from fashion_browser.garments import Box
from fashion_browser.inference.model import Model
from fashion_browser.library.features.store import FeatureStore, FeatureTable
from fashion_browser.progress import Progress, no_progress

_SHOWN_NEIGHBOURS = 10


def audit_dataset(
    dataset: Dataset,
    model: Model,
    table: FeatureTable,
    duplicates: Sequence[np.ndarray] = (),
    excluded: np.ndarray | None = None,
    progress: Progress = no_progress,
    pieces: Pieces | None = None,
    features_of: LandmarkFeatures | None = None,
) -> Audit:
    """Audits the rows that `table` has ready. The `excluded` rows are neither learned from nor judged."""
    included = np.ones(len(dataset), bool) if excluded is None else ~excluded
    several, pieces = has_several_boxes(dataset), pieces or {}
    # In a dataset of boxes, a bare row or a part, such as a pocket, is no garment to classify.
    labelled = included & ~((dataset.bare | dataset.is_part) if several else np.zeros_like(included))
    rows = np.flatnonzero(table.ready & labelled)
    copies = counterparts(dataset, table.sizes, [group[included[group]] for group in duplicates], several)
    targets = classifiers.choice_targets(dataset)
    tag_groups = [index for index in range(len(dataset.schema.groups)) if index not in targets]
    of_column = [index for index, group in enumerate(dataset.schema.groups) for _ in group.values]
    tags = np.flatnonzero(np.isin(of_column, tag_groups))
    guesses = {at: label_check.no_guesses(classifiers.given_choices(dataset, at)) for at in targets}
    neighbours = np.full((len(dataset), _SHOWN_NEIGHBOURS), NONE, np.int32)
    steps = count(1)
    total = sum(map(label_check.fold_count, targets)) + label_check.ATTRIBUTE_FOLDS * len(tag_groups) + 2

    def tick() -> None:
        progress(next(steps), total)

    firsts = {int(dataset.photo_rows[dataset.photo_of[row]][0]) for row in table.errors}
    unreadable = sorted(row for row in firsts if not table.sizes[row].any() or not several)
    rankings = [ranked(Fault.UNREADABLE, unreadable, 1.0)]
    if len(rows):
        sample = classifiers.AuditInputs.of(dataset, model, table, rows, duplicates)
        nearest = sample.neighbours[:, :_SHOWN_NEIGHBOURS]
        neighbours[rows] = np.where(nearest == NONE, NONE, rows[nearest])
        tick()
        for target in targets:
            guesses[target] = label_check.guess_choices(dataset, model, sample, target, tick)
        rankings += (rank_tags(dataset, model, target, sample, tick) for target in tag_groups)
        if not several:
            rankings += _rank_by_model(dataset, model, table, rows)
    rankings += (label_check.rank_choices(dataset, guessed, target) for target, guessed in guesses.items())
    rankings += rank_copies(dataset, table.sizes, copies, guesses, tags, several)
    doubled = list(rank_doubled(dataset, labelled, pieces))
    pooled, doubt = table.vectors[:, model.card.layout.pooled], guesses[CATEGORY_TARGET].suspicion
    boxes = BoxCheck(dataset, included & ~dataset.is_part, pieces, pooled, doubt)
    rankings += (*doubled, boxes.rank({int(entry["row"][0]) for entry in doubled}))
    features_of = features_of or (lambda row: (table.features(row), Box(0, 0, 1, 1)))
    landmarks = PredictedLandmarks.read(dataset, table.sizes, rows, features_of)
    rankings.append(rank_landmarks(dataset, table.sizes, landmarks))
    progress(total, total)

    entries = np.concatenate(rankings)
    entries = _deletions_first(entries[included[entries["row"]]], len(dataset))
    entries = entries[np.argsort(-entries["score"], kind="stable")]
    return Audit(
        dataset, model.schema, table, included, entries, guesses, landmarks.points, neighbours, copies, pieces
    )


def _rank_by_model(
    dataset: Dataset, model: Model, table: FeatureTable, rows: np.ndarray
) -> Iterator[np.ndarray]:
    """Ranks the photos with no garment, and suggests categories for a dataset with no labels at all.

    The model's classifiers may have learned this dataset's labels, so they are asked only where it has none.
    """
    if model.gate:
        pooled = (table.vectors[chunk, model.card.layout.pooled] for chunk in classifiers.chunks(rows))
        chances = [model.gate.probability(vectors.astype(np.float32)) for vectors in pooled]
        yield rank_garmentless(dataset, rows, np.concatenate(chances))
    has_labels = (dataset.categories >= 0).any() or dataset.has_landmarks or (dataset.attributes == 1).any()
    if model.schema.categories and not has_labels:
        for chunk in classifiers.chunks(rows):
            scores = model.predict(table.vectors[chunk]).categories
            yield ranked(Fault.UNLABELLED, chunk, scores.max(axis=1), NONE, scores.argmax(axis=1), blank=True)


def _deletions_first(entries: np.ndarray, count: int) -> np.ndarray:
    """Lowers the label faults of a box that is probably empty, so that deleting it is offered first."""
    empty, doubt = entries[entries["fault"] == Fault.EMPTY_BOX], np.zeros(count)
    doubt[empty["row"]] = empty["score"]
    labels = np.isin(entries["fault"], (Fault.CHOICE, Fault.TAG, Fault.TAG_SWAP))
    labels &= doubt[entries["row"]] > 0.3
    entries["score"][labels] = np.minimum(entries["score"][labels], doubt[entries["row"][labels]] - 0.01)
    return entries


_BATCH = 32
_FEWEST_TO_JUDGE = 48
_SHORTEST_WAIT = 5
_WAIT_PER_AUDIT = 6  # Interim audits take at most about a seventh of the time.


class AuditRun:
    """Analyses and audits one dataset. `corrections` returns a review's current edits, which are included."""

    def __init__(
        self,
        source: Dataset,
        model: Model,
        store: FeatureStore,
        corrections: Callable[[], DatasetEdits] | None = None,
        group_by: str | None = None,
    ) -> None:
        self._model, self._store, self._group_by = model, store, group_by
        self._corrections = corrections or (lambda: DatasetEdits(source))
        self.features = self._stored(self._corrections().dataset)

    @property
    def unanalysed(self) -> int:
        """The number of photos that are still to be analysed."""
        return len(self.features.waiting)

    def analyse_with_audits(self, progress: Progress = no_progress) -> Iterator[Audit]:
        """Analyses the photos, and now and then yields an interim audit, but not the final one.

        Photos are taken in random order, so that those done so far are a fair sample of every class.
        """
        due, judged, total = 0.0, 0, len(self.features.dataset.photos)
        unready = np.unique(self.features.dataset.photo_of[~self.features.table.ready])
        waiting = np.random.default_rng(0).permutation(unready).tolist()
        for first in range(0, len(waiting), _BATCH):
            ready = total - len(waiting) + first
            if self.unanalysed and ready >= max(_FEWEST_TO_JUDGE, 1.2 * judged) and time.monotonic() >= due:
                start = time.monotonic()
                yield self.audit(lambda *_: progress(total - self.unanalysed, total))
                now, judged = time.monotonic(), ready
                due = now + max(_SHORTEST_WAIT, _WAIT_PER_AUDIT * (now - start))
            self.features.collect(progress, waiting[first : first + _BATCH])

    def audit(self, progress: Progress = no_progress) -> Audit:
        corrections, before = self._corrections(), self.features
        dataset = grouped_by(corrections.dataset, self._group_by) if self._group_by else corrections.dataset
        if not np.array_equal(dataset.boxes, before.dataset.boxes, equal_nan=True):
            self.features = self._stored(dataset)
            redrawn = np.setdiff1d(self.features.waiting, before.waiting).tolist()
            self.features.collect(lambda *_: progress(0, 0), redrawn)
        features, copies = self.features, self._duplicates(dataset, progress)
        inputs = dataset, self._model, features.table, copies, corrections.excluded
        return audit_dataset(*inputs, progress, features.pieces, features.landmark_features)

    def _stored(self, dataset: Dataset) -> AnnotationFeatures:
        """Loads the stored features. With one box a photo, the photo's vector serves, which saves a pass."""
        by_box = ~dataset.is_part & has_several_boxes(dataset)
        return AnnotationFeatures(dataset, self._model, self._store, by_box=by_box)

    def _duplicates(self, dataset: Dataset, progress: Progress) -> list[np.ndarray]:
        """Returns the groups of copies, as rows. A photo that is listed twice is a copy of itself."""
        photos = np.unique(dataset.photo_of[self.features.table.ready])
        paths = [dataset.photos[photo] for photo in photos]
        duplicates = self._store.duplicates(paths, lambda *_: progress(0, 0))
        groups = [photos[group.ids].tolist() for group in duplicates]
        alone = set(photos.tolist()).difference(*groups)
        groups += ([photo] for photo in alone if len(dataset.photo_rows[photo]) > 1)
        return [np.concatenate([dataset.photo_rows[photo] for photo in group]) for group in groups]
