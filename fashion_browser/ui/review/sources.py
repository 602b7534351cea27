"""Grid sources for a dataset's photos and boxes, and the painting of boxes in their classes' colours."""

import math
from collections.abc import Collection, Hashable, Sequence
from pathlib import Path

import numpy as np
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen, QTransform

from fashion_browser.curation.audit.findings import Finding, chance_text
from fashion_browser.curation.edits.changes import CATEGORY, LEAK, Annotation, split_key
from fashion_browser.curation.edits.session import ReviewSession
from fashion_browser.curation.review.queue import ReviewQueue
from fashion_browser.garments import Box
from fashion_browser.imaging.decode import load_photo, read_header
from fashion_browser.translation import _, pgettext
from fashion_browser.ui import theme
from fashion_browser.ui.painting import paint_box, paint_markers, rect_of
from fashion_browser.ui.thumbnails import Badge, Caption, GridSource, Thumbnail, fitted
from fashion_browser.wording import box_count, class_text, comma_list

# Dark enough under white text. The classes after these take hues a golden angle apart.
_COLOURS = ("#2563eb", "#d9480f", "#0f8a5f", "#c2259b", "#7c3aed", "#0e8aa8", "#a87400", "#1e3a5f", "#5c8a0f")
_NO_CLASS = "#66666d"


def class_colour(names: Sequence[str], category: str | None) -> QColor:
    if category not in names:
        return QColor(_NO_CLASS)
    index = names.index(category)
    if index < len(_COLOURS):
        return QColor(_COLOURS[index])
    return QColor.fromHsvF(index * 0.618 % 1, 0.75, 0.66)


def paint_frame(
    painter: QPainter, frame: QRectF, colour: QColor, width: float = 1.5, *, dashed: bool = False
) -> None:
    painter.setBrush(Qt.BrushStyle.NoBrush)
    style = Qt.PenStyle.DashLine if dashed else Qt.PenStyle.SolidLine
    for pen in (QPen(QColor(255, 255, 255, 170), width + 1.5), QPen(colour, width, style)):
        painter.setPen(pen)
        painter.drawRect(frame)


_MOST_DECODED = 4096


class RowSource(GridSource):
    """A tile for each of `rows`: its photo or, with `crops`, its box."""

    def __init__(self, session: ReviewSession, rows: np.ndarray, *, crops: bool = False) -> None:
        super().__init__(rows)
        self.session, self.rows, self.crops = session, rows, crops

    def key(self, row: int) -> Hashable:
        return self.session.path(self.rows[row]), self.box(row)

    def load(self, row: int, width: int, height: int) -> Thumbnail:
        return load_crop(self.session.path(self.rows[row]), self.box(row), width, height)

    def find(self, previous: GridSource, rows: np.ndarray) -> np.ndarray:
        wanted = previous.rows[rows] if isinstance(previous, RowSource) else []
        return np.flatnonzero(np.isin(self.rows, wanted))

    def box(self, position: int) -> Box | None:
        return self.labels(position).box if self.crops else None

    def labels(self, position: int) -> Annotation:
        return self.session.labels(int(self.rows[position]))

    def tooltip(self, position: int) -> str:
        labels, path = self.labels(position), self.session.path(self.rows[position])
        return "\n".join(filter(None, (category_text(labels), self.attributes(labels), str(path))))

    def attributes(self, labels: Annotation) -> str:
        names = (name for values in labels.attributes.values() for name in values)
        is_tag = self.session.source.schema.is_tag
        return comma_list([class_text(name) for name in names if is_tag(name, labels.category)])


class LabelledSource(RowSource):
    """Tiles that are captioned with their labels, and have their boxes and landmarks drawn on."""

    def caption(self, row: int, thumbnail: Thumbnail | None) -> Caption:
        session, labels, dataset_row = self.session, self.labels(row), int(self.rows[row])
        title, detail, shown = category_text(labels), self.attributes(labels), [labels]
        if session.by_box and not self.crops:
            shown = list(session.annotations(dataset_row).values())
            title = box_count(len(shown)) if shown else _("No boxes")
            detail = comma_list(list(dict.fromkeys(map(category_text, shown))))
        gone, badge = labels.excluded or (labels.deleted and self.crops), None
        if gone:
            badge = Badge(_("Excluded") if labels.excluded else _("Deleted"))
        elif any(annotation.model_labelled for annotation in shown):
            badge = Badge(_("Model-labelled"))
        elif session.is_relabelled(dataset_row, whole_photo=not self.crops):
            badge = Badge(_("Edited"), theme.colours().accent)
        return Caption(title, detail, (badge,) if badge else (), self.tooltip(row), gone)

    def decorate(self, painter: QPainter, row: int, to_screen: QTransform) -> None:
        if self.crops or self.labels(row).excluded:
            return
        for labels in self.session.annotations(int(self.rows[row])).values():
            if labels.box and self.session.by_box:
                colour = class_colour(self.session.schema.categories, labels.category)
                paint_frame(painter, to_screen.mapRect(rect_of(labels.box)), colour, 1.2)
            elif labels.box:
                painter.setOpacity(0.7)
                paint_box(painter, to_screen.mapRect(rect_of(labels.box)))
                painter.setOpacity(1)
            paint_markers(painter, labels.markers, to_screen, radius=3)


class NeighbourSource(RowSource):
    """Tiles that are captioned with the label in question."""

    def __init__(self, session: ReviewSession, rows: np.ndarray, copies: Collection[int], topic: str) -> None:
        super().__init__(session, rows, crops=session.by_box)
        self._copies, self._leaking = copies, topic == LEAK
        self._key = topic if split_key(topic)[0] in ("choice", "tag") else CATEGORY

    def caption(self, row: int, thumbnail: Thumbnail | None) -> Caption:
        labels, is_copy = self.labels(row), self.rows[row] in self._copies
        value, tag = labels.value(self._key), split_key(self._key)[2]
        title = class_text(tag if value is True else value) if value else "–"
        if self._leaking and is_copy:
            title = class_text(labels.split) or title
        badges = (Badge(pgettext("noun", "Copy"), theme.colours().accent),) * is_copy
        gone = labels.excluded or labels.deleted
        return Caption(title, badges=badges, tooltip=self.tooltip(row), dimmed=gone)


class FindingSource(RowSource):
    """Entries of the queue, each captioned with what it suggests."""

    def __init__(self, session: ReviewSession, queue: ReviewQueue, indices: np.ndarray) -> None:
        super().__init__(session, queue.entries["row"][indices], crops=session.by_box)
        self.queue, self.indices = queue, indices

    @property
    def waiting(self) -> np.ndarray:
        """The positions that still need a decision."""
        return np.flatnonzero(self.queue.waiting[self.indices])

    def is_waiting(self, position: int) -> bool:
        return bool(self.queue.waiting[self.indices[position]])

    def position_of(self, row: int, topic: str | None) -> int | None:
        """Returns the position of a row's worst entry, on this topic or any. `indices` must be sorted."""
        index = self.queue.index_of(row, topic, self.indices)
        return None if index is None else int(np.searchsorted(self.indices, index))

    def finding(self, position: int) -> Finding:
        return self.queue.finding(self.indices[position])

    def box(self, position: int) -> Box | None:
        finding = self.finding(position)
        return finding.box if self.crops or finding.adds else None

    def caption(self, row: int, thumbnail: Thumbnail | None) -> Caption:
        finding = self.finding(row)
        name = finding.suggested[CATEGORY] if finding.adds else finding.suggested
        chance, done = chance_text(finding.chance or finding.score), not self.is_waiting(row)
        return Caption(class_text(name), chance, tooltip=f"{finding.sentence}\n{finding.path}", dimmed=done)


def load_crop(path: Path, box: Box | None, width: int, height: int) -> Thumbnail:
    """Returns a thumbnail of the box or, where there is none on the photo, of the whole photo."""
    side, region = max(width, height), None
    if box:
        header = read_header(path)
        if (padded := box.padded(0.04).clipped(header.width, header.height)).area >= 1:
            growth = max(header.width, header.height) / max(padded.width, padded.height)
            side, region = min(math.ceil(side * growth), _MOST_DECODED), padded
    photo = load_photo(path, side)
    if region is None:
        return Thumbnail(fitted(photo.image, width, height), photo.width, photo.height)
    x1, y1, x2, y2 = region.scaled(photo.image.width / photo.width, photo.image.height / photo.height)
    crop = photo.image.crop((int(x1), int(y1), math.ceil(x2), math.ceil(y2)))
    return Thumbnail(fitted(crop, width, height), math.ceil(region.width), math.ceil(region.height))


def category_text(labels: Annotation) -> str:
    return class_text(labels.category) if labels.category else _("No category")


def box_title(key: int, labels: Annotation) -> str:
    """Returns a box's category, with a plus before a proposal's."""
    return f"+ {category_text(labels)}" if key < 0 else category_text(labels)
