"""The Train page: from labelled photos to a model in use, in five steps."""
