"""The list of models, and switching between them."""
