"""A picture with all that is known of its pixels, and ways to make another from it."""

from dataclasses import dataclass, replace

import numpy as np
from PIL import Image, ImageEnhance, ImageFilter

from fashion_browser.garments import PIECE_KINDS, Box
from fashion_browser.inference.outlines import CLASSES

ANYTHING = 2 ** len(CLASSES) - 1


def flags(*classes: str) -> int:
    return sum(1 << CLASSES.index(name) for name in classes)


BACKDROP, BODY = flags("backdrop"), flags("body")


@dataclass(frozen=True, eq=False)
class Scene:
    """Weak labels and outlines are alike here: each pixel has the set of classes that it may be."""

    rgb: np.ndarray  # (height, width, 3)
    allowed: np.ndarray  # (height, width) uint16 of `flags`.
    wearers: np.ndarray  # (height, width) uint8: each person or product has a number; 0 is none or unknown.
    alone: float = np.nan  # 1 for a photo of one piece, 0 for an outfit, NaN where that is arguable.

    @classmethod
    def empty(cls, rgb: np.ndarray) -> "Scene":
        return cls(rgb, np.full(rgb.shape[:2], BACKDROP, np.uint16), np.zeros(rgb.shape[:2], np.uint8))

    @classmethod
    def outlined(cls, rgb: np.ndarray, allowed: np.ndarray, alone: float) -> "Scene":
        """Of one person or product."""
        return cls(rgb, allowed.astype(np.uint16), (allowed & BACKDROP == 0).astype(np.uint8), alone)

    @property
    def size(self) -> tuple[int, int]:
        return self.rgb.shape[1], self.rgb.shape[0]

    def areas(self) -> dict[str, int]:
        """Of the kinds that it certainly shows."""
        counts = np.bincount(self.allowed.ravel(), minlength=ANYTHING + 1)
        return {kind: int(counts[flags(kind)]) for kind in PIECE_KINDS if counts[flags(kind)]}

    def box(self, kind: str | None = None) -> Box:
        rows, columns = np.nonzero(self.allowed == flags(kind) if kind else self.wearers)
        return Box(columns.min(), rows.min(), columns.max() + 1, rows.max() + 1)

    def cropped(self, box: Box) -> "Scene":
        x1, y1, x2, y2 = map(round, box.clipped(*self.size))
        return self._indexed(np.s_[y1:y2, x1:x2])

    def mirrored(self) -> "Scene":
        return self._indexed(np.s_[:, ::-1])

    def _indexed(self, place: tuple[slice, slice]) -> "Scene":
        return Scene(self.rgb[place], self.allowed[place], self.wearers[place], self.alone)

    def resized(self, width: float, height: float) -> "Scene":
        size = max(round(width), 1), max(round(height), 1)
        rgb = Image.fromarray(self.rgb).resize(size, Image.Resampling.BICUBIC)
        allowed, wearers = (
            np.asarray(Image.fromarray(layer).resize(size, Image.Resampling.NEAREST))
            for layer in (self.allowed, self.wearers)
        )
        return Scene(np.asarray(rgb), allowed, wearers, self.alone)

    def turned(self, degrees: float) -> "Scene":
        """For cut-outs: the corners that it adds belong to nobody."""
        rgb = Image.fromarray(self.rgb).rotate(degrees, Image.Resampling.BILINEAR, expand=True)
        allowed, wearers = (
            np.asarray(Image.fromarray(layer).rotate(degrees, expand=True))
            for layer in (self.allowed, self.wearers)
        )
        return Scene(np.asarray(rgb), np.where(allowed, allowed, BACKDROP), wearers)

    def recoloured(self, rng: np.random.Generator) -> "Scene":
        """Other dyes, with the skin left alone."""
        dyed = np.where((self.allowed == BODY)[..., None], self.rgb, self.rgb[..., rng.permutation(3)])
        image = Image.fromarray(dyed)
        for change in (ImageEnhance.Color, ImageEnhance.Brightness, ImageEnhance.Contrast):
            image = change(image).enhance(rng.uniform(0.7, 1.35))
        return replace(self, rgb=np.asarray(image))

    def only(self, kind: str) -> "Scene":
        """That piece as a cut-out."""
        return replace(self, wearers=(self.allowed == flags(kind)).astype(np.uint8)).cropped(self.box(kind))

    def pasted(self, cut_out: "Scene", x: float, y: float) -> "Scene":
        """With the cut-out's wearer on it, as one more, from this top left corner."""
        x, y = round(x), round(y)
        cut_out = cut_out.cropped(Box(-x, -y, self.size[0] - x, self.size[1] - y))
        x, y = max(x, 0), max(y, 0)
        place = np.s_[y : y + cut_out.size[1], x : x + cut_out.size[0]]
        inside = cut_out.wearers > 0
        edge = Image.fromarray(inside.astype(np.uint8) * 255).filter(ImageFilter.GaussianBlur(0.7))
        alpha = np.asarray(edge)[..., None] / 255
        rgb, allowed, wearers = self.rgb.copy(), self.allowed.copy(), self.wearers.copy()
        rgb[place] = rgb[place] * (1 - alpha) + cut_out.rgb * alpha
        allowed[place][inside] = cut_out.allowed[inside]
        wearers[place][inside] = self.wearers.max() + 1
        return Scene(rgb, allowed, wearers, self.alone)


def joined(scenes: list[Scene], axis: int) -> Scene:
    """Side by side along axis 1, or one above the other along axis 0."""
    side = min(scene.size[axis] for scene in scenes)
    scenes = [scene.resized(*np.multiply(scene.size, side / scene.size[axis])) for scene in scenes]
    firsts = np.cumsum([0, *(int(scene.wearers.max()) for scene in scenes[:-1])]).tolist()
    wearers = [np.where(s.wearers, s.wearers + first, 0) for s, first in zip(scenes, firsts, strict=True)]
    return Scene(
        np.concatenate([scene.rgb for scene in scenes], axis),
        np.concatenate([scene.allowed for scene in scenes], axis),
        np.concatenate(wearers, axis).astype(np.uint8),
        alone=0,
    )
