"""An unexpected exception goes to the log and to a dialog, and the program carries on."""

import sys
import threading
from pathlib import Path

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtWidgets import QWidget

from fashion_browser.errors import log_exception
from fashion_browser.translation import _
from fashion_browser.ui import file_manager
from fashion_browser.ui.context import plain_sentence
from fashion_browser.ui.dialogs import Dialog
from fashion_browser.ui.widgets import Label, button, row


class CrashReporter(QObject):
    """Takes over Python's hooks, for every thread."""

    _caught = Signal(object, object)

    def __init__(self, window: QWidget) -> None:
        super().__init__(window)
        self._window = window
        self.dialog: Dialog | None = None
        self._caught.connect(self._show, Qt.ConnectionType.QueuedConnection)
        sys.excepthook = lambda kind, error, trace: self._catch(error)
        threading.excepthook = lambda caught: self._catch(caught.exc_value)

    def _catch(self, error: BaseException | None) -> None:
        if isinstance(error, Exception):
            self._caught.emit(error, log_exception(error))

    def _show(self, error: Exception, log: Path) -> None:
        if self.dialog:  # A fault that repeats gets one dialog.
            return
        cause = plain_sentence(error) or _("That last step didn't finish. You can carry on working.")
        place = Label(_("The details are in {log}").format(log=log), "muted", wrap=True)
        place.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        reveal = button(_("Show the log"), lambda: file_manager.reveal(log))
        title = _("Something went wrong")
        content = (Label(title, "heading"), Label(cause, wrap=True), place, row(reveal, None))
        self.dialog = Dialog(self._window, title, *content)
        self.dialog.finished.connect(self._forget_dialog)
        self.dialog.open()

    def _forget_dialog(self) -> None:
        self.dialog = None
