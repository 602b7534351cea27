"""PyTorch modules to ONNX graphs, each checked against its source."""

import warnings
from collections.abc import Mapping, Sequence
from io import BytesIO

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor, nn

from fashion_browser.errors import TrainingError
from fashion_browser.inference.quantising import quantise
from fashion_browser.inference.runtime import Graph
from fashion_browser.training.landmarks.locator import Location, Locator
from fashion_browser.training.tags.classifier import Classifier
from fashion_browser.translation import _

_OPSET = 18
_TOLERANCE, _INT8_TOLERANCE = 2e-3, 0.25  # Of each output's largest value.


@torch.no_grad()
def round_to_half(module: nn.Module) -> None:
    """Matrices then fit in half the space, and what is validated is what is exported."""
    for tensor in module.state_dict().values():
        if tensor.ndim > 1 and tensor.is_floating_point():
            tensor.copy_(tensor.half())


def export_locator(locator: Locator, samples: Sequence[tuple[Tensor, Tensor]]) -> bytes:
    inputs = [{"tokens": tokens[:1], "pooled": pooled[:1]} for tokens, pooled in samples]
    # Always a second shape too, since a traced graph can hold the first one's sizes by mistake.
    inputs.append(inputs[0] | {"tokens": inputs[0]["tokens"][:, 2:]})
    return export_graph(locator, inputs, Location._fields, {"tokens": {1: "rows", 2: "columns"}})


def export_classifier(classifier: Classifier, vectors: Tensor) -> bytes:
    inputs = [{"vectors": vectors[:1]}, {"vectors": vectors[:64]}]
    return export_graph(classifier, inputs, ("categories", "attributes"), {"vectors": {0: "photos"}})


def export_graph(
    module: nn.Module,
    samples: Sequence[Mapping[str, Tensor]],
    outputs: Sequence[str],
    free_axes: Mapping[str, Mapping[int, str]],
) -> bytes:
    round_to_half(module)
    graph = _compact(onnx.load_from_string(_trace(module, samples[0], outputs, free_axes)))
    verify(graph, module, samples, outputs)
    return graph


def export_int8(module: nn.Module, samples: Sequence[Mapping[str, Tensor]], outputs: Sequence[str]) -> bytes:
    """For a frozen backbone. Heads learn from this very graph, so it need only be near its source."""
    arrays = ({name: values.numpy() for name, values in inputs.items()} for inputs in samples)
    graph = _compact(onnx.load_from_string(quantise(_trace(module, samples[0], outputs, {}), arrays)))
    verify(graph, module, samples[:1], outputs, _INT8_TOLERANCE)
    return graph


def _trace(
    module: nn.Module,
    inputs: Mapping[str, Tensor],
    outputs: Sequence[str],
    free_axes: Mapping[str, Mapping[int, str]],
) -> bytes:
    module.eval()
    buffer = BytesIO()
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")
        # The tracing exporter takes a second where the newer one takes many, and needs no compiler stack.
        torch.onnx.export(
            module,
            tuple(inputs.values()),
            buffer,  # type: ignore[arg-type]
            input_names=list(inputs),
            output_names=list(outputs),
            dynamic_axes=dict(free_axes),
            opset_version=_OPSET,
            do_constant_folding=False,
            dynamo=False,
        )
    return buffer.getvalue()


@torch.no_grad()
def verify(
    graph: bytes,
    module: nn.Module,
    samples: Sequence[Mapping[str, Tensor]],
    outputs: Sequence[str],
    share: float = _TOLERANCE,
) -> None:
    session = Graph(graph)
    for inputs in samples:
        results = session.run(**{name: values.contiguous().numpy() for name, values in inputs.items()})
        for name, tensor in zip(outputs, module(*inputs.values()), strict=True):
            expected = tensor.numpy()
            tolerance = share * np.abs(expected).max(initial=1e-3)
            # A share of cells near a point jumps when one cell crosses the line.
            tolerance = 0.05 if name.endswith("certainty") else tolerance
            if results[name].shape != expected.shape or not np.allclose(
                results[name], expected, 0, tolerance
            ):
                raise TrainingError(
                    _(
                        "The exported model's {name} differ between ONNX Runtime and PyTorch, so it was not "
                        "saved; update both and resume the run."
                    ).format(name=name)
                )


def _compact(model: onnx.ModelProto) -> bytes:
    """Stores in float16 whatever loses nothing by it."""
    graph, casts = model.graph, []
    for tensor in graph.initializer:
        values, name = numpy_helper.to_array(tensor), tensor.name
        if (
            values.dtype == np.float32
            and values.ndim > 1
            and np.array_equal(values.astype(np.float16), values)
        ):
            tensor.CopyFrom(numpy_helper.from_array(values.astype(np.float16), f"{name}.half"))
            casts.append(helper.make_node("Cast", [tensor.name], [name], to=TensorProto.FLOAT))
    nodes = [*casts, *graph.node]
    for node in nodes:
        node.ClearField("doc_string")  # Stack traces, with the paths of the machine that trained it.
    del graph.node[:]
    graph.node.extend(nodes)
    return model.SerializeToString()
