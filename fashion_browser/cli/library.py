"""The commands that keep a library: `index`, `locate`, `tidy`, `recover` and `publish`."""

import sys
from contextlib import nullcontext
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from fashion_browser.cli import output
from fashion_browser.cli.options import LibraryOptions, SharedOptions
from fashion_browser.errors import LibraryError
from fashion_browser.files import true_path
from fashion_browser.imaging.scan import require_folder
from fashion_browser.library.library import Library
from fashion_browser.library.library import recover as recover_library
from fashion_browser.library.query import Filters
from fashion_browser.library.records import Estimate, IndexReport
from fashion_browser.progress import Progress
from fashion_browser.wording import describe_duration, describe_size, photo_count

_LISTED_FILES = 20


def index(
    *,
    folders: Annotated[
        list[Path] | None,
        Argument(metavar="FOLDER...", help="With none, every folder that the library already has."),
    ] = None,
    estimate: Annotated[bool, Option("--estimate", help="Only say what it would take.")] = False,
    download: Annotated[
        bool, Option("--download", help="Fetch the photos that are only in the cloud, too.")
    ] = False,
    cluster: Annotated[
        str | None, Option(metavar="ADDRESS", help="Analyse on the workers of this Ray cluster.")
    ] = None,
    options: SharedOptions,
) -> None:
    """Add folders of photos to the library, or bring them up to date. Stop it at any time: it resumes."""
    from fashion_browser.cluster.indexing import cluster_workers

    folders = [true_path(folder) for folder in folders or ()]
    for folder in folders:
        require_folder(folder)
    model = options.open_model(fetch=False) if estimate else options.open_model_for_pictures()
    with Library(options.library_dir, model) if folders else options.open_library(model) as library:
        roots = [record.path for record in library.folders.roots()]
        if estimate:
            for folder in folders or roots:
                cost = library.estimate(folder)
                record = {"folder": folder} | vars(cost)
                output.print_result(record, _describe_cost(folder, cost), options.as_json)
            return
        for folder in folders:
            if not options.as_json and cluster is None and not any(map(folder.is_relative_to, roots)):
                output.remark(_describe_cost(folder, library.estimate(folder)))
        connection = nullcontext() if cluster is None else cluster_workers(cluster, model)
        with connection as workers, output.stage_bars() as progress:
            if download:
                _download(library, folders, partial(progress, "Downloading"))
            report = library.index(
                folders, lambda now: progress(now.stage.capitalize(), now.done, now.total), workers
            )
        kept_aside, in_cloud = len(library.kept_aside.all()), len(library.folders.not_downloaded())
    if options.as_json:
        output.print_json(report.to_json() | {"kept_aside": kept_aside, "not_downloaded": in_cloud})
        return
    if kept_aside:
        output.say(
            f"Tags are kept aside for {photo_count(kept_aside)}; “fashion-browser tags kept” lists them."
        )
    if in_cloud:
        output.say(f"Not downloaded from the cloud: {photo_count(in_cloud)}; --download fetches them.")
    _print_report(report)


def _download(library: Library, folders: list[Path], progress: Progress) -> None:
    with Library(library.folder) as scanner:  # With no model, it only lists.
        scanner.index(folders)
    paths = library.folders.not_downloaded()
    wanted = [path for path in paths if not folders or any(map(path.is_relative_to, folders))]
    for failure in library.folders.download(wanted, progress):
        output.remark(f"{failure.path}: {failure.reason}")


def _describe_cost(folder: Path, cost: Estimate) -> str:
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
            output.print_table(("File", "Reason"), rows, f"{title}: {len(files):,}{more}")
    for folder in report.offline:
        output.say(f"{folder} is offline; its photos stay in the library.")
    output.say(
        f"{report.added:,} added, {report.changed:,} changed, {report.moved:,} moved, "
        f"{report.missing:,} missing, {report.unchanged:,} unchanged, {len(failed):,} failed."
    )


def locate(
    old: Annotated[Path, Argument(metavar="OLD", help="An added folder, as the library knows it.")],
    new: Annotated[Path, Argument(metavar="NEW", help="Where it is now.")],
    options: LibraryOptions,
) -> None:
    """Reconnect a folder that was moved, or whose drive has another name. Its tags and boards stay."""
    new = new.resolve()
    with options.open_library() as library:
        library.folders.locate(old, new)
        library.index([new])
        photos = len(library.photos.ids(Filters(folders=frozenset({new}))))
    output.print_outcome(f"Found in {new}", photos, options.as_json)


def tidy(
    *,
    other_models: Annotated[
        bool, Option("--other-models", help="Also drop what switching back to an earlier model would use.")
    ] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Only say how much it would free.")] = False,
    options: SharedOptions,
) -> None:
    """Free the space that no photo or model needs. Your photos, tags and boards stay."""
    with options.open_library_with_model() as library:
        unused = (library.unused if dry_run else library.drop_unused)(other_models=other_models)
    if options.as_json:
        output.print_json(asdict(unused))
    elif unused.bytes:
        output.say(f"{'This would free' if dry_run else 'Freed'} {describe_size(unused.bytes)}.")
    else:
        output.say("The library holds nothing that it doesn't need.")


def recover(options: LibraryOptions) -> None:
    """Restore a damaged library from its backup. Run `index` afterwards to list all its photos again."""
    if not Library.exists(options.library_dir):
        raise LibraryError(f"There is no library in {options.library_dir}; name its folder with --library.")
    message = recover_library(options.library_dir)
    output.print_result({"message": message}, message, options.as_json)


def publish(
    *,
    to: Annotated[str, Option(metavar="URI", help="A Milvus server's address, or a .db file.")],
    dry_run: Annotated[bool, Option("--dry-run", help="Only show what would be sent.")] = False,
    yes: Annotated[bool, Option("--yes", help="Don't ask first, even in a terminal.")] = False,
    withdraw: Annotated[
        bool, Option("--withdraw", help="Remove all that this library has published.")
    ] = False,
    allow_open: Annotated[
        bool, Option("--allow-open", help="Publish even to another machine that lets anyone in.")
    ] = False,
    options: SharedOptions,
) -> None:
    """Send the library's pieces, tags and thumbnails to a shared archive; later, only what changed."""
    from fashion_browser.cluster import publishing
    from fashion_browser.cluster.archive import Archive

    model = options.open_model(fetch=False)
    with options.open_library(model) as library, Archive(to, model, may_be_new=True) as archive:
        with output.progress_bar("Comparing") as progress:
            plan = publishing.plan(library, archive, progress, withdraw=withdraw)
        (output.remark if options.as_json else output.say)("\n".join(plan.describe()))
        counts = plan.counts
        if plan.has_work and not dry_run:
            refused = plan.exposed and not allow_open
            if not (yes or options.as_json or refused) and sys.stdin.isatty() and sys.stdout.isatty():
                typer.confirm(f"Publish to {archive.uri}?", abort=True)
            with output.progress_bar("Publishing") as progress:
                counts = publishing.publish(plan, archive, progress, allow_open=allow_open)
    if options.as_json:
        output.print_json(counts._asdict())
    elif not dry_run:
        output.say(f"{counts.sent:,} sent, {counts.removed:,} removed, {counts.unchanged:,} unchanged.")
