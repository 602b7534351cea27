"""`fashion-browser tidy`."""

from dataclasses import asdict
from typing import Annotated

import typer

from fashion_browser.cli.opened_library import open_library
from fashion_browser.cli.options import BackboneOption, JsonOption, LibraryOption, ModelOption, open_model
from fashion_browser.cli.output import print_json, say
from fashion_browser.wording import describe_size


def tidy(
    other_models: Annotated[
        bool,
        typer.Option("--other-models", help="Also drop what switching back to an earlier model would use."),
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say how much it would free.")] = False,
    library: LibraryOption = None,
    model: ModelOption = None,
    backbone_dir: BackboneOption = None,
    as_json: JsonOption = False,
) -> None:
    """Free the space that no photo or model needs. Your photos, tags and boards stay."""
    with open_library(library, open_model(model, backbone_dir, fetch=False)) as opened:
        unused = (opened.unused if dry_run else opened.drop_unused)(other_models=other_models)
    if as_json:
        print_json(asdict(unused))
    elif unused.bytes:
        say(f"{'This would free' if dry_run else 'Freed'} {describe_size(unused.bytes)}.")
    else:
        say("The library holds nothing that it doesn't need.")
