"""Opening a library from the command line, and choosing photos, filters and boards in it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, BadParameter, Option

from fashion_browser.cli.options import library_dir, open_model, photo_paths
from fashion_browser.datasets.values import label_key
from fashion_browser.errors import LibraryError
from fashion_browser.files import true_path
from fashion_browser.garments import PIECE_KINDS
from fashion_browser.imaging.colours import COLOUR_NAMES, FAMILIES, colour_name
from fashion_browser.library.library import Library
from fashion_browser.library.query import Filters
from fashion_browser.library.records import Board, PieceRecord

if TYPE_CHECKING:
    from fashion_browser.inference.model import Model


def one_of(*choices: str) -> Callable[[str | None], str | None]:
    """Returns a check that accepts any of the choices, in any case, singular or plural."""
    spellings = {
        spelling: choice
        for choice in choices
        for spelling in (choice.removesuffix("s"), f"{choice}s", f"{choice}es", choice)
    }

    def check(text: str | None) -> str | None:
        if text is not None and text.strip().lower() not in spellings:
            raise BadParameter(f"choose {', '.join(choices[:-1])} or {choices[-1]}.")
        return text and spellings[text.strip().lower()]

    return check


PhotosArgument = Annotated[list[Path], Argument(metavar="PHOTO...", help="Indexed photos, or their folders.")]
TagFilter = Annotated[
    list[str] | None,
    Option("--tag", metavar="NAME", help="Only photos with this garment, detail or tag. Repeatable."),
]
FolderFilter = Annotated[
    list[Path] | None, Option("--folder", metavar="DIR", help="Only photos in this folder. Repeatable.")
]
ColourFilter = Annotated[
    list[str] | None,
    Option(
        "--in-colour",
        "--in-color",
        metavar="NAME",
        help=f"Only garments in {', '.join(FAMILIES)}, or a shade such as camel. Repeatable.",
    ),
]
PieceOption = Annotated[
    str | None,
    Option(
        "--piece", metavar="KIND", callback=one_of(*PIECE_KINDS), help="Each photo's main piece of this kind."
    ),
]
BoardFilter = Annotated[str | None, Option("--board", metavar="NAME", help="Only photos on this board.")]


def open_library(chosen: Path | None, model: Model | None = None) -> Library:
    """Opens an existing library. It never creates one, so that a mistyped folder is noticed."""
    folder = library_dir(chosen)
    if not Library.exists(folder):
        raise LibraryError(f"There is no library in {folder} yet; add photos with “fashion-browser index”.")
    return Library(folder, model)


def open_with_model(library: Path | None, model: Path | None, backbone_dir: Path | None = None) -> Library:
    """Opens an existing library with a model, whose backbone isn't downloaded for it."""
    return open_library(library, open_model(model, backbone_dir, fetch=False))


def choose_filters(
    library: Library,
    tags: Sequence[str] | None = None,
    folders: Sequence[Path] | None = None,
    colours: Sequence[str] | None = None,
    board: str | None = None,
) -> Filters:
    filters = colours_and_folders(colours, folders)
    roots = [record.path for record in library.folders.roots()]
    for folder in filters.folders:
        if not any(folder.is_relative_to(root) or root.is_relative_to(folder) for root in roots):
            raise LibraryError(f"The folder {folder} is not in the library; check its name, or index it.")
    if board is not None:
        filters = replace(filters, board=board_named(library, board).id)
    return library.photos.filters_for(tags, filters) if tags else filters


def colours_and_folders(colours: Sequence[str] | None, folders: Sequence[Path] | None) -> Filters:
    if unknown := [name for name in colours or () if not colour_name(name)]:
        raise BadParameter(f"“{unknown[0]}” is none of {', '.join(COLOUR_NAMES)}.", param_hint="--in-colour")
    paths = frozenset(true_path(folder) for folder in folders or ())
    return Filters(colours=frozenset(filter(None, map(colour_name, colours or ()))), folders=paths)


def find_board(library: Library, name: str) -> Board | None:
    return next((board for board in library.boards.all() if label_key(board.name) == label_key(name)), None)


def board_named(library: Library, name: str) -> Board:
    if board := find_board(library, name):
        return board
    raise LibraryError(f"There is no board “{name}”; “fashion-browser boards list” shows the names.")


def photo_ids(library: Library, given: Sequence[Path]) -> list[int]:
    """Returns the ids of the pictures that have these paths now. An unknown path fails the whole command."""
    ids = _ids_of(library, given)
    return _ids_of(library, given) if library.folders.catch_up(ids) else ids


def photos_or_pieces(
    library: Library, given: Sequence[Path], kind: str | None
) -> list[int] | list[PieceRecord]:
    """Returns the photos' ids or, with a kind, each one's most prominent piece of that kind.

    Photos in a folder that have none are passed over, but one that was named fails the whole command.
    """
    ids = photo_ids(library, given)
    if kind is None:
        return ids
    found = dict(zip(ids, library.pieces.matching(ids, Filters(kinds=frozenset({kind}))), strict=True))
    for path in given:
        if not any(found[photo] for photo in _ids_of(library, [path])):
            raise LibraryError(f"No {kind} was found in {path}; “fashion-browser analyze” lists its pieces.")
    return list(filter(None, found.values()))


def _ids_of(library: Library, given: Sequence[Path]) -> list[int]:
    ids = []
    for path in given:
        if path.is_dir():
            ids += library.photos.ids(choose_filters(library, folders=[path])).tolist()
        elif (found := library.photos.find(photo_paths([path])[0])) is not None:
            ids.append(found)
        else:
            raise LibraryError(
                f"{path.absolute()} is not in the library; check its name, or index its folder."
            )
    return list(dict.fromkeys(ids))
