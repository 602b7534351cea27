"""The suspects and the blanks that a curator works through."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from fashion_browser.curation.annotation_features import SAME_PIECE
from fashion_browser.curation.audit.findings import (
    CATEGORY_TARGET,
    FIELD_TITLES,
    Fault,
    Finding,
    blank_chances,
    fields_of,
)
from fashion_browser.curation.audit.reasons import explain
from fashion_browser.curation.audit.report import Audit
from fashion_browser.curation.edits.changes import DELETED, MODEL_LABELLED, Annotation, Change, Edit
from fashion_browser.curation.edits.session import ReviewSession
from fashion_browser.datasets.dataset import UNKNOWN
from fashion_browser.translation import _
from fashion_browser.wording import label_title

_FEW_HITS = 0.2
_RECENT = 20
_PAIRED = (Fault.CHOICE, Fault.TAG, Fault.TAG_SWAP, Fault.UNLABELLED)


class ReviewQueue:
    """An audit's suspects, worst first, then its blanks, surest first. A place is an index of `entries`."""

    def __init__(self, audit: Audit) -> None:
        """Sorts every entry, so make it off the UI thread; then `refresh` it."""
        self.audit = audit
        self.entries = np.concatenate([audit.suspects, audit.blanks])
        self.waiting = np.ones(len(self.entries), bool)
        self._fields = fields_of(self.entries[~self.entries["blank"]])
        photos = audit.dataset.photo_of[self.entries["row"]]
        self._by_photo = np.argsort(photos, kind="stable")
        self._starts = np.searchsorted(photos[self._by_photo], np.arange(len(audit.dataset.photos) + 1))

    def refresh(self, session: ReviewSession, rows: Iterable[int]) -> None:
        """Call it with the rows that an edit or an undo touched."""
        firsts = set(map(session.first_row, rows))
        for row in firsts.union(*map(self.audit.copies_of, firsts)):
            for place in self.places_of_photo(row):
                self.waiting[place] = self._stands(session, self.entries[place])

    def suspects(self, field: str | None = None) -> np.ndarray:
        """Their places."""
        if field is None:
            return np.arange(len(self._fields))
        return np.flatnonzero(self._fields == list(FIELD_TITLES).index(field))

    def waiting_by_field(self) -> dict[str, int]:
        counts = np.bincount(self._fields[self.waiting[: len(self._fields)]], minlength=len(FIELD_TITLES))
        return dict(zip(FIELD_TITLES, counts.tolist(), strict=True))

    def finding(self, place: int) -> Finding:
        return explain(self.audit, self.entries[place])

    def places_of_photo(self, row: int) -> np.ndarray:
        if row >= len(self.audit.dataset):  # It was added after the audit.
            return self._by_photo[:0]
        photo = self.audit.dataset.photo_of[row]
        return self._by_photo[self._starts[photo] : self._starts[photo + 1]]

    def place_of(self, row: int, topic: str | None = None, among: np.ndarray | None = None) -> int | None:
        """The row's worst entry, waiting ones first."""
        places = (
            self.places_of_photo(row) if among is None else np.intersect1d(self.places_of_photo(row), among)
        )
        matching = [
            place
            for place in places[self.entries["row"][places] == row].tolist()
            if topic in (None, self.audit.topic(self.entries[place]))
        ]
        return min(matching, key=lambda place: not self.waiting[place], default=None)

    def proposals(self, row: int) -> list[Finding]:
        """The pieces that wait to become boxes of this photo, which had none."""
        places = self.places_of_photo(row)
        own = self.entries[places]
        proposed = self.waiting[places] & own["blank"] & (own["fault"] == Fault.UNBOXED)
        return [self.finding(place) for place in places[proposed]]

    def first_finding(self, row: int, *, whole_photo: bool) -> Finding | None:
        """What to ask about when a photo is opened, or one of its boxes."""
        places = self.places_of_photo(row)
        places = places[self.waiting[places] & ((self.entries["row"][places] == row) | whole_photo)]
        if len(places) and self.entries["blank"][places[0]] and (proposals := self.proposals(row)):
            return proposals[0]
        return self.finding(places[0]) if len(places) else None

    def pair_changes(self, finding: Finding) -> dict[int, Change]:
        """Its remedy, for every waiting suspect with the same given and suggested label."""
        entries = self.entries
        same = [
            entries[at]
            for at in self.places_of_photo(finding.row)
            if entries["row"][at] == finding.row
            and entries["fault"][at] in _PAIRED
            and self.finding(at).change == finding.change
        ]
        if not (same and finding.change and finding.field in ("category", "attribute")):
            return {}
        alike = self.waiting.copy()
        for name in ("fault", "target", "suggested", "blank"):
            alike &= entries[name] == same[0][name]
        rows = entries["row"][alike]
        if same[0]["fault"] == Fault.CHOICE:
            given = self.audit.guesses[int(same[0]["target"])].given
            rows = rows[given[rows] == given[finding.row]]
        return dict.fromkeys(rows.tolist(), finding.change)

    def has_judged(self, undone: Edit) -> bool:
        """True where the audit saw the edit, so that the labels now back in place have no findings."""
        row = next(iter(undone.changes), len(self.audit.dataset))
        if row >= len(self.audit.dataset):
            return False
        judged, change = Annotation.of(self.audit.dataset, row), undone.changes[row]
        deleted = change.get(DELETED) and judged.is_bare
        return (
            deleted or not self.audit.included[row] or all(judged.value(key) == change[key] for key in change)
        )

    def _stands(self, session: ReviewSession, entry: np.void) -> bool:
        """A fault between copies, or between two boxes, is also mended by a change to the other."""
        row, topic, fault = int(entry["row"]), self.audit.topic(entry), entry["fault"]
        if session.is_settled(row, topic):
            return False
        if fault == Fault.UNBOXED:
            piece, boxes = (
                self.audit.piece(entry),
                {at: own.box for at, own in session.annotations(row).items()},
            )
            marking = {each.row for each in self.audit.pieces[self.audit.dataset.photo_of[row]]}
            return all(
                box and (at in marking or box.iou(piece.box) < SAME_PIECE) for at, box in boxes.items()
            )
        if fault == Fault.DOUBLED_BOX:
            return not session.labels(int(entry["target"])).deleted
        if fault not in (Fault.LEAK, Fault.CHOICE_CONFLICT, Fault.TAG_CONFLICT):
            return True
        own = session.labels(row)
        kept = [labels for labels in map(session.labels, self.audit.copies_of(row)) if not labels.excluded]
        if fault == Fault.LEAK:
            dataset = self.audit.dataset
            listed_twice = dataset.photo_of[entry["target"]] == dataset.photo_of[row] and not own.split
            return listed_twice or any(labels.split not in ("", own.split) for labels in kept)
        return any(
            labels.value(topic) not in (None, own.value(topic)) for labels in kept if not labels.deleted
        )


def describe_hit_rate(decisions: list[bool]) -> str:
    recent = decisions[-_RECENT:]
    if len(recent) < 3:
        return ""
    if len(recent) == _RECENT and sum(recent) <= _FEW_HITS * len(recent):
        sentence = _("{hits} of the last {count} needed a fix: a good place to stop.")
    else:
        sentence = _("{hits} of the last {count} needed a fix.")
    return sentence.format(hits=sum(recent), count=len(recent))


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
