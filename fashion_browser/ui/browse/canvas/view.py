"""The canvas on the screen: loading its pictures, and showing, presenting and arranging its items."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import NamedTuple

from PySide6 import QtGui
from PySide6.QtCore import QEvent, QObject, QPoint, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QFont, QKeySequence, QPainter, QPen, QPolygonF
from PySide6.QtWidgets import QPlainTextEdit, QWidget

from fashion_browser.desk import canvas as arranging
from fashion_browser.desk.boards import swatch_name
from fashion_browser.desk.canvas import CORNERS, Canvas, Drag, DragAction, Items, Save, page_of
from fashion_browser.desk.cutouts import can_trace, clean_outline, load_item_image
from fashion_browser.garments import Box, tidy
from fashion_browser.imaging.decode import THUMBNAIL_SIDE
from fashion_browser.library.edits.boards import BoardStyle, CanvasItem
from fashion_browser.library.library import Library
from fashion_browser.translation import N_, _, pgettext
from fashion_browser.ui import theme
from fashion_browser.ui.browse.canvas import painting
from fashion_browser.ui.painting import box_of, rect_of, to_qimage
from fashion_browser.ui.thumbnails import GridSource, Thumbnail, ThumbnailLoader
from fashion_browser.ui.widgets import ENTER_KEYS
from fashion_browser.ui.zoom import ARROWS, ZoomView

_SIDES = [THUMBNAIL_SIDE * 2**power // 4 for power in range(6)]
_MAX_PIXELS = 30e6  # In view at once. They must fit the loader's cache, even where pictures are piled up.


class _Loaded(NamedTuple):
    version: object  # It changes when the photo is retouched, comes online, or gets another outline.
    rough: bool


class _CanvasSource(GridSource):
    def __init__(self, library: Library, wanted: Sequence[tuple[CanvasItem, int]]) -> None:
        super().__init__([_key(item, side) for item, side in wanted])
        self._library, self._wanted = library, wanted

    def load(self, row: int, width: int, height: int) -> Thumbnail:
        version = self._version(row)
        picture = load_item_image(self._library, *self._wanted[row], wait=False)
        return Thumbnail(to_qimage(picture.image), data=_Loaded(version, picture.rough))

    def refresh(self, row: int, loaded: Thumbnail) -> Thumbnail | None:
        return loaded if loaded.data and loaded.data.version == self._version(row) else None

    def _version(self, row: int) -> object:
        item, library = self._wanted[row][0], self._library
        record = library.photos.record(item.photo or 0)
        outline = item.cut_out and (library.outlines.of(record, item.piece) or library.pieces.of([record.id]))
        return record.content_hash, record.offline, outline


class _TracingSource(_CanvasSource):
    """Traces and stores the items' outlines. Its `data` is the outline, or False without Segment Anything."""

    def load(self, row: int, width: int, height: int) -> Thumbnail:
        item, library = self._wanted[row][0], self._library
        record = library.photos.record(item.photo or 0)
        return Thumbnail(data=can_trace(library) and clean_outline(library, record, item.piece))

    def refresh(self, row: int, loaded: Thumbnail) -> Thumbnail | None:
        return None


class CanvasImages(ThumbnailLoader):
    """Loads each canvas item's picture at about the size that it is shown.

    A cut-out shows rough at first. Its clean outline is traced on other threads, so that no picture waits.
    """

    stays_rough = Signal()  # Sent once, if Segment Anything hasn't been downloaded.

    def __init__(self, library: Library, parent: QObject) -> None:
        super().__init__(parent)
        self._library = library
        self._sides: dict[int, int] = {}
        self._rough: list[CanvasItem] = []
        self._told = False  # `stays_rough` was sent.
        self._tracing = ThumbnailLoader(self)
        self._tracing.loaded.connect(self._take_outlines)

    @property
    def busy(self) -> bool:
        return super().busy or self._tracing.busy

    def request_items(self, items: Sequence[CanvasItem], magnification: float) -> None:
        """Requests the items in view. One with no picture yet first gets a size that needs no original."""
        largest = math.sqrt(_MAX_PIXELS / max(len(items), 1))
        sides = [side for side in _SIDES if side <= largest] or _SIDES[:1]
        self._sides = {}
        for item in items:
            needed = 0.9 * magnification * max(item.width, item.height)
            self._sides[item.id] = next((side for side in sides if side >= needed), sides[-1])
        wanted = [(item, self._sides[item.id]) for item in items]
        quick = [(item, _SIDES[1]) for item, side in wanted if side > THUMBNAIL_SIDE and not self.best(item)]
        source = _CanvasSource(self._library, quick + wanted)
        self.request(source, range(len(source)), 1, 1)  # The source ignores this size, as each row has one.
        self._rough = [item for item in items if (best := self.best(item)) and best.data and best.data.rough]
        rough = _TracingSource(self._library, [(item, 0) for item in self._rough])
        self._tracing.request(rough, range(len(rough)), 1, 1)

    def best(self, item: CanvasItem) -> Thumbnail | None:
        """Returns the item's picture at the wanted size, or else the largest that has loaded."""
        sides = (self._sides.get(item.id, 0), *reversed(_SIDES))
        return next(filter(None, (self.cached(_key(item, side)) for side in sides)), None)

    def expire(self) -> None:
        super().expire()
        self._tracing.expire()

    def close(self) -> None:
        self._tracing.close()
        super().close()

    def _take_outlines(self) -> None:
        super().expire()
        self.loaded.emit()
        traced = (self._tracing.cached(_key(item, 0)) for item in self._rough)
        if not self._told and any(result and result.data is False for result in traced):
            self._told = True
            self.stays_rough.emit()


def _key(item: CanvasItem, side: int) -> Hashable:
    return item.photo, item.piece, item.cut_out, item.crop, side


_MIN_WIDTH, _MIN_HEIGHT = 900, 600  # Or one small note would fill the view.


class CanvasDisplay(ZoomView):
    """Shows a canvas's items, with zooming and panning."""

    zoom_range = (0.2, 60.0)
    confined = False
    margin = 36

    def __init__(self, library: Library) -> None:
        super().__init__(_("Canvas"))
        self.images = CanvasImages(library, self)
        self.images.loaded.connect(self.update)
        self.items: Items = ()  # From the bottom layer up.
        self.board_style = BoardStyle()

    @property
    def paper(self) -> Box | None:
        """Where the board's page lies, if it has one. It follows the items, as an export does."""
        page = page_of(self.board_style)
        return page.around(arranging.bounds(self.items)) if page and self.items else None

    def fit(self) -> None:
        box = self.paper or arranging.bounds(self.items)
        across, down = max(_MIN_WIDTH - box.width, 0) / 2, max(_MIN_HEIGHT - box.height, 0) / 2
        self.set_content(rect_of(box).adjusted(-across, -down, across, down))
        super().fit()

    def reveal(self, items: Items) -> None:
        """Fits the canvas to the view, if that is needed to show these items."""
        if self.fitted or not self.visible_area.contains(rect_of(arranging.bounds(items)).center()):
            self.fit()

    def item_at(self, point: QPointF) -> CanvasItem | None:
        """Returns the top item at a point of the view, looking through the gaps of cut-outs."""
        under = None
        for item in reversed(self.items):
            local = self._on_item(item, point)
            if painting.area_of(item).contains(local):
                if not self._is_transparent(item, local):
                    return item
                under = under or item
        return under

    def paint_under(self, painter: QPainter) -> None:
        # A grey, on which both black and white cloth stand out.
        painter.fillRect(self.rect(), QColor(theme.colours().hover))
        to_screen, ink = self.to_screen, self.palette().text().color()
        if paper := self.paper:
            painter.fillRect(to_screen.mapRect(rect_of(paper)), QColor("white"))
            ink = QColor(theme.LIGHT.text)
        visible = arranging.items_near(self.items, box_of(self.visible_area))
        photos = [item for item in visible if item.shape == "photo"]
        self.images.request_items(photos, self.magnification * self.devicePixelRatioF())
        for item in visible:
            loaded = self.images.best(item) if item.shape == "photo" else None
            painter.setTransform(painting.transform_of(item) * to_screen)
            painting.paint_item(painter, item, loaded.image if loaded else None, ink, self.board_style.font)
            if loaded and loaded.problem:
                side = min(item.width, item.height) / 4
                icon = theme.icon("link-break", "muted").pixmap(96)
                painter.drawPixmap(QRectF(-side / 2, -side / 2, side, side), icon, QRectF(icon.rect()))

    def _on_item(self, item: CanvasItem, point: QPointF) -> QPointF:
        return painting.transform_of(item).inverted()[0].map(self.to_scene(point))

    def _is_transparent(self, item: CanvasItem, local: QPointF) -> bool:
        loaded = self.images.best(item) if item.cut_out else None
        if not (loaded and (image := loaded.image)):
            return False
        across, down = local.x() / item.width + 0.5, local.y() / item.height + 0.5
        x, y = int(across * image.width()), int(down * image.height())
        return image.valid(x, y) and image.pixelColor(x, y).alpha() < 64


class Presentation(CanvasDisplay):
    """A board on the whole screen. The arrows and Space step through its pictures and back to the whole."""

    def __init__(
        self, library: Library, title: str, items: Items, style: BoardStyle, parent: QWidget
    ) -> None:
        super().__init__(library)
        self.setParent(parent, Qt.WindowType.Window)
        self.setWindowTitle(title)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._stops = [None, *(item for item in arranging.in_reading_order(items) if item.shape == "photo")]
        self._stop = 0
        self.items, self.board_style = items, style
        self.fit()

    def keyPressEvent(self, event: QtGui.QKeyEvent) -> None:
        key = event.key()
        if key in (Qt.Key.Key_Escape, Qt.Key.Key_F11):
            self.close()
        elif key in (*ARROWS, Qt.Key.Key_Space, Qt.Key.Key_PageUp, Qt.Key.Key_PageDown):  # As a clicker does.
            back = key in (Qt.Key.Key_Left, Qt.Key.Key_Up, Qt.Key.Key_PageUp)
            self._stop = (self._stop + (-1 if back else 1)) % len(self._stops)
            if item := self._stops[self._stop]:
                self.show_area(rect_of(arranging.bounds([item])))
            else:
                self.fit()
        else:
            super().keyPressEvent(event)

    def closeEvent(self, event: QtGui.QCloseEvent) -> None:
        self.images.close()


_MIN_FIELD_WIDTH = 260


class TextField(QPlainTextEdit):
    """Edits an item's text in place. Esc, a click elsewhere or, but in a note, Enter keeps the text."""

    finished = Signal(object, str)  # The item, and its new text.

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent, tabChangesFocus=True)
        self._canvas = parent
        self.item: CanvasItem | None = None
        self.hide()

    def open(self, item: CanvasItem, area: QRectF, font: QFont) -> None:
        self.finish()
        self.item, shape = item, item.shape
        self.setFont(font)
        names = {"heading": _("Heading"), "swatch": _("Name of the swatch")}
        self.setAccessibleName(names.get(shape) or pgettext("on a canvas", "Note"))
        self.setPlaceholderText(self.accessibleName())
        self.setPlainText(swatch_name(item) if shape == "swatch" else item.text)
        self.selectAll()
        room = QRectF(self._canvas.rect())
        lines = self.fontMetrics().lineSpacing() * (4 if shape == "note" else 1)
        narrowest = 2 * _MIN_FIELD_WIDTH if shape == "heading" else _MIN_FIELD_WIDTH
        area.setWidth(min(max(area.width() + 24, narrowest), room.width()))
        area.setHeight(min(max(area.height(), lines) + 24, room.height()))
        area.moveLeft(min(max(area.left(), 0), room.width() - area.width()))
        area.moveTop(min(max(area.top(), 0), room.height() - area.height()))
        self.setGeometry(area.toRect())
        self.show()
        self.setFocus()

    def finish(self) -> None:
        if item := self.item:
            self.item = None
            if self.hasFocus():
                self._canvas.setFocus()
            self.hide()
            self.finished.emit(item, self.toPlainText().strip())

    def event(self, event: QEvent) -> bool:
        overriding = event.type() == QEvent.Type.ShortcutOverride
        if overriding and isinstance(event, QtGui.QKeyEvent) and self._ends_editing(event):
            event.accept()
        return super().event(event)

    def keyPressEvent(self, event: QtGui.QKeyEvent) -> None:
        if self._ends_editing(event):
            self.finish()
        else:
            super().keyPressEvent(event)
            event.accept()  # Or a key that moves nothing here would move the canvas.

    def focusOutEvent(self, event: QtGui.QFocusEvent) -> None:
        super().focusOutEvent(event)
        if event.reason() != Qt.FocusReason.PopupFocusReason:
            self.finish()

    def _ends_editing(self, event: QtGui.QKeyEvent) -> bool:
        if event.key() not in ENTER_KEYS:
            return event.key() == Qt.Key.Key_Escape
        keys, one_line = event.modifiers(), self.item is not None and self.item.shape != "note"
        return bool(keys & keys.ControlModifier) or (one_line and not keys & keys.ShiftModifier)


_HANDLE_REACH, _MIN_DRAG = 9, 4
_LONGEST_NAME = 60
_Cursor, _Keys = Qt.CursorShape, Qt.KeyboardModifier
_DELETING = (Qt.Key.Key_Delete, Qt.Key.Key_Backspace)
_ACTIONS = {
    "move": (N_("Move"), _Cursor.ArrowCursor),
    "scale": (N_("Resize"), _Cursor.SizeFDiagCursor),
    "turn": (N_("Rotate"), _Cursor.CrossCursor),
    "wrap": (N_("Resize"), _Cursor.SizeHorCursor),
}


class CanvasView(CanvasDisplay):
    """A canvas to arrange. A drag on the background selects or, with Space or the middle button, pans."""

    settled = Signal()  # The items or the selection have changed, and no button is held.
    menu_requested = Signal(QPoint)
    activated = Signal(object)  # A photo or a swatch.
    dragged_out = Signal()  # The selection was dragged out of the window, and is back in its place.

    def __init__(self, library: Library, save: Save) -> None:
        super().__init__(library)
        self.canvas = Canvas(save, self._sync)
        self.field = TextField(self)
        self.field.finished.connect(self._on_typed)
        self.moved.connect(self.field.finish)
        self._pressed_at: QPointF | None = None
        self._drag: Drag | None = None
        self._dragged = False
        self._rubber_band: QRectF | None = None
        self._space_held = self._nudged = False

    @property
    def in_use(self) -> bool:
        """Whether a drag or a held arrow key is in progress."""
        return self._pressed_at is not None or self._nudged

    def type_in(self, item: CanvasItem) -> None:
        """Opens the text field on an item. A new item joins the canvas once it has text."""
        area = self.to_screen.mapRect(rect_of(arranging.bounds([item])))
        if item.shape == "swatch":
            area.setTop(area.top() + min(area.width(), area.height()))
        pixels = min(max(round(item.text_size * self.magnification), 13), 48)
        self.field.open(item, area, painting.font_for(item.shape, self.board_style.font, pixels))

    def on_canvas(self, point: QPointF) -> complex:
        in_scene = self.to_scene(point)
        return complex(in_scene.x(), in_scene.y())

    def on_screen(self, point: complex) -> QPointF:
        return self.to_screen.map(QPointF(point.real, point.imag))

    def paint_over(self, painter: QPainter) -> None:
        accent, selected = QColor(theme.colours().accent_text), self.canvas.selected
        painter.setPen(QPen(accent, 1.2))
        painter.setBrush(Qt.BrushStyle.NoBrush)
        for group in (*([item] for item in selected), *([selected] if len(selected) > 1 else ())):
            painter.drawPolygon(self._outline(group))
        painter.setBrush(QColor("white"))
        for action, point in arranging.handles(selected, 1 / self.magnification):
            grip = QRectF(self.on_screen(point), self.on_screen(point)).adjusted(-4, -4, 4, 4)
            (painter.drawEllipse if action == "turn" else painter.drawRect)(grip)
        if self._rubber_band is not None:
            accent.setAlpha(30)
            painter.setBrush(accent)
            painter.drawRect(self._rubber_band)

    def mousePressEvent(self, event: QtGui.QMouseEvent) -> None:
        self.fitted = False
        point, canvas = event.position(), self.canvas
        if event.button() == Qt.MouseButton.MiddleButton or self._space_held:
            super().mousePressEvent(event)
        elif event.button() == Qt.MouseButton.LeftButton:
            self._pressed_at = point
            adding = event.modifiers() & (_Keys.ShiftModifier | _Keys.ControlModifier)
            if handle := self._handle_at(point):
                self._drag = Drag(handle[0], canvas.selected, handle[1])
            elif item := self.item_at(point):
                if adding or item.id not in canvas.selected_ids:
                    canvas.select(canvas.selected_ids ^ {item.id} if adding else {item.id})
                self._drag = Drag("move", canvas.selected, self.on_canvas(point)) if canvas.selected else None
            elif not adding:
                canvas.select(())

    def mouseMoveEvent(self, event: QtGui.QMouseEvent) -> None:
        super().mouseMoveEvent(event)
        point, start = event.position(), self._pressed_at
        if start is None:
            handle = self._handle_at(point)
            cursor = _ACTIONS[handle[0] if handle else "move"][1]
            self.setCursor(_Cursor.OpenHandCursor if self._space_held else cursor)
        elif not self._dragged and (point - start).manhattanLength() < _MIN_DRAG:
            return
        elif self._drag and self._is_leaving(self._drag, event):
            items = self._drag.items
            self._end_drag()
            self.canvas.preview(items)
            self.dragged_out.emit()
        elif self._drag:
            self._dragged = True
            constrained = bool(event.modifiers() & _Keys.ShiftModifier)
            items = self._drag.to(self.on_canvas(point), constrained=constrained)
            if self._drag.action == "wrap":
                items = [painting.with_text(items[0], items[0].text, self.board_style.font)]
            self.canvas.preview(items)
        else:
            self._rubber_band = QRectF(start, point).normalized()
            self.update()

    def mouseReleaseEvent(self, event: QtGui.QMouseEvent) -> None:
        super().mouseReleaseEvent(event)
        drag, rubber_band, dragged, canvas = self._drag, self._rubber_band, self._dragged, self.canvas
        self._end_drag()
        if drag and dragged:
            canvas.put(_(_ACTIONS[drag.action][0]), canvas.selected)
        elif rubber_band is None:
            canvas.select(canvas.selected_ids)
        else:
            inside = [item for item in self.items if self._outline([item]).intersects(QPolygonF(rubber_band))]
            canvas.select(canvas.selected_ids | {item.id for item in inside})

    def mouseDoubleClickEvent(self, event: QtGui.QMouseEvent) -> None:
        point = event.position()
        if not (item := self.item_at(point)):
            self.fit()
        elif item.shape == "swatch" and not painting.chip_of(item).contains(self._on_item(item, point)):
            self.type_in(item)
        else:
            self._activate(item)

    def contextMenuEvent(self, event: QtGui.QContextMenuEvent) -> None:
        item = self.item_at(QPointF(event.pos()))
        if event.reason() == event.Reason.Mouse and (item is None or item.id not in self.canvas.selected_ids):
            self.canvas.select([item.id] if item else ())
        self.menu_requested.emit(event.globalPos())

    def event(self, event: QEvent) -> bool:
        """Claims Delete, so that it removes one item. The board's shortcut would remove all of a photo's."""
        if isinstance(event, QtGui.QKeyEvent) and event.type() == QEvent.Type.ShortcutOverride:
            event.setAccepted(event.key() in _DELETING)
            return True
        return super().event(event)

    def keyPressEvent(self, event: QtGui.QKeyEvent) -> None:
        key, canvas = event.key(), self.canvas
        if key == Qt.Key.Key_Space:
            self._space_held = True
        elif key in (Qt.Key.Key_BracketLeft, Qt.Key.Key_BracketRight):
            canvas.select_next(1 if key == Qt.Key.Key_BracketRight else -1)
        elif event.matches(QKeySequence.StandardKey.SelectAll):
            canvas.select_all()
        elif not canvas.selected_ids:
            super().keyPressEvent(event)
        elif key in ARROWS:
            step = ARROWS[key] * (20 if event.modifiers() & _Keys.ShiftModifier else 2) / self.magnification
            self._nudged = True
            canvas.preview(arranging.moved(canvas.selected, complex(step.x(), step.y())))
        elif key in _DELETING:
            canvas.remove_selected()
        elif key == Qt.Key.Key_Escape:
            canvas.select(())
        elif key in ENTER_KEYS:
            self._activate(canvas.selected[-1])
        else:
            super().keyPressEvent(event)

    def keyReleaseEvent(self, event: QtGui.QKeyEvent) -> None:
        if not event.isAutoRepeat() and event.key() in (Qt.Key.Key_Space, *ARROWS):
            self._release_keys()

    def focusOutEvent(self, event: QtGui.QFocusEvent) -> None:
        self._release_keys()

    def _end_drag(self) -> None:
        self._pressed_at = self._drag = self._rubber_band = None
        self._dragged = False

    def _is_leaving(self, drag: Drag, event: QtGui.QMouseEvent) -> bool:
        outside = not self.window().frameGeometry().contains(event.globalPosition().toPoint())
        return outside and drag.action == "move" and all(item.shape == "photo" for item in drag.items)

    def _release_keys(self) -> None:
        """Saves a held arrow key's moves as one edit."""
        self._space_held = False
        if self._nudged:
            self._nudged = False
            self.canvas.put(_("Move"), self.canvas.selected)

    def _outline(self, items: Items) -> QPolygonF:
        return QPolygonF([self.on_screen(arranging.frame_of(items).at(corner)) for corner in CORNERS])

    def _handle_at(self, point: QPointF) -> tuple[DragAction, complex] | None:
        position, pixel = self.on_canvas(point), 1 / self.magnification
        offered = arranging.handles(self.canvas.selected, pixel)
        reach = _HANDLE_REACH * pixel
        return next((handle for handle in offered if abs(handle[1] - position) <= reach), None)

    def _sync(self) -> None:
        self.items = self.canvas.items
        self.update()
        if not self.in_use:
            self.settled.emit()

    def _activate(self, item: CanvasItem) -> None:
        if item.shape in ("note", "heading"):
            self.type_in(item)
        else:
            self.activated.emit(item)

    def _on_typed(self, item: CanvasItem, text: str) -> None:
        if item.shape == "swatch":
            name = tidy(text)[:_LONGEST_NAME]  # Without one, the swatch has its colour's again.
            if name != swatch_name(item):
                self.canvas.put(_("Rename the swatch"), [replace(item, text=name)])
            return
        fit = painting.with_unwrapped_text if item.shape == "heading" else painting.with_text
        typed = fit(item, text, self.board_style.font)
        if text == item.text:
            self.settled.emit()
        elif not text:
            self.canvas.put(_("Remove from the board"), (), [item])
        elif item.text:
            self.canvas.put(_("Typing"), [typed])
        else:
            self.canvas.add(_("Typing"), [typed])
            self.reveal([typed])
