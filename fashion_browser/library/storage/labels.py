"""The names that photos are tagged with, and which of them a photo shows."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from fashion_browser.datasets.values import label_key
from fashion_browser.library.storage.catalog import Change
from fashion_browser.library.storage.database import IN_LIST, Connection, Ids, listed

CATEGORY, ATTRIBUTE, TAG, COLOUR = "category", "attribute", "tag", "colour"

_key = cache(label_key)


class Label(NamedTuple):
    kind: str
    name: str


class Labels:
    """Valid for one transaction."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self.by_id = {row[0]: Label(*row[1:]) for row in connection.execute("SELECT * FROM labels")}
        self._ids = {_identity(label): number for number, label in self.by_id.items()}

    def find(self, label: Label) -> int | None:
        return self._ids.get(_identity(label))

    def id(self, label: Label) -> int:
        if (number := self.find(label)) is None:
            added = self._connection.execute("INSERT INTO labels (kind, name) VALUES (?, ?)", label)
            self._note(number := added.lastrowid or 0, label)
        return number

    def _note(self, number: int, label: Label) -> None:
        self._ids[_identity(label)], self.by_id[number] = number, label

    def shown(self, predicted: list[int], keywords: list[int], verdicts: dict[int, bool]) -> list[int]:
        """A user's word outranks the model's and the file's."""
        if not (keywords or verdicts):
            return predicted
        own = [label for label, present in verdicts.items() if present]
        if any(self.by_id[label].kind == CATEGORY for label in own):
            predicted = [label for label in predicted if self.by_id[label].kind != CATEGORY]
        # An exported sidecar repeats the user's categories and attributes as keywords.
        judged = {_key(self.by_id[label].name) for label in verdicts}
        keywords = [label for label in keywords if _key(self.by_id[label].name) not in judged]
        return [label for label in predicted if label not in verdicts] + keywords + own


def _identity(label: Label) -> tuple[str, str]:
    """The user's own tags are one tag however they are spelt; a model's names stay as it has them."""
    return label.kind, _key(label.name) if label.kind == TAG else label.name


def as_text(labels: Iterable[int]) -> str:
    return " ".join(map(str, dict.fromkeys(labels)))


def as_ids(text: str) -> list[int]:
    return [int(label) for label in text.split()]


def verdicts_of(connection: Connection, ids: Ids) -> dict[int, dict[int, bool]]:
    """For each photo, the labels that the user has added (True) or removed (False)."""
    verdicts: dict[int, dict[int, bool]] = defaultdict(dict)
    for photo, label, present in connection.execute(
        f"SELECT * FROM user_tags WHERE photo {IN_LIST}", (listed(ids),)
    ):
        verdicts[photo][label] = bool(present)
    return verdicts


def update_shown(change: Change, labels: Labels, ids: Ids) -> None:
    """Call after any change to the photos' predictions or metadata, or to a person's work on them."""
    connection = change.connection
    verdicts = verdicts_of(connection, ids)
    taught = {label for (label,) in connection.execute("SELECT label FROM taught_tags")}
    rows = connection.execute(
        f"SELECT id, predicted, guessed, keywords FROM photos WHERE id {IN_LIST}", (listed(ids),)
    )
    connection.executemany(
        "UPDATE photos SET revision = ?, shown = ?, "
        "stars = coalesce((SELECT stars FROM user_stars WHERE photo = photos.id), file_stars) WHERE id = ?",
        [
            (
                change.revision,
                as_text(
                    labels.shown(
                        [*as_ids(predicted), *taught.intersection(as_ids(guessed))],
                        as_ids(keywords),
                        verdicts[photo],
                    )
                ),
                photo,
            )
            for photo, predicted, guessed, keywords in rows
        ],
    )
