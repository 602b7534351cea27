"""Tells whether two runs had the same data."""

import hashlib

import numpy as np

from fashion_browser.datasets.dataset import Dataset
from fashion_browser.library.features.store import FeatureStore


def data_fingerprint(dataset: Dataset, store: FeatureStore) -> str:
    """Of the photos' content, labels and splits. Their names, folders and order play no part."""
    contents, schema = [store.content(path) for path in dataset.photos], dataset.schema
    names = np.array(
        [f"{group}: {name}" for group, name in zip(schema.attribute_groups, schema.attributes, strict=True)]
    )
    order = np.argsort(names)
    places = np.hstack([dataset.boxes, dataset.landmarks.reshape(len(dataset), -1), dataset.visibility])
    places = np.nan_to_num(places, nan=-1).round().astype("<i4")
    rows = sorted(
        hashlib.sha256(
            f"{contents[photo]} {dataset.splits[row]} {dataset.category(row)}".encode()
            + dataset.attributes[row, order].tobytes()
            + places[row].tobytes()
        ).digest()
        for row, photo in enumerate(dataset.photo_of)
    )
    return hashlib.sha256("\n".join(names[order]).encode() + b"".join(rows)).hexdigest()[:12]
