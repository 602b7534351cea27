"""Scores the shipped models, and writes the tables of docs/results.md."""
