"""Chooses the photos to score a model on, runs it on them, and puts its answers under their labels."""

from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fashion_browser.arrays import chunks
from fashion_browser.curation.annotation_features import AnnotationFeatures
from fashion_browser.curation.training import needs_splitting, with_training_splits
from fashion_browser.datasets.dataset import Dataset
from fashion_browser.datasets.report import (
    Accepted,
    ClassReport,
    Scores,
    report_by_name,
    report_by_vocabulary,
)
from fashion_browser.datasets.splits import suggest_group
from fashion_browser.errors import DatasetError
from fashion_browser.inference.analysis import Analysis
from fashion_browser.inference.learned import LearnedPhotos
from fashion_browser.inference.model import Model
from fashion_browser.inference.tags import Predictions
from fashion_browser.library.features.store import FeatureStore
from fashion_browser.progress import Progress, no_progress
from fashion_browser.translation import _
from fashion_browser.wording import plural

ALL = "all"
# In-shop has no split named test: its queries and its gallery are that.
SPLIT_CHOICES = {"test": ("test", "query", "gallery"), "val": ("val",), "train": ("train",)}
_LEFT_OUT = {"train": (), "val": ("train",), "test": ("train", "val"), ALL: ("train", "val")}
_BATCH = 2048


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
    """Returns the photos of a split that neither `model` nor `also` learned from, even as a copy.

    `group_by` is as in training: None for the suggested column, and empty for none.
    """
    notes, learned = [], learned_photos(dataset, model, store, group_by)
    unsplit = split != ALL and needs_splitting(dataset) and not _split_rows(dataset, split or "test").size
    if unsplit and any(seen := learned.splits(dataset.paths)):
        unseen = np.where(np.isin(dataset.splits, ["", "train"]), "test", dataset.splits)
        dataset = replace(dataset, splits=np.where(seen != "", seen, unseen).tolist())
        note = _("The photos are split as they were for training “{name}”.")
        notes.append(note.format(name=model.card.name))
        if "test" not in dataset.splits and "val" not in dataset.splits and split != "train":
            raise _nothing_new_error(dataset)
    present = [name for name in SPLIT_CHOICES if _split_rows(dataset, name).size]
    if split in (None, "test") and not present:
        split = ALL
        notes.append(_("The dataset has no splits, so every photo is scored."))
    split = split or present[0]
    if split not in (*present, ALL):
        raise DatasetError(f"“{dataset.name}” has no {split} split; choose {' or '.join([*present, ALL])}.")

    chosen = dataset if split == ALL else dataset.take(_split_rows(dataset, split))
    seen = learned.splits(chosen.paths)
    known = np.isin(seen, _LEFT_OUT[split])
    if also:
        seen_by_other = learned_photos(dataset, also, store, group_by).splits(chosen.paths)
        known |= np.isin(seen_by_other, _LEFT_OUT[split])
    if len(chosen) and known.all():
        raise _nothing_new_error(dataset)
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


def _nothing_new_error(dataset: Dataset) -> DatasetError:
    return DatasetError(
        _(
            "The model may have learned from every one of these photos of “{name}”; "
            "score it on others, or on these with --split train.",
            name=dataset.name,
        )
    )


def _split_rows(dataset: Dataset, split: str) -> np.ndarray:
    return dataset.rows_in(*SPLIT_CHOICES[split])


@dataclass(frozen=True, eq=False)
class Answers:
    """What a model says about a dataset. Every array has one row for each of `dataset`'s."""

    dataset: Dataset  # The photos that could be read.
    model: Model
    vectors: np.ndarray
    predictions: Predictions
    points: np.ndarray  # (n, 8, 2) in pixels; NaN for a photo with no labelled landmarks.
    failed: tuple[tuple[Path, str], ...]  # The other photos, each with the reason.

    def report(self, accepted: Accepted | None = None) -> ClassReport:
        """Returns the tags under the dataset's labels."""
        return _report(self.dataset, self.model, self.predictions, accepted)


def _report(dataset: Dataset, model: Model, tags: Predictions, accepted: Accepted | None) -> ClassReport:
    # A user's model gives the vocabulary's labels after its own, but only its own are its work.
    schema = model.card.labels
    categories, attributes = slice(len(schema.categories)), slice(len(schema.attributes))
    scores = tags.categories[:, categories], tags.attributes[:, attributes], tags.present[:, attributes]
    return (report_by_vocabulary if model.card.vocabulary else report_by_name)(
        dataset, Scores(schema, *scores), accepted
    )


def shares_labels(dataset: Dataset, model: Model) -> bool:
    """Returns whether the model can answer with any of the dataset's labels. It opens no photo."""
    blank = model.predict(np.zeros((1, model.card.layout.size), np.float32))
    report = _report(dataset.take([0]), model, blank, None)
    answers = np.hstack([report.categories[:, : len(dataset.schema.categories)], report.attributes])
    return not np.isneginf(answers).all()


def collect_answers(
    dataset: Dataset, model: Model, store: FeatureStore, progress: Progress = no_progress, boxes: bool = False
) -> Answers:
    """Runs the model on every row of the dataset.

    Where a photo has several boxes, each is a piece. With `boxes`, a photo's only box is cut out.
    """
    features = AnnotationFeatures(dataset, model, store) if dataset.has_several_boxes else None
    if features:
        table = features.collect(progress)
    else:
        table = store.collect(model, dataset.paths, dataset.boxes if boxes else None, progress)
    # By row: the place among its photo's pieces of the one that the box marks, and its kind.
    found = {
        piece.row: (place, piece.kind)
        for pieces in (features.pieces.values() if features else ())
        for place, piece in enumerate(pieces)
    }

    def analysis(row: int) -> Analysis:
        if row in found:  # Settling the pieces' kinds may drop one, and move the others' places.
            width, height = table.sizes[row].tolist()
            pieces = model.analyze_features(table.features(row), width, height, keep_kinds=True).pieces
            return pieces[found[row][0]].analysis
        return features.boxed_analysis(row) if features and dataset.box(row) else table.analysis(row)

    failed = tuple((dataset.paths[row], error) for row, error in sorted(table.errors.items()))
    rows = np.flatnonzero(table.ready)
    if not len(rows):
        cause = f"{failed[0][0]}: {failed[0][1]}" if failed else _("choose a split that has some.")
        raise DatasetError(_("There is no readable photo to score; {cause}", cause=cause))
    points = np.full_like(dataset.landmarks, np.nan)
    for row in np.flatnonzero(table.ready & np.isfinite(dataset.landmarks).any(axis=(1, 2))).tolist():
        points[row] = [(landmark.x, landmark.y) for landmark in analysis(row).landmarks]
    vectors, kinds = table.vectors[rows], [found[row][1] if row in found else None for row in rows.tolist()]
    return Answers(dataset.take(rows), model, vectors, _predict(model, vectors, kinds), points[rows], failed)


def _predict(model: Model, vectors: np.ndarray, kinds: list[str | None]) -> Predictions:
    batches = list(map(model.predict, chunks(vectors, _BATCH), chunks(kinds, _BATCH)))
    columns = ([getattr(batch, field.name) for batch in batches] for field in fields(Predictions))
    return Predictions(*map(np.concatenate, columns))
