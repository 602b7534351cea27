"""Reads the words of a search: its garments, colours, tags and exclusions. Needs no model."""
