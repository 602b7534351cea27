"""The right-hand panel: the query photo, or else the selected one."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, cast

from PySide6 import QtGui, QtWidgets
from PySide6.QtCore import QRectF, QSize, Qt, QTimer, Signal
from PySide6.QtGui import QAction, QColor, QPainter, QPen
from PySide6.QtWidgets import QWidget

from fashion_browser.garments import LANDMARKS, PART_LANDMARKS, PARTS
from fashion_browser.imaging.colours import Colour
from fashion_browser.imaging.overlay import PART_COLOURS
from fashion_browser.inference.spaces import EVEN_COLOUR_WEIGHT
from fashion_browser.translation import N_, _
from fashion_browser.ui import theme, widgets
from fashion_browser.ui.browse.actions import StarRating
from fashion_browser.ui.browse.context import BrowseContext
from fashion_browser.ui.browse.describe import tags_title
from fashion_browser.ui.browse.drag_drop import IDS_FORMAT
from fashion_browser.ui.browse.kept_aside import KeptAsideBanner
from fashion_browser.ui.browse.open_photo import AnalysedPhotoView
from fashion_browser.ui.browse.panel.pieces import PieceChips, PieceEditor
from fashion_browser.ui.browse.panel.tags import TagEditor
from fashion_browser.ui.browse.state import NO_IDS, piece_ref, piece_with_part
from fashion_browser.ui.page import plain_sentence
from fashion_browser.ui.theme import small_font
from fashion_browser.ui.widgets import TextLabel, button, column, container, row
from fashion_browser.wording import colour_text, label_title, percent


class PhotoPanel(QtWidgets.QStackedWidget):
    def __init__(self, browse: BrowseContext, open_photo: Callable[[], object]) -> None:
        super().__init__()
        self._browse, self._navigator, self.photo = browse, browse.navigator, browse.photo
        self.title = widgets.ElidedLabel(role="section")
        self._close = widgets.icon_button("x", _("Stop searching with this photo"), self._stop_searching)
        self.view = AnalysedPhotoView(_("Photo with its pieces and landmarks"), self.photo)
        self.view.draws_boxes = self.view.clicks_parts = True
        self.overlay = OverlayControls(self.view)
        self.note = widgets.StatusLabel()
        self.editor = PieceEditor(browse, self.view)
        self.pieces = PieceChips(browse, self.view, self.editor)
        self.focus = FocusControls(browse)
        self._tags_title = widgets.StatusLabel()
        self.colours = Palette()
        self.stars, self.note_field = StarRating(browse.context, browse.edits), NoteField(browse)
        self.caption = TextLabel(role="muted", wrap=True)
        self.tags = TagEditor(browse)

        self.keep = widgets.action_button(cast(QAction, browse.commands.entries("panel")[0]))
        self.keep.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        self.address, self.kept_aside = widgets.ElidedLabel(role="caption"), KeptAsideBanner(browse)

        header = container(row(self.title, None, self.stars, self.keep, self._close))
        header.setFixedHeight(self._close.sizeHint().height())
        upper = column(header, self.view, 4, self.pieces, spacing=2, margin=(14, 6, 14, 8))
        described = (self.note, self.kept_aside, self._tags_title, self.tags, self.colours)
        details = (self.focus, self.caption, self.note_field, self.address, self.overlay)
        lower = column(*described, *details, None, spacing=6, margin=(14, 6, 14, 8))
        self.splitter = QtWidgets.QSplitter(Qt.Orientation.Vertical, childrenCollapsible=False)
        self.splitter.addWidget(container(upper))
        self.splitter.addWidget(widgets.scrolling(container(lower)))
        self.splitter.setSizes([5300, 4700])
        hint = _("See its pieces and tags, and the most similar ones. You can also paste one, or select one.")
        opener = button(_("Open a photo…"), open_photo)
        self.addWidget(widgets.EmptyState("image", _("Drop a photo"), hint, opener))
        self.addWidget(self.splitter)
        theme.set_role(self, "panel")
        self.setMinimumWidth(280)
        self.setAcceptDrops(True)

        self.editor.prompt_changed.connect(self._show_status)
        self.view.part_clicked.connect(self.focus.search_part)
        self.colours.picked.connect(self._search_colour)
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
        self._navigator.visit(self._navigator.state.without_photo())

    def _sync(self) -> None:
        photo, state = self.photo, self._navigator.state
        decoded, record, analysis = photo.decoded, photo.record, photo.shown
        self.setCurrentIndex(photo.source is not None)
        if decoded or photo.error:
            title = _("{name} (offline)") if record and record.offline else "{name}"
            self.title.setText(title.format(name=decoded.name if decoded else ""))
        self.keep.setVisible(decoded is not None and record is None)
        self.address.setText(decoded.address if decoded else "")
        self.address.setToolTip(widgets.plain_tooltip(self.address.text()))
        self.address.setVisible(bool(self.address.text()))
        self._close.setVisible(state.photo is not None)
        self.view.set_stressed([LANDMARKS[index] for index in PART_LANDMARKS.get(state.part or "", ())])
        self._show_status()
        selected = self._browse.selection.ids if state.photo is None else NO_IDS
        several = len(selected) > 1
        self.stars.show_photos(selected if several else decoded.ids if decoded else NO_IDS)
        caption = record.caption if record and not several else ""
        self.caption.setText(widgets.shortened(caption, _LONGEST_CAPTION))
        self.caption.setToolTip(widgets.plain_tooltip(caption))
        self.caption.setVisible(bool(caption))
        self.note_field.show_photo(record.id if record and not several else None)
        if several:
            self._tags_title.say(tags_title(len(selected)), "section")
            self.tags.show_selection(selected, self._browse.selection.pieces)
        else:
            self._tags_title.say("" if analysis or photo.error else _("Analysing…"))
            self.tags.show_photo(photo)
        self.overlay.setVisible(bool(analysis and analysis.garment))
        piece = None if photo.described is None else photo.pieces[photo.described].analysis
        is_piece = bool(photo.analysis and photo.analysis.pieces)
        coloured = piece or (
            analysis if analysis and (analysis.garment or analysis.swatch or is_piece) else None
        )
        self.colours.show_colours(coloured.colours if coloured and not several else ())

    def _show_status(self) -> None:
        calm = self.editor.prompt or (self.photo.analysis and self.photo.analysis.swatch)
        self.note.say(self.editor.prompt or self._status(), "section" if calm else "warning")

    def _status(self) -> str:
        analysis, error = self.photo.analysis, self.photo.error
        if error:
            return plain_sentence(error) or _("This photo can't be analysed.")
        if analysis and analysis.pieces:
            return ""
        if analysis and not analysis.garment:
            return _("This is a swatch.") if analysis.swatch else _("No garment found.")
        unsure = analysis and analysis.unsure and self.photo.box is None
        return _("Not sure here. Drag a box round one garment.") if unsure else ""

    def _search_colour(self, colour: Colour) -> None:
        self._navigator.visit(replace(self._navigator.state.without_search(), colour=colour))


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
        self._navigator, self._photo, commands = browse.navigator, browse.photo, browse.commands
        self._context = browse.context
        self.chips: dict[str, widgets.Chip] = {}
        for number, part in enumerate(PARTS, 1):
            search, hint = partial(self.search_part, part), _("Find garments in which this part is alike")
            self.chips[part] = widgets.Chip(label_title(part), search, swatch=PART_COLOURS[part], hint=hint)
            applies, title = partial(self._has_part, part), _(_PART_TITLES[part])
            commands.add("search/parts", commands.when(applies, title, search, f"Alt+{number}"))
        flow = widgets.FlowLayout(*self.chips.values(), spacing=4)
        self._parts = container(row(TextLabel(_("Part"), "muted"), flow, grow=flow))
        hint = _("Find garments of any kind in this print")
        self.by_print = widgets.Chip(_("This print"), self._search_print, hint=hint)
        hint = _("Find this cut in any colour or print")
        self.colourways = widgets.Chip(_("Other colourways"), self._search_colourways, hint=hint)
        flow = widgets.FlowLayout(self.colourways, self.by_print, spacing=4)
        self._like = container(row(TextLabel(_("Find"), "muted"), flow, grow=flow))
        self.weight = widgets.slider(_("Cut against colour"), maximum=20, pageStep=5)
        self.weight.setToolTip(_("What counts more in the search"))
        cut, colour = TextLabel(_("Cut"), "muted"), TextLabel(_("Colour"), "muted")
        self._weight_row = container(row(cut, self.weight, colour))
        self.setLayout(column(self._like, self._parts, self._weight_row, spacing=6))
        settle = QTimer(self, singleShot=True, interval=_SETTLE_MILLISECONDS)
        settle.timeout.connect(self._apply_weight)
        self.weight.valueChanged.connect(lambda: settle.start())
        browse.photo.changed.connect(self._sync)
        browse.navigator.changed.connect(self._sync_weight)

    def search_part(self, part: str) -> None:
        """Searches for a part, or for the whole garment again if that part was already chosen."""
        photo = self._photo
        if photo.source is not None and photo.whole:
            index = photo.chosen
            if index is None and not photo.box:
                index = piece_with_part(photo.whole, part)
            piece = None if index is None else piece_ref(photo.whole, index)
            whole = bool(photo.pieces) and not (piece or photo.box)
            chosen = None if part == self._navigator.state.part else part
            search = self._navigator.search_photo
            search(photo.source, box=photo.box, piece=piece, whole_look=whole, part=chosen)

    def _search_print(self) -> None:
        self._search_piece(by_print=not self.by_print.strong, colour_weight=EVEN_COLOUR_WEIGHT)

    def _search_colourways(self) -> None:
        self._search_piece(colour_weight=EVEN_COLOUR_WEIGHT if self.colourways.strong else 0)

    def _search_piece(self, **focus: object) -> None:
        photo = self._photo
        if photo.source is not None and photo.whole:
            piece = None if photo.chosen is None else piece_ref(photo.whole, photo.chosen)
            self._navigator.search_photo(photo.source, box=photo.box, piece=piece, **focus)

    def _has_part(self, part: str) -> bool:
        return self._photo.shown is not None and self._photo.shown.part_box(part) is not None

    def _apply_weight(self) -> None:
        self._navigator.replace_with(colour_weight=self.weight.value() / self.weight.maximum())

    def _sync_weight(self) -> None:
        self.weight.blockSignals(True)
        self.weight.setValue(round(self._navigator.state.colour_weight * self.weight.maximum()))
        self.weight.blockSignals(False)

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
        self._like.update()
        self.colourways.setVisible(has_pieces)
        # Any picture may be a swatch that wasn't recognised.
        offers_print = analysis is not None and self._context.model.finds_pieces
        self._like.setVisible(offers_print)
        self._parts.setVisible(bool(offered))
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
        self.menu = QtWidgets.QMenu(_("Landmarks"), self)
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
        if analysis := self._view.photo.shown:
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
        self.setFont(small_font(self.font()))
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setSizePolicy(QtWidgets.QSizePolicy.Policy.MinimumExpanding, QtWidgets.QSizePolicy.Policy.Fixed)

    def sizeHint(self) -> QSize:
        side = self.fontMetrics().height() + 8
        return QSize(side, side)

    def paintEvent(self, event: QtGui.QPaintEvent) -> None:
        colours, colour, inset = theme.colours(), self._colour, 1 if self.hasFocus() else 0.5
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            edge = QPen(QColor(colours.accent_text if self.hasFocus() else colours.strong_border), 2 * inset)
            area = QRectF(self.rect()).adjusted(inset, inset, -inset, -inset)
            theme.paint_rounded(painter, area, 6, QColor(colour.hex), edge)
            painter.setPen(QColor("black" if colour.lab[0] > _LIGHT else "white"))
            captions, room = (f"{self.text()} {percent(colour.share)}", self.text()), self.width() - 8
            fitting = (text for text in captions if self.fontMetrics().horizontalAdvance(text) < room)
            painter.drawText(self.rect(), Qt.AlignmentFlag.AlignCenter, next(fitting, ""))


class Palette(QWidget):
    """A garment's colours as one strip, each as wide as its share."""

    picked = Signal(Colour)

    def __init__(self) -> None:
        super().__init__()
        self.swatches: list[_PaletteSwatch] = []
        self._colours: Sequence[Colour] = ()
        self._row = row(spacing=3)
        self.setLayout(self._row)
        self.hide()

    def show_colours(self, colours: Sequence[Colour]) -> None:
        if colours == self._colours:
            return
        for swatch in self.swatches:
            swatch.hide()
            swatch.deleteLater()
        self._colours, self.swatches = colours, [_PaletteSwatch(colour) for colour in colours]
        for colour, swatch in zip(colours, self.swatches, strict=True):
            swatch.clicked.connect(lambda _checked=False, lab=colour.lab: self.picked.emit(Colour(lab)))
            self._row.addWidget(swatch, round(100 * colour.share))
        self.setVisible(bool(colours))


_MAX_NOTE_LINES = 5
_LONGEST_CAPTION = 200
_SHIFT = Qt.KeyboardModifier.ShiftModifier


class NoteField(QtWidgets.QPlainTextEdit):
    """A photo's note, saved on Enter or when the focus leaves."""

    def __init__(self, browse: BrowseContext) -> None:
        super().__init__(placeholderText=_("Add a note"), tabChangesFocus=True)
        self._browse, self._notes = browse, browse.context.library.notes
        self._worker = browse.context.worker(self)
        self._photo: int | None = None
        self._saved = ""
        self.setAccessibleName(_("Note"))
        self.viewport().setAcceptDrops(False)  # The window takes them.
        self.setAcceptDrops(False)
        self.document().setDocumentMargin(1)
        self.document().documentLayout().documentSizeChanged.connect(self.updateGeometry)
        self.setSizePolicy(QtWidgets.QSizePolicy.Policy.Preferred, QtWidgets.QSizePolicy.Policy.Fixed)
        self.hide()
        browse.context.library_changed.connect(self._load)

    def show_photo(self, photo: int | None) -> None:
        if photo != self._photo:
            self.save()
            self._photo = photo
            self._set_text("")
            self.setReadOnly(True)  # Until the note has loaded, or typing would replace it.
            self.setVisible(photo is not None)
            self._load()

    def save(self) -> None:
        if self._photo is not None and (text := self.toPlainText().strip()) != self._saved:
            self._saved = text
            self._worker.cancel()
            self._browse.edits.apply(partial(self._notes.set, [self._photo], text))

    def sizeHint(self) -> QSize:
        lines = min(max(round(self.document().size().height()), 1), _MAX_NOTE_LINES)
        margins = self.contentsMargins()
        return QSize(100, lines * self.fontMetrics().lineSpacing() + margins.top() + margins.bottom() + 4)

    def minimumSizeHint(self) -> QSize:
        return self.sizeHint()

    def keyPressEvent(self, event: QtGui.QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter) and not event.modifiers() & _SHIFT:
            self.save()
        else:
            super().keyPressEvent(event)

    def focusOutEvent(self, event: QtGui.QFocusEvent) -> None:
        self.save()
        super().focusOutEvent(event)

    def _load(self) -> None:
        self._worker.cancel()
        if (photo := self._photo) is not None:
            self._worker.latest(lambda _task: self._notes.of([photo])[0], self._on_loaded)

    def _on_loaded(self, text: str) -> None:
        self.setReadOnly(False)
        if text != self._saved == self.toPlainText().strip():  # Never over what is being typed.
            self._set_text(text)

    def _set_text(self, text: str) -> None:
        self._saved = text
        self.setPlainText(text)
