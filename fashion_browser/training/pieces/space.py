"""The projection in which a piece in the street lies near its product."""

from collections.abc import Sequence

import numpy as np

from fashion_browser.garments import PIECE_KINDS
from fashion_browser.inference.pieces.maps import CELL
from fashion_browser.inference.siglip.pieces import PieceHead
from fashion_browser.inference.spaces import unit
from fashion_browser.training.pieces.samples import Sample
from fashion_browser.training.pieces.scene import flags
from fashion_browser.training.search_recipe import against_framing, whitened_axes

_SIZE = 128
_LEAST_COVER = 0.5  # Tokens.


def outlined_vectors(head: PieceHead, sample: Sample) -> dict[str, np.ndarray]:
    """Each labelled piece's pooled vector."""
    rows, columns, _ = sample.codes.shape
    covers = {
        kind: (sample.allowed == flags(kind)).reshape(rows, CELL, columns, CELL).mean(axis=(1, 3))
        for kind in PIECE_KINDS
    }
    covers = {kind: cover for kind, cover in covers.items() if cover.sum() >= _LEAST_COVER}
    pooled = head.pool(sample.tokens, np.stack(list(covers.values()))) if covers else []
    return dict(zip(covers, pooled, strict=True))


def space_arrays(head: PieceHead, views: Sequence[tuple[int, Sample]]) -> dict[str, np.ndarray]:
    """Views with one number show the same outfit."""
    pieces = [
        (number * len(PIECE_KINDS) + PIECE_KINDS.index(kind), vector)
        for number, sample in views
        for kind, vector in outlined_vectors(head, sample).items()
    ]
    items, vectors = np.array([item for item, _ in pieces]), unit(np.stack([vector for _, vector in pieces]))
    steadying = against_framing(vectors, items)
    axes = steadying @ whitened_axes(vectors @ steadying, _SIZE, whitening=0.15)
    return {"piece_mean": vectors.mean(axis=0).astype(np.float16), "piece_axes": axes.astype(np.float16)}
