"""What the editor draws beside the chosen annotation: the other boxes, and what the audit suggests."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen, QTransform

from fashion_browser.curation.audit.findings import Finding
from fashion_browser.curation.edits.annotation import CATEGORY, Annotation, Point
from fashion_browser.garments import Box, LabelSchema
from fashion_browser.ui.photo.zoom import rect_of
from fashion_browser.ui.review.boxes import class_colour, paint_frame, paint_name
from fashion_browser.ui.review.sources import category_text
from fashion_browser.wording import label_text


@dataclass(frozen=True)
class Overlay:
    schema: LabelSchema = field(default_factory=LabelSchema)
    boxes: Mapping[int, Annotation] = field(default_factory=dict)  # Empty where a photo has one at most.
    chosen: int | None = None
    proposals: Sequence[Finding] = ()
    suggested: Annotation = field(default_factory=Annotation)

    def row_at(self, point: QPointF) -> int | None:
        """The smallest box round a point of the photo."""
        areas = {row: a.box.area for row, a in self.boxes.items() if a.box and rect_of(a.box).contains(point)}
        return min(areas, key=areas.__getitem__, default=None)

    def paint(self, painter: QPainter, to_screen: QTransform, box: Box | None) -> None:
        """`box` is the chosen one, where the hand has it."""
        frames: list[tuple[QRectF, QColor, str]] = []
        for row, labels in sorted(self.boxes.items(), key=lambda pair: pair[0] == self.chosen):
            if shown := box if row == self.chosen else labels.box:
                frame, colour = (
                    to_screen.mapRect(rect_of(shown)),
                    class_colour(self.schema.categories, labels.category),
                )
                paint_frame(painter, frame, colour, 3 if row == self.chosen else 1.2)
                frames.append((frame, colour, category_text(labels)))
        for proposal in self.proposals:
            if proposal.box:
                name = proposal.suggested[CATEGORY]
                frame, colour = (
                    to_screen.mapRect(rect_of(proposal.box)),
                    class_colour(self.schema.categories, name),
                )
                paint_frame(painter, frame, colour, 2, dashed=True)
                frames.append((frame, colour, f"+ {label_text(name)}"))
        if self.suggested.box:
            paint_frame(
                painter, to_screen.mapRect(rect_of(self.suggested.box)), QColor("#1e1e22"), dashed=True
            )
        taken: list[QRectF] = []
        for frame, colour, name in reversed(frames):
            paint_name(painter, frame, colour, name, taken)

    def paint_moves(self, painter: QPainter, to_screen: QTransform, points: Mapping[str, Point]) -> None:
        painter.setBrush(Qt.BrushStyle.NoBrush)
        for name, goal in self.suggested.landmarks.items():
            end = to_screen.map(QPointF(goal.x, goal.y))
            start = to_screen.map(QPointF(*points.get(name, goal)[:2]))
            for pen in (QPen(QColor(0, 0, 0, 120), 3.5), QPen(QColor("white"), 1.5, Qt.PenStyle.DotLine)):
                painter.setPen(pen)
                painter.drawLine(start, end)
                painter.drawEllipse(end, 6, 6)
