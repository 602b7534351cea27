"""A photo whose landmarks, box and outline can be moved, by mouse or keyboard."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QFocusEvent, QImage, QKeyEvent, QMouseEvent, QPainter, QPen, QTransform

from fashion_browser.curation.edits.changes import BOX, Annotation, LabelledPoint, set_box, set_landmarks
from fashion_browser.curation.outlining import redrawn
from fashion_browser.datasets.outline import Outline
from fashion_browser.garments import Box, LabelSchema, Visibility
from fashion_browser.translation import _
from fashion_browser.ui import theme
from fashion_browser.ui.painting import box_of, paint_outline, paint_text, path_of, rect_of
from fashion_browser.ui.photo_view import PhotoView
from fashion_browser.ui.review.sources import box_title, class_colour, paint_frame
from fashion_browser.ui.theme import small_font
from fashion_browser.ui.zoom import ARROWS


@dataclass(frozen=True)
class BoxOverlay:
    """What is drawn beside the selected annotation: the other boxes, and what the audit suggests."""

    schema: LabelSchema = field(default_factory=LabelSchema)
    boxes: Mapping[int, Annotation] = field(default_factory=dict)  # By key; a proposal's is negative.
    selected: int | None = None
    suggested: Annotation = field(default_factory=Annotation)

    def key_at(self, point: QPointF) -> int | None:
        """Returns the key of the smallest box round a point of the photo."""
        areas = {
            key: labels.box.area
            for key, labels in self.boxes.items()
            if labels.box and rect_of(labels.box).contains(point)
        }
        return min(areas, key=areas.__getitem__, default=None)

    def paint(self, painter: QPainter, to_screen: QTransform, box: Box | None) -> None:
        """Paints the boxes and their names. `box` is the selected box, at its dragged position."""
        frames: list[tuple[QRectF, QColor, str]] = []
        for key, labels in sorted(self.boxes.items(), key=lambda pair: pair[0] == self.selected):
            if shown := box if key == self.selected else labels.box:
                frame = to_screen.mapRect(rect_of(shown))
                colour = class_colour(self.schema.categories, labels.category)
                paint_frame(painter, frame, colour, 3 if key == self.selected else 1.2, dashed=key < 0)
                frames.append((frame, colour, box_title(key, labels)))
                if labels.outline and key != self.selected:
                    painter.strokePath(to_screen.map(path_of(labels.outline.shapes)), QPen(colour, 1.2))
        if self.suggested.box:
            frame = to_screen.mapRect(rect_of(self.suggested.box))
            paint_frame(painter, frame, QColor("#1e1e22"), dashed=True)
        taken: list[QRectF] = []
        for frame, colour, name in reversed(frames):
            _paint_name(painter, frame, colour, name, taken)

    def paint_moves(
        self, painter: QPainter, to_screen: QTransform, points: Mapping[str, LabelledPoint]
    ) -> None:
        """Paints a dotted line from each landmark to its suggested position."""
        painter.setBrush(Qt.BrushStyle.NoBrush)
        for name, goal in self.suggested.landmarks.items():
            end = to_screen.map(QPointF(goal.x, goal.y))
            start = to_screen.map(QPointF(*points.get(name, goal)[:2]))
            for pen in (QPen(QColor(0, 0, 0, 120), 3.5), QPen(QColor("white"), 1.5, Qt.PenStyle.DotLine)):
                painter.setPen(pen)
                painter.drawLine(start, end)
                painter.drawEllipse(end, 6, 6)


def _paint_name(painter: QPainter, frame: QRectF, colour: QColor, name: str, taken: list[QRectF]) -> None:
    """Paints a name at the first corner of the frame that is clear of `taken`, and adds it to `taken`."""
    metrics = painter.fontMetrics()
    name = metrics.elidedText(name, Qt.TextElideMode.ElideRight, 160)
    width, height = metrics.horizontalAdvance(name) + 10, metrics.height() + 2
    corners = [
        QRectF(QPointF(x, max(y, 0)), QPointF(x + width, max(y, 0) + height))
        for y in (frame.top() - height, frame.top(), frame.bottom())
        for x in (frame.left(), frame.right() - width)
    ]
    area = next((corner for corner in corners if not any(map(corner.intersects, taken))), corners[0])
    taken.append(area)
    theme.paint_rounded(painter, area, 3, colour, None)
    paint_text(painter, area, name, "white", Qt.AlignmentFlag.AlignCenter)


_GRIP = 7
_CORNERS_SHOWN = 70  # How near the pointer, in pixels. All at once would hide the cloth.


class OutlineCorners:
    """The selected annotation's polygons, whose corners can be moved, added and removed."""

    def __init__(self, outline: Outline | None = None) -> None:
        self.polygons = [corners.copy() for corners in outline.polygons] if outline else []
        self.dragged: tuple[int, int] | None = None  # A polygon's index, and its corner's.

    @property
    def outline(self) -> Outline | None:
        polygons = [corners for corners in self.polygons if len(corners) > 2]
        return Outline.of_polygons(polygons) if polygons else None

    def corner_at(self, point: QPointF, reach: float) -> tuple[int, int] | None:
        distances = [np.hypot(*(corners - (point.x(), point.y())).T) for corners in self.polygons]
        return self._nearest(distances, reach)

    def move(self, polygon: int, corner: int, to: QPointF) -> None:
        self.polygons[polygon][corner] = round(to.x(), 1), round(to.y(), 1)

    def remove(self, polygon: int, corner: int) -> None:
        self.polygons[polygon] = np.delete(self.polygons[polygon], corner, 0)

    def add_at(self, point: QPointF, reach: float) -> bool:
        """Adds a corner to the nearest side within reach, and returns whether there was one."""
        gaps = []
        for corners in self.polygons:
            starts = corners @ (1, 1j)
            sides, offsets = np.roll(starts, -1) - starts + 1e-9, complex(point.x(), point.y()) - starts
            gaps.append(abs(offsets - sides * (offsets / sides).real.clip(0, 1)))
        if side := self._nearest(gaps, reach):
            self.polygons[side[0]] = np.insert(self.polygons[side[0]], side[1] + 1, (point.x(), point.y()), 0)
        return side is not None

    def paint(self, painter: QPainter, to_screen: QTransform, pointer: QPointF | None) -> None:
        paint_outline(painter, to_screen.map(path_of(self.polygons)))
        painter.setPen(QPen(QColor(0, 0, 0, 130), 1))
        painter.setBrush(QColor("white"))
        for corners in self.polygons:
            for corner in (to_screen.map(QPointF(x, y)) for x, y in corners.tolist()):
                if pointer is not None and QLineF(corner, pointer).length() < _CORNERS_SHOWN:
                    painter.drawEllipse(corner, 3, 3)

    @staticmethod
    def _nearest(distances: list[np.ndarray], reach: float) -> tuple[int, int] | None:
        """Returns the polygon, and the index in it, with the least distance within reach."""
        nearest = ((gaps.min(), polygon, int(gaps.argmin())) for polygon, gaps in enumerate(distances))
        near = [candidate for candidate in nearest if candidate[0] <= reach]
        return min(near)[1:] if near else None


_SMALLEST_DRAG = 3
_STEPS_ACROSS = 200  # Arrow key presses to cross a large photo.
_Shape = Qt.CursorShape


class LabelEditor(PhotoView):
    """Shows a drag as it happens, and reports it at its end. `chosen` is a landmark's name, BOX or None."""

    changed = Signal(object)  # A Change.
    picked = Signal(int)  # The key of another box.
    chosen_changed = Signal()

    def __init__(self) -> None:
        super().__init__(_("Photo, with its landmarks and boxes"))
        self.shades_outside_box = False
        self.chosen: str | None = None
        self.points: dict[str, LabelledPoint] = {}
        self.overlay = BoxOverlay()
        self.corners = OutlineCorners()
        self._pointer: QPointF | None = None
        self._drag: tuple[QPointF, tuple[int, ...]] | None = None  # The last position, and the moving edges.
        self._moved = False
        self.box_drawn.connect(self._take_box)

    def show_labels(self, labels: Annotation, overlay: BoxOverlay) -> None:
        self.overlay = overlay
        if not self._moved:  # A late analysis must not reset a landmark that is being dragged.
            self.points, self.box = dict(labels.landmarks), labels.box
        if not self.corners.dragged:
            self.corners = OutlineCorners(labels.outline)
        if self.chosen and self.chosen not in self.points and not (self.chosen == BOX and self.box):
            self.choose(None)
        self.set_markers(Annotation(landmarks=self.points).markers)

    def set_photo(self, image: QImage | None, width: int = 0, height: int = 0) -> None:
        self._drag, self._moved, self.draws_boxes = None, False, False
        self.corners = OutlineCorners()
        super().set_photo(image, width, height)
        self.choose(None)

    def take_keyboard(self) -> None:
        self.setFocus(Qt.FocusReason.MouseFocusReason)  # This reason draws no ring round the photo.

    def start_drawing(self) -> None:
        """Makes the next drag replace the box. Until then, the arrow keys move it."""
        self.draws_boxes = self.image is not None
        self.choose(BOX if self.box else None)
        self.take_keyboard()

    def choose(self, name: str | None) -> None:
        self.chosen = name
        self.draws_boxes &= name == BOX or not (name or self.box)
        self.set_stressed([name] if name else ())
        self.chosen_changed.emit()

    def remove_chosen(self) -> None:
        if self.chosen:
            self.changed.emit(set_box(None) if self.chosen == BOX else set_landmarks({self.chosen: None}))

    def toggle_hidden(self) -> None:
        if self.chosen and (point := self.points.get(self.chosen)):
            shown = Visibility.VISIBLE if point.visibility == Visibility.HIDDEN else Visibility.HIDDEN
            self.changed.emit(set_landmarks({self.chosen: point._replace(visibility=shown)}))

    def paint_over(self, painter: QPainter) -> None:
        to_screen = self.to_screen
        self.overlay.paint_moves(painter, to_screen, self.points)
        super().paint_over(painter)
        painter.setFont(small_font(self.font()))
        self.overlay.paint(painter, to_screen, self.box)
        self.corners.paint(painter, to_screen, self._pointer)
        if self.box:
            frame, chosen = to_screen.mapRect(rect_of(self.box)), self.chosen == BOX
            painter.setPen(QPen(QColor(0, 0, 0, 130), 1))
            painter.setBrush(QColor(theme.colours().accent if chosen else "white"))
            for corner in (frame.topLeft(), frame.topRight(), frame.bottomLeft(), frame.bottomRight()):
                painter.drawRect(QRectF(corner, corner).adjusted(-3.5, -3.5, 3.5, 3.5))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        point = event.position()
        if self.image is not None and event.button() == Qt.MouseButton.LeftButton and not self.draws_boxes:
            if corner := self._corner_at(point):
                self.corners.dragged = corner
                if event.modifiers() & Qt.KeyboardModifier.AltModifier:
                    self.corners.remove(*corner)
                    self._commit_corners()
                return
            name, edges = self._under(point)
            key = self.overlay.key_at(self.to_scene(point))
            if key is not None and (name is None or (len(edges) == 4 and key != self.overlay.selected)):
                self.picked.emit(key)
                name, edges = self._under(point)
            self.choose(name)
            if name:
                self._drag = (point, edges)
                return
        super().mousePressEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        point = self._pointer = event.position()
        if self.corners.polygons:
            self.update()
        if self.corners.dragged:
            self.corners.move(*self.corners.dragged, self.to_photo(point))
            self._moved = True
        elif self._drag is None:
            super().mouseMoveEvent(event)
            if not self.draws_boxes:
                self.setCursor(self._cursor_at(point))
        elif self._moved or (point - self._drag[0]).manhattanLength() >= _SMALLEST_DRAG:
            last, edges = self._drag
            self._drag = (point, edges)
            if self.chosen in self.points:
                self._move(self.to_photo(point) - QPointF(*self.points[self.chosen][:2]), edges)
            else:
                self._move(self.to_photo(point) - self.to_photo(last), edges)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self._drag = None
        self.commit()
        super().mouseReleaseEvent(event)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if self._corner_at(point := event.position()):
            return
        if self.corners.add_at(self.to_photo(point), _GRIP / self.magnification):
            self._commit_corners()
        else:
            super().mouseDoubleClickEvent(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key, modifiers = event.key(), event.modifiers()
        if self.chosen and key in ARROWS:
            step = max(round(max(self.content.width(), self.content.height()) / _STEPS_ACROSS), 1)
            step *= 10 if modifiers & Qt.KeyboardModifier.ShiftModifier else 1
            self.draws_boxes = False
            resizing = modifiers & Qt.KeyboardModifier.ControlModifier
            self._move(ARROWS[key] * step, (2, 3) if resizing else (0, 1, 2, 3))
        elif key == Qt.Key.Key_Escape and (self.chosen or self.draws_boxes):
            self.draws_boxes = False
            self.choose(None)
        else:
            super().keyPressEvent(event)

    def keyReleaseEvent(self, event: QKeyEvent) -> None:
        if not event.isAutoRepeat() and self._drag is None:  # A key held down is one edit.
            self.commit()

    def focusOutEvent(self, event: QFocusEvent) -> None:
        self.commit()
        super().focusOutEvent(event)

    def _corner_at(self, point: QPointF) -> tuple[int, int] | None:
        """Returns the outline's corner at a point of the widget, unless a landmark lies over it."""
        if self._under(point)[0] in self.points:
            return None
        return self.corners.corner_at(self.to_scene(point), _GRIP / self.magnification)

    def _commit_corners(self) -> None:
        self.corners.dragged = None
        self.changed.emit(redrawn(self.corners.outline))

    def _under(self, point: QPointF) -> tuple[str | None, tuple[int, ...]]:
        """Returns what a drag from this point would move, and which of the box's edges.

        A corner resizes the box both ways, and a side one way. Once the box is chosen, its inside moves it.
        """
        name = self.marker_at(point)
        if not self.box:
            return name, ()
        frame = self.to_screen.mapRect(rect_of(self.box))
        gaps = [abs(edge - xy) for edge, xy in zip(box_of(frame), (point.x(), point.y()) * 2, strict=True)]
        closest = (min(pair, key=gaps.__getitem__) for pair in ((0, 2), (1, 3)))
        edges = tuple(edge for edge in closest if gaps[edge] <= _GRIP)
        near = frame.adjusted(-_GRIP, -_GRIP, _GRIP, _GRIP).contains(point)
        # Landmarks often lie on the box itself, where only a click right on one takes it.
        if name:
            marker = self.to_screen.map(QPointF(*self.points[name][:2]))
            if not (near and edges) or QLineF(point, marker).length() <= _GRIP + 2:
                return name, ()
        if near and (edges or self.chosen == BOX):
            return BOX, tuple(sorted(edges)) or (0, 1, 2, 3)
        return None, ()

    def _cursor_at(self, point: QPointF) -> Qt.CursorShape:
        if self._corner_at(point):
            return _Shape.CrossCursor
        name, edges = self._under(point)
        if len(edges) == 1:
            return _Shape.SizeVerCursor if edges[0] % 2 else _Shape.SizeHorCursor
        if len(edges) == 2:
            return _Shape.SizeFDiagCursor if edges in ((0, 1), (2, 3)) else _Shape.SizeBDiagCursor
        return _Shape.SizeAllCursor if name else _Shape.ArrowCursor

    def _move(self, by: QPointF, edges: tuple[int, ...]) -> None:
        limits, shift = (self.content.width(), self.content.height()), (by.x(), by.y())
        if self.chosen and (point := self.points.get(self.chosen)):
            x, y = (min(max(point[axis] + shift[axis], 0), limits[axis]) for axis in (0, 1))
            self.points[self.chosen] = point._replace(x=x, y=y)
        elif self.box:
            moved = Box(*(edge + shift[index % 2] * (index in edges) for index, edge in enumerate(self.box)))
            inside = moved.clipped(*limits)
            if min(inside.width, inside.height) >= 2:
                self.box = inside
        self._moved = True
        self.set_markers(Annotation(landmarks=self.points).markers)

    def commit(self) -> None:
        """Reports a move that hasn't been reported yet."""
        moved, self._moved = self._moved, False
        if not moved:
            self.corners.dragged = None
        elif self.corners.dragged:
            self._commit_corners()
        elif self.chosen and (point := self.points.get(self.chosen)):
            rounded = point._replace(x=round(point.x), y=round(point.y))
            self.changed.emit(set_landmarks({self.chosen: rounded}))
        elif self.box:
            self.changed.emit(set_box(Box(*map(round, self.box))))

    def _take_box(self, box: Box) -> None:
        self.draws_boxes = False
        self.changed.emit(set_box(Box(*map(round, box))))
        self.choose(BOX)
