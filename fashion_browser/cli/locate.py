"""`fashion-browser locate`."""

from pathlib import Path
from typing import Annotated

import typer

from fashion_browser.cli.opened_library import open_library
from fashion_browser.cli.options import JsonOption, LibraryOption
from fashion_browser.cli.output import print_outcome
from fashion_browser.library.query import Filters


def locate(
    old: Annotated[Path, typer.Argument(metavar="OLD", help="An added folder, as the library knows it.")],
    new: Annotated[Path, typer.Argument(metavar="NEW", help="Where it is now.")],
    library: LibraryOption = None,
    as_json: JsonOption = False,
) -> None:
    """Reconnect a folder that was moved, or whose drive has another name. Its tags and boards stay."""
    new = new.resolve()
    with open_library(library) as opened:
        opened.folders.locate(old, new)
        opened.index([new])
        photos = len(opened.photos.ids(Filters(folders=frozenset({new}))))
    print_outcome(f"Found in {new}", photos, as_json)
