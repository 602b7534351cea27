"""Snapshots of people, with their crowd workers' labels put into the default model's vocabulary."""

import csv
from dataclasses import replace
from pathlib import Path

import numpy as np

from fashion_browser.datasets.dataset import Dataset
from fashion_browser.garments import LabelSchema

WORN_CREDIT = "Clothing Attributes (Chen, Gallagher and Girod 2012; research only)"
# A suit may be a Blazer or a Jacket, and outerwear anything, so those say nothing.
_CATEGORIES = {"dress": "Dress", "t-shirt": "Tee", "tank-top": "Tank"}
_ATTRIBUTES = {
    "pattern": {
        "solid": "solid",
        "floral": "floral",
        "stripe": "striped",
        "plaid": "lattice",
        "graphics": "graphic",
        "spot": "graphic",  # As DeepFashion files its dots.
    },
    "sleevelength": {"long": "long_sleeve", "short": "short_sleeve", "none": "sleeveless"},
}


def worn_photos(folder: Path, schema: LabelSchema) -> Dataset:
    rows = list(csv.DictReader((folder / "labels.csv").read_text("utf-8").splitlines()))
    dataset = Dataset.unlabelled("worn", schema, [folder / "photos" / row["photo"] for row in rows])
    for number, row in enumerate(rows):
        if category := _CATEGORIES.get(row["category"]):
            dataset.categories[number] = schema.categories.index(category)
        names = [values.get(row[column], "") for column, values in _ATTRIBUTES.items()]
        for group, columns in zip(schema.groups, schema.group_columns, strict=True):
            if (implied := np.isin(group.values, names)).any():
                dataset.attributes[number, columns] = implied
    return replace(dataset, splits=[row["split"] for row in rows])
