"""The catalog in memory: filters, counts and order."""
