from PySide6.QtCore import Qt

from tests.ui.browse.helpers import LEFT


def open_board(browser, board):
    browser.context.library_changed.emit()
    browser.settle()
    browser.click_row(browser.page.sidebar.places, board)
    browser.view = browser.page.view_stack.currentWidget().view
    browser.canvas = browser.view.canvas


def drag(browser, widget, start, *points, keys=Qt.KeyboardModifier.NoModifier):
    browser.qtbot.mousePress(widget, LEFT, keys, start)
    for point in points:
        browser.qtbot.mouseMove(widget, point)
    browser.qtbot.mouseRelease(widget, LEFT, keys, points[-1])
    browser.settle()
