"""Scores a model on a labelled dataset."""
