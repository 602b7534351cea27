"""Runs a backbone: pixels to a grid of tokens and one pooled vector."""

import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from fashion_browser.files import sha256_hex
from fashion_browser.garments import Box
from fashion_browser.imaging.decode import Photo
from fashion_browser.imaging.preprocess import Preprocessing, analysed_crop
from fashion_browser.inference.runtime import CPU, Graph, GraphError, accelerator
from fashion_browser.workers import cores

# A square and an upright photo: some accelerators go wrong only when the shape changes.
_SAMPLE_SHAPES = ((224, 224), (224, 160))
# As a share of the output's length. It leaves room for 16-bit arithmetic.
_LARGEST_DIFFERENCE = 0.05


class BackboneOutput(NamedTuple):
    """What one pass gives."""

    rgb: np.ndarray  # The picture, at the size that the backbone saw it.
    # (rows, columns, channels): a vector for each patch. SigLIP's join its layers 4, 6 and 12, in that order.
    tokens: np.ndarray
    pooled: np.ndarray  # One vector for the whole picture.


class Backbone:
    """A backbone whose graph holds its weights. It uses an accelerator that proves right and faster."""

    def __init__(self, graph: bytes) -> None:
        self.checksum = sha256_hex(graph)
        self._graph = graph
        self._lock = threading.Lock()
        self._sessions: dict[int, Graph] = {}
        self._accelerator = accelerator()

    @property
    def needs_download(self) -> bool:
        return False

    @property
    def can_run(self) -> bool:
        """Whether it can analyse pictures. It can before a download ends, as the text half comes last."""
        return True

    def load(self, *, background: bool = False) -> Graph:
        """Returns the session. Call it early, off the UI thread, to spare the first photo the wait."""
        # Many photos go fastest with one a core; a single photo goes fastest on all cores.
        threads = 1 if background else cores()
        with self._lock:
            if threads not in self._sessions:
                self._sessions[threads] = self._open(threads)
            return self._sessions[threads]

    def encode(
        self, photo: Photo, preprocessing: Preprocessing, box: Box | None = None, *, background: bool = False
    ) -> BackboneOutput:
        """Resizes a photo, or the region round a box, and runs the backbone on it."""
        resized = preprocessing.resize(photo, analysed_crop(photo.width, photo.height, box))
        return BackboneOutput(
            np.asarray(resized), *self.run(preprocessing.pixels(resized), background=background)
        )

    def run(self, pixels: np.ndarray, *, background: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """Turns pixels (3, height, width) into tokens (rows, columns, channels) and the pooled vector."""
        graph = self.load(background=background)
        if graph.provider != CPU:
            with suppress(GraphError):
                outputs = graph.run(pixels=pixels[None])
                if all(np.isfinite(output).all() for output in outputs.values()):
                    return outputs["tokens"][0], outputs["pooled"][0]
            with self._lock:  # It has failed once, so the processor takes over.
                self._accelerator = None
                self._sessions = {key: kept for key, kept in self._sessions.items() if kept.provider == CPU}
            graph = self.load(background=background)
        outputs = graph.run(pixels=pixels[None])
        return outputs["tokens"][0], outputs["pooled"][0]

    def _open(self, threads: int) -> Graph:
        on_cpu = self._open_on_cpu(threads)
        if self._accelerator:
            # An accelerator may lack a driver, compute wrongly, or be slower here than the processor.
            with suppress(GraphError):
                expected = _sample_outputs(self._open_at_full_precision(CPU))
                accelerated = self._open_at_full_precision(self._accelerator)
                if all(map(_agree, expected, _sample_outputs(accelerated))):
                    return min(on_cpu, accelerated, key=_seconds_per_photo)
            self._accelerator = None
        return on_cpu

    def _open_on_cpu(self, threads: int) -> Graph:
        return Graph(self._graph, threads=threads)

    def _open_at_full_precision(self, provider: str) -> Graph:
        return Graph(self._graph, provider=provider)


def _samples(graph: Graph) -> Iterator[np.ndarray]:
    """Yields test pictures of a striped, coloured oval on white."""
    fixed = [side for side in graph.input_shape[2:] if isinstance(side, int)]
    for height, width in [fixed] if fixed else _SAMPLE_SHAPES:
        y, x = np.meshgrid(np.linspace(-1, 1, height), np.linspace(-1, 1, width), indexing="ij")
        cloth = np.stack([np.sin(20 * y), x, np.cos(9 * (x + y))])
        yield np.where(x**2 + y**2 < 0.7, cloth, 1)[None].astype(np.float32)


def _sample_outputs(graph: Graph) -> list[np.ndarray]:
    return [output for pixels in _samples(graph) for output in graph.run(pixels=pixels).values()]


def _agree(expected: np.ndarray, given: np.ndarray) -> bool:
    limit = _LARGEST_DIFFERENCE * np.linalg.norm(expected)
    return given.shape == expected.shape and bool(np.linalg.norm(given - expected) <= limit)


def _seconds_per_photo(graph: Graph) -> float:
    pixels = next(_samples(graph))
    graph.run(pixels=pixels)
    start = time.perf_counter()
    graph.run(pixels=pixels)
    return time.perf_counter() - start
