"""Module 2: find the landmarks, then pool the tokens there into the vector that is stored."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from fashion_browser.garments import LANDMARKS, PARTS
from fashion_browser.inference.card import VectorLayout
from fashion_browser.training.landmarks.head import (
    TYPE_MAPS,
    HeadOutput,
    LandmarkHead,
    cell_centres,
    map_choices,
)
from fashion_browser.training.landmarks.projection import Projection

ROI_BINS = 4
_ROI_SHARE = 0.2  # Of the photo's long side.
_NEAR = 0.06
_GARMENT_SIZE, _CHANNEL_SIZE, _PART_SIZE = 256, 192, 192
_OUTFIT_MAPS = [*TYPE_MAPS["upper"], *TYPE_MAPS["lower"]]


class Location(NamedTuple):
    """The graph's outputs, by these names."""

    vector: Tensor
    points: Tensor  # (n, 8, 2) from 0 to 1.
    certainty: Tensor  # (n, 8)
    heatmaps: Tensor  # (n, 8, rows, columns), each summing to 1.
    mask: Tensor  # (n, rows, columns): the garment's body.
    outfit_points: Tensor  # (n, 10, 2): a top's six landmarks, then a bottom's four.
    outfit_certainty: Tensor


def roi_pool(tokens: Tensor, points: Tensor) -> Tensor:
    """A 4×4 patch at each of 8 landmarks, stacked by channel: (n, 4, 4, 8·channels).

    Bilinear sampling as one matrix product, which ONNX Runtime does far faster than `grid_sample`.
    """
    steps = ((torch.arange(ROI_BINS, device=points.device) + 0.5) / ROI_BINS - 0.5) * _ROI_SHARE
    shares = []
    for axis, (cells, share) in enumerate(_axes(tokens.permute(0, 3, 1, 2))):
        places = points[:, None, :, axis, None] + steps[:, None, None] / share
        inside = torch.minimum(torch.maximum(places, cells[0]), cells[-1])
        shares.append((1 - (inside - cells).abs() / (2 * cells[0])).relu())
    across, down = shares
    weights = down[:, :, None, :, :, None] * across[:, None, :, :, None, :]
    patches = weights.flatten(4).flatten(1, 3).to(tokens.dtype) @ tokens.flatten(1, 2)
    return patches.reshape(tokens.shape[0], ROI_BINS, ROI_BINS, -1)


def peaks(heatmaps: Tensor) -> tuple[Tensor, Tensor]:
    """Each heatmap's geometric median, which has the least expected error, and the share near it."""
    centres, ((xs, width), (ys, height)) = cell_centres(heatmaps), _axes(heatmaps)
    weights = heatmaps.flatten(2)
    points = (weights**2 @ centres) / (weights**2).sum(2, keepdim=True)
    for _ in range(6):
        # An axis at a time: ONNX Runtime is slow to broadcast over pairs of coordinates.
        across, down = ((xs - points[:, :, :1]) * width).square(), ((ys - points[:, :, 1:]) * height).square()
        distances = (down[:, :, :, None] + across[:, :, None]).flatten(2)
        pull = weights / (distances + 0.015**2).sqrt()
        points = (pull @ centres) / pull.sum(2, keepdim=True)
    return points, (weights * (distances < _NEAR**2)).sum(2)


def _axes(maps: Tensor) -> list[tuple[Tensor, Tensor]]:
    """Across, then down: the cells' centres from 0 to 1, and that side as a share of the longer."""
    ones = torch.ones_like(maps[0, 0], dtype=torch.float32)
    longer = torch.maximum(ones[0].sum(), ones[:, 0].sum())
    return [((side.cumsum(0) - 0.5) / side.sum(), side.sum() / longer) for side in (ones[0], ones[:, 0])]


class Locator(nn.Module):
    """Parts are pooled from the last `part_channels` channels. `shrink` coarsens a fine grid."""

    choices: Tensor
    bin_patterns: Tensor

    def __init__(self, channels: int, pooled_size: int, part_channels: int, shrink: int = 1) -> None:
        super().__init__()
        self._part_channels, self._shrink = part_channels, shrink
        self.head = LandmarkHead(channels, pooled_size)
        self.garment = Projection(channels, min(_GARMENT_SIZE, channels))
        self.channels = Projection(part_channels, min(_CHANNEL_SIZE, part_channels))
        part_size = min(_PART_SIZE, part_channels)
        self.parts = nn.ModuleList(Projection(3 * self.channels.size, part_size) for _ in PARTS)
        self.layout = VectorLayout(pooled_size, self.garment.size, part_size)
        self.register_buffer("choices", map_choices())
        # A patch's mean and its two slopes, with "across" pointing at the garment's middle on both sides.
        slope = torch.linspace(-1, 1, ROI_BINS).expand(ROI_BINS, ROI_BINS)
        sides = [torch.stack([torch.ones_like(slope), sign * slope, slope.T]).flatten(1) for sign in (1, -1)]
        self.register_buffer("bin_patterns", torch.cat(sides, dim=1) / (2 * ROI_BINS**2))

    def forward(self, tokens: Tensor, pooled: Tensor) -> Location:
        return self.pool(tokens, pooled, self.look(tokens, pooled))

    def look(self, tokens: Tensor, pooled: Tensor) -> HeadOutput:
        return self.head(self._coarse(tokens), pooled)

    def locate(self, output: HeadOutput) -> tuple[Tensor, Tensor, Tensor]:
        """Every map as probabilities, the 8 heatmaps mixed from them by type, and the 8 presences."""
        maps = output.maps.flatten(2).softmax(2)
        shares = torch.einsum("nk,klm->nlm", output.types.softmax(1) + 1e-6, self.choices)
        possible = shares.sum(2)
        heatmaps = ((shares / possible[:, :, None]) @ maps).reshape(output.maps[:, : len(LANDMARKS)].shape)
        return maps.reshape(output.maps.shape), heatmaps, possible.clamp(max=1) * output.shown.sigmoid()

    def pool(self, tokens: Tensor, pooled: Tensor, output: HeadOutput) -> Location:
        output = HeadOutput(*(values.detach().float() for values in output))
        maps, heatmaps, presence = self.locate(output)
        points, certainty = peaks(heatmaps)
        mask = (output.masks.sigmoid() * output.types.softmax(1)[:, :, None, None]).sum(1)
        garment, patches = self.garment_tokens(tokens, mask), self.part_tokens(tokens, points)
        compressed = self.channels(patches).flatten(2)
        parts = [project(compressed[:, index]) for index, project in enumerate(self.parts)]
        vector = torch.cat([pooled, self.garment(garment), *parts, presence], dim=1)
        return Location(vector, points, certainty, heatmaps, mask, *peaks(maps[:, _OUTFIT_MAPS]))

    def garment_tokens(self, tokens: Tensor, mask: Tensor) -> Tensor:
        """(n, channels): the mean over the garment's body."""
        weights = functional.avg_pool2d(mask[:, None], 2).flatten(2).square() + 1e-4
        mean = (weights / weights.sum(2, keepdim=True)) @ self._coarse(tokens).flatten(1, 2)
        return (mean[:, 0] - self.head.mean) / self.head.spread

    def part_tokens(self, tokens: Tensor, points: Tensor) -> Tensor:
        """(n, parts, 3, channels): the RoI patches, left and right together."""
        last = slice(-self._part_channels, None)
        patches = roi_pool(tokens[..., last], points)
        patches = patches.reshape(tokens.shape[0], ROI_BINS**2, len(PARTS), 2, self._part_channels)
        patches = (patches.permute(0, 2, 3, 1, 4).flatten(2, 3) - self.head.mean[last]) / self.head.spread[
            last
        ]
        return self.bin_patterns @ patches

    def _coarse(self, tokens: Tensor) -> Tensor:
        if self._shrink == 1:
            return tokens
        return functional.avg_pool2d(tokens.permute(0, 3, 1, 2), self._shrink).permute(0, 2, 3, 1)
