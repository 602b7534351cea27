"""The first start: the welcome screen, and getting the backbone in a dialog or under the open pages."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
from PySide6.QtCore import QRectF, Qt, Signal
from PySide6.QtGui import QImage, QPainter, QPainterPath, QPaintEvent
from PySide6.QtWidgets import QButtonGroup, QWidget

from fashion_browser.inference.model import Model
from fashion_browser.inference.siglip import weights
from fashion_browser.inference.store import COMMERCIAL, DEFAULT, StoredModel
from fashion_browser.translation import N_, _
from fashion_browser.ui import dialogs, widgets
from fashion_browser.ui.models import BACKBONE_TERMS
from fashion_browser.ui.page import AppContext, sentence_for
from fashion_browser.ui.painting import to_qimage
from fashion_browser.ui.tasks import Task, Worker
from fashion_browser.ui.widgets import TextLabel, button, column, container, row
from fashion_browser.wording import describe_size

_OFFERS = {
    DEFAULT: (
        N_("For research and education"),
        N_(
            "The most accurate model. It learned from DeepFashion, "
            "whose terms allow non-commercial research and education only."
        ),
    ),
    COMMERCIAL: (
        N_("For commercial work"),
        N_("No DeepFashion photo or label has shaped this model. Its tags and landmarks are less accurate."),
    ),
}
_PICTURED = ("Jacket", "Dress", "Tee", "Skirt", "Sweater", "Jeans")
_WIDTH = 780
_PICTURE_HEIGHT = 160


class WelcomeScreen(QWidget):
    """The first screen. `path` is the folder or photo that the program was started on, if any."""

    library_chosen = Signal(object)  # With a folder or photo to open, or None.
    demo_chosen = Signal()
    backbone_folder_wanted = Signal()

    def __init__(
        self, models: Sequence[StoredModel], active: Path, needs_download: bool, path: Path | None
    ) -> None:
        super().__init__()
        group = QButtonGroup(self)
        self._models = models
        self.choices = {model.key: widgets.Choice(group, *map(_, _OFFERS[model.key])) for model in models}
        for model in models:
            self.choices[model.key].radio.setChecked(model.folder == active)
        self.pictures = _PictureRow()
        self.add_button = (
            button(_("Open {name}").format(name=path.name), lambda: self.library_chosen.emit(path), "primary")
            if path
            else button(_("Add a photo folder"), self._choose_folder, "primary", "folder-plus")
        )
        self.demo_button = button(_("Try the demo"), self.demo_chosen.emit, icon="play")
        skip = button(_("Start with an empty library"), lambda: self.library_chosen.emit(None), "link")
        for large in (self.add_button, self.demo_button):
            large.setMinimumSize(200, 42)

        slogan = _("Drop in a photo of a garment, and get its landmarks, its tags and similar garments.")
        titles = _centred_label("Fashion Browser", "title"), _centred_label(slogan, "muted")
        buttons = row(None, self.add_button, self.demo_button, None, spacing=12), row(None, skip, None)
        content: list[widgets.Item] = [self.pictures, 14, *titles, 12, *buttons, 12]
        if models:
            terms = _("You can change the model later. {terms}").format(terms=_(BACKBONE_TERMS))
            content += [row(*self.choices.values(), spacing=12), 2, _centred_label(terms, "caption")]
        if needs_download:
            have_files = button(_("I have its files already…"), self.backbone_folder_wanted.emit, "link")
            content += [6, _centred_label(download_note(), "caption"), row(None, have_files, None)]
        page = widgets.centred(column(None, *content, None, spacing=6), _WIDTH)
        self.setLayout(column(widgets.scrolling(page)))

    @property
    def chosen_model(self) -> StoredModel | None:
        return next((model for model in self._models if self.choices[model.key].radio.isChecked()), None)

    def _choose_folder(self) -> None:
        if folder := dialogs.choose_folder(self, _("Add a photo folder")):
            self.library_chosen.emit(folder)


def draw_pictures() -> list[QImage]:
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
        with QPainter(self) as painter:
            painter.setRenderHints(painter.RenderHint.Antialiasing | painter.RenderHint.SmoothPixmapTransform)
            for image, width in zip(self._images, widths, strict=True):
                frame, outline = QRectF(left, 0, width, self.height()), QPainterPath()
                outline.addRoundedRect(frame, 10, 10)
                painter.setClipPath(outline)
                painter.drawImage(frame, image)
                left += width + gap


def _centred_label(text: str, role: str) -> TextLabel:
    label = TextLabel(text, role, wrap=True)
    label.setAlignment(Qt.AlignmentFlag.AlignCenter)
    return label


def download_note() -> str:
    return _(
        "Reading photos takes {name}, an image network: one download of {size}. "
        "After that the program works offline. Your photos never leave this computer."
    ).format(name=weights.PUBLISHED.title, size=describe_size(weights.DOWNLOAD_SIZE))


class BackboneDialog(dialogs.HeadedDialog):
    """Downloads the backbone or takes it from a folder. Once it is accepted, open the model again."""

    def __init__(self, parent: QWidget, worker: Worker) -> None:
        self.progress = widgets.ProgressStrip(None, describe_size)
        self.problem = widgets.StatusLabel()
        content = TextLabel(download_note(), wrap=True), self.progress, self.problem
        super().__init__(parent, _("Get the backbone"), *content, accept=_("Download"))
        self._worker = worker
        self.folder_button = button(_("I have the files…"), self.choose_folder)
        self.buttons.addButton(self.folder_button, self.buttons.ButtonRole.ResetRole)
        self.buttons.accepted.disconnect()
        self.buttons.accepted.connect(self.download)
        self.rejected.connect(worker.cancel)
        self.setFixedWidth(520)

    def download(self) -> None:
        self._start(_("Downloading"))
        self._worker.latest(
            lambda task: weights.download_picture_half(task.progress),
            lambda _result: self.accept(),
            failed=self._fail,
            progress=self.progress.advance,
        )

    def choose_folder(self) -> None:
        question = _("The folder with the files of {name}").format(name=weights.REPOSITORY)
        if folder := dialogs.choose_folder(self, question):
            self._start(_("Checking the files"))
            check = partial(weights.remember_folder, folder)
            self._worker.latest(lambda _task: check(), lambda _result: self.accept(), failed=self._fail)

    def _start(self, title: str) -> None:
        self.problem.say("")
        self.accept_button.setEnabled(False)
        self.progress.start(title)

    def _fail(self, error: Exception) -> None:
        self.progress.finish()
        self.accept_button.setEnabled(True)
        self.problem.say(sentence_for(error), "danger")


class DownloadBar(QWidget):
    """The backbone's download, under open pages. It is hidden until `start`.

    The model is opened again when indexing can begin, and again at the end.
    """

    def __init__(self, context: AppContext) -> None:
        super().__init__()
        self._context, self._worker = context, context.worker(self)
        self.progress = widgets.ProgressStrip(_("Pause"), describe_size)
        self.progress.cancelled.connect(lambda: self._stop(_("The backbone's download is paused.")))
        self.problem = widgets.StatusLabel()
        self.resume_button = button(_("Go on"), self.start, "primary")
        self.folder_button = button(_("I have the files…"), self._choose_folder)
        controls = row(self.problem, self.folder_button, self.resume_button, grow=self.problem)
        self._stopped = container(controls)
        layout = column(self.progress, self._stopped, margin=(14, 8, 14, 8))
        self.setLayout(column(container(layout, "foot")))
        self.hide()

    def start(self) -> None:
        if self._context.downloading:
            return
        self._context.downloading = True
        self._stopped.hide()
        self.progress.start(_("Downloading the backbone. Analysis begins when half of it is here."))
        self.show()
        self._worker.latest(
            self._download,
            lambda _result: self._finish(),
            failed=lambda error: self._stop(sentence_for(error), "danger"),
            progress=self.progress.advance,
        )

    def _download(self, task: Task) -> None:
        weights.download_picture_half(lambda done, _half: task.progress(done, weights.DOWNLOAD_SIZE))
        task.post(self._begin_analysis)
        weights.download(task.progress)

    def _begin_analysis(self) -> None:
        self.progress.title.setText(_("Downloading the rest of the backbone, for searching by words"))
        self._open_model_again()

    def _finish(self) -> None:
        self._context.downloading = False
        self.hide()
        self._open_model_again()

    def _open_model_again(self) -> None:
        """Opens the model with the backbone in its usual folder, whichever was named at the start."""
        context, folder = self._context, self._context.model.folder
        context.worker(self).latest(lambda _task: Model(folder), context.set_model)

    def _stop(self, reason: str, tone: str = "muted") -> None:
        self._worker.cancel()
        self._context.downloading = False
        self.progress.finish()
        self.problem.say(reason, tone)
        self._stopped.show()

    def _choose_folder(self) -> None:
        dialog = BackboneDialog(self.window(), self._worker)
        dialog.accepted.connect(self.start)
        dialog.open()
        dialog.choose_folder()
