"""The window's own parts, round its pages."""
