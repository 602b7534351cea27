"""The photo's pieces as chips under it. A click on either searches for the piece."""

from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from fashion_browser.inference.analysis import Piece
from fashion_browser.translation import _
from fashion_browser.ui.browse.browse import Browse
from fashion_browser.ui.browse.panel.piece_editor import PieceEditor
from fashion_browser.ui.browse.shared.open_photo_view import OpenPhotoView
from fashion_browser.ui.browse.state.pieces import piece_names, piece_ref
from fashion_browser.ui.controls.chip import Chip
from fashion_browser.ui.controls.flow_layout import FlowLayout
from fashion_browser.ui.widgets import action_button, row


class PieceChips(QWidget):
    def __init__(self, browse: Browse, view: OpenPhotoView, editor: PieceEditor) -> None:
        super().__init__()
        self._navigator, self._photo, self._view, self._editor = browse.navigator, browse.photo, view, editor
        self._shown: tuple[Piece, ...] = ()
        self.chips: list[Chip] = []
        self.whole = Chip(_("Whole look"), self.search_whole, hint=_("Find outfits like the whole photo"))
        self.box = Chip(_("Box"), self._drop_box, icon="selection", strong=True, remove=self._drop_box)
        self.edit = action_button(editor.menu.menuAction())
        self._flow = FlowLayout(spacing=4)
        for chip in (self.box, self.whole):
            self._flow.addWidget(chip)
        line = row(self._flow, self.edit, spacing=2)
        line.setStretch(0, 1)
        line.setAlignment(self.edit, Qt.AlignmentFlag.AlignTop)
        self.setLayout(line)
        view.piece_clicked.connect(self.search_piece)
        view.piece_hovered.connect(self._light)
        view.piece_menu_requested.connect(editor.pop_up)
        browse.commands.updated.connect(self._follow)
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

    def search_piece(self, index: int) -> None:
        if self._photo.source is not None and self._photo.whole:
            self._navigator.search_photo(self._photo.source, piece=piece_ref(self._photo.whole, index))

    def _drop_box(self) -> None:
        self._navigator.go(box=None, part=None)

    def _step(self, by: int) -> None:
        chosen = self._photo.chosen
        self.search_piece((min(by, 0) if chosen is None else chosen + by) % len(self._photo.pieces))

    def _light(self, lit: int | None) -> None:
        for index, chip in enumerate(self.chips):
            chip.lit = index == lit
            chip.update()

    def _chip(self, index: int, name: str) -> Chip:
        colours = self._shown[index].analysis.colours
        search = partial(self.search_piece, index)
        chip = Chip(
            name, search, swatch=colours[0].hex if colours else None, hint=_("Find pieces like this one")
        )
        chip.pointed_at.connect(lambda on: self._point(index if on else None))
        chip.menu_requested.connect(partial(self._editor.pop_up, index))
        return chip

    def _point(self, index: int | None) -> None:
        self._view.set_hovered_piece(index if self._view.outlines.pieces is self._shown else None)

    def _follow(self) -> None:
        photo, place = self._photo, self._navigator.place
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
        as_a_whole = place.whole_look or (photo.whole is not None and not photo.pieces and not place.box)
        self.whole.strong = place.photo is not None and as_a_whole
        self.box.setVisible(photo.box is not None)
        self.edit.setVisible(self.edit.isEnabled())
        self.update()
