"""Judging categories and attributes by cross-validation."""
