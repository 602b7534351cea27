"""`fashion-browser index`."""

from pathlib import Path
from typing import Annotated

import typer

from fashion_browser.cli.opened_library import open_library
from fashion_browser.cli.options import (
    BackboneOption,
    JsonOption,
    LibraryOption,
    ModelOption,
    library_dir,
    open_model,
)
from fashion_browser.cli.output import print_json, print_table, remark, say, stage_bars
from fashion_browser.imaging.scan import require_folder
from fashion_browser.library.library import Library
from fashion_browser.library.records import IndexReport
from fashion_browser.progress import describe_duration, describe_size

_LISTED_FILES = 20


def index(
    folders: Annotated[
        list[Path] | None,
        typer.Argument(metavar="FOLDER...", help="With none, every folder that the library already has."),
    ] = None,
    estimate: Annotated[bool, typer.Option("--estimate", help="Only say what it would take.")] = False,
    library: LibraryOption = None,
    model: ModelOption = None,
    backbone_dir: BackboneOption = None,
    as_json: JsonOption = False,
) -> None:
    """Add folders of photos to the library, or bring them up to date. Stop it at any time: it resumes."""
    chosen = [folder.resolve() for folder in folders or ()]
    for folder in chosen:
        require_folder(folder)
    active = open_model(model, backbone_dir, fetch=not estimate)
    with Library(library_dir(library), active) if chosen else open_library(library, active) as opened:
        roots = [record.path for record in opened.folders.roots()]
        if estimate:
            for folder in chosen or roots:
                if as_json:
                    print_json({"folder": folder, **vars(opened.estimate(folder))})
                else:
                    say(_describe_cost(opened, folder))
            return
        for folder in chosen:
            if not as_json and not any(folder.is_relative_to(root) for root in roots):
                remark(_describe_cost(opened, folder))
        with stage_bars() as progress:
            report = opened.index(chosen, lambda now: progress(now.stage.capitalize(), now.done, now.total))
    if as_json:
        print_json(report.to_json())
    else:
        _print_report(report)


def _describe_cost(library: Library, folder: Path) -> str:
    cost = library.estimate(folder)
    return (
        f"{folder}: {cost.to_analyse:,} to analyse, which takes {describe_duration(cost.seconds)} "
        f"and {describe_size(cost.disk_bytes)} of disk ({describe_size(cost.free_bytes)} free)."
    )


def _print_report(report: IndexReport) -> None:
    failed = report.failed + report.skipped
    for title, files in (("Skipped", report.not_photos), ("Couldn't be read", failed)):
        if files:
            more = f", of which --json lists all and here are {_LISTED_FILES}" * (len(files) > _LISTED_FILES)
            rows = [(file.path, file.reason) for file in files[:_LISTED_FILES]]
            print_table(("File", "Reason"), rows, f"{title}: {len(files):,}{more}")
    for folder in report.offline:
        say(f"{folder} is offline; its photos stay in the library.")
    counts = ("added", "changed", "moved", "missing", "unchanged")
    say("".join(f"{getattr(report, name):,} {name}, " for name in counts) + f"{len(failed):,} failed.")
