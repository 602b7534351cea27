"""Landmarks, tags and similar garments for an archive of fashion photos."""

import os

__version__ = "0.3.0"

# ONNX Runtime reads this as it is imported, so every process sets it before anything else.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
