"""Opening a dataset, for Review and the training wizard alike."""
