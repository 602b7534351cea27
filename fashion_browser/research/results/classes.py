"""Trains Quick on a few boxed photos whose classes have meaningless names, and scores what it then finds."""

import csv
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from pathlib import Path

import numpy as np
from scipy import ndimage

from fashion_browser.curation.training import TrainingPlan
from fashion_browser.datasets.dataset import Dataset
from fashion_browser.datasets.finding import FindingScores, NamedBox
from fashion_browser.datasets.load import load_dataset
from fashion_browser.evaluation.finding import class_finding
from fashion_browser.garments import Box
from fashion_browser.inference.model import Model
from fashion_browser.jobs.run import JobRunner, new_job
from fashion_browser.library.features.store import FeatureStore
from fashion_browser.research import data

Labels = dict[Path, list[NamedBox]]

PHOTOS = 260  # Training splits these again, and learns from 70% of them.


def class_rows(models: Mapping[str, Model]) -> list[Sequence[object]]:
    rows: list[Sequence[object]] = [
        ["photos", "trained from", "classes", "mean F1", "mean AP", "the new class", "its F1"]
    ]
    for source, boxes, new in (("bloggers", blogger_boxes, "outfit"), ("outfits", outfit_boxes, "hair")):
        given, scored = some(boxes("train"), PHOTOS), boxes("test")
        names = sorted({one.name for labels in (given, scored) for found in labels.values() for one in found})
        codes = {name: f"k{number}" for number, name in enumerate(names)}
        for title, model in models.items():
            scores = trained_scores(model, given, scored, codes)
            (new_f1,) = (one.f1 for one in scores.classes if one.name == codes[new])
            rows.append([f"`{source}`", title, len(scores.classes), scores.f1, scores.ap50, new, new_f1])
    return rows


def trained_scores(base: Model, given: Labels, scored: Labels, codes: Mapping[str, str]) -> FindingScores:
    with tempfile.TemporaryDirectory() as scratch, FeatureStore(Path(scratch, "library")) as store:
        folder, run = Path(scratch), JobRunner()
        job = new_job(folder / "model", finds_classes=True)
        plan = TrainingPlan(job, as_dataset(folder / "given.csv", given, codes), base)
        finished = run.train(plan.prepare(store, run, lambda event: None), lambda event: None)
        scores = class_finding(as_dataset(folder / "scored.csv", scored, codes), Model(finished.out), store)
    assert scores
    return scores


def as_dataset(sheet: Path, labels: Labels, codes: Mapping[str, str]) -> Dataset:
    rows = [(photo, codes[one.name], *one.box) for photo, boxes in labels.items() for one in boxes]
    with sheet.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("image", "category", "x1", "y1", "x2", "y2"), *rows])
    return load_dataset(sheet)


def some(labels: Labels, count: int) -> Labels:
    photos = list(labels.items())
    return dict(photos[at] for at in np.random.default_rng(0).permutation(len(photos))[:count])


def blogger_boxes(split: str) -> Labels:
    """Returns the dataset's ten classes, and as a new one the box round each whole outfit."""
    dataset, labels = data.bloggers(), Labels()
    for row in dataset.rows_in(split):
        if box := dataset.box(row):
            labels.setdefault(dataset.paths[row], []).append(NamedBox(dataset.category(row), box))
    return {
        photo: [*boxes, NamedBox("outfit", reduce(Box.union, (one.box for one in boxes)))]
        for photo, boxes in labels.items()
    }


_OUTFIT_CLASSES = {
    **{name: name for name in ("hair", "skirt", "dress")},
    **dict.fromkeys(("shirt", "blouse"), "shirt"),
    **dict.fromkeys(("sweater", "jumper", "sweatshirt"), "sweater"),
}


def outfit_boxes(split: str) -> Labels:
    """Returns boxes of hair, which no kind covers, of each shoe, and of clothes that share a kind."""
    outfits = data.Outfits()
    pairs = zip(outfits.names, outfits.kinds, strict=True)
    names = np.array(["shoe" if kind == "shoes" else _OUTFIT_CLASSES.get(name, "") for name, kind in pairs])

    def boxes(mask: np.ndarray) -> Iterator[NamedBox]:
        for name in sorted(set(names[np.unique(mask)].tolist()) - {""}):
            patches = pixels = (names == name)[mask]
            if name == "shoe":
                patches = ndimage.label(ndimage.maximum_filter(pixels, 7))[0] * pixels
            sizes = np.bincount(patches.ravel())[1:]
            for size, (down, across) in zip(sizes, ndimage.find_objects(patches.astype(int)), strict=True):
                if size > 0.2 * sizes.max():
                    yield NamedBox(name, Box(across.start, down.start, across.stop, down.stop))

    return {photo: list(boxes(outfits.pixels_and_mask(photo)[1])) for photo in outfits.photos(split)}
