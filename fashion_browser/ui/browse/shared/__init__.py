"""What the page's regions have in common: the place, the selection, the commands and the edits."""
