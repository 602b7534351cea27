"""A vector for each annotation of a dataset, for the audit and for training alike.

A box takes the vector of the piece that the model found there, which costs nothing. A photo's other
boxes share a second backbone pass or, with a model that finds no pieces, take one each. A row without a box
has its photo's vector. All of it is stored once.
"""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fashion_browser.datasets.dataset import Dataset
from fashion_browser.errors import PhotoError
from fashion_browser.garments import Box
from fashion_browser.imaging.decode import load_for_analysis
from fashion_browser.imaging.formats import reason_for
from fashion_browser.inference.analysis import Analysis
from fashion_browser.inference.features import Features, PieceFeatures
from fashion_browser.inference.model import Model
from fashion_browser.library.features.store import FeatureStore, FeatureTable
from fashion_browser.library.records import PieceRef
from fashion_browser.library.storage.feature_rows import drawn_key
from fashion_browser.progress import Progress, no_progress
from fashion_browser.translation import _
from fashion_browser.workers import on_all_cores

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
        self._reads_pieces = model.finds_pieces and bool(boxed.any() or dataset.bare.all())
        self._load(range(len(dataset.photos)))

    @property
    def waiting(self) -> np.ndarray:
        """The photos that `collect` would have to open."""
        done = self.table.ready.copy()
        done[list(self.table.errors)] = True
        return np.unique(self.dataset.photo_of[~done])

    def collect(self, progress: Progress = no_progress, photos: Sequence[int] | None = None) -> FeatureTable:
        """Computes what is missing, for all photos or for these. Progress counts photos."""
        total, rows_of = len(self.dataset.photos), self.dataset.photo_rows
        unready = np.unique(self.dataset.photo_of[~self.table.ready])
        wanted, done = unready.tolist() if photos is None else photos, total - len(unready)
        progress(done, total)
        with closing(on_all_cores(self._compute, wanted)) as outcomes:
            for count, (photo, error) in enumerate(zip(wanted, outcomes, strict=True), 1):
                self._load([photo])
                for row in rows_of[photo][~self.table.ready[rows_of[photo]]].tolist():
                    self.table.errors[row] = error or _("This file changed while it was read; try again.")
                progress(done + count, total)
        if isinstance(self.table.vectors, np.memmap):
            self.table.vectors.flush()
        return self.table

    def landmarks_seen(self, row: int) -> tuple[Features, Box] | None:
        """The features whose heatmaps are about this annotation's garment, and their region in shares."""
        if not self._own[row]:
            return self.table.features(row), Box(0, 0, 1, 1)
        rows = [piece.row for piece in self.pieces.get(self.dataset.photo_of[row], ())]
        piece = self.table.features(row).pieces[rows.index(row)] if row in rows else None
        return (piece.features, piece.region) if piece else None

    def boxed_analysis(self, row: int) -> Analysis:
        """For a box that marks none of the pieces found."""
        model, content, size = (
            self._model,
            int(self.table.content_hashes[row]),
            self.table.sizes[row].tolist(),
        )
        if not model.finds_pieces:
            return self._store.stored(model, [self.dataset.paths[row]], [self.dataset.box(row)]).analysis(0)
        drawn = self._store.rows.drawn(model, [self._key(content, size, row)])
        features = replace(self.table.features(row), pieces=tuple(drawn.values()))
        return model.describe(features, size[0], size[1]).pieces[0].analysis

    def _load(self, photos: Sequence[int]) -> None:
        dataset, table = self.dataset, self.table
        for start in range(0, len(photos), _BATCH):
            batch = photos[start : start + _BATCH]
            whole = self._store.stored(self._model, [dataset.photos[photo] for photo in batch])
            for at, photo in enumerate(batch):
                if whole.ready[at]:
                    self._load_photo(photo, whole, at)
                elif at in whole.errors:
                    table.errors.update(dict.fromkeys(dataset.photo_rows[photo].tolist(), whole.errors[at]))

    def _load_photo(self, photo: int, whole: FeatureTable, at: int) -> None:
        table, rows = self.table, self.dataset.photo_rows[photo].tolist()
        content, size = int(whole.content_hashes[at]), whole.sizes[at].tolist()
        vectors = {row: whole.vectors[at] for row in rows if not self._own[row]}
        if self._reads_pieces:
            pieces, found = whole.features(at).pieces, []
            marked = self._marked(photo, pieces, size)
            for place, piece in enumerate(pieces):
                row, vector = marked.get(place), piece.features.vector
                pooled = vector[self._model.card.layout.pooled].copy() if row is None else None
                found.append(FoundPiece(piece.kind, piece.score, piece.box.scaled(*size), row, pooled))
                if row is not None:
                    vectors.setdefault(row, vector)
            self.pieces[photo] = found
        vectors |= self._stored_boxes(content, size, [row for row in rows if row not in vectors])
        table.sizes[rows] = size
        for row, vector in vectors.items():
            table.vectors[row], table.content_hashes[row], table.ready[row] = vector, content, True
            table.errors.pop(row, None)

    def _marked(self, photo: int, pieces: Sequence[PieceFeatures], size: Sequence[int]) -> dict[int, int]:
        boxes = {
            row: box for row in self.dataset.photo_rows[photo].tolist() if (box := self.dataset.box(row))
        }
        return match_pieces(boxes, [piece.box.scaled(*size) for piece in pieces])

    def _stored_boxes(self, content: int, size: Sequence[int], rows: list[int]) -> dict[int, np.ndarray]:
        model, stored = self._model, self._store.rows
        if model.finds_pieces:
            keys = {row: self._key(content, size, row) for row in rows}
            pieces = stored.drawn(model, keys.values()) if keys else {}
            return {row: pieces[key].features.vector for row, key in keys.items() if key in pieces}
        crops = {row: stored.get(model, content, self.dataset.box(row)) for row in rows}
        return {row: crop.features.vector for row, crop in crops.items() if crop}

    def _key(self, content: int, size: Sequence[int], row: int) -> int:
        shares = self.dataset.boxes[row] / np.tile(size, 2)
        return drawn_key(self._model, content, PieceRef("", Box(*shares.tolist())))

    def _compute(self, photo: int) -> str | None:
        """Stores what the photo's rows lack, on a thread of its own. Gives the reason where it can't."""
        model, store, path = self._model, self._store, self.dataset.photos[photo]
        content, stored, error = store.read(model, path)
        if stored is None:
            return reason_for(str(error))
        size, marked = stored[1:], self._marked(photo, stored.features.pieces, stored[1:]).values()
        rows = [
            row for row in self.dataset.photo_rows[photo].tolist() if self._own[row] and row not in marked
        ]
        known = self._stored_boxes(content, size, rows)
        boxes = {row: self.dataset.box(row) for row in rows if row not in known}
        if not (model.finds_pieces and boxes):
            errors = [store.read(model, path, box).error for box in boxes.values()]
            return next((reason_for(error) for error in errors if error), None)
        try:
            store.priority.wait_for_urgent()
            wanted = [(None, box) for box in boxes.values()]
            pieces = model.extract_pieces(load_for_analysis(path), wanted, background=True)
        except PhotoError as problem:
            return str(problem)
        if store.content_hash(path) == content:
            keys = [self._key(content, size, row) for row in boxes]
            store.rows.put_drawn(model, content, dict(zip(keys, pieces, strict=True)))
        return None


def match_pieces(boxes: dict[int, Box], pieces: Sequence[Box]) -> dict[int, int]:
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
