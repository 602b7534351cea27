"""Builds the weightless ONNX graphs that run SigLIP from its publisher's checkpoint."""
