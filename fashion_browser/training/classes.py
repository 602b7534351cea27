"""Teaches a copy of the shipped piece head to find a user's classes, from their boxes."""

import hashlib
from collections import defaultdict
from collections.abc import Container, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from fashion_browser.datasets.dataset import Dataset
from fashion_browser.datasets.finding import FindingScores, NamedBox, PhotoBoxes, finding_scores
from fashion_browser.errors import PhotoError
from fashion_browser.files import content_hash
from fashion_browser.garments import FOUND_KINDS, Box
from fashion_browser.imaging.decode import load_for_analysis
from fashion_browser.inference.card import FINDER_FILE, FoundClasses
from fashion_browser.inference.classes import ClassBoxes, kind_fits
from fashion_browser.inference.finder import head_file, head_name
from fashion_browser.inference.model import Model
from fashion_browser.inference.outlines import PieceMaps, outlines
from fashion_browser.jobs.job import fully_boxed_photos, is_findable
from fashion_browser.training.class_network import ClassNetwork, ClassProfile, class_loss, network_of
from fashion_browser.training.fitting import Run, Stage, fit, has_fast_bfloat16
from fashion_browser.training.pieces import FREE_AXES, BoxSample, PieceNetwork, head_inputs, shaped_batches
from fashion_browser.training.saving import FeatureParts, export_graph
from fashion_browser.training.token_cache import TokenCache, Tokens
from fashion_browser.training.views import Crop
from fashion_browser.translation import N_, _
from fashion_browser.workers import on_all_cores

BATCH, EPOCHS = 8, 4
VIEW_BYTES = 350_000  # Of a view's tokens, in the feature cache.
_MOST_VIEWS, _MOST_VIEWS_OF_A_PHOTO = 4000, 16  # They are all held in memory, in about 2 GB.
_EXTRA_VIEWS = 900  # Crops, which a small dataset needs most.
_MOST_VALIDATION_PHOTOS, _MOST_PROFILED_PHOTOS = 150, 800
_LEAST_SHOWN = 0.4  # Of a box, in a crop.


class View(NamedTuple):
    photo: int
    number: int = 0  # 0 is the whole photo, and the others are crops.
    mirrored: bool = False


def chosen_views(dataset: Dataset, split: str) -> list[View]:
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
        return [View(photo) for photo in photos[:_MOST_VALIDATION_PHOTOS].tolist()]
    weights = rarity[photos].clip(rarity[boxed].min(), 4 * rarity[boxed].min())
    total = min(_EXTRA_VIEWS + 1.5 * len(photos), _MOST_VIEWS)
    numbers = np.rint(total * weights / weights.sum()).clip(1, _MOST_VIEWS_OF_A_PHOTO).astype(int)
    mirrors = not has_sided_class(dataset)
    return [
        View(int(photos[at]), number, mirrors and number % 2 == 1)
        for at in np.argsort(-weights, kind="stable")
        for number in range(numbers[at])
    ][:_MOST_VIEWS]


def has_sided_class(dataset: Dataset) -> bool:
    """Returns whether a class keeps to one side of its photo's other boxes, as a "left shoe" does."""
    rows = np.flatnonzero(is_findable(dataset))
    photos, classes, (left, right) = (
        dataset.photo_of[rows],
        dataset.categories[rows],
        dataset.boxes[rows].T[::2],
    )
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
        self._cache = TokenCache(f"{base.backbone.checksum}{base.card.preprocessing}")

    def shipped_network(self) -> PieceNetwork:
        """Returns the piece head that the base model's terms allow."""
        return network_of(head_file(head_name(self.base.card)).read_bytes())

    def read(self, views: Sequence[View]) -> dict[View, BoxSample]:
        """Returns the samples of the photos that can be read. The app has named the others."""
        progress = self._run.progress(_("Preparing to find the classes"))
        progress(0, len(views))
        limit = int(self._run.job.cache_limit_gb * 1e9)
        keys = {key for view in views[: limit // VIEW_BYTES] if (key := self._key(view))}
        self._cache.make_room(limit, VIEW_BYTES * sum(key not in self._cache for key in keys), keys)
        samples = {}
        for done, sample in enumerate(on_all_cores(lambda view: self.sample(view, keys), views)):
            if sample:
                samples[views[done]] = sample
            progress(done + 1, len(views))
        return samples

    def sample(self, view: View, cached: Container[str] = ()) -> BoxSample | None:
        """Returns a view's sample, and saves its tokens if its key is one of those to be `cached`."""
        dataset, preprocessing = self._dataset, self.base.card.preprocessing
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
        picture = crop.render(photo, preprocessing)
        if not (tokens := self._cache.get(key)):
            tokens = Tokens.pack(
                *self.base.backbone.run(preprocessing.pixels(picture), background=True), crop
            )
            if key in cached:
                self._cache.put(key, tokens)
        rows = dataset.photo_rows[view.photo]
        rows, region = rows[self._findable[rows]], crop.region
        whole = (dataset.boxes[rows] - 2 * region[:2]) / (2 * (region.width, region.height))
        boxes = whole.clip(0, 1).astype(np.float32)
        shown = _sizes(boxes).prod(axis=1) > _LEAST_SHOWN * _sizes(whole).prod(axis=1)
        if crop.mirrored:
            boxes[:, [2, 0]] = 1 - boxes[:, [0, 2]]
        classes = dataset.categories[rows][shown].astype(np.int64)
        return BoxSample(
            tokens.codes, tokens.scales, tokens.pooled, np.asarray(picture), classes, boxes[shown]
        )

    def _key(self, view: View) -> str | None:
        try:
            photo = content_hash(self._dataset.photos[view.photo])
        except OSError:
            return None
        return f"{photo}-view-{view.number}" + "-mirrored" * view.mirrored


def _sizes(boxes: np.ndarray) -> np.ndarray:
    return boxes[:, 2:] - boxes[:, :2]


_HOLDS = 0.55  # The fit from which a box holds a piece of a kind.
_KNOWN, _USUAL = 0.35, 0.15  # Shares of a class's boxes: that hold any kind, and that hold one.
_SAME_THING, _APART = 0.35, 0.6  # IoUs of two boxes: of rivals, and of classes that never overlap.


@torch.no_grad()
def shipped_maps(head: PieceNetwork, sample: BoxSample) -> PieceMaps:
    return PieceMaps(*(values[0].numpy() for values in head.eval()(**head_inputs([sample]))))


def profile_of(samples: Sequence[BoxSample], head: PieceNetwork, count: int) -> ClassProfile:
    """Compares the boxes of `count` classes with each other, and with what the shipped head outlines."""
    held, boxed = np.zeros((2, count, len(FOUND_KINDS)))
    outlined, boxes = np.zeros(len(FOUND_KINDS)), np.zeros(count)
    sizes, pairs = np.zeros((count, 2)), defaultdict[tuple[int, int], list[float]](list)
    for sample in samples:
        maps, marks = shipped_maps(head, sample), [Box(*box) for box in sample.boxes.tolist()]
        here = np.zeros_like(held)
        for index, box in zip(sample.classes, marks, strict=True):
            fits = kind_fits(maps, box)
            here[index, fits.argmax()] += fits.max() >= _HOLDS
            sizes[index] += np.log(np.multiply((box.width, box.height), sample.codes.shape[1::-1]))
            boxes[index] += 1
        held, boxed = held + here, boxed + (here > 0)
        outlined += here.any(axis=0) | np.isin(FOUND_KINDS, [outline.kind for outline in outlines(maps)])
        for (first, box), (second, other) in combinations(zip(sample.classes, marks, strict=True), 2):
            pairs[min(first, second), max(first, second)].append(box.iou(other))
    found_as = held / boxes.clip(1)[:, None]
    found_as *= (found_as.sum(axis=1, keepdims=True) >= _KNOWN) & (
        held >= _USUAL * held.sum(axis=1, keepdims=True)
    )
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


def found_classes(profile: ClassProfile) -> FoundClasses:
    return FoundClasses(
        kinds=[[FOUND_KINDS[at] for at in np.argsort(-row) if row[at]] for row in profile.found_as],
        boxed_kinds=[FOUND_KINDS[at] for at in np.flatnonzero(profile.shares.sum(axis=0) >= 0.5)],
    )


def batch_loss(network: ClassNetwork, samples: Sequence[BoxSample]) -> Tensor:
    with torch.autocast("cpu", enabled=(fast := has_fast_bfloat16())):
        votes = network.vote(**head_inputs(samples, torch.bfloat16 if fast else torch.float32))
    return class_loss(votes, [x.classes for x in samples], [x.boxes for x in samples]) / BATCH


@torch.no_grad()
def sample_scores(network: ClassNetwork, samples: Sequence[BoxSample]) -> FindingScores:
    photos = []
    for sample in samples:
        found = ClassBoxes(*(values.numpy() for values in network(**head_inputs([sample]))[1:]))
        photos.append(
            PhotoBoxes(
                [
                    NamedBox(str(at), Box(*box))
                    for at, box in zip(sample.classes, sample.boxes.tolist(), strict=True)
                ],
                [
                    NamedBox(str(shares.argmax()), Box(*box), score)
                    for box, score, shares in zip(*found, strict=True)
                ],
            )
        )
    return finding_scores(photos, map(str, range(len(network.shares))))


def class_stage(network: ClassNetwork, train: list[BoxSample], val: list[BoxSample], epochs: int) -> Stage:
    return Stage(
        curve=N_("finding"),
        model=network,
        epochs=epochs,
        learning_rate=1.5e-3,
        weight_decay=0.05,
        batches=lambda rng: shaped_batches(train, BATCH, rng),
        loss=lambda samples: batch_loss(network, samples),
        validate=lambda: sample_scores(network, val).f1 if any(len(x.classes) for x in val) else None,
        metric=N_("mean F1"),
        rate_factors={"head": 0.6},
        noise=0.05,  # A few boxes of a rare class move it that much.
    )


def learn_finder(parts: FeatureParts, dataset: Dataset, run: Run) -> None:
    """Trains the finder, and adds it to the model's parts."""
    reader, views = ViewReader(dataset, run), chosen_views(dataset, "train")
    samples = reader.read([*views, *(val_views := chosen_views(dataset, "val"))])
    train, val = ([samples[view] for view in some if view in samples] for some in (views, val_views))
    if not any(len(sample.classes) for sample in train):
        run.note(_("No training photo has a box with a class, so the model only names the classes."))
        return
    wholes = [samples[view] for view in views if view in samples and not view.number]
    head, count = reader.shipped_network(), len(dataset.schema.categories)
    profile = profile_of(wholes[:: -(-len(wholes) // _MOST_PROFILED_PHOTOS)], head, count)
    torch.manual_seed(run.job.seed)
    network = ClassNetwork(head, profile)
    fit(class_stage(network, train, val, run.job.epochs or EPOCHS), run)
    first = head_inputs(train[:1])
    # A second shape too, since a traced graph can hold the first one's sizes by mistake.
    inputs = [first, first | {"tokens": first["tokens"][:, 2:], "pixels": first["pixels"][:, 32:]}]
    parts.files[FINDER_FILE] = export_graph(
        network, inputs, ("votes", *ClassBoxes._fields), FREE_AXES, checked=1
    )
    parts.finding = found_classes(profile)
    if (scores := sample_scores(network, val)).classes:
        parts.scores |= {"finding_f1": scores.f1, "finding_ap50": scores.ap50}
