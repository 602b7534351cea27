"""Tokens to a map of the nine kinds, and to the person that each pixel belongs to."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from fashion_browser.garments import PIECE_KINDS
from fashion_browser.inference.outlines import CELL, CLASSES
from fashion_browser.training.landmarks.head import WIDTH, TokenHead, cell_centres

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
        self.reach = nn.Linear(WIDTH, 4 * len(PIECE_KINDS))
        self.whole = nn.Sequential(nn.Dropout(0.2), nn.Linear(3 * WIDTH, len(PIECE_KINDS) + 2))

    def forward(self, tokens: Tensor, pooled: Tensor, pixels: Tensor) -> tuple[Tensor, ...]:
        """The fields of `PieceMaps`. `pixels` is RGB from 0 to 255, (n, 16·rows, 16·columns, 3)."""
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
        prior = functional.pad(functional.logsigmoid(present), (0, len(CLASSES) - len(PIECE_KINDS)))
        coarse = (self.coarse(grid) + prior[:, None, None]).permute(0, 3, 1, 2)
        offsets = self.offsets(grid).float()
        cells = cell_centres(coarse).reshape(offsets[0].shape)
        reach = torch.stack(self.reach(grid).float().chunk(len(PIECE_KINDS), dim=3), dim=1).exp() / 10
        return PieceLogits(
            functional.interpolate(coarse, scale_factor=4.0, mode="bilinear") + fine,
            (cells + offsets / 4).permute(0, 3, 1, 2),
            torch.cat([cells - reach[..., :2], cells + reach[..., 2:]], dim=4),
            present,
            whole[:, -2],
            whole[:, -1],
        )
