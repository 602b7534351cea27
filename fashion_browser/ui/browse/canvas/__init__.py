"""A board's canvas: painting it, arranging it, and its page in Browse."""
