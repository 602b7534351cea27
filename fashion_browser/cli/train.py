"""The `train` command, and running a training job from a terminal, which `ablate` shares."""

import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr
from dataclasses import replace
from io import StringIO
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import BadParameter, Option

from fashion_browser.cli.dataset_options import DatasetOptions, EditsOption
from fashion_browser.cli.evaluate import add_described_labels, print_classes, print_thirds
from fashion_browser.cli.options import ForceOption, SharedOptions, fetch_backbone
from fashion_browser.cli.output import print_json, print_table, remark, say, stage_bars
from fashion_browser.curation.training import TrainingPlan, has_few_landmarks
from fashion_browser.datasets.dataset import Dataset, load_snapshot
from fashion_browser.datasets.splits import suggest_group
from fashion_browser.errors import TrainingError
from fashion_browser.evaluation.outcome import PLAIN_BCE, RunScores, cross_validated_scores
from fashion_browser.garments import display_name
from fashion_browser.jobs.job import BackboneName, Epoch, Event, Finished, LossName, Note, Step, TrainingJob
from fashion_browser.jobs.run import (
    JobRunner,
    check_results,
    discard_work,
    locked_folder,
    log_line,
    new_job,
    resumable_job,
)
from fashion_browser.jobs.trainer import choose_python, rank, require_trainer

_SECONDS_BETWEEN_STEPS = 0.5
_EXAMPLES = 3
# A checkpoint is valid only for the settings that it was made with.
_FIXED_ONCE_BEGUN = ("task", "loss", "backbone", "fine_tune", "seed", "second_view")

GroupOption = Annotated[
    str | None,
    Option(
        metavar="COLUMN",
        help="Where a split has to be made, keep photos with one value here on one side. "
        "By default a column such as sender_id; '' for none.",
    ),
]
ResumeOption = Annotated[bool, Option("--resume", help="Continue the stopped or killed run in --out.")]


def _above_zero(number: float | None) -> float | None:
    if number is not None and not 0 < number < float("inf"):
        raise BadParameter("give a number above 0.")
    return number


def train(
    *,
    out: Annotated[Path, Option(metavar="DIR", help="The folder that becomes the model.")],
    name: Annotated[str | None, Option(help="The model's name; by default the dataset's.")] = None,
    loss: Annotated[LossName | None, Option(case_sensitive=False, help="By default cost-sensitive.")] = None,
    backbone: Annotated[
        BackboneName | None,
        Option(case_sensitive=False, help="By default siglip; tiny is random, for a trial in seconds."),
    ] = None,
    fine_tune: Annotated[
        bool, Option("--fine-tune", help="Train the backbone too. Far slower without a GPU.")
    ] = False,
    epochs: Annotated[int | None, Option(metavar="N", min=1, help="By default the trainer chooses.")] = None,
    seed: Annotated[int | None, Option(metavar="N", min=0, max=2**31 - 1, help="By default 0.")] = None,
    resume: ResumeOption = False,
    force: ForceOption = False,
    compare_bce: Annotated[
        bool, Option("--compare-bce", help="Also train with plain BCE, into DIR/baseline.")
    ] = False,
    cross_validate: Annotated[
        bool, Option(help="Where too few photos are held out, score every label by cross-validation.")
    ] = True,
    find: Annotated[bool, Option(help="Where the dataset has boxes, also learn to find its classes.")] = True,
    second_view: Annotated[
        bool, Option("--second-view", help="Also train a frozen backbone's heads on mirrored crops.")
    ] = False,
    cache_limit: Annotated[
        float | None,
        Option(metavar="GB", callback=_above_zero, help="The feature cache's limit; by default 20."),
    ] = None,
    group_by: GroupOption = None,
    edits: EditsOption = False,
    source: DatasetOptions,
    model: Annotated[
        Path | None,
        Option(metavar="DIR", help="Lends landmarks to a dataset without; by default the active model."),
    ] = None,
    python: Annotated[
        Path | None,
        Option(metavar="FILE", help="A Python that has the trainer, for a copy without. Remembered."),
    ] = None,
    options: Annotated[SharedOptions, "library", "backbone_dir", "as_json"],
) -> None:
    """Train a model on labelled photos. Ctrl+C stops, and keeps the best checkpoint."""
    if rank() and not fine_tune:
        return  # Under torchrun, only fine-tuning is shared between processes.
    if python:
        choose_python(python)
    with redirect_stderr(StringIO() if rank() else sys.stderr):
        dataset = add_described_labels(source.open(options, edits), _EXAMPLES)
    scores: RunScores | None = None

    def read_scores(job: TrainingJob) -> None:
        nonlocal scores
        if (scores := cross_validated_scores(job)) and options.as_json:
            others = {name: report.to_json() for name, report in scores.others.items()}
            print_json({"event": "cross_validation"} | scores.trained.to_json() | {PLAIN_BCE: None} | others)

    finished = run_job(
        dataset,
        out,
        replace(options, model=model),
        resume=resume,
        force=force,
        group_by=group_by,
        on_trained=read_scores,
        name=name,
        loss=loss,
        backbone=backbone,
        fine_tune=fine_tune or None,
        epochs=epochs,
        seed=seed,
        compare_bce=compare_bce or None,
        cross_validate=cross_validate,
        finds_classes=find,
        second_view=second_view or None,
        cache_limit_gb=cache_limit,
    )
    if not (options.as_json or rank()):
        if validation := [(display_name(score), value) for score, value in finished.scores.items()]:
            print_table(("On the validation photos", ""), validation)
        if scores:
            print_classes(scores.trained, scores.others.get(PLAIN_BCE))
            print_thirds(scores.trained, scores.others.get(PLAIN_BCE))
            say(" ".join([*(f"{headline}." for headline in scores.headlines), *scores.notes]))
        say(f"The model is in {finished.out}; “fashion-browser models use” with that folder puts it to work.")


def run_job(
    dataset: Dataset,
    out: Path,
    options: SharedOptions,
    *,
    resume: bool,
    force: bool,
    group_by: str | None,
    on_trained: Callable[[TrainingJob], None] | None,
    **settings: Any,
) -> Finished:
    """Runs a job to its end, or exits if the user stops it.

    `settings` are fields of `TrainingJob`, and None leaves one at its default. `on_trained` is called once
    the trainer has finished, while the job's files are still there.
    """
    require_trainer()
    settings = {name: value for name, value in settings.items() if value is not None}
    if options.backbone_dir:
        options = replace(options, backbone_dir=options.backbone_dir.absolute())
        settings["backbone_dir"] = options.backbone_dir
    with locked_folder(out), _interruptible_run(options.as_json) as (run, show):
        if resume and (begun := resumable_job(out)):
            job = _resume_job(begun, dataset, settings)
        else:
            if resume:
                show(Note(message=f"There is no unfinished run in {out.absolute()}, so a new one starts."))
            job = new_job(out, **{"name": dataset.name} | settings)
            check_results(job, force=force)
            group = suggest_group(dataset) if group_by is None else group_by or None
            needs_model = _needs_base_model(job, dataset, "backbone" in settings)
            plan = TrainingPlan(job, dataset, options.open_model(fetch=False) if needs_model else None, group)
            if plan.needs_siglip:
                fetch_backbone(options.backbone_dir)
            with options.open_features() as store:
                job = plan.prepare(store, run, show)
        finished = run.train(job, lambda event: isinstance(event, Finished) or show(event))
        if on_trained and not finished.stopped:
            on_trained(job)
        show(finished)
        if finished.stopped and not rank():  # Under torchrun, the others end early in any case.
            show(Note(message="Stopped; the same command with --resume continues the run."))
            raise typer.Exit(130)
        discard_work(out)
    return finished


def _needs_base_model(job: TrainingJob, dataset: Dataset, backbone_given: bool) -> bool:
    """Returns whether a model must supply a study's vectors, or landmarks where the dataset has too few."""
    if job.task == "train":
        return has_few_landmarks(dataset) or dataset.has_several_boxes
    return job.task == "rivals" or not backbone_given


def _resume_job(begun: TrainingJob, dataset: Dataset, settings: dict[str, Any]) -> TrainingJob:
    changed = [name for name in _FIXED_ONCE_BEGUN if settings.get(name, old := getattr(begun, name)) != old]
    if load_snapshot(begun.dataset).source != dataset.source:
        changed.insert(0, "dataset")
    if changed:
        raise TrainingError(
            f"The run in {begun.out} began with another {changed[0].replace('_', '-')} setting; "
            "repeat its own, or give --force in place of --resume to start afresh."
        )
    finds_classes = begun.finds_classes and settings.get("finds_classes", True)
    return begun.model_copy(update=settings | {"finds_classes": finds_classes})


@contextmanager
def _interruptible_run(as_json: bool) -> Iterator[tuple[JobRunner, Callable[[Event], None]]]:
    """Yields a runner and a display for its events. Ctrl+C stops it in good order, and a second at once."""
    run = JobRunner()

    def stop(*_: object) -> None:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        remark("Stopping, and keeping the best checkpoint; Ctrl+C again ends it at once.")
        run.stop()

    previous_handler = signal.signal(signal.SIGINT, stop)
    due = 0.0

    def show(event: Event) -> None:
        nonlocal due
        if as_json and isinstance(event, Step) and 0 < event.done < event.total:
            if time.monotonic() < due:  # Steps that come too quickly are left out.
                return
            due = time.monotonic() + _SECONDS_BETWEEN_STEPS
        if as_json:
            print_json(event.model_dump())
        elif isinstance(event, Step):
            progress(event.stage, event.done, event.total)
        elif isinstance(event, Epoch | Note):
            remark(log_line(event))

    try:
        with stage_bars() as progress:
            yield run, (lambda _: None) if rank() else show  # Under torchrun, only the first process prints.
    finally:
        signal.signal(signal.SIGINT, previous_handler)
