"""The File menu's entries for a shared archive, and the dialog that connects to one."""

import sys
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QLineEdit, QWidget

from fashion_browser.cluster.address import archive_uri, keep_token
from fashion_browser.inference.model import Model
from fashion_browser.translation import _
from fashion_browser.ui import dialogs, preferences
from fashion_browser.ui.page import AppContext, make_action
from fashion_browser.ui.tasks import Task, WorkerPool, sentence_for
from fashion_browser.ui.widgets import StatusLabel, TextLabel, column, named

if TYPE_CHECKING:
    from fashion_browser.cluster.archive import Archive

# Each task opens a new connection, so nothing has to reconnect when a server comes back.
OpenArchive = Callable[[], "Archive"]


class ConnectDialog(dialogs.HeadedDialog):
    """Asks for an archive's address and token, and tries them. `model` is called off the UI thread."""

    connected = Signal(object)  # An OpenArchive.

    def __init__(
        self, parent: QWidget, title: str, workers: WorkerPool, model: Callable[[], Model], may_be_new: bool
    ) -> None:
        self.address = named(QLineEdit(preferences.recall("archive", "")), _("Address"))
        self.address.setPlaceholderText("http://archive.example:19530")
        self.token = named(QLineEdit(echoMode=QLineEdit.EchoMode.Password), _("Token"))
        self.status = StatusLabel()
        hint = _("Only if the archive asks for one. It is kept in the system's keyring, where there is one.")
        address = column(TextLabel(_("Address")), self.address, spacing=4)
        token = column(TextLabel(_("Token")), self.token, TextLabel(hint, "muted", wrap=True), spacing=4)
        super().__init__(parent, title, address, token, self.status, accept=_("Connect"))
        self._worker = workers.worker(self)
        self._model, self._may_be_new = model, may_be_new

    def accept(self) -> None:
        address, token = self.address.text(), self.token.text().strip()

        def connect(task: Task) -> None:
            uri = archive_uri(address)
            # Milvus's client takes a second to import, and may be missing: better here than on the UI thread.
            from fashion_browser.cluster.archive import Archive

            open_archive = partial(Archive, uri, self._model(), token, may_be_new=self._may_be_new)
            open_archive().close()
            if token:
                keep_token(uri, token)
            task.post(self._finish, uri, open_archive)

        self.status.say(_("Connecting…"))
        self._worker.latest(connect, failed=self.status.show_error)

    def _finish(self, uri: str, open_archive: OpenArchive) -> None:
        preferences.remember("archive", uri)
        super().accept()
        self.connected.emit(open_archive)


class ArchiveCommands(QObject):
    """The two menu entries. Searching needs no library, so it works on the start screen too.

    `context` returns None while no library is open. `open_model` is called off the UI thread.
    """

    def __init__(
        self, window: QWidget, context: Callable[[], AppContext | None], open_model: Callable[[], Model]
    ) -> None:
        super().__init__(window)
        self._window, self._context, self._open_model = window, context, open_model
        self._workers = WorkerPool(sentence_for, self)
        self.search = make_action(window, _("Connect to a shared archive…"), self._connect)
        publish = partial(self._connect, to_publish=True)
        self.publish = make_action(window, _("Publish to a shared archive…"), publish)
        for action in (self.search, self.publish):
            action.setVisible(not getattr(sys, "frozen", False))  # A bundle can't install the cluster extra.

    def shut_down(self) -> None:
        self._workers.close()

    def _connect(self, *, to_publish: bool = False) -> None:
        context = self._context()
        if to_publish and not context:
            return

        def show(open_archive: OpenArchive) -> None:
            from fashion_browser.ui.archive_windows import PublishDialog, SearchWindow

            if to_publish and context:
                PublishDialog(self._window, context, open_archive).open()
            else:
                SearchWindow(self._window, self._workers, open_archive).show()

        title = _("Publish to a shared archive") if to_publish else _("Connect to a shared archive")
        model = (lambda: context.model) if context else self._open_model
        dialog = ConnectDialog(self._window, title, self._workers, model, may_be_new=to_publish)
        dialog.connected.connect(show)
        dialog.open()
