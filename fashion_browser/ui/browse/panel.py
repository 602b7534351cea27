"""The right-hand panel: the query photo, or else the selected one, with its pieces and ways to search."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from PySide6 import QtGui, QtWidgets
from PySide6.QtCore import QObject, QPoint, QRectF, QSignalBlocker, QSize, Qt, QTimer, Signal
from PySide6.QtGui import QAction, QColor, QPen
from PySide6.QtWidgets import QMenu, QWidget

from fashion_browser.garments import LANDMARKS, PART_LANDMARKS, PARTS, Box
from fashion_browser.imaging.colours import Colour
from fashion_browser.imaging.overlay import PART_COLOURS
from fashion_browser.inference.analysis import Analysis, Piece
from fashion_browser.inference.spaces import EVEN_COLOUR_WEIGHT
from fashion_browser.library.records import PieceRef
from fashion_browser.translation import N_, _
from fashion_browser.ui import theme, widgets
from fashion_browser.ui.browse.context import BrowseContext
from fashion_browser.ui.browse.describe import tags_title
from fashion_browser.ui.browse.drag_drop import IDS_FORMAT, PhotoReceiver
from fashion_browser.ui.browse.kept_aside import KeptAsideBanner
from fashion_browser.ui.browse.labels import KINDS_IN_ORDER, piece_names
from fashion_browser.ui.browse.photo_views import AnalysedPhotoView
from fashion_browser.ui.browse.state import (
    NO_IDS,
    PhotoSource,
    piece_index,
    piece_refs,
    piece_with_part,
    relative_box,
)
from fashion_browser.ui.browse.tags import NoteField, StarRating, TagEditor
from fashion_browser.ui.menus import context_menu
from fashion_browser.ui.painting import smooth_painter
from fashion_browser.ui.tasks import plain_sentence
from fashion_browser.ui.widgets import Chip, FlowLayout, TextLabel, button, column, container, row
from fashion_browser.wording import colour_text, label_text, label_title, percent

_LONGEST_CAPTION = 200


class PhotoPanel(QtWidgets.QStackedWidget):
    def __init__(self, browse: BrowseContext, receiver: PhotoReceiver) -> None:
        super().__init__()
        self._browse = browse
        self.photo = browse.viewed
        self.title = widgets.ElidedLabel(role="section")
        self._close = widgets.icon_button("x", _("Stop searching with this photo"), self._stop_searching)
        self.view = AnalysedPhotoView(_("Photo with its pieces and landmarks"), self.photo)
        self.view.draws_boxes = self.view.clicks_parts = True
        self.overlay = OverlayControls(self.view)
        self.status = widgets.StatusLabel()
        self.editor = PieceEditor(browse, self.view)
        self.pieces = PieceChips(browse, self.view, self.editor)
        self.focus = FocusControls(browse)
        self._tags_title = widgets.StatusLabel()
        self.colours = Palette(self._search_colour)
        self.stars, self.note_field = StarRating(browse), NoteField(browse)
        self.caption = TextLabel(role="muted", wrap=True)
        self.tags = TagEditor(browse)

        self.keep = widgets.action_button(receiver.keep_action, with_text=True)
        self.address, self.kept_aside = widgets.ElidedLabel(role="caption"), KeptAsideBanner(browse)

        header = container(row(self.title, None, self.stars, self.keep, self._close))
        header.setFixedHeight(self._close.sizeHint().height())
        upper = column(header, self.view, 4, self.pieces, spacing=2, margin=(14, 6, 14, 8))
        description = (self.status, self.kept_aside, self._tags_title, self.tags, self.colours)
        details = (self.focus, self.caption, self.note_field, self.address, self.overlay)
        lower = column(*description, *details, None, spacing=6, margin=(14, 6, 14, 8))
        self.splitter = QtWidgets.QSplitter(Qt.Orientation.Vertical, childrenCollapsible=False)
        self.splitter.addWidget(container(upper))
        self.splitter.addWidget(widgets.scrolling(container(lower)))
        self.splitter.setSizes([5300, 4700])
        hint = _("See its pieces and tags, and the most similar ones. You can also paste one, or select one.")
        opener = button(_("Open a photo…"), receiver.choose_photo)
        self.addWidget(widgets.EmptyState("image", _("Drop a photo"), hint, opener))
        self.addWidget(self.splitter)
        theme.set_role(self, "panel")
        self.setMinimumWidth(280)
        self.setAcceptDrops(True)

        self.editor.prompt_changed.connect(self._show_status)
        self.view.part_clicked.connect(self.focus.search_part)
        self.photo.changed.connect(self._sync)
        browse.commands.add("view/panel", self.overlay.menu.menuAction())

    def dragEnterEvent(self, event: QtGui.QDragEnterEvent) -> None:
        event.setAccepted(event.mimeData().hasFormat(IDS_FORMAT))

    def dropEvent(self, event: QtGui.QDropEvent) -> None:
        self._browse.find_similar()

    def keyPressEvent(self, event: QtGui.QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape and self.editor.prompt:
            self.editor.cancel()
        else:
            event.ignore()

    def _stop_searching(self) -> None:
        self._browse.navigator.visit(self._browse.state.without_photo())

    def _search_colour(self, colour: Colour) -> None:
        self._browse.navigator.visit(self._browse.state.without_search().with_changes(colour=colour))

    def _sync(self) -> None:
        photo, state, selection = self.photo, self._browse.state, self._browse.selection
        decoded, record = photo.decoded, photo.record
        self.setCurrentIndex(photo.source is not None)
        if decoded or photo.error:
            title = _("{name} (offline)") if record and record.offline else "{name}"
            self.title.setText(title.format(name=decoded.name if decoded else ""))
        self.keep.setVisible(decoded is not None and record is None)
        address = decoded.web_address if decoded else ""
        _show_text(self.address, address, address)
        self._close.setVisible(state.photo is not None)
        self.view.set_stressed([LANDMARKS[index] for index in PART_LANDMARKS.get(state.part or "", ())])
        self._show_status()
        several = state.photo is None and len(selection.ids) > 1
        caption = record.caption if record and not several else ""
        _show_text(self.caption, widgets.shortened(caption, _LONGEST_CAPTION), caption)
        self.note_field.show_photo(record.id if record and not several else None)
        if several:
            self.stars.show_photos(selection.ids)
            self._tags_title.say(tags_title(len(selection.ids)), "section")
            self.tags.show_selection(selection.ids, selection.pieces)
        else:
            self.stars.show_photos(decoded.ids if decoded else NO_IDS)
            self._tags_title.say("" if photo.shown_analysis or photo.error else _("Analysing…"))
            self.tags.show_photo(photo)
        self.overlay.setVisible(bool(photo.shown_analysis and photo.shown_analysis.garment))
        self.colours.show_colours(() if several else self._colours())

    def _colours(self) -> Sequence[Colour]:
        """Returns the colours of the piece whose tags show, or else of a box, a garment or a swatch."""
        photo, analysis = self.photo, self.photo.shown_analysis
        if photo.described_index is not None:
            return photo.pieces[photo.described_index].analysis.colours
        is_piece = photo.analysis and photo.analysis.pieces
        return analysis.colours if analysis and (analysis.garment or analysis.swatch or is_piece) else ()

    def _show_status(self) -> None:
        analysis, error = self.photo.analysis, self.photo.error
        text = ""
        if self.editor.prompt:
            text = self.editor.prompt
        elif error:
            text = plain_sentence(error) or _("This photo can't be analysed.")
        elif analysis and not analysis.pieces:
            if not analysis.garment:
                text = _("This is a swatch.") if analysis.swatch else _("No garment found.")
            elif analysis.unsure and self.photo.box is None:
                text = _("Not sure here. Drag a box round one garment.")
        is_calm = self.editor.prompt or (analysis and analysis.swatch)
        self.status.say(text, "section" if is_calm else "warning")


def _show_text(label: TextLabel, text: str, tooltip: str) -> None:
    label.setText(text)
    label.setToolTip(widgets.plain_tooltip(tooltip))
    label.setVisible(bool(text))


class PieceEditor(QObject):
    """Adds, renames, redraws and removes pieces. A box drawn for any other reason starts a search."""

    prompt_changed = Signal()

    def __init__(self, browse: BrowseContext, view: AnalysedPhotoView) -> None:
        super().__init__(view)
        self._browse, self._view, self._photo = browse, view, browse.viewed
        self._corrections = browse.library.corrections
        self._on_next_box: Callable[[Box], None] | None = None
        self._source: PhotoSource | None = None  # Another photo cancels the prompt.
        self.prompt = ""  # What it asks the user to draw, if anything.
        self.menu = browse.commands.submenu(self._photo_id, _("Correct the pieces"), "pencil-simple")
        self.menu.aboutToShow.connect(self._fill_menu)
        browse.commands.add("edit/pieces", self.menu.menuAction())
        view.box_drawn.connect(self._on_box_drawn)
        browse.viewed.changed.connect(self._sync)

    def pop_up(self, index: int, point: QPoint) -> None:
        if (photo := self._photo_id()) and (piece := self._photo.piece_ref(index)):
            menu = context_menu(self._view)
            self._add_edits(menu, photo, piece)
            menu.popup(point)

    def cancel(self) -> None:
        self._on_next_box, self.prompt = None, ""
        self.prompt_changed.emit()

    def _photo_id(self) -> int | None:
        """Returns the photo's id, if its pieces can be corrected."""
        photo, finds_pieces = self._photo, self._browse.app.model.finds_pieces
        return photo.record.id if photo.record and photo.whole_analysis and finds_pieces else None

    def _fill_menu(self) -> None:
        self.menu.clear()
        for old in self.menu.findChildren(QMenu):
            old.deleteLater()
        photo, analysis = self._photo_id(), self._photo.whole_analysis
        if not (photo and analysis):
            return
        kinds = self.menu.addMenu(_("Add the box as a piece") if self._photo.box else _("Add a piece"))
        for kind in KINDS_IN_ORDER:
            kinds.addAction(label_title(kind), partial(self._add, photo, analysis, kind))
        self.menu.addSeparator()
        for name, piece in zip(piece_names(analysis.pieces), piece_refs(analysis), strict=True):
            self._add_edits(self.menu.addMenu(name), photo, piece)
        self.menu.addSeparator()
        reset = partial(self._corrections.reset, [photo])
        message = _("Restored the pieces that the model found.")
        self.menu.addAction(_("Restore the found pieces"), partial(self._browse.edits.apply, reset, message))

    def _add_edits(self, menu: QMenu, photo: int, piece: PieceRef) -> None:
        def rename(kind: str) -> None:
            text = _("Changed “{old}” to “{new}”.", old=label_text(piece.kind), new=label_text(kind))
            change = partial(self._corrections.rename, photo, piece, kind)
            self._apply(change, text, piece, piece._replace(kind=kind))

        def redraw(box: Box) -> None:
            change = partial(self._corrections.rebox, photo, piece, box)
            self._apply(change, _("Redrew the piece."), piece, piece._replace(box=box))

        kinds = menu.addMenu(_("Rename"))
        for kind in KINDS_IN_ORDER:
            kinds.addAction(label_title(kind), partial(rename, kind)).setEnabled(kind != piece.kind)
        menu.addAction(_("Redraw its box"), partial(self._ask_for_box, piece.kind, redraw))
        remove = partial(self._corrections.remove, photo, piece)
        menu.addAction(_("Remove"), partial(self._apply, remove, _("Removed the piece."), piece, None))

    def _add(self, photo: int, analysis: Analysis, kind: str) -> None:
        def add(box: Box) -> None:
            piece = PieceRef(kind, box)
            self._browse.edits.apply(partial(self._corrections.add, photo, piece), _("Added the piece."))
            if self._browse.state.photo is not None:
                self._browse.navigator.adjust(piece=piece, box=None, whole_look=False, part=None)

        if self._photo.box:
            add(relative_box(self._photo.box, analysis))
        else:
            self._ask_for_box(kind, add)

    def _apply(self, change: Callable[[], None], message: str, old: PieceRef, new: PieceRef | None) -> None:
        """Saves a correction. A search for the old piece carries on with the new one."""
        self._browse.edits.apply(change, message)
        analysis, chosen = self._photo.whole_analysis, self._photo.chosen_index
        searched = self._browse.state.photo is not None and chosen is not None
        if searched and analysis and piece_index(analysis, old) == chosen:
            self._browse.navigator.adjust(piece=new, part=None)

    def _ask_for_box(self, kind: str, take: Callable[[Box], None]) -> None:
        self._on_next_box = take
        self.prompt = _("Drag a box round the {kind}, or press Esc.", kind=label_text(kind))
        self.prompt_changed.emit()
        self._view.setFocus(Qt.FocusReason.MouseFocusReason)

    def _on_box_drawn(self, box: Box) -> None:
        take, photo = self._on_next_box, self._photo
        self.cancel()
        if take and photo.whole_analysis:
            take(relative_box(box, photo.whole_analysis))
        elif photo.source is not None:
            self._browse.navigator.search_photo(photo.source, box=box)

    def _sync(self) -> None:
        if self._photo.source != self._source:
            self._source = self._photo.source
            self.cancel()


class PieceChips(QWidget):
    """A chip for each piece and for the whole look. A click on a chip or on its piece searches for it."""

    def __init__(self, browse: BrowseContext, view: AnalysedPhotoView, editor: PieceEditor) -> None:
        super().__init__()
        self._navigator, self._photo = browse.navigator, browse.viewed
        self._view, self._editor = view, editor
        self._search_piece = partial(browse.search_piece, browse.viewed)
        self._pieces: tuple[Piece, ...] = ()
        self.chips: list[Chip] = []
        self.whole = Chip(_("Whole look"), self._search_whole, hint=_("Find outfits like the whole photo"))
        self.box = Chip(_("Box"), self._drop_box, icon="selection", strong=True, remove=self._drop_box)
        self.edit = widgets.action_button(editor.menu.menuAction())
        self._flow = FlowLayout(self.box, self.whole, spacing=4)
        line = row(self._flow, self.edit, spacing=2, grow=self._flow)
        line.setAlignment(self.edit, Qt.AlignmentFlag.AlignTop)
        self.setLayout(line)
        view.piece_clicked.connect(self._search_piece)
        view.piece_hovered.connect(self._highlight_chip)
        view.piece_menu_requested.connect(editor.pop_up)
        browse.commands.updated.connect(self._sync)
        when, photo = browse.commands.when, browse.viewed
        browse.commands.add(
            "search/focus",
            when(lambda: photo.source is not None, _("The whole look"), self._search_whole, "Alt+0"),
            when(lambda: photo.pieces, _("The next piece"), partial(self._step, 1), "Alt+Down"),
            when(lambda: photo.pieces, _("The previous piece"), partial(self._step, -1), "Alt+Up"),
        )

    def _search_whole(self) -> None:
        if self._photo.source is not None:
            self._navigator.search_photo(self._photo.source, whole_look=True)

    def _drop_box(self) -> None:
        self._navigator.visit_with(box=None, part=None)

    def _step(self, by: int) -> None:
        chosen = self._photo.chosen_index
        index = min(by, 0) if chosen is None else chosen + by  # With none chosen, the first or the last.
        self._search_piece(index % len(self._photo.pieces))

    def _highlight_chip(self, hovered: int | None) -> None:
        for index, chip in enumerate(self.chips):
            chip.lit = index == hovered
            chip.update()

    def _chip(self, index: int, name: str) -> Chip:
        colours = self._pieces[index].analysis.colours
        swatch, hint = colours[0].hex if colours else None, _("Find pieces like this one")
        chip = Chip(name, partial(self._search_piece, index), swatch=swatch, hint=hint)
        chip.pointed_at.connect(lambda on: self._highlight_piece(index if on else None))
        chip.menu_requested.connect(partial(self._editor.pop_up, index))
        return chip

    def _highlight_piece(self, index: int | None) -> None:
        self._view.set_hovered_piece(index if self._view.pieces is self._pieces else None)

    def _sync(self) -> None:
        photo, state = self._photo, self._navigator.state
        if photo.pieces is not self._pieces:
            self._pieces = photo.pieces
            widgets.discard(*self.chips)
            self.chips = [self._chip(index, name) for index, name in enumerate(piece_names(photo.pieces))]
            self._flow.removeWidget(self.whole)
            for chip in (*self.chips, self.whole):
                self._flow.addWidget(chip)
        for index, chip in enumerate(self.chips):
            chip.strong = index == photo.chosen_index
        as_a_whole = state.whole_look or bool(photo.whole_analysis and not photo.pieces and not state.box)
        by_print = state.query(photo.whole_analysis).goes_by_print
        self.whole.strong = state.photo is not None and as_a_whole and not by_print
        self.box.setVisible(photo.box is not None)
        self.edit.setVisible(self.edit.isEnabled())
        self.update()


_PART_TITLES = {
    "collar": N_("The collar"),
    "sleeve": N_("The sleeve"),
    "waistline": N_("The waistline"),
    "hem": N_("The hem"),
}
_SETTLE_MILLISECONDS = 60


class FocusControls(QWidget):
    """Narrows a search to a garment's part or print, or weighs its cut against its colour."""

    def __init__(self, browse: BrowseContext) -> None:
        super().__init__()
        self._navigator, self._photo, self._app = browse.navigator, browse.viewed, browse.app
        commands = browse.commands
        self.chips: dict[str, Chip] = {}
        for number, part in enumerate(PARTS, 1):
            search, hint = partial(self.search_part, part), _("Find garments in which this part is alike")
            self.chips[part] = Chip(label_title(part), search, swatch=PART_COLOURS[part], hint=hint)
            applies, title = partial(self._has_part, part), _(_PART_TITLES[part])
            commands.add("search/parts", commands.when(applies, title, search, f"Alt+{number}"))
        flow = FlowLayout(*self.chips.values(), spacing=4)
        self._parts_row = container(row(TextLabel(_("Part"), "muted"), flow, grow=flow))
        hint = _("Find garments of any kind in this print")
        self.by_print = Chip(_("This print"), self._search_print, hint=hint)
        hint = _("Find this cut in any colour or print")
        self.colourways = Chip(_("Other colourways"), self._search_colourways, hint=hint)
        flow = FlowLayout(self.colourways, self.by_print, spacing=4)
        self._find_row = container(row(TextLabel(_("Find"), "muted"), flow, grow=flow))
        self.weight = widgets.slider(_("Cut against colour"), maximum=20, pageStep=5)
        self.weight.setToolTip(_("What counts more in the search"))
        cut, colour = TextLabel(_("Cut"), "muted"), TextLabel(_("Colour"), "muted")
        self._weight_row = container(row(cut, self.weight, colour))
        self.setLayout(column(self._find_row, self._parts_row, self._weight_row, spacing=6))
        settle = QTimer(self, singleShot=True, interval=_SETTLE_MILLISECONDS)
        settle.timeout.connect(self._apply_weight)
        self.weight.valueChanged.connect(lambda: settle.start())
        browse.viewed.changed.connect(self._sync)
        browse.navigator.changed.connect(self._sync_weight)

    def search_part(self, part: str) -> None:
        """Searches for a part, or for the whole garment again if that part was already chosen."""
        photo = self._photo
        if photo.source is not None and photo.whole_analysis:
            index = photo.chosen_index
            if index is None and not photo.box:
                index = piece_with_part(photo.whole_analysis, part)
            piece = photo.piece_ref(index)
            whole = bool(photo.pieces) and not (piece or photo.box)
            chosen = None if part == self._navigator.state.part else part
            search = self._navigator.search_photo
            search(photo.source, box=photo.box, piece=piece, whole_look=whole, part=chosen)

    def _search_print(self) -> None:
        self._search_piece(by_print=not self.by_print.strong, colour_weight=EVEN_COLOUR_WEIGHT)

    def _search_colourways(self) -> None:
        self._search_piece(colour_weight=EVEN_COLOUR_WEIGHT if self.colourways.strong else 0)

    def _search_piece(self, **changes: object) -> None:
        photo = self._photo
        if photo.source is not None and photo.whole_analysis:
            piece = photo.piece_ref(photo.chosen_index)
            self._navigator.search_photo(photo.source, box=photo.box, piece=piece, **changes)

    def _has_part(self, part: str) -> bool:
        analysis = self._photo.shown_analysis
        return analysis is not None and analysis.part_box(part) is not None

    def _apply_weight(self) -> None:
        self._navigator.adjust(colour_weight=self.weight.value() / self.weight.maximum())

    def _sync_weight(self) -> None:
        with QSignalBlocker(self.weight):
            self.weight.setValue(round(self._navigator.state.colour_weight * self.weight.maximum()))

    def _sync(self) -> None:
        state, offered = self._navigator.state, [*filter(self._has_part, PARTS)]
        for part, chip in self.chips.items():
            chip.strong = part == state.part
            chip.setVisible(part in offered)
            chip.update()
        analysis, searching = self._photo.analysis, state.photo is not None
        has_pieces, by_print = bool(analysis and analysis.pieces), state.query(analysis).goes_by_print
        self.by_print.strong = searching and by_print
        self.colourways.strong = searching and not (state.colour_weight or state.part or by_print)
        self._find_row.update()
        self.colourways.setVisible(has_pieces)
        # Any picture may be a swatch that wasn't recognised.
        offers_print = analysis is not None and self._app.model.finds_pieces
        self._find_row.setVisible(offers_print)
        self._parts_row.setVisible(bool(offered))
        self._weight_row.setVisible(searching and not (by_print and analysis and analysis.swatch))
        self._weight_row.setEnabled(not (state.part or by_print))
        self.setVisible(bool(offered) or offers_print or searching)


class OverlayControls(QWidget):
    """The heatmap's opacity, and a switch for each landmark."""

    def __init__(self, view: AnalysedPhotoView) -> None:
        super().__init__()
        self._view = view
        self.opacity = widgets.slider(_("Heatmap opacity"), maximum=100, singleStep=5)
        self.opacity.setValue(round(100 * view.heatmap_opacity))
        self.opacity.valueChanged.connect(lambda value: view.set_heatmap_opacity(value / 100))
        self.menu = QMenu(_("Landmarks"), self)
        self.names = self._switch(_("Show names"))
        self.outfit_names = self._switch(_("Show names on outfits too"), on=False)
        self.menu.addSeparator()
        self.switches = {name: self._switch(label_title(name)) for name in LANDMARKS}
        opener = widgets.menu_button(_("Landmarks"), self.menu)
        self.setLayout(row(TextLabel(_("Heatmap"), "muted"), self.opacity, opener))
        view.photo.changed.connect(self._enable_switches)

    def save_state(self) -> dict[str, Any]:
        return {
            "opacity": self.opacity.value(),
            "names": self.names.isChecked(),
            "outfit_names": self.outfit_names.isChecked(),
            "hidden": [*self._view.hidden],
        }

    def restore_state(self, saved: dict[str, Any]) -> None:
        self.opacity.setValue(saved.get("opacity", self.opacity.value()))
        self.names.setChecked(saved.get("names", True))
        self.outfit_names.setChecked(saved.get("outfit_names", False))
        for name, switch in self.switches.items():
            switch.setChecked(name not in saved.get("hidden", ()))

    def _switch(self, text: str, *, on: bool = True) -> QAction:
        action = self.menu.addAction(text)
        action.setCheckable(True)
        action.setChecked(on)
        action.toggled.connect(self._apply)
        return action

    def _apply(self) -> None:
        self._show_names()
        self._view.hide_landmarks([name for name, switch in self.switches.items() if not switch.isChecked()])

    def _show_names(self) -> None:
        """Shows the landmarks' names, but by default not on an outfit, where they would cover pieces."""
        in_the_way = len(self._view.photo.pieces) > 1 and not self.outfit_names.isChecked()
        self._view.set_names_shown(self.names.isChecked() and not in_the_way)

    def _enable_switches(self) -> None:
        self._show_names()
        if analysis := self._view.photo.shown_analysis:
            for landmark in analysis.landmarks:
                self.switches[landmark.name].setEnabled(analysis.garment and landmark.visible)


_LIGHT = 60  # From this CIELAB lightness, black reads better on it than white.


class _PaletteSwatch(QtWidgets.QAbstractButton):
    def __init__(self, colour: Colour) -> None:
        super().__init__()
        self._colour = colour
        self.setText(colour_text(colour.name))
        hint = _("{colour}, {share} of the garment. Click to find this colour.")
        self.setToolTip(hint.format(colour=colour.hex, share=percent(colour.share)))
        self.setAccessibleDescription(self.toolTip())
        self.setFont(theme.small_font(self.font()))
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setSizePolicy(QtWidgets.QSizePolicy.Policy.MinimumExpanding, QtWidgets.QSizePolicy.Policy.Fixed)

    def sizeHint(self) -> QSize:
        side = self.fontMetrics().height() + 8
        return QSize(side, side)

    def paintEvent(self, event: QtGui.QPaintEvent) -> None:
        colours, colour, inset = theme.colours(), self._colour, 1 if self.hasFocus() else 0.5
        with smooth_painter(self) as painter:
            edge = QPen(QColor(colours.accent_text if self.hasFocus() else colours.strong_border), 2 * inset)
            area = QRectF(self.rect()).adjusted(inset, inset, -inset, -inset)
            theme.paint_rounded(painter, area, 6, QColor(colour.hex), edge)
            painter.setPen(QColor("black" if colour.lab[0] > _LIGHT else "white"))
            captions, room = (f"{self.text()} {percent(colour.share)}", self.text()), self.width() - 8
            fitting = (text for text in captions if self.fontMetrics().horizontalAdvance(text) < room)
            painter.drawText(self.rect(), Qt.AlignmentFlag.AlignCenter, next(fitting, ""))


class Palette(QWidget):
    """A garment's colours as one strip, each as wide as its share."""

    def __init__(self, search: Callable[[Colour], None]) -> None:
        super().__init__()
        self._search = search
        self.swatches: list[_PaletteSwatch] = []
        self._colours: Sequence[Colour] = ()
        self._row = row(spacing=3)
        self.setLayout(self._row)
        self.hide()

    def show_colours(self, colours: Sequence[Colour]) -> None:
        if colours == self._colours:
            return
        widgets.discard(*self.swatches)
        self._colours, self.swatches = colours, [_PaletteSwatch(colour) for colour in colours]
        for colour, swatch in zip(colours, self.swatches, strict=True):
            swatch.clicked.connect(lambda _checked=False, lab=colour.lab: self._search(Colour(lab)))
            self._row.addWidget(swatch, round(100 * colour.share))
        self.setVisible(bool(colours))
