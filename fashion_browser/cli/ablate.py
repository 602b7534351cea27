"""`fashion-browser ablate`"""

import json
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
from fashion_browser.cli.options import BackboneOption, ForceOption, JsonOption, LibraryOption, ModelOption
from fashion_browser.cli.output import print_json, say
from fashion_browser.cli.training_job import GroupOption, ResumeOption, run_job
from fashion_browser.jobs.job import ABLATION_FIGURES, ABLATION_TABLES


def ablate(
    dataset: DatasetArgument,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the tables and the plot.")],
    seeds: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Runs of each setting; by default 3.")
    ] = None,
    epochs: Annotated[int | None, typer.Option(metavar="N", min=1, help="By default 12.")] = None,
    resume: ResumeOption = False,
    force: ForceOption = False,
    group_by: GroupOption = None,
    encoding: EncodingOption = None,
    column: ColumnOption = None,
    frame: FrameOption = None,
    photos: PhotosOption = None,
    keep_placeholders: PlaceholdersOption = False,
    model: ModelOption = None,
    library: LibraryOption = None,
    backbone_dir: BackboneOption = None,
    as_json: JsonOption = False,
) -> None:
    """Compare the paper's losses, by training classifiers on the vectors that the model gives."""
    finished = run_job(
        open_dataset(dataset, encoding, column, frame, photos, keep_placeholders),
        out,
        resume=resume,
        force=force,
        group_by=group_by,
        library=library,
        model=model,
        as_json=as_json,
        task="ablate",
        repeats=seeds,
        epochs=epochs,
        backbone_dir=backbone_dir,
    )
    if as_json:
        print_json({"event": "results"} | json.loads((finished.out / ABLATION_FIGURES).read_bytes()))
    else:
        say((finished.out / ABLATION_TABLES).read_text("utf-8"))
        say(f"The tables, their figures and a plot of the long tail are in {finished.out}.")
