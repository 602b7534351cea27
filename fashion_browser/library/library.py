"""The library: one folder's catalog, features and indexes, and all that can be done with them.

For a dropped photo, `analyses.py` gives its pieces and tags, and `search/searcher.py` the similar photos.
"""

from __future__ import annotations

import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager, closing, suppress
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Self

from fashion_browser.arrays import chunks
from fashion_browser.errors import LibraryError, ModelError
from fashion_browser.garments import Box
from fashion_browser.imaging.scan import require_folder
from fashion_browser.library.analyses import Analyses
from fashion_browser.library.edits.boards import Boards, Canvases
from fashion_browser.library.edits.history import History
from fashion_browser.library.edits.label_log import LabelLog, LabelLogs
from fashion_browser.library.edits.pieces import Corrections, Outlines
from fashion_browser.library.edits.remarks import Notes, Stars
from fashion_browser.library.edits.searches import SavedSearches
from fashion_browser.library.edits.tags import Tags
from fashion_browser.library.features.store import Cluster
from fashion_browser.library.listing.data import LibraryData
from fashion_browser.library.listing.photos import Photos, Pieces
from fashion_browser.library.pictures import Pictures
from fashion_browser.library.query import NO_FILTERS, Comparison, Filters, Query, Results, Source
from fashion_browser.library.records import DuplicateGroup, Estimate, IndexReport, IndexStatus, Unused
from fashion_browser.library.scan.folders import Folders, Inbox
from fashion_browser.library.scan.heirs import WaitingWork
from fashion_browser.library.storage.backups import has_dangling_rows, restore_damaged
from fashion_browser.library.storage.catalog import latest_revision
from fashion_browser.library.storage.database import (
    BACKUPS,
    SIGNS_OF_DAMAGE,
    LibraryDamagedError,
    copy_database,
)
from fashion_browser.library.storage.migrations import CATALOG_FILE
from fashion_browser.library.storage.paths import stored_path
from fashion_browser.library.storage.photo_rows import parent_tags
from fashion_browser.library.storage.regions import update_shown
from fashion_browser.library.teaching import Teaching
from fashion_browser.outputs import output_file
from fashion_browser.progress import Progress, no_progress
from fashion_browser.wording import plural

if TYPE_CHECKING:
    from fashion_browser.inference.analysis import Analysis
    from fashion_browser.inference.model import Model
    from fashion_browser.inference.store import StoredModel
    from fashion_browser.library.indexing import IndexRun, OnStatus
    from fashion_browser.library.search.searcher import Searcher

__all__ = ["Library", "LibraryDamagedError", "recover", "remove_unless_needed"]


class Library:
    """An open library. Threads may share it and several processes open it. Any call may wait on the disk.

    Without a model it scans, lists and keeps edits, but can't analyse or search.
    """

    def __init__(self, folder: Path, model: Model | None = None) -> None:
        self.folder = folder.absolute()
        self.data = data = LibraryData(self.folder)  # Not part of the documented interface.
        catalog, database = data.catalog, data.catalog.database
        self.features = data.features
        self.photos = Photos(data)
        self.pieces = Pieces(data)
        self.folders = Folders(data)
        if sys.platform == "darwin":
            self.folders.respell_roots()
        self._analyses = Analyses(data, self.photos)
        self.pictures = Pictures(catalog)
        self.label_logs = LabelLogs(catalog)
        self.history = History(catalog, self.pictures)
        self.tags = Tags(data, self.photos, self.history, self._analyses)
        self.boards = Boards(database, self.photos, self.history)
        self.stars = Stars(database, self.history)
        self.notes = Notes(database, self.history)
        self.corrections = Corrections(database, self.history, self._analyses)
        self.outlines = Outlines(database, self.history)
        self.canvases = Canvases(database, self.history)
        self.searches = SavedSearches(database, self.photos, self.history)
        self.kept_aside = WaitingWork(catalog, self.history)
        self.inbox = Inbox(catalog, self.folders, self.photos)
        self.teaching = Teaching(data, self.pieces, self.tags, self.history, self.search)
        if model:
            self.use_model(model)

    @cached_property
    def _searcher(self) -> Searcher:
        """Made on first use. Search and indexing are imported late, or a quick edit would wait for them."""
        from fashion_browser.library.search.searcher import Searcher

        return Searcher(self.data, self.photos, self.pieces, self._analyses)

    @staticmethod
    def exists(folder: Path) -> bool:
        return (folder / CATALOG_FILE).is_file() or (folder / BACKUPS).is_dir()

    def close(self) -> None:
        self.data.close()
        self.label_logs.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.close()
        if error and (damage := self.damage_behind(error)):
            raise damage from error

    def damage_behind(self, error: BaseException) -> LibraryDamagedError | None:
        """Returns the damage, if any, that explains an unexpected error. It may read the whole catalog."""
        path = self.folder / CATALOG_FILE
        with suppress(OSError, LibraryError):
            if isinstance(error, SIGNS_OF_DAMAGE) and not _is_readable(path):
                return LibraryDamagedError(path)
        return None

    @property
    def model(self) -> Model | None:
        return self.data.model

    def required_model(self) -> Model:
        return self.data.required_model()

    def use_model(self, model: Model) -> None:
        """Switches model. Photos keep their tags, and stay searchable, until indexing reaches them."""
        models = self._searcher.models  # Made now, and so before threads can race to make it.
        if self.model and self.model.features_key != model.features_key:
            models.previous = self.model
        self.data.model = model
        self.data.snapshots.schema = model.schema

    def revision(self) -> int:
        """Returns a number that differs whenever photos, tags or boards have changed, in any process."""
        return latest_revision(self.data.catalog.database)[0]

    def estimate(self, folder: Path, progress: Progress = no_progress) -> Estimate:
        """Walks a folder to estimate what indexing it costs. Progress counts photos, with a total of 0."""
        from fashion_browser.library.indexing import indexing_cost

        return indexing_cost(self.data, folder, progress)

    def switch_cost(self, model: Model) -> Estimate:
        from fashion_browser.library.indexing import switching_cost

        return switching_cost(self.data, model)

    def index(
        self, folders: Sequence[Path] = (), on_status: OnStatus | None = None, cluster: Cluster | None = None
    ) -> IndexReport:
        """Adds the folders and brings them up to date; with none, all that were added before."""
        catalog = self.data.catalog
        # One of the library's roots may be unplugged; any other folder has to be there.
        new = [folder for folder in folders if stored_path(folder) not in catalog.roots()]
        for folder in new:
            require_folder(folder)
        for folder in new:
            self.folders.add(folder)
        run = self.index_run(on_status or (lambda status: None), cluster)
        run.scan([stored_path(folder) for folder in folders] or catalog.roots())
        if self.model:
            self.bring_up_to_date(run, self.model, folders)
        return run.report

    def index_run(self, on_status: OnStatus, cluster: Cluster | None = None) -> IndexRun:
        """Starts a run, for a caller that takes the steps of `index` one by one."""
        from fashion_browser.library.indexing import IndexRun

        return IndexRun(self.data, self._analyses, on_status, cluster)

    def bring_up_to_date(
        self, run: IndexRun, model: Model, within: Sequence[Path] = (), first: Path | None = None
    ) -> None:
        """Does all that follows a scan: analyses photos, builds search indexes, predicts taught tags."""
        run.update(model, within, first)
        indexes = self._searcher.indexes
        indexes.optimise(model, lambda done, total: run.on_status(IndexStatus("optimising", done, total)))
        self.teaching.update(lambda done, total: run.on_status(IndexStatus("retagging", done, total)))

    def analyze(self, source: Source, box: Box | None = None) -> Analysis:
        """Analyses a photo from its stored features or, with none, ahead of any background work."""
        if box is None and (photo := self.photos.id_of(source)):
            self._analyses.store_drawn_pieces([photo])  # Undo may have brought one back without its vector.
        return self._analyses.analyze(self.required_model(), source, box)

    def search(
        self,
        query: Query,
        filters: Filters = NO_FILTERS,
        k: int = 100,
        exact: bool = False,
        fold_duplicates: bool = False,
    ) -> Results:
        """Returns the k best photos that pass the filters. With `exact`, it reads every stored vector."""
        return self._searcher.search(query, filters, k, exact, fold_duplicates)

    def prepare_search(self, space: str | None = None) -> None:
        """Loads or builds an index ahead of the first search: by default, the one for a photo."""
        model = self._searcher.models.most_complete(self.required_model())
        self._searcher.indexes.load(model, space or model.spaces.for_pieces)

    def compare(self, first: Analysis, second: Analysis) -> Comparison:
        from fashion_browser.library.search.searcher import compare

        return compare(self.required_model(), first, second)

    def duplicates(
        self, filters: Filters = NO_FILTERS, progress: Progress = no_progress
    ) -> list[DuplicateGroup]:
        return self.photos.duplicates(filters, progress)

    def unused(self, *, other_models: bool = False) -> Unused:
        """Returns what `drop_unused` would free."""
        from fashion_browser.library.indexing import sweep

        return sweep(self.data, no_progress, other_models=other_models, drop=False)

    def drop_unused(self, progress: Progress = no_progress, *, other_models: bool = False) -> Unused:
        """Frees what no photo or model needs. With `other_models`, also what switching back would use."""
        from fashion_browser.library.indexing import sweep

        return sweep(self.data, progress, other_models=other_models, drop=True)

    def output_file(self, path: Path, *, force: bool) -> AbstractContextManager[Path]:
        """Opens an export as `outputs.output_file` does. It never replaces one of the library's photos."""
        return output_file(path, force=force, is_original=self.photos.find)

    def label_log(self, dataset_key: str) -> LabelLog:
        return LabelLog(self.label_logs, dataset_key)


def recover(folder: Path) -> str:
    """Restores a closed library from its backups, if it is damaged. Returns what was done, in words.

    Index it afterwards: photos whose features survive aren't analysed again.
    """
    return restore_damaged(folder, _is_readable)


def remove_unless_needed(model: StoredModel, active: Model) -> None:
    """Removes a model, unless a library still searches some photos with it."""
    from fashion_browser.inference.store import remove_model
    from fashion_browser.library.model_switch import known_libraries, photos_that_need

    for folder in sorted(filter(Library.exists, known_libraries())):
        with Library(folder) as library:
            if count := photos_that_need(library.data, model.folder, active):
                raise ModelError(
                    plural(
                        "The library in {folder} still searches {count} photo with “{name}”; "
                        "let it finish indexing with the model in use first.",
                        "The library in {folder} still searches {count} photos with “{name}”; "
                        "let it finish indexing with the model in use first.",
                        count,
                        folder=folder,
                        name=model.name,
                    )
                )
    remove_model(model)


def _is_readable(catalog: Path) -> bool:
    """Reads all of a copy of a catalog, since SQLite can't tell a garbled value from a true one."""
    with TemporaryDirectory() as scratch:
        try:
            copy_database(catalog, Path(scratch, CATALOG_FILE))
            with closing(Library(Path(scratch))) as library:
                # A backup with one stray row is still better than none.
                is_backup = catalog.name != CATALOG_FILE
                if not is_backup and has_dangling_rows(library.data.catalog.database):
                    return False
                _read_all(library)
        except (LibraryDamagedError, *SIGNS_OF_DAMAGE):
            return False
    return True


def _read_all(library: Library) -> None:
    catalog, photos = library.data.catalog, library.photos
    with catalog.changing() as change:  # This parses every photo's labels and corrections.
        every_id = change.connection.column("SELECT id FROM photos")
        update_shown(change, every_id)
        parent_tags(change.connection, every_id)
    photos.counts()
    photos.skipped()
    library.folders.tree()
    library.searches.all()
    library.label_logs.links()
    for ids in chunks(photos.ids(), 1000):
        for read_rows in (photos.records, library.pieces.of, library.tags.of, library.notes.of):
            read_rows(ids)
    for board in library.boards.all():
        library.canvases.read(board.id)
    for dataset in library.label_logs.datasets():
        library.label_log(dataset).entries()
