"""How an item looks, on the screen and on paper alike."""

from dataclasses import replace

from PySide6.QtCore import QPointF, QRectF, QSizeF, Qt
from PySide6.QtGui import QColor, QFont, QFontMetricsF, QImage, QPainter, QPen, QTransform

from fashion_browser.desk.canvas.geometry import resized
from fashion_browser.imaging.colours import Colour
from fashion_browser.library.edits.boards import CanvasItem, Shape
from fashion_browser.ui.photo.images import draw_fitted
from fashion_browser.wording import label_title

NOTE_PAPER, NOTE_INK = "#f7f1df", "#2a2823"
_SET_AT = 64  # Text is set at this size and then scaled, so that its lines break alike at every zoom.
_NOTE_PADDING = 0.8  # Times the text's size.
_WRAPPED = int(Qt.TextFlag.TextWordWrap | Qt.TextFlag.TextDontClip)


def font_for(shape: Shape, pixels: int = _SET_AT) -> QFont:
    font = QFont()
    font.setPixelSize(max(pixels, 1))
    font.setHintingPreference(QFont.HintingPreference.PreferNoHinting)
    font.setWeight(QFont.Weight.DemiBold if shape == "heading" else QFont.Weight.Normal)
    return font


def padding_of(item: CanvasItem) -> float:
    return _NOTE_PADDING * item.text_size * (item.shape == "note")


def with_text(item: CanvasItem, text: str) -> CanvasItem:
    """As high as the text needs, and no narrower than its longest word."""
    scale, padding = item.text_size / _SET_AT, 2 * padding_of(item)
    room = QRectF(0, 0, (item.width - padding) / scale, 0)
    needed = QFontMetricsF(font_for(item.shape)).boundingRect(room, _WRAPPED, text or " ")
    width = max(item.width, needed.width() * scale + padding)
    return replace(resized(item, width, needed.height() * scale + padding), text=text)


def on_unbroken_lines(item: CanvasItem, text: str) -> CanvasItem:
    widest = QFontMetricsF(font_for(item.shape)).size(0, text).width() + _SET_AT / 2
    return with_text(
        resized(item, widest * item.text_size / _SET_AT + 2 * padding_of(item), item.height), text
    )


def transform_of(item: CanvasItem) -> QTransform:
    return QTransform.fromTranslate(item.x, item.y).rotate(item.angle).scale(-1 if item.flipped else 1, 1)


def area_of(item: CanvasItem) -> QRectF:
    return QRectF(-item.width / 2, -item.height / 2, item.width, item.height)


def paint_item(painter: QPainter, item: CanvasItem, image: QImage | None, ink: QColor) -> None:
    """In its own coordinates. `ink` is for text that lies straight on the ground."""
    area, faint = area_of(item), QColor(ink)
    faint.setAlpha(24)
    if item.shape == "photo" and image:
        draw_fitted(
            painter, area, image
        )  # A photo that was cropped since it was placed keeps its proportions.
    elif item.shape == "photo":
        painter.fillRect(area, faint)
    elif item.shape == "swatch":
        chip, size = QRectF(area.topLeft(), QSizeF(item.width, item.width)), item.width / 8.5
        painter.setPen(QPen(faint, item.width / 120))
        painter.setBrush(QColor(item.colour))
        painter.drawRect(chip)
        # Line by line, since a Chinese font's own spacing would run past the swatch's foot.
        for line, text in enumerate((label_title(Colour.parse(item.colour).name), item.colour.upper())):
            top = item.width + size * (0.25 + 1.2 * line)
            _write(painter, area.adjusted(0, top, 0, 0), text, item.shape, size, ink)
    else:
        if padding := padding_of(item):
            painter.fillRect(area, QColor(NOTE_PAPER))
        inner = area.adjusted(padding, padding, -padding, -padding)
        _write(painter, inner, item.text, item.shape, item.text_size, QColor(NOTE_INK) if padding else ink)


def _write(painter: QPainter, area: QRectF, text: str, shape: Shape, size: float, ink: QColor) -> None:
    scale = size / _SET_AT
    painter.save()
    painter.translate(area.topLeft())
    painter.scale(scale, scale)
    painter.setFont(font_for(shape))
    painter.setPen(ink)
    painter.drawText(QRectF(QPointF(), area.size() / scale), _WRAPPED, text)
    painter.restore()
