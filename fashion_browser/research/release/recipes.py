"""What the two shipped models' landmark heads and search spaces are trained on, and how."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fashion_browser.datasets.dataset import Dataset
from fashion_browser.inference.card import SEARCH_FILE
from fashion_browser.inference.store import commercial_model_dir, default_model_dir
from fashion_browser.research.data import FREE_CREDITS, deepfashion, mixed
from fashion_browser.research.release.prompts import category_vectors
from fashion_browser.research.release.tag_data import drawn_garments, home_garments
from fashion_browser.research.vocabulary_data import SCHEMA
from fashion_browser.training.fitting import Run
from fashion_browser.training.frozen import learn_features
from fashion_browser.training.saving import calibrated_card, pack_arrays, search_arrays, write_model
from fashion_browser.training.tags import ClassifierShape, new_classifier

_SCENES, _FLATS = 4200, 280
_DEFAULT_SCENES = 1050


def _free_data(run: Run) -> list[Dataset]:
    home = home_garments(run).take("train", "val").dataset
    clothes = [row for row in range(len(home)) if home.category(row) in SCHEMA.garment_types]
    return [
        drawn_garments("scenes", _SCENES, run),
        drawn_garments("flats", _FLATS, run),
        home.take(clothes),
    ]


def _default_data(run: Run) -> Dataset:
    """Returns DeepFashion's worn garments, and other sources of garments that lie flat or hang."""
    scenes, *others = _free_data(run)
    # Only DeepFashion's photos validate, since only they have landmarks on real garments.
    extras = [extra.take(extra.rows_in("train")) for extra in (scenes.take(range(_DEFAULT_SCENES)), *others)]
    return mixed("deepfashion-fine", SCHEMA, [deepfashion(), *extras])


@dataclass(frozen=True)
class Recipe:
    name: str
    description: str
    folder: Callable[[], Path]
    dataset: Callable[[Run], Dataset]
    landmark_epochs: int
    more_views: bool  # Whether each photo is also seen as a mirrored crop, and cut to its box.


DEFAULT = Recipe(
    name="Default",
    description="Trained on DeepFashion: the most accurate, above all on garments that are worn.",
    folder=default_model_dir,
    dataset=_default_data,
    landmark_epochs=12,
    more_views=True,
)
COMMERCIAL = Recipe(
    name="Commercial",
    description="Made from text prompts, CC0 photos and drawn garments, with nothing from DeepFashion.",
    folder=commercial_model_dir,
    dataset=lambda run: mixed("free garments", SCHEMA, _free_data(run)),
    landmark_epochs=8,
    more_views=False,
)


def build_model(recipe: Recipe, run: Run) -> None:
    """Trains the landmark head and the search projections, and writes the model with an untrained classifier.

    The tags come next, as they learn from pieces, which take a whole model to find.
    """
    views = {"second_view": recipe.more_views, "boxed_view": recipe.more_views}
    run = run.within(run.job.out, epochs=recipe.landmark_epochs, **views)
    parts, data = learn_features(recipe.dataset(run), run)
    subjects = np.vstack([parts.gate.weights, category_vectors(SCHEMA)]) if parts.gate else None
    parts.files[SEARCH_FILE] = pack_arrays(search_arrays(data, subjects))
    classifier = new_classifier(data, ClassifierShape(), None, run.job.seed)
    card = calibrated_card(parts, classifier, data, run.job.loss, run)
    card.name, card.description, card.training.data = recipe.name, recipe.description, list(FREE_CREDITS)
    write_model(recipe.folder(), card, parts, classifier, data)
