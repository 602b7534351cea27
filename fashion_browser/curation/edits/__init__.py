"""A person's edits to a dataset: what they are, how they are stored, and the dataset that results."""
