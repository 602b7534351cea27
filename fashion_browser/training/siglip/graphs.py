"""SigLIP's two encoders as ONNX graphs with fused attention and, for photos, int8 products."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from onnx import TensorProto, helper

from fashion_browser.training.siglip.builder import GraphBuilder

LAYERS, WIDTH, HEADS, PATCH, NATIVE_GRID, TEXT_LENGTH = 12, 768, 12, 16, 14, 64
# Landmarks read best from early layers, and attributes from the last.
TAPPED_LAYERS = (4, 6, 12)
# Seven bits: without VNNI, x86 adds pairs of products in 16 bits, and eight would saturate.
WEIGHT_LEVELS = 63

# The mean and spread of each input channel of a linear layer, by the layer's checkpoint name.
ChannelStatistics = Mapping[str, tuple[np.ndarray, np.ndarray]]


class _Linear(NamedTuple):
    """Names within the graph. An int8 layer's input must be less `mean` and over `balance`."""

    name: str
    weight: str
    bias: str
    mean: str = ""
    balance: str = ""


class _Encoder(GraphBuilder):
    """Weights are quantised in the graph, so that it holds none. All that is constant is folded once."""

    def __init__(self, checkpoint: Path, statistics: ChannelStatistics) -> None:
        super().__init__(checkpoint)
        self._statistics = statistics
        self.linear_inputs: dict[str, str] = {}

    def pair(self, name: str) -> tuple[str, str]:
        return self.weight(f"{name}.weight"), self.weight(f"{name}.bias")

    def norm(self, x: str, scale: str, shift: str) -> str:
        return self.op("LayerNormalization", x, scale, shift, epsilon=1e-6)

    def linear(self, x: str, weight: str, bias: str) -> str:
        return self.op("Add", self.op("MatMul", x, self.op("Transpose", weight)), bias)

    def _layer(self, name: str, weight: str, bias: str) -> _Linear:
        """In int8 where it has statistics."""
        if name not in self._statistics:
            return _Linear(name, weight, bias)
        mean, spread = (
            self.op("Cast", self.constant(values, np.float16), to=TensorProto.FLOAT)
            for values in self._statistics[name]
        )
        # A few channels are a hundred times the rest. Share that range with the weights.
        balance = self.op(
            "Sqrt", self.op("Div", spread, self.op("ReduceL2", weight, self.ints(0), keepdims=0))
        )
        if not name.endswith("fc2"):
            bias = self.op("Add", bias, self.op("MatMul", weight, mean))
        return _Linear(name, self.op("Mul", weight, balance), bias, mean, balance)

    def _feeding(self, layer: _Linear, scale: str, shift: str) -> tuple[str, str]:
        """The step before an int8 layer centres and balances its input, which spares two passes over it."""
        if not layer.balance:
            return scale, shift
        scale = self.op("Transpose", self.op("Div", self.op("Transpose", scale), layer.balance))
        return scale, self.op("Div", self.op("Sub", shift, layer.mean), layer.balance)

    def _product(self, x: str, layer: _Linear) -> str:
        self.linear_inputs[layer.name] = x
        if not layer.balance:
            return self.linear(x, layer.weight, layer.bias)
        matrix = self.op("Transpose", layer.weight)
        peaks = self.op("ReduceMax", self.op("Abs", matrix), self.ints(0), keepdims=0)
        step = self.op("Div", peaks, self.constant(WEIGHT_LEVELS))
        codes = self.op("Cast", self.op("Round", self.op("Div", matrix, step)), to=TensorProto.INT8)
        if not layer.name.endswith("fc2"):
            return self.op("DynamicQuantizeMatMul", x, codes, step, "", layer.bias)
        # After GELU a few tokens dwarf the others, so each token gets its own scale.
        x = self.op("Mul", x, self.op("Reciprocal", layer.balance))
        high, low = (self.op(name, x, self.ints(-1)) for name in ("ReduceMax", "ReduceMin"))
        peak = self.op("Max", high, self.op("Neg", low), self.constant(1e-2))
        scales, zero = self.op("Div", peak, self.constant(127)), self.constant(128, np.uint8)
        flat = self.op("Reshape", scales, self.ints(-1))
        levels = self.op("QuantizeLinear", x, flat, self.op("Expand", zero, self.op("Shape", flat)), axis=1)
        product = self.op("MatMulIntegerToFloat", levels, codes, self.constant(1), step, zero)
        return self.op("Add", self.op("Mul", product, scales), layer.bias)

    def feed_forward(self, x: str, norm: str, name: str) -> str:
        first, second = (self._layer(f"{name}.{fc}", *self.pair(f"{name}.{fc}")) for fc in ("fc1", "fc2"))
        hidden = self._product(self.norm(x, *self._feeding(first, *self.pair(norm))), first)
        # SigLIP's is the tanh form. The other is faster, and differs by less than int8 rounds.
        hidden = self.op("Gelu" if second.balance else "FastGelu", hidden)
        return self.op("Add", x, self._product(hidden, second))

    def layer(self, x: str, name: str) -> str:
        attention = f"{name}.self_attn"
        out = self._layer(f"{attention}.out_proj", *self.pair(f"{attention}.out_proj"))
        queries, keys, values = (self.pair(f"{attention}.{role}_proj") for role in "qkv")
        # Attention only averages the values, so they can be balanced ahead of it.
        joined = zip(queries, keys, self._feeding(out, *values), strict=True)
        qkv = self._layer(f"{attention}.qkv", *(self.op("Concat", *own, axis=0) for own in joined))
        packed = self._product(self.norm(x, *self._feeding(qkv, *self.pair(f"{name}.layer_norm1"))), qkv)
        roles = [self.slice(packed, i * WIDTH, (i + 1) * WIDTH, axis=2) for i in range(3)]
        x = self.op("Add", x, self._product(self.op("MultiHeadAttention", *roles, num_heads=HEADS), out))
        return self.feed_forward(x, f"{name}.layer_norm2", f"{name}.mlp")

    def attention_pool(self, tokens: str, bias: str) -> str:
        """`tokens` (n, WIDTH), and a `bias` (masks, n) on the attention, to one vector a mask.

        The query is a constant, so keys need no product of their own, and values only one after the mixing.
        """
        name, size = "vision_model.head", WIDTH // HEADS
        packed = [self.weight(f"{name}.attention.in_proj_{kind}") for kind in ("weight", "bias")]
        queries, keys, values = (
            [self.slice(v, i * WIDTH, (i + 1) * WIDTH, 0) for v in packed] for i in range(3)
        )
        by_head = self.ints(HEADS, size, WIDTH)
        query = self.op(
            "Reshape", self.linear(self.weight(f"{name}.probe"), *queries), self.ints(HEADS, 1, size)
        )
        query = self.op("Mul", query, self.constant(size**-0.5))
        probes = self.op("MatMul", query, self.op("Reshape", keys[0], by_head))
        x = self.norm(tokens, *self.pair("vision_model.post_layernorm"))
        scores = self.op("Add", self.op("MatMul", probes, self.op("Transpose", x)), bias)
        mixed = self.op("MatMul", self.op("Softmax", scores, axis=-1), x)
        to_values = self.op("Transpose", self.op("Reshape", values[0], by_head), perm=[0, 2, 1])
        mixed = self.op("Transpose", self.op("MatMul", mixed, to_values), perm=[1, 0, 2])
        mixed = self.op("Add", self.op("Reshape", mixed, self.ints(-1, WIDTH)), values[1])
        mixed = self.linear(mixed, *self.pair(f"{name}.attention.out_proj"))
        return self.feed_forward(mixed, f"{name}.layernorm", f"{name}.mlp")


def vision_graph(checkpoint: Path, statistics: ChannelStatistics, watch: Sequence[str] = ()) -> bytes:
    """`pixels` (1, 3, 16·rows, 16·columns) to `tokens` (1, rows, columns, channels) and `pooled`.

    Layers named in `statistics` run in int8. The inputs of the layers in `watch` become outputs.
    """
    g = _Encoder(checkpoint, statistics)
    patches = g.op(
        "Conv", "pixels", *g.pair("vision_model.embeddings.patch_embedding"), strides=[PATCH, PATCH]
    )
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
    pooled = g.attention_pool(g.op("Reshape", x, g.ints(-1, WIDTH)), g.constant(0))
    g.op("Identity", pooled, output="pooled")
    watched = [g.op("Identity", g.linear_inputs[name], output=name) for name in watch]
    pixels = helper.make_tensor_value_info("pixels", TensorProto.FLOAT, [1, 3, "height", "width"])
    return g.finish([pixels], ["tokens", "pooled", *watched])


def pool_graph(checkpoint: Path) -> bytes:
    """The last layer's `tokens`, and a `bias` for each mask, to `pooled`."""
    g = _Encoder(checkpoint, {})
    g.op("Identity", g.attention_pool("tokens", "bias"), output="pooled")
    shapes: dict[str, list[str | int]] = {"tokens": ["tokens", WIDTH], "bias": ["masks", "tokens"]}
    sources = [
        helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name, shape in shapes.items()
    ]
    return g.finish(sources, ["pooled"])


def text_graph(checkpoint: Path) -> bytes:
    """`ids` (batch, 64) to `pooled` (batch, 768)."""
    g = _Encoder(checkpoint, {})
    words = g.op("Gather", g.weight("text_model.embeddings.token_embedding.weight"), "ids")
    x = g.op("Add", words, g.weight("text_model.embeddings.position_embedding.weight"))
    for index in range(LAYERS):
        x = g.layer(x, f"text_model.encoder.layers.{index}")
    last = g.op("Gather", g.norm(x, *g.pair("text_model.final_layer_norm")), g.constant(-1, np.int64), axis=1)
    g.op("Identity", g.linear(last, *g.pair("text_model.head")), output="pooled")
    return g.finish(
        [helper.make_tensor_value_info("ids", TensorProto.INT64, ["batch", TEXT_LENGTH])], ["pooled"]
    )


def quantised_layers() -> list[str]:
    parts = ("self_attn.qkv", "self_attn.out_proj", "mlp.fc1", "mlp.fc2")
    return [f"vision_model.encoder.layers.{index}.{part}" for index in range(LAYERS) for part in parts]
