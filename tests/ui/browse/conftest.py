import shutil

import pytest
from PySide6.QtCore import QMimeData, QPoint, QPointF, Qt, QUrl
from PySide6.QtGui import QContextMenuEvent, QDrag, QDragEnterEvent, QDragMoveEvent, QDropEvent
from PySide6.QtWidgets import QApplication

from fashion_browser.demo.folders import write_demo_dataset
from fashion_browser.library.library import Library
from fashion_browser.ui.page import AppContext
from fashion_browser.ui.widgets import Chip
from fashion_browser.ui.window import MainWindow
from tests.ui.browse.helpers import LEFT, PLAIN, row_rect

PATIENCE = 60_000


class Browser:
    """The real window, used as a person uses it. Each step waits for its outcome."""

    def __init__(self, qtbot, folder, model):
        self.qtbot, self.folder, self.model = qtbot, folder, model
        self.notices = []
        self.start()

    def start(self):
        self.library = Library(self.folder, self.model)
        self.context = AppContext(self.library, self.model)
        self.context.noticed.connect(lambda notice: self.notices.append(notice))
        self.window = MainWindow()
        self.window.resize(1280, 720)
        self.window.show_context(self.context)
        self.window.show()
        self.window.activateWindow()
        self.qtbot.waitUntil(self.window.isActiveWindow, timeout=PATIENCE)
        self.page = self.window.workspace.page("browse")
        self.grid, self.panel = self.page.results.grid, self.page.panel
        self.settle()

    def quit(self):
        self.window.shut_down()
        self.window.deleteLater()

    def restart(self):
        self.quit()
        self.start()

    def until(self, condition):
        self.qtbot.waitUntil(lambda: bool(condition()), timeout=PATIENCE)
        self.settle()

    def settle(self):
        def quiet():
            QApplication.sendPostedEvents()  # New widgets are shown and laid out by these.
            QApplication.processEvents()
            return not self.context.busy and not (self.grid.isVisible() and self.grid.loading)

        self.qtbot.waitUntil(lambda: quiet() and quiet(), timeout=PATIENCE)

    @property
    def shown(self):
        return [record.path for record in self.records]

    @property
    def records(self):
        return self.library.photos.records(self.page.results.photos.ids)

    @property
    def tags(self):
        chips = (chip for chip in self.panel.tags.findChildren(Chip) if chip.isVisibleTo(self.panel.tags))
        return {chip.label: chip for chip in chips if "Click to filter" in chip.accessibleDescription()}

    def choose(self, *titles, menu=None):
        """Trigger a menu entry, given by the start of each title on the way to it."""
        menu = menu or self.window.menuBar()
        for title in titles:
            fitting = [a for a in menu.actions() if a.text().lstrip("&").startswith(title)]
            action = next((a for a in fitting if a.text() == title), fitting[0])
            assert action.isEnabled(), title
            if menu := action.menu():
                menu.aboutToShow.emit()
        action.trigger()
        self.settle()

    def click(self, widget, point=None, modifier=PLAIN):
        assert widget.isVisible()
        self.qtbot.mouseClick(widget, LEFT, modifier, point or widget.rect().center())
        self.settle()

    def remove(self, chip):
        self.click(chip, QPoint(chip.width() - 12, 10))

    def choose_in_menu_of(self, widget, *titles, point=None):
        point = point or widget.rect().center()
        QApplication.sendEvent(widget, QContextMenuEvent(QContextMenuEvent.Reason.Mouse, point, point))
        menu = QApplication.activePopupWidget()
        menu.hide()
        self.choose(*titles, menu=menu)

    def click_photo(self, row, modifier=PLAIN):
        self.click(self.grid.viewport(), self.grid.cell_rect(row).center(), modifier)

    def double_click_photo(self, row):
        self.qtbot.mouseDClick(self.grid.viewport(), LEFT, pos=self.grid.cell_rect(row).center())
        self.settle()

    def click_row(self, tree, key, modifier=PLAIN):
        tree.verticalScrollBar().setValue(tree.verticalScrollBar().value() + row_rect(tree, key).top())
        self.click(tree.viewport(), row_rect(tree, key).center(), modifier)

    def press(self, key, modifier=PLAIN):
        self.qtbot.keyClick(QApplication.focusWidget(), key, modifier)
        self.settle()

    def enter(self, field, text):
        field.setFocus()
        field.selectAll()
        self.qtbot.keyClicks(field, text)
        self.qtbot.keyClick(field, Qt.Key.Key_Return)
        self.settle()

    def drop(self, what, widget=None, point=None):
        """`what` is a path or mime data. Returns whether it was taken."""
        mime = what if isinstance(what, QMimeData) else QMimeData()
        if mime is not what:
            mime.setUrls([QUrl.fromLocalFile(what)])
        widget = widget or self.window
        point, rest = QPointF(point or widget.rect().center()), (Qt.DropAction.CopyAction, mime, LEFT, PLAIN)
        for event in (QDragEnterEvent(point, *rest), QDragMoveEvent(point, *rest)):
            QApplication.sendEvent(widget, event)
        QApplication.sendEvent(widget, event := QDropEvent(point, *rest))
        self.settle()
        return event.isAccepted()

    def add(self, folder, count):
        self.drop(folder)
        self.until(lambda: sum(record.analysed for record in self.records) == count)
        self.until(lambda: not self.page.indexing.active)


@pytest.fixture(scope="session")
def archive(tmp_path_factory):
    return write_demo_dataset(tmp_path_factory.mktemp("archive"), 24, seed=5, height=200)


@pytest.fixture(scope="session")
def stranger(tmp_path_factory):
    """A dress that is in no library."""
    folder = tmp_path_factory.mktemp("stranger")
    return write_demo_dataset(folder, 1, seed=9, height=320, categories=("Dress",)).paths[0]


@pytest.fixture
def open_browser(qtbot, tmp_path, tiny_model):
    opened = []

    def open_on(*folders, model=tiny_model):
        if folders:
            with Library(tmp_path / "library", model) as library:
                library.index(folders)
        opened.append(Browser(qtbot, tmp_path / "library", model))
        return opened[-1]

    yield open_on
    for browser in opened:
        browser.quit()


@pytest.fixture
def photos(archive, tmp_path):
    """A copy of the archive that a test may change."""
    return shutil.copytree(archive.paths[0].parents[1], tmp_path / "photos")


@pytest.fixture
def browser(open_browser, photos):
    return open_browser(photos)


@pytest.fixture
def drag(monkeypatch):
    """Drags a row out of the grid, and returns what the drag carries."""
    drags = []
    monkeypatch.setattr(QDrag, "exec", lambda self, action: drags.append((self, action)))

    def drag_row(browser, row):
        viewport, start = browser.grid.viewport(), browser.grid.cell_rect(row).center()
        browser.qtbot.mousePress(viewport, Qt.MouseButton.LeftButton, pos=start)
        browser.qtbot.mouseMove(viewport, start + QPoint(30, 0))
        browser.settle()
        browser.qtbot.mouseRelease(viewport, Qt.MouseButton.LeftButton, pos=start + QPoint(30, 0))
        assert drags[-1][1] == Qt.DropAction.CopyAction
        return drags[-1][0].mimeData()

    return drag_row
