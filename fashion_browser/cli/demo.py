"""`fashion-browser demo`"""

from pathlib import Path
from typing import Annotated

import typer

from fashion_browser.cli.options import (
    BackboneOption,
    ForceOption,
    JsonOption,
    ModelOption,
    in_library,
    open_model,
)
from fashion_browser.cli.output import print_json, say, stage_bars
from fashion_browser.cli.window import importing_qt


def demo(
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="Needs no display: write overlays, neighbours and the window's picture."
        ),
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
    from fashion_browser.ui.start.opening import Launch

    if out is None:
        return run(Launch(model=model, backbone_dir=backbone_dir), demo=True)
    opened = open_model(model, backbone_dir)
    with stage_bars() as progress:
        written = write_demo_pictures(opened, out.absolute(), progress, force, in_library)
    for path in written:
        print_json({"path": path}) if as_json else say(str(path))
    return None
