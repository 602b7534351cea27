"""Browse's right side: one photo, with its landmarks and tags."""
