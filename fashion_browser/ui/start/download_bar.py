"""The backbone's download, under pages that are open already and show their thumbnails meanwhile."""

from PySide6.QtWidgets import QWidget

from fashion_browser.inference.model import Model
from fashion_browser.inference.siglip import weights
from fashion_browser.translation import _
from fashion_browser.ui.context import AppContext, sentence_for
from fashion_browser.ui.controls.progress_strip import ProgressStrip
from fashion_browser.ui.start.backbone import BackboneDialog
from fashion_browser.ui.tasks import Task
from fashion_browser.ui.widgets import StatusLabel, button, column, container, row
from fashion_browser.wording import describe_size


class DownloadBar(QWidget):
    """Hidden until `start`. The context gets its model anew when indexing can begin, and at the end."""

    def __init__(self, context: AppContext) -> None:
        super().__init__()
        self._context, self._worker = context, context.worker(self)
        self.progress = ProgressStrip(_("Pause"), describe_size)
        self.progress.cancelled.connect(lambda: self._stop(_("The backbone's download is paused.")))
        self.problem = StatusLabel()
        self.resume_button = button(_("Go on"), self.start, "primary")
        self.folder_button = button(_("I have the files…"), self._choose_folder)
        ways = row(self.problem, self.folder_button, self.resume_button)
        ways.setStretch(0, 1)
        self._stopped = container(ways)
        layout = column(self.progress, self._stopped)
        layout.setContentsMargins(14, 8, 14, 8)
        self.setLayout(column(container(layout, "bottom-bar")))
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
        """With the files in their usual place, whichever folder was named at the start."""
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
