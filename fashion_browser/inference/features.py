"""A photo's features, which are small enough to store, and the landmark finder, which makes them."""

from __future__ import annotations

import zlib
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from fashion_browser.garments import LANDMARKS, PIECE_KINDS, Box
from fashion_browser.imaging.colours import Colour, ColourFeatures, garment_colours

if TYPE_CHECKING:
    from fashion_browser.inference.backbone import BackboneOutput
    from fashion_browser.inference.runtime import Graph

_HEADER = np.dtype(
    [
        ("rows", "<u2"),
        ("columns", "<u2"),
        ("colours", "<u2"),
        ("points", "<f2", (len(LANDMARKS), 2)),
        ("certainty", "<f2", len(LANDMARKS)),
        ("outfit", "<f2", (2, 4)),
    ]
)
_PIECE_HEADER = np.dtype([("kind", "u1"), ("shape", "u1", 2), ("score", "<f2"), ("boxes", "<f4", (2, 4))])


@dataclass(frozen=True, eq=False)
class Features:
    """The features of a photo or a piece. Positions run from 0 to 1 across the crop that was analysed."""

    vector: np.ndarray  # float16, in the card's VectorLayout. Tags and searches need only this.
    points: np.ndarray  # (8, 2)
    certainty: np.ndarray  # (8,) the share of each heatmap that lies near its point.
    heatmaps: np.ndarray  # (8, rows, columns) uint8, each scaled to a peak of 255.
    colours: tuple[Colour, ...]  # The garment's, largest first.
    outfit: np.ndarray  # (2, 4) boxes of a separate top and bottom by their landmarks, or NaN.
    pieces: tuple[PieceFeatures, ...] = ()  # Most prominent first. They are stored apart.

    @property
    def regions(self) -> list[Features]:
        """The features of the whole, and then of each piece. So every photo has at least one."""
        return [self, *(piece.features for piece in self.pieces)]

    @property
    def main(self) -> Features:
        """The most prominent piece's features or, in a photo with no pieces, these."""
        return self.pieces[0].features if self.pieces else self

    @classmethod
    def blank(cls, size: int) -> Features:
        count = len(LANDMARKS)
        points, heatmaps = np.full((count, 2), 0.5, np.float16), np.zeros((count, 1, 1), np.uint8)
        certainty, outfit = np.zeros(count, np.float16), np.full((2, 4), np.nan, np.float16)
        return cls(np.zeros(size, np.float16), points, certainty, heatmaps, (), outfit)

    def details(self) -> bytes:
        """Packs everything but the vector and the pieces, for storing beside it."""
        return zlib.compress(self._packed())

    @classmethod
    def restore(cls, vector: np.ndarray, details: bytes) -> Features:
        return cls._unpacked(vector, zlib.decompress(details))

    def _packed(self) -> bytes:
        fields = (*self.heatmaps.shape[1:], len(self.colours), self.points, self.certainty, self.outfit)
        colours = np.array([(*colour.lab, colour.share) for colour in self.colours], "<f2")
        return np.array(fields, _HEADER).tobytes() + colours.tobytes() + self.heatmaps.tobytes()

    @classmethod
    def _unpacked(cls, vector: np.ndarray, data: bytes) -> Features:
        header = np.frombuffer(data, _HEADER, 1)[0]
        colours = np.frombuffer(data, "<f2", 4 * header["colours"], _HEADER.itemsize).reshape(-1, 4)
        heatmaps = np.frombuffer(data, np.uint8, offset=_HEADER.itemsize + colours.nbytes)
        return cls(
            vector=vector,
            points=header["points"],
            certainty=header["certainty"],
            heatmaps=heatmaps.reshape(len(LANDMARKS), header["rows"], header["columns"]),
            colours=tuple(Colour(tuple(row[:3]), row[3]) for row in colours.tolist()),
            outfit=header["outfit"],
        )


@dataclass(frozen=True, eq=False)
class PieceFeatures:
    """A piece's kind, place and features. Its boxes run from 0 to 1 across the photo's analysed crop."""

    kind: str
    score: float
    box: Box
    mask: np.ndarray  # uint8, covering the box.
    crop: Box  # A little more than the box: what `features` were read from.
    features: Features
    # Under a model that finds a user's classes, each one's probability. All are 0 if it is of none.
    class_scores: np.ndarray | None = None
    photo_vector: np.ndarray | None = None  # Set where it is its photo's only piece. It isn't stored.

    @property
    def tag_vector(self) -> np.ndarray:
        """The vector that its tags are read from: its own or, if it is the only piece, its photo's."""
        return self.features.vector if self.photo_vector is None else self.photo_vector

    @property
    def confidence(self) -> float:
        """The probability that this is a separate piece, and not part of another in the outfit."""
        return self.score if self.photo_vector is None and self.class_scores is None else 1

    @property
    def has_class(self) -> bool:
        """Whether it was found as one of a user's classes."""
        return self.class_scores is not None and bool(self.class_scores.any())

    def details(self) -> bytes:
        """Packs everything but the vector."""
        fields = (PIECE_KINDS.index(self.kind), self.mask.shape, self.score, (self.box, self.crop))
        header = np.array(fields, _PIECE_HEADER)
        packed = zlib.compress(header.tobytes() + self.mask.tobytes() + self.features._packed())
        if self.class_scores is not None:
            packed += zlib.compress(self.class_scores.astype("<f2").tobytes())
        return packed

    @classmethod
    def restore(cls, vector: np.ndarray, details: bytes) -> PieceFeatures:
        stream = zlib.decompressobj()
        data, rest = stream.decompress(details), stream.unused_data
        class_scores = np.frombuffer(zlib.decompress(rest), "<f2") if rest else None
        header = np.frombuffer(data, _PIECE_HEADER, 1)[0]
        (box, crop), shape = header["boxes"].tolist(), header["shape"].tolist()
        mask = np.frombuffer(data, np.uint8, shape[0] * shape[1], _PIECE_HEADER.itemsize).reshape(shape)
        features = Features._unpacked(vector, data[_PIECE_HEADER.itemsize + mask.nbytes :])
        kind, score = PIECE_KINDS[header["kind"]], float(header["score"])
        return cls(kind, score, Box(*box), mask, Box(*crop), features, class_scores)


# Rows of the graph's outfit points: a top's collar, sleeves and hem, then a bottom's waistline and hem.
_TOP, _BOTTOM = slice(0, 6), slice(6, 10)
_COLLAR, _TOP_HEM, _WAISTLINE, _BOTTOM_HEM = [0, 1], [4, 5], [6, 7], [8, 9]
_SURE_OUTFIT = 0.45


class LandmarkFinder:
    """Turns the backbone's tokens into `Features`.

    It finds the garment's landmarks and mask, and makes the stored vector by pooling the tokens under them.
    """

    def __init__(self, graph: bytes) -> None:
        self._graph = graph

    @cached_property
    def session(self) -> Graph:
        """The loaded graph. It loads late, so that a search by words or an edit doesn't wait for it."""
        from fashion_browser.inference.runtime import Graph

        return Graph(self._graph)

    def features(self, output: BackboneOutput, known_colours: ColourFeatures | None = None) -> Features:
        """Returns the features of one garment. Unless they are known, its colours are under its mask."""
        results = self.session.run(
            tokens=np.ascontiguousarray(output.tokens[None]), pooled=output.pooled[None]
        )
        outputs = {name: rows[0] for name, rows in results.items()}
        colours, histogram = known_colours or garment_colours(output.rgb, outputs["mask"])
        heatmaps = outputs["heatmaps"]
        return Features(
            vector=np.concatenate([outputs["vector"], histogram]).astype(np.float16),
            points=outputs["points"].astype(np.float16),
            certainty=outputs["certainty"].astype(np.float16),
            heatmaps=(255 * heatmaps / heatmaps.max(axis=(1, 2), keepdims=True)).astype(np.uint8),
            colours=colours,
            outfit=_outfit(outputs["outfit_points"], outputs["outfit_certainty"]).astype(np.float16),
        )


def _outfit(points: np.ndarray, certainty: np.ndarray) -> np.ndarray:
    """Returns boxes round a top and a bottom, where both are found and one is worn above the other."""
    collar, top_hem, waistline, bottom_hem = (
        points[pair, 1].mean() for pair in (_COLLAR, _TOP_HEM, _WAISTLINE, _BOTTOM_HEM)
    )
    torso = waistline - collar
    stacked = torso > 0.12 and top_hem - collar > 0.4 * torso and bottom_hem - top_hem > 0.4 * torso
    if not (stacked and min(certainty[_COLLAR].mean(), certainty[_WAISTLINE].mean()) > _SURE_OUTFIT):
        return np.full((2, 4), np.nan)
    boxes = [Box(*points[rows].min(axis=0), *points[rows].max(axis=0)) for rows in (_TOP, _BOTTOM)]
    # Landmarks lie on a garment's corners, and its hips and shoulders bulge past them.
    return (np.array(boxes) + np.array([-0.05, -0.02, 0.05, 0.02])).clip(0, 1)
