"""Analyses of any photo that a search can be by, with the pieces as a person has corrected them."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fashion_browser.errors import PhotoError
from fashion_browser.garments import Box
from fashion_browser.imaging.decode import Photo, load_for_analysis, load_photo
from fashion_browser.inference.analysis import Analysis, Tag
from fashion_browser.inference.features import Features, PieceFeatures
from fashion_browser.library.listing.photos import Photos
from fashion_browser.library.query import Source
from fashion_browser.library.records import PhotoRecord, PieceRef
from fashion_browser.library.storage import regions, verdicts
from fashion_browser.library.storage.database import Ids
from fashion_browser.library.storage.feature_rows import drawn_key, found_key
from fashion_browser.library.storage.labels import ATTRIBUTE, CATEGORY, FROM_USER, Label, Labels
from fashion_browser.library.storage.verdicts import ShownPiece
from fashion_browser.library.stores import Stores
from fashion_browser.library.tagging import tagged_pieces

if TYPE_CHECKING:
    from fashion_browser.inference.model import Model

_MENDED_AT_ONCE = 20  # Indexing sees to any more.

_PiecesByKey = dict[int, PieceFeatures]


class _Corrected(NamedTuple):
    """A photo's pieces as a person left them, by the keys of their stored features."""

    pieces: dict[int, ShownPiece]
    features: _PiecesByKey
    fresh: _PiecesByKey  # Those that were analysed just now.


class Analyses:
    def __init__(self, stores: Stores, photos: Photos) -> None:
        self._catalog, self._photos, self._features = stores.catalog, photos, stores.features
        self._snapshots = stores.snapshots

    def of(self, model: Model, source: Source, box: Box | None = None) -> Analysis:
        """Analyses a photo, from its stored features where there are any. It stores nothing."""
        if isinstance(source, int | np.integer):
            analysis = self._of_record(model, self._photos.record(source), box)
        else:
            analysis = self._features.analyze(model, source, box)
        if box is not None or (photo := self._photos.id_of(source)) is None:
            return analysis
        if (corrected := self._corrected(model, self._photos.record(photo), analysis.features)) is None:
            return analysis
        found = _refs(analysis.features)
        features = replace(analysis.features, pieces=tuple(corrected.features.values()))
        analysis = model.describe(features, analysis.width, analysis.height, identified=True)
        pieces = (
            replace(piece, analysis=_relabelled(model, piece.analysis, corrected.pieces[key], found))
            for piece, key in zip(analysis.pieces, corrected.features, strict=True)
        )
        return replace(analysis, pieces=tuple(pieces))

    def decode(self, source: Source, box: Box | None = None) -> Photo:
        """Decodes a photo, with enough pixels for the box."""
        if isinstance(source, int | np.integer):
            source = self._picture(self._photos.record(source))
        return source if isinstance(source, Photo) else load_for_analysis(source, box)

    def store_drawn(self, model: Model, among: Ids | None = None) -> None:
        """Gives drawn regions that are pending their vectors and labels, so that searches find them."""
        with self._catalog.database.connection() as connection:
            pending = regions.photos_with_pending_boxes(connection)
        for record in self._photos.records([x for x in pending if among is None or x in among]):
            self._store_drawn(model, record)

    def mend(self, model: Model) -> bool:
        """Analyses photos again whose stored features turned out damaged. Returns whether there were any."""
        lost = self._features.rows.take_lost()
        if lost and not model.needs_download:
            photos = np.flatnonzero(np.isin(self._snapshots.current().photos["content_hash"], lost))
            for record in self._photos.records(photos[:_MENDED_AT_ONCE]):
                self._features.read(model, record.path)
                self._store_drawn(model, record)
        return bool(lost)

    def _of_record(self, model: Model, record: PhotoRecord, box: Box | None) -> Analysis:
        if stored := self._features.rows.get(model, record.content_hash, box):
            return model.describe(*stored, box)
        try:
            return self._features.analyze(model, self._picture(record), box)
        except PhotoError:
            if stored := self._features.rows.get(model, record.content_hash, box, complete=False):
                return model.describe(*stored, box)
            raise

    def _picture(self, record: PhotoRecord) -> Path | Photo:
        """Returns the photo's path, or its thumbnail in its place while it is offline."""
        if record.offline and record.analysed and (thumbnail := self._photos.thumbnail(record.id)):
            return replace(load_photo(thumbnail), width=record.width, height=record.height)
        return record.path

    def _corrected(self, model: Model, record: PhotoRecord, features: Features) -> _Corrected | None:
        """Returns None where a person has done nothing to the photo's pieces. New boxes share one pass."""
        with self._catalog.database.reading() as connection:
            work = regions.work_of(connection, Labels(connection), [record.id]).get(record.id)
        if not (model.finds_pieces and work and work.concerns_pieces):
            return None
        found, shown, known, old = _refs(features), {}, {}, {}
        for piece in verdicts.shown_pieces(found, work):
            key, position = drawn_key(model, record.content_hash, piece.boxed), piece.found
            if position is not None and verdicts.keeps_features(found[position], piece.boxed):
                key = found_key(model, record.content_hash, position)
                known[key] = features.pieces[position]
            elif position is not None:
                old[key] = features.pieces[position]
            shown[key] = piece
        known |= self._features.rows.drawn(model, shown.keys() - known.keys())
        fresh: _PiecesByKey = {}
        if lacking := {key: piece.boxed for key, piece in shown.items() if key not in known}:
            with suppress(PhotoError), self._features.priority.urgent():
                photo = self.decode(record.id)
                boxes = [(kind, box.scaled(photo.width, photo.height)) for kind, box in lacking.values()]
                fresh = dict(zip(lacking, model.extract_pieces(photo, boxes), strict=True))
        known = old | known | fresh
        placed = {key: replace(known[key], **x.ref._asdict()) for key, x in shown.items() if key in known}
        return _Corrected(shown, placed, fresh)

    def _store_drawn(self, model: Model, record: PhotoRecord) -> None:
        rows, content_hash = self._features.rows, record.content_hash
        stored = rows.get(model, content_hash)
        corrected = stored and self._corrected(model, record, *model.identified([stored.features]))
        if not corrected:
            return
        _pieces, features, fresh = corrected
        if fresh and self._features.content_hash(record.path) == content_hash:  # And not from its thumbnail.
            rows.put_drawn(model, content_hash, fresh)
        kept = rows.drawn(model, features)
        drawn = tagged_pieces(model, {key: features[key] for key in kept}, regions.Role.DRAWN)
        regions.save_drawn(self._catalog, record.id, (content_hash, regions.pieces_version(model)), drawn)


def _refs(features: Features) -> list[PieceRef]:
    return [PieceRef(piece.kind, piece.box) for piece in features.pieces]


def _relabelled(model: Model, analysis: Analysis, piece: ShownPiece, found: Sequence[PieceRef]) -> Analysis:
    """Returns a piece's analysis with the category and tags that hold for it. A person's score 1."""
    best = analysis.categories[0].name if analysis.categories else None
    predicted = [Label(CATEGORY, best)] if best else []
    present = [x.name for x in analysis.attributes if x.present]
    predicted += [
        Label(ATTRIBUTE, x) for x in present if model.card.vocabulary or model.schema.is_tag(x, best)
    ]
    before = dict.fromkeys(predicted if analysis.tagged else (), 0)
    if (after := piece.labels(before, found)) == before:
        return analysis
    categories: tuple[Tag, ...] = ()
    for (kind, name), score in after.items():
        if kind == CATEGORY:
            others = (tag for tag in analysis.categories if tag.name != name)
            categories = (Tag(name, 1.0), *others) if score == FROM_USER else analysis.categories
    held = {name: score for (kind, name), score in after.items() if kind == ATTRIBUTE}
    attributes = {
        x.name: replace(x, present=x.name in held, score=1.0 if held.get(x.name) == FROM_USER else x.score)
        for x in analysis.attributes
    }
    tags = tuple(attributes[name] for name in model.card.worth_showing([x for x in attributes if x in held]))
    return replace(
        analysis, tagged=True, categories=categories, attributes=tuple(attributes.values()), tags=tags
    )
