"""Whether a search by part finds the same neckline or sleeve more often than a search by the whole photo."""

from dataclasses import dataclass

import numpy as np

from fashion_browser.datasets.dataset import UNKNOWN
from fashion_browser.datasets.metrics import group_labels, mean
from fashion_browser.evaluation.answers import Answers
from fashion_browser.evaluation.matching import name_key
from fashion_browser.evaluation.neighbours import NONE, nearest
from fashion_browser.inference.spaces import LOOK

RESULTS = 10
_PARTS_BY_GROUP = {"neckline": "collar", "collar": "collar", "sleeve": "sleeve", "sleevelength": "sleeve"}


@dataclass(frozen=True)
class Agreement:
    """The share of the first results that have the query's value."""

    queries: int
    by_part: float
    by_whole_photo: float


@dataclass(frozen=True)
class PartScores:
    part: str
    group: str
    macro: Agreement  # The mean over `values`.
    values: dict[str, Agreement]


def part_scores(answers: Answers) -> list[PartScores]:
    """Each photo against the rest. Both searches get the same queries: garments that have the part."""
    groups = enumerate(answers.dataset.schema.groups)
    parts = [(index, _PARTS_BY_GROUP.get(name_key(group.name))) for index, group in groups if group.exclusive]
    return [scores for index, part in parts if part and (scores := _score(answers, index, part))]


def _score(answers: Answers, group_index: int, part: str) -> PartScores | None:
    dataset, spaces = answers.dataset, answers.model.spaces
    schema, group = dataset.schema, dataset.schema.groups[group_index]
    labels = group_labels(dataset.attributes[:, schema.group_columns[group_index]])
    categories = (*schema.categories, None)
    applies = [
        label != UNKNOWN and schema.is_tag(group.values[label], categories[category])
        for label, category in zip(labels, dataset.categories, strict=True)
    ]
    queries = np.flatnonzero(spaces.members(part, answers.vectors) & applies)
    if not len(queries) or len(dataset) < 2:
        return None

    def agreement(space: str) -> np.ndarray:
        gallery = np.flatnonzero(spaces.members(space, answers.vectors))
        found = nearest(
            spaces.vectors(space, answers.vectors), queries, gallery, min(RESULTS, len(dataset) - 1)
        )
        return ((labels[found] == labels[queries, None]) & (found != NONE)).mean(axis=1)

    shares = np.stack([agreement(part), agreement(LOOK)])
    values = {}
    for label in np.unique(labels[queries]):
        own = shares[:, labels[queries] == label]
        values[group.values[label]] = Agreement(own.shape[1], mean(own[0]), mean(own[1]))
    macro = np.mean([(value.by_part, value.by_whole_photo) for value in values.values()], axis=0)
    return PartScores(part, group.name, Agreement(len(queries), *macro.tolist()), values)
