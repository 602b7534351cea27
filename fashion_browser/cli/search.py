"""`fashion-browser search`."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from fashion_browser.cli.batch import for_each_photo, photo_paths
from fashion_browser.cli.opened_library import (
    BoardFilter,
    ColourFilter,
    FolderFilter,
    TagFilter,
    choose_filters,
    open_library,
)
from fashion_browser.cli.options import (
    BackboneOption,
    BoxOption,
    JsonOption,
    LibraryOption,
    ModelOption,
    fetch_backbone,
    open_model,
    parse_box,
)
from fashion_browser.cli.output import print_json, print_table, say
from fashion_browser.errors import PhotoError
from fashion_browser.garments import PARTS, display_name
from fashion_browser.imaging.colours import Colour
from fashion_browser.inference.spaces import EVEN_COLOUR_WEIGHT
from fashion_browser.library.library import Library
from fashion_browser.library.query import Query, Results


def _one_of(*choices: str) -> Callable[[str | None], str | None]:
    def check(text: str | None) -> str | None:
        if text is not None and (text := text.strip().lower().removesuffix("s")) not in choices:
            raise typer.BadParameter(f"choose {', '.join(choices[:-1])} or {choices[-1]}.")
        return text

    return check


def search(
    context: typer.Context,
    photos: Annotated[
        list[Path] | None, typer.Argument(metavar="PHOTO...", help="Each is one query.")
    ] = None,
    text: Annotated[str, typer.Option(metavar="WORDS", help="Words to find, or to steer each photo.")] = "",
    part: Annotated[
        str | None, typer.Option(metavar="|".join(PARTS), callback=_one_of(*PARTS), help="Match this part.")
    ] = None,
    box: BoxOption = None,
    region: Annotated[
        str | None,
        typer.Option(metavar="top|bottom", callback=_one_of("top", "bottom"), help="One piece of an outfit."),
    ] = None,
    colour: Annotated[
        str | None, typer.Option("--colour", "--color", metavar="COLOUR", help="A name, or #rrggbb, to find.")
    ] = None,
    colour_weight: Annotated[
        float,
        typer.Option(
            "--colour-weight", "--color-weight", help="0 matches the cut alone, 1 the colour alone."
        ),
    ] = EVEN_COLOUR_WEIGHT,
    tag: TagFilter = None,
    folder: FolderFilter = None,
    in_colour: ColourFilter = None,
    board: BoardFilter = None,
    k: Annotated[int, typer.Option("-k", metavar="N", min=1, help="How many results.")] = 10,
    exact: Annotated[bool, typer.Option("--exact", help="Compare with every photo, however many.")] = False,
    fold_duplicates: Annotated[bool, typer.Option("--fold-duplicates", help="Show copies once.")] = False,
    library: LibraryOption = None,
    model: ModelOption = None,
    backbone_dir: BackboneOption = None,
    as_json: JsonOption = False,
) -> None:
    """Find garments by photo, words, part, region or colour. Filters alone list what passes them."""
    asked = bool(photos or text.strip() or colour)
    if not (asked or tag or folder or in_colour or board):
        context.fail("Give a photo, --text, --colour or a filter such as --tag.")
    if (part or box or region) and not photos:
        context.fail("--part, --box and --region need a photo.")
    if box and region:
        context.fail("Give --box or --region, not both.")
    if not 0 <= colour_weight <= 1:
        raise typer.BadParameter("give a number from 0 to 1.", param_hint="--colour-weight")
    query = Query(
        box=parse_box(box),
        part=part,
        words=text.strip(),
        colour=Colour.parse(colour) if colour else None,
        colour_weight=colour_weight,
    )
    active = open_model(model, backbone_dir, fetch=False)
    with open_library(library, active) as opened:
        filters = choose_filters(opened, tag, folder, in_colour, board)
        if (photos or query.words) and active.needs_download:
            fetch_backbone(backbone_dir)

        def answer(name: Path | str, query: Query) -> None:
            results = opened.search(query, filters, k=k, exact=exact, fold_duplicates=fold_duplicates)
            _print_results(opened, name, results, as_json)

        if photos:
            for_each_photo(
                photo_paths(photos),
                lambda path: answer(path, _with_photo(opened, query, path, region)),
                as_json,
            )
        elif asked:
            answer(text if query.words else colour or "", query)
        else:
            ids = opened.photos.ids(filters, fold_duplicates=fold_duplicates)
            _print_results(opened, "", Results(ids[:k], np.ones(len(ids[:k])), len(ids), len(ids)), as_json)


def _with_photo(library: Library, query: Query, path: Path, region: str | None) -> Query:
    if not region:
        return replace(query, photo=path)
    outfit = library.analyze(path).outfit
    if region not in outfit:
        raise PhotoError(f"This photo shows no separate {region}; mark the garment with --box instead.")
    return replace(query, photo=path, box=outfit[region])


def _print_results(library: Library, query: Path | str, results: Results, as_json: bool) -> None:
    scores = dict(zip(results.ids.tolist(), results.scores.tolist(), strict=True))
    records = library.photos.records(results.ids)
    copies = {shown: [r.path for r in library.photos.records(ids)] for shown, ids in results.folded.items()}
    if as_json:
        found = [
            {"path": r.path, "score": scores[r.id], "category": r.category, "copies": copies.get(r.id, [])}
            for r in records
        ]
        print_json({"query": query, "results": found, "searched": results.searched, "total": results.total})
        return
    rows = [
        (
            scores[r.id],
            display_name(r.category or ""),
            f"{r.path}" + " (offline)" * r.offline + (f" (+{len(copies[r.id])})" if copies.get(r.id) else ""),
        )
        for r in records
    ]
    if rows:
        print_table(("Score", "Category", "Photo"), rows, str(query))
    else:
        say(f"{query}: nothing found." if query else "No photo passes these filters.")
    if not query and len(rows) < results.total:
        say(f"These are the first {len(rows):,} of {results.total:,}; -k N shows more.")
    if results.searched < results.total:
        say(f"Searched {results.searched:,} of {results.total:,}; “fashion-browser index” does the rest.")
