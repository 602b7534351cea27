"""From a backbone's output to a photo's features."""

from functools import cached_property

import numpy as np

from fashion_browser.garments import Box
from fashion_browser.imaging.colours import Palette, garment_colours
from fashion_browser.inference.backbone import Seen
from fashion_browser.inference.features import Features
from fashion_browser.inference.runtime import Graph
from fashion_browser.workers import cores

# Rows of the graph's outfit points: a top's collar, sleeves and hem, then a bottom's waistline and hem.
_TOP, _BOTTOM = slice(0, 6), slice(6, 10)
_COLLAR, _TOP_HEM, _WAISTLINE, _BOTTOM_HEM = [0, 1], [4, 5], [6, 7], [8, 9]
_SURE = 0.45


class Locator:
    def __init__(self, graph: bytes) -> None:
        self._graph, self._on_all_cores = graph, Graph(graph, threads=cores())

    @cached_property
    def _on_one_core(self) -> Graph:
        """Opening a model doesn't wait for it."""
        return Graph(self._graph)

    def features(self, seen: Seen, palette: Palette | None = None, *, background: bool = False) -> Features:
        """With no `palette`, the colours are those between the landmarks."""
        graph = self._on_one_core if background else self._on_all_cores
        results = graph.run(tokens=np.ascontiguousarray(seen.tokens[None]), pooled=seen.pooled[None])
        outputs = {name: rows[0] for name, rows in results.items()}
        colours, histogram = palette or garment_colours(seen.rgb, outputs["mask"])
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
    """Boxes round a top and a bottom, where both are found and one is worn above the other."""
    collar, top_hem, waistline, bottom_hem = (
        points[pair, 1].mean() for pair in (_COLLAR, _TOP_HEM, _WAISTLINE, _BOTTOM_HEM)
    )
    torso = waistline - collar
    stacked = torso > 0.12 and top_hem - collar > 0.4 * torso and bottom_hem - top_hem > 0.4 * torso
    if not (stacked and min(certainty[_COLLAR].mean(), certainty[_WAISTLINE].mean()) > _SURE):
        return np.full((2, 4), np.nan)
    boxes = [Box(*points[rows].min(axis=0), *points[rows].max(axis=0)) for rows in (_TOP, _BOTTOM)]
    # Landmarks lie on a garment's corners, and its hips and shoulders bulge past them.
    return (np.array(boxes) + np.array([-0.05, -0.02, 0.05, 0.02])).clip(0, 1)
