"""The pixels of a photo or a piece, at the size that it is shown."""

import math
from contextlib import suppress
from typing import NamedTuple

from PIL import Image

from fashion_browser.desk.pieces import Shown, photo_of
from fashion_browser.errors import FashionBrowserError, PhotoError
from fashion_browser.garments import Box
from fashion_browser.imaging.decode import THUMBNAIL_SIDE, load_photo
from fashion_browser.inference.analysis import Analysis, Piece
from fashion_browser.library.library import Library
from fashion_browser.library.records import PieceRecord, PieceRef
from fashion_browser.translation import _

_SAME_PIECE = 0.4  # Overlap of two boxes.
_PADDING = 0.04


class Picture(NamedTuple):
    image: Image.Image  # RGBA where it is cut out.
    from_thumbnail: bool  # Though more was asked for: the original is out of reach.


def crop_box(piece: PieceRef | None) -> Box:
    """In shares of the photo."""
    return piece.box.padded(_PADDING).clipped(1, 1) if piece else Box(0, 0, 1, 1)


def piece_like(analysis: Analysis, wanted: PieceRef) -> Piece | None:
    """A new analysis moves boxes a little, and may change its mind about a kind."""
    box = wanted.box.scaled(analysis.width, analysis.height)
    near = [piece for piece in analysis.pieces if piece.box.iou(box) >= _SAME_PIECE]
    return max(near, key=lambda piece: piece.box.iou(box) + 0.3 * (piece.kind == wanted.kind), default=None)


def piece_ref(shown: Shown | None) -> PieceRef | None:
    return PieceRef(shown.kind, shown.box) if isinstance(shown, PieceRecord) else None


def picture_shown(library: Library, shown: Shown, side: int) -> Image.Image:
    return picture_of(library, photo_of(shown), piece_ref(shown), side).image


def picture_of(
    library: Library, photo: int, piece: PieceRef | None, side: int, *, cut_out: bool = False
) -> Picture:
    """With a long side of `side`, where the photo has it. A piece that has no mask is cropped."""
    record, crop = library.photos.record(photo), crop_box(piece)
    width, height = record.width or 1, record.height or 1
    needed = math.ceil(side * max(width, height) / max(crop.width * width, crop.height * height))
    image, wants_original = None, needed > THUMBNAIL_SIDE
    # Another picture may have taken a missing photo's name.
    if wants_original and not record.offline:
        with suppress(PhotoError):
            image = load_photo(record.path, needed).image
    from_thumbnail = wants_original and image is None
    if image is None:
        if not (thumbnail := library.photos.thumbnail(photo)):
            raise PhotoError(_("This photo can't be read; plug in its drive, or locate its folder."))
        image = load_photo(thumbnail).image
    region = crop.scaled(*image.size)
    scale = min(side / max(region.width, region.height), 1)
    size = (max(round(region.width * scale), 1), max(round(region.height * scale), 1))
    image = image.resize(size, Image.Resampling.LANCZOS, region, reducing_gap=3)
    if piece and cut_out:
        from fashion_browser.imaging.masks import cut_by_mask  # SciPy would slow the window's start.

        with suppress(FashionBrowserError):
            analysis = library.analyze(photo)
            if found := piece_like(analysis, piece):
                image = cut_by_mask(
                    image, crop.scaled(analysis.width, analysis.height), found, analysis.pieces
                )
    return Picture(image, from_thumbnail)
