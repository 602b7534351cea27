from dataclasses import replace
from pathlib import Path

import numpy as np

from fashion_browser.datasets.dataset import Dataset
from fashion_browser.garments import LabelSchema
from fashion_browser.inference.card import VectorLayout
from fashion_browser.jobs.job import CROSS_VALIDATION_FILE
from fashion_browser.training.tags import VectorSet
from fashion_browser.training.train import cross_validate


def test_no_row_is_scored_by_a_classifier_that_saw_its_item(new_run):
    """Each item has three equal vectors and an arbitrary label, which can only be known by heart."""
    layout, items = VectorLayout(64, 8, 8), np.arange(120) // 3
    vectors = np.random.default_rng(0).normal(size=(40, layout.size))[items]
    dataset = Dataset.unlabelled("", LabelSchema(("a", "b")), [Path(f"/{row}.jpg") for row in range(120)])
    dataset.categories[:] = items % 2

    def accuracy(dataset):
        run = new_run(cross_validate=True, vectors=Path("stored"), loss="bce", epochs=6)
        cross_validate(VectorSet(dataset, layout, vectors, np.arange(120)), None, run)
        with np.load(run.work / CROSS_VALIDATION_FILE) as file:
            assert sorted(file["rows"]) == list(range(120))
            return np.mean(file["bce scores"].argmax(axis=1) == dataset.categories[file["rows"]])

    assert (
        accuracy(replace(dataset, items=[f"item {item}" for item in items])) < 0.7 < 0.8 < accuracy(dataset)
    )
