"""The piece of a photo that a search is by."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from fashion_browser.errors import BackboneMissingError, PhotoError
from fashion_browser.garments import PIECE_KINDS, Box
from fashion_browser.imaging.decode import Photo
from fashion_browser.inference.analysis import Analysis, Piece
from fashion_browser.inference.model import Model
from fashion_browser.library.query import Query, Source
from fashion_browser.library.search.planning import Example
from fashion_browser.translation import _
from fashion_browser.wording import comma_list, label_text

Decode = Callable[[Source, Box | None], Photo]  # With enough pixels for that region.

_SMALL = 0.35  # Of the long side that the backbone saw: five tokens.
_CLOSE_UP_MARGIN, _CLOSE_UP_SHARE = 0.5, 0.7


def example_of(model: Model, query: Query, analysis: Analysis, decode: Decode) -> Example:
    """The photo is decoded only for a guess at a kind that the analysis lacks, or for a close-up."""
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
    small = max(piece.box.width, piece.box.height) < _SMALL * max(
        analysis.region.width, analysis.region.height
    )
    if small and wanted is not None and query.photo is not None and not query.part:
        with suppress(PhotoError, BackboneMissingError):  # What is stored will do.
            return Example(_with_close_up(model, query.photo, piece, decode), piece.kind)
    return Example(piece.analysis, piece.kind)


def _with_close_up(model: Model, source: Source, piece: Piece, decode: Decode) -> Analysis:
    """A shoe in the street is a token or two, which tell little of its cut, and less of its colour."""
    margin = _CLOSE_UP_MARGIN * max(piece.box.width, piece.box.height) * np.array([-1, -1, 1, 1])
    photo = decode(source, around := Box(*(piece.box + margin)))
    scale = photo.image.width / photo.width
    left, top, right, bottom = map(round, around.scaled(scale, scale).clipped(*photo.image.size))
    if min(right - left, bottom - top) < 1:
        return piece.analysis
    cut = photo.image.crop((left, top, right, bottom))
    box = Box(*np.subtract(piece.box.scaled(scale, scale), (left, top, left, top)))
    close, far = model.extract_piece(Photo(cut, *cut.size), piece.kind, box).features, piece.analysis.features
    vector = _CLOSE_UP_SHARE * close.vector + (1 - _CLOSE_UP_SHARE) * far.vector
    return replace(piece.analysis, features=replace(far, vector=vector))


def _guess(model: Model, query: Query, analysis: Analysis, kind: str, decode: Decode) -> Piece:
    if kind not in PIECE_KINDS:
        kinds = comma_list([label_text(own) for own in PIECE_KINDS])
        raise PhotoError(_("A piece is one of these: {kinds}.").format(kinds=kinds))
    if query.photo is None:
        raise PhotoError(_("This photo has no such piece; choose one of its pieces."))
    guess = model.extract_piece(decode(query.photo, query.box), kind, query.box)
    features = replace(analysis.features, pieces=(guess,))
    return model.describe(features, analysis.width, analysis.height).pieces[0]
