"""What a run leaves behind. No Qt: all of it runs off the UI thread."""

import shutil
from dataclasses import dataclass

from fashion_browser.datasets.dataset import UNKNOWN, Dataset
from fashion_browser.datasets.snapshot import load_snapshot
from fashion_browser.datasets.splits import scored_split
from fashion_browser.evaluation.classes import ClassReport, class_report
from fashion_browser.evaluation.matching import attribute_columns, match_categories
from fashion_browser.inference import store
from fashion_browser.inference.model import Model
from fashion_browser.jobs.events import Finished
from fashion_browser.jobs.job import BASELINE_FOLDER, TrainingJob
from fashion_browser.library.features.store import FeatureStore
from fashion_browser.progress import Progress

PLAIN_BCE, CURRENT = "plain BCE", "current"


@dataclass(frozen=True)
class Outcome:
    stored: store.StoredModel
    model: Model
    plain_bce: Model | None
    split: str
    held_out: Dataset  # The photos of `split`, which the model wasn't trained on.
    stopped: bool


@dataclass(frozen=True)
class Scores:
    own: ClassReport
    others: dict[str, ClassReport]  # By a column's title: only models that share a label with the dataset.


def collect_outcome(job: TrainingJob, finished: Finished) -> Outcome:
    """Adds the model to the user's list, without activating it. A finished run's checkpoints are freed."""
    stored, dataset = store.import_model(job.out), load_snapshot(job.dataset)
    split = scored_split(dataset)
    compared = job.compare_bce and not finished.stopped
    plain_bce = Model(job.out / BASELINE_FOLDER, job.backbone_dir) if compared else None
    model = Model(stored.folder, job.backbone_dir)
    if not finished.stopped:
        shutil.rmtree(job.out, ignore_errors=True)
    return Outcome(stored, model, plain_bce, split, dataset.take(dataset.rows_in(split)), finished.stopped)


def score(outcome: Outcome, current: Model, features: FeatureStore, progress: Progress) -> Scores:
    rivals = {PLAIN_BCE: outcome.plain_bce, CURRENT: current}
    own = class_report(outcome.held_out, outcome.model, features, progress)
    reports = {
        title: class_report(outcome.held_out, model, features, progress)
        for title, model in rivals.items()
        if model and _shares_labels(outcome.held_out, model) and not model.needs_download
    }
    return Scores(own, reports)


def _shares_labels(dataset: Dataset, model: Model) -> bool:
    categories = match_categories(dataset.schema, model.schema, {}).known[: len(dataset.schema.categories)]
    return bool(categories.any() or (attribute_columns(dataset.schema, model.schema) != UNKNOWN).any())
