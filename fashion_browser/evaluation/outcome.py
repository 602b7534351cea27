"""What a run in the window leaves behind, and how it scores."""

import shutil
from dataclasses import dataclass

import numpy as np

from fashion_browser.datasets.dataset import UNKNOWN, Dataset, load_snapshot
from fashion_browser.datasets.splits import scored_split
from fashion_browser.evaluation.classes import ClassReport, class_report
from fashion_browser.evaluation.held_out import seen_splits
from fashion_browser.evaluation.matching import attribute_columns, match_categories
from fashion_browser.inference import store
from fashion_browser.inference.learned import LearnedPhotos
from fashion_browser.inference.model import Model
from fashion_browser.jobs.events import Finished
from fashion_browser.jobs.job import BASELINE_FOLDER, TrainingJob
from fashion_browser.library.features.store import FeatureStore
from fashion_browser.progress import Progress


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
    others: dict[str, ClassReport]  # "plain_bce" and "current", where they share a label with the dataset.

    def rows(self) -> list[tuple[object, ...]]:
        """Each label's scores, and then each other model's F1 for it."""
        return [
            (*own, *((row := other.row(own.name, own.group)) and row.f1 for other in self.others.values()))
            for own in self.own.rows
        ]


def collect_outcome(job: TrainingJob, finished: Finished) -> Outcome:
    """Adds the model to the user's list, without activating it. A finished run's checkpoints are freed."""
    stored, dataset = store.import_model(job.out), load_snapshot(job.dataset)
    split = scored_split(dataset)
    compared = job.compare_bce and not finished.stopped
    plain_bce = Model(job.out / BASELINE_FOLDER, job.backbone_dir) if compared else None
    model = Model(stored.folder, job.backbone_dir)
    if not finished.stopped:
        shutil.rmtree(job.out, ignore_errors=True)
    held_out = dataset.take(dataset.rows_in(split))
    seen = LearnedPhotos.of(dataset).splits(held_out.paths)  # A given split may leak copies.
    held_out = held_out.take(np.flatnonzero(np.isin(seen, ["", split])))
    return Outcome(stored, model, plain_bce, split, held_out, finished.stopped)


def score(outcome: Outcome, current: Model, features: FeatureStore, progress: Progress) -> Scores:
    rivals = {"plain_bce": outcome.plain_bce}
    if not any(seen_splits(outcome.held_out, current, features)):
        rivals["current"] = current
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
