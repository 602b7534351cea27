"""A zoomable photo with its heatmap, landmarks and box."""
