"""Which of a dataset's photos to score: never those that the model learned from, unless asked for."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fashion_browser.curation.training import needs_splitting, with_training_splits
from fashion_browser.datasets.dataset import Dataset
from fashion_browser.datasets.splits import suggest_group
from fashion_browser.errors import DatasetError
from fashion_browser.inference.learned import LearnedPhotos
from fashion_browser.inference.model import Model
from fashion_browser.library.features.store import FeatureStore
from fashion_browser.translation import _
from fashion_browser.wording import plural

ALL = "all"
# In-shop has no split named test: its queries and its gallery are that.
SPLIT_CHOICES = {"test": ("test", "query", "gallery"), "val": ("val",), "train": ("train",)}
_LEFT_OUT = {"train": (), "val": ("train",), "test": ("train", "val"), ALL: ("train", "val")}


class Chosen(NamedTuple):
    dataset: Dataset
    split: str
    left_out: int  # Photos of the split that the model learned from.
    notes: list[str]  # What the user should know about the choice.


def choose_photos(
    dataset: Dataset,
    model: Model,
    store: FeatureStore,
    split: str | None,
    group_by: str | None,
    also: Model | None = None,
) -> Chosen:
    """`group_by` is as in training: None for the suggested column, and empty for none.

    What the model `also` learned from is left out too.
    """
    notes, seen = [], seen_splits(dataset, model, store, group_by)
    if split != ALL and needs_splitting(dataset) and not _rows(dataset, split or "test").size and any(seen):
        unseen = np.where(np.isin(dataset.splits, ["", "train"]), "test", dataset.splits)
        dataset = replace(dataset, splits=np.where(seen != "", seen, unseen).tolist())
        notes.append(
            _("The photos are split as they were for training “{name}”.").format(name=model.card.name)
        )
        if "test" not in dataset.splits and "val" not in dataset.splits and split != "train":
            raise _nothing_new(dataset)
    present = [name for name in SPLIT_CHOICES if _rows(dataset, name).size]
    if split in (None, "test") and not present:
        split = ALL
        notes.append(_("The dataset has no splits, so every photo is scored."))
    split = split or present[0]
    if split not in (*present, ALL):
        raise DatasetError(f"“{dataset.name}” has no {split} split; choose {' or '.join([*present, ALL])}.")

    rows = np.arange(len(dataset)) if split == ALL else _rows(dataset, split)
    known = np.isin(seen[rows], _LEFT_OUT[split])
    if also:
        known |= np.isin(seen_splits(dataset, also, store, group_by)[rows], _LEFT_OUT[split])
    if len(rows) and known.all():
        raise _nothing_new(dataset)
    if left_out := len(np.unique(dataset.photo_of[rows[known]])):
        notes.append(
            plural(
                "{count} photo that the model learned from is left out.",
                "{count} photos that the model learned from are left out.",
                left_out,
            )
        )
    if split == "train" and any(seen[rows]):
        notes.append("The model was trained on these photos, which flatters it.")
    return Chosen(dataset.take(rows[~known]), split, left_out, notes)


def seen_splits(
    dataset: Dataset, model: Model, store: FeatureStore, group_by: str | None = None
) -> np.ndarray:
    """For each row "train", "val", or "" where the model has never seen its photo."""
    learned = LearnedPhotos.read(model.folder, model.card)
    return learned.splits(dataset.paths) if learned else _presumed_splits(dataset, model, store, group_by)


def _presumed_splits(dataset: Dataset, model: Model, store: FeatureStore, group_by: str | None) -> np.ndarray:
    """For a model of format 1, which knows only its dataset's name, its labels, its size and its seed."""
    training, given = model.card.training, np.array(dataset.splits, str)
    if dataset.name not in training.data:
        return np.full(len(dataset), "")
    if needs_splitting(dataset):
        group = suggest_group(dataset) if group_by is None else group_by or None
        remade = with_training_splits(dataset, store, training.seed, group)
        same = dataset.schema == model.schema and len(remade.rows_in("train")) == training.photos
        given = np.array(remade.splits) if same else np.where(given == "", "train", given)
    return np.where(np.isin(given, ["train", "val"]), given, "")


def _nothing_new(dataset: Dataset) -> DatasetError:
    return DatasetError(
        _(
            "The model may have learned from every one of these photos of “{name}”; "
            "score it on others, or on these with --split train."
        ).format(name=dataset.name)
    )


def _rows(dataset: Dataset, split: str) -> np.ndarray:
    return np.flatnonzero(np.isin(dataset.splits, SPLIT_CHOICES[split]))
