"""Every test of the window fails on an unexpected exception (through pytest-qt) and on a leaked thread."""

import os
import threading

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")

import pytest
from PySide6.QtCore import QEvent, QMimeData, QPoint, QPointF, Qt, QUrl
from PySide6.QtGui import QDragEnterEvent, QDropEvent

from fashion_browser.demo.folders import write_demo_dataset
from fashion_browser.library.library import Library
from fashion_browser.ui import theme
from fashion_browser.ui.page import AppContext
from fashion_browser.ui.window import MainWindow


@pytest.fixture(autouse=True)
def themed_and_leak_free(qapp, qtbot):
    theme.apply("light")
    before = set(threading.enumerate())
    yield
    qapp.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    leaked = [thread for thread in threading.enumerate() if thread not in before and not thread.daemon]
    for thread in leaked:
        thread.join(2)
    assert not [thread.name for thread in leaked if thread.is_alive()]


@pytest.fixture(scope="session")
def photo_folder(tmp_path_factory):
    """24 small drawn garments in sub-folders. Copy it before changing it."""
    folder = tmp_path_factory.mktemp("archive")
    write_demo_dataset(folder, 24, seed=5, height=160)
    return folder


@pytest.fixture
def until(qtbot):
    """Waits for a condition, with patience enough for a loaded machine."""
    return lambda condition: qtbot.waitUntil(lambda: bool(condition()), timeout=180_000)


@pytest.fixture
def click(qtbot, until):
    def click(control):
        until(lambda: control.isVisible() and control.isEnabled())
        qtbot.mouseClick(control, Qt.MouseButton.LeftButton, pos=QPoint(8, control.height() // 2))

    return click


@pytest.fixture
def context(tmp_path, tiny_model):
    """An empty library on the tiny model. `context.notices` collects what the user is told."""
    context = AppContext(Library(tmp_path / "library", tiny_model), tiny_model)
    context.notices = []
    context.noticed.connect(context.notices.append)
    yield context
    context.close()


@pytest.fixture
def open_window(qtbot):
    """Shows a MainWindow at 1280×720, on a context or a Launch, and shuts it down after the test."""
    windows = []

    def open_window(context=None, launch=None):
        window = MainWindow(launch)
        windows.append(window)
        window.resize(1280, 720)
        if context:
            window.show_context(context)
        with qtbot.waitActive(window):
            window.show()
            window.activateWindow()
        return window

    yield open_window
    for window in windows:
        window.shut_down()
        window.deleteLater()


@pytest.fixture
def window(context, open_window):
    """Its pages are `window.workspace.page(name)`, and `context.open_in(name)` shows one."""
    return open_window(context)


@pytest.fixture
def drop_on(qapp):
    """Drags a path, or any QMimeData, onto a widget. False where the widget refuses it."""

    def drop_on(widget, dragged):
        mime = dragged if isinstance(dragged, QMimeData) else QMimeData()
        if mime is not dragged:
            mime.setUrls([QUrl.fromLocalFile(dragged)])
        point = QPointF(widget.rect().center())
        rest = (Qt.DropAction.CopyAction, mime, Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier)
        enter = QDragEnterEvent(point, *rest)
        qapp.sendEvent(widget, enter)
        return enter.isAccepted() and qapp.sendEvent(widget, QDropEvent(point, *rest))

    return drop_on
