"""Pillow images as Qt images. Safe on any thread."""

from PIL import Image
from PySide6.QtGui import QImage


def to_qimage(image: Image.Image) -> QImage:
    """In the formats that Qt paints without converting."""
    formats = QImage.Format
    if image.mode == "RGBA":
        data, given, wanted = image.tobytes(), formats.Format_RGBA8888, formats.Format_ARGB32_Premultiplied
    else:
        rgb = image if image.mode == "RGB" else image.convert("RGB")
        data, given, wanted = rgb.tobytes("raw", "RGBX"), formats.Format_RGBX8888, formats.Format_RGB32
    return QImage(data, image.width, image.height, 4 * image.width, given).convertToFormat(wanted)
