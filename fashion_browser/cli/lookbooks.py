"""The `import` command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from fashion_browser.cli import output
from fashion_browser.cli.options import JsonOption
from fashion_browser.imaging.lookbooks import save_pictures


def import_(
    lookbook: Annotated[
        Path, Argument(metavar="FILE", help="A PDF, or an Illustrator file saved with PDF content.")
    ],
    to: Annotated[
        Path, Option(metavar="DIR", help="The folder for the pictures. Nothing in it is replaced.")
    ],
    as_json: JsonOption = False,
) -> None:
    """Save a lookbook's photos as ordinary files, and draw the pages that have none."""
    with output.progress_bar("Reading pages") as progress:
        saved = save_pictures(lookbook, to.absolute(), progress)
    output.print_records([picture._asdict() for picture in saved], {"Page": "page", "File": "path"}, as_json)
