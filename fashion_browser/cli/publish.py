"""`fashion-browser publish`."""

import sys
from typing import Annotated

import typer

from fashion_browser.cli.opened_library import open_library
from fashion_browser.cli.options import BackboneOption, JsonOption, LibraryOption, ModelOption, open_model
from fashion_browser.cli.output import print_json, progress_bar, remark, say


def publish(
    to: Annotated[str, typer.Option("--to", metavar="URI", help="A Milvus server's address, or a .db file.")],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show what would be sent.")] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Don't ask first, even in a terminal.")] = False,
    withdraw: Annotated[
        bool, typer.Option("--withdraw", help="Remove all that this library has published.")
    ] = False,
    library: LibraryOption = None,
    model: ModelOption = None,
    backbone_dir: BackboneOption = None,
    as_json: JsonOption = False,
) -> None:
    """Send the library's pieces, tags and thumbnails to a shared archive; later, only what changed."""
    from fashion_browser.cluster.archive import publishing
    from fashion_browser.cluster.archive.archive import Archive

    active = open_model(model, backbone_dir, fetch=False)
    with open_library(library, active) as opened, Archive(to, active, may_be_new=True) as archive:
        with progress_bar("Comparing") as progress:
            plan = publishing.plan(opened, archive, progress, withdraw=withdraw)
        (remark if as_json else say)("\n".join(plan.describe()))
        counts = plan.counts
        if (counts.sent or counts.removed) and not dry_run:
            if not (yes or as_json) and sys.stdin.isatty() and sys.stdout.isatty():
                typer.confirm(f"Publish to {archive.uri}?", abort=True)
            with progress_bar("Publishing") as progress:
                counts = publishing.publish(plan, archive, progress)
    if as_json:
        print_json(counts._asdict())
    elif not dry_run:
        say(", ".join(f"{count:,} {name}" for name, count in counts._asdict().items()) + ".")
