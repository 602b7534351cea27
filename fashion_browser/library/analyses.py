"""The analysis of anything that a search can be by, with the corrections that a person made to its pieces."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from fashion_browser.errors import PhotoError
from fashion_browser.garments import Box
from fashion_browser.imaging.decode import Photo, load_for_analysis, load_photo
from fashion_browser.inference.analysis import Analysis
from fashion_browser.inference.features import PieceFeatures
from fashion_browser.inference.model import Model
from fashion_browser.library.listing.photos import Photos
from fashion_browser.library.listing.predicted import tagged_pieces
from fashion_browser.library.query import Source
from fashion_browser.library.records import PhotoRecord, PieceRef, corrected
from fashion_browser.library.storage import region_rows
from fashion_browser.library.storage.feature_rows import drawn_key
from fashion_browser.library.storage.work.corrections import corrected_photos, corrections_of
from fashion_browser.library.stores import Stores

_MENDED_AT_ONCE = 20  # Indexing sees to more.


class Analyses:
    def __init__(self, stores: Stores, photos: Photos) -> None:
        self._stores, self._photos, self._features = stores, photos, stores.features

    def of(self, model: Model, source: Source, box: Box | None = None) -> Analysis:
        if isinstance(source, int | np.integer):
            record = self._photos.record(source)
            analysis = self._of_record(model, record, box)
        else:
            analysis = self._features.analyze(model, source, box)
            if not (isinstance(source, Path) and (photo := self._photos.find(source))):
                return analysis
            record = self._photos.record(photo)
        return self._corrected(model, record, analysis) if box is None else analysis

    def draw_all(self, model: Model) -> None:
        """Analyses the boxes that a person drew, where that is still to do."""
        with self._stores.catalog.database.connection() as connection:
            photos = corrected_photos(connection) if model.has_pieces else []
        for record in self._photos.records(photos):
            if stored := self._features.rows.get(model, record.content_hash):
                self._corrected(model, record, model.describe(*stored))

    def mend(self, model: Model, contents: np.ndarray) -> bool:
        """Analyses photos again whose stored features a search found damaged. False where there were none."""
        lost = self._features.rows.take_lost()
        if lost and not model.needs_download:
            for record in self._photos.records(np.flatnonzero(np.isin(contents, lost))[:_MENDED_AT_ONCE]):
                if stored := self._features.read(model, record.path).stored:
                    self._corrected(model, record, model.describe(*stored))
        return bool(lost)

    def _of_record(self, model: Model, record: PhotoRecord, box: Box | None) -> Analysis:
        if stored := self._features.rows.get(model, record.content_hash, box):
            return model.describe(*stored, box)
        try:
            return self._features.analyze(model, self._picture(record), box)
        except PhotoError:
            if stored := self._features.rows.get(model, record.content_hash, box, with_pieces=False):
                return model.describe(*stored, box)
            raise

    def _picture(self, record: PhotoRecord) -> Path | Photo:
        """Its thumbnail stands in for a photo that is offline."""
        if record.offline and record.analysed and (thumbnail := self._photos.thumbnail(record.id)):
            return replace(load_photo(thumbnail), width=record.width, height=record.height)
        return record.path

    def decoded(self, source: Source, box: Box | None = None) -> Photo:
        picture = (
            self._picture(self._photos.record(source)) if isinstance(source, int | np.integer) else source
        )
        return picture if isinstance(picture, Photo) else load_for_analysis(picture, box)

    def _corrected(self, model: Model, record: PhotoRecord, analysis: Analysis) -> Analysis:
        with self._stores.catalog.database.connection() as connection:
            corrections = corrections_of(connection, [record.id]).get(record.id)
        if not (corrections and model.has_pieces):
            return analysis
        found = analysis.features.pieces
        shown = corrected([PieceRef(piece.kind, piece.box) for piece in found], corrections)
        drawn = self._drawn(model, record, [piece for piece, _place, redrawn in shown if redrawn])
        pieces = tuple(
            replace(own, kind=piece.kind, box=piece.box)
            for piece, place, _redrawn in shown
            if (own := drawn.get(piece) or (None if place is None else found[place]))
        )
        return model.describe(replace(analysis.features, pieces=pieces), analysis.width, analysis.height)

    def _drawn(
        self, model: Model, record: PhotoRecord, wanted: list[PieceRef]
    ) -> dict[PieceRef, PieceFeatures]:
        """From one pass, which is kept, so that filters and searches find these pieces too."""
        rows, keys = (
            self._features.rows,
            {drawn_key(model, record.content_hash, piece): piece for piece in wanted},
        )
        kept = rows.drawn(model, keys)
        fresh: dict[int, PieceFeatures] = {}
        if lacking := [key for key in keys if key not in kept]:
            with suppress(PhotoError), self._features.priority.urgent():
                photo = self.decoded(record.id)
                boxes = [(keys[key].kind, keys[key].box.scaled(photo.width, photo.height)) for key in lacking]
                fresh = dict(zip(lacking, model.extract_pieces(photo, boxes), strict=True))
            if (
                record.content_hash and self._features.content_hash(record.path) == record.content_hash
            ):  # Not its thumbnail.
                rows.put_drawn(model, record.content_hash, fresh)
                kept |= fresh
        tagged = tagged_pieces(model, {key: replace(own, box=keys[key].box) for key, own in kept.items()})
        region_rows.save_drawn(self._stores.catalog, model, record.id, record.content_hash, tagged)
        return {keys[key]: piece for key, piece in (fresh | kept).items()}
