"""With no piece chosen, other views of the same shoot come first too: they match as wholes.

Street photos are all somewhat alike, so a look counts only where it stands out from its runners-up,
and where the piece that was searched for is there too.
"""

import numpy as np

from fashion_browser.inference.model import Model
from fashion_browser.inference.spaces import EVEN_COLOUR_WEIGHT, LOOK
from fashion_browser.library.query import Query
from fashion_browser.library.search.targets import Target, Term

LOOKS_COMPARED = 20

_LEAST_LOOK, _MARGIN, _LIFT = 0.5, 0.1, 0.1
_LEAST_PIECE = 0.2  # A piece of another kind scores less.
_SURE_LOOK = 0.7  # From here it is the same shoot, even where this view is of another of its pieces.


def look_target(query: Query, model: Model) -> Target | None:
    """None where the query has no pieces, or asks for anything in particular."""
    chosen = query.piece is not None or query.whole_look or query.box or query.part
    steered = query.words or query.colour or query.colour_weight != EVEN_COLOUR_WEIGHT
    if chosen or steered or not (query.analysis and query.analysis.pieces):
        return None
    vector = model.spaces.query(LOOK, query.analysis.features.vector)
    return Target(terms=(Term(LOOK, vector[None]),), among="photos")


def standing_out(looks: np.ndarray) -> np.ndarray:
    """Flags for looks' scores, along the last axis."""
    best = np.sort(looks, axis=-1)[..., -LOOKS_COMPARED:]
    return looks > np.maximum(best[..., :1] + _MARGIN, _LEAST_LOOK)


def view_scores(looks: np.ndarray, pieces: np.ndarray) -> np.ndarray:
    """What photos score, from their looks, which stand out, and from their best pieces."""
    return np.where((pieces > _LEAST_PIECE) | (looks > _SURE_LOOK), np.maximum(pieces, looks + _LIFT), pieces)
