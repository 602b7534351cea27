"""A vector for each annotation of a dataset, for the audit and for training alike.

A box takes the vector of the piece that the model found there, which costs nothing. Any other box takes a
backbone pass of its own, and a row without a box has its photo's vector. All of it is stored once.
"""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fashion_browser.datasets.dataset import Dataset
from fashion_browser.garments import Box
from fashion_browser.inference.features import Features
from fashion_browser.inference.model import Model
from fashion_browser.library.features.store import FeatureStore
from fashion_browser.library.features.table import FeatureTable
from fashion_browser.progress import Progress, no_progress

SAME_PIECE = 0.5  # The IoU from which a box and a piece mark one garment.
_BATCH = 256


class FoundPiece(NamedTuple):
    kind: str
    score: float
    box: Box  # In pixels.
    row: int | None  # The annotation that marks it.
    pooled: np.ndarray | None = None  # Its look; kept only where no annotation has it.


class AnnotationFeatures:
    """Starts with what is stored, and opens no photo until `collect`.

    `table` has a row for each of the dataset's; with `out`, its vectors are a mapped .npy file. Only the
    rows in the mask `own` get a vector for their box, and by default all do.
    """

    def __init__(
        self,
        dataset: Dataset,
        model: Model,
        store: FeatureStore,
        out: Path | None = None,
        own: np.ndarray | None = None,
    ) -> None:
        self.dataset, self._model, self._store = dataset, model, store
        self.table = FeatureTable(store.rows, model, [None] * len(dataset), out)
        self.pieces: dict[int, list[FoundPiece]] = {}  # By photo, once analysed, if the model finds pieces.
        boxed = ~np.isnan(dataset.boxes).any(axis=1)
        self._own = boxed if own is None else boxed & own
        self._reads_pieces = model.has_pieces and bool(boxed.any() or dataset.bare.all())
        self._fill(range(len(dataset.photos)), lambda done: partial(store.stored, model))

    @property
    def waiting(self) -> np.ndarray:
        """The photos that `collect` would have to open."""
        done = self.table.ready.copy()
        done[list(self.table.errors)] = True
        return np.unique(self.dataset.photo_of[~done])

    def collect(self, progress: Progress = no_progress, photos: Sequence[int] | None = None) -> FeatureTable:
        """Computes what is missing, for all photos or for these. Progress counts photos."""
        total = len(self.dataset.photos)
        wanted = np.unique(self.dataset.photo_of[~self.table.ready]).tolist() if photos is None else photos
        before = total - (len(wanted) if photos is None else len(self.waiting))

        def fetch(done: int) -> Callable[..., FeatureTable]:
            return partial(
                self._store.collect, self._model, progress=lambda *_: progress(before + done, total)
            )

        self._fill(wanted, fetch, _BATCH // 16)
        progress(before + len(wanted), total)
        if isinstance(self.table.vectors, np.memmap):
            self.table.vectors.flush()
        return self.table

    def landmarks_seen(self, row: int) -> tuple[Features, Box] | None:
        """The features whose heatmaps are about this annotation's garment, and their region in shares."""
        if not self._own[row]:
            return self.table.features(row), Box(0, 0, 1, 1)
        rows = [piece.row for piece in self.pieces.get(self.dataset.photo_of[row], ())]
        piece = self.table.features(row).pieces[rows.index(row)] if row in rows else None
        return piece and (piece.features, piece.region)

    def _fill(
        self, photos: Sequence[int], fetch: Callable[[int], Callable[..., FeatureTable]], size: int = _BATCH
    ) -> None:
        dataset, table = self.dataset, self.table
        for start in range(0, len(photos), size):
            batch, cropped = photos[start : start + size], []
            whole = fetch(start)([dataset.photos[photo] for photo in batch])
            for at, photo in enumerate(batch):
                if whole.ready[at]:
                    cropped += self._fill_from_photo(photo, whole, at)
                elif at in whole.errors:
                    table.errors.update(dict.fromkeys(dataset.photo_rows[photo].tolist(), whole.errors[at]))
            crops = fetch(start)([dataset.paths[row] for row in cropped], dataset.boxes[cropped])
            for at in np.flatnonzero(crops.ready):
                table.fill(cropped[at], crops.contents[at], crops.vectors[at], *crops.sizes[at])
            table.errors.update({cropped[at]: error for at, error in crops.errors.items()})

    def _fill_from_photo(self, photo: int, whole: FeatureTable, at: int) -> list[int]:
        """Gives the rows that need a pass of their own."""
        rows, size = self.dataset.photo_rows[photo].tolist(), whole.sizes[at].tolist()
        vectors = {row: whole.vectors[at] for row in rows if not self._own[row]}
        if self._reads_pieces:
            pieces, self.pieces[photo] = whole.features(at).pieces, []
            boxes = [piece.box.scaled(*size) for piece in pieces]
            marked = paired({row: box for row in rows if (box := self.dataset.box(row))}, boxes)
            for place, piece in enumerate(pieces):
                row, vector = marked.get(place), piece.features.vector
                pooled = vector[self._model.card.layout.pooled].copy() if row is None else None
                self.pieces[photo].append(FoundPiece(piece.kind, piece.score, boxes[place], row, pooled))
                if row is not None:
                    vectors.setdefault(row, vector)
        self.table.sizes[rows] = size
        for row, vector in vectors.items():
            self.table.fill(row, whole.contents[at], vector, *size)
        return [row for row in rows if row not in vectors]


def paired(boxes: dict[int, Box], pieces: Sequence[Box]) -> dict[int, int]:
    """For each piece's place, the row whose box marks it. The closest pairs are taken first."""
    overlaps = [
        (box.iou(piece), row, place) for row, box in boxes.items() for place, piece in enumerate(pieces)
    ]
    rows: dict[int, int] = {}
    for overlap, row, place in sorted(overlaps, key=lambda each: -each[0]):
        if overlap >= SAME_PIECE and place not in rows and row not in rows.values():
            rows[place] = row
    return rows


def has_several_boxes(dataset: Dataset) -> bool:
    """True where some photo has more than one box, so that a photo's vector can't stand for a row."""
    return bool(np.bincount(dataset.photo_of[~np.isnan(dataset.boxes[:, 0])]).max(initial=0) > 1)
