"""A photo under its pieces, heatmap, landmarks and box."""

from collections.abc import Collection, Sequence

import numpy as np
from PySide6 import QtGui
from PySide6.QtCore import QEvent, QPoint, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QImage, QPainter, QPainterPath

from fashion_browser.garments import Box
from fashion_browser.imaging import overlay
from fashion_browser.imaging.masks import outlines, piece_at
from fashion_browser.inference.analysis import Piece
from fashion_browser.translation import _
from fashion_browser.ui import painting
from fashion_browser.ui.painting import Mipmap, box_of, paint_outline, paint_shapes, rect_of, to_qimage
from fashion_browser.ui.theme import small_font
from fashion_browser.ui.widgets import ENTER_KEYS
from fashion_browser.ui.zoom import ZoomView
from fashion_browser.wording import comma_list, label_text, label_title

_MARKER_REACH, _PART_REACH = 16, 24  # How near a click must be, in pixels.
_MIN_DRAG = 12
_THINNEST_BOX = 3  # In a small view of a whole figure, a belt is hardly more.


class PhotoView(ZoomView):
    """A zoomable photo. The scene is in pixels of the full upright photo, whatever the image's size.

    With `draws_boxes`, a drag draws a box, and Shift or another button pans.
    """

    part_clicked = Signal(str)
    box_drawn = Signal(object)  # A Box.
    piece_clicked = Signal(int)
    piece_hovered = Signal(object)  # Its index, or None.
    piece_menu_requested = Signal(int, QPoint)

    def __init__(self, name: str = "") -> None:
        super().__init__(name or _("Photo"))
        self.draws_boxes = False
        self.clicks_parts = False
        self.shades_outside_box = True
        self.names_shown = True
        self.heatmap_opacity = overlay.DEFAULT_OPACITY
        self.image: QImage | None = None
        self.markers: Sequence[overlay.Marker] = ()
        self.box: Box | None = None
        self.pieces: Sequence[Piece] = ()
        self.chosen_piece: int | None = None  # It stands out from a dimmed photo.
        self.hovered_piece: int | None = None  # It is outlined and named.
        self._outlines: dict[int, QPainterPath] = {}
        self._mipmap: Mipmap | None = None
        self._heatmap: tuple[QImage, Box] | None = None
        self._stressed: Collection[str] = ()
        self._hovered: Collection[str] = ()
        self._names: dict[str, Box] = {}  # The landmarks' names, as last painted.
        self._pressed_at: QPointF | None = None
        self._dragged_box: QRectF | None = None

    @property
    def _points(self) -> dict[str, tuple[float, float]]:
        return painting.points_on_screen(self.markers, self.to_screen)

    def set_photo(self, image: QImage | None, width: int = 0, height: int = 0) -> None:
        """Shows a photo, and clears what was drawn over the last one."""
        self.markers, self.box, self._heatmap, self._stressed = (), None, None, ()
        self._pressed_at = self._dragged_box = None
        self.image, self._mipmap = image, Mipmap(image) if image else None
        self.set_pieces(())
        size = (width or image.width(), height or image.height()) if image else (1, 1)
        self.set_content(QRectF(0, 0, *size))
        self.fit()

    def set_pieces(self, pieces: Sequence[Piece]) -> None:
        self.pieces, self._outlines = pieces, {}
        self.chosen_piece = self.hovered_piece = None
        self.update()

    def set_chosen_piece(self, index: int | None) -> None:
        self.chosen_piece = index
        self.update()

    def set_hovered_piece(self, index: int | None) -> None:
        self.hovered_piece = index
        self.update()

    def set_analysis(self, analysis: overlay.LandmarkAnalysis | None, hidden: Collection[str] = ()) -> None:
        """Shows the heatmaps and markers of the landmarks that the garment has."""
        self.set_markers(overlay.shown_landmarks(analysis, hidden) if analysis else ())
        self._heatmap = None
        if analysis:
            self.set_heatmaps(analysis.heatmaps, analysis.crop, [marker.name for marker in self.markers])

    def set_heatmaps(self, heatmaps: np.ndarray, region: Box, names: Collection[str]) -> None:
        self._heatmap = (to_qimage(overlay.heatmap_layer(heatmaps, names)), region) if names else None
        self.update()

    def set_heatmap_opacity(self, opacity: float) -> None:
        self.heatmap_opacity = opacity
        self.update()

    def set_markers(self, markers: Sequence[overlay.Marker]) -> None:
        self.markers = markers
        self.update()

    def set_stressed(self, names: Collection[str]) -> None:
        self._stressed = names
        self.update()

    def set_names_shown(self, shown: bool) -> None:
        self.names_shown = shown
        self.update()

    def set_box(self, box: Box | None) -> None:
        self.box = box
        self.update()

    def to_photo(self, point: QPointF) -> QPointF:
        """Maps a point of the widget to the nearest point of the photo."""
        mapped, edge = self.to_scene(point), self.content
        return QPointF(min(max(mapped.x(), 0), edge.width()), min(max(mapped.y(), 0), edge.height()))

    def marker_at(self, point: QPointF) -> str | None:
        return overlay.nearest_marker(self._points, (point.x(), point.y()), _MARKER_REACH)

    def piece_at(self, point: QPointF) -> int | None:
        position = self.to_scene(point)
        return piece_at(self.pieces, position.x(), position.y())

    def part_at(self, point: QPointF) -> str | None:
        """Returns the part whose name, markers or cloth is at the point. Another piece hides the cloth."""
        for name, box in self._names.items():
            if rect_of(box).contains(point):
                return overlay.PART_OF[name]
        if self.piece_at(point) not in (None, self.chosen_piece):
            return overlay.PART_OF.get(self.marker_at(point) or "")
        return overlay.nearest_part(self._points, (point.x(), point.y()), _PART_REACH)

    def paint_under(self, painter: QPainter) -> None:
        if self._mipmap:
            self._mipmap.paint(painter, self.to_screen.mapRect(self.content))

    def paint_over(self, painter: QPainter) -> None:
        to_screen, room = self.to_screen, QRectF(self.rect())
        frame = to_screen.mapRect(self.content)
        box = self._dragged_box if self._dragged_box is not None else rect_of(self.box) if self.box else None
        # An only piece has nothing to stand out from.
        if box is None and self.chosen_piece is not None and len(self.pieces) > 1:
            outline = self._outline(self.chosen_piece)
            painting.shade_outside(painter, outline, frame, 56)
            paint_outline(painter, outline)
        if self._heatmap:
            layer, region = self._heatmap
            painter.setOpacity(self.heatmap_opacity)
            painter.drawImage(to_screen.mapRect(rect_of(region)), layer)
            painter.setOpacity(1)
        if box is not None:
            painting.paint_box(
                painter, to_screen.mapRect(box), shade=frame if self.shades_outside_box else None
            )
        painter.setFont(small_font(small_font(self.font())))
        stressed, points = {*self._stressed, *self._hovered}, self._points
        texts, metrics = {name: label_text(name) for name in points}, painter.fontMetrics()
        sizes = {name: (metrics.horizontalAdvance(text), metrics.height()) for name, text in texts.items()}
        boxes = overlay.place_names(points, sizes, box_of(room))
        self._names = {name: area for name, area in boxes.items() if self.names_shown or name in stressed}
        paint_shapes(painter, overlay.name_shapes(points, self._names, texts, overlay.RADIUS))
        painting.paint_markers(painter, self.markers, to_screen, stressed=stressed)
        if self.hovered_piece is not None:
            self._paint_hovered(painter, self.hovered_piece)

    def mousePressEvent(self, event: QtGui.QMouseEvent) -> None:
        left = event.button() == Qt.MouseButton.LeftButton
        plain = self.image is not None and left and not event.modifiers()
        self._pressed_at = event.position() if plain else None
        if not (plain and self.draws_boxes):
            super().mousePressEvent(event)

    def mouseMoveEvent(self, event: QtGui.QMouseEvent) -> None:
        super().mouseMoveEvent(event)
        start, point = self._pressed_at, event.position()
        if start is None:
            names = self._markers_under(point)
            self._hover(names, None if names else self.piece_at(point))
        elif self.draws_boxes and (
            self._dragged_box is not None or (point - start).manhattanLength() > _MIN_DRAG
        ):
            self._dragged_box = QRectF(self.to_photo(start), self.to_photo(point)).normalized()
            self.update()

    def mouseReleaseEvent(self, event: QtGui.QMouseEvent) -> None:
        super().mouseReleaseEvent(event)
        start, dragged = self._pressed_at, self._dragged_box
        self._pressed_at = self._dragged_box = None
        self.update()
        if dragged is not None:
            drawn = self.to_screen.mapRect(dragged)
            if min(drawn.width(), drawn.height()) >= _THINNEST_BOX:
                self.box_drawn.emit(box_of(dragged))
        elif start is not None and (event.position() - start).manhattanLength() <= _MIN_DRAG:
            if self.clicks_parts and (part := self.part_at(start)):
                self.part_clicked.emit(part)
            elif (piece := self.piece_at(start)) is not None:
                self.piece_clicked.emit(piece)

    def keyPressEvent(self, event: QtGui.QKeyEvent) -> None:
        if event.key() in ENTER_KEYS and self.draws_boxes and self.zoom > 1:
            # The keyboard's way to a box: zoom in on the garment, then take what is in view.
            self.box_drawn.emit(box_of(self.visible_area & self.content))
            self.fit()
        else:
            super().keyPressEvent(event)

    def contextMenuEvent(self, event: QtGui.QContextMenuEvent) -> None:
        super().contextMenuEvent(event)
        if (index := self.piece_at(QPointF(event.pos()))) is not None:
            event.accept()
            self.piece_menu_requested.emit(index, event.globalPos())

    def leaveEvent(self, event: QEvent) -> None:
        self._hover((), None)

    def _paint_hovered(self, painter: QPainter, index: int) -> None:
        paint_outline(painter, self._outline(index))
        piece, metrics = self.pieces[index], painter.fontMetrics()
        text, box = label_title(piece.name), self.to_screen.mapRect(rect_of(piece.box))
        width, height = metrics.horizontalAdvance(text) + 14, metrics.height() + 4
        x = min(max(box.center().x() - width / 2, 0), self.width() - width)
        y = max(box.top() - height - 4, 0)
        paint_shapes(painter, [overlay.Pill(Box(x, y, x + width, y + height), text=text)])

    def _outline(self, index: int) -> QPainterPath:
        """Returns a piece's outline on the screen."""
        if index not in self._outlines:
            self._outlines[index] = painting.path_of(outlines(self.pieces[index]))
        return self.to_screen.map(self._outlines[index])

    def _markers_under(self, point: QPointF) -> list[str]:
        under = self.part_at(point) if self.clicks_parts else self.marker_at(point)
        return [
            marker.name for marker in self.markers if under in (marker.name, overlay.PART_OF[marker.name])
        ]

    def _hover(self, names: Collection[str], piece: int | None) -> None:
        resting = Qt.CursorShape.CrossCursor if self.draws_boxes else Qt.CursorShape.ArrowCursor
        clickable = piece is not None or (names and self.clicks_parts)
        self.setCursor(Qt.CursorShape.PointingHandCursor if clickable else resting)
        if piece != self.hovered_piece:
            self.set_hovered_piece(piece)
            self.piece_hovered.emit(piece)
        if names != self._hovered:
            self._hovered = names
            self.setAccessibleDescription(comma_list([label_text(name) for name in names]))
            self.update()
