"""A photo's pieces in the panel: the chips that search for them, and correcting them."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QObject, QPoint, Qt, Signal
from PySide6.QtWidgets import QMenu, QWidget

from fashion_browser.garments import Box
from fashion_browser.inference.analysis import Analysis, Piece
from fashion_browser.library.records import PieceRef
from fashion_browser.translation import _
from fashion_browser.ui.browse.context import BrowseContext
from fashion_browser.ui.browse.labels import KINDS_IN_ORDER
from fashion_browser.ui.browse.open_photo import AnalysedPhotoView
from fashion_browser.ui.browse.state import PhotoSource, piece_index, piece_names, piece_ref, relative_box
from fashion_browser.ui.menus import context_menu
from fashion_browser.ui.widgets import Chip, FlowLayout, action_button, row
from fashion_browser.wording import label_text, label_title


class PieceEditor(QObject):
    """Adds, renames, redraws and removes pieces. A box drawn for any other reason starts a search."""

    prompt_changed = Signal()

    def __init__(self, browse: BrowseContext, view: AnalysedPhotoView) -> None:
        super().__init__(view)
        self._browse, self._view, self._photo = browse, view, browse.photo
        self._corrections = browse.context.library.corrections
        self._on_next_box: Callable[[Box], None] | None = None
        self._source: PhotoSource | None = None
        self.prompt = ""
        self.menu = browse.commands.submenu(self._target, _("Correct the pieces"), "pencil-simple")
        self.menu.aboutToShow.connect(self._fill_menu)
        browse.commands.add("edit/pieces", self.menu.menuAction())
        view.box_drawn.connect(self._on_box_drawn)
        browse.photo.changed.connect(self._sync)

    def pop_up(self, index: int, point: QPoint) -> None:
        if target := self._target():
            menu = context_menu(self._view)
            self._add_edits(menu, target[0], piece_ref(target[1], index))
            menu.popup(point)

    def cancel(self) -> None:
        self._on_next_box, self.prompt = None, ""
        self.prompt_changed.emit()

    def _target(self) -> tuple[int, Analysis] | None:
        """Returns the photo's id and analysis, if its pieces can be corrected."""
        record, analysis = self._photo.record, self._photo.whole
        if record and analysis and self._browse.context.model.finds_pieces:
            return record.id, analysis
        return None

    def _fill_menu(self) -> None:
        self.menu.clear()
        for old in self.menu.findChildren(QMenu):
            old.deleteLater()
        if not (target := self._target()):
            return
        photo, analysis = target
        kinds = self.menu.addMenu(_("Add the box as a piece") if self._photo.box else _("Add a piece"))
        for kind in KINDS_IN_ORDER:
            kinds.addAction(label_title(kind), partial(self._add, photo, analysis, kind))
        self.menu.addSeparator()
        for index, name in enumerate(piece_names(analysis.pieces)):
            self._add_edits(self.menu.addMenu(name), photo, piece_ref(analysis, index))
        self.menu.addSeparator()
        reset = partial(self._corrections.reset, [photo])
        message = _("Restored the pieces that the model found.")
        self.menu.addAction(_("Restore the found pieces"), partial(self._browse.edits.apply, reset, message))

    def _add_edits(self, menu: QMenu, photo: int, piece: PieceRef) -> None:
        def rename(kind: str) -> None:
            text = _("Changed “{old}” to “{new}”.").format(old=label_text(piece.kind), new=label_text(kind))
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
            if self._browse.navigator.state.photo is not None:
                self._browse.navigator.replace_with(piece=piece, box=None, whole_look=False, part=None)

        if self._photo.box:
            add(relative_box(self._photo.box, analysis))
        else:
            self._ask_for_box(kind, add)

    def _apply(self, change: Callable[[], None], message: str, old: PieceRef, new: PieceRef | None) -> None:
        """Saves a correction. A search for the old piece carries on with the new one."""
        self._browse.edits.apply(change, message)
        analysis, chosen = self._photo.whole, self._photo.chosen
        searched = self._browse.navigator.state.photo is not None and chosen is not None
        if searched and analysis and piece_index(analysis, old) == chosen:
            self._browse.navigator.replace_with(piece=new, part=None)

    def _ask_for_box(self, kind: str, take: Callable[[Box], None]) -> None:
        self._on_next_box = take
        self.prompt = _("Drag a box round the {kind}, or press Esc.").format(kind=label_text(kind))
        self.prompt_changed.emit()
        self._view.setFocus(Qt.FocusReason.MouseFocusReason)

    def _on_box_drawn(self, box: Box) -> None:
        take, photo = self._on_next_box, self._photo
        self.cancel()
        if take and photo.whole:
            take(relative_box(box, photo.whole))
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
        self._navigator, self._photo, self._view, self._editor = browse.navigator, browse.photo, view, editor
        self.search_piece = partial(browse.search_piece, browse.photo)
        self._shown: tuple[Piece, ...] = ()
        self.chips: list[Chip] = []
        self.whole = Chip(_("Whole look"), self.search_whole, hint=_("Find outfits like the whole photo"))
        self.box = Chip(_("Box"), self._drop_box, icon="selection", strong=True, remove=self._drop_box)
        self.edit = action_button(editor.menu.menuAction())
        self._flow = FlowLayout(self.box, self.whole, spacing=4)
        line = row(self._flow, self.edit, spacing=2, grow=self._flow)
        line.setAlignment(self.edit, Qt.AlignmentFlag.AlignTop)
        self.setLayout(line)
        view.piece_clicked.connect(self.search_piece)
        view.piece_hovered.connect(self._highlight_chip)
        view.piece_menu_requested.connect(editor.pop_up)
        browse.commands.updated.connect(self._sync)
        when, photo = browse.commands.when, browse.photo
        browse.commands.add(
            "search/focus",
            when(lambda: photo.source is not None, _("The whole look"), self.search_whole, "Alt+0"),
            when(lambda: photo.pieces, _("The next piece"), partial(self._step, 1), "Alt+Down"),
            when(lambda: photo.pieces, _("The previous piece"), partial(self._step, -1), "Alt+Up"),
        )

    def search_whole(self) -> None:
        if self._photo.source is not None:
            self._navigator.search_photo(self._photo.source, whole_look=True)

    def _drop_box(self) -> None:
        self._navigator.go(box=None, part=None)

    def _step(self, by: int) -> None:
        chosen = self._photo.chosen
        self.search_piece((min(by, 0) if chosen is None else chosen + by) % len(self._photo.pieces))

    def _highlight_chip(self, lit: int | None) -> None:
        for index, chip in enumerate(self.chips):
            chip.lit = index == lit
            chip.update()

    def _chip(self, index: int, name: str) -> Chip:
        colours = self._shown[index].analysis.colours
        swatch, hint = colours[0].hex if colours else None, _("Find pieces like this one")
        chip = Chip(name, partial(self.search_piece, index), swatch=swatch, hint=hint)
        chip.pointed_at.connect(lambda on: self._highlight_piece(index if on else None))
        chip.menu_requested.connect(partial(self._editor.pop_up, index))
        return chip

    def _highlight_piece(self, index: int | None) -> None:
        self._view.set_hovered_piece(index if self._view.outlines.pieces is self._shown else None)

    def _sync(self) -> None:
        photo, state = self._photo, self._navigator.state
        if photo.pieces is not self._shown:
            self._shown = photo.pieces
            for chip in self.chips:
                chip.hide()
                chip.deleteLater()
            self.chips = [self._chip(*named) for named in enumerate(piece_names(photo.pieces))]
            self._flow.removeWidget(self.whole)
            for chip in (*self.chips, self.whole):
                self._flow.addWidget(chip)
        for index, chip in enumerate(self.chips):
            chip.strong = index == photo.chosen
        as_a_whole = state.whole_look or (photo.whole is not None and not photo.pieces and not state.box)
        self.whole.strong = (
            state.photo is not None and as_a_whole and not state.query(photo.whole).goes_by_print
        )
        self.box.setVisible(photo.box is not None)
        self.edit.setVisible(self.edit.isEnabled())
        self.update()
