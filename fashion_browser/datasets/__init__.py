"""Labelled photos in any supported format, as one Dataset type."""
