"""How a dataset's labels go wrong, learned from the labels and their cross-validated predictions.

A wrong label is another photo's, as after a slipped row; or any class, as after a slip of the hand; or one
that this class in particular is mistaken for. Which it mostly is decides which labels to suspect first.
"""

import numpy as np

from fashion_browser.curation.audit.findings import NEUTRAL_SCORE, NONE

_ROUNDS = 6
_FIRST_RATE = 0.03
_PRIOR_LABELS = 40  # What the first rates weigh against the dataset's own labels.
_PAIR_DOUBT = 16.0  # A pair of classes has to be confused more often than this before it is believed.
_PRIOR_RIGHT = 2.0


def log_odds_wrong(labels: np.ndarray, own: np.ndarray, best: np.ndarray, chances: np.ndarray) -> np.ndarray:
    """`own` is each label's log odds by its photo; `best` and `chances` are (n, k) guesses, or NONE and 0."""
    counts, total = np.bincount(labels), len(labels)
    shares = counts[labels] / total
    right, wrong = 1 / (1 + np.exp(-own)), 1 / (1 + np.exp(own))
    is_rival = (best != labels[:, None]) & (best != NONE)
    rivals = chances * is_rival
    rivals = rivals / np.maximum(rivals.sum(axis=1, keepdims=True), 1e-30) * wrong[:, None]
    pairs, pair_of = np.unique(best * len(counts) + labels[:, None], return_inverse=True)
    pair_of, mistaken = pair_of.reshape(best.shape), counts[np.clip(pairs // len(counts), 0, len(counts) - 1)]
    # For each label, its chance under the first two ways, if all labels went wrong that way.
    ways = np.stack([wrong * shares / np.maximum(1 - shares, 1 / total), wrong / max(len(counts) - 1, 1)])

    rates, pair_rates = np.full(2, _FIRST_RATE), np.full(len(pairs), _FIRST_RATE / 3)
    fitting = right
    for _ in range(_ROUNDS):
        by_way, by_pair = ways * rates[:, None], rivals * pair_rates[pair_of]
        likelihood = (1 - NEUTRAL_SCORE) * right + by_way.sum(axis=0) + by_pair.sum(axis=1)
        rates = ((by_way / likelihood).sum(axis=1) + _PRIOR_LABELS * _FIRST_RATE) / (total + _PRIOR_LABELS)
        confused = np.bincount(pair_of.ravel(), (by_pair / likelihood[:, None]).ravel())
        pair_rates = confused / (mistaken + 10)
        # A class whose labels are mostly wrong is rarer than the classifier took it to be.
        kept = np.bincount(labels, (1 - NEUTRAL_SCORE) * right / likelihood)
        right = (
            fitting
            * np.minimum((kept + _PRIOR_RIGHT) / (counts * kept.sum() / total + _PRIOR_RIGHT), 1)[labels]
        )
    pair_rates *= confused**2 / (confused**2 + _PAIR_DOUBT**2)
    odds = (rates @ ways + (rivals * pair_rates[pair_of]).sum(axis=1)) / right
    # Columns are ranked together, and one that is hard to tell from a photo isn't worse kept for that.
    scale = NEUTRAL_SCORE / (rates.sum() + (pair_rates * mistaken).sum() / total)
    return np.log(odds * scale / (1 - NEUTRAL_SCORE) + 1e-30)
