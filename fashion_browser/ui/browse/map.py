"""The Map view: pieces as dots from afar and as thumbnails up close, with a lasso."""

from collections.abc import Sequence

import numpy as np
from PIL import ImageColor
from PySide6 import QtGui
from PySide6.QtCore import QEvent, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QImage, QPainter, QPen, QTransform

from fashion_browser.desk import map as mapping
from fashion_browser.desk.map import ArchiveMap, ColourBy, Colouring, MapArea
from fashion_browser.desk.pieces import photos_or_pieces_at, piece_ref_of
from fashion_browser.library.query import Filters
from fashion_browser.translation import N_, _
from fashion_browser.ui import theme, widgets
from fashion_browser.ui.browse.context import BrowseContext, CentralView
from fashion_browser.ui.browse.state import GRID, MAP, BrowseState
from fashion_browser.ui.browse.tiles import PieceTiles
from fashion_browser.ui.page import TaskStrip
from fashion_browser.ui.painting import draw_fitted
from fashion_browser.ui.tasks import Task, sentence_for
from fashion_browser.ui.thumbnails import GridSource, PathSource, ThumbnailLoader
from fashion_browser.ui.widgets import ENTER_KEYS, TextLabel, button, column, row
from fashion_browser.ui.zoom import ZoomView
from fashion_browser.wording import label_text, label_title

_THUMBNAIL_SPACING = 11  # Thumbnails show once neighbours are this many pixels apart.
_MIN_SIDE, _MAX_SIDE = 56, 140  # A thumbnail's side.
_CLICK_REACH = 8
_NO_ROWS = np.zeros(0, int)


class MapView(ZoomView):
    """Points on a plane, each known by its row. A drag pans, or lassoes with Shift or `lassoing`."""

    lassoed = Signal(object)  # The rows now selected, also after a click.
    activated = Signal(int)

    zoom_range = (0.5, 400.0)
    confined = False
    margin = 36

    def __init__(self) -> None:
        super().__init__(_("Map"))
        self.lassoing = False
        self.positions = np.zeros((0, 2))
        self.selected = _NO_ROWS
        self.areas: Sequence[MapArea] = ()
        self.legend: Sequence[tuple[str, str]] = ()
        self.tiles: dict[int, QRectF] = {}  # The thumbnails as last painted.
        self.loader = ThumbnailLoader(self)
        self.loader.loaded.connect(self.update)
        self._source: GridSource = PathSource()
        self._colours = np.zeros((0, 4), np.uint8)
        self._spacing = 1.0
        self._hovered: int | None = None
        self._pressed_at: QPointF | None = None
        self._lasso: list[QPointF] = []

    def set_points(self, positions: np.ndarray, source: GridSource, *, keep_view: bool = False) -> None:
        self.positions, self._source, self._spacing = positions, source, mapping.spacing(positions)
        self.selected, self.areas, self.tiles, self._hovered = _NO_ROWS, (), {}, None
        self.set_groups(np.full(len(positions), -1), ())
        if len(positions):
            low, high = positions.min(axis=0) - 0.5, positions.max(axis=0) + 0.5
            self.set_content(QRectF(QPointF(*low.tolist()), QPointF(*high.tolist())))
        if not keep_view:
            self.fit()

    def set_groups(self, groups: np.ndarray, legend: Sequence[tuple[str, str]]) -> None:
        """Colours the points. `groups` indexes the legend of (name, colour), with -1 for grey."""
        inks = [ImageColor.getcolor(colour, "RGBA") for _name, colour in (*legend, ("", mapping.GREY))]
        self._colours, self.legend = np.array(inks, np.uint8)[groups], legend
        self.update()

    def set_selected(self, rows: np.ndarray) -> None:
        self.selected = rows
        self.update()

    def shut_down(self) -> None:
        self.loader.close()

    @property
    def points(self) -> np.ndarray:
        """The points' positions on the screen."""
        to_screen = self.to_screen
        return self.positions * to_screen.m11() + (to_screen.dx(), to_screen.dy())

    def row_at(self, point: QPointF) -> int | None:
        for index, tile in self.tiles.items():
            if tile.contains(point):
                return index
        gaps = np.abs(self.points - (point.x(), point.y())).sum(axis=1)
        return int(gaps.argmin()) if len(gaps) and gaps.min() <= _CLICK_REACH else None

    def paint_over(self, painter: QPainter) -> None:
        points, ratio, gap = self.points, self.devicePixelRatioF(), self._spacing * self.magnification
        bright = np.full(len(points), not len(self.selected))
        bright[self.selected] = True
        colours = self._colours.copy()
        colours[~bright, 3] = 50
        size, radius = self.size() * ratio, min(max(0.25 * gap + 1, 1.4), 4) * ratio
        dots = _dots_image(points * ratio, colours, radius, size.width(), size.height())
        painter.drawImage(self.rect(), dots)
        side, rows = min(max(1.6 * gap, _MIN_SIDE), _MAX_SIDE), []
        if gap >= _THUMBNAIL_SPACING:
            near = (points > -side) & (points < np.array([self.width(), self.height()]) + side)
            apart = 0.9 * side / self.magnification
            rows = mapping.spread_out(self.positions, np.flatnonzero(near.all(1)), apart)
        self.tiles = {}
        for index in rows:
            painter.setOpacity(1 if bright[index] else 0.3)
            self.tiles[index] = self._paint_tile(painter, index, QPointF(*points[index].tolist()), side)
        painter.setOpacity(1)
        areas = [area for area in self.areas if area.level == (self.zoom > 2)]
        taken = _paint_legend(painter, self.legend, QRectF(self.rect()))
        _paint_areas(painter, areas, self.to_screen, taken)
        if (hovered := self._hovered) is not None:
            above = 0 if hovered in self.tiles else _MAX_SIDE / 2 + _CLICK_REACH
            x, y = points[hovered].tolist()
            centre = QPointF(x, y - above if y > 2 * above else y + above)
            self._paint_tile(painter, hovered, centre, _MAX_SIDE)
            rows = [hovered, *rows]
        self.loader.request(self._source, rows, round(_MAX_SIDE * ratio), round(_MAX_SIDE * ratio))
        accent = QColor(theme.colours().accent_text)
        painter.setPen(QPen(accent, 1.5))
        accent.setAlpha(30)
        painter.setBrush(accent)
        painter.drawPolygon(self._lasso)

    def mousePressEvent(self, event: QtGui.QMouseEvent) -> None:
        left = event.button() == Qt.MouseButton.LeftButton
        self._pressed_at, self._hovered = event.position() if left else None, None
        if left and (self.lassoing or event.modifiers() & Qt.KeyboardModifier.ShiftModifier):
            self._lasso = [event.position()]
        else:
            super().mousePressEvent(event)

    def mouseMoveEvent(self, event: QtGui.QMouseEvent) -> None:
        super().mouseMoveEvent(event)
        if self._lasso:
            self._lasso.append(event.position())
            self.update()
        elif not event.buttons() and (row := self.row_at(event.position())) != self._hovered:
            self._hovered = row
            self.update()

    def mouseReleaseEvent(self, event: QtGui.QMouseEvent) -> None:
        super().mouseReleaseEvent(event)
        start, lasso, self._pressed_at, self._lasso = self._pressed_at, self._lasso, None, []
        if start is None:
            return
        if max((point - start).manhattanLength() for point in (*lasso, event.position())) <= _CLICK_REACH:
            row = self.row_at(start)
            rows = np.array([] if row is None else [row], int)
        elif lasso:
            rows = mapping.lassoed(self.points, np.array([(point.x(), point.y()) for point in lasso]))
        else:
            return
        adding = event.modifiers() & Qt.KeyboardModifier.ControlModifier
        self._select(np.union1d(self.selected, rows) if adding else rows)

    def mouseDoubleClickEvent(self, event: QtGui.QMouseEvent) -> None:
        if (row := self.row_at(event.position())) is None:
            self.zoom_by(2.5, event.position())
        else:
            self.activated.emit(row)

    def keyPressEvent(self, event: QtGui.QKeyEvent) -> None:
        if event.key() in ENTER_KEYS:  # The keyboard's lasso: zoom in, then take what is in view.
            corners = np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) * (self.width(), self.height())
            self._select(mapping.lassoed(self.points, corners))
        elif event.key() == Qt.Key.Key_Escape and len(self.selected):
            self._select(_NO_ROWS)
        else:
            super().keyPressEvent(event)

    def leaveEvent(self, event: QEvent) -> None:
        self._hovered = None
        self.update()

    def _select(self, rows: np.ndarray) -> None:
        self.set_selected(rows)
        self.lassoed.emit(rows)

    def _paint_tile(self, painter: QPainter, row: int, centre: QPointF, side: float) -> QRectF:
        thumbnail = self.loader.cached(self._source.key(row))
        if not (thumbnail and thumbnail.image):
            return QRectF()
        area = QRectF(centre.x() - side / 2, centre.y() - side / 2, side, side)
        tile = draw_fitted(painter, area, thumbnail.image)
        painter.setPen(QPen(QColor(*self._colours[row].tolist()), 2))
        painter.setBrush(Qt.BrushStyle.NoBrush)
        painter.drawRect(tile)
        return tile


_COLOURINGS: dict[ColourBy, str] = {
    "category": N_("Category"),
    "colour": N_("Colour"),
    "pattern": N_("Pattern"),
    "fabric": N_("Cloth"),
    "tag": N_("Your tags"),
    "folder": N_("Folder"),
    "season": N_("Season"),
}


class MapPage(CentralView):
    """The map of the photos that pass the current filters."""

    def __init__(self, browse: BrowseContext) -> None:
        super().__init__()
        self._browse, self._library = browse, browse.library
        self._layout_worker, self._worker = browse.app.worker(self), browse.app.worker(self)
        self._filters: Filters | None = None
        self._stale = False  # The library changed during the running layout.
        self.map: ArchiveMap | None = None
        self.view, self._empty = MapView(), widgets.EmptyState("map-trifold", "")
        titles: dict[str, str] = {by: _(title) for by, title in _COLOURINGS.items()}
        self.colour_by = widgets.choice_box(_("Colour by"), titles)
        self._settings = browse.view_settings.setdefault(MAP, {})
        if self._settings.get("colour_by") in titles:
            widgets.choose(self.colour_by, self._settings["colour_by"])
        self.lasso = button(_("Lasso"), self._toggle_lasso, "quiet", "selection")
        self.lasso.setCheckable(True)
        self.progress = TaskStrip(self._layout_worker, _("Cancel"))
        self.progress.setContentsMargins(14, 4, 14, 4)
        hint = widgets.ElidedLabel(_("Scroll to zoom. Shift+drag lassoes."), "muted")
        fit = widgets.icon_button("corners-out", _("Fit in the window"), self.view.fit)
        label = TextLabel(_("Colour by"), "muted")
        tools = row(label, self.colour_by, self.lasso, hint, None, fit, margin=(14, 2, 14, 2))
        self._stack = widgets.stack(self.view, self._empty)
        self.setLayout(column(tools, self.progress, self._stack, spacing=0))
        self.setFocusProxy(self.view)
        self.colour_by.currentIndexChanged.connect(self._recolour)
        self.progress.cancelled.connect(self._layout_worker.cancel)
        self.progress.cancelled.connect(lambda: browse.navigator.visit_with(view=GRID))
        self.view.lassoed.connect(self._select)
        self.view.activated.connect(self._search)

    def show_state(self, state: BrowseState) -> None:
        self.view.set_selected(_NO_ROWS)
        self._lay_out(state.filters)

    def refresh(self) -> None:
        """Lays the map out again after the running layout, or none would end during indexing."""
        self._stale = self._layout_worker.working
        if self._filters is not None and not self._stale:
            self._lay_out(self._filters)

    def lay_out_again(self) -> None:
        self._layout_worker.queue(lambda _task: mapping.forget_layout(self._library))
        self._filters = None
        self._lay_out(self._browse.state.filters)

    def shut_down(self) -> None:
        self.view.shut_down()

    def _lay_out(self, filters: Filters) -> None:
        same, by = filters == self._filters and self.progress.isHidden(), self.colour_by.currentData()
        self._filters, self._stale = filters, False

        def work(task: Task) -> tuple[ArchiveMap, Colouring]:
            archive_map = mapping.map_of(self._library, filters, task.progress)
            return archive_map, archive_map.colouring(by)

        title = "" if same else _("Laying out the map")
        self.progress.run(title, work, lambda result: self._show(*result, keep_view=same), self._on_failed)

    def _show(self, archive_map: ArchiveMap, colouring: Colouring, keep_view: bool) -> None:
        self._worker.cancel()
        before, self.map, table = self.map, archive_map, archive_map.table
        keep_view = keep_view and bool(before and len(before.table))
        selected = before.table.keys[self.view.selected] if before and keep_view else np.zeros(0)
        source = PieceTiles(
            self._library, table.keys, lambda row: photos_or_pieces_at(table, np.array([row]))[0]
        )
        self.view.set_points(archive_map.positions, source, keep_view=keep_view)
        self.view.set_groups(*colouring)
        self.view.areas = archive_map.areas
        self.view.set_selected(np.flatnonzero(np.isin(table.keys, selected)))
        self._empty.set_message(_("Nothing to map yet"), _("Photos appear here once they are analysed."))
        self._stack.setCurrentWidget(self.view if len(table) else self._empty)
        if self._stale:
            self._lay_out(self._browse.state.filters)

    def _on_failed(self, error: Exception) -> None:
        self._empty.set_message(_("The map can't be shown"), sentence_for(error))
        self._stack.setCurrentWidget(self._empty)

    def _recolour(self) -> None:
        by = self._settings["colour_by"] = self.colour_by.currentData()
        if archive_map := self.map:
            self._worker.latest(
                lambda _task: archive_map.colouring(by), lambda colouring: self.view.set_groups(*colouring)
            )

    def _toggle_lasso(self) -> None:
        self.view.lassoing = self.lasso.isChecked()
        self.view.setCursor(Qt.CursorShape.CrossCursor if self.view.lassoing else Qt.CursorShape.ArrowCursor)

    def _select(self, rows: np.ndarray) -> None:
        assert self.map
        table = self.map.table
        photos, first = np.unique(table.photos[rows], return_index=True)
        self._worker.queue(
            lambda _task: table.records(rows[first]),
            lambda pieces: None if self.isHidden() else self._browse.selection.set(photos, pieces=pieces),
        )

    def _search(self, row: int) -> None:
        assert self.map
        table, search = self.map.table, self._browse.navigator.search_photo
        self._worker.queue(
            lambda _task: table.records(np.array([row]))[0],
            lambda piece: search(int(table.photos[row]), piece=piece_ref_of(piece)),
        )


def _dots_image(points: np.ndarray, colours: np.ndarray, radius: float, width: int, height: int) -> QImage:
    """Draws many dots as one image, as Qt would take a second to paint a hundred thousand.

    Everything is in device pixels. `colours` has an RGBA row for each point.
    """
    reach = int(radius) + 1
    stride = width + 4 * reach
    pixel = np.rint(points).astype(np.intp) + 2 * reach
    visible = ((pixel >= reach) & (pixel < np.array([width, height]) + 3 * reach)).all(axis=1)
    centres, colours = pixel[visible] @ (1, stride), colours[visible]
    pixels = np.zeros((height + 4 * reach) * stride, np.uint32)
    dy, dx = np.mgrid[-reach : reach + 1, -reach : reach + 1]
    coverage = np.ceil((radius + 0.4 - np.hypot(dy, dx)).clip(0, 1) * 3) / 3
    for share in np.unique(coverage[coverage > 0]):  # Rims first, so that they never cut into a neighbour.
        packed = np.ascontiguousarray(colours * (1, 1, 1, share), np.uint8).view(np.uint32)
        pixels[centres[:, None] + (dy * stride + dx)[coverage == share]] = packed
    image = QImage(pixels.data, stride, height + 4 * reach, QImage.Format.Format_RGBA8888)
    return image.copy(2 * reach, 2 * reach, width, height)


def _paint_areas(
    painter: QPainter, areas: Sequence[MapArea], to_screen: QTransform, taken: list[QRectF]
) -> None:
    """Paints the areas' names, leaving out any that would cover an earlier one or any of `taken`."""
    metrics = painter.fontMetrics()
    for area in areas:
        text = " · ".join([label_title(area.labels[0]), *map(label_text, area.labels[1:])])
        pill = QRectF(0, 0, metrics.horizontalAdvance(text) + 16, metrics.height() + 4)
        pill.moveCenter(to_screen.map(QPointF(area.x, area.y)))
        if not any(map(pill.intersects, taken)):
            taken.append(pill)
            _paint_pill(painter, pill)
            painter.drawText(pill, Qt.AlignmentFlag.AlignCenter, text)


def _paint_legend(painter: QPainter, legend: Sequence[tuple[str, str]], room: QRectF) -> list[QRectF]:
    """Paints the legend along the bottom, and returns the areas that it covers."""
    metrics, entries, entry = painter.fontMetrics(), [], QRectF(5, 0, 0, 0)
    texts = [metrics.elidedText(name, Qt.TextElideMode.ElideMiddle, 160) for name, _colour in legend]
    for text in texts:
        width = metrics.horizontalAdvance(text) + 28
        entry = QRectF(entry.right() + 3, entry.top(), width, metrics.height() + 4)
        if entry.right() > room.width() - 8:
            entry.moveTo(8, entry.bottom() + 3)
        entries.append(entry)
    down = room.height() - 8 - entry.bottom()
    for entry, text, (_name, colour) in zip(entries, texts, legend, strict=True):
        entry.translate(0, down)
        _paint_pill(painter, entry)
        painter.drawText(entry.adjusted(20, 0, 0, 0), Qt.AlignmentFlag.AlignVCenter, text)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(QColor(colour))
        painter.drawEllipse(QPointF(entry.left() + 11, entry.center().y()), 4.5, 4.5)
    return entries


def _paint_pill(painter: QPainter, area: QRectF) -> None:
    colours = theme.colours()
    fill = QColor(colours.raised)
    fill.setAlpha(225)
    theme.paint_rounded(painter, area, area.height() / 2, fill, QColor(colours.border))
    painter.setPen(QColor(colours.text))
