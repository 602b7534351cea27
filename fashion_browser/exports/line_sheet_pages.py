"""Lays a line sheet out, and paints it. Lengths are in the paper's dots."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby, pairwise
from pathlib import Path
from statistics import median
from typing import NamedTuple

from PySide6.QtCore import QPointF, QRectF, QSizeF, Qt
from PySide6.QtGui import QColor, QFont, QFontMetricsF, QImage, QPainter, QPen, QTextLayout

from fashion_browser.exports import paper
from fashion_browser.exports.line_sheet import LineSheet, SheetEntry
from fashion_browser.garments import tidy
from fashion_browser.imaging.colours import Colour
from fashion_browser.progress import Progress, no_progress
from fashion_browser.tables import printable
from fashion_browser.wording import colour_title

_MM = paper.DOTS_PER_MM
_MARGIN, _TITLE, _FOOT, _HEADING = 14 * _MM, 17 * _MM, 2 * _MM, 8.5 * _MM
_INK, _MUTED, _RULE, _BLANK = "#1c1c1e", "#6c6c72", "#c9c9ce", "#eeeef0"
_LINE_SPACING, _CAPTION_SHARE, _LEAST_SHRUNK = 1.42, 0.38, 0.8
_MOST_LINES = {"name": 1, "category": 1, "colours": 1, "tags": 2, "note": 3}
_PDF_DPI, _PNG_DPI = 240, 200
_PDF_PIXELS, _PNG_PIXELS = 1.5e9, 100e6  # Beyond these, the pictures get a lower resolution.
_LEFT, _RIGHT = Qt.AlignmentFlag.AlignLeft, Qt.AlignmentFlag.AlignRight
_CENTRE = Qt.AlignmentFlag.AlignHCenter


class _Grid(NamedTuple):
    columns: int
    cell: QSizeF  # With a heading, the picture and its caption.
    gap: float
    picture_height: float
    text_size: float
    spare: float  # The height that a cell doesn't use.


def write_pages(
    out: Path, sheet: LineSheet, entries: Sequence[SheetEntry], progress: Progress = no_progress
) -> None:
    """Writes PDF pages or, by the suffix of `out`, one PNG with pictures of the same size."""
    grid, count, title = _grid(sheet, entries), len(entries), _one_line(sheet.title)
    if out.suffix.lower() == ".png":
        columns = min(count, max(grid.columns, math.ceil(math.sqrt(count * 1.6))))
        width = 2 * _MARGIN + columns * (grid.cell.width() + grid.gap) - grid.gap
        height = _MARGIN + _TITLE + math.ceil(count / columns) * (grid.cell.height() + grid.gap) + _MARGIN / 2
        dpi = min(_PNG_DPI, int(paper.DPI * math.sqrt(_PNG_PIXELS / (width * height))))
        pages = _Pages(sheet, entries, grid._replace(columns=columns), count, dpi, progress)
        paper.png_page(out, title, QSizeF(width, height) / _MM, [partial(pages.paint, 0)], dpi)
    else:
        area = count * grid.cell.width() * grid.picture_height
        dpi = min(_PDF_DPI, int(paper.DPI * math.sqrt(_PDF_PIXELS / area)))
        pages = _Pages(sheet, entries, grid, sheet.per_page, dpi, progress)
        paints = [partial(pages.paint, number) for number in range(pages.count)]
        paper.pdf_pages(out, title, QSizeF(*sheet.page.millimetres), paints)


def first_page(sheet: LineSheet, entries: Sequence[SheetEntry], side: int, progress: Progress) -> QImage:
    """Returns the first page as a picture with a longer side of about `side`."""
    dpi = round(side * 25.4 / max(sheet.page.millimetres))
    pages = _Pages(sheet, entries, _grid(sheet, entries), sheet.per_page, dpi, progress)
    return paper.page_image(QSizeF(*sheet.page.millimetres), partial(pages.paint, 0), dpi)


def _captions(sheet: LineSheet, entry: SheetEntry) -> list[str]:
    """Returns the chosen captions that an entry has, from the top down."""
    return [caption for caption in _MOST_LINES if caption in sheet.captions and getattr(entry, caption)]


def _grid(sheet: LineSheet, entries: Sequence[SheetEntry]) -> _Grid:
    """Returns the rows and columns in which the pictures come out largest."""
    page = QSizeF(*sheet.page.millimetres) * _MM
    across, down = page.width() - 2 * _MARGIN, page.height() - 2 * _MARGIN - _TITLE - _FOOT
    captions = {name for entry in entries for name in _captions(sheet, entry)}
    lines = sum(_MOST_LINES[name] for name in captions)
    caption = _LINE_SPACING * (lines + 0.5) if lines else 0  # Its height, in sizes of its text.
    usual_size = math.sqrt(across * down / sheet.per_page) / 23
    heading = _HEADING if entries[0].heading else 0
    aspect = median(entry.aspect for entry in entries)

    def with_columns(columns: int) -> _Grid:
        rows = math.ceil(sheet.per_page / columns)
        gap = min(0.12 * across / columns, 0.12 * down / rows, 8 * _MM)
        cell = QSizeF((across + gap) / columns - gap, (down + gap) / rows - gap)
        size = min(usual_size, _CAPTION_SHARE * cell.height() / (caption or 1))
        size = min(max(size, 1.8 * _MM), 4 * _MM)
        room = cell.height() - heading - caption * size
        height = min(room, cell.width() / aspect)
        return _Grid(columns, cell, gap, height, size, room - height)

    def score(grid: _Grid) -> float:
        """Large pictures count most, but a page looks better with full rows, and filled to its foot."""
        filled = 1 - grid.spare / grid.cell.height()
        return grid.picture_height * filled * (0.75 if sheet.per_page % grid.columns else 1)

    return max(map(with_columns, range(1, sheet.per_page + 1)), key=score)


@dataclass(frozen=True)
class _Pages:
    """Paints a sheet's pages. `dpi` is the resolution at which the pictures are loaded."""

    sheet: LineSheet
    entries: Sequence[SheetEntry]
    grid: _Grid
    per_page: int
    dpi: int
    progress: Progress

    @property
    def count(self) -> int:
        return math.ceil(len(self.entries) / self.per_page)

    def paint(self, number: int, painter: QPainter) -> None:
        grid, entries, first = self.grid, self.entries, number * self.per_page
        step = grid.cell + QSizeF(grid.gap, grid.gap)
        top = QRectF(_MARGIN, _MARGIN - 2 * _MM, grid.columns * step.width() - grid.gap, 11 * _MM)
        page_number = f"{number + 1} / {self.count}" if self.count > 1 else ""
        title = top.adjusted(0, 0, -20 * _MM, 0) if page_number else top
        _draw_text(painter, title, self.sheet.title, self._font(6.5 * _MM, bold=True), _INK, _LEFT)
        _draw_text(painter, top, page_number, self._font(2.8 * _MM), _MUTED, _RIGHT)

        def cell_of(position: int) -> QRectF:
            row, column = divmod(position - first, grid.columns)
            corner = QPointF(_MARGIN + column * step.width(), _MARGIN + _TITLE + row * step.height())
            return QRectF(corner, grid.cell)

        # Groups follow on from each other, and each run of one within a row has its heading.
        positions = range(len(entries))[first : first + self.per_page]
        runs = groupby(positions, lambda index: ((index - first) // grid.columns, entries[index].heading))
        for (_row, heading), group in runs:
            run = list(group)
            if heading:
                continued = run[0] > first and entries[run[0] - 1].heading == heading
                self._draw_heading(painter, cell_of(run[0]) | cell_of(run[-1]), heading, continued)
            for position in run:
                self.progress(position, len(entries))
                cell = cell_of(position).translated(0, _HEADING if heading else 0)
                self._draw_entry(painter, cell, entries[position])

    def _draw_heading(self, painter: QPainter, area: QRectF, text: str, continued: bool) -> None:
        line = QRectF(area.topLeft(), QSizeF(area.width(), 0.68 * _HEADING))
        font = self._font(min(1.25 * self.grid.text_size, 3.8 * _MM), bold=not continued)
        _draw_text(painter, line, text, font, _MUTED if continued else _INK, _LEFT)
        painter.setPen(QPen(QColor(_RULE if continued else _INK), 0.18 * _MM))
        painter.drawLine(line.bottomLeft(), line.bottomRight())

    def _draw_entry(self, painter: QPainter, cell: QRectF, entry: SheetEntry) -> None:
        size, width = self.grid.text_size, cell.width()
        frame = QRectF(cell.topLeft(), QSizeF(width, self.grid.picture_height))
        self._draw_picture(painter, frame, entry)
        small, italic = self._font(0.92 * size), self._font(0.92 * size)
        italic.setItalic(True)
        texts = {
            "name": ([entry.name], self._font(size, bold=True), _INK),
            "category": ([entry.category], self._font(size), _INK),
            "tags": (_tag_lines(entry.tags, small, width), small, _MUTED),
            "note": (_note_lines(entry.note, italic, width), italic, _INK),
        }
        line = QRectF(cell.left(), frame.bottom() + size * _LINE_SPACING / 2, width, size * _LINE_SPACING)
        for caption in _captions(self.sheet, entry):
            if caption == "colours":
                self._draw_chips(painter, line, entry.colours, small)
                line.translate(0, line.height())
                continue
            lines, font, ink = texts[caption]
            for text in lines:
                _draw_text(painter, line, text, font, ink, _CENTRE)
                line.translate(0, line.height())

    def _draw_picture(self, painter: QPainter, frame: QRectF, entry: SheetEntry) -> None:
        def fitted(size: QSizeF) -> QRectF:
            area = QRectF(QPointF(), size.scaled(frame.size(), Qt.AspectRatioMode.KeepAspectRatio))
            area.moveCenter(frame.center())
            return area

        area = fitted(QSizeF(entry.aspect, 1))
        if picture := entry.load(math.ceil(max(area.width(), area.height()) * self.dpi / paper.DPI)):
            painter.drawImage(fitted(QSizeF(*picture.size)), picture.toqimage())
        else:
            painter.fillRect(area, QColor(_BLANK))

    def _draw_chips(self, painter: QPainter, line: QRectF, colours: Sequence[Colour], font: QFont) -> None:
        """Paints a row of chips, each with its name where there is room for all."""
        side, metrics = self.grid.text_size, QFontMetricsF(font)
        chips: dict[str, Colour] = {}
        for colour in colours:
            chips.setdefault(colour_title(colour.name), colour)
        widths = [2.2 * side + metrics.horizontalAdvance(name) for name in chips]
        named = sum(widths) <= line.width()
        widths = widths if named else [1.4 * side] * len(chips)
        x = line.center().x() - (sum(widths) - (0.8 if named else 0.4) * side) / 2
        for name, width in zip(chips, widths, strict=True):
            painter.setPen(QPen(QColor(_RULE), 0.12 * _MM))
            painter.setBrush(QColor(chips[name].hex))
            painter.drawRect(QRectF(x, line.center().y() - side / 2, side, side))
            beside = QRectF(x + 1.4 * side, line.top(), width, line.height())
            _draw_text(painter, beside, name if named else "", font, _MUTED, _LEFT)
            x += width

    def _font(self, size: float, *, bold: bool = False) -> QFont:
        return paper.font_of(self.sheet.font, round(size), bold=bold)


def _draw_text(
    painter: QPainter, area: QRectF, text: str, font: QFont, ink: str, side: Qt.AlignmentFlag
) -> None:
    """Draws one line. A long one shrinks, and then loses its middle, as file names differ at the end."""
    text, font = _one_line(text), QFont(font)
    if (needed := QFontMetricsF(font).horizontalAdvance(text)) > area.width() + 1:
        font.setPixelSize(int(font.pixelSize() * max(area.width() / needed, _LEAST_SHRUNK)))
    painter.setFont(font)
    painter.setPen(QColor(ink))
    text = QFontMetricsF(font).elidedText(text, Qt.TextElideMode.ElideMiddle, area.width() + 1)
    flags = side | Qt.AlignmentFlag.AlignVCenter | Qt.AlignmentFlag.AlignAbsolute
    painter.drawText(area, int(flags) | int(Qt.TextFlag.TextDontClip), text)


def _tag_lines(tags: Sequence[str], font: QFont, width: float) -> list[str]:
    """Returns lines of as many whole tags as fit."""
    lines, metrics = list[str](), QFontMetricsF(font)
    for tag in tags:
        if lines and metrics.horizontalAdvance(longer := f"{lines[-1]} · {tag}") <= width:
            lines[-1] = longer
        elif len(lines) < _MOST_LINES["tags"]:
            lines.append(tag)
    return lines


def _note_lines(text: str, font: QFont, width: float) -> list[str]:
    """Returns a note's lines, the last of which ends in an ellipsis if there is more."""
    text, starts = _one_line(text), list[int]()
    layout, units = QTextLayout(text, font), text.encode("utf_16_le")  # Qt counts UTF-16 units.
    layout.beginLayout()
    while len(starts) < _MOST_LINES["note"] and (line := layout.createLine()).isValid():
        line.setLineWidth(width)
        starts.append(2 * line.textStart())
    layout.endLayout()
    lines = [units[start:end].decode("utf_16_le").strip() for start, end in pairwise([*starts, len(units)])]
    return [QFontMetricsF(font).elidedText(line, Qt.TextElideMode.ElideRight, width + 1) for line in lines]


def _one_line(text: str) -> str:
    """Returns the text without line breaks, and without the bytes of a file name that aren't text."""
    return printable(tidy(text))
