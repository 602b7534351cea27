"""Builds the ONNX graphs that run Segment Anything 2.1 Hiera-Tiny. They hold no weights.

Maps have their channels last, and may be of any shape whose sides are multiples of 32 pixels.
"""

import math
from pathlib import Path

from onnx import TensorProto, helper

from fashion_browser.files import write_atomically
from fashion_browser.inference.sam import weights
from fashion_browser.inference.sam.network import DECODER_GRAPH, ENCODER_GRAPH
from fashion_browser.research.release.graph_builder import GraphBuilder

_BLOCKS = (1, 2, 7, 2)  # Of each stage, which has twice the width and the heads of the one before.
_WINDOWS = (8, 4, 14, 7)
_GLOBAL_BLOCKS = (5, 7, 9)
_HEAD_WIDTH = 96
_WIDTH, _DECODER_HEADS, _DECODER_LAYERS, _CANDIDATES = 256, 8, 2, 4
_END = 2**62


class _Sam(GraphBuilder):
    def reshape(self, x: str, *shape: int) -> str:
        return self.op("Reshape", x, self.ints(*shape))

    def transpose(self, x: str, *order: int) -> str:
        return self.op("Transpose", x, perm=order)

    def pointwise(self, x: str, name: str) -> str:
        """Applies a 1×1 convolution."""
        return self.linear(x, name, self.op("Flatten", self.weight(f"{name}.weight")))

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
        weight, bias = (self.weight(f"{name}.attn.qkv.{kind}") for kind in ("weight", "bias"))
        query, key, value = (
            self.linear(tokens, f"{name}.{role}", *(self.slice(v, at, at + width, 0) for v in (weight, bias)))
            for role, at in zip("qkv", range(0, 3 * width, width), strict=True)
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
        x = self.op("Add", x, self.linear(mixed, f"{name}.attn.proj"))
        hidden = self.norm(x, f"{name}.layer_norm2")
        return self.op("Add", x, self.perceptron(hidden, f"{name}.mlp", activation="FastGelu"))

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
            kernel, bias = (self.weight(f"{name}.conv{number}.{kind}") for kind in ("weight", "bias"))
            halved = self.transpose(self.op("Conv", mask, kernel, bias, strides=[2, 2]), 0, 2, 3, 1)
            cells = self.op("FastGelu", self.norm(halved, f"{name}.layer_norm{number}"))
            mask = self.transpose(cells, 0, 3, 1, 2)
        return self.pointwise(cells, f"{name}.conv3")

    def doubled(self, x: str, name: str, skip: str, width: int) -> str:
        """Applies a 2×2 transposed convolution, and adds the encoder's map of that size."""
        kernel = self.op("Flatten", self.transpose(self.weight(f"{name}.weight"), 0, 2, 3, 1))
        quads = self.reshape(self.op("MatMul", x, kernel), 0, 0, 2, 2 * width)
        cells = self.op("Reshape", self.transpose(quads, 0, 2, 1, 3), self.op("Shape", skip))
        return self.op("Add", self.op("Add", cells, self.weight(f"{name}.bias")), skip)


def encoder_graph(checkpoint: Path) -> bytes:
    """Returns the graph from `pixels` (1, 3, height, width) to `fine`, `middle` and `coarse` maps."""
    g, name = _Sam("sam", checkpoint), "vision_encoder.backbone"
    kernel, bias = (g.weight(f"{name}.patch_embed.projection.{kind}") for kind in ("weight", "bias"))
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
    pixels = helper.make_tensor_value_info("pixels", TensorProto.FLOAT, [1, 3, "height", "width"])
    return g.finish([pixels], ["fine", "middle", "coarse"])


def decoder_graph(checkpoint: Path) -> bytes:
    """Returns the graph from the encoder's maps and a prompt to four `masks` and their expected `scores`.

    `cells` are the centres of the coarse map's cells, and like `points` in shares of the picture. A point's
    `role` is 0 outside, 1 inside, and 2 or 3 for a box's corners. `mask` counts only with `has_mask`.
    """
    g, name = _Sam("sam", checkpoint), "mask_decoder"
    points = g.op(
        "Add", g.positions("points"), g.op("Gather", g.weight("prompt_encoder.point_embed.weight"), "roles")
    )
    learned = (
        g.weight(f"{name}.{token}.weight") for token in ("obj_score_token", "iou_token", "mask_tokens")
    )
    padding = g.weight("prompt_encoder.not_a_point_embed.weight")
    prompt = g.reshape(g.op("Concat", *learned, points, padding, axis=0), 1, -1, _WIDTH)
    dense = g.op(
        "Where",
        "has_mask",
        g.mask_embedding("mask", "prompt_encoder.mask_embed"),
        g.weight("prompt_encoder.no_mask_embed.weight"),
    )
    image, places = g.reshape(g.op("Add", "coarse", dense), 1, -1, _WIDTH), g.positions("cells")

    def added(x: str, change: str, norm: str) -> str:
        return g.norm(g.op("Add", x, change), norm)

    tokens = prompt
    for index in range(_DECODER_LAYERS):
        layer = f"{name}.transformer.layers.{index}"
        placed = g.op("Add", tokens, prompt) if index else tokens
        mixed = g.attention(f"{layer}.self_attn", placed, placed, tokens)
        tokens = g.norm(g.op("Add", tokens, mixed) if index else mixed, f"{layer}.layer_norm1")
        keys = g.op("Add", image, places)
        seen = g.attention(f"{layer}.cross_attn_token_to_image", g.op("Add", tokens, prompt), keys, image)
        tokens = added(tokens, seen, f"{layer}.layer_norm2")
        tokens = added(tokens, g.perceptron(tokens, f"{layer}.mlp"), f"{layer}.layer_norm3")
        told = g.attention(f"{layer}.cross_attn_image_to_token", keys, g.op("Add", tokens, prompt), tokens)
        image = added(image, told, f"{layer}.layer_norm4")
    last = f"{name}.transformer.final_attn_token_to_image"
    seen = g.attention(last, g.op("Add", tokens, prompt), g.op("Add", image, places), image)
    tokens = g.reshape(added(tokens, seen, f"{name}.transformer.layer_norm_final_attn"), -1, _WIDTH)

    def head(token: int, head_name: str) -> str:
        return g.perceptron(g.slice(tokens, token, token + 1, 0), f"{name}.{head_name}", "layers.0")

    x = g.doubled(g.op("Reshape", image, g.op("Shape", "coarse")), f"{name}.upscale_conv1", "middle", 64)
    x = g.op("FastGelu", g.norm(x, f"{name}.upscale_layer_norm"))
    x = g.op("FastGelu", g.doubled(x, f"{name}.upscale_conv2", "fine", 32))
    readers = (head(2 + index, f"output_hypernetworks_mlps.{index}") for index in range(_CANDIDATES))
    masks = g.op("MatMul", x, g.op("Transpose", g.op("Concat", *readers, axis=0)))
    g.op("Transpose", masks, perm=[2, 0, 1], output="masks")
    g.op("Sigmoid", g.reshape(head(1, "iou_prediction_head"), -1), output="scores")
    floats = ("fine", "middle", "coarse", "cells", "points", "mask")
    types = dict.fromkeys(floats, TensorProto.FLOAT) | {
        "roles": TensorProto.INT64,
        "has_mask": TensorProto.BOOL,
    }
    sources = [helper.make_tensor_value_info(source, kind, None) for source, kind in types.items()]
    return g.finish(sources, ["masks", "scores"])


def write_sam_graphs(folder: Path) -> None:
    weights.download()
    write_atomically(folder / ENCODER_GRAPH, encoder_graph(weights.checkpoint()))
    write_atomically(folder / DECODER_GRAPH, decoder_graph(weights.checkpoint()))
