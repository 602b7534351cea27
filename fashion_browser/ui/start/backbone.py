"""Fetching the backbone, or taking it from a folder."""

from pathlib import Path

from PySide6.QtWidgets import QWidget

from fashion_browser.inference.siglip import weights
from fashion_browser.translation import _
from fashion_browser.ui import dialogs
from fashion_browser.ui.context import sentence_for
from fashion_browser.ui.controls.progress_strip import ProgressStrip
from fashion_browser.ui.tasks import Worker
from fashion_browser.ui.widgets import Label, StatusLabel, button
from fashion_browser.wording import describe_size


def download_note() -> str:
    return _(
        "Reading photos takes {name}, an image network: one download of {size}. "
        "After that the program works offline. Your photos never leave this computer."
    ).format(name=weights.PUBLISHED.title, size=describe_size(weights.DOWNLOAD_SIZE))


class BackboneDialog(dialogs.Dialog):
    """Accepted once photos can be analysed; open the model again then."""

    def __init__(self, parent: QWidget, worker: Worker) -> None:
        self.progress = ProgressStrip(None, describe_size)
        self.problem = StatusLabel()
        title = _("Get the backbone")
        super().__init__(
            parent,
            title,
            Label(title, "heading"),
            Label(download_note(), wrap=True),
            self.progress,
            self.problem,
            accept=_("Download"),
        )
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
            lambda _unused: self.accept(),
            failed=self._fail,
            progress=self.progress.advance,
        )

    def choose_folder(self) -> None:
        if folder := dialogs.choose_folder(
            self, _("The folder with the files of {name}").format(name=weights.REPOSITORY)
        ):
            self._take(folder)

    def _take(self, folder: Path) -> None:
        self._start(_("Checking the files"))
        self._worker.latest(
            lambda _unused: weights.remember_folder(folder), lambda _unused: self.accept(), failed=self._fail
        )

    def _start(self, title: str) -> None:
        self.problem.say("")
        self.accept_button.setEnabled(False)
        self.progress.start(title)

    def _fail(self, error: Exception) -> None:
        self.progress.finish()
        self.accept_button.setEnabled(True)
        self.problem.say(sentence_for(error), "danger")
