"""The Suspects tab: the queue on the left, and the current suspect beside it."""

from typing import Any

import numpy as np
from PySide6 import QtWidgets
from PySide6.QtCore import QAbstractListModel, QModelIndex, QRect, QRectF, QSignalBlocker, Qt, Signal
from PySide6.QtGui import QColor, QPainter, QPaintEvent

from fashion_browser.curation.audit.findings import FIELD_TITLES
from fashion_browser.curation.edits.changes import Edit
from fashion_browser.curation.review.queue import describe_hit_rate
from fashion_browser.translation import _
from fashion_browser.ui import theme, widgets
from fashion_browser.ui.grid import CellPainter
from fashion_browser.ui.painting import paint_text
from fashion_browser.ui.review.detail import DetailView
from fashion_browser.ui.review.sources import FindingSource
from fashion_browser.ui.review.state import OpenReview, Tab
from fashion_browser.ui.theme import small_font
from fashion_browser.ui.thumbnails import ThumbnailLoader
from fashion_browser.ui.widgets import ModelIndex, TextLabel, button, column, container, named, row, stack

_LINE_HEIGHT, _TILE_WIDTH, _TILE_HEIGHT = 78, 52, 68


class SuspectModel(QAbstractListModel):
    """A line for each tile of a source."""

    source: FindingSource | None = None

    def set_source(self, source: FindingSource) -> None:
        self.beginResetModel()
        self.source = source
        self.endResetModel()

    def rowCount(self, parent: ModelIndex = QModelIndex()) -> int:
        return len(self.source or ())

    def data(self, index: ModelIndex, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if not (self.source and role == Qt.ItemDataRole.AccessibleTextRole):
            return None
        finding = self.source.finding(index.row())
        return f"{finding.sureness}. {finding.sentence}"


class SuspectList(QtWidgets.QTableView):
    """The queue, a thumbnail and a reason a line. It is a table, as a list view stalls on 100,000 rows."""

    line_chosen = Signal(int)

    def __init__(self) -> None:
        super().__init__()
        widgets.set_up_table(self, _("Suspects, worst first"))
        theme.set_role(self, "flat")
        self.lines = SuspectModel(self)
        self.thumbnails = ThumbnailLoader(self)
        self.thumbnails.loaded.connect(self.viewport().update)
        self.setModel(self.lines)
        self.setItemDelegate(_LineDelegate(self))
        self.setVerticalScrollMode(QtWidgets.QTableView.ScrollMode.ScrollPerPixel)
        self.horizontalHeader().hide()
        self.horizontalHeader().setStretchLastSection(True)
        self.verticalHeader().setSectionResizeMode(QtWidgets.QHeaderView.ResizeMode.Fixed)
        self.verticalHeader().setDefaultSectionSize(_LINE_HEIGHT)

    def currentChanged(self, current: ModelIndex, previous: ModelIndex) -> None:
        super().currentChanged(current, previous)
        if current.isValid():
            self.line_chosen.emit(current.row())

    def choose(self, line: int) -> None:
        self.scrollTo(self.lines.index(min(line + 2, self.lines.rowCount() - 1), 0))
        if line == self.currentIndex().row():
            self.line_chosen.emit(line)
        self.setCurrentIndex(self.lines.index(line, 0))
        self.scrollTo(self.currentIndex())

    def paintEvent(self, event: QPaintEvent) -> None:
        if source := self.lines.source:
            first, ratio = max(self.rowAt(0), 0), self.devicePixelRatioF()
            shown = range(len(source))[first : first + self.viewport().height() // _LINE_HEIGHT + 4]
            self.thumbnails.request(source, shown, round(_TILE_WIDTH * ratio), round(_TILE_HEIGHT * ratio))
        super().paintEvent(event)


class _LineDelegate(QtWidgets.QStyledItemDelegate):
    def __init__(self, view: SuspectList) -> None:
        super().__init__(view)
        self._view = view

    def paint(self, painter: QPainter, option: QtWidgets.QStyleOptionViewItem, index: ModelIndex) -> None:
        view, colours, source, line = self._view, theme.colours(), self._view.lines.source, index.row()
        assert source
        finding, waiting = source.finding(line), source.is_waiting(line)
        area = option.rect.adjusted(6, 1, -2, -1)
        painter.save()
        painter.setRenderHints(QPainter.RenderHint.Antialiasing | QPainter.RenderHint.SmoothPixmapTransform)
        if option.state & QtWidgets.QStyle.StateFlag.State_Selected:
            edge = QColor(colours.accent_text if view.hasFocus() else colours.accent_soft)
            frame = QRectF(area).adjusted(0.5, 0.5, -0.5, -0.5)
            theme.paint_rounded(painter, frame, 8, QColor(colours.accent_soft), edge)
        tile = QRectF(area.left() + 4, area.top() + 4, _TILE_WIDTH, _TILE_HEIGHT)
        thumbnail = view.thumbnails.cached(source.key(line))
        cells = CellPainter(painter, view.palette(), view.fontMetrics())
        cells.picture(tile, thumbnail if thumbnail and thumbnail.image else None, not waiting)
        text = area.adjusted(_TILE_WIDTH + 14, 4, -6 if waiting else -26, -4)
        painter.setFont(small_font(view.font()))
        accent, ink = (colours.accent_text, colours.text) if waiting else (colours.disabled, colours.disabled)
        paint_text(painter, text, finding.sureness, accent, Qt.AlignmentFlag.AlignTop)
        metrics = painter.fontMetrics()
        text.setTop(text.top() + metrics.height())
        room = round(0.82 * text.width() * max(text.height() // metrics.height(), 1))
        words = metrics.elidedText(finding.sentence, Qt.TextElideMode.ElideRight, room)
        paint_text(painter, text, words, ink, Qt.AlignmentFlag.AlignTop | Qt.TextFlag.TextWordWrap)
        if not waiting:
            tick = QRect(area.right() - 22, area.center().y() - 8, 16, 16)
            theme.paint_icon(painter, tick, "check", "success")
        painter.restore()


_WIDTH = 272
_AHEAD = 3  # Suspects whose photos are loaded in advance.


class SuspectsTab(Tab):
    def __init__(self, review: OpenReview) -> None:
        super().__init__(review)
        self._from_the_top = False  # A new audit may have put worse suspects ahead of the one on show.
        self._begun = False  # The curator has moved through the queue, or edited something.
        self.detail, self.list = DetailView(review), SuspectList()
        self.fields = widgets.choice_box(_("Which suspects"), dict.fromkeys(("", *FIELD_TITLES), ""))
        self.progress, self.hit_rate = TextLabel(), TextLabel(role="caption", wrap=True)
        self._bar = named(QtWidgets.QProgressBar(textVisible=False), _("Progress through the queue"))
        self._check = button(_("Check the labels"), review.check, "primary")
        self.empty = widgets.EmptyState("check-circle", "", "", self._check)
        self._stack = stack(self.empty, self.detail)
        bottom = column(self.progress, self._bar, self.hit_rate, spacing=5, margin=12)
        side = column(column(self.fields, margin=10), self.list, bottom, spacing=0)
        self._panel = container(side, "panel", width=_WIDTH)
        self.setLayout(row(self._panel, self._stack, spacing=0))

        self.fields.currentIndexChanged.connect(self._filter)
        self.list.line_chosen.connect(self._show)
        self.detail.decided.connect(self._move_on)
        self.detail.stepped.connect(self.step)
        review.closed.connect(self.list.thumbnails.close)
        review.audited.connect(self._take_queue)
        review.edited.connect(self._note_edit)
        review.restored.connect(self._return_to)
        review.status_changed.connect(self._show_counts)
        self._show_counts()

    @property
    def shown_detail(self) -> DetailView | None:
        return self.detail if self._stack.currentWidget() is self.detail else None

    def take_keyboard(self) -> None:
        if self.shown_detail:
            self.detail.editor.take_keyboard()

    def step(self, by: int) -> None:
        if count := self.list.lines.rowCount():
            self.list.choose(min(max(self.list.currentIndex().row() + by, 0), count - 1))

    def _list_queue(self) -> None:
        if queue := self._review.queue:
            indices = queue.suspects(self.fields.currentData())
            self.list.lines.set_source(FindingSource(self._review.session, queue, indices))
        self._show_counts()

    def _filter(self) -> None:
        self._list_queue()
        self._move_on()

    def _take_queue(self) -> None:
        """Lists a new audit's queue, and shows its worst suspect.

        Once the curator has begun, the current photo stays, since a key may be about to be pressed.
        """
        self._list_queue()
        finding = self.detail.photo.finding if self.shown_detail else None
        self._from_the_top = True
        if finding is None or not (self._begun and self.isVisible()):
            self._move_on()
            self._begun = False
        elif (source := self.list.lines.source) and (line := source.position_of(*finding.about)) is not None:
            with QSignalBlocker(self.list):
                self.list.choose(line)
            self.detail.reword(source.finding(line))

    def _note_edit(self) -> None:
        self._begun |= self.isVisible()
        self._show_counts()

    def _waiting_after(self, line: int) -> np.ndarray:
        """Returns the lines that need a decision, starting after this one and wrapping round."""
        waiting = source.waiting if (source := self.list.lines.source) else np.zeros(0, int)
        return np.roll(waiting, -np.searchsorted(waiting, line, "right"))

    def _move_on(self) -> None:
        waiting = self._waiting_after(-1 if self._from_the_top else self.list.currentIndex().row())
        if len(waiting):
            self.list.choose(int(waiting[0]))
        else:
            self.list.setCurrentIndex(self.list.lines.index(-1, 0))
            self._stack.setCurrentWidget(self.empty)

    def _show(self, line: int) -> None:
        source, arriving = self.list.lines.source, not self.shown_detail
        assert source
        self._from_the_top, self._begun = False, True
        ahead = [*self._waiting_after(line)[:_AHEAD].tolist(), min(line + 1, len(source) - 1)]
        self.detail.show_photo(int(source.rows[line]), source.finding(line), source.rows[ahead].tolist())
        self._stack.setCurrentWidget(self.detail)
        if arriving and self.isVisible() and not self._panel.isAncestorOf(self.focusWidget() or self):
            self.detail.editor.take_keyboard()

    def _return_to(self, edit: Edit) -> None:
        """Shows the suspect that an undo or a redo was about, unless its photo is shown already."""
        source, first_row = self.list.lines.source, self._review.session.first_row
        if not (source and edit.topics):
            return
        edited, topic = edit.topics[0]
        finding = self.detail.photo.finding if self.shown_detail else None
        if finding and first_row(finding.row) == first_row(edited):
            return
        for about in ((edited, topic), (edited, None), (first_row(edited), None)):
            if (line := source.position_of(*about)) is not None:
                self.list.choose(line)
                return

    def _show_counts(self) -> None:
        queue, decisions = self._review.queue, self._review.session.decisions
        counts = queue.waiting_by_field() if queue else dict.fromkeys(FIELD_TITLES, 0)
        done, remaining = len(decisions), sum(counts.values())
        by_field = (f"{_(FIELD_TITLES[field])} ({count:,})" for field, count in counts.items())
        for index, title in enumerate([_("All suspects ({count:,})", count=remaining), *by_field]):
            self.fields.setItemText(index, title)
        self.progress.setText(_("{done:,} reviewed · {left:,} to go", done=done, left=remaining))
        self._bar.setRange(0, max(done + remaining, 1))
        self._bar.setValue(done)
        self.hit_rate.setText(describe_hit_rate(decisions))
        self.list.viewport().update()
        self._panel.setVisible(bool(queue and len(queue.suspects())))
        self._explain_emptiness(remaining, done)

    def _explain_emptiness(self, remaining: int, reviewed: int) -> None:
        review = self._review
        if remaining:
            title, text = _("None of these is left"), _("Choose other suspects from the list on the left.")
        elif review.checking:
            title = _("Looking for wrong labels…")
            text = _(
                "Suspects appear here as the photos are analysed. "
                "Meanwhile you can see and edit every label under Photos."
            )
        elif not review.complete:
            title = _("The labels haven't all been checked")
            text = _("You can see and edit them under Photos.")
        elif review.queue and review.queue.has_blanks:
            title, text = _("No label looks wrong"), _("Some are missing: fill them in under Blanks.")
        elif reviewed:
            title = _("Every suspect has been reviewed")
            text = _(
                "Export the corrected dataset, train on it, or check again: "
                "cleaner labels can bring more to light."
            )
        else:
            title, text = _("No label looks wrong"), _("You can still see and edit every label under Photos.")
        self.empty.set_message(title, text)
        finished = review.complete and not review.checking
        self.empty.icon.set_icon("check-circle" if finished else "magnifying-glass")
        self._check.setText(_("Check again") if review.complete else _("Check the labels"))
        self._check.setVisible(not (remaining or review.checking))
