"""Opens a model and a library off the UI thread, asking the user whatever that takes."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QMimeData, QObject, Signal
from PySide6.QtWidgets import QWidget

from fashion_browser.errors import ModelError
from fashion_browser.inference import store
from fashion_browser.inference.model import Model
from fashion_browser.inference.siglip import weights
from fashion_browser.library.library import Library, LibraryDamagedError, recover
from fashion_browser.locations import default_library_dir
from fashion_browser.translation import _
from fashion_browser.ui import dialogs
from fashion_browser.ui.page import AppContext, Demo, dropped_paths, sentence_for
from fashion_browser.ui.start.demo import demo_library_dir, open_demo
from fashion_browser.ui.start.welcome import (
    BackboneDialog,
    StartScreen,
    TermsScreen,
    WelcomeScreen,
    draw_pictures,
)
from fashion_browser.ui.tasks import Task, WorkerPool
from fashion_browser.ui.widgets import EmptyState, ProgressStrip, TextLabel, button, centred, column
from fashion_browser.wording import model_title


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
    """The steps from starting to the pages.

    `close_pages` closes the open pages, and returns False if the user would rather keep them.
    """

    screen_ready = Signal(QWidget)
    context_ready = Signal(AppContext, object)  # With a folder or photo to open, or None.

    def __init__(self, window: QWidget, launch: Launch, close_pages: Callable[[], bool]) -> None:
        super().__init__(window)
        self._window, self._launch, self._close_pages = window, launch, close_pages
        self._workers = WorkerPool(self._show_problem, self)
        self._worker = self._workers.worker(self)
        self._picture_worker = self._workers.worker(self)
        self._welcome: WelcomeScreen | None = None
        self._retry: Callable[[], None] = self.open_library
        self._unfinished_download = False

    @property
    def busy(self) -> bool:
        return self._workers.busy

    def open_library(self, path: Path | None = None) -> None:
        """Opens the user's library, by way of the welcome screen if there is none yet."""

        def decide(model: Model, needs_download: bool) -> None:
            if Library.exists(self._launch.library_dir) or (path and not needs_download):
                self._open_user_library(model, path)
            else:
                self._show_welcome(model, needs_download, path)

        self._open_model(partial(self.open_library, path), decide)

    def open_demo(self) -> None:
        self._open_model(self.open_demo, partial(self._with_backbone, self._open_demo))

    def can_drop(self, mime: QMimeData) -> bool:
        return self._welcome is not None and bool(dropped_paths(mime))

    def drop(self, mime: QMimeData) -> None:
        self._create_library(dropped_paths(mime)[0])

    def shut_down(self) -> None:
        self._workers.close()

    def _create_library(self, path: Path | None) -> None:
        def proceed(model: Model, needs_download: bool) -> None:
            self._unfinished_download |= bool(path) and needs_download  # The welcome has stated its size.
            self._open_user_library(model, path)

        self._open_model(partial(self._create_library, path), proceed)

    def _open_model(self, retry: Callable[[], None], proceed: Callable[[Model, bool], None]) -> None:
        if not self._close_pages():
            return
        self._retry = retry
        if not (self._launch.model or store.has_chosen_model()) and _shipped_models():
            self._ask_about_terms()
            return
        if not self._welcome:
            self._show(QWidget())

        def open_model(_task: Task) -> tuple[Model, bool]:
            model = self._launch.open_model()
            self._unfinished_download = model.needs_download and weights.PUBLISHED.was_begun()
            return model, not model.backbone.can_run

        self._worker.latest(open_model, lambda opened: proceed(*opened))

    def _with_backbone(self, proceed: Callable[[Model], None], model: Model, needs_download: bool) -> None:
        if not needs_download:
            proceed(model)
            return
        size_was_shown = self._welcome is not None
        dialog = self._backbone_dialog()
        if size_was_shown:
            dialog.download()
        else:
            dialog.rejected.connect(lambda: self.open_library())

    def _backbone_dialog(self) -> BackboneDialog:
        dialog = BackboneDialog(self._window, self._worker)
        dialog.accepted.connect(lambda: self._retry_with(backbone_dir=None))
        dialog.open()
        return dialog

    def _open_user_library(self, model: Model, path: Path | None) -> None:
        folder = self._launch.library_dir
        self._worker.latest(
            lambda _task: Library(folder, model), lambda library: self._finish(library, model, None, path)
        )

    def _open_demo(self, model: Model) -> None:
        progress = ProgressStrip()
        progress.cancelled.connect(self.open_library)
        progress.start(_("Drawing the archive"))
        title = TextLabel(_("Setting up the demo"), "heading")
        note = _(
            "The program draws an archive of garments, and gives it a library of its own. "
            "Yours is left as it is."
        )
        self._show(centred(column(None, title, TextLabel(note, "muted", wrap=True), 12, progress, None), 560))
        self._worker.latest(
            lambda task: open_demo(model, task.stages(progress.advance_stage)),
            lambda opened: self._finish(opened[0], model, opened[1], None),
        )

    def _finish(self, library: Library, model: Model, demo: Demo | None, path: Path | None) -> None:
        self._welcome = None
        self._picture_worker.cancel()
        context = AppContext(library, model, demo)
        # A large catalog is read while the pages are built. They meet any failure again, and report it.
        context.worker(self).latest(lambda _task: library.photos.count(), failed=lambda _error: None)
        self.context_ready.emit(context, path)
        if self._unfinished_download:
            context.backbone_needed.emit()

    def _ask_about_terms(self) -> None:
        screen = TermsScreen(_shipped_models())
        screen.answered.connect(self._use)
        self._show_with_pictures(screen)

    def _show_welcome(self, model: Model, needs_download: bool, path: Path | None) -> None:
        welcome = WelcomeScreen(model.card, not self._launch.model, needs_download, path)
        welcome.terms_wanted.connect(self._ask_about_terms)
        welcome.library_chosen.connect(self._create_library)
        welcome.demo_chosen.connect(self.open_demo)
        welcome.backbone_folder_wanted.connect(partial(self._take_backbone_from_folder, path))
        self._show_with_pictures(welcome)
        self._welcome = welcome

    def _show_with_pictures(self, screen: StartScreen) -> None:
        self._show(screen)
        self._picture_worker.latest(lambda _task: draw_pictures(), screen.pictures.show_images)

    def _take_backbone_from_folder(self, path: Path | None) -> None:
        self._retry = partial(self.open_library, path)
        self._backbone_dialog().choose_folder()

    def _show_problem(self, error: Exception) -> None:
        buttons = [button(_("Try again"), self._retry)]
        if isinstance(error, ModelError):
            title = _("The model can't be used")
            for model in _shipped_models():
                text = _("Use “{name}”").format(name=model_title(model.name))
                buttons.append(button(text, partial(self._use, model)))
        else:
            title = _("The library can't be opened")
            buttons.append(button(_("Open another library…"), self._choose_library))
            if isinstance(error, LibraryDamagedError):
                buttons.append(button(_("Restore from a backup"), self.restore_library, "primary"))
        self._show(EmptyState("warning-circle", title, sentence_for(error), *buttons))

    def _use(self, model: store.StoredModel) -> None:
        if self._launch.model:  # Named for this start only, so the choice isn't kept either.
            self._retry_with(model=model.folder)
        else:
            self._worker.latest(lambda _task: store.activate(model), lambda _result: self._retry())

    def restore_library(self) -> None:
        """Restores a damaged library from its backup, and opens it."""
        if not self._close_pages():
            return
        self._show(QWidget())
        folder = demo_library_dir() if self._retry == self.open_demo else self._launch.library_dir
        self._worker.latest(lambda _task: recover(folder), self._retry_after_restoring)

    def _retry_after_restoring(self, outcome: str) -> None:
        title = _("The library was restored")
        dialogs.HeadedDialog(self._window, title, TextLabel(outcome, wrap=True)).open()
        self._retry()

    def _choose_library(self) -> None:
        question = _("A library's folder, or an empty one for a new library")
        if folder := dialogs.choose_folder(self._window, question):
            self._retry_with(library=folder)

    def _retry_with(self, **changes: Any) -> None:
        self._launch = replace(self._launch, **changes)
        self._retry()

    def _show(self, screen: QWidget) -> None:
        self._welcome = None
        self._picture_worker.cancel()
        self.screen_ready.emit(screen)


def _shipped_models() -> list[store.StoredModel]:
    return [model for model in store.list_models() if model.shipped]
