"""The outlines of a photo's pieces."""

from collections.abc import Sequence

from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QPainter, QPainterPath, QPolygonF, QTransform

from fashion_browser.garments import Box
from fashion_browser.imaging.masks import Masked, outlines
from fashion_browser.imaging.overlay import Pill
from fashion_browser.ui.photo.markers import paint_outline, paint_shapes, shade_outside
from fashion_browser.ui.photo.zoom import rect_of
from fashion_browser.wording import label_title


class PieceOutlines:
    """The chosen piece stands out from a dimmed photo, and the hovered one is named."""

    def __init__(self, pieces: Sequence[Masked] = ()) -> None:
        self.pieces = pieces
        self.chosen: int | None = None
        self.hovered: int | None = None
        self._paths: dict[int, QPainterPath] = {}

    def paint_chosen(self, painter: QPainter, to_screen: QTransform, frame: QRectF) -> None:
        if self.chosen is not None and len(self.pieces) > 1:  # The only piece has nothing to stand out from.
            outline = to_screen.map(self._path(self.chosen))
            shade_outside(painter, outline, frame, 56)
            paint_outline(painter, outline)

    def paint_hovered(self, painter: QPainter, to_screen: QTransform, room: QRectF) -> None:
        if self.hovered is None:
            return
        paint_outline(painter, to_screen.map(self._path(self.hovered)))
        piece, metrics = self.pieces[self.hovered], painter.fontMetrics()
        text, box = label_title(piece.kind), to_screen.mapRect(rect_of(piece.box))
        width, height = metrics.horizontalAdvance(text) + 14, metrics.height() + 4
        x = min(max(box.center().x() - width / 2, 0), room.width() - width)
        y = max(box.top() - height - 4, 0)
        paint_shapes(painter, [Pill(Box(x, y, x + width, y + height), text=text)])

    def _path(self, index: int) -> QPainterPath:
        if index not in self._paths:
            path = self._paths[index] = QPainterPath()
            for points in outlines(self.pieces[index]):
                path.addPolygon(QPolygonF([QPointF(x, y) for x, y in points.tolist()]))
        return self._paths[index]
