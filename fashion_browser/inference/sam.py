"""Segment Anything: one graph encodes a picture, slowly, and the other answers prompts, quickly.

Its weights lie in a subfolder beside SigLIP's.
"""

import threading
from collections.abc import Sequence
from enum import IntEnum
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from fashion_browser.errors import ModelError
from fashion_browser.imaging.preprocess import Preprocessing
from fashion_browser.inference.downloads import HubError, Published
from fashion_browser.inference.runtime import Graph
from fashion_browser.inference.siglip.weights import CHECKPOINT, weights_dir
from fashion_browser.locations import shipped_dir
from fashion_browser.progress import Progress, no_progress
from fashion_browser.translation import _
from fashion_browser.workers import cores

ENCODER_GRAPH, DECODER_GRAPH = "encoder.onnx", "decoder.onnx"
SIDE_STEP = 32  # A picture's sides are multiples of this.
_SCALING = Preprocessing(mean=(0.485, 0.456, 0.406), spread=(0.229, 0.224, 0.225))
_loading = threading.Lock()

Encoding = dict[str, np.ndarray]


PUBLISHED = Published(
    "Segment Anything",
    "facebook/sam2.1-hiera-tiny",
    "de431c4043854a71d8101e17995dfe596bf101a5",
    files={CHECKPOINT: (155_908_064, "48c14467e5cf9e51870511feb72c89688e82dd74523142c0538b663e193ac2a7")},
    subfolder="sam2.1-hiera-tiny",
)


def is_ready(backbone_dir: Path | None = None) -> bool:
    return PUBLISHED.is_ready(weights_dir(backbone_dir))


def checkpoint(backbone_dir: Path | None = None) -> Path:
    return PUBLISHED.checked_file(CHECKPOINT, weights_dir(backbone_dir))


def download(progress: Progress = no_progress, backbone_dir: Path | None = None) -> None:
    """Fetches the file, unless it is there. Progress counts bytes."""
    try:
        PUBLISHED.download(progress, weights_dir(backbone_dir))
    except ModelError as error:
        if not isinstance(failure := error.__cause__, HubError):
            raise
        reason = _("{failure}, or copy {name} of {repository} into {folder}.")
        names = {"name": CHECKPOINT, "repository": PUBLISHED.repository, "folder": PUBLISHED.default_folder}
        raise ModelError(reason.format(failure=failure, **names)) from failure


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
        return _shared_segmenter(checkpoint(backbone_dir))
