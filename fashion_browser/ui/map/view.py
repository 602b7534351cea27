"""Points on a plane: dots from afar and thumbnails up close, with a lasso."""

from collections.abc import Sequence

import numpy as np
from PIL import ImageColor
from PySide6 import QtGui
from PySide6.QtCore import QEvent, QPointF, QRectF, Qt, Signal

from fashion_browser.desk.map.picking import lassoed, spacing, spread_out
from fashion_browser.desk.map.regions import Region
from fashion_browser.translation import _
from fashion_browser.ui import theme
from fashion_browser.ui.grid.loader import ThumbnailLoader
from fashion_browser.ui.grid.source import GridSource, PathSource
from fashion_browser.ui.map.dots import dots_image
from fashion_browser.ui.map.names import paint_legend, paint_regions
from fashion_browser.ui.photo.images import draw_fitted
from fashion_browser.ui.photo.zoom import ZoomView

_ROOMY = 11  # Pixels between neighbours, from which on thumbnails show.
_SMALLEST, _LARGEST = 56, 140  # A thumbnail's side.
_REACH = 8


class MapView(ZoomView):
    """A drag pans, or lassoes with Shift or `lassoing`. A point is known by its row."""

    lassoed = Signal(object)  # The rows now selected, also after a click.
    activated = Signal(int)

    zoom_range = (0.5, 400.0)
    confined = False
    margin = 36

    def __init__(self) -> None:
        super().__init__(_("Map"))
        self.lassoing = False
        self.places = np.zeros((0, 2))
        self.selected = np.zeros(0, int)
        self.regions: Sequence[Region] = ()
        self.legend: Sequence[tuple[str, str]] = ()
        self.tiles: dict[int, QRectF] = {}  # The thumbnails as last painted.
        self.loader = ThumbnailLoader(self)
        self.loader.loaded.connect(self.update)
        self._source: GridSource = PathSource()
        self._colours = np.zeros((0, 4), np.uint8)
        self._spacing = 1.0
        self._hovered: int | None = None
        self._pressed_at: QPointF | None = None
        self._lasso: list[QPointF] = []

    def set_points(self, places: np.ndarray, source: GridSource, *, keep_view: bool = False) -> None:
        self.places, self._source, self._spacing = places, source, spacing(places)
        self.selected, self.regions, self.tiles, self._hovered = np.zeros(0, int), (), {}, None
        self.set_groups(np.full(len(places), -1), ())
        if len(places):
            low, high = places.min(axis=0) - 0.5, places.max(axis=0) + 0.5
            self.set_content(QRectF(QPointF(*low.tolist()), QPointF(*high.tolist())))
        if not keep_view:
            self.fit()

    def set_groups(self, groups: np.ndarray, legend: Sequence[tuple[str, str]]) -> None:
        """Each point's place in the legend of (name, colour), or -1 for grey."""
        inks = [ImageColor.getcolor(colour, "RGBA") for _name, colour in (*legend, ("", "#9a9aa0"))]
        self._colours, self.legend = np.array(inks, np.uint8)[groups], legend
        self.update()

    def set_regions(self, regions: Sequence[Region]) -> None:
        self.regions = regions
        self.update()

    def set_selected(self, rows: np.ndarray) -> None:
        self.selected = rows
        self.update()

    def shut_down(self) -> None:
        self.loader.close()

    @property
    def points(self) -> np.ndarray:
        """On the screen."""
        to_screen = self.to_screen
        return self.places * to_screen.m11() + (to_screen.dx(), to_screen.dy())

    def row_at(self, point: QPointF) -> int | None:
        for row, tile in self.tiles.items():
            if tile.contains(point):
                return row
        gaps = np.abs(self.points - (point.x(), point.y())).sum(axis=1)
        return int(gaps.argmin()) if len(gaps) and gaps.min() <= _REACH else None

    def paint_over(self, painter: QtGui.QPainter) -> None:
        points, ratio, apart = self.points, self.devicePixelRatioF(), self._spacing * self.magnification
        lit = np.full(len(points), not len(self.selected))
        lit[self.selected] = True
        colours = self._colours.copy()
        colours[~lit, 3] = 50
        size, radius = self.size() * ratio, min(max(0.25 * apart + 1, 1.4), 4) * ratio
        painter.drawImage(
            self.rect(), dots_image(points * ratio, colours, radius, size.width(), size.height())
        )
        side, rows = min(max(1.6 * apart, _SMALLEST), _LARGEST), []
        if apart >= _ROOMY:
            near = (points > -side) & (points < np.array([self.width(), self.height()]) + side)
            rows = spread_out(self.places, np.flatnonzero(near.all(axis=1)), 0.9 * side / self.magnification)
        self.tiles = {}
        for row in rows:
            painter.setOpacity(1 if lit[row] else 0.3)
            self.tiles[row] = self._paint_tile(painter, row, QPointF(*points[row].tolist()), side)
        painter.setOpacity(1)
        regions = [region for region in self.regions if region.level == (self.zoom > 2)]
        paint_regions(
            painter, regions, self.to_screen, paint_legend(painter, self.legend, QRectF(self.rect()))
        )
        if (row_hovered := self._hovered) is not None:
            above = 0 if row_hovered in self.tiles else _LARGEST / 2 + _REACH
            x, y = points[row_hovered].tolist()
            self._paint_tile(
                painter, row_hovered, QPointF(x, y - above if y > 2 * above else y + above), _LARGEST
            )
            rows = [row_hovered, *rows]
        self.loader.want(self._source, rows, round(_LARGEST * ratio), round(_LARGEST * ratio))
        accent = QtGui.QColor(theme.colours().accent_text)
        painter.setPen(QtGui.QPen(accent, 1.5))
        accent.setAlpha(30)
        painter.setBrush(accent)
        painter.drawPolygon(self._lasso)

    def mousePressEvent(self, event: QtGui.QMouseEvent) -> None:
        left = event.button() == Qt.MouseButton.LeftButton
        self._pressed_at, self._hovered = event.position() if left else None, None
        if left and (self.lassoing or event.modifiers() & Qt.KeyboardModifier.ShiftModifier):
            self._lasso = [event.position()]
        else:
            super().mousePressEvent(event)

    def mouseMoveEvent(self, event: QtGui.QMouseEvent) -> None:
        super().mouseMoveEvent(event)
        if self._lasso:
            self._lasso.append(event.position())
            self.update()
        elif not event.buttons() and (row := self.row_at(event.position())) != self._hovered:
            self._hovered = row
            self.update()

    def mouseReleaseEvent(self, event: QtGui.QMouseEvent) -> None:
        super().mouseReleaseEvent(event)
        start, lasso, self._pressed_at, self._lasso = self._pressed_at, self._lasso, None, []
        if start is None:
            return
        if max((point - start).manhattanLength() for point in (*lasso, event.position())) <= _REACH:
            row = self.row_at(start)
            rows = np.array([] if row is None else [row], int)
        elif lasso:
            rows = lassoed(self.points, np.array([(point.x(), point.y()) for point in lasso]))
        else:
            return
        adding = event.modifiers() & Qt.KeyboardModifier.ControlModifier
        self._select(np.union1d(self.selected, rows) if adding else rows)

    def mouseDoubleClickEvent(self, event: QtGui.QMouseEvent) -> None:
        if (row := self.row_at(event.position())) is None:
            self.zoom_by(2.5, event.position())
        else:
            self.activated.emit(row)

    def keyPressEvent(self, event: QtGui.QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Return:  # The keyboard's lasso: zoom in, then take what is in view.
            corners = np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) * (self.width(), self.height())
            self._select(lassoed(self.points, corners))
        elif event.key() == Qt.Key.Key_Escape and len(self.selected):
            self._select(np.zeros(0, int))
        else:
            super().keyPressEvent(event)

    def leaveEvent(self, event: QEvent) -> None:
        self._hovered = None
        self.update()

    def _select(self, rows: np.ndarray) -> None:
        self.set_selected(rows)
        self.lassoed.emit(rows)

    def _paint_tile(self, painter: QtGui.QPainter, row: int, centre: QPointF, side: float) -> QRectF:
        thumbnail = self.loader.cached(self._source.key(row))
        if not (thumbnail and thumbnail.image):
            return QRectF()
        tile = draw_fitted(
            painter, QRectF(centre.x() - side / 2, centre.y() - side / 2, side, side), thumbnail.image
        )
        painter.setPen(QtGui.QPen(QtGui.QColor(*self._colours[row].tolist()), 2))
        painter.setBrush(Qt.BrushStyle.NoBrush)
        painter.drawRect(tile)
        return tile
