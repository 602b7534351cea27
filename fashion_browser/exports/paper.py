"""Paints pages with Qt, as a PDF whose text stays text or as a PNG. The window's workers may call it."""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import cast

from PIL import Image, ImageFont
from PySide6.QtCore import QBuffer, QMarginsF, QSizeF
from PySide6.QtGui import QFont, QFontDatabase, QImage, QPageLayout, QPageSize, QPainter, QPdfWriter
from PySide6.QtWidgets import QApplication

Paint = Callable[[QPainter], object]  # Paints one page, in dots.

DPI = 300
DOTS_PER_MM = DPI / 25.4
_HINTS = QPainter.RenderHint.Antialiasing | QPainter.RenderHint.SmoothPixmapTransform


def _start_qt() -> None:
    """Starts Qt for its fonts, unless it is running. Only on Linux may there be no display."""
    if not QApplication.instance():
        QApplication(["fashion-browser", *(["-platform", "offscreen"] if sys.platform == "linux" else [])])
    if not QFontDatabase.families():  # A bare server has none, and Pillow brings one.
        font = cast(ImageFont.FreeTypeFont, ImageFont.load_default())
        QFontDatabase.addApplicationFontFromData(font.font_bytes)


def font_of(family: str, pixels: int, *, bold: bool = False) -> QFont:
    """Returns a font that is laid out alike at every scale. No family, or a missing one, is the window's."""
    font = QFont()
    if family:
        font.setFamilies([family, font.family()])
    font.setPixelSize(max(pixels, 1))
    font.setHintingPreference(QFont.HintingPreference.PreferNoHinting)
    font.setWeight(QFont.Weight.DemiBold if bold else QFont.Weight.Normal)
    return font


def pdf_pages(out: Path, title: str, millimetres: QSizeF, pages: Sequence[Paint]) -> None:
    """Writes a PDF with a page for each painting function."""
    _start_qt()
    buffer = QBuffer()  # Qt says nothing when a file can't be written.
    buffer.open(QBuffer.OpenModeFlag.WriteOnly)
    writer = QPdfWriter(buffer)
    writer.setTitle(title)
    writer.setCreator("Fashion Browser")
    writer.setResolution(DPI)
    size = QPageSize(millimetres, QPageSize.Unit.Millimeter, "", QPageSize.SizeMatchPolicy.ExactMatch)
    writer.setPageLayout(QPageLayout(size, QPageLayout.Orientation.Portrait, QMarginsF()))
    with QPainter(writer) as painter:
        painter.setRenderHints(_HINTS)
        for number, paint in enumerate(pages):
            if number:
                writer.newPage()
            painter.resetTransform()
            paint(painter)
    out.write_bytes(buffer.data().data())


def png_page(out: Path, title: str, millimetres: QSizeF, pages: Sequence[Paint], dpi: int = DPI) -> None:
    """Writes the first page as a PNG. It takes the same arguments as `pdf_pages`."""
    image = page_image(millimetres, pages[0], dpi)
    pixels = Image.frombytes("RGB", (image.width(), image.height()), bytes(image.constBits()), "raw", "RGBX")
    pixels.save(out, "PNG", dpi=(dpi, dpi), compress_level=3)


def page_image(millimetres: QSizeF, paint: Paint, dpi: int) -> QImage:
    _start_qt()
    image = QImage((millimetres * (dpi / 25.4)).toSize(), QImage.Format.Format_RGBX8888)
    image.fill("white")
    with QPainter(image) as painter:
        painter.setRenderHints(_HINTS)
        painter.scale(dpi / DPI, dpi / DPI)
        paint(painter)
    return image
