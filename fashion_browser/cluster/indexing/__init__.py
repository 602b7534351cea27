"""Analysing a library's photos on the workers of a Ray cluster."""
