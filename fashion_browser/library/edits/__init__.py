"""A person's work: tags, stars, notes, boards, saved searches and edits of pieces and labels, with undo."""
