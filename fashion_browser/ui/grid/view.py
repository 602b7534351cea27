"""The thumbnail grid: a sheet whose rows are chosen by mouse and keyboard."""

from collections.abc import Sequence

import numpy as np
from PySide6 import QtGui
from PySide6.QtCore import QPoint, Qt, Signal
from PySide6.QtWidgets import QApplication

from fashion_browser.ui.grid.layout import MARGIN
from fashion_browser.ui.grid.selection import Selection
from fashion_browser.ui.grid.sheet import ThumbnailSheet
from fashion_browser.ui.grid.source import GridSource, PathSource

_SHIFT, _CONTROL = Qt.KeyboardModifier.ShiftModifier, Qt.KeyboardModifier.ControlModifier


class ThumbnailGrid(ThumbnailSheet):
    activated = Signal(int)  # A double click, or Enter.
    preview_requested = Signal(int)  # Space.
    selection_changed = Signal()  # Also when only the current row did.
    menu_requested = Signal(QPoint)  # On the screen; the row under it is selected first.
    drag_started = Signal()  # Of the selection.

    _pressed_at: QPoint | None = None

    @property
    def current(self) -> int | None:
        return self._selection.current

    @property
    def selected(self) -> np.ndarray:
        """Rows, in reading order."""
        return self._selection.rows

    def is_selected(self, row: int) -> bool:
        return bool(self._selection.mask[row])

    def set_source(self, source: GridSource, *, keep_place: bool = False) -> None:
        """With `keep_place`, the scroll position stays, and so does what is left of the selection."""
        previous, before = self.source, self._selection
        self.source, self._selection, self._hovered = source, Selection(len(source)), None
        if keep_place and before.current is not None:
            current = source.find(previous, np.array([before.current]))
            self._selection.replace(source.find(previous, before.rows), next(iter(current.tolist()), None))
        self._lay_out()
        if not keep_place:
            self.scroll_to(0)
        self.selection_changed.emit()

    def shut_down(self) -> None:
        """Waits for the loads in progress: call it before closing what the source reads."""
        self.set_source(PathSource())
        self._loader.close()

    def select(self, rows: Sequence[int] | np.ndarray) -> None:
        """The first becomes current, and is scrolled to."""
        self._selection.replace(np.asarray(rows, int), int(rows[0]) if len(rows) else None)
        self._selected()

    def select_all(self) -> None:
        if len(self.source):
            self._selection.replace(
                slice(None), self.visible_rows.start if self.current is None else self.current
            )
        self._selected(reveal=False)

    def mousePressEvent(self, event: QtGui.QMouseEvent) -> None:
        if event.button() != Qt.MouseButton.LeftButton:
            event.ignore()
            return
        row = self._row_at(event.position().toPoint())
        if row is None:
            self.select([])
            return
        self._pressed_at = event.position().toPoint()
        if event.modifiers() & _SHIFT:
            self._selection.extend(row, add=bool(event.modifiers() & _CONTROL))
        elif event.modifiers() & _CONTROL:
            self._selection.toggle(row)
        elif self._selection.mask[row]:  # The others stay selected until release: this may start a drag.
            self._selection.move(row)
        else:
            self._selection.replace([row], row)
        self._selected(reveal=False)

    def mouseMoveEvent(self, event: QtGui.QMouseEvent) -> None:
        point = event.position().toPoint()
        self._hover(self._row_at(point))
        if self._pressed_at is None or not event.buttons() & Qt.MouseButton.LeftButton:
            return
        if (point - self._pressed_at).manhattanLength() >= QApplication.startDragDistance():
            self._pressed_at = None
            if self.current is not None and self._selection.mask[self.current]:
                self.drag_started.emit()

    def mouseReleaseEvent(self, event: QtGui.QMouseEvent) -> None:
        clicked, self._pressed_at = self._pressed_at is not None, None
        if clicked and not event.modifiers() and self.current is not None and len(self.selected) > 1:
            self.select([self.current])

    def mouseDoubleClickEvent(self, event: QtGui.QMouseEvent) -> None:
        row = self._row_at(event.position().toPoint())
        if row is not None and event.button() == Qt.MouseButton.LeftButton:
            self.select([row])
            self.activated.emit(row)

    def contextMenuEvent(self, event: QtGui.QContextMenuEvent) -> None:
        by_mouse = event.reason() == event.Reason.Mouse
        row = self._row_at(event.pos()) if by_mouse else self.current
        if row is not None:
            if not self._selection.mask[row]:
                self.select([row])
            point = event.pos() if by_mouse else self.cell_rect(row).center()
            self.menu_requested.emit(self.viewport().mapToGlobal(point))

    def keyPressEvent(self, event: QtGui.QKeyEvent) -> None:
        key, modifiers, current = event.key(), event.modifiers(), self.current
        if len(self.source) and (row := self._row_after(key)) is not None:
            if modifiers & _SHIFT:
                self._selection.extend(row, add=bool(modifiers & _CONTROL))
            elif modifiers & _CONTROL:
                self._selection.move(row)
            else:
                self._selection.replace([row], row)
            self._selected()
        elif event.matches(QtGui.QKeySequence.StandardKey.SelectAll):
            self.select_all()
        elif current is not None and key in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self.activated.emit(current)
        elif current is not None and key == Qt.Key.Key_Space and modifiers & _CONTROL:
            self._selection.toggle(current)
            self._selected()
        elif current is not None and key == Qt.Key.Key_Space:
            self.preview_requested.emit(current)
        else:
            event.ignore()

    def focusInEvent(self, event: QtGui.QFocusEvent) -> None:
        by_tab = event.reason() in (Qt.FocusReason.TabFocusReason, Qt.FocusReason.BacktabFocusReason)
        if by_tab and self.current is None and len(self.source):
            self._selection.move(self.visible_rows.start)
        self.viewport().update()

    def focusOutEvent(self, event: QtGui.QFocusEvent) -> None:
        self.viewport().update()

    def _row_after(self, key: int) -> int | None:
        columns, count = self._layout.columns, len(self.source)
        page = max(self.viewport().height() // self._layout.pitch, 1) * columns
        forward: dict[int, int] = {Qt.Key.Key_Right: 1, Qt.Key.Key_Down: columns, Qt.Key.Key_PageDown: page}
        back: dict[int, int] = {Qt.Key.Key_Left: -1, Qt.Key.Key_Up: -columns, Qt.Key.Key_PageUp: -page}
        if key in (Qt.Key.Key_Home, Qt.Key.Key_End):
            return 0 if key == Qt.Key.Key_Home else count - 1
        if (step := (forward | back).get(key)) is None:
            return None
        if self.current is None:
            return self.visible_rows.start
        return min(max(self.current + step, 0 if step == -1 else self.current % columns), count - 1)

    def _selected(self, *, reveal: bool = True) -> None:
        if self.current is not None:
            caption = self.caption(self.current)
            self.setAccessibleDescription(f"{caption.title} {caption.detail}, {self.current + 1:,}")
            if reveal:
                cell = self._layout.cell(self.current)
                top = max(self._top, cell.bottom() + MARGIN - self.viewport().height())
                self.verticalScrollBar().setValue(min(top, cell.top() - MARGIN))
        self.viewport().update()
        self.selection_changed.emit()
