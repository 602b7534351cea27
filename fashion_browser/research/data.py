"""The labelled photos that the release and the results read, and the cache of their features.

docs/results.md says what the folder holds and where each set is published.
"""

import csv
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image, ImageFilter, ImageOps
from scipy.io import loadmat

from fashion_browser.datasets.dataset import UNKNOWN, Dataset
from fashion_browser.datasets.load import load_dataset
from fashion_browser.errors import DatasetError
from fashion_browser.garments import LabelSchema
from fashion_browser.imaging.decode import load_photo
from fashion_browser.locations import cache_dir

DATA_VARIABLE = "FASHION_BROWSER_DATA"
FREE_CREDITS = ("drawn garments", "alexeygrigorev/clothing-dataset (CC0)")  # They may be used commercially.

# A suit may be a Blazer or a Jacket, and outerwear anything, so those get no category.
_WORN_CATEGORIES = {"dress": "Dress", "t-shirt": "Tee", "tank-top": "Tank"}
_WORN_ATTRIBUTES = {
    "pattern": {
        "solid": "solid",
        "floral": "floral",
        "stripe": "striped",
        "plaid": "lattice",
        "graphics": "graphic",
        "spot": "graphic",  # DeepFashion labels dots so.
    },
    "sleevelength": {"long": "long_sleeve", "short": "short_sleeve", "none": "sleeveless"},
}
BLOGGERS_KINDS = {
    "jacket": "outerwear",
    "pants": "trousers",
    "shirt": "top",
    "shoe": "shoes",
    "sunglass": "glasses",
} | {name: name for name in ("bag", "dress", "hat", "shorts", "skirt")}


def data_path(relative: str) -> Path:
    """Returns a file or folder within the data's folder, or raises DatasetError if it isn't there."""
    if not (folder := os.environ.get(DATA_VARIABLE)):
        raise DatasetError(f"Set {DATA_VARIABLE} to the folder of labelled photos; see docs/results.md.")
    if not (path := Path(folder, relative).absolute()).exists():
        raise DatasetError(f"{folder} has no {relative}; docs/results.md says where it is published.")
    return path


def data_rows(relative: str) -> list[dict[str, str]]:
    """Returns the rows of a CSV file within the data's folder."""
    return list(csv.DictReader(data_path(relative).read_text("utf-8").splitlines()))


def research_library_dir() -> Path:
    """Returns the library in the cache whose features the release and the results share."""
    return cache_dir() / "results" / "library"


def deepfashion() -> Dataset:
    return load_dataset(data_path("deepfashion-fine"))


def home_photos() -> Dataset:
    """Returns the photos of clothes at home, split by sender, since a sender's photos share a background."""
    dataset = load_dataset(data_path("home-photos/images.csv"))
    senders = np.array(dataset.columns["sender_id"], int)
    splits = np.where(senders % 3 == 1, "test", np.where(senders % 6 == 2, "val", "train"))
    return replace(dataset, splits=splits.tolist())


def worn_photos(schema: LabelSchema) -> Dataset:
    """Returns the snapshots of people, with their labels under DeepFashion's names in `schema`."""
    rows, folder = data_rows("worn/labels.csv"), data_path("worn/photos")
    dataset = Dataset.unlabelled("worn", schema, [folder / row["photo"] for row in rows])
    for number, row in enumerate(rows):
        if category := _WORN_CATEGORIES.get(row["category"]):
            dataset.categories[number] = schema.categories.index(category)
        choose_values(dataset, number, [names.get(row[key], "") for key, names in _WORN_ATTRIBUTES.items()])
    return replace(dataset, splits=[row["split"] for row in rows])


def mixed(name: str, schema: LabelSchema, sources: Sequence[Dataset]) -> Dataset:
    """Returns the datasets as one, with the first one's terms. Labels that `schema` lacks become unknown."""
    joined = Dataset.unlabelled(name, schema, [path for source in sources for path in source.paths])
    start, numbers = 0, {category: number for number, category in enumerate(schema.categories)}
    for source in sources:
        rows, start = slice(start, start + len(source)), start + len(source)
        renumbered = [numbers.get(category, UNKNOWN) for category in source.schema.categories]
        joined.categories[rows] = np.array([*renumbered, UNKNOWN])[source.categories]
        for column, attribute in enumerate(source.schema.attributes):
            if attribute in schema.attributes:
                joined.attributes[rows, schema.attributes.index(attribute)] = source.attributes[:, column]
        for field in ("boxes", "landmarks", "visibility", "splits", "items"):
            getattr(joined, field)[rows] = getattr(source, field)
    return replace(joined, terms=sources[0].terms)


def choose_values(dataset: Dataset, row: int, values: list[str]) -> None:
    """Gives a row these attributes, and rules out the other values of their groups."""
    for group, columns in zip(dataset.schema.groups, dataset.schema.group_columns, strict=True):
        if (chosen := np.isin(group.values, values)).any():
            dataset.attributes[row, columns] = chosen


def bloggers() -> Dataset:
    dataset = load_dataset(data_path("bloggers"))
    dataset.columns["kind"] = [
        BLOGGERS_KINDS.get(dataset.category(row) or "", "") for row in range(len(dataset))
    ]
    return dataset


def more_outfits() -> dict[Path, list[int]]:
    """Returns the street photos that have no masks, each with the mask values of what is worn."""
    return {
        data_path("more-outfits/photos") / f"{tags.stem}.jpg": loadmat(tags)["tags"].ravel().tolist()
        for tags in sorted(data_path("more-outfits/tags").glob("*.mat"))
    }


class Outfits:
    """Clothing Co-Parsing's street photos, each with a mask of its pieces."""

    def __init__(self) -> None:
        self._folder = data_path("outfits")
        self._splits = {self._folder / row["photo"]: row["split"] for row in data_rows("outfits/pieces.csv")}
        values = data_rows("outfits/mask-values.csv")
        self.names = [row["name"] for row in values]  # Of each mask value. The value 0 is the backdrop.
        self.kinds = [row["kind"] for row in values]  # Or "", for skin and small things.

    def photos(self, *splits: str) -> list[Path]:
        return [photo for wanted in splits for photo, split in self._splits.items() if split == wanted]

    def pixels_and_mask(self, photo: Path) -> tuple[np.ndarray, np.ndarray]:
        mask = Image.open(self._folder / "masks" / f"{photo.stem}.png")
        return np.asarray(load_photo(photo, None).image), np.asarray(mask)


def line_drawing(photo: Image.Image) -> Image.Image:
    """Returns the photo's edges, which stand in for a designer's sketch."""
    edges = photo.convert("L").filter(ImageFilter.GaussianBlur(1.2)).filter(ImageFilter.FIND_EDGES)
    return ImageOps.crop(edges, 2).point(lambda value: max(255 - 22 * max(value - 3, 0), 30)).convert("RGB")
