"""The options that name a dataset and say how to read it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, cast

from typer import Argument, BadParameter, Option

from fashion_browser.cli.options import SharedOptions
from fashion_browser.cli.output import remark
from fashion_browser.curation.edits.session import ReviewSession
from fashion_browser.curation.opening import SavedSetup, Setup, lost_columns_note
from fashion_browser.datasets.dataset import Dataset
from fashion_browser.datasets.load import load_dataset
from fashion_browser.datasets.options import FRAMES, Frame, ReadOptions
from fashion_browser.library.library import Library
from fashion_browser.wording import plural

_PROBLEMS_LISTED = 20

EditsOption = Annotated[
    bool, Option("--edits", help="Use the labels and splits as they were corrected on the Review page.")
]


@dataclass(frozen=True)
class DatasetOptions:
    """The group of options of every command that reads a dataset."""

    dataset: Annotated[Path, Argument(help="A dataset's folder, or its label file.")]
    encoding: Annotated[
        str | None, Option(metavar="NAME", help="A CSV's encoding, such as gbk or cp1252.")
    ] = None
    column: Annotated[
        list[str] | None,
        Option(metavar="HEADING=ROLE", help="What a sheet's column means, as in Type=category. Repeatable."),
    ] = None
    frame: Annotated[
        str | None,
        Option(metavar="upright|stored", help="What coordinates refer to on photos with an EXIF rotation."),
    ] = None
    photos: Annotated[
        Path | None, Option(metavar="DIR", help="The folder that the photos' paths start from.")
    ] = None
    keep_placeholders: Annotated[
        bool, Option("--keep-placeholders", help="Make classes of labels such as Other and Not sure.")
    ] = False

    def open(self, options: SharedOptions, edits: bool = False) -> Dataset:
        """Reads the dataset as it was set up in the window, but for the options given here.

        It remarks on what was assumed, and on the rows that couldn't be read. With `edits`, those of the
        library's Review page are applied.
        """
        if self.frame is not None and self.frame not in FRAMES:
            raise BadParameter(f"choose {' or '.join(FRAMES)}.", param_hint="--frame")
        if not all("=" in column for column in self.column or ()):
            raise BadParameter("write it as in Type=category.", param_hint="--column")
        pairs = (column.rpartition("=") for column in self.column or ())
        roles = {heading: role.strip().lower() for heading, _, role in pairs}
        frame, photos = cast(Frame | None, self.frame), self.photos and self.photos.absolute()
        given = ReadOptions(self.encoding, roles, frame, self.keep_placeholders, photos)
        saved = ReadOptions()
        if Library.exists(options.library_dir):
            with Library(options.library_dir) as opened:
                saved = (SavedSetup(self.dataset, opened).load() or Setup()).options
        dataset = load_dataset(self.dataset, given.overriding(saved))
        if saved != ReadOptions():
            remark(lost_columns_note(saved, dataset) or "Reading the dataset as it was set up in the window.")
        for line in (*dataset.notes, *map(str, dataset.problems[:_PROBLEMS_LISTED])):
            remark(line)
        if (more := len(dataset.problems) - _PROBLEMS_LISTED) > 0:
            remark(f"… and {more:,} more.")
        return _apply_review_edits(dataset, options.library_dir) if edits else dataset


def _apply_review_edits(dataset: Dataset, library_dir: Path) -> Dataset:
    with Library(library_dir) as library:
        session = ReviewSession(dataset, library)
    if count := len(session.changes):
        one = "Using Review's edits to {count} annotation."
        many = "Using Review's edits to {count} annotations."
        remark(plural(one, many, count))
    else:
        remark("This library has no edits to the dataset.")
    if session.unplaced:
        one = "{count} edit is about a photo or box that is gone."
        many = "{count} edits are about photos or boxes that are gone."
        remark(plural(one, many, session.unplaced))
    return session.edits.corrected()
