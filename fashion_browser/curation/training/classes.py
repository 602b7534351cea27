"""The classes that a person merges, renames and leaves out before training."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from fashion_browser.datasets.classes import class_counts, leave_out, merge_classes
from fashion_browser.datasets.dataset import Dataset
from fashion_browser.wording import label_text


@dataclass(frozen=True)
class ClassChoices:
    renames: Mapping[str, str] = field(default_factory=dict)
    left_out: frozenset[str] = frozenset()

    def merging(self, chosen: Sequence[str], typed: str, names: Sequence[str]) -> "ClassChoices":
        """`typed` may be how one of the classes' `names` is shown."""
        name = next((own for own in names if label_text(own) == typed), typed)
        renames = {old: name if new in chosen else new for old, new in self.renames.items()}
        # The name maps to itself, since it may once have been merged into another.
        return ClassChoices(renames | dict.fromkeys([*chosen, name], name), self.left_out - {name})

    def unmerged(self) -> "ClassChoices":
        return replace(self, renames={})

    def leaving_out(self, names: Iterable[str]) -> "ClassChoices":
        return replace(self, left_out=frozenset(names))

    def apply(self, dataset: Dataset) -> "Classes":
        merged = merge_classes(without_parts(dataset), self.renames)
        return Classes(merged, leave_out(merged, self.left_out))


@dataclass(frozen=True)
class Classes:
    """A dataset with no categories has its attributes in their place, which can't be changed."""

    merged: Dataset
    kept: Dataset  # Without the classes that are left out.

    @property
    def editable(self) -> bool:
        return bool(self.merged.schema.categories)

    @property
    def names(self) -> tuple[str, ...]:
        return self.merged.schema.categories or self.merged.schema.attributes

    @property
    def counts(self) -> list[int]:
        return _counts(self.merged)

    @property
    def extremes(self) -> tuple[int, int]:
        """The sizes of the largest and the smallest class that is kept."""
        used = [count for count in _counts(self.kept) if count] or [1]
        return max(used), min(used)

    def rows_of(self, index: int) -> np.ndarray:
        merged = self.merged
        return np.flatnonzero(
            merged.categories == index if self.editable else merged.attributes[:, index] == 1
        )


def without_parts(dataset: Dataset) -> Dataset:
    """A sleeve or a pocket is no piece, so a model is neither taught it nor asked about it."""
    parts = {dataset.schema.categories[index] for index in np.unique(dataset.categories[dataset.is_part])}
    return leave_out(dataset, parts) if parts else dataset


def _counts(dataset: Dataset) -> list[int]:
    return list(class_counts(dataset).values()) or (dataset.attributes == 1).sum(axis=0).tolist()
