"""Trains the landmark head on cached tokens, and fits the projections that follow it."""

from collections.abc import Iterable, Sequence
from typing import cast

import numpy as np
import torch
from torch import Tensor

from fashion_browser.datasets.metrics import normalised_error
from fashion_browser.garments import PART_LANDMARKS, PARTS, Visibility
from fashion_browser.training.fitting.devices import has_fast_bfloat16
from fashion_browser.training.fitting.loop import Stage
from fashion_browser.training.frozen.examples import Example, ExampleReader, TokenBatch
from fashion_browser.training.landmarks.locator import Locator, peaks
from fashion_browser.training.landmarks.loss import LandmarkTargets, landmark_errors, landmark_loss
from fashion_browser.training.landmarks.projection import Projection
from fashion_browser.training.views import landmark_labels
from fashion_browser.translation import N_

BATCH = 24
_MOST_VALIDATION_PHOTOS = 1000


def landmark_stage(
    locator: Locator, reader: ExampleReader, train: Sequence[Example], val: Sequence[Example], epochs: int
) -> Stage:
    labelled = reader.dataset.visibility.max(axis=1) > Visibility.ABSENT
    train, val = ([example for example in examples if labelled[example.row]] for examples in (train, val))

    def targets(batch: TokenBatch) -> LandmarkTargets:
        pairs = zip(batch.examples, batch.views, strict=True)
        return LandmarkTargets.of(
            [landmark_labels(reader.dataset, example.row, view) for example, view in pairs]
        )

    def batches(rng: np.random.Generator) -> list[list[Example]]:
        groups = reader.groups([train[index] for index in rng.permutation(len(train))], BATCH)
        return [groups[index] for index in rng.permutation(len(groups))]

    def loss(examples: list[Example]) -> Tensor:
        batch = reader.batch(examples)
        with torch.autocast("cpu", enabled=has_fast_bfloat16()):
            output = locator.look(batch.tokens, batch.pooled)
        # A rare shape's short batch must not count as much as a full one.
        return landmark_loss(output, targets(batch)) * len(examples) / BATCH

    def validate() -> float | None:
        errors = []
        for batch in map(reader.batch, reader.groups(val[:_MOST_VALIDATION_PHOTOS], BATCH)):
            _, heatmaps, _ = locator.locate(locator.look(batch.tokens, batch.pooled))
            errors.append(landmark_errors(peaks(heatmaps)[0], targets(batch)))
        return normalised_error(torch.cat(errors).numpy())[1] if errors else None

    return Stage(
        curve=N_("landmarks"),
        model=locator.head,
        epochs=epochs,
        learning_rate=1.5e-3,
        weight_decay=0.1,
        batches=batches,
        loss=loss,
        validate=validate,
        metric=N_("median landmark error"),
        lower_is_better=True,
    )


@torch.no_grad()
def fit_projections(locator: Locator, batches: Iterable[tuple[Tensor, Tensor]]) -> None:
    """`batches` are tokens and pooled vectors. No label is read."""
    locator.eval()
    columns = []
    for tokens, pooled in batches:
        location = locator(tokens, pooled)
        garment, patches = (
            locator.garment_tokens(tokens, location.mask),
            locator.part_tokens(tokens, location.points),
        )
        columns.append((garment, patches, location.vector[:, locator.layout.presence]))
    garments, patches, presence = (torch.cat(column) for column in zip(*columns, strict=True))
    locator.garment.fit(garments)
    locator.channels.fit(patches.flatten(0, 2))
    compressed = locator.channels(patches).flatten(2)
    for index, part in enumerate(PARTS):
        shown = presence[:, PART_LANDMARKS[part]].amax(1) >= 0.5
        projection = cast(Projection, locator.parts[index])
        projection.fit(compressed[shown, index] if shown.sum() > 1 else compressed[:, index])
