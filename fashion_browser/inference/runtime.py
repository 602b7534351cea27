"""ONNX Runtime sessions."""

from pathlib import Path

import numpy as np
import onnxruntime

from fashion_browser.errors import ModelError

CPU = "CPUExecutionProvider"
_ACCELERATORS = ("CUDAExecutionProvider", "DmlExecutionProvider", "CoreMLExecutionProvider")
RUNTIME_VERSION: str = onnxruntime.__version__

onnxruntime.disable_telemetry_events()
# Failures reach users as our own sentences.
onnxruntime.set_default_logger_severity(4)


class GraphError(ModelError):
    """ONNX Runtime refused a graph or its input."""


def accelerator() -> str | None:
    offered = onnxruntime.get_available_providers()
    return next((name for name in _ACCELERATORS if name in offered), None)


class Graph:
    """One session; `run` may be called from many threads at once.

    `checkpoint` is the file that holds the graph's external weights. With `save_to`, the graph is
    also written there with its constants folded.
    """

    def __init__(
        self,
        graph: bytes | Path,
        *,
        threads: int = 1,
        provider: str = CPU,
        checkpoint: Path | None = None,
        save_to: Path | None = None,
    ) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 4
        options.add_session_config_entry("session.force_spinning_stop", "1")
        if checkpoint and not (save_to or checkpoint.is_symlink()):
            # This takes half the memory, but follows no link, and a saved graph would still need the file.
            options.add_session_config_entry(
                "session.model_external_initializers_file_folder_path", str(checkpoint.parent)
            )
        elif checkpoint:
            weights = np.memmap(checkpoint, np.uint8, "r")
            options.add_external_initializers_from_files_in_memory(
                [checkpoint.name], [weights], [len(weights)]
            )
        if save_to:
            # Higher levels lay weights out for one processor.
            options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
            options.optimized_model_filepath = str(save_to)
        try:
            self._session = onnxruntime.InferenceSession(graph, options, list(dict.fromkeys([provider, CPU])))
        except Exception as error:  # The runtime's errors share no narrower base.
            raise GraphError("A model's graph can't be loaded; choose another model.") from error
        self._outputs = [output.name for output in self._session.get_outputs()]

    def run(self, **inputs: np.ndarray) -> dict[str, np.ndarray]:
        try:
            return dict(zip(self._outputs, self._session.run(None, inputs), strict=True))
        except Exception as error:
            raise GraphError("A model's graph failed; free some memory or choose another model.") from error
