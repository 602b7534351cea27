"""A child process's latest lines."""

from PySide6.QtWidgets import QPlainTextEdit

from fashion_browser.ui.widgets import named

_MOST_LINES = 5000


class LogView(QPlainTextEdit):
    def __init__(self, name: str) -> None:
        super().__init__()
        named(self, name)
        self.setReadOnly(True)
        self.setTabChangesFocus(True)
        self.setMaximumBlockCount(_MOST_LINES)

    def add(self, line: str) -> None:
        self.appendPlainText(line)
