"""The photos that a server proposed, as a small library in memory, so that one set of rules ranks both."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np

from fashion_browser.cluster.archive.archive import Garment, Shared
from fashion_browser.garments import PIECE_KINDS
from fashion_browser.inference.model import Model
from fashion_browser.library.listing.columns import Columns
from fashion_browser.library.listing.filtering import Filtering
from fashion_browser.library.listing.galleries import Galleries
from fashion_browser.library.listing.snapshot import Snapshot
from fashion_browser.library.query import Filters
from fashion_browser.library.search.local.engine import LocalEngine
from fashion_browser.library.search.local.scopes import Scopes
from fashion_browser.library.search.targets import Hits, Target
from fashion_browser.library.storage.catalog import State
from fashion_browser.library.storage.photos.labels import Label, Labels
from fashion_browser.library.storage.photos.listing_rows import PHOTO_FIELDS, Batch
from fashion_browser.library.storage.photos.piece_rows import PIECE_FIELDS, version_of

# Folders, boards and indexes: the server has seen to the first, and an exact search asks for no others.
_UNUSED: Any = None


class _Labels(Labels):
    def __init__(self, labels: Sequence[Label]) -> None:
        self.by_id, self._ids = {}, {}
        for label in dict.fromkeys(labels):
            if self.find(label) is None:
                self._note(len(self.by_id) + 1, label)


class Shortlist:
    """Photos and pieces have their places as ids, counted from 1."""

    def __init__(self, model: Model, photos: Sequence[Shared]) -> None:
        self.photos = dict(enumerate(photos, 1))
        self.pieces = dict(enumerate((piece for own in photos for piece in own.entry.pieces), 1))
        blank = np.zeros((1, model.card.layout.size), np.float32)
        self._whole_vectors = np.vstack([blank, *(own.stored[:1] for own in photos)])
        self._piece_vectors = np.vstack([blank, *(own.stored[1:] for own in photos)])
        entries = [own.entry for own in photos]
        self._labels = _Labels([label for own in entries for each in own.garments for label in each.labels])
        wholes = self._columns(
            Columns.empty({name: own for name, (_sql, own) in PHOTO_FIELDS.items()}, state=State.GONE),
            [own.whole for own in entries],
            state=State.PRESENT,
            pieces_version=version_of(model),
            **{field: [getattr(own, field) for own in entries] for field in ("stars", "taken", "added")},
        )
        pieces = self._columns(
            Columns.empty(PIECE_FIELDS, kind=-1),
            list(self.pieces.values()),
            photo=[place for place, own in self.photos.items() for _piece in own.entry.pieces],
            kind=[PIECE_KINDS.index(str(piece.kind)) for piece in self.pieces.values()],
            key=list(self.pieces),
        )
        snapshot = Snapshot(wholes, pieces, _UNUSED, self._labels, model.schema)
        galleries = Galleries(snapshot, model, cast(Any, self), np.arange(len(wholes)))
        self._scopes = Scopes(Filtering(snapshot, _UNUSED), galleries)

    def best(self, targets: Sequence[Target], filters: Filters, k: int) -> Hits:
        engine = LocalEngine(self._scopes, _UNUSED, exact=True)
        return engine.best(targets, replace(filters, folders=frozenset()), k)

    # What galleries ask of a library's stored features.

    def vectors(self, model: Model, contents: np.ndarray) -> np.ndarray:
        return self._whole_vectors[contents]

    def piece_vectors(self, model: Model, keys: np.ndarray, contents: np.ndarray) -> np.ndarray:
        return self._piece_vectors[keys]

    def _columns(self, empty: Columns, garments: Sequence[Garment], **fields: Any) -> Columns:
        fields["palette"] = [own.palette for own in garments]
        labels = [number for own in garments for number in (*map(self._labels.find, own.labels), 0)]
        batch = Batch(np.arange(1, len(garments) + 1), fields, np.array(labels, int))
        return empty.updated(np.zeros(0, int), len(garments), [batch])
