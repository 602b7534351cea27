"""Module 2, first half: tokens to landmark heatmaps."""

from collections.abc import Iterable
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from fashion_browser.garments import LANDMARKS, TYPE_LANDMARKS
from fashion_browser.training.views import GARMENT_TYPES

# An outfit has two hems, and a dress's waistline is not a skirt's. So each garment type has
# heatmaps of its own for those, and the type that the photo is about chooses between them.
TYPE_MAPS = {"upper": (0, 1, 2, 3, 4, 5), "lower": (6, 7, 8, 9), "full": (0, 1, 2, 3, 10, 11, 12, 13)}
MAPS = 14
WIDTH, _FINE_WIDTH, _BLOCKS, _HEADS = 128, 32, 3, 4


class HeadOutput(NamedTuple):
    """All are logits."""

    maps: Tensor  # (n, MAPS, 4·rows, 4·columns)
    masks: Tensor  # (n, types, 2·rows, 2·columns): the body of each garment type.
    types: Tensor  # (n, types)
    shown: Tensor  # (n, 8): whether the landmark shows, given that the garment has it.


def map_choices() -> Tensor:
    """(types, 8, MAPS): 1 where that type's landmark is read from that map."""
    choices = torch.zeros(len(GARMENT_TYPES), len(LANDMARKS), MAPS)
    for index, garment_type in enumerate(GARMENT_TYPES):
        choices[index, TYPE_LANDMARKS[garment_type], TYPE_MAPS[garment_type]] = 1
    return choices


def cell_centres(maps: Tensor) -> Tensor:
    """(rows·columns, 2): x and y from 0 to 1, for a tensor that ends in rows and columns."""
    ones = torch.ones_like(maps[0, 0], dtype=torch.float32)
    x, y = ((ones.cumsum(axis) - 0.5) / ones.sum(axis, keepdim=True) for axis in (1, 0))
    return torch.stack([x, y], dim=-1).reshape(-1, 2)


class _Block(nn.Module):
    """A local convolution, attention over the whole photo, then a feed-forward layer."""

    def __init__(self) -> None:
        super().__init__()
        self.local = nn.Conv2d(WIDTH, WIDTH, 3, padding=1, groups=WIDTH)
        self.roles = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 3 * WIDTH))
        self.mix = nn.Linear(WIDTH, WIDTH)
        self.feed = nn.Sequential(
            nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 2 * WIDTH), nn.GELU(), nn.Linear(2 * WIDTH, WIDTH)
        )

    def forward(self, grid: Tensor) -> Tensor:
        grid = grid + self.local(grid.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
        roles = self.roles(grid).reshape(grid.shape[0], -1, 3, _HEADS, WIDTH // _HEADS).permute(2, 0, 3, 1, 4)
        # At this size, plain products train twice as fast on a processor as the fused kernel.
        queries, keys, values = roles.unbind()
        attended = (queries * (WIDTH // _HEADS) ** -0.5 @ keys.transpose(2, 3)).softmax(3) @ values
        grid = grid + self._sometimes(self.mix(attended.transpose(1, 2).reshape(grid.shape)))
        return grid + self._sometimes(self.feed(grid))

    def _sometimes(self, update: Tensor) -> Tensor:
        return (
            update * functional.dropout(torch.ones_like(update[:, :1, :1, :1]), 0.1)
            if self.training
            else update
        )


class TokenHead(nn.Module):
    """What the heads for landmarks and for pieces share."""

    mean: Tensor
    spread: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(channels))
        self.register_buffer("spread", torch.ones(channels))
        self.read = nn.Linear(channels, WIDTH)
        self.place = nn.Linear(2, WIDTH)
        self.blocks = nn.Sequential(*(_Block() for _ in range(_BLOCKS)), nn.LayerNorm(WIDTH))

    def embed(self, tokens: Tensor) -> Tensor:
        """`tokens` is (n, rows, columns, channels)."""
        # Standardising and dropping channels on the weights is a hundredth of the work of doing it on tokens.
        weight = self.read.weight * functional.dropout(1 / self.spread, 0.25, self.training)
        grid = functional.linear(tokens, weight, self.read.bias - weight @ self.mean)
        if self.training:  # Blank tokens teach it to answer from their surroundings.
            grid = grid * (torch.rand_like(grid[..., :1]) > 0.1)
        places = self.place(4 * cell_centres(grid.permute(0, 3, 1, 2)) - 2)
        return grid + places.reshape(grid[0].shape)

    @torch.no_grad()
    def fit_token_scale(self, batches: Iterable[Tensor]) -> None:
        tokens = torch.cat([batch.flatten(0, 2) for batch in batches]).float()
        self.mean.copy_(tokens.mean(0))
        spread = tokens.std(0)
        self.spread.copy_(spread + 0.05 * spread.mean() + 1e-6)


class LandmarkHead(TokenHead):
    def __init__(self, channels: int, pooled_size: int) -> None:
        super().__init__(channels)
        self.enlarge = nn.Sequential(nn.Linear(WIDTH, 4 * _FINE_WIDTH), nn.GELU())
        self.maps = nn.Conv2d(_FINE_WIDTH, 4 * MAPS, 3, padding=1)
        self.masks = nn.Conv2d(_FINE_WIDTH, len(GARMENT_TYPES), 1)
        self.whole = nn.Sequential(
            nn.Dropout(0.2), nn.Linear(2 * WIDTH + pooled_size, len(GARMENT_TYPES) + len(LANDMARKS))
        )

    def forward(self, tokens: Tensor, pooled: Tensor) -> HeadOutput:
        grid = self.blocks(self.embed(tokens))
        fine = functional.pixel_shuffle(self.enlarge(grid).permute(0, 3, 1, 2), 2)
        summary = [grid.mean((1, 2)), grid.amax((1, 2)) / 2, 8 * functional.normalize(pooled, dim=1)]
        whole = self.whole(torch.cat(summary, dim=1))
        return HeadOutput(
            maps=4 * functional.pixel_shuffle(self.maps(fine), 2),
            masks=self.masks(fine),
            types=whole[:, : len(GARMENT_TYPES)],
            shown=whole[:, len(GARMENT_TYPES) :],
        )

    @torch.no_grad()
    def show_nothing(self) -> None:
        """For a model that had no landmarks to learn from."""
        for parameter in (*self.maps.parameters(), *self.masks.parameters(), *self.whole.parameters()):
            parameter.zero_()
        self.whole[1].get_parameter("bias")[len(GARMENT_TYPES) :] = -20
