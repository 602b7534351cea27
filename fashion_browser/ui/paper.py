"""Painting on paper: a PDF whose text stays text, or a PNG. Safe on any thread once Qt has started."""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from PIL import Image
from PySide6.QtCore import QBuffer, QMarginsF, QSizeF
from PySide6.QtGui import QImage, QPageLayout, QPageSize, QPainter, QPdfWriter
from PySide6.QtWidgets import QApplication

Paint = Callable[[QPainter], object]  # In dots.

_DPI = 300
DOTS_A_MILLIMETRE = _DPI / 25.4
_HINTS = QPainter.RenderHint.Antialiasing | QPainter.RenderHint.SmoothPixmapTransform


def start_qt() -> None:
    """For a command, which needs Qt's fonts and no window. Only on Linux may there be no display."""
    if not QApplication.instance():
        QApplication(["fashion-browser", *(["-platform", "offscreen"] if sys.platform == "linux" else [])])


def pdf_pages(out: Path, title: str, millimetres: QSizeF, pages: Sequence[Paint]) -> None:
    buffer = QBuffer()  # Qt says nothing when a file can't be written.
    buffer.open(QBuffer.OpenModeFlag.WriteOnly)
    writer = QPdfWriter(buffer)
    writer.setTitle(title)
    writer.setCreator("Fashion Browser")
    writer.setResolution(_DPI)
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


def png_page(out: Path, title: str, millimetres: QSizeF, pages: Sequence[Paint]) -> None:
    image = QImage((millimetres * DOTS_A_MILLIMETRE).toSize(), QImage.Format.Format_RGBX8888)
    image.fill("white")
    with QPainter(image) as painter:
        painter.setRenderHints(_HINTS)
        pages[0](painter)
    pixels = Image.frombytes("RGB", (image.width(), image.height()), bytes(image.constBits()), "raw", "RGBX")
    pixels.save(out, "PNG", dpi=(_DPI, _DPI), compress_level=3)
