"""Trains the shipped models' classifiers, which score the whole vocabulary, and their colour names.

The network, its loss and the reading of descriptions are those of any training run. Beyond that, each label
is blended with its text vector and calibrated by cross-validation, as many have few photos or none.
"""

import zlib
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from fashion_browser import vocabulary
from fashion_browser.datasets.matching import Scores, rolled_up
from fashion_browser.imaging.colours import FAMILIES, HISTOGRAM_SIZE
from fashion_browser.inference.card import COLOURS_FILE, Calibration, VectorLayout
from fashion_browser.inference.model import Model
from fashion_browser.inference.store import commercial_model_dir, default_model_dir
from fashion_browser.inference.tags import LIKELY, colour_inputs, decide_in_vocabulary
from fashion_browser.jobs.job import LossName
from fashion_browser.library.features.store import FeatureStore
from fashion_browser.research import data as public
from fashion_browser.research import vocabulary_data
from fashion_browser.research.release.prompts import attribute_vectors, category_vectors, colour_vectors
from fashion_browser.research.release.tag_data import applying, commercial_data, default_data
from fashion_browser.research.vocabulary_data import COLUMN, SCHEMA
from fashion_browser.training.fitting import Run, fit
from fashion_browser.training.saving import FeatureParts, pack_arrays, write_model
from fashion_browser.training.tags import (
    ClassifierShape,
    TagClassifier,
    VectorSet,
    class_numbers,
    label_counts,
    minimise,
    new_classifier,
    softmax_scale,
    tag_stage,
)

FOLDS = 3
_CATEGORIES = len(SCHEMA.categories)
_REBALANCING = 0.25  # The share of a category's log base rate that is taken out, as w1 spans too little.
# A label's logit from its text alone is this scale times the cosine, less the cosine from which it holds.
_CATEGORY_SCALE, _ATTRIBUTE_SCALE, _HOLDS_FROM = 110, 45, 0.07
_OVERLOOKED = 0.45  # Labellers and descriptions miss details, so a learned one's logit is this much too low.
# An attribute with few photos also holds where its text fits better than it fits this share of those without.
_FEW_PHOTOS, _UNUSUAL = 200, 0.992
_COLOUR_TEXT_SCALE = 7  # Against a distance that runs from 0 to 1.
# By its text alone, a plain dress is as likely a sundress or a kurta. These start ahead of the rest.
_EVERYDAY = (
    "Tee Button-Down Blouse Tank Sweater Sweatshirt Hoodie Cardigan Jacket Blazer Coat Dress Jumpsuit "
    "Romper Skirt Trousers Jeans Leggings Shorts"
)
_EVERYDAY_LEAD = 2.5
# DeepFashion calls any dress above the calf mini, any high neck a crew neck, lace embroidered, and any thin
# cloth chiffon. A classifier that learned from it shows these only where it is surer.
_LOOSELY_USED = {"mini_length": 0.88, "crew_neckline": 0.8, "embroidered": 0.9, "chiffon": 0.72}

_CREDITS = [
    "deepfashion-fine",
    "H&M's catalogue (no terms stated; non-commercial)",
    "CrowdFlower's dress patterns (research only)",
    "Clothing Attributes (Chen, Gallagher and Girod 2012; research only)",
    "Clothing Co-Parsing (Yang, Luo and Lin 2014)",
]


class TagRecipe(NamedTuple):
    shape: ClassifierShape
    epochs: int
    learning_rate: float
    half_trusted_at: int  # With this many designs, what was learned counts as much as a label's text.


DEFAULT = TagRecipe(
    ClassifierShape(garment_gain=0.6, part_gain=0.6, hidden=384, dropout=0.45), 10, 5e-4, half_trusted_at=3
)
COMMERCIAL = TagRecipe(ClassifierShape(garment_gain=0, part_gain=0, hidden=32), 5, 4e-4, half_trusted_at=120)


class VocabularyClassifier(nn.Module):
    """Blends what was learned of each label, if anything, with what its text vector says."""

    learned: TagClassifier
    text: Tensor
    text_bias: Tensor
    blend: Tensor
    trust: Tensor
    scale: Tensor
    text_alone_from: Tensor

    def __init__(self, layout: VectorLayout) -> None:
        super().__init__()
        self.layout, count = layout, len(SCHEMA.attributes)
        attributes, holds_from = attribute_vectors(SCHEMA), np.full(count, _HOLDS_FROM, np.float32)
        # Whatever has a bodice has one of these, so the best of them needs no lead over other garments.
        sleeves = [COLUMN[name] for name in ("long_sleeve", "short_sleeve", "sleeveless")]
        attributes[sleeves] -= attributes[sleeves].mean(axis=0)
        holds_from[sleeves] = 0.01
        # These names describe nothing, and hold where nothing else of their group does.
        usual = [COLUMN[name] for name in ("no_dress", "conventional")]
        attributes[usual], holds_from[usual] = 0, -0.02
        text = np.vstack([_CATEGORY_SCALE * category_vectors(SCHEMA), _ATTRIBUTE_SCALE * attributes])
        self.register_buffer("text", torch.from_numpy(text).T.contiguous())
        lead = _EVERYDAY_LEAD * np.isin(SCHEMA.categories, _EVERYDAY.split())
        self.register_buffer("text_bias", torch.tensor([*lead, *-_ATTRIBUTE_SCALE * holds_from]).float())
        # An attribute's logit is a sum of the learned one, the text's and 1, with these weights.
        self.register_buffer("blend", torch.tensor([[0.0], [1.0], [0.0]]).repeat(1, count))
        self.register_buffer("trust", torch.zeros(_CATEGORIES))  # In what was learned of each category.
        self.register_buffer("scale", torch.ones(1))  # Of the categories' learned logits.
        # From this text logit, an attribute holds whatever was learned. At first it is out of reach.
        self.register_buffer("text_alone_from", torch.full((count,), 99.0))

    def text_logits(self, vectors: Tensor) -> Tensor:
        return functional.normalize(vectors[:, self.layout.pooled], dim=1) @ self.text + self.text_bias

    def forward(self, vectors: Tensor) -> tuple[Tensor, Tensor]:
        return self.blended(self.learned.logits(vectors), self.text_logits(vectors))

    def blended(self, learned: Tensor, text: Tensor) -> tuple[Tensor, Tensor]:
        """Returns probabilities. A category with few photos keeps the share that its text gives it."""
        kept = text[:, :_CATEGORIES].softmax(1) * (1 - self.trust)
        rest = (1 - kept.sum(1, keepdim=True)).clamp(min=0)
        logits = (
            learned[:, _CATEGORIES:] * self.blend[0] + text[:, _CATEGORIES:] * self.blend[1] + self.blend[2]
        )
        logits = torch.maximum(logits, 2 * (text[:, _CATEGORIES:] - self.text_alone_from))
        return kept + rest * (self.scale * learned[:, :_CATEGORIES]).softmax(1), logits.sigmoid()


def trained(
    data: VectorSet, training: np.ndarray, recipe: TagRecipe, run: Run, loss: LossName | None = None
) -> TagClassifier:
    """Returns a classifier that has learned from the rows of the mask `training`."""
    data = replace(data, dataset=replace(data.dataset, splits=np.where(training, "train", "").tolist()))
    text = np.vstack([category_vectors(SCHEMA), attribute_vectors(SCHEMA)])
    classifier = new_classifier(data, recipe.shape, text, run.job.seed)
    stage = tag_stage(classifier, data, loss or run.job.loss, recipe.epochs)
    fit(replace(stage, learning_rate=recipe.learning_rate, validate=lambda: None, checkpointed=False), run)
    positives, known = label_counts(data.dataset, np.flatnonzero(training))
    classifier.text_bias[:_CATEGORIES] -= _REBALANCING * ((positives + 5) / (known + 5)).log()[:_CATEGORIES]
    return classifier


def held_out_logits(data: VectorSet, recipe: TagRecipe, run: Run) -> Tensor:
    """Returns each vector's logits from a classifier that didn't learn from its design."""
    folds = np.array([zlib.crc32(item.encode()) % FOLDS for item in data.dataset.items])
    logits = torch.zeros(len(data.rows), _CATEGORIES + len(SCHEMA.attributes))
    for fold in range(FOLDS):
        held_out = np.flatnonzero(folds[data.rows] == fold)
        logits[held_out] = data.logits(trained(data, folds != fold, recipe, run), held_out)
    return logits


def calibrated(data: VectorSet, learned: Tensor, recipe: TagRecipe) -> VocabularyClassifier:
    """Returns a classifier whose blends fit the held-out logits. It is yet to be given a trained network."""
    dataset, everything = data.dataset, np.arange(len(data.rows))
    classifier = VocabularyClassifier(data.layout)
    text = classifier.text_logits(torch.from_numpy(data.vectors[:, data.layout.pooled]).float())
    designs = label_counts(dataset, np.unique(dataset.items, return_index=True)[1])[0]
    in_photos = label_counts(dataset, np.arange(len(dataset)))[0]
    designs = torch.maximum(designs, in_photos / 5)  # An outfit, or a sender's photos, count as one item.
    trust = designs / (designs + recipe.half_trusted_at)
    classifier.trust.copy_(1 - (1 - trust[:_CATEGORIES]) ** 2)

    targets, weights = data.targets(everything), data.weights(everything)
    assert weights is not None
    classifier.scale.fill_(softmax_scale(learned[:, :_CATEGORIES], class_numbers(targets[:, :_CATEGORIES])))
    weights[:, _CATEGORIES:] *= torch.from_numpy(applying(dataset)[data.rows])
    for column in range(_CATEGORIES, len(trust)):
        known = weights[:, column] > 0
        inputs = torch.stack([learned[known, column], text[known, column], torch.ones(int(known.sum()))], 1)
        classifier.blend[:, column - _CATEGORIES] = _blend(
            inputs, targets[known, column].float(), weights[known, column], float(trust[column])
        )
        label = vocabulary.labels()[SCHEMA.attributes[column - _CATEGORIES]]
        lacking = known & (targets[:, column] == 0)
        # A few plain tweeds teach nothing of a bouclé. Rare prints are left out, as they displace right ones.
        if in_photos[column] < _FEW_PHOTOS and lacking.any() and not label.quiet and label.group != "pattern":
            classifier.text_alone_from[column - _CATEGORIES] = (
                text[lacking, column].quantile(_UNUSUAL).clamp(min=0.3)
            )
    classifier.blend[2] += _OVERLOOKED * trust[_CATEGORIES:]
    return classifier


def _blend(inputs: Tensor, truth: Tensor, weights: Tensor, trust: float) -> Tensor:
    """Returns a logistic regression's weights. With few photos, they stay near those that `trust` gives."""
    start, freedom = torch.tensor([trust, 1 - trust, 0]), torch.tensor([0.2, 0.2, 1]) * max(trust, 0.2)

    def loss(change: Tensor) -> Tensor:
        logits = inputs @ (start + freedom * change)
        return functional.binary_cross_entropy_with_logits(logits, truth, weights / 2, reduction="sum")

    return start + freedom * torch.from_numpy(minimise(loss, 3)).float()


def _text_colour_weights(layout: VectorLayout) -> np.ndarray:
    """Returns the weights on `colour_inputs` that text alone gives: its vote, less each family's distance."""
    count = len(FAMILIES)
    blocks = [_COLOUR_TEXT_SCALE * colour_vectors().T, np.zeros((HISTOGRAM_SIZE, count)), -np.eye(count)]
    return np.vstack([*blocks, np.zeros((1, count))]).astype(np.float32)


def _learned_colour_weights(model: Model) -> np.ndarray:
    """Fits those weights to the names of the catalogue's plain products, with rare families weighted up."""
    dataset, layout = vocabulary_data.catalogue().take("train", "val").dataset, model.card.layout
    dataset = dataset.take(np.flatnonzero(dataset.columns["colour"]))
    with FeatureStore(public.research_library_dir()) as store:
        table = store.collect(model, dataset.paths)
        pieces = [table.features(row).main for row in range(len(dataset))]
    histograms = np.array([piece.vector[layout.colour] for piece in pieces])
    inputs = colour_inputs(
        table.vectors[:, layout.pooled], histograms, [piece.colours[0] for piece in pieces]
    )
    labels = torch.tensor([list(FAMILIES).index(name) for name in dataset.columns["colour"]])
    balance = (torch.bincount(labels, minlength=len(FAMILIES)) + 1.0) ** -0.3
    start, values = 4 * torch.from_numpy(_text_colour_weights(layout)), torch.from_numpy(inputs).float()
    freedom = torch.full((len(start), 1), 10.0)
    freedom[layout.pooled_size :] = 6

    def loss(change: Tensor) -> Tensor:
        logits = values @ (start + freedom * change.view(start.shape))
        return functional.cross_entropy(logits, labels, balance / balance[labels].mean(), reduction="sum")

    return (
        start + freedom * torch.from_numpy(minimise(loss, start.numel())).float().view(start.shape)
    ).numpy()


def write_default_tags(run: Run) -> None:
    model = Model(default_model_dir())
    data = default_data(model, run)
    held_out = held_out_logits(data, DEFAULT, run)
    classifier = calibrated(data, held_out, DEFAULT)
    classifier.learned = trained(data, np.ones(len(data.dataset), bool), DEFAULT, run)
    scores = deepfashion_scores(classifier, data, held_out)
    _write(model, classifier, _learned_colour_weights(model), data, _CREDITS, scores)


def deepfashion_scores(
    classifier: VocabularyClassifier, data: VectorSet, held_out: Tensor
) -> dict[str, float]:
    """Scores DeepFashion's train and val photos, whole and under its own labels, from held-out logits."""
    fashion = public.deepfashion()
    fashion = fashion.take(np.flatnonzero(np.isin(fashion.splits, ("train", "val"))))
    rows, views = np.unique(data.rows[data.rows < len(fashion)], return_index=True)
    categories, attributes = classifier.blended(held_out[views], classifier.text_logits(data.inputs(views)))
    every = np.ones(len(rows), bool)
    tags = decide_in_vocabulary(
        categories.numpy(), attributes.numpy(), [None] * len(rows), every, every, SCHEMA
    )
    report = rolled_up(fashion.take(rows), Scores(SCHEMA, tags.categories, tags.attributes, tags.present))
    return {name: round(score, 4) for name, score in report.headline.items()} | {"photos": len(rows)}


def write_commercial_tags(run: Run) -> None:
    model, data = Model(commercial_model_dir()), commercial_data(run)
    classifier = calibrated(data, held_out_logits(data, COMMERCIAL, run), COMMERCIAL)
    classifier.learned = trained(data, np.ones(len(data.dataset), bool), COMMERCIAL, run)
    _write(model, classifier, _text_colour_weights(data.layout), data, [], {})


def _write(
    model: Model,
    classifier: nn.Module,
    colours: np.ndarray,
    data: VectorSet,
    credits: list[str],
    scores: dict[str, float],
) -> None:
    parts, card = FeatureParts.of(model), model.card.model_copy(deep=True)
    parts.files[COLOURS_FILE] = pack_arrays({"weights": colours.astype(np.float16)})
    card.labels, card.vocabulary, card.calibration = SCHEMA, True, Calibration()
    if card.is_under_deepfashions_terms:
        card.calibration.thresholds = [_LOOSELY_USED.get(name, LIKELY) for name in SCHEMA.attributes]
    card.scores = scores | {name: score for name, score in card.scores.items() if name.startswith("landmark")}
    card.training.data, card.training.photos = [*credits, *public.FREE_CREDITS], len(data.dataset.photos)
    write_model(model.folder, card, parts, classifier.eval(), data)
