"""The middle of the page: the grid of results, or another view."""
