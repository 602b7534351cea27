"""`fashion-browser [FOLDER or PHOTO]`"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from fashion_browser.cli.options import BackboneOption, LibraryOption, ModelOption
from fashion_browser.errors import FashionBrowserError


def window(
    path: Annotated[
        Path | None,
        typer.Argument(metavar="[FOLDER or PHOTO]", help="A folder to add, or a photo to look at."),
    ] = None,
    library: LibraryOption = None,
    model: ModelOption = None,
    backbone_dir: BackboneOption = None,
) -> None:
    """Open the window."""
    if path and not path.exists():
        raise FashionBrowserError(f"There is no folder or photo at {path.absolute()}; check the path.")
    with importing_qt():
        from fashion_browser.ui.app import run
    from fashion_browser.ui.start.opening import Launch

    run(Launch(library, model, backbone_dir), path and path.absolute())


@contextmanager
def importing_qt() -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        if "shared object" not in str(error):
            raise
        raise FashionBrowserError(
            f"The window needs the system library {str(error).partition(':')[0]}; "
            "“python3 packaging/run.py” installs it, or prints the command that does."
        ) from error
