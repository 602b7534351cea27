"""Localized Triplet (D'Innocente et al. 2021): triplets compare the features at a jittered point."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from fashion_browser.garments import LANDMARKS, MIRRORED_LANDMARKS, PARTS
from fashion_browser.training.fitting.loop import Stage, shuffled_batches
from fashion_browser.training.landmarks.locator import roi_pool
from fashion_browser.training.landmarks.projection import Projection
from fashion_browser.training.rivals.pairs import PAIRS_A_BATCH, triplet_loss
from fashion_browser.training.tags.stage import STUDY_EPOCHS, STUDY_RATES

_DRAWS = 4  # Of each point. The first isn't jittered.
_JITTER = 0.04  # Of the photo's side.
_SIZE = 128


def patches_size(channels: int) -> int:
    return len(LANDMARKS) * (_DRAWS * channels + 1)


def point_patches(tokens: Tensor, points: Tensor, presence: Tensor) -> Tensor:
    """One row a photo: the map's mean round each draw of each landmark, then the landmarks' presence."""
    jitter = _JITTER * torch.randn(len(points), _DRAWS, *points.shape[1:])
    jitter[:, 0] = 0
    patches = roi_pool(tokens, (points[:, None] + jitter).flatten(1, 2)).mean((1, 2))
    return torch.cat([patches, presence], dim=1)


class PointEmbedding(nn.Module):
    """One linear map for every point, which starts from the patches' principal components."""

    def __init__(self, sample: np.ndarray) -> None:
        super().__init__()
        patches = _unpacked(sample)[0][:, 0].flatten(0, 1)
        self.project = Projection(patches.shape[1], min(_SIZE, patches.shape[1]))
        self.project.fit(patches)

    def forward(self, patches: Tensor) -> Tensor:
        return functional.normalize(self.project(patches), dim=-1)

    def describe(self, rows: np.ndarray) -> Tensor:
        """A photo's search vector: its four parts in a row, each as loud as it is present."""
        patches, presence = _unpacked(rows)
        points = self(patches[:, 0]) * presence[:, :, None]
        return functional.normalize(points.unflatten(1, (len(PARTS), 2)).sum(2).flatten(1), dim=1)


def triplet_stage(model: PointEmbedding, rows: np.ndarray, train: np.ndarray, val: np.ndarray) -> Stage:
    """`train` and `val` are pairs of places in `rows`, of which the second is mirrored."""

    def loss(pairs: np.ndarray, *, jittered: bool = True) -> Tensor:
        (anchors, shown), (positives, also_shown) = (_unpacked(rows[places]) for places in pairs.T)
        anchors, positives = (
            model(one[:, torch.randint(_DRAWS, ()) * jittered]) for one in (anchors, positives)
        )
        terms = [anchors.sum() * 0]
        for point, mirrored in enumerate(MIRRORED_LANDMARKS):
            if (both := torch.minimum(shown[:, point], also_shown[:, mirrored]) >= 0.5).sum() > 1:
                terms.append(triplet_loss(anchors[both, point], positives[both, mirrored]))
        return torch.stack(terms).sum() / len(LANDMARKS)

    return Stage(
        curve="triplets",
        model=model,
        epochs=STUDY_EPOCHS,
        learning_rate=STUDY_RATES[0],
        weight_decay=0.05,
        batches=lambda rng: shuffled_batches(train, PAIRS_A_BATCH, rng),
        loss=loss,
        validate=lambda: loss(val, jittered=False).item() if len(val) else None,
        metric="triplet loss",
        lower_is_better=True,
    )


def _unpacked(rows: np.ndarray) -> tuple[Tensor, Tensor]:
    values = torch.from_numpy(np.asarray(rows, np.float32))
    patches = values[:, : -len(LANDMARKS)].unflatten(1, (_DRAWS, len(LANDMARKS), -1))
    return functional.normalize(patches, dim=-1), values[:, -len(LANDMARKS) :]
