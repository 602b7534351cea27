"""The suspects that a curator works through."""

from collections.abc import Iterable

import numpy as np

from fashion_browser.curation.audit.findings import FIELD_TITLES, Finding, Kind, fields_of
from fashion_browser.curation.audit.reasons import explain
from fashion_browser.curation.audit.report import Audit
from fashion_browser.curation.edits.annotation import Change
from fashion_browser.curation.edits.session import ReviewSession

_FEW_HITS = 0.2
_RECENT = 20
_PAIRED = (Kind.CHOICE, Kind.TAG, Kind.UNLABELLED)


class SuspectQueue:
    """An audit's suspects, worst first. A place is an index into `entries`."""

    def __init__(self, audit: Audit) -> None:
        """Sorts every suspect, so make it off the UI thread; then `refresh` it."""
        self.audit = audit
        self.entries = audit.suspects
        self.waiting = np.ones(len(self.entries), bool)
        self._fields = fields_of(self.entries)
        self._by_row = np.argsort(self.entries["row"], kind="stable")
        self._starts = np.searchsorted(self.entries["row"][self._by_row], np.arange(len(audit.dataset) + 1))

    def refresh(self, session: ReviewSession, rows: Iterable[int]) -> None:
        """Call it with the rows that an edit or an undo touched."""
        for row in {copy for touched in rows for copy in (touched, *self.audit.copies_of(touched))}:
            for place in self._places_of(row):
                self.waiting[place] = self._stands(session, self.entries[place])

    def places_in(self, field: str | None) -> np.ndarray:
        if field is None:
            return np.arange(len(self.entries))
        return np.flatnonzero(self._fields == list(FIELD_TITLES).index(field))

    def waiting_by_field(self) -> dict[str, int]:
        counts = np.bincount(self._fields[self.waiting], minlength=len(FIELD_TITLES))
        return dict(zip(FIELD_TITLES, counts.tolist(), strict=True))

    def finding(self, place: int) -> Finding:
        return explain(self.audit, self.entries[place])

    def place_of(self, row: int, topic: str | None = None, among: np.ndarray | None = None) -> int | None:
        """The photo's worst suspect, waiting ones first."""
        places = self._places_of(row) if among is None else np.intersect1d(self._places_of(row), among)
        matching = [
            place for place in places.tolist() if topic in (None, self.audit.topic(self.entries[place]))
        ]
        return min(matching, key=lambda place: not self.waiting[place], default=None)

    def pair_changes(self, finding: Finding) -> dict[int, Change]:
        """Its remedy, for every waiting suspect with the same given and suggested label."""
        entries, own = self.entries, self._places_of(finding.row)
        same = [
            entries[at]
            for at in own
            if entries["kind"][at] in _PAIRED and self.finding(at).change == finding.change
        ]
        if not (same and finding.change and finding.field in ("category", "attribute")):
            return {}
        alike = self.waiting.copy()
        for name in ("kind", "target", "suggested"):
            alike &= entries[name] == same[0][name]
        rows = entries["row"][alike]
        if same[0]["kind"] == Kind.CHOICE:
            given = self.audit.guesses[int(same[0]["target"])].given
            rows = rows[given[rows] == given[finding.row]]
        return dict.fromkeys(rows.tolist(), finding.change)

    def _places_of(self, row: int) -> np.ndarray:
        return self._by_row[self._starts[row] : self._starts[row + 1]]

    def _stands(self, session: ReviewSession, entry: np.void) -> bool:
        """A fault between copies is also mended by a change to the other copy."""
        row, topic = int(entry["row"]), self.audit.topic(entry)
        if session.is_settled(row, topic):
            return False
        if entry["kind"] not in (Kind.LEAK, Kind.CHOICE_CONFLICT, Kind.TAG_CONFLICT):
            return True
        copies = {other: session.labels(other) for other in self.audit.copies_of(row)}
        kept = {other: labels for other, labels in copies.items() if not labels.excluded}
        if entry["kind"] == Kind.LEAK:
            splits = session.source.splits
            return any(splits[other] not in ("", splits[row]) for other in kept)
        own = session.labels(row).value(topic)
        return any(labels.value(topic) not in (None, own) for labels in kept.values())


def describe_hit_rate(decisions: list[bool]) -> str:
    recent = decisions[-_RECENT:]
    if len(recent) < 3:
        return ""
    rate = f"{sum(recent) or 'None'} of the last {len(recent)} needed a fix"
    stop = len(recent) == _RECENT and sum(recent) <= _FEW_HITS * len(recent)
    return f"{rate}: a good place to stop." if stop else f"{rate}."
