"""The base classes of an open dataset's tabs."""

import numpy as np
from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeyEvent, QShowEvent
from PySide6.QtWidgets import QLayout, QWidget

from fashion_browser.curation.audit.findings import Finding
from fashion_browser.translation import _
from fashion_browser.ui.grid.view import ThumbnailGrid
from fashion_browser.ui.review.detail import DetailView
from fashion_browser.ui.review.sources import RowSource
from fashion_browser.ui.review.state import OpenReview
from fashion_browser.ui.widgets import (
    EmptyState,
    TextLabel,
    button,
    column,
    container,
    icon_button,
    row,
    stack,
)


class Tab(QWidget):
    """A tab of the workbench. Subclasses override what they need."""

    rows_chosen = Signal(object)  # A RowFilter, for the Photos tab.
    photo_requested = Signal(int)  # A row, to open there.

    def __init__(self, review: OpenReview) -> None:
        super().__init__()
        self._review, self._worker = review, review.context.worker(self)
        for signal in (review.edited, review.audited):
            signal.connect(self._refresh_if_shown)

    @property
    def shown_detail(self) -> DetailView | None:
        return None

    def refresh(self) -> None:
        """Updates the tab. It is called when the tab is shown, and then after each edit and audit."""

    def take_keyboard(self) -> None:
        pass

    def shut_down(self) -> None:
        pass

    def showEvent(self, event: QShowEvent) -> None:
        self.refresh()

    def _refresh_if_shown(self) -> None:
        if self.isVisible():
            self.refresh()


class GridTab(Tab):
    """A tab that is a grid, whose tiles open one at a time."""

    def __init__(self, review: OpenReview, grid: ThumbnailGrid) -> None:
        super().__init__(review)
        self.source = RowSource(review.session, np.zeros(0, np.intp))
        self.grid, self.detail, self.nothing = grid, DetailView(review), EmptyState("image", "")
        self._position, self._listing = TextLabel(role="muted"), column(self.grid, self.nothing, spacing=0)
        self._stack = stack(container(self._listing), self.detail)
        self.setLayout(column(self._stack))
        back = button(_("Back to the grid"), self.show_grid, "quiet", "arrow-left")
        previous = icon_button("caret-left", _("Previous photo"), lambda: self.step(-1))
        following = icon_button("caret-right", _("Next photo"), lambda: self.step(1))
        self.detail.add_above(row(back, None, self._position, previous, following, spacing=4))
        self.nothing.hide()
        for signal in (grid.activated, grid.preview_requested):
            signal.connect(self.open_tile)
        self.detail.decided.connect(self._move_on)
        self.detail.stepped.connect(self.step)
        self.detail.photo_requested.connect(self.photo_requested)
        self.detail.rows_chosen.connect(self.rows_chosen)

    @property
    def rows(self) -> np.ndarray:
        return self.source.rows

    @property
    def shown_detail(self) -> DetailView | None:
        return self.detail if self._stack.currentIndex() else None

    def finding_at(self, position: int) -> Finding | None:
        raise NotImplementedError

    def add_tools(self, *lines: QLayout) -> None:
        self._listing.insertLayout(0, column(*lines, spacing=6, margin=(12, 8, 12, 4)))

    def set_source(self, source: RowSource, *, keep_place: bool = False) -> None:
        self.source = source
        self.grid.set_source(source, keep_place=keep_place)
        self.grid.setVisible(len(source) > 0)
        self.nothing.setVisible(not len(source))

    def take_keyboard(self) -> None:
        if self.shown_detail:
            self.detail.take_keyboard()
        else:
            self.grid.setFocus()

    def show_grid(self) -> None:
        self._stack.setCurrentIndex(0)
        self.take_keyboard()
        self.refresh()

    def open_tile(self, position: int) -> None:
        self.grid.select([position])
        self._position.setText(_("{place:,} of {count:,}").format(place=position + 1, count=len(self.rows)))
        around = [*self.rows[position + 1 : position + 3], *self.rows[max(position - 1, 0) : position]]
        finding = self.finding_at(position)
        self._open(finding.row if finding else int(self.rows[position]), finding, around)

    def open_unlisted(self, row: int, finding: Finding | None) -> None:
        self._position.clear()
        self._open(row, finding, [])

    def step(self, by: int) -> None:
        position = 0 if self.grid.current is None else self.grid.current + by
        if self.shown_detail and 0 <= position < len(self.rows):
            self.open_tile(position)

    def shut_down(self) -> None:
        self.grid.shut_down()
        self.detail.shut_down()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Escape, Qt.Key.Key_Space) and self.shown_detail:
            self.show_grid()
        else:
            event.ignore()

    def _open(self, row: int, finding: Finding | None, around: list[int]) -> None:
        self.detail.show_photo(row, finding, around)
        self._stack.setCurrentIndex(1)
        self.take_keyboard()

    def _move_on(self) -> None:
        if self.grid.current == len(self.rows) - 1:
            self.show_grid()
        self.step(1)
