"""The queue as a list: a thumbnail and a reason a line."""

from typing import Any

import numpy as np
from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, QRect, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QHeaderView, QStyle, QStyledItemDelegate, QStyleOptionViewItem, QTableView

from fashion_browser.curation.audit.findings import Finding
from fashion_browser.curation.edits.session import ReviewSession
from fashion_browser.curation.review.queue import ReviewQueue
from fashion_browser.translation import _
from fashion_browser.ui import theme
from fashion_browser.ui.grid.loader import ThumbnailLoader
from fashion_browser.ui.grid.painting import CellPainter, small_font
from fashion_browser.ui.review.sources import FindingSource
from fashion_browser.ui.widgets import named

_LINE_HEIGHT, _TILE_WIDTH, _TILE_HEIGHT = 66, 44, 56
_Index = QModelIndex | QPersistentModelIndex


class SuspectModel(QAbstractTableModel):
    def __init__(self, parent: "SuspectList") -> None:
        super().__init__(parent)
        self.queue: ReviewQueue | None = None
        self.places = np.zeros(0, np.intp)

    def set_places(self, queue: ReviewQueue, places: np.ndarray) -> None:
        self.beginResetModel()
        self.queue, self.places = queue, places
        self.endResetModel()

    @property
    def waiting(self) -> np.ndarray:
        return self.queue.waiting[self.places] if self.queue else np.zeros(0, bool)

    def finding(self, line: int) -> Finding:
        assert self.queue
        return self.queue.finding(self.places[line])

    def rowCount(self, parent: _Index = QModelIndex()) -> int:
        return len(self.places)

    def columnCount(self, parent: _Index = QModelIndex()) -> int:
        return 1

    def data(self, index: _Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        return self.finding(index.row()).sentence if role == Qt.ItemDataRole.AccessibleTextRole else None


class SuspectList(QTableView):
    """A table, since a list view stalls on a hundred thousand rows."""

    line_chosen = Signal(int)

    def __init__(self, session: ReviewSession) -> None:
        super().__init__()
        self._session = session
        named(self, _("Suspects, worst first"))
        theme.set_role(self, "flat")
        self.lines = SuspectModel(self)
        self.thumbnails = ThumbnailLoader(self)
        self.thumbnails.loaded.connect(self.viewport().update)
        self.setModel(self.lines)
        self.setItemDelegate(_Line(self))
        self.setShowGrid(False)
        self.setTabKeyNavigation(False)
        self.setSelectionMode(QTableView.SelectionMode.SingleSelection)
        self.setVerticalScrollMode(QTableView.ScrollMode.ScrollPerPixel)
        self.horizontalHeader().hide()
        self.horizontalHeader().setStretchLastSection(True)
        self.verticalHeader().hide()
        self.verticalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        self.verticalHeader().setDefaultSectionSize(_LINE_HEIGHT)

    def currentChanged(self, current: _Index, previous: _Index) -> None:
        super().currentChanged(current, previous)
        if current.isValid():
            self.line_chosen.emit(current.row())

    def choose(self, line: int) -> None:
        self.scrollTo(self.lines.index(min(line + 2, self.lines.rowCount() - 1), 0))
        if line == self.currentIndex().row():
            self.line_chosen.emit(line)
        self.setCurrentIndex(self.lines.index(line, 0))
        self.scrollTo(self.currentIndex())

    def tiles(self, places: np.ndarray) -> FindingSource:
        assert self.lines.queue
        return FindingSource(self._session, self.lines.queue, places)

    def paintEvent(self, event: QPaintEvent) -> None:
        if self.lines.queue:
            first, ratio = max(self.rowAt(0), 0), self.devicePixelRatioF()
            places = self.lines.places[first : first + self.viewport().height() // _LINE_HEIGHT + 4]
            self.thumbnails.want(
                self.tiles(places),
                range(len(places)),
                round(_TILE_WIDTH * ratio),
                round(_TILE_HEIGHT * ratio),
            )
        super().paintEvent(event)


class _Line(QStyledItemDelegate):
    def __init__(self, view: SuspectList) -> None:
        super().__init__(view)
        self._view = view

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: _Index) -> None:
        view, colours = self._view, theme.colours()
        lines, area = view.lines, option.rect.adjusted(6, 1, -2, -1)
        finding = lines.finding(index.row())
        waiting = bool(lines.queue and lines.queue.waiting[lines.places[index.row()]])
        painter.save()
        painter.setRenderHints(QPainter.RenderHint.Antialiasing | QPainter.RenderHint.SmoothPixmapTransform)
        if option.state & QStyle.StateFlag.State_Selected:
            painter.setPen(QColor(colours.accent_text if view.hasFocus() else colours.accent_soft))
            painter.setBrush(QColor(colours.accent_soft))
            painter.drawRoundedRect(QRectF(area).adjusted(0.5, 0.5, -0.5, -0.5), 8, 8)
        tile = QRectF(area.left() + 4, area.top() + 4, _TILE_WIDTH, _TILE_HEIGHT)
        thumbnail = view.thumbnails.cached(view.tiles(lines.places[[index.row()]]).key(0))
        cells = CellPainter(painter, view.palette(), view.fontMetrics())
        cells.picture(tile, thumbnail if thumbnail and thumbnail.image else None, not waiting)
        text = area.adjusted(_TILE_WIDTH + 14, 4, -6 if waiting else -26, -4)
        painter.setFont(small_font(view.font()))
        painter.setPen(QColor(colours.text if waiting else colours.disabled))
        metrics = painter.fontMetrics()
        words = metrics.elidedText(finding.sentence, Qt.TextElideMode.ElideRight, round(2.45 * text.width()))
        painter.drawText(text, Qt.AlignmentFlag.AlignVCenter | Qt.TextFlag.TextWordWrap, words)
        if not waiting:
            theme.paint_icon(
                painter, QRect(area.right() - 22, area.center().y() - 8, 16, 16), "check", "success"
            )
        painter.restore()
