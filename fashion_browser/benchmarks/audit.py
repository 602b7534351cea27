"""How many planted errors the audit ranks first, beside cleanlab, and how long it takes."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import get_args

import numpy as np

from fashion_browser.benchmarks import audit_noise as noise
from fashion_browser.benchmarks.bench import Bench
from fashion_browser.benchmarks.figure import Figure, amount
from fashion_browser.curation import inputs
from fashion_browser.curation.audit import audit_dataset
from fashion_browser.curation.findings import CATEGORY_TARGET, FIELD_TITLES, Kind, fields_of
from fashion_browser.curation.folds import folds, related_photos
from fashion_browser.curation.label_check import given_choices
from fashion_browser.curation.landmark_check import Sightings, rank_landmarks
from fashion_browser.curation.reasons import explain_all
from fashion_browser.curation.run import AuditRun
from fashion_browser.datasets.dataset import UNKNOWN, Dataset
from fashion_browser.datasets.load import load_dataset
from fashion_browser.errors import DatasetError, FashionBrowserError
from fashion_browser.garments import Visibility
from fashion_browser.inference.model import Model
from fashion_browser.library.feature_store import FeatureStore
from fashion_browser.library.feature_table import FeatureTable
from fashion_browser.progress import Progress

SEEDS = (0, 1, 2)
_TIMES = 10
_FEWEST_PHOTOS = 40

Step = Callable[[str], AbstractContextManager[Progress]]


def measure_audit(bench: Bench, source: Path) -> Iterator[Figure]:
    with FeatureStore(bench.work / "audit") as store:
        yield from audit_figures(load_dataset(source), bench.model, store, bench.step)


def audit_figures(
    dataset: Dataset, model: Model, store: FeatureStore, step: Step, seeds: Sequence[int] = SEEDS
) -> Iterator[Figure]:
    if not find_spec("cleanlab"):
        raise FashionBrowserError(
            "The audit's baseline needs cleanlab; install it with “pip install cleanlab”."
        )
    run = AuditRun(dataset, model, store)
    with step("Analysing the dataset's photos") as progress:
        run.analyse(progress)
    dataset = dataset.take(np.flatnonzero(run.table.ready))
    if len(dataset) < _FEWEST_PHOTOS or len(set(dataset.categories.tolist()) - {UNKNOWN}) < 2:
        raise DatasetError(f"Give a dataset with at least {_FEWEST_PHOTOS} photos in two or more categories.")
    with step("Timing the audit"):
        times = list(_times(dataset, model, store))
    yield from times
    trials = _Trials(dataset, model, store, step, seeds)
    yield from trials.categories()
    yield from trials.attributes()
    yield from trials.landmarks()


def _times(dataset: Dataset, model: Model, store: FeatureStore) -> Iterator[Figure]:
    start = time.perf_counter()
    audit = AuditRun(dataset, model, store).audit()
    labels = sum(1 for _ in explain_all(audit))
    seconds, details = time.perf_counter() - start, dict[str, object](labels=labels)
    yield Figure(
        f"audit of {len(dataset):,} photos, with every reason", seconds, "s", ("<", 60), details=details
    )

    # The names are encoded by now, so that no fixed cost flatters the ratio.
    small = _seconds(dataset, model, audit.table)
    rows = np.tile(np.arange(len(dataset)), _TIMES)
    many = replace(dataset.take(rows), items=[""] * len(rows))
    large = _seconds(many, model, _perturbed(store, model, audit.table, rows))
    baseline = f"{amount(large, 's')} against {amount(small, 's')}"
    yield Figure(f"audit of {len(rows):,} photos, against a tenth", large / small, "×", ("≤", 15), baseline)


def _seconds(dataset: Dataset, model: Model, table: FeatureTable) -> float:
    start = time.perf_counter()
    audit_dataset(dataset, model, table)
    return time.perf_counter() - start


def _perturbed(store: FeatureStore, model: Model, real: FeatureTable, rows: np.ndarray) -> FeatureTable:
    """Each row is a real photo's, moved by a quarter of the difference between two others."""
    table, random = FeatureTable(store.rows, model, [None] * len(rows), None), np.random.default_rng(0)
    for row, (origin, plus, minus) in enumerate(zip(rows, *random.choice(rows, (2, len(rows))), strict=True)):
        vector = real.vectors[origin] + (real.vectors[plus] - real.vectors[minus]) / 4
        table.fill(row, real.contents[origin], vector, *real.sizes[origin])
    return table


class _Trials:
    """Each figure is the share of planted errors among the first N suspects, where N were planted."""

    def __init__(
        self, dataset: Dataset, model: Model, store: FeatureStore, step: Step, seeds: Sequence[int]
    ) -> None:
        self._dataset, self._model, self._step, self._seeds = dataset, model, step, seeds
        self._table, self._rows = store.stored(model, dataset.paths), np.arange(len(dataset))
        self._duplicates = store.duplicates(dataset.paths)
        self._families = related_photos(dataset, [group.ids for group in self._duplicates])
        self._looks = inputs.looks(self._table.vectors, self._rows, model.card.layout)

    def categories(self) -> Iterator[Figure]:
        dataset = self._dataset
        bare = Dataset.unlabelled(dataset.name, replace(dataset.schema, groups=()), dataset.paths)
        bare = replace(bare, categories=dataset.categories, items=dataset.items)
        swaps = get_args(noise.Swap)
        yield replace(self._categories(dataset, swaps[0]), target=("≥", 78))
        yield self._categories(bare, swaps[0], ", with no boxes or attributes")
        yield from (self._categories(dataset, swap) for swap in swaps[1:])

    def attributes(self) -> Iterator[Figure]:
        def trial(random: np.random.Generator) -> tuple[float, float]:
            spoilt, planted = noise.swap_attributes(self._dataset, random)
            entries = self._ranking(spoilt, "attribute")
            entries = entries[entries["kind"] == Kind.CHOICE]
            quality = np.full(planted.shape, np.inf)
            for group in groups:
                quality[:, group] = self._cleanlab_quality(spoilt, group)
            theirs = planted.ravel()[np.argsort(quality.ravel(), kind="stable")]
            return _precision(planted[entries["row"], entries["target"]], planted), _precision(
                theirs, planted
            )

        groups = [
            index
            for index, group in enumerate(self._dataset.schema.groups)
            if group.exclusive and len(set(given_choices(self._dataset, index).tolist()) - {UNKNOWN}) > 1
        ]
        if groups:
            yield self._figure("attributes swapped for another photo's", "cleanlab", trial)

    def landmarks(self) -> Iterator[Figure]:
        """Apart for the train split, whose landmarks the model's head may have learned."""
        learned = np.array(self._dataset.splits) == "train"
        placed = (self._dataset.visibility == Visibility.VISIBLE).any(axis=1)
        for name, among in (("outside the train split", ~learned), ("in the train split", learned)):
            if len(rows := np.flatnonzero(among & placed)) >= _FEWEST_PHOTOS:
                yield self._landmarks(rows, f"a landmark displaced, {name}", mirrored=False)
                yield self._landmarks(rows, f"left and right swapped, {name}", mirrored=True)

    def _categories(self, dataset: Dataset, swap: noise.Swap, remark: str = "") -> Figure:
        def trial(random: np.random.Generator) -> tuple[float, float]:
            spoilt, planted = noise.swap_categories(dataset, swap, self._looks, random)
            theirs = np.argsort(self._cleanlab_quality(spoilt, CATEGORY_TARGET), kind="stable")
            ours = self._ranking(spoilt, "category")["row"]
            return _precision(planted[ours], planted), _precision(planted[theirs], planted)

        return self._figure(f"categories swapped for {swap}{remark}", "cleanlab", trial)

    def _landmarks(self, rows: np.ndarray, measure: str, *, mirrored: bool) -> Figure:
        dataset, sizes, features = self._dataset.take(rows), self._table.sizes[rows], self._table.features

        def trial(random: np.random.Generator) -> tuple[float, float]:
            if mirrored:
                spoilt, planted = noise.mirror_landmarks(dataset, random)
            else:
                spoilt, planted = noise.displace_landmarks(dataset, sizes, random)
            seen = Sightings.read(spoilt, sizes, np.arange(len(rows)), lambda row: features(rows[row]))
            entries = rank_landmarks(spoilt, sizes, seen)
            ours = list(dict.fromkeys(entries["row"][np.argsort(-entries["score"], kind="stable")]))
            distance = np.nanmax(np.linalg.norm(spoilt.landmarks - seen.points, axis=2), axis=1) / sizes.max(
                axis=1
            )
            return _precision(planted[ours], planted), _precision(planted[np.argsort(-distance)], planted)

        return self._figure(measure, "plain distance", trial)

    def _figure(
        self, measure: str, rival: str, trial: Callable[[np.random.Generator], tuple[float, float]]
    ) -> Figure:
        with self._step(measure.capitalize()):
            ours, theirs = 100 * np.array([trial(np.random.default_rng(seed)) for seed in self._seeds]).T
        details: dict[str, object] = {
            "by_seed": ours.round(1).tolist(),
            "baseline_by_seed": theirs.round(1).tolist(),
        }
        baseline = f"{rival}: {amount(theirs.mean(), '%')}"
        return Figure(measure, float(ours.mean()), "%", baseline=baseline, details=details)

    def _ranking(self, spoilt: Dataset, field: str) -> np.ndarray:
        entries = audit_dataset(spoilt, self._model, self._table, self._duplicates).entries
        return entries[fields_of(entries) == list(FIELD_TITLES).index(field)]

    def _cleanlab_quality(self, spoilt: Dataset, target: int) -> np.ndarray:
        """Its default ranking, on a plain logistic regression that reads all that the audit's does."""
        from cleanlab.rank import get_label_quality_scores
        from sklearn.dummy import DummyClassifier
        from sklearn.linear_model import LogisticRegression

        hints = (
            inputs.box_hints(spoilt.boxes, self._table.sizes),
            inputs.label_hints(spoilt, self._rows, target),
        )
        vectors, labels = np.hstack([self._looks, *hints]), given_choices(spoilt, target)
        known, chances = labels != UNKNOWN, np.zeros((len(labels), max(labels.max() + 1, 2)))
        for teaching, held_out in folds(self._families, known, 5):
            learner = LogisticRegression(max_iter=1000) if np.ptp(labels[teaching]) else DummyClassifier()
            fitted = learner.fit(vectors[teaching], labels[teaching])
            chances[np.ix_(held_out, fitted.classes_)] = fitted.predict_proba(vectors[held_out])
        quality = np.full(len(labels), np.inf)
        quality[known] = get_label_quality_scores(labels[known], chances[known])
        return quality


def _precision(in_order: np.ndarray, planted: np.ndarray) -> float:
    return float(in_order[: planted.sum()].sum() / max(planted.sum(), 1))
