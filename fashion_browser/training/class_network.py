"""The network that finds a user's classes: a shipped piece head, with new layers that vote for boxes.

Each pixel of the maps casts a vote for each class: a box, and a weight. The weights are the intensity of a
Poisson process, so votes that agree, with a total weight w, mark something with the probability 1 - exp(-w).
A photo may thus hold any number of one class.
"""

import math
from collections.abc import Sequence
from copy import deepcopy
from typing import NamedTuple

import numpy as np
import onnx
import torch
from onnx import numpy_helper
from torch import Tensor, nn
from torch.nn import functional
from torchvision.ops import generalized_box_iou_loss

from fashion_browser.garments import FOUND_KINDS
from fashion_browser.inference.outlines import CELL
from fashion_browser.training.landmarks import WIDTH, cell_centres
from fashion_browser.training.pieces import FINE_WIDTH, PieceNetwork

_MOST_VOTES = 512
_AGREEING = 0.3  # The IoU from which a vote counts towards a box.
_LEAST_SCORE = 0.3  # F1 on validation photos is level from 0.2 to 0.4.
_GAIN = 3  # Lets the new layers, which start at 0, catch up with the shipped ones.
_ANYWHERE = 0.01  # Added to the shipped outlines, so that a class can be learned where they are blank.


class Votes(NamedTuple):
    """For each photo and class, a vote from each pixel of the maps."""

    weights: Tensor  # (n, classes, height, width), as logarithms.
    outlines: Tensor  # The same shape: how far the pixel is of the class's kinds.
    coarse: Tensor  # (n, classes, 8, rows, columns): each token's box, and its trust in each edge.
    fine: Tensor  # (n, 4, height, width): each pixel's change to those boxes.

    def boxes(self, photos: Tensor, classes: Tensor) -> tuple[Tensor, Tensor]:
        """Returns the voted boxes for pairs of a photo and a class, and the trust in each edge.

        Both are (pairs, 4, height, width), and the boxes run from 0 to 1.
        """
        coarse, fine = self.coarse[photos, classes], self.fine[photos]
        cells, places = (cell_centres(x).T.reshape(2, *x.shape[2:]) for x in (self.coarse[0], self.fine))
        token = 2 * cells[:, :1, :1]
        of_tokens = [cells + token * coarse[:, :2], coarse[:, 2:4].clamp(-3, 3), 3 * coarse[:, 4:].tanh()]
        middles, sizes, trust = _enlarged(torch.cat(of_tokens, dim=1)).split([2, 2, 4], dim=1)
        halves = (sizes + fine[:, 2:] / 2).clamp(max=3).exp()
        # Where a thing is smaller than a token, the pixel says more of its place than the token does.
        pull = (halves / (halves + 0.15)).detach()
        middles = places + pull * (middles - places) + token * fine[:, :2] / 2
        return torch.cat([middles - token * halves, middles + token * halves], dim=1), trust.exp()


def network_of(graph: bytes) -> PieceNetwork:
    """Returns the piece head whose weights an exported graph holds."""
    model = onnx.load_from_string(graph).graph
    weights = {
        tensor.name.removesuffix(".half"): torch.tensor(numpy_helper.to_array(tensor)).float()
        for tensor in model.initializer
    }
    head = PieceNetwork(len(weights["mean"]), weights["context.1.weight"].shape[1], len(FOUND_KINDS))
    head.load_state_dict(weights)
    return head


class ClassProfile(NamedTuple):
    """What a dataset's boxes say about its classes, before any training."""

    found_as: np.ndarray  # (classes, kinds): the share of the class's boxes that hold that kind. 0 if new.
    shares: np.ndarray  # (classes, kinds): the share of the kind's pieces that have a box of that class.
    sizes: np.ndarray  # (classes, 2): the usual width and height, in tokens.
    rivals: np.ndarray  # (classes, classes) bool: they are two names for one sort of thing.
    overlaps: np.ndarray  # (classes, classes): the IoU above which two boxes mark one thing.


def _zeroed(layer: nn.Module) -> nn.Module:
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer


def _enlarged(grid: Tensor) -> Tensor:
    return functional.interpolate(grid, scale_factor=float(CELL), mode="bilinear")


class ClassNetwork(nn.Module):
    """Maps tokens and pixels to boxes of a user's classes."""

    shares: Tensor
    rivals: Tensor
    overlaps: Tensor

    def __init__(self, head: PieceNetwork, profile: ClassProfile) -> None:
        super().__init__()
        count, self.head = len(profile.sizes), head
        for name in ("shares", "rivals", "overlaps"):
            self.register_buffer(name, torch.tensor(getattr(profile, name)).float())
        self.whole = nn.Sequential(nn.Dropout(0.2), _zeroed(nn.Linear(3 * WIDTH, count)))
        self.coarse = nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.GELU(), _zeroed(nn.Linear(WIDTH, count)))
        self.fine = nn.Sequential(
            nn.ReLU(),
            nn.Conv2d(FINE_WIDTH, FINE_WIDTH, 3, padding=1),
            nn.ReLU(),
            _zeroed(nn.Conv2d(FINE_WIDTH, count + 4, 1)),
        )
        # A class starts with its kind's votes for boxes, and a new one with its usual size.
        self.votes = deepcopy(head.votes)
        known, kinds = torch.tensor(profile.found_as.any(axis=1)), profile.found_as.argmax(axis=1)
        weight = head.votes.get_parameter("2.weight").detach().reshape(-1, 8, WIDTH)[kinds]
        bias = head.votes.get_parameter("2.bias").detach().reshape(-1, 8)[kinds]
        weight[~known], bias[~known] = 0, 0
        bias[~known, 2:4] = torch.tensor(profile.sizes / 2).float().log()[~known]
        self.votes[2] = nn.Linear(WIDTH, 8 * count)
        self.votes[2].load_state_dict({"weight": weight.flatten(0, 1), "bias": bias.flatten()})

    def vote(self, tokens: Tensor, pooled: Tensor, pixels: Tensor) -> Votes:
        summary, grid, fine = self.head.features(tokens, pooled, pixels)
        shares = self.head.logits_of(summary, grid, fine).classes.float().softmax(1)[:, :-2]
        likely = (self.coarse(grid) + self.whole(summary)[:, None, None]).float().permute(0, 3, 1, 2)
        coarse = self.votes(grid).float().reshape(*grid.shape[:3], -1, 8).permute(0, 3, 4, 1, 2)
        fine = self.fine(fine).float().contiguous()
        with torch.autocast("cpu", enabled=False):
            outlines = torch.einsum("ck,nkhw->nchw", self.shares, shares)
        # A large thing has more pixels to share its weight between.
        area = coarse[:, :, 2:4].detach().clamp(-3, 3).sum(2) + math.log(2 * CELL**2)
        weights = (outlines + _ANYWHERE).log() + _enlarged(_GAIN * likely - area) + _GAIN * fine[:, 4:]
        return Votes(weights.clamp(max=2), outlines, coarse, fine[:, :4])

    def forward(self, tokens: Tensor, pooled: Tensor, pixels: Tensor) -> tuple[Tensor, ...]:
        """Returns one photo's weighted votes, by which an export is checked, and then `ClassBoxes`."""
        votes, classes = self.vote(tokens, pooled, pixels), torch.arange(len(self.shares))
        weights, (boxes, trust) = votes.weights[0, :, None].exp() + 1e-12, votes.boxes(0 * classes, classes)
        sums = torch.cat([weights, weights * trust, weights * trust * boxes], dim=1)
        return weights * boxes, *self._joined(4 * functional.avg_pool2d(sums, 2))

    def _joined(self, sums: Tensor) -> tuple[Tensor, ...]:
        """Joins the votes that agree. It is all tensor arithmetic, so that the exported graph does it too.

        `sums` is (classes, 9, height, width): a weight, then each edge's trust, then each trusted edge.
        """
        classes = torch.eye(len(self.shares))[:, None].expand(-1, sums.shape[2] * sums.shape[3], -1)
        sums = sums.flatten(2).transpose(1, 2).flatten(0, 1)
        heaviest = sums[:, 0].argsort(descending=True)[:_MOST_VOTES]
        sums, classes = sums[heaviest], classes.flatten(0, 1)[heaviest]
        rivals = classes @ self.rivals @ classes.T
        boxes = voted = sums[:, 5:] / sums[:, 1:5]
        for _step in range(2):  # Mean shift: each box moves to the mean of the votes that overlap it.
            agree = ((_overlaps(boxes, voted) - _AGREEING) / 0.15).clamp(0, 1) * rivals
            joined = agree @ sums + 1e-12
            boxes = joined[:, 5:] / joined[:, 1:5]
        order = joined[:, 0].argsort(descending=True)
        boxes, totals = boxes[order], joined[order, 0]
        scores, shares = 1 - (-totals).exp(), (agree @ (classes * sums[:, :1]))[order] / totals[:, None]
        doubles = _overlaps(boxes, boxes) > classes[order] @ self.overlaps @ classes[order].T
        kept = (doubles.float().triu(1).amax(0) == 0) & (scores > _LEAST_SCORE)
        return boxes[kept].clamp(0, 1), scores[kept], shares[kept]


def _overlaps(first: Tensor, second: Tensor) -> Tensor:
    """Returns the IoU of every pair."""
    (x1, y1, x2, y2), (left, top, right, bottom) = first.T[:, :, None].unbind(), second.T.unbind()
    shared = (x2.minimum(right) - x1.maximum(left)).relu() * (y2.minimum(bottom) - y1.maximum(top)).relu()
    return shared / ((x2 - x1) * (y2 - y1) + (right - left) * (bottom - top) - shared).clamp(min=1e-9)


def class_loss(votes: Votes, classes: Sequence[np.ndarray], boxes: Sequence[np.ndarray]) -> Tensor:
    """Returns the loss, summed over the photos. Each has the classes of its boxes, and those from 0 to 1."""
    photos = torch.from_numpy(np.repeat(np.arange(len(classes)), list(map(len, classes))))
    of_box = photos, torch.from_numpy(np.concatenate(classes))
    true = torch.from_numpy(np.concatenate(boxes))
    weights, outlines = votes.weights[of_box].flatten(1), votes.outlines[of_box].flatten(1).detach()
    voted, trust = (values.flatten(2).transpose(1, 2) for values in votes.boxes(*of_box))
    places = cell_centres(votes.weights)
    sizes = (true[:, 2:] - true[:, :2]).maximum(3 * places[0])
    distances = (2 * (places - (true[:, None, :2] + true[:, None, 2:]) / 2) / sizes[:, None]).abs()
    inside = distances.amax(2) <= 1
    # A box's votes should come from its middle and, where the shipped head knows it, from its outline.
    wanted = inside * (-2 * distances.square().sum(2)).exp()
    wanted = wanted * (outlines + 0.1 * outlines.amax(1, keepdim=True) + 0.01)
    wanted = wanted / wanted.sum(1, keepdim=True)
    shares = weights.masked_fill(~inside, -1e4).log_softmax(1)
    placing = (wanted * ((wanted + 1e-9).log() - shares)).sum()

    box, pixel = torch.nonzero(inside, as_tuple=True)
    misses = generalized_box_iou_loss(voted[box, pixel], true[box])
    trusted = shares.exp()[..., None] * trust
    mean_misses = generalized_box_iou_loss((trusted * voted).sum(1) / trusted.sum(1), true, reduction="sum")

    # Each box must get a vote that fits it, and no other vote may be cast.
    fits = torch.zeros_like(wanted)
    fits[box, pixel] = ((0.7 - misses.detach()) / 0.3).clamp(0.05, 1)
    chances = -(-(weights.exp() * fits).sum(1) - 1e-12).expm1()
    all_weights = votes.weights.flatten(2).exp()
    fitting = torch.zeros_like(all_weights).index_put_(of_box, fits, accumulate=True).clamp(max=1)
    finding = (all_weights * (1 - 0.98 * fitting)).sum() - chances.log().sum()
    return finding + 0.5 * placing + misses @ wanted[box, pixel] + 2 * mean_misses
