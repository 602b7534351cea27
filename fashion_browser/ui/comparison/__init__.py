"""A comparison's sheet, on the screen and as a PDF, and photos side by side."""
