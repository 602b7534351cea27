"""Pillow images as Qt images. Safe on any thread."""

from PIL import Image
from PySide6.QtGui import QImage


def to_qimage(image: Image.Image) -> QImage:
    """In the formats that Qt paints without converting."""
    data = image.convert("RGBA").tobytes()
    borrowed = QImage(data, image.width, image.height, 4 * image.width, QImage.Format.Format_RGBA8888)
    transparent = image.mode == "RGBA"
    return borrowed.convertToFormat(
        QImage.Format.Format_ARGB32_Premultiplied if transparent else QImage.Format.Format_RGB32
    )
