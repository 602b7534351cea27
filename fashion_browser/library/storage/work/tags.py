"""Reading which tags photos show, and which of them a person gave."""

from collections import Counter

import numpy as np

from fashion_browser.library.storage.database import IN_LIST, Connection, Ids, chunks, integers, listed
from fashion_browser.library.storage.labels import as_ids
from fashion_browser.library.storage.work.rows import Rows

READ_AT_ONCE = 5000


def label_counts(connection: Connection, ids: Ids) -> tuple[Counter[int], Counter[int], Counter[int]]:
    """How many of the photos show each label, have it from a person, and have it only as a guess."""
    shown, own, guessed = Counter[int](), Counter[int](), Counter[int]()
    for batch in map(listed, chunks(ids, READ_AT_ONCE)):
        sql = f"SELECT group_concat(shown, ' ') FROM photos WHERE id {IN_LIST} AND shown != ''"
        every = integers(connection.execute(sql, (batch,)).fetchone()[0])
        distinct, first, photos = np.unique(every, return_index=True, return_counts=True)
        shown.update(dict(np.column_stack([distinct, photos])[first.argsort()].tolist()))
        sql = f"SELECT label, count(*) FROM user_tags WHERE present AND photo {IN_LIST} GROUP BY label"
        own.update(dict(connection.execute(sql, (batch,))))
        sql = (
            f"SELECT label, count(*) FROM photos JOIN taught_tags WHERE id {IN_LIST} AND guessed != '' "
            "AND instr(' ' || guessed || ' ', ' ' || label || ' ') "
            "AND NOT instr(' ' || keywords || ' ', ' ' || label || ' ') "
            "AND NOT EXISTS (SELECT 1 FROM user_tags WHERE photo = id AND label = taught_tags.label) "
            "GROUP BY label"
        )
        guessed.update(dict(connection.execute(sql, (batch,))))
    return shown, own, guessed


def shown_and_keywords(connection: Connection, ids: Ids) -> dict[int, tuple[list[int], list[int]]]:
    rows = connection.execute(f"SELECT id, shown, keywords FROM photos WHERE id {IN_LIST}", (listed(ids),))
    return {photo: (as_ids(shown), as_ids(keywords)) for photo, shown, keywords in rows}


def tagged_photos(connection: Connection) -> np.ndarray:
    """By a person, or by a keyword that they haven't removed."""
    sql = (
        "SELECT group_concat(photo, ' ') FROM (SELECT photo FROM user_tags WHERE present UNION "
        "SELECT photos.id FROM photos WHERE keywords != '' AND EXISTS (SELECT 1 "
        "FROM json_each('[' || replace(keywords, ' ', ',') || ']') "
        "WHERE instr(' ' || shown || ' ', ' ' || value || ' ')))"
    )
    return integers(connection.execute(sql).fetchone()[0])


def differences(photo: int, before: dict[int, bool], after: dict[int, bool]) -> Rows:
    """Between two sets of a person's verdicts on labels, as rows of `user_tags`."""
    changed = (label for label in before | after if before.get(label) != after.get(label))
    return {(photo, label): (after[label],) if label in after else None for label in changed}


def photos_with_keyword(connection: Connection, label: int) -> list[int]:
    sql = "SELECT id FROM photos WHERE keywords != '' AND instr(' ' || keywords || ' ', ?)"
    return [photo for (photo,) in connection.execute(sql, (f" {label} ",))]
