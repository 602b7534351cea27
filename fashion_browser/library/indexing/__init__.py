"""A run of indexing: scan, analyse what is new, and store its tags."""
