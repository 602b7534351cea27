"""Model folders and photo analysis. The only package that imports ONNX Runtime.

`model` leads a photo through the rest. `backbone` turns pixels into tokens, `features` tokens into landmarks
and a vector, and `finder` does the same for each piece. `tags` labels the vectors, for an `analysis`.
"""
