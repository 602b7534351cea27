"""Listing the library's photos, and reading about them a page at a time."""

import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from fashion_browser.errors import PhotoError
from fashion_browser.imaging.decode import THUMBNAIL_SIDE, load_photo
from fashion_browser.inference.model import Model
from fashion_browser.inference.spaces import LOOK, PIECE
from fashion_browser.library.features.duplicates import group_copies
from fashion_browser.library.features.store import is_unchanged
from fashion_browser.library.features.thumbnails import ThumbnailCache
from fashion_browser.library.listing import swatches
from fashion_browser.library.listing.filtering import Filtering, count_choices, with_names
from fashion_browser.library.listing.snapshots import Galleries, Gallery, Snapshots
from fashion_browser.library.query import NO_FILTERS, Counts, Filters, Sort
from fashion_browser.library.records import DuplicateGroup, PhotoRecord, PieceRecord, SkippedFile
from fashion_browser.library.storage import listing_rows
from fashion_browser.library.storage.catalog import State
from fashion_browser.library.storage.database import Ids, chunks
from fashion_browser.library.storage.feature_rows import content_hash_of
from fashion_browser.library.storage.labels import CATEGORY, TAG, Label, Labels
from fashion_browser.library.storage.paths import as_path, stored_path
from fashion_browser.library.storage.region_rows import shown_pieces
from fashion_browser.progress import Progress, no_progress
from fashion_browser.translation import _

_PROJECTED_AT_ONCE = 2048


class Pieces:
    """As a person has corrected them. For masks, landmarks and scores, analyze the photo."""

    def __init__(self, snapshots: Snapshots, model: Callable[[], Model]) -> None:
        self._snapshots, self._model = snapshots, model

    def of(self, photos: Ids) -> list[list[PieceRecord]]:
        """Each photo's, most prominent first."""
        return [list(own.values()) for own in self.by_id(photos)]

    def matching(self, photos: Ids, filters: Filters) -> list[PieceRecord | None]:
        """For each photo, its first piece that passes the filters."""
        passing = self._snapshots.filtering().passing(filters).pieces
        return [
            next((record for piece, record in own.items() if piece < len(passing) and passing[piece]), None)
            for own in self.by_id(photos)
        ]

    def records(self, photos: Ids, pieces: Ids) -> list[PieceRecord | None]:
        """Of each photo, the piece with that id; None for id 0."""
        if not np.any(pieces):
            return [None] * len(photos)
        return [own.get(int(piece)) for own, piece in zip(self.by_id(photos), pieces, strict=True)]

    def table(self, filters: Filters = NO_FILTERS) -> "PieceTable":
        filtering = self._snapshots.filtering()
        galleries, passing = (
            self._snapshots.galleries(filtering.snapshot, self._model()),
            filtering.passing(filters),
        )
        pieces = np.flatnonzero(passing.pieces & (galleries.pieces.keys != 0))
        pieces = pieces[
            np.lexsort((~galleries.pieces.columns["main"][pieces], galleries.pieces.photos[pieces]))
        ]
        return PieceTable(
            self, galleries, pieces, np.flatnonzero(passing.photos & (galleries.pieceless.keys != 0))
        )

    def by_id(self, photos: Ids) -> list[dict[int, PieceRecord]]:
        with self._snapshots.catalog.database.reading() as connection:
            labels = Labels(connection)
            rows = shown_pieces(connection, labels, photos)
        categories = {number: name for number, (facet, name) in labels.by_id.items() if facet == CATEGORY}
        return [
            {
                row.id: PieceRecord(
                    row.photo, *row.piece, next(filter(None, map(categories.get, row.labels)), None)
                )
                for row in rows.get(int(photo), ())
            }
            for photo in photos
        ]


@dataclass(frozen=True, eq=False)
class PieceTable:
    """A row for each piece, and then one for each analysed photo that has none."""

    _pieces: Pieces
    _galleries: Galleries
    _piece_ids: np.ndarray
    _whole_ids: np.ndarray

    def __len__(self) -> int:
        return len(self._piece_ids) + len(self._whole_ids)

    @cached_property
    def photos(self) -> np.ndarray:
        return self._joined(lambda gallery: gallery.photos).astype(np.int64)

    @cached_property
    def kinds(self) -> np.ndarray:
        """Places in PIECE_KINDS; -1 for a whole photo."""
        return np.append(
            self._galleries.pieces.columns["kind"][self._piece_ids], np.full(len(self._whole_ids), -1)
        )

    @cached_property
    def keys(self) -> np.ndarray:
        """The same in every run, and for every copy of a photo."""
        return self._joined(lambda gallery: gallery.keys)

    @cached_property
    def palettes(self) -> np.ndarray:
        """As `swatches` packs them."""
        return self._joined(lambda gallery: gallery.columns["palette"])

    @cached_property
    def taken(self) -> np.ndarray:
        """In seconds; 0 where it isn't known."""
        return self._galleries.snapshot.columns["taken"][self.photos]

    def folders(self) -> tuple[list[Path], np.ndarray]:
        """With each row's place among them."""
        snapshot = self._galleries.snapshot
        folders, places = np.unique(snapshot.columns["folder"][self.photos], return_inverse=True)
        return [as_path(snapshot.folder_tree.paths[folder]) for folder in folders.tolist()], places

    def labels(self) -> dict[Label, np.ndarray]:
        """A flag a row for each category, attribute and colour."""
        return {
            label: self._joined(lambda gallery, number=number: gallery.columns.showing([number]))  # type: ignore[misc]
            for number, label in self._galleries.snapshot.in_use.items()
            if label.kind != TAG
        }

    def stored(self, rows: Ids) -> np.ndarray:
        rows = np.asarray(rows, np.int64)
        stored, whole = (
            np.zeros((len(rows), self._galleries.model.card.layout.size), np.float16),
            self.kinds[rows] < 0,
        )
        stored[~whole] = self._galleries.pieces.read(self._piece_ids[rows[~whole]])
        stored[whole] = self._galleries.pieceless.read(self.photos[rows[whole]])
        return stored

    def vectors(self, rows: Ids | None = None) -> np.ndarray:
        """Unit vectors, whose inner products are what a search scores."""
        model, rows = self._galleries.model, np.arange(len(self)) if rows is None else rows
        space = PIECE if model.has_pieces else LOOK
        batches = [
            model.spaces.vectors(space, self.stored(batch)) for batch in chunks(rows, _PROJECTED_AT_ONCE)
        ]
        return np.concatenate([np.zeros((0, model.spaces.sizes[space]), np.float32), *batches])

    def records(self, rows: Ids) -> list[PieceRecord | None]:
        pieces = np.pad(self._piece_ids, (0, len(self._whole_ids)))
        return self._pieces.records(self.photos[list(rows)], pieces[list(rows)])

    def _joined(self, values: Callable[[Gallery], np.ndarray]) -> np.ndarray:
        galleries = self._galleries
        return np.append(
            values(galleries.pieces)[self._piece_ids], values(galleries.pieceless)[self._whole_ids]
        )


class Photos:
    def __init__(self, snapshots: Snapshots, thumbnails: ThumbnailCache) -> None:
        self._snapshots, self._thumbnails = snapshots, thumbnails
        self._database = snapshots.catalog.database
        self._copies: tuple[np.ndarray, list[DuplicateGroup]] = (np.zeros(0), [])

    def count(self) -> int:
        return int(np.count_nonzero(self._snapshots.current().listed))

    def counts(self, filters: Filters = NO_FILTERS) -> Counts:
        return count_choices(self._snapshots.filtering(), filters)

    def ids(
        self, filters: Filters = NO_FILTERS, sort: Sort = "folder", fold_duplicates: bool = False
    ) -> np.ndarray:
        """In a board, "added" is the board's own order. Folding keeps the largest of a photo's copies."""
        filtering = self._snapshots.filtering()
        snapshot, columns, passing = (
            filtering.snapshot,
            filtering.snapshot.columns,
            filtering.passing(filters).photos,
        )
        if fold_duplicates:
            passing = passing.copy()
            for group in self._duplicates(filtering, filters, no_progress):
                passing[group.ids[1:]] = False
        if sort in ("name", "folder"):
            ids = snapshot.folder_tree.by_name
        elif sort == "added" and filters.board is not None:
            ids = listing_rows.on_board(self._database, filters.board)
        else:
            ids = np.arange(len(passing))[:: -1 if sort == "added" else 1]
        ids = ids[ids < len(passing)]
        ids = ids[passing[ids]]
        match sort:
            case "folder":
                keys = snapshot.folder_tree.ranks[columns["folder"][ids]]
            case "newest" | "oldest":
                keys = columns["mtime"][ids] * (1 if sort == "oldest" else -1)
            case "largest":
                keys = -columns["size"][ids]
            case "stars":
                keys = -columns["stars"][ids]
            case "taken":  # Where the camera left no date, the file's.
                keys = -np.where(columns["taken"][ids], columns["taken"][ids], columns["mtime"][ids] // 10**9)
            case "colour":
                keys = swatches.rainbow_order(columns["palette"][ids])
            case _:
                return ids
        return ids[np.argsort(keys, kind="stable")]

    def duplicates(
        self, filters: Filters = NO_FILTERS, progress: Progress = no_progress
    ) -> list[DuplicateGroup]:
        return self._duplicates(self._snapshots.filtering(), filters, progress)

    def records(self, ids: Ids) -> list[PhotoRecord]:
        records = listing_rows.photo_records(self._database, ids)
        try:
            return [records[int(photo)] for photo in ids]
        except KeyError as error:
            raise PhotoError(_("That photo isn't in this library; add its folder first.")) from error

    def record(self, photo: int) -> PhotoRecord:
        return self.records([photo])[0]

    def find(self, path: Path) -> int | None:
        for folder in (os.fsencode(path.absolute().parent), stored_path(path.parent)):
            if photo := listing_rows.photo_at(self._database, folder, os.fsencode(path.name)):
                return photo
        return None

    def thumbnail(self, photo: int) -> bytes | None:
        """Made on demand, also before analysis. None where the file is needed and can't be read."""
        cache = self._thumbnails
        for record in listing_rows.photo_records(self._database, [photo]).values():
            if record.content_hash and (data := cache.get(record.content_hash)):
                return data
            if record.offline:  # Opening a cloud's placeholder would download it.
                break
            with suppress(OSError, PhotoError):
                path = record.path
                status, content = path.stat(), content_hash_of(path)
                if data := cache.get(content):
                    return data
                decoded = load_photo(path, THUMBNAIL_SIDE)
                if is_unchanged(path, status):
                    return cache.make(content, decoded)
        return None

    def skipped(self) -> list[SkippedFile]:
        """Photos that failed, then pictures that can't be opened, then other files."""
        failed = np.flatnonzero(self._snapshots.current().columns["state"] == State.FAILED)
        return listing_rows.skipped_files(self._database, failed)

    def skipped_count(self) -> int:
        failed = np.count_nonzero(self._snapshots.current().columns["state"] == State.FAILED)
        return int(failed) + listing_rows.unopened_count(self._database)

    def filters_for(
        self, names: Iterable[str], base: Filters = NO_FILTERS, *, without: bool = False
    ) -> Filters:
        """Adds a filter for each tag, category, attribute, colour or kind, however it is spelt."""
        snapshot = self._snapshots.current()
        return with_names(base, names, snapshot.schema, snapshot.in_use.values(), without=without)

    def _duplicates(self, filtering: Filtering, filters: Filters, progress: Progress) -> list[DuplicateGroup]:
        contents = filtering.snapshot.columns["content"] * filtering.snapshot.listed
        grouped, groups = self._copies
        if not np.array_equal(grouped, contents):
            groups = group_copies(self._snapshots.rows, contents, progress)
            self._copies = contents, groups
        passing = filtering.passing(filters).photos
        members = (group.ids[passing[group.ids]] for group in groups)
        return [
            DuplicateGroup(ids, exact=bool(np.ptp(contents[ids]) == 0)) for ids in members if len(ids) > 1
        ]
