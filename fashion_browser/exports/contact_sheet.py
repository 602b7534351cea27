"""Photos in a grid, with their names, as PDF pages or one PNG."""

import math
from collections.abc import Callable
from functools import partial
from pathlib import Path

from PIL import Image, ImageOps
from PySide6.QtCore import QRectF, QSizeF, Qt
from PySide6.QtGui import QColor, QFont, QPainter

from fashion_browser.datasets.values import tidy
from fashion_browser.errors import LibraryError
from fashion_browser.exports.paper import DOTS_A_MILLIMETRE, pdf_pages, png_page
from fashion_browser.translation import _

# The layout is in pixels of an A4 page at 200 dots an inch.
_DPI, _PAGE = 200, (1654, 2339)
_PIXELS_A_MILLIMETRE = _DPI / 25.4
_COLUMNS, _ROWS = 4, 4
_MARGIN, _GAP, _HEADING, _CAPTION, _PAGE_NUMBER = 96, 28, 96, 48, 160
_CELL = (
    (_PAGE[0] - 2 * _MARGIN - (_COLUMNS - 1) * _GAP) // _COLUMNS,
    (_PAGE[1] - 2 * _MARGIN - _HEADING - (_ROWS - 1) * _GAP) // _ROWS - _CAPTION,
)
PICTURE_SIDE = max(_CELL)
_BLANK = "#eeeef0"
_MOST_PHOTOS = {".png": 400, ".pdf": 2000}

# Returns the picture and the caption at a position. No picture leaves a grey cell.
CellSource = Callable[[int], tuple[Image.Image | None, str]]


def write_contact_sheet(out: Path, title: str, count: int, cell: CellSource) -> None:
    """Writes `count` cells as a PDF or a PNG, by the suffix of `out`, which is an `output_file`'s draft."""
    suffix = out.suffix.lower()
    if suffix not in _MOST_PHOTOS:
        raise LibraryError(_("A contact sheet is a PDF or a PNG; give its name one of those endings."))
    if count > _MOST_PHOTOS[suffix]:
        reason = _("A {format} contact sheet holds up to {most:,} photos; choose fewer.")
        raise LibraryError(reason.format(format=suffix[1:].upper(), most=_MOST_PHOTOS[suffix]))
    title = _printable(title)
    if suffix == ".png":
        columns = min(count, max(_COLUMNS, math.ceil(math.sqrt(count * 1.6))))
        rows = math.ceil(count / columns)
        width = 2 * _MARGIN + columns * (_CELL[0] + _GAP) - _GAP
        height = 2 * _MARGIN + _HEADING + rows * (_CELL[1] + _CAPTION + _GAP) - _GAP
        page = partial(_paint_page, title, "", columns, range(count), cell)
        png_page(out, title, QSizeF(width, height) / _PIXELS_A_MILLIMETRE, [page], _DPI)
    else:
        per_page = _COLUMNS * _ROWS
        runs = [range(count)[start : start + per_page] for start in range(0, count, per_page)]
        pages = [
            partial(_paint_page, title, f"{number} / {len(runs)}", _COLUMNS, positions, cell)
            for number, positions in enumerate(runs, 1)
        ]
        pdf_pages(out, title, QSizeF(*_PAGE) / _PIXELS_A_MILLIMETRE, pages)


def _paint_page(
    title: str, page_number: str, columns: int, positions: range, cell: CellSource, painter: QPainter
) -> None:
    scale = DOTS_A_MILLIMETRE / _PIXELS_A_MILLIMETRE
    painter.scale(scale, scale)
    heading = QRectF(_MARGIN, _MARGIN - 8, columns * (_CELL[0] + _GAP) - _GAP, 64)
    title_area = heading.adjusted(0, 0, -_PAGE_NUMBER if page_number else 0, 0)
    _paint_text(painter, title_area, title, 48, "#1c1c1e", Qt.AlignmentFlag.AlignLeft)
    _paint_text(painter, heading, page_number, 24, "#77777c", Qt.AlignmentFlag.AlignRight)
    for place, position in enumerate(positions):
        row, column = divmod(place, columns)
        x, y = _MARGIN + column * (_CELL[0] + _GAP), _MARGIN + _HEADING + row * (_CELL[1] + _CAPTION + _GAP)
        picture, caption = cell(position)
        filled = ImageOps.pad(picture, _CELL, color="white") if picture else Image.new("RGB", _CELL, _BLANK)
        painter.drawImage(QRectF(x, y, *_CELL), filled.toqimage())
        below = QRectF(x, y + _CELL[1], _CELL[0], _CAPTION)
        _paint_text(painter, below, _printable(caption), 20, "#55555a", Qt.AlignmentFlag.AlignHCenter)


def _paint_text(
    painter: QPainter, area: QRectF, text: str, size: int, colour: str, alignment: Qt.AlignmentFlag
) -> None:
    """Paints one line, shortened in the middle to fit, since file names often differ only at the end."""
    font = QFont()
    font.setPixelSize(size)
    font.setHintingPreference(QFont.HintingPreference.PreferNoHinting)
    painter.setFont(font)
    painter.setPen(QColor(colour))
    text = painter.fontMetrics().elidedText(text, Qt.TextElideMode.ElideMiddle, int(area.width()))
    flags = alignment | Qt.AlignmentFlag.AlignVCenter | Qt.AlignmentFlag.AlignAbsolute
    painter.drawText(area, int(flags) | int(Qt.TextFlag.TextDontClip), text)


def _printable(text: str) -> str:
    """Replaces the bytes of a file name that aren't text."""
    return tidy(text.encode(errors="replace").decode())
