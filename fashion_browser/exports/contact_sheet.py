"""Photos in a grid, with their names, as PDF pages or one PNG."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont, ImageOps

from fashion_browser.datasets.values import tidy
from fashion_browser.errors import LibraryError
from fashion_browser.library.storage.database import chunks
from fashion_browser.translation import _

# A4 at 200 dots an inch, and its grid.
_DPI, _PAGE = 200, (1654, 2339)
_COLUMNS, _ROWS = 4, 4
_MARGIN, _GAP, _HEADING, _CAPTION = 96, 28, 96, 48
_CELL = (
    (_PAGE[0] - 2 * _MARGIN - (_COLUMNS - 1) * _GAP) // _COLUMNS,
    (_PAGE[1] - 2 * _MARGIN - _HEADING - (_ROWS - 1) * _GAP) // _ROWS - _CAPTION,
)
PICTURE_SIDE = max(_CELL)
MOST_IN_A_PNG, MOST_IN_A_PDF = 400, 2000

# Pillow's own font has only Latin letters. These come with macOS, Windows and Linux.
_SYSTEM_FONTS = ("Arial Unicode.ttf", "msyh.ttc", "NotoSansCJK-Regular.ttc", "DejaVuSans.ttf", "arial.ttf")

# Gives a picture and its caption, by position; no picture leaves a grey cell.
Cells = Callable[[int], tuple[Image.Image | None, str]]


def write_contact_sheet(out: Path, title: str, count: int, cell: Cells) -> None:
    """`out` is the draft of an `output_file`."""
    kind = out.suffix.lower()
    if kind not in (".pdf", ".png"):
        raise LibraryError(_("A contact sheet is a PDF or a PNG; give its name one of those endings."))
    if count > (most := MOST_IN_A_PDF if kind == ".pdf" else MOST_IN_A_PNG):
        reason = _("A {format} contact sheet holds up to {most:,} photos; choose fewer.")
        raise LibraryError(reason.format(format=kind[1:].upper(), most=most))
    if kind == ".png":
        columns = min(count, max(_COLUMNS, math.ceil(math.sqrt(count * 1.6))))
        rows = math.ceil(count / columns)
        width = 2 * _MARGIN + columns * (_CELL[0] + _GAP) - _GAP
        height = 2 * _MARGIN + _HEADING + rows * (_CELL[1] + _CAPTION + _GAP) - _GAP
        _page((width, height), columns, title, "", range(count), cell).save(out)
    else:
        pages = list(chunks(range(count), _COLUMNS * _ROWS))
        for number, positions in enumerate(pages):
            page = _page(_PAGE, _COLUMNS, title, f"{number + 1} / {len(pages)}", positions, cell)
            page.save(out, append=bool(number), resolution=_DPI, quality=90, title=title)


def _page(
    size: tuple[int, int], columns: int, title: str, folio: str, positions: Sequence[int], cell: Cells
) -> Image.Image:
    page = Image.new("RGB", size, "white")
    pen = ImageDraw.Draw(page)
    _write(pen, (_MARGIN, _MARGIN + 40), title, 48, size[0] - 2 * _MARGIN - 160, "#1c1c1e", "ls")
    _write(pen, (size[0] - _MARGIN, _MARGIN + 40), folio, 24, 160, "#77777c", "rs")
    for place, position in enumerate(positions):
        row, column = divmod(place, columns)
        x, y = _MARGIN + column * (_CELL[0] + _GAP), _MARGIN + _HEADING + row * (_CELL[1] + _CAPTION + _GAP)
        picture, caption = cell(position)
        page.paste(
            ImageOps.pad(picture, _CELL, color="white") if picture else Image.new("RGB", _CELL, "#eeeef0"),
            (x, y),
        )
        _write(pen, (x + _CELL[0] // 2, y + _CELL[1] + 32), caption, 20, _CELL[0], "#55555a", "ms")
    return page


def _write(
    pen: ImageDraw.ImageDraw, at: tuple[int, int], text: str, size: int, room: int, colour: str, anchor: str
) -> None:
    text = tidy(text.encode(errors="replace").decode())
    font = _font(size, text.isascii())
    kept = text
    while kept and pen.textlength(text, font) > room:
        kept = kept[:-1]
        text = f"{kept}…"
    pen.text(at, text, colour, font, anchor)


@cache
def _font(size: int, plain: bool) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    for name in () if plain else _SYSTEM_FONTS:
        with suppress(OSError):
            return ImageFont.truetype(name, size)
    return ImageFont.load_default(size)
