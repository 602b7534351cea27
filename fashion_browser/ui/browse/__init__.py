"""The Browse page: find photos, look into them, and keep what you find."""
