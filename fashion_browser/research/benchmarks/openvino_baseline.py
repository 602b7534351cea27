"""The OpenVINO baselines for indexing, run as a process with the arguments WORK BACKBONE_DIR PHOTO….

Photos are decoded on threads while OpenVINO runs the bare backbone, at 224×224 and in throughput mode. Each
precision that the processor has is tried, with float and with int8 weights, and the best of each is reported.
Loading and quantising aren't timed.
"""

import importlib.util
import json
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from fashion_browser.garments import Box
from fashion_browser.imaging.decode import load_photo
from fashion_browser.imaging.preprocess import Preprocessing
from fashion_browser.inference.siglip.backbone import (
    FLOAT_GRAPH,
    SIGLIP,
    open_backbone,
    with_weights,
)
from fashion_browser.inference.spaces import unit
from fashion_browser.workers import on_all_cores

_SQUARE = Preprocessing(follow_shape=False)
_PRECISIONS = {"FP32": "f32", "BF16": "bf16", "FP16": "f16"}
_CALIBRATION_PHOTOS = 16
_COMPARED_PHOTOS = 8


def main(work: Path, backbone_dir: Path, *paths: Path) -> None:
    for name in ("openvino.tools.ovc", "openvino_telemetry"):  # They would send telemetry.
        sys.modules[name] = None  # type: ignore[assignment]
    import openvino

    core = openvino.Core()
    network = core.read_model(with_weights(FLOAT_GRAPH, backbone_dir))
    network.reshape([1, 3, _SQUARE.side, _SQUARE.side])
    network = openvino.Model([network.output("pooled").node], network.get_parameters())
    results = {"float": _fastest(core, network, paths)[0]}
    if importlib.util.find_spec("nncf"):
        kept = work / f"openvino-{openvino.__version__.partition('-')[0]}-int8.xml"
        if not kept.exists():
            openvino.save_model(_quantised(network, paths[-_CALIBRATION_PHOTOS:]), kept, False)
        results["int8"], compiled = _fastest(core, core.read_model(kept), paths)
        exact = core.compile_model(network, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
        ours, cosines = open_backbone(SIGLIP, folder=backbone_dir), []
        for pixels in map(_pixels, paths[:_COMPARED_PHOTOS]):
            vectors = unit(np.vstack([exact(pixels)[0], compiled(pixels)[0], ours.run(pixels[0])[1]]))
            cosines.append(vectors[1:] @ vectors[0])
        results["int8"] |= dict(zip(("cosine", "our_cosine"), np.mean(cosines, axis=0).tolist(), strict=True))
    print(json.dumps(results))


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
    return min(tried, key=lambda each: each[0]["seconds"])


def _seconds(queue: Any, paths: Sequence[Path]) -> float:
    start = time.perf_counter()
    for pixels in on_all_cores(_pixels, paths):
        queue.start_async(pixels)
    queue.wait_all()
    return time.perf_counter() - start


def _pixels(path: Path) -> np.ndarray:
    photo = load_photo(path)
    return _SQUARE.pixels(_SQUARE.resize(photo, Box(0, 0, photo.width, photo.height)))[None]


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
