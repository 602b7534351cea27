"""The disk against the catalog: walking, moves and watching."""
