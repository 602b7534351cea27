"""Chooses the photos to score, leaving out those that the model learned from and their copies."""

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


class HeldOut(NamedTuple):
    dataset: Dataset
    split: str
    left_out: int  # How many photos of the split the model learned from.
    notes: list[str]  # What the user should know about the choice.


def choose_photos(
    dataset: Dataset,
    model: Model,
    store: FeatureStore,
    split: str | None,
    group_by: str | None,
    also: Model | None = None,
) -> HeldOut:
    """Returns the photos of a split that neither `model` nor `also` learned from.

    `group_by` is as in training: None for the suggested column, and empty for none.
    """
    notes, learned = [], learned_photos(dataset, model, store, group_by)
    unsplit = split != ALL and needs_splitting(dataset) and not _rows(dataset, split or "test").size
    if unsplit and any(seen := learned.splits(dataset.paths)):
        unseen = np.where(np.isin(dataset.splits, ["", "train"]), "test", dataset.splits)
        dataset = replace(dataset, splits=np.where(seen != "", seen, unseen).tolist())
        note = _("The photos are split as they were for training “{name}”.")
        notes.append(note.format(name=model.card.name))
        if "test" not in dataset.splits and "val" not in dataset.splits and split != "train":
            raise _nothing_new(dataset)
    present = [name for name in SPLIT_CHOICES if _rows(dataset, name).size]
    if split in (None, "test") and not present:
        split = ALL
        notes.append(_("The dataset has no splits, so every photo is scored."))
    split = split or present[0]
    if split not in (*present, ALL):
        raise DatasetError(f"“{dataset.name}” has no {split} split; choose {' or '.join([*present, ALL])}.")

    chosen = dataset if split == ALL else dataset.take(_rows(dataset, split))
    seen = learned.splits(chosen.paths)
    known = np.isin(seen, _LEFT_OUT[split])
    if also:
        seen_by_other = learned_photos(dataset, also, store, group_by).splits(chosen.paths)
        known |= np.isin(seen_by_other, _LEFT_OUT[split])
    if len(chosen) and known.all():
        raise _nothing_new(dataset)
    if left_out := len(np.unique(chosen.photo_of[known])):
        note = plural(
            "{count} photo that the model learned from is left out.",
            "{count} photos that the model learned from are left out.",
            left_out,
        )
        notes.append(note)
    if split == "train" and any(seen):
        notes.append("The model was trained on these photos, which flatters it.")
    return HeldOut(chosen.take(np.flatnonzero(~known)), split, left_out, notes)


def learned_photos(
    dataset: Dataset, model: Model, store: FeatureStore, group_by: str | None = None
) -> LearnedPhotos:
    """Returns what the model learned from. What an older model didn't record is made up from `dataset`."""
    if learned := LearnedPhotos.read(model.folder, model.card):
        return learned.with_sketches_from(dataset.paths)
    # A model of 0.1 records only its dataset's name, its labels, its size and its seed.
    training, splits = model.card.training, dataset.splits
    if dataset.name not in training.data:
        splits = [""] * len(dataset)
    elif needs_splitting(dataset):
        group = suggest_group(dataset) if group_by is None else group_by or None
        remade = with_training_splits(dataset, store, training.seed, group)
        same = dataset.schema == model.schema and len(remade.rows_in("train")) == training.photos
        splits = remade.splits if same else [split or "train" for split in splits]
    return LearnedPhotos.of(replace(dataset, splits=splits))


def _nothing_new(dataset: Dataset) -> DatasetError:
    return DatasetError(
        _(
            "The model may have learned from every one of these photos of “{name}”; "
            "score it on others, or on these with --split train."
        ).format(name=dataset.name)
    )


def _rows(dataset: Dataset, split: str) -> np.ndarray:
    return np.flatnonzero(np.isin(dataset.splits, SPLIT_CHOICES[split]))
