"""Reads a photo's keywords, stars, captions and date, and writes tags where other programs read them."""
