"""The audit's machine learning: its inputs, cross-validation, classifiers and model of label noise.

The classifiers are fitted afresh for each fold, and expect some of their labels to be wrong.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from pathlib import Path

import numpy as np

from fashion_browser.arrays import chunks, unit
from fashion_browser.curation.annotation_features import Pieces
from fashion_browser.curation.audit.findings import CATEGORY_TARGET, NEUTRAL_SCORE, NONE
from fashion_browser.datasets.dataset import UNKNOWN, Dataset
from fashion_browser.datasets.splits import chosen_group, related_photos
from fashion_browser.garments import PIECE_KINDS, display_name
from fashion_browser.inference.card import VectorLayout
from fashion_browser.inference.model import Model
from fashion_browser.inference.siglip.text import text_encoder
from fashion_browser.library.features.store import FeatureTable
from fashion_browser.library.search.neighbours import nearest

_MOST_TRAINING_ROWS = 40_000  # More adds time and hardly any accuracy.


def folds(families: np.ndarray, known: np.ndarray, count: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yields the training rows, all `known`, and the held-out rows. A family stays in one fold."""
    generator = np.random.default_rng(0)
    numbers, family = np.unique(families, return_inverse=True)
    fold = generator.permutation(len(numbers))[family] % count
    shuffled = generator.permutation(len(families))
    for held_out in range(min(count, len(numbers))):
        training = shuffled[(known & (fold != held_out))[shuffled]]
        yield training[:_MOST_TRAINING_ROWS], np.flatnonzero(fold == held_out)


NEIGHBOURS = 32
_SPARE = 14  # To make up for the photo itself, its copies and its item's other views.
_SEARCH_DIMENSIONS = 96
_MOST_COMPARED = 8000
_VOTES = 8 / (8 + np.arange(NEIGHBOURS, dtype=np.float32))  # Nearer ones count for more.
_EXTRA_VOTE = 0.2


def nearest_unrelated(features: np.ndarray, families: np.ndarray) -> np.ndarray:
    """Returns (n, NEIGHBOURS) indices into `features`, nearest first, or NONE. Exact up to 8,000 rows."""
    vectors = unit(features[:, :_SEARCH_DIMENSIONS])
    neighbours = np.full((len(vectors), NEIGHBOURS), NONE, np.int32)
    for members in _neighbourhoods(vectors, np.arange(len(vectors))):
        _, indices = nearest(vectors[members], vectors[members], NEIGHBOURS + _SPARE)
        candidates = members[indices]
        candidates[(indices < 0) | (families[candidates] == families[members, None])] = NONE
        kept = np.argsort(candidates == NONE, axis=1, kind="stable")[:, :NEIGHBOURS]
        neighbours[members, : kept.shape[1]] = np.take_along_axis(candidates, kept, axis=1)
    return neighbours


def log_odds_against(labels: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    """Returns how much less often each photo's neighbours share its label than by chance."""
    known = labels != UNKNOWN
    weights = _VOTES * ((neighbours != NONE) & known[neighbours])
    share = known * (np.bincount(labels + 1)[labels + 1] - 1) / max(known.sum() - 1, 1)
    agreeing, total = (weights * (labels[neighbours] == labels[:, None])).sum(axis=1), weights.sum(axis=1)
    # The extra vote keeps a rare class, which could hardly have had any, from being suspect for that.
    support = (agreeing + _EXTRA_VOTE) / (share * total + _EXTRA_VOTE)
    return np.log((total - agreeing + _EXTRA_VOTE) / ((1 - share) * total + _EXTRA_VOTE) / support)


def _neighbourhoods(vectors: np.ndarray, members: np.ndarray) -> Iterator[np.ndarray]:
    """Splits the photos in half along their main axis, until each part is small."""
    if len(members) <= _MOST_COMPARED:
        yield members
        return
    axis = np.linalg.eigh(np.cov(vectors[members].T))[1][:, -1]
    for half in np.array_split(members[np.argsort(vectors[members] @ axis)], 2):
        yield from _neighbourhoods(vectors, half)


_DIMENSIONS = 256
_SAMPLE = 6000  # Rows that statistics are taken from.
BATCH = 8192  # Rows whose vectors are read at once.
_BLOCK_WEIGHTS = {"pooled": 1.0, "garment": 0.6, "parts": 0.6, "presence": 0.3, "colour": 0.15}
_BOX_WEIGHT = 0.15
_LABEL_WEIGHT = 0.4
_PIECE_WEIGHT, _BESIDE_WEIGHT = 0.4, 0.9
_OUTFIT_SCALE = 2  # A box's vector is half its photo's, so telling them apart takes larger weights.
_MOST_HINTS = 64
_RESTATES = 0.97  # The correlation from which one label merely repeats another.
_PRIOR_WEIGHT = 50
_LARGEST_FAMILY = 0.2  # Holding out a larger group would leave its classes with nothing to learn from.
_NEARLY_ALL = 0.85
_MOST_NAMES, _MOST_VALUES = 150, 24  # The text encoder takes a fifth of a second for each.


@dataclass(frozen=True, eq=False)
class AuditInputs:
    """What the classifiers read. Every array but `vectors` has an entry for each of `rows`."""

    rows: np.ndarray
    vectors: np.ndarray  # As stored, for the whole dataset.
    families: np.ndarray  # Copies, and views of one item, share a number.
    inputs: np.ndarray
    neighbours: np.ndarray  # Positions in `rows`.

    @classmethod
    def of(
        cls,
        dataset: Dataset,
        model: Model,
        table: FeatureTable,
        rows: np.ndarray,
        copies: Sequence[np.ndarray],
        pieces: Pieces | None = None,
    ) -> "AuditInputs":
        reduced = _reduced(table.vectors, rows, model.card.layout)
        families = related_photos(dataset, copies, chosen_group(dataset))[rows]
        if chosen_group(dataset) and np.bincount(families).max() > _LARGEST_FAMILY * len(rows):
            families = related_photos(dataset, copies)[rows]
        inputs = np.hstack([reduced, _box_hints(dataset.boxes[rows], table.sizes[rows])])
        if pieces and dataset.has_several_boxes:
            inputs = _OUTFIT_SCALE * np.hstack([inputs, _outfit_hints(dataset, rows, pieces)])
        return cls(rows, table.vectors, families, inputs, nearest_unrelated(reduced, families))


def choice_targets(dataset: Dataset) -> list[int]:
    """Returns the category, the one-of-N groups, and the groups that nearly always have one value."""
    targets = [CATEGORY_TARGET]
    for index, group in enumerate(dataset.schema.groups):
        values = _sampled(dataset.attributes[:, dataset.schema.group_columns[index]])
        counts = (values == 1).sum(axis=1)[(values != UNKNOWN).any(axis=1)]
        if group.exclusive or (len(group.values) > 2 and (counts == 1).sum() > _NEARLY_ALL * len(counts)):
            targets.append(index)
    return targets


def given_choices(dataset: Dataset, target: int) -> np.ndarray:
    """Returns each row's value of the category or of a group; UNKNOWN unless it has exactly one."""
    if target == CATEGORY_TARGET:
        return dataset.categories
    present = dataset.attributes[:, dataset.schema.group_columns[target]] == 1
    return np.where(present.sum(axis=1) == 1, present.argmax(axis=1), UNKNOWN)


def _reduced(vectors: np.ndarray, rows: np.ndarray, layout: VectorLayout) -> np.ndarray:
    """Projects the rows' stored vectors onto their main axes, with a total variance of about 1."""
    sample = vectors[_sampled(rows)].astype(np.float32)
    centre, scale = sample.mean(axis=0), np.zeros(layout.size, np.float32)
    for name, weight in _BLOCK_WEIGHTS.items():
        block = getattr(layout, name)
        scale[block] = weight / max(np.sqrt(sample[:, block].var(axis=0).sum()), 1e-3)
    sample = (sample - centre) * scale
    if len(sample) < layout.size:
        axes = np.linalg.svd(sample, full_matrices=False)[2][:_DIMENSIONS].T
    else:
        axes = np.linalg.eigh(sample.T @ sample)[1][:, ::-1][:, :_DIMENSIONS]
    axes = axes * scale[:, None] / max(np.sqrt((sample @ axes).var(axis=0).sum()), 1e-3)
    return np.concatenate([(vectors[chunk] - centre) @ axes for chunk in chunks(rows, BATCH)])


def _box_hints(boxes: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Returns each box's position and shape, which tell what garment of an outfit is meant."""
    edges = np.clip(boxes / np.tile(np.maximum(sizes, 1), 2), 0, 1)
    width, height = (np.maximum(edges[:, 2:] - edges[:, :2], 0.01)).T
    shape = np.log(height * sizes[:, 1] / (width * sizes[:, 0]))
    hints = np.ma.masked_invalid(np.column_stack([edges, height, shape]))
    standard = (hints - hints.mean(axis=0)) / np.ma.maximum(hints.std(axis=0), 0.05)
    return (_BOX_WEIGHT * standard).filled(0).astype(np.float32)


def _outfit_hints(dataset: Dataset, rows: np.ndarray, pieces: Pieces) -> np.ndarray:
    """Returns how each box overlaps the pieces found, and what else is labelled in its photo.

    From these a classifier learns the dataset's own way of drawing, such as a bag's box that holds its strap
    and much of a dress.
    """
    marks, holds, lies_in = relations = np.zeros((3, len(dataset), len(PIECE_KINDS)), np.float32)
    for photo, photo_pieces in pieces.items():
        boxes = dataset.boxes_by_row(dataset.photo_rows[photo])
        for piece, (row, box) in product(photo_pieces, boxes.items()):
            cell = row, PIECE_KINDS.index(piece.kind)
            marks[cell] += piece.row == row
            if piece.row in (None, row):
                holds[cell] = max(holds[cell], piece.box.share_inside(box))
                lies_in[cell] = max(lies_in[cell], box.share_inside(piece.box))
    categories = dataset.categories
    labelled = categories[:, None] == _commonest(np.bincount(categories[categories != UNKNOWN]))
    in_photo = np.zeros((len(dataset.photos), labelled.shape[1]), np.int32)
    np.add.at(in_photo, dataset.photo_of, labelled)
    beside = in_photo[dataset.photo_of[rows]] > labelled[rows]
    hints = np.hstack([*(_PIECE_WEIGHT * relations[:, rows]), _BESIDE_WEIGHT * beside], dtype=np.float32)
    return hints - hints.mean(axis=0)


def label_hints(dataset: Dataset, rows: np.ndarray, columns: slice | None) -> np.ndarray:
    """Returns a row's other labels, as evidence about these attributes or else the category."""
    sample = _sampled(rows)
    counts = (dataset.attributes[sample] == 1).sum(axis=0)
    if columns:
        counts[columns] = 0
    others = dataset.attributes[np.ix_(rows, _commonest(counts))]
    if columns:
        categories = dataset.categories[rows, None]
        common = _commonest(np.bincount(categories[categories != UNKNOWN]))
        others = np.hstack([others, np.where(categories == UNKNOWN, UNKNOWN, categories == common)])
    known, present = others != UNKNOWN, others == 1
    hints = ((present - present.sum(axis=0) / np.maximum(known.sum(axis=0), 1)) * known).astype(np.float32)

    # A label that merely repeats the one in question would let it vouch for itself.
    given = dataset.categories[sample]
    one_hot = dataset.attributes[sample, columns] == 1 if columns else given[:, None] == np.unique(given)
    values = one_hot - one_hot.mean(axis=0, dtype=np.float32)
    likeness = np.abs(unit(_sampled(hints).T) @ unit(values.T).T).max(axis=1)
    return _LABEL_WEIGHT * hints[:, likeness < _RESTATES]


def zero_shot_prior(
    model: Model, sample: AuditInputs, names: Sequence[str], group: str = ""
) -> np.ndarray | None:
    """Returns logits from the names of the categories or a group's values; None without a text encoder."""
    most = _MOST_VALUES if group else _MOST_NAMES
    if not (model.has_text and 1 < len(names) <= most) or model.needs_download:
        return None
    subject = f"garment, {display_name(group)}: " if group else ""
    prompts = [f"a fashion photo of a {subject}{display_name(name)}".lower() for name in names]
    texts = np.array([_encoded(prompt, model.backbone_dir) for prompt in prompts])
    pooled = (sample.vectors[chunk, model.card.layout.pooled] for chunk in chunks(sample.rows, BATCH))
    cosines = np.concatenate([unit(vectors.astype(np.float32)) @ texts.T for vectors in pooled])
    return _PRIOR_WEIGHT * (cosines - cosines.mean(axis=1, keepdims=True))


@lru_cache(maxsize=1024)
def _encoded(prompt: str, backbone_dir: Path | None) -> np.ndarray:
    return text_encoder(backbone_dir).encode([prompt])[0]


def _commonest(counts: np.ndarray) -> np.ndarray:
    return np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts), _MOST_HINTS)]


def _sampled(values: np.ndarray) -> np.ndarray:
    return values[:: -(-len(values) // _SAMPLE)]


_ITERATIONS = 30
_WEIGHT_DECAY = 1.0
_BIAS_DECAY = 0.3
_PRIOR_DECAY = 1.0
_STEP_SCALE = np.float32(8)  # Evens out the curvature of weights and biases, so that few steps suffice.
_UNSEEN_COUNT = 0.3
_RIDGE = 3.0
_NEWTON_STEPS = 8
_CALIBRATION_DECAY = 0.1


@dataclass(frozen=True, eq=False)
class ChoiceLearner:
    """A softmax over inputs and a zero-shot prior."""

    weights: np.ndarray
    bias: np.ndarray
    prior_weight: float
    counts: np.ndarray  # Of each class among the labels learned from.

    @classmethod
    def fit(cls, inputs: np.ndarray, prior: np.ndarray, labels: np.ndarray, classes: int) -> "ChoiceLearner":
        """Fits the softmax. A label is modelled as right or another photo's, so a wrong one pulls little."""
        from scipy.optimize import minimize

        counts = np.bincount(labels, minlength=classes)
        shares, rows = _shares(counts), np.arange(len(labels))

        def unpacked(values: np.ndarray) -> "ChoiceLearner":
            matrix = values[:-1].astype(np.float32).reshape(-1, classes)
            return cls(matrix[1:] * _STEP_SCALE, matrix[0], 1 + float(values[-1]), counts)

        def loss_and_gradient(values: np.ndarray) -> tuple[float, np.ndarray]:
            learner = unpacked(values)
            errors = learner.probabilities(inputs, prior)
            if_right = (1 - NEUTRAL_SCORE) * errors[rows, labels]
            likelihood = if_right + NEUTRAL_SCORE * shares[labels]
            errors[rows, labels] -= 1
            errors *= (if_right / likelihood)[:, None]
            gradient = [errors.sum(axis=0), (inputs.T @ errors).ravel() * _STEP_SCALE, (errors * prior).sum()]
            loss = -np.log(likelihood).sum(dtype=float) + decay @ values**2 / 2
            return loss, np.hstack(gradient) + decay * values

        decay = np.full((inputs.shape[1] + 1) * classes + 1, _WEIGHT_DECAY * _STEP_SCALE**2, float)
        decay[:classes], decay[-1] = _BIAS_DECAY, _PRIOR_DECAY
        options = {"maxiter": _ITERATIONS, "maxcor": 6}
        start = np.zeros_like(decay)
        return unpacked(minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options=options).x)

    def probabilities(self, inputs: np.ndarray, prior: np.ndarray) -> np.ndarray:
        bias = self.bias + np.log(_shares(self.counts))
        logits = inputs @ self.weights + self.prior_weight * prior + bias
        odds = np.exp(np.maximum(logits - logits.max(axis=1, keepdims=True), -40))
        return odds / odds.sum(axis=1, keepdims=True)


class TagLearner:
    """Ridge regression for yes-or-no labels: one solve serves a thousand of them."""

    def __init__(self, inputs: np.ndarray) -> None:
        self._centre = inputs.mean(axis=0)
        self._inputs = inputs - self._centre
        gram = self._inputs.T @ self._inputs + _RIDGE * np.eye(inputs.shape[1], dtype=np.float32)
        self._solver = np.linalg.inv(gram) @ self._inputs.T
        self._leverage = np.einsum("ij,ji->i", self._inputs, self._solver)[:, None]

    def evidence(self, labels: np.ndarray, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns each tag's log likelihood ratio for `inputs`, and its log odds among `labels`."""
        present, known = labels == 1, labels != UNKNOWN
        absent = known & ~present
        yes, no = present.sum(axis=0, dtype=np.float32), absent.sum(axis=0, dtype=np.float32)
        targets = (present - yes / np.maximum(yes + no, 1)) * known
        weights = self._solver @ targets
        # Leave-one-out scores show how well the tag separates on unseen photos.
        scores = (self._inputs @ weights - self._leverage * targets) / (1 - self._leverage)
        base_odds = np.log((yes + _UNSEEN_COUNT) / (no + _UNSEEN_COUNT))
        spread = np.sqrt((scores**2 * known).sum(axis=0) / np.maximum(yes + no, 1)) + 1e-6
        slope, offset = _calibration(scores / spread, present, known, base_odds)
        odds = slope * ((inputs - self._centre) @ weights) / spread + offset
        return (odds - base_odds) * trust(np.minimum(yes, no)), base_odds


def _calibration(
    scores: np.ndarray, present: np.ndarray, known: np.ndarray, base_odds: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Returns the slope and offset of Platt's scaling, fitted for every column at once."""
    slope, offset = np.zeros_like(base_odds), base_odds.copy()
    for _ in range(_NEWTON_STEPS):
        chances = 1 / (1 + np.exp(-np.clip(slope * scores + offset, -30, 30)))
        errors, weights = (chances - present) * known, chances * (1 - chances) * known
        by_slope = (errors * scores).sum(axis=0) + _CALIBRATION_DECAY * slope
        by_offset = errors.sum(axis=0) + _CALIBRATION_DECAY * (offset - base_odds)
        a, c = ((weights * term).sum(axis=0) + _CALIBRATION_DECAY for term in (scores**2, 1))
        b = (weights * scores).sum(axis=0)
        step = np.stack([c * by_slope - b * by_offset, a * by_offset - b * by_slope]) / (a * c - b * b)
        slope, offset = np.stack([slope, offset]) - step / np.maximum(np.abs(step).max(axis=0), 1)
    return np.maximum(slope, 0), np.where(slope > 0, offset, base_odds)


def trust(examples: np.ndarray) -> np.ndarray:
    """Returns the share of the evidence about a class to believe, given its number of examples."""
    return examples / (examples + 2)


def _shares(counts: np.ndarray) -> np.ndarray:
    smoothed = counts.astype(np.float32) + _UNSEEN_COUNT
    return smoothed / smoothed.sum()


_ROUNDS = 6
_FIRST_RATE = 0.03
_PRIOR_LABELS = 40  # The first rates count for as much as this many of the dataset's labels.
_PAIR_DOUBT = 16.0  # A pair of classes has to be confused more often than this before it is believed.
_PRIOR_RIGHT = 2.0


def log_odds_wrong(
    labels: np.ndarray, label_odds: np.ndarray, best: np.ndarray, chances: np.ndarray
) -> np.ndarray:
    """Returns the log odds that each label is wrong, under a noise model fitted to the dataset.

    A wrong label is another photo's, or any class at random, or one that this class is often mistaken for;
    expectation-maximisation finds the mix. `label_odds` is each label's predicted log odds, and `best` and
    `chances` are (n, k) predictions, or NONE and 0.
    """
    counts, total = np.bincount(labels), len(labels)
    shares = counts[labels] / total
    right, wrong = 1 / (1 + np.exp(-label_odds)), 1 / (1 + np.exp(label_odds))
    is_other = (best != labels[:, None]) & (best != NONE)
    others = chances * is_other
    others = others / np.maximum(others.sum(axis=1, keepdims=True), 1e-30) * wrong[:, None]
    pairs, pair_of = np.unique(best * len(counts) + labels[:, None], return_inverse=True)
    pair_of, mistaken = pair_of.reshape(best.shape), counts[np.clip(pairs // len(counts), 0, len(counts) - 1)]
    # For each label, its chance under the first two ways, if all labels went wrong that way.
    ways = np.stack([wrong * shares / np.maximum(1 - shares, 1 / total), wrong / max(len(counts) - 1, 1)])

    def explained(rates: np.ndarray, by_pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns each label's likelihood, and the next estimate of the first two ways' rates."""
        by_way = ways * rates[:, None]
        likelihood = (1 - NEUTRAL_SCORE) * right + by_way.sum(axis=0) + by_pairs
        found = (by_way / likelihood).sum(axis=1)
        return likelihood, (found + _PRIOR_LABELS * _FIRST_RATE) / (total + _PRIOR_LABELS)

    rates, pair_rates = np.full(2, _FIRST_RATE), np.full(len(pairs), _FIRST_RATE / 3)
    fitting = right
    for _ in range(_ROUNDS):
        by_pair = others * pair_rates[pair_of]
        likelihood, rates = explained(rates, by_pair.sum(axis=1))
        confused = np.bincount(pair_of.ravel(), (by_pair / likelihood[:, None]).ravel())
        pair_rates = confused / (mistaken + 10)
        # A class whose labels are mostly wrong is rarer than the classifier took it to be.
        kept = np.bincount(labels, (1 - NEUTRAL_SCORE) * right / likelihood)
        expected = counts * kept.sum() / total
        right = fitting * np.minimum((kept + _PRIOR_RIGHT) / (expected + _PRIOR_RIGHT), 1)[labels]
    pair_rates *= confused**2 / (confused**2 + _PAIR_DOUBT**2)
    # Pairs can explain any error, so the errors of those that aren't believed go back to the other ways.
    by_pairs = (others * pair_rates[pair_of]).sum(axis=1)
    for _ in range(_ROUNDS):
        rates = explained(rates, by_pairs)[1]
    odds = (rates @ ways + by_pairs) / right
    # Columns are ranked together, and one that is hard to tell from a photo isn't worse kept for that.
    scale = NEUTRAL_SCORE / (rates.sum() + (pair_rates * mistaken).sum() / total)
    return np.log(odds * scale / (1 - NEUTRAL_SCORE) + 1e-30)
