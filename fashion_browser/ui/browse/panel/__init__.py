"""Browse's right side: one photo, with its pieces, landmarks and tags."""
