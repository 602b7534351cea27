"""Landmarks, tags and similar garments for an archive of fashion photos."""

__version__ = "0.1.0"
