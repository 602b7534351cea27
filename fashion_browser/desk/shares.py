"""How common each label is in two sets of pieces, and which differences are more than chance."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fashion_browser import vocabulary
from fashion_browser.garments import ACCESSORIES, CLOTHES, PIECE_KINDS, LabelSchema
from fashion_browser.imaging.colours import FAMILIES
from fashion_browser.library.listing.filtering import KIND
from fashion_browser.library.listing.photos import PieceTable
from fashion_browser.library.storage import meanings
from fashion_browser.library.storage.labels import ATTRIBUTE, CATEGORY, COLOUR, TAG, Label
from fashion_browser.translation import N_, _
from fashion_browser.wording import group_title, label_title

_SIGNIFICANCE = 0.05  # The chance of reporting any difference between sets that differ only by chance.
_MIN_GAP = 0.02
_NOT_CLOTH = (*ACCESSORIES, "belt", "scarf", "legwear")
# The vocabulary's choices that get a chart of their own.
_CHOICES = {
    "print": N_("Print"),
    "cloth": N_("Cloth"),
    "neck": N_("Neck"),
    "sleeve length": N_("Sleeve length"),
    "length": N_("Hem length"),
    "fit": N_("Fit"),
    "leg": N_("Leg"),
}


class Tally(NamedTuple):
    """How many pieces have a label, of those that can. A tag of the user's counts photos instead."""

    having: int
    pieces: int
    evidence: float  # The effective sample size.

    @property
    def share(self) -> float:
        return self.having / self.pieces if self.pieces else 0.0


class LabelShare(NamedTuple):
    facet: str
    name: str
    tallies: tuple[Tally, Tally]
    photos: tuple[np.ndarray, np.ndarray]
    notable: bool = False

    @property
    def change(self) -> float:
        return self.tallies[1].share - self.tallies[0].share


class Chart(NamedTuple):
    title: str
    adds_up: bool  # Its shares are all of the same pieces, and none of those counts twice.
    shares: list[LabelShare]  # The commonest first.


def charts_of(first: PieceTable, second: PieceTable) -> list[Chart]:
    """Returns the shares of the labels that either set has, in charts."""
    counters, charts = (_Counter(first), _Counter(second)), []
    for title, adds_up, labels in _sections(first.gallery.model.schema, {*first.labels(), *second.labels()}):
        counted = zip(labels, *(counter.count(labels, adds_up) for counter in counters), strict=True)
        shares = [
            LabelShare(label.kind, label.name, (tally_a, tally_b), (photos_a, photos_b))
            for label, (tally_a, photos_a), (tally_b, photos_b) in counted
            if tally_a.having or tally_b.having
        ]
        if shares:
            shares.sort(key=lambda share: -sum(side.share for side in share.tallies))
            charts.append(Chart(title, adds_up, shares))
    notable = iter(beyond_chance([share.tallies for chart in charts for share in chart.shares]).tolist())
    return [x._replace(shares=[share._replace(notable=next(notable)) for share in x.shares]) for x in charts]


def _sections(schema: LabelSchema, in_use: set[Label]) -> Iterator[tuple[str, bool, list[Label]]]:
    """Yields each chart's title, whether it adds up, and its labels."""
    yield _("Kinds"), True, [Label(KIND, kind) for kind in PIECE_KINDS]
    yield _("Categories"), True, sorted(label for label in in_use if label.kind == CATEGORY)
    yield _("Main colours"), True, [Label(COLOUR, family) for family in FAMILIES]
    words, several = vocabulary.labels(), _("{group}: a piece may have several")
    for group in schema.groups:
        labels = [label for name in group.values if (label := Label(ATTRIBUTE, name)) in in_use]
        if group.exclusive:
            yield label_title(group.name), True, labels
            continue
        for choice, title in _CHOICES.items():
            chosen = [x for x in labels if x.name in words and words[x.name].choice == choice]
            labels = [label for label in labels if label not in chosen]
            yield _(title), True, chosen
        yield several.format(group=group_title(group.name)), False, labels
    others = sorted(x for x in in_use if x.kind == ATTRIBUTE and x.name not in schema.attributes)
    yield several.format(group=_("Other")), False, others
    yield _("Your tags, by photo"), False, sorted(label for label in in_use if label.kind == TAG)


class _Counter:
    """Counts labels in one set."""

    def __init__(self, table: PieceTable) -> None:
        self._table = table
        _photos, self._firsts, of_piece = np.unique(table.photos, return_index=True, return_inverse=True)
        # Copies of a picture share its number.
        self._pictures = np.unique(table.keys[self._firsts], return_inverse=True)[1][of_piece]
        _keys, of_piece, repeats = np.unique(table.keys, return_inverse=True, return_counts=True)
        self._copies = repeats[of_piece]

    def count(self, labels: Sequence[Label], adds_up: bool) -> Iterator[tuple[Tally, np.ndarray]]:
        """Yields each label's tally, and the photos that have it."""
        among = self._among(labels) if adds_up else None
        free = np.ones(len(self._table), bool) if among is None else among.copy()
        for label in labels:
            having = self._having(label) & free
            if adds_up:
                free &= ~having
            counted = having | self._able(label) if among is None else among
            yield tally(having, counted, self._pictures, self._copies), np.unique(self._table.photos[having])

    def _among(self, labels: Sequence[Label]) -> np.ndarray:
        """Returns a mask of the rows that a chart adds up to. Beside clothes, shoes don't count as cloth."""
        among = np.zeros(len(self._table), bool)
        for label in labels:
            among |= self._having(label) | self._able(label)
        clothes = among & self._table.of_kinds(CLOTHES)
        is_choice = all(x.kind == ATTRIBUTE and x.name in vocabulary.labels() for x in labels)
        if is_choice and clothes.any() and not any(meanings.is_category(x.name) for x in labels):
            return among & ~self._table.of_kinds(_NOT_CLOTH)
        return among

    def _having(self, label: Label) -> np.ndarray:
        table = self._table
        if label.kind == KIND:
            return table.of_kinds([label.name])
        if label.kind == COLOUR:
            return table.families == list(FAMILIES).index(label.name)
        having = table.having(
            label, narrower=not (label.kind == CATEGORY or meanings.is_category(label.name))
        )
        return having & self._able(label) if label.kind == TAG else having

    def _able(self, label: Label) -> np.ndarray:
        """Returns a mask of the rows that might have had a label, so that shoes don't dilute the sleeves."""
        able = np.zeros(len(self._table), bool)
        if label.kind == TAG:
            able[self._firsts] = True
        elif label.kind == ATTRIBUTE and label.name in vocabulary.labels():
            kinds = (kind for kind in PIECE_KINDS if meanings.fits(label.name, kind))
            able = self._table.of_kinds(kinds) | ((self._table.kinds < 0) & self._described)
        elif label.kind == ATTRIBUTE:
            able = self._described
        return able

    @cached_property
    def _described(self) -> np.ndarray:
        """A mask of the rows that have any attribute."""
        described = np.zeros(len(self._table), bool)
        for label in self._table.labels():
            if label.kind == ATTRIBUTE:
                described |= self._table.having(label)
        return described


def tally(having: np.ndarray, counted: np.ndarray, pictures: np.ndarray, copies: np.ndarray) -> Tally:
    """Counts a label, given arrays with a value for each piece.

    Pieces of one picture are correlated, and so count for less in the sample size. Copies add nothing.
    """
    hits, sizes = np.bincount(pictures, having), np.bincount(pictures, counted)
    count, total = int(hits.sum()), int(sizes.sum())
    distinct = float((counted / copies).sum())
    if not 0 < count < total:
        return Tally(count, total, distinct)
    # Rao and Scott's correction for clustered samples.
    design_effect = ((hits - sizes * count / total) ** 2).sum() / (count * (1 - count / total))
    return Tally(count, total, min(total / max(design_effect, 1), distinct))


def beyond_chance(pairs: list[tuple[Tally, Tally]]) -> np.ndarray:
    """Returns which pairs differ, by Fisher's exact test with Holm's correction for many labels.

    As in Tarone's method, labels too rare ever to pass don't count among the many.
    """
    if not pairs:
        return np.zeros(0, bool)
    shares, sizes = np.array([[(side.share, round(side.evidence)) for side in pair] for pair in pairs]).T
    hits = np.rint(shares * sizes)
    log_factorials = np.array([math.lgamma(count + 1) for count in range(int(sizes.sum(axis=0).max()) + 1)])
    tables = np.vstack([hits, sizes]).T.astype(int).tolist()
    p_values, least = np.array([_fisher(log_factorials, *table) for table in tables]).T
    left, passed = np.ones(len(pairs), bool), np.zeros(len(pairs), bool)
    for index in np.argsort(p_values).tolist():
        tests = np.arange(1, len(pairs) + 1)
        able = np.searchsorted(np.sort(least[left]), _SIGNIFICANCE / tests, side="right")
        if p_values[index] > _SIGNIFICANCE / tests[able <= tests][0]:
            break
        left[index], passed[index] = False, True
    return passed & (np.abs(shares[0] - shares[1]) >= _MIN_GAP)


def _fisher(
    log_factorials: np.ndarray, hits: int, other_hits: int, size: int, other_size: int
) -> list[float]:
    """Returns a table's two-sided p-value, and the least that its margins allow.

    SciPy's statistics take longer to import than a comparison takes.
    """
    total = hits + other_hits
    possible = np.arange(max(total - other_size, 0), min(total, size) + 1)
    cells = (possible, size - possible, total - possible, other_size - total + possible)
    logs = -log_factorials[np.array(cells)].sum(axis=0)
    chances = np.exp(logs - logs.max())
    chances /= chances.sum()
    tails = chances[possible <= hits].sum(), chances[possible >= hits].sum()
    return [2 * min(tails), 2 * min(chances[0], chances[-1])]


def whole_percents(counts: Sequence[int]) -> list[int]:
    """Returns the counts' shares in whole percents that add up to 100, by the largest remainders."""
    percents, remainders = np.divmod(100 * np.array(counts), max(sum(counts), 1))
    percents[np.argsort(-remainders, kind="stable")[: (100 - percents.sum()) * any(counts)]] += 1
    return percents.tolist()
