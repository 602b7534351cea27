"""The result of an audit."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from fashion_browser.curation.annotation_features import FoundPiece, Pieces
from fashion_browser.curation.audit.findings import CATEGORY_TARGET, NEUTRAL_SCORE, NONE, Fault
from fashion_browser.curation.audit.label_check import ChoicePredictions
from fashion_browser.curation.edits import changes
from fashion_browser.curation.edits.changes import CATEGORY, choice_key, tag_key
from fashion_browser.datasets.dataset import Dataset
from fashion_browser.garments import LabelSchema
from fashion_browser.inference.analysis import Tag
from fashion_browser.library.features.store import FeatureTable

_OF_LANDMARKS = Fault.DISPLACED, Fault.SWAPPED, Fault.OUTSIDE, Fault.LOOSE_BOX, Fault.SMALL_BOX
_TOPICS = {
    **dict.fromkeys(_OF_LANDMARKS, changes.LANDMARKS_TOPIC),
    Fault.LEAK: changes.LEAK,
    Fault.UNREADABLE: changes.UNREADABLE,
    Fault.NO_GARMENT: changes.NO_GARMENT,
    Fault.EMPTY_BOX: changes.EMPTY_BOX,
    Fault.DOUBLED_BOX: changes.DOUBLED_BOX,
}


@dataclass(frozen=True, eq=False)
class Audit:
    dataset: Dataset  # With the labels as they were judged.
    model_schema: LabelSchema
    table: FeatureTable
    included: np.ndarray  # (n,) false for the photos that the curator had excluded.
    entries: np.ndarray  # Of findings.RANKED, worst first. `reasons.explain` puts one into words.
    guesses: Mapping[int, ChoicePredictions]  # For the category, and for each one-of-N group by its position.
    points: np.ndarray  # (n, 8, 2) the model's landmarks, for the photos that have labelled ones.
    neighbours: np.ndarray  # (n, 10) rows, or NONE. Never a copy, or another view of the same item.
    copies: Mapping[int, np.ndarray]  # By row, including the row itself.
    pieces: Pieces
    offers: np.ndarray  # Blanks in the model's own groups, which the dataset lacks. Surest first.

    @property
    def suspects(self) -> np.ndarray:
        """The entries that are probably wrong and have a remedy."""
        return self.entries[self.entries["differs"] & (self.entries["score"] > NEUTRAL_SCORE)]

    @property
    def blanks(self) -> np.ndarray:
        """The labels that are missing, surest first."""
        return self.entries[self.entries["blank"]]

    def piece(self, entry: np.void) -> FoundPiece:
        """Returns the piece of an unboxed garment or of a loose or small box."""
        return self.pieces[self.dataset.photo_of[entry["row"]]][entry["target"]]

    def values(self, target: int) -> tuple[str, ...]:
        schema = self.dataset.schema
        return schema.categories if target == CATEGORY_TARGET else schema.groups[target].values

    def key(self, target: int) -> str:
        return CATEGORY if target == CATEGORY_TARGET else choice_key(self.dataset.schema.groups[target].name)

    def topic(self, entry: np.void) -> str:
        fault, target, schema = Fault(entry["fault"]), int(entry["target"]), self.dataset.schema
        if fault in (Fault.CHOICE, Fault.CHOICE_CONFLICT, Fault.UNLABELLED):
            return self.key(target)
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

    def predictions(self, row: int) -> dict[str, list[Tag]]:
        """Returns a row's predictions by change key, best first, in the dataset's names."""
        return {
            self.key(target): [
                Tag(self.values(target)[value], chance)
                for value, chance in zip(guessed.best[row], guessed.chances[row].tolist(), strict=True)
                if value != NONE
            ]
            for target, guessed in self.guesses.items()
            if guessed.best[row, 0] != NONE
        }

    def predicted_tags(self, row: int) -> Iterator[tuple[str, str]]:
        """Yields the group and name of each yes-or-no attribute that is predicted to hold."""
        schema, entries = self.dataset.schema, self.entries[self.entries["row"] == row]
        held = entries["target"][(entries["fault"] == Fault.TAG) & (entries["suggested"] == 1)]
        for column in (*held, *entries["suggested"][entries["fault"] == Fault.TAG_SWAP]):
            yield schema.attribute_groups[column], schema.attributes[column]

    def neighbours_of(self, row: int) -> np.ndarray:
        return self.neighbours[row][self.neighbours[row] != NONE]

    def copies_of(self, row: int) -> list[int]:
        return [int(other) for other in self.copies.get(row, ()) if other != row]
