"""The main window: a start screen or the pages over one library, with notices floating over them."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import cast

from PySide6 import QtGui
from PySide6.QtCore import QByteArray, QEvent, QMimeData, QObject, QPoint, QSize, Qt, QTimer, QUrl, Signal
from PySide6.QtWidgets import QApplication, QButtonGroup, QMainWindow, QStackedWidget, QToolButton, QWidget

from fashion_browser.files import sha256_hex
from fashion_browser.imaging.decode import load_photo
from fashion_browser.translation import N_, _
from fashion_browser.ui import dialogs, menus, preferences, theme, widgets
from fashion_browser.ui.archive_menu import ArchiveCommands
from fashion_browser.ui.models import ModelsDialog, TermsLabel
from fashion_browser.ui.page import (
    AppContext,
    Demo,
    Menus,
    Notice,
    Page,
    PageName,
    accept_as_copy,
    make_action,
)
from fashion_browser.ui.start import DownloadBar, Launch, StartFlow
from fashion_browser.ui.tasks import Task
from fashion_browser.ui.thumbnails import fitted
from fashion_browser.ui.widgets import TextLabel, button, column, container, row
from fashion_browser.wording import model_title

TITLE = "Fashion Browser"


class MainWindow(QMainWindow):
    def __init__(self, launch: Launch | None = None) -> None:
        super().__init__()
        self.workspace: Workspace | None = None
        self.notices = Notices(self)
        launch = launch or Launch()
        self.archives = ArchiveCommands(
            self, lambda: self.workspace.context if self.workspace else None, launch.open_model
        )
        self.start = StartFlow(self, launch, self._close_pages)
        self.start.screen_ready.connect(self._show)
        self.start.context_ready.connect(self.show_context)
        self._make_actions()
        self.setAcceptDrops(True)
        self.setMinimumSize(960, 600)
        self.resize(self.screen().availableSize().boundedTo(QSize(1440, 900)))
        self.restoreGeometry(QByteArray.fromBase64(preferences.recall("geometry", "").encode()))
        self._show(QWidget())

    def show_context(self, context: AppContext, path: Path | None = None) -> None:
        """Shows the pages over a library, and opens `path` in Browse. The window will close `context`."""
        context.noticed.connect(self.notices.show)
        context.models_wanted.connect(self.show_models)
        context.restore_wanted.connect(self.start.restore_library)
        self.workspace = workspace = Workspace(context, self.start.open_library)
        workspace.page_changed.connect(self._fill_menus)
        workspace.restore_page()
        self._show(workspace)
        if subject := path or (context.demo and context.demo.board):
            workspace.show_page("browse", subject)

    def open_path(self, path: Path) -> None:
        """Opens a folder or photo that was dropped on the program's icon."""
        if self.workspace:
            self.workspace.show_page("browse", path)
        else:
            self.start.open_library(path)

    def show_models(self) -> None:
        if self.workspace:
            ModelsDialog(self.workspace.context, self).open()

    def show_shortcuts(self) -> None:
        sections = {_("Everywhere"): list(menus.menu_keys(*self._menus.values()))}
        for name, title in PAGES.items():
            if self.workspace:
                page = self.workspace.page(name)
                sections[_(title)] = [*menus.menu_keys(*page.menus().values()), *page.keys()]
        menus.show_shortcuts(self, sections)

    def dragEnterEvent(self, event: QtGui.QDragEnterEvent) -> None:
        target = self.workspace.current if self.workspace else self.start
        if target.can_drop(event.mimeData()):
            accept_as_copy(event)

    def dropEvent(self, event: QtGui.QDropEvent) -> None:
        target = self.workspace.current if self.workspace else self.start
        if target.can_drop(event.mimeData()):
            accept_as_copy(event)
            target.drop(event.mimeData())

    def closeEvent(self, event: QtGui.QCloseEvent) -> None:
        if self.workspace and not self.workspace.may_close():
            event.ignore()
            return
        preferences.remember("geometry", self.saveGeometry().toBase64().toStdString())
        self.shut_down()
        event.accept()

    def shut_down(self) -> None:
        """Ends every thread and process, without asking."""
        self.hide()
        self._shut_down_pages()
        self.start.workers.close()
        self.archives.shut_down()

    def _make_actions(self) -> None:
        action = partial(make_action, self)
        self._try_demo = action(_("Try the demo"), self.start.open_demo)
        self._leave_demo = action(_("Leave the demo"), self.start.open_library)
        models = action(_("Models…"), self.show_models, "Ctrl+Shift+M")
        pages = [
            action(_(title), partial(self._show_page, name), f"Ctrl+{number}")
            for number, (name, title) in enumerate(PAGES.items(), 1)
        ]
        self._actions_needing_library = [models, *pages, self.archives.publish]
        archives = self.archives.search, self.archives.publish
        closing = action(_("Quit"), self.close, "Ctrl+Q")
        full_screen = action(_("Full screen"), self._toggle_full_screen, "F11")
        looks = menus.appearance_menu(self), menus.language_menu(self, self.notices.show), full_screen
        shortcuts = action(_("Keyboard shortcuts"), self.show_shortcuts, "F1")
        self._menus: Menus = {
            "file": [models, self._try_demo, self._leave_demo, None, *archives, None, closing],
            "view": [*pages, None, *looks],
            "help": [shortcuts, action(_("About"), self._show_about)],
        }

    def _show(self, content: QWidget) -> None:
        self.setCentralWidget(content)
        self.setWindowTitle(_("{program}: demo", program=TITLE) if self._in_demo else TITLE)
        self._fill_menus()
        # Otherwise the first button would take the focus, and show its ring.
        content.show()
        content.setFocus()

    @property
    def _in_demo(self) -> bool:
        return bool(self.workspace and self.workspace.context.demo)

    def _fill_menus(self) -> None:
        self._try_demo.setVisible(not self._in_demo)
        self._leave_demo.setVisible(self._in_demo)
        for action in self._actions_needing_library:
            action.setEnabled(self.workspace is not None)
        page_menus = self.workspace.current.menus() if self.workspace else {}
        menus.fill_menu_bar(self.menuBar(), page_menus, self._menus)

    def _show_page(self, name: PageName) -> None:
        if self.workspace:
            self.workspace.show_page(name)

    def _show_about(self) -> None:
        menus.show_about(self, self.workspace.context.model.card if self.workspace else None)

    def _toggle_full_screen(self) -> None:
        self.setWindowState(self.windowState() ^ Qt.WindowState.WindowFullScreen)

    def _close_pages(self) -> bool:
        if self.workspace and not self.workspace.may_close():
            return False
        self._shut_down_pages()
        return True

    def _shut_down_pages(self) -> None:
        workspace, self.workspace = self.workspace, None
        self.notices.clear()
        if workspace:
            workspace.hide()
            workspace.shut_down()


PAGES: dict[PageName, str] = {"browse": N_("Browse"), "review": N_("Review"), "train": N_("Train")}
_ICONS = {"browse": "squares-four", "review": "check-square", "train": "graduation-cap"}
_LONGEST_MODEL_NAME = 28


class Workspace(QWidget):
    """The tabs and pages over one library. Each page is built when it is first shown."""

    page_changed = Signal()

    def __init__(self, context: AppContext, leave_demo: Callable[[], object]) -> None:
        super().__init__()
        self.context = context
        self._pages: dict[PageName, Page] = {}
        self._stack, group = QStackedWidget(), QButtonGroup(self)
        self._tabs = {
            name: widgets.segment_button(group, f" {_(title)}", partial(self.show_page, name), _ICONS[name])
            for name, title in PAGES.items()
        }
        self._model_button = button("", context.models_wanted.emit, "quiet", "cube")
        self.terms = TermsLabel()
        banner = [DemoBanner(context, context.demo, leave_demo), None] if context.demo else []
        model = self._model_button, self.terms
        bar = row(*self._tabs.values(), None, *banner, *model, spacing=4, margin=(10, 4, 14, 5))
        self.setLayout(column(container(bar, "bar"), self._stack, DownloadBar(context), spacing=0))
        context.page_requested.connect(self.show_page)
        context.model_changed.connect(self._show_model)
        self._show_model()

    @property
    def current(self) -> Page:
        return cast(Page, self._stack.currentWidget())

    def page(self, name: PageName) -> Page:
        if name not in self._pages:
            page = self._pages[name] = _page_class(name)(self.context)
            self._stack.addWidget(page)
            page.restore_state(preferences.recall(self._key(name), {}))
        return self._pages[name]

    def show_page(self, name: PageName, subject: object = None) -> None:
        page = self.page(name)
        self._stack.setCurrentWidget(page)
        self._tabs[name].setChecked(True)
        self.page_changed.emit()
        if subject is not None:
            page.open(subject)

    def restore_page(self) -> None:
        self.show_page("browse")  # Always built: it keeps the library up to date.
        if (last := preferences.recall(self._key("page"), "browse")) in PAGES:
            self.show_page(last)

    def may_close(self) -> bool:
        """Asks the user whether to close, if that would interrupt a page's work."""
        warning = " ".join(filter(None, (page.closing_warning() for page in self._pages.values())))
        title = _("Work is in progress")
        return not warning or dialogs.confirm(self.window(), title, warning, _("Close anyway"))

    def shut_down(self) -> None:
        try:
            for name, page in self._pages.items():
                preferences.remember(self._key(name), page.save_state())
                if page is self.current:
                    preferences.remember(self._key("page"), name)
        finally:
            for page in self._pages.values():
                page.shut_down()
            self.context.close()

    def _key(self, name: str) -> str:
        """Returns the key of a preference that is remembered for each library."""
        return f"library-{sha256_hex(os.fsencode(self.context.library.folder))[:12]}/{name}"

    def _show_model(self) -> None:
        self.terms.show_card(self.context.model.card)
        name = model_title(self.context.model.card.name)
        short = widgets.shortened(name, _LONGEST_MODEL_NAME)
        self._model_button.setText(widgets.plain_caption(" " + _("Model: {name}", name=short)))
        self._model_button.setAccessibleName(_("Models; in use: {name}", name=name))
        hint = _("The model in use is “{name}”. Click to see the others.", name=name)
        self._model_button.setToolTip(widgets.plain_tooltip(hint))


def _page_class(name: PageName) -> type[Page]:
    if name == "review":
        from fashion_browser.ui.review.page import ReviewPage

        return ReviewPage
    if name == "train":
        from fashion_browser.ui.wizard.page import TrainPage

        return TrainPage
    from fashion_browser.ui.browse.page import BrowsePage

    return BrowsePage


_PHOTO_SIZE = QSize(27, 34)
_DRAGGED_HEIGHT = 128


class DemoBanner(QWidget):
    """Says that this is the demo, and offers its photos to drop."""

    def __init__(self, context: AppContext, demo: Demo, leave: Callable[[], object]) -> None:
        super().__init__()
        theme.set_role(self, "banner")
        self.photos = [_PhotoToDrop(path, context) for path in demo.photos_to_drop]
        self.leave_button = button(_("Leave the demo"), leave, "link")
        text = widgets.ElidedLabel(_("Demo: the program drew these garments. Drag one in:"))
        self.setLayout(row(text, 6, *self.photos, 10, self.leave_button, spacing=2, margin=(12, 1, 10, 1)))
        context.worker(self).latest(self._load_icons)

    def _load_icons(self, task: Task) -> None:
        for photo in self.photos:
            task.post(photo.set_image, fitted(load_photo(photo.path).image, _DRAGGED_HEIGHT, _DRAGGED_HEIGHT))


class _PhotoToDrop(QToolButton):
    """A photo to drag onto the window. A click does the same."""

    def __init__(self, path: Path, context: AppContext) -> None:
        super().__init__()
        self.path = path
        self._pressed_at = QPoint()
        widgets.named(self, _("Try the photo “{name}”", name=path.stem))
        self.setToolTip(_("Not in the archive: drag it onto the window, or click it"))
        self.setIconSize(_PHOTO_SIZE)
        self.setFixedSize(_PHOTO_SIZE + QSize(4, 4))
        self.setStyleSheet("padding: 0")
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setCursor(Qt.CursorShape.OpenHandCursor)
        self.clicked.connect(lambda: context.open_in("browse", path))

    def set_image(self, image: QtGui.QImage) -> None:
        self.setIcon(QtGui.QPixmap.fromImage(image))

    def mousePressEvent(self, event: QtGui.QMouseEvent) -> None:
        self._pressed_at = event.position().toPoint()
        super().mousePressEvent(event)

    def mouseMoveEvent(self, event: QtGui.QMouseEvent) -> None:
        moved = (event.position().toPoint() - self._pressed_at).manhattanLength()
        if self.isDown() and moved >= QApplication.startDragDistance():
            self.setDown(False)
            mime = QMimeData()
            mime.setUrls([QUrl.fromLocalFile(self.path)])
            drag = QtGui.QDrag(self)
            drag.setMimeData(mime)
            drag.setPixmap(self.icon().pixmap(_DRAGGED_HEIGHT))
            drag.exec(Qt.DropAction.CopyAction)


_SECONDS, _SECONDS_WITH_ACTION = 4, 9
_MAX_NOTICES = 3
_MAX_NOTICE_WIDTH = 720
_BOTTOM_MARGIN = 52


class Notices(QObject):
    """Messages that float over the bottom of the window. Problems stay; other messages replace each other."""

    def __init__(self, host: QWidget) -> None:
        super().__init__(host)
        self._host = host
        self.cards: dict[QWidget, Notice] = {}
        host.installEventFilter(self)

    def show(self, notice: Notice) -> None:
        for card, earlier in list(self.cards.items()):
            if earlier.text == notice.text or not earlier.problem:
                self._dismiss(card)
        if len(self.cards) == _MAX_NOTICES:
            self._dismiss(next(iter(self.cards)))
        card = self._card(notice)
        self.cards[card] = notice
        if not notice.problem:
            seconds = _SECONDS_WITH_ACTION if notice.action else _SECONDS + len(notice.text) // 40
            QTimer.singleShot(1000 * seconds, card, lambda: self._dismiss(card))
        card.show()
        self._lay_out()
        QtGui.QAccessible.updateAccessibility(QtGui.QAccessibleAnnouncementEvent(card, notice.text))

    def clear(self) -> None:
        for card in list(self.cards):
            self._dismiss(card)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Resize:
            self._lay_out()
        return False

    def _card(self, notice: Notice) -> QWidget:
        card = QWidget(self._host)
        theme.set_role(card, "notice")
        layout = row(spacing=10, margin=(16, 8, 8, 8))
        if notice.problem:
            layout.addWidget(widgets.IconLabel("warning-circle", colour="danger"))
        label = TextLabel(notice.text, wrap=True)
        width = label.fontMetrics().horizontalAdvance(notice.text) + 4
        label.setFixedWidth(min(width, _MAX_NOTICE_WIDTH - 200))
        layout.addWidget(label)
        if notice.action:
            text, slot = notice.action
            offer = button(text, lambda: self._dismiss(card), "link")
            offer.clicked.connect(lambda: slot())
            layout.addWidget(offer)
        layout.addWidget(widgets.icon_button("x", _("Dismiss"), lambda: self._dismiss(card)))
        card.setLayout(layout)
        return card

    def _dismiss(self, card: QWidget) -> None:
        if self.cards.pop(card, None):
            widgets.discard(card)
            self._lay_out()

    def _lay_out(self) -> None:
        bottom = self._host.height() - _BOTTOM_MARGIN
        for card in reversed(self.cards):
            card.adjustSize()
            bottom -= card.height() + 8
            card.move((self._host.width() - card.width()) // 2, bottom)
            card.raise_()
