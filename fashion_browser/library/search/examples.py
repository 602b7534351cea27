"""The piece of a photo that a search is by."""

from collections.abc import Callable
from dataclasses import replace

from fashion_browser.errors import PhotoError
from fashion_browser.garments import PIECE_KINDS
from fashion_browser.imaging.decode import Photo
from fashion_browser.inference.analysis import Analysis, Piece
from fashion_browser.inference.model import Model
from fashion_browser.library.query import Query, Source
from fashion_browser.library.search.planning import Example
from fashion_browser.translation import _
from fashion_browser.wording import comma_list, label_text

Decode = Callable[[Source], Photo]


def example_of(model: Model, query: Query, analysis: Analysis, decode: Decode) -> Example:
    """The photo is decoded only for a guess at a kind that the analysis lacks."""
    pieces, wanted = list(analysis.pieces), query.piece
    if isinstance(wanted, str):
        pieces = [piece for piece in pieces if piece.kind == wanted] or [
            _guess(model, query, analysis, wanted, decode)
        ]
    elif wanted is not None:
        if not 0 <= wanted < len(pieces):
            raise PhotoError(_("This photo has no such piece; choose one of its pieces."))
        pieces = [pieces[wanted]]
    if query.part:
        pieces = [piece for piece in pieces if piece.analysis.part_box(query.part)] or pieces
    if not pieces or query.whole_look:
        return Example(analysis)
    piece = max(pieces, key=lambda own: own.box.iou(query.box) if query.box else 0)
    return Example(piece.analysis, piece.kind)


def _guess(model: Model, query: Query, analysis: Analysis, kind: str, decode: Decode) -> Piece:
    if kind not in PIECE_KINDS:
        kinds = comma_list([label_text(own) for own in PIECE_KINDS])
        raise PhotoError(_("A piece is one of these: {kinds}.").format(kinds=kinds))
    if query.photo is None:
        raise PhotoError(_("This photo has no such piece; choose one of its pieces."))
    guess = model.extract_piece(decode(query.photo), kind, query.box)
    features = replace(analysis.features, pieces=(guess,))
    return model.describe(features, analysis.width, analysis.height).pieces[0]
