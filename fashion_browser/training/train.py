"""Runs a training job from start to finish, or estimates its time and disk."""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np
import torch

from fashion_browser.datasets.dataset import Dataset, main_rows
from fashion_browser.datasets.descriptions import attribute_weights
from fashion_browser.datasets.metrics import decide_attributes
from fashion_browser.datasets.report import holds_out_too_few
from fashion_browser.datasets.splits import split_again
from fashion_browser.errors import CancelledError, TrainingError
from fashion_browser.files import atomic_write
from fashion_browser.inference.card import VectorLayout, read_card
from fashion_browser.inference.model import Model
from fashion_browser.jobs.job import (
    BASELINE_FOLDER,
    CROSS_VALIDATION_FILE,
    FOLDS,
    Finished,
    LossName,
    TrainingEstimate,
    TrainingJob,
)
from fashion_browser.jobs.trainer import rank
from fashion_browser.training import classes, fine_tuning, frozen, tags
from fashion_browser.training.backbones import SPECS
from fashion_browser.training.examples import ExampleReader, TokenBatch
from fashion_browser.training.fitting import Run, fit
from fashion_browser.training.saving import ModelDraft, calibrated_card, write_model
from fashion_browser.training.tags import TagClassifier, VectorSet
from fashion_browser.translation import N_, _
from fashion_browser.workers import cores


def features_for(dataset: Dataset, run: Run) -> tuple[ModelDraft, VectorSet, TagClassifier | None]:
    """Returns the model's draft and the photos' vectors, and from a fine-tuning run the classifier too."""
    if not len(dataset.rows_in("train")):
        raise TrainingError(
            _("The dataset has no training photos; give some rows the split “train”, or no split.")
        )
    job = run.job
    base = Model(job.base_model, job.backbone_dir) if job.base_model else None
    if base and job.vectors:
        vectors = np.load(job.vectors, mmap_mode="r")
        rows = np.append(np.arange(len(dataset)), main_rows(dataset))[: len(vectors)]
        return ModelDraft.of(base), VectorSet(dataset, base.card.layout, vectors, rows), None
    if base:
        dataset = frozen.with_predicted_landmarks(base, dataset, run)
    if job.fine_tune:
        draft, data, classifier = fine_tuning.fine_tune(dataset, run)
    else:
        (draft, data), classifier = frozen.learn_features(dataset, run), None
    if base:
        draft.terms, draft.data = base.card.terms, base.card.training.data
    return draft, data, classifier


def text_vectors(draft: ModelDraft, data: VectorSet, run: Run) -> np.ndarray | None:
    schema = data.dataset.schema
    if not (draft.backbone.has_text and (schema.categories or schema.attributes)):
        return None
    run.progress(_("Reading label names"))(0, 1)
    return tags.label_vectors(schema, run.job.backbone_dir)


def train(dataset: Dataset, run: Run) -> Finished:
    job = run.job
    if rank() and not job.fine_tune:
        return Finished(out=job.out)  # Only fine-tuning is shared between processes.
    draft, data, classifier = features_for(dataset, run)
    data = replace(data, attribute_weights=attribute_weights(dataset))
    text = text_vectors(draft, data, run)

    def learn(loss: LossName, curve: str) -> TagClassifier:
        fresh = tags.new_classifier(data, SPECS[job.backbone].classifier, text, job.seed)
        if fresh.outputs:
            fit(tags.tag_stage(fresh, data, loss, job.epochs, curve), run)
        return fresh

    classifier = classifier or learn(job.loss, tags.TAGS)
    if job.finds_classes:
        try:
            classes.learn_finder(draft, dataset, run)
        except CancelledError:
            run.note(_("Stopped before it had learned to find the classes, so the model only names them."))
    run.progress(_("Saving the model"), stoppable=False)(0, 1)
    card = calibrated_card(draft, classifier, data, job)
    write_model(job.out, card, draft, classifier, data)
    if job.compare_bce and not run.stop_requested.is_set():
        try:
            plain = learn("bce", N_("tags (plain BCE)"))
            plain_card = calibrated_card(draft, plain, data, run.changed(loss="bce").job)
            write_model(job.out / BASELINE_FOLDER, plain_card, draft, plain, data)
        except CancelledError:
            run.note(_("Stopped before the plain BCE model was trained."))
    with suppress(CancelledError):  # The model is saved, and a resumed run cross-validates afresh.
        cross_validate(data, text, run)
    return Finished(out=job.out, stopped=run.stop_requested.is_set(), scores=card.scores)


def _compared_losses(job: TrainingJob, dataset: Dataset) -> list[LossName]:
    """Returns the losses to cross-validate: the job's and plain BCE, or none where the split will do."""
    wanted = job.cross_validate and job.vectors and holds_out_too_few(dataset)
    return list(dict.fromkeys([job.loss, "bce"])) if wanted else []


def cross_validate(data: VectorSet, text: np.ndarray | None, run: Run) -> None:
    """Scores every labelled row with a classifier that never saw it, nor any photo related to it.

    It writes those rows and, for each loss, their scores and decisions, for the app to read.
    """
    if not (losses := _compared_losses(run.job, data.dataset)):
        return
    dataset = split_again(data.dataset, run.job.seed, shares=dict.fromkeys(map(str, range(FOLDS)), 1))
    data = replace(data, dataset=dataset)
    # The vectors past the dataset's length are of whole photos, which are only learned from.
    folds = {fold: (rows := data.usable(fold))[rows < len(dataset)] for fold in sorted(set(dataset.splits))}
    folds = {fold: rows for fold, rows in folds.items() if len(rows)}
    if len(folds) < 2:
        run.note(_("The photos are all related to each other, so they can't be cross-validated."))
        return
    progress, steps = run.progress(_("Cross-validating")), len(losses) * len(folds)
    shape = SPECS[run.job.backbone].classifier
    arrays = {"rows": np.concatenate(list(folds.values()))}
    for number, loss in enumerate(losses):
        logits = []
        for done, (fold, rows) in enumerate(folds.items(), number * len(folds)):
            progress(done, steps)
            others = data.training_on(np.array(dataset.splits) != fold)
            classifier = tags.trained_classifier(others, shape, text, run.changed(loss=loss).quiet())
            logits.append(data.logits(classifier, rows))
        targets = [data.targets(rows) for rows in folds.values()]
        arrays[f"{loss} scores"], arrays[f"{loss} present"] = _calibrated(classifier, logits, targets)
    progress(steps, steps)
    with atomic_write(run.work / CROSS_VALIDATION_FILE) as file:
        np.savez(file, allow_pickle=False, **arrays)


def _calibrated(
    classifier: TagClassifier, logits: list[torch.Tensor], targets: list[torch.Tensor]
) -> tuple[np.ndarray, np.ndarray]:
    """Returns all folds' probabilities and decisions. Each fold's thresholds come from the others."""
    schema, scores, present = classifier.schema, [], []
    for fold, held_out in enumerate(logits):
        others = (torch.cat(by_fold[:fold] + by_fold[fold + 1 :]) for by_fold in (logits, targets))
        thresholds = np.array(tags.calibrate(classifier, *others).thresholds)
        scores.append(classifier.probabilities(held_out).numpy())
        present.append(decide_attributes(schema, scores[-1][:, len(schema.categories) :], thresholds))
    return np.vstack(scores), np.vstack(present)


_START_AND_EXPORT_SECONDS = 15
_HEADS_BYTES = 20_000_000
_FORWARD_SHARE = 1 / 3  # Of a training step.


def estimate(dataset: Dataset, run: Run) -> TrainingEstimate:
    """Times a few of the job's steps. The pass that makes a job's `vectors` isn't counted."""
    job = run.job
    if job.fine_tune:
        seconds, disk = _fine_tuning_cost(dataset, run)
    elif job.base_model and job.vectors:
        layout = read_card(job.base_model).layout
        seconds, disk = _tag_seconds(dataset, layout, run), 2 * layout.size * len(dataset)
        if job.finds_classes:
            more_seconds, more_disk = _finding_cost(dataset, run)
            seconds, disk = seconds + more_seconds, disk + more_disk
    else:
        seconds, disk = _frozen_cost(dataset, run)
    return TrainingEstimate(seconds=seconds + _START_AND_EXPORT_SECONDS, disk_bytes=disk + _HEADS_BYTES)


def _timed(step: Callable[[], object]) -> float:
    step()  # The first call pays for allocation.
    start = time.perf_counter()
    step()
    return time.perf_counter() - start


def _tag_seconds(dataset: Dataset, layout: VectorLayout, run: Run) -> float:
    classifier = TagClassifier(layout, dataset.schema, tags.ClassifierShape())
    vectors = torch.rand(tags.TAG_BATCH, layout.learned.stop)
    photos = len(dataset.rows_in("train"))
    steps = (run.job.epochs or tags.default_epochs(photos)) * max(photos / tags.TAG_BATCH, 24)
    runs = 1 + run.job.compare_bce + FOLDS * len(_compared_losses(run.job, dataset))
    return runs * steps * _timed(lambda: classifier.logits(vectors).sum().backward())


def _finding_cost(dataset: Dataset, run: Run) -> tuple[float, int]:
    reader, train = classes.ViewReader(dataset, run), classes.chosen_views(dataset, "train")
    if not (sample := next(filter(None, map(reader.sample, train)), None)):
        return 0, 0
    views, head = len(train) + len(classes.chosen_views(dataset, "val")), classes.shipped_head(reader.base)
    profile = classes.profile_of([sample], head, len(dataset.schema.categories))
    network = classes.ClassNetwork(head, profile).train()
    pixels = np.zeros((3, *sample.rgb.shape[:2]), np.float32)
    backbone_pass = _timed(lambda: reader.base.backbone.run(pixels, background=True)) / cores()
    step = _timed(lambda: classes.batch_loss(network, [sample] * classes.BATCH).backward()) / classes.BATCH
    seconds = views * (backbone_pass + (run.job.epochs or classes.EPOCHS) * step)
    return seconds, min(views * classes.VIEW_BYTES, run.job.cache_limit_bytes)


def _frozen_cost(dataset: Dataset, run: Run) -> tuple[float, int]:
    backbone, draft = frozen.frozen_backbone(dataset, run)
    network = SPECS[run.job.backbone].new_landmark_network()
    reader = ExampleReader(dataset, backbone, draft.preprocessing, run)
    examples = frozen.training_examples(dataset, run)
    entries = reader.first_readable(examples)
    entry_bytes = int(np.mean([entry.size for entry in entries]))
    budget = frozen.token_budget(len(examples), draft, run)
    cached = min(len(examples), budget // entry_bytes)
    width, height = draft.preprocessing.input_size(*entries[0].crop.region[2:])
    pixels = np.zeros((3, height, width), np.float32)
    backbone_pass = _timed(lambda: backbone.run(pixels, background=True)) / cores()
    batch = TokenBatch.of(entries[:1] * frozen.LANDMARK_BATCH)
    batch_seconds = _timed(lambda: network.head_output(batch.tokens, batch.pooled).maps.sum().backward())
    step, uncached = batch_seconds / frozen.LANDMARK_BATCH, 1 - reader.cached_share(examples)
    epochs = (run.job.epochs or SPECS[run.job.backbone].landmark_epochs) * dataset.has_landmarks
    seconds = len(examples) * (uncached * backbone_pass + step) + cached * epochs * step
    vector_bytes = run.job.cache_limit_bytes - budget
    return seconds + _tag_seconds(dataset, draft.layout, run), cached * entry_bytes + vector_bytes


def _fine_tuning_cost(dataset: Dataset, run: Run) -> tuple[float, int]:
    train = dataset.rows_in("train")
    # Timed on the backbone and landmark head, which are nearly all of the work.
    loader = fine_tuning.PhotoLoader(replace(dataset, splits=["train"] * len(dataset)), run)
    few = loader.readable(train[:4])
    network = fine_tuning.Network(loader, few, run).train()

    def step() -> None:
        output, location, _ = network(loader.load(few, seed=0).pixels)
        total = output.maps.sum() + location.vector.sum()
        total.backward()
        total.item()  # Waits for an accelerator.

    epochs, val = run.job.epochs or fine_tuning.DEFAULT_EPOCHS, len(dataset.rows_in("val"))
    evaluated = (epochs + 1) * min(val, fine_tuning.MOST_VALIDATION_PHOTOS)
    evaluated += min(len(train), 3 * fine_tuning.SCALE_PHOTOS)
    seconds = _timed(step) / len(few) * (epochs * len(train) + _FORWARD_SHARE * evaluated)
    # A checkpoint is the weights, the best weights and two moments; twice that while it is replaced.
    return seconds, math.ceil(8.5 * sum(4 * parameter.numel() for parameter in network.parameters()))
