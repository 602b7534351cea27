"""Finds, decodes and draws on photos, and reads and writes their metadata."""
