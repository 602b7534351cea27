"""SigLIP's text encoder."""

import string
import threading
from collections.abc import Sequence
from functools import cache, cached_property
from pathlib import Path

import numpy as np

from fashion_browser.inference.runtime import Graph
from fashion_browser.inference.siglip import weights
from fashion_browser.inference.siglip.backbone import TEXT_GRAPH, siglip_graph
from fashion_browser.inference.siglip.glossary import spelt_out
from fashion_browser.inference.spaces import unit
from fashion_browser.workers import cores

_LENGTH = 64
_END = "</s>"
_BATCH = 16
_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)  # The tokenizer's own file misses / < and >.
_CAPTION = "a photo of {}"  # SigLIP learned from captions, and reads a bare word or two poorly.
_KINDS = ("top", "jacket", "dress", "trousers", "skirt", "shoes")
_COMMON_SHARE = 0.6
_loading = threading.Lock()


class TextEncoder:
    def __init__(self, folder: Path) -> None:
        from tokenizers import Tokenizer

        self._tokenizer = Tokenizer.from_buffer(weights.checked_file(weights.TOKENIZER, folder).read_bytes())
        self._tokenizer.enable_truncation(_LENGTH)
        self._tokenizer.enable_padding(
            length=_LENGTH, pad_id=self._tokenizer.token_to_id(_END), pad_token=_END
        )
        checkpoint = weights.checked_file(weights.CHECKPOINT, folder)
        self._graph = Graph(siglip_graph(TEXT_GRAPH), threads=cores(), checkpoint=checkpoint)

    def tokens(self, texts: Sequence[str]) -> np.ndarray:
        printable = [text.encode(errors="ignore").decode().translate(_NO_PUNCTUATION) for text in texts]
        return np.array([encoded.ids for encoded in self._tokenizer.encode_batch(printable)], np.int64)

    def encode(self, texts: Sequence[str]) -> np.ndarray:
        """One unit vector a text."""
        ids = self.tokens(texts)
        batches = (ids[start : start + _BATCH] for start in range(0, len(ids), _BATCH))
        return unit(np.concatenate([self._graph.run(ids=batch)["pooled"] for batch in batches]))

    def query(self, words: str) -> np.ndarray:
        """Without most of what all garments' captions share, which would favour any typical photo."""
        return unit(self.encode([_CAPTION.format(spelt_out(words))])[0] - _COMMON_SHARE * self._common)

    @cached_property
    def _common(self) -> np.ndarray:
        return self.encode([_CAPTION.format(kind) for kind in _KINDS]).mean(axis=0)


_shared_encoder = cache(TextEncoder)


def text_encoder(folder: Path | None = None) -> TextEncoder:
    """Loaded on first use, which takes seconds, and then shared."""
    with _loading:
        return _shared_encoder(weights.weights_dir(folder))
