"""What the landmark head is asked to learn, and how wrong it is."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image, ImageDraw
from torch import Tensor
from torch.nn import functional

from fashion_browser.garments import TYPE_LANDMARKS
from fashion_browser.training.landmarks.head import HeadOutput, cell_centres, map_choices
from fashion_browser.training.views import GARMENT_TYPES, NO_TYPE, LandmarkLabels

_SPREAD_CELLS = 0.9
_DISTANCE_WEIGHT = 4.0
_MASK_SIDE = 28
# Round the garment's body, leaving out the sleeves.
BODY_OUTLINE = (0, 1, 5, 7, 6, 4)


class LandmarkTargets(NamedTuple):
    points: Tensor
    shown: Tensor
    types: Tensor
    box_sizes: Tensor
    masks: Tensor  # NaN where the outline isn't fully labelled.

    @classmethod
    def of(cls, labels: Sequence[LandmarkLabels], device: torch.device | None = None) -> "LandmarkTargets":
        columns = zip(
            *((one.points, one.shown, one.garment_type, one.box_size, _mask(one)) for one in labels),
            strict=True,
        )
        return cls(
            *(torch.tensor(np.array(column), dtype=torch.float32, device=device) for column in columns)
        )


def _mask(labels: LandmarkLabels) -> np.ndarray:
    corners = [index for index in BODY_OUTLINE if index in TYPE_LANDMARKS[GARMENT_TYPES[labels.garment_type]]]
    outline = labels.points[corners]
    if labels.garment_type == NO_TYPE or np.isnan(outline).any():
        return np.full((_MASK_SIDE, _MASK_SIDE), np.nan)
    image = Image.new("L", (_MASK_SIDE, _MASK_SIDE))
    ImageDraw.Draw(image).polygon((outline * _MASK_SIDE).ravel().tolist(), fill=1)
    return np.asarray(image)


def landmark_loss(output: HeadOutput, targets: LandmarkTargets) -> Tensor:
    """The mean over photos of: heatmaps, the garment type, which landmarks show, and its body."""
    output = HeadOutput(*(values.float() for values in output))
    types = targets.types.long()
    choices = map_choices().to(types.device)[types]
    possible = (choices.sum(2) > 0) & (types != NO_TYPE)[:, None]
    placed = possible & ~targets.points.isnan().any(2)
    photos, landmarks = placed.nonzero(as_tuple=True)

    log_maps = output.maps[photos, choices.argmax(2)[photos, landmarks]].flatten(1).log_softmax(1)
    offsets = cell_centres(output.maps) - targets.points[photos, landmarks][:, None]
    cells = offsets.new_tensor([output.maps.shape[3], output.maps.shape[2]])
    ideal = (-(offsets * cells).square().sum(2) / (2 * _SPREAD_CELLS**2)).softmax(1)
    # Tiny boxes are mostly misplaced ones, and must not dominate.
    errors = (offsets / targets.box_sizes[photos, None].clamp(min=0.25)).square().sum(2).sqrt()
    heatmaps = (_DISTANCE_WEIGHT * log_maps.exp() * errors - ideal * log_maps).sum() / 6

    garment_type = functional.cross_entropy(output.types, types, ignore_index=NO_TYPE, reduction="sum")
    asked = possible & ~targets.shown.isnan()
    shown = functional.binary_cross_entropy_with_logits(
        output.shown[asked], targets.shown[asked], reduction="sum"
    )
    outlined = ~targets.masks[:, 0, 0].isnan()
    masks = functional.interpolate(
        targets.masks.nan_to_num()[:, None], output.masks.shape[2:], mode="bilinear"
    )
    body = functional.binary_cross_entropy_with_logits(
        output.masks[outlined, types[outlined]], masks[outlined, 0], reduction="none"
    )
    return (heatmaps + 0.5 * garment_type + 0.15 * shown + body.mean((1, 2)).sum()) / len(types)


def landmark_errors(points: Tensor, targets: LandmarkTargets) -> Tensor:
    """(n, 8) normalised errors, NaN where there is no label."""
    return ((points - targets.points) / targets.box_sizes[:, None]).square().sum(2).sqrt()
