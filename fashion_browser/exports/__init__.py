"""Taking photos, tags and boards out of the library."""
