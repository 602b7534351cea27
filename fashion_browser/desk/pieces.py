"""A library's pieces, for the desk and the exports: matching, loading, describing and zooming in on them."""

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple, TypeVar

import numpy as np
from PIL import Image

from fashion_browser.errors import PhotoError
from fashion_browser.garments import PART_LANDMARKS, WHOLE_BOX, Box
from fashion_browser.imaging import palettes
from fashion_browser.imaging.colours import Colour
from fashion_browser.imaging.decode import THUMBNAIL_SIDE, load_photo
from fashion_browser.imaging.masks import Masked
from fashion_browser.inference.analysis import Analysis, Piece
from fashion_browser.library.library import Library
from fashion_browser.library.listing.photos import PieceTable
from fashion_browser.library.records import PhotoRecord, PieceRecord, PieceRef
from fashion_browser.library.storage.labels import ATTRIBUTE, CATEGORY, FROM_FILE, TAG
from fashion_browser.library.storage.regions import Region
from fashion_browser.translation import N_, _

UNREACHABLE = N_("This photo can't be read; plug in its drive, or locate its folder.")

PhotoOrPiece = int | PieceRecord  # A whole photo by its id, or one of its pieces.


def photo_of(shown: PhotoOrPiece) -> int:
    return shown.photo if isinstance(shown, PieceRecord) else shown


def piece_ref_of(shown: PhotoOrPiece | None) -> PieceRef | None:
    return shown.ref if isinstance(shown, PieceRecord) else None


def photos_or_pieces_at(table: PieceTable, rows: np.ndarray) -> list[PhotoOrPiece]:
    pairs = zip(table.records(rows), table.photos[rows].tolist(), strict=True)
    return [piece or photo for piece, photo in pairs]


_Piece = TypeVar("_Piece", bound=Masked)
_MIN_IOU = 0.4
_PADDING = 0.04


def crop_box(piece: PieceRef | None) -> Box:
    """Returns the padded box to crop a piece to, in shares of the photo."""
    return piece.box.padded(_PADDING).clipped(1, 1) if piece else WHOLE_BOX


def matching_piece(analysis: Analysis, wanted: PieceRef) -> Piece | None:
    """Returns the piece that best matches `wanted`, as a new analysis may move a box or change a kind."""
    return piece_like(analysis.pieces, (analysis.width, analysis.height), wanted)


def piece_like(pieces: Sequence[_Piece], size: tuple[int, int], wanted: PieceRef) -> _Piece | None:
    """Returns the piece that best matches `wanted`, among those of a photo of this size."""
    box = wanted.box.scaled(*size)
    near = [piece for piece in pieces if piece.box.iou(box) >= _MIN_IOU]
    return max(near, key=lambda piece: piece.box.iou(box) + 0.3 * (piece.kind == wanted.kind), default=None)


def load_image(library: Library, shown: PhotoOrPiece, side: int) -> Image.Image:
    """Loads a photo, or a piece cropped to its box, with a long side of up to `side`."""
    record = library.photos.record(photo_of(shown))
    return load_region(library, record, crop_box(piece_ref_of(shown)), side)[0]


def load_region(
    library: Library, record: PhotoRecord, crop: Box, side: int | None
) -> tuple[Image.Image, bool]:
    """Loads part of a photo, given in shares, with a long side of up to `side`, or with None at full size.

    It also returns whether the thumbnail had to stand in for an original that is out of reach.
    """
    width, height = record.width or 1, record.height or 1
    needed = side and math.ceil(side * max(width, height) / max(crop.width * width, crop.height * height))
    wants_original = needed is None or needed > THUMBNAIL_SIDE
    image = None
    # Another picture may have taken a missing photo's name.
    if wants_original and not record.offline:
        with suppress(PhotoError):
            image = load_photo(record.path, needed).image
    from_thumbnail = wants_original and image is None
    if image is None:
        if not (thumbnail := library.photos.thumbnail(record.id)):
            raise PhotoError(_(UNREACHABLE))
        image = load_photo(thumbnail).image
    region = Box(*np.round(crop.scaled(*image.size), 3).tolist())
    scale = min((side or math.inf) / max(region.width, region.height), 1)
    size = (max(round(region.width * scale), 1), max(round(region.height * scale), 1))
    return image.resize(size, Image.Resampling.LANCZOS, region, reducing_gap=3), from_thumbnail


_VIEW_WIDTHS = {"collar": 3.0, "sleeve": 1.4, "waistline": 1.8, "hem": 1.6}  # Times the part's width.


class Anchor(NamedTuple):
    """A point of a photo to centre on, and the width of photo to show round it."""

    x: float
    y: float
    width: float


def anchor_at(analysis: Analysis, part: str, chosen: Piece | None = None) -> Anchor | None:
    """Returns the anchor of a part, on the chosen piece or else the most prominent one that has it."""
    pieces = [chosen] if chosen else analysis.pieces
    for garment in [piece.analysis for piece in pieces] or [analysis]:
        left, right = (garment.landmarks[index] for index in PART_LANDMARKS[part])
        if part == "sleeve":  # The distance between the cuffs depends on the pose.
            if box := garment.part_box(part):
                return Anchor(*box.centre, _VIEW_WIDTHS[part] * max(box.width, box.height))
        elif garment.garment and left.visible and right.visible:
            width = max(abs(complex(left.x - right.x, left.y - right.y)), garment.crop.width / 20)
            return Anchor((left.x + right.x) / 2, (left.y + right.y) / 2, _VIEW_WIDTHS[part] * width)
    return None


class PieceDescription(NamedTuple):
    """What a sheet says about a photo or a piece, with a person's corrections.

    A score is the model's confidence from 0 to 1, and is 1 for a label that a person gave.
    """

    category: str
    score: float | None
    attributes: dict[str, float]  # The surest first, and without those that tell a reader nothing.
    tags: list[str]  # The photo's other tags and keywords.
    colours: list[Colour]


def describe_region(library: Library, region: Region, whole: Region) -> PieceDescription:
    """Describes one of `library.pieces.regions`. `whole` is the region of its whole photo."""
    category, score = next(iter(_label_scores(region, CATEGORY).items()), ("", None))
    scores = _label_scores(region, ATTRIBUTE)
    informative = library.required_model().card.worth_showing(scores)
    shown = [name for name in scores if name in informative or scores[name] >= FROM_FILE]
    return PieceDescription(
        category,
        None if score is None else min(score / 100, 1),
        {name: min(scores[name] / 100, 1) for name in shown},
        list(_label_scores(whole, TAG)),
        palettes.unpack(region.palette),
    )


def _label_scores(region: Region, label_type: str) -> dict[str, int]:
    """Returns the scores of a region's labels of one type, the highest first."""
    ranked = sorted(region.labels.items(), key=lambda item: -item[1])
    return {label.name: score for label, score in ranked if label.type == label_type}
