"""Garments that the program draws itself, with exact labels: the demo archive, and the tests' data."""
