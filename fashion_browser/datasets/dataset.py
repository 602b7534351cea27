"""The one type that every label format is read into."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from fashion_browser.datasets.options import ReadOptions
from fashion_browser.garments import LANDMARKS, Box, LabelSchema, Visibility

UNKNOWN = -1
SPLITS = ("train", "val", "test")


@dataclass(frozen=True)
class Problem:
    """A row that was skipped, or read only in part."""

    file: Path
    line: int | None
    cause: str

    def __str__(self) -> str:
        return f"{self.file.name}{f', line {self.line}' if self.line else ''}: {self.cause}"


@dataclass(frozen=True, eq=False)
class Dataset:
    """One row a photo, stored by column so that 300,000 photos with 1,000 attributes fit in memory.

    Coordinates are pixels of the upright photo.
    """

    name: str
    schema: LabelSchema
    paths: list[Path]  # Absolute.
    categories: np.ndarray  # (n,) int32 into schema.categories, or UNKNOWN.
    attributes: np.ndarray  # (n, attributes) int8: 1, 0 or UNKNOWN.
    boxes: np.ndarray  # (n, 4) float32, NaN where there is none.
    landmarks: np.ndarray  # (n, 8, 2) float32, NaN where there is none.
    visibility: np.ndarray  # (n, 8) int8 of Visibility.
    splits: list[str]  # One of SPLITS, "query", "gallery", or "" where none is given.
    items: list[str]  # Equal for photos of one item; "" where none is given.
    columns: dict[str, list[str]] = field(default_factory=dict)  # The source's other columns.
    source: Path | None = None
    format: str = ""
    terms: str = ""  # Limits on use that a model trained on it inherits.
    problems: tuple[Problem, ...] = ()
    notes: tuple[str, ...] = ()  # What was assumed while reading, in sentences for the user.
    options: ReadOptions = field(default_factory=ReadOptions)  # As read, with every guess filled in.
    records: np.ndarray | None = None  # (n, 2): each row's file and record in the source, for export.

    @classmethod
    def unlabelled(cls, name: str, schema: LabelSchema, paths: Sequence[Path]) -> "Dataset":
        """Every label unknown, for the caller to fill in."""
        count = len(paths)
        return cls(
            name=name,
            schema=schema,
            paths=list(paths),
            categories=np.full(count, UNKNOWN, np.int32),
            attributes=np.full((count, len(schema.attributes)), UNKNOWN, np.int8),
            boxes=np.full((count, 4), np.nan, np.float32),
            landmarks=np.full((count, len(LANDMARKS), 2), np.nan, np.float32),
            visibility=np.full((count, len(LANDMARKS)), Visibility.UNKNOWN, np.int8),
            splits=[""] * count,
            items=[""] * count,
        )

    def __len__(self) -> int:
        return len(self.paths)

    @property
    def has_landmarks(self) -> bool:
        return bool((self.visibility > Visibility.ABSENT).any())

    def box(self, row: int) -> Box | None:
        return None if np.isnan(self.boxes[row]).any() else Box(*self.boxes[row].tolist())

    def rows_in(self, split: str) -> np.ndarray:
        return np.flatnonzero([name == split for name in self.splits])

    def take(self, rows: Sequence[int] | np.ndarray) -> "Dataset":
        chosen = np.asarray(rows, np.intp)
        return replace(
            self,
            paths=[self.paths[row] for row in chosen],
            categories=self.categories[chosen],
            attributes=self.attributes[chosen],
            boxes=self.boxes[chosen],
            landmarks=self.landmarks[chosen],
            visibility=self.visibility[chosen],
            splits=[self.splits[row] for row in chosen],
            items=[self.items[row] for row in chosen],
            columns={name: [values[row] for row in chosen] for name, values in self.columns.items()},
            records=None if self.records is None else self.records[chosen],
        )
