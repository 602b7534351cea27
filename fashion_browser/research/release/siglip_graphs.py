"""Builds the ONNX graphs that run SigLIP, with fused attention and int8 products. They hold no weights."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from onnx import TensorProto, helper

from fashion_browser.files import write_atomically
from fashion_browser.imaging.decode import load_photo
from fashion_browser.imaging.preprocess import Preprocessing, analysed_region
from fashion_browser.inference.runtime import Graph
from fashion_browser.inference.siglip import weights
from fashion_browser.inference.siglip.backbone import FLOAT_GRAPH, INT8_GRAPH, POOL_GRAPH, TEXT_GRAPH
from fashion_browser.research.release.graph_builder import GraphBuilder
from fashion_browser.training.backbones import SIGLIP_WIDTH, TAPPED_LAYERS
from fashion_browser.workers import cores

LAYERS, WIDTH, HEADS, PATCH, NATIVE_GRID, TEXT_LENGTH = 12, SIGLIP_WIDTH, 12, 16, 14, 64
# Seven bits: without VNNI, x86 adds pairs of products in 16 bits, and eight would saturate.
WEIGHT_LEVELS = 63

# The mean and spread of each input channel of a linear layer, by the layer's checkpoint name.
ChannelStatistics = Mapping[str, tuple[np.ndarray, np.ndarray]]


class _Encoder(GraphBuilder):
    def __init__(self, checkpoint: Path, statistics: ChannelStatistics) -> None:
        super().__init__("siglip", checkpoint)
        self._statistics = statistics
        self.linear_inputs: dict[str, str] = {}

    def product(self, x: str, name: str, matrix: str, bias: str) -> str:
        self.linear_inputs[name] = x
        multiply = self._int8_linear if name in self._statistics else super().product
        return multiply(x, name, matrix, bias)

    def _int8_linear(self, x: str, name: str, matrix: str, bias: str) -> str:
        """Quantises within the graph, so that it holds no weights. The runtime folds this once."""
        mean, spread = (
            self.op("Cast", self.constant(values[None], np.float16), to=TensorProto.FLOAT)
            for values in self._statistics[name]
        )
        # A few channels are a hundred times the rest. Share that range with the weights.
        row_norms = self.op("Transpose", self.op("ReduceL2", matrix, self.ints(1)))
        balance = self.op("Sqrt", self.op("Div", spread, row_norms))
        balanced = self.op("Mul", matrix, self.op("Transpose", balance))
        peaks = self.op("ReduceMax", self.op("Abs", balanced), self.ints(0), keepdims=0)
        step = self.op("Div", peaks, self.constant(WEIGHT_LEVELS))
        codes = self.op("Cast", self.op("Round", self.op("Div", balanced, step)), to=TensorProto.INT8)
        if name.endswith("fc2"):
            # After GELU a few tokens dwarf the others, so each token gets its own scale.
            x = self.op("Mul", x, self.op("Reciprocal", balance))
            peak = self.op("Max", self.op("ReduceMax", x, self.ints(-1)), self.constant(1e-2))
            product = self.op("DynamicQuantizeMatMul", self.op("Div", x, peak), codes, step)
            return self.op("Add", self.op("Mul", product, peak), bias)
        bias = self.op("Add", bias, self.op("Squeeze", self.op("MatMul", mean, matrix)))
        x = self.op("Div", self.op("Sub", x, mean), balance)
        return self.op("DynamicQuantizeMatMul", x, codes, step, "", bias)

    def feed_forward(self, x: str, norm: str, name: str) -> str:
        hidden = self.op("FastGelu", self.linear(self.norm(x, norm), f"{name}.fc1"))
        return self.op("Add", x, self.linear(hidden, f"{name}.fc2"))

    def layer(self, x: str, name: str) -> str:
        attention = f"{name}.self_attn"
        weight, bias = (
            self.op("Concat", *(self.weight(f"{attention}.{role}_proj.{kind}") for role in "qkv"), axis=0)
            for kind in ("weight", "bias")
        )
        packed = self.linear(self.norm(x, f"{name}.layer_norm1"), f"{attention}.qkv", weight, bias)
        roles = [self.slice(packed, i * WIDTH, (i + 1) * WIDTH, axis=2) for i in range(3)]
        mixed = self.op("MultiHeadAttention", *roles, num_heads=HEADS)
        x = self.op("Add", x, self.linear(mixed, f"{attention}.out_proj"))
        return self.feed_forward(x, f"{name}.layer_norm2", f"{name}.mlp")

    def attention_pool(self, tokens: str, name: str) -> str:
        weight, bias = (self.weight(f"{name}.attention.in_proj_{kind}") for kind in ("weight", "bias"))
        roles = [
            self.linear(
                source, f"{name}.{i}", *(self.slice(v, i * WIDTH, (i + 1) * WIDTH, 0) for v in (weight, bias))
            )
            for i, source in enumerate([self.weight(f"{name}.probe"), tokens, tokens])
        ]
        mixed = self.linear(
            self.op("MultiHeadAttention", *roles, num_heads=HEADS), f"{name}.attention.out_proj"
        )
        return self.feed_forward(mixed, f"{name}.layernorm", f"{name}.mlp")


def vision_graph(checkpoint: Path, statistics: ChannelStatistics, watch: Sequence[str] = ()) -> bytes:
    """Returns the graph from `pixels` (1, 3, 16·rows, 16·columns) to `tokens` and `pooled`.

    Layers named in `statistics` run in int8. The inputs of the layers in `watch` become outputs.
    """
    g = _Encoder(checkpoint, statistics)
    kernel, bias = (
        g.weight(f"vision_model.embeddings.patch_embedding.{kind}") for kind in ("weight", "bias")
    )
    patches = g.op("Conv", "pixels", kernel, bias, strides=[PATCH, PATCH])
    # SigLIP learned on photos squashed to a square, so positions stretch with the grid.
    table = g.op("Transpose", g.weight("vision_model.embeddings.position_embedding.weight"))
    table = g.op("Reshape", table, g.ints(1, WIDTH, NATIVE_GRID, NATIVE_GRID))
    positions = g.op(
        "Resize",
        table,
        "",
        "",
        g.op("Shape", patches),
        mode="linear",
        coordinate_transformation_mode="align_corners",
    )
    grid = g.op("Transpose", g.op("Add", patches, positions), perm=[0, 2, 3, 1])
    x = g.op("Reshape", grid, g.ints(1, -1, WIDTH))
    taps = []
    for number in range(1, LAYERS + 1):
        x = g.layer(x, f"vision_model.encoder.layers.{number - 1}")
        if number in TAPPED_LAYERS:
            taps.append(g.op("LayerNormalization", x, g.constant(np.ones(WIDTH))))
    shape = g.op("Concat", g.op("Shape", grid, end=3), g.ints(-1), axis=0)
    g.op("Reshape", g.op("Concat", *taps, axis=2), shape, output="tokens")
    pooled = g.attention_pool(g.norm(x, "vision_model.post_layernorm"), "vision_model.head")
    g.op("Reshape", pooled, g.ints(1, WIDTH), output="pooled")
    watched = [g.op("Identity", g.linear_inputs[name], output=name) for name in watch]
    pixels = helper.make_tensor_value_info("pixels", TensorProto.FLOAT, [1, 3, "height", "width"])
    return g.finish([pixels], ["tokens", "pooled", *watched])


def pool_graph(checkpoint: Path) -> bytes:
    """Returns the graph that pools the last layer's `tokens` under each mask's `bias` on the attention.

    The query is a constant, so keys need no product, and values need only one, after the mixing.
    """
    g, name, size = _Encoder(checkpoint, {}), "vision_model.head", WIDTH // HEADS
    weight, bias = (g.weight(f"{name}.attention.in_proj_{kind}") for kind in ("weight", "bias"))
    queries, keys, values = (
        [g.slice(v, i * WIDTH, (i + 1) * WIDTH, 0) for v in (weight, bias)] for i in range(3)
    )
    by_head = g.ints(HEADS, size, WIDTH)
    query = g.op("Reshape", g.linear(g.weight(f"{name}.probe"), "query", *queries), g.ints(HEADS, 1, size))
    probes = g.op("MatMul", g.op("Mul", query, g.constant(size**-0.5)), g.op("Reshape", keys[0], by_head))
    x = g.norm("tokens", "vision_model.post_layernorm")
    attention = g.op("Softmax", g.op("Add", g.op("MatMul", probes, g.op("Transpose", x)), "bias"), axis=-1)
    to_values = g.op("Transpose", g.op("Reshape", values[0], by_head), perm=[0, 2, 1])
    mixed = g.op("Transpose", g.op("MatMul", g.op("MatMul", attention, x), to_values), perm=[1, 0, 2])
    mixed = g.op("Add", g.op("Reshape", mixed, g.ints(-1, WIDTH)), values[1])
    pooled = g.feed_forward(g.linear(mixed, f"{name}.attention.out_proj"), f"{name}.layernorm", f"{name}.mlp")
    g.op("Identity", pooled, output="pooled")
    shapes: dict[str, list[str | int]] = {"tokens": ["tokens", WIDTH], "bias": ["masks", "tokens"]}
    sources = [
        helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name, shape in shapes.items()
    ]
    return g.finish(sources, ["pooled"])


def text_graph(checkpoint: Path) -> bytes:
    """Returns the graph from `ids` (batch, 64) to `pooled` (batch, 768)."""
    g = _Encoder(checkpoint, {})
    words = g.op("Gather", g.weight("text_model.embeddings.token_embedding.weight"), "ids")
    x = g.op("Add", words, g.weight("text_model.embeddings.position_embedding.weight"))
    for index in range(LAYERS):
        x = g.layer(x, f"text_model.encoder.layers.{index}")
    last = g.op("Gather", g.norm(x, "text_model.final_layer_norm"), g.constant(-1, np.int64), axis=1)
    g.op("Identity", g.linear(last, "text_model.head"), output="pooled")
    return g.finish(
        [helper.make_tensor_value_info("ids", TensorProto.INT64, ["batch", TEXT_LENGTH])], ["pooled"]
    )


def quantised_layers() -> list[str]:
    parts = ("self_attn.qkv", "self_attn.out_proj", "mlp.fc1", "mlp.fc2")
    return [f"vision_model.encoder.layers.{index}.{part}" for index in range(LAYERS) for part in parts]


_CALIBRATION_PHOTOS = 24


def write_backbone_graphs(folder: Path, photos: Sequence[Path]) -> None:
    """Writes the four graphs. `photos` set the int8 ranges, so their use must be unrestricted."""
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
