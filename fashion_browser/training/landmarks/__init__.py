"""Module 2: landmark heatmaps, and the vectors pooled at them."""
