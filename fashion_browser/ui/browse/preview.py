"""The views that cover the page: the large preview, and two to four photos side by side."""

from functools import partial
from itertools import zip_longest

from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QCheckBox, QWidget

from fashion_browser.desk.pieces import Anchor, anchor_at, matching_piece, piece_ref_of
from fashion_browser.garments import LANDMARKS, PARTS
from fashion_browser.library.records import PieceRef
from fashion_browser.translation import _
from fashion_browser.ui.browse.actions import StarRating
from fashion_browser.ui.browse.context import BrowseContext
from fashion_browser.ui.browse.open_photo import AnalysedPhotoView, ViewedPhoto
from fashion_browser.ui.browse.results import ResultsView
from fashion_browser.ui.photo_view import PhotoView
from fashion_browser.ui.widgets import ElidedLabel, TextLabel, choice_box, column, icon_button, row
from fashion_browser.ui.zoom import ARROWS
from fashion_browser.wording import label_text, label_title


class Preview(QWidget):
    """The current photo over the whole page, until Space or Esc."""

    def __init__(self, browse: BrowseContext, results: ResultsView) -> None:
        super().__init__(browse.page)
        self._browse, self._grid = browse, results.grid
        self._photo = ViewedPhoto(browse.context, self)
        self.view = AnalysedPhotoView(_("Large preview"), self._photo)
        self.title, self._position = ElidedLabel(role="section"), TextLabel(role="muted")
        self._stars = StarRating(browse.context, browse.edits)
        self.landmarks = QCheckBox(_("Landmarks"))
        self.landmarks.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.landmarks.toggled.connect(lambda shown: self.view.hide_landmarks(() if shown else LANDMARKS))
        self.view.hide_landmarks(LANDMARKS)
        back = icon_button("caret-left", _("Previous photo"), lambda: self._step(-1))
        on = icon_button("caret-right", _("Next photo"), lambda: self._step(1))
        close = icon_button("x", _("Close the preview"), browse.uncover)
        bar = row(self.title, None, self._stars, 12, self.landmarks, 12, back, self._position, on, 12, close)
        self.setLayout(column(bar, self.view, margin=12))
        self.hide()
        self._photo.changed.connect(self._show_title)
        self.view.piece_clicked.connect(partial(browse.search_piece, self._photo))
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

    def _can_open(self) -> bool:
        return len(self._grid.selected) > 0

    def _show_current(self) -> None:
        self._photo.show(self._browse.selection.current, self._browse.selection.piece)
        self._stars.show_photos(self._browse.selection.ids)
        number, total = (self._grid.current or 0) + 1, len(self._grid.source)
        self._position.setText(_("{number:,} of {total:,}").format(number=number, total=total))
        self.view.setFocus(Qt.FocusReason.MouseFocusReason)

    def _show_title(self) -> None:
        if photo := self._photo.decoded:
            self.title.setText(f"{photo.name}  ·  {photo.width:,} × {photo.height:,}")


def add_side_by_side(browse: BrowseContext) -> None:
    def show() -> None:
        cover = SideBySide(browse)
        browse.cover(cover)
        browse.uncovered.connect(cover.deleteLater)
        cover.panes[0].setFocus()

    action = browse.commands.when(
        lambda: 2 <= len(browse.selection.ids) <= 4, _("Side by side"), show, "C", "square-half"
    )
    browse.commands.add("view/panel photo/find footer/find", action)


class _Pane(PhotoView):
    confined = False
    zoom_range = (0.5, 40.0)

    def __init__(self, browse: BrowseContext, photo: int, piece: PieceRef | None) -> None:
        super().__init__()
        self.photo, self._piece = ViewedPhoto(browse.context, self), piece
        self.caption = ElidedLabel(role="muted")
        self.anchor: Anchor | None = None
        self.caption.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.photo.show(photo)

    def line_up(self, part: str) -> None:
        """Centres on a part. If the photo lacks it, shows the whole photo and ignores the others' zoom."""
        decoded, analysis = self.photo.decoded, self.photo.analysis
        if decoded is None:
            self.caption.setText(str(self.photo.error or ""))
            return
        if self.image is not decoded.image:
            self.set_photo(decoded.image, decoded.width, decoded.height)
        self.fit()
        self.anchor = Anchor(decoded.width / 2, decoded.height / 2, self.width() / self.magnification)
        if part and analysis:
            self.anchor = anchor_at(analysis, part, self._piece and matching_piece(analysis, self._piece))
        elif part:
            self.anchor = None
        lacking = _("No {part} was found in {name}").format(part=label_text(part), name=decoded.name)
        self.caption.setText(lacking if analysis and not self.anchor else decoded.name)
        if part:
            self.set_relative_view(QPointF(), 1)

    def relative_view(self, anchor: Anchor) -> tuple[QPointF, float]:
        """Returns the view's centre and width, in the anchor's units."""
        offset = self.centre - QPointF(anchor.x, anchor.y)
        return offset / anchor.unit, self.visible_area.width() / anchor.unit

    def set_relative_view(self, centre: QPointF, width: float) -> None:
        if anchor := self.anchor:
            zoom = self.zoom * self.visible_area.width() / (width * anchor.unit)
            self.look_at(QPointF(anchor.x, anchor.y) + centre * anchor.unit, zoom)


class SideBySide(QWidget):
    """Photos that zoom and pan together, and can be lined up on a part."""

    def __init__(self, browse: BrowseContext) -> None:
        super().__init__()
        self._browse, selection, self._syncing = browse, browse.selection, False
        shown = zip_longest(selection.ids.tolist(), selection.pieces)
        self.panes = [_Pane(browse, photo, piece_ref_of(piece)) for photo, piece in shown]
        titles = {"": _("Whole photo")} | {part: label_title(part) for part in PARTS}
        self.part = choice_box(_("Line up on"), titles)
        self.part.currentIndexChanged.connect(self._line_up)
        title, close = TextLabel(_("Side by side"), "heading"), icon_button("x", _("Close"), browse.uncover)
        bar = row(title, None, TextLabel(_("Line up on"), "muted"), self.part, 12, close)
        panes = row()
        for pane in self.panes:
            panes.addLayout(column(pane, pane.caption), 1)
            pane.photo.changed.connect(self._line_up)
            pane.moved.connect(partial(self._sync_to, pane))
        self.setLayout(column(bar, panes, margin=12))

    def resizeEvent(self, event: object) -> None:
        self._line_up()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape:
            self._browse.uncover()
        else:
            event.ignore()

    def _line_up(self) -> None:
        self._syncing = True
        for pane in self.panes:
            pane.line_up(self.part.currentData())
        self._syncing = False

    def _sync_to(self, leader: _Pane) -> None:
        if leader.anchor and not self._syncing:
            self._syncing, view = True, leader.relative_view(leader.anchor)
            for pane in self.panes:
                if pane is not leader:
                    pane.set_relative_view(*view)
            self._syncing = False
