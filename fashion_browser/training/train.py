"""Runs a training job from start to finish, or estimates its time and disk."""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np
import torch

from fashion_browser.datasets.dataset import Dataset
from fashion_browser.datasets.described import attribute_weights
from fashion_browser.errors import CancelledError, TrainingError
from fashion_browser.inference.card import VectorLayout, read_card
from fashion_browser.inference.model import Model
from fashion_browser.jobs.job import BASELINE_FOLDER, FOLDS, Finished, LossName, TrainingEstimate, main_rows
from fashion_browser.jobs.trainer import rank
from fashion_browser.training import classes, fine_tuning, frozen, tags
from fashion_browser.training.backbones import SPECS
from fashion_browser.training.class_network import ClassNetwork
from fashion_browser.training.cross_validation import compared_losses, cross_validate
from fashion_browser.training.fitting import Run, best_device, fit
from fashion_browser.training.saving import FeatureParts, save_model
from fashion_browser.training.tags import TagClassifier, VectorSet
from fashion_browser.training.token_cache import ExampleReader, TokenBatch
from fashion_browser.translation import N_, _
from fashion_browser.workers import cores


def features_for(dataset: Dataset, run: Run) -> tuple[FeatureParts, VectorSet, TagClassifier | None]:
    """Returns everything but the classifier, and from a fine-tuning run that too."""
    if not len(dataset.rows_in("train")):
        raise TrainingError(
            _("The dataset has no training photos; give some rows the split “train”, or no split.")
        )
    job = run.job
    base = Model(job.base_model, job.backbone_dir) if job.base_model else None
    if base and job.vectors:
        vectors = np.load(job.vectors, mmap_mode="r")
        rows = np.append(np.arange(len(dataset)), main_rows(dataset))[: len(vectors)]
        return FeatureParts.of(base), VectorSet(dataset, base.card.layout, vectors, rows), None
    if base:
        dataset = frozen.with_predicted_landmarks(base, dataset, run)
    if job.fine_tune:
        parts, data, classifier = fine_tuning.fine_tune(dataset, run)
    else:
        (parts, data), classifier = frozen.learn_features(dataset, run), None
    if base:
        parts.terms, parts.data = base.card.terms, base.card.training.data
    return parts, data, classifier


def text_vectors(parts: FeatureParts, data: VectorSet, run: Run) -> np.ndarray | None:
    schema = data.dataset.schema
    if not (parts.backbone.has_text and (schema.categories or schema.attributes)):
        return None
    run.progress(_("Reading label names"))(0, 1)
    return tags.label_vectors(schema, run.job.backbone_dir)


def train(dataset: Dataset, run: Run) -> Finished:
    job = run.job
    if rank() and not job.fine_tune:
        return Finished(out=job.out)  # Only fine-tuning is shared between processes.
    parts, data, classifier = features_for(dataset, run)
    data = replace(data, attribute_weights=attribute_weights(dataset))
    text = text_vectors(parts, data, run)

    def learn(loss: LossName, curve: str) -> TagClassifier:
        fresh = tags.new_classifier(data, SPECS[job.backbone].classifier, text, job.seed)
        if fresh.outputs:
            fit(tags.tag_stage(fresh, data, loss, job.epochs, curve), run)
        return fresh

    classifier = classifier or learn(job.loss, tags.TAGS)
    if job.finds_classes:
        try:
            classes.learn_finder(parts, dataset, run)
        except CancelledError:
            run.note(_("Stopped before it had learned to find the classes, so the model only names them."))
    run.progress(_("Saving the model"), stoppable=False)(0, 1)
    card = save_model(job.out, parts, classifier, data, job.loss, run)
    if job.compare_bce and not run.stop_requested.is_set():
        try:
            plain = learn("bce", N_("tags (plain BCE)"))
            save_model(job.out / BASELINE_FOLDER, parts, plain, data, "bce", run)
        except CancelledError:
            run.note(_("Stopped before the plain BCE model was trained."))
    with suppress(CancelledError):  # The model is saved, and a resumed run cross-validates afresh.
        cross_validate(data, text, run)
    return Finished(out=job.out, stopped=run.stop_requested.is_set(), scores=card.scores)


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
    runs = 1 + run.job.compare_bce + FOLDS * len(compared_losses(run.job, dataset))
    return runs * steps * _timed(lambda: classifier.logits(vectors).sum().backward())


def _finding_cost(dataset: Dataset, run: Run) -> tuple[float, int]:
    reader, train = classes.ViewReader(dataset, run), classes.chosen_views(dataset, "train")
    if not (sample := next(filter(None, map(reader.sample, train)), None)):
        return 0, 0
    views, head = len(train) + len(classes.chosen_views(dataset, "val")), reader.shipped_network()
    network = ClassNetwork(head, classes.profile_of([sample], head, len(dataset.schema.categories))).train()
    pixels = np.zeros((3, *sample.rgb.shape[:2]), np.float32)
    backbone_pass = _timed(lambda: reader.base.backbone.run(pixels, background=True)) / cores()
    step = _timed(lambda: classes.batch_loss(network, [sample] * classes.BATCH).backward()) / classes.BATCH
    seconds = views * (backbone_pass + (run.job.epochs or classes.EPOCHS) * step)
    return seconds, min(views * classes.VIEW_BYTES, int(run.job.cache_limit_gb * 1e9))


def _frozen_cost(dataset: Dataset, run: Run) -> tuple[float, int]:
    backbone, parts = frozen.frozen_backbone(dataset, run)
    locator = SPECS[run.job.backbone].new_locator()
    reader = ExampleReader(dataset, backbone, parts.preprocessing, run)
    examples = frozen.training_examples(dataset, run)
    entries = reader.first_readable(examples)
    each = int(np.mean([entry.size for entry in entries]))
    budget = frozen.token_budget(len(examples), parts, run)
    kept = min(len(examples), budget // each)
    width, height = parts.preprocessing.input_size(*entries[0].view.region[2:])
    pixels = np.zeros((3, height, width), np.float32)
    backbone_pass = _timed(lambda: backbone.run(pixels, background=True)) / cores()
    batch = TokenBatch.of(examples[:1], entries[:1] * frozen.LANDMARK_BATCH)
    batch_seconds = _timed(lambda: locator.head_output(batch.tokens, batch.pooled).maps.sum().backward())
    step, uncached = batch_seconds / frozen.LANDMARK_BATCH, 1 - reader.cached_share(examples)
    epochs = (run.job.epochs or SPECS[run.job.backbone].landmark_epochs) * dataset.has_landmarks
    seconds = len(examples) * (uncached * backbone_pass + step) + kept * epochs * step
    limit = int(run.job.cache_limit_gb * 1e9)
    return seconds + _tag_seconds(dataset, parts.layout, run), kept * each + limit - budget


def _fine_tuning_cost(dataset: Dataset, run: Run) -> tuple[float, int]:
    device, train = best_device(), dataset.rows_in("train")
    loader = fine_tuning.PhotoLoader(dataset, SPECS[run.job.backbone].preprocessing, device)
    few = loader.readable(train[:4], run)
    # Timed on the backbone and landmark head, which are nearly all of the work.
    all_train = replace(dataset, splits=["train"] * len(dataset))
    network = fine_tuning.Network(all_train, few, loader, run, device).train()

    def step() -> None:
        output, location, _ = network(loader.load(few, seed=0).pixels)
        total = output.maps.sum() + location.vector.sum()
        total.backward()
        total.item()  # Waits for an accelerator.

    epochs, val = run.job.epochs or fine_tuning.DEFAULT_EPOCHS, len(dataset.rows_in("val"))
    looked_at = (epochs + 1) * min(val, fine_tuning.MOST_VALIDATION_PHOTOS)
    looked_at += min(len(train), 3 * fine_tuning.WARM_UP_PHOTOS)
    seconds = _timed(step) / len(few) * (epochs * len(train) + _FORWARD_SHARE * looked_at)
    # A checkpoint is the weights, the best weights and two moments; twice that while it is replaced.
    return seconds, math.ceil(8.5 * sum(4 * parameter.numel() for parameter in network.parameters()))
