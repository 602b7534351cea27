"""`fashion-browser convert`."""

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
from fashion_browser.datasets.write import offered_formats, write_dataset
from fashion_browser.wording import photo_count

_TITLES = offered_formats()


def convert(
    dataset: DatasetArgument,
    to: Annotated[
        str,
        typer.Option(metavar="FORMAT", help=f"{', '.join(_TITLES)}; or sheet, to go by --out's extension."),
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
        format = {".tsv": "tsv", ".xlsx": "xlsx"}.get(out.suffix.lower(), "csv")
    if format not in _TITLES:
        raise typer.BadParameter(f"choose from sheet, {', '.join(_TITLES)}.", param_hint="--to")
    source = open_dataset(dataset, encoding, column, frame, photos, keep_placeholders)
    with progress_bar("Writing") as progress:
        written = write_dataset(source, format, out, progress, overwrite=force, afresh=True)
    photo_total, annotations = len(source.photos), int((~source.bare).sum())
    if as_json:
        problems = [vars(problem) for problem in source.problems]
        counts = {"format": format, "photos": photo_total, "annotations": annotations}
        print_json(counts | vars(written) | {"notes": [*source.notes, *written.notes], "problems": problems})
        return
    several = f" with {annotations:,} annotations" * (len(source) > photo_total)
    say(f"Wrote {photo_count(photo_total)}{several} to {written.path} as {_TITLES[format]}.")
    for line in (*written.losses, *written.notes):
        say(line)
