"""A thumbnail grid whose cost follows the cells on screen, not the number of rows."""
