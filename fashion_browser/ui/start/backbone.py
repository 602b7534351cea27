"""Fetching the backbone, or taking it from a folder."""

from pathlib import Path

from PySide6.QtWidgets import QWidget

from fashion_browser.inference.model import Model
from fashion_browser.inference.siglip import weights
from fashion_browser.progress import describe_size
from fashion_browser.ui import dialogs
from fashion_browser.ui.context import AppContext, sentence_for
from fashion_browser.ui.controls.progress_strip import ProgressStrip
from fashion_browser.ui.tasks import Worker
from fashion_browser.ui.widgets import Label, StatusLabel, button

DOWNLOAD_NOTE = (
    "Reading photos takes SigLIP, Google's image network: "
    f"one download of {describe_size(weights.DOWNLOAD_SIZE)}. "
    "After that the program works offline. Your photos never leave this computer."
)


class BackboneDialog(dialogs.Dialog):
    """Accepted once the files are in their usual place; open the model again then."""

    def __init__(self, parent: QWidget, worker: Worker) -> None:
        self.progress = ProgressStrip(None, describe_size)
        self.problem = StatusLabel()
        title = "Get the backbone"
        super().__init__(
            parent,
            title,
            Label(title, "heading"),
            Label(DOWNLOAD_NOTE, wrap=True),
            self.progress,
            self.problem,
            accept="Download",
        )
        self._worker = worker
        self.folder_button = button("I have the files…", self.choose_folder)
        self.buttons.addButton(self.folder_button, self.buttons.ButtonRole.ResetRole)
        self.buttons.accepted.disconnect()
        self.buttons.accepted.connect(self.download)
        self.rejected.connect(worker.cancel)
        self.setFixedWidth(520)

    def download(self) -> None:
        self._start("Downloading")
        self._worker.latest(
            lambda task: weights.download(task.progress),
            lambda _: self.accept(),
            failed=self._fail,
            progress=self.progress.advance,
        )

    def choose_folder(self) -> None:
        if folder := dialogs.choose_folder(self, f"The folder with the files of {weights.REPOSITORY}"):
            self._take(folder)

    def _take(self, folder: Path) -> None:
        self._start("Checking the files")
        self._worker.latest(
            lambda _: weights.remember_folder(folder), lambda _: self.accept(), failed=self._fail
        )

    def _start(self, title: str) -> None:
        self.problem.say("")
        self.accept_button.setEnabled(False)
        self.progress.start(title)

    def _fail(self, error: Exception) -> None:
        self.progress.finish()
        self.accept_button.setEnabled(True)
        self.problem.say(sentence_for(error), "danger")


def fetch_backbone_for(context: AppContext, parent: QWidget) -> BackboneDialog:
    """For pages that are open already."""
    worker = context.worker(parent)
    dialog = BackboneDialog(parent, worker)
    dialog.accepted.connect(lambda: worker.latest(lambda _: Model(context.model.folder), context.set_model))
    dialog.open()
    return dialog
