"""Two sets of photos compared: choosing them, what sets them apart, and the layout of the resulting sheet."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from scipy.stats import hypergeom

from fashion_browser.datasets.values import label_key
from fashion_browser.desk.pieces import (
    PhotoOrPiece,
    label_masks,
    photo_of,
    photos_or_pieces_at,
    table_palette,
)
from fashion_browser.errors import LibraryError
from fashion_browser.files import true_path
from fashion_browser.garments import Box
from fashion_browser.imaging.colours import Colour
from fashion_browser.library.library import Library
from fashion_browser.library.listing.photos import PieceTable
from fashion_browser.library.query import Filters, Query
from fashion_browser.library.records import FolderRecord, PieceRecord
from fashion_browser.library.search.neighbours import nearest
from fashion_browser.progress import Progress, no_progress
from fashion_browser.translation import N_, _
from fashion_browser.wording import label_title, percent, photo_count, plural


class Tally(NamedTuple):
    """How many of a set's pieces have one label."""

    having: int
    pieces: int
    evidence: float  # The effective sample size.

    @property
    def share(self) -> float:
        return self.having / self.pieces if self.pieces else 0.0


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

    def as_filters(self, library: Library) -> Filters:
        query = self.query
        if query is None or not (query.by_photo or query.words or query.colour):
            return self.filters
        return Filters(photos=frozenset(library.search(query, self.filters, _SEARCH_RESULTS).ids.tolist()))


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


_FACET_ORDER = ("kind", "category", "attribute", "colour")
_PALETTE_SIZE = 10
_TINY_AREA = 0.04  # As a share of the photo.


class LabelShare(NamedTuple):
    facet: str
    name: str
    tallies: tuple[Tally, Tally]
    photos: tuple[np.ndarray, np.ndarray]
    notable: bool

    @property
    def change(self) -> float:
        return self.tallies[1].share - self.tallies[0].share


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
    shares: list[LabelShare]  # By facet, the commonest first.
    groups: dict[str, str]  # Each attribute's group.

    @property
    def title(self) -> str:
        return _("{first} against {second}").format(first=self.sides[0].name, second=self.sides[1].name)


def compare_sides(
    library: Library, first: Side, second: Side, progress: Progress = no_progress
) -> SetComparison:
    sides, tables = (first, second), [read_side(library, side) for side in (first, second)]
    vectors, summaries = [table.vectors() for table in tables], []
    for index, (side, table) in enumerate(zip(sides, tables, strict=True)):
        progress(index, 2)
        rows = unmatched(vectors[index], table.kinds, vectors[1 - index], tables[1 - index].kinds)
        shown = photos_or_pieces_at(table, rows)
        # Tiny pieces go last: they are often unlike everything, and rarely of interest.
        shown.sort(key=lambda piece: isinstance(piece, PieceRecord) and piece.box.area < _TINY_AREA)
        palette = table_palette(table.palettes, _PALETTE_SIZE)
        name = side.full_name if first.name == second.name else side.name
        summaries.append(SideSummary(name, len(np.unique(table.photos)), len(table), palette, shown))
    schema = library.required_model().schema
    groups = dict(zip(schema.attributes, schema.attribute_groups, strict=True))
    return SetComparison((summaries[0], summaries[1]), shares_of(*tables), groups)


def read_side(library: Library, side: Side) -> PieceTable:
    table = library.pieces.table(side.as_filters(library))
    if not len(table):
        reason = _("“{name}” has no analysed photos; add some, or wait until they are indexed.")
        raise LibraryError(reason.format(name=side.name))
    return table


def shares_of(first: PieceTable, second: PieceTable) -> list[LabelShare]:
    """Returns each label's share on both sides.

    A share is of the pieces that have any label of that facet, so shoes don't dilute the patterns.
    """
    tables, labels = (first, second), (label_masks(first), label_masks(second))
    keys = sorted({key for side in labels for key, mask in side.items() if mask.any()})
    tallies, photos = [], []
    for table, side in zip(tables, labels, strict=True):
        none, pictures = np.zeros(len(table), bool), _picture_numbers(table)
        _keys, of_piece, repeats = np.unique(table.keys, return_inverse=True, return_counts=True)
        copies = repeats[of_piece]
        counted = {
            facet: np.any([none, *(mask for key, mask in side.items() if key[0] == facet)], axis=0)
            for facet in _FACET_ORDER
        }
        tallies.append([tally(side.get(key, none), counted[key[0]], pictures, copies) for key in keys])
        photos.append([np.unique(table.photos[side.get(key, none)]) for key in keys])
    pairs = list(zip(*tallies, strict=True))
    found = zip(keys, pairs, zip(*photos, strict=True), beyond_chance(pairs).tolist(), strict=True)
    shares = [LabelShare(*key, pair, ids, notable) for key, pair, ids, notable in found]
    return sorted(shares, key=lambda s: (_FACET_ORDER.index(s.facet), -sum(side.share for side in s.tallies)))


def _picture_numbers(table: PieceTable) -> np.ndarray:
    """Returns a number for each piece's picture, which copies of that picture share."""
    _photos, first, of_piece = np.unique(table.photos, return_index=True, return_inverse=True)
    return np.unique(table.keys[first], return_inverse=True)[1][of_piece]


_SIGNIFICANCE = 0.05  # The chance of reporting any difference between sets that differ only by chance.
_MIN_GAP = 0.02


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
    """Returns which pairs differ, by Fisher's exact test with Holm's correction for many labels."""
    if not pairs:
        return np.zeros(0, bool)
    shares, sizes = np.array([[(side.share, round(side.evidence)) for side in pair] for pair in pairs]).T
    hits = np.rint(shares * sizes)
    table = (np.maximum(sizes.sum(axis=0), 1), hits.sum(axis=0), sizes[0])
    p_values = 2 * np.minimum(hypergeom.cdf(hits[0], *table), hypergeom.sf(hits[0] - 1, *table))
    order = np.argsort(p_values)
    passed = np.zeros(len(pairs), bool)
    passed[order] = np.logical_and.accumulate(p_values[order] * np.arange(len(pairs), 0, -1) <= _SIGNIFICANCE)
    return passed & (np.abs(shares[0] - shares[1]) >= _MIN_GAP)


_BATCH, _SAMPLE = 4000, 500
_COPY_SIMILARITY = 0.99
_PERCENTILE = 2
_MIN_PIECES, _DEFAULT_THRESHOLD = 8, 0.5  # A smaller set gets the default threshold.


def unmatched(
    vectors: np.ndarray, kinds: np.ndarray, other: np.ndarray, other_kinds: np.ndarray
) -> np.ndarray:
    """Returns the rows of `vectors` with nothing like them of their kind in `other`, least alike first."""
    threshold, best = _similarity_threshold(other), np.full(len(vectors), -1.0)
    for kind in np.unique(kinds):
        rows, candidates = np.flatnonzero(kinds == kind), np.flatnonzero(other_kinds == kind)
        for start in range(0, len(candidates), _BATCH):  # Most find a match in the first batch.
            scores = nearest(other[candidates[start : start + _BATCH]], vectors[rows], 1)[0][:, 0]
            best[rows] = np.maximum(best[rows], scores)
            if not len(rows := rows[best[rows] < threshold]):
                break
    rows = np.flatnonzero(best < threshold)
    return rows[np.argsort(best[rows], kind="stable")]


def _similarity_threshold(vectors: np.ndarray) -> float:
    """Returns the similarity that nearly all of a set's pieces reach with another piece of that set.

    It depends on the set, since one studio's photos are all somewhat alike.
    """
    scores = nearest(vectors, vectors[:: len(vectors) // _SAMPLE + 1], 8)[0]
    others = np.where(scores < _COPY_SIMILARITY, scores, -np.inf).max(axis=1)
    others = others[np.isfinite(others)]
    return float(np.percentile(others, _PERCENTILE)) if len(others) >= _MIN_PIECES else _DEFAULT_THRESHOLD


_GUTTER, _LINE, _ROW, _BAR, _TILE = 36, 24, 34, 15, 96
_MAX_ROWS, _MAX_CHANGES = 9, 6
_TITLES = {
    "kind": N_("Kinds"),
    "category": N_("Categories"),
    "attribute": N_("Other"),
    "colour": N_("Colours"),
}
_SIDE_INKS = ("muted", "accent")  # Fields of the theme.


class SheetElement(NamedTuple):
    """Text, a filled box, a picture or a link on the sheet. A link opens its `photos`."""

    look: Literal["title", "strong", "text", "small", "fill", "picture", "link"]
    box: Box
    text: str = ""
    ink: str = "text"  # A field of the theme, or #rrggbb.
    picture: PhotoOrPiece | None = None
    photos: np.ndarray | None = None


Band = list[SheetElement]  # A strip across the sheet, with y from 0. A page never ends within one.


def height_of(band: Band) -> float:
    return max(element.box.y2 for element in band) + 22


def lay_out(comparison: SetComparison, width: float) -> list[Band]:
    """Returns the sheet from the top: summaries, notable changes, unmatched pieces, and each group's bars."""
    half = (width - _GUTTER) / 2
    first, second = comparison.sides

    def beside(*columns: Iterator[SheetElement] | None) -> Band:
        return [
            item._replace(box=Box(item.box.x1 + x, item.box.y1, item.box.x2 + x, item.box.y2))
            for x, column in zip((0, half + _GUTTER), columns, strict=True)
            for item in column or ()
        ]

    def changes(title: str, sign: int) -> Iterator[SheetElement]:
        shares = [share for share in comparison.shares if share.notable and share.change * sign > 0]
        shares.sort(key=lambda share: -abs(share.change))
        return _bars(title.format(name=second.name), shares[:_MAX_CHANGES], comparison, half)

    bands = [beside(_summary(first, _SIDE_INKS[0], half), _summary(second, _SIDE_INKS[1], half))]
    line = Box(0, 0, width, _LINE)
    if any(share.notable for share in comparison.shares):
        bands.append(beside(changes(_("Grew in {name}"), 1), changes(_("Shrank in {name}"), -1)))
    else:
        bands.append([SheetElement("strong", line, _("No difference is larger than chance would give."))])
    bands.append(beside(_unmatched_tiles(first, second, half), _unmatched_tiles(second, first, half)))
    sections: dict[str, list[LabelShare]] = {}
    for share in comparison.shares:
        group = comparison.groups.get(share.name) if share.facet == "attribute" else None
        sections.setdefault(label_title(group) if group else _(_TITLES[share.facet]), []).append(share)
    charts = []
    for title, shares in sections.items():
        shown = [share for rank, share in enumerate(shares) if rank < _MAX_ROWS or share.notable]
        charts.append(_bars(title, shown[: 3 * _MAX_ROWS], comparison, half))
    bands += [beside(*pair) for pair in zip_longest(charts[::2], charts[1::2])]
    note = _("Shares are of pieces. An arrow marks a difference that chance is unlikely to give.")
    return [*bands, [SheetElement("small", line, note, "muted")]]


def _summary(side: SideSummary, ink: str, width: float) -> Iterator[SheetElement]:
    yield SheetElement("fill", Box(0, 9, 12, 21), ink=ink)
    yield SheetElement("title", Box(20, 0, width, 30), side.name)
    pieces = plural("{count} piece", "{count} pieces", side.pieces)
    counts = f"{photo_count(side.photos)} · {pieces}"
    yield SheetElement("text", Box(0, 30, width, 30 + _LINE), counts, "muted")
    edges = np.cumsum([0, *(colour.share for colour in side.palette)])
    for colour, left, right in zip(side.palette, edges, edges[1:], strict=False):
        swatch = Box(width * left / edges[-1], 60, width * right / edges[-1], 108)
        yield SheetElement("fill", swatch, ink=colour.hex)


def _bars(
    title: str, shares: Sequence[LabelShare], comparison: SetComparison, width: float
) -> Iterator[SheetElement]:
    yield SheetElement("strong", Box(0, 0, width, _LINE), title)
    if not shares:
        yield SheetElement("text", Box(0, _LINE, width, 2 * _LINE), _("Nothing beyond chance."), "muted")
    left = min(0.36 * width, 150)
    longest = max((tally.share for share in shares for tally in share.tallies), default=1)
    for row, share in enumerate(shares):
        top, name = _LINE + 4 + row * _ROW, label_title(share.name)
        arrow = "" if not share.notable else " ↑" if share.change > 0 else " ↓"
        ink = "accent_text" if arrow else "text"
        yield SheetElement("text", Box(0, top, left - 6, top + 2 * _BAR), name + arrow, ink)
        for index, side in enumerate(comparison.sides):
            tally, photos = share.tallies[index], share.photos[index]
            y, end = top + index * _BAR, left + max((width - left - 44) * tally.share / longest, 1)
            figure = "<1%" if 0 < tally.share < 0.005 else percent(tally.share)
            yield SheetElement("fill", Box(left, y + 2, end, y + _BAR - 2), ink=_SIDE_INKS[index])
            yield SheetElement("small", Box(end + 6, y, width, y + _BAR), figure, "muted")
            if len(photos):
                text = f"{name} · {side.name} · {photo_count(len(photos))}"
                yield SheetElement("link", Box(left, y, width, y + _BAR), text, photos=photos)


def _unmatched_tiles(side: SideSummary, other: SideSummary, width: float) -> Iterator[SheetElement]:
    yield SheetElement("strong", Box(0, 0, width, _LINE), _("Only in {name}").format(name=side.name))
    line, count = Box(0, _LINE, width, 2 * _LINE), len(side.unmatched)
    if not count:
        text = _("{name} has something like every piece.").format(name=other.name)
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
