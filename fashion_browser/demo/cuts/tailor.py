"""The tools that every cut shares: seams, stitches, ribbing, buttons, belts and landmarks."""

import numpy as np

from fashion_browser.demo.designs import Design
from fashion_browser.demo.dyes import darker, is_dark, lighter
from fashion_browser.demo.geometry import Point, Pose, oval, path, spaced
from fashion_browser.demo.sketch import Sketch
from fashion_browser.garments import LANDMARKS, PART_LANDMARKS

BRASS, STEEL = (196, 156, 88), (188, 190, 196)


class Tailor:
    """Draws one design in one pose on a sketch, and notes where its landmarks fall."""

    def __init__(self, design: Design, pose: Pose, sketch: Sketch) -> None:
        self.design, self.pose, self.sketch = design, pose, sketch
        self.rng = np.random.default_rng(design.seed)
        self.landmarks = np.full((len(LANDMARKS), 2), np.nan)
        self.ease = {"tight": 0.0, "conventional": 1.0, "loose": 2.0}[design.fit] + self.rng.uniform(
            -0.3, 0.3
        )
        self.ink = (255, 255, 255, 48) if is_dark(design.colour, 70) else (20, 14, 22, 72)
        self._thread = (222, 176, 110, 200) if design.fabric == "denim" else self.ink

    def chance(self, share: float) -> bool:
        return bool(self.rng.random() < share)

    def mark(self, part: str, side: int, point: Point) -> None:
        """`point` is given on the right half."""
        self.landmarks[PART_LANDMARKS[part][side > 0]] = side * point[0], point[1]

    def mark_pair(self, part: str, point: Point) -> None:
        self.mark(part, -1, point)
        self.mark(part, 1, point)

    def panel(self, points: np.ndarray, tone: int = 0, grain: float = 0) -> None:
        self.sketch.panel(points, self.design, tone, grain)

    def lining(self, points: np.ndarray) -> None:
        """The inside of the back, which a wearer hides."""
        if not self.pose.worn:
            self.sketch.panel(points, darker(self.design.colour, 0.2), -8)

    def seam(self, points: np.ndarray) -> None:
        self.sketch.line(points, self.ink)

    def stitch(self, points: np.ndarray) -> None:
        length = np.hypot(*np.diff(points, axis=0).T).sum()
        self.sketch.dashes(spaced(points, 2 * int(length / 1.3) + 2), self._thread)

    def drape(self, points: np.ndarray, depth: int = 20) -> None:
        """A soft fold: a shadow with a highlight beside it."""
        self.sketch.fold(points + np.array([1.3, 0]), depth // 3, 1.4)
        self.sketch.fold(points, -depth, 1.0)

    def band(self, first: np.ndarray, second: np.ndarray, ribbed: bool = False) -> None:
        """A cuff, waistband or neckband between two edges that run the same way."""
        outline = path(first, second[::-1])
        if not ribbed:
            self.panel(outline)
            return
        self.sketch.panel(outline, darker(self.design.colour, 0.04))
        count = int(np.hypot(*np.diff(first, axis=0).T).sum() / 0.9) + 2
        self.sketch.dashes(np.hstack([spaced(first, count), spaced(second, count)]).reshape(-1, 2), self.ink)

    def button(self, centre: Point, radius: float = 0.65) -> None:
        colour = self.design.colour
        fill = lighter(colour, 0.8) if radius < 0.7 or is_dark(colour, 70) else darker(colour, 0.6)
        rim = oval(centre, radius, radius)[::2]
        self.sketch.patch(rim, BRASS if self.design.fabric == "denim" else fill)
        self.sketch.line(rim, (20, 14, 22, 110), 0.12)

    def buttons(self, x: float, top: float, bottom: float, count: int, radius: float = 0.65) -> None:
        for y in np.linspace(top, bottom, count):
            self.button((x, y), radius)

    def belt(self, y: float, half_width: float, height: float = 3.5) -> None:
        colour = darker(self.design.colour, 0.25) if self.chance(0.6) else (92, 58, 40)
        self.sketch.panel(rectangle(-half_width, y - height / 2, half_width, y + height / 2), colour)
        buckle = rectangle(-2, y - height / 2 - 0.2, 2, y + height / 2 + 0.2)
        self.sketch.line(path(buckle, buckle[:2]), BRASS, 0.5)
        self.sketch.line(path((-2, y), (0.8, y)), BRASS, 0.35)


def rectangle(left: float, top: float, right: float, bottom: float) -> np.ndarray:
    return path((left, top), (right, top), (right, bottom), (left, bottom))
