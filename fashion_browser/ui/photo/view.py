"""A photo under its heatmap, landmarks and box."""

from collections.abc import Collection, Sequence

import numpy as np
from PySide6 import QtGui
from PySide6.QtCore import QEvent, QLineF, QPointF, QRectF, Qt, Signal
from PySide6.QtWidgets import QWidget

from fashion_browser.garments import Box, display_name
from fashion_browser.imaging.overlay import DEFAULT_OPACITY, Located, Marker, heatmap_layer, shown_landmarks
from fashion_browser.ui.grid.painting import small_font
from fashion_browser.ui.photo.callouts import paint_callouts, place_names
from fashion_browser.ui.photo.images import to_qimage
from fashion_browser.ui.photo.markers import distance_to_part, paint_box, paint_markers, part_of
from fashion_browser.ui.photo.zoom import ZoomView, box_of, rect_of

_REACH, _PART_REACH = 16, 24  # How near a marker, or a part, a click counts.
_SMALLEST_BOX = 12


class PhotoView(ZoomView):
    """With `draws_boxes` a drag draws a box, and the other buttons or Shift pan."""

    part_clicked = Signal(str)
    box_drawn = Signal(object)  # A Box.

    def __init__(self, name: str = "Photo", parent: QWidget | None = None) -> None:
        super().__init__(name, parent)
        self.draws_boxes = False
        self.clicks_parts = False
        self.shades_outside_box = True
        self.markers: Sequence[Marker] = ()
        self.box: Box | None = None
        self.heatmap_opacity = DEFAULT_OPACITY
        self._heatmap: tuple[QtGui.QImage, Box] | None = None
        self.names_shown = True
        self._stressed: Collection[str] = ()
        self._hovered: Collection[str] = ()
        self._names: dict[str, QRectF] = {}  # As last painted.
        self._pressed_at: QPointF | None = None
        self._draft: QRectF | None = None

    def set_photo(self, image: QtGui.QImage | None, width: int = 0, height: int = 0) -> None:
        """Also takes away what was drawn over the last photo."""
        self.markers, self.box, self._heatmap, self._stressed = (), None, None, ()
        self._pressed_at = self._draft = None
        super().set_photo(image, width, height)

    def set_analysis(self, analysis: Located | None, hidden: Collection[str] = ()) -> None:
        """The heatmaps and markers of the landmarks that the garment has."""
        self.set_markers(shown_landmarks(analysis, hidden) if analysis else ())
        self._heatmap = None
        if analysis:
            self.set_heatmaps(analysis.heatmaps, analysis.region, [marker.name for marker in self.markers])

    def set_heatmaps(self, heatmaps: np.ndarray, region: Box, names: Collection[str]) -> None:
        self._heatmap = (to_qimage(heatmap_layer(heatmaps, names)), region) if names else None
        self.update()

    def set_heatmap_opacity(self, opacity: float) -> None:
        self.heatmap_opacity = opacity
        self.update()

    def set_markers(self, markers: Sequence[Marker]) -> None:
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

    def marker_at(self, point: QPointF) -> str | None:
        return _nearest({name: QLineF(point, at).length() for name, at in self._points.items()}, _REACH)

    def part_at(self, point: QPointF) -> str | None:
        """By its name, its markers, or the cloth between them."""
        parts: dict[str, list[QPointF]] = {}
        for name, at in self._points.items():
            if self._names.get(name, QRectF()).contains(point):
                return part_of(name)
            parts.setdefault(part_of(name), []).append(at)
        return _nearest(
            {part: distance_to_part(point, part, ends) for part, ends in parts.items()}, _PART_REACH
        )

    def paint_over(self, painter: QtGui.QPainter) -> None:
        to_screen = self.to_screen
        if self._heatmap:
            layer, region = self._heatmap
            painter.setOpacity(self.heatmap_opacity)
            painter.drawImage(to_screen.mapRect(rect_of(region)), layer)
            painter.setOpacity(1)
        box = self._draft if self._draft is not None else rect_of(self.box) if self.box else None
        if box is not None:
            shade = to_screen.mapRect(self.photo_rect) if self.shades_outside_box else None
            paint_box(painter, to_screen.mapRect(box), shade=shade)
        stressed, points = {*self._stressed, *self._hovered}, self._points
        painter.setFont(small_font(small_font(self.font())))
        places = place_names(points, painter.fontMetrics(), QRectF(self.rect()))
        self._names = {name: place for name, place in places.items() if self.names_shown or name in stressed}
        paint_callouts(painter, points, self._names)
        paint_markers(painter, self.markers, to_screen, stressed=stressed)

    def mousePressEvent(self, event: QtGui.QMouseEvent) -> None:
        plain = (
            self.image is not None and event.button() == Qt.MouseButton.LeftButton and not event.modifiers()
        )
        self._pressed_at = event.position() if plain else None
        if not (plain and self.draws_boxes):
            super().mousePressEvent(event)

    def mouseMoveEvent(self, event: QtGui.QMouseEvent) -> None:
        super().mouseMoveEvent(event)
        start, point = self._pressed_at, event.position()
        if start is None:
            self._hover(self._markers_under(point))
        elif self.draws_boxes and (
            self._draft is not None or (point - start).manhattanLength() > _SMALLEST_BOX
        ):
            self._draft = QRectF(self.to_photo(start), self.to_photo(point)).normalized()
            self.update()

    def mouseReleaseEvent(self, event: QtGui.QMouseEvent) -> None:
        super().mouseReleaseEvent(event)
        start, draft = self._pressed_at, self._draft
        self._pressed_at = self._draft = None
        self.update()
        if draft is not None:
            drawn = self.to_screen.mapRect(draft)
            if min(drawn.width(), drawn.height()) >= _SMALLEST_BOX:
                self.box_drawn.emit(box_of(draft))
        elif start is not None and self.clicks_parts and (part := self.part_at(start)):
            self.part_clicked.emit(part)

    def keyPressEvent(self, event: QtGui.QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Return and self.draws_boxes and self.zoom > 1:
            # The keyboard's way to a box: zoom in on the garment, then take what is in view.
            view = QRectF(self.rect())
            self.box_drawn.emit(
                box_of(QRectF(self.to_photo(view.topLeft()), self.to_photo(view.bottomRight())))
            )
            self.fit()
        else:
            super().keyPressEvent(event)

    def leaveEvent(self, event: QEvent) -> None:
        self._hover(())

    @property
    def _points(self) -> dict[str, QPointF]:
        to_screen = self.to_screen
        return {marker.name: to_screen.map(QPointF(marker.x, marker.y)) for marker in self.markers}

    def _markers_under(self, point: QPointF) -> list[str]:
        under = self.part_at(point) if self.clicks_parts else self.marker_at(point)
        return [marker.name for marker in self.markers if under in (marker.name, part_of(marker.name))]

    def _hover(self, names: Collection[str]) -> None:
        resting = Qt.CursorShape.CrossCursor if self.draws_boxes else Qt.CursorShape.ArrowCursor
        self.setCursor(Qt.CursorShape.PointingHandCursor if names and self.clicks_parts else resting)
        if names != self._hovered:
            self._hovered = names
            self.setAccessibleDescription(", ".join(map(display_name, names)))
            self.update()


def _nearest(distances: dict[str, float], reach: float) -> str | None:
    return min(
        (name for name in distances if distances[name] <= reach), key=distances.__getitem__, default=None
    )
