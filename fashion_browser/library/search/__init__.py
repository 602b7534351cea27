"""From a query to vectors, and from vectors to ranked photos."""
