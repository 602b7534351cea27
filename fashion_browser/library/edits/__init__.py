"""A person's work: tags, boards and label edits, with undo."""
