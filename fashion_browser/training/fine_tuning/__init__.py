"""Thorough training: the whole network learns, with the backbone."""
