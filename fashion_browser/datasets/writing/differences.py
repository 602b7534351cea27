"""Where two datasets differ that have the same photos and the same schema."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fashion_browser.datasets.dataset import Dataset, Keypoints
from fashion_browser.datasets.outline import Outline

_TOLERANCE = 0.011  # Coordinates are written to a hundredth of a pixel.


@dataclass(frozen=True, eq=False)
class Differences:
    """Each array has a flag for each row."""

    categories: np.ndarray
    groups: list[np.ndarray]  # In the schema's order.
    boxes: np.ndarray
    outlines: np.ndarray
    points: np.ndarray  # (n, 8)
    visibility: np.ndarray  # (n, 8)
    keypoints: np.ndarray
    model_labelled: np.ndarray
    splits: np.ndarray
    items: np.ndarray
    columns: dict[str, np.ndarray]

    @classmethod
    def between(cls, old: Dataset, new: Dataset) -> "Differences":
        blank, spans = [""] * len(new), zip(new.schema.groups, new.schema.group_columns, strict=True)
        groups = {
            g.name: (old.attributes[:, span] != new.attributes[:, span]).any(axis=1) for g, span in spans
        }
        for row, (before, after) in enumerate(zip(old.rare_tags, new.rare_tags, strict=True)):
            for group, _ in set(after) - set(before) if after else ():
                groups[group][row] = True
        return cls(
            categories=old.categories != new.categories,
            groups=list(groups.values()),
            boxes=_moved(old.boxes, new.boxes),
            outlines=np.array(list(map(_redrawn, old.outlines, new.outlines)), bool),
            points=_moved(old.landmarks, new.landmarks),
            visibility=old.visibility != new.visibility,
            keypoints=np.array(list(map(_other_keypoints, old.keypoints, new.keypoints)), bool),
            model_labelled=old.model_labelled != new.model_labelled,
            splits=_reworded(old.splits, new.splits),
            items=_reworded(old.items, new.items),
            columns={
                name: _reworded(old.columns.get(name, blank), new.columns[name]) for name in new.columns
            },
        )

    @cached_property
    def attributes(self) -> np.ndarray:
        return np.any([np.zeros_like(self.boxes), *self.groups], axis=0)

    @cached_property
    def landmarks(self) -> np.ndarray:
        return (self.points | self.visibility).any(axis=1)

    @cached_property
    def labels(self) -> np.ndarray:
        """Anything that belongs to the annotation rather than to its photo."""
        shapes = self.boxes | self.outlines | self.landmarks | self.keypoints
        return self.categories | self.attributes | shapes | self.model_labelled


def _moved(old: np.ndarray, new: np.ndarray) -> np.ndarray:
    return ~np.isclose(old, new, rtol=0, atol=_TOLERANCE, equal_nan=True).all(axis=-1)


def _redrawn(old: Outline | None, new: Outline | None) -> bool:
    return old is not new and not (old and old.same_as(new, _TOLERANCE))


def _other_keypoints(old: Keypoints | None, new: Keypoints | None) -> bool:
    if old is None or new is None:
        return old is not new
    before, after = ({n: point for n, point in zip(*each, strict=True) if point[2]} for each in (old, new))
    return before.keys() != after.keys() or bool(
        _moved(np.array([before[n] for n in after]), np.array([*after.values()])).any()
    )


def _reworded(old: Sequence[str], new: Sequence[str]) -> np.ndarray:
    return np.array([before.strip() != after.strip() for before, after in zip(old, new, strict=True)], bool)
