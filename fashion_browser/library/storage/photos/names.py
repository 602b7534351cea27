"""File and folder names, as people sort and search them."""

import os
import re
import unicodedata

_WORD = re.compile(r"\d+|[^\W\d_]+")
_SHORT_WORD = 3


def _folded(text: str) -> str:
    """Without case or accents, and without the stand-ins for bytes that aren't text."""
    letters = unicodedata.normalize("NFKD", text.encode(errors="ignore").decode()).casefold()
    return letters if letters.isascii() else "".join(c for c in letters if not unicodedata.combining(c))


def name_words(name: bytes | str) -> str:
    """Each word between spaces."""
    return f" {' '.join(_WORD.findall(_folded(os.fsdecode(name))))} "


def name_order(name: bytes) -> str:
    """Sorts "look 2" before "look 10"."""
    return re.sub(r"0*([0-9]+)", lambda number: f"{len(number[1]):02}{number[1]}", _folded(os.fsdecode(name)))


def search_terms(words: str) -> list[str]:
    """What `name_words` must contain. "red" finds neither "tailored" nor "reduced"; "flor" finds "floral"."""
    terms = []
    for word in _WORD.findall(_folded(words)):
        if word.isdigit() or not word.isascii():  # Some scripts put no spaces between words.
            terms.append(word)
        else:
            terms.append(f" {word} " if len(word) <= _SHORT_WORD else f" {word}")
    return terms
