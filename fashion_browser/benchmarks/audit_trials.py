"""How many planted errors the audit ranks first, beside a baseline."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from typing import get_args

import numpy as np

from fashion_browser.benchmarks import audit_noise as noise
from fashion_browser.benchmarks.figure import Figure, amount
from fashion_browser.curation.annotation_features import SAME_PIECE, has_several_boxes
from fashion_browser.curation.audit.classifiers import (
    Sample,
    choice_targets,
    folds,
    given_choices,
    label_hints,
)
from fashion_browser.curation.audit.findings import CATEGORY_TARGET
from fashion_browser.curation.audit.label_check import fold_count, guess_choices, rank_choices
from fashion_browser.curation.audit.landmark_check import PredictedLandmarks, rank_landmarks
from fashion_browser.curation.audit.reasons import explain_all
from fashion_browser.curation.audit.run import AuditRun, audit_dataset
from fashion_browser.datasets.dataset import UNKNOWN, Dataset
from fashion_browser.garments import Box, Visibility
from fashion_browser.inference.model import Model
from fashion_browser.library.features.store import FeatureStore
from fashion_browser.progress import Progress

FEWEST_PHOTOS = 40
_CELLS, _SUSPECTS = 40, 60

Step = Callable[[str], AbstractContextManager[Progress]]


class Trials:
    """Each figure is the share of planted errors among the first N suspects, where N were planted."""

    def __init__(
        self, dataset: Dataset, model: Model, store: FeatureStore, step: Step, seeds: Sequence[int]
    ) -> None:
        self._dataset, self._model, self._step, self._seeds = dataset, model, step, seeds
        self._store, self._table = store, AuditRun(dataset, model, store).features.table
        self._copies = [group.ids for group in store.duplicates(dataset.paths)]
        self._sample = self._sample_of(dataset)

    def categories(self) -> Iterator[Figure]:
        dataset, (usual, *others) = self._dataset, get_args(noise.Swap)
        yield replace(self._categories(dataset, self._sample, usual), target=("≥", 78))
        yield from (self._categories(dataset, self._sample, swap) for swap in others)
        if has_several_boxes(dataset) or np.isnan(dataset.boxes).all():
            return
        bare = Dataset.unlabelled(dataset.name, replace(dataset.schema, groups=()), dataset.paths)
        bare = replace(bare, categories=dataset.categories, items=dataset.items)
        yield self._categories(bare, self._sample_of(bare), usual, ", with no boxes or attributes")

    def attributes(self) -> Iterator[Figure]:
        def trial(random: np.random.Generator) -> tuple[float, float]:
            spoilt, planted = noise.swap_attributes(self._dataset, random)
            ours, theirs = np.stack(
                [self._suspicions(spoilt, self._sample, group) for group in groups], axis=2
            )
            return _precision(ours, planted[:, groups]), _precision(theirs, planted[:, groups])

        groups = [
            index
            for index, group in enumerate(self._dataset.schema.groups)
            if group.exclusive and len(set(given_choices(self._dataset, index).tolist()) - {UNKNOWN}) > 1
        ]
        if groups:
            yield self._figure("attributes swapped for another photo's", "cleanlab", trial)

    def cells(self) -> Iterator[Figure]:
        """A few errors among many columns, sought in the one queue of suspects."""

        def trial(groups: list[int], random: np.random.Generator) -> tuple[float, float]:
            spoilt, planted = noise.spoil_cells(self._dataset, _CELLS, random, groups)
            audit = audit_dataset(spoilt, self._model, self._table)
            first = {(found.row, found.name) for found in explain_all(audit, audit.suspects[:_SUSPECTS])}
            return len(planted & first) / len(planted), np.nan

        every, single = list(range(len(self._dataset.schema.groups))), choice_targets(self._dataset)[1:]
        measure = f"{_CELLS} wrong cells in {{}}, among the first {_SUSPECTS} suspects"
        if single and single != every:
            yield self._figure(measure.format("the columns of one value"), "", partial(trial, single))
            yield self._figure(measure.format("any column"), "", partial(trial, every))

    def boxes(self) -> Iterator[Figure]:
        """Outside the train split, whose pieces the model may have learned."""
        rows = np.flatnonzero(np.array(self._dataset.splits) != "train")
        dataset, sizes = self._dataset.take(rows), self._table.sizes[rows]

        def trial(fault: noise.BoxFault, random: np.random.Generator) -> tuple[float, float]:
            spoilt, planted = noise.spoil_boxes(dataset, fault, sizes, random)
            run = AuditRun(spoilt, self._model, self._store)
            run.analyse()
            audit = run.audit()
            first = [found for found in explain_all(audit, audit.suspects) if found.name == fault][
                : len(planted)
            ]
            hits = (
                any(f.path == dataset.photos[photo] and f.box and f.box.iou(box) >= SAME_PIECE for f in first)
                for photo, box in planted
            )
            return sum(hits) / len(planted), np.nan

        if self._model.has_pieces and has_several_boxes(dataset) and len(dataset.photos) >= FEWEST_PHOTOS:
            for fault in get_args(noise.BoxFault):
                yield self._figure(f"{fault} boxes, outside the train split", "", partial(trial, fault))

    def landmarks(self) -> Iterator[Figure]:
        """Apart for the train split, whose landmarks the model's head may have learned."""
        learned = np.array(self._dataset.splits) == "train"
        placed = (self._dataset.visibility == Visibility.VISIBLE).any(axis=1)
        for name, among in (("outside the train split", ~learned), ("in the train split", learned)):
            if len(rows := np.flatnonzero(among & placed)) >= FEWEST_PHOTOS:
                yield self._landmarks(rows, f"a landmark displaced, {name}", mirrored=False)
                yield self._landmarks(rows, f"left and right swapped, {name}", mirrored=True)

    def _sample_of(self, dataset: Dataset) -> Sample:
        return Sample.of(dataset, self._model, self._table, np.arange(len(dataset)), self._copies)

    def _categories(self, dataset: Dataset, sample: Sample, swap: noise.Swap, remark: str = "") -> Figure:
        def trial(random: np.random.Generator) -> tuple[float, float]:
            spoilt, planted = noise.swap_categories(dataset, swap, sample.inputs, random)
            ours, theirs = self._suspicions(spoilt, sample, CATEGORY_TARGET)
            return _precision(ours, planted), _precision(theirs, planted)

        return self._figure(f"categories swapped for {swap}{remark}", "cleanlab", trial)

    def _landmarks(self, rows: np.ndarray, measure: str, *, mirrored: bool) -> Figure:
        dataset, sizes, features = self._dataset.take(rows), self._table.sizes[rows], self._table.features

        def trial(random: np.random.Generator) -> tuple[float, float]:
            if mirrored:
                spoilt, planted = noise.mirror_landmarks(dataset, random)
            else:
                spoilt, planted = noise.displace_landmarks(dataset, sizes, random)
            seen = PredictedLandmarks.read(
                spoilt, sizes, np.arange(len(rows)), lambda row: (features(rows[row]), Box(0, 0, 1, 1))
            )
            ours = _by_row(rank_landmarks(spoilt, sizes, seen), len(rows))
            distance = np.nanmax(np.linalg.norm(spoilt.landmarks - seen.points, axis=2), axis=1)
            return _precision(ours, planted), _precision(distance / sizes.max(axis=1), planted)

        return self._figure(measure, "plain distance", trial)

    def _figure(
        self, measure: str, rival: str, trial: Callable[[np.random.Generator], tuple[float, float]]
    ) -> Figure:
        with self._step(measure.capitalize()):
            ours, theirs = 100 * np.array([trial(np.random.default_rng(seed)) for seed in self._seeds]).T
        details, baseline = dict[str, object](by_seed=ours.round(1).tolist()), ""
        if rival:
            details["baseline_by_seed"] = theirs.round(1).tolist()
            baseline = f"{rival}: {amount(theirs.mean(), '%')}"
        return Figure(measure, float(ours.mean()), "%", baseline=baseline, details=details)

    def _suspicions(self, spoilt: Dataset, sample: Sample, target: int) -> np.ndarray:
        """(2, photos): the audit's scores for one kind of label, and cleanlab's."""
        guesses = guess_choices(spoilt, self._model, sample, target, lambda: None)
        ranking = rank_choices(spoilt, guesses, target)
        ours = _by_row(ranking[~ranking["blank"]], len(spoilt))
        return np.stack([ours, -_cleanlab_quality(spoilt, sample, target)])


def _cleanlab_quality(spoilt: Dataset, sample: Sample, target: int) -> np.ndarray:
    """Its default ranking, on a plain logistic regression over the audit's own inputs and folds."""
    from cleanlab.rank import get_label_quality_scores
    from sklearn.dummy import DummyClassifier
    from sklearn.linear_model import LogisticRegression

    vectors = np.hstack(
        [
            sample.inputs,
            label_hints(
                spoilt,
                sample.rows,
                None if target == CATEGORY_TARGET else spoilt.schema.group_columns[target],
            ),
        ]
    )
    labels = given_choices(spoilt, target)
    known, chances = labels != UNKNOWN, np.zeros((len(labels), max(labels.max() + 1, 2)))
    for teaching, held_out in folds(sample.families, known, fold_count(target)):
        learner = LogisticRegression(max_iter=1000) if np.ptp(labels[teaching]) else DummyClassifier()
        learner.fit(vectors[teaching], labels[teaching])
        chances[np.ix_(held_out, learner.classes_)] = learner.predict_proba(vectors[held_out])
    quality = np.full(len(labels), np.inf)
    quality[known] = get_label_quality_scores(labels[known], chances[known])
    return quality


def _by_row(entries: np.ndarray, count: int) -> np.ndarray:
    scores = np.zeros(count)
    np.maximum.at(scores, entries["row"], entries["score"])
    return scores


def _precision(suspicions: np.ndarray, planted: np.ndarray) -> float:
    first = np.argsort(-suspicions.ravel(), kind="stable")[: planted.sum()]
    return float(planted.ravel()[first].sum() / max(len(first), 1))
