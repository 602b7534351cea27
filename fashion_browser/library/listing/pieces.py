"""The library's pieces: a page of them to show, or all of them as a table."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from fashion_browser.inference.model import Model
from fashion_browser.inference.spaces import LOOK, PIECE
from fashion_browser.library.listing.galleries import Galleries, Gallery
from fashion_browser.library.listing.snapshots import Snapshots
from fashion_browser.library.query import NO_FILTERS, Filters
from fashion_browser.library.records import PieceRecord
from fashion_browser.library.storage.database import Ids, chunks
from fashion_browser.library.storage.paths import as_path
from fashion_browser.library.storage.photos.labels import CATEGORY, TAG, Label, Labels
from fashion_browser.library.storage.photos.piece_rows import shown_pieces

_READ_AT_ONCE = 2048


class Pieces:
    """As a person has corrected them. For masks, landmarks and scores, analyze the photo."""

    def __init__(self, snapshots: Snapshots, model: Callable[[], Model]) -> None:
        self._snapshots, self._model = snapshots, model

    def of(self, photos: Ids) -> list[list[PieceRecord]]:
        """Each photo's, most prominent first."""
        return [list(own.values()) for own in self.by_id(photos)]

    def matching(self, photos: Ids, filters: Filters) -> list[PieceRecord | None]:
        """For each photo, its first piece that passes the filters."""
        passing = self._snapshots.filtering().passing(filters).pieces
        return [
            next((record for piece, record in own.items() if piece < len(passing) and passing[piece]), None)
            for own in self.by_id(photos)
        ]

    def records(self, photos: Ids, pieces: Ids) -> list[PieceRecord | None]:
        """Of each photo, the piece with that id; None for id 0."""
        if not np.any(pieces):
            return [None] * len(photos)
        return [own.get(int(piece)) for own, piece in zip(self.by_id(photos), pieces, strict=True)]

    def table(self, filters: Filters = NO_FILTERS) -> "PieceTable":
        filtering = self._snapshots.filtering()
        galleries, passing = (
            self._snapshots.galleries(filtering.snapshot, self._model()),
            filtering.passing(filters),
        )
        pieces = np.flatnonzero(passing.pieces & (galleries.pieces.keys != 0))
        pieces = pieces[
            np.lexsort((~galleries.pieces.columns["main"][pieces], galleries.pieces.photos[pieces]))
        ]
        return PieceTable(
            self, galleries, pieces, np.flatnonzero(passing.photos & (galleries.pieceless.keys != 0))
        )

    def by_id(self, photos: Ids) -> list[dict[int, PieceRecord]]:
        with self._snapshots.catalog.database.reading() as connection:
            labels = Labels(connection)
            rows = shown_pieces(connection, labels, photos)
        categories = {number: name for number, (facet, name) in labels.by_id.items() if facet == CATEGORY}
        return [
            {
                row.id: PieceRecord(
                    row.photo, *row.piece, next(filter(None, map(categories.get, row.labels)), None)
                )
                for row in rows.get(int(photo), ())
            }
            for photo in photos
        ]


@dataclass(frozen=True, eq=False)
class PieceTable:
    """A row for each piece, and then one for each analysed photo that has none."""

    _pieces: Pieces
    _galleries: Galleries
    _piece_ids: np.ndarray
    _whole_ids: np.ndarray

    def __len__(self) -> int:
        return len(self._piece_ids) + len(self._whole_ids)

    @cached_property
    def photos(self) -> np.ndarray:
        return self._joined(lambda gallery: gallery.photos).astype(np.int64)

    @cached_property
    def kinds(self) -> np.ndarray:
        """Places in PIECE_KINDS; -1 for a whole photo."""
        return np.append(
            self._galleries.pieces.columns["kind"][self._piece_ids], np.full(len(self._whole_ids), -1)
        )

    @cached_property
    def keys(self) -> np.ndarray:
        """The same in every run, and for every copy of a photo."""
        return self._joined(lambda gallery: gallery.keys)

    @cached_property
    def palettes(self) -> np.ndarray:
        """As `swatches` packs them."""
        return self._joined(lambda gallery: gallery.columns["palette"])

    @cached_property
    def taken(self) -> np.ndarray:
        """In seconds; 0 where it isn't known."""
        return self._galleries.snapshot.columns["taken"][self.photos]

    def folders(self) -> tuple[list[Path], np.ndarray]:
        """With each row's place among them."""
        snapshot = self._galleries.snapshot
        folders, places = np.unique(snapshot.columns["folder"][self.photos], return_inverse=True)
        return [as_path(snapshot.folder_tree.paths[folder]) for folder in folders.tolist()], places

    def labels(self) -> dict[Label, np.ndarray]:
        """A flag a row for each category, attribute and colour."""
        return {
            label: self._joined(lambda gallery, number=number: gallery.columns.showing([number]))  # type: ignore[misc]
            for number, label in self._galleries.snapshot.in_use.items()
            if label.kind != TAG
        }

    def stored(self, rows: Ids) -> np.ndarray:
        rows = np.asarray(rows, np.int64)
        stored, whole = (
            np.zeros((len(rows), self._galleries.model.card.layout.size), np.float16),
            self.kinds[rows] < 0,
        )
        stored[~whole] = self._galleries.pieces.read(self._piece_ids[rows[~whole]])
        stored[whole] = self._galleries.pieceless.read(self.photos[rows[whole]])
        return stored

    def vectors(self, rows: Ids | None = None) -> np.ndarray:
        """Unit vectors, whose inner products are what a search scores."""
        model, rows = self._galleries.model, np.arange(len(self)) if rows is None else rows
        space = PIECE if model.has_pieces else LOOK
        batches = [model.spaces.vectors(space, self.stored(batch)) for batch in chunks(rows, _READ_AT_ONCE)]
        return np.concatenate([np.zeros((0, model.spaces.sizes[space]), np.float32), *batches])

    def records(self, rows: Ids) -> list[PieceRecord | None]:
        pieces = np.pad(self._piece_ids, (0, len(self._whole_ids)))
        return self._pieces.records(self.photos[list(rows)], pieces[list(rows)])

    def _joined(self, values: Callable[[Gallery], np.ndarray]) -> np.ndarray:
        galleries = self._galleries
        return np.append(
            values(galleries.pieces)[self._piece_ids], values(galleries.pieceless)[self._whole_ids]
        )
