"""Suspect labels, split leaks and a review's edits."""
