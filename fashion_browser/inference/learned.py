"""Which photos a model learned from, by their content, so that none of them is scored as new."""

from collections.abc import Sequence
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fashion_browser.datasets.dataset import Dataset
from fashion_browser.files import content_hash, sha256_of
from fashion_browser.inference.card import LEARNED_FILE, ModelCard, damaged


class LearnedPhotos(NamedTuple):
    """The first 64 bits of each photo's content hash."""

    train: np.ndarray
    val: np.ndarray  # These chose its epoch and its thresholds.

    @classmethod
    def of(cls, dataset: Dataset) -> "LearnedPhotos":
        sides = (contents([dataset.paths[row] for row in dataset.rows_in(split)]) for split in cls._fields)
        return cls(*(np.unique(side[side != 0]) for side in sides))

    @classmethod
    def read(cls, folder: Path, card: ModelCard) -> "LearnedPhotos | None":
        """None for a model that kept no such record."""
        if LEARNED_FILE not in card.files:
            return None
        path = folder / LEARNED_FILE
        if not (path.is_file() and sha256_of(path) == card.files[LEARNED_FILE]):
            raise damaged(folder, LEARNED_FILE)
        with np.load(path, allow_pickle=False) as file:
            return cls(file["train"], file["val"])

    def pack(self) -> bytes:
        buffer = BytesIO()
        np.savez(buffer, allow_pickle=False, train=self.train, val=self.val)
        return buffer.getvalue()

    def splits(self, paths: Sequence[Path]) -> np.ndarray:
        """For each photo "train", "val", or "" where the model has never seen it."""
        own = contents(paths)
        return np.select([np.isin(own, self.train), np.isin(own, self.val)], ["train", "val"], "")


def contents(paths: Sequence[Path]) -> np.ndarray:
    """0 for a file that can't be read."""
    hashes = {path: _short_hash(path) for path in set(paths)}
    return np.array([hashes[path] for path in paths], np.uint64)


def _short_hash(path: Path) -> int:
    try:
        return int(content_hash(path)[:16], 16) if path.is_file() else 0
    except OSError:
        return 0
