"""A board's canvas: on the screen, presented, and exported."""
