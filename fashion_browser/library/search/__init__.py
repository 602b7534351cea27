"""Search. `searcher` runs one: `planning` turns the query into vectors, and `ranking` scores the photos."""
