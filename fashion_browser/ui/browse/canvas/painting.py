"""Painting a canvas's items, on the screen and on paper alike, and exporting a board's layout."""

from dataclasses import replace
from pathlib import Path

from PySide6.QtCore import QPointF, QRectF, QSizeF, Qt
from PySide6.QtGui import QColor, QFont, QFontMetricsF, QImage, QPainter, QPen, QTransform

from fashion_browser.desk.boards import MOST_PHOTOS, read_canvas, swatch_name
from fashion_browser.desk.canvas import Items, Page, bounds, page_of, resized
from fashion_browser.desk.cutouts import load_item_image
from fashion_browser.errors import LibraryError, PhotoError
from fashion_browser.exports.paper import DOTS_PER_MM, font_of, pdf_pages, png_page
from fashion_browser.library.edits.boards import CanvasItem, Shape
from fashion_browser.library.library import Library
from fashion_browser.library.records import Board, SkippedFile
from fashion_browser.progress import Progress, no_progress
from fashion_browser.translation import _
from fashion_browser.ui import theme
from fashion_browser.ui.painting import draw_fitted, to_qimage

NOTE_PAPER, NOTE_INK = "#f7f1df", "#2a2823"
_BASE_FONT_SIZE = 64  # Text is laid out at this size and scaled, so it wraps alike at every zoom.
_NOTE_PADDING = 0.8  # Times the text's size.
_WRAPPED = int(Qt.TextFlag.TextWordWrap | Qt.TextFlag.TextDontClip)


def font_for(shape: Shape, family: str, pixels: int = _BASE_FONT_SIZE) -> QFont:
    return font_of(family, pixels, bold=shape == "heading")


def padding_of(item: CanvasItem) -> float:
    return _NOTE_PADDING * item.text_size * (item.shape == "note")


def with_text(item: CanvasItem, text: str, family: str = "") -> CanvasItem:
    """Returns the item with this text, as tall as the text needs and no narrower than its longest word."""
    scale, padding = item.text_size / _BASE_FONT_SIZE, 2 * padding_of(item)
    room = QRectF(0, 0, (item.width - padding) / scale, 0)
    needed = QFontMetricsF(font_for(item.shape, family)).boundingRect(room, _WRAPPED, text or " ")
    width = max(item.width, needed.width() * scale + padding)
    return replace(resized(item, width, needed.height() * scale + padding), text=text)


def with_unwrapped_text(item: CanvasItem, text: str, family: str = "") -> CanvasItem:
    """Returns the item with this text, wide enough that no line wraps."""
    widest = QFontMetricsF(font_for(item.shape, family)).size(0, text).width() + _BASE_FONT_SIZE / 2
    width = widest * item.text_size / _BASE_FONT_SIZE + 2 * padding_of(item)
    return with_text(resized(item, width, item.height), text, family)


def refitted(items: Items, old_family: str, family: str) -> list[CanvasItem]:
    """Returns the headings and notes, sized for another font. A heading that didn't wrap still doesn't."""

    def wraps(item: CanvasItem) -> bool:
        return item.shape == "note" or item.width + 1 < with_unwrapped_text(item, item.text, old_family).width

    texts = (item for item in items if item.shape in ("heading", "note"))
    return [(with_text if wraps(item) else with_unwrapped_text)(item, item.text, family) for item in texts]


def transform_of(item: CanvasItem) -> QTransform:
    return QTransform.fromTranslate(item.x, item.y).rotate(item.angle).scale(-1 if item.flipped else 1, 1)


def area_of(item: CanvasItem) -> QRectF:
    return QRectF(-item.width / 2, -item.height / 2, item.width, item.height)


def chip_of(swatch: CanvasItem) -> QRectF:
    return QRectF(area_of(swatch).topLeft(), QSizeF(swatch.width, swatch.width))


def paint_item(painter: QPainter, item: CanvasItem, image: QImage | None, ink: QColor, family: str) -> None:
    """Paints an item in its local coordinates. `ink` is for text that lies straight on the background."""
    area, faint, font = area_of(item), QColor(ink), font_for(item.shape, family)
    faint.setAlpha(24)
    if item.shape == "photo" and image:
        draw_fitted(painter, area, image)  # The photo may have been cropped since it was placed.
    elif item.shape == "photo":
        painter.fillRect(area, faint)
    elif item.shape == "swatch":
        size = item.width / 8.5
        painter.setPen(QPen(faint, item.width / 120))
        painter.setBrush(QColor(item.colour))
        painter.drawRect(chip_of(item))
        # Line by line, since a Chinese font's line spacing would overflow the swatch.
        for line, text in enumerate((swatch_name(item), item.colour.upper())):
            top = item.width + size * (0.25 + 1.2 * line)
            needed = (QFontMetricsF(font).horizontalAdvance(text) + 2) / _BASE_FONT_SIZE
            _draw_text(painter, area.adjusted(0, top, 0, 0), text, font, min(size, item.width / needed), ink)
    else:
        if padding := padding_of(item):
            painter.fillRect(area, QColor(NOTE_PAPER))
            ink = QColor(NOTE_INK)
        inner = area.adjusted(padding, padding, -padding, -padding)
        _draw_text(painter, inner, item.text, font, item.text_size, ink)


def _draw_text(painter: QPainter, area: QRectF, text: str, font: QFont, size: float, ink: QColor) -> None:
    scale = size / _BASE_FONT_SIZE
    painter.save()
    painter.translate(area.topLeft())
    painter.scale(scale, scale)
    painter.setFont(font)
    painter.setPen(ink)
    painter.drawText(QRectF(QPointF(), area.size() / scale), _WRAPPED, text)
    painter.restore()


_MIN_PHOTO_SIDE = 640  # On a crowded page, so that a reader can zoom in.


def export_layout(
    library: Library,
    board: Board,
    out: Path,
    progress: Progress = no_progress,
    force: bool = False,
    size: str | None = None,
    portrait: bool | None = None,
) -> list[SkippedFile]:
    """Saves a board as it is arranged, on one page, and returns the photos that were out of reach.

    `size` and `portrait` overrule the board's page. With none at all, it is A3 and turned to fit.
    """
    if (write := {".pdf": pdf_pages, ".png": png_page}.get(out.suffix.lower())) is None:
        raise LibraryError(_("A board's layout is a PDF or a PNG; give its name one of those endings."))
    if board.photos > MOST_PHOTOS:
        reason = _("A layout holds up to {most:,} photos; take some off this board.", most=MOST_PHOTOS)
        raise LibraryError(reason)
    saved, unsaved = read_canvas(library, board.id)
    if not (items := [*saved, *unsaved]):
        raise LibraryError(_("This board is empty; add photos to it first."))
    box, style, skipped = bounds(items), library.canvases.style(board.id), dict[int, SkippedFile]()
    page = page_of(style) or Page("A3", box.width < box.height)
    page = Page(size or page.size, page.portrait if portrait is None else portrait)
    frame = page.around(box)
    scale = DOTS_PER_MM * page.millimetres[0] / frame.width

    def paint(painter: QPainter) -> None:
        painter.scale(scale, scale)
        painter.translate(-frame.x1, -frame.y1)
        page_transform = painter.transform()
        for done, item in enumerate(items):
            progress(done, len(items))
            image, problem = None, ""
            if item.photo is not None:
                side = max(round(scale * max(item.width, item.height)), _MIN_PHOTO_SIDE)
                try:
                    picture = load_item_image(library, item, side)
                    image, problem = to_qimage(picture.image), picture.problem
                except PhotoError as error:
                    problem = str(error)
                if problem:
                    skipped[item.photo] = SkippedFile(library.photos.record(item.photo).path, problem)
            painter.setTransform(transform_of(item) * page_transform)
            paint_item(painter, item, image, QColor(theme.LIGHT.text), style.font)

    with library.output_file(out, force=force) as draft:
        write(draft, board.name, QSizeF(*page.millimetres), [paint])
    return list(skipped.values())
