"""What the vocabulary says about a label: its other spellings, its narrower labels, its rivals and its kinds.

A name that the vocabulary lacks, such as a user's class, has no others and fits any piece.
"""

from collections.abc import Iterable, Mapping
from functools import cache

from fashion_browser import vocabulary
from fashion_browser.garments import label_key
from fashion_browser.library.storage.labels import ATTRIBUTE, CATEGORY, Label, by_key
from fashion_browser.vocabulary import Word, rivals_of, with_broader

# They can't share a choice in the table, since every print is patterned as well.
_OPPOSITES = {"solid": "patterned", "patterned": "solid"}


def word_for(name: str) -> Word | None:
    """Returns the garment, colour or tag that is spelt so in any of the languages, English first."""
    spelling = " ".join(vocabulary.folded(name).split())
    words = (vocabulary.forms_of(language).get(spelling) for language in vocabulary.LANGUAGES)
    return next((word for word in words if word and word.role in vocabulary.CONTENT), None)


def meant(name: str, known: Mapping[str, Label]) -> Label | None:
    """Returns the label that a person means, among some that are given by their `label_key`s.

    "Jersey" is the id of a football shirt, and "jersey" the usual name of a cloth.
    """
    spelt = known.get(label_key(name))
    if spelt and (spelt.name == name or spelt.name not in vocabulary.labels()):
        return spelt
    word = word_for(name)
    if word and word.id and not (spelt and label_key(word.name) != label_key(name)):
        return known.get(label_key(word.id), spelt)
    return spelt


def found_by(names: Iterable[str]) -> set[str]:
    """Returns the names, and the ids of the labels that they find: "bottes" finds Boots and Ankle boots."""
    found = set(names)
    labels = [meant(name, _labels_by_key()) for name in found]
    return found.union(*(with_narrower(label.name) for label in labels if label))


@cache
def with_narrower(name: str) -> frozenset[str]:
    return frozenset({name, *(label for label in vocabulary.labels() if name in with_broader(label))})


@cache
def rivals(name: str) -> frozenset[str]:
    """Returns the labels that can't hold beside this one, as short sleeves can't beside long ones."""
    if name not in vocabulary.labels():
        return frozenset()
    if _category(name):
        return frozenset(filter(_category, vocabulary.labels())) - {name}
    implied = set(with_broader(name))
    return frozenset(rivals_of(implied) | {_OPPOSITES[label] for label in implied & _OPPOSITES.keys()})


def fits(name: str, kind: str) -> bool:
    """Returns whether a piece of this kind can have the label."""
    word = vocabulary.labels().get(name)
    return word is None or (word.fits(kind) if _category(name) else kind in word.kinds)


def kind_with(name: str, kind: str) -> str:
    """Returns a piece's kind once it has this label: shorts that are called a Kilt are a skirt."""
    word = _category(name)
    return word.kind if word and word.kind and not word.fits(kind) else kind


def is_category(name: str) -> bool:
    return _category(name) is not None


def is_quiet(name: str) -> bool:
    """Returns whether the vocabulary marks the label as one that tells a designer nothing."""
    return name in vocabulary.labels() and vocabulary.labels()[name].quiet


def _category(name: str) -> Word | None:
    word = vocabulary.labels().get(name)
    return word if word and word.group == vocabulary.CATEGORY else None


@cache
def _labels_by_key() -> dict[str, Label]:
    return by_key(Label(CATEGORY if _category(name) else ATTRIBUTE, name) for name in vocabulary.labels())
