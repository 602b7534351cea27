"""`fashion-browser compare`."""

from pathlib import Path
from typing import Annotated

import typer

from fashion_browser.cli.opened_library import open_library
from fashion_browser.cli.options import ForceOption, JsonOption, LibraryOption, ModelOption, open_model
from fashion_browser.cli.output import print_json, print_table, progress_bar, remark, say
from fashion_browser.desk.comparison.comparison import Contrast, contrast
from fashion_browser.desk.comparison.sides import side_named
from fashion_browser.desk.pieces import photo_of
from fashion_browser.garments import display_name
from fashion_browser.library.library import Library
from fashion_browser.library.records import PieceRecord
from fashion_browser.outputs import check_output
from fashion_browser.wording import percent, photo_count, plural

_SIDE = "A folder, a board or a saved search."
_LISTED = 10


def compare(
    a: Annotated[str, typer.Argument(help=_SIDE)],
    b: Annotated[str, typer.Argument(help=_SIDE)],
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Also save the page as a PDF.")] = None,
    force: ForceOption = False,
    library: LibraryOption = None,
    model: ModelOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show what sets two folders, boards or saved searches apart."""
    with open_library(library, open_model(model, fetch=False)) as opened:
        if out:
            check_output(out, force=force, is_original=opened.photos.find)
        with progress_bar("Comparing") as progress:
            found = contrast(opened, side_named(opened, a), side_named(opened, b), progress)
        if out:
            from fashion_browser.ui.comparison.painting import export_contrast
            from fashion_browser.ui.paper import start_qt

            start_qt()
            export_contrast(opened, found, out, force)
            remark(f"Saved {out}.")
        if not as_json:
            _print(opened, found)
    for share in found.shares if as_json else ():
        first, second = share.tallies
        print_json(
            {
                "facet": share.facet,
                "name": share.name,
                "a": first.share,
                "b": second.share,
                "notable": share.notable,
            }
        )


def _pieces(count: int) -> str:
    return plural("{count} piece", "{count} pieces", count)


def _print(library: Library, found: Contrast) -> None:
    for side in found.sides:
        say(f"{side.name}: {photo_count(side.photos)}, {_pieces(side.pieces)}")
        say(
            "  " + ", ".join(f"{colour.name} {colour.hex} {percent(colour.share)}" for colour in side.palette)
        )
    say()
    rows = [
        (
            share.facet,
            display_name(share.name),
            *(percent(tally.share) for tally in share.tallies),
            ("grew" if share.change > 0 else "shrank") if share.notable else "",
        )
        for share in found.shares
    ]
    print_table(("Facet", "Name", *(side.name for side in found.sides), "Beyond chance"), rows)
    for side in found.sides:
        say(f"Only in {side.name}: {_pieces(len(side.unmatched))}")
        for shown in side.unmatched[:_LISTED]:
            kind = f" ({shown.kind})" if isinstance(shown, PieceRecord) else ""
            say(f"  {library.photos.record(photo_of(shown)).path}{kind}")
