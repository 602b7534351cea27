"""Any number of photos' features that resemble a few thousand real ones."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from fashion_browser.inference.card import VectorLayout
from fashion_browser.inference.features import Features, PieceFeatures

PIECES_A_PHOTO = 4

_BATCH = 2_000
_MAIN_SHARE = (0.5, 0.9)
_PERTURBATION = 0.25


def mixed(
    real: np.ndarray, layout: VectorLayout, main: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """Each of the rows `main` as float16, blended with another and moved by the difference of two more.

    That perturbation has the covariance of real photos, which plain noise would lack.
    """
    other, plus, minus = random.integers(len(real), size=(3, len(main)))
    share = random.uniform(*_MAIN_SHARE, (len(main), 1)).astype(np.float32)
    batch = real[main] * share + real[other] * (1 - share) + (real[plus] - real[minus]) * _PERTURBATION
    batch[:, layout.presence] = real[main, layout.presence]
    batch[:, layout.colour] = batch[:, layout.colour].clip(0)
    return batch.astype(np.float16)


def mixed_photos(real: Sequence[Features], layout: VectorLayout, count: int) -> Iterator[list[Features]]:
    """In batches. Where the real ones have pieces, each gets four, mixed within their kinds."""
    random = np.random.default_rng(0)
    wholes = np.array([features.vector for features in real], np.float32)
    pieces = sorted((piece for features in real for piece in features.pieces), key=lambda piece: piece.kind)
    of_pieces = np.array([piece.features.vector for piece in pieces], np.float32)
    kinds, starts = np.unique([piece.kind for piece in pieces], return_index=True)
    for start in range(0, count, _BATCH):
        size = min(_BATCH, count - start)
        chosen = random.integers(max(len(pieces), 1), size=size * PIECES_A_PHOTO * bool(pieces))
        made: dict[int, PieceFeatures] = {}
        for first, last in zip(starts, [*starts[1:], len(pieces)][: len(kinds)], strict=True):
            places = np.flatnonzero((chosen >= first) & (chosen < last))
            vectors = mixed(of_pieces[first:last], layout, chosen[places] - first, random)
            for place, vector in zip(places.tolist(), vectors, strict=True):
                piece = pieces[chosen[place]]
                made[place] = replace(piece, features=replace(piece.features, vector=vector))
        main = random.integers(len(real), size=size)
        yield [
            replace(real[row], vector=vector, pieces=tuple(made[n] for n in range(place, len(made), size)))
            for place, (row, vector) in enumerate(zip(main, mixed(wholes, layout, main, random), strict=True))
        ]
