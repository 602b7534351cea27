"""What the model's own classifiers offer where a dataset has no labels to learn from.

They may have been trained on this dataset, so they never judge a label that is given.
"""

import numpy as np

from fashion_browser import vocabulary
from fashion_browser.curation.annotation_features import Pieces, has_several_boxes
from fashion_browser.curation.audit.classifiers import chunks
from fashion_browser.curation.audit.findings import NONE, Fault, ranked
from fashion_browser.datasets.dataset import UNKNOWN, Dataset
from fashion_browser.datasets.values import label_key
from fashion_browser.inference.model import Model
from fashion_browser.library.sentences import kinds_named


def row_kinds(dataset: Dataset, pieces: Pieces) -> np.ndarray:
    """Returns each row's kind, or None: that of the piece in its box, or else what its class names."""
    named = [next(iter(kinds_named(name)), None) for name in dataset.schema.categories]
    kinds = np.array([*named, None], object)[dataset.categories]
    for found in pieces.values() if has_several_boxes(dataset) else ():
        for piece in found:
            if piece.row is not None:
                kinds[piece.row] = piece.kind
    return kinds


def rank_suggestions(
    dataset: Dataset, model: Model, vectors: np.ndarray, rows: np.ndarray, pieces: Pieces
) -> np.ndarray:
    """Returns blanks for the model's groups that the dataset lacks, and for the category if it has none."""
    schema, kinds = model.schema, row_kinds(dataset, pieces)
    taken = {label_key(name) for name in dataset.schema.attribute_groups}
    quiet = {name for name, word in vocabulary.labels().items() if word.quiet}
    pairs = zip(schema.attribute_groups, schema.attributes, strict=True)
    wanted = np.array([label_key(group) not in taken and name not in quiet for group, name in pairs], bool)
    columns = {name: column for column, name in enumerate(schema.attributes)}
    lacks_categories = bool(schema.categories) and (dataset.categories == UNKNOWN).all()
    entries = [ranked(Fault.PREDICTED, [], [])]
    for chunk in chunks(rows) if len(rows) and (lacks_categories or wanted.any()) else ():
        predictions = model.predict(vectors[chunk], kinds[chunk].tolist())
        if lacks_categories:
            scores = predictions.categories
            entries.append(ranked(Fault.UNLABELLED, chunk, scores.max(1), NONE, scores.argmax(1), blank=True))
        offered = predictions.shown & wanted
        for name, column in columns.items():  # What is floral needn't be called patterned.
            for broader in filter(columns.__contains__, vocabulary.with_broader(name)[1:]):
                offered[:, columns[broader]] &= ~offered[:, column]
        positions, attributes = np.nonzero(offered)
        chances = predictions.attributes[offered]
        entries.append(ranked(Fault.PREDICTED, chunk[positions], chances, attributes, True, blank=True))
    return np.concatenate(entries)
