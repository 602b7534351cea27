"""A person's labels on photos and pieces. They are kept apart from predictions, so no model undoes them."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import cast

import numpy as np

from fashion_browser.arrays import chunks
from fashion_browser.datasets.dataset import Dataset
from fashion_browser.errors import LibraryError
from fashion_browser.garments import label_key
from fashion_browser.library.analyses import Analyses
from fashion_browser.library.edits.history import Edit, History, Rows, checked_name, existing_photos, rows_of
from fashion_browser.library.edits.pieces import label_rows, take_overrides
from fashion_browser.library.edits.searches import revise_filters
from fashion_browser.library.listing.data import PHOTOS_AT_ONCE, LibraryData
from fashion_browser.library.listing.filtering import FILTER_FIELDS
from fashion_browser.library.listing.photos import Photos
from fashion_browser.library.query import Filters
from fashion_browser.library.records import PhotoTag, PieceRecord, TagKind, TagSource
from fashion_browser.library.storage import meanings, regions
from fashion_browser.library.storage.catalog import State
from fashion_browser.library.storage.database import IN_LIST, Connection, Ids, parse_integers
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
    OverridesById,
    by_key,
    labels_of,
    photos_with_keyword,
)
from fashion_browser.library.storage.photo_rows import parent_tags
from fashion_browser.library.storage.regions import SHOWN_LABELS, Role, shown_regions, stored_piece
from fashion_browser.library.storage.user_edits import find_piece, match_pieces, owner, ruled_out_by
from fashion_browser.translation import N_, _
from fashion_browser.wording import label_text

# What labels are read from or put on: photos by their ids, or pieces.
Subjects = Ids | Sequence[int | PieceRecord]

_KINDS = (CATEGORY, ATTRIBUTE, TAG)
_SOURCES: dict[int, TagSource] = {FROM_USER: "user", FROM_FILE: "file"}
_READ_AT_ONCE = 2000
_RETAGGED_AT_AN_EDIT = 20  # Indexing sees to any more.


class Tags:
    """Reads and edits labels. Wherever it takes `Subjects`, a `PieceRecord` may stand among the photos' ids.

    A category or attribute then concerns just that piece. Any other tag is always about the photo.
    """

    def __init__(self, data: LibraryData, photos: Photos, history: History, analyses: Analyses) -> None:
        self._database, self._snapshots = data.catalog.database, data.snapshots
        self._photos, self._history, self._analyses = photos, history, analyses

    def of(self, ids: Subjects) -> list[PhotoTag]:
        """Returns what is shown now: categories, attributes, then other tags, the commonest first."""
        photos, pieces = _split(ids)
        codes = Counter[int]()
        sql = f"SELECT group_concat({SHOWN_LABELS}, ' ') FROM regions WHERE photo {IN_LIST} AND number = 0"
        with self._database.reading() as connection:
            labels = Labels(connection)
            for batch in chunks(photos, PHOTOS_AT_ONCE):
                scored = parse_integers((connection.value(sql, batch) or "").strip())
                distinct, first, counts = np.unique(scored, return_index=True, return_counts=True)
                codes.update(dict(np.column_stack([distinct, counts])[first.argsort()].tolist()))
            by_photo = shown_regions(connection, labels, [piece.photo for piece in pieces])
        for piece in pieces:
            shown = by_photo[piece.photo][1:]
            if (position := find_piece([region.ref for region in shown], piece.ref)) is not None:
                codes.update(labels.encode(shown[position].labels))
        return sorted(_as_tags(codes, labels), key=lambda tag: (_KINDS.index(tag.kind), -tag.photos))

    def each(self, ids: Ids) -> Iterator[tuple[int, list[PhotoTag], list[str]]]:
        """Yields each photo's id, its tags, and the names that the user has removed from it."""
        for batch in chunks(np.asarray(ids, np.int64), _READ_AT_ONCE):
            with self._database.reading() as connection:
                labels, overrides = Labels(connection), regions.photo_overrides(connection, batch)
                shown = shown_regions(connection, labels, batch)
                known = set(existing_photos(connection, batch))
            for photo in filter(known.__contains__, batch.tolist()):
                codes = Counter(code for whole in shown[photo][:1] for code in labels.encode(whole.labels))
                removed = [labels.by_id[label].name for label, kept in overrides[photo].items() if not kept]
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
        known = by_key([label for label in reversed(of_model) if label.type in kinds])

        def meant(namesakes: dict[int, Label], given: Collection[int]) -> Label:
            """`given` are those of the stored namesakes that a person gave, and not only a file."""
            below_model = by_key(namesakes[label] for label in reversed(list(given)))
            above_model = by_key(namesakes[label] for label in given if label in taught)
            found = meanings.meant(name, below_model | known | above_model)
            return found or next(iter(namesakes.values()), Label(kind or TAG, name))

        with self._database.reading() as connection:
            stored = _spelt_like(Labels(connection), name, kinds)
        # Seldom does it matter which are in use, and finding out takes longer in a larger library.
        if len(stored) < 2 and (unused := meant({}, ())) == meant(stored, ()) == meant(stored, stored):
            return unused
        columns, used = self._snapshots.current().regions, self._in_use(name, kinds)
        return meant(used, [label for label in used if (columns.with_label(label).scores != FROM_FILE).any()])

    def label_in_use(self, name: str) -> Label:
        """Does as `label`, but prefers a tag or keyword in use to a model's label of the same name."""
        return next(iter(self._in_use(name, [TAG]).values()), None) or self.label(name)

    def add(
        self, ids: Subjects, name: str, kind: TagKind | None = None, pieces: Iterable[PieceRecord | None] = ()
    ) -> None:
        """Adds a label, in place of its rivals. A category of another kind changes its piece's kind too.

        `pieces` are those that the person meant, should the tag be taught.
        """
        label = self.label(name, kind)
        with self._editing(_("Add “{name}”", name=label_text(label.name)), ids) as (labels, edit):
            edit |= _override(labels, ids, self._addition(labels, label))
            edit["tagged_pieces"] = _meant_piece_rows(labels, label, [*pieces, *_split(ids)[1]])

    def answer(self, name: str, answers: dict[int, bool], pieces: Iterable[PieceRecord | None] = ()) -> None:
        """Adds a label to some photos and removes it from others, as one edit."""
        label = self.label_in_use(name)
        title = _("Answers on “{name}”", name=label_text(label.name))
        yes, no = ([photo for photo in answers if answers[photo] == side] for side in (True, False))
        with self._editing(title, list(answers)) as (labels, edit):
            edit |= _override(labels, yes, self._addition(labels, label))
            for table, rows in _override(labels, no, {labels.id(label): False}).items():
                edit[table] |= rows
            edit["tagged_pieces"] = _meant_piece_rows(labels, label, pieces)

    def remove(self, ids: Subjects, name: str, kind: TagKind | None = None) -> None:
        """Removes a label and its narrower ones for good, whatever a model predicts or the file says."""
        label = self.label(name, kind)
        with self._editing(_("Remove “{name}”", name=label_text(label.name)), ids) as (labels, edit):
            edit |= _override(labels, ids, _removal(labels, label, name, kind))

    def replace(self, ids: Subjects, old: str, new: str) -> None:
        """Removes one label and adds another, as one edit. Whatever replaces a category is a category."""
        wrong, label = self.label(old), self.label(new)
        if label.type == TAG and wrong.type == CATEGORY:
            label = Label(CATEGORY, label.name)
        title = _("Change “{old}” to “{new}”", old=label_text(old), new=label_text(label.name))
        with self._editing(title, ids) as (labels, edit):
            edit |= _override(labels, ids, _removal(labels, wrong, old), self._addition(labels, label))

    def reset(self, ids: Subjects) -> None:
        """Goes back to what the model predicts and the file says."""
        photos, pieces = _split(ids)
        with self._editing(_("Reset tags"), ids) as (labels, edit):
            for table in ("user_tags", "piece_labels"):
                edit[table] = dict.fromkeys(rows_of(labels.connection, table, "photo", photos))
            for piece in pieces:
                edit["piece_labels"] |= take_overrides(labels.connection, piece.photo, piece.ref)[1]

    def rename(self, old: str, new: str) -> int:
        """Renames a label wherever a person or a file gave it, and returns how many photos then have it.

        Giving it another label's name merges the two.
        """
        source, target = self.label_in_use(old), self.label(new)
        if target == source or target.type == TAG:
            target = Label(source.type if source.type == CATEGORY else TAG, checked_name(new))
        old, new = label_text(source.name), label_text(target.name)
        title = _("Rename “{old}” to “{new}”", old=old, new=new)
        with self._history.editing(title) as (connection, edit):
            edit |= self._rename(connection, source, target)
        snapshot = self._snapshots.current()
        tagged = snapshot.photos_showing([snapshot.labels.find(target)])
        return int(np.count_nonzero(tagged & snapshot.listed))

    def tagged_count(self) -> int:
        return len(self._tagged_photos())

    def dataset(self) -> Dataset:
        """Returns the photos at hand that have the user's labels or keywords, with only those labels."""
        from fashion_browser.datasets.builder import dataset_from_tags

        ids, rows = self._tagged_photos(), []
        with self._database.connection() as connection:
            parents = parent_tags(connection, ids)  # They only file the keywords, and are no classes.
        for record, (photo, tags, _removed) in zip(self._photos.records(ids), self.each(ids), strict=True):
            is_class = {tag: label_key(tag.name) not in parents[photo] for tag in tags}
            given = [tag for tag in tags if tag.source == "user" or (tag.source == "file" and is_class[tag])]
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

    @contextmanager
    def _editing(self, title: str, ids: Subjects) -> Iterator[tuple[Labels, Edit]]:
        photos, pieces = _split(ids)
        photos += [piece.photo for piece in pieces]
        with self._history.editing(title, photos) as (connection, edit):
            yield Labels(connection), edit
        # A piece whose new category has changed its kind is tagged again as that kind.
        self._analyses.store_drawn_pieces(photos[:_RETAGGED_AT_AN_EDIT])

    def _in_use(self, name: str, kinds: Collection[str]) -> dict[int, Label]:
        """Returns the labels in use that are spelt like this, by id."""
        snapshot = self._snapshots.current()
        namesakes = _spelt_like(snapshot.labels, name, kinds)
        return {label: namesakes[label] for label in namesakes if label in snapshot.in_use}

    def _addition(self, labels: Labels, label: Label) -> OverridesById:
        """Returns the overrides that add a label, and remove the other values of a user's one-of-N group.

        The vocabulary's rivals are ruled out without any.
        """
        groups = self._snapshots.schema.groups if label.type == ATTRIBUTE else ()
        others = [
            labels.id(Label(ATTRIBUTE, value))
            for group in groups
            if group.exclusive and label.name in group.values
            for value in group.values
            if value not in meanings.rivals(label.name)
        ]
        return dict.fromkeys(others, False) | {labels.id(label): True}

    def _rename(self, connection: Connection, source: Label, target: Label) -> Edit:
        labels = Labels(connection)
        old, new, addition = labels.find(source) or 0, labels.id(target), self._addition(labels, target)
        on_photos = set(connection.column("SELECT photo FROM user_tags WHERE label = ?", old))
        on_pieces = set(connection.column("SELECT photo FROM piece_labels WHERE label = ?", old))
        from_files = set(photos_with_keyword(connection, old))
        if not (on_photos or on_pieces or from_files):
            reason = _("No photo has “{name}” from you or from its file; check its spelling.")
            raise LibraryError(reason.format(name=source.name))
        edit = revise_filters(connection, partial(_renamed_in_filters, source, target))
        if old == new:  # Only its spelling changes.
            return edit | {"labels": {(old,): tuple(target)}}

        def renamed(before: OverridesById, in_file: bool) -> OverridesById:
            after = dict(before)
            after = _stacked(labels, after, addition) if after.pop(old, True) else {new: False} | after
            # The file goes on saying the old name, and the model may go on predicting it.
            return after | {old: False} if in_file or (source.type != TAG and not before[old]) else after

        edit["user_tags"], edit["piece_labels"] = {}, {}
        overrides = regions.photo_overrides(connection, list(on_photos | from_files))
        for photo in on_photos | from_files:
            after = renamed(overrides[photo], photo in from_files)
            edit["user_tags"] |= _changes((photo,), overrides[photo], after)
        for photo, labelled in regions.piece_overrides(connection, list(on_pieces)).items():
            for piece, before in labelled.items():
                if old in before:
                    after = renamed(before, False)
                    edit["piece_labels"] |= _changes((photo, stored_piece(piece)), before, after)
        for table in ("taught_tags", "tagged_pieces"):  # The label ends the key of both.
            old_rows, new_rows = (rows_of(connection, table, "label", [label]) for label in (old, new))
            moved = {(*key[:-1], new): row for key, row in old_rows.items() if target.type == TAG}
            edit[table] = {**dict.fromkeys(old_rows), **moved, **new_rows}
        return edit


def _spelt_like(labels: LabelIds, name: str, kinds: Collection[str]) -> dict[int, Label]:
    return {
        label_id: label
        for label_id in labels.named([name])
        if (label := labels.by_id[label_id]).type in kinds and label_key(label.name) == label_key(name)
    }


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
        if label.type != COLOUR:
            mean = totals[label, source] / count / 100 if source == "model" and label.type != TAG else None
            tags.append(PhotoTag(label.name, cast(TagKind, label.type), source, count, mean))
    return tags


def _removal(labels: Labels, label: Label, typed: str, kind: str | None = None) -> OverridesById:
    """Returns the overrides that remove a label, and any other of the name that was typed."""
    kinds = [kind] if kind else _KINDS
    namesakes = [other for other in labels.named([typed]) if labels.by_id[other].type in kinds]
    # Even with no such tag yet, it is an answer to teach from.
    itself = [] if namesakes and label.type == TAG else [labels.id(label)]
    return dict.fromkeys([*namesakes, *itself], False)


def _stacked(labels: Labels, overrides: OverridesById, *steps: OverridesById) -> OverridesById:
    """Returns the overrides after each of the steps. What a step rules out is no longer added."""
    for step in steps:
        ruled_out = ruled_out_by(labels.by_label(step))
        overrides = {old: kept and not ruled_out(labels.by_id[old]) for old, kept in overrides.items()} | step
    return overrides


def _meant_piece_rows(labels: Labels, label: Label, pieces: Iterable[PieceRecord | None]) -> Rows:
    """Returns the rows that note which piece of each photo a tag is about."""
    if label.type != TAG:
        return {}
    return {(piece.photo, labels.id(label)): (stored_piece(piece.ref),) for piece in pieces if piece}


def _override(labels: Labels, subjects: Subjects, *steps: OverridesById) -> Edit:
    """Returns the edit that lays the steps' overrides, in turn, over those on photos and pieces."""
    of_tags, of_garments = (
        [{key: step[key] for key in step if (labels.by_id[key].type == TAG) == is_tag} for step in steps]
        for is_tag in (True, False)
    )
    connection, (photos, pieces) = labels.connection, _split(subjects)
    on_photos, on_pieces = Rows(), Rows()
    overrides = regions.photo_overrides(connection, [*photos, *(piece.photo for piece in pieces)])
    shown = shown_regions(connection, labels, [piece.photo for piece in pieces])
    for piece in pieces:
        photo, refs = piece.photo, [region.ref for region in shown[piece.photo][1:]]
        if find_piece(refs, piece.ref) is None:
            raise LibraryError(_("This photo has no such piece; choose one of its pieces."))
        before, removal = take_overrides(connection, photo, piece.ref)
        on_pieces |= removal | label_rows(photo, piece.ref, _stacked(labels, before, *of_garments))
        on_photos |= _changes((photo,), overrides[photo], _stacked(labels, overrides[photo], *of_tags))
    for photo in existing_photos(connection, photos):
        on_photos |= _changes((photo,), overrides[photo], _stacked(labels, overrides[photo], *steps))
    # A piece's overrides outrank its photo's, so those that a newer one on the photo contradicts must go.
    additions = [[labels.by_id[label] for label, added in step.items() if added] for step in steps]
    for photo, labelled in regions.piece_overrides(connection, photos).items():
        refs = regions.shown_pieces(connection, labels, photo)
        for ref, position in match_pieces(refs, labelled).items():
            reaching = [
                step
                for step, added in zip(steps, additions, strict=True)
                if all(owner(refs, label) == position for label in added)
            ]
            before, after = labelled[ref], _stacked(labels, labelled[ref], *reaching)
            kept = {label: present for label, present in before.items() if after[label] == present}
            on_pieces |= _changes((photo, stored_piece(ref)), before, kept)
    for label_id in (label for step in steps for label, added in step.items() if added):
        on_pieces |= _kind_changing_rows(labels, photos, label_id)
    return {"user_tags": on_photos, "piece_labels": on_pieces}


def _kind_changing_rows(labels: Labels, photos: Ids, label_id: int) -> Rows:
    """Returns the rows that give a photo's category to its piece as well, where the kind depends on it."""
    label, rows = labels.by_id[label_id], Rows()
    if label.type == TAG or not meanings.is_category(label.name):
        return rows
    for photo, (_whole, *pieces) in shown_regions(labels.connection, labels, photos).items():
        piece = pieces[owner([region.ref for region in pieces], label)] if pieces else None
        if piece and (piece.role == Role.DRAWN or not meanings.fits(label.name, piece.ref.kind)):
            rows |= label_rows(photo, piece.ref, {label_id: True})
    return rows


def _changes(subject: tuple, before: OverridesById, after: OverridesById) -> Rows:
    """Returns the rows that turn one set of overrides into another. Their keys begin with `subject`."""
    changed = (label for label in before | after if before.get(label) != after.get(label))
    return {(*subject, label): (after[label],) if label in after else None for label in changed}


def _renamed_in_filters(source: Label, target: Label, filters: Filters) -> Filters:
    for old_field, new_field in ((FILTER_FIELDS[source.type], FILTER_FIELDS[target.type]), ("without",) * 2):
        names = getattr(filters, old_field)
        if old := {name for name in names if label_key(name) == label_key(source.name)}:
            filters = replace(filters, **{old_field: names - old})
            filters = replace(filters, **{new_field: getattr(filters, new_field) | {target.name}})
    return filters
