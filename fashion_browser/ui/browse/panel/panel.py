"""The right-hand panel: the query photo, or else the selected one."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtGui import QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QSplitter, QStackedWidget

from fashion_browser.garments import LANDMARKS, PART_LANDMARKS
from fashion_browser.imaging.colours import Colour
from fashion_browser.ui import theme
from fashion_browser.ui.browse.dragging import IDS_FORMAT, dragged_ids
from fashion_browser.ui.browse.edits import Edits
from fashion_browser.ui.browse.found import NO_IDS
from fashion_browser.ui.browse.navigator import Navigator
from fashion_browser.ui.browse.panel.focus import FocusControls
from fashion_browser.ui.browse.panel.overlay_controls import OverlayControls
from fashion_browser.ui.browse.panel.palette import Palette
from fashion_browser.ui.browse.panel.tags import TagEditor
from fashion_browser.ui.browse.subject import Subject
from fashion_browser.ui.browse.subject_view import SubjectView
from fashion_browser.ui.context import AppContext, plain_sentence
from fashion_browser.ui.widgets import (
    ElidedLabel,
    EmptyState,
    Label,
    StatusLabel,
    button,
    column,
    container,
    counted,
    icon_button,
    row,
    scrolling,
)

_NO_GARMENT = "No garment found."
_UNSURE = "Not sure here. Drag a box round one garment."
_INVITATION = (
    "See its landmarks and tags, and the most similar garments. You can also paste one, or select one."
)


class PhotoPanel(QStackedWidget):
    def __init__(
        self, context: AppContext, navigator: Navigator, edits: Edits, open_photo: Callable[[], object]
    ) -> None:
        super().__init__()
        self._navigator = navigator
        self._selected = NO_IDS
        self.subject = Subject(context, self)
        self.title = ElidedLabel(role="section")
        self._close = icon_button("x", "Stop searching with this photo", self._stop_searching)
        self.view = SubjectView("Photo with its landmarks", self.subject)
        self.view.draws_boxes = self.view.clicks_parts = True
        self.overlay = OverlayControls(self.view)
        self.note = StatusLabel()
        self.focus = FocusControls(navigator, self.subject)
        self._tags_title = Label(role="section")
        self.colours = Palette()
        self.tags = TagEditor(context, navigator, edits, self._tags_title)

        header = container(row(self.title, None, self._close))
        header.setFixedHeight(self._close.sizeHint().height())
        upper = column(header, self.view, self.overlay, spacing=2)
        upper.setContentsMargins(14, 6, 14, 2)
        lower = column(self.note, self.focus, self.tags, self.colours, None, spacing=6)
        lower.setContentsMargins(14, 10, 14, 8)
        self.splitter = QSplitter(Qt.Orientation.Vertical, childrenCollapsible=False)
        self.splitter.addWidget(container(upper))
        self.splitter.addWidget(scrolling(container(lower)))
        self.splitter.setSizes([5600, 4400])
        self.addWidget(EmptyState("image", "Drop a photo", _INVITATION, button("Open a photo…", open_photo)))
        self.addWidget(self.splitter)
        theme.set_role(self, "panel")
        self.setMinimumWidth(280)
        self.setAcceptDrops(True)

        self.view.box_drawn.connect(self.focus.search_box)
        self.view.part_clicked.connect(self.focus.search_part)
        self.colours.picked.connect(self._search_colour)
        self.subject.changed.connect(self._follow)

    def follow(self, selected: np.ndarray, current: int | None) -> None:
        """Takes the grid's selection, which shows while no photo is the query."""
        place = self._navigator.place
        self._selected = selected if place.photo is None else NO_IDS
        self.subject.show(current if place.photo is None else place.photo, place.box)
        self._follow()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        event.setAccepted(event.mimeData().hasFormat(IDS_FORMAT))

    def dropEvent(self, event: QDropEvent) -> None:
        self._navigator.search_photo(int(dragged_ids(event.mimeData())[0]))

    def _stop_searching(self) -> None:
        self._navigator.visit(self._navigator.place.without_photo())

    def _follow(self) -> None:
        subject, place = self.subject, self._navigator.place
        picture, analysis = subject.picture, subject.analysis
        self.setCurrentIndex(subject.source is not None)
        if picture or subject.error:
            offline = picture and picture.record and picture.record.offline
            self.title.setText(f"{picture.name}{' (offline)' if offline else ''}" if picture else "")
        self._close.setVisible(place.photo is not None)
        self.view.set_stressed([LANDMARKS[index] for index in PART_LANDMARKS.get(place.part or "", ())])
        self.note.say(self._note(), "warning")
        if several := len(self._selected) > 1:
            self._tags_title.setText(f"Tags of {counted(len(self._selected), 'photo')}")
            self._tags_title.show()
            self.tags.show_tags(self._selected, None)
        else:
            # A box has tags of its own, which are not the photo's to edit.
            record = picture.record if picture and subject.box is None else None
            self._tags_title.setText("Tags" if analysis or subject.error else "Analysing…")
            self.tags.show_tags(np.array([record.id]) if record else NO_IDS, analysis if picture else None)
            self._tags_title.setVisible(bool(record) or not analysis or analysis.tagged)
        self.colours.show_colours(analysis.colours if analysis and analysis.garment and not several else ())

    def _note(self) -> str:
        analysis, error = self.subject.analysis, self.subject.error
        if error:
            return plain_sentence(error) or "This photo can't be analysed."
        if analysis and not analysis.garment:
            return _NO_GARMENT
        return _UNSURE if analysis and analysis.unsure and self.subject.box is None else ""

    def _search_colour(self, colour: Colour) -> None:
        self._navigator.visit(replace(self._navigator.place.without_search(), colour=colour))
