"""Turns a classifier's scores into tags, and checks each piece's kind against its category.

The shipped models' classifiers score the whole vocabulary. A user's model on frozen SigLIP runs one of them
beside its own, so its labels are added to the vocabulary's.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from fashion_browser import vocabulary
from fashion_browser.arrays import unit
from fashion_browser.datasets.metrics import decide_attributes
from fashion_browser.garments import (
    ACCESSORIES,
    CLOTHES,
    OTHER_KIND,
    PIECE_KINDS,
    AttributeGroup,
    LabelSchema,
    label_key,
)
from fashion_browser.imaging.colours import FAMILIES, Colour
from fashion_browser.inference.card import ModelCard, VectorLayout
from fashion_browser.inference.features import Features
from fashion_browser.inference.runtime import Graph

LIKELY = 0.5  # A label of the vocabulary holds from this calibrated score.
TYPE_GROUP = "type"  # Beside a user's categories, the vocabulary's are a group of attributes.

_MISFIT = 0.02  # Of a label's score on another kind of piece. Not 0, since the kind may be the mistake.
_SCORE_FLOOR = 0.01  # Added to a classifier's scores, so that it can't overrule a finder that is sure.
_SURE_CATEGORY = 0.4  # Under it, a broader category that is likely comes first.
_CATEGORY_WEIGHT = 0.3  # Of a category's vote for another kind than the piece head found. The head's is 1.
# Pairs that contradict each other though they are of no one choice. The likelier one holds.
_CLASHES = (
    *(("solid", other) for other in ("patterned", "colour_block", "ombre")),
    *(("crew_neckline", other) for other in ("shirt_collar", "stand_collar", "lapel")),
)
_PLAIN = 0.5  # The share from which a colour is the whole garment's.
_KINDS = tuple("" if kind == OTHER_KIND else kind for kind in PIECE_KINDS)  # As the vocabulary calls them.

Kinds = Sequence[str | None]  # A piece's kind for each row, or None for a whole photo.
PieceClasses = Sequence[np.ndarray | None]  # Each row's `PieceFeatures.class_scores`, or nothing for any.


@dataclass(frozen=True, eq=False)
class Predictions:
    """Scores for a batch of stored vectors, and the decisions made from them."""

    categories: np.ndarray  # (n, categories) calibrated probabilities.
    attributes: np.ndarray  # (n, attributes) calibrated probabilities.
    present: np.ndarray  # (n, attributes) bool: the best of a one-of-N group, or above its threshold.
    shown: np.ndarray  # (n, attributes) bool: present, and fit to be a tag of this photo.
    garment: np.ndarray  # (n,) bool: it shows clothes, and not an accessory or something else.
    tagged: np.ndarray  # (n,) bool: it gets tags, being clothes or another thing that has labels.
    categorised: np.ndarray  # (n,) bool: the best category holds. A user's may have none for shoes.


def run_classifier(graph: Graph, layout: VectorLayout, vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the probabilities of the categories and of the attributes."""
    scores = graph.run(vectors=np.asarray(vectors[:, layout.learned], np.float32))
    return scores["categories"], scores["attributes"]


# A user's labels


def decide_user_labels(
    card: ModelCard,
    categories: np.ndarray,
    attributes: np.ndarray,
    garment: np.ndarray,
    kinds: Kinds,
    classes: PieceClasses = (),
) -> Predictions:
    """Decides which of a user's labels hold."""
    schema = card.labels
    from_finder, has_class = np.zeros((2, len(garment)), bool)
    is_new_class = np.array([not known for known in card.finding.kinds] if card.finding else [], bool)
    for row, (kind, class_scores) in enumerate(zip_longest(kinds, classes)):
        if class_scores is None and kind == OTHER_KIND and is_new_class.any():
            class_scores = is_new_class
        if class_scores is not None:
            # The finder knows what is there, and the classifier is a second opinion on its name.
            both = np.sqrt(class_scores * (categories[row] + _SCORE_FLOOR))
            categories[row] = both / (both.sum() or 1)
            from_finder[row], has_class[row] = True, class_scores.any()
    for kind in filter(None, set(kinds)):
        rows = np.array([row_kind == kind for row_kind in kinds]) & ~from_finder
        fitting = categories[rows] * [1 if _fits(card, name, kind) else _MISFIT for name in schema.categories]
        categories[rows] = fitting / fitting.sum(axis=1, keepdims=True)
    present = decide_attributes(schema, attributes, np.array(card.calibration.thresholds or 0.5))
    names: tuple[str | None, ...] = schema.categories or (None,)
    best = categories.argmax(axis=1) if schema.categories else np.zeros(len(garment), int)
    tagged, shown = garment.copy(), present.copy()
    for index in np.unique(best):
        shown[best == index] &= np.array(
            [schema.is_tag(name, names[index]) for name in schema.attributes], bool
        )
        tagged[best == index] |= names[index] in card.calibration.other_categories
    tagged = np.where(from_finder, has_class, tagged)
    return Predictions(categories, attributes, present, shown & tagged[:, None], garment, tagged, tagged)


def _fits(card: ModelCard, category: str, kind: str) -> bool:
    """Returns whether a piece of this kind can be of the category. DeepFashion counts a coat as full-body."""
    if kind not in ACCESSORIES and kind not in CLOTHES:  # A bra may have been filed as either.
        return True
    if (category in card.calibration.other_categories) == (kind in CLOTHES):
        return False
    garment_type = card.labels.garment_types.get(category)
    return garment_type in (None, CLOTHES.get(kind)) or (garment_type, kind) == ("full", "outerwear")


# The vocabulary's labels


class _Rules(NamedTuple):
    """What the vocabulary says about a schema's labels, as arrays. Kinds are positions in `_KINDS`."""

    kind_of: np.ndarray  # (categories,)
    # (kinds, categories) bool: the head may find it as that kind, as it finds a jumpsuit as a dress.
    found_as: np.ndarray
    fits: np.ndarray  # (kinds, categories) bool: it may keep that kind, as a jumpsuit may not keep "dress".
    applies: np.ndarray  # (kinds, attributes) bool.
    broader_categories: np.ndarray  # (categories, categories) bool: a row's category and all above it.
    broader_attributes: list[tuple[int, int]]  # An attribute's column, and that of one above it.
    choices: list[np.ndarray]  # The columns of attributes that exclude each other.


@cache
def _rules(categories: tuple[str, ...], attributes: tuple[str, ...]) -> _Rules:
    labels, column = vocabulary.labels(), {name: at for at, name in enumerate(attributes)}
    choices = np.array([labels[name].choice for name in attributes])
    return _Rules(
        kind_of=np.array([_KINDS.index(labels[name].kind) for name in categories]),
        found_as=np.array([[kind in labels[name].kinds for name in categories] for kind in _KINDS]),
        fits=np.array([[labels[name].fits(kind) for name in categories] for kind in _KINDS]),
        applies=np.array([[kind in labels[name].kinds for name in attributes] for kind in _KINDS]),
        broader_categories=np.array([np.isin(categories, vocabulary.with_broader(x)) for x in categories]),
        broader_attributes=[
            (column[name], column[above])
            for name in attributes
            for above in vocabulary.with_broader(name)[1:]
        ],
        choices=[
            *(np.flatnonzero(choices == choice) for choice in sorted(set(choices) - {""})),
            *(np.flatnonzero(np.isin(attributes, pair)) for pair in _CLASHES),
        ],
    )


def decide_vocabulary_labels(
    categories: np.ndarray,
    attributes: np.ndarray,
    kinds: Kinds,
    garment: np.ndarray,
    tagged: np.ndarray,
    schema: LabelSchema,
    thresholds: Sequence[float] = (),
) -> Predictions:
    """Decides which of the vocabulary's labels hold: the likely ones that fit the kind and each other."""
    rules = _rules(schema.categories, schema.attributes)
    kind_indices = np.array([PIECE_KINDS.index(kind) if kind else -1 for kind in kinds], int)
    kind = np.where(kind_indices < 0, _likeliest_kinds(rules, categories), kind_indices)
    # A whole photo may be of anything, but its likeliest kind comes first.
    categories = (categories + 1e-12) * np.where(rules.fits[kind], 1, 0.5 * (kind_indices < 0)[:, None])
    categories /= categories.sum(axis=1, keepdims=True)
    _promote_broader(rules, categories)

    attributes *= np.where(rules.applies[kind], 1, _MISFIT)
    for narrower, broader in rules.broader_attributes:
        np.maximum(attributes[:, broader], attributes[:, narrower], out=attributes[:, broader])
    present = (attributes >= np.array(thresholds or LIKELY)) & tagged[:, None]
    for columns in filter(len, rules.choices):
        best = (attributes[:, columns] * present[:, columns]).argmax(axis=1)
        present[:, columns] &= best[:, None] == np.arange(len(columns))
    for narrower, broader in rules.broader_attributes:
        present[:, narrower] &= present[:, broader]
    return Predictions(categories.astype(np.float32), attributes, present, present, garment, tagged, tagged)


def _likeliest_kinds(rules: _Rules, categories: np.ndarray) -> np.ndarray:
    return (categories @ np.eye(len(_KINDS), dtype=np.float32)[rules.kind_of]).argmax(axis=1)


def _promote_broader(rules: _Rules, categories: np.ndarray) -> None:
    """Boots that may be of three sorts are just boots: the narrowest likely category gets their sum."""
    above = rules.broader_categories
    rows = np.flatnonzero(categories.max(axis=1) < _SURE_CATEGORY)
    totals = categories[rows] @ above.astype(np.float32)
    # One that doesn't fit the piece has no score: short culottes are no trousers.
    likely = np.where((totals >= LIKELY) & (categories[rows] > 0), totals, np.inf)
    chosen, found = likely.argmin(axis=1), np.isfinite(likely.min(axis=1))
    categories[rows[found], chosen[found]] = np.minimum(totals[found, chosen[found]], 1)


class VocabularyTagger:
    """Tags vectors with the vocabulary's labels, by a shipped model's classifier. `layout` is the vectors'.

    Unless `reads_parts`, they come from another landmark head, and only their pooled block is read.
    """

    def __init__(
        self,
        card: ModelCard,
        graph: Graph,
        colour_weights: np.ndarray,
        layout: VectorLayout,
        *,
        reads_parts: bool = True,
    ) -> None:
        self.card, self._graph, self._colour_weights = card, graph, colour_weights
        self._layout, self._reads_parts = layout, reads_parts

    def predict(
        self,
        vectors: np.ndarray,
        kinds: Kinds,
        garment: np.ndarray,
        tagged: np.ndarray,
        confidence: np.ndarray,
    ) -> Predictions:
        """Tags the vectors. An attribute is no likelier than its piece, so `confidence` scales its score."""
        schema, thresholds = self.card.labels, self.card.calibration.thresholds
        categories, attributes = self._scores(vectors)
        attributes *= confidence[:, None]
        return decide_vocabulary_labels(categories, attributes, kinds, garment, tagged, schema, thresholds)

    def refine_pieces(self, photos: Sequence[Features]) -> list[Features]:
        """Returns the photos with the kinds that their pieces' categories give, and products' colours named.

        A photo's only piece is tagged by the whole photo's vector, which doesn't depend on its outline.
        """
        pairs = [(photo, piece) for photo in photos for piece in photo.pieces]
        if not pairs:
            return list(photos)
        is_product = np.array([len(photo.pieces) == 1 and not piece.has_class for photo, piece in pairs])
        vectors = [(photo if len(photo.pieces) == 1 else piece.features).vector for photo, piece in pairs]
        kinds = iter(self.final_kinds(np.array(vectors), [piece.kind for _photo, piece in pairs], is_product))
        refined = []
        for photo in photos:
            pieces = []
            for piece in photo.pieces:
                kind = next(kinds)
                # A glove that was taken for a bag is no piece, but whatever a user's finder found is one.
                if kind != OTHER_KIND or piece.has_class or piece.kind == OTHER_KIND:
                    pieces.append(replace(piece, kind=kind))
            if pieces and len(photo.pieces) == 1:
                features = self._name_colour(pieces[0].features, photo.vector)
                pieces = [replace(pieces[0], features=features, photo_vector=photo.vector)]
            refined.append(replace(photo, pieces=tuple(pieces)))
        return refined

    def final_kinds(self, vectors: np.ndarray, found: Sequence[str], is_product: np.ndarray) -> list[str]:
        """Weighs the kinds that the piece head `found` against the pieces' categories.

        A product, which is its photo's only piece, may become any kind, as the head knows little of products.
        The head is better at worn layers, so a piece of an outfit may only become a kind that the head
        doesn't know, as a dress becomes a jumpsuit.
        """
        rules = _rules(self.card.labels.categories, self.card.labels.attributes)
        kind_indices = np.array([PIECE_KINDS.index(kind) for kind in found])
        categories, same = self._scores(vectors)[0], rules.kind_of == kind_indices[:, None]
        as_product = _likeliest_kinds(rules, categories * np.where(same, 1, _CATEGORY_WEIGHT))
        is_unknown_to_head = rules.found_as[kind_indices] & ~rules.fits[kind_indices]
        new_kind = _likeliest_kinds(rules, categories * is_unknown_to_head)
        new_share = (categories * (is_unknown_to_head & (rules.kind_of == new_kind[:, None]))).sum(axis=1)
        in_outfit = np.where(_CATEGORY_WEIGHT * new_share > 1 - new_share, new_kind, kind_indices)
        return [PIECE_KINDS[kind] for kind in np.where(is_product, as_product, in_outfit)]

    def _scores(self, vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        layout = self.card.layout
        if not self._reads_parts:
            pooled = vectors[:, self._layout.pooled]
            vectors = np.zeros((len(vectors), layout.size), np.float32)
            vectors[:, layout.pooled] = pooled
        return run_classifier(self._graph, layout, vectors)

    def _name_colour(self, piece: Features, photo_vector: np.ndarray) -> Features:
        """Gives a plain piece's colour its family. The photo's vector can tell shaded navy from black."""
        if not piece.colours or piece.colours[0].share < _PLAIN:
            return piece
        main, *others = piece.colours
        inputs = colour_inputs(
            photo_vector[None, self._layout.pooled], piece.vector[None, self._layout.colour], [main]
        )
        family = list(FAMILIES)[int((inputs @ self._colour_weights).argmax())]
        return replace(piece, colours=(main.within_family(family), *others))


def colour_inputs(pooled: np.ndarray, histograms: np.ndarray, colours: Sequence[Colour]) -> np.ndarray:
    """Returns what a colour's family is read from: the photo, the pixels, and each family's distance."""
    distances = np.minimum([colour.family_distances() for colour in colours], 30) / 30
    return np.hstack([unit(pooled.astype(np.float32)), histograms, distances, np.ones((len(colours), 1))])


# Both together


class JoinedLabels:
    """A user's labels, and after them those of the vocabulary that have other names."""

    def __init__(self, users: LabelSchema, vocabulary_labels: LabelSchema) -> None:
        taken = set(map(label_key, (*users.categories, *users.attributes)))
        self._has_categories = bool(users.categories)
        types = AttributeGroup(
            TYPE_GROUP, vocabulary_labels.categories * self._has_categories, exclusive=True
        )
        offered = (types, *vocabulary_labels.groups)
        self._kept = np.array([label_key(name) not in taken for group in offered for name in group.values])
        titles = {label_key(group.name) for group in users.groups}
        groups = [
            replace(group, name=f"other {group.name}" if group.name in titles else group.name, values=values)
            for group in offered
            if (values := tuple(name for name in group.values if label_key(name) not in taken))
        ]
        leading = users if self._has_categories else vocabulary_labels
        self.schema = LabelSchema(leading.categories, (*users.groups, *groups), leading.garment_types)

    def join(self, by_user: Predictions, by_vocabulary: Predictions) -> Predictions:
        leading = by_user if self._has_categories else by_vocabulary
        scores, present = by_vocabulary.attributes, by_vocabulary.present
        if self._has_categories:
            best = by_vocabulary.categories == by_vocabulary.categories.max(axis=1, keepdims=True)
            scores = np.hstack([by_vocabulary.categories, scores])
            present = np.hstack([best & by_vocabulary.tagged[:, None], present])
        return Predictions(
            categories=leading.categories,
            attributes=np.hstack([by_user.attributes, scores[:, self._kept]]),
            present=np.hstack([by_user.present, present[:, self._kept]]),
            shown=np.hstack([by_user.shown, present[:, self._kept]]),
            garment=by_user.garment,
            tagged=by_user.tagged | by_vocabulary.tagged,
            categorised=leading.categorised,
        )
