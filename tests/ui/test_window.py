"""What the window does on every page."""

import sys
import threading

import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QAccessible
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractItemView,
    QAbstractSlider,
    QAbstractSpinBox,
    QApplication,
    QComboBox,
    QHeaderView,
    QLineEdit,
    QPlainTextEdit,
    QScrollBar,
    QTabBar,
    QTreeWidget,
    QWidget,
)

from fashion_browser.ui import theme
from fashion_browser.ui.app import CrashReporter
from fashion_browser.ui.widgets import TextLabel

COMPOUND = (QAbstractItemView, QAbstractSpinBox, QComboBox, QLineEdit, QTabBar)
CONTROLS = (*COMPOUND, QAbstractButton, QAbstractSlider, QPlainTextEdit)


def controls_in(window):
    for widget in window.findChildren(QWidget):
        is_part = isinstance(widget, QScrollBar | QHeaderView) or isinstance(widget.parent(), COMPOUND)
        takes_keys = widget.focusPolicy() & Qt.FocusPolicy.TabFocus and not widget.focusProxy()
        if (
            widget.isVisible()
            and widget.isEnabled()
            and not is_part
            and (isinstance(widget, CONTROLS) or takes_keys)
        ):
            yield widget


def name_of(control):
    return control.accessibleName() or QAccessible.queryAccessibleInterface(control).text(
        QAccessible.Text.Name
    )


def faults_in(window):
    """Tab stops at one of a group's buttons, and the arrow keys reach the others."""
    stops = set()
    for _ in range(300):
        focused = window.focusWidget() or window
        focused.focusNextPrevChild(True)
        stops.add(window.focusWidget())
    groups = {stop.group() for stop in stops if isinstance(stop, QAbstractButton)} - {None}
    for control in controls_in(window):
        if not name_of(control).strip():
            yield f"{control} in {control.parent()} has no name"
        if control not in stops and not (isinstance(control, QAbstractButton) and control.group() in groups):
            yield f"“{name_of(control)}” can't be reached by keyboard"


def test_every_control_has_a_name_and_can_be_reached_by_keyboard(window, context, photo_folder, until):
    faults, workspace = set(), window.workspace

    def check(shown=window):
        QApplication.processEvents()
        until(lambda: not context.busy)
        faults.update(faults_in(shown))

    for page in ("review", "train", "browse"):
        workspace.show_page(page)
        check()
    context.library.index([photo_folder])
    context.library_changed.emit()
    context.open_in("browse", next(photo_folder.rglob("*.jpg")))
    until(lambda: workspace.current.results.photos.state.is_search)
    check()
    workspace.current.results.grid.select([0])
    check()

    context.open_in("review", photo_folder)
    until(workspace.current.setup.isVisible)
    check()
    workspace.current.setup.accept_button.click()
    until(lambda: workspace.current.workbench)
    for view in range(workspace.current.workbench.tabs.count()):
        workspace.current.workbench.show_tab(view)
        check()

    context.open_in("train", photo_folder)
    wizard = workspace.current
    check()
    wizard.data.tabs.setCurrentWidget(wizard.data.reading)
    check()
    wizard.settings.advanced_button.click()
    for step in (wizard.settings, wizard.training, wizard.results, wizard.use):
        wizard.show_step(step)
        wizard.settings.set_measuring(False)
        check()
    window.show_models()
    check(QApplication.activeModalWidget())
    assert not faults


@pytest.mark.parametrize("page", ["browse", "review", "train"])
def test_a_page_fits_a_small_screen_and_no_two_actions_share_a_shortcut(window, page):
    window.workspace.show_page(page)
    QApplication.processEvents()
    needed = window.minimumSizeHint()
    assert needed.width() <= 1280 and needed.height() <= 720
    actions = [action for menu in window.menuBar().actions() for action in menu.menu().actions()]
    keys = [key.toString() for action in actions for key in action.shortcuts()]
    assert keys and len(keys) == len(set(keys))


def test_help_lists_the_shortcuts_of_every_page(window, qtbot):
    qtbot.keyClick(window, Qt.Key.Key_F1)
    tree = QApplication.activeModalWidget().findChild(QTreeWidget)
    sections = {(item := tree.topLevelItem(at)).text(0): item for at in range(tree.topLevelItemCount())}
    assert list(sections) == ["Everywhere", "Browse", "Review", "Train"]
    assert tree.findItems("Stop training", Qt.MatchFlag.MatchRecursive)[0].text(1) == "Ctrl+."


@pytest.mark.qt_no_exception_capture
def test_an_unexpected_exception_is_logged_and_shown_and_the_window_carries_on(
    window, context, home, until, monkeypatch
):
    monkeypatch.setattr(sys, "excepthook", sys.excepthook)
    monkeypatch.setattr(threading, "excepthook", threading.excepthook)
    reporter, worker, answers = CrashReporter(window), context.worker(window), []
    worker.queue(lambda _: 1 / 0)
    until(lambda: reporter.dialog)
    (log,) = (home / "logs").iterdir()
    assert "ZeroDivisionError" in log.read_text()
    assert any(str(log) in label.text() for label in reporter.dialog.findChildren(TextLabel))
    reporter.dialog.reject()
    worker.queue(lambda _: "fine", answers.append)
    until(lambda: answers == ["fine"])


def test_the_look_follows_the_system(window, monkeypatch):
    hints = QApplication.styleHints()
    assert theme.current().mode == "system" and theme.colours() is theme.LIGHT
    monkeypatch.setattr(type(hints), "colorScheme", lambda _: Qt.ColorScheme.Dark)
    hints.colorSchemeChanged.emit(Qt.ColorScheme.Dark)
    assert window.grab().toImage().pixelColor(640, 690).lightness() < 64
