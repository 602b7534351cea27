"""The user's own tags: kept apart from predictions, so that no model overwrites them."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from typing import cast

import numpy as np

from fashion_browser.datasets.dataset import Dataset
from fashion_browser.datasets.names import label_key, tidy
from fashion_browser.errors import LibraryError
from fashion_browser.garments import display_name
from fashion_browser.library.edits.history import History, Step
from fashion_browser.library.listing.photos import Photos
from fashion_browser.library.records import PhotoTag, TagKind, TagSource
from fashion_browser.library.storage.catalog import Change, State
from fashion_browser.library.storage.database import IN_LIST, Ids, chunks, integers, listed
from fashion_browser.library.storage.labels import (
    ATTRIBUTE,
    CATEGORY,
    COLOUR,
    TAG,
    Label,
    Labels,
    as_ids,
    update_shown,
    verdicts_of,
)
from fashion_browser.library.stores import Stores

LONGEST_NAME = 200

_READ_AT_ONCE = 5000
_KINDS = (CATEGORY, ATTRIBUTE, TAG)
_Verdicts = dict[int, bool]
_Edit = Callable[[_Verdicts], None]  # Changes one photo's verdicts in place.


class Tags:
    def __init__(self, stores: Stores, photos: Photos, history: History) -> None:
        self._stores, self._photos, self._history = stores, photos, history
        self._database = stores.catalog.database

    def of(self, ids: Ids) -> list[PhotoTag]:
        """What the photos show now: categories, attributes, then other tags, the commonest first."""
        shown: Counter[int] = Counter()
        own: Counter[int] = Counter()
        with self._database.reading() as connection:
            labels = Labels(connection).by_id
            for batch in map(listed, chunks(ids, _READ_AT_ONCE)):
                sql = f"SELECT group_concat(shown, ' ') FROM photos WHERE id {IN_LIST} AND shown != ''"
                every = integers(connection.execute(sql, (batch,)).fetchone()[0])
                distinct, first, photos = np.unique(every, return_index=True, return_counts=True)
                shown.update(dict(np.column_stack([distinct, photos])[first.argsort()].tolist()))
                sql = (
                    f"SELECT label, count(*) FROM user_tags WHERE present AND photo {IN_LIST} GROUP BY label"
                )
                own.update(dict(connection.execute(sql, (batch,))))
        tags = []
        for label, count in shown.items():
            kind, name = labels[label]
            sources = {"user": own[label], "file" if kind == TAG else "model": count - own[label]}
            tags += [
                PhotoTag(name, cast(TagKind, kind), cast(TagSource, source), photos)
                for source, photos in sources.items()
                if photos and kind != COLOUR
            ]
        return sorted(tags, key=lambda tag: (_KINDS.index(tag.kind), -tag.photos))

    def each(self, ids: Ids) -> Iterator[tuple[int, list[PhotoTag], list[str]]]:
        """For each photo in turn: its id, its tags, and the names that the user has removed from it."""
        for batch in chunks(np.asarray(ids, np.int64), _READ_AT_ONCE):
            with self._database.reading() as connection:
                labels, verdicts = Labels(connection).by_id, verdicts_of(connection, batch)
                sql = f"SELECT id, shown, keywords FROM photos WHERE id {IN_LIST}"
                rows = {row[0]: row[1:] for row in connection.execute(sql, (listed(batch),))}
            for photo in filter(rows.__contains__, batch.tolist()):
                (shown, keywords), own = map(as_ids, rows[photo]), verdicts[photo]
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

    def add(self, ids: Ids, name: str, kind: TagKind | None = None) -> None:
        """A name that the model has is that category or attribute, and displaces its rivals."""
        label = self._label(name, kind)
        self._edit(f"Add “{display_name(label.name)}”", ids, lambda labels: [self._adding(labels, label)])

    def remove(self, ids: Ids, name: str, kind: TagKind | None = None) -> None:
        """It stays removed, whatever a model predicts or the file says."""
        self._edit(f"Remove “{display_name(name)}”", ids, lambda labels: [self._removing(labels, name, kind)])

    def replace(self, ids: Ids, old: str, new: str) -> None:
        """As one edit. Whatever replaces a category is a category."""
        label = self._label(new, None)
        if label.kind == TAG and self._label(old, None).kind == CATEGORY:
            label = Label(CATEGORY, label.name)
        self._edit(
            f"Change “{display_name(old)}” to “{display_name(label.name)}”",
            ids,
            lambda labels: [self._removing(labels, old, None), self._adding(labels, label)],
        )

    def reset(self, ids: Ids) -> None:
        """Back to what the model predicts and the file says."""
        self._edit("Reset tags", ids, lambda labels: [dict.clear])

    def tagged_count(self) -> int:
        return len(self._tagged())

    def dataset(self) -> Dataset:
        """The photos at hand that have tags of the user's own, or keywords, with only those."""
        from fashion_browser.datasets.formats.tags import dataset_from_tags

        ids = self._tagged()
        rows = []
        for record, (_, tags, _) in zip(self._photos.records(ids), self.each(ids), strict=True):
            own = [tag for tag in tags if tag.source != "model"]
            category = next((tag.name for tag in own if tag.kind == CATEGORY), None)
            rows.append((record.path, category, [tag.name for tag in own if tag.kind != CATEGORY]))
        return dataset_from_tags("My tags", rows)

    def _tagged(self) -> np.ndarray:
        snapshot = self._stores.snapshots.current()
        own = integers(self._database.value("SELECT group_concat(photo, ' ') FROM user_tags WHERE present"))
        with_tags = snapshot.flags(own) | snapshot.showing(
            x for x in snapshot.in_use.values() if x.kind == TAG
        )
        return np.flatnonzero(with_tags & (snapshot.columns["state"] == State.PRESENT))

    def _label(self, name: str, kind: TagKind | None) -> Label:
        name, snapshot = checked_name(name, "tag"), self._stores.snapshots.current()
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
        return lambda verdicts: verdicts.update(namesakes)

    def _edit(self, title: str, ids: Ids, edits_for: Callable[[Labels], list[_Edit]]) -> None:
        def step(change: Change) -> Step | None:
            edits, verdicts = edits_for(Labels(change.connection)), verdicts_of(change.connection, ids)
            sql = f"SELECT id FROM photos WHERE id {IN_LIST}"
            changes: dict[tuple[int, int], bool | None] = {}
            for (photo,) in change.connection.execute(sql, (listed(ids),)).fetchall():
                before, after = verdicts[photo], dict(verdicts[photo])
                for edit in edits:
                    edit(after)
                changes |= {(photo, x): after.get(x) for x in before | after if before.get(x) != after.get(x)}
            return _set_verdicts(changes, change)

        self._history.do(title, step)


def checked_name(name: str, noun: str) -> str:
    name = tidy(name.encode(errors="ignore").decode().replace("\0", ""))
    if not 0 < len(name) <= LONGEST_NAME:
        raise LibraryError(f"A {noun} needs a name of 1 to {LONGEST_NAME} characters; type one.")
    return name


def _set_verdicts(changes: dict[tuple[int, int], bool | None], change: Change) -> Step | None:
    """By photo and label. None stands for no verdict."""
    if not changes:
        return None
    photos = list({photo for photo, _ in changes})
    before = verdicts_of(change.connection, photos)
    change.connection.executemany("DELETE FROM user_tags WHERE photo = ? AND label = ?", changes)
    change.connection.executemany(
        "INSERT INTO user_tags VALUES (?, ?, ?)",
        [(*key, now) for key, now in changes.items() if now is not None],
    )
    update_shown(change, Labels(change.connection), photos)
    return partial(_set_verdicts, {(photo, label): before[photo].get(label) for photo, label in changes})
