"""The shipped piece heads, which every model on frozen SigLIP shares."""

import hashlib
from functools import cache, cached_property
from io import BytesIO
from pathlib import Path

import numpy as np

from fashion_browser.imaging.preprocess import Preprocessing
from fashion_browser.inference.backbone import Seen
from fashion_browser.inference.card import BACKBONE_FILE, GATE_FILE, SEARCH_FILE, ModelCard
from fashion_browser.inference.gate import GarmentGate
from fashion_browser.inference.pieces.maps import PieceMaps
from fashion_browser.inference.runtime import Graph
from fashion_browser.inference.siglip import weights
from fashion_browser.inference.siglip.backbone import POOL_GRAPH, kept_with_weights
from fashion_browser.inference.spaces import unit
from fashion_browser.locations import shipped_dir

DEFAULT, COMMERCIAL = "default", "commercial"
_METHOD = b"2"  # Raise it when the code makes other pieces from the same weights.
_CONTEXT = 0.5
_WIDTH = 768  # Of each layer among the tokens.


def head_file(name: str) -> Path:
    return shipped_dir("models") / "pieces" / f"{name}.onnx"


def space_file() -> Path:
    """The arrays of the search space, which both heads share."""
    return shipped_dir("models") / "pieces" / SEARCH_FILE


class PieceHead:
    """Its graphs load when first needed, and run on one core: they are small."""

    def __init__(self, graph: bytes, arrays: bytes = b"", backbone_dir: Path | None = None) -> None:
        self.search_arrays = dict(np.load(BytesIO(arrays), allow_pickle=False)) if arrays else {}
        self.search_checksum = hashlib.sha256(graph + arrays).hexdigest()
        self.checksum = hashlib.sha256(_METHOD + graph).hexdigest()
        self._graph, self._backbone_dir = graph, backbone_dir

    def maps(self, seen: Seen) -> PieceMaps:
        pixels = seen.rgb.astype(np.float32)
        outputs = self._head.run(tokens=seen.tokens[None], pooled=seen.pooled[None], pixels=pixels[None])
        return PieceMaps(*(outputs[name][0] for name in PieceMaps._fields))

    def pool(self, seen: Seen, masks: np.ndarray) -> np.ndarray:
        """SigLIP's own attention pooling again, under each mask: the results still match text vectors.

        It keeps much of what it knows of a piece in tokens elsewhere, so the photo's vector is mixed in.
        """
        shares = masks.reshape(len(masks), -1).astype(np.float32)
        bias = np.log(shares / (shares.max(axis=1, keepdims=True) + 1e-12) + 1e-4)
        last = seen.tokens.reshape(shares.shape[1], -1)[:, -_WIDTH:]
        own = self._pool.run(tokens=np.ascontiguousarray(last), bias=bias)["pooled"]
        return unit(unit(own) + _CONTEXT * unit(seen.pooled)) * np.linalg.norm(seen.pooled)

    def wearable(self, pooled: np.ndarray) -> float:
        """The probability that the photo shows anything to wear."""
        return float(self._gate.wearable(pooled[None])[0])

    @cached_property
    def _head(self) -> Graph:
        return Graph(self._graph)

    @cached_property
    def _pool(self) -> Graph:
        return Graph(kept_with_weights(POOL_GRAPH, self._backbone_dir))

    @cached_property
    def _gate(self) -> GarmentGate:
        return GarmentGate(**np.load(shipped_dir("models") / "siglip" / GATE_FILE, allow_pickle=False))


def only_own(tokens: np.ndarray, piece: np.ndarray, body: np.ndarray) -> np.ndarray:
    """Parts are pooled from the last layer. There, the piece's mean replaces hanger and backdrop."""
    last, shares, kept = tokens[..., -_WIDTH:], piece**3 + 1e-9, (piece + body).clip(max=1)[..., None]
    mean = np.tensordot(shares / shares.sum(), last, 2)
    return np.concatenate([tokens[..., :-_WIDTH], mean + kept * (last - mean)], axis=2, dtype=np.float32)


def shared_head(card: ModelCard, backbone_dir: Path | None) -> PieceHead | None:
    """Only a model that is under DeepFashion's terms already gets the head that learned from it."""
    if BACKBONE_FILE in card.files or card.preprocessing != Preprocessing():
        return None
    name = DEFAULT if any("DeepFashion" in terms for terms in card.terms) else COMMERCIAL
    return _opened(name, weights.weights_dir(backbone_dir))


@cache
def _opened(name: str, backbone_dir: Path) -> PieceHead:
    return PieceHead(head_file(name).read_bytes(), space_file().read_bytes(), backbone_dir)
