"""Under the grid: what to do with the selection, and the progress of slow work."""
