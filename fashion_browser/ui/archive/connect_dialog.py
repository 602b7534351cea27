"""Asks for an archive's address and token, and tries them."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QLineEdit, QWidget

from fashion_browser.cluster.archive.milvus import archive_uri, keep_token
from fashion_browser.translation import _
from fashion_browser.ui import dialogs, preferences
from fashion_browser.ui.context import sentence_for
from fashion_browser.ui.tasks import Task, Workers
from fashion_browser.ui.widgets import Label, StatusLabel, column, named

if TYPE_CHECKING:
    from fashion_browser.cluster.archive.archive import Archive

# Each piece of work has a connection of its own, so a server that comes back is simply there again.
OpenArchive = Callable[[], "Archive"]


class ConnectDialog(dialogs.Dialog):
    def __init__(
        self,
        parent: QWidget,
        title: str,
        workers: Workers,
        opener: Callable[[str, str], OpenArchive],
        connected: Callable[[OpenArchive], None],
    ) -> None:
        self.address = named(QLineEdit(preferences.recall("archive", "")), _("Address"))
        self.address.setPlaceholderText("http://archive.example:19530")
        self.token = named(QLineEdit(), _("Token"))
        self.token.setEchoMode(QLineEdit.EchoMode.Password)
        self.status = StatusLabel()
        hint = _("Only if the archive asks for one. It is kept in the system's keyring, where there is one.")
        super().__init__(
            parent,
            title,
            Label(title, "heading"),
            column(Label(_("Address")), self.address, spacing=4),
            column(Label(_("Token")), self.token, Label(hint, "muted", wrap=True), spacing=4),
            self.status,
            accept=_("Connect"),
        )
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
