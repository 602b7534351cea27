"""The main window: a start screen, or the pages over one library."""

from functools import partial
from pathlib import Path
from typing import cast

from PySide6.QtCore import QByteArray, QSize, Qt, Signal
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QLayout, QMainWindow, QWidget

from fashion_browser.translation import _
from fashion_browser.ui import dialogs, preferences
from fashion_browser.ui.archive.commands import ArchiveCommands
from fashion_browser.ui.context import AppContext, PageName
from fashion_browser.ui.menus import appearance_menu, fill_menu_bar
from fashion_browser.ui.page import Menus, make_action
from fashion_browser.ui.shell import help as help_dialogs
from fashion_browser.ui.shell.language import language_menu
from fashion_browser.ui.shell.notices import Notices
from fashion_browser.ui.shell.workspace import PAGES, Workspace
from fashion_browser.ui.start.demo_banner import DemoBanner
from fashion_browser.ui.start.download_bar import DownloadBar
from fashion_browser.ui.start.flow import StartFlow
from fashion_browser.ui.start.opening import Launch

TITLE = "Fashion Browser"


class MainWindow(QMainWindow):
    opened = Signal()  # The pages are showing.

    def __init__(self, launch: Launch | None = None) -> None:
        super().__init__()
        self.workspace: Workspace | None = None
        self.notices = Notices(self)
        launch = launch or Launch()
        self.archives = ArchiveCommands(
            self, lambda: self.workspace.context if self.workspace else None, launch.open_model
        )
        self._make_actions()
        self.start = StartFlow(self, launch, self._close_pages)
        self.start.screen_ready.connect(self._show)
        self.start.context_ready.connect(self.show_context)
        self.setAcceptDrops(True)
        self.setMinimumSize(960, 600)
        self.resize(self.screen().availableSize().boundedTo(QSize(1440, 900)))
        self.restoreGeometry(QByteArray.fromBase64(preferences.recall("geometry", "").encode()))
        self._show(QWidget())

    def show_context(self, context: AppContext, subject: Path | None = None) -> None:
        """The window closes `context` when it is done with it."""
        banner = DemoBanner(context, context.demo, self.start.open_library) if context.demo else None
        self.workspace = workspace = Workspace(context, banner)
        context.noticed.connect(self.notices.show)
        download = DownloadBar(context)
        cast(QLayout, workspace.layout()).addWidget(download)
        context.backbone_needed.connect(download.start)
        workspace.page_changed.connect(self._fill_menus)
        context.models_wanted.connect(self.show_models)
        context.restore_wanted.connect(self.start.restore_library)
        workspace.restore_place()
        self._show(workspace)
        if subject:
            workspace.show_page("browse", subject)
        self.opened.emit()

    def open_path(self, path: Path) -> None:
        """A folder or photo that was dropped on the program's icon."""
        if self.workspace:
            self.workspace.show_page("browse", path)
        else:
            self.start.open_library(path)

    def show_models(self) -> None:
        from fashion_browser.ui.models import ModelsDialog

        if self.workspace:
            ModelsDialog(self.workspace.context, self).open()

    def show_shortcuts(self) -> None:
        sections = {_("Everywhere"): list(help_dialogs.menu_keys(self._menus))}
        for name, title in PAGES.items():
            if self.workspace:
                page = self.workspace.page(name)
                sections[_(title)] = [*help_dialogs.menu_keys(page.menus()), *page.keys()]
        help_dialogs.show_shortcuts(self, sections)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        target = self.workspace.current if self.workspace else self.start
        if target.can_drop(event.mimeData()):
            _accept_as_copy(event)

    def dropEvent(self, event: QDropEvent) -> None:
        target = self.workspace.current if self.workspace else self.start
        if target.can_drop(event.mimeData()):
            _accept_as_copy(event)
            target.drop(event.mimeData())

    def closeEvent(self, event: QCloseEvent) -> None:
        if not self._may_close_pages():
            event.ignore()
            return
        preferences.remember("geometry", self.saveGeometry().toBase64().toStdString())
        self.shut_down()
        event.accept()

    def shut_down(self) -> None:
        """Ends every thread and process, without asking."""
        self.hide()
        self._shut_down_pages()
        self.start.shut_down()
        self.archives.shut_down()

    def _make_actions(self) -> None:
        action = partial(make_action, self)
        self._try_demo = action(_("Try the demo"), lambda: self.start.open_demo())
        self._leave_demo = action(_("Leave the demo"), lambda: self.start.open_library())
        self._need_pages = [action(_("Models…"), self.show_models, "Ctrl+Shift+M")] + [
            action(_(title), partial(self._show_page, name), f"Ctrl+{number}")
            for number, (name, title) in enumerate(PAGES.items(), 1)
        ]
        models, *pages = self._need_pages
        full_screen = action(_("Full screen"), self._toggle_full_screen, "F11")
        self._menus: Menus = {
            "file": [
                models,
                self._try_demo,
                self._leave_demo,
                None,
                self.archives.search,
                self.archives.publish,
                None,
                action(_("Quit"), self.close, "Ctrl+Q"),
            ],
            "view": [
                *pages,
                None,
                appearance_menu(self),
                language_menu(self, self.notices.show),
                full_screen,
            ],
            "help": [
                action(_("Keyboard shortcuts"), self.show_shortcuts, "F1"),
                action(_("About"), self._show_about),
            ],
        }

    def _show(self, content: QWidget) -> None:
        self.setCentralWidget(content)
        self.setWindowTitle(_("{program}: demo").format(program=TITLE) if self._in_demo else TITLE)
        self._fill_menus()
        # Or the first button would take the keyboard, and a ring with it.
        content.setFocus()

    @property
    def _in_demo(self) -> bool:
        return bool(self.workspace and self.workspace.context.demo)

    def _fill_menus(self) -> None:
        self._try_demo.setVisible(not self._in_demo)
        self._leave_demo.setVisible(self._in_demo)
        for action in (*self._need_pages, self.archives.publish):
            action.setEnabled(self.workspace is not None)
        fill_menu_bar(self.menuBar(), self.workspace.current.menus() if self.workspace else {}, self._menus)

    def _show_page(self, name: PageName) -> None:
        if self.workspace:
            self.workspace.show_page(name)

    def _show_about(self) -> None:
        help_dialogs.show_about(self, self.workspace.context.model.card if self.workspace else None)

    def _toggle_full_screen(self) -> None:
        self.setWindowState(self.windowState() ^ Qt.WindowState.WindowFullScreen)

    def _may_close_pages(self) -> bool:
        warning = self.workspace.closing_warning() if self.workspace else None
        return not warning or dialogs.confirm(self, _("Work is in progress"), warning, _("Close anyway"))

    def _close_pages(self) -> bool:
        if not self._may_close_pages():
            return False
        self._shut_down_pages()
        return True

    def _shut_down_pages(self) -> None:
        workspace, self.workspace = self.workspace, None
        self.notices.clear()
        if workspace:
            workspace.hide()
            workspace.shut_down()


def _accept_as_copy(event: QDropEvent) -> None:
    """Accepting a move would have the file manager delete the original."""
    event.setDropAction(Qt.DropAction.CopyAction)
    event.accept()
