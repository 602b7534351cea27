"""From starting the program to its pages: the question of terms, the welcome, and getting the backbone."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from PySide6.QtCore import QMimeData, QObject, QRectF, Signal
from PySide6.QtGui import QImage, QPainterPath, QPaintEvent
from PySide6.QtWidgets import QWidget

from fashion_browser.errors import ModelError
from fashion_browser.inference import store
from fashion_browser.inference.model import Model
from fashion_browser.inference.siglip import weights
from fashion_browser.library.library import Library, LibraryDamagedError, recover
from fashion_browser.locations import default_library_dir
from fashion_browser.translation import N_, _
from fashion_browser.ui import dialogs, widgets
from fashion_browser.ui.models import TermsLabel
from fashion_browser.ui.page import AppContext, Demo, TaskStrip, demo_library_dir, dropped_paths
from fashion_browser.ui.painting import smooth_painter, to_qimage
from fashion_browser.ui.tasks import Task, Worker, WorkerPool, sentence_for
from fashion_browser.ui.widgets import TextLabel, button, centred, column, container, row
from fashion_browser.wording import describe_size, model_title

_ANSWERS = {
    store.COMMERCIAL: (
        N_("Yes, for commercial work"),
        N_("You get the model that no non-commercial photo or label has shaped. It is less accurate."),
    ),
    store.DEFAULT: (
        N_("No, for research or education"),
        N_(
            "You get the most accurate model. It learned from DeepFashion, "
            "whose terms allow non-commercial research and education only."
        ),
    ),
}
_PICTURED = ("Jacket", "Dress", "Tee", "Skirt", "Sweater", "Jeans")
_WIDTH = 780
_PICTURE_HEIGHT = 160
_centred_label = partial(TextLabel, wrap=True, centre=True)


@dataclass(frozen=True)
class Launch:
    """The folders that the command line named."""

    library: Path | None = None
    model: Path | None = None
    backbone_dir: Path | None = None

    @property
    def library_dir(self) -> Path:
        return (self.library or default_library_dir()).absolute()

    def open_model(self) -> Model:
        return Model(self.model or store.active_model_dir(), self.backbone_dir)


class StartFlow(QObject):
    """Opens a model and a library off the UI thread, asking the user whatever that takes.

    `close_pages` closes the open pages, and returns False if the user would rather keep them.
    """

    screen_ready = Signal(QWidget)
    context_ready = Signal(AppContext, object)  # With a folder or photo to open, or None.

    def __init__(self, window: QWidget, launch: Launch, close_pages: Callable[[], bool]) -> None:
        super().__init__(window)
        self._window, self._launch, self._close_pages = window, launch, close_pages
        self.workers = WorkerPool(self._show_problem, self)
        self._worker, self._picture_worker = self.workers.worker(self), self.workers.worker(self)
        self._retry: Callable[[], None] = self.open_library  # Starts again after a question or a failure.
        self._on_welcome = False
        self._resumes_download = False

    def open_library(self, path: Path | None = None, *, create: bool = False) -> None:
        """Opens the user's library, and then `path` in it. A missing one is made after the welcome screen."""

        def proceed(model: Model, needs_download: bool) -> None:
            folder = self._launch.library_dir
            if create and path and needs_download:  # The welcome has stated its size.
                self._resumes_download = True
            if create or Library.exists(folder) or (path and not needs_download):
                self._worker.latest(lambda _task: Library(folder, model), partial(self._finish, model, path))
            else:
                self._show_welcome(model, needs_download, path)

        self._open_model(partial(self.open_library, path, create=create), proceed)

    def open_demo(self) -> None:
        def proceed(model: Model, needs_download: bool) -> None:
            if not needs_download:
                self._set_up_demo(model)
            elif self._on_welcome:  # It has stated the size, so the download begins at once.
                self._offer_backbone().accept()
            else:
                self._offer_backbone().rejected.connect(lambda: self.open_library())

        self._open_model(self.open_demo, proceed)

    def restore_library(self) -> None:
        """Restores a damaged library from its backup, and opens it."""

        def report(outcome: str) -> None:
            title = _("The library was restored")
            dialogs.HeadedDialog(self._window, title, TextLabel(outcome, wrap=True)).open()
            self._retry()

        if self._close_pages():
            self._show(QWidget())
            folder = demo_library_dir() if self._retry == self.open_demo else self._launch.library_dir
            self._worker.latest(lambda _task: recover(folder), report)

    def can_drop(self, mime: QMimeData) -> bool:
        return self._on_welcome and bool(dropped_paths(mime))

    def drop(self, mime: QMimeData) -> None:
        self.open_library(dropped_paths(mime)[0], create=True)

    def _open_model(self, retry: Callable[[], None], proceed: Callable[[Model, bool], None]) -> None:
        """Passes `proceed` the model and whether it needs a download to run, once the user has chosen one."""
        if not self._close_pages():
            return
        self._retry = retry
        if not (self._launch.model or store.has_chosen_model()) and _shipped_models():
            self._ask_about_terms()
            return
        if not self._on_welcome:
            self._show(QWidget())

        def open_model(task: Task) -> None:
            model = self._launch.open_model()
            self._resumes_download = model.needs_download and weights.PUBLISHED.was_begun()
            task.post(proceed, model, not model.backbone.can_run)

        self._worker.latest(open_model)

    def _set_up_demo(self, model: Model) -> None:
        def set_up(task: Task) -> None:
            from fashion_browser.ui.demo import open_demo

            library, demo = open_demo(model, task.stages(progress.advance_stage))
            task.post(self._finish, model, None, library, demo)

        progress = widgets.ProgressStrip(_("Cancel"))
        progress.cancelled.connect(self.open_library)
        progress.start(_("Drawing the archive"))
        title = TextLabel(_("Setting up the demo"), "heading")
        note = _(
            "The program draws an archive of garments, and gives it a library of its own. "
            "Yours is left as it is."
        )
        self._show(centred(column(None, title, TextLabel(note, "muted", wrap=True), 12, progress, None), 560))
        self._worker.latest(set_up)

    def _finish(self, model: Model, path: Path | None, library: Library, demo: Demo | None = None) -> None:
        self._on_welcome = False
        self._picture_worker.cancel()
        context = AppContext(library, model, demo)
        # A large catalog is read while the pages are built. They meet any failure again, and report it.
        context.worker(self).latest(lambda _task: library.photos.count(), failed=lambda _error: None)
        self.context_ready.emit(context, path)
        if self._resumes_download:
            context.backbone_needed.emit()

    def _ask_about_terms(self) -> None:
        """Asks whether this is for commercial work, which decides among the shipped models."""
        cards = row(spacing=12)
        for model in sorted(_shipped_models(), key=lambda model: [*_ANSWERS].index(model.key)):
            text, effect = map(_, _ANSWERS[model.key])
            answer = button(text, partial(self._use, model))
            answer.setMinimumSize(260, 42)
            content = row(None, answer, None), _centred_label(effect, "muted"), None
            cards.addWidget(container(column(*content, spacing=10, margin=16), "card"), 1)
        question = _centred_label(_("Is this for commercial work?"), "heading")
        meaning = _("That includes any work for a brand, a shop or a client. You can change the model later.")
        self._show_under_pictures(8, question, _centred_label(meaning, "muted"), 8, cards)

    def _show_welcome(self, model: Model, needs_download: bool, path: Path | None) -> None:
        """Offers a folder or the demo. `path` is the folder or photo that the program was started on."""
        create = partial(self.open_library, create=True)

        def add_folder() -> None:
            if folder := dialogs.choose_folder(self._window, _("Add a photo folder")):
                create(folder)

        def find_backbone() -> None:
            self._retry = partial(self.open_library, path)
            self._offer_backbone().choose_folder()

        if path:
            add = button(_("Open {name}", name=path.name), partial(create, path), "primary")
        else:
            add = button(_("Add a photo folder"), add_folder, "primary", "folder-plus")
        demo = button(_("Try the demo"), self.open_demo, icon="play")
        for large in (add, demo):
            large.setMinimumSize(200, 42)
        skip = button(_("Start with an empty library"), create, "link")
        name = TextLabel(_("Model: {name}", name=model_title(model.card.name)), "muted")
        terms = TermsLabel()
        terms.show_card(model.card)
        change = [] if self._launch.model else [button(_("Change…"), self._ask_about_terms, "link")]
        content: list[widgets.Item] = [row(None, add, demo, None, spacing=12), row(None, skip, None)]
        content += [12, row(None, name, terms, *change, None)]
        if needs_download:
            have_files = button(_("I have its files already…"), find_backbone, "link")
            content += [6, _centred_label(_download_note(), "caption"), row(None, have_files, None)]
        self._show_under_pictures(*content)
        self._on_welcome = True

    def _show_under_pictures(self, *content: widgets.Item) -> None:
        """Shows a screen with drawn garments and the program's name over its content."""
        pictures = _PictureRow()
        slogan = _("Drop in a photo of a garment, and get its landmarks, its tags and similar garments.")
        titles = _centred_label("Fashion Browser", "title"), _centred_label(slogan, "muted")
        screen = column(None, pictures, 14, *titles, 12, *content, None, spacing=6)
        self._show(container(column(widgets.scrolling(centred(screen, _WIDTH)))))
        self._picture_worker.latest(lambda _task: _draw_pictures(), pictures.show_images)

    def _show_problem(self, error: Exception) -> None:
        buttons = [button(_("Try again"), self._retry)]
        if isinstance(error, ModelError):
            title = _("The model can't be used")
            for model in _shipped_models():
                text = _("Use “{name}”", name=model_title(model.name))
                buttons.append(button(text, partial(self._use, model)))
        else:
            title = _("The library can't be opened")
            buttons.append(button(_("Open another library…"), self._choose_library))
            if isinstance(error, LibraryDamagedError):
                buttons.append(button(_("Restore from a backup"), self.restore_library, "primary"))
        self._show(widgets.EmptyState("warning-circle", title, sentence_for(error), *buttons))

    def _show(self, screen: QWidget) -> None:
        self._on_welcome = False
        self._picture_worker.cancel()
        self.screen_ready.emit(screen)

    def _offer_backbone(self) -> "BackboneDialog":
        dialog = BackboneDialog(self._window, self._worker)
        dialog.accepted.connect(lambda: self._retry_with(backbone_dir=None))
        dialog.open()
        return dialog

    def _use(self, model: store.StoredModel) -> None:
        if self._launch.model:  # Named for this start only, so the choice isn't kept either.
            self._retry_with(model=model.folder)
        else:
            self._worker.latest(lambda _task: store.activate(model), lambda _result: self._retry())

    def _choose_library(self) -> None:
        question = _("A library's folder, or an empty one for a new library")
        if folder := dialogs.choose_folder(self._window, question):
            self._retry_with(library=folder)

    def _retry_with(self, **changes: Any) -> None:
        self._launch = replace(self._launch, **changes)
        self._retry()


def _shipped_models() -> list[store.StoredModel]:
    return [model for model in store.list_models() if model.shipped]


@cache
def _draw_pictures() -> list[QImage]:
    """Draws the welcome screen's garments. Call it off the UI thread."""
    from fashion_browser.demo.designs import choose_design
    from fashion_browser.demo.scenes import draw_flat

    rng = np.random.default_rng(0)
    return [
        to_qimage(draw_flat(choose_design(rng, [name]), rng, 2 * _PICTURE_HEIGHT).image) for name in _PICTURED
    ]


class _PictureRow(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._images: list[QImage] = []
        self.setFixedHeight(_PICTURE_HEIGHT)

    def show_images(self, images: list[QImage]) -> None:
        self._images = images
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        gap = 12
        widths = [image.width() * self.height() / image.height() for image in self._images]
        left = (self.width() - sum(widths) - gap * (len(widths) - 1)) / 2
        with smooth_painter(self) as painter:
            for image, width in zip(self._images, widths, strict=True):
                frame, outline = QRectF(left, 0, width, self.height()), QPainterPath()
                outline.addRoundedRect(frame, 10, 10)
                painter.setClipPath(outline)
                painter.drawImage(frame, image)
                left += width + gap


def _download_note() -> str:
    return _(
        "Reading photos takes {name}, an image network: one download of {size}. "
        "After that the program works offline. Your photos never leave this computer.",
        name=weights.PUBLISHED.title,
        size=describe_size(weights.DOWNLOAD_SIZE),
    )


class BackboneDialog(dialogs.DownloadDialog):
    """Downloads the backbone or takes it from a folder. Once it is accepted, open the model again."""

    def __init__(self, parent: QWidget, worker: Worker) -> None:
        title = _("Get the backbone")
        note = widgets.TextLabel(_download_note(), wrap=True)
        super().__init__(parent, worker, title, note, weights.download_picture_half)
        self.add_button(_("I have the files…"), self.choose_folder)
        self.setFixedWidth(520)

    def choose_folder(self) -> None:
        question = _("The folder with the files of {name}", name=weights.REPOSITORY)
        if folder := dialogs.choose_folder(self, question):
            self.accept_after(_("Checking the files"), lambda _progress: weights.remember_folder(folder))


class DownloadBar(QWidget):
    """The backbone's download, under open pages. It is hidden until the context needs the backbone.

    The model is opened again when indexing can begin, and again at the end.
    """

    def __init__(self, context: AppContext) -> None:
        super().__init__()
        self._context = context
        self.progress = progress = TaskStrip(context.worker(self), _("Pause"), describe_size)
        resume = button(_("Go on"), self._start, "primary")
        have_files = button(_("I have the files…"), self._choose_folder)
        self._stopped = container(row(progress.status, have_files, resume, grow=progress.status))
        self.setLayout(column(container(column(progress, self._stopped, margin=(14, 8, 14, 8)), "foot")))
        self.hide()
        progress.cancelled.connect(lambda: progress.end(_("The backbone's download is paused.")))
        progress.ended.connect(self._stop)
        context.backbone_needed.connect(self._start)

    def _start(self) -> None:
        if not self._context.downloading:
            self._context.downloading = True
            self._stopped.hide()
            title = _("Downloading the backbone. Analysis begins when half of it is here.")
            self.progress.run(title, self._download, self._finish)
            self.show()

    def _stop(self) -> None:
        self._context.downloading = False
        self._stopped.show()

    def _download(self, task: Task) -> None:
        weights.download_picture_half(lambda done, _half: task.progress(done, weights.DOWNLOAD_SIZE))
        task.post(self._begin_analysis)
        weights.download(task.progress)

    def _begin_analysis(self) -> None:
        self.progress.title.setText(_("Downloading the rest of the backbone, for searching by any words"))
        self._open_model_again()

    def _finish(self, _result: None) -> None:
        self.hide()
        self._open_model_again()

    def _open_model_again(self) -> None:
        """Opens the model with the backbone in its usual folder, whichever was named at the start."""
        context, folder = self._context, self._context.model.folder
        context.worker(self).latest(lambda _task: Model(folder), context.set_model)

    def _choose_folder(self) -> None:
        dialog = BackboneDialog(self.window(), self.progress.worker)
        dialog.accepted.connect(self._start)
        dialog.open()
        dialog.choose_folder()
