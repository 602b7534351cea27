"""The first start."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PySide6.QtCore import QRectF, Qt, Signal
from PySide6.QtGui import QImage, QPainter, QPainterPath, QPaintEvent
from PySide6.QtWidgets import QButtonGroup, QWidget

from fashion_browser.inference.store import COMMERCIAL, DEFAULT, StoredModel
from fashion_browser.translation import N_, _
from fashion_browser.ui import dialogs
from fashion_browser.ui.controls.choices import Choice
from fashion_browser.ui.models import BACKBONE_TERMS
from fashion_browser.ui.photo.images import to_qimage
from fashion_browser.ui.start.backbone import download_note
from fashion_browser.ui.widgets import Item, Label, button, centred, column, row, scrolling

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
    """`subject` is what the program was started on, if anything."""

    library_chosen = Signal(object)  # With a folder or photo to begin on, or None.
    demo_chosen = Signal()
    backbone_folder_wanted = Signal()

    def __init__(
        self, models: Sequence[StoredModel], active: Path, needs_download: bool, subject: Path | None
    ) -> None:
        super().__init__()
        group = QButtonGroup(self)
        self._models = models
        self.choices = {model.key: Choice(group, *map(_, _OFFERS[model.key])) for model in models}
        for model in models:
            self.choices[model.key].radio.setChecked(model.folder == active)
        self.pictures = _Pictures()
        self.add_button = (
            button(
                _("Open {name}").format(name=subject.name),
                lambda: self.library_chosen.emit(subject),
                "primary",
            )
            if subject
            else button(_("Add a photo folder"), self._choose_folder, "primary", "folder-plus")
        )
        self.demo_button = button(_("Try the demo"), self.demo_chosen.emit, icon="play")
        self.skip_button = button(
            _("Start with an empty library"), lambda: self.library_chosen.emit(None), "link"
        )
        for large in (self.add_button, self.demo_button):
            large.setMinimumSize(200, 42)

        content: list[Item] = [
            self.pictures,
            14,
            _line("Fashion Browser", "title"),
            _line(
                _("Drop in a photo of a garment, and get its landmarks, its tags and similar garments."),
                "muted",
            ),
            12,
            row(None, self.add_button, self.demo_button, None, spacing=12),
            row(None, self.skip_button, None),
            12,
        ]
        if models:
            content += [
                row(*self.choices.values(), spacing=12),
                2,
                _line(
                    _("You can change the model later. {terms}").format(terms=_(BACKBONE_TERMS)), "caption"
                ),
            ]
        if needs_download:
            have_files = button(_("I have its files already…"), self.backbone_folder_wanted.emit, "link")
            content += [6, _line(download_note(), "caption"), row(None, have_files, None)]
        self.setLayout(column(scrolling(centred(column(None, *content, None, spacing=6), _WIDTH))))

    @property
    def chosen_model(self) -> StoredModel | None:
        return next((model for model in self._models if self.choices[model.key].radio.isChecked()), None)

    def _choose_folder(self) -> None:
        if folder := dialogs.choose_folder(self, _("Add a photo folder")):
            self.library_chosen.emit(folder)


def draw_pictures() -> list[QImage]:
    """Off the UI thread."""
    from fashion_browser.demo.designs import choose_design
    from fashion_browser.demo.scenes import draw_flat

    rng = np.random.default_rng(0)
    return [
        to_qimage(draw_flat(choose_design(rng, [name]), rng, 2 * _PICTURE_HEIGHT).image) for name in _PICTURED
    ]


class _Pictures(QWidget):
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


def _line(text: str, role: str) -> Label:
    label = Label(text, role, wrap=True)
    label.setAlignment(Qt.AlignmentFlag.AlignCenter)
    return label
