"""Finding, decoding and drawing on photos."""
