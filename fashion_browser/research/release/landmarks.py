"""Trains the two shipped models' landmark heads and search spaces."""

from pathlib import Path

import numpy as np

from fashion_browser.datasets.dataset import Dataset
from fashion_browser.inference.card import SEARCH_FILE
from fashion_browser.inference.store import commercial_model_dir, default_model_dir
from fashion_browser.research.data import FREE_CREDITS, deepfashion, joined
from fashion_browser.research.release.text_vectors import category_vectors
from fashion_browser.research.release.vocabulary_tags import drawn_garments, home_garments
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
    return [drawn_garments("scenes", _SCENES, run), drawn_garments("flats", _FLATS, run), home.take(clothes)]


def write_default_model(run: Run) -> None:
    """Learns from DeepFashion's worn garments, and other sources of garments that lie flat or hang."""
    scenes, *others = _free_data(run)
    # Only DeepFashion's photos validate, since only they have landmarks on real garments.
    extras = [extra.take_splits("train") for extra in (scenes.take(range(_DEFAULT_SCENES)), *others)]
    dataset = joined("deepfashion-fine", SCHEMA, [deepfashion(), *extras])
    run = run.changed(name="Default", epochs=12, second_view=True, boxed_view=True)
    description = "Trained on DeepFashion: the most accurate, above all on garments that are worn."
    _write(default_model_dir(), dataset, description, run)


def write_commercial_model(run: Run) -> None:
    dataset = joined("free garments", SCHEMA, _free_data(run))
    description = "Made from text prompts, CC0 photos and drawn garments, with nothing from DeepFashion."
    _write(commercial_model_dir(), dataset, description, run.changed(name="Commercial", epochs=8))


def _write(folder: Path, dataset: Dataset, description: str, run: Run) -> None:
    """Trains the landmark head and the search projections, and writes the model with an untrained classifier.

    The tags come next, as they learn from pieces, which take a whole model to find.
    """
    draft, data = learn_features(dataset, run)
    subjects = np.vstack([draft.subjects.weights, category_vectors()]) if draft.subjects else None
    draft.files[SEARCH_FILE] = pack_arrays(search_arrays(data, subjects))
    classifier = new_classifier(data, ClassifierShape(), None, run.job.seed)
    card = calibrated_card(draft, classifier, data, run.job)
    card.description, card.training.data = description, list(FREE_CREDITS)
    write_model(folder, card, draft, classifier, data)
