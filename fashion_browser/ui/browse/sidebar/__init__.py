"""Browse's left side: folders, boards, saved searches and filters."""
