"""With no piece chosen, other views of the same shoot come first too: they match as wholes.

Street photos are all somewhat alike, so a look counts only where it stands out from its runners-up.
"""

import numpy as np

from fashion_browser.inference.model import Model
from fashion_browser.inference.spaces import EVEN_COLOUR_WEIGHT, LOOK
from fashion_browser.library.query import Query
from fashion_browser.library.search.targets import Target, Term

LOOKS_COMPARED = 20

_LEAST_LOOK, _MARGIN, _LIFT = 0.5, 0.1, 0.1


def look_target(query: Query, model: Model) -> Target | None:
    """None where the query has no pieces, or asks for anything in particular."""
    chosen = query.piece is not None or query.whole_look or query.box or query.part
    steered = query.words or query.colour or query.colour_weight != EVEN_COLOUR_WEIGHT
    if chosen or steered or not (query.analysis and query.analysis.pieces):
        return None
    vector = model.spaces.query(LOOK, query.analysis.features.vector)
    return Target(terms=(Term(LOOK, vector[None]),), among="photos")


def view_scores(looks: np.ndarray) -> np.ndarray:
    """From looks' scores, along the last axis, what each may score in its piece's place, or -inf."""
    best = np.sort(looks, axis=-1)[..., -LOOKS_COMPARED:]
    return np.where(looks > np.maximum(best[..., :1] + _MARGIN, _LEAST_LOOK), looks + _LIFT, -np.inf)
