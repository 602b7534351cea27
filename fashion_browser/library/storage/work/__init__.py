"""The rows of a person's work."""
