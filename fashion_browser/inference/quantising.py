"""Quantises a convolutional graph to eight bits, which a processor runs about three times as fast."""

import logging
import tempfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from onnxruntime import quantization


class _Samples(quantization.CalibrationDataReader):
    def __init__(self, samples: Iterable[dict[str, np.ndarray]]) -> None:
        self._samples = iter(samples)

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self._samples, None)


def quantise(graph: bytes, samples: Iterable[dict[str, np.ndarray]]) -> bytes:
    """Returns the graph in eight bits. Each layer's range is the one that `samples` reach."""
    logging.disable(logging.WARNING)  # Its advice is for programmers.
    try:
        with tempfile.TemporaryDirectory() as scratch:
            given, made = Path(scratch, "float.onnx"), Path(scratch, "int8.onnx")
            given.write_bytes(graph)
            quantization.quantize_static(
                given,
                made,
                _Samples(samples),
                quant_format=quantization.QuantFormat.QOperator,
                op_types_to_quantize=["Conv", "Relu", "MaxPool"],
                per_channel=True,
                reduce_range=True,  # Or sums overflow on processors without VNNI.
                activation_type=quantization.QuantType.QUInt8,
            )
            return made.read_bytes()
    finally:
        logging.disable(logging.NOTSET)
