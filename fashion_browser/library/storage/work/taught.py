"""Taught tags: which they are, the answers that they learn from, and what they guess."""

from typing import NamedTuple

import numpy as np

from fashion_browser.library.records import PieceRef
from fashion_browser.library.storage.catalog import Change, State
from fashion_browser.library.storage.database import Connection, Database, integers
from fashion_browser.library.storage.labels import Labels, as_text, update_shown
from fashion_browser.library.storage.work.corrections import restored_piece
from fashion_browser.library.storage.work.tags import photos_with_keyword


class Taught(NamedTuple):
    label: int
    name: str
    lesson: int  # Differs each time that it is taught.
    key: str | None  # The lesson and model of its stored classifier,
    answers: int | None  # how many answers that was fitted to,
    weights: bytes | None  # and the classifier, unless it had no example.


def taught_tags(database: Database) -> list[Taught]:
    rows = database.rows(
        "SELECT label, name, lesson, key, answers, weights FROM taught_tags "
        "JOIN labels ON id = label LEFT JOIN classifiers USING (label) ORDER BY label"
    )
    return list(map(Taught._make, rows))


def answers_on(connection: Connection, label: int) -> dict[int, bool]:
    """By photo. A file's keyword is a yes, unless a person removed it."""
    verdicts = connection.execute("SELECT photo, present FROM user_tags WHERE label = ?", (label,))
    answers = {photo: bool(present) for photo, present in verdicts}
    return dict.fromkeys(photos_with_keyword(connection, label), True) | answers


def tagged_pieces(connection: Connection, label: int) -> dict[int, PieceRef]:
    rows = connection.execute("SELECT photo, piece FROM tagged_pieces WHERE label = ?", (label,))
    return {photo: piece for photo, text in rows if (piece := restored_piece(text))}


def save_classifier(database: Database, tag: Taught) -> None:
    with database.writing() as connection:
        connection.execute("REPLACE INTO classifiers VALUES (?, ?, ?, ?)", (tag.label, *tag[3:]))


def not_guessed(database: Database, key: int) -> np.ndarray:
    """The listed photos whose guesses are from other classifiers than those with this key."""
    sql = f"SELECT group_concat(id, ' ') FROM photos WHERE guess_key != ? AND state <= {State.OFFLINE}"
    return integers(database.value(sql, key))


def save_guesses(change: Change, key: int, guesses: dict[int, tuple[int, list[int]]]) -> None:
    """By photo: the content that was looked at, and the labels."""
    change.connection.executemany(
        "UPDATE photos SET guessed = ?, guess_key = ? WHERE id = ? AND content = ? AND model != 0",
        [(as_text(labels), key, photo, content) for photo, (content, labels) in guesses.items()],
    )
    update_shown(change, Labels(change.connection), list(guesses))
