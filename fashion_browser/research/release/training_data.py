"""Several datasets as one."""

import csv
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from fashion_browser.datasets.dataset import UNKNOWN, Dataset, load_snapshot, save_snapshot
from fashion_browser.datasets.load import load_dataset
from fashion_browser.demo.archive import Style, write_demo_dataset
from fashion_browser.garments import LabelSchema
from fashion_browser.imaging.preprocess import Preprocessing
from fashion_browser.inference.siglip.backbone import SIGLIP, open_backbone
from fashion_browser.research.release.prompts import described_labels
from fashion_browser.training.fitting import Run
from fashion_browser.training.token_cache import Example, ExampleReader

_SEED = 1000  # Not the demo's, so that the demo shows garments that no model has seen.
_HEIGHT = 320


def drawn_garments(work: Path, style: Style, count: int, run: Run) -> Dataset:
    """Drawn once, and kept in `work`."""
    kept = work / f"{style}-{count}.npz"
    if not kept.exists():
        progress = run.progress(f"Drawing {style}")
        dataset = write_demo_dataset(
            work / style, count, _SEED, style=style, height=_HEIGHT, progress=progress
        )
        save_snapshot(
            replace(dataset, splits=[split.replace("test", "train") for split in dataset.splits]), kept
        )
    return load_snapshot(kept)


HOME_SHEET = Path("home-photos", "images.csv")
# The categories that each label may stand for, and the attributes that it implies.
_MEANINGS = {
    "T-Shirt": ("Tee", "short_sleeve no_dress"),
    "Polo": ("Polo", "short_sleeve no_dress"),
    "Undershirt": ("Tank", "sleeveless no_dress"),
    "Top": ("Top Tank", "no_dress"),
    "Blouse": ("Blouse", "no_dress"),
    "Shirt": ("Button-Down Flannel Blouse", "no_dress"),
    "Longsleeve": ("Sweater Top Cardigan Turtleneck Henley Hoodie", "long_sleeve no_dress"),
    "Hoodie": ("Hoodie", "long_sleeve no_dress"),
    "Blazer": ("Blazer", "long_sleeve no_dress"),
    "Outwear": ("Jacket Coat Parka", "no_dress"),
    "Dress": ("Dress", ""),
    "Body": ("Onesie", ""),
    "Pants": ("Jeans Chinos Joggers Leggings Sweatpants", "sleeveless no_neckline no_dress"),
    "Shorts": ("Shorts", "sleeveless no_neckline no_dress"),
    "Skirt": ("Skirt", "sleeveless no_neckline no_dress"),
}


def by_sender(sheet: Path) -> Dataset:
    """One sender's photos share a background, so each sender is on one side of the split."""
    dataset = load_dataset(sheet)
    senders = np.array(dataset.columns["sender_id"], int)
    splits = np.where(senders % 3 == 1, "test", np.where(senders % 6 == 2, "val", "train"))
    return replace(dataset, splits=splits.tolist())


def in_vocabulary(home: Dataset, schema: LabelSchema, run: Run) -> Dataset:
    """The garments of the train and val senders. Where a label leaves a choice, SigLIP's text makes it."""
    labels = [home.schema.categories[index] if index != UNKNOWN else "" for index in home.categories]
    rows = [row for row, label in enumerate(labels) if label in _MEANINGS and home.splits[row] != "test"]
    chosen = home.take(rows)
    named = replace(Dataset.unlabelled(home.name, schema, chosen.paths), splits=chosen.splits)
    text = described_labels(schema)
    reader = ExampleReader(named, open_backbone(SIGLIP), Preprocessing(), run)
    progress = run.progress("Naming the home photos")
    for example, tokens in reader.read([Example(place) for place in range(len(rows))]):
        categories, attributes = (words.split() for words in _MEANINGS[labels[rows[example.row]]])
        choices = [schema.categories.index(name) for name in categories if name in schema.categories]
        if choices and tokens:
            named.categories[example.row] = choices[(text[choices] @ tokens.pooled).argmax()]
        for group, columns in zip(schema.groups, schema.group_columns, strict=True):
            if (implied := np.isin(group.values, attributes)).any():
                named.attributes[example.row, columns] = implied
        progress(example.row + 1, len(rows))
    return named


WORN_CREDIT = "Clothing Attributes (Chen, Gallagher and Girod 2012; research only)"
# A suit may be a Blazer or a Jacket, and outerwear anything, so those say nothing.
_WORN_CATEGORIES = {"dress": "Dress", "t-shirt": "Tee", "tank-top": "Tank"}
_WORN_ATTRIBUTES = {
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
        if category := _WORN_CATEGORIES.get(row["category"]):
            dataset.categories[number] = schema.categories.index(category)
        names = [values.get(row[column], "") for column, values in _WORN_ATTRIBUTES.items()]
        for group, columns in zip(schema.groups, schema.group_columns, strict=True):
            if (implied := np.isin(group.values, names)).any():
                dataset.attributes[number, columns] = implied
    return replace(dataset, splits=[row["split"] for row in rows])


def mix(name: str, schema: LabelSchema, sources: Sequence[Dataset]) -> Dataset:
    """Labels are matched by name. What the schema lacks becomes unknown."""
    mixed = Dataset.unlabelled(name, schema, [path for source in sources for path in source.paths])
    start = 0
    for source in sources:
        rows, start = slice(start, start + len(source)), start + len(source)
        numbers = [_place(category, schema.categories) for category in source.schema.categories]
        mixed.categories[rows] = np.array([*numbers, UNKNOWN])[source.categories]
        for column, attribute in enumerate(source.schema.attributes):
            if attribute in schema.attributes:
                mixed.attributes[rows, schema.attributes.index(attribute)] = source.attributes[:, column]
        for field in ("boxes", "landmarks", "visibility", "splits"):
            getattr(mixed, field)[rows] = getattr(source, field)
    return mixed


def _place(name: str, names: Sequence[str]) -> int:
    return names.index(name) if name in names else UNKNOWN
