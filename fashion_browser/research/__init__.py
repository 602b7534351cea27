"""Everything that measures or rebuilds the product. Only the app's commands import it."""
