"""The large preview, which covers the page until Space or Esc."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QCheckBox, QWidget

from fashion_browser.garments import LANDMARKS
from fashion_browser.translation import _
from fashion_browser.ui.browse.browse import Browse
from fashion_browser.ui.browse.middle.results import Results
from fashion_browser.ui.browse.shared.open_photo import OpenPhoto
from fashion_browser.ui.browse.shared.open_photo_view import OpenPhotoView
from fashion_browser.ui.browse.shared.stars import Stars
from fashion_browser.ui.browse.state.pieces import piece_ref
from fashion_browser.ui.photo.zoom import ARROWS
from fashion_browser.ui.widgets import ElidedLabel, Label, column, icon_button, row


class Preview(QWidget):
    def __init__(self, browse: Browse, results: Results) -> None:
        super().__init__(browse.page)
        self._browse, self._grid = browse, results.grid
        self._photo = OpenPhoto(browse.context, self)
        self.view = OpenPhotoView(_("Large preview"), self._photo)
        self.title, self._position = ElidedLabel(role="section"), Label(role="muted")
        self._stars = Stars(browse.context, browse.edits)
        self.landmarks = QCheckBox(_("Landmarks"))
        self.landmarks.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.landmarks.toggled.connect(lambda shown: self.view.hide_landmarks(() if shown else LANDMARKS))
        self.view.hide_landmarks(LANDMARKS)
        bar = row(
            self.title,
            None,
            self._stars,
            12,
            self.landmarks,
            12,
            icon_button("caret-left", _("Previous photo"), lambda: self._step(-1)),
            self._position,
            icon_button("caret-right", _("Next photo"), lambda: self._step(1)),
            12,
            icon_button("x", _("Close the preview"), browse.uncover),
        )
        self.setLayout(column(bar, self.view, margin=12))
        self.hide()
        self._photo.changed.connect(self._name)
        self.view.piece_clicked.connect(self._search_piece)
        self._grid.preview_requested.connect(self.open)
        browse.uncovered.connect(lambda: self._photo.show(None))
        command = browse.commands.when(self._can_open, _("Large preview"), self.open)
        browse.commands.add("view/grid photo/find", command)

    def open(self) -> None:
        if self._can_open():
            self._browse.cover(self)
            self._show_current()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Space, Qt.Key.Key_Escape):
            self._browse.uncover()
        elif event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self._grid.keyPressEvent(event)
        elif direction := ARROWS.get(event.key()):
            self._step(int(direction.x() + direction.y()))
        else:
            event.ignore()

    def _step(self, by: int) -> None:
        grid = self._grid
        if grid.current is not None and 0 <= grid.current + by < len(grid.source):
            grid.select([grid.current + by])
            self._show_current()

    def _search_piece(self, index: int) -> None:
        if self._photo.source is not None and self._photo.whole:
            self._browse.navigator.search_photo(self._photo.source, piece=piece_ref(self._photo.whole, index))

    def _can_open(self) -> bool:
        return len(self._grid.selected) > 0

    def _show_current(self) -> None:
        self._photo.show(self._browse.selection.current, self._browse.selection.piece)
        self._stars.show_photos(self._browse.selection.ids)
        position = _("{number:,} of {total:,}")
        self._position.setText(
            position.format(number=(self._grid.current or 0) + 1, total=len(self._grid.source))
        )
        self.view.setFocus(Qt.FocusReason.MouseFocusReason)

    def _name(self) -> None:
        if photo := self._photo.decoded:
            self.title.setText(f"{photo.name}  ·  {photo.width:,} × {photo.height:,}")
