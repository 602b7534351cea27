"""Dialogs, and showing a file outside the program.

Tests replace the blocking dialogs here, so call them as `dialogs.confirm(…)`.
"""

import sys
from collections.abc import Callable, Iterable
from pathlib import Path

from PySide6 import QtWidgets
from PySide6.QtCore import QEvent, QProcess, QProcessEnvironment, Qt, QUrl
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QWidget

from fashion_browser.jobs.trainer import environment_outside_bundle
from fashion_browser.library.records import SkippedFile
from fashion_browser.progress import Progress
from fashion_browser.translation import _
from fashion_browser.ui import theme
from fashion_browser.ui.page import TaskStrip
from fashion_browser.ui.tasks import Worker
from fashion_browser.ui.widgets import Item, TextLabel, button, column, named, plain_caption
from fashion_browser.wording import describe_size


class Dialog(QtWidgets.QDialog):
    """Content over a row of buttons: Close alone, or Cancel and `accept`. It is deleted on closing."""

    def __init__(self, parent: QWidget | None, title: str, *content: Item, accept: str | None = None) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setMinimumWidth(440)
        self.buttons = QtWidgets.QDialogButtonBox()
        roles = self.buttons.ButtonRole
        self.buttons.addButton(_("Cancel") if accept else _("Close"), roles.RejectRole)
        self.accept_button = QtWidgets.QPushButton(plain_caption(accept or ""))
        if accept:
            theme.set_role(self.accept_button, "primary")
            self.buttons.addButton(self.accept_button, roles.AcceptRole)
            self.accept_button.setDefault(True)
        self.buttons.accepted.connect(self.accept)
        self.buttons.rejected.connect(self.reject)
        self.setLayout(column(*content, 4, self.buttons, spacing=12, margin=20))

    def add_button(self, text: str, slot: Callable[[], object]) -> QtWidgets.QPushButton:
        """Adds a button that leaves the dialog open. It sits away from Cancel and the accept button."""
        control = button(text, slot)
        self.buttons.addButton(control, self.buttons.ButtonRole.ResetRole)
        return control

    def event(self, event: QEvent) -> bool:
        """Grows to fit wrapped text, which Qt would cut off when more of it shows."""
        handled = super().event(event)
        if event.type() in (QEvent.Type.LayoutRequest, QEvent.Type.Show) and (layout := self.layout()):
            wrapped = layout.totalMinimumHeightForWidth(self.width())
            self.setMinimumHeight(max(wrapped, layout.totalMinimumSize().height()))
        return handled


class HeadedDialog(Dialog):
    """A dialog that repeats its title as a heading."""

    def __init__(self, parent: QWidget | None, title: str, *content: Item, accept: str | None = None) -> None:
        self.heading = TextLabel(title, "heading", wrap=True)
        super().__init__(parent, title, self.heading, *content, accept=accept)


class TaskDialog(HeadedDialog):
    """A dialog whose `accept` runs a task in `progress`, under the content. Cancel cancels the task."""

    def __init__(self, parent: QWidget, progress: TaskStrip, title: str, *content: Item, accept: str) -> None:
        super().__init__(parent, title, *content, progress, progress.status, accept=accept)
        self.progress = progress
        progress.controls = [self.accept_button]
        self.rejected.connect(progress.worker.cancel)


class DownloadDialog(TaskDialog):
    """Says what would be downloaded, and is accepted once it has been."""

    def __init__(
        self,
        parent: QWidget,
        worker: Worker,
        title: str,
        note: TextLabel,
        download: Callable[[Progress], object],
    ) -> None:
        progress = TaskStrip(worker, amount=describe_size)
        super().__init__(parent, progress, title, note, accept=_("Download"))
        self._download = download

    def accept(self) -> None:
        self.accept_after(_("Downloading"), self._download)

    def accept_after(self, title: str, work: Callable[[Progress], object]) -> None:
        self.progress.run(title, lambda task: work(task.progress), lambda _result: Dialog.accept(self))


def confirm(parent: QWidget, title: str, text: str, accept: str) -> bool:
    return bool(HeadedDialog(parent, title, TextLabel(text, wrap=True), accept=accept).exec())


def ask_text(parent: QWidget, title: str, prompt: str, text: str = "") -> str | None:
    """Returns the typed text, or None if cancelled or empty. `prompt` may be read as markup."""
    answer, accepted = QtWidgets.QInputDialog.getText(parent, title, prompt, text=text)
    return (answer.strip() or None) if accepted else None


def choose_folder(parent: QWidget, title: str) -> Path | None:
    return _as_path(QtWidgets.QFileDialog.getExistingDirectory(parent, title))


def choose_file(parent: QWidget, title: str, file_types: str = "") -> Path | None:
    """Asks for a file. `file_types` is a filter such as "Sheets (*.csv *.xlsx)"."""
    return _as_path(QtWidgets.QFileDialog.getOpenFileName(parent, title, filter=file_types)[0])


def choose_program(parent: QWidget, title: str) -> Path | None:
    """Asks for a program without resolving links, since a virtual environment's Python is one."""
    options = QtWidgets.QFileDialog.Option.DontResolveSymlinks
    return _as_path(QtWidgets.QFileDialog.getOpenFileName(parent, title, options=options)[0])


def choose_save_path(parent: QWidget, title: str, suggestion: str, file_types: str = "") -> Path | None:
    return _as_path(QtWidgets.QFileDialog.getSaveFileName(parent, title, suggestion, file_types)[0])


def choose_output(parent: QWidget, title: str, suggestion: str, file_types: str = "") -> Path | None:
    """Asks for a file with the suggestion's suffix. If it exists, the user has agreed to replace it."""
    out, suffix = choose_save_path(parent, title, suggestion, file_types), Path(suggestion).suffix
    if out is None or not suffix or out.suffix.lower() == suffix.lower():
        return out
    out = out.with_name(out.name + suffix)  # The system's dialog has asked only about the name as typed.
    question = _("Replace {name}?", name=out.name)
    agreed = not out.exists() or confirm(parent, question, _("A file of that name exists."), _("Replace"))
    return out if agreed else None


def _as_path(name: str) -> Path | None:
    return Path(name) if name else None


_MAX_ERRORS = 5000


class ErrorList(QtWidgets.QPlainTextEdit):
    """A batch's errors, as text that can be selected and copied."""

    def __init__(self, name: str) -> None:
        super().__init__(readOnly=True, tabChangesFocus=True)
        named(self, name)

    def set_errors(self, errors: Iterable[tuple[object, str]]) -> None:
        """Shows pairs of a source, such as a path, and what went wrong there."""
        entries = [f"{source}\n    {cause}" for source, cause in errors]
        if len(entries) > _MAX_ERRORS:
            entries[_MAX_ERRORS:] = [_("…and {count:,} more", count=len(entries) - _MAX_ERRORS)]
        self.setPlainText("\n".join(entries))


def show_errors(parent: QWidget, title: str, errors: Iterable[tuple[object, str]]) -> None:
    listing = ErrorList(title)
    listing.set_errors(errors)
    dialog = HeadedDialog(parent, title, listing)
    dialog.resize(720, 440)
    dialog.open()


def show_skipped(parent: QWidget, title: str, files: Iterable[SkippedFile]) -> None:
    show_errors(parent, title, [(file.path, file.reason) for file in files])


def reveal(path: Path) -> None:
    """Shows a file in the system's file manager."""
    folder = QUrl.fromLocalFile(path.parent)
    if sys.platform == "darwin":
        QProcess.startDetached("open", ["-R", str(path)])
    elif sys.platform == "win32":
        QProcess.startDetached("explorer", ["/select,", str(path)])
    elif sys.platform == "linux" and getattr(sys, "frozen", False):
        environment, opener = QProcessEnvironment(), QProcess()
        for name, value in environment_outside_bundle().items():
            environment.insert(name, value)
        opener.setProcessEnvironment(environment)
        opener.setProgram("xdg-open")
        opener.setArguments([folder.toEncoded().toStdString()])
        opener.startDetached()
    else:
        QDesktopServices.openUrl(folder)
