"""Writes the text vectors of the vocabulary's words."""

from pathlib import Path

import numpy as np

from fashion_browser import vocabulary
from fashion_browser.files import write_atomically
from fashion_browser.inference.siglip.known_words import WORDS_FILE, word_arrays
from fashion_browser.inference.siglip.text import WORDING, spelt_out, text_encoder
from fashion_browser.training.saving import pack_arrays


def write_word_vectors(folder: Path) -> None:
    encoder = text_encoder()
    spellings = {vocabulary.folded(x): spelt_out(x) for word in vocabulary.words() for x in word.synonyms}
    captions = encoder.captions(list(spellings.values()), vocabulary.ENGLISH)
    commons = [encoder.captions(WORDING[x][1:], x).mean(axis=0) for x in vocabulary.LANGUAGES]
    arrays = word_arrays(dict(zip(spellings, captions, strict=True)), np.array(commons))
    write_atomically(folder / WORDS_FILE, pack_arrays(arrays))
