"""Quick training: the backbone runs once a photo, and heads learn from what it gave."""
