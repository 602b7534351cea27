"""Analyses a dataset's photos, where that hasn't been done, and audits them."""

import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

import numpy as np

from fashion_browser.curation.audit.checks import audit_dataset
from fashion_browser.curation.audit.report import Audit
from fashion_browser.curation.edits.annotation import Change
from fashion_browser.curation.edits.corrections import excluded_rows, with_changes
from fashion_browser.datasets.dataset import Dataset
from fashion_browser.inference.model import Model
from fashion_browser.library.features.store import FeatureStore
from fashion_browser.library.features.table import FeatureTable
from fashion_browser.progress import Progress, no_progress

_BATCH = 32
_FEWEST_TO_JUDGE = 48
_SHORTEST_WAIT = 5
_WAIT_PER_AUDIT = 6  # Interim audits take at most about a seventh of the time.


class AuditRun:
    """`changes` gives a review's edits as they stand; each audit judges the labels with them."""

    def __init__(
        self,
        source: Dataset,
        model: Model,
        store: FeatureStore,
        changes: Callable[[], Mapping[int, Change]] = dict,
    ) -> None:
        self._source, self._model, self._store, self._changes = source, model, store, changes
        self.table: FeatureTable = store.stored(model, source.paths)

    @property
    def unanalysed(self) -> int:
        return int((~self.table.ready).sum()) - len(self.table.errors)

    def analyse(self, progress: Progress = no_progress) -> None:
        for _ in self._batches(progress):
            pass

    def analyse_with_audits(self, progress: Progress = no_progress) -> Iterator[Audit]:
        """Audits the photos that are done now and then, but not after the last one."""
        due, judged = 0.0, 0
        for _ in self._batches(progress):
            ready = int(self.table.ready.sum())
            if (
                self.unanalysed
                and ready >= max(_FEWEST_TO_JUDGE, 1.2 * judged)
                and (start := time.monotonic()) >= due
            ):
                yield self.audit(lambda *_: progress(len(self.table) - self.unanalysed, len(self.table)))
                now, judged = time.monotonic(), ready
                due = now + max(_SHORTEST_WAIT, _WAIT_PER_AUDIT * (now - start))

    def audit(self, progress: Progress = no_progress) -> Audit:
        rows, changes = np.flatnonzero(self.table.ready), self._changes()
        groups = self._store.duplicates([self._source.paths[row] for row in rows], lambda *_: progress(0, 0))
        duplicates = [replace(group, ids=rows[group.ids]) for group in groups]
        dataset, excluded = with_changes(self._source, changes), excluded_rows(self._source, changes)
        return audit_dataset(dataset, self._model, self.table, duplicates, excluded, progress)

    def _batches(self, progress: Progress) -> Iterator[None]:
        """In random order, so that the photos done so far are a fair sample of every class."""
        table = self.table
        waiting = np.random.default_rng(0).permutation(np.flatnonzero(~table.ready))
        for start in range(0, len(waiting), _BATCH):
            yield
            self._collect(
                waiting[start : start + _BATCH].tolist(), len(table) - len(waiting) + start, progress
            )

    def _collect(self, rows: list[int], before: int, progress: Progress) -> None:
        paths, table = [self._source.paths[row] for row in rows], self.table
        part = self._store.collect(
            self._model, paths, progress=lambda done, _: progress(before + done, len(table))
        )
        for at in np.flatnonzero(part.ready):
            table.fill(rows[at], part.contents[at], part.vectors[at], *part.sizes[at])
        table.errors.update({rows[at]: error for at, error in part.errors.items()})
