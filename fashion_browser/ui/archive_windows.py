"""The windows on a shared archive: one searches it, and one publishes the library to it."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QImage
from PySide6.QtWidgets import QCheckBox, QLineEdit, QWidget

from fashion_browser.cluster import publishing, searching
from fashion_browser.cluster.publishing import PublishCounts, PublishPlan
from fashion_browser.cluster.searching import ArchiveHit
from fashion_browser.errors import BackboneMissingError, PhotoError
from fashion_browser.imaging.colours import FAMILIES
from fashion_browser.imaging.decode import load_photo
from fashion_browser.inference.siglip import weights
from fashion_browser.library.query import Filters, Query
from fashion_browser.library.storage.labels import TAG
from fashion_browser.translation import _
from fashion_browser.ui import dialogs, widgets
from fashion_browser.ui.archive_menu import OpenArchive
from fashion_browser.ui.browse.labels import KINDS_IN_ORDER
from fashion_browser.ui.grid import ThumbnailGrid
from fashion_browser.ui.menus import context_menu
from fashion_browser.ui.page import AppContext, TaskStrip, accept_as_copy, dropped_paths
from fashion_browser.ui.painting import to_qimage
from fashion_browser.ui.photo_view import PhotoView
from fashion_browser.ui.tasks import Task, WorkerPool
from fashion_browser.ui.thumbnails import Caption, GridSource, Thumbnail, fitted
from fashion_browser.ui.widgets import StatusLabel, button, column, container, named, row
from fashion_browser.wording import comma_list, describe_size, label_title, photo_count

_MAX_RESULTS = 100
_LONGEST_NAME = 24


class HitSource(GridSource):
    def __init__(self, hits: Sequence[ArchiveHit], thumbnails: Mapping[int, bytes]) -> None:
        super().__init__([hit.entry.whole.key for hit in hits])
        self.hits, self._thumbnails = hits, thumbnails

    def picture(self, row: int) -> bytes:
        return self._thumbnails.get(self.hits[row].id, b"")

    def load(self, row: int, width: int, height: int) -> Thumbnail:
        entry, image = self.hits[row].entry, load_photo(self.picture(row)).image
        return Thumbnail(fitted(image, width, height), entry.width, entry.height)

    def caption(self, row: int, thumbnail: Thumbnail | None) -> Caption:
        hit = self.hits[row]
        matched = hit.piece or hit.entry.whole
        tags = comma_list([name for facet, name in hit.entry.whole.labels if facet == TAG])
        title = label_title(matched.category or matched.kind or "")
        return Caption(title, hit.path.name, tooltip=f"{hit.path}\n{tags}".strip())


class SearchWindow(QWidget):
    """A separate window, so that the library works whatever the server does."""

    def __init__(self, parent: QWidget, workers: WorkerPool, open_archive: OpenArchive) -> None:
        super().__init__(parent, Qt.WindowType.Window)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setAcceptDrops(True)
        self.resize(parent.size() * 0.9)
        self._workers, self._open_archive = workers, open_archive
        self.results = HitSource([], {})
        self._photo: Path | bytes | None = None  # To search by.
        self.words = named(QLineEdit(placeholderText=_("Describe a garment, or drop a photo")), _("Search"))
        self.tag = named(QLineEdit(placeholderText=_("With the tag")), _("Tag"))
        self.tag.setMaximumWidth(150)
        kinds, colours = ({name: label_title(name) for name in names} for names in (KINDS_IN_ORDER, FAMILIES))
        self.piece = widgets.choice_box(_("Piece"), {"": _("Any piece")} | kinds)
        self.colour = widgets.choice_box(_("Colour"), {"": _("Any colour")} | colours)
        self._choose = button(_("Photo…"), self._choose_photo, icon="image")
        self._clear_photo = button("", lambda: self._set_photo(None), icon="x")
        self._clear_photo.hide()
        for field in (self.words, self.tag):
            field.setClearButtonEnabled(True)
            field.setAcceptDrops(False)
            field.returnPressed.connect(self.search)
            field.textChanged.connect(lambda text: None if text else self.search())
        for box in (self.piece, self.colour):
            box.currentIndexChanged.connect(lambda: self.search())
        bar = row(self.words, self._choose, self._clear_photo, self.piece, self.colour, self.tag)
        self.grid = ThumbnailGrid(caption_lines=2)
        self._progress = TaskStrip(workers.worker(self), amount=describe_size)
        self.status = self._progress.status
        offer = _("Get the backbone ({size})", size=describe_size(weights.DOWNLOAD_SIZE))
        self._get_backbone = button(offer, self._download, "primary")
        top = column(container(bar), row(self.status, self._get_backbone), self._progress, margin=12)
        self.setLayout(column(container(top, "bar"), self.grid, spacing=0))
        self.grid.activated.connect(self.open_original)
        self.grid.preview_requested.connect(self.open_original)
        self.grid.menu_requested.connect(self._show_menu)
        self.search()

    def search(self) -> None:
        kind, colour = self.piece.currentData(), self.colour.currentData()
        by_photo = self._photo is not None  # Then the kind chooses its piece, and otherwise it is a filter.
        query = Query(self._photo, words=self.words.text(), piece=kind if kind and by_photo else None)
        kinds = frozenset([kind] if kind and not by_photo else [])
        base = Filters(kinds=kinds, colours=frozenset({colour} - {""}))
        tags = [self.tag.text()] if self.tag.text().strip() else []  # Only the archive knows what they mean.

        def work(task: Task) -> None:
            with self._open_archive() as archive:
                filters = searching.filters_for(archive, tags, base)
                hits = searching.search(archive, query, filters, _MAX_RESULTS)
                thumbnails = archive.thumbnails([hit.id for hit in hits])
                task.post(self._show, archive.uri, searching.count(archive), HitSource(hits, thumbnails))

        self._get_backbone.hide()
        self._progress.end(_("Searching…"))
        self._progress.worker.latest(work, failed=self._fail)

    def open_original(self, index: int) -> None:
        path = self.results.hits[index].path
        OriginalDialog(self, self._workers, path, self.results.picture(index)).open()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if dropped_paths(event.mimeData()):
            accept_as_copy(event)

    def dropEvent(self, event: QDropEvent) -> None:
        for path in dropped_paths(event.mimeData())[:1]:
            accept_as_copy(event)
            self._set_photo(path, path.name)

    def closeEvent(self, event: QCloseEvent) -> None:
        self._progress.end()
        self.grid.shut_down()

    def _show(self, uri: str, total: int, results: HitSource) -> None:
        self.setWindowTitle(_("Shared archive: {uri}", uri=uri))
        self.results = results
        self.grid.set_source(results)
        text = (
            _("Showing {count:,} of {photos}. Double-click one to open it, or right-click to find similar.")
            if len(results)
            else _("Nothing was found among {photos}; try other words, or fewer filters.")
        )
        self.status.say(text.format(count=len(results), photos=photo_count(total)))

    def _fail(self, error: Exception) -> None:
        self.results = HitSource([], {})
        self.grid.set_source(self.results)
        self._get_backbone.setVisible(isinstance(error, BackboneMissingError))
        self.status.show_error(error)

    def _download(self) -> None:
        def download(task: Task) -> None:
            weights.download(task.progress)

        self._get_backbone.hide()
        self._progress.run(_("Downloading the backbone"), download, lambda _result: self.search(), self._fail)

    def _show_menu(self, point: QPoint) -> None:
        if (index := self.grid.current) is not None:
            picture, name = self.results.picture(index), self.results.hits[index].path.name
            menu = context_menu(self)
            menu.addAction(_("Open"), lambda: self.open_original(index))
            menu.addAction(_("Find similar"), partial(self._set_photo, picture, name))
            menu.popup(point)

    def _set_photo(self, photo: Path | bytes | None, name: str = "") -> None:
        self._photo = photo
        short = widgets.shortened(name, _LONGEST_NAME)
        self._clear_photo.setText(widgets.plain_caption(_("Like {name}", name=short)))
        self._clear_photo.setVisible(photo is not None)
        self._choose.setVisible(photo is None)
        self.search()

    def _choose_photo(self) -> None:
        if path := dialogs.choose_file(self, _("Search by a photo")):
            self._set_photo(path, path.name)


_SIDE = 2400


class OriginalDialog(dialogs.Dialog):
    """A result, large. It is shown here, since the desktop would run a program that the path names."""

    def __init__(self, parent: QWidget, workers: WorkerPool, path: Path, thumbnail: bytes) -> None:
        self.view, self.status = PhotoView(), StatusLabel()
        super().__init__(parent, path.name, self.view, widgets.ElidedLabel(str(path), "muted"), self.status)
        self.view.setMinimumSize(600, 480)
        self.reveal_button = self.add_button(_("Show in folder"), lambda: dialogs.reveal(path))
        self.reveal_button.setEnabled(False)

        def load(task: Task) -> None:
            try:
                photo, reached = load_photo(path, _SIDE), True
            except PhotoError:
                photo, reached = load_photo(thumbnail), False
            task.post(self._show, to_qimage(photo.image), reached)

        workers.worker(self).latest(load, failed=self.status.show_error)

    def _show(self, image: QImage, reached: bool) -> None:
        self.view.set_photo(image, image.width(), image.height())
        self.reveal_button.setEnabled(reached)
        if not reached:
            self.status.say(_("The original can't be reached from this computer, so this is its thumbnail."))


class PublishDialog(dialogs.TaskDialog):
    """Shows what publishing would send, and sends it once that is agreed."""

    def __init__(self, parent: QWidget, context: AppContext, open_archive: OpenArchive) -> None:
        self.summary = widgets.TextLabel(wrap=True)
        self.allow_open = QCheckBox(_("Publish although anyone can get in"))
        progress, title = TaskStrip(context.worker(self.summary)), _("Publish to a shared archive")
        super().__init__(parent, progress, title, self.summary, self.allow_open, accept=_("Publish"))
        progress.controls = self.accept_button, self.allow_open
        self.allow_open.hide()
        self.allow_open.toggled.connect(self.accept_button.setEnabled)
        self.setMinimumWidth(540)
        self._context, self._open_archive = context, open_archive
        self._plan: PublishPlan | None = None
        progress.ended.connect(lambda: self.accept_button.setEnabled(self._plan is not None))

        def plan(task: Task) -> tuple[str, PublishPlan]:
            with open_archive() as archive:
                return archive.uri, publishing.plan(context.library, archive, task.progress)

        progress.run(_("Comparing with the archive"), plan, lambda result: self._show_plan(*result))

    def accept(self) -> None:
        if self._plan:
            send = partial(self._send, self._plan, self.allow_open.isChecked())
            self.progress.run(_("Publishing"), send, self._finish)

    def _send(self, plan: PublishPlan, allow_open: bool, task: Task) -> PublishCounts:
        with self._open_archive() as archive:
            return publishing.publish(plan, archive, task.progress, allow_open=allow_open)

    def _show_plan(self, uri: str, plan: PublishPlan) -> None:
        self._plan = plan
        self.heading.setText(_("Publish to {uri}", uri=uri))
        self.summary.setText("\n\n".join(plan.describe()))
        self.allow_open.setVisible(plan.exposed)
        self.accept_button.setEnabled(plan.has_work and not plan.exposed)

    def _finish(self, counts: PublishCounts) -> None:
        text = _("Published: {sent:,} sent, {removed:,} removed, {unchanged:,} unchanged.")
        self._context.notify(text.format(**counts._asdict()))
        super().accept()
