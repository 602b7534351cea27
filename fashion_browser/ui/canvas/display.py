"""A canvas to look at."""

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter
from PySide6.QtWidgets import QGraphicsRectItem, QStyleOptionGraphicsItem, QWidget

from fashion_browser.desk.canvas.geometry import Items, bounds
from fashion_browser.garments import Box
from fashion_browser.library.edits.boards import CanvasItem
from fashion_browser.library.library import Library
from fashion_browser.translation import _
from fashion_browser.ui import theme
from fashion_browser.ui.canvas.images import CanvasImages
from fashion_browser.ui.canvas.painting import area_of, paint_item, transform_of
from fashion_browser.ui.photo.zoom import ZoomView, rect_of

_LEAST_CONTENT = 900  # Or one small note would fill the view.


class _Sprite(QGraphicsRectItem):
    def __init__(self, item: CanvasItem, images: CanvasImages) -> None:
        super().__init__()
        self._images = images
        self.take(item)

    def take(self, item: CanvasItem) -> None:
        self.item = item
        self.setRect(area_of(item))
        self.setTransform(transform_of(item))
        self.setZValue(item.layer)

    def paint(
        self, painter: QPainter, option: QStyleOptionGraphicsItem, widget: QWidget | None = None
    ) -> None:
        loaded = self._images.best(self.item) if self.item.shape == "photo" else None
        paint_item(
            painter, self.item, loaded.image if loaded else None, self.scene().palette().text().color()
        )
        if loaded and loaded.problem:
            side = min(self.item.width, self.item.height) / 4
            icon = theme.icon("link-break", "muted").pixmap(96)
            painter.drawPixmap(QRectF(-side / 2, -side / 2, side, side), icon, QRectF(icon.rect()))

    def is_clear_at(self, point: QPointF) -> bool:
        """Beside a cut-out, a click is for what lies under it."""
        loaded = self._images.best(self.item) if self.item.cut_out else None
        if not (loaded and (image := loaded.image)):
            return False
        at, area = self.mapFromScene(point) - self.rect().topLeft(), self.rect()
        x, y = int(at.x() / area.width() * image.width()), int(at.y() / area.height() * image.height())
        return image.valid(x, y) and image.pixelColor(x, y).alpha() < 64


class CanvasDisplay(ZoomView):
    zoom_range = (0.2, 60.0)
    confined = False
    margin = 36

    def __init__(self, library: Library) -> None:
        super().__init__(_("Canvas"))
        self.images = CanvasImages(library, self)
        self.images.loaded.connect(self.update)
        self.sprites: dict[int, _Sprite] = {}
        self.scene().setItemIndexMethod(self.scene().ItemIndexMethod.NoIndex)

    def show_items(self, items: Items) -> None:
        for gone in self.sprites.keys() - {item.id for item in items}:
            self.scene().removeItem(self.sprites.pop(gone))
        for item in items:
            if item.id not in self.sprites:
                self.sprites[item.id] = _Sprite(item, self.images)
                self.scene().addItem(self.sprites[item.id])
            elif self.sprites[item.id].item != item:
                self.sprites[item.id].take(item)
        self.update()

    def fit(self) -> None:
        box = bounds([sprite.item for sprite in self.sprites.values()])
        across, down = (max(_LEAST_CONTENT - side, 0) / 2 for side in (box.width, 1.5 * box.height))
        self.set_content(
            rect_of(Box(box.x1 - across, box.y1 - down / 1.5, box.x2 + across, box.y2 + down / 1.5))
        )
        super().fit()

    def reveal(self, items: Items) -> None:
        if self.fitted or not self.seen.contains(rect_of(bounds(items)).center()):
            self.fit()

    def item_at(self, point: QPointF) -> CanvasItem | None:
        at = self.to_scene(point)
        under = [sprite for sprite in self.scene().items(at) if isinstance(sprite, _Sprite)]
        return next((sprite.item for sprite in (*(s for s in under if not s.is_clear_at(at)), *under)), None)

    def items_in(
        self, area: QRectF, mode: Qt.ItemSelectionMode = Qt.ItemSelectionMode.IntersectsItemShape
    ) -> Items:
        return [sprite.item for sprite in self.scene().items(area, mode) if isinstance(sprite, _Sprite)]

    def paint_under(self, painter: QPainter) -> None:
        # A grey, on which both black and white cloth stand out.
        painter.fillRect(self.rect(), QColor(theme.colours().hover))
        seen = self.items_in(self.seen, Qt.ItemSelectionMode.IntersectsItemBoundingRect)
        photos = [item for item in seen if item.shape == "photo"]
        self.images.want_items(photos, self.magnification * self.devicePixelRatioF())
