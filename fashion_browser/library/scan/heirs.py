"""Hands a person's work from one photo to another, and lists the work that is waiting for a photo.

An heir is another photo that carries the work of one whose file is away. The two are edited as one, so the
work is up to date if the first file returns. Work is waiting when its photo has neither a file nor an heir.
"""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from fashion_browser.errors import LibraryError
from fashion_browser.garments import Box
from fashion_browser.imaging.likeness import Likeness
from fashion_browser.imaging.silhouette import Silhouette
from fashion_browser.library.edits.history import Edit, History, Step, rows_of, with_heir, write
from fashion_browser.library.pictures import BoxMoves, Pictures
from fashion_browser.library.records import KeptAside, LikelyFile
from fashion_browser.library.storage import photo_rows
from fashion_browser.library.storage.catalog import Catalog, Change, State
from fashion_browser.library.storage.database import IN_LIST, Connection, Database, Ids, Queryable
from fashion_browser.library.storage.labels import Labels
from fashion_browser.library.storage.migrations import PIECE_COLUMNS, Table, work_tables
from fashion_browser.library.storage.paths import as_path, is_within, stored_path
from fashion_browser.library.storage.photo_rows import CatalogPhoto
from fashion_browser.library.storage.regions import photo_overrides, restored_piece, stored_piece
from fashion_browser.translation import _

_MOST_LIKELY_FILES = 3


def with_work(catalog: Queryable, ids: Iterable[int]) -> set[int]:
    """Returns those of the photos that carry any of a person's work."""
    ids = list(ids)
    tables = work_tables(catalog) if ids else ()
    queries = (f"SELECT photo FROM {table.name} WHERE photo {IN_LIST}" for table in tables)
    return {photo for sql in queries for photo in catalog.column(sql, ids)}


def without_heir(database: Database, state: State) -> list[CatalogPhoto]:
    """Returns the photos in this state that have work and no heir."""
    indexed = " AND state != 0" if state else ""  # So that SQLite uses the index of absent photos.
    return _with_work_where(database, f"state = {state} AND heir = 0{indexed}")


def _with_work_where(database: Database, condition: str) -> list[CatalogPhoto]:
    with database.reading() as connection:
        ids = with_work(connection, connection.column(f"SELECT id FROM photos WHERE {condition}"))
        return photo_rows.by_ids(connection, ids)


def pass_on(change: Change, heirs: dict[int, int], moves: BoxMoves) -> Edit:
    """Gives each photo's work to its heir, and returns the edit that takes the rows back."""
    connection, heirs = change.connection, dict(heirs)
    for photo, heir in heirs.items():
        further = connection.value("SELECT heir FROM photos WHERE id = ?", heir)
        heir = heirs[photo] = further if further not in (0, photo) else heir
        # No heir has an heir itself, so that one step always finds the work.
        sql = "UPDATE photos SET heir = iif(id = ?, 0, ?) WHERE heir = ? AND heir != 0"
        connection.run(sql, heir, heir, photo)
        connection.run("UPDATE photos SET heir = 0 WHERE id = ?", photo)
    photo_rows.pin(connection, list(heirs.values()))
    undoing = write(change, handover(connection, heirs, moves))
    connection.executemany(
        "UPDATE photos SET heir = ?, replaced_by = iif(replaced_by = ?, 0, replaced_by) WHERE id = ?",
        [(heir, heir, photo) for photo, heir in heirs.items()],
    )
    return undoing


def handover(
    connection: Connection,
    heirs: dict[int, int],
    moves: BoxMoves | None = None,
    *,
    descriptions: bool = True,
    places: bool = True,
) -> Edit:
    """Returns the edit that gives each photo's work to its heir, whose work wins where the two differ.

    Descriptions, such as tags, are copied. Places, such as those on boards, are moved.
    """
    edit: Edit = {}
    for table in work_tables(connection):
        if not (descriptions if table.describes_photo else places):
            continue
        rows = edit[table.name] = {}
        taken = rows_of(connection, table, "photo", list(heirs.values()))
        for key, values in rows_of(connection, table, "photo", list(heirs)).items():
            if not table.describes_photo:
                rows[key] = None
            if not (moved := _move_boxes(table, key, values, moves or {})):
                continue
            new_key, new_values = with_heir(table, *moved, heirs)
            if new_key not in taken:
                rows[new_key] = taken[new_key] = new_values
            elif table.name == "notes" and values[0] not in taken[new_key][0]:
                both_notes = zip(taken[new_key], values, strict=True)
                rows[new_key] = taken[new_key] = tuple(map("\n".join, both_notes))
    return edit


def move_pieces(connection: Connection, moves: BoxMoves) -> Edit:
    """Returns the edit that moves the pieces that a person's work names along with their pictures."""
    edit: Edit = {}
    for table in work_tables(connection) if moves else ():
        old = rows_of(connection, table, "photo", list(moves))
        new = (_move_boxes(table, key, values, moves) for key, values in old.items())
        edit[table.name] = dict.fromkeys(old) | dict(filter(None, new))
    return edit


def _move_boxes(table: Table, key: tuple, values: tuple, moves: BoxMoves) -> tuple[tuple, tuple] | None:
    """Returns the row for the new picture, or None if it is only about pieces that were cropped away."""
    row = dict(zip(table.columns, key + values, strict=True))
    if not (move := moves.get(row["photo"])):
        return key, values
    if columns := PIECE_COLUMNS.intersection(row):
        for column in columns:
            piece = row[column] and restored_piece(row[column])
            box = piece and move.box(piece.box)
            row[column] = stored_piece(piece._replace(box=box)) if box else None
        if not any(row[column] for column in columns):
            return None
        if table.name == "outlines":
            row["rings"] = Silhouette(row["rings"]).moved(move.point).data
    elif table.name == "canvas_items":
        item = json.loads(row["item"])
        if piece := item.get("piece"):
            item["piece"] = (box := move.box(Box(*piece[1]))) and [piece[0], box]
        if crop := item.get("crop"):
            item["crop"] = move.box(Box(*crop))
        row["item"] = json.dumps(item) if piece or crop else row["item"]
    cells = tuple(row.values())
    return cells[: len(key)], cells[len(key) :]


class WaitingWork:
    """The work that is kept aside because its photo has no file. A photo is named by its former id."""

    def __init__(self, catalog: Catalog, history: History) -> None:
        self._catalog, self._database, self._history = catalog, catalog.database, history

    def all(self) -> list[KeptAside]:
        """Returns each photo's waiting work with its likeliest new files: the sure first, unmatched last."""
        if not (formers := self._waiting()):
            return []
        ids = [former.id for former in formers]
        with self._database.reading() as connection:
            labels, overrides = Labels(connection).by_id, photo_overrides(connection, ids)
            board_names, boards = dict(connection.rows("SELECT id, name FROM boards")), defaultdict(list)
            for board, former in rows_of(connection, "board_photos", "photo", ids):
                boards[former].append(board_names[board])
        root_of = cache(self._catalog.root_of)
        found = [
            KeptAside(
                former.id,
                former.path,
                tuple(labels[label].name for label, present in overrides[former.id].items() if present),
                tuple(boards[former.id]),
                files,
            )
            for former, files in self._likely_files(formers).items()
            # Work that a copy carries, or whose folder was removed on purpose, matters only with an offer.
            if files or (not former.heir and root_of(former.folder))
        ]
        return sorted(found, key=lambda kept: (not kept.sure, not kept.likely))

    def under(self, path: Path) -> list[KeptAside]:
        """Returns the work that was on this file, or in this folder, the latest first."""
        place = as_path(stored_path(path))
        if found := [kept for kept in self.all() if kept.former_path.is_relative_to(place)]:
            return sorted(found, key=lambda kept: -kept.former)
        raise LibraryError(_("Nothing is kept aside for {path}; check its name.", path=path))

    def give_back_for(self, named: Ids, in_folders: Ids) -> int:
        """Gives photos the work that is offered to them, and returns how many got any.

        A photo that is named only by its folder gets none that merely looks like it.
        """
        named_ids, folder_ids, files = set(named), set(in_folders), dict[int, int]()
        offers = [(kept, file) for kept in self.all() for file in kept.likely]
        offers.sort(key=lambda offer: (not offer[1].sure, offer[1].path != offer[0].former_path))
        for kept, file in offers:
            plain = file.sure or file.path == kept.former_path
            if plain and (file.photo in named_ids or file.photo in folder_ids):
                files.setdefault(kept.former, file.photo)
        for photo in named_ids - set(files.values()):
            offered = {kept.former: file for kept, file in offers if file.photo == photo}
            alike = {former: file for former, file in offered.items() if former not in files}
            if len(alike) > 1:
                message = _("{path} looks like several photos that have gone; choose one with --from.")
                raise LibraryError(message.format(path=alike.popitem()[1].path))
            files |= dict.fromkeys(alike, photo)
        self.give_to(files)
        return len(set(files.values()))

    def give_back_sure(self) -> int:
        """Gives back all the work whose new file is beyond doubt, and returns for how many photos."""
        files = {kept.former: kept.likely[0].photo for kept in self.all() if kept.sure}
        self.give_to(files)
        return len(files)

    def give_to(self, files: Mapping[int, int]) -> None:
        """Gives each photo's work to the photo that a person has chosen, as one step for Undo."""
        waiting = {former.id for former in self._waiting()}
        chosen = {former: photo for former, photo in files.items() if former in waiting}
        moves = Pictures(self._catalog).box_moves(chosen)

        def step(change: Change) -> Step:
            before = _links_of(change.connection, chosen)
            _set_links(change, {former: before[former]._replace(replaced_by=0) for former in chosen})
            return partial(_restore, before, pass_on(change, chosen, moves))

        if chosen:
            self._history.do(_("Give back tags and boards"), step, list(chosen.values()))

    def dismiss(self, *formers: int) -> None:
        """Takes work off the list. It still returns if its picture does."""

        def step(change: Change) -> Step:
            links = _links_of(change.connection, formers)
            return _restore({photo: links[photo]._replace(dismissed=True) for photo in formers}, {}, change)

        if formers:
            self._history.do(_("Dismiss old tags"), step)

    def _waiting(self) -> list[CatalogPhoto]:
        """Returns the photos whose work is on no file, or on offer to the picture that took their name."""
        unanswered = "NOT dismissed AND (heir = 0 OR replaced_by != 0)"
        return _with_work_where(self._database, f"state != 0 AND state = {State.GONE} AND {unanswered}")

    def _likely_files(self, formers: list[CatalogPhoto]) -> dict[CatalogPhoto, tuple[LikelyFile, ...]]:
        # For each photo, its candidates with their likeness and agreement.
        candidates = {former.id: {former.replaced_by: (Likeness.DIFFERENT, 0.0)} for former in formers}
        with self._database.reading() as connection:
            sql = f"SELECT * FROM comparisons WHERE former {IN_LIST}"
            rows = connection.run(sql, [former.id for former in formers if not former.heir])
            for photo, candidate, likeness, agreement in rows:
                candidates[photo][candidate] = likeness, agreement
            ids = set().union(*candidates.values())
            have_work = with_work(connection, ids)
        files = {row.id: row for row in photo_rows.by_ids(self._database, ids) if row.state <= State.OFFLINE}
        likely = {}
        for former in formers:
            ranks = {}
            for candidate, (likeness, agreement) in candidates[former.id].items():
                file, sure = files.get(candidate), likeness == Likeness.SAME
                if file and (sure or _may_be_an_edit(former, file, likeness, candidate in have_work)):
                    took_name = candidate == former.replaced_by
                    ranks[LikelyFile(file.id, file.path, sure)] = sure, took_name, agreement
            likely[former] = tuple(sorted(ranks, key=ranks.__getitem__, reverse=True)[:_MOST_LIKELY_FILES])
        return likely


def _may_be_an_edit(former: CatalogPhoto, file: CatalogPhoto, likeness: int, has_work: bool) -> bool:
    """Returns whether a file is worth offering, though it isn't surely the same picture."""
    if file.id == former.replaced_by:
        return not (former.heir and has_work)
    named_after_it = (
        file.path.stem.casefold().startswith(former.path.stem.casefold())
        and is_within(file.folder, former.folder)
        and file.added_ns > former.added_ns
    )
    return not has_work and (likeness == Likeness.ALIKE or named_after_it)


class _Links(NamedTuple):
    """What has become of one photo's work."""

    heir: int
    replaced_by: int  # The photo that took its name.
    dismissed: bool  # A person took it off the list of waiting work.


def _links_of(connection: Connection, ids: Collection[int]) -> dict[int, _Links]:
    """Returns the links of these photos, and of those whose heirs they are."""
    select = "SELECT id, heir, replaced_by, dismissed FROM photos WHERE"
    rows = connection.rows(f"{select} id {IN_LIST} UNION {select} heir != 0 AND heir {IN_LIST}", ids, ids)
    return {photo: _Links(*links) for photo, *links in rows}


def _set_links(change: Change, links: dict[int, _Links]) -> None:
    change.connection.executemany(
        "UPDATE photos SET heir = ?, replaced_by = ?, dismissed = ? WHERE id = ?",
        [(*row, photo) for photo, row in links.items()],
    )


def _restore(links: dict[int, _Links], edit: Edit, change: Change) -> Step:
    before = _links_of(change.connection, links)
    # Unlinked meanwhile, or the edit of an heir would reach the photo that it stands in for.
    _set_links(change, {photo: row._replace(heir=0) for photo, row in links.items()})
    undoing = write(change, edit)
    _set_links(change, links)
    return partial(_restore, before, undoing)
