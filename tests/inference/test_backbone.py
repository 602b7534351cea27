import os
import subprocess
import sys

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

from fashion_browser.inference import backbone
from fashion_browser.inference.folding import fold_constants
from fashion_browser.inference.runtime import CPU, Graph, GraphError

PIXELS = np.ones((3, 32, 48), np.float32)


def graph_of(nodes, weights):
    pixels = helper.make_tensor_value_info("pixels", TensorProto.FLOAT, [1, 3, "height", "width"])
    outputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in ("tokens", "pooled")]
    nodes = [*nodes, helper.make_node("ReduceMean", ["tokens"], ["pooled"])]
    graph = helper.make_graph(nodes, "test", [pixels], outputs, weights)
    return helper.make_model(
        graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9
    ).SerializeToString()


DOUBLING = graph_of([helper.make_node("Add", ["pixels", "pixels"], ["tokens"])], [])


def refuse(pixels, output):
    raise GraphError


@pytest.mark.parametrize(
    ("fault", "used"),
    [
        (lambda pixels, output: output.astype(np.float16).astype(np.float32), True),
        (lambda pixels, output: output * 0.5, False),
        (lambda pixels, output: output * np.nan, False),
        (lambda pixels, output: output if pixels.shape[2] == pixels.shape[3] else -output, False),
        (lambda pixels, output: output if pixels.shape[2] > 100 else refuse(pixels, output), False),
        (refuse, False),
    ],
)
def test_an_accelerator_is_used_only_while_it_agrees_with_the_processor(monkeypatch, fault, used):
    class Simulated(Graph):
        def __init__(self, graph, provider=CPU, **options):
            super().__init__(graph, **options)
            self.provider = provider

        def run(self, pixels):
            outputs = super().run(pixels=pixels)
            return outputs if self.provider == CPU else {k: fault(pixels, v) for k, v in outputs.items()}

    monkeypatch.setattr(backbone, "Graph", Simulated)
    monkeypatch.setattr(backbone, "accelerator", lambda: "Fast")
    monkeypatch.setattr(backbone, "_seconds_per_photo", lambda graph: graph.provider == CPU)
    opened = backbone.Backbone(DOUBLING)
    assert np.array_equal(opened.run(PIXELS)[0], 2 * PIXELS)
    assert (opened.load().provider == "Fast") == used


def test_folding_changes_no_bit_and_needs_the_weights_no_more(tmp_path):
    values = np.random.default_rng(0).normal(size=(48, 48)).astype(np.float32)
    (tmp_path / "weights").write_bytes(bytes(64) + values.tobytes())
    matrix = TensorProto(name="w", data_type=TensorProto.FLOAT, dims=values.shape, data_location=1)
    for key, value in {"location": "weights", "offset": 64, "length": values.nbytes}.items():
        matrix.external_data.add(key=key, value=str(value))
    nodes = [
        helper.make_node("Mul", ["w", "w"], ["square"]),
        helper.make_node("Div", ["square", "three"], ["third"]),
        helper.make_node("MatMul", ["pixels", "third"], ["once"]),
        helper.make_node("MatMul", ["once", "w"], ["tokens"]),
    ]
    graph = graph_of(nodes, [matrix, numpy_helper.from_array(np.float32(3), "three")])
    expected = Graph(graph, checkpoint=tmp_path / "weights").run(pixels=PIXELS[None])
    folded = fold_constants(graph, lambda start, size: (tmp_path / "weights").read_bytes()[start:][:size])
    assert b"square" not in folded
    assert np.array_equal(Graph(folded).run(pixels=PIXELS[None])["tokens"], expected["tokens"])


def test_telemetry_is_off_before_the_runtime_loads_and_json_keeps_stdout_to_itself():
    script = """
import os, sys
from fashion_browser.cli import main
assert "onnxruntime" not in sys.modules
def run(arguments):
    from fashion_browser.cli.output import print_json
    os.write(1, b"native, ")
    print("and Python's")
    print_json({"off": os.environ["ORT_DISABLE_TELEMETRY"]})
main._run = run
main.main(["--json"])
"""
    environment = {**os.environ, "ORT_DISABLE_TELEMETRY": "0"}
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, env=environment)
    assert (done.stdout, done.stderr) == ('{"off": "1"}\n', "native, and Python's\n")
