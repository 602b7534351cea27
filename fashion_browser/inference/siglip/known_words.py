"""The text vectors of the vocabulary's English words. They are shipped, so they need no text encoder."""

import re
from collections.abc import Mapping
from functools import cache

import numpy as np

from fashion_browser import vocabulary
from fashion_browser.inference.spaces import unit
from fashion_browser.locations import shipped_dir
from fashion_browser.vocabulary import CONTENT, ENGLISH, FREE_TEXT, KIND, LANGUAGES, NOT, OR, TAG, Word

WORDS_FILE = "words.npz"

_STEP = 0.007  # Rounding to it leaves a query at a cosine of 0.996 to the true one.
_DETAIL_WEIGHT = 0.65  # Chosen on the val splits.
_LONGEST_FORM = 5  # In words.


def word_arrays(captions: Mapping[str, np.ndarray], commons: np.ndarray) -> dict[str, np.ndarray]:
    """Returns the file's arrays, from each folded spelling's vector and each language's common one."""
    vectors = np.array(list(captions.values()))
    mean = vectors.mean(axis=0)
    return {
        "spellings": np.array(list(captions)),
        "codes": np.rint((vectors - mean) / _STEP).clip(-127, 127).astype(np.int8),
        "mean": mean.astype(np.float16),
        "commons": commons.astype(np.float16),
    }


class KnownWords:
    def __init__(self, arrays: Mapping[str, np.ndarray]) -> None:
        self._codes = dict(zip(arrays["spellings"].tolist(), arrays["codes"], strict=True))
        self._mean = arrays["mean"].astype(np.float32)
        # What the captions of common garments share, in each language.
        self.commons = dict(zip(LANGUAGES, arrays["commons"].astype(np.float32), strict=True))

    def caption(self, text: str, *, roughly: bool = False) -> np.ndarray | None:
        """Returns the unit vector of a garment with its colours and details, or None for other texts.

        With `roughly`, it also adds up known words that change each other's meaning, as in "long dress".
        """
        words = _split(text)
        roles = [word.role for word, _form in words]
        tangled = FREE_TEXT in roles or (roles.count(KIND) > 1 and OR not in roles)
        tangled |= KIND not in roles and roles.count(TAG) > 1  # "Solid pattern" is no sum of its words.
        if NOT in roles or (tangled and len(words) > 1 and not roughly):
            return None
        garments, details = list[np.ndarray](), list[np.ndarray]()
        for word, form in words:
            if word.role in CONTENT:
                if (codes := self._codes.get(form, self._codes.get(vocabulary.folded(word.name)))) is None:
                    return None  # It was added to the vocabulary later.
                (garments if word.role == KIND else details).append(_STEP * codes.astype(np.float32))
        if len(garments + details) < 2:
            return unit(self._mean + (garments + details)[0]) if garments + details else None
        garment = self._mean + np.mean(garments, axis=0) if garments else self.commons[ENGLISH]
        return unit(garment + _DETAIL_WEIGHT * sum(details))


@cache
def known_words() -> KnownWords:
    with np.load(shipped_dir("models") / "siglip" / WORDS_FILE, allow_pickle=False) as arrays:
        return KnownWords(arrays)


def _split(text: str) -> list[tuple[Word, str]]:
    """Returns the vocabulary's words that make up a text, each as it is spelt there, or none at all."""
    forms, rest = vocabulary.forms_of(ENGLISH), re.findall(r"\w+(?:/\d)?", vocabulary.folded(text))
    words = []
    while rest:
        starts = (" ".join(rest[:count]) for count in range(_LONGEST_FORM, 0, -1))
        if not (form := next(filter(forms.__contains__, starts), None)):
            return []
        words.append((forms[form], form))
        rest = rest[len(form.split()) :]
    return words
