"""How `search` prints what it found, in a library or in a shared archive."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from fashion_browser.cli.output import print_json, print_table, say
from fashion_browser.garments import Box, display_name
from fashion_browser.library.library import Library
from fashion_browser.library.query import Results
from fashion_browser.library.records import PieceRecord

if TYPE_CHECKING:
    from fashion_browser.cluster.archive.searching import ArchiveHit


class Hit(NamedTuple):
    path: Path
    score: float
    category: str | None
    piece: PieceRecord | None
    size: tuple[int, int]
    offline: bool = False
    copies: Sequence[Path] = ()


def print_local(library: Library, query: Path | str, results: Results, as_json: bool) -> None:
    copies = {shown: [r.path for r in library.photos.records(ids)] for shown, ids in results.folded.items()}
    found = zip(library.photos.records(results.ids), results.scores.tolist(), results.pieces, strict=True)
    hits = [
        Hit(r.path, score, r.category, piece, (r.width, r.height), r.offline, copies.get(r.id, []))
        for r, score, piece in found
    ]
    _print(query, hits, results.searched, results.total, as_json)


def print_shared(query: Path | str, found: "Sequence[ArchiveHit]", total: int, as_json: bool) -> None:
    hits = [
        Hit(own.path, own.score, own.entry.whole.category, _record(own), (own.entry.width, own.entry.height))
        for own in found
    ]
    _print(query, hits, total, total, as_json)


def _record(found: "ArchiveHit") -> PieceRecord | None:
    if (piece := found.piece) is None:
        return None
    return PieceRecord(found.id, str(piece.kind), piece.box or Box(0, 0, 1, 1), piece.category)


def _print(query: Path | str, hits: Sequence[Hit], searched: int, total: int, as_json: bool) -> None:
    if as_json:
        results = [
            {
                "path": hit.path,
                "score": hit.score,
                "category": hit.category,
                "copies": hit.copies,
                "piece": hit.piece
                and {
                    "kind": hit.piece.kind,
                    "box": [round(edge, 1) for edge in hit.piece.box.scaled(*hit.size)],
                },
            }
            for hit in hits
        ]
        print_json({"query": query, "results": results, "searched": searched, "total": total})
        return
    rows = [
        (
            hit.score,
            display_name((hit.piece.category or hit.piece.kind) if hit.piece else hit.category or ""),
            f"{hit.path}" + " (offline)" * hit.offline + (f" (+{len(hit.copies)})" if hit.copies else ""),
        )
        for hit in hits
    ]
    if rows:
        print_table(("Score", "Category", "Photo"), rows, str(query))
    else:
        say(f"{query}: nothing found." if query else "No photo passes these filters.")
    if not query and len(rows) < total:
        say(f"These are the first {len(rows):,} of {total:,}; -k N shows more.")
    if searched < total:
        say(f"Searched {searched:,} of {total:,}; “fashion-browser index” does the rest.")
