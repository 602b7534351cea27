"""From a command's arguments to a finished job, for `train` and `ablate`."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from fashion_browser.cli.options import fetch_backbone, library_dir, open_model
from fashion_browser.cli.trainer_events import following
from fashion_browser.curation.training import TrainingPlan, has_few_landmarks
from fashion_browser.datasets.dataset import Dataset, load_snapshot
from fashion_browser.datasets.splits import suggest_group
from fashion_browser.errors import TrainingError
from fashion_browser.inference.model import Model
from fashion_browser.jobs.job import Event, Finished, Note, TrainingJob, in_company
from fashion_browser.jobs.run import JobRunner, check_results, claimed, discard_work, new_job, resumable_job
from fashion_browser.jobs.trainer import rank, require_trainer
from fashion_browser.library.features.store import FeatureStore

GroupOption = Annotated[
    str | None,
    typer.Option(
        metavar="COLUMN",
        help="Where a split has to be made, keep photos with one value here on one side. "
        "By default a column such as sender_id; '' for none.",
    ),
]
ResumeOption = Annotated[bool, typer.Option("--resume", help="Continue the stopped or killed run in --out.")]

# A checkpoint holds good only for the settings that it was made with.
_FIXED_ONCE_BEGUN = ("task", "loss", "backbone", "fine_tune", "seed", "second_view")


def run_job(
    dataset: Dataset,
    out: Path,
    *,
    resume: bool = False,
    force: bool = False,
    group_by: str | None = None,
    library: Path | None = None,
    model: Path | None = None,
    as_json: bool = False,
    then: Callable[[TrainingJob], object] | None = None,
    **settings: Any,
) -> Finished:
    """`settings` are fields of TrainingJob; None leaves one at its default. Exits if the user stops it.

    `then` is called once the trainer has finished, while the job's files are still there.
    """
    require_trainer()
    settings = {name: value for name, value in settings.items() if value is not None}
    if "backbone_dir" in settings:
        settings["backbone_dir"] = settings["backbone_dir"].absolute()
    with claimed(out), following(as_json) as (run, show):
        if resume and (begun := resumable_job(out)):
            job = _resumed(begun, dataset, settings)
        else:
            if resume:
                show(Note(message=f"There is no unfinished run in {out.absolute()}, so a new one starts."))
            job = new_job(out, **{"name": dataset.name} | settings)
            check_results(job, force=force)
            group = suggest_group(dataset) if group_by is None else group_by or None
            job = _prepared(
                TrainingPlan(job, dataset, _base_model(dataset, model, job, settings), group),
                library,
                run,
                show,
            )
        finished = run.train(job, show)
        if finished.stopped and not rank():  # Under torchrun, the others end early in any case.
            show(Note(message="Stopped; the same command with --resume continues the run."))
            raise typer.Exit(130)
        if then:
            then(job)
        discard_work(out)
    return finished


def _base_model(
    dataset: Dataset, model: Path | None, job: TrainingJob, given: dict[str, Any]
) -> Model | None:
    """The model that supplies a study's vectors, or landmarks where the dataset has too few."""
    needed = {
        "train": has_few_landmarks(dataset) or in_company(dataset).any(),
        "ablate": "backbone" not in given,
        "rivals": True,
    }[job.task]
    return open_model(model, job.backbone_dir, fetch=False) if needed else None


def _prepared(
    plan: TrainingPlan, library: Path | None, run: JobRunner, show: Callable[[Event], None]
) -> TrainingJob:
    if plan.needs_siglip:
        fetch_backbone(plan.job.backbone_dir)
    with FeatureStore(library_dir(library)) as store:
        return plan.prepare(store, run, show)


def _resumed(begun: TrainingJob, dataset: Dataset, settings: dict[str, Any]) -> TrainingJob:
    changed = [name for name in _FIXED_ONCE_BEGUN if settings.get(name, old := getattr(begun, name)) != old]
    if load_snapshot(begun.dataset).source != dataset.source:
        changed.insert(0, "dataset")
    if changed:
        raise TrainingError(
            f"The run in {begun.out} began with another {changed[0].replace('_', '-')} setting; "
            "repeat its own, or give --force in place of --resume to start afresh."
        )
    return begun.model_copy(update=settings)
