"""The words that a search knows, in six languages: resources/vocabulary.csv."""

import csv
import unicodedata
from functools import cache
from itertools import product
from typing import NamedTuple

from fashion_browser.locations import shipped_dir

ENGLISH = "en"
LANGUAGES = (ENGLISH, "zh", "ja", "fr", "es", "de")  # Of two that read a search equally well, the first.
NOUN_FIRST = ("fr", "es")

# What a word does in a sentence. The others only join them.
KIND, COLOUR, TAG, FREE_TEXT = CONTENT = ("kind", "colour", "tag", "words")
NOT, NOT_AFTER, OR, AND, WITH, FILLER = "not", "not after", "or", "and", "with", "filler"

_ENDINGS = {
    "en": ("s", "es"),
    "fr": ("e", "s", "es", "x"),
    "es": ("s", "es"),
    "de": ("e", "em", "en", "er", "es", "n", "s"),
}
_FIRST_IDEOGRAPH = "\u2e80"


class Word(NamedTuple):
    """A row of the vocabulary."""

    role: str
    name: str = ""  # In English.
    kinds: tuple[str, ...] = ()  # Those that a garment may be found as.
    synonyms: tuple[str, ...] = ()  # In English, with the name: a model's label may be any of them.


def folded(text: str) -> str:
    """Returns the text without case, accents or the marks inside words, at the same length."""
    plain = (c if is_ideograph(c) else unicodedata.normalize("NFD", c)[0].lower()[0] for c in text)
    return "".join(" " if c in "-_'’" else c for c in plain)


def is_ideograph(character: str) -> bool:
    """Returns whether it is an ideograph or kana, whose scripts put no spaces between words."""
    return character >= _FIRST_IDEOGRAPH


@cache
def forms_of(language: str) -> dict[str, Word]:
    """Returns a language's words by every folded spelling, inflected ones too."""
    listed, inflected = {}, {}
    for row in _rows():
        synonyms = (row["name"], *_split(row[ENGLISH])) if row["name"] else ()
        word = Word(row["role"], row["name"], _split(row["kinds"]), synonyms)
        for form in map(folded, synonyms if synonyms and language == ENGLISH else _split(row[language])):
            listed[form] = word
            if word.role in CONTENT:
                for words in product(*(_inflections(word, language) for word in form.split())):
                    inflected[" ".join(words)] = word
    return inflected | listed


def _inflections(word: str, language: str) -> list[str]:
    feminine = [word[:-1] + "a", word[:-1] + "as"] if language == "es" and word.endswith("o") else []
    return [word, *feminine, *(word + ending for ending in _ENDINGS.get(language, ()) if len(word) > 2)]


def _split(cell: str) -> tuple[str, ...]:
    return tuple(filter(None, cell.split("|")))


@cache
def _rows() -> list[dict[str, str]]:
    return list(csv.DictReader((shipped_dir("resources") / "vocabulary.csv").read_text("utf-8").splitlines()))
