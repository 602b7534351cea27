"""`fashion-browser train`"""

import sys
from contextlib import redirect_stderr
from io import StringIO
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
from fashion_browser.cli.options import BackboneOption, ForceOption, JsonOption, LibraryOption
from fashion_browser.cli.output import print_table, say
from fashion_browser.cli.review_edits import EditsOption, with_review_edits
from fashion_browser.cli.training_job import GroupOption, ResumeOption, run_job
from fashion_browser.garments import display_name
from fashion_browser.jobs.job import BackboneName, LossName
from fashion_browser.jobs.trainer import choose_python, rank


def _above_zero(number: float | None) -> float | None:
    if number is not None and not 0 < number < float("inf"):
        raise typer.BadParameter("give a number above 0.")
    return number


def train(
    dataset: DatasetArgument,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder that becomes the model.")],
    name: Annotated[str | None, typer.Option(help="The model's name; by default the dataset's.")] = None,
    loss: Annotated[
        LossName | None, typer.Option(case_sensitive=False, help="By default cost-sensitive.")
    ] = None,
    backbone: Annotated[
        BackboneName | None,
        typer.Option(case_sensitive=False, help="By default siglip; tiny is random, for a trial in seconds."),
    ] = None,
    fine_tune: Annotated[
        bool, typer.Option("--fine-tune", help="Train the backbone too. Far slower without a GPU.")
    ] = False,
    epochs: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="By default the trainer chooses.")
    ] = None,
    seed: Annotated[int | None, typer.Option(metavar="N", min=0, max=2**31 - 1, help="By default 0.")] = None,
    resume: ResumeOption = False,
    force: ForceOption = False,
    compare_bce: Annotated[
        bool, typer.Option("--compare-bce", help="Also train with plain BCE, into DIR/baseline.")
    ] = False,
    second_view: Annotated[
        bool, typer.Option("--second-view", help="Also train a frozen backbone's heads on mirrored crops.")
    ] = False,
    cache_limit: Annotated[
        float | None,
        typer.Option(metavar="GB", callback=_above_zero, help="The feature cache's limit; by default 20."),
    ] = None,
    group_by: GroupOption = None,
    edits: EditsOption = False,
    encoding: EncodingOption = None,
    column: ColumnOption = None,
    frame: FrameOption = None,
    photos: PhotosOption = None,
    keep_placeholders: PlaceholdersOption = False,
    model: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="Lends landmarks to a dataset without; by default the active model."
        ),
    ] = None,
    python: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A Python that has the trainer, for a copy without. Remembered."),
    ] = None,
    library: LibraryOption = None,
    backbone_dir: BackboneOption = None,
    as_json: JsonOption = False,
) -> None:
    """Train a model on labelled photos. Ctrl+C stops, and keeps the best checkpoint."""
    if rank() and not fine_tune:
        return  # Under torchrun, only fine-tuning is shared between processes.
    if python:
        choose_python(python)
    with redirect_stderr(StringIO() if rank() else sys.stderr):
        labelled = open_dataset(dataset, encoding, column, frame, photos, keep_placeholders)
        labelled = with_review_edits(labelled, library, edits)
    finished = run_job(
        labelled,
        out,
        resume=resume,
        force=force,
        group_by=group_by,
        library=library,
        model=model,
        as_json=as_json,
        name=name,
        loss=loss,
        backbone=backbone,
        fine_tune=fine_tune or None,
        epochs=epochs,
        seed=seed,
        compare_bce=compare_bce or None,
        second_view=second_view or None,
        cache_limit_gb=cache_limit,
        backbone_dir=backbone_dir,
    )
    if not (as_json or rank()):
        if scores := [(display_name(score), value) for score, value in finished.scores.items()]:
            print_table(("On the validation photos", ""), scores)
        say(f"The model is in {finished.out}; “fashion-browser models use” with that folder puts it to work.")
