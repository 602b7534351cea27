"""The right-hand panel: the query photo, or else the selected one."""

from collections.abc import Callable
from dataclasses import replace
from typing import cast

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction, QDragEnterEvent, QDropEvent, QKeyEvent
from PySide6.QtWidgets import QSplitter, QStackedWidget

from fashion_browser.garments import LANDMARKS, PART_LANDMARKS
from fashion_browser.imaging.colours import Colour
from fashion_browser.translation import _
from fashion_browser.ui import theme
from fashion_browser.ui.browse.browse import Browse
from fashion_browser.ui.browse.panel.focus import FocusControls
from fashion_browser.ui.browse.panel.kept_aside import KeptAsideBanner
from fashion_browser.ui.browse.panel.note_field import NoteField
from fashion_browser.ui.browse.panel.overlay_controls import OverlayControls
from fashion_browser.ui.browse.panel.palette import Palette
from fashion_browser.ui.browse.panel.piece_chips import PieceChips
from fashion_browser.ui.browse.panel.piece_editor import PieceEditor
from fashion_browser.ui.browse.panel.tags import TagEditor
from fashion_browser.ui.browse.shared.open_photo_view import OpenPhotoView
from fashion_browser.ui.browse.shared.stars import Stars
from fashion_browser.ui.browse.state.found import NO_IDS
from fashion_browser.ui.browse.state.pieces import main_garment
from fashion_browser.ui.browse.state.tag_list import tags_title
from fashion_browser.ui.browse.transfer.mime import IDS_FORMAT
from fashion_browser.ui.context import plain_sentence
from fashion_browser.ui.widgets import (
    ElidedLabel,
    EmptyState,
    Label,
    StatusLabel,
    action_button,
    button,
    column,
    container,
    icon_button,
    plain_tooltip,
    row,
    scrolling,
)


class PhotoPanel(QStackedWidget):
    def __init__(self, browse: Browse, open_photo: Callable[[], object]) -> None:
        super().__init__()
        self._browse, self._navigator, self.photo = browse, browse.navigator, browse.photo
        self.title = ElidedLabel(role="section")
        self._close = icon_button("x", _("Stop searching with this photo"), self._stop_searching)
        self.view = OpenPhotoView(_("Photo with its pieces and landmarks"), self.photo)
        self.view.draws_boxes = self.view.clicks_parts = True
        self.overlay = OverlayControls(self.view)
        self.note = StatusLabel()
        self.editor = PieceEditor(browse, self.view)
        self.pieces = PieceChips(browse, self.view, self.editor)
        self.focus = FocusControls(browse)
        self._tags_title = Label(role="section")
        self.colours = Palette()
        self.stars, self.note_field = Stars(browse.context, browse.edits), NoteField(browse)
        self.tags = TagEditor(browse, self._tags_title)

        self.keep = action_button(cast(QAction, browse.commands.entries("panel")[0]))
        self.keep.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        self.address, self.kept_aside = ElidedLabel(role="caption"), KeptAsideBanner(browse)

        header = container(row(self.title, None, self.stars, self.keep, self._close))
        header.setFixedHeight(self._close.sizeHint().height())
        upper = column(header, self.view, 4, self.pieces, spacing=2)
        upper.setContentsMargins(14, 6, 14, 8)
        lower = column(
            self.note,
            self.kept_aside,
            self.focus,
            self.tags,
            self.colours,
            self.note_field,
            self.address,
            self.overlay,
            None,
            spacing=6,
        )
        lower.setContentsMargins(14, 10, 14, 8)
        self.splitter = QSplitter(Qt.Orientation.Vertical, childrenCollapsible=False)
        self.splitter.addWidget(container(upper))
        self.splitter.addWidget(scrolling(container(lower)))
        self.splitter.setSizes([6300, 3700])
        invitation = _(
            "See its pieces and tags, and the most similar ones. You can also paste one, or select one."
        )
        self.addWidget(
            EmptyState("image", _("Drop a photo"), invitation, button(_("Open a photo…"), open_photo))
        )
        self.addWidget(self.splitter)
        theme.set_role(self, "panel")
        self.setMinimumWidth(280)
        self.setAcceptDrops(True)

        self.editor.prompt_changed.connect(self._say)
        self.view.part_clicked.connect(self.focus.search_part)
        self.colours.picked.connect(self._search_colour)
        self.photo.changed.connect(self._follow)
        browse.commands.add("view/panel", self.overlay.menu.menuAction())

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        event.setAccepted(event.mimeData().hasFormat(IDS_FORMAT))

    def dropEvent(self, event: QDropEvent) -> None:
        self._browse.find_similar()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape and self.editor.prompt:
            self.editor.cancel()
        else:
            event.ignore()

    def _stop_searching(self) -> None:
        self._navigator.visit(self._navigator.place.without_photo())

    def _follow(self) -> None:
        photo, place = self.photo, self._navigator.place
        decoded, analysis = photo.decoded, photo.shown
        record = decoded.record if decoded else None
        self.setCurrentIndex(photo.source is not None)
        if decoded or photo.error:
            title = _("{name} (offline)") if record and record.offline else "{name}"
            self.title.setText(title.format(name=decoded.name if decoded else ""))
        self.keep.setVisible(decoded is not None and record is None)
        self.address.setText(decoded.address if decoded else "")
        self.address.setToolTip(plain_tooltip(self.address.text()))
        self.address.setVisible(bool(self.address.text()))
        self._close.setVisible(place.photo is not None)
        self.view.set_stressed([LANDMARKS[index] for index in PART_LANDMARKS.get(place.part or "", ())])
        self._say()
        selected = self._browse.selection.ids if place.photo is None else NO_IDS
        several = len(selected) > 1
        self.stars.show_photos(selected if several else decoded.ids if decoded else NO_IDS)
        self.note_field.show_photo(record.id if record and not several else None)
        if several:
            self._tags_title.setText(tags_title(len(selected)))
            self._tags_title.show()
            self.tags.show_tags(selected, None)
        else:
            # A box has tags of its own, which are not the photo's to edit.
            ids = decoded.ids if decoded and photo.box is None else NO_IDS
            self._tags_title.setText(_("Tags") if analysis or photo.error else _("Analysing…"))
            main = photo.whole and photo.chosen == (main_garment(photo.whole) or 0)
            self.tags.show_tags(
                ids,
                analysis if decoded else None,
                "photo" if photo.chosen is None else "main" if main else "other",
            )
            self._tags_title.setVisible(len(ids) > 0 or not analysis or analysis.tagged)
        self.overlay.setVisible(bool(analysis and analysis.garment))
        self.colours.show_colours(
            analysis.colours if analysis and (analysis.garment or photo.piece) and not several else ()
        )

    def _say(self) -> None:
        self.note.say(self.editor.prompt or self._note(), "section" if self.editor.prompt else "warning")

    def _note(self) -> str:
        analysis, error = self.photo.analysis, self.photo.error
        if error:
            return plain_sentence(error) or _("This photo can't be analysed.")
        if analysis and analysis.pieces:
            return ""
        if analysis and not analysis.garment:
            return _("No garment found.")
        unsure = analysis and analysis.unsure and self.photo.box is None
        return _("Not sure here. Drag a box round one garment.") if unsure else ""

    def _search_colour(self, colour: Colour) -> None:
        self._navigator.visit(replace(self._navigator.place.without_search(), colour=colour))
