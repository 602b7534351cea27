"""The File menu's entries for a shared archive, and the dialog that connects to one."""

import sys
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject
from PySide6.QtWidgets import QLineEdit, QWidget

from fashion_browser.cluster.archive.address import archive_uri, keep_token
from fashion_browser.inference.model import Model
from fashion_browser.translation import _
from fashion_browser.ui import dialogs, preferences
from fashion_browser.ui.page import AppContext, make_action, sentence_for
from fashion_browser.ui.tasks import Task, WorkerPool
from fashion_browser.ui.widgets import StatusLabel, TextLabel, column, named

if TYPE_CHECKING:
    from fashion_browser.cluster.archive.archive import Archive

# Each task opens a new connection, so nothing has to reconnect when a server comes back.
OpenArchive = Callable[[], "Archive"]


class ConnectDialog(dialogs.HeadedDialog):
    """Asks for an archive's address and token, and tries them."""

    def __init__(
        self,
        parent: QWidget,
        title: str,
        workers: WorkerPool,
        opener: Callable[[str, str], OpenArchive],
        connected: Callable[[OpenArchive], None],
    ) -> None:
        self.address = named(QLineEdit(preferences.recall("archive", "")), _("Address"))
        self.address.setPlaceholderText("http://archive.example:19530")
        self.token = named(QLineEdit(echoMode=QLineEdit.EchoMode.Password), _("Token"))
        self.status = StatusLabel()
        hint = _("Only if the archive asks for one. It is kept in the system's keyring, where there is one.")
        address = column(TextLabel(_("Address")), self.address, spacing=4)
        token = column(TextLabel(_("Token")), self.token, TextLabel(hint, "muted", wrap=True), spacing=4)
        super().__init__(parent, title, address, token, self.status, accept=_("Connect"))
        self._worker, self._opener, self._connected = workers.worker(self), opener, connected

    def accept(self) -> None:
        address, token = self.address.text(), self.token.text().strip()

        def connect(task: Task) -> tuple[str, OpenArchive]:
            open_archive = self._opener(uri := archive_uri(address), token)
            open_archive().close()
            if token:
                keep_token(uri, token)
            return uri, open_archive

        self.status.say(_("Connecting…"))
        self._worker.latest(
            connect,
            lambda result: self._finish(*result),
            failed=lambda error: self.status.say(sentence_for(error), "danger"),
        )

    def _finish(self, uri: str, open_archive: OpenArchive) -> None:
        preferences.remember("archive", uri)
        super().accept()
        self._connected(open_archive)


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
        self.search = make_action(window, _("Connect to a shared archive…"), self._connect_to_search)
        self.publish = make_action(window, _("Publish to a shared archive…"), self._connect_to_publish)
        for action in (self.search, self.publish):
            action.setVisible(not getattr(sys, "frozen", False))  # A bundle can't install the cluster extra.

    def shut_down(self) -> None:
        self._workers.close()

    def _connect_to_search(self) -> None:
        context = self._context()
        model = (lambda: context.model) if context else self._open_model
        self._connect(_("Connect to a shared archive"), model, self._show_search, may_be_new=False)

    def _connect_to_publish(self) -> None:
        if context := self._context():
            show = partial(self._show_publishing, context)
            self._connect(_("Publish to a shared archive"), lambda: context.model, show, may_be_new=True)

    def _connect(
        self, title: str, model: Callable[[], Model], show: Callable[[OpenArchive], None], *, may_be_new: bool
    ) -> None:
        def opener(uri: str, token: str) -> OpenArchive:
            # Milvus's client takes a second to import, and may be missing: better here than on the UI thread.
            from fashion_browser.cluster.archive.archive import Archive

            return partial(Archive, uri, model(), token, may_be_new=may_be_new)

        ConnectDialog(self._window, title, self._workers, opener, show).open()

    def _show_search(self, open_archive: OpenArchive) -> None:
        from fashion_browser.ui.archive.search import SearchWindow

        SearchWindow(self._window, self._workers, open_archive).show()

    def _show_publishing(self, context: AppContext, open_archive: OpenArchive) -> None:
        from fashion_browser.ui.archive.publish import PublishDialog

        PublishDialog(self._window, context, open_archive).open()
