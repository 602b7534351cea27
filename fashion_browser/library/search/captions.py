"""What the text encoder is given for a garment's phrases."""

from collections.abc import Sequence

import numpy as np

from fashion_browser.inference.model import Model
from fashion_browser.inference.spaces import unit
from fashion_browser.library.sentences.reading import Phrase, Sentence
from fashion_browser.library.sentences.tokens import UNKNOWN
from fashion_browser.library.sentences.vocabulary import COLOUR, ENGLISH, KIND, TAG, WORDS

_ENGLISH_ORDER = (COLOUR, WORDS, TAG, KIND)


def caption_vector(model: Model, sentence: Sentence, phrases: Sequence[Phrase], noun: str = "") -> np.ndarray:
    """`noun` is the garment, where the phrases name none.

    The encoder reads English best, so it gets the vocabulary's English, and beside it whatever that lacks.
    """
    noun = "" if any(phrase.role == KIND for phrase in phrases) else noun
    whole = tuple(phrases) == sentence.phrases and not phrases[0].excluded
    typed = sentence.text if whole else " ".join(phrase.text for phrase in phrases)
    if sentence.language == ENGLISH:
        return model.encode_words(f"{noun} {typed}".strip())
    entries = [entry for phrase in phrases for entry in phrase.entries]
    known = sorted(
        (own for own in entries if own is not UNKNOWN), key=lambda own: _ENGLISH_ORDER.index(own.role)
    )
    english = " ".join([*(entry.name for entry in known), noun]).strip()
    vectors = [model.encode_words(english)] if english else []
    if len(known) < len(entries):
        vectors.append(model.encode_words(typed, sentence.language))
    return unit(np.sum(vectors, axis=0))


def added_vector(model: Model, sentence: Sentence, phrase: Phrase, garment: str) -> np.ndarray:
    """What a phrase adds to a garment. "Collar" alone is near every top, so taking it away finds no top."""
    english = sentence.language == ENGLISH
    if phrase.role in (KIND, COLOUR) or (not english and any(own is UNKNOWN for own in phrase.entries)):
        return caption_vector(model, sentence, [phrase])
    detail = phrase.text if english else " ".join(entry.name for entry in phrase.entries)
    return unit(model.encode_words(f"{garment} with {detail}") - model.encode_words(garment))
