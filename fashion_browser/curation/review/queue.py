"""The queue of suspects and blanks that a curator works through, and filling blanks in bulk."""

from collections import defaultdict
from collections.abc import Callable, Iterable

import numpy as np

from fashion_browser.curation.annotation_features import SAME_PIECE
from fashion_browser.curation.audit import findings
from fashion_browser.curation.audit.findings import CATEGORY_TARGET, FIELD_TITLES, Audit, Fault, Finding
from fashion_browser.curation.audit.reasons import explain
from fashion_browser.curation.edits.changes import DELETED, Annotation, Change, Edit, by_model
from fashion_browser.curation.edits.session import ReviewSession
from fashion_browser.datasets.dataset import UNKNOWN
from fashion_browser.translation import _
from fashion_browser.wording import group_title, label_title

_FEW_HITS = 0.2
_RECENT = 20
_LABEL_FAULTS = (Fault.CHOICE, Fault.TAG, Fault.TAG_SWAP, Fault.UNLABELLED, Fault.PREDICTED)


class ReviewQueue:
    """An audit's suspects, worst first, then its blanks and new groups. Indices point into `entries`."""

    def __init__(self, audit: Audit) -> None:
        """Sorts every entry, so build it off the UI thread, and then have it `catch_up`."""
        self.audit = audit
        self.entries = np.concatenate([audit.suspects, audit.blanks, audit.new_groups])
        self._first_new_group = len(self.entries) - len(audit.new_groups)  # Those ask about no photo.
        self.waiting = np.ones(len(self.entries), bool)
        fields = findings.field_of(audit.suspects)
        self._suspect_count = len(fields)
        self._by_field = {field: np.flatnonzero(fields == field) for field in FIELD_TITLES}
        photos = audit.dataset.photo_of[self.entries["row"]]
        self._by_photo = np.argsort(photos, kind="stable")
        self._starts = np.searchsorted(photos[self._by_photo], np.arange(len(audit.dataset.photos) + 1))
        self.blanks = Blanks(self)

    @property
    def has_blanks(self) -> bool:
        """Whether a label that the dataset should have is still missing."""
        return bool(self.waiting[self._suspect_count : self._first_new_group].any())

    def refresh(self, session: ReviewSession, rows: Iterable[int]) -> None:
        """Updates `waiting` for the rows that an edit or an undo touched."""
        firsts = set(map(session.first_row, rows))
        for row in firsts.union(*map(self.audit.copies_of, firsts)):
            for index in self.indices_of_photo(row):
                self.waiting[index] = self._is_open(session, self.entries[index])

    def catch_up(self, session: ReviewSession) -> None:
        """Updates `waiting` for all that was decided before or during the audit."""
        self.refresh(session, session.touched_rows.union(self.entries["row"][self.suspects("leak")].tolist()))

    def suspects(self, field: str | None = None) -> np.ndarray:
        """Returns the indices of the suspects in one field, or in all."""
        return self._by_field[field] if field else np.arange(self._suspect_count)

    def waiting_by_field(self) -> dict[str, int]:
        return {field: int(self.waiting[indices].sum()) for field, indices in self._by_field.items()}

    def finding(self, index: int) -> Finding:
        return explain(self.audit, self.entries[index])

    def indices_of_photo(self, row: int) -> np.ndarray:
        if row >= len(self.audit.dataset):  # It was added after the audit.
            return self._by_photo[:0]
        photo = self.audit.dataset.photo_of[row]
        return self._by_photo[self._starts[photo] : self._starts[photo + 1]]

    def index_of(self, row: int, topic: str | None = None, among: np.ndarray | None = None) -> int | None:
        """Returns the index of the row's worst entry, preferring one that is waiting."""
        indices = self.indices_of_photo(row)
        if among is not None:
            indices = np.intersect1d(indices, among)
        of_row = indices[self.entries["row"][indices] == row].tolist()
        matching = (index for index in of_row if topic in (None, self.audit.topic(self.entries[index])))
        return min(matching, key=lambda index: not self.waiting[index], default=None)

    def proposals(self, row: int) -> list[Finding]:
        """Returns the boxes that are proposed for this row's photo, which had none."""
        indices = self.indices_of_photo(row)
        entries = self.entries[indices]
        proposed = self.waiting[indices] & entries["blank"] & (entries["fault"] == Fault.UNBOXED)
        return [self.finding(index) for index in indices[proposed]]

    def first_finding(self, row: int, *, whole_photo: bool) -> Finding | None:
        """Returns what to ask about when a photo, or one of its boxes, is opened."""
        indices = self.indices_of_photo(row)
        entries = self.entries[indices]
        # A missing box is filed under the photo's first row, but says nothing about that annotation.
        about_row = (entries["row"] == row) & (entries["blank"] | (entries["fault"] != Fault.UNBOXED))
        indices = indices[
            self.waiting[indices] & (about_row | whole_photo) & (indices < self._first_new_group)
        ]
        if len(indices) and self.entries["blank"][indices[0]] and (proposals := self.proposals(row)):
            return proposals[0]
        return self.finding(indices[0]) if len(indices) else None

    def rows_like(self, finding: Finding) -> list[int]:
        """Returns the waiting rows with this finding's given and suggested label."""
        if not (finding.change and finding.field in ("category", "attribute")):
            return []
        entries = self.entries[self.indices_of_photo(finding.row)]
        entries = entries[(entries["row"] == finding.row) & np.isin(entries["fault"], _LABEL_FAULTS)]
        if not (same := [entry for entry in entries if explain(self.audit, entry).change == finding.change]):
            return []
        span = np.s_[self._suspect_count :] if finding.is_blank else np.s_[: self._suspect_count]
        entries, alike = self.entries[span], self.waiting[span].copy()
        for name in ("fault", "target", "suggested"):
            alike &= entries[name] == same[0][name]
        rows = entries["row"][alike]
        if same[0]["fault"] == Fault.CHOICE:
            given = self.audit.choices[int(same[0]["target"])].given
            rows = rows[given[rows] == given[finding.row]]
        return rows.tolist()

    def has_judged(self, undone: Edit) -> bool:
        """Returns whether the audit saw an edit that is now undone, and so should run again."""
        row = next(iter(undone.changes), len(self.audit.dataset))
        if row >= len(self.audit.dataset):
            return False
        judged, change = Annotation.of(self.audit.dataset, row), undone.changes[row]
        deleted = change.get(DELETED) and judged.is_bare
        applied = all(judged.value(key) == change[key] for key in change)
        return deleted or not self.audit.included[row] or applied

    def _is_open(self, session: ReviewSession, entry: np.void) -> bool:
        """Returns whether an entry still needs a decision.

        A fault between copies, or between two boxes, is also fixed by a change to the other one.
        """
        row, topic, fault = int(entry["row"]), self.audit.topic(entry), entry["fault"]
        if session.is_settled(row, topic):
            return False
        if fault == Fault.UNBOXED:
            unboxed = self.audit.piece(entry).box
            matched = {piece.row for piece in self.audit.pieces[self.audit.dataset.photo_of[row]]}
            return all(
                labels.box and (other in matched or labels.box.iou(unboxed) < SAME_PIECE)
                for other, labels in session.annotations(row).items()
            )
        if fault == Fault.DOUBLED_BOX:
            return not session.labels(int(entry["target"])).deleted
        if fault not in (Fault.LEAK, Fault.CHOICE_CONFLICT, Fault.TAG_CONFLICT):
            return True
        current = session.labels(row)
        copies = [labels for labels in map(session.labels, self.audit.copies_of(row)) if not labels.excluded]
        if fault == Fault.LEAK:
            dataset = self.audit.dataset
            listed_twice = dataset.photo_of[entry["target"]] == dataset.photo_of[row] and not current.split
            return listed_twice or any(labels.split not in ("", current.split) for labels in copies)
        values = (labels.value(topic) for labels in copies if not labels.deleted)
        return any(value not in (None, current.value(topic)) for value in values)


def describe_hit_rate(decisions: list[bool]) -> str:
    recent = decisions[-_RECENT:]
    if len(recent) < 3:
        return ""
    if len(recent) == _RECENT and sum(recent) <= _FEW_HITS * len(recent):
        sentence = _("{hits} of the last {count} needed a fix: a good place to stop.")
    else:
        sentence = _("{hits} of the last {count} needed a fix.")
    return sentence.format(hits=sum(recent), count=len(recent))


# A column is this, CATEGORY_TARGET, or a group's position. The model's follow the dataset's.
BOXES = -2
_FEWEST_TO_MEASURE = 20


class Blanks:
    """A queue's missing labels and boxes, by column."""

    def __init__(self, queue: ReviewQueue) -> None:
        self.queue, entries, audit = queue, queue.entries, queue.audit
        self._groups = audit.dataset.schema.groups + audit.model_schema.groups
        self._chances = np.where(entries["blank"], findings.blank_chances(entries), entries["score"])
        faults, columns = entries["fault"], entries["target"].copy()
        group_of = np.repeat(np.arange(len(self._groups)), [len(group.values) for group in self._groups])
        for fault, first in ((Fault.TAG, 0), (Fault.PREDICTED, len(audit.dataset.schema.attributes))):
            columns[faults == fault] = group_of[first + columns[faults == fault]]
        columns[faults == Fault.UNBOXED] = BOXES
        missing = np.flatnonzero(entries["blank"] | (faults == Fault.UNBOXED))
        missing = missing[np.argsort(-self._chances[missing], kind="stable")]
        self._indices = {
            column: missing[columns[missing] == column] for column in np.unique(columns[missing]).tolist()
        }

    def counts(self) -> dict[int, int]:
        """Returns the number of waiting blanks in each column that has any."""
        counts = {column: int(self.queue.waiting[indices].sum()) for column, indices in self._indices.items()}
        return {column: count for column, count in counts.items() if count}

    def is_new(self, column: int) -> bool:
        """Returns whether it is one of the model's groups, which filling would add to the dataset."""
        return column >= len(self.queue.audit.dataset.schema.groups)

    def title(self, column: int) -> str:
        if column in (BOXES, CATEGORY_TARGET):
            return _("Boxes") if column == BOXES else _("Category")
        name = self._groups[column].name
        if self.is_new(column):
            return _("{group}, a new column", group=group_title(name))
        return label_title(name)

    def indices(self, column: int, least: float = 0) -> np.ndarray:
        """Returns the queue indices of a column's blanks that are at least this sure, surest first."""
        indices = self._indices[column]
        return indices[self.queue.waiting[indices] & (self._chances[indices] >= least)]

    def agreement(self, column: int, least: float) -> float | None:
        """Returns how often a guess that is at least this sure matches the label, where one is given."""
        if (guesses := self.queue.audit.choices.get(column)) is None:
            return None
        sure = (guesses.given != UNKNOWN) & (guesses.chances[:, 0] >= max(least, 1e-6))
        agreeing = guesses.best[sure, 0] == guesses.given[sure]
        return float(agreeing.mean()) if len(agreeing) >= _FEWEST_TO_MEASURE else None

    def filling(self, indices: np.ndarray) -> Callable[[ReviewSession], Edit]:
        """Returns a function that fills these blanks of one column. Prepare it off the UI thread.

        Nobody has looked at each, so all are model-labelled.
        """
        changes: dict[int, Change] = {}
        added = defaultdict(list)
        for finding in map(self.queue.finding, indices):
            change = by_model(finding.change)
            if finding.adds:
                added[finding.row].append(change)
            else:
                changes[finding.row] = {**changes.get(finding.row, {}), **change}
        return lambda session: session.add(added) if added else session.edit(changes)
