"""What one model can search: the pieces that it found, and the photos as wholes."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from fashion_browser.inference.model import Model
from fashion_browser.library.listing.columns import Columns
from fashion_browser.library.listing.snapshot import Snapshot
from fashion_browser.library.storage.features.feature_rows import FeatureRows
from fashion_browser.library.storage.photos.piece_rows import version_of


@dataclass(frozen=True, eq=False)
class Gallery:
    """Its arrays are indexed by id."""

    name: str
    columns: Columns
    photos: np.ndarray
    keys: np.ndarray  # Each names a stored vector; 0 where this model has none.
    read: Callable[[np.ndarray], np.ndarray]  # From ids, stored vectors; zeros where one turns out damaged.


@dataclass(frozen=True, eq=False)
class Galleries:
    """Nothing in it refers back to it, or an outdated snapshot would wait for the garbage collector."""

    snapshot: Snapshot
    model: Model
    rows: FeatureRows
    contents: np.ndarray  # By photo; 0 where this model has no features.
    remembered: dict[Hashable, Any] = field(default_factory=dict)  # By searches.

    @cached_property
    def pieces(self) -> Gallery:
        columns, owners = self.snapshot.pieces, self.snapshot.pieces["photo"]
        keys = columns["key"] * self.with_pieces[owners]
        rows, model, contents = self.rows, self.model, self.contents

        def read(ids: np.ndarray) -> np.ndarray:
            return rows.piece_vectors(model, keys[ids], contents[owners[ids]])

        return Gallery("pieces", columns, owners, keys, read)

    @cached_property
    def photos(self) -> Gallery:
        return self._wholes("photos", self.contents)

    @cached_property
    def pieceless(self) -> Gallery:
        """Photos with nothing to wear, and those yet to gain pieces: each is searched as if it were one."""
        return (
            self._wholes("pieceless", self.contents * ~self.with_pieces)
            if self.model.has_pieces
            else self.photos
        )

    @cached_property
    def with_pieces(self) -> np.ndarray:
        """By photo."""
        own = self.snapshot.columns["pieces_version"] == version_of(self.model)
        return self.snapshot.with_pieces & own & (self.contents != 0)

    def _wholes(self, name: str, keys: np.ndarray) -> Gallery:
        photos, rows, model = np.arange(len(keys), dtype=np.int32), self.rows, self.model
        return Gallery(name, self.snapshot.columns, photos, keys, lambda ids: rows.vectors(model, keys[ids]))
