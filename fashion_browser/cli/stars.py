"""`fashion-browser stars`."""

from typing import Annotated

import typer

from fashion_browser.cli.opened_library import PhotosArgument, open_library, photo_ids
from fashion_browser.cli.options import JsonOption, LibraryOption
from fashion_browser.cli.output import print_outcome
from fashion_browser.library.edits.remarks import MOST_STARS
from fashion_browser.wording import plural


def stars(
    count: Annotated[int, typer.Argument(metavar="N", min=0, max=MOST_STARS, help="0 takes them away.")],
    photos: PhotosArgument,
    library: LibraryOption = None,
    as_json: JsonOption = False,
) -> None:
    """Give photos 0 to 5 stars. “search --stars N” finds those with at least that many."""
    with open_library(library) as opened:
        ids = photo_ids(opened, photos)
        opened.stars.set(ids, count)
    print_outcome(plural("Gave {count} star", "Gave {count} stars", count), len(ids), as_json)
