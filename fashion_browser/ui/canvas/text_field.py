"""The field in which a note or a heading is typed, where it lies."""

from PySide6.QtCore import QEvent, QRectF, Qt, Signal
from PySide6.QtGui import QFocusEvent, QKeyEvent
from PySide6.QtWidgets import QPlainTextEdit, QWidget

from fashion_browser.library.edits.boards import CanvasItem
from fashion_browser.translation import _, pgettext
from fashion_browser.ui.canvas.painting import font_for

_LEAST_WIDTH = 260


class TextField(QPlainTextEdit):
    """Esc or a click elsewhere ends it and keeps the text, as does Enter in a heading."""

    finished = Signal(object, str)  # The item, and its new text.

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self._canvas = parent
        self.item: CanvasItem | None = None
        self.setTabChangesFocus(True)
        self.hide()

    def open(self, item: CanvasItem, area: QRectF, magnification: float) -> None:
        self.finish()
        self.item, heading = item, item.shape == "heading"
        self.setFont(font_for(item.shape, min(max(round(item.text_size * magnification), 13), 48)))
        self.setAccessibleName(_("Heading") if heading else pgettext("on a canvas", "Note"))
        self.setPlaceholderText(self.accessibleName())
        self.setPlainText(item.text)
        self.selectAll()
        room, lines = (
            QRectF(self._canvas.rect()),
            self.fontMetrics().lineSpacing() * (1 if heading else 4),
        )
        area.setWidth(min(max(area.width() + 24, _LEAST_WIDTH * (1 + heading)), room.width()))
        area.setHeight(min(max(area.height(), lines) + 24, room.height()))
        area.moveLeft(min(max(area.left(), 0), room.width() - area.width()))
        area.moveTop(min(max(area.top(), 0), room.height() - area.height()))
        self.setGeometry(area.toRect())
        self.show()
        self.setFocus()

    def finish(self) -> None:
        if item := self.item:
            self.item = None
            if self.hasFocus():
                self._canvas.setFocus()
            self.hide()
            self.finished.emit(item, self.toPlainText().strip())

    def event(self, event: QEvent) -> bool:
        if (
            isinstance(event, QKeyEvent)
            and event.type() == QEvent.Type.ShortcutOverride
            and self._ends(event)
        ):
            event.accept()
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if self._ends(event):
            self.finish()
        else:
            super().keyPressEvent(event)
            event.accept()  # Or a key that moves nothing here would move the canvas.

    def focusOutEvent(self, event: QFocusEvent) -> None:
        super().focusOutEvent(event)
        if event.reason() != Qt.FocusReason.PopupFocusReason:
            self.finish()

    def _ends(self, event: QKeyEvent) -> bool:
        if event.key() not in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            return event.key() == Qt.Key.Key_Escape
        keys, heading = event.modifiers(), self.item is not None and self.item.shape == "heading"
        return bool(keys & keys.ControlModifier) or (heading and not keys & keys.ShiftModifier)
