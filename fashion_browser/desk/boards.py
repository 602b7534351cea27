"""Reads a board's canvas from the library, makes new items for it, and finds its palette."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from fashion_browser.desk import canvas
from fashion_browser.desk.pieces import PhotoOrPiece, crop_box, matching_piece, photo_of, piece_ref_of
from fashion_browser.errors import FashionBrowserError, LibraryError
from fashion_browser.imaging.colours import Colour, shared_palette
from fashion_browser.inference.analysis import Analysis
from fashion_browser.library.edits.boards import CanvasItem
from fashion_browser.library.library import Library
from fashion_browser.library.records import PhotoRecord, PieceRef
from fashion_browser.translation import _
from fashion_browser.wording import colour_title

MOST_PHOTOS = 2000  # A larger board has only its grid and its map.
_MAX_ANALYSED = 400
_PALETTE_SIZE = 7
_MAX_WIDTH = 1.5  # Times the usual height, or a pair of shoes would dwarf a coat.


def read_canvas(library: Library, board: int) -> tuple[list[CanvasItem], list[CanvasItem]]:
    """Returns the saved items, and items for the board's other photos in tidy rows after them."""
    saved, photos = library.canvases.read(board)
    taken, unsaved = {item.id for item in saved}, []
    for record in library.photos.records(photos):
        number = -record.id  # The same at each reading, so that a selection holds.
        while number in taken:
            number -= 2**32
        unsaved.append(replace(_photo_item(record), id=number))
    return saved, canvas.stacked(canvas.placed_after(unsaved, saved), saved)


def _photo_item(record: PhotoRecord, piece: PieceRef | None = None) -> CanvasItem:
    box = crop_box(piece).scaled(record.width or 3, record.height or 4)
    aspect = box.width / box.height
    height = canvas.PHOTO_HEIGHT * min((_MAX_WIDTH if piece is None else 1) / aspect, 1)
    return CanvasItem("photo", height * aspect, height, photo=record.id, piece=piece, cut_out=bool(piece))


def photo_items(library: Library, shown: Sequence[PhotoOrPiece]) -> list[CanvasItem]:
    records = library.photos.records(list(map(photo_of, shown)))
    return list(map(_photo_item, records, map(piece_ref_of, shown)))


def pictures_on(library: Library, board: int) -> list[CanvasItem]:
    """Returns each different picture of a board, in the order of its grid."""
    shown: dict[int | None, dict[object, CanvasItem]] = defaultdict(dict)
    for item in library.canvases.read(board)[0]:
        shown[item.photo][item.piece or item.cut_out, item.crop] = item
    records = library.photos.records(library.boards.photos(board))
    return [item for record in records for item in shown[record.id].values() or [_photo_item(record)]]


def add_pieces(library: Library, board: int, pieces: Sequence[PhotoOrPiece]) -> None:
    """Adds pieces to a board as cut-outs, after what is there."""
    saved, unsaved = read_canvas(library, board)
    existing = [*saved, *unsaved]
    added = canvas.stacked(canvas.placed_after(photo_items(library, pieces), existing), existing)
    library.canvases.change(board, _("Add pieces to the board"), [*unsaved, *added])


def with_piece(library: Library, item: CanvasItem, piece: PieceRef | None) -> CanvasItem:
    """Returns the item showing another piece of its photo, or the whole, and no larger than it was."""
    assert item.photo is not None
    new = _photo_item(library.photos.record(item.photo), piece)
    factor = max(item.width, item.height) / max(new.width, new.height)
    width, height = new.width * factor, new.height * factor
    return replace(item, piece=piece, cut_out=new.cut_out, crop=None, width=width, height=height)


def as_cut_outs(library: Library, items: canvas.Items) -> list[CanvasItem]:
    """Returns the items as cut-outs. A whole photo becomes its most prominent piece."""
    cut = []
    for item, pieces in zip(items, library.pieces.of([item.photo or 0 for item in items]), strict=True):
        if item.piece or item.cut_out:
            cut.append(replace(item, cut_out=True))
        elif pieces:
            cut.append(with_piece(library, item, pieces[0].ref))
    if not cut:
        raise LibraryError(_("No piece was found there to cut out; draw one on the photo first."))
    return cut


def swatch_item(colour: str) -> CanvasItem:
    return CanvasItem("swatch", 0.4 * canvas.PHOTO_HEIGHT, 0.54 * canvas.PHOTO_HEIGHT, colour=colour)


def swatch_name(swatch: CanvasItem) -> str:
    return swatch.text or colour_title(Colour.parse(swatch.colour).name)


def palette_of(library: Library, board: int) -> list[CanvasItem]:
    """Returns the board's swatches in reading order or, if it has none, those of its pictures' colours."""
    saved, unsaved = read_canvas(library, board)
    swatches = canvas.in_reading_order([item for item in saved if item.shape == "swatch"])
    return swatches or palette_items(library, [*saved, *unsaved])


def palette_items(library: Library, items: canvas.Items) -> list[CanvasItem]:
    """Returns the pictures' colours as a row of swatches below the items."""
    colours = [colour for analysis in _analyses(library, items) for colour in analysis.colours]
    if not colours:
        raise LibraryError(_("This board has no colours yet; add photos, and wait until they are analysed."))
    swatches = [swatch_item(colour.hex) for colour in shared_palette(colours, _PALETTE_SIZE)]
    box = canvas.bounds(items)
    corner = complex(box.x1, box.y2 + canvas.GAP)
    row = canvas.in_rows(swatches, corner, float("inf"), canvas.GAP / 2)
    # A large board would dwarf swatches of the usual size.
    return canvas.scaled(row, max(box.width / (5 * canvas.PHOTO_HEIGHT), 1), corner)


def examples_of(library: Library, board: int) -> np.ndarray:
    """Returns the stored vector of each piece that the board shows, for `Query.examples`."""
    saved, unsaved = read_canvas(library, board)
    vectors = [analysis.features.vector for analysis in _analyses(library, [*saved, *unsaved])]
    if not vectors:
        reason = _("This board has nothing to search by; add photos, and wait until they are analysed.")
        raise LibraryError(reason)
    return np.array(vectors)


def _analyses(library: Library, items: canvas.Items) -> Iterator[Analysis]:
    """Yields the analysis of each piece shown, which for a whole photo is all of its pieces."""
    for item in items[:: len(items) // _MAX_ANALYSED + 1]:
        if item.photo is not None and library.photos.record(item.photo).analysed:
            with suppress(FashionBrowserError):  # Its file is offline, and nothing is stored for this model.
                whole = library.analyze(item.photo)
                shown = whole.pieces if item.piece is None else [matching_piece(whole, item.piece)]
                yield from [piece.analysis for piece in shown if piece] or [whole]
