"""From a dataset to what the trainer is given."""
