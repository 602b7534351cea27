"""Scores every labelled row with a classifier that never saw it, nor any photo related to it."""

from dataclasses import replace

import numpy as np
import torch

from fashion_browser.datasets.dataset import Dataset
from fashion_browser.datasets.metrics import decide_attributes
from fashion_browser.datasets.report import holds_out_too_few
from fashion_browser.datasets.splits import with_new_splits
from fashion_browser.errors import CancelledError
from fashion_browser.files import atomic_write
from fashion_browser.jobs.job import CROSS_VALIDATION_FILE, FOLDS, LossName, TrainingJob
from fashion_browser.training import tags
from fashion_browser.training.backbones import SPECS
from fashion_browser.training.fitting import Run, fit
from fashion_browser.translation import _


def compared_losses(job: TrainingJob, dataset: Dataset) -> list[LossName]:
    """Returns the losses to cross-validate: the job's and plain BCE, or none where the split will do."""
    wanted = job.cross_validate and job.vectors and holds_out_too_few(dataset)
    return list(dict.fromkeys([job.loss, "bce"])) if wanted else []


def cross_validate(data: tags.VectorSet, text: np.ndarray | None, run: Run) -> None:
    """Writes the rows that were scored and, for each loss, their scores and decisions. The app reads them."""
    if not (losses := compared_losses(run.job, data.dataset)):
        return
    dataset = with_new_splits(data.dataset, run.job.seed, shares=dict.fromkeys(map(str, range(FOLDS)), 1))
    data = replace(data, dataset=dataset)
    # The vectors past the dataset's length are of whole photos, which are only learned from.
    folds = {fold: (rows := data.usable(fold))[rows < len(dataset)] for fold in sorted(set(dataset.splits))}
    folds = {fold: rows for fold, rows in folds.items() if len(rows)}
    if len(folds) < 2:
        run.note(_("The photos are all related to each other, so they can't be cross-validated."))
        return
    progress, steps = run.progress(_("Cross-validating")), len(losses) * len(folds)
    arrays = {"rows": np.concatenate(list(folds.values()))}
    for number, loss in enumerate(losses):
        logits = []
        for done, (fold, rows) in enumerate(folds.items(), number * len(folds)):
            progress(done, steps)
            classifier = _trained_without(fold, data, text, loss, run)
            logits.append(data.logits(classifier, rows))
        targets = [data.targets(rows) for rows in folds.values()]
        arrays[f"{loss} scores"], arrays[f"{loss} present"] = _calibrated(classifier, logits, targets)
    progress(steps, steps)
    with atomic_write(run.work / CROSS_VALIDATION_FILE) as file:
        np.savez(file, allow_pickle=False, **arrays)


def _trained_without(
    fold: str, data: tags.VectorSet, text: np.ndarray | None, loss: LossName, run: Run
) -> tags.TagClassifier:
    splits = ["" if split == fold else "train" for split in data.dataset.splits]
    data = replace(data, dataset=replace(data.dataset, splits=splits))
    classifier = tags.new_classifier(data, SPECS[run.job.backbone].classifier, text, run.job.seed)
    stage = replace(tags.tag_stage(classifier, data, loss, run.job.epochs), checkpointed=False)
    if not fit(stage, run.quietly(run.job.seed)):
        raise CancelledError
    return classifier


def _calibrated(
    classifier: tags.TagClassifier, logits: list[torch.Tensor], targets: list[torch.Tensor]
) -> tuple[np.ndarray, np.ndarray]:
    """Returns all folds' probabilities and decisions. Each fold's thresholds come from the others."""
    schema, scores, present = classifier.schema, [], []
    for fold, held_out in enumerate(logits):
        others = (torch.cat(by_fold[:fold] + by_fold[fold + 1 :]) for by_fold in (logits, targets))
        thresholds = np.array(tags.calibrate(classifier, *others).thresholds)
        scores.append(classifier.probabilities(held_out).numpy())
        present.append(decide_attributes(schema, scores[-1][:, len(schema.categories) :], thresholds))
    return np.vstack(scores), np.vstack(present)
