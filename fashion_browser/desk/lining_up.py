"""The same part of several garments, at the same size."""

from typing import NamedTuple

from fashion_browser.garments import PART_LANDMARKS
from fashion_browser.inference.analysis import Analysis, Piece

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
