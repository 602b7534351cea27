"""Segment Anything's two graphs: one encodes a picture, slowly, and the other answers prompts, quickly."""

import threading
from collections.abc import Sequence
from enum import IntEnum
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from fashion_browser.imaging.preprocess import Preprocessing
from fashion_browser.inference.runtime import Graph
from fashion_browser.inference.sam import weights
from fashion_browser.locations import shipped_dir
from fashion_browser.workers import cores

ENCODER_GRAPH, DECODER_GRAPH = "encoder.onnx", "decoder.onnx"
SIDE_STEP = 32  # A picture's sides are multiples of this.
_SCALING = Preprocessing(mean=(0.485, 0.456, 0.406), spread=(0.229, 0.224, 0.225))
_loading = threading.Lock()

Encoding = dict[str, np.ndarray]


class Role(IntEnum):
    OUTSIDE = 0
    INSIDE = 1
    TOP_LEFT = 2
    BOTTOM_RIGHT = 3


class Hint(NamedTuple):
    """A point of a prompt, in shares of the picture."""

    x: float
    y: float
    role: Role


class Candidates(NamedTuple):
    """The answer to a clear prompt, and then three readings of one that could mean a part or the whole."""

    masks: np.ndarray  # Logits, at a quarter of the picture's width and height.
    scores: np.ndarray  # The IoU that the network expects of each.


class Segmenter:
    """Safe to share between threads."""

    def __init__(self, checkpoint: Path) -> None:
        self._encoder, self._decoder = (
            Graph((shipped_dir("models") / "sam" / name).read_bytes(), threads=cores(), checkpoint=checkpoint)
            for name in (ENCODER_GRAPH, DECODER_GRAPH)
        )

    def encode(self, picture: Image.Image) -> Encoding:
        encoding = self._encoder.run(pixels=_SCALING.pixels(picture)[None])
        across, down = ((np.arange(side) + 0.5) / side for side in encoding["coarse"].shape[1::-1])
        return encoding | {"cells": np.stack(np.meshgrid(across, down), 2, dtype=np.float32).reshape(-1, 2)}

    def decode(self, encoding: Encoding, hints: Sequence[Hint], mask: np.ndarray | None = None) -> Candidates:
        """Returns the masks for a prompt. `mask` is a first guess, in logits like theirs."""
        guess = np.zeros(encoding["fine"].shape[:2]) if mask is None else mask
        outputs = self._decoder.run(
            **encoding,
            points=np.array([hint[:2] for hint in hints], np.float32),
            roles=np.array([hint.role for hint in hints], np.int64),
            mask=guess[None, None].astype(np.float32),
            has_mask=np.array(mask is not None),
        )
        return Candidates(**outputs)


_shared_segmenter = cache(Segmenter)


def segmenter(backbone_dir: Path | None = None) -> Segmenter:
    """Returns the shared network. The first call loads it."""
    with _loading:
        return _shared_segmenter(weights.checkpoint(backbone_dir))
