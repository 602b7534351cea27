"""What Browse's regions and views share. They know this object, and not each other."""

from functools import partial

import numpy as np
from PySide6.QtCore import QObject, QPoint, Signal
from PySide6.QtWidgets import QStackedLayout, QWidget

from fashion_browser.translation import _
from fashion_browser.ui.browse import navigation
from fashion_browser.ui.browse.actions import Choices, Commands, Edits, ExportBar
from fashion_browser.ui.browse.describe import SWATCH, title_text
from fashion_browser.ui.browse.labels import ModelLabels
from fashion_browser.ui.browse.open_photo import ViewedPhoto
from fashion_browser.ui.browse.state import NO_IDS, Facet, PhotoSource, piece_ref
from fashion_browser.ui.page import AppContext


class BrowseContext(QObject):
    refreshed = Signal()  # The library has changed. This is throttled during indexing.
    files_changed = Signal()  # The indexer should look at the disk again.
    uncovered = Signal()

    def __init__(self, context: AppContext, page: QWidget) -> None:
        super().__init__(page)
        self.context, self.page = context, page
        self.layers = QStackedLayout(page)
        self.navigator = navigation.Navigator(self)
        self.selection = navigation.PhotoSelection(self)
        self.overview = navigation.LiveOverview(context, self.navigator, self)
        self.photo = ViewedPhoto(context, self)  # The query, or else the selected photo.
        self.views = navigation.ViewRegistry()
        self.commands = Commands(page)
        self.edits = Edits(context, self.navigator, self.commands, page)
        self.exports = ExportBar(context)
        self.exports.running_changed.connect(self.commands.update)
        self.navigator.changed.connect(self._on_state_changed)
        self.selection.changed.connect(self._open_photo)
        self.photo.failed.connect(self._abandon_query)
        context.library_changed.connect(self.refreshed)
        self.refreshed.connect(self.overview.refresh)
        self.refreshed.connect(self.photo.refresh)
        for signal in (self.photo.changed, self.overview.changed, self.refreshed):
            signal.connect(self.commands.update)

    @property
    def view(self) -> navigation.ViewSpec:
        """The view that is showing."""
        return self.views.shown_at(self.navigator.state)

    @property
    def labels(self) -> ModelLabels:
        return ModelLabels(self.context.model)

    @property
    def title(self) -> str:
        analysis, state = self.photo.analysis, self.navigator.state
        kind = SWATCH if state.query(analysis).goes_by_print else state.query_kind(analysis)
        return title_text(state, self.overview.latest, kind)

    def find_similar(self) -> None:
        """Searches for the selected photo, or for the piece that matched in it."""
        if (photo := self.selection.current) is not None:
            whole_look = self.navigator.state.whole_look
            self.navigator.search_photo(photo, piece=self.selection.piece, whole_look=whole_look)

    def search_piece(self, photo: ViewedPhoto, index: int) -> None:
        if photo.source is not None and photo.whole:
            self.navigator.search_photo(photo.source, piece=piece_ref(photo.whole, index))

    def target_ids(self) -> np.ndarray | None:
        """Returns the photos that an edit applies to: the selection, or else a query in the library."""
        decoded = self.photo.decoded
        if len(self.selection.ids):
            return self.selection.ids
        return decoded.ids if decoded and decoded.record else None

    def target_pieces(self) -> navigation.Pieces:
        """Returns the piece that is meant in each of `target_ids`, if any."""
        piece = self.photo.piece_record
        return [piece] if piece and not len(self.selection.ids) else self.selection.pieces

    def target_photo(self) -> PhotoSource | None:
        return self.selection.current or self.navigator.state.photo

    def pop_up_filter_menu(self, facet: Facet, name: str, point: QPoint, more: Choices = ()) -> None:
        state = self.navigator.state
        wanted = state.requiring(facet, name)
        states = {_("Show only these"): wanted, _("Leave these out"): wanted.inverted(facet, name)}
        choices = [(text, partial(self.navigator.visit, to)) for text, to in states.items() if to != state]
        self.commands.tag = name if facet == "tags" else None
        self.commands.pop_up("tag", point, [*choices, *more])

    def cover(self, widget: QWidget) -> None:
        """Shows a widget over the whole page, until `uncover` is called or the state changes."""
        self.uncover()
        self.layers.setCurrentIndex(self.layers.addWidget(widget))

    def uncover(self) -> None:
        if cover := self.layers.widget(1):
            self.layers.removeWidget(cover)
            self.uncovered.emit()

    def _on_state_changed(self) -> None:
        self.uncover()
        self.selection.set(NO_IDS)
        self._open_photo()

    def _open_photo(self) -> None:
        state = self.navigator.state
        if state.photo is None:
            self.photo.show(self.selection.current, self.selection.piece)
        else:
            self.photo.show_query(state)

    def _abandon_query(self, error: Exception) -> None:
        if self.navigator.state.photo is not None:
            self.navigator.abandon_photo()
            self.context.report(error)
