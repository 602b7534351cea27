"""The PyTorch baseline for indexing, run as a process with the arguments CHECKPOINT PHOTO….

It is a plain transformers loop over SigLIP that keeps only the pooled vectors. Loading isn't timed.
"""

import json
import sys
import time
from collections.abc import Sequence
from pathlib import Path

import torch
from safetensors import safe_open
from transformers import SiglipImageProcessor, SiglipVisionConfig, SiglipVisionModel

from fashion_browser.imaging.decode import load_photo

_BATCH = 8
_PREFIX = "vision_model."


def pooled_vectors(network: torch.nn.Module, paths: Sequence[Path]) -> torch.Tensor:
    processor, vectors = SiglipImageProcessor(), []
    with torch.inference_mode():
        for start in range(0, len(paths), _BATCH):
            images = [load_photo(path).image for path in paths[start : start + _BATCH]]
            vectors.append(network(**processor(images, return_tensors="pt")).pooler_output)
    return torch.cat(vectors)


def main(checkpoint: Path, *paths: Path) -> None:
    network = SiglipVisionModel(SiglipVisionConfig()).eval()  # The defaults are B/16 at 224.
    with safe_open(checkpoint, "pt") as file:
        tensors = {
            name: file.get_tensor(_PREFIX + name.removeprefix(_PREFIX)) for name in network.state_dict()
        }
    network.load_state_dict(tensors)
    pooled_vectors(network, paths[:_BATCH])
    start = time.perf_counter()
    vectors = pooled_vectors(network, paths)
    print(json.dumps({"photos": len(vectors), "seconds": time.perf_counter() - start}))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
