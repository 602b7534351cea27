"""One setting of the experiment, trained and scored."""

from dataclasses import asdict, dataclass, replace

import numpy as np
import torch

from fashion_browser.datasets.dataset import UNKNOWN
from fashion_browser.datasets.metrics import ClassScores, flag_scores, group_labels
from fashion_browser.jobs.job import LossName
from fashion_browser.training.fitting.loop import fit
from fashion_browser.training.fitting.run import Run
from fashion_browser.training.tags.calibration import best_thresholds
from fashion_browser.training.tags.classifier import ClassifierShape, one_of_n_columns
from fashion_browser.training.tags.stage import STUDY_EPOCHS, VectorSet, new_classifier, tag_stage

# How scores become decisions: at 0.5, at thresholds tuned on validation photos, or the best of each group.
RULES = ("fixed", "tuned", "best")


@dataclass(frozen=True)
class Setting:
    loss: LossName
    text_prior: bool
    softmax: bool = False
    landmark_pooling: bool = True
    wrong_labels: float = 0  # The share of training labels that are replaced.

    @property
    def key(self) -> str:
        return " ".join(map(str, asdict(self).values()))


@dataclass(frozen=True, eq=False)
class Trial:
    validation_f1: float
    test: dict[str, ClassScores]  # By rule, over the categories and then the attributes.


def run_trial(
    setting: Setting, rate: float, seed: int, data: VectorSet, text: np.ndarray | None, run: Run
) -> Trial:
    seen = with_wrong_labels(data, setting.wrong_labels, seed)
    shape = ClassifierShape(softmax=setting.softmax)
    if not setting.landmark_pooling:
        shape = replace(shape, garment_gain=0, part_gain=0)
    classifier = new_classifier(seen, shape, text if setting.text_prior else None, seed)
    stage = tag_stage(classifier, seen, setting.loss, run.job.epochs or STUDY_EPOCHS)
    # Every loss gets its last epoch: choosing one by accuracy would favour the unweighted ones.
    fit(replace(stage, learning_rate=rate, validate=lambda: None, checkpointed=False), run.quietly(seed))

    places = [data.usable(split) for split in ("val", "test")]
    scores = [classifier.probabilities(data.logits(classifier, own)).numpy() for own in places]
    flags = [data.flags(own).numpy() for own in places]
    thresholds = best_thresholds(torch.from_numpy(scores[0]), torch.from_numpy(flags[0])).numpy()
    val, test = (
        {rule: flag_scores(truth, _decide(rule, own, thresholds, data)) for rule in RULES}
        for own, truth in zip(scores, flags, strict=True)
    )
    return Trial(float(np.mean([val[rule].macro()["f1"] for rule in RULES])), test)


def with_wrong_labels(data: VectorSet, share: float, seed: int) -> VectorSet:
    """In each group, that share of the training photos gets another of its values, chosen evenly."""
    if not share:
        return data
    rng, dataset = np.random.default_rng(seed), data.dataset
    train, categories, attributes = (
        dataset.rows_in("train"),
        dataset.categories.copy(),
        dataset.attributes.copy(),
    )

    def spoilt(labels: np.ndarray) -> np.ndarray:
        used = np.unique(labels[labels != UNKNOWN])
        if len(used) < 2:
            return labels
        others = used[(np.searchsorted(used, labels) + rng.integers(1, len(used), len(labels))) % len(used)]
        return np.where((rng.random(len(labels)) < share) & (labels != UNKNOWN), others, labels)

    categories[train] = spoilt(categories[train])
    for group, columns in zip(dataset.schema.groups, dataset.schema.group_columns, strict=True):
        if group.exclusive:
            labels = spoilt(group_labels(attributes[train, columns]))[:, None]
            attributes[train, columns] = np.where(
                labels == UNKNOWN, UNKNOWN, labels == range(len(group.values))
            )
        else:  # Flipping so many flags would bury every true one, so photos trade their tags.
            traded = train[rng.random(len(train)) < share]
            attributes[traded, columns] = attributes[rng.permutation(traded), columns]
    return replace(data, dataset=replace(dataset, categories=categories, attributes=attributes))


def _decide(rule: str, scores: np.ndarray, thresholds: np.ndarray, data: VectorSet) -> np.ndarray:
    present = scores >= (thresholds if rule == "tuned" else 0.5)
    if rule == "best":
        for columns in one_of_n_columns(data.dataset.schema).values():
            present[:, columns] = scores[:, columns].argmax(axis=1)[:, None] == range(
                columns.stop - columns.start
            )
    return present
