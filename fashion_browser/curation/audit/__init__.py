"""Finds a dataset's suspect labels."""
