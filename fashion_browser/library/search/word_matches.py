"""Photos whose file name, folder names or user's tags hold the words of a search."""

import numpy as np

from fashion_browser.library.listing.snapshot import Snapshot
from fashion_browser.library.storage.database import Database
from fashion_browser.library.storage.labels import TAG
from fashion_browser.library.storage.listing_rows import with_name_holding
from fashion_browser.library.storage.names import name_words, search_terms


def named(database: Database, snapshot: Snapshot, passing: np.ndarray, words: str) -> np.ndarray:
    """The ids in which every word is found somewhere."""
    terms = search_terms(words)
    matching = passing & bool(terms)
    tags = {label: name_words(label.name.encode()) for label in snapshot.in_use.values() if label.kind == TAG}
    for term in sorted(set(terms), key=len, reverse=True):
        if not matching.any():
            break
        in_folder = np.zeros(snapshot.folder_tree.size, bool)
        in_folder[[folder for folder, text in snapshot.folder_tree.words.items() if term in text]] = True
        matching &= (
            snapshot.flags(with_name_holding(database, term))
            | in_folder[snapshot.columns["folder"]]
            | snapshot.showing(label for label, text in tags.items() if term in text)
        )
    return np.flatnonzero(matching)
