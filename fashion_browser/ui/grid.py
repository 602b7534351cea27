"""A thumbnail grid whose cost follows the cells on screen: their layout, painting and selection."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import chain, groupby, pairwise

import numpy as np
from PySide6 import QtGui
from PySide6.QtCore import QEvent, QPoint, QPointF, QRect, QRectF, QSizeF, Qt, Signal
from PySide6.QtGui import QBrush, QColor, QFontMetrics, QImage, QPainter, QPalette, QPen, QTransform
from PySide6.QtWidgets import QAbstractScrollArea, QApplication, QFrame, QToolTip

from fashion_browser.translation import _
from fashion_browser.ui import theme
from fashion_browser.ui.painting import paint_text, smooth_painter
from fashion_browser.ui.theme import small_font
from fashion_browser.ui.thumbnails import Badge, Caption, GridSource, PathSource, Thumbnail, ThumbnailLoader
from fashion_browser.ui.widgets import ENTER_KEYS, focused_by_tab, plain_tooltip

MARGIN = 14
GAP = 12
_HEADING_HEIGHT = 32


class GridLayout:
    """The cells' positions, computed and not stored. Coordinates are those of the whole scrolled sheet.

    It fills `width` with `count` tiles, as near as possible to `size` wide, whose height is `shape` times
    their width. Each of the `headed` rows starts a new line under a heading.
    """

    def __init__(
        self, count: int, width: int, size: int, shape: float, caption_height: int, headed: Collection[int]
    ) -> None:
        room = max(width - 2 * MARGIN + GAP, 4 * GAP)
        self.count = count
        self.columns = max(round(room / (size + GAP)), 1)
        self.tile_width = min(room // self.columns - GAP, round(1.5 * size))
        self.tile_height = round(self.tile_width * shape)
        self.pitch = self.tile_height + caption_height + GAP  # From one line's top to the next's.
        self._sections: list[tuple[range, int]] = []  # Each one's rows, and the top of its first line.
        top = MARGIN
        for start, stop in pairwise([*sorted({0, *headed}), count]):
            top += _HEADING_HEIGHT * (start in headed)
            self._sections.append((range(start, stop), top))
            top += math.ceil((stop - start) / self.columns) * self.pitch
        self.height = top + MARGIN - GAP

    def cell(self, row: int) -> QRect:
        rows, top = next(section for section in reversed(self._sections) if section[0].start <= max(row, 0))
        line, column = divmod(row - rows.start, self.columns)
        x, y = MARGIN + column * (self.tile_width + GAP), top + line * self.pitch
        return QRect(x, y, self.tile_width, self.pitch - GAP)

    def heading(self, row: int) -> QRect:
        """Returns the area of the heading over one of the `headed` rows."""
        width = self.columns * (self.tile_width + GAP) - GAP
        return QRect(MARGIN, self.cell(row).top() - _HEADING_HEIGHT, width, _HEADING_HEIGHT - GAP // 2)

    def row_at(self, point: QPoint) -> int | None:
        return next((row for row in self._line_at(point.y()) if self.cell(row).contains(point)), None)

    def gap_at(self, point: QPoint) -> tuple[int, QRect]:
        """Returns the row that a drop here would come before, which may be `count`, and a line to mark it."""
        line = min(max((point.y() - MARGIN) // self.pitch, 0), max(self.count - 1, 0) // self.columns)
        first = line * self.columns
        column = round((point.x() - MARGIN + GAP / 2) / (self.tile_width + GAP))
        column = min(max(column, 0), self.columns, self.count - first)
        x = MARGIN + column * (self.tile_width + GAP) - GAP // 2 - 2
        return first + column, QRect(x, MARGIN + line * self.pitch, 4, self.tile_height)

    def rows_between(self, top: int, bottom: int) -> range:
        return range(self._line_at(top).start, self._line_at(bottom).stop)

    def _line_at(self, y: int) -> range:
        """Returns the rows of the line at this height. A gap or a heading belongs to the line under it."""
        above = [section for section in self._sections if section[1] - _HEADING_HEIGHT - GAP <= y]
        rows, top = above[-1] if above else self._sections[0]
        first = min(rows.start + max(y - top + GAP, 0) // self.pitch * self.columns, rows.stop)
        return range(first, min(first + self.columns, rows.stop))


_RADIUS = 6
_MARK_SIZE = 11
_PILL = QColor(20, 20, 24, 190)
_LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
CAPTION_GAP = 6


@dataclass
class CellPainter:
    """Paints the parts of a cell. A tile is the area for its photo, above the caption."""

    painter: QPainter
    palette: QPalette
    metrics: QFontMetrics

    def backdrop(self, cells: list[QRect], *, tinted: bool) -> None:
        """Paints one band behind the cells of each line."""
        fill = self._ink(0.22, QPalette.ColorRole.Link) if tinted else self._ink(0.08)
        for _top, line in groupby(cells, QRect.top):
            self._fill(reduce(QRect.united, line).adjusted(-4, -4, 4, 3), _RADIUS + 3, fill)

    def picture(self, tile: QRectF, thumbnail: Thumbnail | None, dimmed: bool) -> QRectF | None:
        """Paints the thumbnail, and returns where the photo lies."""
        painter = self.painter
        size = _fitted_size(thumbnail.image, tile.size()) if thumbnail and thumbnail.image else QSizeF()
        if dimmed or size != tile.size():
            self._fill(tile, _RADIUS, self._ink(0.05))
        if thumbnail is None:
            return None
        if thumbnail.image is None:
            painter.setPen(self.palette.placeholderText().color())
            painter.drawText(tile, Qt.AlignmentFlag.AlignCenter, _("No preview"))
            return None
        frame = QRectF(QPointF(), size)
        frame.moveCenter(tile.center())
        brush = QBrush(thumbnail.image)
        brush.setTransform(photo_transform(frame, thumbnail.image.width(), thumbnail.image.height()))
        painter.setOpacity(0.4 if dimmed else 1)
        spare = max(tile.width() - frame.width(), tile.height() - frame.height())
        radius = max(_RADIUS - spare / 2, 0)  # Only as round as the tile's corners need.
        # Half a pixel in, or the brush's opposite edge bleeds through.
        self._fill(frame.adjusted(0.5, 0.5, -0.5, -0.5), radius, brush)
        painter.setOpacity(1)
        return frame

    def outline(self, tile: QRectF, *, selected: bool, focused: bool, hovered: bool) -> None:
        accent = self.palette.color(QPalette.ColorGroup.Active, QPalette.ColorRole.Highlight)
        self._ring(tile, -0.5, QPen(self._ink(0.35 if hovered else 0.08), 1))
        if selected:
            self._ring(tile, 2.5, QPen(accent, 3 if focused else 2))
        elif focused:
            self._ring(tile, 2.5, QPen(accent, 1, Qt.PenStyle.DashLine))

    def badges(self, tile: QRectF, badges: tuple[Badge, ...]) -> None:
        height = self.metrics.height() + 4
        for line, badge in enumerate(badges):
            text = self.metrics.elidedText(badge.text, Qt.TextElideMode.ElideRight, int(tile.width()) - 26)
            width = self.metrics.horizontalAdvance(text) + 14
            pill = QRectF(tile.left() + 6, tile.top() + 6 + line * (height + 3), width, height)
            fill = QColor(badge.colour) if badge.colour else _PILL
            self._fill(pill, height / 2, fill)
            self.painter.setPen(QColor("black" if fill.lightnessF() > 0.62 else "white"))
            self.painter.drawText(pill, Qt.AlignmentFlag.AlignCenter, text)

    def marks(self, tile: QRect, icons: tuple[str, ...]) -> None:
        if not icons:
            return
        width = len(icons) * (_MARK_SIZE + 1) + 9
        pill = QRect(tile.left() + 6, tile.bottom() - _MARK_SIZE - 11, width, _MARK_SIZE + 6)
        self._fill(pill, pill.height() / 2, _PILL)
        for index, icon in enumerate(icons):
            area = QRect(pill.left() + 5 + index * (_MARK_SIZE + 1), pill.top() + 3, _MARK_SIZE, _MARK_SIZE)
            theme.paint_icon(self.painter, area, icon, "on_accent")

    def heading(self, area: QRect, text: str) -> None:
        self._text(area, text, self.palette.text().color(), _LEFT)

    def caption(self, tile: QRect, caption: Caption, lines: int) -> None:
        if not lines:
            return
        line = QRect(tile.left() + 1, tile.bottom() + CAPTION_GAP, tile.width() - 2, self.metrics.height())
        quiet = self.palette.placeholderText().color()
        if lines > 1:
            self._text(line.translated(0, line.height()), caption.detail, quiet, _LEFT)
        elif caption.detail:
            self._text(line, caption.detail, quiet, _RIGHT)
            line.setRight(line.right() - self.metrics.horizontalAdvance(caption.detail) - 6)
        self._text(line, caption.title, quiet if caption.dimmed else self.palette.text().color(), _LEFT)

    def _text(self, area: QRect, text: str, colour: QColor, alignment: Qt.AlignmentFlag) -> None:
        elided = self.metrics.elidedText(text, Qt.TextElideMode.ElideRight, area.width())
        paint_text(self.painter, area, elided, colour, int(alignment) | int(Qt.TextFlag.TextSingleLine))

    def _fill(self, area: QRect | QRectF, radius: float, fill: QColor | QBrush) -> None:
        theme.paint_rounded(self.painter, area, radius, fill, None)

    def _ring(self, tile: QRectF, out: float, pen: QPen) -> None:
        theme.paint_rounded(self.painter, tile.adjusted(-out, -out, out, out), _RADIUS + out, QBrush(), pen)

    def _ink(self, opacity: float, role: QPalette.ColorRole = QPalette.ColorRole.Text) -> QColor:
        colour = self.palette.color(role)
        colour.setAlphaF(opacity)
        return colour


def photo_transform(frame: QRectF, width: float, height: float) -> QTransform:
    return QTransform(frame.width() / width, 0, 0, frame.height() / height, frame.left(), frame.top())


def _fitted_size(image: QImage, room: QSizeF) -> QSizeF:
    """Returns the image's size in a tile. One of almost the tile's shape fills it, to leave no slivers."""
    size = QSizeF(image.size()).scaled(room, Qt.AspectRatioMode.KeepAspectRatio)
    return room if (room - size).width() + (room - size).height() < 3 else size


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
        self.current: int | None = None
        self.selected = np.zeros(0, np.intp)  # The selected rows, in reading order.
        self._mask = np.zeros(0, bool)  # Whether each row is selected.
        self._range_start = 0  # The last row that was chosen without Shift.
        self._hovered: int | None = None
        self._pressed_at: QPoint | None = None
        self._gap: QRect | None = None
        self._top_row = 0  # It stays at the top while the columns change.
        self._loader = ThumbnailLoader(self)
        self._loader.loaded.connect(self.viewport().update)

    @property
    def visible_rows(self) -> range:
        return self._layout.rows_between(self._top, self._top + self.viewport().height())

    @property
    def loading(self) -> bool:
        """True until every cell on screen has its thumbnail."""
        return self._loader.busy or any(self.thumbnail(row) is None for row in self.visible_rows)

    def is_selected(self, row: int) -> bool:
        return bool(self._mask[row])

    def set_source(self, source: GridSource, *, keep_place: bool = False) -> None:
        """Shows other rows. `keep_place` keeps the scroll position and what is left of the selection."""
        previous, current, rows = self.source, self.current, self.selected
        self.source, self._mask, self._hovered = source, np.zeros(len(source), bool), None
        self._make_current(None)
        if keep_place and current is not None:
            found = source.find(previous, np.array([current]))
            self._select_only(source.find(previous, rows), int(found[0]) if len(found) else None)
        self.selected = np.flatnonzero(self._mask)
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
        self._select_only(np.asarray(rows, int), int(rows[0]) if len(rows) else None)
        self._on_selected()

    def select_all(self) -> None:
        if len(self.source):
            current = self.visible_rows.start if self.current is None else self.current
            self._select_only(slice(None), current)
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
        self._top_row = row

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
        with smooth_painter(self.viewport()) as painter:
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
                line = self._gap.translated(0, -self._top)
                theme.paint_rounded(painter, line, 2, cells.palette.highlight(), None)
            font = self.font()
            font.setWeight(font.Weight.DemiBold)
            painter.setFont(font)
            cells.metrics = painter.fontMetrics()
            for row, text in self.source.headings().items():
                cells.heading(self._layout.heading(row).translated(0, -self._top), text)

    def resizeEvent(self, event: QtGui.QResizeEvent) -> None:
        self._lay_out()

    def scrollContentsBy(self, dx: int, dy: int) -> None:
        self._top_row = self.visible_rows.start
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
            self._extend_to(row, add=bool(event.modifiers() & _CONTROL))
        elif event.modifiers() & _CONTROL:
            self._toggle(row)
        elif self._mask[row]:  # The others stay selected until release: this may start a drag.
            self._make_current(row)
        else:
            self._select_only([row], row)
        self._on_selected(reveal=False)

    def mouseMoveEvent(self, event: QtGui.QMouseEvent) -> None:
        point = event.position().toPoint()
        self._hover(self._row_at(point))
        if self._pressed_at is None or not event.buttons() & Qt.MouseButton.LeftButton:
            return
        if (point - self._pressed_at).manhattanLength() >= QApplication.startDragDistance():
            self._pressed_at = None
            if self.current is not None and self._mask[self.current]:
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
            if not self._mask[row]:
                self.select([row])
            point = event.pos() if by_mouse else self.cell_rect(row).center()
            self.menu_requested.emit(self.viewport().mapToGlobal(point))

    def keyPressEvent(self, event: QtGui.QKeyEvent) -> None:
        key, modifiers, current = event.key(), event.modifiers(), self.current
        if len(self.source) and (row := self._row_for_key(key)) is not None:
            if modifiers & _SHIFT:
                self._extend_to(row, add=bool(modifiers & _CONTROL))
            elif modifiers & _CONTROL:
                self._make_current(row)
            else:
                self._select_only([row], row)
            self._on_selected()
        elif event.matches(QtGui.QKeySequence.StandardKey.SelectAll):
            self.select_all()
        elif current is not None and key in ENTER_KEYS:
            self.activated.emit(current)
        elif current is not None and key == Qt.Key.Key_Space and modifiers & _CONTROL:
            self._toggle(current)
            self._on_selected()
        elif current is not None and key == Qt.Key.Key_Space:
            self.preview_requested.emit(current)
        else:
            event.ignore()

    def focusInEvent(self, event: QtGui.QFocusEvent) -> None:
        if focused_by_tab(event) and self.current is None and len(self.source):
            self._make_current(self.visible_rows.start)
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
        width = math.ceil(round(self._layout.tile_width * ratio) / _LOAD_STEP) * _LOAD_STEP
        ahead = range(rows.stop, min(rows.stop + self._layout.columns, len(self.source)))
        self._loader.request(self.source, chain(rows, ahead), width, round(width * self._shape))

    def _lay_out(self) -> None:
        before, top_row = self._layout, self._top_row
        line = QtGui.QFontMetrics(small_font(self.font())).height()
        captions = self._caption_lines and CAPTION_GAP + self._caption_lines * line
        count, width, headed = len(self.source), self.viewport().width(), self.source.headings()
        self._layout = layout = GridLayout(count, width, self.thumbnail_size, self._shape, captions, headed)
        bar = self.verticalScrollBar()
        bar.setRange(0, max(layout.height - self.viewport().height(), 0))
        bar.setPageStep(self.viewport().height())
        bar.setSingleStep(layout.pitch // 5)
        if (layout.columns, layout.pitch) != (before.columns, before.pitch):
            self.scroll_to(top_row)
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
        focused = row == self.current and self.hasFocus()
        cells.outline(area, selected=self._mask[row], focused=focused, hovered=row == self._hovered)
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

    def _make_current(self, row: int | None) -> None:
        self.current, self._range_start = row, row or 0

    def _select_only(self, rows: np.ndarray | slice | list[int], current: int | None) -> None:
        self._mask[:] = False
        self._mask[rows] = True
        self._make_current(current)

    def _toggle(self, row: int) -> None:
        self._mask[row] = not self._mask[row]
        self._make_current(row)

    def _extend_to(self, row: int, *, add: bool) -> None:
        if not add:
            self._mask[:] = False
        self._mask[min(row, self._range_start) : max(row, self._range_start) + 1] = True
        self.current = row

    def _on_selected(self, *, reveal: bool = True) -> None:
        self.selected = np.flatnonzero(self._mask)
        if self.current is not None:
            caption = self.caption(self.current)
            self.setAccessibleDescription(f"{caption.title} {caption.detail}, {self.current + 1:,}")
            if reveal:
                cell = self._layout.cell(self.current)
                top = max(self._top, cell.bottom() + MARGIN - self.viewport().height())
                self.verticalScrollBar().setValue(min(top, cell.top() - MARGIN))
        self.viewport().update()
        self.selection_changed.emit()
