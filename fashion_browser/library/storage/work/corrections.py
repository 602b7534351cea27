"""A person's corrections to a photo's pieces. They name a piece by kind and box, which outlast its id."""

import json
from collections import defaultdict

from fashion_browser.garments import Box
from fashion_browser.library.records import Correction, PieceRef
from fashion_browser.library.storage.database import IN_LIST, Connection, Ids, listed


def corrections_of(connection: Connection, ids: Ids) -> dict[int, list[Correction]]:
    """By photo, oldest first."""
    found = defaultdict(list)
    for photo, old, new in connection.execute(
        f"SELECT photo, old, new FROM piece_corrections WHERE photo {IN_LIST} ORDER BY photo, made",
        (listed(ids),),
    ):
        found[photo].append(Correction(restored_piece(old), restored_piece(new)))
    return dict(found)


def corrected_photos(connection: Connection) -> list[int]:
    return [photo for (photo,) in connection.execute("SELECT DISTINCT photo FROM piece_corrections")]


def stored_piece(piece: PieceRef | None) -> str | None:
    return json.dumps([piece.kind, *map(float, piece.box)]) if piece else None


def restored_piece(text: str | None) -> PieceRef | None:
    if text is None:
        return None
    kind, *edges = json.loads(text)
    return PieceRef(kind, Box(*edges))
