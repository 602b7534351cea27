"""Reads the stored vectors of a library's photos and their pieces, as one model has them."""

from collections.abc import Sequence

import numpy as np

from fashion_browser.inference.model import Model
from fashion_browser.library.listing.pieces import Pieces
from fashion_browser.library.records import PieceRecord
from fashion_browser.library.stores import Stores
from fashion_browser.library.teaching.sample import Sample, weighted


class Vectors:
    def __init__(self, stores: Stores, pieces: Pieces, model: Model) -> None:
        self._stores, self.model, self._table = stores, model, pieces.table()
        self._order = np.argsort(self._table.photos, kind="stable")
        self._owners = self._table.photos[self._order]
        self.contents = stores.snapshots.analysed(stores.snapshots.current(), model)
        self.photos = np.intersect1d(self._owners, np.flatnonzero(self.contents))

    def among(self, ids: Sequence[int] | np.ndarray) -> np.ndarray:
        """Those that can be read, in order."""
        return np.intersect1d(self.photos, np.asarray(ids, np.int64))

    def read(self, photos: np.ndarray) -> Sample:
        layout, (rows, owners) = self.model.card.layout, self._rows(photos)
        wholes = self._stores.features.rows.vectors(self.model, self.contents[photos])
        pieces = weighted(layout, self._table.stored(rows), self._table.kinds[rows])
        return Sample(weighted(layout, wholes), pieces, owners)

    def pieces(self, photo: int) -> list[PieceRecord | None]:
        """One for each of its rows."""
        return self._table.records(self._rows(np.array([photo]))[0])

    def _rows(self, photos: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        starts, ends = np.searchsorted(self._owners, [photos, photos + 1])
        owners = np.repeat(np.arange(len(photos)), ends - starts)
        within = np.arange(len(owners)) - np.searchsorted(owners, owners)
        return self._order[starts[owners] + within], owners
