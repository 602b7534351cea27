"""Compares two sets of photos by their labels and their unmatched pieces, and lays out the result."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from fashion_browser import vocabulary
from fashion_browser.arrays import chunks, softmax
from fashion_browser.desk.pieces import PhotoOrPiece, photo_of, photos_or_pieces_at
from fashion_browser.errors import LibraryError
from fashion_browser.files import true_path
from fashion_browser.garments import ACCESSORIES, CLOTHES, PIECE_KINDS, Box, LabelSchema, label_key
from fashion_browser.imaging import palettes
from fashion_browser.imaging.colours import FAMILIES, Colour, shared_palette
from fashion_browser.library.library import Library
from fashion_browser.library.listing.filtering import KIND
from fashion_browser.library.listing.photos import PieceTable
from fashion_browser.library.query import Filters, Query
from fashion_browser.library.records import FolderRecord, PieceRecord
from fashion_browser.library.storage import meanings
from fashion_browser.library.storage.labels import ATTRIBUTE, CATEGORY, COLOUR, TAG, Label
from fashion_browser.progress import Progress, no_progress
from fashion_browser.translation import N_, _
from fashion_browser.wording import group_title, label_title, percent, photo_count, piece_count, plural

_SEARCH_RESULTS = 100  # A search ranks every photo, so only its best results are compared.


class Side(NamedTuple):
    """One of the two sets: a folder, a board or a saved search."""

    source: Literal["folder", "board", "search"]
    name: str
    filters: Filters
    query: Query | None = None
    within: str = ""  # For a folder, the path of its parents in the library.

    @property
    def full_name(self) -> str:
        return f"{self.within}/{self.name}" if self.within else self.name

    @property
    def key(self) -> str:
        """The unambiguous name that `side_named` accepts."""
        return f"{self.source}:{next(iter(self.filters.folders)) if self.source == 'folder' else self.name}"


def all_sides(library: Library) -> list[Side]:
    return [
        *map(_folder_side, library.folders.tree()),
        *(Side("board", board.name, Filters(board=board.id)) for board in library.boards.all()),
        *(Side("search", search.name, search.filters, search.query) for search in library.searches.all()),
    ]


def _folder_side(folder: FolderRecord) -> Side:
    path = folder.path
    within = "/".join(path.parts[max(len(folder.root.parts) - 1, 1) : -1])
    return Side("folder", path.name or str(path), Filters(folders=frozenset({path})), within=within)


def side_named(library: Library, text: str) -> Side:
    """Returns the side with this path or name. “board:”, “search:” or “folder:” tells namesakes apart."""
    source, colon, name = text.partition(":")
    if not (colon and source in ("folder", "board", "search")):
        source, name = "", text
    sides = [side for side in all_sides(library) if source in ("", side.source)]
    path = true_path(Path(name))
    at_path = [side for side in sides if name and side.source == "folder" and path in side.filters.folders]
    candidates = [side for side in sides if not (at_path and side.source == "folder")]
    named = [side for side in candidates if label_key(side.name) == label_key(name)]
    if len(found := at_path + named) == 1:
        return found[0]
    if found:
        keys = " or ".join(f"“{side.key}”" for side in found)
        raise LibraryError(f"“{text}” could be {keys}; give one of those.")
    raise LibraryError(
        f"“{text}” is no folder, board or saved search of the library; check its name, or index it."
    )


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

    matches: int
    pieces: int
    evidence: float  # The effective sample size.

    @property
    def share(self) -> float:
        return self.matches / self.pieces if self.pieces else 0.0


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


def _charts_of(first: PieceTable, second: PieceTable) -> list[Chart]:
    """Returns the shares of the labels that either set has, in charts."""
    counters = _LabelCounter(first), _LabelCounter(second)
    charts = []
    for title, adds_up, labels in _sections(first.gallery.model.schema, {*first.labels(), *second.labels()}):
        counted = zip(labels, *(counter.count(labels, adds_up) for counter in counters), strict=True)
        shares = [
            LabelShare(label.type, label.name, (tally_a, tally_b), (photos_a, photos_b))
            for label, (tally_a, photos_a), (tally_b, photos_b) in counted
            if tally_a.matches or tally_b.matches
        ]
        if shares:
            shares.sort(key=lambda share: -sum(side.share for side in share.tallies))
            charts.append(Chart(title, adds_up, shares))
    notable = iter(beyond_chance([share.tallies for chart in charts for share in chart.shares]).tolist())
    for chart in charts:
        chart.shares[:] = [share._replace(notable=next(notable)) for share in chart.shares]
    return charts


def _sections(schema: LabelSchema, in_use: set[Label]) -> Iterator[tuple[str, bool, list[Label]]]:
    """Yields each chart's title, whether it adds up, and its labels."""
    yield _("Kinds"), True, [Label(KIND, kind) for kind in PIECE_KINDS]
    yield _("Categories"), True, sorted(label for label in in_use if label.type == CATEGORY)
    yield _("Main colours"), True, [Label(COLOUR, family) for family in FAMILIES]
    words, several = vocabulary.labels(), _("{group}: a piece may have several")
    for group in schema.groups:
        labels = [label for name in group.values if (label := Label(ATTRIBUTE, name)) in in_use]
        if group.exclusive:
            yield label_title(group.name), True, labels
            continue
        for choice, title in _CHOICES.items():
            chosen = [label for label in labels if label.name in words and words[label.name].choice == choice]
            labels = [label for label in labels if label not in chosen]
            yield _(title), True, chosen
        yield several.format(group=group_title(group.name)), False, labels
    others = (label for label in in_use if label.type == ATTRIBUTE and label.name not in schema.attributes)
    yield several.format(group=_("Other")), False, sorted(others)
    yield _("Your tags, by photo"), False, sorted(label for label in in_use if label.type == TAG)


class _LabelCounter:
    """Counts labels in one set."""

    def __init__(self, table: PieceTable) -> None:
        self._table = table
        _photos, self._first_rows, of_piece = np.unique(table.photos, return_index=True, return_inverse=True)
        # Copies of a picture share its number.
        self._pictures = np.unique(table.keys[self._first_rows], return_inverse=True)[1][of_piece]
        _keys, of_piece, repeats = np.unique(table.keys, return_inverse=True, return_counts=True)
        self._copies = repeats[of_piece]

    def count(self, labels: Sequence[Label], adds_up: bool) -> Iterator[tuple[Tally, np.ndarray]]:
        """Yields each label's tally and photos. In a chart that adds up, a row counts for its first label."""
        rows = self._chart_rows(labels) if adds_up else None
        taken = np.zeros(len(self._table), bool)
        for label in labels:
            having = self._having(label)
            if rows is None:
                counted = having | self._eligible(label)
            else:
                having, counted = having & rows & ~taken, rows
                taken |= having
            tally = count_label(having, counted, self._pictures, self._copies)
            yield tally, np.unique(self._table.photos[having])

    def _chart_rows(self, labels: Sequence[Label]) -> np.ndarray:
        """Returns a mask of the rows that a chart adds up to. Beside clothes, shoes don't count as cloth."""
        rows = np.zeros(len(self._table), bool)
        for label in labels:
            rows |= self._having(label) | self._eligible(label)
        clothes = rows & self._table.of_kinds(CLOTHES)
        is_choice = all(label.type == ATTRIBUTE and label.name in vocabulary.labels() for label in labels)
        if is_choice and clothes.any() and not any(meanings.is_category(label.name) for label in labels):
            return rows & ~self._table.of_kinds(_NOT_CLOTH)
        return rows

    def _having(self, label: Label) -> np.ndarray:
        table = self._table
        if label.type == KIND:
            return table.of_kinds([label.name])
        if label.type == COLOUR:
            return table.families == list(FAMILIES).index(label.name)
        is_category = label.type == CATEGORY or meanings.is_category(label.name)
        having = table.having(label, narrower=not is_category)
        return having & self._eligible(label) if label.type == TAG else having

    def _eligible(self, label: Label) -> np.ndarray:
        """Returns a mask of the rows that might have had a label, so that shoes don't dilute the sleeves."""
        eligible = np.zeros(len(self._table), bool)
        if label.type == TAG:
            eligible[self._first_rows] = True
        elif label.type == ATTRIBUTE and label.name in vocabulary.labels():
            kinds = (kind for kind in PIECE_KINDS if meanings.fits(label.name, kind))
            eligible = self._table.of_kinds(kinds) | ((self._table.kinds < 0) & self._has_attributes)
        elif label.type == ATTRIBUTE:
            eligible = self._has_attributes
        return eligible

    @cached_property
    def _has_attributes(self) -> np.ndarray:
        """A mask of the rows that have any attribute."""
        rows = np.zeros(len(self._table), bool)
        for label in self._table.labels():
            if label.type == ATTRIBUTE:
                rows |= self._table.having(label)
        return rows


def count_label(having: np.ndarray, counted: np.ndarray, pictures: np.ndarray, copies: np.ndarray) -> Tally:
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
    passed = np.zeros(len(pairs), bool)
    tests = np.arange(1, len(pairs) + 1)
    for index in np.argsort(p_values).tolist():
        passable = np.searchsorted(np.sort(least[~passed]), _SIGNIFICANCE / tests, side="right")
        if p_values[index] > _SIGNIFICANCE / tests[passable <= tests][0]:
            break
        passed[index] = True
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
    chances = softmax(-log_factorials[np.array(cells)].sum(axis=0))
    tails = chances[possible <= hits].sum(), chances[possible >= hits].sum()
    return [2 * min(tails), 2 * min(chances[0], chances[-1])]


_PALETTE_SIZE = 10
_PALETTE_SAMPLE = 1500  # Colours, at about three a piece.
_TINY_AREA = 0.04  # As a share of the photo.


@dataclass(frozen=True)
class SideSummary:
    name: str
    photos: int
    pieces: int
    palette: list[Colour]
    unmatched: list[PhotoOrPiece]  # The most unlike first.


@dataclass(frozen=True)
class SetComparison:
    sides: tuple[SideSummary, SideSummary]
    charts: list[Chart]

    @property
    def shares(self) -> list[LabelShare]:
        return [share for chart in self.charts for share in chart.shares]

    @property
    def title(self) -> str:
        return _("{first} against {second}", first=self.sides[0].name, second=self.sides[1].name)


def compare_sides(
    library: Library, first: Side, second: Side, progress: Progress = no_progress
) -> SetComparison:
    sides = first, second
    tables = [_read_table(library, side) for side in sides]
    vectors = [table.vectors() for table in tables]
    summaries = []
    for index, (side, table) in enumerate(zip(sides, tables, strict=True)):
        progress(index, 2)
        rows = unmatched(vectors[index], table.kinds, vectors[1 - index], tables[1 - index].kinds)
        shown = photos_or_pieces_at(table, rows)
        # Tiny pieces go last: they are often unlike everything, and rarely of interest.
        shown.sort(key=lambda piece: isinstance(piece, PieceRecord) and piece.box.area < _TINY_AREA)
        sample = table.palettes[:: 3 * len(table) // _PALETTE_SAMPLE + 1].tolist()
        colours = [colour for packed in sample for colour in palettes.unpack(packed)]
        palette = shared_palette(colours, _PALETTE_SIZE)
        name = side.full_name if first.name == second.name else side.name
        summaries.append(SideSummary(name, len(np.unique(table.photos)), len(table), palette, shown))
    return SetComparison((summaries[0], summaries[1]), _charts_of(*tables))


def _read_table(library: Library, side: Side) -> PieceTable:
    filters, query = side.filters, side.query
    if query is not None and not query.is_blank:
        filters = Filters(photos=frozenset(library.search(query, filters, _SEARCH_RESULTS).ids.tolist()))
    table = library.pieces.table(filters)
    if not len(table):
        reason = _("“{name}” has no analysed photos; add some, or wait until they are indexed.")
        raise LibraryError(reason.format(name=side.name))
    return table


_BATCH, _SAMPLE, _PIVOTS = 1000, 500, 64
_COPY_SIMILARITY = 0.99
_PERCENTILE = 2
_MIN_PIECES, _DEFAULT_THRESHOLD = 8, 0.5  # A smaller set gets the default threshold.


def unmatched(
    vectors: np.ndarray, kinds: np.ndarray, other: np.ndarray, other_kinds: np.ndarray
) -> np.ndarray:
    """Returns the rows of `vectors` with nothing like them of their kind in `other`, least alike first."""
    threshold, best = _similarity_threshold(other), np.full(len(vectors), -1.0)
    for kind in np.unique(kinds):
        rows, candidates = np.flatnonzero(kinds == kind), other[other_kinds == kind]
        best[rows] = _best_match_nearby(vectors[rows], candidates)  # Most find a match there.
        for batch in chunks(candidates, _BATCH):
            rows = rows[best[rows] < threshold]
            best[rows] = np.maximum(best[rows], _best_match(vectors[rows], batch))
    rows = np.flatnonzero(best < threshold)
    return rows[np.argsort(best[rows], kind="stable")]


def _best_match(vectors: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """Returns each vector's highest inner product with a candidate, or -1 with none."""
    batches = np.array_split(vectors, len(vectors) // _BATCH + 1)
    return np.concatenate([(batch @ candidates.T).max(axis=1, initial=-1) for batch in batches])


def _best_match_nearby(vectors: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """Returns `_best_match` among only the candidates that share a vector's nearest pivot, for speed."""
    best, pivots = np.full(len(vectors), -1.0), candidates[:: len(candidates) // _PIVOTS + 1]
    if len(pivots):
        cells = (vectors @ pivots.T).argmax(axis=1)
        candidates_cells = (candidates @ pivots.T).argmax(axis=1)
        for cell in np.unique(cells):
            nearby = candidates[candidates_cells == cell][:_BATCH]
            best[cells == cell] = _best_match(vectors[cells == cell], nearby)
    return best


def _similarity_threshold(vectors: np.ndarray) -> float:
    """Returns the similarity that nearly all of a set's pieces reach with another piece of that set.

    It depends on the set, since one studio's photos are all somewhat alike.
    """
    sample = vectors[:: len(vectors) // _SAMPLE + 1]
    others = np.full(len(sample), -np.inf)
    for batch in chunks(vectors, _BATCH):
        scores = batch @ sample.T
        scores[scores >= _COPY_SIMILARITY] = -np.inf
        others = np.maximum(others, scores.max(axis=0))
    others = others[np.isfinite(others)]
    return float(np.percentile(others, _PERCENTILE)) if len(others) >= _MIN_PIECES else _DEFAULT_THRESHOLD


_GUTTER, _LINE, _ROW, _BAR, _TILE = 36, 24, 34, 15, 96
_MAX_ROWS, _MAX_CHANGES = 9, 6
_FIGURE = 112  # The room for a share and its count.
_SIDE_INKS = ("muted", "accent")  # Fields of the theme.


class SheetElement(NamedTuple):
    """Text, a filled box, a picture or a link on the sheet. A link opens its `photos`."""

    look: Literal["title", "strong", "text", "small", "fill", "picture", "link"]
    box: Box
    text: str = ""
    ink: str = "text"  # A field of the theme, or #rrggbb.
    picture: PhotoOrPiece | None = None
    photos: np.ndarray | None = None

    def shifted(self, across: float, down: float) -> "SheetElement":
        x1, y1, x2, y2 = self.box
        return self._replace(box=Box(x1 + across, y1 + down, x2 + across, y2 + down))


Band = list[SheetElement]  # A strip across the sheet, with y from 0. A page never ends within one.


def height_of(band: Band) -> float:
    return max(element.box.y2 for element in band) + 22


def lay_out(comparison: SetComparison, width: float) -> list[Band]:
    """Returns the sheet from the top: summaries, notable changes, unmatched pieces, and each group's bars."""
    half = (width - _GUTTER) / 2
    first, second = comparison.sides

    def beside(left: Iterable[SheetElement], right: Iterable[SheetElement]) -> Band:
        return [*left, *(element.shifted(half + _GUTTER, 0) for element in right)]

    def changes(title: str, sign: int) -> Iterator[SheetElement]:
        chart = Chart(title.format(name=second.name), False, _largest_changes(comparison.shares, sign))
        return _bars(chart, comparison, half)

    bands = [beside(_summary(first, _SIDE_INKS[0], half), _summary(second, _SIDE_INKS[1], half))]
    line = Box(0, 0, width, _LINE)
    if any(share.notable for share in comparison.shares):
        bands.append(beside(changes(_("Grew in {name}"), 1), changes(_("Shrank in {name}"), -1)))
    else:
        bands.append([SheetElement("strong", line, _("No difference is larger than chance would give."))])
    bands.append(beside(_unmatched_tiles(first, second, half), _unmatched_tiles(second, first, half)))
    charts = [_bars(chart, comparison, half) for chart in comparison.charts]
    bands += [beside(*pair) for pair in zip_longest(charts[::2], charts[1::2], fillvalue=())]
    note = _("A share is of the pieces that can have that label. An arrow marks a difference beyond chance.")
    return [*bands, [SheetElement("small", line, note, "muted")]]


def _largest_changes(shares: Sequence[LabelShare], sign: int) -> list[LabelShare]:
    """Returns what grew or shrank most. Of “oversized” and “loose”, or “Shoes” and “shoes”, it gives one."""
    kinds = {share.name for share in shares if share.facet == KIND}
    changed = [share for share in shares if share.notable and share.change * sign > 0]
    changed.sort(key=lambda share: -abs(share.change))
    distinct = (share for share in changed if share.facet != CATEGORY or label_key(share.name) not in kinds)
    names = vocabulary.narrowest([share.name for share in distinct])
    return [share for share in changed if share.name in names][:_MAX_CHANGES]


def _summary(side: SideSummary, ink: str, width: float) -> Iterator[SheetElement]:
    """Yields a side's name, its counts and its palette."""
    yield SheetElement("fill", Box(0, 9, 12, 21), ink=ink)
    yield SheetElement("title", Box(20, 0, width, 30), side.name)
    counts = f"{photo_count(side.photos)} · {piece_count(side.pieces)}"
    yield SheetElement("text", Box(0, 30, width, 30 + _LINE), counts, "muted")
    edges = np.cumsum([0, *(colour.share for colour in side.palette)])
    for colour, left, right in zip(side.palette, edges, edges[1:], strict=False):
        swatch = Box(width * left / edges[-1], 60, width * right / edges[-1], 108)
        yield SheetElement("fill", swatch, ink=colour.hex)


def _shares_shown(chart: Chart) -> list[LabelShare]:
    """Returns the commonest shares and the notable. A chart that adds up gets one more, for all the rest."""
    shares = [share for rank, share in enumerate(chart.shares) if rank < _MAX_ROWS or share.notable]
    shares = shares[: 3 * _MAX_ROWS]

    def rest(side: int) -> Tally:
        pieces = shares[0].tallies[side].pieces
        return Tally(pieces - sum(share.tallies[side].matches for share in shares), pieces, 0)

    if chart.adds_up and (rest(0).matches or rest(1).matches):
        shares.append(LabelShare("", _("Other, or not sure"), (rest(0), rest(1)), (np.zeros(0), np.zeros(0))))
    return shares


def _whole_percents(tallies: Sequence[Tally], adds_up: bool) -> list[int]:
    """Rounds shares to whole percents. Those that add up come to 100, by the largest remainders."""
    if not adds_up:
        return [round(100 * tally.share) for tally in tallies]
    counts = [tally.matches for tally in tallies]
    percents, remainders = np.divmod(100 * np.array(counts), max(sum(counts), 1))
    if any(counts):
        percents[np.argsort(-remainders, kind="stable")[: 100 - percents.sum()]] += 1
    return percents.tolist()


def _bars(chart: Chart, comparison: SetComparison, width: float) -> Iterator[SheetElement]:
    """Yields a chart's title, and a row for each label with a bar for each side."""
    yield SheetElement("strong", Box(0, 0, width, _LINE), chart.title)
    if not chart.shares:
        yield SheetElement("text", Box(0, _LINE, width, 2 * _LINE), _("Nothing beyond chance."), "muted")
        return
    shares, left = _shares_shown(chart), min(0.36 * width, 150)
    percents = [_whole_percents([share.tallies[side] for share in shares], chart.adds_up) for side in (0, 1)]
    longest = max(tally.share for share in shares for tally in share.tallies)
    for row, share in enumerate(shares):
        top = _LINE + 4 + row * _ROW
        name = label_title(share.name) if share.facet else share.name
        arrow = "↑" if share.change > 0 else "↓"
        heading, ink = (f"{name} {arrow}", "accent_text") if share.notable else (name, "text")
        yield SheetElement("text", Box(0, top, left - 6, top + 2 * _BAR), heading, ink)
        for index, side in enumerate(comparison.sides):
            tally, photos, whole = share.tallies[index], share.photos[index], percents[index][row]
            y, end = top + index * _BAR, left + max((width - left - _FIGURE) * tally.share / longest, 1)
            rounded = "<1%" if tally.matches and not whole else percent(whole / 100)
            figure = f"{rounded} · {tally.matches:,}/{tally.pieces:,}" if tally.pieces else "–"
            yield SheetElement("fill", Box(left, y + 2, end, y + _BAR - 2), ink=_SIDE_INKS[index])
            yield SheetElement("small", Box(end + 6, y, width, y + _BAR), figure, "muted")
            if len(photos):
                text = f"{name} · {side.name} · {photo_count(len(photos))}"
                yield SheetElement("link", Box(left, y, width, y + _BAR), text, photos=photos)


def _unmatched_tiles(side: SideSummary, other: SideSummary, width: float) -> Iterator[SheetElement]:
    """Yields the count and the pictures of a side's pieces that have nothing like them in the other."""
    yield SheetElement("strong", Box(0, 0, width, _LINE), _("Only in {name}", name=side.name))
    line, count = Box(0, _LINE, width, 2 * _LINE), len(side.unmatched)
    if not count:
        text = _("{name} has something like every piece.", name=other.name)
        yield SheetElement("text", line, text, "muted")
        return
    text = plural(
        "{count} piece has nothing like it in {name}",
        "{count} pieces have nothing like them in {name}",
        count,
        name=other.name,
    )
    yield SheetElement("text", line, text, "accent_text")
    yield SheetElement("link", line, text, photos=np.unique([photo_of(shown) for shown in side.unmatched]))
    across = max(round(width / _TILE), 1)
    step = (width + 6) / across
    for index, shown in enumerate(side.unmatched[: 2 * across]):
        x, y = index % across * step, 2 * _LINE + 4 + index // across * step
        tile = Box(x, y, x + step - 6, y + step - 6)
        yield SheetElement("picture", tile, picture=shown)
        yield SheetElement("link", tile, photo_count(1), photos=np.array([photo_of(shown)]))
