"""An archive in a window of its own, beside the library, which goes on whatever the server does."""

from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QMenu, QWidget

from fashion_browser.cluster.archive import searching
from fashion_browser.errors import BackboneMissingError
from fashion_browser.inference.siglip import weights
from fashion_browser.translation import _
from fashion_browser.ui.archive.connect_dialog import OpenArchive
from fashion_browser.ui.archive.original import OriginalDialog
from fashion_browser.ui.archive.results import FoundSource
from fashion_browser.ui.archive.search_bar import SearchBar
from fashion_browser.ui.context import sentence_for
from fashion_browser.ui.controls.progress_strip import ProgressStrip
from fashion_browser.ui.grid.view import ThumbnailGrid
from fashion_browser.ui.page import dropped_paths
from fashion_browser.ui.tasks import Task, Workers
from fashion_browser.ui.widgets import StatusLabel, button, column, container, row
from fashion_browser.wording import describe_size, photo_count

_SHOWN = 100


class SearchWindow(QWidget):
    def __init__(self, parent: QWidget, workers: Workers, open_archive: OpenArchive) -> None:
        super().__init__(parent, Qt.WindowType.Window)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setAcceptDrops(True)
        self.resize(parent.size() * 0.9)
        self._workers, self._worker, self._open_archive = workers, workers.worker(self), open_archive
        self.results = FoundSource([], {})
        self.bar, self.status, self.grid = SearchBar(), StatusLabel(), ThumbnailGrid(caption_lines=2)
        self._progress = ProgressStrip(None, describe_size)
        offer = _("Get the backbone ({size})").format(size=describe_size(weights.DOWNLOAD_SIZE))
        self._get_backbone = button(offer, self._download, "primary")
        top = column(self.bar, row(self.status, self._get_backbone), self._progress, margin=12)
        self.setLayout(column(container(top, "bar"), self.grid, spacing=0))
        self.bar.changed.connect(self.search)
        self.grid.activated.connect(self.open_original)
        self.grid.preview_requested.connect(self.open_original)
        self.grid.menu_requested.connect(self._show_menu)
        self.search()

    @property
    def busy(self) -> bool:
        return self._worker.busy

    def search(self) -> None:
        query, base, tags = self.bar.search()

        def work(task: Task) -> tuple[str, int, FoundSource]:
            with self._open_archive() as archive:
                filters = searching.filters_for(archive, tags, base)
                found = searching.search(archive, query, filters, _SHOWN)
                thumbnails = archive.thumbnails([own.id for own in found])
                return archive.uri, searching.count(archive), FoundSource(found, thumbnails)

        self._get_backbone.hide()
        self._progress.finish()
        self.status.say(_("Searching…"))
        self._worker.latest(work, lambda result: self._show(*result), failed=self._fail)

    def open_original(self, place: int) -> None:
        OriginalDialog(
            self, self._workers, self.results.found[place].path, self.results.picture(place)
        ).open()

    def find_similar(self, place: int) -> None:
        self.bar.set_photo(self.results.picture(place), self.results.found[place].path.name)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if dropped_paths(event.mimeData()):
            event.setDropAction(Qt.DropAction.CopyAction)  # A move would have the file manager delete it.
            event.accept()

    def dropEvent(self, event: QDropEvent) -> None:
        for path in dropped_paths(event.mimeData())[:1]:
            event.setDropAction(Qt.DropAction.CopyAction)
            event.accept()
            self.bar.set_photo(path, path.name)

    def closeEvent(self, event: QCloseEvent) -> None:
        self._worker.cancel()
        self.grid.shut_down()

    def _show(self, uri: str, total: int, results: FoundSource) -> None:
        self.setWindowTitle(_("Shared archive: {uri}").format(uri=uri))
        self._set_results(results)
        text = (
            _("Showing {count:,} of {photos}. Double-click one to open it, or right-click to find similar.")
            if len(results)
            else _("Nothing was found among {photos}; try other words, or fewer filters.")
        )
        self.status.say(text.format(count=len(results), photos=photo_count(total)))

    def _set_results(self, results: FoundSource) -> None:
        self.results = results
        self.grid.set_source(results)

    def _fail(self, error: Exception) -> None:
        self._set_results(FoundSource([], {}))
        self._progress.finish()
        self._get_backbone.setVisible(isinstance(error, BackboneMissingError))
        self.status.say(sentence_for(error), "danger")

    def _download(self) -> None:
        self._get_backbone.hide()
        self.status.say("")
        self._progress.start(_("Downloading the backbone"))
        self._worker.latest(
            lambda task: weights.download(task.progress),
            lambda _nothing: self.search(),
            failed=self._fail,
            progress=self._progress.advance,
        )

    def _show_menu(self, point: QPoint) -> None:
        if (place := self.grid.current) is not None:
            menu = QMenu(self)
            menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
            menu.addAction(_("Open"), lambda: self.open_original(place))
            menu.addAction(_("Find similar"), lambda: self.find_similar(place))
            menu.popup(point)
