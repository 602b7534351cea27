"""How each category of garment is cut and sewn."""
