"""The files that every model on SigLIP shares."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from fashion_browser.files import write_atomically
from fashion_browser.imaging.decode import load_photo
from fashion_browser.imaging.preprocess import Preprocessing, analysed_region
from fashion_browser.inference.runtime import Graph
from fashion_browser.inference.siglip import weights
from fashion_browser.inference.siglip.backbone import FLOAT_GRAPH, INT8_GRAPH, POOL_GRAPH, TEXT_GRAPH
from fashion_browser.training.siglip.graphs import (
    ChannelStatistics,
    pool_graph,
    quantised_layers,
    text_graph,
    vision_graph,
)
from fashion_browser.workers import cores

_CALIBRATION_PHOTOS = 24


def write_backbone_graphs(folder: Path, photos: Sequence[Path]) -> None:
    """`photos` set the ranges of the int8 layers, so they must be free of limits on their use."""
    checkpoint = weights.checked_file(weights.CHECKPOINT)
    statistics = _channel_statistics(checkpoint, sorted(photos)[:_CALIBRATION_PHOTOS])
    write_atomically(folder / INT8_GRAPH, vision_graph(checkpoint, statistics))
    write_atomically(folder / FLOAT_GRAPH, vision_graph(checkpoint, {}))
    write_atomically(folder / POOL_GRAPH, pool_graph(checkpoint))
    write_atomically(folder / TEXT_GRAPH, text_graph(checkpoint))


def _channel_statistics(checkpoint: Path, photos: Sequence[Path]) -> ChannelStatistics:
    layers, preprocessing = quantised_layers(), Preprocessing()
    graph = Graph(vision_graph(checkpoint, {}, watch=layers), threads=cores(), checkpoint=checkpoint)
    seen = []
    for photo in map(load_photo, photos):
        resized = preprocessing.resize(photo, analysed_region(photo.width, photo.height, None))
        seen.append(graph.run(pixels=preprocessing.pixels(resized)[None]))
    statistics = {}
    for layer in layers:
        inputs = np.concatenate([outputs[layer][0] for outputs in seen])
        # The second feed-forward layer's input isn't centred, so its spread is taken about zero.
        spread = np.sqrt((inputs**2).mean(axis=0)) if layer.endswith("fc2") else inputs.std(axis=0)
        statistics[layer] = inputs.mean(axis=0), np.maximum(spread, 1e-3)
    return statistics
