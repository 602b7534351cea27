"""A dataset's categories as they stand, for charts and for choosing photos."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from fashion_browser.curation.audit.findings import CATEGORY_TARGET
from fashion_browser.curation.audit.report import Audit
from fashion_browser.curation.edits.annotation import CATEGORY, Change
from fashion_browser.curation.edits.corrections import excluded_rows, extended_schema
from fashion_browser.datasets.dataset import UNKNOWN, Dataset
from fashion_browser.datasets.metrics import confusion_matrix

Subset = Literal["all", "unlabelled", "edited", "excluded"]


@dataclass(frozen=True, eq=False)
class Overview:
    names: tuple[str, ...]
    given: np.ndarray  # (n,) into `names`; UNKNOWN for an excluded photo too.
    predicted: np.ndarray  # (n,) cross-validated, or UNKNOWN.
    edited: np.ndarray
    excluded: np.ndarray

    @classmethod
    def of(cls, source: Dataset, changes: Mapping[int, Change], audit: Audit | None) -> "Overview":
        names = extended_schema(source.schema, changes).categories
        codes = {name: code for code, name in enumerate(names)}
        given, edited = source.categories.copy(), np.zeros(len(source), bool)
        for row, change in changes.items():
            edited[row] = True
            if CATEGORY in change:
                given[row] = codes.get(change[CATEGORY], UNKNOWN)
        predicted = np.full(len(source), UNKNOWN)
        if audit:  # The last entry is for photos that have no prediction.
            own_codes = np.array(
                [*(codes.get(name, UNKNOWN) for name in audit.values(CATEGORY_TARGET)), UNKNOWN]
            )
            predicted = own_codes[audit.guesses[CATEGORY_TARGET].best[:, 0]]
        excluded = excluded_rows(source, changes)
        return cls(names, np.where(excluded, UNKNOWN, given), predicted, edited, excluded)

    @property
    def counts(self) -> np.ndarray:
        return np.bincount(self.given[self.given != UNKNOWN], minlength=len(self.names))

    @property
    def confusion(self) -> np.ndarray:
        judged = self.predicted != UNKNOWN
        return confusion_matrix(self.given[judged], self.predicted[judged], len(self.names))

    def rows_of(self, given: int, predicted: int | None = None) -> np.ndarray:
        return np.flatnonzero((self.given == given) & (predicted is None or self.predicted == predicted))

    def subset(self, which: Subset) -> np.ndarray:
        unlabelled = (self.given == UNKNOWN) & ~self.excluded
        masks = {"unlabelled": unlabelled, "edited": self.edited, "excluded": self.excluded}
        return np.arange(len(self.given)) if which == "all" else np.flatnonzero(masks[which])
