"""The names that photos and pieces are labelled with, and how lists of them are stored."""

from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from fashion_browser.garments import LabelSchema, label_key
from fashion_browser.imaging.xmp import PATH_SEPARATOR
from fashion_browser.library.storage.database import Connection

# The types of label. A tag is a word of the user's, or a keyword from the file.
CATEGORY, ATTRIBUTE, TAG, COLOUR = "category", "attribute", "tag", "colour"
ON_GARMENTS = (CATEGORY, ATTRIBUTE)  # The types of label that a person can give a piece.

# A label's score is the model's confidence in percent, or one of these.
FROM_FILE, FROM_USER = 101, 102
# A scored label is stored as one number: its id times this, plus its score.
SCORE_BASE = 1000

_label_key = cache(label_key)


@cache
def leaf_key(name: str) -> str:
    """Returns the `label_key` of the last term of a tag such as "Supplier › Coral", or of any other name."""
    return label_key(name.rpartition(PATH_SEPARATOR)[2])


class Label(NamedTuple):
    type: str
    name: str


def by_key(labels: Iterable[Label]) -> dict[str, Label]:
    """Returns labels by their `label_key`s. Of two with one name, the later wins."""
    return {_label_key(label.name): label for label in labels}


def labels_of(schema: LabelSchema) -> list[Label]:
    """Returns a model's categories and then its attributes, in the order of their scores."""
    categories = [Label(CATEGORY, name) for name in schema.categories]
    return categories + [Label(ATTRIBUTE, name) for name in schema.attributes]


Scores = dict[Label, int]  # The labels that a photo or a piece has.
# What a person sets over the model: True where they added the label, and False where they removed it.
Overrides = dict[Label, bool]
OverridesById = dict[int, bool]  # The same as it is stored, by label id.


class LabelIds:
    """Labels by id, and ids by label."""

    def __init__(self, by_id: dict[int, Label]) -> None:
        self.by_id = by_id
        self._ids = {_identity(label): label_id for label_id, label in by_id.items()}

    def find(self, label: Label) -> int | None:
        return self._ids.get(_identity(label))

    def id(self, label: Label) -> int:
        """Returns the label's id, and adds the label if it is new."""
        if (label_id := self.find(label)) is None:
            label_id = self._ids[_identity(label)] = self._add(label)
            self.by_id[label_id] = label
        return label_id

    def named(self, names: Iterable[str]) -> list[int]:
        """Returns the ids of the labels with these names, however they are spelt, or that end in them."""
        keys = set(map(_label_key, names))
        return [
            label_id
            for label_id, (_type, name) in self.by_id.items()
            if _label_key(name) in keys or leaf_key(name) in keys
        ]

    def encode(self, scores: Scores) -> list[int]:
        return [self.id(label) * SCORE_BASE + score for label, score in scores.items()]

    def decode(self, codes: Iterable[int]) -> Scores:
        return {self.by_id[code // SCORE_BASE]: code % SCORE_BASE for code in codes}

    def by_label(self, overrides: OverridesById) -> Overrides:
        return {self.by_id[label]: present for label, present in overrides.items()}

    def _add(self, label: Label) -> int:
        return len(self.by_id) + 1


class Labels(LabelIds):
    """The catalog's labels. It is valid for one transaction."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        rows = connection.execute("SELECT id, kind, name FROM labels")
        super().__init__({label_id: Label(label_type, name) for label_id, label_type, name in rows})

    def _add(self, label: Label) -> int:
        return self.connection.execute("INSERT INTO labels (kind, name) VALUES (?, ?)", label).lastrowid or 0


def _identity(label: Label) -> tuple[str, str]:
    """Returns what tells labels apart: a model's exact name, or a user's tag however it is spelt."""
    return label.type, _label_key(label.name) if label.type == TAG else label.name


def as_text(numbers: Iterable[int]) -> str:
    """Returns a list of labels as it is stored: each number once, parted by spaces."""
    return " ".join(map(str, dict.fromkeys(numbers)))


def as_ids(text: str) -> list[int]:
    return [int(number) for number in text.split()]


def photos_with_keyword(connection: Connection, label: int) -> list[int]:
    sql = "SELECT id FROM photos WHERE keywords != '' AND instr(' ' || keywords || ' ', ?)"
    return connection.column(sql, f" {label} ")
