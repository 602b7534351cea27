"""The archive as a map on which similar pieces lie together."""
