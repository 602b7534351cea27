"""Close looks at photos: one with its analysis, the large preview, side by side, and “Why it matched”."""

from collections.abc import Collection
from functools import partial
from itertools import zip_longest

from PySide6.QtCore import QEvent, QPointF, QSignalBlocker, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QCheckBox, QGridLayout, QProgressBar, QVBoxLayout, QWidget

from fashion_browser.desk.pieces import Anchor, anchor_at, matching_piece, piece_ref_of
from fashion_browser.garments import LANDMARKS, PARTS
from fashion_browser.library.query import Comparison
from fashion_browser.library.records import PieceRef
from fashion_browser.translation import N_, _
from fashion_browser.ui import widgets
from fashion_browser.ui.browse.context import BrowseContext, DecodedPhoto, ViewedPhoto
from fashion_browser.ui.browse.tags import StarRating
from fashion_browser.ui.dialogs import Dialog
from fashion_browser.ui.grid import ThumbnailGrid
from fashion_browser.ui.photo_view import PhotoView
from fashion_browser.ui.widgets import ElidedLabel, TextLabel, choice_box, column, container, icon_button, row
from fashion_browser.ui.zoom import ARROWS
from fashion_browser.wording import comma_list, label_text, label_title, percent


class AnalysedPhotoView(PhotoView):
    """Shows a `ViewedPhoto` with its pieces, heatmap and landmarks."""

    def __init__(self, name: str, photo: ViewedPhoto) -> None:
        super().__init__(name)
        self.photo = photo
        self.hidden: Collection[str] = ()
        self._decoded: DecodedPhoto | None = None
        self._drawn: object = None
        photo.changed.connect(self._sync)

    def hide_landmarks(self, names: Collection[str]) -> None:
        self.hidden = names
        self._sync()

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QKeyEvent) and event.key() == Qt.Key.Key_0 and self.zoom > 1:
            event.accept()  # On a zoomed photo, 0 fits it instead of clearing the stars.
            if event.type() == QEvent.Type.ShortcutOverride:
                return True
        return super().event(event)

    def _sync(self) -> None:
        photo, decoded = self.photo, self.photo.decoded
        if decoded is not None and decoded is not self._decoded:
            self.set_photo(decoded.image, decoded.width, decoded.height)
        elif decoded is None and (photo.source is None or photo.error):
            self.set_photo(None)  # Otherwise the last photo stays until the next loads, to avoid flicker.
        self._decoded = decoded
        if (pieces := photo.pieces if decoded else ()) is not self.pieces:
            self.set_pieces(pieces)
        self.set_chosen_piece(photo.chosen_index if decoded else None)
        drawn = decoded, photo.shown_analysis, self.hidden
        if drawn != self._drawn:  # The heatmap is too slow to rebuild at every selection.
            self._drawn = drawn
            self.set_analysis(photo.shown_analysis if decoded else None, self.hidden)
        self.set_box(photo.box if decoded else None)


class Preview(QWidget):
    """The current photo over the whole page, until Space or Esc."""

    def __init__(self, browse: BrowseContext, grid: ThumbnailGrid) -> None:
        super().__init__(browse.page)
        self._browse, self._grid = browse, grid
        self._photo = ViewedPhoto(browse.app, self)
        self.view = AnalysedPhotoView(_("Large preview"), self._photo)
        self.title, self._position = ElidedLabel(role="section"), TextLabel(role="muted")
        self._stars = StarRating(browse)
        landmarks = QCheckBox(_("Landmarks"))
        landmarks.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        landmarks.toggled.connect(lambda shown: self.view.hide_landmarks(() if shown else LANDMARKS))
        self.view.hide_landmarks(LANDMARKS)
        back = icon_button("caret-left", _("Previous photo"), lambda: self._step(-1))
        ahead = icon_button("caret-right", _("Next photo"), lambda: self._step(1))
        close = icon_button("x", _("Close the preview"), browse.uncover)
        bar = row(self.title, None, self._stars, 12, landmarks, 12, back, self._position, ahead, 12, close)
        self.setLayout(column(bar, self.view, margin=12))
        self.hide()
        self._photo.changed.connect(self._show_title)
        self.view.piece_clicked.connect(partial(browse.search_piece, self._photo))
        self._grid.preview_requested.connect(self.open)
        browse.uncovered.connect(lambda: self._photo.show(None))
        command = browse.commands.when(lambda: len(grid.selected), _("Large preview"), self.open)
        browse.commands.add("view/grid photo/find", command)

    def open(self) -> None:
        if len(self._grid.selected):
            self._browse.cover(self)
            self._show_current()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Space, Qt.Key.Key_Escape):
            self._browse.uncover()
        elif event.key() in widgets.ENTER_KEYS:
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

    def _show_current(self) -> None:
        self._photo.show(self._browse.selection.current, self._browse.selection.piece)
        self._stars.show_photos(self._browse.selection.ids)
        number, total = (self._grid.current or 0) + 1, len(self._grid.source)
        self._position.setText(_("{number:,} of {total:,}", number=number, total=total))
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
        self.photo, self._piece = ViewedPhoto(browse.app, self), piece
        self.caption = ElidedLabel(role="muted", centre=True)
        self.anchor: Anchor | None = None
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
        lacking = _("No {part} was found in {name}", part=label_text(part), name=decoded.name)
        self.caption.setText(lacking if analysis and not self.anchor else decoded.name)
        if part:
            self.set_relative_view(QPointF(), 1)

    def relative_view(self, anchor: Anchor) -> tuple[QPointF, float]:
        """Returns the view's centre and width, in the anchor's widths."""
        offset = self.centre - QPointF(anchor.x, anchor.y)
        return offset / anchor.width, self.visible_area.width() / anchor.width

    def set_relative_view(self, centre: QPointF, width: float) -> None:
        if anchor := self.anchor:
            zoom = self.zoom * self.visible_area.width() / (width * anchor.width)
            self.look_at(QPointF(anchor.x, anchor.y) + centre * anchor.width, zoom)


class SideBySide(QWidget):
    """Photos that zoom and pan together, and can be lined up on a part."""

    def __init__(self, browse: BrowseContext) -> None:
        super().__init__()
        self._browse = browse
        selected = zip_longest(browse.selection.ids.tolist(), browse.selection.pieces)
        self.panes = [_Pane(browse, photo, piece_ref_of(piece)) for photo, piece in selected]
        titles = {"": _("Whole photo")} | {part: label_title(part) for part in PARTS}
        self.part = choice_box(_("Line up on"), titles)
        self.part.currentIndexChanged.connect(self._line_up)
        title, close = TextLabel(_("Side by side"), "heading"), icon_button("x", _("Close"), browse.uncover)
        bar = row(title, None, TextLabel(_("Line up on"), "muted"), self.part, 12, close)
        panes = row()
        for pane in self.panes:
            panes.addLayout(column(pane, pane.caption), 1)
            pane.photo.changed.connect(self._line_up)
            pane.moved.connect(partial(self._follow, pane))
        self.setLayout(column(bar, panes, margin=12))

    def resizeEvent(self, event: object) -> None:
        self._line_up()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape:
            self._browse.uncover()
        else:
            event.ignore()

    def _line_up(self) -> None:
        for pane in self.panes:
            with QSignalBlocker(pane):  # Only the user's moves lead the other panes.
                pane.line_up(self.part.currentData())

    def _follow(self, leader: _Pane) -> None:
        for pane in self.panes:
            if leader.anchor and pane is not leader:
                with QSignalBlocker(pane):
                    pane.set_relative_view(*leader.relative_view(leader.anchor))


_ASPECTS = {"overall": N_("Overall"), "cut": N_("Cut"), "colour": N_("Colour"), "print": N_("Print")}


class MatchDialog(Dialog):
    """“Why it matched”: the query and a result side by side, with their similarities."""

    def __init__(self, browse: BrowseContext, result: int, piece: PieceRef | None) -> None:
        sides = row(spacing=16)
        super().__init__(browse.page, _("Why it matched"), sides)
        self._app, self._state = browse.app, browse.state
        self._worker = browse.app.worker(self)
        names = _("Your photo"), _("The result")
        self.views = [AnalysedPhotoView(name, ViewedPhoto(browse.app, self)) for name in names]
        self.shared = TextLabel(wrap=True)
        self._rows = QGridLayout()
        self._rows.setVerticalSpacing(10)
        self._rows.setColumnStretch(1, 1)
        scores_title = TextLabel(_("Similarity"), "section")
        tags_title = TextLabel(_("Shared tags"), "section")
        centre = column(None, scores_title, self._rows, 16, tags_title, self.shared, None)
        for view in self.views:
            sides.addLayout(self._side(view), 1)
        sides.insertWidget(1, container(centre, width=220))
        self.views[0].photo.show_query(browse.state)
        self.views[1].photo.show(result, piece)
        self.resize(browse.page.window().size() * 0.88)
        self.buttons.setFocus()

    def _side(self, view: AnalysedPhotoView) -> QVBoxLayout:
        photo, name = view.photo, ElidedLabel(role="muted")
        photo.changed.connect(lambda: name.setText(photo.decoded.name if photo.decoded else ""))
        photo.analysed.connect(self._compare)
        photo.failed.connect(self._app.report)
        return column(row(TextLabel(view.accessibleName(), "heading"), name, None), view)

    def _compare(self) -> None:
        query, result = (view.photo.shown_analysis for view in self.views)
        if query and result:
            show = partial(self._show, is_swatch=query.swatch)
            self._worker.latest(lambda _task: self._app.library.compare(query, result), show)

    def _show(self, match: Comparison, is_swatch: bool) -> None:
        """Lists the similarities. The first is the one that was searched by, so it agrees with the grid."""
        state = self._state
        scores = {"overall": match.overall, "cut": match.cut, "colour": match.colour} | match.parts
        first = state.part or {0.0: "cut", 1.0: "colour"}.get(state.colour_weight, "overall")
        if state.query(self.views[0].photo.analysis).goes_by_print and match.by_print is not None:
            first = "print"
            scores["print"] = match.by_print
        if is_swatch:  # Cloth alone has no cut.
            scores = {name: score for name, score in scores.items() if name in (first, "colour")}
        for line, (name, score) in enumerate(sorted(scores.items(), key=lambda item: item[0] != first)):
            title = _(_ASPECTS[name]) if name in _ASPECTS else label_title(name)
            bar = widgets.named(QProgressBar(textVisible=False), title)
            bar.setValue(min(max(round(100 * score), 0), 100))
            role = "" if line else "section"
            for position, cell in enumerate((TextLabel(title, role), bar, TextLabel(percent(score), role))):
                self._rows.addWidget(cell, line, position)
        self.shared.setText(comma_list([*map(label_text, match.shared_tags)]) or _("None"))
