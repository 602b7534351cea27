"""Analyses a photo for display or for a search: from what is stored, and with a person's edits applied."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fashion_browser.errors import PhotoError
from fashion_browser.garments import Box
from fashion_browser.imaging.decode import Photo, load_for_analysis, load_photo
from fashion_browser.inference.analysis import Analysis, Category
from fashion_browser.inference.features import Features, PieceFeatures
from fashion_browser.library.listing.data import LibraryData
from fashion_browser.library.listing.photos import Photos
from fashion_browser.library.query import Source
from fashion_browser.library.records import PhotoRecord, PieceRef
from fashion_browser.library.storage import regions
from fashion_browser.library.storage.database import Ids
from fashion_browser.library.storage.feature_rows import drawn_key, found_key
from fashion_browser.library.storage.labels import ATTRIBUTE, CATEGORY, FROM_USER, Label, Labels
from fashion_browser.library.storage.user_edits import EditedPiece, edited_pieces, keeps_features
from fashion_browser.library.tagging import tag_pieces

if TYPE_CHECKING:
    from fashion_browser.inference.model import Model

_REANALYSED_AT_ONCE = 20  # Indexing sees to any more.


class _EditedPhoto(NamedTuple):
    """A photo's pieces after a person's edits, each by the key of its stored features."""

    pieces: dict[int, EditedPiece]
    features: dict[int, PieceFeatures]  # With their new kinds and boxes.
    extracted: dict[int, PieceFeatures]  # Those that weren't stored, as the model has just given them.


class Analyses:
    def __init__(self, data: LibraryData, photos: Photos) -> None:
        self._data, self._photos = data, photos
        self._catalog, self._store = data.catalog, data.features

    def analyze(self, model: Model, source: Source, box: Box | None = None) -> Analysis:
        """Analyses a photo, from its stored features where there are any. It stores nothing."""
        if isinstance(source, int | np.integer):
            analysis = self._analyze_record(model, self._photos.record(source), box)
        else:
            analysis = self._store.analyze(model, source, box)
        if box is not None or (photo := self._photos.id_of(source)) is None:
            return analysis  # Only the library's photos have edits.
        if (edited := self._apply_edits(model, self._photos.record(photo), analysis.features)) is None:
            return analysis
        features = replace(analysis.features, pieces=tuple(edited.features.values()))
        analysis = model.analyze_features(features, analysis.width, analysis.height, keep_kinds=True)
        pieces = (
            replace(piece, analysis=_relabel(model, piece.analysis, edited.pieces[key]))
            for piece, key in zip(analysis.pieces, edited.features, strict=True)
        )
        return replace(analysis, pieces=tuple(pieces))

    def decode(self, source: Source, box: Box | None = None) -> Photo:
        """Decodes a photo, with enough pixels for the box."""
        if isinstance(source, int | np.integer):
            source = self._file_or_thumbnail(self._photos.record(source))
        return source if isinstance(source, Photo) else load_for_analysis(source, box)

    def store_drawn_pieces(self, photos: Ids | None = None, model: Model | None = None) -> None:
        """Gives the pieces that a person drew their vectors and labels, so that searches find them.

        By default that is for all photos, and with the model in use, if that can run.
        """
        if model is None:
            model = self._data.model
            if not (model and model.backbone.can_run):
                return
        sql = "SELECT DISTINCT photo FROM regions WHERE pending AND position IS NOT NULL"
        due = [photo for photo in self._catalog.database.column(sql) if photos is None or photo in photos]
        for record in self._photos.records(due):
            self._store_drawn(model, record)

    def reanalyse_damaged(self, model: Model) -> bool:
        """Analyses photos again whose stored features turned out damaged. Returns whether there were any."""
        lost = self._store.rows.take_lost()
        if lost and not model.needs_download:
            photos = np.flatnonzero(np.isin(self._data.snapshots.current().photos["content_hash"], lost))
            for record in self._photos.records(photos[:_REANALYSED_AT_ONCE]):
                self._store.read(model, record.path)
                self._store_drawn(model, record)
        return bool(lost)

    def _analyze_record(self, model: Model, record: PhotoRecord, box: Box | None) -> Analysis:
        if stored := self._store.rows.get(model, record.content_hash, box):
            return model.analyze_features(*stored, box)
        try:
            return self._store.analyze(model, self._file_or_thumbnail(record), box)
        except PhotoError:  # Then it is shown without pieces, if the rest is stored.
            if stored := self._store.rows.get(model, record.content_hash, box, complete=False):
                return model.analyze_features(*stored, box)
            raise

    def _file_or_thumbnail(self, record: PhotoRecord) -> Path | Photo:
        """Returns the photo's path, or its thumbnail in its place while it is offline."""
        if record.offline and record.analysed and (thumbnail := self._photos.thumbnail(record.id)):
            return replace(load_photo(thumbnail), width=record.width, height=record.height)
        return record.path

    def _apply_edits(self, model: Model, record: PhotoRecord, features: Features) -> _EditedPhoto | None:
        """Returns None where a person has done nothing to the photo's pieces. New boxes share one pass."""
        with self._catalog.database.reading() as connection:
            edits = regions.edits_of(connection, Labels(connection), [record.id]).get(record.id)
        if not (model.finds_pieces and edits and edits.concerns_pieces):
            return None
        pieces, known = {}, {}
        outdated = {}  # A redrawn piece's features as it was found, for when the photo can't be read.
        for piece in edited_pieces([PieceRef(found.kind, found.box) for found in features.pieces], edits):
            key = drawn_key(model, record.content_hash, piece.boxed)
            if piece.origin is not None:
                if piece.found and keeps_features(piece.found, piece.boxed):
                    key = found_key(model, record.content_hash, piece.origin)
                    known[key] = features.pieces[piece.origin]
                else:
                    outdated[key] = features.pieces[piece.origin]
            pieces[key] = piece
        known |= self._store.rows.pieces(model, pieces.keys() - known.keys())
        extracted: dict[int, PieceFeatures] = {}
        if lacking := {key: piece.boxed for key, piece in pieces.items() if key not in known}:
            with suppress(PhotoError), self._store.priority.urgent():
                photo = self.decode(record.id)
                boxes = [(kind, box.scaled(photo.width, photo.height)) for kind, box in lacking.values()]
                extracted = dict(zip(lacking, model.extract_pieces(photo, boxes), strict=True))
        known = outdated | known | extracted
        placed = {key: replace(known[key], **pieces[key].ref._asdict()) for key in pieces if key in known}
        return _EditedPhoto(pieces, placed, extracted)

    def _store_drawn(self, model: Model, record: PhotoRecord) -> None:
        rows, content_hash = self._store.rows, record.content_hash
        stored = rows.get(model, content_hash)
        edited = stored and self._apply_edits(model, record, *model.refine_pieces([stored.features]))
        if not edited:
            return
        # What came from an offline photo's thumbnail isn't kept.
        if edited.extracted and self._store.content_hash(record.path) == content_hash:
            rows.put_drawn(model, content_hash, edited.extracted)
        kept = {key: edited.features[key] for key in rows.pieces(model, edited.features)}
        drawn = tag_pieces(model, kept, regions.Role.DRAWN)
        regions.save_drawn(self._catalog, record.id, (content_hash, regions.pieces_version(model)), drawn)


def _relabel(model: Model, analysis: Analysis, piece: EditedPiece) -> Analysis:
    """Returns a piece's analysis with the category and tags after a person's edits. Theirs score 1."""
    best = analysis.categories[0].name if analysis.categories else None
    predicted = [Label(CATEGORY, best)] if best else []
    for tag in analysis.attributes:
        if tag.present and (model.card.vocabulary or model.schema.is_tag(tag.name, best)):
            predicted.append(Label(ATTRIBUTE, tag.name))
    before = dict.fromkeys(predicted if analysis.tagged else (), 0)
    if (after := piece.labels(before)) == before:
        return analysis
    categories: tuple[Category, ...] = ()
    for (label_type, name), score in after.items():
        if label_type == CATEGORY:
            others = (tag for tag in analysis.categories if tag.name != name)
            categories = (Category(name, 1.0), *others) if score == FROM_USER else analysis.categories
    attributes = {}
    for tag in analysis.attributes:
        label = Label(ATTRIBUTE, tag.name)
        confidence = 1.0 if after.get(label) == FROM_USER else tag.score
        attributes[tag.name] = replace(tag, present=label in after, score=confidence)
    shown = model.card.worth_showing([name for name, tag in attributes.items() if tag.present])
    tags = tuple(attributes[name] for name in shown)
    return replace(
        analysis,
        tagged=True,
        categories=categories,
        attributes=tuple(attributes.values()),
        shown_attributes=tags,
    )
