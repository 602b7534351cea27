"""Analyses a dataset's photos, where that hasn't been done, and audits them."""

import time
from collections.abc import Callable, Iterator

import numpy as np

from fashion_browser.curation.annotation_features import AnnotationFeatures, has_several_boxes
from fashion_browser.curation.audit.checks import audit_dataset
from fashion_browser.curation.audit.report import Audit
from fashion_browser.curation.edits.corrections import Corrections
from fashion_browser.datasets.dataset import Dataset
from fashion_browser.inference.model import Model
from fashion_browser.library.features.store import FeatureStore
from fashion_browser.library.records import DuplicateGroup
from fashion_browser.progress import Progress, no_progress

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
