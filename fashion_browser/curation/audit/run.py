"""Runs an audit: analyses a dataset's photos, and ranks the results of every check together."""

import time
from collections.abc import Callable, Iterator, Sequence
from itertools import count

import numpy as np

from fashion_browser.arrays import chunks
from fashion_browser.curation.annotation_features import AnnotationFeatures, Pieces
from fashion_browser.curation.audit import classifiers, findings, label_check
from fashion_browser.curation.audit.box_check import BoxCheck
from fashion_browser.curation.audit.findings import CATEGORY_TARGET, NEUTRAL_SCORE, NONE, Audit, Fault, ranked
from fashion_browser.curation.audit.label_check import rank_suggestions, rank_tags
from fashion_browser.curation.audit.landmark_check import LandmarkFeatures, PredictedLandmarks, rank_landmarks
from fashion_browser.curation.audit.photo_check import counterparts, rank_copies, rank_garmentless
from fashion_browser.curation.edits.changes import DatasetEdits
from fashion_browser.datasets.dataset import Dataset
from fashion_browser.datasets.splits import choose_group
from fashion_browser.garments import WHOLE_BOX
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
    several, pieces = dataset.has_several_boxes, pieces or {}
    # In a dataset of boxes, a bare row or a part, such as a pocket, is no garment to classify.
    labelled = included & ~((dataset.is_bare | dataset.is_part) if several else np.zeros_like(included))
    rows = np.flatnonzero(table.ready & labelled)
    copies = counterparts(dataset, table.sizes, [group[included[group]] for group in duplicates], several)
    targets = classifiers.choice_targets(dataset)
    tag_groups = [index for index in range(len(dataset.schema.groups)) if index not in targets]
    of_column = [index for index, group in enumerate(dataset.schema.groups) for _ in group.values]
    tags = np.flatnonzero(np.isin(of_column, tag_groups))
    choices = {target: label_check.no_guesses(dataset, target) for target in targets}
    neighbours = np.full((len(dataset), _SHOWN_NEIGHBOURS), NONE, np.int32)
    steps = count(1)
    total = sum(map(label_check.fold_count, targets)) + label_check.ATTRIBUTE_FOLDS * len(tag_groups) + 2

    def tick() -> None:
        progress(next(steps), total)

    firsts = {int(dataset.photo_rows[dataset.photo_of[row]][0]) for row in table.errors}
    unreadable = sorted(row for row in firsts if not table.sizes[row].any() or not several)
    rankings = [ranked(Fault.UNREADABLE, unreadable, 1.0)]
    if len(rows):
        sample = classifiers.AuditInputs.of(dataset, model, table, rows, duplicates, pieces)
        nearest = sample.neighbours[:, :_SHOWN_NEIGHBOURS]
        neighbours[rows] = np.where(nearest == NONE, NONE, rows[nearest])
        tick()
        for target in targets:
            choices[target] = label_check.guess_choices(dataset, model, sample, target, tick)
        rankings += (rank_tags(dataset, model, target, sample, tick) for target in tag_groups)
        if model.subjects and not several:
            rankings.append(rank_garmentless(dataset, rows, _wearable(model, table, rows)))
    rankings += (label_check.rank_choices(dataset, guesses, target) for target, guesses in choices.items())
    rankings += rank_copies(dataset, table.sizes, copies, choices, tags, several)
    pooled = table.vectors[:, model.card.layout.pooled]
    boxes = BoxCheck(dataset, included & ~dataset.is_part, pieces, pooled, choices[CATEGORY_TARGET])
    rankings += boxes.rank()
    features_of = features_of or (lambda row: (table.features(row), WHOLE_BOX))
    landmarks = PredictedLandmarks.read(dataset, table.sizes, rows, features_of)
    rankings.append(rank_landmarks(dataset, table.sizes, landmarks))
    offers = rank_suggestions(dataset, model, table.vectors, rows, pieces)
    if dataset.is_bare[rows].all():  # With no label at all, its categories are what the dataset lacks.
        is_category = offers["fault"] == Fault.UNLABELLED
        rankings, offers = [*rankings, offers[is_category]], offers[~is_category]
    progress(total, total)

    entries = np.concatenate(rankings)
    return Audit(
        dataset=dataset,
        model_schema=model.schema,
        table=table,
        included=included,
        entries=findings.worst_first(_one_fix_each(entries[included[entries["row"]]])),
        choices=choices,
        points=landmarks.points,
        neighbours=neighbours,
        copies=copies,
        pieces=pieces,
        new_groups=findings.worst_first(offers),
    )


def _wearable(model: Model, table: FeatureTable, rows: np.ndarray) -> np.ndarray:
    """Returns the chance that each photo shows a garment or, as far as the model knows them, an accessory."""
    subjects = model.piece_finder.head.subjects if model.piece_finder else model.subjects
    assert subjects
    pooled = (table.vectors[chunk, model.card.layout.pooled] for chunk in chunks(rows, classifiers.BATCH))
    return np.concatenate([subjects.wearable_probability(vectors) for vectors in pooled])


_DELETIONS = (Fault.EMPTY_BOX, Fault.DOUBLED_BOX)
_OF_THE_BOX = (*_DELETIONS, Fault.LOOSE_BOX, Fault.SMALL_BOX, Fault.NO_GARMENT)
_CONFLICTS = (Fault.CHOICE_CONFLICT, Fault.TAG_CONFLICT)
_CHOICES, _TAGS = (Fault.CHOICE, Fault.CHOICE_CONFLICT), (Fault.TAG, Fault.TAG_SWAP, Fault.TAG_CONFLICT)
_LIKELY_DELETION = 0.3


def _one_fix_each(entries: np.ndarray) -> np.ndarray:
    """Leaves one suspect for a box and its category, and one for each attribute, with the best fix.

    A likely deletion comes first, since nothing else is then worth mending. Next is a copy's label, and
    otherwise the surest fault. The others stay in the ranking, as labels with nothing against them.
    """
    competes = np.isin(entries["fault"], (*_OF_THE_BOX, *_CHOICES, *_TAGS))
    rivals = np.flatnonzero(findings.is_suspect(entries) & competes)
    faults, rows, targets, scores = (entries[name][rivals] for name in ("fault", "row", "target", "score"))
    deletes = np.isin(faults, _DELETIONS) & (scores > _LIKELY_DELETION)
    # The category's target is -1, so it shares subject 0 with the box.
    subjects = np.select([np.isin(faults, _CHOICES), np.isin(faults, _TAGS)], [targets + 1, ~targets], 0)
    subjects[np.isin(rows, rows[deletes])] = 0
    order = np.lexsort((-(scores + 2 * deletes + np.isin(faults, _CONFLICTS)), subjects, rows))
    firsts = np.unique(np.column_stack([rows, subjects])[order], axis=0, return_index=True)[1]
    entries["differs"][rivals], entries["score"][rivals] = False, NEUTRAL_SCORE
    best = rivals[order[firsts]]
    entries["differs"][best], entries["score"][best] = True, np.maximum.reduceat(scores[order], firsts)
    return entries


_BATCH = 32
_FEWEST_TO_JUDGE = 48
_SHORTEST_WAIT = 5
_WAIT_PER_AUDIT = 6  # Interim audits take at most about a seventh of the time.


class AuditRun:
    """Analyses and audits one dataset. `edits` returns a review's current edits, which are included."""

    def __init__(
        self,
        source: Dataset,
        model: Model,
        store: FeatureStore,
        edits: Callable[[], DatasetEdits] | None = None,
        group_by: str | None = None,
    ) -> None:
        self._model, self._store, self._group_by = model, store, group_by
        self._edits = edits or (lambda: DatasetEdits(source))
        self.features = self._stored(self._edits().dataset)

    @property
    def unanalysed(self) -> int:
        """The number of photos that are still to be analysed."""
        return len(self.features.waiting)

    def analyse_with_audits(self, progress: Progress = no_progress) -> Iterator[Audit]:
        """Analyses the photos, and now and then yields an interim audit, but not the final one.

        Photos are taken in random order, so that those done so far are a fair sample of every class.
        """
        due, judged, total = 0.0, 0, len(self.features.dataset.photos)
        waiting = np.random.default_rng(0).permutation(self.features.unready).tolist()
        for first in range(0, len(waiting), _BATCH):
            ready = total - len(waiting) + first
            if self.unanalysed and ready >= max(_FEWEST_TO_JUDGE, 1.2 * judged) and time.monotonic() >= due:
                start = time.monotonic()
                yield self.audit(lambda *_: progress(total - self.unanalysed, total))
                now, judged = time.monotonic(), ready
                due = now + max(_SHORTEST_WAIT, _WAIT_PER_AUDIT * (now - start))
            self.features.collect(progress, waiting[first : first + _BATCH])

    def audit(self, progress: Progress = no_progress) -> Audit:
        edits, before = self._edits(), self.features
        dataset = choose_group(edits.dataset, self._group_by) if self._group_by else edits.dataset
        if not np.array_equal(dataset.boxes, before.dataset.boxes, equal_nan=True):
            self.features = self._stored(dataset)
            redrawn = np.setdiff1d(self.features.waiting, before.waiting).tolist()
            self.features.collect(lambda *_: progress(0, 0), redrawn)
        features, copies = self.features, self._duplicates(dataset, progress)
        inputs = dataset, self._model, features.table, copies, edits.excluded
        return audit_dataset(*inputs, progress, features.pieces, features.landmark_features)

    def _stored(self, dataset: Dataset) -> AnnotationFeatures:
        """Loads the stored features. With one box a photo, the photo's vector serves, which saves a pass."""
        by_box = ~dataset.is_part & dataset.has_several_boxes
        return AnnotationFeatures(dataset, self._model, self._store, by_box=by_box)

    def _duplicates(self, dataset: Dataset, progress: Progress) -> list[np.ndarray]:
        """Returns each group of copies, as rows. A photo that is listed twice is a copy of itself."""
        photos = np.unique(dataset.photo_of[self.features.table.ready])
        paths = [dataset.photos[photo] for photo in photos]
        duplicates = self._store.duplicates(paths, lambda *_: progress(0, 0))
        groups = [photos[group.ids].tolist() for group in duplicates]
        alone = set(photos.tolist()).difference(*groups)
        groups += ([photo] for photo in alone if len(dataset.photo_rows[photo]) > 1)
        return [np.concatenate([dataset.photo_rows[photo] for photo in group]) for group in groups]
