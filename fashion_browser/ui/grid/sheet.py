"""A scrolling sheet of thumbnails. It works by arithmetic, so a million rows cost no more than ten."""

from itertools import chain, groupby

from PySide6 import QtGui
from PySide6.QtCore import QEvent, QPoint, QRect, QRectF, Qt, Signal
from PySide6.QtWidgets import QAbstractScrollArea, QFrame, QToolTip, QWidget

from fashion_browser.translation import _
from fashion_browser.ui.grid.layout import GAP, MARGIN, GridLayout
from fashion_browser.ui.grid.loader import ThumbnailLoader
from fashion_browser.ui.grid.painting import CAPTION_GAP, CellPainter, photo_transform, small_font
from fashion_browser.ui.grid.selection import Selection
from fashion_browser.ui.grid.source import Caption, GridSource, PathSource, Thumbnail
from fashion_browser.ui.widgets import plain_tooltip

SMALLEST_THUMBNAIL, LARGEST_THUMBNAIL = 64, 360
PORTRAIT = 4 / 3
_LOAD_STEP = 24  # Resizing the window by less than this reloads nothing.


class ThumbnailSheet(QAbstractScrollArea):
    """`shape` is a tile's height over its width."""

    size_changed = Signal(int)

    def __init__(
        self,
        name: str = "",
        parent: QWidget | None = None,
        *,
        size: int = 140,
        caption_lines: int = 1,
        shape: float = PORTRAIT,
    ) -> None:
        super().__init__(parent)
        self.setAccessibleName(name or _("Photos"))
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        # A bar that came and went would change the columns, and with them its own need.
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self.viewport().setMouseTracking(True)
        self.viewport().setAutoFillBackground(False)
        self.source: GridSource = PathSource()
        self.thumbnail_size = size
        self._caption_lines, self._shape = caption_lines, shape
        self._layout = GridLayout(0, 1, size, size, 0)
        self._selection = Selection(0)
        self._hovered: int | None = None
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

    def reload(self) -> None:
        """Load the thumbnails again. For new captions, `viewport().update()` is enough."""
        self._loader.expire()
        if self.isVisible():  # It is painted only if one of them has changed.
            self._ask_for_thumbnails()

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
        self.verticalScrollBar().setValue(top - GAP if top > MARGIN else 0)
        self._anchor = row

    def cell_rect(self, row: int) -> QRect:
        """In the viewport."""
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
        self._ask_for_thumbnails()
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

    @property
    def _top(self) -> int:
        return self.verticalScrollBar().value()

    def _row_at(self, point: QPoint) -> int | None:
        return self._layout.row_at(point + QPoint(0, self._top))

    def _ask_for_thumbnails(self) -> None:
        rows, ratio = self.visible_rows, self.devicePixelRatioF()
        width = -(-round(self._layout.tile_width * ratio) // _LOAD_STEP) * _LOAD_STEP
        ahead = range(rows.stop, min(rows.stop + self._layout.columns, len(self.source)))
        self._loader.want(self.source, chain(rows, ahead), width, round(width * self._shape))

    def _lay_out(self) -> None:
        before, anchor = self._layout, self._anchor
        line = QtGui.QFontMetrics(small_font(self.font())).height()
        captions = self._caption_lines and CAPTION_GAP + self._caption_lines * line
        self._layout = layout = GridLayout.fit(
            len(self.source), self.viewport().width(), self.thumbnail_size, self._shape, captions
        )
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
            self.source.decorate(
                cells.painter, row, photo_transform(frame, thumbnail.width, thumbnail.height)
            )
            cells.painter.restore()
        focused = row == self._selection.current and self.hasFocus()
        cells.outline(area, selected=self._selection.mask[row], focused=focused, hovered=row == self._hovered)
        cells.badges(area, caption.badges)
        cells.marks(tile, caption.marks)
        cells.caption(tile, caption, self._caption_lines)
