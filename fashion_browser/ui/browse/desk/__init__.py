"""The desk's views in Browse: the canvas, the map, the comparison, and photos side by side."""
