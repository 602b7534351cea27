"""The OpenVINO baseline for indexing, run as a process with the arguments BACKBONE_DIR PHOTO….

Photos are decoded on threads while OpenVINO runs the bare backbone, at 224×224 and in throughput mode. Each
precision that the processor has is tried, and the best is reported. Loading isn't timed.
"""

import json
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np

from fashion_browser.garments import Box
from fashion_browser.imaging.decode import load_photo
from fashion_browser.imaging.preprocess import Preprocessing
from fashion_browser.inference.siglip.backbone import FLOAT_GRAPH, with_weights
from fashion_browser.workers import on_all_cores

_SQUARE = Preprocessing(follow_shape=False)
_PRECISIONS = {"FP32": "f32", "BF16": "bf16", "FP16": "f16"}


def main(backbone_dir: Path, *paths: Path) -> None:
    sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]  # Its converter sends telemetry on import.
    import openvino

    core = openvino.Core()
    network = core.read_model(with_weights(FLOAT_GRAPH, backbone_dir))
    network.reshape([1, 3, _SQUARE.side, _SQUARE.side])
    network = openvino.Model([network.output("pooled").node], network.get_parameters())
    seconds = {}
    for name in _PRECISIONS.keys() & core.get_property("CPU", "OPTIMIZATION_CAPABILITIES"):
        options = {"PERFORMANCE_HINT": "THROUGHPUT", "INFERENCE_PRECISION_HINT": _PRECISIONS[name]}
        queue = openvino.AsyncInferQueue(core.compile_model(network, "CPU", options))
        _seconds(queue, paths[: 2 * len(queue)])
        seconds[_PRECISIONS[name]] = _seconds(queue, paths)
    best = min(seconds, key=seconds.__getitem__)
    print(json.dumps({"photos": len(paths), "seconds": seconds[best], "precision": best}))


def _seconds(queue: Any, paths: tuple[Path, ...]) -> float:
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
