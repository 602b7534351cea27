"""The rows of features.sqlite."""
