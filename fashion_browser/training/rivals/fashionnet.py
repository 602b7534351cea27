"""FashionNet (Liu et al. 2016): landmarks regressed as coordinates, pooled beside a global branch."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from fashion_browser.datasets.metrics import normalised_error
from fashion_browser.garments import LANDMARKS
from fashion_browser.training.backbones.spec import BackboneSpec
from fashion_browser.training.fitting.devices import has_fast_bfloat16
from fashion_browser.training.fitting.loop import Stage
from fashion_browser.training.frozen.examples import Example, ExampleReader, TokenBatch
from fashion_browser.training.landmarks.locator import Location, Locator
from fashion_browser.training.landmarks.loss import LandmarkTargets, landmark_errors
from fashion_browser.training.landmarks.stage import BATCH, landmark_stage
from fashion_browser.training.rivals.pairs import PAIRS_A_BATCH, triplet_loss
from fashion_browser.training.tags.classifier import Classifier, ClassifierShape
from fashion_browser.training.tags.labels import TagLoss
from fashion_browser.training.tags.stage import VectorSet, tag_stage
from fashion_browser.training.views import landmark_labels

_POSE_WIDTH, _POSE_GRID, _FULLY_CONNECTED = 128, 7, 512
_COORDINATE_WEIGHT = 10


class PoseLocator(Locator):
    """The trainer's pooling, at the points of a pose branch in place of the heatmaps' peaks."""

    def __init__(self, spec: BackboneSpec) -> None:
        super().__init__(spec.channels, spec.pooled_size, spec.part_channels, spec.shrink)
        self.pose = nn.Sequential(
            nn.Linear(spec.channels, _POSE_WIDTH),
            *(nn.ReLU(), nn.Conv2d(_POSE_WIDTH, _POSE_WIDTH, 3, padding=1)),
            *(nn.ReLU(), nn.AdaptiveMaxPool2d(_POSE_GRID), nn.Flatten(), nn.Dropout(0.3)),
            *(nn.Linear(_POSE_WIDTH * _POSE_GRID**2, _FULLY_CONNECTED), nn.ReLU()),
            nn.Linear(_FULLY_CONNECTED, 3 * len(LANDMARKS)),
        )

    def regress(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        """(n, 8, 2) points from 0 to 1, and (n, 8) logits of their visibility."""
        plain, bias = (self.pose[0].get_parameter(name) for name in ("weight", "bias"))
        weight = plain * functional.dropout(1 / self.head.spread, 0.25, self.training)
        grid = functional.linear(self._coarse(tokens), weight, bias - weight @ self.head.mean)
        outputs = self.pose[1:](grid.permute(0, 3, 1, 2)).float().unflatten(1, (-1, 3))
        return 0.5 + outputs[..., :2] / 4, outputs[..., 2]

    def forward(self, tokens: Tensor, pooled: Tensor) -> Location:
        points, shown = self.regress(tokens)
        compressed = self.channels(self.part_tokens(tokens, points)).flatten(2)
        parts = [project(compressed[:, index]) for index, project in enumerate(self.parts)]
        no_garment = pooled.new_zeros(len(pooled), self.garment.size)
        no_mask = pooled.new_zeros(len(pooled), *(2 * side // self._shrink for side in tokens.shape[1:3]))
        unused = Location(*[no_mask] * len(Location._fields))
        return unused._replace(
            vector=torch.cat([pooled, no_garment, *parts, shown.sigmoid()], 1), points=points
        )


def pose_stage(
    locator: PoseLocator, reader: ExampleReader, train: Sequence[Example], val: Sequence[Example], epochs: int
) -> Stage:
    """The heatmaps' batches and schedule, with squared error on visible points and cross-entropy on which."""

    def targets(batch: TokenBatch) -> LandmarkTargets:
        pairs = zip(batch.examples, batch.views, strict=True)
        return LandmarkTargets.of([landmark_labels(reader.dataset, one.row, view) for one, view in pairs])

    def loss(examples: list[Example]) -> Tensor:
        batch = reader.batch(examples)
        with torch.autocast("cpu", enabled=has_fast_bfloat16()):
            points, shown = locator.regress(batch.tokens)
        truth = targets(batch)
        placed, known = ~truth.points.isnan(), ~truth.shown.isnan()
        visibility = functional.binary_cross_entropy_with_logits(
            shown[known], truth.shown[known], reduction="sum"
        )
        squares = (points[placed] - truth.points[placed]).square().sum()
        return (_COORDINATE_WEIGHT * squares + visibility / len(LANDMARKS)) / BATCH

    def validate() -> float | None:
        batches = map(reader.batch, reader.groups(val, BATCH))
        errors = [landmark_errors(locator.regress(batch.tokens)[0], targets(batch)) for batch in batches]
        return normalised_error(torch.cat(errors).numpy())[1] if errors else None

    stage = landmark_stage(locator, reader, train, val, epochs)
    return replace(stage, model=locator, loss=loss, validate=validate)


class Fusion(Classifier):
    """A fully connected layer on each branch, and one that fuses them and gives the search vector."""

    def __init__(self, data: VectorSet) -> None:
        layout = data.layout
        super().__init__(
            layout, data.dataset.schema, ClassifierShape(garment_gain=0, sigmoid_attributes=True)
        )
        self.whole = nn.Linear(layout.pooled_size, _FULLY_CONNECTED)
        self.local = nn.Linear(layout.learned.stop - layout.parts.start, _FULLY_CONNECTED)
        self.fuse = nn.Sequential(
            nn.ReLU(), nn.Dropout(0.5), nn.Linear(2 * _FULLY_CONNECTED, _FULLY_CONNECTED)
        )
        self.answer = nn.Sequential(nn.ReLU(), nn.Dropout(0.5), nn.Linear(_FULLY_CONNECTED, self.outputs))

    def embed(self, vectors: Tensor) -> Tensor:
        inputs, layout = self.inputs(self.blocks(vectors)), self.layout
        branches = [self.whole(inputs[:, layout.pooled]), self.local(inputs[:, layout.parts.start :])]
        return self.fuse(torch.cat(branches, dim=1))

    def logits(self, vectors: Tensor) -> Tensor:
        return self.text_bias + self.answer(self.embed(vectors))


def fusion_stage(fusion: Fusion, data: VectorSet, pairs: Tensor) -> Stage:
    """Softmax cross-entropy on categories, weighted cross-entropy on attributes, and a triplet loss."""
    stage = tag_stage(fusion, data, "weighted")
    train_rows = np.unique(data.rows[data.usable("train")])
    tag_loss = TagLoss("weighted", fusion, data.dataset, train_rows, softmax_name="bce")

    def loss(places: np.ndarray) -> Tensor:
        anchors, positives = map(fusion.embed, pairs[torch.randperm(len(pairs))[:PAIRS_A_BATCH]].unbind(1))
        return tag_loss(fusion.logits(data.inputs(places)), data.flags(places)) + triplet_loss(
            anchors, positives
        )

    return replace(stage, loss=loss)
