"""Module 1: the backbones, by name."""
