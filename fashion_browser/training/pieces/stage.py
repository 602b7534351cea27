"""What the piece head is asked to learn."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torchvision.ops import generalized_box_iou_loss

from fashion_browser.garments import PIECE_KINDS
from fashion_browser.inference.outlines import CELL, CLASSES, PieceMaps
from fashion_browser.training.fitting.devices import has_fast_bfloat16
from fashion_browser.training.fitting.loop import Stage
from fashion_browser.training.pieces.head import PieceLogits, PieceNetwork
from fashion_browser.training.pieces.samples import Sample
from fashion_browser.training.saving.export import export_graph

_BATCH = 16
# Samples, and how many of them an epoch sees.
Mix = Sequence[tuple[Sequence[Sample], int]]


def head_inputs(samples: Sequence[Sample], dtype: torch.dtype = torch.float32) -> dict[str, Tensor]:
    scales = _stacked(samples, "scales").to(dtype)[:, None, None]
    return {
        "tokens": _stacked(samples, "codes").to(dtype).mul_(scales),
        "pooled": _stacked(samples, "pooled"),
        "pixels": _stacked(samples, "rgb").float(),
    }


def _stacked(samples: Sequence[Sample], field: str) -> Tensor:
    return torch.from_numpy(np.stack([getattr(sample, field) for sample in samples]))


def piece_loss(logits: PieceLogits, samples: Sequence[Sample]) -> Tensor:
    """Summed over the samples."""
    bits = _stacked(samples, "allowed").int().flatten(1)[:, None]
    allowed = (bits >> torch.arange(len(CLASSES), dtype=torch.int32)[:, None] & 1).float()
    shares = logits.classes.float().flatten(2).softmax(1)
    likely = shares * allowed
    pixels = -(likely.sum(1) + 1e-5).log().mean(1).sum()

    # Dice makes a shoe count as much as a coat. An open label is taken as the head would settle it.
    kinds, whole = slice(len(PIECE_KINDS)), _stacked(samples, "whole")
    truth = (likely / (likely.sum(1, keepdim=True) + 1e-8)).detach()[:, kinds]
    overlap = (2 * (shares[:, kinds] * truth).sum(2) + 1) / ((shares[:, kinds] + truth).sum(2) + 1)
    dice = (1 - overlap)[whole[:, kinds] == 1].sum()

    said = torch.cat([logits.present, logits.alone[:, None], logits.several[:, None]], dim=1).float()
    known = ~whole.isnan()
    answers = functional.binary_cross_entropy_with_logits(said[known], whole[known], reduction="sum")
    centres = _stacked(samples, "centres")
    gaps = (logits.centres - centres.nan_to_num()).abs() * ~centres.isnan()
    wearers = gaps.sum((1, 2, 3)) / (~centres.isnan()).sum((1, 2, 3)).clamp(min=1)
    # Only among several do the wearers matter.
    return 2 * pixels + 0.4 * dice + 0.1 * answers + (wearers * (1 + 7 * (whole[:, -1] == 1))).sum()


def box_loss(logits: PieceLogits, samples: Sequence[Sample]) -> Tensor:
    """A box also holds what is too thin for a mask, like a strap."""
    own = _stacked(samples, "allowed").int()[:, None] == 1 << torch.arange(len(PIECE_KINDS))[:, None, None]
    boxes = _stacked(samples, "boxes")
    known = own.any((2, 3)) & ~boxes[:, :, 0].isnan()
    weights = functional.avg_pool2d(own[known][:, None].float(), CELL)[:, 0, :, :, None]
    votes = (logits.boxes[known] * weights).sum((1, 2)) / weights.sum((1, 2))
    return generalized_box_iou_loss(votes, boxes[known], reduction="sum")


def piece_stage(head: PieceNetwork, mix: Mix, curve: str, epochs: int, rate: float) -> Stage:
    def batches(rng: np.random.Generator) -> list[list[Sample]]:
        drawn = [
            samples[index]
            for samples, count in mix
            for index in np.resize(rng.permutation(len(samples)), count).tolist()
        ]
        by_shape: dict[tuple[int, ...], list[Sample]] = {}
        for index in rng.permutation(len(drawn)):
            by_shape.setdefault(drawn[index].codes.shape, []).append(drawn[index])
        groups = [
            same[start : start + _BATCH]
            for same in by_shape.values()
            for start in range(0, len(same), _BATCH)
        ]
        return [groups[index] for index in rng.permutation(len(groups))]

    def loss(samples: list[Sample]) -> Tensor:
        with torch.autocast("cpu", enabled=(fast := has_fast_bfloat16())):
            logits = head.logits(**head_inputs(samples, torch.bfloat16 if fast else torch.float32))
        return (piece_loss(logits, samples) + 0.6 * box_loss(logits, samples)) / _BATCH

    return Stage(curve, head, epochs, rate, 0.1, batches, loss, validate=lambda: None, metric="")


def export_head(head: PieceNetwork, samples: Sequence[Sample]) -> bytes:
    """The samples must have two shapes, since a traced graph can hold the first one's sizes by mistake."""
    free = {"tokens": {1: "rows", 2: "columns"}, "pixels": {1: "height", 2: "width"}}
    return export_graph(head, [head_inputs([sample]) for sample in samples], PieceMaps._fields, free)
