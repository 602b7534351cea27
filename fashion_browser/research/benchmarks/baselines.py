"""The baselines for indexing, which each run SigLIP's bare backbone. Loading and quantising aren't timed.

`speed.py` runs this as a process, with the arguments openvino|pytorch WORK BACKBONE_DIR PHOTO….
"""

import importlib.util
import json
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from fashion_browser.arrays import chunks, unit
from fashion_browser.garments import Box
from fashion_browser.imaging.decode import load_photo
from fashion_browser.imaging.preprocess import Preprocessing
from fashion_browser.inference.siglip import weights
from fashion_browser.inference.siglip.backbone import FLOAT_GRAPH, SIGLIP, open_backbone, with_weights
from fashion_browser.research.benchmarks.bench import wall_seconds
from fashion_browser.workers import on_all_cores

_SQUARE = Preprocessing(follow_shape=False)
_PRECISIONS = {"FP32": "f32", "BF16": "bf16", "FP16": "f16"}
_CALIBRATION_PHOTOS = 16
_COMPARED_PHOTOS = 8
_PYTORCH_BATCH = 8


def _pytorch(backbone_dir: Path, paths: Sequence[Path]) -> dict[str, Any]:
    """Times a plain transformers loop that keeps only the pooled vectors."""
    import torch
    from safetensors import safe_open
    from transformers import SiglipImageProcessor, SiglipVisionConfig, SiglipVisionModel

    network = SiglipVisionModel(SiglipVisionConfig()).eval()  # The defaults are B/16 at 224.
    with safe_open(weights.checked_file(weights.CHECKPOINT, backbone_dir), "pt") as file:
        stored = {name: "vision_model." + name.removeprefix("vision_model.") for name in network.state_dict()}
        network.load_state_dict({name: file.get_tensor(key) for name, key in stored.items()})

    @torch.inference_mode()
    def pooled_vectors(paths: Sequence[Path]) -> torch.Tensor:
        processor, vectors = SiglipImageProcessor(), []
        for batch in chunks(paths, _PYTORCH_BATCH):
            images = [load_photo(path).image for path in batch]
            vectors.append(network(**processor(images, return_tensors="pt")).pooler_output)
        return torch.cat(vectors)

    pooled_vectors(paths[:_PYTORCH_BATCH])
    return {"photos": len(paths), "seconds": wall_seconds(lambda: pooled_vectors(paths))}


def _openvino(work: Path, backbone_dir: Path, paths: Sequence[Path]) -> dict[str, Any]:
    """Times OpenVINO at 224×224 and in throughput mode, while threads decode the photos.

    Each precision that the processor has is tried, with float and with int8 weights, and the best of each is
    returned.
    """
    for name in ("openvino.tools.ovc", "openvino_telemetry"):  # They would send telemetry.
        sys.modules[name] = None  # type: ignore[assignment]
    import openvino

    core = openvino.Core()
    network = core.read_model(with_weights(FLOAT_GRAPH, backbone_dir))
    network.reshape([1, 3, _SQUARE.side, _SQUARE.side])
    network = openvino.Model([network.output("pooled").node], network.get_parameters())
    results = {"float": _fastest(core, network, paths)[0]}
    if importlib.util.find_spec("nncf"):
        saved = work / f"openvino-{openvino.__version__.partition('-')[0]}-int8.xml"
        if not saved.exists():
            openvino.save_model(_quantised(network, paths[-_CALIBRATION_PHOTOS:]), saved, False)
        results["int8"], compiled = _fastest(core, core.read_model(saved), paths)
        exact = core.compile_model(network, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
        ours, cosines = open_backbone(SIGLIP, folder=backbone_dir), []
        for pixels in map(_pixels, paths[:_COMPARED_PHOTOS]):
            vectors = unit(np.vstack([exact(pixels)[0], compiled(pixels)[0], ours.run(pixels[0])[1]]))
            cosines.append(vectors[1:] @ vectors[0])
        results["int8"] |= dict(zip(("cosine", "our_cosine"), np.mean(cosines, axis=0).tolist(), strict=True))
    return results


def _quantised(network: Any, paths: Sequence[Path]) -> Any:
    """Quantises weights and activations as OpenVINO's guide to transformers does."""
    import nncf

    return nncf.quantize(
        network, nncf.Dataset(paths, _pixels), subset_size=len(paths), model_type=nncf.ModelType.TRANSFORMER
    )


def _fastest(core: Any, network: Any, paths: Sequence[Path]) -> tuple[dict[str, Any], Any]:
    """Returns the result at the fastest precision, and the network compiled for that."""
    import openvino

    tried: list[tuple[dict[str, Any], Any]] = []
    for name in _PRECISIONS.keys() & core.get_property("CPU", "OPTIMIZATION_CAPABILITIES"):
        options = {"PERFORMANCE_HINT": "THROUGHPUT", "INFERENCE_PRECISION_HINT": _PRECISIONS[name]}
        compiled = core.compile_model(network, "CPU", options)
        queue = openvino.AsyncInferQueue(compiled)
        _seconds(queue, paths[: 2 * len(queue)])
        result = {"photos": len(paths), "seconds": _seconds(queue, paths), "precision": _PRECISIONS[name]}
        tried.append((result, compiled))
    return min(tried, key=lambda trial: trial[0]["seconds"])


def _seconds(queue: Any, paths: Sequence[Path]) -> float:
    start = time.perf_counter()
    for pixels in on_all_cores(_pixels, paths):
        queue.start_async(pixels)
    queue.wait_all()
    return time.perf_counter() - start


def _pixels(path: Path) -> np.ndarray:
    photo = load_photo(path)
    return _SQUARE.pixels(_SQUARE.resize(photo, Box(0, 0, photo.width, photo.height)))[None]


def main(engine: str, work: Path, backbone_dir: Path, *photos: Path) -> None:
    if engine == "openvino":
        print(json.dumps(_openvino(work, backbone_dir, photos)))
    else:
        print(json.dumps(_pytorch(backbone_dir, photos)))


if __name__ == "__main__":
    main(sys.argv[1], *map(Path, sys.argv[2:]))
