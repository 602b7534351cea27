-- catalog.sqlite as format 1 stored it. Never change this file.
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE board_photos (
        board INTEGER NOT NULL,
        photo INTEGER NOT NULL,
        position INTEGER NOT NULL,
        PRIMARY KEY (board, photo)
    ) WITHOUT ROWID;
INSERT INTO "board_photos" VALUES(1,1,2);
INSERT INTO "board_photos" VALUES(1,4,1);
CREATE TABLE boards (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL);
INSERT INTO "boards" VALUES(1,'Resort');
CREATE TABLE folders (
        id INTEGER PRIMARY KEY,
        path BLOB NOT NULL UNIQUE,
        other_drive INTEGER NOT NULL DEFAULT 0
    );
INSERT INTO "folders" VALUES(1,X'2F61726368697665',0);
INSERT INTO "folders" VALUES(2,X'2F617263686976652FC3A974C3A9',0);
CREATE TABLE label_edits (
        id INTEGER PRIMARY KEY,
        dataset BLOB NOT NULL,
        entry TEXT NOT NULL,
        undone INTEGER NOT NULL DEFAULT 0
    );
INSERT INTO "label_edits" VALUES(1,X'64617461736574','{"row": 1}',0);
INSERT INTO "label_edits" VALUES(2,X'64617461736574','{"row": 2}',1);
CREATE TABLE labels (id INTEGER PRIMARY KEY, kind TEXT NOT NULL, name TEXT NOT NULL, UNIQUE (kind, name));
INSERT INTO "labels" VALUES(1,'category','Jeans');
INSERT INTO "labels" VALUES(2,'attribute','solid');
INSERT INTO "labels" VALUES(3,'attribute','denim');
INSERT INTO "labels" VALUES(4,'attribute','loose');
INSERT INTO "labels" VALUES(5,'colour','grey');
INSERT INTO "labels" VALUES(6,'category','Dress');
INSERT INTO "labels" VALUES(7,'attribute','sleeveless');
INSERT INTO "labels" VALUES(8,'attribute','mini_length');
INSERT INTO "labels" VALUES(9,'attribute','v_neckline');
INSERT INTO "labels" VALUES(10,'attribute','cotton');
INSERT INTO "labels" VALUES(11,'attribute','conventional');
INSERT INTO "labels" VALUES(12,'colour','orange');
INSERT INTO "labels" VALUES(13,'colour','beige');
INSERT INTO "labels" VALUES(14,'tag','Lookbook');
INSERT INTO "labels" VALUES(15,'category','Qipao');
INSERT INTO "labels" VALUES(16,'tag','vintage');
CREATE TABLE models (
        id INTEGER PRIMARY KEY,
        tags_key TEXT NOT NULL UNIQUE,
        features_key TEXT NOT NULL,
        folder BLOB NOT NULL
    );
INSERT INTO "models" VALUES(1,'af201d999cb2df7b','61b82eddc21e1324',X'2F6D6F64656C732F74696E79');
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
INSERT INTO "photos" VALUES(1,1798259550518464801,0,1,X'636F70792E6A7067',' copy jpg ','copy.jpg',4223,1798259550055372786,0,1378624552196036105,1,96,128,201759431911,'1 2 3 4 5','','1 2 3 4 5',NULL);
INSERT INTO "photos" VALUES(2,1798259550518464801,2,1,X'656D7074792E6A7067',' empty jpg ','empty.jpg',0,1798259550072750062,0,0,0,0,0,0,'','','','This file is empty; copy or download the photo again.');
INSERT INTO "photos" VALUES(3,1798259550552518179,0,2,X'6C6F6F6B20312E6A7067',' look 1 jpg ','look 011.jpg',4223,1798259550055517463,0,1378624552196036105,1,96,128,201759431911,'1 2 3 4 5','','2 3 4 5 15 16',NULL);
INSERT INTO "photos" VALUES(4,1798259550552518179,0,2,X'6C6F6F6B20322E6A7067',' look 2 jpg ','look 012.jpg',5877,1798259550072686356,1798259550073655222,428835236599239597,1,96,128,283619317210685978,'6 2 7 8 9 10 11 12 13','14','2 7 8 9 10 11 12 13 14 16',NULL);
CREATE TABLE review_states (dataset BLOB PRIMARY KEY, state TEXT NOT NULL);
INSERT INTO "review_states" VALUES(X'64617461736574','{"place": 7}');
CREATE TABLE revisions (id INTEGER PRIMARY KEY, placement INTEGER NOT NULL);
INSERT INTO "revisions" VALUES(1798259550312009592,1798259550312009592);
INSERT INTO "revisions" VALUES(1798259550316728081,1798259550316728081);
INSERT INTO "revisions" VALUES(1798259550323590220,1798259550323590220);
INSERT INTO "revisions" VALUES(1798259550327231671,1798259550327231671);
INSERT INTO "revisions" VALUES(1798259550518464801,1798259550327231671);
INSERT INTO "revisions" VALUES(1798259550533099366,1798259550327231671);
INSERT INTO "revisions" VALUES(1798259550547764678,1798259550327231671);
INSERT INTO "revisions" VALUES(1798259550552518179,1798259550327231671);
INSERT INTO "revisions" VALUES(1798259550567291113,1798259550327231671);
CREATE TABLE roots (path BLOB PRIMARY KEY, offline INTEGER NOT NULL DEFAULT 0) WITHOUT ROWID;
INSERT INTO "roots" VALUES(X'2F61726368697665',0);
CREATE TABLE skipped (
        path BLOB PRIMARY KEY,
        reason TEXT NOT NULL,
        picture INTEGER NOT NULL
    ) WITHOUT ROWID;
INSERT INTO "skipped" VALUES(X'2F617263686976652F73686F6F742E6E6566','Camera RAW files can''t be opened; export a JPEG or TIFF copy.',1);
CREATE TABLE user_tags (
        photo INTEGER NOT NULL,
        label INTEGER NOT NULL,
        present INTEGER NOT NULL,
        PRIMARY KEY (photo, label)
    ) WITHOUT ROWID;
INSERT INTO "user_tags" VALUES(3,15,1);
INSERT INTO "user_tags" VALUES(3,16,1);
INSERT INTO "user_tags" VALUES(4,6,0);
INSERT INTO "user_tags" VALUES(4,16,1);
CREATE INDEX photos_by_revision ON photos (revision);
CREATE INDEX photos_by_place ON photos (folder, name);
CREATE INDEX photos_by_name ON photos (name_order, name_words);
CREATE INDEX photos_by_size ON photos (size);
CREATE INDEX label_edits_by_dataset ON label_edits (dataset);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('boards',1);
COMMIT;
