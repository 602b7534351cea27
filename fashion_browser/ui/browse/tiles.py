"""The library's photos and pieces as thumbnails: what each shows of its photo, and its caption."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps
from PySide6.QtCore import QRectF
from PySide6.QtGui import QImage, QPainterPath

from fashion_browser.desk.pieces import PhotoOrPiece, load_image
from fashion_browser.errors import FashionBrowserError
from fashion_browser.garments import WHOLE_BOX, Box
from fashion_browser.imaging.decode import THUMBNAIL_SIDE
from fashion_browser.library.library import Library
from fashion_browser.library.records import PhotoRecord, PieceRecord
from fashion_browser.translation import _
from fashion_browser.ui.browse.describe import result_headings
from fashion_browser.ui.browse.result_set import ResultSet
from fashion_browser.ui.browse.state import load_best_photo, piece_index, stored_thumbnail
from fashion_browser.ui.painting import paint_outline, rect_of, shade_outside, smooth_painter, to_qimage
from fashion_browser.ui.thumbnails import Badge, Caption, GridSource, Thumbnail, fitted
from fashion_browser.wording import describe_size, label_text, label_title, percent, plural

# A tile much larger than the stored thumbnail is worth decoding the original for.
_LARGEST_FROM_THUMBNAIL = 1.3 * THUMBNAIL_SIDE
_LARGEST_DECODED = 2400
_PART_ZOOM = 3  # For a part's close-up, the photo is loaded at this many times the tile's size.
_MAX_TRIMMED = 0.08  # The share of a photo that may be cut off to fill a tile.
_PIECE_MARGIN = 0.1
_FILLS_THE_PHOTO = 0.6  # A piece with this share of its photo needs no outline.
_SHADE_OPACITY = 56


class Tile(NamedTuple):
    record: PhotoRecord
    piece: PieceRecord | None  # The piece that matched.
    name: str  # Its category or kind, or else the photo's.
    confidence: float | None = None  # In that category, where the grid is sorted by it.

    @property
    def image_key(self) -> object:
        """Stays equal as long as the tile's picture does."""
        record = self.record
        return record.size, record.modified, record.offline, record.width, self.piece and self.piece.box


class LibraryTiles(GridSource):
    """A `ResultSet` as the rows of a grid."""

    def __init__(self, library: Library, results: ResultSet) -> None:
        super().__init__(results.ids)
        self._library, self._results = library, results
        state = results.state
        self._lists_pieces = state.matches_pieces and not state.is_search
        listing = (state.filters, state.least_sure_first) if self._lists_pieces else None
        self._headings = result_headings(results)
        self._framing = state.part, state.crop, listing  # Besides its photo and piece, these decide a tile.

    def key(self, row: int) -> Hashable:
        return int(self._results.ids[row]), self.piece(row, None), self._framing

    def piece(self, row: int, thumbnail: Thumbnail | None) -> PieceRecord | None:
        if self._results.pieces:
            return self._results.pieces[row]
        return thumbnail.data.piece if thumbnail and thumbnail.data else None

    def load(self, row: int, width: int, height: int) -> Thumbnail:
        tile, state, side = self._tile(row), self._results.state, max(width, height)
        box = tile.piece.box if tile.piece else None
        window = tile_window(box if state.crop else None, tile.record, width / height)
        try:
            if state.part:
                image = _part_close_up(self._library, tile.record.id, tile.piece, state.part, side)
            else:
                image = _load_window(self._library, tile.record, window, side)
        except FashionBrowserError as error:
            return Thumbnail(problem=str(error), data=tile)
        tile_image = fitted(image, width, height)
        if box and not (state.crop or state.part) and box.area < _FILLS_THE_PHOTO:
            _outline_piece(tile_image, box, window)
        return Thumbnail(tile_image, data=tile)

    def refresh(self, row: int, loaded: Thumbnail) -> Thumbnail | None:
        tile = self._tile(row)
        if not loaded.image or tile.image_key != loaded.data.image_key:
            return None
        return loaded if tile == loaded.data else replace(loaded, data=tile)

    def find(self, previous: GridSource, rows: np.ndarray) -> np.ndarray:
        assert isinstance(previous, LibraryTiles)
        ids, before = self._results.ids, previous._results.ids
        # A mask is quicker than `isin` at a million rows.
        wanted = np.zeros(max(ids.max(initial=0), before.max()) + 1, bool)
        wanted[before[rows]] = True
        return np.flatnonzero(wanted[ids])

    def group(self, row: int) -> int | None:
        return None if self._results.groups is None else int(self._results.groups[row])

    def headings(self) -> Mapping[int, str]:
        return self._headings

    def caption(self, row: int, thumbnail: Thumbnail | None) -> Caption:
        if not (thumbnail and thumbnail.data):
            return Caption(badges=self._badges(row))
        record, name = thumbnail.data.record, thumbnail.data.name
        title, detail = record.path.name, ""
        if self._results.groups is not None:
            detail = f"{record.width}×{record.height}, {describe_size(record.size)}"
        elif name:
            title, detail = name, title
        badges = (*self._badges(row), *([Badge(_("Offline"))] if record.offline else []))
        if (confidence := thumbnail.data.confidence) is not None:
            badges = (Badge(percent(confidence)), *badges)
        marks = ("star-fill",) * record.stars + ("note-fill",) * bool(record.note)
        return Caption(title, detail, badges, f"{record.path}\n{record.note}".strip(), marks=marks)

    def _tile(self, row: int) -> Tile:
        library, ids, state = self._library, [int(self._results.ids[row])], self._results.state
        filtered = self._lists_pieces and state.filters.on_garments
        piece = library.pieces.matching(ids, state.filters)[0] if filtered else self.piece(row, None)
        record, confidence = library.photos.record(ids[0]), None
        if state.least_sure_first:
            piece, confidence = _least_sure(library, record.id, piece)
        subject = piece or (None if record.category else next(iter(library.pieces.of(ids)[0]), None))
        if subject and not subject.category:
            return Tile(record, piece, label_title(subject.kind))
        return Tile(record, piece, label_text((subject or record).category or ""), confidence)

    def _badges(self, row: int) -> tuple[Badge, ...]:
        results, photo_id = self._results, int(self._results.ids[row])
        badges = []
        if photo_id in results.name_matches:
            badges.append(Badge(_("By name")))
        # Cosines to text look misleadingly low, and an unrelated kind has no similarity to show.
        elif results.scores is not None and results.scores[row] > 0 and not results.state.words:
            badges.append(Badge(percent(results.scores[row])))
        if copies := results.copies.get(photo_id):
            badges.append(Badge(plural("+{count} copy", "+{count} copies", len(copies))))
        if (group := self.group(row)) is not None:
            likeness = _("Identical") if results.identical[group] else _("Near copies")
            badges.append(Badge(f"{group + 1:,} · {likeness}"))
        return tuple(badges)


def _least_sure(
    library: Library, photo: int, matching: PieceRecord | None
) -> tuple[PieceRecord | None, float | None]:
    """Returns the matching piece, or else the one with the least sure category, and that category's score."""
    pieces: Sequence[PieceRecord | None] = [matching] if matching else library.pieces.of([photo])[0]
    scores = {
        piece: tag.score
        for piece in pieces or [None]
        for tag in library.tags.of([piece or photo])
        if tag.kind == "category" and tag.score is not None
    }
    piece = min(scores, key=scores.__getitem__, default=matching)
    return piece, scores.get(piece)


def tile_window(piece: Box | None, record: PhotoRecord, aspect: float) -> Box:
    """Returns the part of the photo that a tile shows, in fractions: the piece and a margin, in its shape."""
    if not (record.width and record.height):
        return WHOLE_BOX
    aspect *= record.height / record.width
    if piece is None:  # A photo of nearly the tile's shape loses a sliver and fills it.
        width, height = min(aspect, 1), min(1 / aspect, 1)
        if width * height < 1 - _MAX_TRIMMED:
            return WHOLE_BOX
    else:
        padded = piece.padded(_PIECE_MARGIN)
        width = max(padded.width, padded.height * aspect)
        width, height = min(width, 1), min(width / aspect, 1)
    x1, y1, x2, y2 = piece or WHOLE_BOX
    left, top = min(max((x1 + x2 - width) / 2, 0), 1 - width), min(max((y1 + y2 - height) / 2, 0), 1 - height)
    return Box(left, top, left + width, top + height)


def _load_window(library: Library, record: PhotoRecord, window: Box, side: int) -> Image.Image:
    """Returns that window of the photo, sharp enough for a tile whose longer side is `side`."""
    longest = max(record.width, record.height, 1)
    needed = side * longest / max(window.width * record.width, window.height * record.height, 1)
    if needed > _LARGEST_FROM_THUMBNAIL:
        image = load_best_photo(library, record.id, min(round(needed), _LARGEST_DECODED)).image
    else:
        image = stored_thumbnail(library, record).image
    x1, y1, x2, y2 = map(round, window.scaled(*image.size))
    return image.crop((x1, y1, max(x2, x1 + 1), max(y2, y1 + 1)))


def _part_close_up(
    library: Library, photo_id: int, piece: PieceRecord | None, part: str, side: int
) -> Image.Image:
    """Returns a square close-up of a part, with the whole photo small in a corner."""
    photo, analysis = load_best_photo(library, photo_id, _PART_ZOOM * side), library.analyze(photo_id)
    if piece and (index := piece_index(analysis, piece.ref)) is not None:
        analysis = analysis.pieces[index].analysis
    # The search found the part here, even where the predicted category is one that has none.
    landmarks = tuple(replace(mark, visible=mark.score >= 0.5) for mark in analysis.landmarks)
    box = replace(analysis, garment=True, landmarks=landmarks).part_box(part)
    if box is None or min(box.width, box.height) < 1:
        return photo.image
    scale = photo.image.width / photo.width
    crop = photo.image.crop((box.x1 * scale, box.y1 * scale, box.x2 * scale + 1, box.y2 * scale + 1))
    enlarged = ImageOps.fit(crop, (side, side), Image.Resampling.LANCZOS)
    gap = max(side // 36, 1)
    whole = ImageOps.expand(ImageOps.contain(photo.image, (side // 3, side // 3)), gap // 3, "white")
    enlarged.paste(whole, (side - whole.width - gap, side - whole.height - gap))
    return enlarged


def _outline_piece(image: QImage, piece: Box, window: Box) -> None:
    across, down = image.width() / window.width, image.height() / window.height
    outline = QPainterPath()
    outline.addRect(rect_of(piece.scaled(across, down)).translated(-window.x1 * across, -window.y1 * down))
    with smooth_painter(image) as painter:
        shade_outside(painter, outline, QRectF(image.rect()), _SHADE_OPACITY)
        paint_outline(painter, outline)


class PieceTiles(GridSource):
    """Pieces cropped to their boxes. `look_up` returns a row's piece, and is called only to load it."""

    def __init__(
        self, library: Library, keys: Sequence[Hashable] | np.ndarray, look_up: Callable[[int], PhotoOrPiece]
    ) -> None:
        super().__init__(keys)
        self._library, self._look_up = library, look_up

    def load(self, row: int, width: int, height: int) -> Thumbnail:
        return Thumbnail(to_qimage(load_image(self._library, self._look_up(row), max(width, height))))
