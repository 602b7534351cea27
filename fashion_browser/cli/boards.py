"""The `boards` and `compare` commands."""

from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, BadParameter, Option

from fashion_browser.cli import output
from fashion_browser.cli.library_options import (
    PhotosArgument,
    board_named,
    find_board,
    open_library,
    open_with_model,
    photo_ids,
)
from fashion_browser.cli.options import ForceOption, JsonOption, LibraryOption, ModelOption
from fashion_browser.desk.pages import PAGE_SIZES, Page
from fashion_browser.exports.line_sheet import CAPTIONS, GROUPINGS, MOST_A_PAGE, LineSheet, write_line_sheet
from fashion_browser.library.library import Library
from fashion_browser.library.records import PieceRecord, SkippedFile
from fashion_browser.outputs import check_output
from fashion_browser.wording import label_text, percent, photo_count, plural

if TYPE_CHECKING:
    from fashion_browser.desk.comparison import SetComparison


boards = typer.Typer()
_Name = Annotated[str, Argument(metavar="BOARD")]


@boards.command("list")
def list_boards(library: LibraryOption = None, as_json: JsonOption = False) -> None:
    """Show the boards. “search --board NAME” shows one's photos."""
    with open_library(library) as opened:
        records = [{"name": board.name, "photos": board.photos} for board in opened.boards.all()]
    output.print_records(records, {"Board": "name", "Photos": "photos"}, as_json)


@boards.command()
def add(
    name: _Name, photos: PhotosArgument, library: LibraryOption = None, as_json: JsonOption = False
) -> None:
    """Put photos on a board, making it if it is new."""
    with open_library(library) as opened:
        ids = photo_ids(opened, photos)
        if board := find_board(opened, name):
            opened.boards.add(board.id, ids)
        else:
            opened.boards.create(name, ids)
    output.print_outcome(f"Added to “{name}”", len(ids), as_json)


@boards.command()
def remove(
    name: _Name, photos: PhotosArgument, library: LibraryOption = None, as_json: JsonOption = False
) -> None:
    """Take photos off a board."""
    with open_library(library) as opened:
        ids = photo_ids(opened, photos)
        opened.boards.remove(board_named(opened, name).id, ids)
    output.print_outcome(f"Removed from “{name}”", len(ids), as_json)


@boards.command()
def delete(name: _Name, library: LibraryOption = None, as_json: JsonOption = False) -> None:
    """Delete a board. Its photos stay in the library."""
    with open_library(library) as opened:
        board = board_named(opened, name)
        opened.boards.delete(board.id)
    output.print_outcome(f"Deleted “{board.name}”", board.photos, as_json)


def _one_of(choices: Collection[str], option: str, given: str) -> str:
    """Returns the choice that was given, whatever its case and however it spells colour."""
    wanted = given.strip().lower().replace("color", "colour")
    if found := next((choice for choice in choices if choice.lower() == wanted), None):
        return found
    raise BadParameter(f"“{given}” is none of {', '.join(choices)}.", param_hint=option)


@boards.command()
def export(
    name: _Name,
    out: Annotated[Path, Option(metavar="PATH", help="A .pdf, .png, .csv, .xlsx or .ase file, or a folder.")],
    layout: Annotated[bool, Option("--layout", help="Draw it as it is arranged, as a PDF or PNG.")] = False,
    page: Annotated[str | None, Option(metavar="SIZE", help=f"One of {', '.join(PAGE_SIZES)}.")] = None,
    portrait: Annotated[bool | None, Option("--portrait/--landscape", help="How the page is turned.")] = None,
    per_page: Annotated[
        int, Option(metavar="N", min=1, max=MOST_A_PAGE, help="Pictures on a line sheet's page.")
    ] = LineSheet.per_page,
    group_by: Annotated[
        str, Option(metavar="WHAT", help=f"Group a line sheet by {', '.join(GROUPINGS)}.")
    ] = LineSheet.grouping,
    show: Annotated[
        str, Option(metavar="LIST", help=f"Under each picture: any of {', '.join(CAPTIONS)}, or none.")
    ] = ",".join(LineSheet.captions),
    force: ForceOption = False,
    library: LibraryOption = None,
    model: ModelOption = None,
    as_json: JsonOption = False,
) -> None:
    """Save a board as its layout, a line sheet, a table, Adobe swatches, or a folder of copies."""
    from fashion_browser.desk.boards import pictures_on
    from fashion_browser.exports import photos as exports
    from fashion_browser.exports.palettes import write_palette

    page, grouping = page and _one_of(PAGE_SIZES, "--page", page), _one_of(GROUPINGS, "--group-by", group_by)
    captions = tuple(_one_of([*CAPTIONS, "none"], "--show", caption) for caption in show.split(","))
    out, suffix = out.parent.resolve() / out.name, out.suffix.lower()
    with open_with_model(library, model) as opened, output.progress_bar("Exporting") as progress:
        board = board_named(opened, name)
        opened.folders.catch_up(opened.boards.photos(board.id))
        ids = opened.boards.photos(board.id)
        count, failed = len(ids), list[SkippedFile]()
        if layout:
            from fashion_browser.ui.browse.canvas.painting import export_layout

            failed = export_layout(opened, board, out, progress, force, page, portrait)
            # The layout includes missing photos, which `ids` leaves out.
            paths = {record.path for record in opened.photos.records(ids)}
            count = len(paths | {file.path for file in failed})
        elif suffix in (".pdf", ".png"):
            paper, font = Page(page or "A4", portrait is not False), opened.canvases.style(board.id).font
            sheet = LineSheet(board.name, paper, per_page, grouping, captions, font)
            failed = write_line_sheet(opened, pictures_on(opened, board.id), sheet, out, progress, force)
        elif suffix in (".csv", ".tsv", ".xlsx"):
            failed = exports.sheet(opened, ids, out, progress, force)
        elif suffix == ".ase":
            write_palette(opened, board, out, force)
        else:
            failed = exports.copies(opened, ids, out, progress)
    output.print_outcome(f"Exported to {out}", count, as_json, [(file.path, file.reason) for file in failed])


_SIDE_HELP = "A folder, a board or a saved search."
_LISTED = 10


def compare(
    a: Annotated[str, Argument(help=_SIDE_HELP)],
    b: Annotated[str, Argument(help=_SIDE_HELP)],
    out: Annotated[Path | None, Option(metavar="FILE", help="Also save the page as a PDF.")] = None,
    force: ForceOption = False,
    library: LibraryOption = None,
    model: ModelOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show what sets two folders, boards or saved searches apart."""
    from fashion_browser.desk.comparison import compare_sides, side_named

    with open_with_model(library, model) as opened:
        if out:
            check_output(out, force=force, is_original=opened.photos.find)
        with output.progress_bar("Comparing") as progress:
            comparison = compare_sides(opened, side_named(opened, a), side_named(opened, b), progress)
        if out:
            from fashion_browser.ui.browse.comparison import export_comparison

            export_comparison(opened, comparison, out, force)
            output.remark(f"Saved {out}.")
        if not as_json:
            _print_comparison(opened, comparison)
    for share in comparison.shares if as_json else ():
        (a_count, a_of, _), (b_count, b_of, _) = share.tallies
        sides = {"a": share.tallies[0].share, "b": share.tallies[1].share, "notable": share.notable}
        counts = {"a_count": a_count, "a_of": a_of, "b_count": b_count, "b_of": b_of}
        output.print_json({"facet": share.facet, "name": share.name} | sides | counts)


def _piece_count(count: int) -> str:
    return plural("{count} piece", "{count} pieces", count)


def _print_comparison(library: Library, comparison: "SetComparison") -> None:
    from fashion_browser.desk.pieces import photo_of

    for side in comparison.sides:
        output.say(f"{side.name}: {photo_count(side.photos)}, {_piece_count(side.pieces)}")
        colours = [f"{colour.name} {colour.hex} {percent(colour.share)}" for colour in side.palette]
        output.say("  " + ", ".join(colours))
    output.say()
    rows = []
    for chart in comparison.charts:
        for share in chart.shares:
            figures = [f"{percent(x.share)} ({x.having:,} of {x.pieces:,})" for x in share.tallies]
            change = ("grew" if share.change > 0 else "shrank") if share.notable else ""
            rows.append((chart.title.partition(":")[0], label_text(share.name), *figures, change))
    output.print_table(("Group", "Name", *(side.name for side in comparison.sides), "Beyond chance"), rows)
    for side in comparison.sides:
        output.say(f"Only in {side.name}: {_piece_count(len(side.unmatched))}")
        for shown in side.unmatched[:_LISTED]:
            kind = f" ({shown.kind})" if isinstance(shown, PieceRecord) else ""
            output.say(f"  {library.photos.record(photo_of(shown)).path}{kind}")
