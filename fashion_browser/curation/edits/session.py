"""A curator's edits to one dataset, with undo and export. The dataset's files are never written."""

import threading
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

from fashion_browser.curation.edits.changes import (
    BOX,
    CATEGORY,
    DELETED,
    EXCLUDED,
    MODEL_LABELLED,
    OUTLINE,
    PHOTO_KEYS,
    SPLIT,
    Annotation,
    Change,
    DatasetEdits,
    Edit,
    Topic,
    is_about_photo,
    names_in,
    relabels,
    split_key,
    topic_of,
)
from fashion_browser.curation.edits.saved import SavedEdits
from fashion_browser.datasets.dataset import Dataset
from fashion_browser.datasets.export import write_dataset
from fashion_browser.datasets.values import format_number
from fashion_browser.garments import LabelSchema, Visibility
from fashion_browser.library.library import Library
from fashion_browser.progress import Progress, no_progress
from fashion_browser.tables import write_table


class ReviewSession:
    """The edits to one dataset. A row is one annotation, and added ones follow the source's.

    Change it from one thread at a time. Each edit is saved before its method returns, unless `request_save`
    is replaced by a function that has `save` called on another thread.
    """

    def __init__(self, source: Dataset, library: Library) -> None:
        self.source = source
        self.has_landmarks, self._had_several_boxes = source.has_landmarks, source.has_several_boxes
        self.request_save: Callable[[], object] = self.save
        self._saved = SavedEdits(source, library)
        self._codec, self.remember_pictures = self._saved.codec, self._saved.remember_pictures
        self._changes: dict[int, Change] = {}  # Only where they differ from the source.
        # These two are kept up as it goes, so that a key press costs the same after 300,000 changes.
        self._names: Counter[tuple[str, Any]] = Counter()
        self.relabelled_count = 0
        self._history: dict[int, list[Edit]] = defaultdict(list)  # By row.
        self._settled: Counter[Topic] = Counter()
        self._done: list[Edit] = []
        self._undoable: list[Edit] = []  # Not those of another window that is still open.
        self._undone: list[Edit] = []
        self._unsaved: deque[Callable[[], object]] = deque()
        self._saving = threading.Lock()
        for edit, undoable in self._saved.load():
            self._apply(edit)
            self._undoable += [edit] * undoable
        self.edits = self._snapshot()  # Replaced with each edit, so other threads may read it.
        self.unplaced = self._codec.unplaced  # Stored changes to photos or boxes that aren't here.

    @property
    def schema(self) -> LabelSchema:
        return self.edits.schema

    @property
    def changes(self) -> Mapping[int, Change]:
        return self.edits.changes

    @property
    def by_box(self) -> bool:
        """True where a photo can have several annotations, so that each is shown as a box."""
        return self._had_several_boxes or bool(self._codec.added)

    @property
    def touched_rows(self) -> set[int]:
        """The rows with a decision, or an edit other than a split."""
        return {row for row, _ in self._settled}

    @property
    def decided_count(self) -> int:
        return len(self._settled)

    @property
    def decisions(self) -> list[bool]:
        """For each suspect decided on, oldest first, whether it was really wrong."""
        return [edit.hit for edit in self._done if edit.hit is not None]

    def first_row(self, row: int) -> int:
        """Returns the row that stands for this row's photo."""
        return self._source_rows(row)[0]

    def path(self, row: int) -> Path:
        return self.source.paths[self.first_row(row)]

    def labels(self, row: int) -> Annotation:
        first = self.first_row(row)
        photo = {key: self._changes.get(first, {}).get(key, self._original(first, key)) for key in PHOTO_KEYS}
        return Annotation.of(self.source, row).changed({**self._changes.get(row, {}), **photo})

    def annotations(self, row: int) -> dict[int, Annotation]:
        """Returns all annotations of this row's photo, by row."""
        siblings = {sibling: self.labels(sibling) for sibling in self._rows_of(row)}
        return {key: labels for key, labels in siblings.items() if not (labels.deleted or labels.is_bare)}

    def is_relabelled(self, row: int, *, whole_photo: bool) -> bool:
        rows = self._rows_of(row) if whole_photo else [row]
        return any(relabels(self._changes.get(sibling, {})) for sibling in rows)

    def is_excluded(self, row: int) -> bool:
        return EXCLUDED in self._changes.get(self.first_row(row), ())

    def is_settled(self, row: int, topic: str) -> bool:
        """Returns whether a topic was edited or kept, or its annotation or photo was removed."""
        deleted = self._changes.get(row, {}).get(DELETED, row >= len(self.source))
        gone = self.is_excluded(row) or (deleted and not is_about_photo(topic))
        return gone or self._settled[self._row_for(row, topic), topic] > 0

    def edit(self, changes: Mapping[int, Change], suspect: Topic | None = None) -> Edit:
        """Applies changes, by row. Changing what `suspect` is about counts as a hit for the audit."""
        placed: dict[int, dict[str, Any]] = defaultdict(dict)
        for row, change in changes.items():
            for key, value in change.items():
                placed[self._row_for(row, key)][key] = value
        hit = None
        if suspect and not self.is_settled(*suspect):
            (row, topic), labels = suspect, self.labels(suspect[0])
            change = changes.get(row, {})
            settling = [key for key in change if topic_of(key) in (topic, EXCLUDED, DELETED)]
            hit = any(labels.value(key) != change[key] for key in settling) if settling else None
        return self._record(Edit(dict(placed), hit=hit))

    def add(self, annotations: Mapping[int, Sequence[Change]], *, hit: bool | None = None) -> Edit:
        """Adds annotations, keyed by any row of their photo. The edit's `rows` are the new ones."""
        changes = {
            new: {**change, DELETED: False}
            for row, wanted in annotations.items()
            for change, new in zip(wanted, self._free_rows(row), strict=False)
        }
        return self._record(Edit(changes, hit=hit))

    def keep(self, suspect: Topic, *, hit: bool | None = False) -> Edit:
        """Records that a label is right as it is. A `hit` of None leaves it out of `decisions`."""
        return self._record(Edit({}, {self._row_for(*suspect): suspect[1]}, hit))

    @property
    def next_undo(self) -> Edit | None:
        return self._undoable[-1] if self._undoable else None

    @property
    def next_redo(self) -> Edit | None:
        return self._undone[-1] if self._undone else None

    def undo(self) -> Edit | None:
        if not self._undoable:
            return None
        edit = self._undoable.pop()
        self._done.remove(edit)
        self._settled.subtract(edit.topics)
        for row in edit.changes:
            self._history[row].remove(edit)
            self._merge(row)
        self._undone.append(edit)
        self._store(partial(self._saved.withdraw, edit))
        return edit

    def redo(self) -> Edit | None:
        return self._record(self._undone[-1], self._undone[:-1]) if self._undone else None

    def save(self) -> None:
        """Writes the unsaved edits. After a failure, such as a full disk, they wait for the next call."""
        with self._saving:
            while self._unsaved:
                self._unsaved[0]()
                self._unsaved.popleft()

    def _row_for(self, row: int, key_or_topic: str) -> int:
        return self.first_row(row) if is_about_photo(key_or_topic) else row

    def _rows_of(self, row: int) -> list[int]:
        return [*self._source_rows(row), *self._codec.added_to.get(self._codec.photo_of(row), ())]

    def _source_rows(self, row: int) -> list[int]:
        return self.source.photo_rows[self._codec.photo_of(row)].tolist()

    def _free_rows(self, row: int) -> Iterator[int]:
        """Yields rows for new annotations. A bare row comes first, since it has a sheet's other columns."""
        first = self.first_row(row)
        if self.labels(first).is_bare and len(self._source_rows(row)) == 1:
            yield first
        while True:
            yield self._codec.new_row(self._codec.photo_of(row))

    def _record(self, edit: Edit, still_undone: Sequence[Edit] = ()) -> Edit:
        self._apply(edit)
        self._undoable.append(edit)
        self._undone = list(still_undone)
        self._store(partial(self._saved.save, edit))
        return edit

    def _snapshot(self) -> DatasetEdits:
        return DatasetEdits(self.source, dict(self._changes), tuple(self._codec.added), tuple(+self._names))

    def _store(self, write: Callable[[], object]) -> None:
        self.edits = self._snapshot()
        self._unsaved.append(write)
        self.request_save()

    def _apply(self, edit: Edit) -> None:
        for row in edit.changes:
            self._history[row].append(edit)
            self._merge(row)
        self._settled.update(edit.topics)
        self._done.append(edit)

    def _merge(self, row: int) -> None:
        """Combines a row's edits into its one change, without the values that the source has anyway."""
        latest = {key: value for edit in self._history[row] for key, value in edit.changes[row].items()}
        change = {key: new for key, new in latest.items() if new != self._original(row, key)}
        before = self._changes.pop(row, {})
        if change:
            self._changes[row] = change
        self._names.subtract(names_in(before))
        self._names.update(names_in(change))
        self.relabelled_count += relabels(change) - relabels(before)

    def _original(self, row: int, key: str) -> Any:
        if key == SPLIT:  # A sheet may give one photo's rows different splits, and then any is a change.
            splits = {self.source.splits[sibling] for sibling in self._source_rows(row)}
            return splits.pop() if len(splits) == 1 else ""
        return False if key == EXCLUDED else Annotation.of(self.source, row).value(key)


_HEADINGS = ("changed photo", "what", "before", "after", "annotation")


@dataclass(frozen=True)
class ReviewExport:
    dataset: Path
    change_list: Path
    changes: int
    remarks: tuple[str, ...]  # What the format can't hold, and what is kept beside it, in sentences.


def export_review(
    edits: DatasetEdits, format: str, out: Path, progress: Progress = no_progress
) -> ReviewExport:
    """Writes the corrected dataset, and beside it the list of changes."""
    written = write_dataset(edits.corrected(), format, out, progress=progress)
    lines = list(_change_lines(edits))
    # Beside the dataset and never in it, where it would be taken for a sheet of labels.
    names = (f"{out.stem} changes{f' {number}' * (number > 1)}.csv" for number in count(1))
    change_list = next(path for path in map(out.with_name, names) if not path.exists())
    write_table(change_list, [_HEADINGS, *lines])
    return ReviewExport(written.path, change_list, len(lines), (*written.losses, *written.notes))


def _change_lines(edits: DatasetEdits) -> Iterator[tuple[str, ...]]:
    edited = edits.dataset
    for row in sorted(edits.changes, key=lambda row: (edited.photo_of[row], row)):
        change = edits.changes[row]
        path, before = str(edited.paths[row]), Annotation.of(edits.source, row)
        if edits.excluded[row]:
            yield from [(path, "photo", "included", "excluded", "")] * (EXCLUDED in change)
            continue
        if DELETED in change:
            yield path, "annotation", _summary(before), _summary(Annotation.of(edited, row)), edited.ids[row]
        for key, value in change.items():
            summarised = key == DELETED or (DELETED in change and key in (CATEGORY, BOX))
            if key in PHOTO_KEYS or not (summarised or edits.deleted[row]):
                what, group, _ = split_key(key)
                id = "" if key in PHOTO_KEYS else edited.ids[row]
                yield path, group or what, _in_words(key, before.value(key)), _in_words(key, value), id


def _summary(annotation: Annotation) -> str:
    return ": ".join(filter(None, (annotation.category, _in_words(BOX, annotation.box))))


def _in_words(key: str, value: Any) -> str:
    what, _, tag = split_key(key)
    if what == MODEL_LABELLED:
        return "yes" if value else "no"
    if not value:
        return ""
    if what == OUTLINE:
        return "a mask" if isinstance(value, dict) else f"{sum(map(len, value)) // 2} corners"
    if what == "landmark":
        return f"{format_number(value[0])}, {format_number(value[1])}, {Visibility(value[2]).name.lower()}"
    return ", ".join(map(format_number, value)) if what == BOX else tag or value
