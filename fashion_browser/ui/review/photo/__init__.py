"""One photo of the dataset, opened for editing."""
