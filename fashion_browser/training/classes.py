"""Teaches a copy of the shipped piece head to find a user's classes, with new layers that vote for boxes.

Each pixel of the maps casts a vote for each class: a box, and a weight. The weights are the intensity of a
Poisson process, so votes that agree, with a total weight w, mark something with the probability 1 - exp(-w).
A photo may thus hold any number of one class.
"""

import hashlib
import math
from collections import defaultdict
from collections.abc import Container, Sequence
from copy import deepcopy
from functools import partial
from itertools import combinations
from typing import NamedTuple

import numpy as np
import onnx
import torch
from onnx import numpy_helper
from torch import Tensor, nn
from torch.nn import functional
from torchvision.ops import generalized_box_iou_loss

from fashion_browser.datasets.dataset import Dataset, fully_boxed_photos, is_findable
from fashion_browser.datasets.metrics import DetectionScores, NamedBox, PhotoBoxes, detection_scores
from fashion_browser.errors import PhotoError
from fashion_browser.files import content_hash
from fashion_browser.garments import FOUND_KINDS, Box
from fashion_browser.imaging.decode import load_for_analysis
from fashion_browser.inference.card import CLASS_FINDER_FILE, FoundClasses
from fashion_browser.inference.finder import ClassBoxes, head_file, head_name
from fashion_browser.inference.model import Model
from fashion_browser.inference.outlines import MAP_SCALE, PieceMaps, find_outlines, kind_fits
from fashion_browser.training.examples import Crop, TokenCache
from fashion_browser.training.fitting import Run, Stage, batches_by_shape, fit, mixed_precision
from fashion_browser.training.landmarks import WIDTH, cell_centres
from fashion_browser.training.pieces import FINE_WIDTH, FREE_AXES, BoxSample, PieceNetwork, head_inputs
from fashion_browser.training.saving import ModelDraft, export_graph
from fashion_browser.translation import N_, _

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


def shipped_head(base: Model) -> PieceNetwork:
    """Returns the piece head that the base model's terms allow, with the weights of its exported graph."""
    graph = onnx.load_from_string(head_file(head_name(base.card)).read_bytes()).graph
    weights = {
        tensor.name.removesuffix(".half"): torch.tensor(numpy_helper.to_array(tensor)).float()
        for tensor in graph.initializer
    }
    head = PieceNetwork(len(weights["mean"]), weights["context.1.weight"].shape[1])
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
    return functional.interpolate(grid, scale_factor=float(MAP_SCALE), mode="bilinear")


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
        shares = self.head.logits(summary, grid, fine).classes.float().softmax(1)[:, :-2]
        likely = (self.coarse(grid) + self.whole(summary)[:, None, None]).float().permute(0, 3, 1, 2)
        coarse = self.votes(grid).float().reshape(*grid.shape[:3], -1, 8).permute(0, 3, 4, 1, 2)
        fine = self.fine(fine).float().contiguous()
        with torch.autocast("cpu", enabled=False):
            outlines = torch.einsum("ck,nkhw->nchw", self.shares, shares)
        # A large thing has more pixels to share its weight between.
        area = coarse[:, :, 2:4].detach().clamp(-3, 3).sum(2) + math.log(2 * MAP_SCALE**2)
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


def _class_loss(votes: Votes, samples: Sequence[BoxSample]) -> Tensor:
    """Returns the loss, summed over the samples."""
    photos = torch.from_numpy(np.repeat(np.arange(len(samples)), [len(sample.classes) for sample in samples]))
    of_box = photos, torch.from_numpy(np.concatenate([sample.classes for sample in samples]))
    true = torch.from_numpy(np.concatenate([sample.boxes for sample in samples]))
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


BATCH, EPOCHS = 8, 4
VIEW_BYTES = 350_000  # Of a view's tokens, in the feature cache.
_MOST_VIEWS, _MOST_VIEWS_OF_A_PHOTO = 4000, 16  # They are all held in memory, in about 2 GB.
_EXTRA_VIEWS = 900  # Crops, which a small dataset needs most.
_MOST_VALIDATION_PHOTOS, _MOST_PROFILED_PHOTOS = 150, 800
_LEAST_SHOWN = 0.4  # Of a box, in a crop.


class PhotoView(NamedTuple):
    photo: int
    number: int = 0  # 0 is the whole photo, and the others are crops.
    mirrored: bool = False


def chosen_views(dataset: Dataset, split: str) -> list[PhotoView]:
    """Returns the views to learn from or validate on. Photos with a rare class come first, and get more."""
    findable = is_findable(dataset)
    photos = np.intersect1d(fully_boxed_photos(dataset), dataset.photo_of[dataset.rows_in(split)])
    rarity = np.zeros(len(dataset.photos))
    counts = np.bincount(dataset.categories[findable])
    np.maximum.at(rarity, dataset.photo_of[findable], counts[dataset.categories[findable]] ** -0.5)
    photos = np.random.default_rng(0).permutation(photos)
    boxed = photos[rarity[photos] > 0]
    # A photo with no box may only be unlabelled, so those mustn't outnumber the others.
    photos = np.concatenate([boxed, photos[rarity[photos] == 0][: len(boxed)]])
    if split != "train" or not len(photos):
        return [PhotoView(photo) for photo in photos[:_MOST_VALIDATION_PHOTOS].tolist()]
    weights = rarity[photos].clip(rarity[boxed].min(), 4 * rarity[boxed].min())
    total = min(_EXTRA_VIEWS + 1.5 * len(photos), _MOST_VIEWS)
    numbers = np.rint(total * weights / weights.sum()).clip(1, _MOST_VIEWS_OF_A_PHOTO).astype(int)
    mirrors = not _has_sided_class(dataset)
    return [
        PhotoView(int(photos[index]), number, mirrors and number % 2 == 1)
        for index in np.argsort(-weights, kind="stable")
        for number in range(numbers[index])
    ][:_MOST_VIEWS]


def _has_sided_class(dataset: Dataset) -> bool:
    """Returns whether a class keeps to one side of its photo's other boxes, as a "left shoe" does."""
    rows = np.flatnonzero(is_findable(dataset))
    photos, classes = dataset.photo_of[rows], dataset.categories[rows]
    left, right = dataset.boxes[rows].T[::2]
    middles = (left + right) / 2
    offsets = middles - np.bincount(photos, middles)[photos] / np.bincount(photos)[photos]
    sides = np.sign(offsets) * (np.abs(offsets) > 0.1 * (right - left))
    return bool((np.abs(np.bincount(classes, sides)) > 0.5 * np.bincount(classes) + 5).any())


class ViewReader:
    """Makes each view's sample, with its tokens from the feature cache or else the backbone."""

    def __init__(self, dataset: Dataset, run: Run) -> None:
        assert run.job.base_model
        self.base = base = Model(run.job.base_model, run.job.backbone_dir)
        self._dataset, self._run = dataset, run
        self._findable = is_findable(dataset)
        self._cache = TokenCache(base.backbone, base.card.preprocessing)

    def read(self, views: Sequence[PhotoView]) -> dict[PhotoView, BoxSample]:
        """Returns the samples of the photos that can be read. The app has named the others."""
        stage, limit = _("Preparing to find the classes"), self._run.job.cache_limit_bytes
        self._run.progress(stage)(0, len(views))
        keys = set(filter(None, map(self._key, views[: limit // VIEW_BYTES])))
        self._cache.make_room(keys, VIEW_BYTES, limit)
        samples = self._run.map(stage, partial(self.sample, cached=keys), views)
        return {view: sample for view, sample in zip(views, samples, strict=True) if sample}

    def sample(self, view: PhotoView, cached: Container[str] = ()) -> BoxSample | None:
        """Returns a view's sample, and saves its tokens if its key is one of those to be `cached`."""
        dataset = self._dataset
        if not (key := self._key(view)):
            return None
        try:
            photo = load_for_analysis(dataset.photos[view.photo])
        except PhotoError:
            return None
        crop = Crop.whole(photo.width, photo.height)
        if view.number:
            rng = np.random.default_rng(list(hashlib.sha256(key.removesuffix("-mirrored").encode()).digest()))
            size = rng.uniform(0.8, 0.97) * rng.uniform(0.98, 1.02, 2)
            corner = rng.uniform(0, 1 - size)
            crop = Crop(Box(*corner, *corner + size).placed_in(crop.region), view.mirrored)
        picture = crop.render(photo, self.base.card.preprocessing)
        if not (tokens := self._cache.get(key)):
            tokens = self._cache.compute(picture, crop)
            if key in cached:
                self._cache.put(key, tokens)
        rows = dataset.photo_rows[view.photo]
        rows, region = rows[self._findable[rows]], crop.region
        whole = (dataset.boxes[rows] - 2 * region[:2]) / (2 * (region.width, region.height))
        boxes = whole.clip(0, 1).astype(np.float32)
        shown = _sizes(boxes).prod(axis=1) > _LEAST_SHOWN * _sizes(whole).prod(axis=1)
        if crop.mirrored:
            boxes[:, [2, 0]] = 1 - boxes[:, [0, 2]]
        classes, rgb = dataset.categories[rows][shown].astype(np.int64), np.asarray(picture)
        return BoxSample(tokens.codes, tokens.scales, tokens.pooled, rgb, classes, boxes[shown])

    def _key(self, view: PhotoView) -> str | None:
        try:
            photo = content_hash(self._dataset.photos[view.photo])
        except OSError:
            return None
        return f"{photo}-view-{view.number}" + "-mirrored" * view.mirrored


def _sizes(boxes: np.ndarray) -> np.ndarray:
    return boxes[:, 2:] - boxes[:, :2]


def _labels(sample: BoxSample) -> list[tuple[int, Box]]:
    return [(index, Box(*box)) for index, box in zip(sample.classes, sample.boxes.tolist(), strict=True)]


_HOLDS = 0.55  # The fit from which a box holds a piece of a kind.
_KNOWN, _USUAL = 0.35, 0.15  # Shares of a class's boxes: that hold any kind, and that hold one.
_SAME_THING, _APART = 0.35, 0.6  # IoUs of two boxes: of rivals, and of classes that never overlap.


@torch.no_grad()
def profile_of(samples: Sequence[BoxSample], head: PieceNetwork, count: int) -> ClassProfile:
    """Compares the boxes of `count` classes with each other, and with what the shipped head outlines."""
    # By class and kind: the boxes that hold a piece of that kind, and the photos with such a box.
    holding, boxed = np.zeros((2, count, len(FOUND_KINDS)))
    outlined, boxes = np.zeros(len(FOUND_KINDS)), np.zeros(count)
    sizes, pairs = np.zeros((count, 2)), defaultdict[tuple[int, int], list[float]](list)
    for sample in samples:
        maps = PieceMaps(*(values[0].numpy() for values in head.eval()(**head_inputs([sample]))))
        labels, in_photo = _labels(sample), np.zeros_like(holding)
        for index, box in labels:
            fits = kind_fits(maps, box)
            in_photo[index, fits.argmax()] += fits.max() >= _HOLDS
            sizes[index] += np.log(np.multiply((box.width, box.height), sample.codes.shape[1::-1]))
            boxes[index] += 1
        holding += in_photo
        boxed += in_photo > 0
        outlined += in_photo.any(axis=0) | np.isin(
            FOUND_KINDS, [outline.kind for outline in find_outlines(maps)]
        )
        for (first, box), (second, other) in combinations(labels, 2):
            pairs[min(first, second), max(first, second)].append(box.iou(other))
    found_as = holding / boxes.clip(1)[:, None]
    is_known = found_as.sum(axis=1, keepdims=True) >= _KNOWN
    found_as *= is_known & (holding >= _USUAL * holding.sum(axis=1, keepdims=True))
    usual_overlaps = np.zeros((count, count))
    for (first, second), ious in pairs.items():
        # Two classes that seldom share a photo seldom overlap, however much they do when they meet.
        never = [0] * int(min(boxes[first], boxes[second]) - len(ious))
        usual_overlaps[first, second] = usual_overlaps[second, first] = np.quantile([*ious, *never], 0.95)
    kinds = np.where(found_as.any(axis=1), found_as.argmax(axis=1), -1)
    rivals = (kinds[:, None] == kinds) & (usual_overlaps < _SAME_THING) | np.eye(count, dtype=bool)
    overlaps = np.maximum(np.where(rivals, _SAME_THING, _APART), usual_overlaps + 0.1)
    shares = (found_as > 0) * boxed / outlined.clip(1)
    return ClassProfile(found_as, shares, np.exp(sizes / boxes.clip(1)[:, None]), rivals, overlaps)


def batch_loss(network: ClassNetwork, samples: Sequence[BoxSample]) -> Tensor:
    with mixed_precision():
        votes = network.vote(**head_inputs(samples))
    return _class_loss(votes, samples) / BATCH


@torch.no_grad()
def _scores(network: ClassNetwork, samples: Sequence[BoxSample]) -> DetectionScores:
    photos = []
    for sample in samples:
        outputs = zip(*(values.numpy() for values in network(**head_inputs([sample]))[1:]), strict=True)
        found = [NamedBox(str(shares.argmax()), Box(*box), score) for box, score, shares in outputs]
        photos.append(PhotoBoxes([NamedBox(str(index), box) for index, box in _labels(sample)], found))
    return detection_scores(photos, map(str, range(len(network.shares))))


def learn_finder(draft: ModelDraft, dataset: Dataset, run: Run) -> None:
    """Trains the finder, and adds it to the model's draft."""
    reader = ViewReader(dataset, run)
    train_views, val_views = chosen_views(dataset, "train"), chosen_views(dataset, "val")
    samples = reader.read([*train_views, *val_views])
    train, val = ([samples[view] for view in views if view in samples] for views in (train_views, val_views))
    if not any(len(sample.classes) for sample in train):
        run.note(_("No training photo has a box with a class, so the model only names the classes."))
        return
    wholes = [samples[view] for view in train_views if view in samples and not view.number]
    head, count = shipped_head(reader.base), len(dataset.schema.categories)
    profile = profile_of(wholes[:: math.ceil(len(wholes) / _MOST_PROFILED_PHOTOS)], head, count)
    torch.manual_seed(run.job.seed)
    network = ClassNetwork(head, profile)
    stage = Stage(
        curve=N_("finding"),
        model=network,
        epochs=run.job.epochs or EPOCHS,
        learning_rate=1.5e-3,
        weight_decay=0.05,
        batches=partial(batches_by_shape, train, lambda sample: sample.codes.shape, BATCH),
        loss=partial(batch_loss, network),
        validate=lambda: _scores(network, val).f1 if any(len(sample.classes) for sample in val) else None,
        metric=N_("mean F1"),
        rate_factors={"head": 0.6},
        noise=0.05,  # A few boxes of a rare class move it that much.
    )
    fit(stage, run)
    first = head_inputs(train[:1])
    # A second shape too, since a traced graph can hold the first one's sizes by mistake.
    inputs = [first, first | {"tokens": first["tokens"][:, 2:], "pixels": first["pixels"][:, 32:]}]
    outputs = ("votes", *ClassBoxes._fields)
    draft.files[CLASS_FINDER_FILE] = export_graph(network, inputs, outputs, FREE_AXES, checked=1)
    draft.finding = FoundClasses(
        kinds=[[FOUND_KINDS[kind] for kind in np.argsort(-row) if row[kind]] for row in profile.found_as],
        boxed_kinds=[FOUND_KINDS[kind] for kind in np.flatnonzero(profile.shares.sum(axis=0) >= 0.5)],
    )
    if (scores := _scores(network, val)).classes:
        draft.scores |= {"finding_f1": scores.f1, "finding_ap50": scores.ap50}
