"""Rebuilds everything under models/."""
