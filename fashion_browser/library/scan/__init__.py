"""Keeps the catalog in line with the disk, and a person's work on its pictures."""
