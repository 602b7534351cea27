"""The first stored format. It is released, and never changes."""

# A list of labels is their ids, parted by spaces.
CATALOG = """
    CREATE TABLE revisions (id INTEGER PRIMARY KEY, placement INTEGER NOT NULL);
    CREATE TABLE roots (path BLOB PRIMARY KEY, offline INTEGER NOT NULL DEFAULT 0) WITHOUT ROWID;
    CREATE TABLE folders (
        id INTEGER PRIMARY KEY,
        path BLOB NOT NULL UNIQUE,
        other_drive INTEGER NOT NULL DEFAULT 0
    );
    CREATE TABLE models (
        id INTEGER PRIMARY KEY,
        tags_key TEXT NOT NULL UNIQUE,
        features_key TEXT NOT NULL,
        folder BLOB NOT NULL
    );
    CREATE TABLE photos (
        id INTEGER PRIMARY KEY,
        revision INTEGER NOT NULL,
        state INTEGER NOT NULL DEFAULT 0,
        folder INTEGER NOT NULL,
        name BLOB NOT NULL,
        name_words TEXT NOT NULL,
        name_order TEXT NOT NULL,
        size INTEGER NOT NULL,
        mtime_ns INTEGER NOT NULL,
        sidecar_mtime_ns INTEGER NOT NULL DEFAULT 0,
        content INTEGER NOT NULL DEFAULT 0,
        model INTEGER NOT NULL DEFAULT 0,
        width INTEGER NOT NULL DEFAULT 0,
        height INTEGER NOT NULL DEFAULT 0,
        palette INTEGER NOT NULL DEFAULT 0,
        predicted TEXT NOT NULL DEFAULT '',
        keywords TEXT NOT NULL DEFAULT '',
        shown TEXT NOT NULL DEFAULT '',
        error TEXT
    );
    CREATE INDEX photos_by_revision ON photos (revision);
    CREATE INDEX photos_by_place ON photos (folder, name);
    CREATE INDEX photos_by_name ON photos (name_order, name_words);
    CREATE INDEX photos_by_size ON photos (size);
    CREATE TABLE skipped (
        path BLOB PRIMARY KEY,
        reason TEXT NOT NULL,
        picture INTEGER NOT NULL
    ) WITHOUT ROWID;
    CREATE TABLE labels (id INTEGER PRIMARY KEY, kind TEXT NOT NULL, name TEXT NOT NULL, UNIQUE (kind, name));
    CREATE TABLE user_tags (
        photo INTEGER NOT NULL,
        label INTEGER NOT NULL,
        present INTEGER NOT NULL,
        PRIMARY KEY (photo, label)
    ) WITHOUT ROWID;
    CREATE TABLE boards (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL);
    CREATE TABLE board_photos (
        board INTEGER NOT NULL,
        photo INTEGER NOT NULL,
        position INTEGER NOT NULL,
        PRIMARY KEY (board, photo)
    ) WITHOUT ROWID;
    CREATE TABLE label_edits (
        id INTEGER PRIMARY KEY,
        dataset BLOB NOT NULL,
        entry TEXT NOT NULL,
        undone INTEGER NOT NULL DEFAULT 0
    );
    CREATE INDEX label_edits_by_dataset ON label_edits (dataset);
    CREATE TABLE review_states (dataset BLOB PRIMARY KEY, state TEXT NOT NULL)
"""

FEATURES = """
    CREATE TABLE files (
        path BLOB PRIMARY KEY,
        size INTEGER NOT NULL,
        mtime_ns INTEGER NOT NULL,
        content INTEGER NOT NULL,
        error TEXT
    ) WITHOUT ROWID;
    CREATE TABLE pictures (
        content INTEGER NOT NULL,
        width INTEGER NOT NULL,
        height INTEGER NOT NULL,
        fingerprint INTEGER NOT NULL,
        miniature BLOB NOT NULL
    );
    CREATE UNIQUE INDEX pictures_by_content ON pictures (content, width, height, fingerprint);
    CREATE TABLE features (
        features_key TEXT NOT NULL,
        box TEXT NOT NULL,
        content INTEGER NOT NULL,
        width INTEGER NOT NULL,
        height INTEGER NOT NULL,
        vector BLOB NOT NULL,
        details BLOB NOT NULL
    );
    CREATE UNIQUE INDEX features_by_content ON features (features_key, box, content)
"""
