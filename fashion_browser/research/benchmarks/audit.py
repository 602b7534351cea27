"""Plants errors in a dataset, and measures how many the audit ranks first, beside cleanlab."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from itertools import chain
from typing import Literal, get_args

import numpy as np
from numpy.random import Generator

from fashion_browser.arrays import unit
from fashion_browser.curation.annotation_features import SAME_PIECE
from fashion_browser.curation.audit import classifiers
from fashion_browser.curation.audit.classifiers import AuditInputs, given_choices
from fashion_browser.curation.audit.findings import CATEGORY_TARGET
from fashion_browser.curation.audit.label_check import fold_count, guess_choices, rank_choices
from fashion_browser.curation.audit.landmark_check import PredictedLandmarks, rank_landmarks
from fashion_browser.curation.audit.reasons import explain_all
from fashion_browser.curation.audit.run import AuditRun, audit_dataset
from fashion_browser.datasets.dataset import UNKNOWN, Dataset, add_annotations, remove_annotations
from fashion_browser.errors import DatasetError, FashionBrowserError
from fashion_browser.garments import MIRRORED_LANDMARKS, WHOLE_BOX, Box, Visibility
from fashion_browser.inference.model import Model
from fashion_browser.library.features.store import FeatureStore, FeatureTable
from fashion_browser.research.benchmarks.bench import Bench, Measurement, amount, wall_seconds

_SHARE = 0.1
_DISPLACEMENT = (0.15, 0.4)  # In units of the box's mean side.
_SLACK = (0.2, 0.5)  # On each side of a loose box, in units of its width or height,
_JITTER = 0.06  # and of a doubled one.
_FEWEST_FOR_A_MEAN = 10

Swap = Literal["another photo's", "a random class", "a look-alike class"]
BoxFault = Literal["missing", "empty", "loose", "doubled"]


def swap_categories(
    dataset: Dataset, swap: Swap, looks: np.ndarray, random: Generator
) -> tuple[Dataset, np.ndarray]:
    """Changes a tenth of the categories. Returns the spoilt dataset, and a mask of the changed rows."""
    labels = dataset.categories
    counts = np.bincount(labels[labels != UNKNOWN])
    if swap == "a look-alike class":
        chances = _look_alikes(labels, counts, looks)
    else:
        chances = np.tile(counts if swap == "another photo's" else counts > 0, (len(counts), 1))
    spoilt = _swapped(labels, chances, random)
    return replace(dataset, categories=spoilt), spoilt != labels


def _swap_attributes(dataset: Dataset, groups: list[int], random: Generator) -> tuple[Dataset, np.ndarray]:
    """Swaps values of these one-of-N groups for another photo's. The returned mask is (photos, groups)."""
    attributes, changed = dataset.attributes.copy(), []
    for index in groups:
        labels, columns = given_choices(dataset, index), dataset.schema.group_columns[index]
        counts = np.bincount(labels[labels != UNKNOWN], minlength=columns.stop - columns.start)
        spoilt = _swapped(labels, np.tile(counts, (len(counts), 1)), random)
        changed.append(rows := spoilt != labels)
        attributes[rows, columns] = np.eye(len(counts))[spoilt[rows]]
    return replace(dataset, attributes=attributes), np.column_stack(changed)


def spoil_cells(
    dataset: Dataset, count: int, random: Generator, groups: Sequence[int]
) -> tuple[Dataset, set[tuple[int, str]]]:
    """Gives filled cells of the category or of `groups` another of their column's values, as in a sheet.

    It also returns each cell's row and group, or "category". A group of two tags is two yes-or-no columns.
    """
    schema, categories, attributes = dataset.schema, dataset.categories.copy(), dataset.attributes.copy()
    columns: list[tuple[str, slice | None]] = [("category", None)]
    for index in groups:
        group, span = schema.groups[index], schema.group_columns[index]
        if not group.exclusive and len(group.values) <= 2:
            columns += [(group.name, slice(column, column + 1)) for column in range(span.start, span.stop)]
        else:
            columns.append((group.name, span))
    filled = np.column_stack(
        [categories != UNKNOWN, *((attributes[:, span] != UNKNOWN).any(axis=1) for _, span in columns[1:])]
    )
    planted = set()
    for row, column in random.permutation(np.argwhere(filled))[:count].tolist():
        name, cells = columns[column]
        if cells is None:
            categories[row] = random.choice(np.setdiff1d(dataset.categories, (UNKNOWN, categories[row])))
        elif cells.stop - cells.start == 1:
            attributes[row, cells] = 1 - attributes[row, cells]
        else:
            other = random.choice(np.flatnonzero(attributes[row, cells] != 1))
            attributes[row, cells] = np.eye(cells.stop - cells.start)[other]
        planted.add((row, name))
    return replace(dataset, categories=categories, attributes=attributes), planted


def displace_landmarks(dataset: Dataset, sizes: np.ndarray, random: Generator) -> tuple[Dataset, np.ndarray]:
    """Moves one visible landmark in a tenth of the photos, in any direction but off the photo."""
    visible, points = dataset.visibility == Visibility.VISIBLE, dataset.landmarks.copy()
    changed = _a_tenth_of(visible.any(axis=1), random)
    for row in np.flatnonzero(changed).tolist():
        box = dataset.box(row)
        side = np.sqrt(box.width * box.height if box else sizes[row].prod())
        landmark, angle = random.choice(np.flatnonzero(visible[row])), random.uniform(0, 2 * np.pi)
        step = side * random.uniform(*_DISPLACEMENT) * np.array([np.cos(angle), np.sin(angle)])
        moved = points[row, landmark] + step
        points[row, landmark] += np.where((moved < 0) | (moved > sizes[row]), -step, step)
    return replace(dataset, landmarks=points), changed


def _mirror_landmarks(dataset: Dataset, random: Generator) -> tuple[Dataset, np.ndarray]:
    """Swaps left and right in a tenth of the photos."""
    changed = _a_tenth_of((dataset.visibility == Visibility.VISIBLE).any(axis=1), random)
    points, visibility = dataset.landmarks.copy(), dataset.visibility.copy()
    for labels in (points, visibility):
        labels[changed] = labels[changed][:, MIRRORED_LANDMARKS]
    return replace(dataset, landmarks=points, visibility=visibility), changed


def spoil_boxes(
    dataset: Dataset, fault: BoxFault, sizes: np.ndarray, random: Generator
) -> tuple[Dataset, list[tuple[int, Box]]]:
    """Spoils one box in ten. It also returns each fault's photo, and the box where it is or was."""
    rows = np.flatnonzero(_a_tenth_of(dataset.has_box, random))
    boxes, limits = dataset.boxes[rows], np.tile(sizes[rows], 2)
    sides = np.tile(boxes[:, 2:] - boxes[:, :2], 2)
    if fault == "missing":
        spoilt = remove_annotations(dataset, rows)
    elif fault == "loose":
        spoilt = replace(dataset, boxes=dataset.boxes.copy())
        slack = sides * random.uniform(*_SLACK, sides.shape) * (-1, -1, 1, 1)
        boxes = spoilt.boxes[rows] = (boxes + slack).clip(0, limits)
    else:
        if fault == "doubled":
            boxes = (boxes + sides * random.uniform(-_JITTER, _JITTER, sides.shape)).clip(0, limits)
        else:
            boxes = np.array([_on_nothing(dataset, row, sizes[row], random) for row in rows.tolist()])
        spoilt = add_annotations(dataset, rows)
        spoilt.boxes[len(dataset) :], spoilt.categories[len(dataset) :] = boxes, dataset.categories[rows]
    return spoilt, [(dataset.photo_of[row], Box(*box)) for row, box in zip(rows, boxes.tolist(), strict=True)]


def _on_nothing(dataset: Dataset, row: int, size: np.ndarray, random: Generator) -> Box:
    """Returns the row's box, moved to the emptiest of twenty places."""
    sides = dataset.boxes[row, 2:] - dataset.boxes[row, :2]
    taken = list(filter(None, map(dataset.box, dataset.photo_rows[dataset.photo_of[row]])))
    places = [Box(*corner, *(corner + sides)) for corner in random.random((20, 2)) * (size - sides)]
    return min(places, key=lambda place: sum(place.intersection(box).area for box in taken))


def _swapped(labels: np.ndarray, chances: np.ndarray, random: Generator) -> np.ndarray:
    """Changes a tenth of the labels, by `chances[old, new]`."""
    chances, spoilt = chances * (1 - np.eye(len(chances))), labels.copy()
    for row in np.flatnonzero(_a_tenth_of(labels != UNKNOWN, random)):
        spoilt[row] = random.choice(len(chances), p=chances[labels[row]] / chances[labels[row]].sum())
    return spoilt


def _look_alikes(labels: np.ndarray, counts: np.ndarray, looks: np.ndarray) -> np.ndarray:
    """Returns, for each class, a one-hot row of the other class with the most similar mean vector."""
    means = unit(np.array([looks[labels == index].sum(axis=0) for index in range(len(counts))]))
    likeness = means @ means.T - 2 * (counts < _FEWEST_FOR_A_MEAN) - 4 * (counts == 0)
    likeness = likeness - 8 * np.eye(len(counts))
    return np.eye(len(counts))[likeness.argmax(axis=1)]


def _a_tenth_of(eligible: np.ndarray, random: Generator) -> np.ndarray:
    rows = np.flatnonzero(eligible)
    return np.isin(np.arange(len(eligible)), random.choice(rows, round(_SHARE * len(rows)), replace=False))


SEEDS = (0, 1, 2)
_FEWEST_PHOTOS = 40
_TIMES = 10  # The larger dataset that is timed has so many copies of each row.
_CELLS, _SUSPECTS = 40, 60
_BOX_PHOTOS, _BOX_SWAPS, _BOX_SUSPECTS = 350, 30, 40


# A trial plants errors, and returns the share that the audit finds, and then perhaps the baseline's.
_Trial = Callable[[Generator], list[float]]


class _Trials:
    """Measures the share of planted errors among the first N suspects, where N were planted."""

    def __init__(self, bench: Bench, dataset: Dataset, store: FeatureStore) -> None:
        self._dataset, self._model, self._step, self._store = dataset, bench.model, bench.step, store
        features = AuditRun(dataset, bench.model, store).features
        self._table, pieces = features.table, features.pieces
        rows, copies = np.arange(len(dataset)), [group.ids for group in store.duplicates(dataset.paths)]
        self._inputs_of = partial(
            AuditInputs.of, model=self._model, table=self._table, copies=copies, rows=rows, pieces=pieces
        )
        self._inputs = self._inputs_of(dataset)

    def categories(self) -> Iterator[Measurement]:
        def trial(dataset: Dataset, inputs: AuditInputs, swap: Swap, random: Generator) -> list[float]:
            spoilt, planted = swap_categories(dataset, swap, inputs.inputs, random)
            return _precisions(self._suspicions(spoilt, inputs, CATEGORY_TARGET), planted)

        dataset, swaps = self._dataset, get_args(Swap)
        for swap in swaps:
            measure = f"categories swapped for {swap}"
            yield self._figure(measure, partial(trial, dataset, self._inputs, swap), "cleanlab")
        if dataset.has_box.any() and not dataset.has_several_boxes:
            bare = Dataset.unlabelled(dataset.name, replace(dataset.schema, groups=()), dataset.paths)
            bare = replace(bare, categories=dataset.categories, items=dataset.items)
            measure = f"categories swapped for {swaps[0]}, with no boxes or attributes"
            yield self._figure(measure, partial(trial, bare, self._inputs_of(bare), swaps[0]), "cleanlab")

    def attributes(self) -> Iterator[Measurement]:
        groups = [
            index
            for index, group in enumerate(self._dataset.schema.groups)
            if group.exclusive and len(set(given_choices(self._dataset, index).tolist()) - {UNKNOWN}) > 1
        ]

        def trial(random: Generator) -> list[float]:
            spoilt, planted = _swap_attributes(self._dataset, groups, random)
            by_group = [self._suspicions(spoilt, self._inputs, group) for group in groups]
            return _precisions(np.stack(by_group, axis=2), planted)

        if groups:
            yield self._figure("attributes swapped for another photo's", trial, "cleanlab")

    def cells(self) -> Iterator[Measurement]:
        """Plants a few errors among many columns, and seeks them in the one queue of suspects."""

        def trial(groups: list[int], random: Generator) -> list[float]:
            spoilt, planted = spoil_cells(self._dataset, _CELLS, random, groups)
            audit = audit_dataset(spoilt, self._model, self._table)
            first = {(found.row, found.name) for found in explain_all(audit, audit.suspects[:_SUSPECTS])}
            return [len(planted & first) / len(planted)]

        every = list(range(len(self._dataset.schema.groups)))
        single = classifiers.choice_targets(self._dataset)[1:]
        if single and single != every:
            for columns, groups in (("the columns of one value", single), ("any column", every)):
                measure = f"{_CELLS} wrong cells in {columns}, among the first {_SUSPECTS} suspects"
                yield self._figure(measure, partial(trial, groups))

    def boxes(self) -> Iterator[Measurement]:
        """Plants faulty boxes outside the train split, whose pieces the model may have learned."""
        rows = np.flatnonzero(np.array(self._dataset.splits) != "train")
        dataset, sizes = self._dataset.take(rows), self._table.sizes[rows]

        def trial(fault: BoxFault, random: Generator) -> list[float]:
            spoilt, planted = spoil_boxes(dataset, fault, sizes, random)
            run = AuditRun(spoilt, self._model, self._store)
            run.features.collect()
            audit = run.audit()
            of_kind = [found for found in explain_all(audit, audit.suspects) if found.name == fault]
            first = [(found.path, found.box) for found in of_kind[: len(planted)] if found.box]
            hits = (
                any(path == dataset.photos[photo] and found.iou(box) >= SAME_PIECE for path, found in first)
                for photo, box in planted
            )
            return [sum(hits) / len(planted)]

        if self._model.finds_pieces and dataset.has_several_boxes and len(dataset.photos) >= _FEWEST_PHOTOS:
            for fault in get_args(BoxFault):
                yield self._figure(f"{fault} boxes, outside the train split", partial(trial, fault))

    def box_classes(self) -> Iterator[Measurement]:
        """Swaps a few boxes' classes, and seeks them in the one queue, among the dataset's own faults.

        The photos are the test split's, and then the train split's. The audit was tuned on val.
        """
        if not self._dataset.has_several_boxes:
            return
        splits, photo_of = np.array(self._dataset.splits), self._dataset.photo_of
        test, train = (np.unique(photo_of[np.isin(splits, names)]) for names in (["test"], ["train", ""]))
        dataset = self._dataset.take(np.flatnonzero(np.isin(photo_of, [*test, *train][:_BOX_PHOTOS])))
        features = AuditRun(dataset, self._model, self._store).features

        def trial(random: Generator) -> list[float]:
            spoilt, planted = spoil_cells(dataset, _BOX_SWAPS, random, [])
            audit = audit_dataset(spoilt, self._model, features.table, pieces=features.pieces)
            first = {(found.row, found.name) for found in explain_all(audit, audit.suspects[:_BOX_SUSPECTS])}
            return [len(planted & first) / len(planted)]

        if len(dataset.photos) >= _FEWEST_PHOTOS:
            measure = f"{_BOX_SWAPS} wrong classes in {len(dataset.photos)} photos' boxes"
            yield self._figure(f"{measure}, among the first {_BOX_SUSPECTS} suspects", trial)

    def landmarks(self) -> Iterator[Measurement]:
        """Plants landmark errors, apart for the train split, which the model may have learned."""

        def trial(rows: np.ndarray, mirrored: bool, random: Generator) -> list[float]:
            dataset, sizes, features = self._dataset.take(rows), self._table.sizes[rows], self._table.features
            if mirrored:
                spoilt, planted = _mirror_landmarks(dataset, random)
            else:
                spoilt, planted = displace_landmarks(dataset, sizes, random)
            predicted = PredictedLandmarks.read(
                spoilt, sizes, np.arange(len(rows)), lambda row: (features(rows[row]), WHOLE_BOX)
            )
            ours = _by_row(rank_landmarks(spoilt, sizes, predicted), len(rows))
            distance = np.nanmax(np.linalg.norm(spoilt.landmarks - predicted.points, axis=2), axis=1)
            return _precisions([ours, distance / sizes.max(axis=1)], planted)

        learned = np.array(self._dataset.splits) == "train"
        placed = (self._dataset.visibility == Visibility.VISIBLE).any(axis=1)
        for where, among in (("outside the train split", ~learned), ("in the train split", learned)):
            if len(rows := np.flatnonzero(among & placed)) >= _FEWEST_PHOTOS:
                for fault, mirrored in (("a landmark displaced", False), ("left and right swapped", True)):
                    yield self._figure(f"{fault}, {where}", partial(trial, rows, mirrored), "plain distance")

    def _figure(self, measure: str, trial: _Trial, baseline: str = "") -> Measurement:
        with self._step(measure.capitalize()):
            shares = 100 * np.array([trial(np.random.default_rng(seed)) for seed in SEEDS]).T
        details = dict[str, object](by_seed=shares[0].round(1).tolist())
        if baseline:
            details["baseline_by_seed"] = shares[1].round(1).tolist()
            baseline += f": {amount(shares[1].mean(), '%')}"
        return Measurement(measure, float(shares[0].mean()), "%", baseline, details)

    def _suspicions(self, spoilt: Dataset, inputs: AuditInputs, target: int) -> np.ndarray:
        """Returns (2, photos): the audit's scores for one kind of label, and cleanlab's."""
        guesses = guess_choices(spoilt, self._model, inputs, target, lambda: None)
        ranking = rank_choices(spoilt, guesses, target)
        ours = _by_row(ranking[~ranking["blank"]], len(spoilt))
        return np.stack([ours, -_cleanlab_quality(spoilt, inputs, target)])


def _cleanlab_quality(spoilt: Dataset, sample: AuditInputs, target: int) -> np.ndarray:
    """Returns cleanlab's default scores, from logistic regression on the audit's inputs and folds."""
    from cleanlab.rank import get_label_quality_scores
    from sklearn.dummy import DummyClassifier
    from sklearn.linear_model import LogisticRegression

    columns = None if target == CATEGORY_TARGET else spoilt.schema.group_columns[target]
    vectors = np.hstack([sample.inputs, classifiers.label_hints(spoilt, sample.rows, columns)])
    labels = given_choices(spoilt, target)
    known, chances = labels != UNKNOWN, np.zeros((len(labels), max(labels.max() + 1, 2)))
    for teaching, held_out in classifiers.folds(sample.families, known, fold_count(target)):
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


def _precisions(suspicions: Iterable[np.ndarray], planted: np.ndarray) -> list[float]:
    """Returns, for each method's suspicions, the share of its first N that are among the N planted."""
    firsts = (np.argsort(-scores.ravel(), kind="stable")[: planted.sum()] for scores in suspicions)
    return [float(planted.ravel()[first].sum() / max(len(first), 1)) for first in firsts]


def measure_audit(bench: Bench, dataset: Dataset) -> Iterator[Measurement]:
    if not find_spec("cleanlab"):
        raise FashionBrowserError(
            "The audit's baseline needs cleanlab; install it with “pip install cleanlab”."
        )
    with FeatureStore(bench.work / "audit") as store:
        features = AuditRun(dataset, bench.model, store).features
        with bench.step("Analysing the dataset's photos") as progress:
            features.collect(progress)
        dataset = dataset.take(np.flatnonzero(features.table.ready))
        if len(dataset) < _FEWEST_PHOTOS or len(set(dataset.categories.tolist()) - {UNKNOWN}) < 2:
            reason = f"Give a dataset with at least {_FEWEST_PHOTOS} photos in two or more categories."
            raise DatasetError(reason)
        with bench.step("Timing the audit"):
            times = list(_times(dataset, bench.model, store))
        yield from times
        trials = _Trials(bench, dataset, store)
        yield from chain(trials.categories(), trials.attributes(), trials.cells())
        yield from chain(trials.boxes(), trials.box_classes(), trials.landmarks())


def _times(dataset: Dataset, model: Model, store: FeatureStore) -> Iterator[Measurement]:
    start = time.perf_counter()
    audit = AuditRun(dataset, model, store).audit()
    labels = sum(1 for _ in explain_all(audit))
    seconds, details = time.perf_counter() - start, dict[str, object](labels=labels)
    yield Measurement(f"audit of {len(dataset):,} photos, with every reason", seconds, "s", details=details)

    # The names are encoded by now, so that no fixed cost flatters the ratio.
    small = wall_seconds(partial(audit_dataset, dataset, model, audit.table))
    rows = np.tile(np.arange(len(dataset)), _TIMES)
    many = replace(dataset.take(rows), items=[""] * len(rows))
    large = wall_seconds(partial(audit_dataset, many, model, _perturbed(store, model, audit.table, rows)))
    baseline = f"{amount(large, 's')} against {amount(small, 's')}"
    yield Measurement(f"audit of {len(rows):,} photos, against a tenth", large / small, "×", baseline)


def _perturbed(store: FeatureStore, model: Model, real: FeatureTable, rows: np.ndarray) -> FeatureTable:
    """Returns the real photos' vectors, each moved by a quarter of the difference between two others."""
    table, random = FeatureTable(store.rows, model, [None] * len(rows), None), np.random.default_rng(0)
    for row, (origin, plus, minus) in enumerate(zip(rows, *random.choice(rows, (2, len(rows))), strict=True)):
        table.vectors[row] = real.vectors[origin] + (real.vectors[plus] - real.vectors[minus]) / 4
    table.content_hashes[:], table.sizes[:] = real.content_hashes[rows], real.sizes[rows]
    table.ready[:] = True
    return table
