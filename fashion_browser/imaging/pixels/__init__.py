"""From the numbers that a file stores to 8-bit sRGB."""
