"""Scores every rival, and the model in use, on the same photos."""

from dataclasses import replace
from typing import Any

import numpy as np

from fashion_browser.datasets.dataset import ARRAYS, Dataset, load_snapshot
from fashion_browser.errors import DatasetError
from fashion_browser.evaluation.answers import collect_answers
from fashion_browser.evaluation.matching import attribute_columns, match_categories
from fashion_browser.evaluation.neighbours import KMeansSearch, nearest
from fashion_browser.evaluation.retrieval import RANKS, Queries
from fashion_browser.evaluation.rivals.figures import Figures, search_figures, tag_figures
from fashion_browser.inference.learned import LearnedPhotos
from fashion_browser.inference.model import Model
from fashion_browser.inference.spaces import LOOK
from fashion_browser.jobs.job import TrainingJob
from fashion_browser.jobs.pretrained import backbone_title
from fashion_browser.jobs.rivals import RivalAnswers, rivals_of, searched_rows
from fashion_browser.library.features.store import FeatureStore
from fashion_browser.progress import Progress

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
