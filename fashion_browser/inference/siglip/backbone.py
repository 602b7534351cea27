"""SigLIP as a backbone: graphs without weights, which read the publisher's file."""

import os
from contextlib import suppress
from functools import cache
from pathlib import Path

from fashion_browser.errors import ModelError
from fashion_browser.files import sha256_hex, sha256_of, write_atomically
from fashion_browser.inference.backbone import Backbone
from fashion_browser.inference.card import BackboneInfo
from fashion_browser.inference.runtime import RUNTIME_VERSION, Graph
from fashion_browser.inference.siglip import weights
from fashion_browser.locations import cache_dir, shipped_dir
from fashion_browser.translation import _

_SIZE, _CHECKSUM = weights.PUBLISHED.files[weights.CHECKPOINT]
SIGLIP = BackboneInfo(
    name="siglip", source=weights.REPOSITORY, revision=weights.REVISION, checksum=_CHECKSUM, has_text=True
)
INT8_GRAPH, FLOAT_GRAPH, TEXT_GRAPH = "vision.onnx", "vision-float.onnx", "text.onnx"
POOL_GRAPH = "pool.onnx"


def siglip_graph(name: str) -> bytes:
    return (shipped_dir("models") / "siglip" / name).read_bytes()


def with_weights(name: str, folder: Path | None) -> bytes:
    """Returns a graph of the picture encoder with the publisher's weights inside it."""
    from fashion_browser.inference.folding import fold_constants

    with weights.open_picture_half(folder) as checkpoint:

        def read(offset: int, length: int) -> bytes:
            checkpoint.seek(offset - _SIZE, os.SEEK_END)
            return checkpoint.read(length)

        return fold_constants(siglip_graph(name), read)


def cached_with_weights(name: str, folder: Path | None) -> Path | bytes:
    """Does as `with_weights`, which takes seconds, and caches the graph under its checksum."""
    cache_folder = cache_dir() / "backbone"
    stem = f"{sha256_hex(siglip_graph(name))[:16]}-{RUNTIME_VERSION}"
    with suppress(OSError):
        for cached in cache_folder.glob(f"{stem}-*"):
            if cached.stem.endswith(sha256_of(cached)[:16]):
                return cached
    graph = with_weights(name, folder)
    with suppress(OSError):  # With no room to keep it, it is made again next time.
        write_atomically(cache_folder / f"{stem}-{sha256_hex(graph)[:16]}.onnx", graph)
    return graph


class _Siglip(Backbone):
    """The one instance of SigLIP that every model built on it shares."""

    def __init__(self, folder: Path) -> None:
        super().__init__(siglip_graph(INT8_GRAPH))
        self._folder = folder

    @property
    def needs_download(self) -> bool:
        return not weights.is_ready(self._folder)

    @property
    def can_run(self) -> bool:
        return weights.has_picture_half(self._folder)

    def _open_on_cpu(self, threads: int) -> Graph:
        weights.open_picture_half(self._folder).close()
        return Graph(cached_with_weights(INT8_GRAPH, self._folder), threads=threads)

    def _open_at_full_precision(self, provider: str) -> Graph:
        if self.needs_download:
            return Graph(with_weights(FLOAT_GRAPH, self._folder), provider=provider)
        checkpoint = weights.checked_file(weights.CHECKPOINT, self._folder)
        return Graph(siglip_graph(FLOAT_GRAPH), provider=provider, checkpoint=checkpoint)


_shared_siglip = cache(_Siglip)


def open_backbone(info: BackboneInfo, graph: bytes | None = None, folder: Path | None = None) -> Backbone:
    """Opens the model's graph if it has one, and otherwise SigLIP."""
    if graph is not None:
        return Backbone(graph)
    if info.checksum != SIGLIP.checksum:
        reason = _("This model needs the backbone “{name}”, which it lacks; choose another model.")
        raise ModelError(reason.format(name=info.name))
    return _shared_siglip(weights.weights_dir(folder))
