"""Every action of Browse: its menu entry, its shortcut, and when it applies."""
