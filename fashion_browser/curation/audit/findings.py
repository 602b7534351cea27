"""What an audit finds: the kinds of fault, the array that ranks them, a finding in words, and the result.

A "choice" is a label with one value: the category, or a one-of-N group. A "tag" is a yes-or-no attribute.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fashion_browser.curation.annotation_features import FoundPiece, Pieces
from fashion_browser.curation.edits import changes
from fashion_browser.curation.edits.changes import Change, Topic, tag_key
from fashion_browser.datasets.dataset import Dataset
from fashion_browser.garments import Box, LabelSchema
from fashion_browser.inference.analysis import Category
from fashion_browser.library.features.store import FeatureTable
from fashion_browser.translation import N_, _
from fashion_browser.wording import percent

# The score of a label about which the photo says nothing either way.
NEUTRAL_SCORE = 0.1
NEUTRAL_LOG_ODDS = np.log(NEUTRAL_SCORE / (1 - NEUTRAL_SCORE))
NONE = -1
CATEGORY_TARGET = -1  # Names the category among the choices. Any other is named by its group's position.


class Fault(IntEnum):
    """The kinds of fault. The comments say what an entry's `target` holds, and then its `suggested`."""

    CHOICE = 0  # A category or one-of-N group; the predicted value.
    TAG = 1  # An attribute's column; whether it is predicted to hold.
    DISPLACED = 2  # For these three, a bit for each landmark concerned; whether there is a fault.
    SWAPPED = 3
    OUTSIDE = 4
    CHOICE_CONFLICT = 5  # As CHOICE, with the value that a copy of the photo has.
    TAG_CONFLICT = 6
    LEAK = 7  # The row of a copy in another split.
    UNREADABLE = 8
    NO_GARMENT = 9
    UNLABELLED = 10  # Where the dataset has no category to learn from; one of the model's own.
    UNBOXED = 11  # An index into the photo's pieces; the category for it, or NONE for the piece's name.
    EMPTY_BOX = 12
    LOOSE_BOX = 13  # An index into the photo's pieces.
    DOUBLED_BOX = 14  # The row of the other box.
    TAG_SWAP = 15  # The column of a tag to remove; that of another of its group to add.
    SMALL_BOX = 16  # An index into the photo's pieces.
    PREDICTED = 17  # In a group that the dataset lacks, the column of one of the model's attributes.


FIELD_TITLES = {
    "category": N_("Categories"),
    "attribute": N_("Attributes"),
    "box": N_("Boxes"),
    "landmarks": N_("Landmarks"),
    "duplicate": N_("Copies that disagree"),
    "leak": N_("Copies across splits"),
    "unreadable": N_("Unreadable photos"),
    "garment": N_("No garment"),
}
_FIELDS = {
    **dict.fromkeys((Fault.CHOICE, Fault.TAG, Fault.TAG_SWAP), "attribute"),  # Or "category", by its target.
    **dict.fromkeys((Fault.DISPLACED, Fault.SWAPPED, Fault.OUTSIDE), "landmarks"),
    **dict.fromkeys((Fault.CHOICE_CONFLICT, Fault.TAG_CONFLICT), "duplicate"),
    **dict.fromkeys((Fault.UNBOXED, Fault.EMPTY_BOX, Fault.DOUBLED_BOX), "box"),
    **dict.fromkeys((Fault.LOOSE_BOX, Fault.SMALL_BOX), "box"),
    Fault.LEAK: "leak",
    Fault.UNREADABLE: "unreadable",
    Fault.NO_GARMENT: "garment",
    Fault.UNLABELLED: "category",
    Fault.PREDICTED: "attribute",
}
_FIELD_NAMES = np.array([_FIELDS[fault] for fault in Fault], object)
_TOPICS = {  # Of the faults whose topic doesn't depend on their target.
    **dict.fromkeys((Fault.DISPLACED, Fault.SWAPPED, Fault.OUTSIDE), changes.LANDMARKS_TOPIC),
    **dict.fromkeys((Fault.LOOSE_BOX, Fault.SMALL_BOX), changes.LANDMARKS_TOPIC),
    Fault.LEAK: changes.LEAK,
    Fault.UNREADABLE: changes.UNREADABLE,
    Fault.NO_GARMENT: changes.NO_GARMENT,
    Fault.EMPTY_BOX: changes.EMPTY_BOX,
    Fault.DOUBLED_BOX: changes.DOUBLED_BOX,
}

# An audit ranks millions of labels, so it keeps them as rows of an array and words them on demand.
RANKED = np.dtype(
    [
        ("fault", "u1"),
        ("row", "i4"),
        ("target", "i4"),
        ("suggested", "i4"),
        ("score", "f8"),
        ("differs", "?"),
        ("blank", "?"),
    ]
)


def ranked(
    fault: Fault,
    rows: ArrayLike,
    score: ArrayLike,
    target: ArrayLike = NONE,
    suggested: ArrayLike = NONE,
    differs: ArrayLike = True,
    blank: ArrayLike = False,
) -> np.ndarray:
    """Returns an array of entries, one for each row. `differs` is false where there is nothing to suggest.

    For a `blank`, `score` is the chance that the suggestion is right. It is scaled so that the surest blank
    still comes after every label that is probably wrong.
    """
    entries = np.empty(np.size(rows), RANKED)
    columns = (fault, rows, target, suggested, score, differs, blank)
    for name, values in zip(RANKED.names or (), columns, strict=True):
        entries[name] = values
    entries["score"][entries["blank"]] *= NEUTRAL_SCORE
    return entries


def is_suspect(entries: np.ndarray) -> np.ndarray:
    """Returns a mask of the entries that are probably wrong and have a remedy."""
    return entries["differs"] & (entries["score"] > NEUTRAL_SCORE)


def worst_first(entries: np.ndarray) -> np.ndarray:
    return entries[np.argsort(-entries["score"], kind="stable")]


def chance_text(chance: float) -> str:
    """Returns a percentage of at most 99%, since no prediction is certain."""
    return percent(min(chance, 0.99))


def blank_chances(entries: np.ndarray | np.void) -> np.ndarray:
    return np.round(entries["score"] / NEUTRAL_SCORE, 6)


def field_of(entries: np.ndarray | np.void) -> Any:
    """Returns the key of FIELD_TITLES for an entry, or an array of them."""
    is_category = (entries["fault"] == Fault.CHOICE) & (entries["target"] == CATEGORY_TARGET)
    return _FIELD_NAMES[np.where(is_category, Fault.UNLABELLED, entries["fault"])]


@dataclass(frozen=True)
class Finding:
    """One entry of an audit in words, with the change that would fix it."""

    row: int
    path: Path
    field: str  # A key of FIELD_TITLES.
    name: str  # The attribute's group, the landmarks concerned, or the label that copies disagree on.
    given: Any
    suggested: Any
    score: float  # From 0 to 1; comparable between fields.
    reason: str
    topic: str  # One decision settles all of an annotation's findings that share a topic.
    remedy: str  # What accepting does, in a few words.
    change: Change  # Both are empty where the label looks right.
    adds: bool = False  # The change is a new annotation of the row's photo.
    copies: tuple[Path, ...] = ()
    annotation: str | None = None  # Its id; None where the finding is about the whole photo.
    box: Box | None = None  # Of the annotation, or of the garment that lacks one.
    chance: float | None = None  # Only for a blank: that the suggestion is right.

    @property
    def about(self) -> Topic:
        return self.row, self.topic

    @property
    def is_blank(self) -> bool:
        """True for a label that is missing, and not wrong."""
        return self.chance is not None

    @property
    def sureness(self) -> str:
        """How sure the audit is of the fault or, for a blank, of its suggestion, in words."""
        return _("{chance} sure", chance=chance_text(self.chance or self.score))

    @property
    def sentence(self) -> str:
        return self.reason[:1].upper() + self.reason[1:]

    def to_json(self) -> dict[str, Any]:
        names = ("field", "name", "given", "suggested", "score", "reason", "annotation")
        box = self.box and [round(edge, 2) for edge in self.box]
        line = {"path": str(self.path), **{name: getattr(self, name) for name in names}, "box": box}
        if self.copies:
            line["copies"] = [str(path) for path in self.copies]
        return line if self.chance is None else line | {"chance": self.chance}


@dataclass(frozen=True, eq=False)
class ChoicePredictions:
    """Cross-validated predictions of a choice, for each row of the dataset. Values index `names`."""

    group: str  # Empty for the category.
    names: tuple[str, ...]
    given: np.ndarray  # (n,) or UNKNOWN.
    best: np.ndarray  # (n, 3) values, best first, or NONE.
    chances: np.ndarray  # (n, 3)
    suspicion: np.ndarray  # (n,) the given label's score, or NaN.
    key: str  # Of a change to this label.


@dataclass(frozen=True, eq=False)
class Audit:
    """The result of an audit."""

    dataset: Dataset  # With the labels as they were judged.
    model_schema: LabelSchema
    table: FeatureTable
    included: np.ndarray  # (n,) false for the photos that the curator had excluded.
    entries: np.ndarray  # Of RANKED, worst first. `reasons.explain` puts one into words.
    choices: Mapping[int, ChoicePredictions]  # By CATEGORY_TARGET, or by a one-of-N group's position.
    points: np.ndarray  # (n, 8, 2) the model's landmarks, for the photos that have labelled ones.
    neighbours: np.ndarray  # (n, 10) rows, or NONE. Never a copy, or another view of the same item.
    copies: Mapping[int, np.ndarray]  # By row, including the row itself.
    pieces: Pieces
    new_groups: np.ndarray  # Blanks in the model's own groups, which the dataset lacks. Surest first.

    @property
    def suspects(self) -> np.ndarray:
        return self.entries[is_suspect(self.entries)]

    @property
    def blanks(self) -> np.ndarray:
        """The labels that are missing, surest first."""
        return self.entries[self.entries["blank"]]

    def piece(self, entry: np.void) -> FoundPiece:
        """Returns the piece of an unboxed garment or of a loose or small box."""
        return self.pieces[self.dataset.photo_of[entry["row"]]][entry["target"]]

    def topic(self, entry: np.void) -> str:
        fault, target, schema = Fault(entry["fault"]), int(entry["target"]), self.dataset.schema
        if fault in (Fault.CHOICE, Fault.CHOICE_CONFLICT, Fault.UNLABELLED):
            return self.choices[target].key
        if fault == Fault.PREDICTED:
            return next(iter(self.predicted_change(target)))
        if fault in (Fault.TAG, Fault.TAG_SWAP, Fault.TAG_CONFLICT):
            return tag_key(schema.attribute_groups[target], schema.attributes[target])
        return f"{changes.UNBOXED}:{self.piece(entry).name}" if fault == Fault.UNBOXED else _TOPICS[fault]

    def predicted_change(self, column: int) -> changes.Change:
        """Returns the change that gives one of the model's attributes."""
        schema = self.model_schema
        group = next(group for group in schema.groups if group.name == schema.attribute_groups[column])
        return changes.set_attribute(group, schema.attributes[column])

    def predictions(self, row: int) -> dict[str, list[Category]]:
        """Returns a row's predictions by change key, best first. A tag is listed only if it should hold."""
        predicted: dict[str, list[Category]] = {}
        for guesses in self.choices.values():
            for value, chance in zip(guesses.best[row], guesses.chances[row].tolist(), strict=True):
                if value != NONE:
                    predicted.setdefault(guesses.key, []).append(Category(guesses.names[value], chance))
        schema, entries = self.dataset.schema, self.entries[self.entries["row"] == row]
        tags = entries["target"][(entries["fault"] == Fault.TAG) & (entries["suggested"] == 1)]
        for column in (*tags, *entries["suggested"][entries["fault"] == Fault.TAG_SWAP]):
            name = schema.attributes[column]
            predicted[tag_key(schema.attribute_groups[column], name)] = [Category(name, 1.0)]
        return predicted

    def neighbours_of(self, row: int) -> np.ndarray:
        return self.neighbours[row][self.neighbours[row] != NONE]

    def copies_of(self, row: int) -> list[int]:
        return [int(other) for other in self.copies.get(row, ()) if other != row]
