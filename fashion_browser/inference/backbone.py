"""Runs a backbone: pixels to a grid of tokens and one pooled vector."""

import hashlib
import tempfile
import threading
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np

from fashion_browser.errors import ModelError
from fashion_browser.files import sha256_of
from fashion_browser.inference import weights
from fashion_browser.inference.card import BackboneInfo
from fashion_browser.inference.runtime import RUNTIME_VERSION, Graph, GraphError, accelerator
from fashion_browser.locations import cache_dir, shipped_dir
from fashion_browser.workers import cores

SIGLIP = BackboneInfo(
    name="siglip",
    source=weights.REPOSITORY,
    revision=weights.REVISION,
    checksum=weights.FILES[weights.CHECKPOINT][1],
    has_text=True,
)
INT8_GRAPH, FLOAT_GRAPH, TEXT_GRAPH = "vision.onnx", "vision-float.onnx", "text.onnx"


def siglip_graph(name: str) -> bytes:
    return (shipped_dir("models") / "siglip" / name).read_bytes()


class Backbone:
    """A graph that holds its own weights."""

    def __init__(self, graph: bytes) -> None:
        self.checksum = hashlib.sha256(graph).hexdigest()
        self._graph = graph
        self._lock = threading.Lock()
        self._sessions: dict[int, Graph] = {}

    @property
    def needs_download(self) -> bool:
        return False

    def load(self, *, background: bool = False) -> Graph:
        """Call ahead of time, off the UI thread, to spare the first photo the wait."""
        # Many photos go fastest with one a core; a single photo goes fastest on all cores.
        threads = 1 if background else cores()
        with self._lock:
            if threads not in self._sessions:
                self._sessions[threads] = self._open(threads)
            return self._sessions[threads]

    def run(self, pixels: np.ndarray, *, background: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """(3, height, width) to tokens (rows, columns, channels) and the pooled vector."""
        outputs = self.load(background=background).run(pixels=pixels[None])
        return outputs["tokens"][0], outputs["pooled"][0]

    def _open(self, threads: int) -> Graph:
        on_cpu = self._open_on_cpu(threads)
        if provider := accelerator():
            # An accelerator may lack a driver, or be slower here than the processor.
            with suppress(GraphError):
                return min(on_cpu, self._open_accelerated(provider), key=_seconds_a_photo)
        return on_cpu

    def _open_on_cpu(self, threads: int) -> Graph:
        return Graph(self._graph, threads=threads)

    def _open_accelerated(self, provider: str) -> Graph:
        return Graph(self._graph, provider=provider)


class _Siglip(Backbone):
    """Shared by every model built on it, with weights from the publisher's file."""

    def __init__(self, folder: Path) -> None:
        super().__init__(siglip_graph(INT8_GRAPH))
        self._folder = folder

    @property
    def needs_download(self) -> bool:
        return not weights.is_ready(self._folder)

    def _open_on_cpu(self, threads: int) -> Graph:
        checkpoint = weights.checked_file(weights.CHECKPOINT, self._folder)
        with suppress(OSError, GraphError):
            return Graph(self._quantised(checkpoint), threads=threads)
        return Graph(self._graph, threads=threads, checkpoint=checkpoint)  # No room to keep it.

    def _quantised(self, checkpoint: Path) -> Path:
        """Quantising takes seconds, so the result is kept, named after its own checksum."""
        folder, stem = cache_dir() / "backbone", f"{self.checksum[:16]}-{RUNTIME_VERSION}"

        def name_for(path: Path) -> Path:
            return folder / f"{stem}-{sha256_of(path)[:16]}.onnx"

        if kept := next((path for path in folder.glob(f"{stem}-*") if path == name_for(path)), None):
            return kept
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            draft = Path(scratch, INT8_GRAPH)
            Graph(self._graph, checkpoint=checkpoint, save_to=draft)
            return draft.replace(name_for(draft))

    def _open_accelerated(self, provider: str) -> Graph:
        checkpoint = weights.checked_file(weights.CHECKPOINT, self._folder)
        return Graph(siglip_graph(FLOAT_GRAPH), provider=provider, checkpoint=checkpoint)


_shared_siglip = cache(_Siglip)


def open_backbone(info: BackboneInfo, own_graph: bytes | None = None, folder: Path | None = None) -> Backbone:
    if own_graph is not None:
        return Backbone(own_graph)
    if info.checksum != SIGLIP.checksum:
        raise ModelError(
            f"This model needs the backbone “{info.name}”, which it lacks; choose another model."
        )
    return _shared_siglip(weights.weights_dir(folder))


def _seconds_a_photo(graph: Graph) -> float:
    pixels = np.zeros((1, 3, 224, 224), np.float32)
    graph.run(pixels=pixels)
    start = time.perf_counter()
    graph.run(pixels=pixels)
    return time.perf_counter() - start
