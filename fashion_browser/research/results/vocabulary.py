"""The tables of the vocabulary's tags and of colour names, on the test splits."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from fashion_browser.datasets.metrics import flag_scores, mean
from fashion_browser.imaging.colours import FAMILIES
from fashion_browser.inference.model import Model
from fashion_browser.library.features.store import FeatureTable
from fashion_browser.research import vocabulary_data
from fashion_browser.research.vocabulary_scores import LABELS, trials
from fashion_browser.research.word_search import word_scores

FeaturesOf = Callable[[Sequence[Path], Model], FeatureTable]


def tag_rows(models: dict[str, Model], features_of: FeaturesOf) -> list[Sequence[object]]:
    titles = (f"{name}, {way}" for name in models for way in ("by words", "as tags"))
    rows: list[Sequence[object]] = [["", "photos", "labels", *titles]]
    for trial in trials("test"):
        figures = []
        for model in models.values():
            vectors = features_of(trial.paths, model).vectors
            by_words = word_scores(model, vectors, LABELS[trial.columns].tolist()).T
            figures += [mean(trial.r_precisions(by_words)), mean(trial.f1s(model.predict(vectors)))]
        rows.append([trial.title, len(trial.paths), len(trial.columns), *figures])
    return rows


def colour_rows(models: dict[str, Model], features_of: FeaturesOf) -> list[Sequence[object]]:
    products, families = vocabulary_data.catalogue().take("test").dataset, list(FAMILIES)
    plain = products.take(np.flatnonzero(products.columns["colour"]))
    truth = np.array([families.index(name) for name in plain.columns["colour"]])
    counts = np.bincount(truth, minlength=len(families)).tolist()
    rows: list[Sequence[object]] = [["F1", "mean", *families], ["photos", len(plain), *counts]]
    for name, model in models.items():
        table = features_of(plain.paths, model)
        photos = model.identified([table.features(row) for row in range(len(plain))])
        named = np.array([families.index(photo.main.colours[0].family) for photo in photos])
        scores = flag_scores(*(np.eye(len(families), dtype=bool)[side] for side in (truth, named)))
        rows.append([name, scores.macro()["f1"], *scores.f1])
    return rows
