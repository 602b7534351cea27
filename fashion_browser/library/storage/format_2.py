"""From the first stored format to the second."""

CATALOG = """
    ALTER TABLE revisions RENAME placement TO paths;
"""

FEATURES = """
    ALTER TABLE files RENAME TO format_1_files;
    CREATE TABLE files (
        path BLOB PRIMARY KEY,
        size INTEGER NOT NULL,
        mtime_ns INTEGER NOT NULL,
        stamp INTEGER NOT NULL,
        content INTEGER NOT NULL,
        error TEXT,
        checksum INTEGER NOT NULL
    ) WITHOUT ROWID;
    ALTER TABLE pictures ADD checksum INTEGER;
    ALTER TABLE features ADD checksum INTEGER;
"""
