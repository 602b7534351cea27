"""What the desk's tools share about pieces: their pictures, labels, palettes and parts."""

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple, TypeVar

import numpy as np
from PIL import Image

from fashion_browser.errors import PhotoError
from fashion_browser.garments import PART_LANDMARKS, Box
from fashion_browser.imaging.colours import Colour, colour_distance
from fashion_browser.imaging.decode import THUMBNAIL_SIDE, load_photo
from fashion_browser.imaging.masks import Masked
from fashion_browser.inference.analysis import Analysis, Piece
from fashion_browser.library.library import Library
from fashion_browser.library.listing import swatches
from fashion_browser.library.listing.photos import PieceTable
from fashion_browser.library.records import PhotoRecord, PieceRecord, PieceRef
from fashion_browser.translation import _

PhotoOrPiece = int | PieceRecord  # A whole photo by its id, or one of its pieces.


def photo_of(shown: PhotoOrPiece) -> int:
    return shown.photo if isinstance(shown, PieceRecord) else shown


def photos_or_pieces_at(table: PieceTable, rows: np.ndarray) -> list[PhotoOrPiece]:
    rows_shown = zip(table.records(rows), table.photos[rows].tolist(), strict=True)
    return [record or photo for record, photo in rows_shown]


_Piece = TypeVar("_Piece", bound=Masked)
_MIN_IOU = 0.4
_PADDING = 0.04


def crop_box(piece: PieceRef | None) -> Box:
    """Returns the padded box to crop a piece to, in fractions of the photo."""
    return piece.box.padded(_PADDING).clipped(1, 1) if piece else Box(0, 0, 1, 1)


def matching_piece(analysis: Analysis, wanted: PieceRef) -> Piece | None:
    """Returns the piece that best matches `wanted`, as a new analysis may move a box or change a kind."""
    return piece_like(analysis.pieces, (analysis.width, analysis.height), wanted)


def piece_like(pieces: Sequence[_Piece], size: tuple[int, int], wanted: PieceRef) -> _Piece | None:
    """Does as `matching_piece`, among pieces of a photo of this size."""
    box = wanted.box.scaled(*size)
    near = [piece for piece in pieces if piece.box.iou(box) >= _MIN_IOU]
    return max(near, key=lambda piece: piece.box.iou(box) + 0.3 * (piece.kind == wanted.kind), default=None)


def piece_ref_of(shown: PhotoOrPiece | None) -> PieceRef | None:
    return PieceRef(shown.kind, shown.box) if isinstance(shown, PieceRecord) else None


def load_image(library: Library, shown: PhotoOrPiece, side: int) -> Image.Image:
    """Loads a photo, or a piece cropped to its box, with a long side of up to `side`."""
    return load_region(library, library.photos.record(photo_of(shown)), crop_box(piece_ref_of(shown)), side)[
        0
    ]


def load_region(
    library: Library, record: PhotoRecord, crop: Box, side: int | None
) -> tuple[Image.Image, bool]:
    """Loads part of a photo, given in shares, with a long side of up to `side`, or with None at full size.

    It also returns whether the thumbnail had to stand in for an original that is out of reach.
    """
    width, height = record.width or 1, record.height or 1
    needed = side and math.ceil(side * max(width, height) / max(crop.width * width, crop.height * height))
    image, wants_original = None, needed is None or needed > THUMBNAIL_SIDE
    # Another picture may have taken a missing photo's name.
    if wants_original and not record.offline:
        with suppress(PhotoError):
            image = load_photo(record.path, needed).image
    from_thumbnail = wants_original and image is None
    if image is None:
        if not (thumbnail := library.photos.thumbnail(record.id)):
            raise PhotoError(_("This photo can't be read; plug in its drive, or locate its folder."))
        image = load_photo(thumbnail).image
    region = Box(*np.round(crop.scaled(*image.size), 3).tolist())
    scale = min((side or math.inf) / max(region.width, region.height), 1)
    size = (max(round(region.width * scale), 1), max(round(region.height * scale), 1))
    return image.resize(size, Image.Resampling.LANCZOS, region, reducing_gap=3), from_thumbnail


_MAX_SAMPLED = 1500
_SAME_COLOUR = 8.0
_MIN_SHARE = 0.015


def shared_palette(colours: Sequence[Colour], size: int) -> list[Colour]:
    """Returns the commonest colours, with their shares. Unlike K-means, it never mixes two into a third."""
    if not colours:
        return []
    lab = np.array([colour.lab for colour in colours])
    weights = np.array([colour.share for colour in colours])
    distances = colour_distance(lab[:, None], lab[None])
    closeness, weights = np.exp(-((distances / _SAME_COLOUR) ** 2)), weights / weights.sum()
    palette: list[Colour] = []
    while len(palette) < size and weights.any():
        peak = int(((closeness @ weights) * (weights > 0)).argmax())
        near = distances[peak] < 1.5 * _SAME_COLOUR
        mean = np.average(lab, axis=0, weights=weights * closeness[peak])
        palette.append(Colour(tuple(mean.tolist()), float(weights[near].sum())))
        weights = weights * ~near
    common = [colour for colour in palette if colour.share >= _MIN_SHARE]
    return sorted(common, key=lambda colour: -colour.share)


def table_palette(packed: np.ndarray, size: int) -> list[Colour]:
    """Returns the shared palette of a sample of a `PieceTable`'s packed palettes."""
    sample = packed[:: 3 * len(packed) // _MAX_SAMPLED + 1].tolist()
    return shared_palette([colour for palette in sample for colour in swatches.unpack(palette)], size)


_VIEW_WIDTHS = {"collar": 3.0, "sleeve": 1.4, "waistline": 1.8, "hem": 1.6}  # Times the part's width.


class Anchor(NamedTuple):
    """A point of a photo to centre on, and the width of photo to show round it."""

    x: float
    y: float
    unit: float


def anchor_at(analysis: Analysis, part: str, chosen: Piece | None = None) -> Anchor | None:
    """Returns the anchor of a part, on the chosen piece or else the most prominent one that has it."""
    pieces = [chosen] if chosen else analysis.pieces
    for garment in [piece.analysis for piece in pieces] or [analysis]:
        left, right = (garment.landmarks[index] for index in PART_LANDMARKS[part])
        if part == "sleeve":  # The distance between the cuffs depends on the pose.
            if box := garment.part_box(part):
                unit = _VIEW_WIDTHS[part] * max(box.width, box.height)
                return Anchor((box.x1 + box.x2) / 2, (box.y1 + box.y2) / 2, unit)
        elif garment.garment and left.visible and right.visible:
            width = max(abs(complex(left.x - right.x, left.y - right.y)), garment.region.width / 20)
            return Anchor((left.x + right.x) / 2, (left.y + right.y) / 2, _VIEW_WIDTHS[part] * width)
    return None
