"""`fashion-browser index`."""

from contextlib import ExitStack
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
from fashion_browser.cli.output import print_json, print_table, progress_bar, remark, say
from fashion_browser.imaging.scan import require_folder
from fashion_browser.library.library import Library
from fashion_browser.library.records import IndexReport, IndexStatus
from fashion_browser.progress import describe_duration, describe_size, no_progress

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
                    print_json({"folder": folder, **vars(opened.estimate(folder, no_progress))})
                else:
                    say(_describe_cost(opened, folder))
            return
        for folder in chosen:
            if not as_json and not any(folder.is_relative_to(root) for root in roots):
                remark(_describe_cost(opened, folder))
        report = _index_with_progress(opened, chosen)
    if as_json:
        print_json(report.to_json())
    else:
        _print_report(report)


def _describe_cost(library: Library, folder: Path) -> str:
    cost = library.estimate(folder, no_progress)
    return (
        f"{folder}: {cost.to_analyse:,} to analyse, which takes {describe_duration(cost.seconds)} "
        f"and {describe_size(cost.disk_bytes)} of disk ({describe_size(cost.free_bytes)} free)."
    )


def _index_with_progress(library: Library, folders: list[Path]) -> IndexReport:
    stage, progress = "idle", no_progress

    def show(status: IndexStatus) -> None:
        nonlocal stage, progress
        if status.stage == "idle":
            return
        if status.stage != stage:
            bar.close()
            stage, progress = status.stage, bar.enter_context(progress_bar(status.stage.capitalize()))
        progress(status.done, status.total)

    with ExitStack() as bar:
        return library.index(folders, show)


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
