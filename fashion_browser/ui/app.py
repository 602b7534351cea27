"""Starting Qt and the window, and reporting an unexpected exception without ending the program."""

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
from fashion_browser.ui.menus import apply_language
from fashion_browser.ui.start import Launch
from fashion_browser.ui.tasks import plain_sentence
from fashion_browser.ui.widgets import TextLabel, button, row
from fashion_browser.ui.window import TITLE, MainWindow
from fashion_browser.workers import window_comes_first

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
        """Passes on what is dropped on the icon, which macOS sends as an event and not as an argument."""
        if isinstance(event, QFileOpenEvent) and event.file():
            self.path_opened.emit(Path(event.file()))
            return True
        return super().event(event)


def run(launch: Launch, path: Path | None = None, *, demo: bool = False) -> None:
    """Runs the window until it closes. `path` is a folder to add or a photo to look at."""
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
        window.start.open_library(path)
    gc.freeze()  # Or each full collection would stall the window to walk every imported module.
    app.exec()


def application(platform: str | None = None) -> QApplication:
    """Returns the Qt application, creating it if need be. A missing display gets a plain error."""
    if existing := QApplication.instance():
        return cast(QApplication, existing)
    if sys.platform == "linux" and not (platform or any(map(os.environ.get, _DISPLAY_VARIABLES))):
        raise FashionBrowserError(_NO_DISPLAY)  # Qt would try Wayland, whose library prints its own errors.
    messages: list[str] = []

    def exit_instead_of_aborting(kind: QtMsgType, _context: QMessageLogContext, message: str) -> None:
        messages.append(message)
        if kind == QtMsgType.QtFatalMsg:
            reachable = os.environ.get("DISPLAY") and "could not connect" not in " ".join(messages)
            print(_NO_PLUGIN if reachable else _NO_DISPLAY, file=sys.stderr, flush=True)
            os._exit(1)

    qInstallMessageHandler(exit_instead_of_aborting)
    app = _Application(["fashion-browser", *(["-platform", platform] if platform else [])])
    if not platform:  # The offscreen platform warns of everything that it can't do, so it stays silenced.
        qInstallMessageHandler(None)
    app.setApplicationName(TITLE)
    app.setApplicationVersion(__version__)
    app.setDesktopFileName("fashion-browser")
    app.setWindowIcon(QIcon(str(shipped_dir("resources") / "icons" / "fashion-browser.png")))
    return app


class CrashReporter(QObject):
    """Logs an unexpected exception from any thread and shows a dialog. The program carries on."""

    _caught = Signal(object, object)

    def __init__(self, window: QWidget) -> None:
        super().__init__(window)
        self._window = window
        self.dialog: dialogs.Dialog | None = None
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
        where = TextLabel(_("The details are in {log}", log=log), "muted", wrap=True)
        where.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        reveal = button(_("Show the log"), lambda: dialogs.reveal(log))
        content = TextLabel(cause, wrap=True), where, row(reveal, None)
        self.dialog = dialogs.HeadedDialog(self._window, _("Something went wrong"), *content)
        self.dialog.finished.connect(self._forget_dialog)
        self.dialog.open()

    def _forget_dialog(self) -> None:
        self.dialog = None
