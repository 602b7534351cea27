"""What is taken from each picture: its features, its fingerprint and its thumbnail."""
