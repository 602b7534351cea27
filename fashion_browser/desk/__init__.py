"""The designer's desk, without Qt: boards as canvases, the map, and one set of photos against another."""
