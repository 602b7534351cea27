"""The thumbnail grid: scrolling and painting, and selecting by mouse and keyboard."""

from collections.abc import Sequence
from itertools import chain, groupby

import numpy as np
from PySide6 import QtGui
from PySide6.QtCore import QEvent, QPoint, QRect, QRectF, Qt, Signal
from PySide6.QtWidgets import QAbstractScrollArea, QApplication, QFrame, QToolTip

from fashion_browser.translation import _
from fashion_browser.ui.grid.cells import CAPTION_GAP, GAP, MARGIN, CellPainter, GridLayout, photo_transform
from fashion_browser.ui.grid.thumbnails import Caption, GridSource, PathSource, Thumbnail, ThumbnailLoader
from fashion_browser.ui.theme import small_font
from fashion_browser.ui.widgets import ENTER_KEYS, focused_by_tab, plain_tooltip


class RowSelection:
    """A multiple selection of rows, with a current row."""

    def __init__(self, count: int) -> None:
        self.mask = np.zeros(count, bool)
        self.rows = np.zeros(0, np.intp)  # Where `mask` is set.
        self.current: int | None = None
        self._anchor = 0

    def replace(self, rows: np.ndarray | slice | list[int], current: int | None) -> None:
        self._set(rows, True, clear=True)
        self.move(current)

    def move(self, row: int | None) -> None:
        self.current, self._anchor = row, row or 0

    def toggle(self, row: int) -> None:
        self._set([row], not self.mask[row], clear=False)
        self.move(row)

    def extend(self, row: int, *, add: bool) -> None:
        """Selects the range from the last row that was chosen without Shift."""
        self._set(slice(min(row, self._anchor), max(row, self._anchor) + 1), True, clear=not add)
        self.current = row

    def _set(self, rows: np.ndarray | slice | list[int], selected: bool, *, clear: bool) -> None:
        if clear:
            self.mask[:] = False
        self.mask[rows] = selected
        self.rows = np.flatnonzero(self.mask)


SMALLEST_THUMBNAIL, LARGEST_THUMBNAIL = 64, 360
PORTRAIT = 4 / 3
_LOAD_STEP = 24  # Resizing the window by less than this reloads nothing.
_SHIFT, _CONTROL = Qt.KeyboardModifier.ShiftModifier, Qt.KeyboardModifier.ControlModifier


class ThumbnailGrid(QAbstractScrollArea):
    """A scrolling grid of thumbnails to select from, as quick with a million rows as with ten.

    `shape` is a tile's height over its width.
    """

    activated = Signal(int)  # A double click, or Enter.
    preview_requested = Signal(int)  # Space.
    selection_changed = Signal()  # Also when only the current row did.
    menu_requested = Signal(QPoint)  # On the screen; the row under it is selected first.
    drag_started = Signal()  # Of the selection.
    size_changed = Signal(int)

    def __init__(
        self, name: str = "", *, size: int = 140, caption_lines: int = 1, shape: float = PORTRAIT
    ) -> None:
        super().__init__()
        self.setAccessibleName(name or _("Photos"))
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        # A bar that came and went would change the columns, and so whether it is needed.
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self.viewport().setMouseTracking(True)
        self.viewport().setAutoFillBackground(False)
        self.source: GridSource = PathSource()
        self.thumbnail_size = size
        self._caption_lines, self._shape = caption_lines, shape
        self._layout = GridLayout(0, size, size, shape, 0, ())
        self._selection = RowSelection(0)
        self._hovered: int | None = None
        self._pressed_at: QPoint | None = None
        self._gap: QRect | None = None
        self._anchor = 0  # The row that stays at the top while the columns change.
        self._loader = ThumbnailLoader(self)
        self._loader.loaded.connect(self.viewport().update)

    @property
    def visible_rows(self) -> range:
        return self._layout.rows_between(self._top, self._top + self.viewport().height())

    @property
    def loading(self) -> bool:
        """True until every cell on screen has its thumbnail."""
        return self._loader.busy or any(self.thumbnail(row) is None for row in self.visible_rows)

    @property
    def current(self) -> int | None:
        return self._selection.current

    @property
    def selected(self) -> np.ndarray:
        """The selected rows, in reading order."""
        return self._selection.rows

    def is_selected(self, row: int) -> bool:
        return bool(self._selection.mask[row])

    def set_source(self, source: GridSource, *, keep_place: bool = False) -> None:
        """Shows other rows. `keep_place` keeps the scroll position and what is left of the selection."""
        previous, before = self.source, self._selection
        self.source, self._selection, self._hovered = source, RowSelection(len(source)), None
        if keep_place and before.current is not None:
            current = source.find(previous, np.array([before.current]))
            self._selection.replace(source.find(previous, before.rows), next(iter(current.tolist()), None))
        self._lay_out()
        if not keep_place:
            self.scroll_to(0)
        self.selection_changed.emit()

    def shut_down(self) -> None:
        """Waits for the loads in progress. Call it before closing what the source reads."""
        self.set_source(PathSource())
        self._loader.close()

    def select(self, rows: Sequence[int] | np.ndarray) -> None:
        """Selects rows. The first becomes current, and is scrolled to."""
        self._selection.replace(np.asarray(rows, int), int(rows[0]) if len(rows) else None)
        self._on_selected()

    def select_all(self) -> None:
        if len(self.source):
            current = self.visible_rows.start if self.current is None else self.current
            self._selection.replace(slice(None), current)
        self._on_selected(reveal=False)

    def reload(self) -> None:
        """Loads the thumbnails again. For new captions, `viewport().update()` is enough."""
        self._loader.expire()
        if self.isVisible():  # It is painted only if one of them has changed.
            self._request_thumbnails()

    def set_thumbnail_size(self, size: int) -> None:
        size = min(max(size, SMALLEST_THUMBNAIL), LARGEST_THUMBNAIL)
        if size != self.thumbnail_size:
            self.thumbnail_size = size
            self._lay_out()
            self.size_changed.emit(size)

    def set_shape(self, shape: float) -> None:
        self._shape = shape
        self._lay_out()

    def scroll_to(self, row: int) -> None:
        """Puts the row's line at the top."""
        top = self._layout.cell(row).top()
        self.verticalScrollBar().setValue(top - GAP if top > self._layout.cell(0).top() else 0)
        self._anchor = row

    def cell_rect(self, row: int) -> QRect:
        """Returns a cell's area in the viewport."""
        return self._layout.cell(row).translated(0, -self._top)

    def mark_gap(self, point: QPoint | None) -> int | None:
        """Shows where a drop at this point of the viewport would land, and returns the row after it."""
        row, self._gap = (None, None) if point is None else self._layout.gap_at(point + QPoint(0, self._top))
        self.viewport().update()
        return row

    def thumbnail(self, row: int) -> Thumbnail | None:
        return self._loader.cached(self.source.key(row))

    def caption(self, row: int) -> Caption:
        return self.source.caption(row, self.thumbnail(row))

    def paintEvent(self, event: QtGui.QPaintEvent) -> None:
        rows = self.visible_rows
        self._request_thumbnails()
        with QtGui.QPainter(self.viewport()) as painter:
            painter.setRenderHints(painter.RenderHint.Antialiasing | painter.RenderHint.SmoothPixmapTransform)
            painter.setFont(small_font(self.font()))
            cells = CellPainter(painter, self.palette(), painter.fontMetrics())
            exposed = event.rect().adjusted(-GAP, -GAP, GAP, GAP)
            for group, members in groupby(rows, self.source.group):
                if group is not None:
                    cells.backdrop([self.cell_rect(row) for row in members], tinted=group % 2 == 0)
            for row in rows:
                if self.cell_rect(row).intersects(exposed):
                    self._paint_cell(cells, row)
            if self._gap:
                cells.gap(self._gap.translated(0, -self._top))
            font = self.font()
            font.setWeight(font.Weight.DemiBold)
            painter.setFont(font)
            cells.metrics = painter.fontMetrics()
            for row, text in self.source.headings().items():
                cells.heading(self._layout.heading(row).translated(0, -self._top), text)

    def resizeEvent(self, event: QtGui.QResizeEvent) -> None:
        self._lay_out()

    def scrollContentsBy(self, dx: int, dy: int) -> None:
        self._anchor = self.visible_rows.start
        self._hover(None)
        self.viewport().scroll(0, dy)

    def wheelEvent(self, event: QtGui.QWheelEvent) -> None:
        if event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            self.set_thumbnail_size(self.thumbnail_size + round(event.angleDelta().y() / 8))
        elif not event.pixelDelta().isNull():  # A touchpad.
            self.verticalScrollBar().setValue(self._top - event.pixelDelta().y())
        else:
            super().wheelEvent(event)

    def viewportEvent(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Leave:
            self._hover(None)
        elif isinstance(event, QtGui.QHelpEvent) and (row := self._row_at(event.pos())) is not None:
            text = (self.thumbnail(row) or Thumbnail()).problem or self.caption(row).tooltip
            QToolTip.showText(event.globalPos(), text and plain_tooltip(text), self, self.cell_rect(row))
            return True
        return super().viewportEvent(event)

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
        self._on_selected(reveal=False)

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
        if len(self.source) and (row := self._row_for_key(key)) is not None:
            if modifiers & _SHIFT:
                self._selection.extend(row, add=bool(modifiers & _CONTROL))
            elif modifiers & _CONTROL:
                self._selection.move(row)
            else:
                self._selection.replace([row], row)
            self._on_selected()
        elif event.matches(QtGui.QKeySequence.StandardKey.SelectAll):
            self.select_all()
        elif current is not None and key in ENTER_KEYS:
            self.activated.emit(current)
        elif current is not None and key == Qt.Key.Key_Space and modifiers & _CONTROL:
            self._selection.toggle(current)
            self._on_selected()
        elif current is not None and key == Qt.Key.Key_Space:
            self.preview_requested.emit(current)
        else:
            event.ignore()

    def focusInEvent(self, event: QtGui.QFocusEvent) -> None:
        if focused_by_tab(event) and self.current is None and len(self.source):
            self._selection.move(self.visible_rows.start)
        self.viewport().update()

    def focusOutEvent(self, event: QtGui.QFocusEvent) -> None:
        self.viewport().update()

    @property
    def _top(self) -> int:
        return self.verticalScrollBar().value()

    def _row_at(self, point: QPoint) -> int | None:
        return self._layout.row_at(point + QPoint(0, self._top))

    def _request_thumbnails(self) -> None:
        rows, ratio = self.visible_rows, self.devicePixelRatioF()
        width = -(-round(self._layout.tile_width * ratio) // _LOAD_STEP) * _LOAD_STEP
        ahead = range(rows.stop, min(rows.stop + self._layout.columns, len(self.source)))
        self._loader.want(self.source, chain(rows, ahead), width, round(width * self._shape))

    def _lay_out(self) -> None:
        before, anchor = self._layout, self._anchor
        line = QtGui.QFontMetrics(small_font(self.font())).height()
        captions = self._caption_lines and CAPTION_GAP + self._caption_lines * line
        count, width, headed = len(self.source), self.viewport().width(), self.source.headings()
        self._layout = layout = GridLayout(count, width, self.thumbnail_size, self._shape, captions, headed)
        bar = self.verticalScrollBar()
        bar.setRange(0, max(layout.height - self.viewport().height(), 0))
        bar.setPageStep(self.viewport().height())
        bar.setSingleStep(layout.pitch // 5)
        if (layout.columns, layout.pitch) != (before.columns, before.pitch):
            self.scroll_to(anchor)
        self.viewport().update()

    def _hover(self, row: int | None) -> None:
        if row != self._hovered:
            for changed in (row, self._hovered):
                if changed is not None:
                    self.viewport().update(self.cell_rect(changed))
            self._hovered = row

    def _paint_cell(self, cells: CellPainter, row: int) -> None:
        tile, thumbnail = self.cell_rect(row), self.thumbnail(row)
        tile.setHeight(self._layout.tile_height)
        area, caption = QRectF(tile), self.source.caption(row, thumbnail)
        frame = cells.picture(area, thumbnail, caption.dimmed)
        if frame and thumbnail and thumbnail.width:
            cells.painter.save()
            cells.painter.setClipRect(tile)
            to_screen = photo_transform(frame, thumbnail.width, thumbnail.height)
            self.source.decorate(cells.painter, row, to_screen)
            cells.painter.restore()
        focused = row == self._selection.current and self.hasFocus()
        cells.outline(area, selected=self._selection.mask[row], focused=focused, hovered=row == self._hovered)
        cells.badges(area, caption.badges)
        cells.marks(tile, caption.marks)
        cells.caption(tile, caption, self._caption_lines)

    def _row_for_key(self, key: int) -> int | None:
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

    def _on_selected(self, *, reveal: bool = True) -> None:
        if self.current is not None:
            caption = self.caption(self.current)
            self.setAccessibleDescription(f"{caption.title} {caption.detail}, {self.current + 1:,}")
            if reveal:
                cell = self._layout.cell(self.current)
                top = max(self._top, cell.bottom() + MARGIN - self.viewport().height())
                self.verticalScrollBar().setValue(min(top, cell.top() - MARGIN))
        self.viewport().update()
        self.selection_changed.emit()
