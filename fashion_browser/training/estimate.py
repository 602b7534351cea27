"""How long a job will take and how much disk it needs, from timing a few of its steps."""

import math
import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch

from fashion_browser.datasets.dataset import Dataset
from fashion_browser.inference.card import VectorLayout
from fashion_browser.jobs.events import Estimate
from fashion_browser.training.backbones.specs import SPECS
from fashion_browser.training.fine_tuning import stage as fine_tuning
from fashion_browser.training.fine_tuning.network import WARM_UP_PHOTOS, Network
from fashion_browser.training.fine_tuning.photo_loader import PhotoLoader
from fashion_browser.training.fitting.devices import best_device
from fashion_browser.training.fitting.run import Run
from fashion_browser.training.frozen.examples import ExampleReader, TokenBatch
from fashion_browser.training.frozen.maps import frozen_backbone, token_budget, training_examples
from fashion_browser.training.landmarks import stage as landmark_stage
from fashion_browser.training.tags import stage as tag_stage
from fashion_browser.training.tags.classifier import Classifier, ClassifierShape
from fashion_browser.training.train import base_model, keeps_features
from fashion_browser.workers import cores

_START_AND_EXPORT_SECONDS = 15
_HEADS_BYTES = 20_000_000
_FORWARD_SHARE = 1 / 3  # Of a training step.


def estimate(dataset: Dataset, run: Run) -> Estimate:
    """A job that brings its `vectors`, or will, is timed without the pass that makes them."""
    job, base = run.job, base_model(run.job)
    if job.fine_tune:
        seconds, disk = _fine_tuning(dataset, run)
    elif base and keeps_features(job, base):
        seconds, disk = _tags(dataset, base.card.layout, run), 2 * base.card.layout.size * len(dataset)
    else:
        seconds, disk = _frozen(dataset, run)
    return Estimate(seconds=seconds + _START_AND_EXPORT_SECONDS, disk_bytes=disk + _HEADS_BYTES)


def _timed(step: Callable[[], object]) -> float:
    step()  # The first call pays for allocation.
    start = time.perf_counter()
    step()
    return time.perf_counter() - start


def _tags(dataset: Dataset, layout: VectorLayout, run: Run) -> float:
    classifier = Classifier(layout, dataset.schema, ClassifierShape())
    vectors = torch.rand(tag_stage.BATCH, layout.learned.stop)
    photos = len(dataset.rows_in("train"))
    steps = (run.job.epochs or tag_stage.default_epochs(photos)) * max(photos / tag_stage.BATCH, 24)
    return (1 + run.job.compare_bce) * steps * _timed(lambda: classifier.logits(vectors).sum().backward())


def _frozen(dataset: Dataset, run: Run) -> tuple[float, int]:
    backbone, parts = frozen_backbone(dataset, run)
    locator = SPECS[run.job.backbone].new_locator()
    reader = ExampleReader(dataset, backbone, parts.preprocessing, run)
    examples = training_examples(dataset, run)
    entries = reader.first_readable(examples)
    each, budget = int(np.mean([entry.size for entry in entries])), token_budget(len(examples), parts, run)
    kept = min(len(examples), budget // each)
    width, height = parts.preprocessing.input_size(*entries[0].view.region[2:])
    pixels = np.zeros((3, height, width), np.float32)
    backbone_pass = _timed(lambda: backbone.run(pixels, background=True)) / cores()
    batch = TokenBatch.of(examples[:1], entries[:1] * landmark_stage.BATCH)
    step = (
        _timed(lambda: locator.look(batch.tokens, batch.pooled).maps.sum().backward()) / landmark_stage.BATCH
    )
    epochs = (run.job.epochs or SPECS[run.job.backbone].landmark_epochs) * dataset.has_landmarks
    seconds = (
        len(examples) * ((1 - reader.cached_share(examples)) * backbone_pass + step) + kept * epochs * step
    )
    limit = int(run.job.cache_limit_gb * 1e9)
    return seconds + _tags(dataset, parts.layout, run), kept * each + limit - budget


def _fine_tuning(dataset: Dataset, run: Run) -> tuple[float, int]:
    device, train = best_device(), dataset.rows_in("train")
    loader = PhotoLoader(dataset, SPECS[run.job.backbone].preprocessing, device)
    few = loader.readable(train[:4], run)
    # Timed on the backbone and landmark head, which are nearly all of the work.
    network = Network(replace(dataset, splits=["train"] * len(dataset)), few, loader, run, device).train()

    def step() -> None:
        output, location, _ = network(loader.load(few, seed=0).pixels)
        total = output.maps.sum() + location.vector.sum()
        total.backward()
        total.item()  # Waits for an accelerator.

    epochs, val = run.job.epochs or fine_tuning.DEFAULT_EPOCHS, len(dataset.rows_in("val"))
    looked_at = (epochs + 1) * min(val, fine_tuning.MOST_VALIDATION_PHOTOS) + min(
        len(train), 3 * WARM_UP_PHOTOS
    )
    seconds = _timed(step) / len(few) * (epochs * len(train) + _FORWARD_SHARE * looked_at)
    # A checkpoint is the weights, the best weights and two moments; twice that while it is replaced.
    return seconds, math.ceil(8.5 * sum(4 * parameter.numel() for parameter in network.parameters()))
