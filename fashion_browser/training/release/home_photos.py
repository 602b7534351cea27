"""The CC0 photos of clothes at home, with their contributors' labels put into a model's vocabulary."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from fashion_browser.datasets.dataset import UNKNOWN, Dataset
from fashion_browser.datasets.load import load_dataset
from fashion_browser.garments import LabelSchema
from fashion_browser.imaging.preprocess import Preprocessing
from fashion_browser.inference.siglip.backbone import SIGLIP, open_backbone
from fashion_browser.training.fitting.run import Run
from fashion_browser.training.frozen.examples import Example, ExampleReader
from fashion_browser.training.release.vocabulary import described_labels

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
