"""Scores the baselines and the model in use on the same photos, with intervals from resampling."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from fashion_browser.datasets import metrics
from fashion_browser.datasets.dataset import ARRAYS, Dataset, load_snapshot
from fashion_browser.datasets.report import TOP_KS
from fashion_browser.errors import DatasetError
from fashion_browser.evaluation.answers import Answers, collect_answers
from fashion_browser.evaluation.retrieval import RANKS, KMeansSearch, Queries, nearest
from fashion_browser.inference.learned import LearnedPhotos
from fashion_browser.inference.model import Model
from fashion_browser.inference.spaces import LOOK
from fashion_browser.jobs.job import TrainingJob, backbone_title
from fashion_browser.library.features.store import FeatureStore
from fashion_browser.progress import Progress
from fashion_browser.research.markdown import markdown_table
from fashion_browser.research.studies.baseline_answers import BaselineAnswers, baselines_of, searched_rows

_RESAMPLINGS = 1000

# By a figure's name: its value, and then its value in each resampling.
Figures = dict[str, np.ndarray]


def resamplings(units: np.ndarray) -> np.ndarray:
    """Returns how often each row is drawn: once, then in each resampling. Rows of one unit go together."""
    numbers = np.unique(units, return_inverse=True)[1]
    count = numbers.max() + 1
    drawn = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), _RESAMPLINGS)
    return np.vstack([np.ones(count), drawn]).astype(np.float32)[:, numbers]


def tag_figures(test: Dataset, scores: np.ndarray, points: np.ndarray) -> Figures:
    """Returns Table 3's figures, from scores of categories and then attributes, and points in pixels."""
    weights, schema = resamplings(test.photo_of), test.schema
    categories, attributes = np.hsplit(scores, [len(schema.categories)])
    figures = {
        f"{name} top-{k}": _share(metrics.among_best(values[rows], truth, k), weights[:, rows])
        for name, rows, truth, values in metrics.choices(test, categories, attributes)
        for k in TOP_KS
        if k < values.shape[1]
    }
    if firsts := [figures[name] for group in schema.groups if (name := f"{group.name} top-1") in figures]:
        figures["attributes top-1"] = np.mean(firsts, axis=0)
    errors = metrics.landmark_errors(test, points)
    rows, landmarks = np.nonzero(~np.isnan(errors))
    if len(rows):
        drawn = (np.repeat(errors[rows, landmarks], counts[rows].astype(int)) for counts in weights)
        figures["landmark NE, median"] = np.array(
            [np.median(draw) if len(draw) else np.nan for draw in drawn]
        )
    return figures


def search_figures(matches: np.ndarray, items: np.ndarray, odd: np.ndarray) -> Figures:
    """Returns Table 4's figures. `matches` says for each query and rank whether the result is right."""
    weights = resamplings(items)
    figures = {f"R@{k}": _share(matches[:, :k].max(axis=1), weights) for k in RANKS}
    if odd.any():
        figures["R@1, odd items"] = _share(matches[odd, 0], weights[:, odd])
    return figures


def _share(right: np.ndarray, weights: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore"):  # A resampling may draw none of a rare label's photos.
        return weights @ right / weights.sum(axis=1)


_METHODS = {
    "fashionnet": "FashionNet",
    "localized-triplet": "Localized Triplet",
    "paper": "The paper's network",
}


def with_searched(dataset: Dataset, searched: Dataset) -> Dataset:
    """Adds the other dataset's queries and gallery. If it has no such splits, all of it is the gallery."""
    rows = searched_rows(searched)
    searched = searched.take(rows) if len(rows) else replace(searched, splits=["gallery"] * len(searched))
    if Queries.of(searched) is None:
        raise DatasetError(
            f"“{searched.name}” has no two photos of one item; give --search a dataset with items."
        )
    labelled = dataset.take(np.setdiff1d(range(len(dataset)), searched_rows(dataset)))
    joined = Dataset.unlabelled(labelled.name, labelled.schema, [*labelled.paths, *searched.paths])
    for name in ARRAYS:
        getattr(joined, name)[: len(labelled)] = getattr(labelled, name)
    return replace(
        joined,
        source=labelled.source,
        splits=[*labelled.splits, *searched.splits],
        items=[*(item and f"labelled {item}" for item in labelled.items), *searched.items],
        columns={name: [*values, *[""] * len(searched)] for name, values in labelled.columns.items()},
    )


def score_baselines(
    job: TrainingJob, model: Model, store: FeatureStore, progress: Progress
) -> dict[str, Any]:
    dataset = load_snapshot(job.dataset)
    baselines = {
        f"{_METHODS[baseline.method]}, {backbone_title(baseline.backbone)}": answers
        for baseline in baselines_of(job, dataset)
        if (answers := BaselineAnswers.load(baseline.folder(job)))
    }
    paper = list(baselines)[-1]
    ask = partial(collect_answers, model=model, store=store, progress=progress)
    return {
        "dataset": dataset.name,
        "compared_with": paper,
        "tags": _tag_table(dataset, baselines, paper, model, ask),
        "search": _search_table(dataset, baselines, paper, model, ask),
    }


_Ask = Callable[[Dataset], Answers]  # Runs the model in use.


def _tag_table(
    dataset: Dataset, baselines: dict[str, BaselineAnswers], paper: str, model: Model, ask: _Ask
) -> dict[str, Any]:
    test = dataset.take_splits("test")
    learned = LearnedPhotos.of(dataset), LearnedPhotos.read(model.folder, model.card)
    was_learned = [photos.splits(test.paths) != "" for photos in learned if photos]
    scored = ~np.any(was_learned, axis=0) & ~np.isnan(baselines[paper].scores[:, 0])
    test = test.take(np.flatnonzero(scored))
    rows = {
        title: tag_figures(test, answers.scores[scored], answers.points[scored])
        for title, answers in baselines.items()
        if answers.scores.size
    }
    in_use = ask(test)
    report = in_use.report()
    scores = np.hstack([report.categories[:, : len(test.schema.categories)], report.attributes])
    rows[_title(model)] = tag_figures(test, scores, in_use.points)
    return {
        "photos": len(test.photos),
        "left_out": int((~scored).sum()),
        "rows": _with_intervals(rows, paper),
    }


def _search_table(
    dataset: Dataset, baselines: dict[str, BaselineAnswers], paper: str, model: Model, ask: _Ask
) -> dict[str, Any] | None:
    readable = np.isfinite(baselines[paper].vectors).all(axis=-1)
    searched = dataset.take(searched_rows(dataset)[readable]) if baselines[paper].vectors.size else None
    if searched is None or (queries := Queries.of(searched)) is None:
        return None
    stored, k = ask(searched).vectors, max(RANKS)

    def exact(vectors: np.ndarray) -> np.ndarray:
        return nearest(vectors, queries.rows, queries.gallery, k)

    found = {title: exact(answers.vectors[readable]) for title, answers in baselines.items()}
    index = KMeansSearch(baselines[paper].vectors[readable], queries.gallery)
    found[f"{paper}, nearest K-means cell only"] = index.nearest(queries.rows, k, cells=1)
    cuts = np.array([model.spaces.query_vector(LOOK, vector, colour_weight=0) for vector in stored])
    found[f"{_title(model)}, without its colour histogram"] = exact(cuts)
    found[_title(model)] = exact(model.spaces.vectors(LOOK, stored))
    items, odd = queries.items[queries.rows], queries.parities == "odd"
    rows = {title: search_figures(queries.matches(results), items, odd) for title, results in found.items()}
    counts = {"queries": len(queries.rows), "gallery": len(queries.gallery)}
    return counts | {"rows": _with_intervals(rows, paper)}


def _title(model: Model) -> str:
    return f"The model “{model.card.name}”, {backbone_title(model.card.backbone.name)}"


def _with_intervals(rows: dict[str, Figures], reference: str) -> list[dict[str, Any]]:
    """Adds 95% intervals of each figure, and of its difference from the reference row's."""

    def interval(values: np.ndarray) -> list[float]:
        return [round(float(bound), 4) for bound in np.nanquantile(values[1:], (0.025, 0.975))]

    def described(name: str, values: np.ndarray) -> dict[str, Any]:
        difference = interval(values - rows[reference][name])
        return {"value": round(float(values[0]), 4), "interval": interval(values), "difference": difference}

    return [
        {"name": title, "figures": {name: described(name, values) for name, values in figures.items()}}
        for title, figures in rows.items()
    ]


def baseline_tables(report: dict[str, Any]) -> str:
    tags, search = report["tags"], report["search"]
    sections = [
        "Scores in percent, with 95% intervals from resampling the test photos, or the queries' items.\n"
        f"A * marks a difference from “{report['compared_with']}” whose own interval leaves out 0.\n",
        f"## Table 3: {tags['photos']:,} test photos of {report['dataset']}\n",
    ]
    rows = tags["rows"]
    lines = [[name, *(_cell(name, row["figures"][name]) for row in rows)] for name in rows[0]["figures"]]
    sections.append(markdown_table([["", *(row["name"] for row in rows)], *lines]))
    if search:
        rows = search["rows"]
        lines = [[row["name"], *(_cell(*named) for named in row["figures"].items())] for row in rows]
        sections.append(f"## Table 4: {search['queries']:,} queries among {search['gallery']:,} photos\n")
        sections.append(markdown_table([["", *rows[0]["figures"]], *lines]))
    return "\n".join(sections)


def _cell(name: str, figure: dict[str, Any]) -> str:
    value, low, high = (
        f"{number:.3f}" if name.startswith("landmark NE") else f"{100 * number:.1f}"
        for number in (figure["value"], *figure["interval"])
    )
    least, most = figure["difference"]
    return f"{value}{'*' * (least > 0 or most < 0)} ({low}–{high})"
