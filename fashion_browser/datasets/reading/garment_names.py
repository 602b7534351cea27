"""Tells whether a text names a garment, by the vocabulary in six languages."""

import re
from functools import cache

from fashion_browser.datasets.values import label_key
from fashion_browser.vocabulary import COLOUR, KIND, TAG, words

_PLURAL_ENDINGS = ("", "s", "es", "x", "n", "en", "er", "e")


def garment_likeness(text: str) -> float:
    """Returns 1 for a garment's name ("Dresses"), 0.5 for a text with one ("Summer dress"), or else 0."""
    key, names = label_key(text.rpartition(">")[2]), _names(KIND)
    if _is_among(key, names):
        return 1
    # German, Chinese and Japanese put the garment at the end of a compound, with no space.
    starts = range(3, len(key) - 3) if key[-1:].isascii() else range(1, len(key) - 1)
    endings = (key[start:] for start in starts if not key.endswith("ing"))  # "Tailoring" is no ring.
    return 0.5 * any(_is_among(part, names) for part in (*re.findall(r"\w+", key), *endings))


def is_fashion_label(text: str) -> bool:
    """Returns whether the text names a garment, a colour, a pattern or a detail."""
    return bool(garment_likeness(text)) or _is_among(label_key(text), _names(COLOUR, TAG))


def _is_among(word: str, names: frozenset[str]) -> bool:
    return any(word.removesuffix(ending) in names for ending in _PLURAL_ENDINGS)


@cache
def _names(*roles: str) -> frozenset[str]:
    lists = (names for word in words() if word.role in roles for names in word.spellings.values())
    return frozenset(label_key(name) for names in lists for name in names)
