"""Where two datasets differ that have the same photos and the same schema."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fashion_browser.datasets.dataset import Dataset

_TOLERANCE = 0.011  # Coordinates are written to a hundredth of a pixel.


@dataclass(frozen=True, eq=False)
class Differences:
    """Each array has a flag for each row."""

    categories: np.ndarray
    groups: list[np.ndarray]  # In the schema's order.
    boxes: np.ndarray
    points: np.ndarray  # (n, 8)
    visibility: np.ndarray  # (n, 8)
    splits: np.ndarray
    items: np.ndarray
    columns: dict[str, np.ndarray]

    @classmethod
    def between(cls, old: Dataset, new: Dataset) -> "Differences":
        blank = [""] * len(new)
        return cls(
            categories=old.categories != new.categories,
            groups=[
                (old.attributes[:, c] != new.attributes[:, c]).any(axis=1) for c in new.schema.group_columns
            ],
            boxes=_moved(old.boxes, new.boxes),
            points=_moved(old.landmarks, new.landmarks),
            visibility=old.visibility != new.visibility,
            splits=_reworded(old.splits, new.splits),
            items=_reworded(old.items, new.items),
            columns={
                name: _reworded(old.columns.get(name, blank), new.columns[name]) for name in new.columns
            },
        )

    @property
    def attributes(self) -> np.ndarray:
        return np.any([np.zeros_like(self.boxes), *self.groups], axis=0)

    @property
    def landmarks(self) -> np.ndarray:
        return (self.points | self.visibility).any(axis=1)


def _moved(old: np.ndarray, new: np.ndarray) -> np.ndarray:
    return ~np.isclose(old, new, rtol=0, atol=_TOLERANCE, equal_nan=True).all(axis=-1)


def _reworded(old: Sequence[str], new: Sequence[str]) -> np.ndarray:
    return np.array([before.strip() != after.strip() for before, after in zip(old, new, strict=True)], bool)
