"""A dataset's photos for a grid, with their labels drawn on."""

from collections.abc import Collection, Mapping

import numpy as np
from PySide6.QtGui import QPainter, QTransform

from fashion_browser.curation.audit.findings import Kind
from fashion_browser.curation.edits.annotation import CATEGORY, PhotoLabels, Point, split_key
from fashion_browser.curation.edits.session import ReviewSession
from fashion_browser.garments import Visibility, display_name
from fashion_browser.inference.analysis import Landmark
from fashion_browser.ui import theme
from fashion_browser.ui.grid.source import Badge, Caption, PathSource, Thumbnail
from fashion_browser.ui.photo.markers import paint_box, paint_markers
from fashion_browser.ui.photo.zoom import rect_of


class RowSource(PathSource):
    def __init__(self, session: ReviewSession, rows: np.ndarray) -> None:
        self.session, self.rows = session, rows
        super().__init__([session.source.paths[row] for row in rows.tolist()])

    def labels(self, position: int) -> PhotoLabels:
        return self.session.labels(int(self.rows[position]))

    def tooltip(self, position: int) -> str:
        labels, row = self.labels(position), self.rows[position]
        lines = (_category(labels), self.attributes(labels), str(self.session.source.paths[row]))
        return "\n".join(filter(None, lines))

    def attributes(self, labels: PhotoLabels) -> str:
        names = (name for values in labels.attributes.values() for name in values)
        is_tag = self.session.source.schema.is_tag
        return ", ".join(display_name(name) for name in names if is_tag(name, labels.category))


class LabelledSource(RowSource):
    def caption(self, row: int, thumbnail: Thumbnail | None) -> Caption:
        labels, badges = self.labels(row), tuple[Badge, ...]()
        if labels.excluded:
            badges = (Badge("Excluded"),)
        elif self.session.is_edited(int(self.rows[row])):
            badges = (Badge("Edited", theme.colours().accent),)
        return Caption(_category(labels), self.attributes(labels), badges, self.tooltip(row), labels.excluded)

    def decorate(self, painter: QPainter, row: int, to_screen: QTransform) -> None:
        labels = self.labels(row)
        if labels.excluded:
            return
        if labels.box:
            painter.setOpacity(0.7)
            paint_box(painter, to_screen.mapRect(rect_of(labels.box)))
            painter.setOpacity(1)
        paint_markers(painter, markers_of(labels.landmarks), to_screen, radius=3)


class NeighbourSource(RowSource):
    """Captioned with the label that is in question."""

    def __init__(self, session: ReviewSession, rows: np.ndarray, copies: Collection[int], topic: str) -> None:
        super().__init__(session, rows)
        self._copies, self._leaking = copies, topic == Kind.LEAK.name.lower()
        self._key = topic if split_key(topic)[0] in ("choice", "tag") else CATEGORY

    def caption(self, row: int, thumbnail: Thumbnail | None) -> Caption:
        labels, own_row = self.labels(row), int(self.rows[row])
        value, tag = labels.value(self._key), split_key(self._key)[2]
        title = display_name(tag if value is True else value) if value else "–"
        if self._leaking and own_row in self._copies:
            title = self.session.source.splits[own_row] or title
        badges = (Badge("Copy", theme.colours().accent),) if own_row in self._copies else ()
        return Caption(title, badges=badges, tooltip=self.tooltip(row), dimmed=labels.excluded)


def markers_of(landmarks: Mapping[str, Point]) -> list[Landmark]:
    return [Landmark(name, x, y, 1, shown == Visibility.VISIBLE) for name, (x, y, shown) in landmarks.items()]


def _category(labels: PhotoLabels) -> str:
    return display_name(labels.category) if labels.category else "No category"
