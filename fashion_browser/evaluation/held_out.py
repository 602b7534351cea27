"""Which of a dataset's photos to score."""

import numpy as np

from fashion_browser.curation.training_input import with_training_splits
from fashion_browser.datasets.dataset import Dataset
from fashion_browser.datasets.related import suggest_group
from fashion_browser.errors import DatasetError
from fashion_browser.inference.card import TrainingRecord
from fashion_browser.library.features.store import FeatureStore

ALL = "all"
# In-shop has no split named test: its queries and its gallery are that.
SPLIT_CHOICES = {"test": ("test", "query", "gallery"), "val": ("val",), "train": ("train",)}


def choose_photos(
    dataset: Dataset, training: TrainingRecord, store: FeatureStore, split: str | None, group_by: str | None
) -> tuple[Dataset, str, list[str]]:
    """The photos, the name of their split, and what the user should know about the choice.

    `group_by` is as in training: None for the suggested column, and empty for none.
    """
    notes, trained_on = [], dataset.name in training.data
    if trained_on and split != ALL and not _rows(dataset, split or "test").size:
        group = suggest_group(dataset) if group_by is None else group_by or None
        remade = with_training_splits(dataset, store, training.seed, group)
        # Another number of training photos means another split, whose test photos the model may have seen.
        if remade.splits != dataset.splits and _rows(remade, "train").size == training.photos:
            dataset = remade
            notes.append("The photos are split as they were for training this model.")
    present = [name for name in SPLIT_CHOICES if _rows(dataset, name).size]
    if split in (None, "test") and not present:
        split = ALL
        notes.append("The dataset has no splits, so every photo is scored.")
    split = split or present[0]
    if trained_on and split in (ALL, "train"):
        notes.append(f"The model was trained on “{dataset.name}”, and photos that it has seen flatter it.")
    if split == ALL:
        return dataset, split, notes
    if split not in present:
        raise DatasetError(f"“{dataset.name}” has no {split} split; choose {' or '.join([*present, ALL])}.")
    return dataset.take(_rows(dataset, split)), split, notes


def _rows(dataset: Dataset, split: str) -> np.ndarray:
    return np.flatnonzero(np.isin(dataset.splits, SPLIT_CHOICES[split]))
