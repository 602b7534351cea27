"""How many planted errors the audit ranks first, beside cleanlab, and how long it takes."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from fashion_browser.benchmarks.audit_trials import FEWEST_PHOTOS, Step, Trials
from fashion_browser.benchmarks.bench import Bench
from fashion_browser.benchmarks.figure import Figure, amount
from fashion_browser.curation.audit.reasons import explain_all
from fashion_browser.curation.audit.run import AuditRun, audit_dataset
from fashion_browser.datasets.dataset import UNKNOWN, Dataset
from fashion_browser.datasets.load import load_dataset
from fashion_browser.errors import DatasetError, FashionBrowserError
from fashion_browser.inference.model import Model
from fashion_browser.library.features.store import FeatureStore, FeatureTable

SEEDS = (0, 1, 2)
_TIMES = 10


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
    dataset = dataset.take(np.flatnonzero(run.features.table.ready))
    if len(dataset) < FEWEST_PHOTOS or len(set(dataset.categories.tolist()) - {UNKNOWN}) < 2:
        raise DatasetError(f"Give a dataset with at least {FEWEST_PHOTOS} photos in two or more categories.")
    with step("Timing the audit"):
        times = list(_times(dataset, model, store))
    yield from times
    trials = Trials(dataset, model, store, step, seeds)
    yield from trials.categories()
    yield from trials.attributes()
    yield from trials.cells()
    yield from trials.boxes()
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
        table.vectors[row] = real.vectors[origin] + (real.vectors[plus] - real.vectors[minus]) / 4
    table.content_hashes[:], table.sizes[:], table.ready[:] = (
        real.content_hashes[rows],
        real.sizes[rows],
        True,
    )
    return table
