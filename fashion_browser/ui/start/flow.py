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
from fashion_browser.inference.store import active_model_dir
from fashion_browser.library.library import Library, LibraryDamagedError, recover
from fashion_browser.locations import data_dir, default_library_dir
from fashion_browser.translation import N_, _
from fashion_browser.ui import dialogs
from fashion_browser.ui.models import terms_of
from fashion_browser.ui.page import AppContext, Demo, dropped_paths, sentence_for
from fashion_browser.ui.start.welcome import BackboneDialog, WelcomeScreen, draw_pictures
from fashion_browser.ui.tasks import Task, WorkerPool
from fashion_browser.ui.widgets import EmptyState, Label, ProgressStrip, button, centred, column
from fashion_browser.wording import model_title


@dataclass(frozen=True)
class Launch:
    library: Path | None = None
    model: Path | None = None
    backbone_dir: Path | None = None

    @property
    def library_dir(self) -> Path:
        return (self.library or default_library_dir()).absolute()

    def open_model(self) -> Model:
        return Model(self.model or active_model_dir(), self.backbone_dir)


def demo_library_dir() -> Path:
    return data_dir().absolute() / "demo" / "library"


_DEMO_NOTE = N_(
    "The program draws an archive of garments, and gives it a library of its own. Yours is left as it is."
)


class StartFlow(QObject):
    """`close_pages` closes what is open, and is false where the user would rather keep it."""

    screen_ready = Signal(QWidget)
    context_ready = Signal(AppContext, object)  # With a folder or photo to begin on, or None.

    def __init__(self, window: QWidget, launch: Launch, close_pages: Callable[[], bool]) -> None:
        super().__init__(window)
        self._window, self._launch, self._close_pages = window, launch, close_pages
        self._workers = WorkerPool(self._show_problem, self)
        self._worker = self._workers.worker(self)
        self._artist = self._workers.worker(self)
        self._welcome: WelcomeScreen | None = None
        self._retry: Callable[[], None] = self.open_library
        self._unfinished_download = False

    @property
    def busy(self) -> bool:
        return self._workers.busy

    def open_library(self, subject: Path | None = None) -> None:
        """The user's own, by way of the welcome where there is none yet."""

        def decide(model: Model, needs_download: bool) -> None:
            if Library.exists(self._launch.library_dir) or (subject and not needs_download):
                self._open_own(model, subject)
            else:
                self._show_welcome(model, needs_download, subject)

        self._begin(partial(self.open_library, subject), decide)

    def open_demo(self) -> None:
        self._begin(self.open_demo, partial(self._with_backbone, self._open_demo))

    def can_drop(self, mime: QMimeData) -> bool:
        return self._welcome is not None and bool(dropped_paths(mime))

    def drop(self, mime: QMimeData) -> None:
        self._create_library(dropped_paths(mime)[0])

    def shut_down(self) -> None:
        self._workers.close()

    def _create_library(self, subject: Path | None) -> None:
        def proceed(model: Model, needs_download: bool) -> None:
            self._unfinished_download |= bool(subject) and needs_download  # The welcome has told its size.
            self._open_own(model, subject)

        self._begin(partial(self._create_library, subject), proceed)

    def _begin(self, retry: Callable[[], None], proceed: Callable[[Model, bool], None]) -> None:
        if not self._close_pages():
            return
        self._retry = retry
        chosen = self._welcome.chosen_model if self._welcome else None
        if not self._welcome:
            self._show(QWidget())

        def open_model(_task: Task) -> tuple[Model, bool]:
            if chosen:
                store.activate(chosen)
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

    def _open_own(self, model: Model, subject: Path | None) -> None:
        folder = self._launch.library_dir
        self._worker.latest(
            lambda _unused: Library(folder, model),
            lambda library: self._finish(library, model, None, subject),
        )

    def _open_demo(self, model: Model) -> None:
        progress = ProgressStrip()
        progress.cancelled.connect(self.open_library)
        progress.start(_("Drawing the archive"))
        content = (
            Label(_("Setting up the demo"), "heading"),
            Label(_(_DEMO_NOTE), "muted", wrap=True),
            12,
            progress,
        )
        self._show(centred(column(None, *content, None), 560))

        def work(task: Task) -> tuple[Library, Demo]:
            from fashion_browser.ui.start.demo import open_demo

            return open_demo(model, task.stages(progress.advance_stage))

        self._worker.latest(work, lambda opened: self._finish(opened[0], model, opened[1], None))

    def _finish(self, library: Library, model: Model, demo: Demo | None, subject: Path | None) -> None:
        self._welcome = None
        self._artist.cancel()
        context = AppContext(library, model, demo)
        self.context_ready.emit(context, subject)
        if self._unfinished_download:
            context.backbone_needed.emit()
        if model.card.terms and not (demo or self._launch.model or store.has_chosen_model()):
            context.notify(terms_of(model.card), (_("Choose a model…"), context.models_wanted.emit))

    def _show_welcome(self, model: Model, needs_download: bool, subject: Path | None) -> None:
        shipped = [stored for stored in store.list_models() if stored.shipped]
        free_to_choose = not self._launch.model and model.folder in [stored.folder for stored in shipped]
        welcome = WelcomeScreen(shipped if free_to_choose else [], model.folder, needs_download, subject)
        welcome.library_chosen.connect(self._create_library)
        welcome.demo_chosen.connect(self.open_demo)
        welcome.backbone_folder_wanted.connect(partial(self._take_backbone_from_folder, subject))
        self._show(welcome)
        self._welcome = welcome
        self._artist.latest(lambda _unused: draw_pictures(), welcome.pictures.show_images)

    def _take_backbone_from_folder(self, subject: Path | None) -> None:
        self._retry = partial(self.open_library, subject)
        self._backbone_dialog().choose_folder()

    def _show_problem(self, error: Exception) -> None:
        ways = [button(_("Try again"), self._retry)]
        if isinstance(error, ModelError):
            title = _("The model can't be used")
            ways += [
                button(
                    _("Use “{name}”").format(name=model_title(model.name)), partial(self._fall_back_to, model)
                )
                for model in store.list_models()
                if model.shipped
            ]
        else:
            title = _("The library can't be opened")
            ways.append(button(_("Open another library…"), self._choose_library))
            if isinstance(error, LibraryDamagedError):
                ways.append(button(_("Restore from a backup"), self.restore_library, "primary"))
        self._show(EmptyState("warning-circle", title, sentence_for(error), *ways))

    def _fall_back_to(self, model: store.StoredModel) -> None:
        if self._launch.model:  # Named for this start only, so the choice isn't kept either.
            self._retry_with(model=model.folder)
        else:
            self._worker.latest(lambda _unused: store.activate(model), lambda _unused: self._retry())

    def restore_library(self) -> None:
        """From its backup, after damage was found."""
        if not self._close_pages():
            return
        self._show(QWidget())
        folder = demo_library_dir() if self._retry == self.open_demo else self._launch.library_dir
        self._worker.latest(lambda _unused: recover(folder), self._retry_after_restoring)

    def _retry_after_restoring(self, outcome: str) -> None:
        title = _("The library was restored")
        dialogs.Dialog(self._window, title, Label(title, "heading"), Label(outcome, wrap=True)).open()
        self._retry()

    def _choose_library(self) -> None:
        if folder := dialogs.choose_folder(
            self._window, _("A library's folder, or an empty one for a new library")
        ):
            self._retry_with(library=folder)

    def _retry_with(self, **changes: Any) -> None:
        self._launch = replace(self._launch, **changes)
        self._retry()

    def _show(self, screen: QWidget) -> None:
        self._welcome = None
        self._artist.cancel()
        self.screen_ready.emit(screen)
