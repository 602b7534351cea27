"""The headline scores, the paper's Table 3, and the share of photos taken for garments."""

from dataclasses import dataclass, replace

import numpy as np

from fashion_browser.datasets import metrics
from fashion_browser.datasets.classes import in_schema
from fashion_browser.datasets.dataset import UNKNOWN, Dataset
from fashion_browser.evaluation.answers import Answers
from fashion_browser.evaluation.matching import CategoryMatch, name_key
from fashion_browser.garments import LabelSchema

TOP_KS = (1, 3, 5)


@dataclass(frozen=True)
class GroupScores:
    name: str
    values: int
    top: dict[int, float]  # By k, for each k that is less than `values`.


@dataclass(frozen=True)
class GarmentShare:
    category: str | None  # None for the photos that have none.
    photos: int
    share: float


def headline(answers: Answers, match: CategoryMatch) -> dict[str, float]:
    predictions = answers.predictions
    scores = metrics.headline_scores(
        _scored_labels(answers, match),
        categories=match.scores(predictions.categories),
        attributes=predictions.attributes,
        present=predictions.present,
        points=answers.points,
    )
    if "category_top1" in scores:
        # A photo of a category that the model lacks still counts against the precision of its answer.
        best = match.places[predictions.categories.argmax(axis=1)]
        macro = metrics.class_scores(answers.dataset.categories, best, len(match.names)).macro(match.known)
        scores |= {f"category_macro_{name}": value for name, value in macro.items()}
    return scores


def group_scores(answers: Answers, match: CategoryMatch) -> list[GroupScores]:
    """For the category and each attribute group, the share of true labels among a photo's best k."""
    labels, predictions, schema = _scored_labels(answers, match), answers.predictions, answers.model.schema
    scores = match.scores(predictions.categories)
    top = {
        k: metrics.top_k(scores, labels.categories, k)
        for k in TOP_KS
        if k < match.known.sum() and (labels.categories != UNKNOWN).any()
    }
    groups = [GroupScores("category", int(match.known.sum()), top)]
    shares = {k: metrics.group_top_k(schema, labels.attributes, predictions.attributes, k) for k in TOP_KS}
    for group in schema.groups:
        top = {k: shares[k][group.name] for k in TOP_KS if group.name in shares[k]}
        groups.append(GroupScores(group.name, len(group.values), top))
    return [group for group in groups if group.top]


def garment_shares(answers: Answers) -> list[GarmentShare]:
    """By the dataset's own categories, the commonest first."""
    names = (*answers.dataset.schema.categories, None)
    shares = []
    for category in np.unique(answers.dataset.categories):
        judged = answers.predictions.garment[answers.dataset.categories == category]
        shares.append(GarmentShare(names[category], len(judged), metrics.mean(judged)))
    return sorted(shares, key=lambda share: -share.photos)


def _scored_labels(answers: Answers, match: CategoryMatch) -> Dataset:
    """With the match's categories and the model's attributes. What the model doesn't know is unknown."""
    dataset, groups = answers.dataset, answers.model.schema.groups
    known = np.append(match.known, False)[dataset.categories]
    return replace(
        in_schema(dataset, LabelSchema(match.names, groups), name_key),
        categories=np.where(known, dataset.categories, UNKNOWN),
    )
