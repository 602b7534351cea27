"""Getting the trainer, where this copy of the program has none."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from fashion_browser.jobs import trainer
from fashion_browser.translation import _
from fashion_browser.ui import dialogs, theme
from fashion_browser.ui.context import AppContext, sentence_for
from fashion_browser.ui.controls.progress_strip import ProgressStrip
from fashion_browser.ui.tasks import Task
from fashion_browser.ui.widgets import Label, StatusLabel, button, column, row
from fashion_browser.ui.wizard.log import LogView
from fashion_browser.wording import describe_size


class TrainerSetup(QWidget):
    """Hidden once there is a trainer."""

    changed = Signal()

    def __init__(self, context: AppContext) -> None:
        super().__init__()
        theme.set_role(self, "banner")
        self._worker = context.worker(self)
        self.found = False
        if trainer.is_bundled():
            title = _("This copy was built without the trainer")
            text = _("Choose a Python in which Fashion Browser is installed with its “train” extra.")
        else:
            title = _("Training needs PyTorch")
            text = _("It is one download of about {size}. You can go on browsing meanwhile.")
            text = text.format(size=describe_size(trainer.DOWNLOAD_SIZE))
        self.text, self.problem = Label(text, wrap=True), StatusLabel()
        self.install_button = button(_("Install PyTorch"), self.install, "primary", "download-simple")
        self.python_button = button(_("Choose a Python…"), self.choose_python)
        self.progress, self.log = ProgressStrip(), LogView(_("Installation log"))
        self.log.setFixedHeight(110)
        buttons = row(self.install_button, self.python_button, None)
        content = (Label(title, "section"), self.text, buttons, self.progress, self.problem, self.log)
        self.setLayout(column(*content, margin=14))
        self.install_button.setHidden(trainer.is_bundled())
        self.log.hide()
        self.hide()
        self.progress.cancelled.connect(self._look)
        self._look()

    @property
    def installing(self) -> bool:
        return not self.progress.isHidden()

    def install(self) -> None:
        def install(task: Task) -> None:
            trainer.install_trainer(lambda line: task.post(self.log.add, line), lambda: task.cancelled)

        self._set_working(_("Installing PyTorch"))
        self.log.show()
        self._worker.latest(install, lambda done: self._look(), failed=self._fail)

    def choose_python(self) -> None:
        if python := dialogs.choose_program(self, _("A Python that has the trainer")):
            self._set_working(_("Checking that Python"))
            self._worker.latest(
                lambda task: trainer.choose_python(python), lambda done: self._look(), failed=self._fail
            )

    def _look(self) -> None:
        self._worker.latest(lambda task: trainer.find_trainer() is not None, self._show)

    def _show(self, found: bool) -> None:
        self.found = found
        self._set_working(None)
        self.setHidden(found)
        self.changed.emit()

    def _fail(self, error: Exception) -> None:
        self._set_working(None)
        self.problem.say(sentence_for(error), "danger")

    def _set_working(self, title: str | None) -> None:
        self.problem.say("")
        for control in (self.install_button, self.python_button):
            control.setEnabled(title is None)
        if title:
            self.progress.start(title)
        else:
            self.progress.finish()
