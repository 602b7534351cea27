"""ONNX Runtime sessions."""

from pathlib import Path

import numpy as np
import onnxruntime

from fashion_browser.errors import ModelError
from fashion_browser.translation import _

CPU = "CPUExecutionProvider"
_ACCELERATORS = ("CUDAExecutionProvider", "DmlExecutionProvider", "CoreMLExecutionProvider")
RUNTIME_VERSION: str = onnxruntime.__version__

onnxruntime.disable_telemetry_events()  # This stops Windows' events, and our __init__ the rest.
# Failures reach users as our sentences instead.
onnxruntime.set_default_logger_severity(4)


class GraphError(ModelError):
    """ONNX Runtime refused a graph or its input."""


def accelerator() -> str | None:
    """Returns the name of the best provider besides the processor, if there is one."""
    offered = onnxruntime.get_available_providers()
    return next((name for name in _ACCELERATORS if name in offered), None)


class Graph:
    """One session; `run` may be called from many threads at once.

    `checkpoint` is the file that holds the graph's external weights.
    """

    def __init__(
        self, graph: bytes | Path, *, threads: int = 1, provider: str = CPU, checkpoint: Path | None = None
    ) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 4
        options.add_session_config_entry("session.force_spinning_stop", "1")
        if checkpoint and not checkpoint.is_symlink():
            # This takes half the memory, but follows no link.
            options.add_session_config_entry(
                "session.model_external_initializers_file_folder_path", str(checkpoint.parent)
            )
        elif checkpoint:
            weights = np.memmap(checkpoint, np.uint8, "r")
            options.add_external_initializers_from_files_in_memory(
                [checkpoint.name], [weights], [len(weights)]
            )
        self.provider = provider
        try:
            # The runtime's fallback would print to stdout, and hide that the provider has failed.
            self._session = onnxruntime.InferenceSession(
                graph, options, list(dict.fromkeys([provider, CPU])), enable_fallback=0
            )
        except Exception as error:  # The runtime's errors share no narrower base.
            raise GraphError(_("A model's graph can't be loaded; choose another model.")) from error
        self.input_shape: list[int | str] = next((each.shape for each in self._session.get_inputs()), [])
        self._outputs = [output.name for output in self._session.get_outputs()]

    def run(self, **inputs: np.ndarray) -> dict[str, np.ndarray]:
        try:
            return dict(zip(self._outputs, self._session.run(None, inputs), strict=True))
        except Exception as error:
            raise GraphError(
                _("A model's graph failed; free some memory or choose another model.")
            ) from error
