"""Over the grid: the search box, the title and the filters in force."""
