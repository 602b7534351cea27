"""Why two photos match."""

import numpy as np

from fashion_browser.garments import PARTS
from fashion_browser.inference.analysis import Analysis
from fashion_browser.inference.model import Model
from fashion_browser.inference.spaces import LOOK, PIECE, unit
from fashion_browser.library.query import Comparison


def compare(model: Model, first: Analysis, second: Analysis) -> Comparison:
    """Two photos as wholes, or two pieces, which have no pieces of their own."""
    whole = LOOK if first.pieces or second.pieces or not model.has_pieces else PIECE
    spaces, stored = model.spaces, np.array([first.features.vector, second.features.vector])

    def cosine(space: str) -> float:
        return float(np.dot(*spaces.vectors(space, stored)))

    def weighted(colour_weight: float) -> float:
        return float(np.dot(*(unit(spaces.query(whole, vector, colour_weight)) for vector in stored)))

    first_tags, second_tags = (
        [tag.name for tag in analysis.categories[:1] if analysis.tagged] + [tag.name for tag in analysis.tags]
        for analysis in (first, second)
    )
    return Comparison(
        overall=cosine(whole),
        cut=weighted(0),
        colour=weighted(1),
        parts={part: cosine(part) for part in PARTS if first.part_box(part) and second.part_box(part)},
        shared_tags=tuple(name for name in first_tags if name in second_tags),
    )
