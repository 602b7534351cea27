"""A person's labels on photos and pieces. They are kept apart from predictions, so no model undoes them."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import cast

import numpy as np

from fashion_browser.datasets.dataset import Dataset
from fashion_browser.datasets.values import label_key
from fashion_browser.errors import LibraryError
from fashion_browser.library.edits.corrections import label_rows, shown_pieces, take_verdicts
from fashion_browser.library.edits.history import History, checked_name
from fashion_browser.library.edits.searches import refiltered
from fashion_browser.library.listing.filtering import FILTER_FIELDS
from fashion_browser.library.listing.photos import Photos
from fashion_browser.library.query import Filters
from fashion_browser.library.records import PhotoTag, PieceRecord, TagKind, TagSource
from fashion_browser.library.storage import meanings
from fashion_browser.library.storage.catalog import State
from fashion_browser.library.storage.database import Connection, Ids, chunks
from fashion_browser.library.storage.labels import (
    ATTRIBUTE,
    CATEGORY,
    COLOUR,
    FROM_FILE,
    FROM_USER,
    SCORE_BASE,
    TAG,
    Label,
    LabelIds,
    Labels,
    Verdicts,
    by_key,
    labels_of,
    photos_with_keyword,
    verdicts_of,
)
from fashion_browser.library.storage.listing_rows import whole_labels
from fashion_browser.library.storage.metadata_rows import parent_tags
from fashion_browser.library.storage.regions import (
    Role,
    piece_verdicts_of,
    shown_regions,
    stored_piece,
)
from fashion_browser.library.storage.verdicts import find_piece, match_pieces, owner, ruled_out_by
from fashion_browser.library.storage.work_rows import Edit, Rows, existing_photos, rows_of
from fashion_browser.library.stores import Stores
from fashion_browser.translation import N_, _
from fashion_browser.wording import label_text

# What labels are read from or put on: photos by their ids, or pieces.
Subjects = Ids | Sequence[int | PieceRecord]

_KINDS = (CATEGORY, ATTRIBUTE, TAG)
_SOURCES: dict[int, TagSource] = {FROM_USER: "user", FROM_FILE: "file"}
_READ_AT_ONCE = 2000
_RETAGGED_AT_AN_EDIT = 20  # Indexing sees to any more.


class Tags:
    """Wherever it takes `ids`, a `PieceRecord` may stand among them.

    A category or attribute then concerns just that piece. Any other tag is always about the photo.
    `analyse` is given each edited photo, to retag a piece whose category has changed its kind.
    """

    def __init__(
        self, stores: Stores, photos: Photos, history: History, analyse: Callable[[Ids], None]
    ) -> None:
        self._snapshots, self._photos, self._history = stores.snapshots, photos, history
        self._database, self._analyse = stores.catalog.database, analyse

    def of(self, ids: Subjects) -> list[PhotoTag]:
        """Returns what is shown now: categories, attributes, then other tags, the commonest first."""
        photos, pieces = _split(ids)
        codes = Counter[int]()
        with self._database.reading() as connection:
            labels = Labels(connection)
            for batch in whole_labels(connection, photos):
                distinct, first, counts = np.unique(batch, return_index=True, return_counts=True)
                codes.update(dict(np.column_stack([distinct, counts])[first.argsort()].tolist()))
            regions = shown_regions(connection, labels, [piece.photo for piece in pieces])
        for piece in pieces:
            shown = regions[piece.photo][1:]
            if (position := find_piece([region.ref for region in shown], piece.ref)) is not None:
                codes.update(labels.encode(shown[position].labels))
        return sorted(_as_tags(codes, labels), key=lambda tag: (_KINDS.index(tag.kind), -tag.photos))

    def each(self, ids: Ids) -> Iterator[tuple[int, list[PhotoTag], list[str]]]:
        """Yields each photo's id, its tags, and the names that the user has removed from it."""
        for batch in chunks(np.asarray(ids, np.int64), _READ_AT_ONCE):
            with self._database.reading() as connection:
                labels, verdicts = Labels(connection), verdicts_of(connection, batch)
                regions = shown_regions(connection, labels, batch)
                known = set(existing_photos(connection, batch))
            for photo in filter(known.__contains__, batch.tolist()):
                codes = Counter(code for whole in regions[photo][:1] for code in labels.encode(whole.labels))
                removed = [labels.by_id[label].name for label, kept in verdicts[photo].items() if not kept]
                yield photo, _as_tags(codes, labels), removed

    def names(self) -> list[str]:
        """Returns the names to offer as a person types: those in use, and all that the model knows."""
        snapshot = self._snapshots.current()
        used = [name for kind, name in snapshot.in_use.values() if kind != COLOUR]
        known = [name for name in snapshot.schema.attributes if snapshot.schema.is_tag(name, None)]
        return sorted({*used, *snapshot.schema.categories, *known}, key=label_key)

    def label(self, name: str, kind: TagKind | None = None) -> Label:
        """Returns the label that a name means, in any spelling or language. An unknown name is a new tag.

        A taught tag comes before a model's label of that name, and any of a person's before a mere synonym.
        """
        name, of_model = checked_name(name), labels_of(self._snapshots.schema)
        kinds, taught = [kind] if kind else _KINDS, dict(self._database.rows("SELECT * FROM taught_tags"))
        known = by_key([label for label in reversed(of_model) if label.kind in kinds])

        def meant(used: dict[int, Label], given: Iterable[int]) -> Label:
            first, last = [used[x] for x in given], [used[x] for x in given if x in taught]
            found = meanings.meant(name, by_key(first[::-1]) | known | by_key(last))
            return found or next(iter(used.values()), Label(kind or TAG, name))

        with self._database.reading() as connection:
            stored = {
                x: label for x, label in _spelt_like(Labels(connection), name).items() if label.kind in kinds
            }
        # Seldom does it matter which are in use, and finding out takes longer in a larger library.
        if len(stored) < 2 and (unused := meant({}, ())) == meant(stored, ()) == meant(stored, stored):
            return unused
        regions = self._snapshots.current().regions
        used = {x: label for x, label in self._in_use(name).items() if label.kind in kinds}
        return meant(used, [x for x in used if (regions.with_label(x).scores != FROM_FILE).any()])

    def own(self, name: str) -> Label:
        """Does as `label`, but prefers a tag or keyword in use to a model's label of the same name."""
        return next((x for x in self._in_use(name).values() if x.kind == TAG), None) or self.label(name)

    def add(
        self, ids: Subjects, name: str, kind: TagKind | None = None, pieces: Iterable[PieceRecord | None] = ()
    ) -> None:
        """Adds a label, in place of its rivals. A category of another kind changes its piece's kind too.

        `pieces` are those that the person meant, should the tag be taught.
        """
        label = self.label(name, kind)

        def plan(connection: Connection, labels: Labels) -> Edit:
            edit = _judged(connection, labels, ids, [self._adding(labels, label)])
            return edit | _piece_links(labels, label, [*pieces, *_split(ids)[1]])

        self._edit(_("Add “{name}”").format(name=label_text(label.name)), ids, plan)

    def answer(self, name: str, answers: dict[int, bool], pieces: Iterable[PieceRecord | None] = ()) -> None:
        """Adds a label to some photos and removes it from others, as one edit."""
        label = self.own(name)

        def plan(connection: Connection, labels: Labels) -> Edit:
            yes, no = ([photo for photo in answers if answers[photo] == side] for side in (True, False))
            added = _judged(connection, labels, yes, [self._adding(labels, label)])
            removed = _judged(connection, labels, no, [{labels.id(label): False}])
            edit = {table: added[table] | removed[table] for table in added}
            return edit | _piece_links(labels, label, pieces)

        self._edit(_("Answers on “{name}”").format(name=label_text(label.name)), list(answers), plan)

    def remove(self, ids: Subjects, name: str, kind: TagKind | None = None) -> None:
        """Removes a label and its narrower ones for good, whatever a model predicts or the file says."""
        label = self.label(name, kind)

        def plan(connection: Connection, labels: Labels) -> Edit:
            return _judged(connection, labels, ids, [_removing(labels, label, name, kind)])

        self._edit(_("Remove “{name}”").format(name=label_text(label.name)), ids, plan)

    def replace(self, ids: Subjects, old: str, new: str) -> None:
        """Removes one label and adds another, as one edit. Whatever replaces a category is a category."""
        wrong, label = self.label(old), self.label(new)
        if label.kind == TAG and wrong.kind == CATEGORY:
            label = Label(CATEGORY, label.name)

        def plan(connection: Connection, labels: Labels) -> Edit:
            steps = [_removing(labels, wrong, old), self._adding(labels, label)]
            return _judged(connection, labels, ids, steps)

        title = _("Change “{old}” to “{new}”").format(old=label_text(old), new=label_text(label.name))
        self._edit(title, ids, plan)

    def reset(self, ids: Subjects) -> None:
        """Goes back to what the model predicts and the file says."""
        photos, pieces = _split(ids)

        def plan(connection: Connection, _labels: Labels) -> Edit:
            edit: Edit = {
                table: dict.fromkeys(rows_of(connection, table, "photo", photos))
                for table in ("user_tags", "piece_labels")
            }
            for piece in pieces:
                edit["piece_labels"] |= take_verdicts(connection, piece.photo, piece.ref)[1]
            return edit

        self._edit(_("Reset tags"), ids, plan)

    def rename(self, old: str, new: str) -> int:
        """Renames a label wherever a person or a file gave it, and returns how many photos then have it.

        Giving it another label's name merges the two.
        """
        source, target = self.own(old), self.label(new)
        if target == source or target.kind == TAG:
            target = Label(source.kind if source.kind == CATEGORY else TAG, checked_name(new))
        old, new = label_text(source.name), label_text(target.name)
        title = _("Rename “{old}” to “{new}”").format(old=old, new=new)
        self._history.edit(title, partial(self._renaming, source, target))
        snapshot = self._snapshots.current()
        tagged = snapshot.photos_showing([snapshot.labels.find(target)])
        return int(np.count_nonzero(tagged & snapshot.listed))

    def tagged_count(self) -> int:
        return len(self._tagged_photos())

    def dataset(self) -> Dataset:
        """Returns the photos at hand that have the user's labels or keywords, with only those labels."""
        from fashion_browser.datasets.reading.builder import dataset_from_tags

        ids, rows = self._tagged_photos(), []
        with self._database.connection() as connection:
            parents = parent_tags(connection, ids)  # They only file the keywords, and are no classes.
        for record, (_photo, tags, _removed) in zip(self._photos.records(ids), self.each(ids), strict=True):
            keywords = [x for x in tags if x.source == "file" and label_key(x.name) not in parents[record.id]]
            given = [tag for tag in tags if tag.source == "user" or tag in keywords]
            category = next((tag.name for tag in given if tag.kind == CATEGORY), None)
            rows.append((record.path, category, [tag.name for tag in given if tag.kind != CATEGORY]))
        return dataset_from_tags(N_("My tags"), rows)

    def _tagged_photos(self) -> np.ndarray:
        snapshot = self._snapshots.current()
        given = np.zeros(len(snapshot.regions), bool)
        for ids, scores in snapshot.regions.postings.values():
            given[ids[scores >= FROM_FILE]] = True
        present = snapshot.photos["state"] == State.PRESENT
        return np.flatnonzero(snapshot.photos_with(given & snapshot.wholes) & present)

    def _edit(self, title: str, ids: Subjects, plan: Callable[[Connection, Labels], Edit]) -> None:
        photos, pieces = _split(ids)
        photos += [piece.photo for piece in pieces]
        self._history.edit(title, lambda connection: plan(connection, Labels(connection)), photos)
        self._analyse(photos[:_RETAGGED_AT_AN_EDIT])

    def _in_use(self, name: str) -> dict[int, Label]:
        """Returns the labels in use that are spelt like this, by id."""
        snapshot = self._snapshots.current()
        return {x: label for x, label in _spelt_like(snapshot.labels, name).items() if x in snapshot.in_use}

    def _adding(self, labels: Labels, label: Label) -> Verdicts:
        """The vocabulary's rivals need no verdicts, unlike the other values of a user's one-of-N group."""
        groups = self._snapshots.schema.groups if label.kind == ATTRIBUTE else ()
        others = [
            labels.id(Label(ATTRIBUTE, value))
            for group in groups
            if group.exclusive and label.name in group.values
            for value in group.values
            if value not in meanings.rivals(label.name)
        ]
        return dict.fromkeys(others, False) | {labels.id(label): True}

    def _renaming(self, source: Label, target: Label, connection: Connection) -> Edit:
        labels = Labels(connection)
        old, new, adding = labels.find(source) or 0, labels.id(target), self._adding(labels, target)
        judged, on_pieces = (
            {key[0] for key in rows_of(connection, table, "label", [old])}
            for table in ("user_tags", "piece_labels")
        )
        from_files = set(photos_with_keyword(connection, old))
        if not (judged or on_pieces or from_files):
            reason = _("No photo has “{name}” from you or from its file; check its spelling.")
            raise LibraryError(reason.format(name=source.name))
        edit = refiltered(connection, partial(_renamed_in_filters, source, target))
        if old == new:  # Only its spelling changes.
            return edit | {"labels": {(old,): tuple(target)}}

        def renamed(before: Verdicts, in_file: bool) -> Verdicts:
            after = dict(before)
            after = _applied(labels, after, adding) if after.pop(old, True) else {new: False} | after
            # The file goes on saying the old name, and the model may go on predicting it.
            return after | {old: False} if in_file or (source.kind != TAG and not before[old]) else after

        edit["user_tags"], edit["piece_labels"] = {}, {}
        verdicts = verdicts_of(connection, list(judged | from_files))
        for photo in judged | from_files:
            after = renamed(verdicts[photo], photo in from_files)
            edit["user_tags"] |= _changes((photo,), verdicts[photo], after)
        for photo, labelled in piece_verdicts_of(connection, list(on_pieces)).items():
            for piece, before in labelled.items():
                if old in before:
                    after = renamed(before, False)
                    edit["piece_labels"] |= _changes((photo, stored_piece(piece)), before, after)
        for table in ("taught_tags", "tagged_pieces"):  # The label ends the key of both.
            old_rows, new_rows = (rows_of(connection, table, "label", [label]) for label in (old, new))
            moved = {(*key[:-1], new): row for key, row in old_rows.items() if target.kind == TAG}
            edit[table] = {**dict.fromkeys(old_rows), **moved, **new_rows}
        return edit


def _spelt_like(labels: LabelIds, name: str) -> dict[int, Label]:
    named = {x: labels.by_id[x] for x in labels.named([name])}
    return {x: label for x, label in named.items() if label_key(label.name) == label_key(name)}


def _split(subjects: Subjects) -> tuple[list[int], list[PieceRecord]]:
    if isinstance(subjects, np.ndarray):
        return subjects.tolist(), []
    pieces = [subject for subject in subjects if isinstance(subject, PieceRecord)]
    return [int(subject) for subject in subjects if not isinstance(subject, PieceRecord)], pieces


def _as_tags(codes: Counter[int], labels: Labels) -> list[PhotoTag]:
    """Turns counts of scored labels into one tag for each label and source."""
    counts, totals = Counter[tuple[Label, TagSource]](), Counter[tuple[Label, TagSource]]()
    for code, count in codes.items():
        label_id, score = divmod(code, SCORE_BASE)
        key = labels.by_id[label_id], _SOURCES.get(score, "model")
        counts[key] += count
        totals[key] += count * score
    tags = []
    for (label, source), count in counts.items():
        if label.kind != COLOUR:
            mean = totals[label, source] / count / 100 if source == "model" and label.kind != TAG else None
            tags.append(PhotoTag(label.name, cast(TagKind, label.kind), source, count, mean))
    return tags


def _removing(labels: Labels, label: Label, typed: str, kind: str | None = None) -> Verdicts:
    """Returns the verdicts that remove a label, and any other of the name that was typed."""
    namesakes = [x for x in labels.named([typed]) if labels.by_id[x].kind in ([kind] if kind else _KINDS)]
    # Even with no such tag yet, it is an answer to teach from.
    itself = [] if namesakes and label.kind == TAG else [labels.id(label)]
    return dict.fromkeys([*namesakes, *itself], False)


def _applied(labels: Labels, before: Verdicts, *steps: Verdicts) -> Verdicts:
    """Returns the verdicts after each of the steps. What a step rules out is no longer added."""
    for step in steps:
        ruled_out = ruled_out_by(labels.said(step))
        before = {x: kept and not ruled_out(labels.by_id[x]) for x, kept in before.items()} | step
    return before


def _piece_links(labels: Labels, label: Label, pieces: Iterable[PieceRecord | None]) -> Edit:
    """Returns the edit that notes which piece of each photo a tag is about."""
    rows: Rows = {
        (piece.photo, labels.id(label)): (stored_piece(piece.ref),)
        for piece in pieces
        if piece and label.kind == TAG
    }
    return {"tagged_pieces": rows}


def _judged(connection: Connection, labels: Labels, subjects: Subjects, steps: list[Verdicts]) -> Edit:
    """Returns the edit that lays the steps' verdicts, in turn, over those on photos and pieces."""
    of_tags, of_garments = (
        [{x: kept for x, kept in step.items() if (labels.by_id[x].kind == TAG) == side} for step in steps]
        for side in (True, False)
    )
    photos, pieces = _split(subjects)
    on_photos, on_pieces = Rows(), Rows()
    verdicts = verdicts_of(connection, [*photos, *(piece.photo for piece in pieces)])
    shown = shown_regions(connection, labels, [piece.photo for piece in pieces])
    for piece in pieces:
        photo, refs = piece.photo, [region.ref for region in shown[piece.photo][1:]]
        if find_piece(refs, piece.ref) is None:
            raise LibraryError(_("This photo has no such piece; choose one of its pieces."))
        before, removal = take_verdicts(connection, photo, piece.ref)
        on_pieces |= removal | label_rows(photo, piece.ref, _applied(labels, before, *of_garments))
        on_photos |= _changes((photo,), verdicts[photo], _applied(labels, verdicts[photo], *of_tags))
    for photo in existing_photos(connection, photos):
        on_photos |= _changes((photo,), verdicts[photo], _applied(labels, verdicts[photo], *steps))
    # A piece's verdicts outrank its photo's, so those that a newer one on the photo contradicts must go.
    for photo, labelled in piece_verdicts_of(connection, photos).items():
        refs = shown_pieces(connection, photo)
        for ref, position in match_pieces(refs, labelled).items():
            reaching = [
                step
                for step in steps
                if all(owner(refs, labels.by_id[x]) == position for x, added in step.items() if added)
            ]
            before, after = labelled[ref], _applied(labels, labelled[ref], *reaching)
            kept = {x: present for x, present in before.items() if after[x] == present}
            on_pieces |= _changes((photo, stored_piece(ref)), before, kept)
    for label in (x for step in steps for x, added in step.items() if added):
        on_pieces |= _changing_kinds(connection, labels, photos, label)
    return {"user_tags": on_photos, "piece_labels": on_pieces}


def _changing_kinds(connection: Connection, labels: Labels, photos: Ids, label_id: int) -> Rows:
    """Returns the rows that give a photo's category to its piece as well, where the kind depends on it."""
    label, rows = labels.by_id[label_id], Rows()
    if label.kind == TAG or not meanings.is_category(label.name):
        return rows
    for photo, (_whole, *pieces) in shown_regions(connection, labels, photos).items():
        piece = pieces[owner([x.ref for x in pieces], label)] if pieces else None
        if piece and (piece.role == Role.DRAWN or not meanings.fits(label.name, piece.ref.kind)):
            rows |= label_rows(photo, piece.ref, {label_id: True})
    return rows


def _changes(subject: tuple, before: Verdicts, after: Verdicts) -> Rows:
    """Returns the rows that turn one set of verdicts into another. Their keys begin with `subject`."""
    changed = (label for label in before | after if before.get(label) != after.get(label))
    return {(*subject, label): (after[label],) if label in after else None for label in changed}


def _renamed_in_filters(source: Label, target: Label, filters: Filters) -> Filters:
    for old_field, new_field in ((FILTER_FIELDS[source.kind], FILTER_FIELDS[target.kind]), ("without",) * 2):
        names = getattr(filters, old_field)
        if old := {name for name in names if label_key(name) == label_key(source.name)}:
            filters = replace(filters, **{old_field: names - old})
            filters = replace(filters, **{new_field: getattr(filters, new_field) | {target.name}})
    return filters
