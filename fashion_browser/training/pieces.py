"""The head that finds every piece in a photo: its network, its loss and its training stage."""

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.ops import generalized_box_iou_loss

from fashion_browser.garments import FOUND_KINDS
from fashion_browser.inference.backbone import BackboneOutput
from fashion_browser.inference.outlines import GRAPH_OUTPUTS, MAP_SCALE
from fashion_browser.training.fitting import Stage, batches_by_shape, mixed_precision
from fashion_browser.training.landmarks import WIDTH, TokenHead, cell_centres
from fashion_browser.training.saving import export_graph

FINE_WIDTH, _BATCH = 32, 16
FREE_AXES = {"tokens": {1: "rows", 2: "columns"}, "pixels": {1: "height", 2: "width"}}


class PieceSample(NamedTuple):
    """A picture as the backbone saw it, with its targets. Its classes are the kinds, body and backdrop."""

    codes: np.ndarray  # With `scales`, the tokens.
    scales: np.ndarray
    pooled: np.ndarray
    rgb: np.ndarray
    allowed: np.ndarray  # (classes, 4·rows, 4·columns) bool: what each pixel may be.
    centres: np.ndarray  # (2, rows, columns), NaN where there is no wearer.
    whole: np.ndarray  # Each kind's presence, then alone and several; NaN where unknown.
    boxes: np.ndarray  # (kinds, 4) from 0 to 1, NaN where unknown.

    @property
    def output(self) -> BackboneOutput:
        return BackboneOutput(self.rgb, self.codes * self.scales, self.pooled)


class BoxSample(NamedTuple):
    """A picture as the backbone saw it, with the boxes of a user's classes."""

    codes: np.ndarray
    scales: np.ndarray
    pooled: np.ndarray
    rgb: np.ndarray
    classes: np.ndarray
    boxes: np.ndarray  # (n, 4) from 0 to 1.


Sample = TypeVar("Sample", PieceSample, BoxSample)


class PieceLogits(NamedTuple):
    classes: Tensor  # (n, classes, 4·rows, 4·columns)
    centres: Tensor  # (n, 2, rows, columns): where each cell's wearer stands, from 0 to 1. No logit.
    boxes: Tensor  # (n, kinds, rows, columns, 4): each cell's vote for its piece's box. No logit.
    box_weights: Tensor  # The same shape: the weight of each edge's vote. No logit.
    present: Tensor  # (n, kinds)
    single_piece: Tensor  # (n,) the photo is of one piece: a flat lay, a shop photo or a close-up.
    several_wearers: Tensor  # (n,) it shows several people, or several products.


def _fine_layer(outputs: int = FINE_WIDTH) -> nn.Module:
    return nn.Sequential(nn.ReLU(), nn.Conv2d(FINE_WIDTH, outputs, 3, padding=1))


class PieceNetwork(TokenHead):
    """Maps tokens to the kind at each pixel, and to the person that the pixel belongs to."""

    def __init__(self, channels: int, pooled_size: int) -> None:
        super().__init__(channels)
        kinds = len(FOUND_KINDS)
        self.context = nn.Sequential(nn.Dropout(0.3), nn.Linear(pooled_size, WIDTH))
        self.coarse = nn.Linear(WIDTH, kinds + 2)
        self.enlarge = nn.Linear(WIDTH, 16 * FINE_WIDTH)
        # Tokens say what is there, and pixels where it ends.
        self.edges = nn.Sequential(nn.Conv2d(3, FINE_WIDTH, MAP_SCALE, MAP_SCALE), _fine_layer())
        self.join = _fine_layer()
        self.fine = _fine_layer(kinds + 2)
        self.offsets = nn.Linear(WIDTH, 2)
        self.votes = nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.GELU(), nn.Linear(WIDTH, 8 * kinds))
        self.whole = nn.Sequential(nn.Dropout(0.2), nn.Linear(3 * WIDTH, kinds + 2))

    def forward(self, tokens: Tensor, pooled: Tensor, pixels: Tensor) -> tuple[Tensor, ...]:
        """Returns the fields of `PieceMaps`. `pixels` is RGB from 0 to 255, (n, 16·rows, 16·columns, 3)."""
        logits = self.logits(*self.features(tokens, pooled, pixels))
        return logits.classes.softmax(1), *logits[1:4], *(values.sigmoid() for values in logits[4:])

    def features(self, tokens: Tensor, pooled: Tensor, pixels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Returns the features of the photo, of each token (channels last), and of each pixel of the maps."""
        context = self.context(20 * functional.normalize(pooled, dim=1))
        grid = self.blocks(self.embed(tokens) + context[:, None, None] / 4)
        count, rows, columns, _ = grid.shape
        # A pixel shuffle that leaves the channels last, where convolutions are fastest.
        fine = self.enlarge(grid).reshape(count, rows, columns, MAP_SCALE, -1).transpose(2, 3)
        fine = fine.reshape(count, MAP_SCALE * rows, MAP_SCALE * columns, -1).permute(0, 3, 1, 2)
        fine = fine + self.edges(pixels.permute(0, 3, 1, 2) / 64 - 2)
        summary = torch.cat([grid.mean((1, 2)), grid.amax((1, 2)) / 2, context], dim=1)
        return summary, grid, fine + self.join(fine)

    def logits(self, summary: Tensor, grid: Tensor, fine: Tensor) -> PieceLogits:
        count, rows, columns, _ = grid.shape
        whole, coarse = self.whole(summary), self.coarse(grid)
        # One sure token shows that a small piece is there.
        present = whole[:, :-2] + coarse.log_softmax(3).amax((1, 2))[:, :-2] / 2
        # A kind that the photo as a whole lacks is unlikely at any pixel: a dress isn't half a skirt.
        prior = functional.pad(functional.logsigmoid(present), (0, 2))
        coarse = (coarse + prior[:, None, None]).permute(0, 3, 1, 2)
        offsets = self.offsets(grid).float()
        cells = cell_centres(coarse).reshape(offsets[0].shape)
        votes = self.votes(grid).float().reshape(count, rows, columns, -1, 8).permute(0, 3, 1, 2, 4)
        # A piece may be smaller than a token, so its box needn't hold the token's centre.
        token = 2 * cells[0, 0]
        middles, halves = cells + token * votes[..., :2], token * votes[..., 2:4].clamp(max=3).exp()
        return PieceLogits(
            functional.interpolate(coarse, scale_factor=4.0, mode="bilinear") + self.fine(fine),
            (cells + offsets / 4).permute(0, 3, 1, 2),
            torch.cat([middles - halves, middles + halves], dim=4),
            (3 * votes[..., 4:].tanh()).exp(),
            present,
            whole[:, -2],
            whole[:, -1],
        )


# Samples, and how many of them an epoch sees.
Mix = Sequence[tuple[Sequence[PieceSample], int]]


def head_inputs(samples: Sequence[Sample]) -> dict[str, Tensor]:
    """Returns the arguments of `PieceNetwork.features`. Under `mixed_precision`, tokens are in its type."""
    dtype = torch.bfloat16 if torch.is_autocast_enabled("cpu") else torch.float32
    scales = _stacked(samples, "scales").to(dtype)[:, None, None]
    return {
        "tokens": _stacked(samples, "codes").to(dtype).mul_(scales),
        "pooled": _stacked(samples, "pooled"),
        "pixels": _stacked(samples, "rgb").float(),
    }


def _stacked(samples: Sequence[Sample], field: str) -> Tensor:
    return torch.from_numpy(np.stack([getattr(sample, field) for sample in samples]))


def piece_loss(logits: PieceLogits, samples: Sequence[PieceSample]) -> Tensor:
    """Returns the loss on pixels, presence, wearers and boxes, summed over the samples."""
    shares, whole = logits.classes.float().contiguous().softmax(1), _stacked(samples, "whole")
    allowed = _stacked(samples, "allowed")
    likely = (shares * allowed).sum(1) + 1e-5
    pixels = -likely.log().mean((1, 2)).sum()

    # Dice makes a shoe count as much as a coat. An open label is taken as the head would settle it.
    shown = torch.nonzero(whole[:, :-2] == 1, as_tuple=True)
    masks, possible = shares[shown], allowed[shown]
    truth = ((masks + 1e-5) * possible / likely[shown[0]]).detach().clamp(max=1)
    dice = _dice(masks, truth).sum()

    predicted = torch.cat(
        [logits.present, logits.single_piece[:, None], logits.several_wearers[:, None]], dim=1
    ).float()
    known = ~whole.isnan()
    answers = functional.binary_cross_entropy_with_logits(predicted[known], whole[known], reduction="sum")
    centres = _stacked(samples, "centres")
    gaps = (logits.centres - centres.nan_to_num()).abs() * ~centres.isnan()
    wearers = gaps.sum((1, 2, 3)) / (~centres.isnan()).sum((1, 2, 3)).clamp(min=1)
    # Only among several do the wearers matter.
    wearers = (wearers * (1 + 7 * (whole[:, -1] == 1))).sum()

    boxes = _stacked(samples, "boxes")[shown]
    boxed = ~boxes[:, 0].isnan() & possible.flatten(1).any(1)
    # Where a box is all that is known, the mask must still reach each of its rows and columns.
    reach = sum(_dice(masks[boxed].amax(axis), possible[boxed].any(axis)).sum() for axis in (1, 2))
    cells = functional.avg_pool2d(truth[boxed][:, None], MAP_SCALE)[:, 0, :, :, None]
    weights = cells * logits.box_weights[shown][boxed]
    votes = (logits.boxes[shown][boxed] * weights).sum((1, 2)) / weights.sum((1, 2))
    edges = generalized_box_iou_loss(votes, boxes[boxed], reduction="sum")
    return 2 * pixels + 0.4 * dice + 0.15 * answers + wearers + 0.15 * reach + 0.6 * edges


def _dice(shares: Tensor, truth: Tensor) -> Tensor:
    shares, truth = shares.flatten(1), truth.flatten(1)
    return 1 - (2 * (shares * truth).sum(1) + 0.3) / ((shares + truth).sum(1) + 0.3)


def piece_stage(head: PieceNetwork, mix: Mix, curve: str, epochs: int, rate: float) -> Stage:
    def batches(rng: np.random.Generator) -> list[list[PieceSample]]:
        drawn = [
            samples[index]
            for samples, count in mix
            for index in np.resize(rng.permutation(len(samples)), count).tolist()
        ]
        return batches_by_shape(drawn, lambda sample: sample.codes.shape, _BATCH, rng)

    def loss(samples: list[PieceSample]) -> Tensor:
        with mixed_precision():
            logits = head.logits(*head.features(**head_inputs(samples)))
        return piece_loss(logits, samples) / _BATCH

    return Stage(curve, head, epochs, rate, 0.1, batches, loss, validate=lambda: None, metric="")


def export_head(head: PieceNetwork, samples: Sequence[PieceSample]) -> bytes:
    """Returns the head's graph. Give samples of two shapes, since tracing can fix the first one's sizes."""
    return export_graph(head, [head_inputs([sample]) for sample in samples], GRAPH_OUTPUTS, FREE_AXES)
