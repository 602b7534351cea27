"""With no piece chosen, other views of the same shoot come first too: they match as wholes.

Street photos are all somewhat alike, so a look counts only where it stands out from its runners-up,
and where the piece that was searched for is there too.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

import numpy as np

from fashion_browser.imaging.colours import Colour
from fashion_browser.inference.model import Model
from fashion_browser.inference.spaces import EVEN_COLOUR_WEIGHT, LOOK
from fashion_browser.library.listing import swatches
from fashion_browser.library.query import Filters, Query

Names = tuple[str, ...]

_NEAREST = 0.8  # A board of coats and shoes asks for either, and not for something between them.
_RELATED_LOSS = 0.2  # With none, a yellow coat finds yellow tees before other coats.


class Term(NamedTuple):
    space: str
    vectors: np.ndarray  # One a row, with its weight. Of several, the nearest counts most.


@dataclass(frozen=True, eq=False)
class Target:
    """One piece that a photo should show. Its score is the sum of `likeness` and `preference`."""

    terms: tuple[Term, ...] = ()
    colours: tuple[tuple[Colour | str, float], ...] = ()  # Or their names, with weights.
    labels: tuple[tuple[Names, float], ...] = ()  # What a piece gains by showing any of the names.
    kinds: Names = ()
    kind_weight: float = 0  # What a piece of another kind loses.
    related: Names = ()  # Other kinds that lose only a little of that.
    without: Names = ()  # Tags, colours and kinds that rule a photo out.
    unwanted: bool = False  # A photo loses this score instead.
    among: Literal["pieces", "photos", "both"] = "pieces"  # A photo with no pieces is always one itself.

    def likeness(self, model: Model, stored: np.ndarray) -> np.ndarray:
        """For stored vectors; minus infinity where one lacks the part, or is blank."""
        scores = np.where(stored.any(axis=1), np.float32(0), -np.inf)
        for space, vectors in self.terms:
            closeness = model.spaces.vectors(space, stored) @ vectors.T
            scores += _NEAREST * closeness.max(axis=1) + (1 - _NEAREST) * closeness.mean(axis=1)
            scores[~model.spaces.members(space, stored)] = -np.inf
        return scores

    def preference(
        self,
        palettes: np.ndarray,
        of_kinds: Callable[[Names], np.ndarray],
        showing: Callable[[Names], np.ndarray],
    ) -> np.ndarray:
        """The functions give a flag for each palette's piece."""
        scores = np.zeros(len(palettes), np.float32)
        for colour, weight in self.colours:
            scores += weight * swatches.closeness(palettes, colour)
        for names, weight in self.labels:
            scores += weight * showing(names)
        if self.kinds:
            scores -= self.kind_loss(of_kinds)
        return scores

    def kind_loss(self, of_kinds: Callable[[Names], np.ndarray]) -> np.ndarray:
        share = np.where(of_kinds(self.related), _RELATED_LOSS, 1) if self.related else 1
        return self.kind_weight * share * ~of_kinds(self.kinds)


class Hits(NamedTuple):
    photos: np.ndarray
    pieces: np.ndarray  # The id of what matched in each; 0 where the whole photo did.
    scores: np.ndarray

    @classmethod
    def joined(cls, *parts: "Hits") -> "Hits":
        blank = np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0, np.float32)
        return cls(*map(np.concatenate, zip(blank, *parts, strict=True)))

    def take(self, rows: np.ndarray | slice) -> "Hits":
        return Hits(*(values[rows] for values in self))

    def once(self) -> "Hits":
        """Each photo's first."""
        return self.take(np.sort(np.unique(self.photos, return_index=True)[1]))

    def top(self, k: int) -> "Hits":
        """Each photo's best, best first; of equals, the earlier id."""
        hits, most = self.take(np.isfinite(self.scores)), 32 * k  # No photo has more pieces.
        if len(hits.scores) > most:
            hits = hits.take(hits.scores >= np.partition(hits.scores, -most)[-most])
        return hits.take(np.lexsort((hits.pieces, hits.photos, -hits.scores))).once().take(slice(k))


class Engine(Protocol):
    def best(self, targets: Sequence[Target], filters: Filters, k: int) -> Hits:
        """Photos by the mean of their scores for the wanted targets, less those for the unwanted.

        The first target is a wanted one. It names each hit's piece, and garment filters apply to it alone.
        """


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
