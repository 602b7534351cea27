"""What the Review page shows and decides, without Qt."""
