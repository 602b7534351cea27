"""A vector for each annotation of a dataset, for the audit and for training alike.

A box takes the vector of the piece that the model found there, which costs nothing. A photo's other
boxes share a second backbone pass or, with a model that finds no pieces, take one each. A row without a box
has its photo's vector. All of it is stored once.
"""

from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fashion_browser.arrays import chunks
from fashion_browser.datasets.dataset import Dataset
from fashion_browser.errors import PhotoError
from fashion_browser.garments import WHOLE_BOX, Box
from fashion_browser.imaging.colours import Colour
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
INSIDE, LEAST_FILL = 0.8, 0.08  # A box holds a piece that lies so far within it, and fills so much of it.
_AT_EDGE = 0.12  # Of a box's side.


class FoundPiece(NamedTuple):
    kind: str
    score: float
    box: Box  # In pixels.
    row: int | None  # The annotation that marks it.
    pooled: np.ndarray | None = None  # Its pooled vector; kept only where no annotation has it.
    category: str = ""  # The user's class that their model found it as.

    @property
    def name(self) -> str:
        return self.category or self.kind


Pieces = Mapping[int, Sequence[FoundPiece]]  # By photo.


class AnnotationFeatures:
    """The vectors of a dataset's rows. It starts with what is stored, and opens no photo until `collect`.

    `table` has a row for each of the dataset's; with `out`, its vectors are a mapped .npy file. Only the
    rows in the mask `by_box` get a vector for their box, and by default all do.
    """

    def __init__(
        self,
        dataset: Dataset,
        model: Model,
        store: FeatureStore,
        out: Path | None = None,
        by_box: np.ndarray | None = None,
    ) -> None:
        self.dataset, self._model, self._store = dataset, model, store
        self.table = FeatureTable(store.rows, model, [None] * len(dataset), out)
        self.pieces: dict[int, list[FoundPiece]] = {}  # By photo, once analysed, if the model finds pieces.
        boxed = dataset.has_box
        self._has_box_vector = boxed if by_box is None else boxed & by_box
        self._reads_pieces = model.finds_pieces and bool(boxed.any() or dataset.is_bare.all())
        self._load(range(len(dataset.photos)))

    @property
    def unready(self) -> np.ndarray:
        """The photos that lack a vector for some row."""
        return np.unique(self.dataset.photo_of[~self.table.ready])

    @property
    def waiting(self) -> np.ndarray:
        """The `unready` photos, without those that are known to be unreadable."""
        done = self.table.ready.copy()
        done[list(self.table.errors)] = True
        return np.unique(self.dataset.photo_of[~done])

    def collect(self, progress: Progress = no_progress, photos: Sequence[int] | None = None) -> FeatureTable:
        """Computes what is missing, for all photos or for these. Progress counts photos."""
        unready, total = self.unready, len(self.dataset.photos)
        wanted = unready.tolist() if photos is None else photos
        done = total - len(unready)
        progress(done, total)
        with closing(on_all_cores(self._compute, wanted)) as outcomes:
            for count, (photo, error) in enumerate(zip(wanted, outcomes, strict=True), 1):
                self._load([photo])
                rows = self.dataset.photo_rows[photo]
                for row in rows[~self.table.ready[rows]].tolist():
                    self.table.errors[row] = error or _("This file changed while it was read; try again.")
                progress(done + count, total)
        if isinstance(self.table.vectors, np.memmap):
            self.table.vectors.flush()
        return self.table

    def landmark_features(self, row: int) -> tuple[Features, Box] | None:
        """Returns the features whose heatmaps are of this row's garment, and their region in shares."""
        if not self._has_box_vector[row]:
            return self.table.features(row), WHOLE_BOX
        piece = self._matched_piece(row)
        return (piece.features, piece.crop) if piece else None

    def colours(self, row: int) -> tuple[Colour, ...]:
        """Returns the colours of an analysed row's garment. It reads them from the store."""
        if self._has_box_vector[row] and self._model.finds_pieces:
            return (self._matched_piece(row) or self._drawn_piece(row)).features.colours
        return self.table.features(row).main.colours

    def boxed_analysis(self, row: int) -> Analysis:
        """Returns the analysis of a box that matches none of the pieces found."""
        model, (width, height) = self._model, self.table.sizes[row].tolist()
        if not model.finds_pieces:
            return self._store.stored(model, [self.dataset.paths[row]], [self.dataset.box(row)]).analysis(0)
        features = replace(self.table.features(row), pieces=(self._drawn_piece(row),))
        return model.analyze_features(features, width, height, keep_kinds=True).pieces[0].analysis

    def _matched_piece(self, row: int) -> PieceFeatures | None:
        rows = [piece.row for piece in self.pieces.get(self.dataset.photo_of[row], ())]
        return self.table.features(row).pieces[rows.index(row)] if row in rows else None

    def _drawn_piece(self, row: int) -> PieceFeatures:
        key = self._key(int(self.table.content_hashes[row]), self.table.sizes[row].tolist(), row)
        return self._store.rows.pieces(self._model, [key])[key]

    def _load(self, photos: Sequence[int]) -> None:
        dataset, table = self.dataset, self.table
        for batch in chunks(photos, _BATCH):
            whole = self._store.stored(self._model, [dataset.photos[photo] for photo in batch])
            ready = np.flatnonzero(whole.ready).tolist()
            for position, pieces in zip(ready, self._found_pieces(whole, ready), strict=True):
                self._load_photo(batch[position], whole, position, pieces)
            for position, error in whole.errors.items():
                table.errors.update(dict.fromkeys(dataset.photo_rows[batch[position]].tolist(), error))

    def _found_pieces(self, whole: FeatureTable, positions: list[int]) -> list[list[PieceFeatures]]:
        """Returns these photos' stored pieces, each in its place, with the kind that it is shown as."""
        if not self._reads_pieces:
            return [[] for _position in positions]
        photos, found = [whole.features(position) for position in positions], []
        for photo, refined in zip(photos, self._model.refine_pieces(photos), strict=True):
            shown = {piece.box: piece for piece in refined.pieces}
            found.append([shown.get(piece.box, piece) for piece in photo.pieces])
        return found

    def _load_photo(
        self, photo: int, whole: FeatureTable, position: int, pieces: list[PieceFeatures]
    ) -> None:
        table, rows = self.table, self.dataset.photo_rows[photo].tolist()
        content_hash, size = int(whole.content_hashes[position]), whole.sizes[position].tolist()
        vectors = {row: whole.vectors[position] for row in rows if not self._has_box_vector[row]}
        if self._reads_pieces:
            matched, names, found = self._matched(photo, pieces, size), self._class_names(pieces), []
            for index, piece in enumerate(pieces):
                row, vector = matched.get(index), piece.features.vector
                pooled = vector[self._model.card.layout.pooled].copy() if row is None else None
                box = piece.box.scaled(*size)
                found.append(FoundPiece(piece.kind, piece.score, box, row, pooled, names[index]))
                if row is not None:
                    vectors.setdefault(row, vector)
            self.pieces[photo] = found
        vectors |= self._stored_boxes(content_hash, size, [row for row in rows if row not in vectors])
        table.sizes[rows] = size
        for row, vector in vectors.items():
            table.vectors[row], table.content_hashes[row], table.ready[row] = vector, content_hash, True
            table.errors.pop(row, None)

    def _class_names(self, pieces: Sequence[PieceFeatures]) -> list[str]:
        if not any(piece.has_class for piece in pieces):
            return [""] * len(pieces)
        vectors = np.array([piece.tag_vector for piece in pieces])
        scores = self._model.predict(vectors, [piece.kind for piece in pieces], pieces).categories
        names = self._model.schema.categories
        best = scores.argmax(axis=1)
        return [names[best[index]] if piece.has_class else "" for index, piece in enumerate(pieces)]

    def _matched(self, photo: int, pieces: Sequence[PieceFeatures], size: Sequence[int]) -> dict[int, int]:
        boxes = self.dataset.boxes_by_row(self.dataset.photo_rows[photo])
        return match_boxes(boxes, [piece.box.scaled(*size) for piece in pieces])

    def _stored_boxes(self, content_hash: int, size: Sequence[int], rows: list[int]) -> dict[int, np.ndarray]:
        model, stored = self._model, self._store.rows
        if model.finds_pieces:
            keys = {row: self._key(content_hash, size, row) for row in rows}
            pieces = stored.pieces(model, keys.values()) if keys else {}
            return {row: pieces[key].features.vector for row, key in keys.items() if key in pieces}
        crops = {row: stored.get(model, content_hash, self.dataset.box(row)) for row in rows}
        return {row: crop.features.vector for row, crop in crops.items() if crop}

    def _key(self, content_hash: int, size: Sequence[int], row: int) -> int:
        shares = self.dataset.boxes[row] / np.tile(size, 2)
        return drawn_key(self._model, content_hash, PieceRef("", Box(*shares.tolist())))

    def _compute(self, photo: int) -> str | None:
        """Computes and stores what a photo's rows lack, on a worker thread. Returns why not, if it fails."""
        model, store, path = self._model, self._store, self.dataset.photos[photo]
        content_hash, stored, error = store.read(model, path)
        if stored is None:
            return reason_for(str(error))
        size, matched = stored[1:], self._matched(photo, stored.features.pieces, stored[1:]).values()
        rows = self.dataset.photo_rows[photo].tolist()
        rows = [row for row in rows if self._has_box_vector[row] and row not in matched]
        known = self._stored_boxes(content_hash, size, rows)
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
        if store.content_hash(path) == content_hash:
            keys = [self._key(content_hash, size, row) for row in boxes]
            store.rows.put_drawn(model, content_hash, dict(zip(keys, pieces, strict=True)))
        return None


def match_boxes(boxes: dict[int, Box], pieces: Sequence[Box]) -> dict[int, int]:
    """Returns the row whose box marks each piece, by the piece's index. The closest pairs go first.

    Labels play no part, so that a wrong one can't choose a piece that vouches for it.
    """
    overlaps = [(box.iou(piece), row, i) for row, box in boxes.items() for i, piece in enumerate(pieces)]
    rows: dict[int, int] = {}
    for overlap, row, index in sorted(overlaps, key=lambda pair: -pair[0]):
        is_free = overlap > 0 and index not in rows and row not in rows.values()
        if is_free and (overlap >= SAME_PIECE or _lies_in_a_corner(pieces[index], boxes[row])):
            rows[index] = row
    return rows


def _lies_in_a_corner(piece: Box, box: Box) -> bool:
    """Returns whether a box holds a piece that reaches two of its sides, as a bag below its strap does."""
    if piece.share_inside(box) < INSIDE or piece.area < LEAST_FILL * box.area:
        return False
    return int((side_gaps(piece, box) <= _AT_EDGE).sum()) >= 2


def side_gaps(piece: Box, box: Box) -> np.ndarray:
    """Returns the gap between a piece and each side of a box, in shares of the box. Overhang is negative."""
    return np.subtract(box, piece) * (-1, -1, 1, 1) / np.tile((box.width, box.height), 2).clip(1)
