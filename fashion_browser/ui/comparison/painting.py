"""Painting a comparison's marks, and printing them."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from PySide6.QtCore import QPointF, QSizeF, Qt
from PySide6.QtGui import QColor, QFont, QImage, QPainter, QPen

from fashion_browser.desk.canvas.pictures import picture_shown
from fashion_browser.desk.comparison.comparison import Contrast
from fashion_browser.desk.comparison.sheet import Band, height_of, lay_out
from fashion_browser.desk.pieces import Shown
from fashion_browser.errors import LibraryError, PhotoError
from fashion_browser.library.library import Library
from fashion_browser.outputs import output_file
from fashion_browser.translation import _
from fashion_browser.ui import theme
from fashion_browser.ui.paper import DOTS_A_MILLIMETRE, pdf_pages
from fashion_browser.ui.photo.images import draw_fitted, to_qimage
from fashion_browser.ui.photo.zoom import rect_of

ImageOf = Callable[[Shown], QImage | None]

_TEXT_SIZES = {"title": 20, "strong": 14, "text": 13, "small": 11}
_PAGE, _MARGIN = QSizeF(210, 297), 16  # Millimetres.
_PAPER_WIDTH = 800  # In the sheet's units.
_PICTURE_SIDE = 300


def paint_band(painter: QPainter, band: Band, colours: theme.Colours, image_of: ImageOf) -> None:
    for mark in band:
        area, ink = rect_of(mark.box), QColor(getattr(colours, mark.ink, mark.ink))
        if mark.look == "fill":
            painter.setPen(QPen(QColor(128, 128, 128, 50), 0.5))  # For a white swatch on white.
            painter.setBrush(ink)
            painter.drawRect(area)
        elif mark.picture is not None:
            painter.fillRect(area, QColor(colours.panel))
            if image := image_of(mark.picture):
                draw_fitted(painter, area, image)
        elif size := _TEXT_SIZES.get(mark.look):
            font = QFont()
            font.setPixelSize(size)
            font.setWeight(QFont.Weight.DemiBold if mark.look in ("title", "strong") else QFont.Weight.Normal)
            painter.setFont(font)
            painter.setPen(ink)
            text = painter.fontMetrics().elidedText(
                mark.text, Qt.TextElideMode.ElideMiddle, int(area.width())
            )
            painter.drawText(area, int(Qt.AlignmentFlag.AlignVCenter) | int(Qt.TextFlag.TextDontClip), text)


def export_contrast(library: Library, contrast: Contrast, out: Path, force: bool = False) -> None:
    if out.suffix.lower() != ".pdf":
        raise LibraryError(_("A comparison is saved as a PDF; give its name that ending."))
    scale = (_PAGE.width() - 2 * _MARGIN) / _PAPER_WIDTH
    pages: list[list[Band]] = [[]]
    for band in lay_out(contrast, _PAPER_WIDTH):
        if pages[-1] and sum(map(height_of, [*pages[-1], band])) * scale > _PAGE.height() - 2 * _MARGIN:
            pages.append([])
        pages[-1].append(band)

    def image_of(shown: Shown) -> QImage | None:
        with suppress(PhotoError):
            return to_qimage(picture_shown(library, shown, _PICTURE_SIDE))
        return None

    def paint(bands: list[Band], painter: QPainter) -> None:
        painter.translate(QPointF(_MARGIN, _MARGIN) * DOTS_A_MILLIMETRE)
        painter.scale(scale * DOTS_A_MILLIMETRE, scale * DOTS_A_MILLIMETRE)
        for band in bands:
            paint_band(painter, band, theme.LIGHT, image_of)
            painter.translate(0, height_of(band))

    with output_file(out, force=force, is_original=library.photos.find) as draft:
        pdf_pages(draft, contrast.title, _PAGE, [partial(paint, bands) for bands in pages])
