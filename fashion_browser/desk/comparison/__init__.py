"""Season against season: two sets of photos, and what sets them apart."""
