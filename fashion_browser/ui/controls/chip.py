"""A small rounded button: a tag, a colour, or a filter in force."""

from collections.abc import Callable

from PySide6 import QtGui
from PySide6.QtCore import QEvent, QPoint, QRect, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QColor, QPainter
from PySide6.QtWidgets import QAbstractButton

from fashion_browser.ui import theme
from fashion_browser.ui.grid.painting import small_font
from fashion_browser.ui.widgets import plain_tooltip

_PAD, _MARK, _GAP = 8, 11, 4
_DELETE_KEYS = (Qt.Key.Key_Delete, Qt.Key.Key_Backspace)
_POINTING = {
    QEvent.Type.Enter: True,
    QEvent.Type.FocusIn: True,
    QEvent.Type.Leave: False,
    QEvent.Type.FocusOut: False,
}
_LEFT = int(Qt.AlignmentFlag.AlignVCenter) | int(Qt.TextFlag.TextSingleLine)


class Chip(QAbstractButton):
    """`strong` fills it with the accent, and `excluded` gives it a warning's colour.

    With `remove` it answers to Delete and has a cross, which takes the note's place under the pointer.
    """

    menu_requested = Signal(QPoint)  # On the screen.
    pointed_at = Signal(bool)  # By the pointer or the keyboard.

    def __init__(
        self,
        label: str,
        click: Callable[[], object],
        *,
        note: str = "",
        icon: str | None = None,
        swatch: str | None = None,
        strong: bool = False,
        excluded: bool = False,
        remove: Callable[[], object] | None = None,
        hint: str = "",
    ) -> None:
        super().__init__()
        self.label, self.note, self.strong, self.excluded = label, note, strong, excluded
        self._icon, self._swatch, self._remove = (
            ("prohibit", None, remove) if excluded else (icon, swatch, remove)
        )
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
        return QSize(width, metrics.height() + 9)

    def minimumSizeHint(self) -> QSize:
        return QSize(self._text_left + self._after_text, self.sizeHint().height())

    def paintEvent(self, event: QtGui.QPaintEvent) -> None:
        colours, height = theme.colours(), self.height()
        hovered = self.lit or self.underMouse()
        fill = colours.accent_soft if self.strong else colours.hover if hovered else colours.raised
        edge = colours.accent_text if self.hasFocus() or self.lit else fill if self.strong else colours.border
        ink, quiet = ("accent_text", "accent_text") if self.strong else ("text", "muted")
        ink, quiet = ("danger", "danger") if self.excluded else (ink, quiet)
        mark = QRect(_PAD - 1, (height - _MARK) // 2, _MARK, _MARK)
        text = QRect(self._text_left, 0, self.width() - self._text_left - self._after_text, height)
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(QColor(edge))
            painter.setBrush(QColor(fill))
            painter.drawRoundedRect(
                QRectF(self.rect()).adjusted(0.5, 0.5, -0.5, -0.5), height / 2, height / 2
            )
            if self._swatch:
                painter.setPen(QColor(colours.strong_border))
                painter.setBrush(QColor(self._swatch))
                painter.drawEllipse(mark)
            elif self._icon:
                theme.paint_icon(painter, mark, self._icon, quiet)
            painter.setPen(QColor(getattr(colours, ink)))
            label = self.fontMetrics().elidedText(self.label, Qt.TextElideMode.ElideMiddle, text.width())
            painter.drawText(text, _LEFT, label)
            painter.setPen(QColor(getattr(colours, quiet)))
            if self._remove and (self.underMouse() or self.hasFocus() or not self.note):
                mark.moveRight(self.width() - _PAD + 1)
                theme.paint_icon(painter, mark, "x", quiet)
            else:
                painter.drawText(QRect(text.right() + _GAP, 0, self._after_text, height), _LEFT, self.note)

    def mouseReleaseEvent(self, event: QtGui.QMouseEvent) -> None:
        on_cross = self.isDown() and self.width() - _PAD - _MARK <= event.position().x() < self.width()
        if self._remove and on_cross:
            self.setDown(False)
            self._remove()
        else:
            super().mouseReleaseEvent(event)

    def contextMenuEvent(self, event: QtGui.QContextMenuEvent) -> None:
        self.menu_requested.emit(event.globalPos())

    def event(self, event: QEvent) -> bool:
        if event.type() in _POINTING:
            self.pointed_at.emit(_POINTING[event.type()])
        deleting = isinstance(event, QtGui.QKeyEvent) and event.key() in _DELETE_KEYS
        if not (deleting and self._remove):
            return super().event(event)
        event.accept()  # Also as a shortcut, or Delete would take the photo off its board.
        if event.type() == QEvent.Type.KeyPress:
            self._remove()
        return True

    @property
    def _text_left(self) -> int:
        return _PAD + (_MARK + _GAP - 1 if self._icon or self._swatch else 0)

    @property
    def _after_text(self) -> int:
        note = self.fontMetrics().horizontalAdvance(self.note) + _GAP if self.note else 0
        return max(note, _MARK + _GAP if self._remove else 0) + _PAD
