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
        values = [names.get(row[key], "") for key, names in _WORN_ATTRIBUTES.items()]
        for group, columns in zip(schema.groups, schema.group_columns, strict=True):
            if (chosen := np.isin(group.values, values)).any():  # That rules out the group's other values.
                dataset.attributes[number, columns] = chosen
    return replace(dataset, splits=[row["split"] for row in rows])


def joined(name: str, schema: LabelSchema, sources: Sequence[Dataset]) -> Dataset:
    """Returns the datasets as one, with the first one's terms. Labels that `schema` lacks become unknown."""
    whole = Dataset.unlabelled(name, schema, [path for source in sources for path in source.paths])
    start, numbers = 0, {category: number for number, category in enumerate(schema.categories)}
    for source in sources:
        rows, start = slice(start, start + len(source)), start + len(source)
        renumbered = [numbers.get(category, UNKNOWN) for category in source.schema.categories]
        whole.categories[rows] = np.array([*renumbered, UNKNOWN])[source.categories]
        for column, attribute in enumerate(source.schema.attributes):
            if attribute in schema.attributes:
                whole.attributes[rows, schema.attributes.index(attribute)] = source.attributes[:, column]
        for field in ("boxes", "landmarks", "visibility", "splits", "items"):
            getattr(whole, field)[rows] = getattr(source, field)
    return replace(whole, terms=sources[0].terms)


def bloggers() -> Dataset:
    dataset = load_dataset(data_path("bloggers"))
    categories = map(dataset.category, range(len(dataset)))
    dataset.columns["kind"] = [BLOGGERS_KINDS.get(category or "", "") for category in categories]
    return dataset


def shop_products() -> list[Path]:
    return sorted(data_path("street-to-shop/products").iterdir())


def is_for_tuning(shop_product: Path) -> bool:
    return shop_product.name[0] in "01234567"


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

    def mask(self, photo: Path) -> np.ndarray:
        return np.asarray(Image.open(self._folder / "masks" / f"{photo.stem}.png"))

    def kind_mask(self, photo: Path) -> np.ndarray:
        """Returns the name of each pixel's kind, which is empty outside the pieces."""
        return np.array(self.kinds)[self.mask(photo)]


def line_drawing(photo: Image.Image) -> Image.Image:
    """Returns the photo's edges, which stand in for a designer's sketch."""
    edges = photo.convert("L").filter(ImageFilter.GaussianBlur(1.2)).filter(ImageFilter.FIND_EDGES)
    return ImageOps.crop(edges, 2).point(lambda value: max(255 - 22 * max(value - 3, 0), 30)).convert("RGB")
