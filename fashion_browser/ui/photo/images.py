"""Pillow images as Qt images. Safe on any thread."""

from PIL import Image
from PySide6.QtCore import QPointF, QRectF, QSizeF, Qt
from PySide6.QtGui import QImage, QPainter


def to_qimage(image: Image.Image) -> QImage:
    """In the formats that Qt paints without converting."""
    formats = QImage.Format
    if image.mode == "RGBA":
        data, given, wanted = image.tobytes(), formats.Format_RGBA8888, formats.Format_ARGB32_Premultiplied
    else:
        rgb = image if image.mode == "RGB" else image.convert("RGB")
        data, given, wanted = rgb.tobytes("raw", "RGBX"), formats.Format_RGBX8888, formats.Format_RGB32
    return QImage(data, image.width, image.height, 4 * image.width, given).convertToFormat(wanted)


def draw_fitted(painter: QPainter, area: QRectF, image: QImage) -> QRectF:
    """As large as fits, in the middle. Returns where it lies."""
    frame = QRectF(QPointF(), QSizeF(image.size()).scaled(area.size(), Qt.AspectRatioMode.KeepAspectRatio))
    frame.moveCenter(area.center())
    painter.drawImage(frame, image)
    return frame


class Mipmap:
    """An image and its halves, since painting shimmers on fine weaves when it shrinks by more than two."""

    def __init__(self, image: QImage) -> None:
        self._halves = [image]

    def at_width(self, width: float) -> QImage:
        while (last := self._halves[-1]).width() > 2 * max(width, 1):
            smooth = Qt.TransformationMode.SmoothTransformation
            self._halves.append(last.scaledToWidth(last.width() // 2, smooth))
        return next((image for image in reversed(self._halves) if image.width() >= width), self._halves[0])
