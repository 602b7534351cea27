"""What the two shipped models are trained on."""

from dataclasses import replace
from pathlib import Path

from fashion_browser.datasets.dataset import Dataset
from fashion_browser.datasets.load import load_dataset
from fashion_browser.training.release.drawn import drawn_garments
from fashion_browser.training.release.home_photos import by_sender, in_vocabulary
from fashion_browser.training.release.mixing import mix
from fashion_browser.training.release.vocabulary import COMMERCIAL_SCHEMA
from fashion_browser.training.run import Run

HOME_SHEET = Path("home-photos", "images.csv")
_SCENES, _FLATS = 4200, 280
_DEFAULT_SCENES = 1050


def default_data(data: Path, work: Path, run: Run) -> Dataset:
    """DeepFashion shows garments worn. The others add those that lie flat or hang."""
    fashion = load_dataset(data / "deepfashion-fine")
    scenes, flats, home = _free_data(data, work, fashion, run)
    # Validation stays DeepFashion's, since it calibrates the scores.
    extras = [one.take(one.rows_in("train")) for one in (scenes.take(range(_DEFAULT_SCENES)), flats, home)]
    return replace(mix(fashion.name, fashion.schema, [fashion, *extras]), terms=fashion.terms)


def commercial_data(data: Path, work: Path, run: Run) -> Dataset:
    empty = Dataset.unlabelled("drawn garments", COMMERCIAL_SCHEMA, [])
    return mix(empty.name, COMMERCIAL_SCHEMA, _free_data(data, work, empty, run))


def _free_data(data: Path, work: Path, like: Dataset, run: Run) -> tuple[Dataset, Dataset, Dataset]:
    return (
        drawn_garments(work, "scenes", _SCENES, run),
        drawn_garments(work, "flats", _FLATS, run),
        in_vocabulary(by_sender(data / HOME_SHEET), like.schema, run),
    )
