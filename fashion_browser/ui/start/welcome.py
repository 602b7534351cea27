"""The first start: the question of terms, the welcome screen, and getting the backbone."""

from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path

import numpy as np
from PySide6.QtCore import QRectF, Qt, Signal
from PySide6.QtGui import QImage, QPainter, QPainterPath, QPaintEvent
from PySide6.QtWidgets import QPushButton, QWidget

from fashion_browser.inference.card import ModelCard
from fashion_browser.inference.model import Model
from fashion_browser.inference.siglip import weights
from fashion_browser.inference.store import COMMERCIAL, DEFAULT, StoredModel
from fashion_browser.translation import N_, _
from fashion_browser.ui import dialogs, widgets
from fashion_browser.ui.models import TermsLabel
from fashion_browser.ui.page import AppContext, sentence_for
from fashion_browser.ui.painting import to_qimage
from fashion_browser.ui.tasks import Task, Worker
from fashion_browser.ui.widgets import TextLabel, button, column, container, row
from fashion_browser.wording import describe_size, model_title

_ANSWERS = {
    COMMERCIAL: (
        N_("Yes, for commercial work"),
        N_("You get the model that no non-commercial photo or label has shaped. It is less accurate."),
    ),
    DEFAULT: (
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


class StartScreen(QWidget):
    """Drawn garments and the program's name, over a screen's content."""

    def lay_out(self, *content: widgets.Item) -> None:
        self.pictures = _PictureRow()
        slogan = _("Drop in a photo of a garment, and get its landmarks, its tags and similar garments.")
        titles = _centred_label("Fashion Browser", "title"), _centred_label(slogan, "muted")
        page = column(None, self.pictures, 14, *titles, 12, *content, None, spacing=6)
        self.setLayout(column(widgets.scrolling(widgets.centred(page, _WIDTH))))


class TermsScreen(StartScreen):
    """Asks whether this is for commercial work, which decides among the shipped models."""

    answered = Signal(StoredModel)

    def __init__(self, shipped: Sequence[StoredModel]) -> None:
        super().__init__()
        self.answers: dict[str, QPushButton] = {}
        cards = row(spacing=12)
        for model in sorted(shipped, key=lambda model: [*_ANSWERS].index(model.key)):
            answer, effect = map(_, _ANSWERS[model.key])
            self.answers[model.key] = button(answer, partial(self.answered.emit, model))
            self.answers[model.key].setMinimumSize(260, 42)
            content = row(None, self.answers[model.key], None), _centred_label(effect, "muted"), None
            cards.addWidget(container(column(*content, spacing=10, margin=16), "card"), 1)
        question = _centred_label(_("Is this for commercial work?"), "heading")
        meaning = _("That includes any work for a brand, a shop or a client. You can change the model later.")
        self.lay_out(8, question, _centred_label(meaning, "muted"), 8, cards)


class WelcomeScreen(StartScreen):
    """Offers a folder or the demo. `path` is the folder or photo that the program was started on, if any."""

    library_chosen = Signal(object)  # With a folder or photo to open, or None.
    demo_chosen = Signal()
    terms_wanted = Signal()
    backbone_folder_wanted = Signal()

    def __init__(self, card: ModelCard, may_change: bool, needs_download: bool, path: Path | None) -> None:
        super().__init__()
        self.add_button = (
            button(_("Open {name}").format(name=path.name), lambda: self.library_chosen.emit(path), "primary")
            if path
            else button(_("Add a photo folder"), self._choose_folder, "primary", "folder-plus")
        )
        self.demo_button = button(_("Try the demo"), self.demo_chosen.emit, icon="play")
        skip = button(_("Start with an empty library"), lambda: self.library_chosen.emit(None), "link")
        for large in (self.add_button, self.demo_button):
            large.setMinimumSize(200, 42)

        buttons = row(None, self.add_button, self.demo_button, None, spacing=12), row(None, skip, None)
        model = TextLabel(_("Model: {name}").format(name=model_title(card.name)), "muted")
        self.terms, self.change_button = TermsLabel(), button(_("Change…"), self.terms_wanted.emit, "link")
        self.terms.show_card(card)
        change = [self.change_button] if may_change else []
        content: list[widgets.Item] = [*buttons, 12, row(None, model, self.terms, *change, None)]
        if needs_download:
            have_files = button(_("I have its files already…"), self.backbone_folder_wanted.emit, "link")
            content += [6, _centred_label(download_note(), "caption"), row(None, have_files, None)]
        self.lay_out(*content)

    def _choose_folder(self) -> None:
        if folder := dialogs.choose_folder(self, _("Add a photo folder")):
            self.library_chosen.emit(folder)


@cache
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
        self.progress.title.setText(_("Downloading the rest of the backbone, for searching by any words"))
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
