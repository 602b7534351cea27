"""Small widgets and layouts that every page uses."""

import html
from collections.abc import Callable, Mapping
from typing import TypeVar

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QAction, QPainter, QPaintEvent
from PySide6.QtWidgets import (
    QBoxLayout,
    QComboBox,
    QHBoxLayout,
    QLabel,
    QLayout,
    QPushButton,
    QScrollArea,
    QSizePolicy,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from fashion_browser.ui import theme

# In a row or column, None is a stretch and a number is a gap.
Item = QWidget | QLayout | int | None
_Box = TypeVar("_Box", bound=QBoxLayout)
_Widget = TypeVar("_Widget", bound=QWidget)


class Label(QLabel):
    """Shows its text as it is, never as markup."""

    def __init__(self, text: str = "", role: str = "", *, wrap: bool = False) -> None:
        super().__init__()
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setWordWrap(wrap)
        self.setText(text)
        if role:
            theme.set_role(self, role)


class ElidedLabel(Label):
    """One line that gives way when space is short, as a path should."""

    def minimumSizeHint(self) -> QSize:
        return QSize(24, super().minimumSizeHint().height())

    def paintEvent(self, event: QPaintEvent) -> None:
        area = self.contentsRect()
        text = self.fontMetrics().elidedText(self.text(), Qt.TextElideMode.ElideMiddle, area.width())
        with QPainter(self) as painter:
            painter.drawText(area, self.alignment(), text)


class StatusLabel(Label):
    """Takes no room while it has nothing to say."""

    def __init__(self) -> None:
        super().__init__(wrap=True)
        self.hide()

    def say(self, text: str, role: str = "muted") -> None:
        theme.set_role(self, role)
        self.setText(text)
        self.setVisible(bool(text))


class IconLabel(QWidget):
    def __init__(self, icon: str, side: int = 20, colour: str = "muted") -> None:
        super().__init__()
        self.setFixedSize(side, side)
        self.set_icon(icon, colour)

    def set_icon(self, icon: str, colour: str = "muted") -> None:
        self._icon = theme.icon(icon, colour)
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            self._icon.paint(painter, self.rect())


class EmptyState(QWidget):
    """Says why there is nothing here, and what to do next."""

    def __init__(self, icon: str, title: str, text: str = "", *buttons: QWidget) -> None:
        super().__init__()
        self.icon = IconLabel(icon, 48)
        self.title, self.text = Label(title, "heading", wrap=True), Label(text, "muted", wrap=True)
        for label in (self.title, self.text):
            label.setAlignment(Qt.AlignmentFlag.AlignCenter)
        icon_row, button_row = row(None, self.icon, None), row(None, *buttons, None)
        self.setLayout(
            column(centred(column(None, icon_row, self.title, self.text, 8, button_row, None), 520))
        )

    def set_message(self, title: str, text: str = "") -> None:
        self.title.setText(title)
        self.text.setText(text)


def plain_tooltip(text: str) -> str:
    """Tooltips guess whether they are markup, so users' text goes through this."""
    return f'<p style="white-space: pre-wrap">{html.escape(text)}</p>' if text else ""


def plain_caption(text: str) -> str:
    """For users' text on a button, tab or menu entry, where & marks a shortcut."""
    return text.replace("&", "&&")


def named(widget: _Widget, name: str) -> _Widget:
    """Give a control the name that a screen reader speaks."""
    widget.setAccessibleName(name)
    return widget


def button(text: str, slot: Callable[[], object], role: str = "", icon: str | None = None) -> QPushButton:
    made = QPushButton(plain_caption(text))
    made.clicked.connect(lambda: slot())
    made.setSizePolicy(QSizePolicy.Policy.Maximum, QSizePolicy.Policy.Fixed)
    # A click leaves the keyboard where it was, and shows no focus ring.
    made.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    if role:
        theme.set_role(made, role)
    if icon:
        made.setIcon(theme.icon(icon, "on_accent" if role == "primary" else "text"))
    return made


def icon_button(icon: str, name: str, slot: Callable[[], object]) -> QToolButton:
    made = named(QToolButton(), name)
    made.setIcon(theme.icon(icon))
    made.setIconSize(QSize(18, 18))
    made.setToolTip(plain_tooltip(name))
    made.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    made.clicked.connect(lambda: slot())
    return made


def action_button(action: QAction) -> QToolButton:
    made = named(QToolButton(), action.iconText())
    made.setDefaultAction(action)
    made.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    made.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
    made.setMinimumWidth(28)
    return made


def choice_box(name: str, titles: Mapping[str, str]) -> QComboBox:
    """Its `currentData` is a key of `titles`."""
    box = named(QComboBox(), name)
    box.setMaxVisibleItems(16)
    for value, title in titles.items():
        box.addItem(title, value)
    return box


def choose(box: QComboBox, value: str | None) -> None:
    """A value that the box lacks is added to it. None is the first entry."""
    if value is not None and box.findData(value) < 0:
        box.addItem(value, value)
    box.setCurrentIndex(0 if value is None else box.findData(value))


def row(*items: Item, spacing: int = 8, margin: int = 0) -> QHBoxLayout:
    return _filled(QHBoxLayout(), items, spacing, margin)


def column(*items: Item, spacing: int = 8, margin: int = 0) -> QVBoxLayout:
    return _filled(QVBoxLayout(), items, spacing, margin)


def container(layout: QLayout, role: str = "") -> QWidget:
    widget = QWidget()
    widget.setLayout(layout)
    if role:
        theme.set_role(widget, role)
    return widget


def centred(layout: QLayout, width: int) -> QWidget:
    """No wider than `width`, so that lines stay short enough to read."""
    middle = container(layout)
    middle.setMaximumWidth(width)
    outer = row(None, middle, None, margin=16, spacing=0)
    outer.setStretchFactor(middle, 100)
    return container(outer)


def scrolling(content: QWidget) -> QScrollArea:
    area = QScrollArea()
    area.setWidget(content)
    area.setWidgetResizable(True)
    area.setFocusPolicy(Qt.FocusPolicy.NoFocus)  # It scrolls to whichever control has the focus.
    content.setAutoFillBackground(False)
    theme.set_role(area, "flat")
    return area


def _filled(layout: _Box, items: tuple[Item, ...], spacing: int, margin: int) -> _Box:
    layout.setSpacing(spacing)
    layout.setContentsMargins(margin, margin, margin, margin)
    for item in items:
        if item is None:
            layout.addStretch(1)
        elif isinstance(item, int):
            layout.addSpacing(item)
        elif isinstance(item, QLayout):
            layout.addLayout(item)
        else:
            layout.addWidget(item)
    return layout
