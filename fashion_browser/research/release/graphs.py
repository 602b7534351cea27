"""Builds the ONNX graphs that run SigLIP and Segment Anything 2.1 Hiera-Tiny, node by node.

They hold no weights, but point into the publishers' safetensors files. The order in which nodes and constants
are added decides their names, and so the graphs' checksums.
"""

import json
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from fashion_browser.files import write_atomically
from fashion_browser.imaging.decode import load_photo
from fashion_browser.imaging.preprocess import Preprocessing, analysed_crop
from fashion_browser.inference import sam
from fashion_browser.inference.runtime import Graph
from fashion_browser.inference.sam import DECODER_GRAPH, ENCODER_GRAPH
from fashion_browser.inference.siglip import weights
from fashion_browser.inference.siglip.backbone import FLOAT_GRAPH, INT8_GRAPH, POOL_GRAPH, TEXT_GRAPH
from fashion_browser.training.backbones import SIGLIP_WIDTH, TAPPED_LAYERS
from fashion_browser.workers import cores

_RUNTIME_OPERATORS = {"DynamicQuantizeMatMul", "FastGelu", "MultiHeadAttention"}
_RUNTIME_DOMAIN = "com.microsoft"
_HEADER_LENGTH_BYTES = 8
_INPUT_TYPES = {"ids": TensorProto.INT64, "roles": TensorProto.INT64, "has_mask": TensorProto.BOOL}


class _Builder:
    """Collects a graph's nodes. Values are passed by their names."""

    def __init__(self, name: str, checkpoint: Path) -> None:
        self._name = name
        with checkpoint.open("rb") as file:
            header_size = int.from_bytes(file.read(_HEADER_LENGTH_BYTES), "little")
            self._tensors = json.loads(file.read(header_size))
        self._data_start = _HEADER_LENGTH_BYTES + header_size
        self._location = checkpoint.name
        self._nodes: list[onnx.NodeProto] = []
        self._initializers: dict[str, TensorProto] = {}

    def weight(self, name: str) -> str:
        """Refers to a checkpoint tensor by its byte range, without copying it."""
        start, end = self._tensors[name]["data_offsets"]
        tensor = TensorProto(name=name, data_type=TensorProto.FLOAT, dims=self._tensors[name]["shape"])
        tensor.data_location = TensorProto.EXTERNAL
        place = {"location": self._location, "offset": self._data_start + start, "length": end - start}
        for key, value in place.items():
            tensor.external_data.add(key=key, value=str(value))
        self._initializers[name] = tensor
        return name

    def parameters(self, layer: str) -> list[str]:
        return [self.weight(f"{layer}.weight"), self.weight(f"{layer}.bias")]

    def constant(self, value: Any, dtype: type = np.float32) -> str:
        name = f"c{len(self._initializers)}"
        self._initializers[name] = numpy_helper.from_array(np.asarray(value, dtype), name)
        return name

    def ints(self, *values: int) -> str:
        return self.constant(values, np.int64)

    def op(self, kind: str, *inputs: str, output: str = "", **attributes: Any) -> str:
        output = output or f"t{len(self._nodes)}"
        domain = _RUNTIME_DOMAIN if kind in _RUNTIME_OPERATORS else ""
        self._nodes.append(helper.make_node(kind, inputs, [output], domain=domain, **attributes))
        return output

    def add(self, first: str, second: str) -> str:
        return self.op("Add", first, second)

    def reshape(self, x: str, *shape: int) -> str:
        return self.op("Reshape", x, self.ints(*shape))

    def transpose(self, x: str, *order: int) -> str:
        return self.op("Transpose", x, perm=order)

    def slice(self, x: str, index: int, size: int, axis: int = 0) -> str:
        """Returns the part with this index, of parts of this size."""
        return self.op("Slice", x, self.ints(index * size), self.ints((index + 1) * size), self.ints(axis))

    def norm(self, x: str, name: str) -> str:
        return self.op("LayerNormalization", x, *self.parameters(name), epsilon=1e-6)

    def linear(self, x: str, name: str, parameters: Sequence[str] = ()) -> str:
        """Applies the named layer. `parameters` stand in for its weight and bias."""
        weight, bias = parameters or self.parameters(name)
        return self.add(self.op("MatMul", x, self.op("Transpose", weight)), bias)

    def finish(self, shapes: Mapping[str, Sequence[str | int] | None], outputs: list[str]) -> bytes:
        """Returns the graph, whose inputs have these names and shapes."""
        sources = [
            helper.make_tensor_value_info(name, _INPUT_TYPES.get(name, TensorProto.FLOAT), shape)
            for name, shape in shapes.items()
        ]
        results = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs]
        initializers = list(self._initializers.values())
        graph = helper.make_graph(self._nodes, self._name, sources, results, initializers)
        opsets = [helper.make_opsetid("", 18), helper.make_opsetid(_RUNTIME_DOMAIN, 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=9).SerializeToString()


# SigLIP, with fused attention and int8 products

_LAYERS, _WIDTH, _HEADS, _PATCH, _NATIVE_GRID, _TEXT_LENGTH = 12, SIGLIP_WIDTH, 12, 16, 14, 64
# Seven bits: without VNNI, x86 adds pairs of products in 16 bits, and eight would saturate.
_WEIGHT_LEVELS = 63
_CALIBRATION_PHOTOS = 24

# The mean and spread of each input channel of a linear layer, by the layer's checkpoint name.
ChannelStatistics = Mapping[str, tuple[np.ndarray, np.ndarray]]


class _Siglip(_Builder):
    def __init__(self, checkpoint: Path, statistics: ChannelStatistics) -> None:
        super().__init__("siglip", checkpoint)
        self._statistics = statistics
        self.linear_inputs: dict[str, str] = {}

    def linear(self, x: str, name: str, parameters: Sequence[str] = ()) -> str:
        self.linear_inputs[name] = x
        if name not in self._statistics:
            return super().linear(x, name, parameters)
        weight, bias = parameters or self.parameters(name)
        return self._int8_linear(x, name, self.op("Transpose", weight), bias)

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
        step = self.op("Div", peaks, self.constant(_WEIGHT_LEVELS))
        codes = self.op("Cast", self.op("Round", self.op("Div", balanced, step)), to=TensorProto.INT8)
        if name.endswith("fc2"):
            # After GELU a few tokens dwarf the others, so each token gets its own scale.
            x = self.op("Mul", x, self.op("Reciprocal", balance))
            peak = self.op("Max", self.op("ReduceMax", x, self.ints(-1)), self.constant(1e-2))
            product = self.op("DynamicQuantizeMatMul", self.op("Div", x, peak), codes, step)
            return self.add(self.op("Mul", product, peak), bias)
        bias = self.add(bias, self.op("Squeeze", self.op("MatMul", mean, matrix)))
        x = self.op("Div", self.op("Sub", x, mean), balance)
        return self.op("DynamicQuantizeMatMul", x, codes, step, "", bias)

    def feed_forward(self, x: str, norm: str, name: str) -> str:
        hidden = self.op("FastGelu", self.linear(self.norm(x, norm), f"{name}.fc1"))
        return self.add(x, self.linear(hidden, f"{name}.fc2"))

    def layer(self, x: str, name: str) -> str:
        attention = f"{name}.self_attn"
        weight, bias = (
            self.op("Concat", *(self.weight(f"{attention}.{role}_proj.{kind}") for role in "qkv"), axis=0)
            for kind in ("weight", "bias")
        )
        packed = self.linear(self.norm(x, f"{name}.layer_norm1"), f"{attention}.qkv", [weight, bias])
        roles = [self.slice(packed, role, _WIDTH, axis=2) for role in range(3)]
        mixed = self.op("MultiHeadAttention", *roles, num_heads=_HEADS)
        x = self.add(x, self.linear(mixed, f"{attention}.out_proj"))
        return self.feed_forward(x, f"{name}.layer_norm2", f"{name}.mlp")

    def attention_pool(self, tokens: str, name: str) -> str:
        packed = [self.weight(f"{name}.attention.in_proj_{kind}") for kind in ("weight", "bias")]
        roles = [
            self.linear(source, f"{name}.{role}", [self.slice(tensor, role, _WIDTH) for tensor in packed])
            for role, source in enumerate([self.weight(f"{name}.probe"), tokens, tokens])
        ]
        mixed = self.op("MultiHeadAttention", *roles, num_heads=_HEADS)
        mixed = self.linear(mixed, f"{name}.attention.out_proj")
        return self.feed_forward(mixed, f"{name}.layernorm", f"{name}.mlp")


def vision_graph(checkpoint: Path, statistics: ChannelStatistics, watch: Sequence[str] = ()) -> bytes:
    """Returns the graph from `pixels` (1, 3, 16·rows, 16·columns) to `tokens` and `pooled`.

    Layers named in `statistics` run in int8. The inputs of the layers in `watch` become outputs.
    """
    g = _Siglip(checkpoint, statistics)
    kernel, bias = g.parameters("vision_model.embeddings.patch_embedding")
    patches = g.op("Conv", "pixels", kernel, bias, strides=[_PATCH, _PATCH])
    # SigLIP learned on photos squashed to a square, so positions stretch with the grid.
    table = g.op("Transpose", g.weight("vision_model.embeddings.position_embedding.weight"))
    table, size = g.reshape(table, 1, _WIDTH, _NATIVE_GRID, _NATIVE_GRID), g.op("Shape", patches)
    bilinear: dict[str, Any] = {"mode": "linear", "coordinate_transformation_mode": "align_corners"}
    grid = g.transpose(g.add(patches, g.op("Resize", table, "", "", size, **bilinear)), 0, 2, 3, 1)
    x = g.reshape(grid, 1, -1, _WIDTH)
    taps = []
    for number in range(1, _LAYERS + 1):
        x = g.layer(x, f"vision_model.encoder.layers.{number - 1}")
        if number in TAPPED_LAYERS:
            taps.append(g.op("LayerNormalization", x, g.constant(np.ones(_WIDTH))))
    shape = g.op("Concat", g.op("Shape", grid, end=3), g.ints(-1), axis=0)
    g.op("Reshape", g.op("Concat", *taps, axis=2), shape, output="tokens")
    pooled = g.attention_pool(g.norm(x, "vision_model.post_layernorm"), "vision_model.head")
    g.op("Reshape", pooled, g.ints(1, _WIDTH), output="pooled")
    watched = [g.op("Identity", g.linear_inputs[name], output=name) for name in watch]
    return g.finish({"pixels": [1, 3, "height", "width"]}, ["tokens", "pooled", *watched])


def pool_graph(checkpoint: Path) -> bytes:
    """Returns the graph that pools the last layer's `tokens` under each mask's `bias` on the attention.

    The query is a constant, so keys need no product, and values need only one, after the mixing.
    """
    g, name, size = _Siglip(checkpoint, {}), "vision_model.head", _WIDTH // _HEADS
    packed = [g.weight(f"{name}.attention.in_proj_{kind}") for kind in ("weight", "bias")]
    queries, keys, values = ([g.slice(tensor, role, _WIDTH) for tensor in packed] for role in range(3))
    by_head = g.ints(_HEADS, size, _WIDTH)
    query = g.reshape(g.linear(g.weight(f"{name}.probe"), "query", queries), _HEADS, 1, size)
    probes = g.op("MatMul", g.op("Mul", query, g.constant(size**-0.5)), g.op("Reshape", keys[0], by_head))
    x = g.norm("tokens", "vision_model.post_layernorm")
    attention = g.op("Softmax", g.add(g.op("MatMul", probes, g.op("Transpose", x)), "bias"), axis=-1)
    to_values = g.transpose(g.op("Reshape", values[0], by_head), 0, 2, 1)
    mixed = g.transpose(g.op("MatMul", g.op("MatMul", attention, x), to_values), 1, 0, 2)
    mixed = g.add(g.reshape(mixed, -1, _WIDTH), values[1])
    pooled = g.feed_forward(g.linear(mixed, f"{name}.attention.out_proj"), f"{name}.layernorm", f"{name}.mlp")
    g.op("Identity", pooled, output="pooled")
    return g.finish({"tokens": ["tokens", _WIDTH], "bias": ["masks", "tokens"]}, ["pooled"])


def text_graph(checkpoint: Path) -> bytes:
    """Returns the graph from `ids` (batch, 64) to `pooled` (batch, 768)."""
    g = _Siglip(checkpoint, {})
    words = g.op("Gather", g.weight("text_model.embeddings.token_embedding.weight"), "ids")
    x = g.add(words, g.weight("text_model.embeddings.position_embedding.weight"))
    for index in range(_LAYERS):
        x = g.layer(x, f"text_model.encoder.layers.{index}")
    last = g.op("Gather", g.norm(x, "text_model.final_layer_norm"), g.constant(-1, np.int64), axis=1)
    g.op("Identity", g.linear(last, "text_model.head"), output="pooled")
    return g.finish({"ids": ["batch", _TEXT_LENGTH]}, ["pooled"])


def write_siglip_graphs(folder: Path, photos: Sequence[Path]) -> None:
    """Writes the four graphs. `photos` set the int8 ranges, so their use must be unrestricted."""
    checkpoint = weights.checked_file(weights.CHECKPOINT)
    statistics = _channel_statistics(checkpoint, sorted(photos)[:_CALIBRATION_PHOTOS])
    write_atomically(folder / INT8_GRAPH, vision_graph(checkpoint, statistics))
    write_atomically(folder / FLOAT_GRAPH, vision_graph(checkpoint, {}))
    write_atomically(folder / POOL_GRAPH, pool_graph(checkpoint))
    write_atomically(folder / TEXT_GRAPH, text_graph(checkpoint))


def _channel_statistics(checkpoint: Path, photos: Sequence[Path]) -> ChannelStatistics:
    linears = ("self_attn.qkv", "self_attn.out_proj", "mlp.fc1", "mlp.fc2")
    layers = [f"vision_model.encoder.layers.{index}.{name}" for index in range(_LAYERS) for name in linears]
    graph = Graph(vision_graph(checkpoint, {}, watch=layers), threads=cores(), checkpoint=checkpoint)
    preprocessing, by_photo = Preprocessing(), []
    for photo in map(load_photo, photos):
        resized = preprocessing.resize(photo, analysed_crop(photo.width, photo.height, None))
        by_photo.append(graph.run(pixels=preprocessing.pixels(resized)[None]))
    statistics = {}
    for layer in layers:
        inputs = np.concatenate([outputs[layer][0] for outputs in by_photo])
        # The second feed-forward layer's input isn't centred, so its spread is taken about zero.
        spread = np.sqrt((inputs**2).mean(axis=0)) if layer.endswith("fc2") else inputs.std(axis=0)
        statistics[layer] = inputs.mean(axis=0), np.maximum(spread, 1e-3)
    return statistics


# Segment Anything. Its maps have their channels last, and any sides that are multiples of 32 pixels.

_BLOCKS = (1, 2, 7, 2)  # Of each stage, which has twice the width and the heads of the one before.
_WINDOWS = (8, 4, 14, 7)
_GLOBAL_BLOCKS = (5, 7, 9)
_HEAD_WIDTH = 96
_SAM_WIDTH, _DECODER_HEADS, _DECODER_LAYERS, _CANDIDATES = 256, 8, 2, 4
_END = 2**62


class _Sam(_Builder):
    def pointwise(self, x: str, name: str) -> str:
        """Applies a 1×1 convolution."""
        kernel, bias = self.parameters(name)
        return self.linear(x, name, [self.op("Flatten", kernel), bias])

    def pool(self, x: str, *axes: int) -> str:
        """Takes the larger of each pair along the axes."""
        for axis in axes:
            ends = (self.ints(_END), self.ints(axis), self.ints(2))
            x = self.op("Max", *(self.op("Slice", x, self.ints(first), *ends) for first in (0, 1)))
        return x

    def perceptron(self, x: str, name: str, *hidden: str, activation: str = "Relu") -> str:
        for layer in ("proj_in", *hidden):
            x = self.op(activation, self.linear(x, f"{name}.{layer}"))
        return self.linear(x, f"{name}.proj_out")

    def hiera_block(self, x: str, name: str, stage: int, window: int, pools: bool) -> str:
        """Attends within windows, or everywhere with a `window` of 0. With `pools`, the map is halved."""
        width = _HEAD_WIDTH * 2**stage
        given = width // 2 if pools else width
        tokens = self.norm(x, f"{name}.layer_norm1")
        if pools:
            x = self.pool(self.linear(tokens, f"{name}.proj"), 0, 1)
        if window:
            lacking = self.op("Mod", self.op("Neg", self.op("Shape", tokens)), self.ints(window, window, 1))
            padded = self.op("Pad", tokens, self.op("Concat", self.ints(0, 0, 0), lacking, axis=0))
            # Once each column of windows is a strip of its own, a window's tokens lie together.
            strips = self.transpose(self.reshape(padded, 0, -1, window * given), 1, 0, 2)
            tokens = self.reshape(strips, -1, window**2, given)
        else:
            tokens = self.reshape(tokens, 1, -1, given)
        packed = self.parameters(f"{name}.attn.qkv")
        query, key, value = (
            self.linear(tokens, name, [self.slice(tensor, role, width) for tensor in packed])
            for role in range(3)
        )
        if pools:
            pooled = self.pool(self.reshape(query, -1, window, width), 0, 1)
            window //= 2
            query = self.reshape(pooled, -1, window**2, width)
        mixed = self.op("MultiHeadAttention", query, key, value, num_heads=2**stage)
        if window:
            shape = self.op("Concat", self.op("Shape", strips, end=1), self.ints(-1, window * width), axis=0)
            mixed = self.reshape(self.transpose(self.op("Reshape", mixed, shape), 1, 0, 2), 0, -1, width)
            mixed = self.op("Slice", mixed, self.ints(0, 0, 0), self.op("Shape", x))
        else:
            mixed = self.op("Reshape", mixed, self.op("Shape", x))
        x = self.add(x, self.linear(mixed, f"{name}.attn.proj"))
        hidden = self.norm(x, f"{name}.layer_norm2")
        return self.add(x, self.perceptron(hidden, f"{name}.mlp", activation="FastGelu"))

    def positions(self, points: str) -> str:
        """Encodes points that are given in shares of the picture."""
        centred = self.op("Mul", self.op("Sub", points, self.constant(0.5)), self.constant(4 * math.pi))
        angles = self.op("MatMul", centred, self.weight("shared_image_embedding.positional_embedding"))
        return self.op("Concat", self.op("Sin", angles), self.op("Cos", angles), axis=-1)

    def attention(self, name: str, *sources: str) -> str:
        roles = (self.linear(x, f"{name}.{role}_proj") for role, x in zip("qkv", sources, strict=True))
        return self.linear(self.op("MultiHeadAttention", *roles, num_heads=_DECODER_HEADS), f"{name}.o_proj")

    def mask_embedding(self, mask: str, name: str) -> str:
        for number in (1, 2):
            kernel, bias = self.parameters(f"{name}.conv{number}")
            halved = self.transpose(self.op("Conv", mask, kernel, bias, strides=[2, 2]), 0, 2, 3, 1)
            cells = self.op("FastGelu", self.norm(halved, f"{name}.layer_norm{number}"))
            mask = self.transpose(cells, 0, 3, 1, 2)
        return self.pointwise(cells, f"{name}.conv3")

    def doubled(self, x: str, name: str, skip: str, width: int) -> str:
        """Applies a 2×2 transposed convolution, and adds the encoder's map of that size."""
        kernel = self.op("Flatten", self.transpose(self.weight(f"{name}.weight"), 0, 2, 3, 1))
        quads = self.reshape(self.op("MatMul", x, kernel), 0, 0, 2, 2 * width)
        cells = self.op("Reshape", self.transpose(quads, 0, 2, 1, 3), self.op("Shape", skip))
        return self.add(self.add(cells, self.weight(f"{name}.bias")), skip)


def sam_encoder_graph(checkpoint: Path) -> bytes:
    """Returns the graph from `pixels` (1, 3, height, width) to `fine`, `middle` and `coarse` maps."""
    g, name = _Sam("sam", checkpoint), "vision_encoder.backbone"
    kernel, bias = g.parameters(f"{name}.patch_embed.projection")
    patches = g.op("Conv", "pixels", kernel, bias, strides=[4, 4], pads=[3] * 4)
    size = g.op("Shape", patches)
    stretched = g.op("Resize", g.weight(f"{name}.pos_embed"), "", "", size, mode="cubic")
    tile = g.weight(f"{name}.pos_embed_window")
    tiled = g.op("Tile", tile, g.op("Div", size, g.op("Shape", tile)))
    x = g.transpose(g.op("Squeeze", g.op("Sum", patches, stretched, tiled), g.ints(0)), 1, 2, 0)
    levels = []
    for stage, count in enumerate(_BLOCKS):
        for index in range(count):
            number, pools = sum(_BLOCKS[:stage]) + index, stage > 0 and index == 0
            window = 0 if number in _GLOBAL_BLOCKS else _WINDOWS[stage - pools]
            x = g.hiera_block(x, f"{name}.blocks.{number}", stage, window, pools)
        levels.append(g.pointwise(x, f"vision_encoder.neck.convs.{len(_BLOCKS) - 1 - stage}"))
    g.op("Identity", g.pointwise(levels[0], "mask_decoder.conv_s0"), output="fine")
    g.op("Identity", g.pointwise(levels[1], "mask_decoder.conv_s1"), output="middle")
    top_down = g.op("Resize", levels[3], "", g.constant([2, 2, 1]), mode="nearest")
    g.op("Sum", levels[2], top_down, g.weight("no_memory_embedding"), output="coarse")
    return g.finish({"pixels": [1, 3, "height", "width"]}, ["fine", "middle", "coarse"])


def sam_decoder_graph(checkpoint: Path) -> bytes:
    """Returns the graph from the encoder's maps and a prompt to four `masks` and their expected `scores`.

    `cells` are the centres of the coarse map's cells, and like `points` in shares of the picture. A point's
    `role` is 0 outside, 1 inside, and 2 or 3 for a box's corners. `mask` counts only with `has_mask`.
    """
    g, name = _Sam("sam", checkpoint), "mask_decoder"
    positions = g.positions("points")
    points = g.add(positions, g.op("Gather", g.weight("prompt_encoder.point_embed.weight"), "roles"))
    padding = g.weight("prompt_encoder.not_a_point_embed.weight")
    learned = [g.weight(f"{name}.{key}.weight") for key in ("obj_score_token", "iou_token", "mask_tokens")]
    prompt = g.reshape(g.op("Concat", *learned, points, padding, axis=0), 1, -1, _SAM_WIDTH)
    mask = g.mask_embedding("mask", "prompt_encoder.mask_embed")
    dense = g.op("Where", "has_mask", mask, g.weight("prompt_encoder.no_mask_embed.weight"))
    image, places = g.reshape(g.add("coarse", dense), 1, -1, _SAM_WIDTH), g.positions("cells")

    tokens = prompt
    for index in range(_DECODER_LAYERS):
        layer = f"{name}.transformer.layers.{index}"
        placed = g.add(tokens, prompt) if index else tokens
        mixed = g.attention(f"{layer}.self_attn", placed, placed, tokens)
        tokens = g.norm(g.add(tokens, mixed) if index else mixed, f"{layer}.layer_norm1")
        keys = g.add(image, places)
        from_image = g.attention(f"{layer}.cross_attn_token_to_image", g.add(tokens, prompt), keys, image)
        tokens = g.norm(g.add(tokens, from_image), f"{layer}.layer_norm2")
        tokens = g.norm(g.add(tokens, g.perceptron(tokens, f"{layer}.mlp")), f"{layer}.layer_norm3")
        from_tokens = g.attention(f"{layer}.cross_attn_image_to_token", keys, g.add(tokens, prompt), tokens)
        image = g.norm(g.add(image, from_tokens), f"{layer}.layer_norm4")
    last = f"{name}.transformer.final_attn_token_to_image"
    from_image = g.attention(last, g.add(tokens, prompt), g.add(image, places), image)
    tokens = g.reshape(
        g.norm(g.add(tokens, from_image), f"{name}.transformer.layer_norm_final_attn"), -1, _SAM_WIDTH
    )

    def head(token: int, head_name: str) -> str:
        return g.perceptron(g.slice(tokens, token, 1), f"{name}.{head_name}", "layers.0")

    x = g.doubled(g.op("Reshape", image, g.op("Shape", "coarse")), f"{name}.upscale_conv1", "middle", 64)
    x = g.op("FastGelu", g.norm(x, f"{name}.upscale_layer_norm"))
    x = g.op("FastGelu", g.doubled(x, f"{name}.upscale_conv2", "fine", 32))
    readers = (head(2 + index, f"output_hypernetworks_mlps.{index}") for index in range(_CANDIDATES))
    masks = g.op("MatMul", x, g.op("Transpose", g.op("Concat", *readers, axis=0)))
    g.op("Transpose", masks, perm=[2, 0, 1], output="masks")
    g.op("Sigmoid", g.reshape(head(1, "iou_prediction_head"), -1), output="scores")
    inputs = ("fine", "middle", "coarse", "cells", "points", "mask", "roles", "has_mask")
    return g.finish(dict.fromkeys(inputs), ["masks", "scores"])


def write_sam_graphs(folder: Path) -> None:
    sam.download()
    write_atomically(folder / ENCODER_GRAPH, sam_encoder_graph(sam.checkpoint()))
    write_atomically(folder / DECODER_GRAPH, sam_decoder_graph(sam.checkpoint()))
