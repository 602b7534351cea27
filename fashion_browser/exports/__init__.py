"""Exports of a library's photos, tags and boards. `photos` has the functions to call."""
