"""Learning a tag of a person's own from a few examples and answers, on stored vectors."""
