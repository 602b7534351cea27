"""What the two shipped models are trained on, and how."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from fashion_browser.datasets.dataset import Dataset
from fashion_browser.datasets.load import load_dataset
from fashion_browser.garments import LabelSchema, Visibility
from fashion_browser.training.fitting.run import Run
from fashion_browser.training.release.drawn import drawn_garments
from fashion_browser.training.release.home_photos import HOME_SHEET, by_sender, in_vocabulary
from fashion_browser.training.release.mixing import mix
from fashion_browser.training.release.vocabulary import COMMERCIAL_SCHEMA
from fashion_browser.training.release.worn_photos import WORN_CREDIT, worn_photos
from fashion_browser.training.tags.classifier import ClassifierShape

_SCENES, _FLATS = 4200, 280
_DEFAULT_SCENES = 1050
_ONE_DRAWING_IN = 4
_FREE_CREDITS = ("drawn garments", "alexeygrigorev/clothing-dataset (CC0)")


@dataclass(frozen=True)
class Recipe:
    name: str
    description: str
    folder: str  # Within models/.
    credits: tuple[str, ...]
    dataset: Callable[[Path, Path, Run], Dataset]  # From the data's folder and one to work in.
    landmark_epochs: int
    more_views: bool  # Each photo is also seen as a mirrored crop, and cut to its box.
    tag_epochs: int
    tag_rate: float
    shape: ClassifierShape
    described_attributes: bool  # Otherwise an attribute's prior is its bare name.
    rebalancing: float
    home_photos_a_class: int = 0  # Smaller classes of them are repeated, halfway up to this many.
    for_tags: Callable[[Dataset], Dataset] = lambda dataset: dataset


def _default_data(data: Path, work: Path, run: Run) -> Dataset:
    """DeepFashion shows garments worn. The others add those that lie flat or hang."""
    fashion = load_dataset(data / "deepfashion-fine")
    scenes, flats, home = _free_data(data, work, fashion.schema, run)
    # Validation stays DeepFashion's, since it calibrates the scores.
    extras = [one.take(one.rows_in("train")) for one in (scenes.take(range(_DEFAULT_SCENES)), flats, home)]
    return replace(mix(fashion.name, fashion.schema, [fashion, *extras]), terms=fashion.terms)


def tag_data(data: Path, work: Path, run: Run) -> Dataset:
    """For the default model's classifier: fewer drawings, and snapshots of people too."""
    fashion = load_dataset(data / "deepfashion-fine")
    extras = [
        drawn_garments(work, "scenes", 200, run),
        drawn_garments(work, "flats", 200, run),
        in_vocabulary(by_sender(data / HOME_SHEET), fashion.schema, run),
        worn_photos(data / "worn", fashion.schema),
    ]
    extras = [replace(one, splits=[split.replace("val", "train") for split in one.splits]) for one in extras]
    return replace(mix(fashion.name, fashion.schema, [fashion, *extras]), terms=fashion.terms)


def _commercial_data(data: Path, work: Path, run: Run) -> Dataset:
    return mix("free garments", COMMERCIAL_SCHEMA, _free_data(data, work, COMMERCIAL_SCHEMA, run))


def _free_data(data: Path, work: Path, schema: LabelSchema, run: Run) -> tuple[Dataset, Dataset, Dataset]:
    return (
        drawn_garments(work, "scenes", _SCENES, run),
        drawn_garments(work, "flats", _FLATS, run),
        in_vocabulary(by_sender(data / HOME_SHEET), schema, run),
    )


def _mostly_photos(dataset: Dataset) -> Dataset:
    """Drawings are too easy to calibrate on, and all of them would drown the photos."""
    drawn = (dataset.visibility != Visibility.UNKNOWN).any(axis=1)
    kept = (np.array(dataset.splits) == "train") & (np.arange(len(dataset)) % _ONE_DRAWING_IN == 0)
    return replace(dataset, splits=np.where(drawn & ~kept, "", dataset.splits).tolist())


RECIPES = (
    Recipe(
        name="Default",
        description="Trained on DeepFashion: the most accurate, above all on garments that are worn.",
        folder=".",
        credits=("deepfashion-fine", WORN_CREDIT, *_FREE_CREDITS),
        dataset=_default_data,
        landmark_epochs=12,
        more_views=True,
        tag_epochs=10,
        tag_rate=2e-4,
        shape=ClassifierShape(garment_gain=0.6, part_gain=0.6, dropout=0.5),
        described_attributes=False,
        rebalancing=0.2,
        home_photos_a_class=144,
    ),
    Recipe(
        name="Commercial",
        description="Made from text prompts, CC0 photos and drawn garments, with nothing from DeepFashion.",
        folder="commercial",
        credits=_FREE_CREDITS,
        dataset=_commercial_data,
        landmark_epochs=8,
        more_views=False,
        # It sees no worn garment but drawn ones, so it stays close to its text prior.
        tag_epochs=5,
        tag_rate=4e-4,
        shape=ClassifierShape(hidden=32),
        described_attributes=True,
        rebalancing=0.2,
        for_tags=_mostly_photos,
    ),
)
