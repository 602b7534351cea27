"""A table of pieces, as the map and the comparison read it."""

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from PIL import Image

from fashion_browser.errors import FashionBrowserError, PhotoError
from fashion_browser.garments import PART_LANDMARKS, PIECE_KINDS, Box
from fashion_browser.imaging.colours import Colour, colour_distance
from fashion_browser.imaging.decode import THUMBNAIL_SIDE, load_photo
from fashion_browser.inference.analysis import Analysis, Piece
from fashion_browser.library.library import Library
from fashion_browser.library.listing import swatches
from fashion_browser.library.listing.photos import PieceTable
from fashion_browser.library.records import PieceRecord, PieceRef
from fashion_browser.translation import _

_MOST_SAMPLED = 1500
_SAME_COLOUR = 8.0
_LEAST_SHARE = 0.015


def shared_palette(colours: Sequence[Colour], most: int) -> list[Colour]:
    """Commonest first, with shares of all the cloth. Unlike K-means, it never mixes two into a third."""
    if not colours:
        return []
    lab, weights = (
        np.array([colour.lab for colour in colours]),
        np.array([colour.share for colour in colours]),
    )
    distances = colour_distance(lab[:, None], lab[None])
    closeness, weights = np.exp(-((distances / _SAME_COLOUR) ** 2)), weights / weights.sum()
    palette: list[Colour] = []
    while len(palette) < most and weights.any():
        peak = int(((closeness @ weights) * (weights > 0)).argmax())
        near = distances[peak] < 1.5 * _SAME_COLOUR
        mean = np.average(lab, axis=0, weights=weights * closeness[peak])
        palette.append(Colour(tuple(mean.tolist()), float(weights[near].sum())))
        weights = weights * ~near
    return sorted(
        (colour for colour in palette if colour.share >= _LEAST_SHARE), key=lambda colour: -colour.share
    )


def table_palette(packed: np.ndarray, most: int) -> list[Colour]:
    """Of a `PieceTable`'s palettes."""
    sample = packed[:: 3 * len(packed) // _MOST_SAMPLED + 1]
    return shared_palette([colour for one in sample.tolist() for colour in swatches.unpack(one)], most)


PhotoOrPiece = int | PieceRecord  # A whole photo by its id, or one of its pieces.


def photo_of(shown: PhotoOrPiece) -> int:
    return shown.photo if isinstance(shown, PieceRecord) else shown


def label_masks(table: PieceTable) -> dict[tuple[str, str], np.ndarray]:
    """A flag a row, by (facet, name)."""
    kinds = {("kind", kind): table.kinds == number for number, kind in enumerate(PIECE_KINDS)}
    return {key: flags for key, flags in (kinds | dict(table.labels())).items() if flags.any()}


def photos_or_pieces_at(table: PieceTable, rows: np.ndarray) -> list[PhotoOrPiece]:
    return [
        record or photo
        for record, photo in zip(table.records(rows), table.photos[rows].tolist(), strict=True)
    ]


_SAME_PIECE = 0.4  # Overlap of two boxes.
_PADDING = 0.04


class PieceImage(NamedTuple):
    image: Image.Image  # RGBA where it is cut out.
    from_thumbnail: bool  # Though more was asked for: the original is out of reach.


def crop_box(piece: PieceRef | None) -> Box:
    """In shares of the photo."""
    return piece.box.padded(_PADDING).clipped(1, 1) if piece else Box(0, 0, 1, 1)


def matching_piece(analysis: Analysis, wanted: PieceRef) -> Piece | None:
    """A new analysis moves boxes a little, and may change its mind about a kind."""
    box = wanted.box.scaled(analysis.width, analysis.height)
    near = [piece for piece in analysis.pieces if piece.box.iou(box) >= _SAME_PIECE]
    return max(near, key=lambda piece: piece.box.iou(box) + 0.3 * (piece.kind == wanted.kind), default=None)


def piece_ref_of(shown: PhotoOrPiece | None) -> PieceRef | None:
    return PieceRef(shown.kind, shown.box) if isinstance(shown, PieceRecord) else None


def load_image(library: Library, shown: PhotoOrPiece, side: int) -> Image.Image:
    return load_piece_image(library, photo_of(shown), piece_ref_of(shown), side).image


def load_piece_image(
    library: Library, photo: int, piece: PieceRef | None, side: int, *, cut_out: bool = False
) -> PieceImage:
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
            if found := matching_piece(analysis, piece):
                image = cut_by_mask(
                    image, crop.scaled(analysis.width, analysis.height), found, analysis.pieces
                )
    return PieceImage(image, from_thumbnail)


_SEEN = {"collar": 3.0, "sleeve": 1.4, "waistline": 1.8, "hem": 1.6}  # Times the part's width.


class Anchor(NamedTuple):
    """A point of a photo, and the length that stands for one there."""

    x: float
    y: float
    unit: float


def anchor_at(analysis: Analysis, part: str, chosen: Piece | None = None) -> Anchor | None:
    """On the chosen piece, or else the most prominent that has the part. Its `unit` is the width to show."""
    for garment in (
        [chosen.analysis] if chosen else [piece.analysis for piece in analysis.pieces] or [analysis]
    ):
        left, right = (garment.landmarks[index] for index in PART_LANDMARKS[part])
        if part == "sleeve":  # Cuffs lie as far apart as the pose has it.
            if box := garment.part_box(part):
                return Anchor(
                    (box.x1 + box.x2) / 2, (box.y1 + box.y2) / 2, _SEEN[part] * max(box.width, box.height)
                )
        elif garment.garment and left.visible and right.visible:
            width = max(abs(complex(left.x - right.x, left.y - right.y)), garment.region.width / 20)
            return Anchor((left.x + right.x) / 2, (left.y + right.y) / 2, _SEEN[part] * width)
    return None
