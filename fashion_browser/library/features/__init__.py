"""What the backbone saw in each picture, its fingerprint and its thumbnail."""
