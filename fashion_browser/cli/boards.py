"""`fashion-browser boards`."""

from pathlib import Path
from typing import Annotated

import typer

from fashion_browser.cli.opened_library import (
    PhotosArgument,
    board_named,
    find_board,
    open_library,
    photo_ids,
)
from fashion_browser.cli.options import ForceOption, JsonOption, LibraryOption, ModelOption, open_model
from fashion_browser.cli.output import print_json, print_outcome, print_table, progress_bar
from fashion_browser.exports import photos as exports

app = typer.Typer()
_Name = Annotated[str, typer.Argument(metavar="BOARD")]


@app.command("list")
def list_boards(library: LibraryOption = None, as_json: JsonOption = False) -> None:
    """Show the boards. “search --board NAME” shows one's photos."""
    with open_library(library) as opened:
        boards = opened.boards.all()
    if as_json:
        for board in boards:
            print_json({"name": board.name, "photos": board.photos})
    else:
        print_table(("Board", "Photos"), [(board.name, board.photos) for board in boards])


@app.command()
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
    print_outcome(f"Added to “{name}”", len(ids), as_json)


@app.command()
def remove(
    name: _Name, photos: PhotosArgument, library: LibraryOption = None, as_json: JsonOption = False
) -> None:
    """Take photos off a board."""
    with open_library(library) as opened:
        ids = photo_ids(opened, photos)
        opened.boards.remove(board_named(opened, name).id, ids)
    print_outcome(f"Removed from “{name}”", len(ids), as_json)


@app.command()
def delete(name: _Name, library: LibraryOption = None, as_json: JsonOption = False) -> None:
    """Delete a board. Its photos stay in the library."""
    with open_library(library) as opened:
        board = board_named(opened, name)
        opened.boards.delete(board.id)
    print_outcome(f"Deleted “{board.name}”", board.photos, as_json)


@app.command()
def export(
    name: _Name,
    out: Annotated[Path, typer.Option(metavar="PATH", help="A .pdf, .png or .csv file, or a folder.")],
    layout: Annotated[
        bool, typer.Option("--layout", help="Draw it as it is arranged, as a PDF or PNG.")
    ] = False,
    force: ForceOption = False,
    library: LibraryOption = None,
    model: ModelOption = None,
    as_json: JsonOption = False,
) -> None:
    """Save a board as its layout, a contact sheet, a table, or a folder of copies."""
    out = out.parent.resolve() / out.name
    with (
        open_library(library, open_model(model, fetch=False)) as opened,
        progress_bar("Exporting") as progress,
    ):
        board = board_named(opened, name)
        opened.folders.catch_up(opened.boards.photos(board.id))
        ids = opened.boards.photos(board.id)
        count = len(ids)
        if layout:
            from fashion_browser.ui.canvas.export import export_layout
            from fashion_browser.ui.paper import start_qt

            start_qt()
            failed = export_layout(opened, board, out, progress, force)
            # A missing photo is listed nowhere else, but keeps its place here.
            count = len({one.path for one in opened.photos.records(ids)} | {file.path for file in failed})
        elif out.suffix.lower() in (".pdf", ".png"):
            failed = exports.contact_sheet(opened, ids, out, progress=progress, title=board.name, force=force)
        elif out.suffix.lower() in (".csv", ".tsv", ".xlsx"):
            failed = exports.sheet(opened, ids, out, progress=progress, force=force)
        else:
            failed = exports.copies(opened, ids, out, progress=progress)
    print_outcome(f"Exported to {out}", count, as_json, [(file.path, file.reason) for file in failed])
