"""A table of pieces, as the map and the comparison read it."""

import numpy as np

from fashion_browser.garments import PIECE_KINDS
from fashion_browser.library.listing.photos import PieceTable
from fashion_browser.library.records import PieceRecord

Shown = int | PieceRecord  # A whole photo by its id, or one of its pieces.


def photo_of(shown: Shown) -> int:
    return shown.photo if isinstance(shown, PieceRecord) else shown


def labels_of(table: PieceTable) -> dict[tuple[str, str], np.ndarray]:
    """A flag a row, by (facet, name)."""
    kinds = {("kind", kind): table.kinds == number for number, kind in enumerate(PIECE_KINDS)}
    return {key: flags for key, flags in (kinds | dict(table.labels())).items() if flags.any()}


def shown_of(table: PieceTable, rows: np.ndarray) -> list[Shown]:
    return [
        record or photo
        for record, photo in zip(table.records(rows), table.photos[rows].tolist(), strict=True)
    ]
