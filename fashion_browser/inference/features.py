"""What one backbone pass gives, small enough to keep for every photo."""

import zlib
from dataclasses import dataclass

import numpy as np

from fashion_browser.garments import LANDMARKS
from fashion_browser.imaging.colours import Colour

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


@dataclass(frozen=True, eq=False)
class Features:
    """Positions run from 0 to 1 across the analysed region."""

    vector: np.ndarray  # float16, in the card's VectorLayout. Tags and searches need only this.
    points: np.ndarray  # (8, 2)
    certainty: np.ndarray  # (8,) the share of each heatmap that lies near its point.
    heatmaps: np.ndarray  # (8, rows, columns) uint8, each scaled to a peak of 255.
    colours: tuple[Colour, ...]  # The garment's, largest first.
    outfit: np.ndarray  # (2, 4) boxes of a separate top and bottom, or NaN.

    def details(self) -> bytes:
        """Everything but the vector, for storing beside it."""
        fields = (*self.heatmaps.shape[1:], len(self.colours), self.points, self.certainty, self.outfit)
        colours = np.array([(*colour.lab, colour.share) for colour in self.colours], "<f2")
        return zlib.compress(
            np.array(fields, _HEADER).tobytes() + colours.tobytes() + self.heatmaps.tobytes()
        )

    @classmethod
    def restore(cls, vector: np.ndarray, details: bytes) -> "Features":
        data = zlib.decompress(details)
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
