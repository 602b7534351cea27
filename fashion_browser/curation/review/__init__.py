"""A person's edits to a dataset's labels."""
