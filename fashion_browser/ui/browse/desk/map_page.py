"""The map of whatever Browse is showing."""

from typing import Any

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QStackedLayout

from fashion_browser.desk.canvas.pictures import piece_ref
from fashion_browser.desk.map.archive_map import ArchiveMap, ColourBy, forget_layout, map_of
from fashion_browser.desk.map.colouring import Colouring
from fashion_browser.desk.pieces import shown_of
from fashion_browser.library.query import Filters
from fashion_browser.translation import N_, _
from fashion_browser.ui.browse.browse import Browse
from fashion_browser.ui.browse.shared.views import MiddleView
from fashion_browser.ui.browse.state.place import GRID, Place
from fashion_browser.ui.canvas.images import ShownSource
from fashion_browser.ui.context import sentence_for
from fashion_browser.ui.controls.progress_strip import ProgressStrip
from fashion_browser.ui.map.view import MapView
from fashion_browser.ui.tasks import Task
from fashion_browser.ui.widgets import (
    ElidedLabel,
    EmptyState,
    Label,
    button,
    choice_box,
    choose,
    column,
    icon_button,
    row,
)

_COLOURINGS: dict[ColourBy, str] = {
    "category": N_("Category"),
    "colour": N_("Colour"),
    "folder": N_("Folder"),
    "season": N_("Season"),
}


class MapPage(MiddleView):
    def __init__(self, browse: Browse) -> None:
        super().__init__()
        self._browse, self._library = browse, browse.context.library
        self._mapper, self._painter = browse.context.worker(self), browse.context.worker(self)
        self._filters: Filters | None = None
        self._stale = False
        self.map: ArchiveMap | None = None
        self.view, self._empty = MapView(), EmptyState("map-trifold", "")
        self.colour_by = choice_box(_("Colour by"), {by: _(title) for by, title in _COLOURINGS.items()})
        self.lasso = button(_("Lasso"), self._toggle_lasso, "quiet", "selection")
        self.lasso.setCheckable(True)
        self.progress = ProgressStrip()
        self.progress.setContentsMargins(14, 4, 14, 4)
        hint = ElidedLabel(_("Scroll to zoom. Shift+drag lassoes."), "muted")
        fit = icon_button("corners-out", _("Fit in the window"), self.view.fit)
        tools = row(Label(_("Colour by"), "muted"), self.colour_by, self.lasso, hint, None, fit)
        tools.setContentsMargins(14, 2, 14, 2)
        self._middle = QStackedLayout()
        self._middle.addWidget(self.view)
        self._middle.addWidget(self._empty)
        self.setLayout(column(tools, self.progress, self._middle, spacing=0))
        self.setFocusProxy(self.view)
        self.colour_by.currentIndexChanged.connect(self._colour)
        self.progress.cancelled.connect(self._mapper.cancel)
        self.progress.cancelled.connect(lambda: browse.navigator.go(view=GRID))
        self.view.lassoed.connect(self._select)
        self.view.activated.connect(self._search)

    def show_place(self, place: Place) -> None:
        self.view.set_selected(np.zeros(0, int))
        self._lay_out(place.filters)

    def refresh(self) -> None:
        """A layout in hand is finished first, or none would be while photos keep arriving."""
        self._stale = self._mapper.working
        if self._filters is not None and not self._stale:
            self._lay_out(self._filters)

    def arrange_again(self) -> None:
        self._mapper.queue(lambda _task: forget_layout(self._library))
        self._filters = None
        self._lay_out(self._browse.navigator.place.filters)

    def save_state(self) -> dict[str, Any]:
        return {"colour_by": self.colour_by.currentData()}

    def restore_state(self, state: dict[str, Any]) -> None:
        choose(self.colour_by, by if (by := state.get("colour_by")) in _COLOURINGS else None)

    def shut_down(self) -> None:
        self.view.shut_down()

    def _lay_out(self, filters: Filters) -> None:
        same, by = filters == self._filters and self.progress.isHidden(), self.colour_by.currentData()
        self._filters, self._stale = filters, False
        if not same:
            self.progress.start(_("Laying out the map"))

        def work(task: Task) -> tuple[ArchiveMap, Colouring]:
            found = map_of(self._library, filters, task.progress)
            return found, found.colouring(by)

        self._mapper.latest(
            work,
            lambda found: self._show(*found, keep_view=same),
            failed=self._fail,
            progress=self.progress.advance,
        )

    def _show(self, found: ArchiveMap, colouring: Colouring, keep_view: bool) -> None:
        self.progress.finish()
        self._painter.cancel()
        before, self.map, table = self.map, found, found.table
        keep_view = keep_view and bool(before and len(before.table))
        selected = before.table.keys[self.view.selected] if before and keep_view else np.zeros(0)
        source = ShownSource(
            self._library, len(table), lambda row: shown_of(table, np.array([row]))[0], table.keys
        )
        self.view.set_points(found.places, source, keep_view=keep_view)
        self.view.set_groups(*colouring)
        self.view.set_regions(found.regions)
        self.view.set_selected(np.flatnonzero(np.isin(table.keys, selected)))
        self._empty.set_message(_("Nothing to map yet"), _("Photos appear here once they are analysed."))
        self._middle.setCurrentWidget(self.view if len(table) else self._empty)
        if self._stale:
            self._lay_out(self._browse.navigator.place.filters)

    def _fail(self, error: Exception) -> None:
        self.progress.finish()
        self._empty.set_message(_("The map can't be shown"), sentence_for(error))
        self._middle.setCurrentWidget(self._empty)

    def _colour(self) -> None:
        if found := self.map:
            by = self.colour_by.currentData()
            self._painter.latest(
                lambda _task: found.colouring(by), lambda colouring: self.view.set_groups(*colouring)
            )

    def _toggle_lasso(self) -> None:
        self.view.lassoing = self.lasso.isChecked()
        self.view.setCursor(Qt.CursorShape.CrossCursor if self.view.lassoing else Qt.CursorShape.ArrowCursor)

    def _select(self, rows: np.ndarray) -> None:
        assert self.map
        table = self.map.table
        photos, first = np.unique(table.photos[rows], return_index=True)
        self._painter.queue(
            lambda _task: table.records(rows[first]),
            lambda pieces: None if self.isHidden() else self._browse.selection.set(photos, pieces=pieces),
        )

    def _search(self, row: int) -> None:
        assert self.map
        table = self.map.table
        self._painter.queue(
            lambda _task: table.records(np.array([row]))[0],
            lambda piece: self._browse.navigator.search_photo(int(table.photos[row]), piece=piece_ref(piece)),
        )
