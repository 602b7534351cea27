"""The commands that find photos: `search`, in a library or in a shared archive, and `duplicates`."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from datetime import date
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

import numpy as np
import typer
from typer import Argument, BadParameter, Option

from fashion_browser.cli.options import (
    BoxOption,
    SharedOptions,
    board_named,
    fetch_backbone,
    for_each_photo,
    one_of,
    parse_box,
    photo_paths,
    require_indexed,
    unknown_choice,
)
from fashion_browser.cli.output import print_json, print_table, progress_bar, say
from fashion_browser.errors import PhotoError
from fashion_browser.files import true_path
from fashion_browser.garments import PARTS, PIECE_KINDS, WHOLE_BOX
from fashion_browser.imaging.colours import COLOUR_NAMES, FAMILIES, Colour, colour_name
from fashion_browser.imaging.decode import load_photo
from fashion_browser.inference.analysis import Analysis
from fashion_browser.inference.spaces import EVEN_COLOUR_WEIGHT
from fashion_browser.library.library import Library
from fashion_browser.library.query import DateRange, Filters, Query, Results
from fashion_browser.library.records import MOST_STARS, PieceRecord
from fashion_browser.library.search.sentences import has_unknown_words
from fashion_browser.wording import describe_size, label_text, piece_count

if TYPE_CHECKING:
    from fashion_browser.cluster.archive import Archive, ArchiveRegion


@dataclass(frozen=True)
class FilterOptions:
    """The group of options that say which photos to look among."""

    tag: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Only photos with this garment, detail or tag. Repeatable."),
    ] = None
    without: Annotated[
        list[str] | None, Option(metavar="TAG", help="Leave out this tag, colour or kind. Repeatable.")
    ] = None
    folder: Annotated[
        list[Path] | None, Option(metavar="DIR", help="Only photos in this folder. Repeatable.")
    ] = None
    in_colour: Annotated[
        list[str] | None,
        Option(
            "--in-colour",
            "--in-color",
            metavar="NAME",
            help=f"Only garments in {', '.join(FAMILIES)}, or a shade such as camel. Repeatable.",
        ),
    ] = None
    board: Annotated[str | None, Option(metavar="NAME", help="Only photos on this board.")] = None
    stars: Annotated[
        int, Option(metavar="N", min=0, max=MOST_STARS, help="Only photos with at least N stars.")
    ] = 0
    taken: Annotated[str | None, Option(metavar="FROM..TO", help="Only photos taken on these days.")] = None
    added: Annotated[str | None, Option(metavar="FROM..TO", help="Only photos added on these days.")] = None

    def parse(self, kind: str | None = None) -> Filters:
        """Returns the filters but for tags and the board, which only a library or an archive can look up."""
        if unknown := [name for name in self.in_colour or () if not colour_name(name)]:
            raise unknown_choice(unknown[0], COLOUR_NAMES, "--in-colour")
        return Filters(
            colours=frozenset(filter(None, map(colour_name, self.in_colour or ()))),
            folders=frozenset(map(true_path, self.folder or ())),
            kinds=frozenset([kind] if kind else []),
            stars=self.stars,
            taken=_parse_days(self.taken, "--taken"),
            added=_parse_days(self.added, "--added"),
        )

    def look_up(self, library: Library, filters: Filters) -> Filters:
        """Adds the tags and the board to what `parse` gave."""
        require_indexed(library, filters.folders)
        if self.board is not None:
            filters = replace(filters, board=board_named(library, self.board).id)
        if self.tag:
            filters = library.photos.filters_for(self.tag, filters)
        return library.photos.filters_for(self.without, filters, without=True) if self.without else filters


def _parse_days(text: str | None, option: str) -> DateRange:
    first, dots, last = (text or "").partition("..")
    days = first.strip(), (last if dots else first).strip()
    try:
        return DateRange(*(date.fromisoformat(day) if day else None for day in days))
    except ValueError as error:
        raise BadParameter(
            "give a day or a range, such as 2024-03-01..2024-06-30.", param_hint=option
        ) from error


def search(
    *,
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
    box: BoxOption = None,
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
    filter_options: FilterOptions,
    k: Annotated[int, Option("-k", metavar="N", min=1, help="How many results.")] = 10,
    exact: Annotated[bool, Option("--exact", help="Compare with every photo, however many.")] = False,
    fold_duplicates: Annotated[bool, Option("--fold-duplicates", help="Show copies once.")] = False,
    server: Annotated[
        str | None, Option(metavar="URI", help="Search this shared archive, and not the library.")
    ] = None,
    options: SharedOptions,
) -> None:
    """Find garments by photo, piece, words, part, print or colour. Filters alone list what passes them."""
    if not (photos or text.strip() or colour or piece or any(vars(filter_options).values())):
        context.fail("Give a photo, --text, --colour or a filter such as --tag.")
    if (part or box or region or by_print) and not photos:
        context.fail("--part, --by-print, --box and --region need a photo.")
    if by_print and (part or whole_look):
        context.fail("Give --by-print without --part and --whole-look.")
    if box and region:
        context.fail("Give --box or --region, not both.")
    if sum(map(bool, (piece, region, whole_look))) > 1:
        context.fail("Give only one of --piece, --region and --whole-look.")
    if server is not None and (filter_options.board or exact or fold_duplicates):
        context.fail("--board, --exact and --fold-duplicates need a library, not --server.")
    if not 0 <= colour_weight <= 1:
        raise BadParameter("give a number from 0 to 1.", param_hint="--colour-weight")
    query = Query(
        box=parse_box(box),
        part=part,
        words=text.strip(),
        colour=Colour.parse(colour) if colour else None,
        colour_weight=colour_weight,
        piece=piece if photos else None,
        whole_look=whole_look,
        by_print=by_print,
    )
    filters = filter_options.parse(None if photos else piece)
    model = options.open_model(fetch=False)

    def search_by(path: Path) -> None:
        by_photo = replace(query, photo=path)
        if region:
            analysis = library.analyze(path) if server is None else model.analyze(load_photo(path))
            by_photo = _query_for_region(by_photo, analysis, region)
        _print_answer(path, find(by_photo), options.as_json)

    with ExitStack() as stack:
        if server is None:
            library = stack.enter_context(options.open_library(model))
            filters = filter_options.look_up(library, filters)
            find = partial(_search_library, library, filters, k, exact, fold_duplicates)
        else:
            from fashion_browser.cluster import searching
            from fashion_browser.cluster.archive import Archive

            archive = stack.enter_context(Archive(server, model))
            filters = searching.filters_for(archive, filter_options.tag or (), filters)
            filters = searching.filters_for(archive, filter_options.without or (), filters, without=True)
            find = partial(_search_archive, archive, filters, k, searching.count(archive, filters))
        lacks_pictures = photos and not model.backbone.can_run
        lacks_words = query.words and has_unknown_words(query.words) and model.needs_download
        if lacks_pictures or lacks_words:
            fetch_backbone(options.backbone_dir)
        if photos:
            for_each_photo(photo_paths(photos), search_by, options.as_json)
        else:
            _print_answer(text if query.words else colour or "", find(query), options.as_json)


def _query_for_region(query: Query, analysis: Analysis, region: str) -> Query:
    """Narrows a query to the top or the bottom of its photo's outfit."""
    if region not in analysis.outfit:
        raise PhotoError(f"This photo shows no separate {region}; mark the garment with --box instead.")
    boxes = [piece.box for piece in analysis.pieces]
    if analysis.outfit[region] in boxes:
        return replace(query, analysis=analysis, piece=boxes.index(analysis.outfit[region]))
    return replace(query, box=analysis.outfit[region])


class _Hit(NamedTuple):
    """One result, from the library or from a shared archive."""

    path: Path
    score: float
    category: str | None
    piece: "PieceRecord | ArchiveRegion | None"
    size: tuple[int, int]
    offline: bool = False
    copies: Sequence[Path] = ()

    def to_json(self) -> dict[str, object]:
        piece = None
        if self.piece:
            box = (self.piece.box or WHOLE_BOX).scaled(*self.size)
            piece = {"kind": self.piece.kind, "box": [round(edge, 1) for edge in box]}
        return {
            "path": self.path,
            "score": self.score,
            "category": self.category,
            "copies": self.copies,
            "piece": piece,
        }

    def to_row(self) -> tuple[float, str, str]:
        name = (self.piece.category or self.piece.kind) if self.piece else self.category
        marks = " (offline)" * self.offline + (f" (+{len(self.copies)})" if self.copies else "")
        return self.score, label_text(name or ""), f"{self.path}{marks}"


class _Answer(NamedTuple):
    """A search's hits, with the counts of `Results`."""

    hits: list[_Hit]
    searched: int
    total: int
    labelled: Mapping[str, int] = {}


def _search_library(
    library: Library, filters: Filters, k: int, exact: bool, fold: bool, query: Query
) -> _Answer:
    if not query.is_blank:
        results = library.search(query, filters, k=k, exact=exact, fold_duplicates=fold)
    else:
        ids = library.photos.ids(filters, fold_duplicates=fold)
        page = ids[:k]
        pieces = library.pieces.matching(page, filters) if filters.on_garments else [None] * len(page)
        results = Results(page, np.ones(len(page)), len(ids), len(ids), pieces=tuple(pieces))
    copies = {shown: [r.path for r in library.photos.records(ids)] for shown, ids in results.folded.items()}
    found = zip(library.photos.records(results.ids), results.scores.tolist(), results.pieces, strict=True)
    hits = [
        _Hit(r.path, score, r.category, piece, (r.width, r.height), r.offline, copies.get(r.id, []))
        for r, score, piece in found
    ]
    return _Answer(hits, results.searched, results.total, results.label_counts)


def _search_archive(archive: "Archive", filters: Filters, k: int, total: int, query: Query) -> _Answer:
    """Searches among the `total` photos that the server counted, which may be more than pass the filters."""
    from fashion_browser.cluster import searching

    hits = [
        _Hit(entry.file, score, entry.whole.category, piece, (entry.width, entry.height))
        for _id, entry, piece, score in searching.search(archive, query, filters, k)
    ]
    if len(hits) != k and query.is_blank:
        total = len(hits)
    return _Answer(hits, total, total)


def _print_answer(query: Path | str, answer: _Answer, as_json: bool) -> None:
    hits, searched, total, labelled = answer
    if as_json:
        results = [hit.to_json() for hit in hits]
        record = {"query": query, "results": results, "searched": searched, "total": total}
        print_json(record | ({"labelled": labelled} if labelled else {}))
        return
    if hits:
        print_table(("Score", "Category", "Photo"), [hit.to_row() for hit in hits], str(query))
    else:
        say(f"{query}: nothing found." if query else "No photo passes these filters.")
    for label, count in labelled.items():
        say(f"Tagged {label_text(label)}: {piece_count(count)}.")
    if not query and len(hits) < total:
        say(f"These are the first {len(hits):,} of {total:,}; -k N shows more.")
    if searched < total:
        say(f"Searched {searched:,} of {total:,}; “fashion-browser index” does the rest.")


def duplicates(filter_options: Annotated[FilterOptions, "tag", "folder"], options: SharedOptions) -> None:
    """List exact and near copies (resized, recompressed), the largest picture first. Nothing is deleted."""
    with options.open_library_with_model() as library:
        with progress_bar("Comparing") as progress:
            groups = library.duplicates(filter_options.look_up(library, filter_options.parse()), progress)
        for group in groups:
            records = library.photos.records(group.ids)
            if options.as_json:
                print_json({"exact": group.exact, "paths": [record.path for record in records]})
            else:
                rows = [(f"{r.width}×{r.height}", describe_size(r.size), r.path) for r in records]
                print_table(("Pixels", "Size", "Photo"), rows, "Identical" if group.exact else "Near copies")
    if not options.as_json:
        say(f"{len(groups):,} group{'s' * (len(groups) != 1)} of copies.")
