"""Analyses of any photo that a search can be by, with the pieces as a person has corrected them."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from fashion_browser.errors import PhotoError
from fashion_browser.garments import Box
from fashion_browser.imaging.decode import Photo, load_for_analysis, load_photo
from fashion_browser.inference.analysis import Analysis
from fashion_browser.inference.features import Features, PieceFeatures
from fashion_browser.inference.model import Model
from fashion_browser.library.listing.photos import Photos
from fashion_browser.library.query import Source
from fashion_browser.library.records import PhotoRecord, PieceRef
from fashion_browser.library.storage import regions
from fashion_browser.library.storage.database import Ids
from fashion_browser.library.storage.feature_rows import drawn_key, found_key
from fashion_browser.library.stores import Stores
from fashion_browser.library.tagging import tagged_pieces

_MENDED_AT_ONCE = 20  # Indexing sees to any more.

_PiecesByKey = dict[int, PieceFeatures]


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
        features = replace(analysis.features, pieces=tuple(corrected[0].values()))
        return model.describe(features, analysis.width, analysis.height, identified=True)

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

    def _corrected(
        self, model: Model, record: PhotoRecord, features: Features
    ) -> tuple[_PiecesByKey, _PiecesByKey] | None:
        """Returns the pieces to show, and those of them that were analysed just now, in one pass.

        Returns None where a person has done nothing to the photo's pieces.
        """
        with self._catalog.database.reading() as connection:
            corrections = regions.corrections_of(connection, [record.id])[record.id]
            labelled = regions.piece_verdicts_of(connection, [record.id])[record.id]
        if not (model.finds_pieces and (corrections or labelled)):
            return None
        found = [PieceRef(piece.kind, piece.box) for piece in features.pieces]
        refs, known, old = {}, {}, {}
        for ref, position in regions.corrected_pieces(found, corrections, labelled):
            key = drawn_key(model, record.content_hash, ref)
            if position is not None and regions.keeps_features(found[position], ref):
                key = found_key(model, record.content_hash, position)
                known[key] = features.pieces[position]
            elif position is not None:
                old[key] = features.pieces[position]
            refs[key] = ref
        known |= self._features.rows.drawn(model, refs.keys() - known.keys())
        fresh: _PiecesByKey = {}
        if lacking := [key for key in refs if key not in known]:
            with suppress(PhotoError), self._features.priority.urgent():
                photo = self.decode(record.id)
                boxes = [(refs[key].kind, refs[key].box.scaled(photo.width, photo.height)) for key in lacking]
                fresh = dict(zip(lacking, model.extract_pieces(photo, boxes), strict=True))
        known = old | known | fresh
        shown = {
            key: replace(known[key], kind=kind, box=box) for key, (kind, box) in refs.items() if key in known
        }
        return shown, fresh

    def _store_drawn(self, model: Model, record: PhotoRecord) -> None:
        rows, content_hash = self._features.rows, record.content_hash
        stored = rows.get(model, content_hash)
        if not (
            stored and (corrected := self._corrected(model, record, *model.identified([stored.features])))
        ):
            return
        shown, fresh = corrected
        if fresh and self._features.content_hash(record.path) == content_hash:  # And not from its thumbnail.
            rows.put_drawn(model, content_hash, fresh)
        kept = rows.drawn(model, shown)
        drawn = tagged_pieces(model, {key: shown[key] for key in kept}, regions.Role.DRAWN)
        regions.save_drawn(self._catalog, record.id, (content_hash, regions.pieces_version(model)), drawn)
