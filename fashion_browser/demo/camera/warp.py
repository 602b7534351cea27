"""Moving a cut-out into a frame as a camera and loose cloth would, together with its points."""

from itertools import pairwise, product

import numpy as np
from PIL import Image

_MESH = 16


class Warp:
    """Rotation, stretch, perspective and smooth ripples about `centre`, which stays where it is."""

    def __init__(self, rng: np.random.Generator, centre: np.ndarray, reach: float, most_turn: float) -> None:
        self._centre, self._reach = centre, reach
        turn = np.radians(np.clip(rng.normal(0, most_turn / 2.5), -most_turn, most_turn))
        rotation = np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]])
        self._matrix = rotation @ np.diag([rng.uniform(0.88, 1.15), 1])
        self._tilt = rng.normal(0, (0.04, 0.08)).clip(-0.15, 0.15)
        frequencies = np.array([1.5, 2, 2.5, 4, 5, 8, 11])
        headings = rng.uniform(0, 2 * np.pi, len(frequencies))
        self._waves = frequencies * np.array([np.cos(headings), np.sin(headings)])
        self._phases = rng.uniform(0, 2 * np.pi, len(frequencies))
        self._sways = (
            rng.uniform(0.03, 0.09) * rng.uniform(-1, 1, (len(frequencies), 2)) / frequencies[:, None]
        )

    def source_of(self, points: np.ndarray) -> np.ndarray:
        unit = (points - self._centre) / self._reach
        unit = unit / np.maximum(1 + unit @ self._tilt, 0.3)[..., None] @ self._matrix
        return self._centre + self._reach * (unit + np.sin(unit @ self._waves + self._phases) @ self._sways)

    def target_of(self, points: np.ndarray) -> np.ndarray:
        """The inverse of `source_of`, by iteration."""
        guess = points
        for _ in range(30):
            guess = guess + 0.7 * (points - self.source_of(guess)) @ np.linalg.inv(self._matrix)
        return guess

    def apply(
        self, image: Image.Image, size: tuple[int, int], corner: np.ndarray, zoom: float, smooth: bool = True
    ) -> Image.Image:
        """The warped image from `corner` on, enlarged by `zoom`."""
        xs, ys = (np.linspace(0, side, _MESH + 1).astype(int).tolist() for side in size)
        nodes = self.source_of(np.stack(np.meshgrid(xs, ys, indexing="ij"), axis=-1) / zoom + corner)
        quads = np.concatenate([nodes[:-1, :-1], nodes[:-1, 1:], nodes[1:, 1:], nodes[1:, :-1]], axis=-1)
        boxes = [
            (left, top, right, bottom) for (left, right), (top, bottom) in product(pairwise(xs), pairwise(ys))
        ]
        mesh = list(zip(boxes, quads.reshape(-1, 8).tolist(), strict=True))
        resampling = Image.Resampling.BILINEAR if smooth else Image.Resampling.NEAREST
        return image.transform(size, Image.Transform.MESH, mesh, resampling)
