"""Analyses a dataset's photos, where that hasn't been done, and audits them."""

import time
from collections.abc import Callable, Iterator, Sequence
from itertools import count

import numpy as np

from fashion_browser.curation.annotation_features import AnnotationFeatures, has_several_boxes
from fashion_browser.curation.audit import classifiers, label_check
from fashion_browser.curation.audit.box_check import BoxCheck, Pieces, rank_doubled
from fashion_browser.curation.audit.findings import CATEGORY_TARGET, NONE, Fault, ranked
from fashion_browser.curation.audit.label_check import rank_tags
from fashion_browser.curation.audit.landmark_check import Look, PredictedLandmarks, rank_landmarks
from fashion_browser.curation.audit.photo_check import counterparts, rank_copies, rank_garmentless
from fashion_browser.curation.audit.report import Audit
from fashion_browser.curation.edits.changes import Corrections
from fashion_browser.datasets.dataset import Dataset
from fashion_browser.garments import Box
from fashion_browser.inference.model import Model
from fashion_browser.library.features.store import FeatureStore, FeatureTable
from fashion_browser.library.records import DuplicateGroup
from fashion_browser.progress import Progress, no_progress

_SHOWN_NEIGHBOURS = 10


def audit_dataset(
    dataset: Dataset,
    model: Model,
    table: FeatureTable,
    duplicates: Sequence[DuplicateGroup] = (),
    excluded: np.ndarray | None = None,
    progress: Progress = no_progress,
    pieces: Pieces | None = None,
    look: Look | None = None,
) -> Audit:
    """Covers the rows that `table` has ready. Rows in the mask `excluded` neither teach nor are judged."""
    included = np.ones(len(dataset), bool) if excluded is None else ~excluded
    several, pieces = has_several_boxes(dataset), pieces or {}
    # Among boxes, a bare row is no garment to put a name to, and a pocket is none either.
    labelled = included & ~((dataset.bare | dataset.is_part) if several else np.zeros_like(included))
    rows = np.flatnonzero(table.ready & labelled)
    all_copies = [group.ids for group in duplicates]
    copies = counterparts(dataset, table.sizes, [group[included[group]] for group in all_copies], several)
    targets = classifiers.choice_targets(dataset)
    others = [at for at in range(len(dataset.schema.groups)) if at not in targets]
    tags = np.flatnonzero(
        [at not in targets for at, group in enumerate(dataset.schema.groups) for _ in group.values]
    )
    guesses = {
        target: label_check.no_guesses(classifiers.given_choices(dataset, target)) for target in targets
    }
    neighbours = np.full((len(dataset), _SHOWN_NEIGHBOURS), NONE, np.int32)
    steps = count(1)
    total = sum(map(label_check.fold_count, targets)) + label_check.ATTRIBUTE_FOLDS * len(others) + 2

    def tick() -> None:
        progress(next(steps), total)

    firsts = {int(dataset.photo_rows[dataset.photo_of[row]][0]) for row in table.errors}
    found = [
        ranked(
            Fault.UNREADABLE, sorted(row for row in firsts if not table.sizes[row].any() or not several), 1.0
        )
    ]
    if len(rows):
        sample = classifiers.Sample.of(dataset, model, table, rows, all_copies)
        nearest = sample.neighbours[:, :_SHOWN_NEIGHBOURS]
        neighbours[rows] = np.where(nearest == NONE, NONE, rows[nearest])
        tick()
        for target in targets:
            guesses[target] = label_check.guess_choices(dataset, model, sample, target, tick)
        found += (rank_tags(dataset, model, target, sample, tick) for target in others)
        if not several:
            found += _from_the_model(dataset, model, table, rows)
    found += (label_check.rank_choices(dataset, guessed, target) for target, guessed in guesses.items())
    found += rank_copies(dataset, table.sizes, copies, guesses, tags, several)
    doubled = list(rank_doubled(dataset, labelled, pieces))
    pooled, doubt = table.vectors[:, model.card.layout.pooled], guesses[CATEGORY_TARGET].suspicion
    boxes = BoxCheck(dataset, included & ~dataset.is_part, pieces, pooled, doubt)
    found += (*doubled, boxes.rank({int(entry["row"][0]) for entry in doubled}))
    seen = PredictedLandmarks.read(
        dataset, table.sizes, rows, look or (lambda row: (table.features(row), Box(0, 0, 1, 1)))
    )
    found.append(rank_landmarks(dataset, table.sizes, seen))
    progress(total, total)

    entries = np.concatenate(found)
    entries = _deletions_first(entries[included[entries["row"]]], len(dataset))
    entries = entries[np.argsort(-entries["score"], kind="stable")]
    return Audit(
        dataset, model.schema, table, included, entries, guesses, seen.points, neighbours, copies, pieces
    )


def _from_the_model(
    dataset: Dataset, model: Model, table: FeatureTable, rows: np.ndarray
) -> Iterator[np.ndarray]:
    """Its classifiers may have learned this dataset's labels, so they only speak where there are none."""
    if model.gate:
        pooled = model.card.layout.pooled
        chances = [
            model.gate.probability(table.vectors[at, pooled].astype(np.float32))
            for at in classifiers.chunks(rows)
        ]
        yield rank_garmentless(dataset, rows, np.concatenate(chances))
    has_labels = (dataset.categories >= 0).any() or dataset.has_landmarks or (dataset.attributes == 1).any()
    if model.schema.categories and not has_labels:
        for chunk in classifiers.chunks(rows):
            scores = model.predict(table.vectors[chunk]).categories
            yield ranked(Fault.UNLABELLED, chunk, scores.max(axis=1), NONE, scores.argmax(axis=1), blank=True)


def _deletions_first(entries: np.ndarray, count: int) -> np.ndarray:
    """A box that is probably on nothing needs deleting, not another name."""
    empty, doubt = entries[entries["fault"] == Fault.EMPTY_BOX], np.zeros(count)
    doubt[empty["row"]] = empty["score"]
    labels = np.isin(entries["fault"], (Fault.CHOICE, Fault.TAG, Fault.TAG_SWAP)) & (
        doubt[entries["row"]] > 0.3
    )
    entries["score"][labels] = np.minimum(entries["score"][labels], doubt[entries["row"][labels]] - 0.01)
    return entries


_BATCH = 32
_FEWEST_TO_JUDGE = 48
_SHORTEST_WAIT = 5
_WAIT_PER_AUDIT = 6  # Interim audits take at most about a seventh of the time.


class AuditRun:
    """`corrections` gives a review's edits as they stand; each audit judges the labels with them."""

    def __init__(
        self,
        source: Dataset,
        model: Model,
        store: FeatureStore,
        corrections: Callable[[], Corrections] | None = None,
    ) -> None:
        self._model, self._store = model, store
        self._corrections = corrections or (lambda: Corrections(source))
        self.features = self._stored(self._corrections().dataset)

    @property
    def unanalysed(self) -> int:
        """In photos."""
        return len(self.features.waiting)

    def analyse(self, progress: Progress = no_progress) -> None:
        self.features.collect(progress)

    def analyse_with_audits(self, progress: Progress = no_progress) -> Iterator[Audit]:
        """Audits the photos that are done now and then, but not after the last one.

        They are taken in random order, so that those done so far are a fair sample of every class.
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
        dataset = corrections.dataset
        if not np.array_equal(dataset.boxes, before.dataset.boxes, equal_nan=True):
            self.features = self._stored(dataset)
            redrawn = np.setdiff1d(self.features.waiting, before.waiting).tolist()
            self.features.collect(lambda *_: progress(0, 0), redrawn)
        features = self.features
        return audit_dataset(
            dataset,
            self._model,
            features.table,
            self._duplicates(dataset, progress),
            corrections.excluded,
            progress,
            features.pieces,
            features.landmarks_seen,
        )

    def _stored(self, dataset: Dataset) -> AnnotationFeatures:
        """With one box a photo, the photo's own vector serves, and saves a pass."""
        own = ~dataset.is_part & has_several_boxes(dataset)
        return AnnotationFeatures(dataset, self._model, self._store, own=own)

    def _duplicates(self, dataset: Dataset, progress: Progress) -> list[DuplicateGroup]:
        """As rows. A photo that is listed twice is a copy of itself."""
        photos = np.unique(dataset.photo_of[self.features.table.ready])
        found = self._store.duplicates([dataset.photos[photo] for photo in photos], lambda *_: progress(0, 0))
        groups = [photos[group.ids].tolist() for group in found]
        alone = set(photos.tolist()).difference(*groups)
        groups += ([photo] for photo in alone if len(dataset.photo_rows[photo]) > 1)
        return [
            DuplicateGroup(np.concatenate([dataset.photo_rows[at] for at in group]), False)
            for group in groups
        ]
