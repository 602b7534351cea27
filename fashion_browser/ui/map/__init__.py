"""The map of the archive."""
