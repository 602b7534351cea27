"""The options that name a dataset and say how to read it."""

from pathlib import Path
from typing import Annotated, cast

from typer import Argument, BadParameter, Option

from fashion_browser.cli.options import library_dir
from fashion_browser.cli.output import remark
from fashion_browser.curation.edits.session import ReviewSession
from fashion_browser.curation.setup import SavedSetup, Setup, lost_columns_note
from fashion_browser.datasets.dataset import Dataset
from fashion_browser.datasets.load import load_dataset
from fashion_browser.datasets.options import FRAMES, Frame, ReadOptions
from fashion_browser.library.library import Library
from fashion_browser.wording import plural

_PROBLEMS_LISTED = 20

DatasetArgument = Annotated[Path, Argument(help="A dataset's folder, or its label file.")]
EncodingOption = Annotated[
    str | None, Option("--encoding", metavar="NAME", help="A CSV's encoding, such as gbk or cp1252.")
]
ColumnOption = Annotated[
    list[str] | None,
    Option(
        "--column",
        metavar="HEADING=ROLE",
        help="What a sheet's column means, as in Type=category. Repeatable.",
    ),
]
FrameOption = Annotated[
    str | None,
    Option(
        "--frame", metavar="upright|stored", help="What coordinates refer to on photos with an EXIF rotation."
    ),
]
PhotosOption = Annotated[
    Path | None, Option("--photos", metavar="DIR", help="The folder that the photos' paths start from.")
]
PlaceholdersOption = Annotated[
    bool, Option("--keep-placeholders", help="Make classes of labels such as Other and Not sure.")
]

EditsOption = Annotated[
    bool, Option("--edits", help="Use the labels and splits as they were corrected on the Review page.")
]


def open_dataset(
    source: Path,
    encoding: str | None = None,
    columns: list[str] | None = None,
    frame: str | None = None,
    photos: Path | None = None,
    keep_placeholders: bool = False,
    library: Path | None = None,
) -> Dataset:
    """Reads a dataset as it was set up in the window, but for the options given here.

    It remarks on what was assumed, and on the rows that couldn't be read.
    """
    if frame is not None and frame not in FRAMES:
        raise BadParameter(f"choose {' or '.join(FRAMES)}.", param_hint="--frame")
    if not all("=" in column for column in columns or ()):
        raise BadParameter("write it as in Type=category.", param_hint="--column")
    pairs = (column.rpartition("=") for column in columns or ())
    roles = {heading: role.strip().lower() for heading, _, role in pairs}
    photos = photos and photos.absolute()
    options = ReadOptions(
        encoding, roles, cast(Frame | None, frame), photos=photos, keep_placeholders=keep_placeholders
    )
    saved = _saved_options(source, library)
    dataset = load_dataset(source, options.over(saved))
    if saved != ReadOptions():
        remark(lost_columns_note(saved, dataset) or "Reading the dataset as it was set up in the window.")
    for line in (*dataset.notes, *map(str, dataset.problems[:_PROBLEMS_LISTED])):
        remark(line)
    if (more := len(dataset.problems) - _PROBLEMS_LISTED) > 0:
        remark(f"… and {more:,} more.")
    return dataset


def _saved_options(source: Path, library: Path | None) -> ReadOptions:
    if not Library.exists(folder := library_dir(library)):
        return ReadOptions()
    with Library(folder) as opened:
        return (SavedSetup(source, opened).load() or Setup()).options


def with_review_edits(dataset: Dataset, library: Path | None, edits: bool) -> Dataset:
    """Returns the dataset with the Review page's edits applied, if `edits` is set."""
    if not edits:
        return dataset
    with Library(library_dir(library)) as opened:
        session = ReviewSession(dataset, opened)
    if count := len(session.changes):
        one, many = (
            "Using Review's edits to {count} annotation.",
            "Using Review's edits to {count} annotations.",
        )
        remark(plural(one, many, count))
    else:
        remark("This library has no edits to the dataset.")
    if session.unplaced:
        one = "{count} edit is about a photo or box that is gone."
        many = "{count} edits are about photos or boxes that are gone."
        remark(plural(one, many, session.unplaced))
    return session.corrections.corrected()
