"""From a shipped model's features to its folder."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from fashion_browser.datasets.dataset import UNKNOWN
from fashion_browser.inference import card as names
from fashion_browser.training.fitting.loop import fit
from fashion_browser.training.fitting.run import Run
from fashion_browser.training.frozen.maps import training_examples
from fashion_browser.training.release.recipes import Recipe
from fashion_browser.training.release.vocabulary import described_labels
from fashion_browser.training.saving.model_folder import (
    FeatureParts,
    calibrated_card,
    pack_arrays,
    write_model,
)
from fashion_browser.training.search_recipe import search_arrays
from fashion_browser.training.tags.classifier import Classifier
from fashion_browser.training.tags.labels import label_counts
from fashion_browser.training.tags.stage import VectorSet, new_classifier, tag_stage
from fashion_browser.training.tags.text_prior import label_vectors


def finish(folder: Path, recipe: Recipe, parts: FeatureParts, data: VectorSet, run: Run) -> None:
    described = described_labels(data.dataset.schema)
    subjects = np.vstack([parts.gate.weights, described]) if parts.gate else None
    parts.files[names.SEARCH_FILE] = pack_arrays(search_arrays(data, subjects))
    write_tags(folder, recipe, parts, _without_boxed_views(data, run), run)


def write_tags(folder: Path, recipe: Recipe, parts: FeatureParts, data: VectorSet, run: Run) -> None:
    """Calibrates and scores on the validation photos, then trains again with them too."""
    schema, text = data.dataset.schema, described_labels(data.dataset.schema)
    if not recipe.described_attributes:
        count = len(schema.categories)
        text = np.vstack([text[:count], label_vectors(schema)[count:]])

    data = _with_repeats(replace(data, dataset=recipe.for_tags(data.dataset)), recipe.home_photos_a_class)
    trial = _trained(recipe, data, text, run)
    card = calibrated_card(parts, trial, data, run.job.loss, run)
    card.description, card.training.data = recipe.description, list(recipe.credits)

    splits = [split.replace("val", "train") for split in data.dataset.splits]
    final = _trained(recipe, replace(data, dataset=replace(data.dataset, splits=splits)), text, run)
    final.scale, final.shift = trial.scale, trial.shift
    write_model(folder, card, parts, final, data)


def _without_boxed_views(data: VectorSet, run: Run) -> VectorSet:
    """They help landmarks, but a third look at each photo draws rare classes away from their text prior."""
    kept = [not example.boxed for example in training_examples(data.dataset, run)]
    return replace(data, vectors=data.vectors[kept], rows=data.rows[kept])


def _with_repeats(data: VectorSet, photos_a_class: int) -> VectorSet:
    """Or the few blazers and hoodies at home would be lost among the jackets and sweaters there."""
    dataset = data.dataset
    at_home = np.isnan(dataset.boxes[:, 0]) & (dataset.categories != UNKNOWN)  # Only they have no box.
    categories, repeats = dataset.categories[at_home], np.ones(len(dataset), int)
    repeats[at_home] = np.rint(np.sqrt(photos_a_class / np.bincount(categories)[categories])).clip(min=1)
    places = np.repeat(np.arange(len(data.rows)), repeats[data.rows])
    return replace(data, vectors=data.vectors[places], rows=data.rows[places])


def _trained(recipe: Recipe, data: VectorSet, text: np.ndarray, run: Run) -> Classifier:
    classifier = new_classifier(data, recipe.shape, text, run.job.seed)
    stage = tag_stage(classifier, data, run.job.loss, recipe.tag_epochs)
    fit(replace(stage, learning_rate=recipe.tag_rate, validate=lambda: None, checkpointed=False), run)
    # In a softmax, w1 spans too little to rebalance, so part of each category's base rate is taken out.
    count = len(data.dataset.schema.categories)
    positives, known = label_counts(data.dataset, np.unique(data.rows[data.usable("train")]))
    classifier.text_bias[:count] -= recipe.rebalancing * ((positives + 1) / (known + 1)).log()[:count]
    return classifier
