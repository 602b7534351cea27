from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from fashion_browser.datasets.dataset import Dataset
from fashion_browser.garments import AttributeGroup, LabelSchema
from fashion_browser.library.features.store import FeatureStore
from fashion_browser.library.library import Library

SCHEMA = LabelSchema(
    ("Skirt", "Shorts", "Tee", "Cape"),
    (AttributeGroup("pattern", ("plain", "floral"), True), AttributeGroup("tags", ("belted", "lace"), False)),
)


@pytest.fixture
def library(tmp_path):
    with Library(tmp_path / "library") as opened:
        yield opened


@pytest.fixture
def clusters(tiny_model, tmp_path):
    """Makes a dataset with right labels, and a table in which each label has a look of its own."""
    store = FeatureStore(tmp_path / "features")

    def make(counts=(60, 60, 60, 0), schema=SCHEMA, noise=1.0):
        random, total, size = np.random.default_rng(0), sum(counts), tiny_model.card.layout.size
        dataset = Dataset.unlabelled("Clusters", schema, [Path(f"/photos/{row}.jpg") for row in range(total)])
        dataset = replace(dataset, categories=np.repeat(np.arange(len(counts), dtype=np.int32), counts))
        for group, columns in zip(schema.groups, schema.group_columns, strict=True):
            values = len(group.values)
            one = np.eye(values)[random.integers(values, size=total)]
            many = random.random((total, values)) < min(0.3, 3 / values)
            dataset.attributes[:, columns] = one if group.exclusive else many
        vectors = random.normal(size=(len(counts), size))[dataset.categories]
        vectors += dataset.attributes @ random.normal(size=(len(schema.attributes), size))
        vectors += noise * random.normal(size=vectors.shape)
        table = store.stored(tiny_model, dataset.paths)
        table.vectors[:], table.sizes[:], table.ready[:] = vectors, (300, 400), True
        table.content_hashes[:] = np.arange(total) + 1
        table.errors.clear()
        return dataset, table

    yield make
    store.close()
