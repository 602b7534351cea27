"""Matching a dataset's labels to a model's, by name."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from fashion_browser.datasets.classes import class_counts, match_attributes
from fashion_browser.datasets.dataset import UNKNOWN, Dataset
from fashion_browser.datasets.values import label_key
from fashion_browser.errors import DatasetError
from fashion_browser.garments import LabelSchema
from fashion_browser.translation import _
from fashion_browser.wording import listed, plural

# By one of the dataset's categories, the model's that count as right for it.
Accepted = Mapping[str, Sequence[str]]


def name_key(name: str) -> str:
    """Equal for "Long sleeve", "long_sleeve" and "Longsleeve"."""
    return label_key(name).replace(" ", "")


@dataclass(frozen=True, eq=False)
class CategoryMatch:
    names: tuple[str, ...]  # The dataset's categories, then those that only the model has.
    places: np.ndarray  # For each of the model's categories, its place in `names`.

    @property
    def known(self) -> np.ndarray:
        """For each name, whether the model can answer with it."""
        return np.isin(np.arange(len(self.names)), self.places)

    def scores(self, probabilities: np.ndarray) -> np.ndarray:
        """By name. Where several categories share one, the best stands, so the top answer never changes."""
        scores = np.full((len(probabilities), len(self.names)), -np.inf, np.float32)
        for column, place in enumerate(self.places):
            scores[:, place] = np.maximum(scores[:, place], probabilities[:, column])
        return scores


def match_categories(given: LabelSchema, model: LabelSchema, accepted: Accepted) -> CategoryMatch:
    places = {name_key(name): place for place, name in reversed(list(enumerate(given.categories)))}
    for label, answers in accepted.items():
        place = _place(label, given, "dataset")
        places |= {name_key(model.categories[_place(answer, model, "model")]): place for answer in answers}
    exact = {name: place for place, name in enumerate(given.categories) if not accepted}
    names, found = list(given.categories), []
    for name in model.categories:
        found.append(exact.get(name, places.get(name_key(name), len(names))))
        if found[-1] == len(names):
            names.append(name)
    return CategoryMatch(tuple(names), np.array(found, np.intp))


def attribute_columns(given: LabelSchema, model: LabelSchema) -> np.ndarray:
    """For each of the dataset's attributes, the model's column, or UNKNOWN."""
    return match_attributes(given, model, name_key)


def describe_unmatched(dataset: Dataset, model: LabelSchema, match: CategoryMatch) -> list[str]:
    notes = []
    counts = zip(class_counts(dataset).items(), match.known, strict=False)
    if unknown := {name: photos for (name, photos), known in counts if photos and not known}:
        commonest_first = sorted(unknown, key=lambda name: -unknown[name])
        notes.append(
            plural(
                "The model has no category named {names}, "
                "which leaves {count} photo out of its accuracy and recall.",
                "The model has no category named {names}, "
                "which leaves {count} photos out of its accuracy and recall.",
                sum(unknown.values()),
                names=listed(commonest_first),
            )
        )
    unmatched = (attribute_columns(dataset.schema, model) == UNKNOWN) & (dataset.attributes == 1).any(axis=0)
    if names := [dataset.schema.attributes[column] for column in np.flatnonzero(unmatched)]:
        notes.append(_("The model has no attribute named {names} to score.").format(names=listed(names)))
    return notes


def _place(name: str, schema: LabelSchema, owner: str) -> int:
    keys = [name_key(category) for category in schema.categories]
    if name_key(name) not in keys:
        choices = f"choose from {', '.join(schema.categories)}" if keys else "it has none"
        raise DatasetError(f"The {owner} has no category “{name}”; {choices}.")
    return keys.index(name_key(name))
