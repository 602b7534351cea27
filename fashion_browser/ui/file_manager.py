"""Showing a file in the system's file manager."""

import sys
from pathlib import Path

from PySide6.QtCore import QProcess, QProcessEnvironment, QUrl
from PySide6.QtGui import QDesktopServices

from fashion_browser.jobs.trainer import environment_outside_bundle


def reveal(path: Path) -> None:
    if sys.platform == "darwin":
        QProcess.startDetached("open", ["-R", str(path)])
    elif sys.platform == "win32":
        QProcess.startDetached("explorer", ["/select,", str(path)])
    else:
        open_outside(QUrl.fromLocalFile(path.parent))


def open_outside(url: QUrl) -> None:
    """In the program that the desktop has for it."""
    if sys.platform == "linux" and getattr(sys, "frozen", False):
        environment, opener = QProcessEnvironment(), QProcess()
        for name, value in environment_outside_bundle().items():
            environment.insert(name, value)
        opener.setProcessEnvironment(environment)
        opener.setProgram("xdg-open")
        opener.setArguments([url.toEncoded().toStdString()])
        opener.startDetached()
    else:
        QDesktopServices.openUrl(url)
