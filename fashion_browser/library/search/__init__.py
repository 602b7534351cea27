"""Search: `planning` turns a query into targets, `ranking` scores regions, and `searcher` joins them."""
