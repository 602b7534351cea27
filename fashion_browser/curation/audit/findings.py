"""What an audit finds."""

from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fashion_browser.curation.edits.annotation import Change

# The score of a label about which the photo says nothing either way.
NEUTRAL_SCORE = 0.1
NONE = -1
CATEGORY_TARGET = -1


class Kind(IntEnum):
    """Each says what `target` and `suggested` hold in a ranked array."""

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


FIELDS = {
    Kind.CHOICE: "attribute",  # Or "category", by its target.
    Kind.TAG: "attribute",
    Kind.DISPLACED: "landmarks",
    Kind.SWAPPED: "landmarks",
    Kind.OUTSIDE: "landmarks",
    Kind.CHOICE_CONFLICT: "duplicate",
    Kind.TAG_CONFLICT: "duplicate",
    Kind.LEAK: "leak",
    Kind.UNREADABLE: "unreadable",
    Kind.NO_GARMENT: "garment",
    Kind.UNLABELLED: "category",
}
FIELD_TITLES = {
    "category": "Categories",
    "attribute": "Attributes",
    "landmarks": "Landmarks",
    "duplicate": "Copies that disagree",
    "leak": "Copies across splits",
    "unreadable": "Unreadable photos",
    "garment": "No garment",
}


# An audit ranks millions of labels, so it keeps them as rows of an array and words them on demand.
RANKED = np.dtype(
    [("kind", "u1"), ("row", "i4"), ("target", "i4"), ("suggested", "i4"), ("score", "f8"), ("differs", "?")]
)


def ranked(
    kind: Kind,
    rows: ArrayLike,
    score: ArrayLike,
    target: ArrayLike = NONE,
    suggested: ArrayLike = NONE,
    differs: ArrayLike = True,
) -> np.ndarray:
    """`differs` is false where the audit has nothing to suggest."""
    entries = np.empty(np.size(rows), RANKED)
    for name, values in zip(RANKED.names or (), (kind, rows, target, suggested, score, differs), strict=True):
        entries[name] = values
    return entries


def fields_of(entries: np.ndarray) -> np.ndarray:
    """Each entry's position in FIELD_TITLES."""
    names = list(FIELD_TITLES)
    fields = np.array([names.index(FIELDS[kind]) for kind in Kind], np.int8)[entries["kind"]]
    fields[(entries["kind"] == Kind.CHOICE) & (entries["target"] == CATEGORY_TARGET)] = names.index(
        "category"
    )
    return fields


@dataclass(frozen=True)
class Finding:
    row: int
    path: Path
    field: str  # A key of FIELD_TITLES.
    name: str  # The attribute's group, the landmarks concerned, or the label that copies disagree on.
    given: Any
    suggested: Any
    score: float  # From 0 to 1; comparable between fields.
    reason: str
    topic: str  # One decision settles all of a photo's findings that share a topic.
    remedy: str = ""  # What accepting does, in a few words; empty where the label looks right.
    change: Change | None = None
    copies: tuple[Path, ...] = ()

    @property
    def sentence(self) -> str:
        return self.reason[:1].upper() + self.reason[1:]

    def to_json(self) -> dict[str, Any]:
        names = ("field", "name", "given", "suggested", "score", "reason")
        copies = {"copies": [str(path) for path in self.copies]} if self.copies else {}
        return {"path": str(self.path), **{name: getattr(self, name) for name in names}, **copies}
