"""A dataset's labels as they stand, for charts and for choosing photos and boxes."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from fashion_browser.curation.audit.findings import CATEGORY_TARGET
from fashion_browser.curation.edits.corrections import Corrections
from fashion_browser.curation.review.queue import ReviewQueue
from fashion_browser.datasets.dataset import UNKNOWN
from fashion_browser.datasets.metrics import confusion_matrix
from fashion_browser.translation import N_

STATES = {
    "any": N_("Any state"),
    "suspect": N_("Suspect"),
    "unlabelled": N_("No category"),
    "model_labelled": N_("Model-labelled"),
    "edited": N_("Edited"),
    "excluded": N_("Excluded"),
}


@dataclass(frozen=True, eq=False)
class Filter:
    """All of it must hold for one annotation. None is anything."""

    split: str | None = None
    category: str | None = None
    attribute: tuple[str, str] | None = None  # Its group and name.
    state: str = "any"
    among: np.ndarray | None = None  # Rows, such as those of a chart's cell,
    title: str = ""  # and what they are.


class Overview:
    """Each array has an entry for each row. Use it off the UI thread first, since it fills in as asked."""

    def __init__(self, corrections: Corrections, queue: ReviewQueue | None = None) -> None:
        self._corrections, self._queue, self.dataset = corrections, queue, corrections.dataset
        self.names = self.dataset.schema.categories
        self.given = np.where(corrections.excluded, UNKNOWN, self.dataset.categories)

    @cached_property
    def predicted(self) -> np.ndarray:
        """Cross-validated, or UNKNOWN."""
        predicted = np.full(len(self.dataset), UNKNOWN)
        if self._queue:
            audit, codes = self._queue.audit, {name: code for code, name in enumerate(self.names)}
            # The last entry is for rows that have no prediction.
            own = np.array([*(codes.get(name, UNKNOWN) for name in audit.values(CATEGORY_TARGET)), UNKNOWN])
            predicted[: len(audit.dataset)] = own[audit.guesses[CATEGORY_TARGET].best[:, 0]]
        return predicted

    @cached_property
    def counts(self) -> np.ndarray:
        return np.bincount(self.given[self.given != UNKNOWN], minlength=len(self.names))

    @cached_property
    def confusion(self) -> np.ndarray:
        judged = self.predicted != UNKNOWN
        return confusion_matrix(self.given[judged], self.predicted[judged], len(self.names))

    @cached_property
    def splits(self) -> list[str]:
        return sorted(set(self.dataset.splits), key=self.dataset.splits.index)

    def counted(self) -> Self:
        """With everything that charts show worked out."""
        self.counts, self.confusion  # noqa: B018
        return self

    def confused(self, given: int, predicted: int) -> np.ndarray:
        return np.flatnonzero((self.given == given) & (self.predicted == predicted))

    def photos(self, wanted: Filter) -> np.ndarray:
        """For each photo that has a match, its first, in the dataset's order."""
        rows = np.flatnonzero(self._matching(wanted))
        return rows[np.unique(self.dataset.photo_of[rows], return_index=True)[1]]

    def boxes(self, wanted: Filter) -> np.ndarray:
        """The matching rows that have a box, class by class."""
        rows = np.flatnonzero(self._matching(wanted) & ~np.isnan(self.dataset.boxes[:, 0]))
        return rows[np.argsort(self.dataset.categories[rows], kind="stable")]

    def _matching(self, wanted: Filter) -> np.ndarray:
        dataset, schema = self.dataset, self.dataset.schema
        mask = self._in_state(wanted.state)
        if wanted.split is not None:
            mask &= np.array(dataset.splits) == wanted.split
        if wanted.category is not None:
            mask &= np.array([*(name == wanted.category for name in self.names), False])[self.given]
        if wanted.attribute is not None:
            pairs = zip(schema.attribute_groups, schema.attributes, strict=True)
            mask &= (dataset.attributes[:, [pair == wanted.attribute for pair in pairs]] == 1).any(axis=1)
        return mask if wanted.among is None else mask & np.isin(np.arange(len(mask)), wanted.among)

    def _in_state(self, state: str) -> np.ndarray:
        dataset, corrections, rows = self.dataset, self._corrections, np.arange(len(self.dataset))
        if state == "edited":
            return np.isin(rows, corrections.relabelled)
        if state == "suspect":
            queue = self._queue
            return np.isin(
                rows, queue.entries["row"][queue.waiting & ~queue.entries["blank"]] if queue else []
            )
        # A bare row counts only as the first of a photo that has nothing else.
        shown = ~dataset.bare
        shown |= corrections.is_first & ~np.isin(dataset.photo_of, dataset.photo_of[shown])
        if state == "unlabelled":
            return shown & (dataset.categories == UNKNOWN) & ~corrections.excluded
        masks = {"any": shown, "excluded": corrections.excluded, "model_labelled": dataset.model_labelled}
        return shown & masks[state]
