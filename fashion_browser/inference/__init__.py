"""Model folders and photo analysis. The only package that imports ONNX Runtime."""
