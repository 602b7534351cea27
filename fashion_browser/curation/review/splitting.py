"""A dataset's splits as they stand, and the changes that would remake them or mend their leaks."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from fashion_browser.curation.edits.annotation import SPLIT, Change
from fashion_browser.curation.edits.corrections import Corrections
from fashion_browser.datasets.dataset import Dataset
from fashion_browser.datasets.related import suggest_group
from fashion_browser.datasets.splits import counts_by_split, remade, without_leaks
from fashion_browser.library.features.store import FeatureStore
from fashion_browser.progress import Progress, no_progress


class SplitCounts:
    """Without the excluded photos."""

    def __init__(self, corrections: Corrections) -> None:
        dataset = corrections.dataset.take(np.flatnonzero(~corrections.excluded))
        self.names = dataset.schema.categories
        self.annotations = counts_by_split(dataset)  # By split, a count for each of `names`.
        self.photos = Counter(dataset.splits[rows[0]] for rows in dataset.photo_rows)
        self.columns, self.suggested_column = list(dataset.columns), suggest_group(dataset)

    @property
    def is_split(self) -> bool:
        return any(self.annotations)

    def lacks(self, split: str, category: int) -> bool:
        """True where a class that the dataset has can't be learned or scored in this split."""
        total = sum(counts[category] for counts in self.annotations.values())
        return bool(split and total and not self.annotations[split][category])


class Splitter:
    """Keeps copies, views of one item, and photos with one value in the column `group_by` together."""

    def __init__(
        self,
        corrections: Corrections,
        store: FeatureStore,
        group_by: str | None,
        progress: Progress = no_progress,
    ) -> None:
        self._rows = np.flatnonzero(~corrections.excluded & (~corrections.deleted | corrections.is_first))
        self._dataset = dataset = corrections.dataset.take(self._rows)
        groups = store.duplicates(dataset.photos, progress)
        self._copies = [[dataset.photo_rows[photo][0] for photo in group.ids] for group in groups]
        self._group_by = group_by

    def remake(self, shares: Mapping[str, float], seed: int) -> dict[int, Change]:
        return self._moves(remade(self._dataset, seed, self._group_by, self._copies, shares))

    def leak_moves(self) -> dict[int, Change]:
        return self._moves(without_leaks(self._dataset, self._group_by, self._copies))

    def _moves(self, after: Dataset) -> dict[int, Change]:
        before = self._dataset
        moved = np.unique(before.photo_of[np.array(before.splits) != np.array(after.splits)])
        firsts = (before.photo_rows[photo][0] for photo in moved)
        return {int(self._rows[row]): {SPLIT: after.splits[row]} for row in firsts}
