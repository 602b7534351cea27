"""Scenes as the backbone saw them, kept on disk so that a run resumes."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from fashion_browser.files import atomic_write
from fashion_browser.garments import PIECE_KINDS
from fashion_browser.imaging.decode import Photo
from fashion_browser.imaging.preprocess import Preprocessing
from fashion_browser.inference.backbone import Backbone, BackboneOutput
from fashion_browser.inference.outlines import CELL
from fashion_browser.progress import Progress
from fashion_browser.training.frozen.token_cache import Tokens
from fashion_browser.training.pieces.scene import Scene, flags
from fashion_browser.training.views import View
from fashion_browser.workers import cores

_SMALLEST_PIECE = 0.0015  # Of the picture. Less is neither there nor missing.


class Sample(NamedTuple):
    codes: np.ndarray  # With `scales`, the tokens.
    scales: np.ndarray
    pooled: np.ndarray
    rgb: np.ndarray
    allowed: np.ndarray  # At the maps' size.
    centres: np.ndarray  # (2, rows, columns), NaN where there is no wearer.
    whole: np.ndarray  # Each kind's presence, then alone and several; NaN where unknown.
    boxes: np.ndarray  # (kinds, 4) from 0 to 1, for a lone wearer with outlines; otherwise NaN.

    @property
    def seen(self) -> BackboneOutput:
        return BackboneOutput(self.rgb, self.codes * self.scales, self.pooled)


def see(image: Image.Image, backbone: Backbone) -> BackboneOutput:
    return backbone.see(Photo(image, *image.size), Preprocessing(), background=True)


def sample_of(scene: Scene, seen: BackboneOutput, shown: Sequence[str] = ()) -> Sample:
    """`shown` are kinds that it is known to have, though no pixel is sure to be one."""
    rows, columns, _ = seen.tokens.shape
    centres = np.full((2, rows, columns), np.nan, np.float32)
    coarse, wearers = scene.resized(columns, rows).wearers, np.unique(scene.wearers[scene.wearers > 0])
    for wearer in wearers:
        y, x = np.nonzero(scene.wearers == wearer)
        centres[:, coarse == wearer] = (np.array([x.mean(), y.mean()]) / scene.size)[:, None]
    possible, areas = np.bitwise_or.reduce(scene.allowed, axis=None), scene.areas()
    sure = {*shown, *(kind for kind in areas if areas[kind] > _SMALLEST_PIECE * scene.allowed.size)}
    present = [1 if kind in sure else np.nan if possible & flags(kind) else 0 for kind in PIECE_KINDS]
    whole = np.array([*present, scene.alone, len(wearers) > 1 if len(wearers) else np.nan], np.float32)
    boxes = np.full((len(PIECE_KINDS), 4), np.nan, np.float32)
    if len(wearers) == 1 and not (scene.allowed & (scene.allowed - 1)).any():
        for kind in areas:
            boxes[PIECE_KINDS.index(kind)] = np.divide(scene.box(kind), 2 * scene.size)
    packed = Tokens.pack(seen.tokens, seen.pooled, View.whole(*scene.size))
    allowed = scene.resized(CELL * columns, CELL * rows).allowed
    return Sample(packed.codes, packed.scales, seen.pooled, seen.rgb, allowed, centres, whole, boxes)


def kept_samples(folder: Path, count: int, make: Callable[[int], Sample], progress: Progress) -> list[Sample]:
    def read(number: int) -> Sample:
        path = folder / f"{number}.npz"
        if not path.exists():
            sample = make(number)
            with atomic_write(path) as file:
                np.savez(file, allow_pickle=False, **sample._asdict())
        with np.load(path, allow_pickle=False) as arrays:
            return Sample(**arrays)

    samples = []
    with ThreadPoolExecutor(cores()) as pool:
        for sample in pool.map(read, range(count)):
            samples.append(sample)
            progress(len(samples), count)
    return samples
