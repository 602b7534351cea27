"""Edits as the library stores them. An entry is JSON:

    {"version": 2, "hit": true, false or null, "targets": [TARGET, ...]}

A target has "photo", and "change" or "kept". It has "annotation" for one of the source's, "added" (an id)
for one that a review made, and neither where it is about the whole photo.
"""

from collections.abc import Iterable, Iterator
from typing import Any
from uuid import uuid4

from fashion_browser.curation.edits.annotation import BOX, is_about_photo
from fashion_browser.curation.edits.edit import Edit
from fashion_browser.curation.edits.references import AnnotationReference, PhotoReference, References
from fashion_browser.datasets.dataset import Dataset
from fashion_browser.garments import Box
from fashion_browser.library.edits.label_log import Entry

VERSION = 2
Target = dict[str, Any]


class Entries:
    """Turns edits into entries and back. Added annotations get rows after the source's."""

    def __init__(self, source: Dataset, references: References) -> None:
        self._source, self._references = source, references
        self.added: list[int] = []  # For each such row, one of the source's on the same photo.
        self.added_to: dict[int, list[int]] = {}  # Those rows, by photo.
        self._ids: list[str] = []
        self._rows: dict[tuple[int, str], int] = {}  # By photo and id.
        self._last_boxes: dict[str, Any] = {}
        self.unplaced = 0  # Targets that name what the dataset doesn't have.

    def photo_of(self, row: int) -> int:
        count = len(self._source)
        return int(self._source.photo_of[row if row < count else self.added[row - count]])

    def new_row(self, photo: int, id: str = "") -> int:
        row = len(self._source) + len(self.added)
        self._ids.append(id or uuid4().hex)
        self.added.append(int(self._source.photo_rows[photo][0]))
        self.added_to.setdefault(photo, []).append(row)
        return row

    def entry(self, edit: Edit) -> Entry:
        return {"version": VERSION, "hit": edit.hit, "targets": list(self._targets(edit))}

    def survey(self, entries: Iterable[Entry]) -> None:
        """Call it before `edit`: the source may by now be an export, which has the added boxes already."""
        targets = (target for entry in entries for target in entry.get("targets", ()) if "added" in target)
        self._last_boxes = {t["added"]: t["change"][BOX] for t in targets if BOX in t.get("change", ())}

    def edit(self, entry: Entry) -> Edit:
        changes: dict[int, dict[str, Any]] = {}
        kept = {}
        for target in entry["targets"]:
            if (row := self._row(target)) is None:
                self.unplaced += "change" in target
            elif "change" in target:
                changes.setdefault(row, {}).update(target["change"])
            else:
                kept[row] = target["kept"]
        return Edit(changes, kept, entry["hit"])

    def _targets(self, edit: Edit) -> Iterator[Target]:
        for row, change in edit.changes.items():
            for whole in (False, True):
                if part := {key: value for key, value in change.items() if is_about_photo(key) == whole}:
                    yield self._reference(row, whole) | {"change": part}
        for row, topic in edit.kept.items():
            yield self._reference(row, is_about_photo(topic)) | {"kept": topic}

    def _reference(self, row: int, whole: bool) -> Target:
        target: Target = {"photo": self._references.to_photo(self.photo_of(row))._asdict()}
        if whole:
            return target
        if row >= len(self._source):
            return target | {"added": self._ids[row - len(self._source)]}
        return target | {"annotation": self._references.to_annotation(row)._asdict()}

    def _row(self, target: Target) -> int | None:
        if (photo := self._references.photo(PhotoReference(**target["photo"]))) is None:
            return None
        if "annotation" in target:
            return self._references.annotation(photo, AnnotationReference(**target["annotation"]))
        if (id := target.get("added")) is None:
            return int(self._source.photo_rows[photo][0])
        if (photo, id) not in self._rows:
            box = self._last_boxes.get(id)
            exported = box and self._references.with_box(photo, Box(*box))
            self._rows[photo, id] = exported[0] if exported else self.new_row(photo, id)
        return self._rows[photo, id]
