"""The commands that keep a library: `index`, `duplicates`, `locate`, `tidy`, `recover` and `publish`."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from fashion_browser.cli import library_options, options, output
from fashion_browser.cli.library_options import choose_filters, open_library, open_with_model
from fashion_browser.cli.options import BackboneOption, JsonOption, LibraryOption, ModelOption
from fashion_browser.errors import LibraryError
from fashion_browser.files import true_path
from fashion_browser.imaging.scan import require_folder
from fashion_browser.inference.model import Model
from fashion_browser.library.features.store import Cluster
from fashion_browser.library.library import Library
from fashion_browser.library.library import recover as restore
from fashion_browser.library.query import Filters
from fashion_browser.library.records import IndexReport
from fashion_browser.progress import Progress
from fashion_browser.wording import describe_duration, describe_size, photo_count

_LISTED_FILES = 20


def index(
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
    library: LibraryOption = None,
    model: ModelOption = None,
    backbone_dir: BackboneOption = None,
    as_json: JsonOption = False,
) -> None:
    """Add folders of photos to the library, or bring them up to date. Stop it at any time: it resumes."""
    chosen = [true_path(folder) for folder in folders or ()]
    for folder in chosen:
        require_folder(folder)
    active = options.open_for_pictures(model, backbone_dir, fetch=not estimate)
    with Library(options.library_dir(library), active) if chosen else open_library(library, active) as opened:
        roots = [record.path for record in opened.folders.roots()]
        if estimate:
            for folder in chosen or roots:
                if as_json:
                    output.print_json({"folder": folder, **vars(opened.estimate(folder))})
                else:
                    output.say(_describe_cost(opened, folder))
            return
        for folder in chosen:
            if not as_json and cluster is None and not any(folder.is_relative_to(root) for root in roots):
                output.remark(_describe_cost(opened, folder))
        with _workers(cluster, active) as workers, output.stage_bars() as progress:
            if download:
                _download(opened, chosen, partial(progress, "Downloading"))
            report = opened.index(
                chosen, lambda now: progress(now.stage.capitalize(), now.done, now.total), workers
            )
        kept_aside, in_cloud = len(opened.kept_aside.all()), len(opened.folders.not_downloaded())
    if as_json:
        output.print_json(report.to_json() | {"kept_aside": kept_aside, "not_downloaded": in_cloud})
        return
    if kept_aside:
        output.say(
            f"Tags are kept aside for {photo_count(kept_aside)}; “fashion-browser tags kept” lists them."
        )
    if in_cloud:
        output.say(f"Not downloaded from the cloud: {photo_count(in_cloud)}; --download fetches them.")
    _print_report(report)


@contextmanager
def _workers(address: str | None, model: Model) -> Iterator[Cluster | None]:
    if address is None:
        yield None
        return
    from fashion_browser.cluster.indexing.connection import Head, joined

    with joined(head := Head(address)):
        from fashion_browser.cluster.indexing.workers import Workers

        yield Workers(head, model)


def _download(library: Library, folders: list[Path], progress: Progress) -> None:
    with Library(library.folder) as scanner:  # With no model, it only lists.
        scanner.index(folders)
    paths = library.folders.not_downloaded()
    wanted = [path for path in paths if not folders or any(map(path.is_relative_to, folders))]
    for failure in library.folders.download(wanted, progress):
        output.remark(f"{failure.path}: {failure.reason}")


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
            output.print_table(("File", "Reason"), rows, f"{title}: {len(files):,}{more}")
    for folder in report.offline:
        output.say(f"{folder} is offline; its photos stay in the library.")
    counts = ("added", "changed", "moved", "missing", "unchanged")
    output.say("".join(f"{getattr(report, name):,} {name}, " for name in counts) + f"{len(failed):,} failed.")


def duplicates(
    tag: library_options.TagFilter = None,
    folder: library_options.FolderFilter = None,
    library: LibraryOption = None,
    model: ModelOption = None,
    backbone_dir: BackboneOption = None,
    as_json: JsonOption = False,
) -> None:
    """List exact and near copies (resized, recompressed), the largest picture first. Nothing is deleted."""
    with open_with_model(library, model, backbone_dir) as opened:
        with output.progress_bar("Comparing") as progress:
            groups = opened.duplicates(choose_filters(opened, tag, folder), progress)
        for group in groups:
            records = opened.photos.records(group.ids)
            if as_json:
                output.print_json({"exact": group.exact, "paths": [record.path for record in records]})
            else:
                rows = [(f"{r.width}×{r.height}", describe_size(r.size), r.path) for r in records]
                title = "Identical" if group.exact else "Near copies"
                output.print_table(("Pixels", "Size", "Photo"), rows, title)
    if not as_json:
        output.say(f"{len(groups):,} group{'s' * (len(groups) != 1)} of copies.")


def locate(
    old: Annotated[Path, Argument(metavar="OLD", help="An added folder, as the library knows it.")],
    new: Annotated[Path, Argument(metavar="NEW", help="Where it is now.")],
    library: LibraryOption = None,
    as_json: JsonOption = False,
) -> None:
    """Reconnect a folder that was moved, or whose drive has another name. Its tags and boards stay."""
    new = new.resolve()
    with open_library(library) as opened:
        opened.folders.locate(old, new)
        opened.index([new])
        photos = len(opened.photos.ids(Filters(folders=frozenset({new}))))
    output.print_outcome(f"Found in {new}", photos, as_json)


def tidy(
    other_models: Annotated[
        bool, Option("--other-models", help="Also drop what switching back to an earlier model would use.")
    ] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Only say how much it would free.")] = False,
    library: LibraryOption = None,
    model: ModelOption = None,
    backbone_dir: BackboneOption = None,
    as_json: JsonOption = False,
) -> None:
    """Free the space that no photo or model needs. Your photos, tags and boards stay."""
    with open_with_model(library, model, backbone_dir) as opened:
        unused = (opened.unused if dry_run else opened.drop_unused)(other_models=other_models)
    if as_json:
        output.print_json(asdict(unused))
    elif unused.bytes:
        output.say(f"{'This would free' if dry_run else 'Freed'} {describe_size(unused.bytes)}.")
    else:
        output.say("The library holds nothing that it doesn't need.")


def recover(library: LibraryOption = None, as_json: JsonOption = False) -> None:
    """Restore a damaged library from its backup. Run `index` afterwards to list all its photos again."""
    folder = options.library_dir(library)
    if not Library.exists(folder):
        raise LibraryError(f"There is no library in {folder}; name its folder with --library.")
    message = restore(folder)
    if as_json:
        output.print_json({"message": message})
    else:
        output.say(message)


def publish(
    to: Annotated[str, Option("--to", metavar="URI", help="A Milvus server's address, or a .db file.")],
    dry_run: Annotated[bool, Option("--dry-run", help="Only show what would be sent.")] = False,
    yes: Annotated[bool, Option("--yes", help="Don't ask first, even in a terminal.")] = False,
    withdraw: Annotated[
        bool, Option("--withdraw", help="Remove all that this library has published.")
    ] = False,
    allow_open: Annotated[
        bool, Option("--allow-open", help="Publish even to another machine that lets anyone in.")
    ] = False,
    library: LibraryOption = None,
    model: ModelOption = None,
    backbone_dir: BackboneOption = None,
    as_json: JsonOption = False,
) -> None:
    """Send the library's pieces, tags and thumbnails to a shared archive; later, only what changed."""
    from fashion_browser.cluster.archive import publishing
    from fashion_browser.cluster.archive.archive import Archive

    active = options.open_model(model, backbone_dir, fetch=False)
    with open_library(library, active) as opened, Archive(to, active, may_be_new=True) as archive:
        with output.progress_bar("Comparing") as progress:
            plan = publishing.plan(opened, archive, progress, withdraw=withdraw)
        (output.remark if as_json else output.say)("\n".join(plan.describe()))
        counts = plan.counts
        if plan.has_work and not dry_run:
            refused = plan.exposed and not allow_open
            if not (yes or as_json or refused) and sys.stdin.isatty() and sys.stdout.isatty():
                typer.confirm(f"Publish to {archive.uri}?", abort=True)
            with output.progress_bar("Publishing") as progress:
                counts = publishing.publish(plan, archive, progress, allow_open=allow_open)
    if as_json:
        output.print_json(counts._asdict())
    elif not dry_run:
        output.say(", ".join(f"{count:,} {name}" for name, count in counts._asdict().items()) + ".")
