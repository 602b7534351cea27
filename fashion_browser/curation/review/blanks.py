"""The labels that are missing, and filling all of which the audit is sure enough."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from fashion_browser.curation.audit.findings import CATEGORY_TARGET, Fault, blank_chances
from fashion_browser.curation.edits.annotation import MODEL_LABELLED, Change
from fashion_browser.curation.edits.edit import Edit
from fashion_browser.curation.edits.session import ReviewSession
from fashion_browser.curation.review.queue import ReviewQueue
from fashion_browser.datasets.dataset import UNKNOWN
from fashion_browser.translation import _
from fashion_browser.wording import label_title

BOXES = -2  # A column is this, CATEGORY_TARGET, or an attribute group's position.
_FEWEST_TO_MEASURE = 20


@dataclass(frozen=True)
class Filling:
    """No person has looked at each, so they are marked as model-labelled."""

    changes: Mapping[int, Change]
    added: Mapping[int, Sequence[Change]]

    def apply(self, session: ReviewSession) -> Edit:
        return session.add(self.added) if self.added else session.edit(self.changes)


class Blanks:
    def __init__(self, queue: ReviewQueue) -> None:
        self.queue, schema = queue, queue.audit.dataset.schema
        self._places = np.flatnonzero(queue.entries["blank"])
        entries = queue.entries[self._places]
        self._chances, self._columns = blank_chances(entries), entries["target"].copy()
        groups = np.array([at for at, group in enumerate(schema.groups) for _value in group.values], int)
        tags = entries["fault"] == Fault.TAG
        self._columns[tags] = groups[self._columns[tags]]
        self._columns[entries["fault"] == Fault.UNBOXED] = BOXES

    def counts(self) -> dict[int, int]:
        """Of those that wait, by column."""
        columns, counts = np.unique(self._columns[self.queue.waiting[self._places]], return_counts=True)
        return dict(zip(columns.tolist(), counts.tolist(), strict=True))

    def title(self, column: int) -> str:
        if column in (BOXES, CATEGORY_TARGET):
            return _("Boxes") if column == BOXES else _("Category")
        return label_title(self.queue.audit.dataset.schema.groups[column].name)

    def places(self, column: int, least: float = 0) -> np.ndarray:
        """In the queue, surest first."""
        wanted = self.queue.waiting[self._places] & (self._columns == column) & (self._chances >= least)
        return self._places[wanted]

    def agreement(self, column: int, least: float) -> float | None:
        """How often a guess that is at least this sure is the given label, where one is given."""
        if (guessed := self.queue.audit.guesses.get(column)) is None:
            return None
        sure = (guessed.given != UNKNOWN) & (guessed.chances[:, 0] >= max(least, 1e-6))
        agreeing = guessed.best[sure, 0] == guessed.given[sure]
        return float(agreeing.mean()) if len(agreeing) >= _FEWEST_TO_MEASURE else None

    def filling(self, places: np.ndarray) -> Filling:
        """Of one column. It words each entry, so make it off the UI thread."""
        changes: dict[int, Change] = {}
        added = defaultdict(list)
        for finding in map(self.queue.finding, places):
            change = {**(finding.change or {}), MODEL_LABELLED: True}
            if finding.adds:
                added[finding.row].append(change)
            else:
                changes[finding.row] = {**changes.get(finding.row, {}), **change}
        return Filling(changes, added)
