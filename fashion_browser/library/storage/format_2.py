"""From the first stored format to the second."""

CATALOG = """
    ALTER TABLE revisions RENAME placement TO paths;
"""

FEATURES = """
    DELETE FROM files;
"""
