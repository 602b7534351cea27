"""A person's edits to a dataset: what they are, how they are kept, and the dataset that they give."""
