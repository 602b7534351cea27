"""The `search` command, in a library or in a shared archive."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

import numpy as np
import typer
from typer import Argument, BadParameter, Option

from fashion_browser.cli import library_options, options
from fashion_browser.cli.library_options import one_of
from fashion_browser.cli.options import open_model, photo_paths
from fashion_browser.cli.output import print_json, print_table, say
from fashion_browser.errors import PhotoError
from fashion_browser.garments import PARTS, PIECE_KINDS, Box
from fashion_browser.imaging.colours import Colour
from fashion_browser.imaging.decode import load_photo
from fashion_browser.inference.analysis import Analysis
from fashion_browser.inference.spaces import EVEN_COLOUR_WEIGHT
from fashion_browser.library.library import Library
from fashion_browser.library.query import DateRange, Filters, Query, Results
from fashion_browser.library.records import PieceRecord
from fashion_browser.library.sentences import has_unknown_words
from fashion_browser.wording import label_text, plural

if TYPE_CHECKING:
    from fashion_browser.cluster.archive.searching import ArchiveHit


def _date_range(text: str | None, option: str) -> DateRange:
    first, dots, last = (text or "").partition("..")
    days = first.strip(), (last if dots else first).strip()
    try:
        return DateRange(*(date.fromisoformat(day) if day else None for day in days))
    except ValueError as error:
        raise BadParameter(
            "give a day or a range, such as 2024-03-01..2024-06-30.", param_hint=option
        ) from error


def search(
    context: typer.Context,
    photos: Annotated[list[Path] | None, Argument(metavar="PHOTO...", help="Each is one query.")] = None,
    text: Annotated[str, Option(metavar="WORDS", help="Words to find, or to steer each photo.")] = "",
    piece: Annotated[
        str | None,
        Option(
            metavar="KIND",
            callback=one_of(*PIECE_KINDS),
            help=f"Search for this piece: {', '.join(PIECE_KINDS)}.",
        ),
    ] = None,
    whole_look: Annotated[bool, Option("--whole-look", help="Find similar outfits, not one piece.")] = False,
    by_print: Annotated[bool, Option("--by-print", help="Find any garment in this print.")] = False,
    part: Annotated[
        str | None, Option(metavar="|".join(PARTS), callback=one_of(*PARTS), help="Match this part.")
    ] = None,
    box: options.BoxOption = None,
    region: Annotated[
        str | None,
        Option(metavar="top|bottom", callback=one_of("top", "bottom"), help="One piece of an outfit."),
    ] = None,
    colour: Annotated[
        str | None, Option("--colour", "--color", metavar="COLOUR", help="A name, or #rrggbb, to find.")
    ] = None,
    colour_weight: Annotated[
        float,
        Option("--colour-weight", "--color-weight", help="0 matches the cut alone, 1 the colour alone."),
    ] = EVEN_COLOUR_WEIGHT,
    tag: library_options.TagFilter = None,
    without: Annotated[
        list[str] | None, Option(metavar="TAG", help="Leave out this tag, colour or kind. Repeatable.")
    ] = None,
    folder: library_options.FolderFilter = None,
    in_colour: library_options.ColourFilter = None,
    board: library_options.BoardFilter = None,
    stars: Annotated[int, Option(metavar="N", min=0, max=5, help="Only photos with at least N stars.")] = 0,
    taken: Annotated[str | None, Option(metavar="FROM..TO", help="Only photos taken on these days.")] = None,
    added: Annotated[str | None, Option(metavar="FROM..TO", help="Only photos added on these days.")] = None,
    k: Annotated[int, Option("-k", metavar="N", min=1, help="How many results.")] = 10,
    exact: Annotated[bool, Option("--exact", help="Compare with every photo, however many.")] = False,
    fold_duplicates: Annotated[bool, Option("--fold-duplicates", help="Show copies once.")] = False,
    server: Annotated[
        str | None, Option(metavar="URI", help="Search this shared archive, and not the library.")
    ] = None,
    library: options.LibraryOption = None,
    model: options.ModelOption = None,
    backbone_dir: options.BackboneOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Find garments by photo, piece, words, part, print or colour. Filters alone list what passes them."""
    asked = bool(photos or text.strip() or colour)
    if not (asked or tag or without or piece or folder or in_colour or board or stars or taken or added):
        context.fail("Give a photo, --text, --colour or a filter such as --tag.")
    if (part or box or region or by_print) and not photos:
        context.fail("--part, --by-print, --box and --region need a photo.")
    if by_print and (part or whole_look):
        context.fail("Give --by-print without --part and --whole-look.")
    if box and region:
        context.fail("Give --box or --region, not both.")
    if sum(map(bool, (piece, region, whole_look))) > 1:
        context.fail("Give only one of --piece, --region and --whole-look.")
    if server is not None and (board or exact or fold_duplicates):
        context.fail("--board, --exact and --fold-duplicates need a library, not --server.")
    if not 0 <= colour_weight <= 1:
        raise BadParameter("give a number from 0 to 1.", param_hint="--colour-weight")
    query = Query(
        box=options.parse_box(box),
        part=part,
        words=text.strip(),
        colour=Colour.parse(colour) if colour else None,
        colour_weight=colour_weight,
        piece=piece if photos else None,
        whole_look=whole_look,
        by_print=by_print,
    )
    kinds = frozenset([piece] if piece and not photos else [])
    days = _date_range(taken, "--taken"), _date_range(added, "--added")
    active = open_model(model, backbone_dir, fetch=False)

    def narrowed(filters: Filters) -> Filters:
        return replace(filters, kinds=filters.kinds | kinds, stars=stars, taken=days[0], added=days[1])

    def ask(answer: Callable[[Path | str, Query], None], analyze: Callable[[Path], Analysis]) -> None:
        lacks_pictures = photos and not active.backbone.can_run
        if lacks_pictures or (has_unknown_words(query.words) and active.needs_download):
            options.fetch_backbone(backbone_dir)
        if photos:
            paths = photo_paths(photos)
            options.for_each_photo(
                paths, lambda path: answer(path, _with_photo(analyze, query, path, region)), as_json
            )
        else:
            answer(text if query.words else colour or "", query)

    if server is not None:
        from fashion_browser.cluster.archive import searching
        from fashion_browser.cluster.archive.archive import Archive

        with Archive(server, active) as archive:
            filters = searching.filters_for(
                archive, tag or (), library_options.colours_and_folders(in_colour, folder)
            )
            filters = narrowed(searching.filters_for(archive, without or (), filters, without=True))
            total = searching.count(archive, filters)

            def answer_shared(name: Path | str, query: Query) -> None:
                hits = list(map(_shared_hit, searching.search(archive, query, filters, k)))
                count = total if asked or len(hits) == k else len(hits)
                _print_hits(name, hits, count, count, as_json)

            ask(answer_shared, lambda path: active.analyze(load_photo(path)))
        return
    with library_options.open_library(library, active) as opened:
        filters = library_options.choose_filters(opened, tag, folder, in_colour, board)
        filters = narrowed(opened.photos.filters_for(without or (), filters, without=True))

        def answer(name: Path | str, query: Query) -> None:
            results = opened.search(query, filters, k=k, exact=exact, fold_duplicates=fold_duplicates)
            _print_local(opened, name, results, as_json)

        if asked:
            ask(answer, opened.analyze)
        else:
            ids = opened.photos.ids(filters, fold_duplicates=fold_duplicates)
            page = ids[:k]
            pieces = opened.pieces.matching(page, filters) if filters.on_garments else [None] * len(page)
            listing = Results(page, np.ones(len(page)), len(ids), len(ids), pieces=tuple(pieces))
            _print_local(opened, "", listing, as_json)


def _with_photo(analyze: Callable[[Path], Analysis], query: Query, path: Path, region: str | None) -> Query:
    if not region:
        return replace(query, photo=path)
    analysis = analyze(path)
    if region not in analysis.outfit:
        raise PhotoError(f"This photo shows no separate {region}; mark the garment with --box instead.")
    boxes = [piece.box for piece in analysis.pieces]
    if analysis.outfit[region] in boxes:
        return replace(query, photo=path, analysis=analysis, piece=boxes.index(analysis.outfit[region]))
    return replace(query, photo=path, box=analysis.outfit[region])


class Hit(NamedTuple):
    """One result, from the library or from a shared archive."""

    path: Path
    score: float
    category: str | None
    piece: PieceRecord | None
    size: tuple[int, int]
    offline: bool = False
    copies: Sequence[Path] = ()

    def to_json(self) -> dict[str, object]:
        piece = None
        if self.piece:
            piece = {"kind": self.piece.kind, "box": [round(x, 1) for x in self.piece.box.scaled(*self.size)]}
        return {
            "path": self.path,
            "score": self.score,
            "category": self.category,
            "copies": self.copies,
            "piece": piece,
        }


def _print_local(library: Library, query: Path | str, results: Results, as_json: bool) -> None:
    copies = {shown: [r.path for r in library.photos.records(ids)] for shown, ids in results.folded.items()}
    found = zip(library.photos.records(results.ids), results.scores.tolist(), results.pieces, strict=True)
    hits = [
        Hit(r.path, score, r.category, piece, (r.width, r.height), r.offline, copies.get(r.id, []))
        for r, score, piece in found
    ]
    _print_hits(query, hits, results.searched, results.total, as_json, results.labelled)


def _shared_hit(found: "ArchiveHit") -> Hit:
    entry, piece = found.entry, found.piece
    record = None
    if piece:
        record = PieceRecord(found.id, str(piece.kind), piece.box or Box(0, 0, 1, 1), piece.category)
    return Hit(found.path, found.score, entry.whole.category, record, (entry.width, entry.height))


def _print_hits(
    query: Path | str,
    hits: Sequence[Hit],
    searched: int,
    total: int,
    as_json: bool,
    labelled: dict[str, int] | None = None,
) -> None:
    if as_json:
        results = [hit.to_json() for hit in hits]
        counts = {"labelled": labelled} if labelled else {}
        print_json({"query": query, "results": results, "searched": searched, "total": total} | counts)
        return
    rows = []
    for hit in hits:
        name = (hit.piece.category or hit.piece.kind) if hit.piece else hit.category or ""
        marks = " (offline)" * hit.offline + (f" (+{len(hit.copies)})" if hit.copies else "")
        rows.append((hit.score, label_text(name), f"{hit.path}{marks}"))
    if rows:
        print_table(("Score", "Category", "Photo"), rows, str(query))
    else:
        say(f"{query}: nothing found." if query else "No photo passes these filters.")
    for label, count in (labelled or {}).items():
        say(f"Tagged {label_text(label)}: {plural('{count} piece', '{count} pieces', count)}.")
    if not query and len(rows) < total:
        say(f"These are the first {len(rows):,} of {total:,}; -k N shows more.")
    if searched < total:
        say(f"Searched {searched:,} of {total:,}; “fashion-browser index” does the rest.")
