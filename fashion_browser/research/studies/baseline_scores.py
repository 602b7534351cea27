"""The study's results as Markdown tables."""

from dataclasses import replace
from typing import Any

import numpy as np

from fashion_browser.datasets import metrics
from fashion_browser.datasets.dataset import ARRAYS, UNKNOWN, Dataset, load_snapshot
from fashion_browser.errors import DatasetError
from fashion_browser.evaluation.labels import TOP_KS, attribute_columns, collect_answers, match_categories
from fashion_browser.evaluation.retrieval import RANKS, KMeansSearch, Queries, nearest
from fashion_browser.inference.learned import LearnedPhotos
from fashion_browser.inference.model import Model
from fashion_browser.inference.spaces import LOOK
from fashion_browser.jobs.job import TrainingJob, backbone_title
from fashion_browser.library.features.store import FeatureStore
from fashion_browser.progress import Progress
from fashion_browser.research.studies.baseline_answers import RivalAnswers, rivals_of, searched_rows

_RESAMPLINGS = 1000

# By a figure's name: its value, and then its value in each resampling.
Figures = dict[str, np.ndarray]


def resamplings(units: np.ndarray) -> np.ndarray:
    """How often each row is drawn: once, and then at random. Rows with one number in `units` go together."""
    numbers = np.unique(units, return_inverse=True)[1]
    count = numbers.max() + 1
    drawn = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), _RESAMPLINGS)
    return np.vstack([np.ones(count), drawn]).astype(np.float32)[:, numbers]


def tag_figures(test: Dataset, scores: np.ndarray, points: np.ndarray) -> Figures:
    """`scores` are of the dataset's categories and then its attributes, and `points` are in pixels."""
    weights, schema = resamplings(test.photo_of), test.schema
    categories, attributes = np.hsplit(scores, [len(schema.categories)])
    labelled = np.flatnonzero(test.categories != UNKNOWN)
    choices = [("category", labelled, test.categories[labelled], categories)]
    for group, columns in zip(schema.groups, schema.group_columns, strict=True):
        rows, truth = np.nonzero(test.attributes[:, columns] == 1)
        choices.append((group.name, rows, truth, attributes[:, columns]))
    figures = {
        f"{name} top-{k}": _share(metrics.among_best(own[rows], truth, k), weights[:, rows])
        for name, rows, truth, own in choices
        for k in TOP_KS
        if len(rows) and k < own.shape[1]
    }
    if firsts := [figures[name] for group in schema.groups if (name := f"{group.name} top-1") in figures]:
        figures["attributes top-1"] = np.mean(firsts, axis=0)
    errors = metrics.landmark_errors(test, points)
    rows, landmarks = np.nonzero(~np.isnan(errors))
    if len(rows):
        drawn = (np.repeat(errors[rows, landmarks], counts[rows].astype(int)) for counts in weights)
        figures["landmark NE, median"] = np.array([np.median(own) if len(own) else np.nan for own in drawn])
    return figures


def search_figures(matches: np.ndarray, items: np.ndarray, odd: np.ndarray) -> Figures:
    """`matches` says for each query and rank whether the result shows its item."""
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
    """Adds the other dataset's queries and gallery. Where it has no such splits, all of it is the gallery."""
    rows = searched_rows(searched)
    searched = searched.take(rows) if len(rows) else replace(searched, splits=["gallery"] * len(searched))
    if Queries.of(searched) is None:
        raise DatasetError(
            f"“{searched.name}” has no two photos of one item; give --search a dataset with items."
        )
    own = dataset.take(np.setdiff1d(range(len(dataset)), searched_rows(dataset)))
    joined = Dataset.unlabelled(own.name, own.schema, [*own.paths, *searched.paths])
    for name in ARRAYS:
        getattr(joined, name)[: len(own)] = getattr(own, name)
    return replace(
        joined,
        source=own.source,
        splits=[*own.splits, *searched.splits],
        items=[*(item and f"own {item}" for item in own.items), *searched.items],
        columns={name: [*values, *[""] * len(searched)] for name, values in own.columns.items()},
    )


def score_rivals(job: TrainingJob, model: Model, store: FeatureStore, progress: Progress) -> dict[str, Any]:
    dataset = load_snapshot(job.dataset)
    rivals = {
        f"{_METHODS[rival.method]}, {backbone_title(rival.backbone)}": answers
        for rival in rivals_of(job, dataset)
        if (answers := RivalAnswers.load(rival.folder(job)))
    }
    paper = list(rivals)[-1]
    return {
        "dataset": dataset.name,
        "compared_with": paper,
        "tags": _tag_table(dataset, rivals, paper, model, store, progress),
        "search": _search_table(dataset, rivals, paper, model, store, progress),
    }


def _tag_table(
    dataset: Dataset,
    rivals: dict[str, RivalAnswers],
    paper: str,
    model: Model,
    store: FeatureStore,
    progress: Progress,
) -> dict[str, Any]:
    test = dataset.take(dataset.rows_in("test"))
    learned = LearnedPhotos.of(dataset), LearnedPhotos.read(model.folder, model.card)
    seen = [photos.splits(test.paths) != "" for photos in learned if photos]
    kept = ~np.any(seen, axis=0) & ~np.isnan(rivals[paper].scores[:, 0])
    test = test.take(np.flatnonzero(kept))
    rows = {
        title: tag_figures(test, answers.scores[kept], answers.points[kept])
        for title, answers in rivals.items()
        if answers.scores.size
    }
    own = collect_answers(test, model, store, progress)
    categories = match_categories(test.schema, model.schema, {}).scores(own.predictions.categories)
    attributes = np.pad(own.predictions.attributes, ((0, 0), (0, 1)), constant_values=-np.inf)
    columns = attribute_columns(test.schema, model.schema)  # UNKNOWN picks the padding.
    scores = np.hstack([categories[:, : len(test.schema.categories)], attributes[:, columns]])
    rows[_title(model)] = tag_figures(test, scores, own.points)
    return {"photos": len(test.photos), "left_out": int((~kept).sum()), "rows": _with_intervals(rows, paper)}


def _search_table(
    dataset: Dataset,
    rivals: dict[str, RivalAnswers],
    paper: str,
    model: Model,
    store: FeatureStore,
    progress: Progress,
) -> dict[str, Any] | None:
    readable = np.isfinite(rivals[paper].vectors).all(axis=-1)
    searched = dataset.take(searched_rows(dataset)[readable]) if rivals[paper].vectors.size else None
    if searched is None or (queries := Queries.of(searched)) is None:
        return None
    stored, k = collect_answers(searched, model, store, progress).vectors, max(RANKS)

    def exact(vectors: np.ndarray) -> np.ndarray:
        return nearest(vectors, queries.rows, queries.gallery, k)

    found = {title: exact(answers.vectors[readable]) for title, answers in rivals.items()}
    index = KMeansSearch(rivals[paper].vectors[readable], queries.gallery)
    found[f"{paper}, nearest K-means cell only"] = index.nearest(queries.rows, k, cells=1)
    cuts = np.array([model.spaces.query(LOOK, one, colour_weight=0) for one in stored])
    found[f"{_title(model)}, without its colour histogram"] = exact(cuts)
    found[_title(model)] = exact(model.spaces.vectors(LOOK, stored))
    items, odd = queries.items[queries.rows], queries.parities == "odd"
    rows = {title: search_figures(queries.matches(results), items, odd) for title, results in found.items()}
    return {
        "queries": len(queries.rows),
        "gallery": len(queries.gallery),
        "rows": _with_intervals(rows, paper),
    }


def _title(model: Model) -> str:
    return f"The model “{model.card.name}”, {backbone_title(model.card.backbone.name)}"


def _with_intervals(rows: dict[str, Figures], reference: str) -> list[dict[str, Any]]:
    """95% intervals of each figure, and of its difference from the reference row's on the same photos."""

    def interval(values: np.ndarray) -> list[float]:
        return [round(float(bound), 4) for bound in np.nanquantile(values[1:], (0.025, 0.975))]

    return [
        {
            "name": title,
            "figures": {
                name: {
                    "value": round(float(values[0]), 4),
                    "interval": interval(values),
                    "difference": interval(values - rows[reference][name]),
                }
                for name, values in figures.items()
            },
        }
        for title, figures in rows.items()
    ]


def rival_tables(report: dict[str, Any]) -> str:
    tags, search = report["tags"], report["search"]
    sections = [
        "Scores in percent, with 95% intervals from resampling the test photos, or the queries' items.\n"
        f"A * marks a difference from “{report['compared_with']}” whose own interval leaves out 0.\n",
        f"## Table 3: {tags['photos']:,} test photos of {report['dataset']}\n",
    ]
    rows = tags["rows"]
    lines = [[name, *(_cell(name, row["figures"][name]) for row in rows)] for name in rows[0]["figures"]]
    sections.append(_table(["", *(row["name"] for row in rows)], lines))
    if search:
        rows = search["rows"]
        lines = [[row["name"], *(_cell(*named) for named in row["figures"].items())] for row in rows]
        sections.append(f"## Table 4: {search['queries']:,} queries among {search['gallery']:,} photos\n")
        sections.append(_table(["", *rows[0]["figures"]], lines))
    return "\n".join(sections)


def _table(header: list[str], lines: list[list[str]]) -> str:
    rows = ([cell.replace("|", r"\|") for cell in line] for line in (header, ["---"] * len(header), *lines))
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def _cell(name: str, figure: dict[str, Any]) -> str:
    value, low, high = (
        f"{number:.3f}" if name.startswith("landmark NE") else f"{100 * number:.1f}"
        for number in (figure["value"], *figure["interval"])
    )
    least, most = figure["difference"]
    return f"{value}{'*' * (least > 0 or most < 0)} ({low}–{high})"
