"""Scores and orders the results of a search, for the library, the shared archive and `evaluate` alike.

A region is a whole photo or one piece in it, and a photo scores by its best region. A region's score is its
cosine with the query's vectors, plus what it gains by colour and label, less a penalty for another kind.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from fashion_browser.garments import CLOTHES
from fashion_browser.imaging import palettes
from fashion_browser.imaging.colours import Colour
from fashion_browser.inference.tags import LIKELY
from fashion_browser.library.listing.filtering import apply_filters, showing_any
from fashion_browser.library.listing.gallery import Gallery, Level, SpaceQuery
from fashion_browser.library.listing.snapshot import remembered
from fashion_browser.library.query import NO_FILTERS, Filters
from fashion_browser.library.search.sentences import kinds_named
from fashion_browser.library.storage.labels import CATEGORY, FROM_USER
from fashion_browser.vocabulary import labels as vocabulary_labels

# Weights in a search by words, beside cosines with text, which span about 0.2.
KIND_PENALTY, COLOUR_WEIGHT, LABEL_WEIGHT = 0.35, 0.3, 0.3
HINT_WEIGHT = 0.03  # A label's, where it mustn't drown a photo, or words that only the text encoder reads.
ACCESSORY_PENALTY = 0.1  # Where no garment is named, a colour or a pattern means clothes.
EXCLUDED_WEIGHT = 1.0  # An exclusion is a filter, and also pushes down what the tags missed.

# Weights in a search by photo, whose cosines span far more.
WORDS_WEIGHT = 7.0  # The change that the words ask for should lead.
OTHER_KIND_PENALTY = 0.7  # Otherwise a red bag finds red shorts before other bags.
# A related kind pays a fraction of that penalty, or a yellow coat would find yellow tees before other coats.
# The fraction falls as the score rises, since one garment may be found as a top here and as outerwear there.
_RELATED_KIND_SCORES, _RELATED_KIND_FRACTIONS = (0.45, 0.75), (0.55, 0.1)
NEAREST_EXAMPLE_WEIGHT = 0.8  # A board of coats and shoes asks for either, and not for something between.

_SHORTLIST_SIZE = 500  # Regions that an index proposes, where one vector doesn't decide alone.
_NEAR_COLOUR = 0.4  # The closeness from which an index prefers a region for its colour.
_MOST_REGIONS_PER_PHOTO = 32

Names = tuple[str, ...]
# Each is one of the mask functions below, and the kinds, labels or colours to give it.
_Preferences = tuple[tuple[Callable[[Gallery, tuple], np.ndarray], tuple], ...]


@dataclass(frozen=True, eq=False)
class Target:
    """One thing that a search looks for: usually a piece. "A red top with a white skirt" makes two."""

    queries: tuple[SpaceQuery, ...] = ()  # Vectors of a photo or of words, to be near to.
    colours: tuple[tuple[Colour | str, float], ...] = ()  # Colours or their names, with weights.
    labels: tuple[tuple[Names, float], ...] = ()  # What a piece gains by surely having any of the names.
    kinds: Names = ()
    kind_penalty: float = 0  # What a piece of another kind loses.
    related: Names = ()  # Other kinds, which lose only a fraction of that.
    without: Names = ()  # Labels, colours and kinds that rule a photo out.
    unwanted: bool = False  # As in "without a jacket": a photo loses this score instead of gaining it.
    level: Level = "pieces"  # Whether it is matched against pieces, whole photos or both.

    @property
    def is_one_vector(self) -> bool:
        return len(self.queries) <= 1 and not (self.colours or self.labels)

    def kind_penalties(self, of_kinds: Callable[[Names], np.ndarray], scores: np.ndarray) -> np.ndarray:
        """Returns what each piece loses, given its score and a function that masks some kinds."""
        penalties = self.kind_penalty * ~of_kinds(self.kinds)
        if not self.related:
            return penalties
        fractions = np.interp(scores, _RELATED_KIND_SCORES, _RELATED_KIND_FRACTIONS)
        return penalties * np.where(of_kinds(self.related), fractions, 1)


class SearchPlan(NamedTuple):
    """A query, as vectors and weights.

    A photo gets the mean of its scores for the wanted targets, less those for the unwanted. The first target
    gives each hit its region, and filters on garments apply to it alone.
    """

    targets: Sequence[Target]
    names_only: bool = False  # Only the photos that the words name are results.


def _no_ids() -> np.ndarray:
    return np.zeros(0, np.int64)


@dataclass(frozen=True, eq=False)
class SearchScope:
    """What is ranked: the regions of a gallery that pass the filters. The other fields hold photos' ids."""

    gallery: Gallery
    filters: Filters = NO_FILTERS
    name_matches: np.ndarray = field(default_factory=_no_ids)  # Their names hold the words: they come first.
    file_matches: np.ndarray = field(default_factory=_no_ids)  # Their file's name was typed: first of all.
    excluded: np.ndarray = field(default_factory=_no_ids)  # Their names hold a word that is excluded.
    query_photo: int | None = None  # It comes first.
    # Such as `Indexes.propose`. It narrows a large gallery to the regions that may be a target's k best.
    # It gets a mask of all that may match, then ever fewer that are preferred. Without it, all are scored.
    propose: Callable[[Target, list[np.ndarray], int], np.ndarray] | None = None


class Hits(NamedTuple):
    photos: np.ndarray
    regions: np.ndarray  # What matched in each, or 0 where only its name did.
    scores: np.ndarray

    @classmethod
    def joined(cls, *parts: "Hits") -> "Hits":
        blank = _no_ids(), _no_ids(), np.zeros(0, np.float32)
        return cls(*map(np.concatenate, zip(blank, *parts, strict=True)))

    def take(self, rows: np.ndarray | slice) -> "Hits":
        return Hits(*(values[rows] for values in self))

    def after(self, first: "Hits") -> "Hits":
        """Returns these hits behind others, whose scores are raised to be no lower."""
        return Hits.joined(first._replace(scores=first.scores.clip(self.scores.max(initial=0))), self)

    def first_of_each_photo(self) -> "Hits":
        return self.take(np.sort(np.unique(self.photos, return_index=True)[1]))

    def top(self, k: int) -> "Hits":
        """Keeps the best hit of each of the k best photos, best first. Of equals, the earlier id wins."""
        hits, most = self.take(np.isfinite(self.scores)), _MOST_REGIONS_PER_PHOTO * k
        if len(hits.scores) > most:
            hits = hits.take(hits.scores >= np.partition(hits.scores, -most)[-most])
        order = np.lexsort((hits.regions, hits.photos, -hits.scores))
        return hits.take(order).first_of_each_photo().take(slice(k))


def rank(plan: SearchPlan, scope: SearchScope, k: int) -> Hits:
    """Returns the k best photos, best first, each with its best region and a score of at most 1."""
    snapshot, scorer = scope.gallery.snapshot, _Scorer(plan.targets, scope)
    photos, passed = snapshot.photos, apply_filters(snapshot, scope.filters).photos
    k = min(k, len(photos))
    hits = Hits.joined()
    if not plan.names_only:
        hits = scorer.best(~photos.mask(scope.excluded) if len(scope.excluded) else None, k)
    if scope.query_photo and scope.query_photo not in hits.photos[:1]:
        hits = hits.after(scorer.best(photos.mask(np.array([scope.query_photo])), k))
    for ids in (scope.name_matches, scope.file_matches):
        if len(matches := ids[passed[ids]]):
            # A name is worth a score of one half, which no cosine with text reaches.
            first, unscored = scorer.best(photos.mask(matches), k), matches[:k]
            lowest = np.full(len(unscored), first.scores.min(initial=0), np.float32)
            first = Hits.joined(first, Hits(unscored, 0 * unscored, lowest)).first_of_each_photo().top(k)
            hits = hits.after(first._replace(scores=(1 + first.scores) / 2))
    return hits._replace(scores=np.minimum(hits.scores, 1)).first_of_each_photo().take(slice(k))


class _Scorer:
    """Scores a scope's regions for a list of targets."""

    def __init__(self, targets: Sequence[Target], scope: SearchScope) -> None:
        self._targets, self._filters, self._propose = targets, scope.filters, scope.propose
        self._gallery, self._snapshot = scope.gallery, scope.gallery.snapshot

    def best(self, within: np.ndarray | None, k: int) -> Hits:
        """Returns the k best photos, among those of the mask `within` if there is one."""
        first, *others = self._targets
        if not others:
            return self._score(first, self._regions_to_score(first, within, k)).top(k)
        wanted = [target for target in self._targets if not target.unwanted]
        photos = np.zeros(len(self._snapshot.photos), bool)
        for target in wanted:
            found = self._score(target, self._regions_to_score(target, within, k))
            photos[found.top(max(k, _SHORTLIST_SIZE)).photos] = True

        def best_in_each_photo(target: Target) -> Hits:
            ids = np.flatnonzero(self._allowed(target) & photos[self._gallery.photo_of])
            return self._score(target, ids).top(len(photos))

        hits = best_in_each_photo(first)
        totals = hits.scores / len(wanted)
        for target in others:
            found = best_in_each_photo(target)
            by_photo = np.full(len(photos), -target.kind_penalty, np.float32)
            by_photo[found.photos] = found.scores
            scores = by_photo[hits.photos]
            totals += -(scores + target.kind_penalty).clip(0) if target.unwanted else scores / len(wanted)
        return hits._replace(scores=totals).top(k)

    def _score(self, target: Target, ids: np.ndarray) -> Hits:
        scores = np.zeros(len(ids), np.float32)
        for colour, weight in target.colours:
            scores += weight * palettes.closeness(self._snapshot.regions["palette"][ids], colour)
        if target.labels:
            weights = np.array([weight for _names, weight in target.labels], np.float32)
            scores += weights @ self._label_scores(target, ids)
        for cosines in self._gallery.cosines(target.queries, ids):
            nearest, mean = cosines.max(axis=1), cosines.mean(axis=1)
            scores += NEAREST_EXAMPLE_WEIGHT * nearest + (1 - NEAREST_EXAMPLE_WEIGHT) * mean
        if target.kinds:
            scores -= target.kind_penalties(lambda kinds: _of_kinds(self._gallery, kinds)[ids], scores)
        return Hits(self._gallery.photo_of[ids], ids, scores)

    def _label_scores(self, target: Target, ids: np.ndarray) -> np.ndarray:
        """Returns a row for each label, from 0 to 1: half for having it, and half by its calibrated score.

        With no query vector, no index has narrowed the regions, so they are too many to score.
        """
        labels = [names for names, _weight in target.labels]
        having = np.array([_with_labels(self._gallery, names)[ids] for names in labels])
        by_hand = np.array([_labelled_by_user(self._gallery, names)[ids] for names in labels])
        likely = self._gallery.likelihoods(labels, ids) if target.queries else having
        refused = self._snapshot.regions["edited"][ids] & ~having & (likely >= LIKELY)
        return (having + np.where(by_hand, 1.0, likely * ~refused)) / 2

    def _regions_to_score(self, target: Target, within: np.ndarray | None, k: int) -> np.ndarray:
        """Returns the ids of the regions that are worth scoring: what an index proposes, or else all."""
        allowed = self._allowed(target)
        if within is not None:
            within = within[self._gallery.photo_of]
            allowed = allowed & within
        if not (
            self._propose
            and target.queries
            and (within is None or np.count_nonzero(allowed) > _SHORTLIST_SIZE)
        ):
            return np.flatnonzero(allowed)
        # Ever narrower masks: by kind, label and colour, and then beside what the other targets prefer.
        others = [other for other in self._targets if not (other is target or other.unwanted)]
        preferences = (*_preferences(target), *((_in_photos_with, _preferences(other)) for other in others))
        tiers = [allowed]
        for count in range(1, len(preferences) + 1):
            tier = self._allowed(target, preferences[:count])
            tiers.append(tier if within is None else tier & within)
        one_vector_decides = len(self._targets) == 1 and target.is_one_vector
        return self._propose(target, tiers, k if one_vector_decides else max(k, _SHORTLIST_SIZE))

    def _allowed(self, target: Target, preferences: _Preferences = ()) -> np.ndarray:
        """Returns a mask of the regions that a target may match, and that meet the preferences."""
        exclusions = tuple((other.without, other.kinds) for other in self._targets if other.without)
        is_first = target is self._targets[0]
        return _allowed_regions(self._gallery, self._filters, target.level, exclusions, is_first, preferences)


# Masks by region id. The gallery remembers them, so a search that is repeated or refined is quicker.


@remembered
def _allowed_regions(
    gallery: Gallery,
    filters: Filters,
    level: Level,
    exclusions: Sequence[tuple[Names, Names]],
    is_first: bool,
    preferences: _Preferences,
) -> np.ndarray:
    """Returns the regions of photos that pass. For the first target, a piece must pass itself."""
    if preferences:
        make_mask, wanted = preferences[-1]
        wider = _allowed_regions(gallery, filters, level, exclusions, is_first, preferences[:-1])
        return wider & make_mask(gallery, wanted)
    snapshot, photo_of = gallery.snapshot, gallery.photo_of
    photos, regions = apply_filters(snapshot, filters)
    for names, kinds in exclusions:
        # An exclusion is about the garment named, and in a photo without one about all of its clothes.
        of_kinds = snapshot.of_kinds(kinds)
        subjects = of_kinds | (snapshot.of_kinds(CLOTHES) & ~snapshot.photos_with(of_kinds)[photo_of])
        ruled_out = showing_any(snapshot, names, subjects)
        photos, regions = photos & ~ruled_out.photos, regions & ~ruled_out.regions
    allowed = gallery.searchable[level] & photos[photo_of]
    return allowed & (regions | snapshot.wholes) if is_first else allowed


def _preferences(target: Target) -> _Preferences:
    colours = tuple(colour for colour, weight in target.colours if weight > 0)
    related = target.related and target.kinds + target.related
    labels = [(_with_labels, names) for names, weight in target.labels if weight >= LABEL_WEIGHT]
    pairs = (_of_kinds, related), (_of_kinds, target.kinds), *labels, (_in_colours, colours)
    return tuple(pair for pair in pairs if pair[1])


@remembered
def _of_kinds(gallery: Gallery, kinds: Names) -> np.ndarray:
    """A whole photo is of the kinds of its pieces, and of the kind that its category names."""
    snapshot = gallery.snapshot
    if not gallery.model.finds_pieces and set(kinds) == set(CLOTHES):  # It takes any photo for clothes.
        return snapshot.wholes
    categories = [
        label
        for label, (label_type, name) in snapshot.labels.by_id.items()
        if label_type == CATEGORY and set(kinds).intersection(_kinds_of(name))
    ]
    pieces = snapshot.of_kinds(kinds)
    wholes = snapshot.regions.showing(categories) | snapshot.photos_with(pieces)[gallery.photo_of]
    return pieces | (wholes & snapshot.wholes)


def _kinds_of(category: str) -> Names:
    word = vocabulary_labels().get(category)
    return word.kinds if word else kinds_named(category)


@remembered
def _labelled_by_user(gallery: Gallery, names: Names) -> np.ndarray:
    """Returns a mask of the regions to which a person gave any of the labels."""
    regions = gallery.snapshot.regions
    postings = map(regions.with_label, gallery.snapshot.labels.named(names))
    return regions.mask(np.concatenate([_no_ids(), *(ids[scores == FROM_USER] for ids, scores in postings)]))


@remembered
def _with_labels(gallery: Gallery, names: Names) -> np.ndarray:
    return gallery.snapshot.regions.showing(gallery.snapshot.labels.named(names))


@remembered
def _in_colours(gallery: Gallery, colours: tuple[Colour | str, ...]) -> np.ndarray:
    packed = gallery.snapshot.regions["palette"]
    return np.any([palettes.closeness(packed, colour) >= _NEAR_COLOUR for colour in colours], axis=0)


@remembered
def _in_photos_with(gallery: Gallery, preferences: _Preferences) -> np.ndarray:
    """Returns a mask of the regions of photos in which one piece meets all of these preferences."""
    pieces = gallery.searchable["pieces"]
    for make_mask, wanted in preferences:
        pieces = pieces & make_mask(gallery, wanted)
    return gallery.snapshot.photos_with(pieces)[gallery.photo_of]
