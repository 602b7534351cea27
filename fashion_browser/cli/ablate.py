"""`fashion-browser ablate`"""

import json
from pathlib import Path
from typing import Annotated, Literal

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
from fashion_browser.cli.options import (
    BackboneOption,
    ForceOption,
    JsonOption,
    LibraryOption,
    ModelOption,
    library_dir,
    open_model,
)
from fashion_browser.cli.output import print_json, progress_bar, say
from fashion_browser.cli.training_job import GroupOption, ResumeOption, run_job
from fashion_browser.datasets.load import load_dataset
from fashion_browser.files import write_atomically
from fashion_browser.jobs.job import (
    ABLATION_FIGURES,
    ABLATION_TABLES,
    AS_IN_THE_PAPER,
    BackboneName,
    TrainingJob,
)
from fashion_browser.library.features.store import FeatureStore
from fashion_browser.research.studies.baseline_scores import rival_tables, score_rivals, with_searched


def ablate(
    dataset: DatasetArgument,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the tables and the plot.")],
    study: Annotated[
        Literal["losses", "rivals"],
        typer.Option(case_sensitive=False, help="The paper's Tables 1 and 2, or its Tables 3 and 4."),
    ] = "losses",
    backbone: Annotated[
        BackboneName | None,
        typer.Option(
            case_sensitive=False,
            help="Train on this one. By default the model's vectors, or for rivals vgg16.",
        ),
    ] = None,
    search: Annotated[
        Path | None,
        typer.Option(metavar="DATASET", help="For rivals: photos with items, such as In-shop, for Table 4."),
    ] = None,
    seeds: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Runs of each loss; by default 3.")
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
    """Repeat the paper's experiments: compare its losses, or its network and the rivals."""
    rivals = study == "rivals"
    if search and not rivals:
        raise typer.BadParameter("it goes with --study rivals.", param_hint="--search")
    if rivals and seeds:
        raise typer.BadParameter(
            "the rivals' intervals come from resampling, with one seed.", param_hint="--seeds"
        )
    if backbone and model and not rivals:
        raise typer.BadParameter("give it or --model, which has a backbone already.", param_hint="--backbone")
    labelled = open_dataset(dataset, encoding, column, frame, photos, keep_placeholders)
    if search:
        labelled = with_searched(labelled, load_dataset(search))

    def write_tables(job: TrainingJob) -> None:
        last_row = open_model(job.base_model, backbone_dir)
        with FeatureStore(library_dir(library)) as store, progress_bar("Analysing photos") as progress:
            report = score_rivals(job, last_row, store, progress)
        for name, text in ((ABLATION_FIGURES, json.dumps(report)), (ABLATION_TABLES, rival_tables(report))):
            write_atomically(job.out / name, text.encode())

    finished = run_job(
        labelled,
        out,
        resume=resume,
        force=force,
        group_by=group_by,
        library=library,
        model=model,
        as_json=as_json,
        then=write_tables if rivals else None,
        task="rivals" if rivals else "ablate",
        backbone=backbone or (AS_IN_THE_PAPER["backbone"] if rivals else None),
        repeats=seeds,
        epochs=epochs,
        backbone_dir=backbone_dir,
    )
    if as_json:
        print_json({"event": "results"} | json.loads((finished.out / ABLATION_FIGURES).read_bytes()))
    else:
        say((finished.out / ABLATION_TABLES).read_text("utf-8"))
        say(f"The tables and their figures are in {finished.out}.")
