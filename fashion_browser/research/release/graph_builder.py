"""Builds ONNX graphs node by node, for networks whose weights we don't ship."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

_RUNTIME_OPERATORS = {"DynamicQuantizeMatMul", "FastGelu", "MultiHeadAttention"}
_RUNTIME_DOMAIN = "com.microsoft"
_HEADER_LENGTH_BYTES = 8


class GraphBuilder:
    """Builds an ONNX graph whose weights stay in the publisher's safetensors file."""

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

    def slice(self, value: str, start: int, end: int, axis: int) -> str:
        return self.op("Slice", value, self.ints(start), self.ints(end), self.ints(axis))

    def norm(self, x: str, name: str) -> str:
        scale, shift = self.weight(f"{name}.weight"), self.weight(f"{name}.bias")
        return self.op("LayerNormalization", x, scale, shift, epsilon=1e-6)

    def linear(self, x: str, name: str, weight: str = "", bias: str = "") -> str:
        """Applies the named layer. `weight` and `bias` stand in for its own."""
        matrix = self.op("Transpose", weight or self.weight(f"{name}.weight"))
        return self.product(x, name, matrix, bias or self.weight(f"{name}.bias"))

    def product(self, x: str, name: str, matrix: str, bias: str) -> str:
        return self.op("Add", self.op("MatMul", x, matrix), bias)

    def finish(self, sources: list[onnx.ValueInfoProto], outputs: list[str]) -> bytes:
        results = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs]
        graph = helper.make_graph(
            self._nodes, self._name, sources, results, list(self._initializers.values())
        )
        opsets = [helper.make_opsetid("", 18), helper.make_opsetid(_RUNTIME_DOMAIN, 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=9).SerializeToString()
