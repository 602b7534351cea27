"""The catalog as of one revision, held in memory: filters and their counts."""

import threading
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from fashion_browser.garments import LabelSchema
from fashion_browser.inference.model import Model
from fashion_browser.library.listing.columns import Columns
from fashion_browser.library.listing.folder_tree import FolderTree
from fashion_browser.library.query import Counts, Filters
from fashion_browser.library.storage import listing_rows
from fashion_browser.library.storage.cache_files import CACHES, read_cache, write_arrays, write_cache
from fashion_browser.library.storage.catalog import Catalog, State, latest_revision
from fashion_browser.library.storage.database import Connection
from fashion_browser.library.storage.feature_rows import FeatureRows
from fashion_browser.library.storage.labels import ATTRIBUTE, CATEGORY, COLOUR, TAG, Label, Labels

_WORTH_SAVING = 20_000  # Photos changed since the columns were last saved.
_REMEMBERED_FILTERS = 64
_NO_PHOTOS = Columns.empty(
    {name: own for name, (_, own) in listing_rows.PHOTO_FIELDS.items()}, state=State.GONE
)


class Snapshot:
    def __init__(
        self, catalog: Catalog, columns: Columns, folder_tree: FolderTree, labels: Labels, schema: LabelSchema
    ) -> None:
        self._catalog = catalog
        self.columns, self.folder_tree, self.labels, self.schema = columns, folder_tree, labels, schema
        self._one_of_n = {
            value: group.name for group in schema.groups if group.exclusive for value in group.values
        }
        self._passing: dict[Filters, np.ndarray] = {}

    @cached_property
    def listed(self) -> np.ndarray:
        return self.columns["state"] <= State.OFFLINE

    def passing(self, filters: Filters) -> np.ndarray:
        """A flag for each id. Shared: don't change it."""
        if (passing := self._passing.get(filters)) is not None:
            return passing
        passing = self.listed.copy()
        rivals: dict[object, list[Label]] = defaultdict(list)
        for kind, names in ((CATEGORY, filters.categories), (COLOUR, filters.colours)):
            for name in names:
                rivals[kind, None].append(Label(kind, name))
        for name in filters.attributes:
            rivals[self._one_of_n.get(name, (ATTRIBUTE, name))].append(Label(ATTRIBUTE, name))
        for any_of in (*rivals.values(), *([Label(TAG, name)] for name in filters.tags)):
            passing &= self.showing(any_of)
        if filters.folders:
            passing &= self.folder_tree.within(filters.folders)[self.columns["folder"]]
        if filters.board is not None:
            passing &= self.flags(listing_rows.on_board(self._catalog.database, filters.board))
        if len(self._passing) >= _REMEMBERED_FILTERS:
            self._passing = {}
        self._passing[filters] = passing
        return passing

    def showing(self, any_of: Iterable[Label]) -> np.ndarray:
        return self.columns.showing(map(self.labels.find, any_of))

    def flags(self, ids: np.ndarray) -> np.ndarray:
        return self.columns.flags(ids)

    @cached_property
    def in_use(self) -> dict[int, Label]:
        """The labels that some listed photo shows."""
        shown = self.columns.with_label.items()
        return {label: self.labels.by_id[label] for label, photos in shown if self.listed[photos].any()}

    def counts(self, filters: Filters) -> Counts:
        """Where choices add to each other, as categories do, each is counted as if none of them were made."""
        none: frozenset = frozenset()
        widened = {CATEGORY: replace(filters, categories=none), COLOUR: replace(filters, colours=none)}
        counts: dict[str, dict[str, int]] = {kind: {} for kind in (CATEGORY, ATTRIBUTE, TAG, COLOUR)}
        for label, (kind, name) in self.in_use.items():
            among = widened.get(kind, filters)
            if kind == ATTRIBUTE and (group := self._one_of_n.get(name)):
                others = frozenset(
                    value for value in filters.attributes if self._one_of_n.get(value) != group
                )
                among = replace(filters, attributes=others)
            counts[kind][name] = int(np.count_nonzero(self.passing(among)[self.columns.with_label[label]]))
        anywhere = self.folder_totals(self.listed)
        folders = self.folder_totals(self.passing(replace(filters, folders=none)))
        return Counts(
            int(np.count_nonzero(self.passing(filters))),
            counts[CATEGORY],
            counts[ATTRIBUTE],
            counts[TAG],
            counts[COLOUR],
            {path: count for path, count in folders.items() if anywhere[path]},
        )

    def folder_totals(self, flags: np.ndarray) -> dict[Path, int]:
        return self.folder_tree.totals(
            np.bincount(self.columns["folder"][flags], minlength=self.folder_tree.size)
        )


class Snapshots:
    """Keeps up with the catalog, whichever process changes it, by reading only the rows that changed."""

    def __init__(self, catalog: Catalog, rows: FeatureRows) -> None:
        self.catalog, self.rows = catalog, rows
        self._path = catalog.folder / CACHES / "photo-columns-2.cache"
        self._latest: Snapshot | None = None
        self._revision = self._saved_revision = self._losses = 0
        self._analysed: dict[str, tuple[Columns, np.ndarray]] = {}
        self._refreshing, self._checking = threading.Lock(), threading.Lock()
        self.schema = LabelSchema()

    def current(self) -> Snapshot:
        with self._refreshing, self.catalog.database.reading() as connection:
            revision, of_paths = latest_revision(connection)
            old = self._latest
            if old and self._revision == revision and old.schema is self.schema:
                return old
            columns = old.columns if old else self._load(connection)
            if len(ids := listing_rows.changed_since(connection, self._revision)):
                columns = columns.updated(ids, int(ids[-1]), listing_rows.photo_batches(connection, ids))
            in_place = old and old.folder_tree.revision == of_paths
            tree = old.folder_tree if old and in_place else FolderTree(self.catalog, connection, of_paths)
            self._latest = Snapshot(self.catalog, columns, tree, Labels(connection), self.schema)
            self._revision = revision
            if np.count_nonzero(columns["revision"] > self._saved_revision) >= _WORTH_SAVING:
                write_cache(
                    self._path, lambda file: (write_arrays(file, np.array(revision)), columns.write(file))
                )
                self._saved_revision = revision
            return self._latest

    def _load(self, connection: Connection) -> Columns:
        """Empty unless the file is of this catalog's own past."""
        with read_cache(self._path) as file:
            if not (file and listing_rows.has_revision(connection, revision := int(np.load(file)))):
                return _NO_PHOTOS
            self._revision = self._saved_revision = revision
            return _NO_PHOTOS.read(file)

    def analysed(self, snapshot: Snapshot, model: Model) -> np.ndarray:
        """For each id, its content where features are stored that this model can use, and otherwise 0."""
        columns = snapshot.columns
        with self._checking:
            if self._losses != self.rows.losses:
                self._losses, self._analysed = self.rows.losses, {}
            before, known = self._analysed.get(model.features_key) or (_NO_PHOTOS, np.zeros(1, np.int64))
            if before is columns:
                return known
            contents, shared = columns["content"].copy(), min(len(columns), len(known))
            unsure = contents != 0
            unsure[:shared] &= contents[:shared] != known[:shared]
            # What was lacking stays so until its row changes.
            lacking = np.zeros_like(unsure)
            lacking[:shared] = unsure[:shared] & (columns["revision"][:shared] == before["revision"][:shared])
            asked = np.flatnonzero(unsure & ~lacking)
            lacking[asked] = ~self.rows.has(model, contents[asked])
            contents[lacking] = 0
            # Two models are in use while one replaces the other.
            others = [item for item in self._analysed.items() if item[0] != model.features_key][-1:]
            self._analysed = dict([*others, (model.features_key, (columns, contents))])
            return contents
