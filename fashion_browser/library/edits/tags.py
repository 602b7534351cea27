"""The user's own tags: kept apart from predictions, so that no model overwrites them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import cast

import numpy as np

from fashion_browser.datasets.dataset import Dataset
from fashion_browser.datasets.values import label_key
from fashion_browser.errors import LibraryError
from fashion_browser.library.edits.history import History, checked_name
from fashion_browser.library.edits.searches import refiltered
from fashion_browser.library.listing.photos import Photos
from fashion_browser.library.query import Filters
from fashion_browser.library.records import PhotoTag, PieceRecord, PieceRef, TagKind, TagSource
from fashion_browser.library.storage.catalog import State
from fashion_browser.library.storage.database import Connection, Ids, chunks
from fashion_browser.library.storage.labels import (
    ATTRIBUTE,
    CATEGORY,
    COLOUR,
    TAG,
    Label,
    Labels,
    verdicts_of,
)
from fashion_browser.library.storage.work import tags as tag_rows
from fashion_browser.library.storage.work.corrections import stored_piece
from fashion_browser.library.storage.work.rows import Edit, Rows, existing_photos, rows_of
from fashion_browser.library.storage.work.tags import differences, photos_with_keyword
from fashion_browser.library.stores import Stores
from fashion_browser.translation import N_, _
from fashion_browser.wording import label_text

_FILTER_FIELDS = {TAG: "tags", CATEGORY: "categories", ATTRIBUTE: "attributes"}


def renaming(
    connection: Connection, source: Label, target: Label, give: Callable[[dict[int, bool]], None]
) -> Edit:
    """`give` adds the target to a photo's verdicts."""
    labels = Labels(connection)
    old, new = labels.find(source) or 0, labels.id(target)
    judged = {key[0] for key in rows_of(connection, "user_tags", "label", [old])}
    from_files = set(photos_with_keyword(connection, old))
    if not (judged or from_files):
        raise LibraryError(
            _("No photo has “{name}” from you or from its file; check its spelling.").format(name=source.name)
        )
    edit = refiltered(connection, partial(_renamed_in, source, target))
    if old == new:  # Only its spelling changes.
        return edit | {"labels": {(old,): tuple(target)}}
    verdicts = verdicts_of(connection, list(judged | from_files))
    rows: Rows = {}
    for photo in judged | from_files:
        after = dict(verdicts[photo])
        if after.pop(old, True):
            give(after)
        else:
            after.setdefault(new, False)
        # The file goes on saying the old name, and the model may go on predicting it.
        if photo in from_files or (source.kind != TAG and not verdicts[photo][old]):
            after[old] = False
        rows |= differences(photo, verdicts[photo], after)
    edit["user_tags"] = rows
    for table in ("taught_tags", "tagged_pieces"):  # The label ends the key of both.
        own, kept = (rows_of(connection, table, "label", [label]) for label in (old, new))
        moved = {(*key[:-1], new): row for key, row in own.items() if target.kind == TAG}
        edit[table] = {**dict.fromkeys(own), **moved, **kept}
    return edit


def _renamed_in(source: Label, target: Label, filters: Filters) -> Filters:
    old_field, new_field = _FILTER_FIELDS[source.kind], _FILTER_FIELDS[target.kind]
    for taken_from, put_in in ((old_field, new_field), ("without", "without")):
        names = getattr(filters, taken_from)
        if old := {name for name in names if label_key(name) == label_key(source.name)}:
            filters = replace(filters, **{taken_from: names - old})
            filters = replace(filters, **{put_in: getattr(filters, put_in) | {target.name}})
    return filters


Pieces = Sequence[PieceRecord | None]

_KINDS = (CATEGORY, ATTRIBUTE, TAG)
_Verdicts = dict[int, bool]
_Edit = Callable[[_Verdicts], None]  # Changes one photo's verdicts in place.


class Tags:
    def __init__(self, stores: Stores, photos: Photos, history: History) -> None:
        self._stores, self._photos, self._history = stores, photos, history
        self._database = stores.catalog.database

    def of(self, ids: Ids) -> list[PhotoTag]:
        """What the photos show now: categories, attributes, then other tags, the commonest first."""
        with self._database.reading() as connection:
            labels = Labels(connection).by_id
            shown, own, guessed = tag_rows.label_counts(connection, ids)
        tags = []
        for label, count in shown.items():
            kind, name = labels[label]
            predicted = guessed[label] if kind == TAG else count - own[label]
            sources = {"user": own[label], "file": count - own[label] - predicted, "model": predicted}
            tags += [
                PhotoTag(name, cast(TagKind, kind), cast(TagSource, source), photos)
                for source, photos in sources.items()
                if photos and kind != COLOUR
            ]
        return sorted(tags, key=lambda tag: (_KINDS.index(tag.kind), -tag.photos))

    def each(self, ids: Ids) -> Iterator[tuple[int, list[PhotoTag], list[str]]]:
        """For each photo in turn: its id, its tags, and the names that the user has removed from it."""
        for batch in chunks(np.asarray(ids, np.int64), tag_rows.READ_AT_ONCE):
            with self._database.reading() as connection:
                labels, verdicts = Labels(connection).by_id, verdicts_of(connection, batch)
                rows = tag_rows.shown_and_keywords(connection, batch)
            for photo in filter(rows.__contains__, batch.tolist()):
                (shown, keywords), own = rows[photo], verdicts[photo]
                tags = []
                for label in shown:
                    kind, name = labels[label]
                    source: TagSource = "user" if label in own else "file" if label in keywords else "model"
                    if kind != COLOUR:
                        tags.append(PhotoTag(name, cast(TagKind, kind), source))
                yield photo, tags, [labels[label].name for label, present in own.items() if not present]

    def names(self) -> list[str]:
        """For completion: the tags in use, and all that the model knows."""
        snapshot = self._stores.snapshots.current()
        used = [name for kind, name in snapshot.in_use.values() if kind != COLOUR]
        known = [name for name in snapshot.schema.attributes if snapshot.schema.is_tag(name, None)]
        return sorted({*used, *snapshot.schema.categories, *known}, key=label_key)

    def add(self, ids: Ids, name: str, kind: TagKind | None = None, pieces: Pieces = ()) -> None:
        """A name that the model has is that category or attribute, and displaces its rivals.

        `pieces` are those that the person meant, should the tag be taught.
        """
        label = self.label(name, kind)
        title = _("Add “{name}”").format(name=label_text(label.name))
        self._judge(title, label, dict.fromkeys(map(int, ids), True), pieces)

    def answer(self, name: str, answers: dict[int, bool], pieces: Pieces = ()) -> None:
        """Adds it to some photos and removes it from others, as one edit."""
        label = self.label(name)
        self._judge(_("Answers on “{name}”").format(name=label_text(label.name)), label, answers, pieces)

    def remove(self, ids: Ids, name: str, kind: TagKind | None = None) -> None:
        """It stays removed, whatever a model predicts or the file says."""
        title = _("Remove “{name}”").format(name=label_text(name))
        self._edit(title, ids, lambda labels: [self._removing(labels, name, kind)])

    def replace(self, ids: Ids, old: str, new: str) -> None:
        """As one edit. Whatever replaces a category is a category."""
        label = self.label(new)
        if label.kind == TAG and self.label(old).kind == CATEGORY:
            label = Label(CATEGORY, label.name)
        self._edit(
            _("Change “{old}” to “{new}”").format(old=label_text(old), new=label_text(label.name)),
            ids,
            lambda labels: [self._removing(labels, old, None), self._adding(labels, label)],
        )

    def reset(self, ids: Ids) -> None:
        """Back to what the model predicts and the file says."""
        self._edit(_("Reset tags"), ids, lambda labels: [dict.clear])

    def rename(self, old: str, new: str) -> int:
        """Wherever a person or a file gave it; another tag's name merges the two. Counts its photos."""
        source, target = self.label(old), self.label(new)
        if target == source or target.kind == TAG:
            target = Label(source.kind if source.kind == CATEGORY else TAG, checked_name(new))
        self._history.edit(
            _("Rename “{old}” to “{new}”").format(old=label_text(source.name), new=label_text(target.name)),
            lambda connection: renaming(connection, source, target, self._adding(Labels(connection), target)),
        )
        snapshot = self._stores.snapshots.current()
        return int(np.count_nonzero(snapshot.showing([target]) & snapshot.listed))

    def tagged_count(self) -> int:
        return len(self._tagged())

    def dataset(self) -> Dataset:
        """The photos at hand that have tags of the user's own, or keywords, with only those."""
        from fashion_browser.datasets.reading.builder import dataset_from_tags

        ids = self._tagged()
        rows = []
        for record, (_photo, tags, _removed) in zip(self._photos.records(ids), self.each(ids), strict=True):
            own = [tag for tag in tags if tag.source != "model"]
            category = next((tag.name for tag in own if tag.kind == CATEGORY), None)
            rows.append((record.path, category, [tag.name for tag in own if tag.kind != CATEGORY]))
        return dataset_from_tags(N_("My tags"), rows)

    def _tagged(self) -> np.ndarray:
        snapshot = self._stores.snapshots.current()
        with self._database.connection() as connection:
            own = tag_rows.tagged_photos(connection)
        return np.flatnonzero(snapshot.flags(own) & (snapshot.columns["state"] == State.PRESENT))

    def label(self, name: str, kind: TagKind | None = None) -> Label:
        """What the name means, however it is spelt."""
        name, snapshot = checked_name(name), self._stores.snapshots.current()
        for label in (
            *(Label(CATEGORY, known) for known in snapshot.schema.categories),
            *(Label(ATTRIBUTE, known) for known in snapshot.schema.attributes),
            *(label for label in snapshot.in_use.values() if label.kind != COLOUR),
        ):
            if kind in (None, label.kind) and label_key(label.name) == label_key(name):
                return label
        return Label(kind or TAG, name)

    def _adding(self, labels: Labels, label: Label) -> _Edit:
        added = labels.id(label)
        groups = self._stores.snapshots.schema.groups if label.kind == ATTRIBUTE else ()
        values = [
            value
            for group in groups
            if group.exclusive and label.name in group.values
            for value in group.values
        ]
        rivals = dict.fromkeys((labels.id(Label(ATTRIBUTE, value)) for value in values), False)

        def edit(verdicts: _Verdicts) -> None:
            if label.kind == CATEGORY:
                verdicts.update({other: False for other in verdicts if labels.by_id[other].kind == CATEGORY})
            verdicts.update(rivals)
            verdicts[added] = True

        return edit

    def _removing(self, labels: Labels, name: str, kind: TagKind | None) -> _Edit:
        namesakes = {
            number: False
            for number, label in labels.by_id.items()
            if label.kind in ([kind] if kind else _KINDS) and label_key(label.name) == label_key(name)
        }
        # Even with no such tag yet, it is an answer to teach from.
        namesakes = namesakes or {labels.id(Label(kind or TAG, checked_name(name))): False}
        return lambda verdicts: verdicts.update(namesakes)

    def _edit(self, title: str, ids: Ids, edits_for: Callable[[Labels], list[_Edit]]) -> None:
        def plan(connection: Connection) -> Edit:
            return {"user_tags": _edited(connection, ids, *edits_for(Labels(connection)))}

        self._history.edit(title, plan, ids)

    def _judge(self, title: str, label: Label, answers: dict[int, bool], pieces: Pieces) -> None:
        def plan(connection: Connection) -> Edit:
            labels = Labels(connection)
            yes, no = ([photo for photo in answers if answers[photo] == side] for side in (True, False))
            rows = _edited(connection, yes, self._adding(labels, label))
            rows |= _edited(connection, no, self._removing(labels, label.name, cast(TagKind, label.kind)))
            meant: Rows = {
                (piece.photo, labels.id(label)): (stored_piece(PieceRef(piece.kind, piece.box)),)
                for piece in pieces
                if piece and label.kind == TAG
            }
            return {"user_tags": rows, "tagged_pieces": meant}

        self._history.edit(title, plan, list(answers))


def _edited(connection: Connection, ids: Ids, *edits: _Edit) -> Rows:
    verdicts = verdicts_of(connection, ids)
    rows: Rows = {}
    for photo in existing_photos(connection, ids):
        after = dict(verdicts[photo])
        for edit in edits:
            edit(after)
        rows |= tag_rows.differences(photo, verdicts[photo], after)
    return rows
