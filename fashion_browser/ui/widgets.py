"""Small widgets, layouts, forms and tables that the pages share."""

import html
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeVar

from PySide6 import QtCore, QtGui, QtWidgets
from PySide6.QtCore import QEvent, QModelIndex, QPoint, QRect, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QAction, QColor, QPainter
from PySide6.QtWidgets import QWidget

from fashion_browser.progress import TimeLeft
from fashion_browser.translation import _
from fashion_browser.ui import theme
from fashion_browser.ui.painting import paint_text, smooth_painter
from fashion_browser.ui.tasks import sentence_for
from fashion_browser.ui.theme import small_font
from fashion_browser.wording import describe_duration

# In a row or column, None is a stretch and a number is a gap. The item `grow` takes the spare room.
Item = QWidget | QtWidgets.QLayout | int | None
Margin = int | tuple[int, int, int, int]  # Left, top, right and bottom.
ModelIndex = QModelIndex | QtCore.QPersistentModelIndex
Slot = Callable[[], object]
_Box = TypeVar("_Box", bound=QtWidgets.QBoxLayout)
_Widget = TypeVar("_Widget", bound=QWidget)
ENTER_KEYS = (Qt.Key.Key_Return, Qt.Key.Key_Enter)  # The second is on the keypad.


class TextLabel(QtWidgets.QLabel):
    """Shows its text as it is, never as markup."""

    def __init__(self, text: str = "", role: str = "", *, wrap: bool = False, centre: bool = False) -> None:
        super().__init__(textFormat=Qt.TextFormat.PlainText, wordWrap=wrap)
        self.setText(text)
        if centre:
            self.setAlignment(Qt.AlignmentFlag.AlignCenter)
        if role:
            theme.set_role(self, role)


class ElidedLabel(TextLabel):
    """One line that is shortened in the middle when space runs out, as suits a path."""

    def minimumSizeHint(self) -> QSize:
        return QSize(24, super().minimumSizeHint().height())

    def paintEvent(self, event: QtGui.QPaintEvent) -> None:
        area = self.contentsRect()
        text = self.fontMetrics().elidedText(self.text(), Qt.TextElideMode.ElideMiddle, area.width())
        with QPainter(self) as painter:
            painter.drawText(area, self.alignment(), text)


class StatusLabel(TextLabel):
    """A label that is hidden while it is empty."""

    def __init__(self) -> None:
        super().__init__(wrap=True)
        self.hide()

    def say(self, text: str, role: str = "muted") -> None:
        theme.set_role(self, role)
        self.setText(text)
        self.setVisible(bool(text))

    def show_error(self, error: Exception) -> None:
        self.say(sentence_for(error), "danger")


class IconLabel(QWidget):
    def __init__(self, icon: str, side: int = 20, colour: str = "muted") -> None:
        super().__init__()
        self.setFixedSize(side, side)
        self.set_icon(icon, colour)

    def set_icon(self, icon: str, colour: str = "muted") -> None:
        self._icon = theme.icon(icon, colour)
        self.update()

    def paintEvent(self, event: QtGui.QPaintEvent) -> None:
        with QPainter(self) as painter:
            self._icon.paint(painter, self.rect())


class EmptyState(QWidget):
    """Says why there is nothing here, and what to do next."""

    def __init__(self, icon: str, title: str, text: str = "", *buttons: QWidget) -> None:
        super().__init__()
        self.icon = IconLabel(icon, 48)
        self.title = TextLabel(title, "heading", wrap=True, centre=True)
        self.text = TextLabel(text, "muted", wrap=True, centre=True)
        icon_row, button_row = row(None, self.icon, None), row(None, *buttons, None)
        content = column(None, icon_row, self.title, self.text, 8, button_row, None)
        self.setLayout(column(centred(content, 520)))

    def set_message(self, title: str, text: str = "") -> None:
        self.title.setText(title)
        self.text.setText(text)


def plain_tooltip(text: str) -> str:
    """Escapes users' text for a tooltip, which would otherwise guess whether it is markup."""
    return f'<p style="white-space: pre-wrap">{html.escape(text)}</p>' if text else ""


def shortened(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[: length - 1]}…"


def plain_caption(text: str) -> str:
    """Escapes users' text for a button, tab or menu entry, where & marks a shortcut."""
    return text.replace("&", "&&")


def named(widget: _Widget, name: str) -> _Widget:
    """Gives a control the name that a screen reader speaks."""
    widget.setAccessibleName(name)
    return widget


def button(text: str, slot: Slot, role: str = "", icon: str | None = None) -> QtWidgets.QPushButton:
    control = QtWidgets.QPushButton(plain_caption(text))
    control.clicked.connect(lambda: slot())
    control.setSizePolicy(QtWidgets.QSizePolicy.Policy.Maximum, QtWidgets.QSizePolicy.Policy.Fixed)
    # A click leaves the keyboard where it was, and shows no focus ring.
    control.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    if role:
        theme.set_role(control, role)
    if icon:
        control.setIcon(theme.icon(icon, "on_accent" if role == "primary" else "text"))
    return control


def segment_button(
    group: QtWidgets.QButtonGroup, text: str, slot: Slot, icon: str | None = None
) -> QtWidgets.QPushButton:
    """Returns a button that stays down until another of its group is chosen, like a tab."""
    control = button(text, slot, "segment", icon)
    control.setCheckable(True)
    group.addButton(control)
    return control


def icon_button(icon: str, name: str, slot: Slot) -> QtWidgets.QToolButton:
    control = named(QtWidgets.QToolButton(), name)
    control.setIcon(theme.icon(icon))
    control.setIconSize(QSize(18, 18))
    control.setToolTip(plain_tooltip(name))
    control.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    control.clicked.connect(lambda: slot())
    return control


def menu_button(text: str, menu: QtWidgets.QMenu, icon: str | None = None) -> QtWidgets.QPushButton:
    control = button(text, lambda: None, "quiet", icon)
    control.setMenu(menu)
    return control


def slider(name: str, **properties: Any) -> QtWidgets.QSlider:
    """Returns a horizontal slider, with Qt's properties such as `maximum` and `value` set in order."""
    return named(QtWidgets.QSlider(Qt.Orientation.Horizontal, **properties), name)


def action_button(action: QAction, *, with_text: bool = False) -> QtWidgets.QToolButton:
    control = named(QtWidgets.QToolButton(), action.iconText())
    control.setDefaultAction(action)
    control.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    control.setPopupMode(QtWidgets.QToolButton.ToolButtonPopupMode.InstantPopup)
    control.setMinimumWidth(28)
    if with_text:
        control.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
    return control


def choice_box(name: str, titles: Mapping[str, str]) -> QtWidgets.QComboBox:
    """Returns a drop-down list whose `currentData` is a key of `titles`."""
    box = named(QtWidgets.QComboBox(maxVisibleItems=16), name)
    fill_choices(box, titles)
    return box


def fill_choices(box: QtWidgets.QComboBox, titles: Mapping[Any, str], chosen: object = None) -> None:
    """Replaces a list's entries, and selects `chosen` if that is among them, or else the first."""
    box.clear()
    for value, title in titles.items():
        box.addItem(title, value)
    box.setCurrentIndex(max(box.findData(chosen), 0))


def choose(box: QtWidgets.QComboBox, value: str | None) -> None:
    """Selects a value, adding it if the box lacks it. None selects the first entry."""
    if value is not None and box.findData(value) < 0:
        box.addItem(value, value)
    box.setCurrentIndex(0 if value is None else box.findData(value))


def row(*items: Item, spacing: int = 8, margin: Margin = 0, grow: Item = None) -> QtWidgets.QHBoxLayout:
    return _fill_layout(QtWidgets.QHBoxLayout(), items, spacing, margin, grow)


def column(*items: Item, spacing: int = 8, margin: Margin = 0, grow: Item = None) -> QtWidgets.QVBoxLayout:
    return _fill_layout(QtWidgets.QVBoxLayout(), items, spacing, margin, grow)


def stack(*screens: QWidget) -> QtWidgets.QStackedWidget:
    stacked = QtWidgets.QStackedWidget()
    for screen in screens:
        stacked.addWidget(screen)
    return stacked


def container(layout: QtWidgets.QLayout, role: str = "", *, width: int = 0) -> QWidget:
    widget = QWidget()
    widget.setLayout(layout)
    if width:
        widget.setFixedWidth(width)
    if role:
        theme.set_role(widget, role)
    return widget


def centred(layout: QtWidgets.QLayout, width: int) -> QWidget:
    """Centres a layout at no more than `width`, so that lines stay short enough to read."""
    middle = container(layout)
    middle.setMaximumWidth(width)
    outer = row(None, middle, None, margin=16, spacing=0)
    outer.setStretchFactor(middle, 100)
    return container(outer)


def scrolling(content: QWidget) -> QtWidgets.QScrollArea:
    area = QtWidgets.QScrollArea(widgetResizable=True)
    area.setWidget(content)
    area.setFocusPolicy(Qt.FocusPolicy.NoFocus)  # It scrolls to whichever control has the focus.
    content.setAutoFillBackground(False)
    theme.set_role(area, "flat")
    return area


def discard(*widgets: QWidget) -> None:
    """Hides the widgets now, and deletes them once their events have been handled."""
    for widget in widgets:
        widget.hide()
        widget.deleteLater()


def scroll_near_edge(area: QtWidgets.QAbstractScrollArea, point: QPoint, margin: int) -> None:
    """Scrolls while a drag is within `margin` of the top or bottom, so that it can reach what lies beyond."""
    bar = area.verticalScrollBar()
    bar.setValue(bar.value() + min(point.y() - margin, 0) + max(point.y() + margin - area.height(), 0))


def focused_by_tab(event: QtGui.QFocusEvent) -> bool:
    return event.reason() in (Qt.FocusReason.TabFocusReason, Qt.FocusReason.BacktabFocusReason)


def _fill_layout(layout: _Box, items: tuple[Item, ...], spacing: int, margin: Margin, grow: Item) -> _Box:
    layout.setSpacing(spacing)
    layout.setContentsMargins(*([margin] * 4 if isinstance(margin, int) else margin))
    for item in items:
        if item is None:
            layout.addStretch(1)
        elif isinstance(item, int):
            layout.addSpacing(item)
        elif isinstance(item, QtWidgets.QLayout):
            layout.addLayout(item)
        else:
            layout.addWidget(item)
    if isinstance(grow, QWidget | QtWidgets.QLayout):
        layout.setStretchFactor(grow, 1)
    return layout


CHIP_PADDING = 8
_ICON_SIZE, _GAP = 11, 4
_DELETE_KEYS = (Qt.Key.Key_Delete, Qt.Key.Key_Backspace)
_HOVER_EVENTS = {
    QEvent.Type.Enter: True,
    QEvent.Type.FocusIn: True,
    QEvent.Type.Leave: False,
    QEvent.Type.FocusOut: False,
}
_LEFT = int(Qt.AlignmentFlag.AlignVCenter) | int(Qt.TextFlag.TextSingleLine)


class Chip(QtWidgets.QAbstractButton):
    """A small rounded button: a tag, a colour or a filter.

    `strong` fills it with the accent, and `excluded` gives it a warning's colour. A `flat` one reads as
    plain text. With `remove`, it answers to Delete and shows a cross; a `note` gives way to that on hover.
    """

    menu_requested = Signal(QPoint)  # On the screen.
    pointed_at = Signal(bool)  # The pointer or the keyboard's focus has come to it, or left it.

    def __init__(
        self,
        label: str,
        click: Slot,
        *,
        note: str = "",
        icon: str | None = None,
        swatch: str | None = None,
        strong: bool = False,
        excluded: bool = False,
        flat: bool = False,
        remove: Slot | None = None,
        hint: str = "",
    ) -> None:
        super().__init__()
        self.label, self.note, self.strong, self.excluded = label, note, strong, excluded
        self._icon, self._swatch = ("prohibit", None) if excluded else (icon, swatch)
        self._remove, self._flat = remove, flat
        self.lit = False  # As if under the pointer.
        self.setAccessibleName(f"{label} {note}".strip())
        self.setAccessibleDescription(hint)
        self.setToolTip(plain_tooltip(hint))
        self.setFont(small_font(self.font()))
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setAttribute(Qt.WidgetAttribute.WA_Hover)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.clicked.connect(lambda: click())

    def sizeHint(self) -> QSize:
        metrics = self.fontMetrics()
        width = self._text_left + metrics.horizontalAdvance(self.label) + 1 + self._after_text
        return QSize(width, metrics.height() + (5 if self._flat else 9))

    def minimumSizeHint(self) -> QSize:
        return QSize(self._text_left + self._after_text, self.sizeHint().height())

    def paintEvent(self, event: QtGui.QPaintEvent) -> None:
        colours, height = theme.colours(), self.height()
        hovered = self.lit or self.underMouse()
        fill = colours.accent_soft if self.strong else colours.hover if hovered else colours.raised
        edge = colours.accent_text if self.hasFocus() or self.lit else fill if self.strong else colours.border
        ink, quiet = ("accent_text", "accent_text") if self.strong else ("text", "muted")
        ink, quiet = ("danger", "danger") if self.excluded else (ink, quiet)
        mark = QRect(CHIP_PADDING - 1, (height - _ICON_SIZE) // 2, _ICON_SIZE, _ICON_SIZE)
        text = QRect(self._text_left, 0, self.width() - self._text_left - self._after_text, height)
        with smooth_painter(self) as painter:
            outline = QRectF(self.rect()).adjusted(0.5, 0.5, -0.5, -0.5)
            if not self._flat or self.strong or hovered or self.hasFocus():
                theme.paint_rounded(painter, outline, height / 2, QColor(fill), QColor(edge))
            if self._swatch:
                painter.setPen(QColor(colours.strong_border))
                painter.setBrush(QColor(self._swatch))
                painter.drawEllipse(mark)
            elif self._icon:
                theme.paint_icon(painter, mark, self._icon, quiet)
            label = self.fontMetrics().elidedText(self.label, Qt.TextElideMode.ElideMiddle, text.width())
            paint_text(painter, text, label, getattr(colours, ink), _LEFT)
            painter.setPen(QColor(getattr(colours, quiet)))
            if self._remove and (self.underMouse() or self.hasFocus() or not self.note):
                mark.moveRight(self.width() - CHIP_PADDING + 1)
                theme.paint_icon(painter, mark, "x", quiet)
            else:
                painter.drawText(QRect(text.right() + _GAP, 0, self._after_text, height), _LEFT, self.note)

    def mouseReleaseEvent(self, event: QtGui.QMouseEvent) -> None:
        on_cross = self.width() - CHIP_PADDING - _ICON_SIZE <= event.position().x() < self.width()
        if self._remove and self.isDown() and on_cross:
            self.setDown(False)
            self._remove()
        else:
            super().mouseReleaseEvent(event)

    def contextMenuEvent(self, event: QtGui.QContextMenuEvent) -> None:
        self.menu_requested.emit(event.globalPos())

    def event(self, event: QEvent) -> bool:
        if event.type() in _HOVER_EVENTS:
            self.pointed_at.emit(_HOVER_EVENTS[event.type()])
        deleting = isinstance(event, QtGui.QKeyEvent) and event.key() in _DELETE_KEYS
        if not (deleting and self._remove):
            return super().event(event)
        event.accept()  # Also as a shortcut, or Delete would take the photo off its board.
        if event.type() == QEvent.Type.KeyPress:
            self._remove()
        return True

    @property
    def _text_left(self) -> int:
        return CHIP_PADDING + (_ICON_SIZE + _GAP - 1 if self._icon or self._swatch else 0)

    @property
    def _after_text(self) -> int:
        note = self.fontMetrics().horizontalAdvance(self.note) + _GAP if self.note else 0
        return max(note, _ICON_SIZE + _GAP if self._remove else 0) + CHIP_PADDING


class FlowLayout(QtWidgets.QLayout):
    """A layout that wraps its widgets like words."""

    def __init__(self, *widgets: QWidget, spacing: int = 6) -> None:
        super().__init__()
        self._items: list[QtWidgets.QLayoutItem] = []
        self.setSpacing(spacing)
        self.setContentsMargins(0, 0, 0, 0)
        self.set_widgets(widgets)

    def set_widgets(self, widgets: Iterable[QWidget]) -> None:
        self.clear()
        for widget in widgets:
            self.addWidget(widget)

    def clear(self) -> None:
        """Deletes every widget."""
        while item := self.takeAt(0):
            if widget := item.widget():
                discard(widget)
        self.invalidate()

    def addItem(self, item: QtWidgets.QLayoutItem) -> None:
        self._items.append(item)

    def count(self) -> int:
        return len(self._items)

    def itemAt(self, index: int) -> QtWidgets.QLayoutItem | None:
        return self._items[index] if 0 <= index < len(self._items) else None

    def takeAt(self, index: int) -> QtWidgets.QLayoutItem | None:
        return self._items.pop(index) if 0 <= index < len(self._items) else None

    def expandingDirections(self) -> Qt.Orientation:
        return Qt.Orientation(0)

    def hasHeightForWidth(self) -> bool:
        return True

    def heightForWidth(self, width: int) -> int:
        return max((rect.bottom() + 1 for _, rect in self._positions(width)), default=0)

    def sizeHint(self) -> QSize:
        return self.minimumSize()

    def minimumSize(self) -> QSize:
        return QSize(0, max((item.minimumSize().height() for item in self._items), default=0))

    def setGeometry(self, area: QRect) -> None:
        super().setGeometry(area)
        for item, rect in self._positions(area.width()):
            item.setGeometry(rect.translated(area.topLeft()))

    def _positions(self, width: int) -> list[tuple[QtWidgets.QLayoutItem, QRect]]:
        positions, x, y, bottom = [], 0, 0, 0
        for item in self._items:
            if item.isEmpty():
                continue
            size = item.sizeHint()
            size.setWidth(min(size.width(), width))
            if x and x + size.width() > width:
                x, y = 0, bottom + self.spacing()
            positions.append((item, QRect(QPoint(x, y), size)))
            x += size.width() + self.spacing()
            bottom = max(bottom, y + size.height())
        return positions


_STEPS = 1000  # A progress bar's range is 32 bits, too few to count bytes.


class ProgressStrip(QWidget):
    """One line of progress, with the time left and a Cancel button. It is hidden until `start`.

    `advance` is a `Progress`, and `amount` formats its numbers. Without `cancel_text` there is no button.
    """

    cancelled = Signal()

    def __init__(self, cancel_text: str = "", amount: Callable[[int], str] = "{:,}".format):
        super().__init__()
        self._amount = amount
        self.controls: Sequence[QWidget] = ()  # They are disabled from `start` to `finish`.
        self._time_left = TimeLeft()
        self.title, self.detail = ElidedLabel(), TextLabel(role="muted")
        self.bar = named(QtWidgets.QProgressBar(textVisible=False), _("Progress"))
        cancel = button(cancel_text, self.cancelled.emit)
        text_and_bar = column(None, row(self.title, None, self.detail), self.bar, None, spacing=4)
        self.setLayout(row(text_and_bar, cancel, spacing=14))
        self.setSizePolicy(QtWidgets.QSizePolicy.Policy.Preferred, QtWidgets.QSizePolicy.Policy.Fixed)
        cancel.setVisible(bool(cancel_text))
        self.hide()

    def start(self, title: str) -> None:
        self._time_left = TimeLeft()
        self.title.setText(title)
        self.detail.clear()
        self.bar.setRange(0, 0)
        self._set_running(True)

    def advance(self, done: int, total: int, seconds_left: float | None = None) -> None:
        if total <= 1:  # A single step has no progress to show.
            return
        self.bar.setRange(0, _STEPS)
        self.bar.setValue(_STEPS * min(done, total) // total)
        estimate = self._time_left.update(done, total)
        seconds = estimate if seconds_left is None else seconds_left
        text = _("{done} of {total} · {time} left") if seconds and done < total else _("{done} of {total}")
        time = describe_duration(seconds or 0)
        self.detail.setText(text.format(done=self._amount(done), total=self._amount(total), time=time))

    def advance_stage(self, stage: str, done: int, total: int) -> None:
        if stage != self.title.text() or self.isHidden():
            self.start(stage)
        self.advance(done, total)

    def finish(self) -> None:
        self._set_running(False)

    def _set_running(self, running: bool) -> None:
        for control in self.controls:
            control.setEnabled(not running)
        self.setVisible(running)


def form(*fields: QWidget) -> QtWidgets.QFormLayout:
    """Returns a form in which each field is titled with its accessible name."""
    layout = QtWidgets.QFormLayout()
    for field in fields:
        layout.addRow(field.accessibleName(), field)
    return layout


def number_box(name: str, **properties: Any) -> QtWidgets.QSpinBox:
    return named(QtWidgets.QSpinBox(**properties), name)


def tabbed(name: str, pages: dict[Any, str]) -> QtWidgets.QTabWidget:
    """Returns tabs of these widgets, each with its title."""
    tabs = named(QtWidgets.QTabWidget(), name)
    named(tabs.tabBar(), name)
    for page, title in pages.items():
        tabs.addTab(page, title)
    return tabs


def set_up_table(table: QtWidgets.QTableView, name: str) -> None:
    """Names a table, and gives it one selection, no row numbers or grid, and no trap for the Tab key."""
    named(table, name)
    table.setSelectionMode(table.SelectionMode.SingleSelection)
    table.setShowGrid(False)
    table.verticalHeader().hide()
    table.setTabKeyNavigation(False)


def text_table(name: str, headings: list[str], width: int, *, stretched: int) -> QtWidgets.QTableWidget:
    """Returns an empty table whose columns are `width` wide, but for one that takes the spare room."""
    table = QtWidgets.QTableWidget(0, len(headings))
    set_up_table(table, name)
    table.setHorizontalHeaderLabels(headings)
    header = table.horizontalHeader()
    header.setDefaultAlignment(Qt.AlignmentFlag.AlignLeft)
    header.setDefaultSectionSize(width)
    header.setSectionResizeMode(stretched, header.ResizeMode.Stretch)
    return table


def log_view(name: str) -> QtWidgets.QPlainTextEdit:
    return named(QtWidgets.QPlainTextEdit(readOnly=True, tabChangesFocus=True, maximumBlockCount=5000), name)
