"""Charts of labels and training runs."""
