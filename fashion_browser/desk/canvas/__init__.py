"""A board as a canvas: what is on it, how it is arranged, and the pictures that it shows."""
