"""Working on a dataset: auditing its labels, reviewing and editing them, and preparing it for training."""
