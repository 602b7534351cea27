"""Reading a dataset with the edits that were made to it on the Review page."""

from pathlib import Path
from typing import Annotated

import typer

from fashion_browser.cli.options import library_dir
from fashion_browser.cli.output import remark
from fashion_browser.curation.edits.session import ReviewSession
from fashion_browser.datasets.dataset import Dataset
from fashion_browser.library.library import Library
from fashion_browser.wording import plural

EditsOption = Annotated[
    bool, typer.Option("--edits", help="Use the labels and splits as they were corrected on the Review page.")
]


def with_review_edits(dataset: Dataset, library: Path | None, edits: bool) -> Dataset:
    """`library` and `edits` are the command's options."""
    if not edits:
        return dataset
    with Library(library_dir(library)) as opened:
        session = ReviewSession(dataset, opened)
    if count := len(session.changes):
        remark(
            plural(
                "Using Review's edits to {count} annotation.",
                "Using Review's edits to {count} annotations.",
                count,
            )
        )
    else:
        remark("This library has no edits to the dataset.")
    if session.unplaced:
        one, many = (
            "{count} edit is about a photo or box that is gone.",
            "{count} edits are about photos or boxes that are gone.",
        )
        remark(plural(one, many, session.unplaced))
    return session.corrections.corrected()
