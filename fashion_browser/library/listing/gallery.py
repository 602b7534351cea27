"""Galleries, which a query is matched against: a snapshot's regions with one model's vectors for them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from fashion_browser.arrays import chunks
from fashion_browser.garments import PIECE_KINDS, label_key
from fashion_browser.library.listing.snapshot import LibrarySnapshot, Snapshot
from fashion_browser.library.storage.feature_rows import FeatureRows, not_lost
from fashion_browser.library.storage.labels import labels_of

if TYPE_CHECKING:
    from fashion_browser.inference.model import Model

# Whether to search pieces, whole photos or both. With "pieces", a photo that has none stands as one.
Level = Literal["pieces", "photos", "both"]

READ_AT_ONCE = 2048


class SpaceQuery(NamedTuple):
    """Query vectors in one search space: the projection for pieces, whole looks, a part, or words."""

    space: str
    vectors: np.ndarray  # One a row, each scaled by its weight.


class Gallery(ABC):
    """The regions that one model can search.

    By region id, `keys` names each one's stored vector, or is 0. A whole photo's key is its content hash.
    """

    MEMO_SIZE = 40

    def __init__(self, snapshot: Snapshot, model: Model, keys: np.ndarray) -> None:
        self.snapshot, self.model, self.keys = snapshot, model, keys
        self.photo_of = snapshot.photo_of
        self.memo: dict = {}  # For the masks of searches.

    @abstractmethod
    def read(self, ids: np.ndarray) -> np.ndarray:
        """Returns the regions' stored vectors, with zeros for one that turns out to be damaged."""

    @cached_property
    def searchable(self) -> dict[Level, np.ndarray]:
        """For each level, a mask of the regions that have a vector."""
        both, wholes = self.keys != 0, self.snapshot.wholes
        pieces = self.snapshot.pieces_or_wholes(both & ~wholes) & both
        return {"pieces": pieces, "photos": both & wholes, "both": both}

    def cosines(self, queries: Sequence[SpaceQuery], ids: np.ndarray) -> list[np.ndarray]:
        """Returns, for each query, the regions' inner products with its vectors: (regions, vectors).

        They are minus infinity for a region that isn't in the query's space, such as trousers for a collar.
        """
        cosines = [np.zeros((len(ids), len(query.vectors)), np.float32) for query in queries]
        for rows in chunks(np.arange(len(ids) if queries else 0), READ_AT_ONCE):
            stored = self.read(ids[rows])
            for (space, wanted), products in zip(queries, cosines, strict=True):
                vectors, members = self.project(space, stored)
                products[rows] = np.where(members[:, None], vectors @ wanted.T, -np.inf)
        return cosines

    def likelihoods(self, labels: Sequence[Sequence[str]], ids: np.ndarray) -> np.ndarray:
        """Returns, for each list of names, how likely the model finds it that each region has one of them."""
        keys = [label_key(label.name) for label in labels_of(self.model.schema)]
        columns = np.array([np.isin(keys, list(map(label_key, names))) for names in labels])
        likelihoods, split = np.zeros((len(labels), len(ids)), np.float32), len(self.model.schema.categories)
        for rows in chunks(np.arange(len(ids) if columns.any() else 0), READ_AT_ONCE):
            scores = self._label_scores(ids[rows])
            for named, likelihood in zip(columns, likelihoods, strict=True):
                of_categories = scores[:, :split][:, named[:split]].sum(axis=1)  # They exclude each other.
                of_attributes = scores[:, split:][:, named[split:]].max(axis=1, initial=0)
                likelihood[rows] = np.maximum(of_categories.clip(max=1), of_attributes)
        return likelihoods

    def project(self, space: str, stored: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns stored vectors in a search space, and a mask of those that belong in it."""
        spaces = self.model.spaces
        return spaces.vectors(space, stored), spaces.members(space, stored) & not_lost(stored)

    def _label_scores(self, ids: np.ndarray) -> np.ndarray:
        """Returns the regions' scores for every category, and then for every attribute."""
        kinds = [PIECE_KINDS[kind] if kind >= 0 else None for kind in self.snapshot.regions["kind"][ids]]
        predictions = self.model.predict(self.read(self._tagged_from[ids]), kinds)
        return np.hstack([predictions.categories, predictions.attributes]) * predictions.tagged[:, None]

    @cached_property
    def _tagged_from(self) -> np.ndarray:
        """The region whose vector gives each one's tags. For a photo's only piece, that is the whole."""
        wholes, photos = np.flatnonzero(self.snapshot.wholes), len(self.snapshot.photos)
        whole_of = np.zeros(photos, np.int32)
        whole_of[self.photo_of[wholes]] = wholes
        has_one_piece = np.bincount(self.photo_of, minlength=photos)[self.photo_of] == 2
        return np.where(has_one_piece, whole_of[self.photo_of], np.arange(len(self.keys), dtype=np.int32))


class LibraryGallery(Gallery):
    """A library's regions. `hashes` has each photo's content hash, or 0 where the model has no features.

    `model_ids` are the ids of the models that share this one's features.
    """

    snapshot: LibrarySnapshot

    def __init__(
        self,
        snapshot: LibrarySnapshot,
        model: Model,
        rows: FeatureRows,
        hashes: np.ndarray,
        model_ids: list[int],
    ) -> None:
        self.hashes, self._rows = hashes, rows
        # Another head's pieces serve until indexing replaces them, unless their features are another model's.
        same_pieces = np.isin(snapshot.photos["model"], model_ids) & model.finds_pieces
        usable = (hashes != 0)[snapshot.photo_of] & (snapshot.wholes | same_pieces[snapshot.photo_of])
        keys = snapshot.regions["key"]
        super().__init__(snapshot, model, keys * usable if keys[~usable].any() else keys)

    def read(self, ids: np.ndarray) -> np.ndarray:
        return self._rows.vectors(self.model, self.keys[ids], self.hashes[self.photo_of[ids]])


class MemoryGallery(Gallery):
    """Regions whose stored vectors are at hand, in the order of their ids, such as a dataset's."""

    def __init__(self, snapshot: Snapshot, model: Model, stored: Sequence[np.ndarray]) -> None:
        super().__init__(snapshot, model, snapshot.regions["key"])
        self._stored = np.vstack([np.zeros(model.card.layout.size, np.float16), *stored])
        self._projected: dict[str, tuple[np.ndarray, np.ndarray]] = {}

    def read(self, ids: np.ndarray) -> np.ndarray:
        return self._stored[ids]

    def cosines(self, queries: Sequence[SpaceQuery], ids: np.ndarray) -> list[np.ndarray]:
        """Projects each space only once, since a dataset is searched many times."""
        cosines = []
        for space, wanted in queries:
            if space not in self._projected:
                self._projected[space] = self.project(space, self._stored)
            vectors, members = self._projected[space]
            products = vectors[ids] @ wanted.T if len(ids) < READ_AT_ONCE else (vectors @ wanted.T)[ids]
            cosines.append(np.where(members[ids, None], products, -np.inf))
        return cosines

    def _label_scores(self, ids: np.ndarray) -> np.ndarray:
        return self._all_label_scores[ids]

    @cached_property
    def _all_label_scores(self) -> np.ndarray:
        batches = chunks(np.arange(len(self._stored)), READ_AT_ONCE)
        return np.vstack([Gallery._label_scores(self, ids) for ids in batches])
