"""The research commands: `ablate` and `benchmark`."""

import json
import platform
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, BadParameter, Option

from fashion_browser.cli.dataset_options import DatasetOptions
from fashion_browser.cli.options import ForceOption, ModelOptions, SharedOptions, open_model, unknown_choice
from fashion_browser.cli.output import print_json, print_table, progress_bar, remark, say
from fashion_browser.cli.train import GroupOption, ResumeOption, run_job
from fashion_browser.datasets.load import load_dataset
from fashion_browser.errors import FashionBrowserError
from fashion_browser.files import write_atomically
from fashion_browser.imaging.scan import require_folder
from fashion_browser.jobs.job import (
    ABLATION_FIGURES,
    ABLATION_TABLES,
    AS_IN_THE_PAPER,
    BackboneName,
    TrainingJob,
)
from fashion_browser.jobs.trainer import is_bundled
from fashion_browser.locations import cache_dir
from fashion_browser.research.benchmarks.bench import Bench, amount
from fashion_browser.research.benchmarks.speed import DATASET_ROWS, ROWS, run_rows
from fashion_browser.workers import cores

_DRAWN_PHOTOS = 400


def ablate(
    *,
    out: Annotated[Path, Option(metavar="DIR", help="The folder for the tables and the plot.")],
    study: Annotated[
        Literal["losses", "rivals"],
        Option(case_sensitive=False, help="The paper's Tables 1 and 2, or its Tables 3 and 4."),
    ] = "losses",
    backbone: Annotated[
        BackboneName | None,
        Option(
            case_sensitive=False,
            help="Train on this one. By default the model's vectors, or for rivals vgg16.",
        ),
    ] = None,
    search: Annotated[
        Path | None,
        Option(metavar="DATASET", help="For rivals: photos with items, such as In-shop, for Table 4."),
    ] = None,
    seeds: Annotated[int | None, Option(metavar="N", min=1, help="Runs of each loss; by default 3.")] = None,
    epochs: Annotated[int | None, Option(metavar="N", min=1, help="By default 12.")] = None,
    resume: ResumeOption = False,
    force: ForceOption = False,
    group_by: GroupOption = None,
    source: DatasetOptions,
    options: Annotated[SharedOptions, "model", "library", "backbone_dir", "as_json"],
) -> None:
    """Repeat the paper's experiments: compare its losses, or its network and the baselines."""
    from fashion_browser.research.studies import baseline_scores

    baselines = study == "rivals"
    if search and not baselines:
        raise BadParameter("it goes with --study rivals.", param_hint="--search")
    if baselines and seeds:
        raise BadParameter(
            "the baselines' intervals come from resampling, with one seed.", param_hint="--seeds"
        )
    if backbone and options.model and not baselines:
        raise BadParameter("give it or --model, which has a backbone already.", param_hint="--backbone")
    dataset = source.open(options)
    if search:
        dataset = baseline_scores.with_searched(dataset, load_dataset(search))

    def write_tables(job: TrainingJob) -> None:
        model = open_model(job.base_model, options.backbone_dir)
        with options.open_features() as store, progress_bar("Analysing photos") as progress:
            report = baseline_scores.score_baselines(job, model, store, progress)
        write_atomically(job.out / ABLATION_FIGURES, json.dumps(report).encode())
        write_atomically(job.out / ABLATION_TABLES, baseline_scores.baseline_tables(report).encode())

    finished = run_job(
        dataset,
        out,
        options,
        resume=resume,
        force=force,
        group_by=group_by,
        on_trained=write_tables if baselines else None,
        task="rivals" if baselines else "ablate",
        backbone=backbone or (AS_IN_THE_PAPER["backbone"] if baselines else None),
        repeats=seeds,
        epochs=epochs,
    )
    if options.as_json:
        print_json({"event": "results"} | json.loads((finished.out / ABLATION_FIGURES).read_bytes()))
    else:
        say((finished.out / ABLATION_TABLES).read_text("utf-8"))
        say(f"The tables and their figures are in {finished.out}.")


def benchmark(
    *,
    rows: Annotated[
        list[str] | None,
        Argument(metavar="ROW...", help=f"Of {', '.join(ROWS + DATASET_ROWS)}. By default, all."),
    ] = None,
    photos: Annotated[
        Path | None, Option(metavar="DIR", help="Real photos to measure on. By default, drawn ones.")
    ] = None,
    mix: Annotated[
        list[Path] | None, Option(metavar="DIR", help="More photos for the large libraries. Repeatable.")
    ] = None,
    dataset: Annotated[
        Path | None, Option(metavar="PATH", help="Labelled photos, for the audit and teaching rows.")
    ] = None,
    size: Annotated[
        list[int] | None,
        Option(metavar="N", help="A large library's size. Repeatable; by default three, up to a million."),
    ] = None,
    sample: Annotated[int, Option(metavar="N", min=2, help="Photos for each shorter timing.")] = 64,
    work: Annotated[
        Path | None, Option(metavar="DIR", help="Keeps the large libraries; by default, in the cache.")
    ] = None,
    options: ModelOptions,
) -> None:
    """Measure speed, memory and disk, each beside its baseline. Your own library isn't touched."""
    if unknown := [row for row in rows or () if row not in ROWS + DATASET_ROWS]:
        raise unknown_choice(unknown[0], ROWS + DATASET_ROWS)
    chosen = rows or [*ROWS, *(DATASET_ROWS if dataset else ())]
    if not dataset and (needing := [row for row in chosen if row in DATASET_ROWS]):
        raise BadParameter(f"the {needing[0]} row needs --dataset.")
    if size and min(size) < 100:
        raise BadParameter("give at least 100.", param_hint="--size")
    if is_bundled():
        raise FashionBrowserError("The benchmark starts Python processes; run it from an installed package.")
    for folder in filter(None, (photos, *(mix or ()))):
        require_folder(folder)
    work = (work or cache_dir() / "benchmark").resolve()
    bench = Bench(
        model=options.open_model(),
        photos=photos.resolve() if photos else work / "drawn",
        more_photos=tuple(folder.resolve() for folder in mix or ()),
        work=work,
        sizes=tuple(sorted(set(size or (10_000, 100_000, 1_000_000)))),
        sample=sample,
        step=progress_bar,
    )
    if not photos and set(chosen) - {*DATASET_ROWS, "demo"}:
        _draw_photos(bench.photos)
    table = []
    try:
        for row, figure in run_rows(bench, chosen, dataset):
            if options.as_json:
                print_json({"row": row, **asdict(figure)})
            else:
                table.append((figure.measure, amount(figure.value, figure.unit), figure.baseline))
    finally:  # What was measured before a failure is still worth having.
        if table:
            title = f"{bench.model.card.name}, on {cores()} cores ({platform.system()}, {platform.machine()})"
            print_table(("Measure", "Value", "Baseline"), table, title)


def _draw_photos(folder: Path) -> None:
    from fashion_browser.demo.folders import write_demo_dataset

    remark("Measuring on drawn garments; --photos DIR uses real ones.")
    if not folder.exists():
        with progress_bar("Drawing garments") as progress:
            write_demo_dataset(folder.with_suffix(".part"), _DRAWN_PHOTOS, progress=progress)
        folder.with_suffix(".part").rename(folder)
