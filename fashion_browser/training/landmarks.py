"""The paper's module 2: tokens to landmark heatmaps, and the vector pooled at them, with their loss."""

from collections.abc import Iterable
from typing import NamedTuple, cast

import numpy as np
import torch
from PIL import Image, ImageDraw
from torch import Tensor, nn
from torch.nn import functional

from fashion_browser.datasets.dataset import Dataset
from fashion_browser.garments import (
    LANDMARKS,
    MIRRORED_LANDMARKS,
    PART_LANDMARKS,
    PARTS,
    TYPE_LANDMARKS,
    Visibility,
)
from fashion_browser.inference.card import VectorLayout
from fashion_browser.training.examples import Crop

GARMENT_TYPES = tuple(TYPE_LANDMARKS)
NO_TYPE = -1
# An outfit has two hems, and a dress's waistline is not a skirt's. So each garment type has
# separate heatmaps for those, and the type that the photo is about chooses between them.
TYPE_MAPS = {"upper": (0, 1, 2, 3, 4, 5), "lower": (6, 7, 8, 9), "full": (0, 1, 2, 3, 10, 11, 12, 13)}
MAPS = 14
WIDTH, _FINE_WIDTH, _BLOCKS, _HEADS = 128, 32, 3, 4


class HeadOutput(NamedTuple):
    """The landmark head's logits."""

    maps: Tensor  # (n, MAPS, 4·rows, 4·columns)
    masks: Tensor  # (n, types, 2·rows, 2·columns): the body of each garment type.
    types: Tensor  # (n, types)
    shown: Tensor  # (n, 8): whether the landmark shows, given that the garment has it.


def map_choices() -> Tensor:
    """Returns (types, 8, MAPS), with 1 where that type's landmark is read from that map."""
    choices = torch.zeros(len(GARMENT_TYPES), len(LANDMARKS), MAPS)
    for index, garment_type in enumerate(GARMENT_TYPES):
        choices[index, TYPE_LANDMARKS[garment_type], TYPE_MAPS[garment_type]] = 1
    return choices


def cell_centres(maps: Tensor) -> Tensor:
    """Returns (rows·columns, 2) x and y from 0 to 1, for a tensor that ends in rows and columns."""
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
        grid = grid + self._drop_path(self.mix(attended.transpose(1, 2).reshape(grid.shape)))
        return grid + self._drop_path(self.feed(grid))

    def _drop_path(self, update: Tensor) -> Tensor:
        if not self.training:
            return update
        return update * functional.dropout(torch.ones_like(update[:, :1, :1, :1]), 0.1)


class TokenHead(nn.Module):
    """The layers that the landmark head and the piece head share."""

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
        """Projects (n, rows, columns, channels) tokens to the head's width, and adds their positions."""
        # Standardising and dropping channels on the weights is a hundredth of the work of doing it on tokens.
        weight = self.read.weight * functional.dropout(1 / self.spread, 0.25, self.training)
        grid = functional.linear(tokens, weight, self.read.bias - weight @ self.mean)
        if self.training:  # Blank tokens teach it to answer from their surroundings.
            grid = grid * (torch.rand_like(grid[..., :1]) > 0.1)
        positions = self.place(4 * cell_centres(grid.permute(0, 3, 1, 2)) - 2)
        return grid + positions.reshape(grid[0].shape)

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
        """Makes every landmark absent, for a model that had none to learn from."""
        for parameter in (*self.maps.parameters(), *self.masks.parameters(), *self.whole.parameters()):
            parameter.zero_()
        self.whole[1].get_parameter("bias")[len(GARMENT_TYPES) :] = -20


def principal_axes(samples: Tensor, size: int, whitening: float = 0) -> Tensor:
    """Returns the (inputs, size) axes of centred samples. A `whitening` of 1 gives equal variances."""
    inputs = samples.shape[1]
    if len(samples) < inputs:
        _, singular, rows = torch.linalg.svd(samples, full_matrices=False)
        variances, axes = singular**2, rows.T
    else:
        variances, axes = (values.flip(-1) for values in torch.linalg.eigh(samples.T @ samples))
    variances, axes = variances[:size].clamp(min=0), axes[:, :size]
    axes = axes * (variances / variances.mean().clamp(min=1e-12) + 0.05) ** (-whitening / 2)
    # Too few samples for so many axes: random ones keep what the samples didn't show.
    extra = torch.randn(inputs, size - axes.shape[1], generator=torch.Generator().manual_seed(0))
    return torch.cat([axes, extra.to(axes) / inputs**0.5], dim=1)


class Projection(nn.Module):
    """Compression by principal components, which no label shapes."""

    mean: Tensor

    def __init__(self, inputs: int, size: int) -> None:
        super().__init__()
        self.size = size
        self.register_buffer("mean", torch.zeros(inputs))
        self.axes = nn.Parameter(torch.zeros(inputs, size))

    def forward(self, values: Tensor) -> Tensor:
        return (values - self.mean) @ self.axes

    @torch.no_grad()
    def fit(self, samples: Tensor) -> None:
        self.mean.copy_(samples.mean(0))
        self.axes.copy_(principal_axes(samples - self.mean, self.size))


ROI_BINS = 4
_ROI_SHARE = 0.2  # Of the photo's long side.
_NEAR = 0.06
_GARMENT_SIZE, _CHANNEL_SIZE, _PART_SIZE = 256, 192, 192
_OUTFIT_MAPS = [*TYPE_MAPS["upper"], *TYPE_MAPS["lower"]]


class Location(NamedTuple):
    """The outputs of locator.onnx, under these names."""

    vector: Tensor
    points: Tensor  # (n, 8, 2) from 0 to 1.
    certainty: Tensor  # (n, 8)
    heatmaps: Tensor  # (n, 8, rows, columns), each summing to 1.
    mask: Tensor  # (n, rows, columns): the garment's body.
    outfit_points: Tensor  # (n, 10, 2): a top's six landmarks, then a bottom's four.
    outfit_certainty: Tensor


def roi_pool(tokens: Tensor, points: Tensor) -> Tensor:
    """Returns a 4×4 patch at each of 8 landmarks, stacked by channel: (n, 4, 4, 8·channels).

    Bilinear sampling is done as one matrix product, which ONNX Runtime runs far faster than `grid_sample`.
    """
    steps = ((torch.arange(ROI_BINS, device=points.device) + 0.5) / ROI_BINS - 0.5) * _ROI_SHARE
    shares = []
    for axis, (cells, share) in enumerate(_axes(tokens.permute(0, 3, 1, 2))):
        positions = points[:, None, :, axis, None] + steps[:, None, None] / share
        inside = torch.minimum(torch.maximum(positions, cells[0]), cells[-1])
        shares.append((1 - (inside - cells).abs() / (2 * cells[0])).relu())
    across, down = shares
    weights = down[:, :, None, :, :, None] * across[:, None, :, :, None, :]
    patches = weights.flatten(4).flatten(1, 3).to(tokens.dtype) @ tokens.flatten(1, 2)
    return patches.reshape(tokens.shape[0], ROI_BINS, ROI_BINS, -1)


def peaks(heatmaps: Tensor) -> tuple[Tensor, Tensor]:
    """Returns each heatmap's geometric median, which has the least expected error, and the mass near it."""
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
    """Returns for x and then y the cells' centres from 0 to 1, and that side as a share of the longer."""
    ones = torch.ones_like(maps[0, 0], dtype=torch.float32)
    longer = torch.maximum(ones[0].sum(), ones[:, 0].sum())
    return [((side.cumsum(0) - 0.5) / side.sum(), side.sum() / longer) for side in (ones[0], ones[:, 0])]


class LandmarkNetwork(nn.Module):
    """Finds the landmarks, and pools the tokens there into the vector that is stored.

    Parts are pooled from the last `part_channels` channels. `shrink` coarsens a fine grid.
    """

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
        return self.pool(tokens, pooled, self.head_output(tokens, pooled))

    def head_output(self, tokens: Tensor, pooled: Tensor) -> HeadOutput:
        return self.head(self._coarse(tokens), pooled)

    def locate(self, output: HeadOutput) -> tuple[Tensor, Tensor, Tensor]:
        """Returns every map as probabilities, the 8 heatmaps mixed from them by type, and the 8 presences."""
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
        parts = self.part_vectors(patches)
        vector = torch.cat([pooled, self.garment(garment), *parts, presence], dim=1)
        return Location(vector, points, certainty, heatmaps, mask, *peaks(maps[:, _OUTFIT_MAPS]))

    def garment_tokens(self, tokens: Tensor, mask: Tensor) -> Tensor:
        """Returns the (n, channels) mean over the garment's body."""
        weights = functional.avg_pool2d(mask[:, None], 2).flatten(2).square() + 1e-4
        mean = (weights / weights.sum(2, keepdim=True)) @ self._coarse(tokens).flatten(1, 2)
        return (mean[:, 0] - self.head.mean) / self.head.spread

    def part_tokens(self, tokens: Tensor, points: Tensor) -> Tensor:
        """Returns (n, parts, 3, channels): the mean and slopes of each part's left and right patches."""
        last = slice(-self._part_channels, None)
        patches = roi_pool(tokens[..., last], points)
        patches = patches.reshape(tokens.shape[0], ROI_BINS**2, len(PARTS), 2, self._part_channels)
        patches = patches.permute(0, 2, 3, 1, 4).flatten(2, 3)
        return self.bin_patterns @ ((patches - self.head.mean[last]) / self.head.spread[last])

    def part_vectors(self, patches: Tensor) -> list[Tensor]:
        """Compresses `part_tokens` into each part's block of the stored vector."""
        compressed = self.channels(patches).flatten(2)
        return [project(compressed[:, index]) for index, project in enumerate(self.parts)]

    def _coarse(self, tokens: Tensor) -> Tensor:
        if self._shrink == 1:
            return tokens
        return functional.avg_pool2d(tokens.permute(0, 3, 1, 2), self._shrink).permute(0, 2, 3, 1)


@torch.no_grad()
def fit_projections(network: LandmarkNetwork, batches: Iterable[tuple[Tensor, Tensor]]) -> None:
    """Fits the principal components to batches of tokens and pooled vectors. No label is read."""
    network.eval()
    columns = []
    for tokens, pooled in batches:
        location = network(tokens, pooled)
        garment = network.garment_tokens(tokens, location.mask)
        patches = network.part_tokens(tokens, location.points)
        columns.append((garment, patches, location.vector[:, network.layout.presence]))
    garments, patches, presence = (torch.cat(column) for column in zip(*columns, strict=True))
    network.garment.fit(garments)
    network.channels.fit(patches.flatten(0, 2))
    compressed = network.channels(patches).flatten(2)
    for index, part in enumerate(PARTS):
        shown = presence[:, PART_LANDMARKS[part]].amax(1) >= 0.5
        projection = cast(Projection, network.parts[index])
        projection.fit(compressed[shown, index] if shown.sum() > 1 else compressed[:, index])


_SPREAD_CELLS = 0.9
_DISTANCE_WEIGHT = 4.0
_MASK_SIDE = 28
# Round the garment's body, leaving out the sleeves.
BODY_OUTLINE = (0, 1, 5, 7, 6, 4)


class LandmarkTargets(NamedTuple):
    """The labels of some crops, with places from 0 to 1 across each."""

    points: Tensor  # (n, 8, 2), NaN where there is none to learn from.
    shown: Tensor  # (n, 8): 1, 0, or NaN where unknown.
    types: Tensor  # (n,) into GARMENT_TYPES, or NO_TYPE.
    box_sizes: Tensor  # (n, 2), which errors are measured against.
    masks: Tensor  # NaN where the outline isn't fully labelled.

    @classmethod
    def of(
        cls, dataset: Dataset, rows: Iterable[int], crops: Iterable[Crop], device: torch.device | None = None
    ) -> "LandmarkTargets":
        labels = (_crop_targets(dataset, row, crop) for row, crop in zip(rows, crops, strict=True))
        columns = map(np.array, zip(*labels, strict=True))
        return cls(*(torch.tensor(column, dtype=torch.float32, device=device) for column in columns))


def _crop_targets(dataset: Dataset, row: int, crop: Crop) -> tuple[np.ndarray | int, ...]:
    """Returns one row of each field of `LandmarkTargets`."""
    region, visibility = crop.region, dataset.visibility[row]
    extent = np.array([region.width, region.height])
    points = (dataset.landmarks[row] - region[:2]) / extent
    placed = (visibility > Visibility.ABSENT) & (np.abs(points - 0.5) <= 0.52).all(axis=1)
    points = np.where(placed[:, None], points.clip(0, 1), np.nan)
    shown = np.where(visibility == Visibility.UNKNOWN, np.nan, placed)
    if crop.mirrored:
        order = list(MIRRORED_LANDMARKS)
        points, shown = (points * (-1, 1) + (1, 0))[order], shown[order]
    box, garment_type = dataset.box(row), _garment_type(dataset, row)
    size = np.array([box.width, box.height]) / extent if box else np.ones(2)
    return points, shown, garment_type, size.clip(0.02, None), _body_mask(points, garment_type)


def _garment_type(dataset: Dataset, row: int) -> int:
    if garment_type := dataset.schema.garment_types.get(dataset.category(row)):
        return GARMENT_TYPES.index(garment_type)
    labelled = set(np.flatnonzero(dataset.visibility[row] > Visibility.ABSENT).tolist())
    fitting = (index for index, name in enumerate(GARMENT_TYPES) if labelled <= set(TYPE_LANDMARKS[name]))
    return next(fitting) if labelled else NO_TYPE


def _body_mask(points: np.ndarray, garment_type: int) -> np.ndarray:
    corners = [index for index in BODY_OUTLINE if index in TYPE_LANDMARKS[GARMENT_TYPES[garment_type]]]
    outline = points[corners]
    if garment_type == NO_TYPE or np.isnan(outline).any():
        return np.full((_MASK_SIDE, _MASK_SIDE), np.nan)
    image = Image.new("L", (_MASK_SIDE, _MASK_SIDE))
    ImageDraw.Draw(image).polygon((outline * _MASK_SIDE).ravel().tolist(), fill=1)
    return np.asarray(image)


def landmark_loss(output: HeadOutput, targets: LandmarkTargets) -> Tensor:
    """Returns the mean loss over photos, for heatmaps, garment type, visibility and body mask."""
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
    labelled = possible & ~targets.shown.isnan()
    binary_loss = functional.binary_cross_entropy_with_logits
    shown = binary_loss(output.shown[labelled], targets.shown[labelled], reduction="sum")
    outlined, masks = ~targets.masks[:, 0, 0].isnan(), targets.masks.nan_to_num()[:, None]
    masks = functional.interpolate(masks, output.masks.shape[2:], mode="bilinear")
    body = binary_loss(output.masks[outlined, types[outlined]], masks[outlined, 0], reduction="none")
    return (heatmaps + 0.5 * garment_type + 0.15 * shown + body.mean((1, 2)).sum()) / len(types)


def landmark_errors(points: Tensor, targets: LandmarkTargets) -> Tensor:
    """Returns (n, 8) normalised errors, with NaN where there is no label."""
    return ((points - targets.points) / targets.box_sizes[:, None]).square().sum(2).sqrt()
