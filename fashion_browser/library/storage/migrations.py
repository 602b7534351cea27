"""The library's tables: each stored format as the SQL scripts that make it from the one before.

Formats 1 and 2 are released, so their scripts never change.

A table of the catalog holds a person's work, and is backed up, unless it is named in `REBUILT`. Its columns
say the rest. A `board` column ties its rows to a board, and a `photo` column makes them follow a picture.
Where the primary key starts with `photo`, they describe the picture, and a copy that stands in for it gets
them too. Other rows, such as a place on a board, move to the copy.
"""

from typing import NamedTuple

from fashion_browser.library.storage.database import Queryable

CATALOG_FILE = "catalog.sqlite"
FEATURES_FILE = "features.sqlite"

# A list of labels is their ids, parted by spaces.
_CATALOG_1 = """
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

_FEATURES_1 = """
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

# A photo's `identity` is the content that a person's work was put on. Its `heir` carries that work while its
# file is away. `replaced_by` is another picture that took its name, to which its work may be given.
_CATALOG_2 = """
    ALTER TABLE revisions RENAME placement TO paths;
    ALTER TABLE photos ADD inode INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE photos ADD ctime_ns INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE photos ADD identity INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE photos ADD heir INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE photos ADD replaced_by INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE photos ADD added_ns INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE photos ADD taken INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE photos ADD file_stars INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE photos ADD stars INTEGER NOT NULL DEFAULT 0;
    -- A revision is a time. With no such date for its sidecar, the next scan reads a photo's metadata again.
    UPDATE photos SET added_ns = (SELECT min(id) FROM revisions), sidecar_mtime_ns = -1;
    UPDATE photos SET identity = content
        WHERE model AND id IN (SELECT photo FROM user_tags UNION SELECT photo FROM board_photos);
    UPDATE skipped SET reason = CASE
        WHEN NOT picture THEN 'other_file' WHEN reason LIKE '%permissions%' THEN 'unreachable:13'
        ELSE 'other_picture' END;
    ALTER TABLE photos ADD guessed TEXT NOT NULL DEFAULT '';
    ALTER TABLE photos ADD guess_key INTEGER NOT NULL DEFAULT 0;
    CREATE TABLE taught_tags (label INTEGER PRIMARY KEY, lesson INTEGER NOT NULL);
    CREATE TABLE tagged_pieces (
        photo INTEGER NOT NULL,
        label INTEGER NOT NULL,
        piece TEXT NOT NULL,
        PRIMARY KEY (photo, label)
    ) WITHOUT ROWID;
    CREATE TABLE classifiers (
        label INTEGER PRIMARY KEY,
        key TEXT NOT NULL,
        answers INTEGER NOT NULL,
        weights BLOB
    );
    DROP TABLE review_states;
    DROP INDEX photos_by_size;
    CREATE INDEX photos_by_size ON photos (size, mtime_ns);
    CREATE INDEX photos_with_heirs ON photos (heir) WHERE heir != 0;
    CREATE INDEX photos_replaced ON photos (replaced_by) WHERE replaced_by != 0;
    CREATE TABLE user_stars (photo INTEGER PRIMARY KEY, stars INTEGER NOT NULL);
    CREATE TABLE notes (photo INTEGER PRIMARY KEY, text TEXT NOT NULL, words TEXT NOT NULL);
    CREATE TABLE addresses (photo INTEGER PRIMARY KEY, address TEXT NOT NULL);
    CREATE TABLE piece_corrections (
        photo INTEGER NOT NULL,
        made INTEGER NOT NULL,
        old TEXT,
        new TEXT,
        PRIMARY KEY (photo, made)
    ) WITHOUT ROWID;
    CREATE TABLE saved_searches (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        name TEXT NOT NULL,
        photo INTEGER,
        query TEXT NOT NULL,
        filters TEXT NOT NULL
    );
    CREATE TABLE canvas_items (
        board INTEGER NOT NULL,
        id INTEGER NOT NULL,
        photo INTEGER,
        item TEXT NOT NULL,
        PRIMARY KEY (board, id)
    ) WITHOUT ROWID;
    CREATE TABLE settings (name TEXT PRIMARY KEY, value BLOB NOT NULL) WITHOUT ROWID;
    CREATE TABLE piece_lists (photo INTEGER PRIMARY KEY, content INTEGER NOT NULL, version INTEGER NOT NULL);
    -- A piece that a person drew has a negative place.
    CREATE TABLE pieces (
        id INTEGER PRIMARY KEY,
        photo INTEGER NOT NULL,
        place INTEGER NOT NULL,
        key INTEGER NOT NULL,
        kind INTEGER NOT NULL,
        box INTEGER NOT NULL,
        palette INTEGER NOT NULL,
        predicted TEXT NOT NULL
    );
    CREATE UNIQUE INDEX pieces_by_photo ON pieces (photo, place);
"""

_FEATURES_2 = """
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
    CREATE TABLE piece_lists (
        pieces_key TEXT NOT NULL,
        box TEXT NOT NULL,
        content INTEGER NOT NULL,
        count INTEGER NOT NULL,
        checksum INTEGER NOT NULL
    );
    CREATE UNIQUE INDEX piece_lists_by_content ON piece_lists (pieces_key, box, content);
    CREATE TABLE pieces (
        key INTEGER NOT NULL,
        pieces_key TEXT NOT NULL,
        content INTEGER NOT NULL,
        vector BLOB NOT NULL,
        details BLOB NOT NULL,
        checksum INTEGER NOT NULL
    );
    CREATE UNIQUE INDEX pieces_by_key ON pieces (key);
"""

# Format 3: how a person's work follows its picture.
_WORK_3 = """
    ALTER TABLE photos ADD dismissed INTEGER NOT NULL DEFAULT 0;
    -- Where another picture has a photo's name and nothing is on offer, a person has answered already.
    UPDATE photos SET dismissed = 1 WHERE state = 3 AND heir = 0 AND replaced_by = 0 AND EXISTS (
        SELECT 1 FROM photos AS next
        WHERE next.folder = photos.folder AND next.name = photos.name AND next.id > photos.id
    );
    CREATE INDEX photos_absent ON photos (state) WHERE state != 0;
    CREATE TABLE comparisons (
        former INTEGER NOT NULL,
        candidate INTEGER NOT NULL,
        likeness INTEGER NOT NULL,
        agreement REAL NOT NULL,
        PRIMARY KEY (former, candidate)
    ) WITHOUT ROWID;
    CREATE TABLE searched (former INTEGER PRIMARY KEY, up_to INTEGER NOT NULL);
    INSERT INTO searched SELECT 0, coalesce(max(id), 0) FROM photos;
"""

# Format 3: what is read from a photo's metadata. `terms` is a keyword's path as JSON, and `leaf` and
# `parents` are keys for its last term and the rest. A sidecar date of -1 has a photo read again.
_METADATA_3 = """
    ALTER TABLE photos ADD caption TEXT NOT NULL DEFAULT '';
    ALTER TABLE photos ADD caption_words TEXT NOT NULL DEFAULT '';
    CREATE INDEX photos_with_captions ON photos (caption_words) WHERE caption_words != '';
    CREATE TABLE keyword_paths (
        photo INTEGER NOT NULL,
        number INTEGER NOT NULL,
        terms TEXT NOT NULL,
        leaf TEXT NOT NULL,
        parents TEXT NOT NULL,
        PRIMARY KEY (photo, number)
    ) WITHOUT ROWID;
    CREATE INDEX keyword_paths_by_leaf ON keyword_paths (leaf, parents);
    UPDATE photos SET sidecar_mtime_ns = -1;
"""

# Format 3: the outlines that a person mended, and those that the model traced. `rings` is a `Silhouette`.
_OUTLINES_3 = """
    CREATE TABLE outlines (
        photo INTEGER NOT NULL,
        piece TEXT NOT NULL,
        rings BLOB NOT NULL,
        PRIMARY KEY (photo, piece)
    );
    CREATE TABLE traced_outlines (
        photo INTEGER NOT NULL,
        piece TEXT NOT NULL,
        content INTEGER NOT NULL,
        rings BLOB NOT NULL,
        PRIMARY KEY (photo, piece)
    );
"""

# Format 3: whole photos, found pieces and drawn boxes are rows of one table, which `regions.py` explains.
# A label there is its id times 1000 plus its score. Format 2 kept no scores, so its models' keys are changed
# to have the photos retagged from their stored vectors. Revision 0 marks the photos whose work is to be
# applied again.
_REGIONS_3 = """
    CREATE TABLE regions (
        id INTEGER PRIMARY KEY,
        photo INTEGER NOT NULL,
        role INTEGER NOT NULL,
        number INTEGER NOT NULL,
        kind INTEGER NOT NULL,
        box INTEGER NOT NULL,
        key INTEGER NOT NULL,
        palette INTEGER NOT NULL,
        predicted TEXT NOT NULL,
        pending INTEGER NOT NULL DEFAULT 0,
        position INTEGER,
        shown TEXT
    );
    CREATE TABLE piece_labels (
        photo INTEGER NOT NULL,
        piece TEXT NOT NULL,
        label INTEGER NOT NULL,
        present INTEGER NOT NULL,
        PRIMARY KEY (photo, piece, label)
    ) WITHOUT ROWID;
    ALTER TABLE photos ADD pieces_version INTEGER NOT NULL DEFAULT 0;
    UPDATE photos SET pieces_version = version FROM piece_lists
        WHERE photo = id AND piece_lists.content = photos.content AND model != 0;
    INSERT INTO regions (photo, role, number, position, kind, box, key, palette, predicted, shown)
        SELECT photo, role, number, iif(role = 2, NULL, number), kind, box, key, palette,
            coalesce(scored, ''),
            iif(keywords = '', NULL, coalesce(scored || ' ', '') || replace(keywords, ' ', '101 ') || '101')
        FROM (
            SELECT *, replace(nullif(predicted, ''), ' ', '050 ') || '050' AS scored FROM (
                SELECT id AS photo, 0 AS role, 0 AS number, -1 AS kind, (1 << 60) - (1 << 30) AS box,
                    content * (model != 0) AS key, palette, predicted, keywords
                FROM photos WHERE model != 0 OR keywords != ''
                UNION ALL
                SELECT photo, iif(place < 0, 2, 1), iif(place < 0, 100 + pieces.id, place + 1), kind, box,
                    key, pieces.palette, pieces.predicted, ''
                FROM pieces JOIN photos ON photos.id = photo WHERE pieces_version != 0
            )
        ) ORDER BY photo, number;
    CREATE UNIQUE INDEX regions_by_photo ON regions (photo, number);
    CREATE INDEX regions_pending ON regions (photo) WHERE pending;
    UPDATE photos SET revision = 0
        WHERE guessed != '' OR id IN (SELECT photo FROM user_tags UNION SELECT photo FROM piece_corrections);
    UPDATE models SET tags_key = tags_key || ' without scores';
    DROP TABLE pieces;
    DROP TABLE piece_lists;
    ALTER TABLE photos DROP palette;
    ALTER TABLE photos DROP predicted;
    ALTER TABLE photos DROP shown;
"""

# Format 3: the files that only format 1 saw become ordinary notes, which keep their features from being
# freed. They have no stamp, so each is read again. `format_1_files` stays for that format's label edits.
_FEATURES_3 = """
    INSERT OR IGNORE INTO files SELECT path, size, mtime_ns, 0, content, NULL, 0 FROM format_1_files
"""

# Format 3: a board's page and font. A board with no row has neither.
_BOARDS_3 = """
    CREATE TABLE board_styles (
        board INTEGER PRIMARY KEY,
        page TEXT NOT NULL,
        portrait INTEGER NOT NULL,
        font TEXT NOT NULL
    );
"""

CATALOG = (_CATALOG_1, _CATALOG_2, _WORK_3 + _METADATA_3 + _BOARDS_3 + _OUTLINES_3 + _REGIONS_3)
FEATURES = (_FEATURES_1, _FEATURES_2, _FEATURES_3)

# Scanning, indexing and tracing make these again.
REBUILT = frozenset(
    {"classifiers", "comparisons", "keyword_paths", "photos", "regions", "revisions", "searched", "skipped"}
    | {"traced_outlines"}
)
# Columns that hold a piece's kind and box, and so move when its picture is cropped, mirrored or turned.
PIECE_COLUMNS = frozenset({"piece", "old", "new"})


class Table(NamedTuple):
    name: str
    key: tuple[str, ...]
    others: tuple[str, ...]

    @property
    def columns(self) -> tuple[str, ...]:
        return self.key + self.others

    @property
    def describes_photo(self) -> bool:
        return self.key[0] == "photo"

    @property
    def names_pieces(self) -> bool:
        return bool(PIECE_COLUMNS.intersection(self.columns))


def table_named(catalog: Queryable, name: str) -> Table:
    in_key = dict(catalog.rows("SELECT name, pk FROM pragma_table_info(?) ORDER BY pk, cid", name))
    key = tuple(column for column in in_key if in_key[column])
    return Table(name, key or ("rowid",), tuple(column for column in in_key if column not in key))


def backed_up(catalog: Queryable) -> list[str]:
    """Returns the names of the tables that can't be made again."""
    sql = "SELECT name FROM main.sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%'"
    return [name for name in catalog.column(sql) if name not in REBUILT]


def work_tables(catalog: Queryable, column: str = "photo") -> list[Table]:
    """Returns the tables of a person's work that have this column."""
    tables = (table_named(catalog, name) for name in backed_up(catalog))
    return [table for table in tables if column in table.columns]


def photos_with_work_sql(catalog: Queryable) -> str:
    """Returns a query for the ids of all photos that carry a person's work."""
    queries = (f"SELECT photo FROM main.{table.name} WHERE photo" for table in work_tables(catalog))
    return " UNION ".join(queries)
