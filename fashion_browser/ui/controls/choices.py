"""Radio buttons that explain themselves."""

from PySide6.QtGui import QMouseEvent
from PySide6.QtWidgets import QButtonGroup, QRadioButton, QWidget

from fashion_browser.ui import theme
from fashion_browser.ui.widgets import Label, column, plain_caption, row


class Choice(QWidget):
    """A card that is chosen by a click anywhere on it."""

    def __init__(self, group: QButtonGroup, title: str, text: str) -> None:
        super().__init__()
        theme.set_role(self, "card")
        self.radio = QRadioButton(plain_caption(title))
        self.radio.setAccessibleDescription(text)
        self.radio.toggled.connect(lambda chosen: theme.set_role(self, "chosen" if chosen else "card"))
        theme.set_role(self.radio, "section")
        group.addButton(self.radio)
        self.text = Label(text, "muted", wrap=True)
        self.setLayout(column(self.radio, row(24, self.text, spacing=0), None, spacing=4, margin=14))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.radio.click()
