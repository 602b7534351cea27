"""Trains the classifier on stored vectors."""

import math
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from fashion_browser.datasets.dataset import UNKNOWN, Dataset
from fashion_browser.datasets.metrics import decide_attributes, headline_scores
from fashion_browser.errors import TrainingError
from fashion_browser.inference.card import VectorLayout
from fashion_browser.jobs.job import LossName
from fashion_browser.training.fitting.loop import Stage, shuffled_batches
from fashion_browser.training.tags.classifier import Classifier, ClassifierShape, one_of_n_columns
from fashion_browser.training.tags.labels import TagLoss, label_counts, label_flags
from fashion_browser.training.tags.text_prior import set_prior
from fashion_browser.translation import N_, _

BATCH = 128
LEARNING_RATE = 4e-4
# Every row of a study tries these rates, for this long.
STUDY_RATES, STUDY_EPOCHS = (LEARNING_RATE, 3 * LEARNING_RATE, 9 * LEARNING_RATE), 12
_WEIGHT_DECAY = 0.5
_MOST_SAMPLES = 8192
_CHUNK = 2048
TAGS = N_("tags")

AnyClassifier = TypeVar("AnyClassifier", bound=Classifier)


@dataclass(frozen=True, eq=False)
class VectorSet:
    """Stored vectors, which may stay on disk, with the dataset row that each belongs to."""

    dataset: Dataset
    layout: VectorLayout
    vectors: np.ndarray
    rows: np.ndarray

    def readable(self, split: str) -> np.ndarray:
        """Places in `vectors` of the split's photos."""
        wanted = np.array(self.dataset.splits) == split
        return np.flatnonzero(wanted[self.rows] & ~np.isnan(self.vectors[:, 0]))

    def usable(self, split: str) -> np.ndarray:
        """Those of them that have any label."""
        dataset = self.dataset
        labelled = (dataset.categories != UNKNOWN) | (
            dataset.attributes.max(axis=1, initial=UNKNOWN) != UNKNOWN
        )
        places = self.readable(split)
        return places[labelled[self.rows[places]]]

    def inputs(self, places: np.ndarray) -> Tensor:
        return torch.from_numpy(np.asarray(self.vectors[places, self.layout.learned])).float()

    def flags(self, places: np.ndarray) -> Tensor:
        return label_flags(self.dataset, self.rows[places])

    def sample(self, split: str) -> np.ndarray:
        places = self.usable(split)
        return places[:: math.ceil(len(places) / _MOST_SAMPLES) or 1]

    @torch.no_grad()
    def logits(self, classifier: Classifier, places: np.ndarray) -> Tensor:
        chunks = np.array_split(places, len(places) // _CHUNK + 1)
        return torch.cat([classifier.logits(self.inputs(chunk)) for chunk in chunks])

    def scores(
        self, classifier: Classifier, places: np.ndarray, thresholds: np.ndarray | float = 0.5
    ) -> dict[str, float]:
        probabilities = classifier.probabilities(self.logits(classifier, places)).numpy()
        schema = self.dataset.schema
        categories, attributes = np.hsplit(probabilities, [len(schema.categories)])
        present = decide_attributes(schema, attributes, thresholds)
        return headline_scores(self.dataset.take(self.rows[places]), categories, attributes, present)


def new_classifier(data: VectorSet, shape: ClassifierShape, text: np.ndarray | None, seed: int) -> Classifier:
    torch.manual_seed(seed)
    return prime(Classifier(data.layout, data.dataset.schema, shape), data, text)


def prime(classifier: AnyClassifier, data: VectorSet, text: np.ndarray | None) -> AnyClassifier:
    """Fits its input scales, and sets the prior that training starts from."""
    if len(sample := data.sample("train")):
        inputs, counts = (
            data.inputs(sample),
            label_counts(data.dataset, np.unique(data.rows[data.usable("train")])),
        )
        classifier.fit_input_scale(inputs)
        set_prior(classifier, text, inputs, data.flags(sample), counts)
    elif classifier.outputs:
        raise TrainingError(_("No readable training photo has a label; check the labels and the split."))
    return classifier.eval()


def default_epochs(examples: int) -> int:
    return 20 if examples < 30_000 else 8


def tag_stage(
    classifier: Classifier, data: VectorSet, loss: LossName, epochs: int | None = None, curve: str = TAGS
) -> Stage:
    train, val = data.usable("train"), data.sample("val")
    tag_loss = TagLoss(loss, classifier, data.dataset, np.unique(data.rows[train]))
    # A small dataset takes small batches, or an epoch would be a single step.
    size = int(np.clip(len(train) // 24, 4, BATCH))
    return Stage(
        curve=curve,
        model=classifier,
        epochs=epochs or default_epochs(len(train)),
        learning_rate=LEARNING_RATE,
        weight_decay=_WEIGHT_DECAY,
        batches=lambda rng: shuffled_batches(train, size, rng),
        loss=lambda places: tag_loss(classifier.logits(data.inputs(places)), data.flags(places)),
        validate=lambda: accuracy(data.scores(classifier, val)) if len(val) else None,
        metric=accuracy_name(classifier),
    )


def accuracy(scores: dict[str, float]) -> float | None:
    """Over the choices of one among several; where there are none, the tags' F1."""
    known = [scores[name] for name in ("category_top1", "attribute_accuracy") if name in scores]
    return float(np.mean(known)) if known else scores.get("attribute_macro_f1")


def accuracy_name(classifier: Classifier) -> str:
    return N_("accuracy") if one_of_n_columns(classifier.schema) else N_("macro-F1")
