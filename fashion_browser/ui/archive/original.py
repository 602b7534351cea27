"""A result, large. It is shown here, since the desktop would run a program that an archive's path names."""

from pathlib import Path

from PySide6.QtGui import QImage
from PySide6.QtWidgets import QWidget

from fashion_browser.errors import PhotoError
from fashion_browser.imaging.decode import load_photo
from fashion_browser.translation import _
from fashion_browser.ui import dialogs, file_manager
from fashion_browser.ui.context import sentence_for
from fashion_browser.ui.photo.images import to_qimage
from fashion_browser.ui.photo.view import PhotoView
from fashion_browser.ui.tasks import Workers
from fashion_browser.ui.widgets import ElidedLabel, StatusLabel, button

_SIDE = 2400


class OriginalDialog(dialogs.Dialog):
    def __init__(self, parent: QWidget, workers: Workers, path: Path, thumbnail: bytes) -> None:
        self.view, self.status = PhotoView(), StatusLabel()
        super().__init__(parent, path.name, self.view, ElidedLabel(str(path), "muted"), self.status)
        self.view.setMinimumSize(600, 480)
        self.reveal_button = button(_("Show in folder"), lambda: file_manager.reveal(path))
        self.buttons.addButton(self.reveal_button, self.buttons.ButtonRole.ResetRole)
        self.reveal_button.setEnabled(False)
        workers.worker(self).latest(
            lambda task: _load(path, thumbnail),
            lambda loaded: self._show(*loaded),
            failed=lambda error: self.status.say(sentence_for(error), "danger"),
        )

    def _show(self, image: QImage, reached: bool) -> None:
        self.view.set_photo(image, image.width(), image.height())
        self.reveal_button.setEnabled(reached)
        if not reached:
            self.status.say(_("The original can't be reached from this computer, so this is its thumbnail."))


def _load(path: Path, thumbnail: bytes) -> tuple[QImage, bool]:
    try:
        return to_qimage(load_photo(path, _SIDE).image), True
    except PhotoError:
        return to_qimage(load_photo(thumbnail).image), False
