"""Lists the library's photos and pieces, and reads about them a page at a time."""

from __future__ import annotations

import os
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import numpy as np

from fashion_browser.arrays import chunks
from fashion_browser.errors import PhotoError
from fashion_browser.files import with_true_name
from fashion_browser.garments import PIECE_KINDS
from fashion_browser.imaging import palettes
from fashion_browser.imaging.colours import FAMILIES
from fashion_browser.imaging.formats import reason_for
from fashion_browser.library.features.duplicates import group_copies
from fashion_browser.library.listing.data import LibraryData
from fashion_browser.library.listing.filtering import add_name_filters, apply_filters, count_choices
from fashion_browser.library.listing.gallery import READ_AT_ONCE, LibraryGallery
from fashion_browser.library.listing.snapshot import LibrarySnapshot
from fashion_browser.library.query import NO_FILTERS, Counts, Filters, Sort
from fashion_browser.library.records import DuplicateGroup, PhotoRecord, PieceRecord, SkippedFile
from fashion_browser.library.storage import meanings, photo_rows
from fashion_browser.library.storage.catalog import WITH_FOLDERS, State
from fashion_browser.library.storage.database import IN_LIST, Ids
from fashion_browser.library.storage.feature_rows import content_hash_of
from fashion_browser.library.storage.labels import CATEGORY, FROM_FILE, SCORE_BASE, TAG, Label, Labels, as_ids
from fashion_browser.library.storage.paths import as_path, stored_path
from fashion_browser.library.storage.regions import SHOWN_LABELS, Region, shown_regions
from fashion_browser.progress import Progress, no_progress
from fashion_browser.translation import _

_SELECT_RECORDS = (
    "SELECT photos.id, path, name, size, mtime_ns, content, width, height, model, state, "
    f"coalesce((SELECT {SHOWN_LABELS} FROM regions WHERE photo = photos.id AND number = 0), ''), "
    "EXISTS (SELECT 1 FROM user_tags WHERE photo = photos.id) "
    "OR EXISTS (SELECT 1 FROM piece_labels WHERE photo = photos.id), stars, "
    "coalesce((SELECT text FROM notes WHERE photo = photos.id), ''), caption "
    f"FROM {WITH_FOLDERS} WHERE photos.id {IN_LIST}"
)


class Photos:
    def __init__(self, data: LibraryData) -> None:
        self._data, self._snapshots, self._database = data, data.snapshots, data.catalog.database
        self._copies: tuple[np.ndarray, list[DuplicateGroup]] = (np.zeros(0), [])  # With the hashes grouped.

    def count(self) -> int:
        return int(np.count_nonzero(self._snapshots.current().listed))

    def counts(self, filters: Filters = NO_FILTERS) -> Counts:
        return count_choices(self._snapshots.current(), filters)

    def ids(
        self, filters: Filters = NO_FILTERS, sort: Sort = "folder", fold_duplicates: bool = False
    ) -> np.ndarray:
        """Lists the photos that pass. On a board, "added" is its order. Folding keeps the largest copy."""
        snapshot = self._snapshots.current()
        photos, passed = snapshot.photos, apply_filters(snapshot, filters).photos
        if fold_duplicates:
            passed = passed.copy()
            for group in self._duplicates(snapshot, filters, no_progress):
                passed[group.ids[1:]] = False
        if sort in ("name", "folder"):
            ids = snapshot.folder_tree.by_name
        elif sort == "added" and filters.board is not None:
            ids = snapshot.on_board(filters.board)
        else:
            ids = np.arange(len(passed))[:: -1 if sort == "added" else 1]
        ids = ids[ids < len(passed)]
        ids = ids[passed[ids]]
        match sort:
            case "folder":
                keys = snapshot.folder_tree.ranks[photos["folder"][ids]]
            case "newest" | "oldest":
                keys = photos["mtime"][ids] * (1 if sort == "oldest" else -1)
            case "largest":
                keys = -photos["size"][ids]
            case "stars":
                keys = -photos["stars"][ids]
            case "taken":  # Where the camera left no date, the file's counts.
                keys = -np.where(photos["taken"][ids], photos["taken"][ids], photos["mtime"][ids] // 10**9)
            case "colour":
                keys = palettes.rainbow_order(_main_palettes(snapshot)[ids])
            case "confidence":  # The categories that most need checking come first.
                keys = _lowest_confidence(snapshot, filters)[ids]
            case _:
                return ids
        return ids[np.argsort(keys, kind="stable")]

    def duplicates(
        self, filters: Filters = NO_FILTERS, progress: Progress = no_progress
    ) -> list[DuplicateGroup]:
        return self._duplicates(self._snapshots.current(), filters, progress)

    def records(self, ids: Ids) -> list[PhotoRecord]:
        records = self._records(ids)
        try:
            return [records[int(photo)] for photo in ids]
        except KeyError as error:
            raise PhotoError(_("That photo isn't in this library; add its folder first.")) from error

    def record(self, photo: int) -> PhotoRecord:
        return self.records([photo])[0]

    def find(self, path: Path) -> int | None:
        """Returns the id of the photo at a path, under any spelling that its drive accepts."""
        folder, name = os.fsencode(path.absolute().parent), os.fsencode(path.name)
        if photo := photo_rows.id_at(self._database, folder, name):
            return photo
        folder, name = stored_path(path.parent), os.fsencode(with_true_name(path).name)
        return photo_rows.id_at(self._database, folder, name)

    def id_of(self, source: object) -> int | None:
        """Returns the id of a search's photo, if that is one of the library's ids or paths."""
        if isinstance(source, int | np.integer):
            return int(source)
        return self.find(source) if isinstance(source, Path) else None

    def thumbnail(self, photo: int) -> bytes | None:
        """Returns the thumbnail, made now if need be, or None where that needs a file that can't be read."""
        cache = self._data.thumbnails
        for record in self._records([photo]).values():
            if record.content_hash and (data := cache.get(record.content_hash)):
                return data
            if record.offline:  # Opening a cloud's placeholder would download it.
                break
            with suppress(OSError, PhotoError):
                status, content_hash = record.path.stat(), content_hash_of(record.path)
                return cache.get(content_hash) or cache.make(content_hash, record.path, status)
        return None

    def skipped(self) -> list[SkippedFile]:
        """Returns the photos that failed, then pictures that can't be opened, then other files."""
        sql = f"SELECT path, name, error FROM {WITH_FOLDERS} WHERE photos.id {IN_LIST} ORDER BY path, name"
        rows = self._database.rows(sql, self._failed())
        rows += self._database.rows("SELECT path, x'', reason FROM skipped ORDER BY picture DESC, path")
        return [SkippedFile(as_path(folder, name), reason_for(reason)) for folder, name, reason in rows]

    def skipped_count(self) -> int:
        return len(self._failed()) + self._database.value("SELECT count(*) FROM skipped")

    def filters_for(
        self, names: Iterable[str], base: Filters = NO_FILTERS, *, without: bool = False
    ) -> Filters:
        """Adds a filter for each tag, category, attribute, colour or kind, however it is spelt."""
        snapshot = self._snapshots.current()
        return add_name_filters(base, names, snapshot.schema, snapshot.in_use.values(), without=without)

    def _records(self, ids: Ids) -> dict[int, PhotoRecord]:
        categories = dict(self._database.rows("SELECT id, name FROM labels WHERE kind = ?", CATEGORY))
        rows, records = self._database.rows(_SELECT_RECORDS, ids), {}
        for photo, folder, name, size, mtime, content_hash, width, height, model, state, *rest in rows:
            shown, edited, stars, note, caption = rest
            shown_categories = (categories.get(code // SCORE_BASE) for code in as_ids(shown))
            records[photo] = PhotoRecord(
                id=photo,
                path=as_path(folder, name),
                size=size,
                modified=mtime / 1e9,
                content_hash=content_hash if model else 0,
                width=width,
                height=height,
                analysed=bool(model),
                offline=state in (State.OFFLINE, State.GONE),
                category=next(filter(None, shown_categories), None),
                edited=bool(edited),
                stars=stars,
                note=note,
                caption=caption,
            )
        return records

    def _failed(self) -> np.ndarray:
        return np.flatnonzero(self._snapshots.current().photos["state"] == State.FAILED)

    def _duplicates(
        self, snapshot: LibrarySnapshot, filters: Filters, progress: Progress
    ) -> list[DuplicateGroup]:
        hashes = snapshot.photos["content_hash"] * snapshot.listed
        grouped, groups = self._copies
        if not np.array_equal(grouped, hashes):
            groups = group_copies(self._data.features.rows, hashes, progress)
            self._copies = hashes, groups
        passed = apply_filters(snapshot, filters).photos
        members = (group.ids[passed[group.ids]] for group in groups)
        return [DuplicateGroup(ids, exact=bool(np.ptp(hashes[ids]) == 0)) for ids in members if len(ids) > 1]


def _main_palettes(snapshot: LibrarySnapshot) -> np.ndarray:
    """Returns each photo's colours, which are those of its most prominent piece."""
    packed = np.zeros(len(snapshot.photos), np.int64)
    packed[snapshot.photo_of[snapshot.wholes]] = snapshot.regions["palette"][snapshot.wholes]
    return packed


def _lowest_confidence(snapshot: LibrarySnapshot, filters: Filters) -> np.ndarray:
    """Returns each photo's lowest score for a category, among the garments by which it passes."""
    lowest, garments = np.full(len(snapshot.photos), 255, np.uint8), apply_filters(snapshot, filters).regions
    for label, (kind, _name) in snapshot.in_use.items():
        if kind == CATEGORY:
            ids, scores = snapshot.regions.with_label(label)
            np.minimum.at(lowest, snapshot.photo_of[ids[garments[ids]]], scores[garments[ids]])
    return lowest


class Pieces:
    """The pieces as a person has corrected them. For masks and landmarks, analyze the photo."""

    def __init__(self, data: LibraryData) -> None:
        self._data = data

    def of(self, photos: Ids) -> list[list[PieceRecord]]:
        """Returns each photo's pieces, most prominent first."""
        return [list(pieces.values()) for pieces in self._by_id(photos)]

    def matching(self, photos: Ids, filters: Filters) -> list[PieceRecord | None]:
        """Returns each photo's first piece that passes the filters."""
        passed = apply_filters(self._data.snapshots.current(), filters).regions
        return [
            next((piece for region, piece in pieces.items() if region < len(passed) and passed[region]), None)
            for pieces in self._by_id(photos)
        ]

    def records(self, photos: Ids, regions: Ids) -> list[PieceRecord | None]:
        """Returns each photo's piece with that region id, or None where the region is the whole photo."""
        return [pieces.get(int(region)) for pieces, region in zip(self._by_id(photos), regions, strict=True)]

    def regions(self, photos: Ids) -> list[list[Region]]:
        """Returns each photo's regions: the whole, and then its pieces."""
        with self._data.catalog.database.reading() as connection:
            regions = shown_regions(connection, Labels(connection), photos)
        return [regions[int(photo)] for photo in photos]

    def table(self, filters: Filters = NO_FILTERS) -> PieceTable:
        gallery = self._data.snapshots.gallery(self._data.required_model())
        snapshot = gallery.snapshot
        ids = np.flatnonzero(gallery.searchable["pieces"] & _filtered_regions(snapshot, filters))
        order = np.lexsort((snapshot.regions["position"][ids], snapshot.photo_of[ids]))
        return PieceTable(self, gallery, ids[order])

    def _by_id(self, photos: Ids) -> list[dict[int, PieceRecord]]:
        return [
            {piece.id: PieceRecord(int(photo), *piece.ref, piece.category) for piece in regions[1:]}
            for photo, regions in zip(photos, self.regions(photos), strict=True)
        ]


def _filtered_regions(snapshot: LibrarySnapshot, filters: Filters) -> np.ndarray:
    """Returns a mask of the garments that pass the filters, and of the wholes of their photos."""
    photos, garments = apply_filters(snapshot, filters)
    return garments | (snapshot.wholes & photos[snapshot.photo_of])


class PieceTable:
    """A row for each piece, and for each analysed photo that has none, by photo and then by prominence."""

    def __init__(self, pieces: Pieces, gallery: LibraryGallery, ids: np.ndarray) -> None:
        self._pieces, self.gallery, self._ids = pieces, gallery, ids
        self._snapshot = gallery.snapshot

    def __len__(self) -> int:
        return len(self._ids)

    @cached_property
    def photos(self) -> np.ndarray:
        return self._snapshot.photo_of[self._ids].astype(np.int64)

    @cached_property
    def kinds(self) -> np.ndarray:
        """Positions in PIECE_KINDS, or -1 for a whole photo."""
        return self._snapshot.regions["kind"][self._ids]

    @cached_property
    def keys(self) -> np.ndarray:
        """Numbers that are the same in every run, and for every copy of a photo."""
        return self.gallery.keys[self._ids]

    @cached_property
    def palettes(self) -> np.ndarray:
        """Colours, as `palettes.pack` packs them."""
        return self._snapshot.regions["palette"][self._ids]

    @cached_property
    def taken(self) -> np.ndarray:
        """The date taken in seconds, or 0 where it isn't known."""
        return self._snapshot.photos["taken"][self.photos]

    def rows_matching(self, filters: Filters) -> np.ndarray:
        """Returns the rows that pass further filters."""
        return np.flatnonzero(_filtered_regions(self._snapshot, filters)[self._ids])

    def take(self, rows: np.ndarray) -> PieceTable:
        return PieceTable(self._pieces, self.gallery, self._ids[rows])

    def folders(self) -> tuple[list[Path], np.ndarray]:
        """Returns the folders, and each row's position among them."""
        folders, positions = np.unique(self._snapshot.photos["folder"][self.photos], return_inverse=True)
        return [as_path(self._snapshot.folder_tree.paths[folder]) for folder in folders.tolist()], positions

    @cached_property
    def families(self) -> np.ndarray:
        """The position in FAMILIES of each main colour's family, or -1 where there is no colour."""
        codes = self.palettes & palettes.FIRST_COLOUR
        _codes, first, of_row = np.unique(codes, return_index=True, return_inverse=True)
        names, unpacked = list(FAMILIES), map(palettes.unpack, self.palettes[first].tolist())
        families = [names.index(colours[0].family) if colours else -1 for colours in unpacked]
        return np.array(families, int)[of_row]

    def labels(self) -> list[Label]:
        """Returns the library's labels that tell something, with broader ones and without files' keywords."""
        snapshot = self._snapshot

        def is_keyword(label_id: int) -> bool:
            return bool((snapshot.regions.with_label(label_id).scores == FROM_FILE).all())

        return [
            label
            for label, ids in snapshot.implied.items()
            if not (is_keyword(ids[0]) if label.type == TAG else meanings.is_quiet(label.name))
        ]

    def having(self, label: Label, *, narrower: bool = True) -> np.ndarray:
        """Returns a mask of the rows that have a label. A photo's tag holds for all of its pieces."""
        snapshot = self._snapshot
        ids = snapshot.implied.get(label, []) if narrower else [snapshot.labels.find(label) or 0]
        if label.type == TAG:
            return snapshot.photos_showing(ids)[self.photos]
        return snapshot.regions.showing(ids)[self._ids]

    def of_kinds(self, kinds: Iterable[str]) -> np.ndarray:
        return np.isin(self.kinds, [PIECE_KINDS.index(kind) for kind in kinds])

    def stored(self, rows: Ids) -> np.ndarray:
        return self.read(rows).astype(np.float16)

    def read(self, rows: Ids) -> np.ndarray:
        return self.gallery.read(self._ids[np.asarray(rows, np.int64)])

    def vectors(self, rows: Ids | None = None) -> np.ndarray:
        """Returns unit vectors, whose inner products are what a search by piece scores."""
        spaces, rows = self.gallery.model.spaces, np.arange(len(self)) if rows is None else rows
        batches = [
            spaces.vectors(spaces.for_pieces, self.read(batch)) for batch in chunks(rows, READ_AT_ONCE)
        ]
        return np.concatenate([np.zeros((0, spaces.sizes[spaces.for_pieces]), np.float32), *batches])

    def records(self, rows: Ids) -> list[PieceRecord | None]:
        return self._pieces.records(self.photos[list(rows)], self._ids[list(rows)])
