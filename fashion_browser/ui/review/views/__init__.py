"""The tabs of an open dataset."""
