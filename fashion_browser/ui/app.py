"""Starting Qt and the window."""

import gc
import os
import signal
import sys
import threading
from pathlib import Path
from typing import cast

# On Windows, ONNX Runtime fails to load once Qt has.
import fashion_browser.inference.runtime  # noqa: F401

# isort: split
from PySide6.QtCore import QEvent, QMessageLogContext, QObject, Qt, QtMsgType, Signal, qInstallMessageHandler
from PySide6.QtGui import QFileOpenEvent, QIcon
from PySide6.QtWidgets import QApplication, QWidget

from fashion_browser import __version__
from fashion_browser.errors import FashionBrowserError, log_exception
from fashion_browser.locations import shipped_dir
from fashion_browser.translation import _
from fashion_browser.ui import dialogs
from fashion_browser.ui.dialogs import Dialog
from fashion_browser.ui.menus import apply_language
from fashion_browser.ui.page import plain_sentence
from fashion_browser.ui.start.flow import Launch
from fashion_browser.ui.widgets import Label, button, row
from fashion_browser.ui.window import TITLE, MainWindow
from fashion_browser.workers import window_comes_first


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
        reveal = button(_("Show the log"), lambda: dialogs.reveal(log))
        title = _("Something went wrong")
        content = (Label(title, "heading"), Label(cause, wrap=True), place, row(reveal, None))
        self.dialog = Dialog(self._window, title, *content)
        self.dialog.finished.connect(self._forget_dialog)
        self.dialog.open()

    def _forget_dialog(self) -> None:
        self.dialog = None


# On Windows, ONNX Runtime fails to load once Qt has.

# isort: split


_DISPLAY_VARIABLES = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
_WITHOUT_WINDOW = "run “fashion-browser demo --out DIR”, which needs none"
_NO_DISPLAY = f"There is no display to open the window on; start it from a desktop, or {_WITHOUT_WINDOW}."
_NO_PLUGIN = (
    "Qt lacks a system library that it needs to reach the display, most often libxcb-cursor0; "
    f"“python3 packaging/run.py” installs it, or {_WITHOUT_WINDOW}."
)


class _Application(QApplication):
    path_opened = Signal(Path)

    def event(self, event: QEvent) -> bool:
        """macOS hands over what is dropped on the icon as an event, not as an argument."""
        if isinstance(event, QFileOpenEvent) and event.file():
            self.path_opened.emit(Path(event.file()))
            return True
        return super().event(event)


def run(launch: Launch, subject: Path | None = None, *, demo: bool = False) -> None:
    """Returns when the window has closed. `subject` is a folder to add or a photo to look at."""
    app = application()
    apply_language(app)
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Qt's loop would leave Ctrl+C unanswered.
    sys.setswitchinterval(0.0005)  # Or painting waits 5 ms for a busy worker after each call into Qt.
    window_comes_first.set()
    window = MainWindow(launch)
    CrashReporter(window)
    if isinstance(app, _Application):
        app.path_opened.connect(window.open_path)
    window.show()
    if demo:
        window.start.open_demo()
    else:
        window.start.open_library(subject)
    gc.freeze()  # Or each full collection would stall the window to walk every imported module.
    app.exec()


def application(platform: str | None = None) -> QApplication:
    if existing := QApplication.instance():
        return cast(QApplication, existing)
    if sys.platform == "linux" and not (platform or any(map(os.environ.get, _DISPLAY_VARIABLES))):
        raise FashionBrowserError(_NO_DISPLAY)  # Qt would try Wayland, whose library prints its own errors.
    said: list[str] = []

    def exit_instead_of_aborting(kind: QtMsgType, _: QMessageLogContext, message: str) -> None:
        said.append(message)
        if kind == QtMsgType.QtFatalMsg:
            reachable = os.environ.get("DISPLAY") and "could not connect" not in " ".join(said)
            print(_NO_PLUGIN if reachable else _NO_DISPLAY, file=sys.stderr, flush=True)
            os._exit(1)

    qInstallMessageHandler(exit_instead_of_aborting)
    app = _Application(["fashion-browser", *(["-platform", platform] if platform else [])])
    if not platform:  # A stand-in for a display warns of everything that it can't do.
        qInstallMessageHandler(None)
    app.setApplicationName(TITLE)
    app.setApplicationVersion(__version__)
    app.setDesktopFileName("fashion-browser")
    app.setWindowIcon(QIcon(str(shipped_dir("resources") / "icons" / "fashion-browser.png")))
    return app
