"""Browse's left side: folders, boards and filters."""
