"""The head that finds every piece in a photo: its network, its training, and the search space of pieces."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.ops import generalized_box_iou_loss

from fashion_browser.files import write_atomically
from fashion_browser.garments import FOUND_KINDS
from fashion_browser.imaging.colours import piece_colours
from fashion_browser.inference import finder
from fashion_browser.inference.finder import PieceHead
from fashion_browser.inference.outlines import CELL, CLASSES, PieceMaps, coverage
from fashion_browser.inference.siglip.backbone import SIGLIP, open_backbone
from fashion_browser.inference.spaces import unit
from fashion_browser.research.release.piece_scenes import (
    PieceData,
    SceneSample,
    class_bits,
    close_up,
    full_length,
    part_length,
    shop_photo,
)
from fashion_browser.training.fitting import Run, Stage, fit, has_fast_bfloat16
from fashion_browser.training.landmarks import WIDTH, TokenHead, cell_centres
from fashion_browser.training.saving import crop_invariance, export_graph, pack_arrays, whitened_axes

_FINE_WIDTH = 32


class PieceLogits(NamedTuple):
    classes: Tensor  # (n, CLASSES, 4·rows, 4·columns)
    centres: Tensor  # (n, 2, rows, columns): where each cell's wearer stands, from 0 to 1. No logit.
    boxes: Tensor  # (n, kinds, rows, columns, 4): each cell's vote for its piece's box. No logit.
    present: Tensor  # (n, kinds)
    alone: Tensor  # (n,) the photo is of one piece: a flat lay, a shop photo or a close-up.
    several: Tensor  # (n,) it shows several people, or several products.


def _fine_layer(outputs: int = _FINE_WIDTH) -> nn.Module:
    return nn.Sequential(nn.ReLU(), nn.Conv2d(_FINE_WIDTH, outputs, 3, padding=1))


class PieceNetwork(TokenHead):
    """Maps tokens to the kind at each pixel, and to the person that the pixel belongs to."""

    def __init__(self, channels: int, pooled_size: int) -> None:
        super().__init__(channels)
        self.context = nn.Sequential(nn.Dropout(0.3), nn.Linear(pooled_size, WIDTH))
        self.coarse = nn.Linear(WIDTH, len(CLASSES))
        self.enlarge = nn.Linear(WIDTH, 16 * _FINE_WIDTH)
        # Tokens say what is there, and pixels where it ends.
        self.edges = nn.Sequential(nn.Conv2d(3, _FINE_WIDTH, CELL, CELL), _fine_layer())
        self.join = nn.Sequential(_fine_layer(), _fine_layer())
        self.fine = _fine_layer(len(CLASSES))
        self.offsets = nn.Linear(WIDTH, 2)
        self.reach = nn.Linear(WIDTH, 4 * len(FOUND_KINDS))
        self.whole = nn.Sequential(nn.Dropout(0.2), nn.Linear(3 * WIDTH, len(FOUND_KINDS) + 2))

    def forward(self, tokens: Tensor, pooled: Tensor, pixels: Tensor) -> tuple[Tensor, ...]:
        """Returns the fields of `PieceMaps`. `pixels` is RGB from 0 to 255, (n, 16·rows, 16·columns, 3)."""
        logits = self.logits(tokens, pooled, pixels)
        return logits.classes.softmax(1), *logits[1:3], *(values.sigmoid() for values in logits[3:])

    def logits(self, tokens: Tensor, pooled: Tensor, pixels: Tensor) -> PieceLogits:
        context = self.context(20 * functional.normalize(pooled, dim=1))
        grid = self.blocks(self.embed(tokens) + context[:, None, None] / 4)
        whole = self.whole(torch.cat([grid.mean((1, 2)), grid.amax((1, 2)) / 2, context], dim=1))
        present = whole[:, :-2]
        count, rows, columns, _ = grid.shape
        # A pixel shuffle that leaves the channels last, where convolutions are fastest.
        fine = self.enlarge(grid).reshape(count, rows, columns, CELL, -1).transpose(2, 3)
        fine = fine.reshape(count, CELL * rows, CELL * columns, -1).permute(0, 3, 1, 2)
        fine = fine + self.edges(pixels.permute(0, 3, 1, 2) / 64 - 2)
        fine = self.fine(fine + self.join(fine))
        # A kind that the photo as a whole lacks is unlikely at any pixel: a dress isn't half a skirt.
        prior = functional.pad(functional.logsigmoid(present), (0, len(CLASSES) - len(FOUND_KINDS)))
        coarse = (self.coarse(grid) + prior[:, None, None]).permute(0, 3, 1, 2)
        offsets = self.offsets(grid).float()
        cells = cell_centres(coarse).reshape(offsets[0].shape)
        reach = torch.stack(self.reach(grid).float().chunk(len(FOUND_KINDS), dim=3), dim=1).exp() / 10
        return PieceLogits(
            functional.interpolate(coarse, scale_factor=4.0, mode="bilinear") + fine,
            (cells + offsets / 4).permute(0, 3, 1, 2),
            torch.cat([cells - reach[..., :2], cells + reach[..., 2:]], dim=4),
            present,
            whole[:, -2],
            whole[:, -1],
        )


_BATCH = 16
# Samples, and how many of them an epoch sees.
Mix = Sequence[tuple[Sequence[SceneSample], int]]


def head_inputs(samples: Sequence[SceneSample], dtype: torch.dtype = torch.float32) -> dict[str, Tensor]:
    scales = _stacked(samples, "scales").to(dtype)[:, None, None]
    return {
        "tokens": _stacked(samples, "codes").to(dtype).mul_(scales),
        "pooled": _stacked(samples, "pooled"),
        "pixels": _stacked(samples, "rgb").float(),
    }


def _stacked(samples: Sequence[SceneSample], field: str) -> Tensor:
    return torch.from_numpy(np.stack([getattr(sample, field) for sample in samples]))


def piece_loss(logits: PieceLogits, samples: Sequence[SceneSample]) -> Tensor:
    """Returns the loss on pixels, presence and wearers, summed over the samples."""
    bits = _stacked(samples, "allowed").int().flatten(1)[:, None]
    allowed = (bits >> torch.arange(len(CLASSES), dtype=torch.int32)[:, None] & 1).float()
    shares = logits.classes.float().flatten(2).softmax(1)
    likely = shares * allowed
    pixels = -(likely.sum(1) + 1e-5).log().mean(1).sum()

    # Dice makes a shoe count as much as a coat. An open label is taken as the head would settle it.
    kinds, whole = slice(len(FOUND_KINDS)), _stacked(samples, "whole")
    truth = (likely / (likely.sum(1, keepdim=True) + 1e-8)).detach()[:, kinds]
    overlap = (2 * (shares[:, kinds] * truth).sum(2) + 1) / ((shares[:, kinds] + truth).sum(2) + 1)
    dice = (1 - overlap)[whole[:, kinds] == 1].sum()

    predicted = torch.cat([logits.present, logits.alone[:, None], logits.several[:, None]], dim=1).float()
    known = ~whole.isnan()
    answers = functional.binary_cross_entropy_with_logits(predicted[known], whole[known], reduction="sum")
    centres = _stacked(samples, "centres")
    gaps = (logits.centres - centres.nan_to_num()).abs() * ~centres.isnan()
    wearers = gaps.sum((1, 2, 3)) / (~centres.isnan()).sum((1, 2, 3)).clamp(min=1)
    # Only among several do the wearers matter.
    return 2 * pixels + 0.4 * dice + 0.1 * answers + (wearers * (1 + 7 * (whole[:, -1] == 1))).sum()


def box_loss(logits: PieceLogits, samples: Sequence[SceneSample]) -> Tensor:
    """Returns the loss on each piece's box, which also holds what is too thin for a mask, like a strap."""
    masks = _stacked(samples, "allowed").int()[:, None] == 1 << torch.arange(len(FOUND_KINDS))[:, None, None]
    boxes = _stacked(samples, "boxes")
    known = masks.any((2, 3)) & ~boxes[:, :, 0].isnan()
    weights = functional.avg_pool2d(masks[known][:, None].float(), CELL)[:, 0, :, :, None]
    votes = (logits.boxes[known] * weights).sum((1, 2)) / weights.sum((1, 2))
    return generalized_box_iou_loss(votes, boxes[known], reduction="sum")


def piece_stage(head: PieceNetwork, mix: Mix, curve: str, epochs: int, rate: float) -> Stage:
    def batches(rng: np.random.Generator) -> list[list[SceneSample]]:
        drawn = [
            samples[index]
            for samples, count in mix
            for index in np.resize(rng.permutation(len(samples)), count).tolist()
        ]
        by_shape: dict[tuple[int, ...], list[SceneSample]] = {}
        for index in rng.permutation(len(drawn)):
            by_shape.setdefault(drawn[index].codes.shape, []).append(drawn[index])
        groups = [
            same[start : start + _BATCH]
            for same in by_shape.values()
            for start in range(0, len(same), _BATCH)
        ]
        return [groups[index] for index in rng.permutation(len(groups))]

    def loss(samples: list[SceneSample]) -> Tensor:
        with torch.autocast("cpu", enabled=(fast := has_fast_bfloat16())):
            logits = head.logits(**head_inputs(samples, torch.bfloat16 if fast else torch.float32))
        return (piece_loss(logits, samples) + 0.6 * box_loss(logits, samples)) / _BATCH

    return Stage(curve, head, epochs, rate, 0.1, batches, loss, validate=lambda: None, metric="")


def export_head(head: PieceNetwork, samples: Sequence[SceneSample]) -> bytes:
    """Returns the head's graph. Give samples of two shapes, since tracing can fix the first one's sizes."""
    free = {"tokens": {1: "rows", 2: "columns"}, "pixels": {1: "height", 2: "width"}}
    return export_graph(head, [head_inputs([sample]) for sample in samples], PieceMaps._fields, free)


_CUT_SIZE, _COLOUR_SIZE, _SETTINGS = 208, 48, 8
_COLOUR_SHARE = 0.12  # Less than in a whole look: daylight and a studio show one cloth differently.
_FEWEST_PIXELS, _FEWEST_PIECES = 8, 15


class _Pieces(NamedTuple):
    photos: np.ndarray
    kinds: np.ndarray
    pooled: np.ndarray
    colours: np.ndarray


def _outlined(head: PieceHead, samples: Sequence[SceneSample], first: int = 0) -> _Pieces:
    rows = []
    for number, sample in enumerate(samples, first):
        masks = {
            index: (sample.allowed == class_bits(kind)).astype(np.float32)
            for index, kind in enumerate(FOUND_KINDS)
        }
        if masks := {index: mask for index, mask in masks.items() if mask.sum() >= _FEWEST_PIXELS}:
            pooled = unit(head.pool(sample.output, np.stack([coverage(mask) for mask in masks.values()])))
            for (index, mask), vector in zip(masks.items(), pooled, strict=True):
                rows.append((number, index, vector, piece_colours(sample.rgb, mask)[1]))
    return _Pieces(*map(np.array, zip(*rows, strict=True)))


def space_arrays(
    head: PieceHead,
    outfits: Sequence[SceneSample],
    views: Sequence[Sequence[SceneSample]],
    others: Sequence[SceneSample],
) -> dict[str, np.ndarray]:
    """Fits the projection in which a piece in the street lies near its product.

    Each list in `views` shows the `outfits` again, in their order. `others` are unworn pieces.
    """
    street = _outlined(head, outfits)
    settings = [*(_outlined(head, samples) for samples in views), _outlined(head, others, len(outfits))]
    every = _Pieces(*map(np.concatenate, zip(street, *settings, strict=True)))
    invariance = crop_invariance(every.pooled, every.photos * len(FOUND_KINDS) + every.kinds)
    # The directions in which a kind moves from the street to another setting are taken out.
    moves = [
        setting.pooled[setting.kinds == kind].mean(axis=0) - street.pooled[street.kinds == kind].mean(axis=0)
        for setting in settings
        for kind in np.flatnonzero(np.bincount(setting.kinds) > _FEWEST_PIECES)
    ]
    directions = np.linalg.svd(np.array(moves) @ invariance, full_matrices=False)[2][:_SETTINGS]
    invariance = invariance - invariance @ directions.T @ directions
    arrays = {
        "piece_mean": every.pooled.mean(axis=0),
        "piece_axes": invariance @ whitened_axes(every.pooled @ invariance, _CUT_SIZE, whitening=0.5),
        "piece_colour_mean": np.zeros(every.colours.shape[1]),
        "piece_colour_axes": np.linalg.eigh(every.colours.T @ every.colours)[1][:, -_COLOUR_SIZE:],
        "piece_colour_share": np.array(_COLOUR_SHARE),
    }
    return {name: values.astype(np.float16) for name, values in arrays.items()}


_SCALE_SAMPLE = 16


def write_piece_heads(run: Run) -> None:
    """Trains the commercial head, and from it the default one, which learns DeepFashion's boxes too."""
    data = PieceData(open_backbone(SIGLIP), run)
    whole, home, drawings = data.whole(), data.at_home(), data.drawings(300)
    parts, close_ups, products = (data.framed(frame, 1) for frame in (part_length, close_up, shop_photo))
    free = [
        (whole, len(whole)),
        (data.framed(full_length, 4), 1000),
        (parts, 450),
        (close_ups, 330),
        (products, 280),
        (data.people(640), 520),
        (home, 400),
        (data.products(240), 160),
        (drawings, 150),
        (data.empty_streets(40), 20),
    ]
    torch.manual_seed(run.job.seed)
    head = PieceNetwork(whole[0].codes.shape[2], len(whole[0].pooled))
    head.fit_token_scale(
        head_inputs([one])["tokens"] for samples, _ in free for one in samples[:_SCALE_SAMPLE]
    )

    def write(name: str) -> None:
        write_atomically(finder.head_file(name), export_head(head, [whole[0], home[0]]))

    fit(piece_stage(head, free, finder.COMMERCIAL_HEAD, epochs=20, rate=2e-3), run)
    write(finder.COMMERCIAL_HEAD)
    weak, teacher = (
        data.deepfashion(3600),
        finder.PieceHead(finder.head_file(finder.COMMERCIAL_HEAD).read_bytes()),
    )
    for sample in weak:  # Left unlabelled, photos from shops would drift towards "an outfit".
        sample.whole[-2] = teacher.maps(sample.output).alone
    fit(piece_stage(head, [*free, (weak, 1200)], finder.DEFAULT_HEAD, epochs=3, rate=4e-4), run)
    write(finder.DEFAULT_HEAD)

    arrays = space_arrays(finder.PieceHead(b""), whole, [parts, close_ups, products], home)
    write_atomically(finder.space_file(), pack_arrays(arrays))
