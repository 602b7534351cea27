"""Works out a graph's constants ahead of time. The runtime can too, but holds them all in memory at once."""

from collections import Counter
from collections.abc import Callable

import numpy as np
import onnx
from onnx import helper, numpy_helper

from fashion_browser.inference.runtime import Graph

# Reads (offset, length) bytes of the file that holds a graph's external weights.
ReadWeights = Callable[[int, int], bytes]


def fold_constants(graph: bytes, read: ReadWeights) -> bytes:
    """Returns a graph that holds its weights. Each node runs on the runtime's kernel, so no bit differs."""
    model = onnx.load_model_from_string(graph)
    stored = {tensor.name: tensor for tensor in model.graph.initializer}
    uses = Counter(name for node in model.graph.node for name in node.input)
    values: dict[str, np.ndarray] = {}

    def take(name: str) -> np.ndarray:
        if name not in values:
            values[name] = _load(stored[name], read)
        uses[name] -= 1
        return values[name] if uses[name] else values.pop(name)

    nodes, constants = [], dict[str, np.ndarray]()
    for node in model.graph.node:
        inputs = [name for name in node.input if name]
        known = [(name, take(name)) for name in inputs if name in values or name in stored]
        if len(known) == len(inputs):
            values |= _run(node, dict(known), model)
        else:
            nodes.append(node)
            constants.update(known)
    folded = _model_of(nodes, list(model.graph.input), list(model.graph.output), model)
    while constants:
        name, value = constants.popitem()
        folded.graph.initializer.append(numpy_helper.from_array(value, name))
    return folded.SerializeToString()


def _load(tensor: onnx.TensorProto, read: ReadWeights) -> np.ndarray:
    if not (location := {entry.key: entry.value for entry in tensor.external_data}):
        return numpy_helper.to_array(tensor)
    data = read(int(location["offset"]), int(location["length"]))
    return np.frombuffer(data, helper.tensor_dtype_to_np_dtype(tensor.data_type)).reshape(tensor.dims)


def _run(node: onnx.NodeProto, inputs: dict[str, np.ndarray], like: onnx.ModelProto) -> dict[str, np.ndarray]:
    sources = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(value.dtype), value.shape)
        for name, value in inputs.items()
    ]
    results = [onnx.ValueInfoProto(name=name) for name in node.output]
    outputs = Graph(_model_of([node], sources, results, like).SerializeToString()).run(**inputs)
    return {name: value.copy() for name, value in outputs.items()}  # Or each would keep its session's arena.


def _model_of(
    nodes: list[onnx.NodeProto],
    inputs: list[onnx.ValueInfoProto],
    outputs: list[onnx.ValueInfoProto],
    like: onnx.ModelProto,
) -> onnx.ModelProto:
    graph = helper.make_graph(nodes, like.graph.name, inputs, outputs)
    return helper.make_model(graph, opset_imports=like.opset_import, ir_version=like.ir_version)
