"""One writer a format. Each puts a revision's changes into a copy of its source, or into empty files."""
