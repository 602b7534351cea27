"""Photos whose file name, folder names, note or user's tags hold the words of a search."""

import numpy as np

from fashion_browser.library.listing.snapshot import Snapshot
from fashion_browser.library.sentences.reading import Sentence
from fashion_browser.library.sentences.vocabulary import WORDS
from fashion_browser.library.storage.database import Database
from fashion_browser.library.storage.photos.labels import TAG
from fashion_browser.library.storage.photos.listing_rows import with_words_holding
from fashion_browser.library.storage.photos.names import name_words, search_terms


def name_searches(sentence: Sentence) -> tuple[str, list[str]]:
    """The words to find by name, and those that exclude by name, as in "-lookbook".

    A tag such as "not for sale" is found by its name; "-black" doesn't find "black.jpg".
    """
    excluded = [phrase for phrase in sentence.phrases if phrase.excluded]
    literal = sentence.phrases and not (excluded and " -" in f" {sentence.text}")
    return sentence.text if literal else "", [own.text for own in excluded if own.role == WORDS]


def name_matches(
    database: Database, snapshot: Snapshot, passing: np.ndarray, sentence: Sentence
) -> tuple[np.ndarray, np.ndarray]:
    """The ids that the sentence names, and those that it excludes by name."""
    wanted, unwanted = name_searches(sentence)
    named = _holding(database, snapshot, passing, wanted) if wanted else np.zeros(0, np.int64)
    return named, np.concatenate(
        [named[:0], *(_holding(database, snapshot, passing, own) for own in unwanted)]
    )


def _holding(database: Database, snapshot: Snapshot, passing: np.ndarray, words: str) -> np.ndarray:
    """The ids in which every word is found somewhere."""
    terms = search_terms(words)
    matching = passing & bool(terms)
    tags = {label: name_words(label.name) for label in snapshot.in_use.values() if label.kind == TAG}
    for term in sorted(set(terms), key=len, reverse=True):
        if not matching.any():
            break
        in_folder = np.zeros(snapshot.folder_tree.size, bool)
        in_folder[[folder for folder, text in snapshot.folder_tree.words.items() if term in text]] = True
        matching &= (
            snapshot.flags(with_words_holding(database, term))
            | in_folder[snapshot.columns["folder"]]
            | snapshot.showing(label for label, text in tags.items() if term in text)
        )
    return np.flatnonzero(matching)
