"""A shared archive in the window: connecting, searching and publishing."""
