"""The catalog in memory, and what is read from it: filters, counts, orders and galleries."""
