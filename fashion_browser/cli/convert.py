"""`fashion-browser convert`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from fashion_browser.cli.dataset_options import (
    ColumnOption,
    DatasetArgument,
    EncodingOption,
    FrameOption,
    PhotosOption,
    PlaceholdersOption,
    open_dataset,
)
from fashion_browser.cli.options import ForceOption, JsonOption
from fashion_browser.cli.output import print_json, progress_bar, say
from fashion_browser.datasets.formats.sheet_file import SHEET_FORMATS
from fashion_browser.datasets.load import FORMAT_TITLES
from fashion_browser.datasets.text import counted
from fashion_browser.datasets.write import write_dataset


def convert(
    dataset: DatasetArgument,
    to: Annotated[
        str,
        typer.Option(
            metavar="FORMAT", help=f"{', '.join(FORMAT_TITLES)}; or sheet, to go by --out's extension."
        ),
    ],
    out: Annotated[Path, typer.Option(metavar="PATH", help="The file or folder to write.")],
    force: ForceOption = False,
    encoding: EncodingOption = None,
    column: ColumnOption = None,
    frame: FrameOption = None,
    photos: PhotosOption = None,
    keep_placeholders: PlaceholdersOption = False,
    as_json: JsonOption = False,
) -> None:
    """Write a dataset in another format, and name whatever that format can't hold."""
    format = to.strip().lower().replace("-", "_")
    if format == "sheet":
        format = SHEET_FORMATS.get(out.suffix.lower(), "csv")
    if format not in FORMAT_TITLES:
        raise typer.BadParameter(f"choose from sheet, {', '.join(FORMAT_TITLES)}.", param_hint="--to")
    source = open_dataset(dataset, encoding, column, frame, photos, keep_placeholders)
    with progress_bar("Writing") as progress:
        # Without its records, even the source's own format is written afresh, which cleans it.
        written = write_dataset(replace(source, records=None), format, out, progress, overwrite=force)
    if as_json:
        problems = [vars(problem) for problem in source.problems]
        print_json({"format": format, "photos": len(source), **vars(written), "problems": problems})
        return
    say(f"Wrote {counted(len(source), 'photo')} to {written.path} as {FORMAT_TITLES[format]}.")
    for line in (*written.losses, *written.notes):
        say(line)
