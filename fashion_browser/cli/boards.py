"""The `boards` and `compare` commands."""

from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from fashion_browser.cli import output
from fashion_browser.cli.options import (
    ForceOption,
    LibraryModelOptions,
    LibraryOptions,
    PhotosArgument,
    absolute_file,
    board_named,
    find_board,
    photo_ids,
    unknown_choice,
    with_subcommands,
)
from fashion_browser.desk.canvas import PAGE_SIZES, Page
from fashion_browser.exports.line_sheet import CAPTIONS, GROUPINGS, MAX_PER_PAGE, LineSheet, write_line_sheet
from fashion_browser.library.library import Library
from fashion_browser.library.records import PieceRecord, SkippedFile
from fashion_browser.outputs import check_output
from fashion_browser.wording import label_text, percent, photo_count, piece_count

if TYPE_CHECKING:
    from fashion_browser.desk.comparison import SetComparison


_Name = Annotated[str, Argument(metavar="BOARD")]
_Side = Annotated[str, Argument(help="A folder, a board or a saved search.")]
_LISTED_PIECES = 10


def list_(options: LibraryOptions) -> None:
    """Show the boards. “search --board NAME” shows one's photos."""
    with options.open_library() as library:
        records = [{"name": board.name, "photos": board.photos} for board in library.boards.all()]
    output.print_records(records, {"Board": "name", "Photos": "photos"}, options.as_json)


def add(name: _Name, photos: PhotosArgument, options: LibraryOptions) -> None:
    """Put photos on a board, making it if it is new."""
    with options.open_library() as library:
        ids = photo_ids(library, photos)
        if board := find_board(library, name):
            library.boards.add(board.id, ids)
        else:
            library.boards.create(name, ids)
    output.print_outcome(f"Added to “{name}”", len(ids), options.as_json)


def remove(name: _Name, photos: PhotosArgument, options: LibraryOptions) -> None:
    """Take photos off a board."""
    with options.open_library() as library:
        ids = photo_ids(library, photos)
        library.boards.remove(board_named(library, name).id, ids)
    output.print_outcome(f"Removed from “{name}”", len(ids), options.as_json)


def delete(name: _Name, options: LibraryOptions) -> None:
    """Delete a board. Its photos stay in the library."""
    with options.open_library() as library:
        board = board_named(library, name)
        library.boards.delete(board.id)
    output.print_outcome(f"Deleted “{board.name}”", board.photos, options.as_json)


def _choice(choices: Collection[str], option: str, given: str) -> str:
    """Returns the choice that was given, whatever its case and however it spells colour."""
    wanted = given.strip().lower().replace("color", "colour")
    if found := next((choice for choice in choices if choice.lower() == wanted), None):
        return found
    raise unknown_choice(given, choices, option)


def export(
    *,
    name: _Name,
    out: Annotated[Path, Option(metavar="PATH", help="A .pdf, .png, .csv, .xlsx or .ase file, or a folder.")],
    layout: Annotated[bool, Option("--layout", help="Draw it as it is arranged, as a PDF or PNG.")] = False,
    page: Annotated[str | None, Option(metavar="SIZE", help=f"One of {', '.join(PAGE_SIZES)}.")] = None,
    portrait: Annotated[bool | None, Option("--portrait/--landscape", help="How the page is turned.")] = None,
    per_page: Annotated[
        int, Option(metavar="N", min=1, max=MAX_PER_PAGE, help="Pictures on a line sheet's page.")
    ] = LineSheet.per_page,
    group_by: Annotated[
        str, Option(metavar="WHAT", help=f"Group a line sheet by {', '.join(GROUPINGS)}.")
    ] = LineSheet.grouping,
    show: Annotated[
        str, Option(metavar="LIST", help=f"Under each picture: any of {', '.join(CAPTIONS)}, or none.")
    ] = ",".join(LineSheet.captions),
    force: ForceOption = False,
    options: LibraryModelOptions,
) -> None:
    """Save a board as its layout, a line sheet, a table, Adobe swatches, or a folder of copies."""
    from fashion_browser.desk.boards import pictures_on
    from fashion_browser.exports import photos as exports
    from fashion_browser.exports.palettes import write_palette

    page = page and _choice(PAGE_SIZES, "--page", page)
    grouping = _choice(GROUPINGS, "--group-by", group_by)
    captions = tuple(_choice([*CAPTIONS, "none"], "--show", caption) for caption in show.split(","))
    out, suffix = absolute_file(out), out.suffix.lower()
    with options.open_library_with_model() as library, output.progress_bar("Exporting") as progress:
        board = board_named(library, name)
        library.folders.catch_up(library.boards.photos(board.id))
        ids = library.boards.photos(board.id)
        count, failed = len(ids), list[SkippedFile]()
        if layout:
            from fashion_browser.ui.browse.canvas.painting import export_layout

            failed = export_layout(library, board, out, progress, force, page, portrait)
            # The layout includes missing photos, which `ids` leaves out.
            paths = {record.path for record in library.photos.records(ids)}
            count = len(paths | {file.path for file in failed})
        elif suffix in (".pdf", ".png"):
            paper, font = Page(page or "A4", portrait is not False), library.canvases.style(board.id).font
            sheet = LineSheet(board.name, paper, per_page, grouping, captions, font)
            failed = write_line_sheet(library, pictures_on(library, board.id), sheet, out, progress, force)
        elif suffix in (".csv", ".tsv", ".xlsx"):
            failed = exports.sheet(library, ids, out, progress, force)
        elif suffix == ".ase":
            write_palette(library, board, out, force)
        else:
            failed = exports.copies(library, ids, out, progress)
    output.print_outcome(f"Exported to {out}", count, options.as_json, failed)


boards = with_subcommands(list_, add, remove, delete, export)


def compare(
    *,
    a: _Side,
    b: _Side,
    out: Annotated[Path | None, Option(metavar="FILE", help="Also save the page as a PDF.")] = None,
    force: ForceOption = False,
    options: LibraryModelOptions,
) -> None:
    """Show what sets two folders, boards or saved searches apart."""
    from fashion_browser.desk.comparison import compare_sides, side_named

    with options.open_library_with_model() as library:
        if out:
            check_output(out, force=force, is_original=library.photos.find)
        with output.progress_bar("Comparing") as progress:
            comparison = compare_sides(library, side_named(library, a), side_named(library, b), progress)
        if out:
            from fashion_browser.ui.browse.comparison import export_comparison

            export_comparison(library, comparison, out, force)
            output.remark(f"Saved {out}.")
        if options.as_json:
            for share in comparison.shares:
                in_a, in_b = share.tallies
                record: dict[str, object] = {"facet": share.facet, "name": share.name}
                record |= {"a": in_a.share, "b": in_b.share, "notable": share.notable}
                record |= {"a_count": in_a.matches, "a_of": in_a.pieces}
                output.print_json(record | {"b_count": in_b.matches, "b_of": in_b.pieces})
        else:
            _print_comparison(library, comparison)


def _print_comparison(library: Library, comparison: "SetComparison") -> None:
    from fashion_browser.desk.pieces import photo_of

    for side in comparison.sides:
        output.say(f"{side.name}: {photo_count(side.photos)}, {piece_count(side.pieces)}")
        colours = [f"{colour.name} {colour.hex} {percent(colour.share)}" for colour in side.palette]
        output.say("  " + ", ".join(colours))
    output.say()
    rows = []
    for chart in comparison.charts:
        for share in chart.shares:
            figures = [f"{percent(t.share)} ({t.matches:,} of {t.pieces:,})" for t in share.tallies]
            change = ("grew" if share.change > 0 else "shrank") if share.notable else ""
            rows.append((chart.title.partition(":")[0], label_text(share.name), *figures, change))
    output.print_table(("Group", "Name", *(side.name for side in comparison.sides), "Beyond chance"), rows)
    for side in comparison.sides:
        output.say(f"Only in {side.name}: {piece_count(len(side.unmatched))}")
        for unmatched in side.unmatched[:_LISTED_PIECES]:
            kind = f" ({unmatched.kind})" if isinstance(unmatched, PieceRecord) else ""
            output.say(f"  {library.photos.record(photo_of(unmatched)).path}{kind}")
