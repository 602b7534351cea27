"""The File menu's entries. Searching an archive needs no library, so it works on the start screen too."""

import sys
from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QObject
from PySide6.QtWidgets import QWidget

from fashion_browser.inference.model import Model
from fashion_browser.translation import _
from fashion_browser.ui.archive.connect_dialog import ConnectDialog, OpenArchive
from fashion_browser.ui.context import AppContext, sentence_for
from fashion_browser.ui.page import make_action
from fashion_browser.ui.tasks import Workers


class ArchiveCommands(QObject):
    """`context` gives None while no library is open. `open_model` is called off the UI thread."""

    def __init__(
        self, window: QWidget, context: Callable[[], AppContext | None], open_model: Callable[[], Model]
    ) -> None:
        super().__init__(window)
        self._window, self._context, self._open_model = window, context, open_model
        self._workers = Workers(sentence_for, self)
        self.search = make_action(window, _("Connect to a shared archive…"), self._connect_to_search)
        self.publish = make_action(window, _("Publish to a shared archive…"), self._connect_to_publish)
        for action in (self.search, self.publish):
            action.setVisible(not getattr(sys, "frozen", False))  # A bundle can't gain the extra.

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
        from fashion_browser.ui.archive.search_window import SearchWindow

        SearchWindow(self._window, self._workers, open_archive).show()

    def _show_publishing(self, context: AppContext, open_archive: OpenArchive) -> None:
        from fashion_browser.ui.archive.publish_dialog import PublishDialog

        PublishDialog(self._window, context, open_archive).open()
