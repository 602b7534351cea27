"""The commands that open the window: `window` and `demo`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from fashion_browser.cli.options import ForceOption, ModelOptions, SharedOptions
from fashion_browser.cli.output import print_result, stage_bars
from fashion_browser.errors import FashionBrowserError
from fashion_browser.workers import importing


def window(
    *,
    path: Annotated[
        Path | None, Argument(metavar="[FOLDER or PHOTO]", help="A folder to add, or a photo to look at.")
    ] = None,
    options: Annotated[SharedOptions, "library", "model", "backbone_dir"],
) -> None:
    """Open the window."""
    if path and not path.exists():
        raise FashionBrowserError(f"There is no folder or photo at {path.absolute()}; check the path.")
    with _importing_qt():
        from fashion_browser.ui.app import run
    from fashion_browser.ui.start import Launch

    run(Launch(options.library, options.model, options.backbone_dir), path and path.absolute())


@contextmanager
def _importing_qt() -> Iterator[None]:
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
    *,
    out: Annotated[
        Path | None,
        Option(metavar="DIR", help="Needs no display: write overlays, neighbours and the window's picture."),
    ] = None,
    force: ForceOption = False,
    options: ModelOptions,
) -> None:
    """Open an archive of garments that the program draws itself, in a library of its own."""
    with _importing_qt():
        from fashion_browser.ui.app import run
    from fashion_browser.ui.demo import write_demo_pictures
    from fashion_browser.ui.start import Launch

    if out is None:
        run(Launch(model=options.model, backbone_dir=options.backbone_dir), demo=True)
        return
    model = options.open_model()
    with stage_bars() as progress:
        written = write_demo_pictures(model, out.absolute(), progress, force, options.in_library)
    for path in written:
        print_result({"path": path}, str(path), options.as_json)
