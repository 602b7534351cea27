"""Arranging and comparing, without Qt: boards as canvases, the map, and one set of photos against another."""
