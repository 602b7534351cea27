"""What of a photo its tile shows: all of it, a piece, or a part. Each may wait on the disk."""

from dataclasses import replace

from PIL import Image, ImageOps

from fashion_browser.garments import Box
from fashion_browser.imaging.decode import THUMBNAIL_SIDE
from fashion_browser.library.library import Library
from fashion_browser.library.records import PhotoRecord, PieceRecord, PieceRef
from fashion_browser.ui.browse.state.pieces import piece_index
from fashion_browser.ui.browse.state.sources import best_photo, stored_thumbnail

# A tile much larger than the stored thumbnail is worth decoding the original for.
_LARGEST_FROM_THUMBNAIL = 1.3 * THUMBNAIL_SIDE
_LARGEST_DECODED = 2400
_PART_ZOOM = 3
_MOST_TRIMMED = 0.08
_ROUND_A_PIECE = 0.1
WHOLE = Box(0, 0, 1, 1)


def window_on(piece: Box | None, record: PhotoRecord, aspect: float) -> Box:
    """In shares: the piece with a margin, in the tile's shape as far as the photo allows."""
    if not (record.width and record.height):
        return WHOLE
    aspect *= record.height / record.width
    if piece is None:  # A photo of nearly the tile's shape loses a sliver and fills it.
        width, height = min(aspect, 1), min(1 / aspect, 1)
        if width * height < 1 - _MOST_TRIMMED:
            return WHOLE
    else:
        padded = piece.padded(_ROUND_A_PIECE)
        width = max(padded.width, padded.height * aspect)
        width, height = min(width, 1), min(width / aspect, 1)
    x1, y1, x2, y2 = piece or WHOLE
    left, top = min(max((x1 + x2 - width) / 2, 0), 1 - width), min(max((y1 + y2 - height) / 2, 0), 1 - height)
    return Box(left, top, left + width, top + height)


def cropped(library: Library, record: PhotoRecord, window: Box, side: int) -> Image.Image:
    """`side` is the tile's longer one."""
    longest = max(record.width, record.height, 1)
    needed = side * longest / max(window.width * record.width, window.height * record.height, 1)
    if needed > _LARGEST_FROM_THUMBNAIL:
        image = best_photo(library, record.id, min(round(needed), _LARGEST_DECODED)).image
    else:
        image = stored_thumbnail(library, record).image
    x1, y1, x2, y2 = map(round, window.scaled(*image.size))
    return image.crop((x1, y1, max(x2, x1 + 1), max(y2, y1 + 1)))


def part_enlarged(
    library: Library, photo_id: int, piece: PieceRecord | None, part: str, side: int
) -> Image.Image:
    """With the whole photo small in a corner."""
    photo, analysis = best_photo(library, photo_id, _PART_ZOOM * side), library.analyze(photo_id)
    if piece and (index := piece_index(analysis, PieceRef(piece.kind, piece.box))) is not None:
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
