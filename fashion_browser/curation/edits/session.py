"""A curator's edits to one dataset. They live in the library; the dataset's own files are never written."""

import os
import threading
from collections import Counter, deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fashion_browser.curation.audit.findings import Finding
from fashion_browser.curation.edits.annotation import EXCLUDED, Change, PhotoLabels, topic_of
from fashion_browser.curation.edits.corrections import corrected, extended_schema
from fashion_browser.datasets.dataset import Dataset
from fashion_browser.errors import LibraryError
from fashion_browser.garments import LabelSchema

if TYPE_CHECKING:
    from fashion_browser.library.library import Library

_FORMAT_VERSION = 1


@dataclass(frozen=True)
class Edit:
    """One step that can be undone."""

    title: str
    changes: Mapping[int, Change]
    kept: Mapping[int, str] = field(default_factory=dict)  # By row, a topic that was found to be right.
    hit: bool | None = None  # For a decision on one suspect: whether it was really wrong.

    @property
    def rows(self) -> list[int]:
        return list({**self.changes, **self.kept})

    @property
    def topics(self) -> list[tuple[int, str]]:
        changed = [(row, topic_of(key)) for row, change in self.changes.items() for key in change]
        return [*changed, *self.kept.items()]


class ReviewSession:
    """Change it from one thread only.

    Each edit is saved before its method returns. To save elsewhere, set `request_save` to
    something that has `save` called on another thread.
    """

    def __init__(self, source: Dataset, library: "Library") -> None:
        self.source = source
        self.has_landmarks = source.has_landmarks
        self.request_save: Callable[[], object] = self.save
        self._log = library.label_log(dataset_key(source))
        self._keys = _photo_keys(source)
        self._changes: dict[int, Change] = {}  # Only where they differ from the source.
        self._settled: Counter[tuple[int, str]] = Counter()
        self._done: list[tuple[Edit, dict[int, Change]]] = []  # With the changes from before.
        self._undone: list[Edit] = []
        self._unsaved: deque[Callable[[], object]] = deque()
        self._saving = threading.Lock()
        self._schema: LabelSchema | None = None
        rows = {key: row for row, key in enumerate(self._keys)}
        for entry in self._log.entries():
            self._play(_edit_from(entry, rows))

    @property
    def schema(self) -> LabelSchema:
        """The source's, and any names that have been typed in."""
        self._schema = self._schema or extended_schema(self.source.schema, self._changes)
        return self._schema

    @property
    def changes(self) -> dict[int, Change]:
        """A snapshot, which other threads may read."""
        return dict(self._changes)

    @property
    def touched_rows(self) -> set[int]:
        """Those with an edit or a decision."""
        return {row for row, _ in self._settled}

    def labels(self, row: int) -> PhotoLabels:
        return PhotoLabels.of(self.source, row).changed(self._changes.get(row, {}))

    def is_edited(self, row: int) -> bool:
        return row in self._changes

    def is_excluded(self, row: int) -> bool:
        return EXCLUDED in self._changes.get(row, ())

    def is_settled(self, row: int, topic: str) -> bool:
        return self._settled[row, topic] > 0 or self.is_excluded(row)

    def corrected(self) -> Dataset:
        return corrected(self.source, self._changes)

    def edit(self, title: str, changes: Mapping[int, Change], finding: Finding | None = None) -> Edit:
        """`finding` is the suspect on show: an edit that settles it counts as a hit."""
        hit = None
        if finding and not self.is_settled(finding.row, finding.topic):
            change, labels = changes.get(finding.row, {}), self.labels(finding.row)
            settling = [key for key in change if topic_of(key) in (finding.topic, EXCLUDED)]
            hit = any(labels.value(key) != change[key] for key in settling) if settling else None
        return self._record(Edit(title, changes, hit=hit))

    def keep(self, finding: Finding) -> Edit:
        return self._record(Edit("Keep the label", {}, {finding.row: finding.topic}, hit=False))

    @property
    def undo_title(self) -> str | None:
        return self._done[-1][0].title if self._done else None

    @property
    def redo_title(self) -> str | None:
        return self._undone[-1].title if self._undone else None

    def undo(self) -> Edit | None:
        if not self._done:
            return None
        edit, before = self._done.pop()
        self._replace(before)
        self._settled.subtract(edit.topics)
        self._undone.append(edit)
        self._store(self._log.undo)
        return edit

    def redo(self) -> Edit | None:
        if not self._undone:
            return None
        *later, edit = self._undone
        try:
            return self._record(edit)
        finally:
            self._undone = later

    @property
    def decisions(self) -> list[bool]:
        """For each suspect decided on, oldest first, whether it was really wrong."""
        return [edit.hit for edit, _ in self._done if edit.hit is not None]

    def save(self) -> None:
        """After a failure, such as a full disk, the edits wait in order for the next call."""
        with self._saving:
            while self._unsaved:
                self._unsaved[0]()
                self._unsaved.popleft()

    def _record(self, edit: Edit) -> Edit:
        self._play(edit)
        self._undone = []
        entry = {
            "version": _FORMAT_VERSION,
            "title": edit.title,
            "changes": {self._keys[row]: dict(change) for row, change in edit.changes.items()},
            "kept": {self._keys[row]: topic for row, topic in edit.kept.items()},
            "hit": edit.hit,
        }
        self._store(partial(self._log.append, entry))
        return edit

    def _store(self, write: Callable[[], object]) -> None:
        self._unsaved.append(write)
        self.request_save()

    def _play(self, edit: Edit) -> None:
        before = {row: self._changes.get(row, {}) for row in edit.changes}
        after: dict[int, Change] = {}
        for row, change in edit.changes.items():
            original = PhotoLabels.of(self.source, row)
            after[row] = {
                key: new for key, new in {**before[row], **change}.items() if new != original.value(key)
            }
        self._replace(after)
        self._settled.update(edit.topics)
        self._done.append((edit, before))

    def _replace(self, changes: Mapping[int, Change]) -> None:
        self._schema = None
        for row, change in changes.items():
            self._changes[row] = change
            if not change:
                del self._changes[row]


def dataset_key(dataset: Dataset) -> str:
    return Path(os.path.realpath(dataset.source)).as_uri() if dataset.source else dataset.name


def _photo_keys(dataset: Dataset) -> list[str]:
    """Paths, not row numbers, so that edits stay with their photos when the source gains or loses rows."""
    root = dataset.source and (dataset.source if dataset.source.is_dir() else dataset.source.parent)
    prefix, seen, keys = f"{root.as_posix()}/" if root else "", Counter[str](), []
    for path in dataset.paths:
        name = path.as_posix().removeprefix(prefix)
        keys.append(f"{name}//{seen[name]}" if seen[name] else name)
        seen[name] += 1
    return keys


def _edit_from(entry: Mapping[str, Any], rows: Mapping[str, int]) -> Edit:
    if entry["version"] > _FORMAT_VERSION:
        raise LibraryError("This dataset was reviewed with a newer Fashion Browser; update the program.")
    changes, kept = (
        {rows[key]: value for key, value in entry[name].items() if key in rows}
        for name in ("changes", "kept")
    )
    return Edit(entry["title"], changes, kept, entry["hit"])
