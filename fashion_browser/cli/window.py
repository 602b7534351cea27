"""The commands that open the window: `window` and `demo`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from fashion_browser.cli import options
from fashion_browser.cli.options import BackboneOption, ForceOption, JsonOption, LibraryOption, ModelOption
from fashion_browser.cli.output import print_json, say, stage_bars
from fashion_browser.errors import FashionBrowserError
from fashion_browser.workers import importing


def window(
    path: Annotated[
        Path | None, Argument(metavar="[FOLDER or PHOTO]", help="A folder to add, or a photo to look at.")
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
    from fashion_browser.ui.start.flow import Launch

    run(Launch(library, model, backbone_dir), path and path.absolute())


@contextmanager
def importing_qt() -> Iterator[None]:
    try:
        with importing():
            yield
    except ImportError as error:
        if "shared object" not in str(error):
            raise
        raise FashionBrowserError(
            f"The window needs the system library {str(error).partition(':')[0]}; "
            "“python3 packaging/run.py” installs it, or prints the command that does."
        ) from error


def demo(
    out: Annotated[
        Path | None,
        Option(metavar="DIR", help="Needs no display: write overlays, neighbours and the window's picture."),
    ] = None,
    force: ForceOption = False,
    model: ModelOption = None,
    backbone_dir: BackboneOption = None,
    as_json: JsonOption = False,
) -> None:
    """Open an archive of garments that the program draws itself, in a library of its own."""
    with importing_qt():
        from fashion_browser.ui.app import run
    from fashion_browser.ui.start.demo_pictures import write_demo_pictures
    from fashion_browser.ui.start.flow import Launch

    if out is None:
        return run(Launch(model=model, backbone_dir=backbone_dir), demo=True)
    opened = options.open_model(model, backbone_dir)
    with stage_bars() as progress:
        written = write_demo_pictures(opened, out.absolute(), progress, force, options.in_library)
    for path in written:
        print_json({"path": path}) if as_json else say(str(path))
    return None
