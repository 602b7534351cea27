"""Which of a dataset's photos to score."""

from dataclasses import replace

import numpy as np

from fashion_browser.datasets.dataset import Dataset
from fashion_browser.datasets.snapshot import load_snapshot
from fashion_browser.errors import DatasetError
from fashion_browser.inference.model import Model
from fashion_browser.jobs.folder import resumable_job

ALL = "all"
# In-shop has no split named test: its queries and its gallery are that.
SPLIT_CHOICES = {"test": ("test", "query", "gallery"), "val": ("val",), "train": ("train",)}


def choose_photos(dataset: Dataset, model: Model, split: str | None) -> tuple[Dataset, str, list[str]]:
    """The photos, the name of their split, and what the user should know about the choice."""
    notes = []
    split = split or ("val" if "val" in dataset.splits and not len(_rows(dataset, "test")) else "test")
    if split != ALL and not len(_rows(dataset, split)):
        as_trained = _split_as_trained(dataset, model)
        if len(_rows(as_trained, split)):
            dataset = as_trained
            notes.append(
                f"The dataset has no {split} split, so the one made for training this model is used."
            )
    if split == "test" and not any(dataset.splits):
        split = ALL
        notes.append("The dataset has no splits, so every photo is scored.")
    if split in (ALL, "train") and dataset.name in model.card.training.data:
        notes.append(f"The model was trained on “{dataset.name}”, and photos that it has seen flatter it.")
    if split == ALL:
        return dataset, split, notes
    if not len(rows := _rows(dataset, split)):
        choices = [name for name in SPLIT_CHOICES if len(_rows(dataset, name))]
        raise DatasetError(f"“{dataset.name}” has no {split} split; choose {' or '.join([*choices, ALL])}.")
    return dataset.take(rows), split, notes


def _rows(dataset: Dataset, split: str) -> np.ndarray:
    return np.flatnonzero(np.isin(dataset.splits, SPLIT_CHOICES[split]))


def _split_as_trained(dataset: Dataset, model: Model) -> Dataset:
    """A model's folder keeps the split that was made for it, until its working files are discarded."""
    if (job := resumable_job(model.folder)) is None:
        return dataset
    trained = load_snapshot(job.dataset)
    splits = dict(zip(trained.paths, trained.splits, strict=True))
    pairs = zip(dataset.paths, dataset.splits, strict=True)
    return replace(dataset, splits=[splits.get(path, split) for path, split in pairs])
