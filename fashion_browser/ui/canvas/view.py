"""A canvas to arrange, by mouse or keyboard."""

from PySide6 import QtGui
from PySide6.QtCore import QEvent, QPoint, QPointF, QRectF, Qt, Signal

from fashion_browser.desk.canvas.canvas import Canvas, Save
from fashion_browser.desk.canvas.dragging import Action, Drag, handles
from fashion_browser.desk.canvas.geometry import CORNERS, Items, bounds, frame_of, moved
from fashion_browser.library.edits.boards import CanvasItem
from fashion_browser.library.library import Library
from fashion_browser.translation import N_, _
from fashion_browser.ui import theme
from fashion_browser.ui.canvas.display import CanvasDisplay
from fashion_browser.ui.canvas.painting import on_unbroken_lines, with_text
from fashion_browser.ui.canvas.text_field import TextField
from fashion_browser.ui.photo.zoom import ARROWS, rect_of

_GRIP, _SMALLEST_DRAG = 9, 4
_Cursor, _Keys = Qt.CursorShape, Qt.KeyboardModifier
_DELETING = (Qt.Key.Key_Delete, Qt.Key.Key_Backspace)
_ACTIONS = {
    "move": (N_("Move"), _Cursor.ArrowCursor),
    "scale": (N_("Resize"), _Cursor.SizeFDiagCursor),
    "turn": (N_("Rotate"), _Cursor.CrossCursor),
    "wrap": (N_("Resize"), _Cursor.SizeHorCursor),
}


class CanvasView(CanvasDisplay):
    """A drag on the ground selects. With Space or the middle button, it pans."""

    settled = Signal()  # The items or the selection have changed, and no button is held.
    menu_requested = Signal(QPoint)
    activated = Signal(object)  # A photo or a swatch.

    def __init__(self, library: Library, save: Save) -> None:
        super().__init__(library)
        self.canvas = Canvas(save, self._follow)
        self.field = TextField(self)
        self.field.finished.connect(self._take_text)
        self.moved.connect(self.field.finish)
        self._pressed_at: QPointF | None = None
        self._drag: Drag | None = None
        self._dragged = False
        self._band: QRectF | None = None
        self._space_held = self._nudged = False

    @property
    def in_use(self) -> bool:
        return self._pressed_at is not None or self._nudged

    def type_in(self, item: CanvasItem) -> None:
        """A new item joins the canvas once it has text."""
        self.field.open(item, self.to_screen.mapRect(rect_of(bounds([item]))), self.magnification)

    def on_canvas(self, point: QPointF) -> complex:
        at = self.to_scene(point)
        return complex(at.x(), at.y())

    def on_screen(self, point: complex) -> QPointF:
        return self.to_screen.map(QPointF(point.real, point.imag))

    def paint_over(self, painter: QtGui.QPainter) -> None:
        accent, selected = QtGui.QColor(theme.colours().accent_text), self.canvas.selected
        painter.setPen(QtGui.QPen(accent, 1.2))
        painter.setBrush(Qt.BrushStyle.NoBrush)
        for group in (*([item] for item in selected), *([selected] if len(selected) > 1 else ())):
            painter.drawPolygon([self.on_screen(frame_of(group).at(corner)) for corner in CORNERS])
        painter.setBrush(QtGui.QColor("white"))
        for action, point in handles(selected, 1 / self.magnification):
            grip = QRectF(self.on_screen(point), self.on_screen(point)).adjusted(-4, -4, 4, 4)
            (painter.drawEllipse if action == "turn" else painter.drawRect)(grip)
        if self._band is not None:
            accent.setAlpha(30)
            painter.setBrush(accent)
            painter.drawRect(self._band)

    def mousePressEvent(self, event: QtGui.QMouseEvent) -> None:
        self.fitted, point, canvas = False, event.position(), self.canvas
        if event.button() == Qt.MouseButton.MiddleButton or self._space_held:
            super().mousePressEvent(event)
        elif event.button() == Qt.MouseButton.LeftButton:
            self._pressed_at, adding = (
                point,
                event.modifiers() & (_Keys.ShiftModifier | _Keys.ControlModifier),
            )
            if handle := self._handle_at(point):
                self._drag = Drag(handle[0], canvas.selected, handle[1])
            elif item := self.item_at(point):
                if adding or item.id not in canvas.selected_ids:
                    canvas.select(canvas.selected_ids ^ {item.id} if adding else {item.id})
                self._drag = Drag("move", canvas.selected, self.on_canvas(point)) if canvas.selected else None
            elif not adding:
                canvas.select(())

    def mouseMoveEvent(self, event: QtGui.QMouseEvent) -> None:
        super().mouseMoveEvent(event)
        point, start = event.position(), self._pressed_at
        if start is None:
            handle = self._handle_at(point)
            self.setCursor(
                _Cursor.OpenHandCursor if self._space_held else _ACTIONS[handle[0] if handle else "move"][1]
            )
        elif not self._dragged and (point - start).manhattanLength() < _SMALLEST_DRAG:
            return
        elif self._drag:
            self._dragged = True
            items = self._drag.to(
                self.on_canvas(point), constrained=bool(event.modifiers() & _Keys.ShiftModifier)
            )
            self.canvas.preview(
                [with_text(items[0], items[0].text)] if self._drag.action == "wrap" else items
            )
        else:
            self._band = QRectF(start, point).normalized()
            self.update()

    def mouseReleaseEvent(self, event: QtGui.QMouseEvent) -> None:
        super().mouseReleaseEvent(event)
        drag, band, dragged, canvas = self._drag, self._band, self._dragged, self.canvas
        self._pressed_at, self._drag, self._band, self._dragged = None, None, None, False
        if drag and dragged:
            canvas.put(_(_ACTIONS[drag.action][0]), canvas.selected)
        else:
            caught: Items = () if band is None else self.items_in(self.to_screen.inverted()[0].mapRect(band))
            canvas.select(canvas.selected_ids | {item.id for item in caught})

    def mouseDoubleClickEvent(self, event: QtGui.QMouseEvent) -> None:
        if item := self.item_at(event.position()):
            self._activate(item)
        else:
            self.fit()

    def contextMenuEvent(self, event: QtGui.QContextMenuEvent) -> None:
        item = self.item_at(QPointF(event.pos()))
        if event.reason() == event.Reason.Mouse and (item is None or item.id not in self.canvas.selected_ids):
            self.canvas.select([item.id] if item else ())
        self.menu_requested.emit(event.globalPos())

    def event(self, event: QEvent) -> bool:
        """Delete takes one item away, where the board's shortcut would take all of its photo's."""
        if isinstance(event, QtGui.QKeyEvent) and event.type() == QEvent.Type.ShortcutOverride:
            event.setAccepted(event.key() in _DELETING)
            return True
        return super().event(event)

    def keyPressEvent(self, event: QtGui.QKeyEvent) -> None:
        key, canvas = event.key(), self.canvas
        if key == Qt.Key.Key_Space:
            self._space_held = True
        elif key in (Qt.Key.Key_BracketLeft, Qt.Key.Key_BracketRight):
            canvas.select_next(1 if key == Qt.Key.Key_BracketRight else -1)
        elif event.matches(QtGui.QKeySequence.StandardKey.SelectAll):
            canvas.select(self.sprites)
        elif not canvas.selected_ids:
            super().keyPressEvent(event)
        elif key in ARROWS:
            step = ARROWS[key] * (20 if event.modifiers() & _Keys.ShiftModifier else 2) / self.magnification
            self._nudged = True
            canvas.preview(moved(canvas.selected, complex(step.x(), step.y())))
        elif key in _DELETING:
            canvas.remove_selected()
        elif key == Qt.Key.Key_Escape:
            canvas.select(())
        elif key in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self._activate(canvas.selected[-1])
        else:
            super().keyPressEvent(event)

    def keyReleaseEvent(self, event: QtGui.QKeyEvent) -> None:
        if not event.isAutoRepeat() and event.key() in (Qt.Key.Key_Space, *ARROWS):
            self._let_keys_go()

    def focusOutEvent(self, event: QtGui.QFocusEvent) -> None:
        self._let_keys_go()

    def _let_keys_go(self) -> None:
        """An arrow that is held down is one edit."""
        nudged, self._nudged, self._space_held = self._nudged, False, False
        if nudged:
            self.canvas.put(_("Move"), self.canvas.selected)

    def _handle_at(self, point: QPointF) -> tuple[Action, complex] | None:
        at, pixel = self.on_canvas(point), 1 / self.magnification
        return next(
            (one for one in handles(self.canvas.selected, pixel) if abs(one[1] - at) <= _GRIP * pixel), None
        )

    def _follow(self) -> None:
        self.show_items(self.canvas.items)
        if not self.in_use:
            self.settled.emit()

    def _activate(self, item: CanvasItem) -> None:
        if item.shape in ("note", "heading"):
            self.type_in(item)
        else:
            self.activated.emit(item)

    def _take_text(self, item: CanvasItem, text: str) -> None:
        typed = (on_unbroken_lines if item.shape == "heading" else with_text)(item, text)
        if text == item.text:
            self.settled.emit()
        elif not text:
            self.canvas.put(_("Remove from the board"), (), [item])
        elif item.text:
            self.canvas.put(_("Typing"), [typed])
        else:
            self.canvas.add(_("Typing"), [typed])
            self.reveal([typed])
