"""Season against season: two sets of photos, and what sets them apart."""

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

_FALSE_ALARMS = 0.05  # The chance of announcing anything at all, where the two sets differ only by chance.
_LEAST_GAP = 0.02


class Tally(NamedTuple):
    """Of one label in one set."""

    having: int
    pieces: int
    evidence: float  # How many independent pieces they are worth.

    @property
    def share(self) -> float:
        return self.having / self.pieces if self.pieces else 0.0


def tally(having: np.ndarray, counted: np.ndarray, pictures: np.ndarray, copies: np.ndarray) -> Tally:
    """A value a piece in each. Pieces of one picture go together and so tell less, and copies nothing."""
    hits, sizes = np.bincount(pictures, having), np.bincount(pictures, counted)
    count, total = int(hits.sum()), int(sizes.sum())
    distinct = float((counted / copies).sum())
    if not 0 < count < total:
        return Tally(count, total, distinct)
    # Rao and Scott's.
    design_effect = ((hits - sizes * count / total) ** 2).sum() / (count * (1 - count / total))
    return Tally(count, total, min(total / max(design_effect, 1), distinct))


def beyond_chance(pairs: list[tuple[Tally, Tally]]) -> np.ndarray:
    """Fisher's exact test, with Holm's correction for asking about many labels at once."""
    if not pairs:
        return np.zeros(0, bool)
    shares, sizes = np.array([[(one.share, round(one.evidence)) for one in pair] for pair in pairs]).T
    hits = np.rint(shares * sizes)
    table = (np.maximum(sizes.sum(axis=0), 1), hits.sum(axis=0), sizes[0])
    chances = 2 * np.minimum(hypergeom.cdf(hits[0], *table), hypergeom.sf(hits[0] - 1, *table))
    order = np.argsort(chances)
    passed = np.zeros(len(pairs), bool)
    passed[order] = np.logical_and.accumulate(chances[order] * np.arange(len(pairs), 0, -1) <= _FALSE_ALARMS)
    return passed & (np.abs(shares[0] - shares[1]) >= _LEAST_GAP)


_RESULTS = 100  # A search ranks every photo, and stands for its best.


class Side(NamedTuple):
    source: Literal["folder", "board", "search"]
    name: str
    filters: Filters
    query: Query | None = None
    within: str = ""  # The library's folders that a folder lies in.

    @property
    def full_name(self) -> str:
        return f"{self.within}/{self.name}" if self.within else self.name

    @property
    def key(self) -> str:
        """What `side_named` takes, and never finds ambiguous."""
        return f"{self.source}:{next(iter(self.filters.folders)) if self.source == 'folder' else self.name}"

    def as_filters(self, library: Library) -> Filters:
        query = self.query
        if query is None or not (query.by_photo or query.words or query.colour):
            return self.filters
        return Filters(photos=frozenset(library.search(query, self.filters, _RESULTS).ids.tolist()))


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
    """A folder's path, or any side's name. “board:”, “search:” or “folder:” tells namesakes apart."""
    source, colon, name = text.partition(":")
    if not (colon and source in ("folder", "board", "search")):
        source, name = "", text
    sides = [side for side in all_sides(library) if source in ("", side.source)]
    path = Path(name).resolve()
    at_path = [side for side in sides if name and side.source == "folder" and path in side.filters.folders]
    named = [
        side
        for side in sides
        if label_key(side.name) == label_key(name) and not (at_path and side.source == "folder")
    ]
    if len(found := at_path + named) == 1:
        return found[0]
    if found:
        raise LibraryError(
            f"“{text}” could be {' or '.join(f'“{side.key}”' for side in found)}; give one of those."
        )
    raise LibraryError(
        f"“{text}” is no folder, board or saved search of the library; check its name, or index it."
    )


_BATCH, _SAMPLE = 4000, 500
_COPY = 0.99
_LONELIEST = 2  # Per cent.
_FEWEST, _USUAL = 8, 0.5  # With fewer pieces to go by, that similarity counts as alike.


def unmatched(
    own: np.ndarray, own_kinds: np.ndarray, other: np.ndarray, other_kinds: np.ndarray
) -> np.ndarray:
    """Rows of `own`, the most unlike first. Only pieces of one kind can be alike."""
    alike, best = _least_likeness(other), np.full(len(own), -1.0)
    for kind in np.unique(own_kinds):
        rows, candidates = np.flatnonzero(own_kinds == kind), np.flatnonzero(other_kinds == kind)
        for start in range(0, len(candidates), _BATCH):  # Most find a match in the first batch.
            scores = nearest(other[candidates[start : start + _BATCH]], own[rows], 1)[0][:, 0]
            best[rows] = np.maximum(best[rows], scores)
            if not len(rows := rows[best[rows] < alike]):
                break
    rows = np.flatnonzero(best < alike)
    return rows[np.argsort(best[rows], kind="stable")]


def _least_likeness(vectors: np.ndarray) -> float:
    """How near nearly all of a set's pieces are to another of it. One studio's are all somewhat alike."""
    scores = nearest(vectors, vectors[:: len(vectors) // _SAMPLE + 1], 8)[0]
    others = np.where(scores < _COPY, scores, -np.inf).max(axis=1)
    others = others[np.isfinite(others)]
    return float(np.percentile(others, _LONELIEST)) if len(others) >= _FEWEST else _USUAL


FACETS = ("kind", "category", "attribute", "colour")
_PALETTE = 10
_GLIMPSE = 0.04  # Of a photo.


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
    groups: dict[str, str]  # Each attribute's.

    @property
    def title(self) -> str:
        return _("{first} against {second}").format(first=self.sides[0].name, second=self.sides[1].name)


def read_side(library: Library, side: Side) -> PieceTable:
    table = library.pieces.table(side.as_filters(library))
    if not len(table):
        reason = _("“{name}” has no analysed photos; add some, or wait until they are indexed.")
        raise LibraryError(reason.format(name=side.name))
    return table


def shares_of(first: PieceTable, second: PieceTable) -> list[LabelShare]:
    """Of the pieces that have any label of the facet: shoes don't thin out the patterns."""
    tables, labels = (first, second), (label_masks(first), label_masks(second))
    keys = sorted({key for side in labels for key, flags in side.items() if flags.any()})
    tallies, photos = [], []
    for table, side in zip(tables, labels, strict=True):
        none, pictures = np.zeros(len(table), bool), _pictures(table)
        _keys, of_piece, repeats = np.unique(table.keys, return_inverse=True, return_counts=True)
        copies = repeats[of_piece]
        counted = {
            facet: np.any([none, *(flags for key, flags in side.items() if key[0] == facet)], axis=0)
            for facet in FACETS
        }
        tallies.append([tally(side.get(key, none), counted[key[0]], pictures, copies) for key in keys])
        photos.append([np.unique(table.photos[side.get(key, none)]) for key in keys])
    pairs = list(zip(*tallies, strict=True))
    found = zip(keys, pairs, zip(*photos, strict=True), beyond_chance(pairs).tolist(), strict=True)
    shares = [LabelShare(*key, pair, ids, notable) for key, pair, ids, notable in found]
    return sorted(shares, key=lambda one: (FACETS.index(one.facet), -sum(side.share for side in one.tallies)))


def compare_sides(
    library: Library, first: Side, second: Side, progress: Progress = no_progress
) -> SetComparison:
    sides, tables = (first, second), [read_side(library, side) for side in (first, second)]
    vectors, summaries = [table.vectors() for table in tables], []
    for own, (side, table) in enumerate(zip(sides, tables, strict=True)):
        progress(own, 2)
        shown = photos_or_pieces_at(
            table, unmatched(vectors[own], table.kinds, vectors[1 - own], tables[1 - own].kinds)
        )
        # A glimpse of something is often unlike all else, and not worth the first look.
        shown.sort(key=lambda one: isinstance(one, PieceRecord) and one.box.area < _GLIMPSE)
        palette = table_palette(table.palettes, _PALETTE)
        name = side.full_name if first.name == second.name else side.name
        summaries.append(SideSummary(name, len(np.unique(table.photos)), len(table), palette, shown))
    schema = library.required_model().schema
    groups = dict(zip(schema.attributes, schema.attribute_groups, strict=True))
    return SetComparison((summaries[0], summaries[1]), shares_of(*tables), groups)


def _pictures(table: PieceTable) -> np.ndarray:
    """A number for each piece's picture, which its copies share."""
    _photos, first, of_piece = np.unique(table.photos, return_index=True, return_inverse=True)
    return np.unique(table.keys[first], return_inverse=True)[1][of_piece]


_GUTTER, _LINE, _ROW, _BAR, _TILE = 36, 24, 34, 15, 96
_MOST_ROWS, _MOST_CHANGES = 9, 6
_TITLES = {
    "kind": N_("Kinds"),
    "category": N_("Categories"),
    "attribute": N_("Other"),
    "colour": N_("Colours"),
}
_SIDE_INKS = ("muted", "accent")  # Fields of the theme.


class SheetElement(NamedTuple):
    """Text, a filled box or a picture. One with `photos` opens them."""

    look: Literal["title", "strong", "text", "small", "fill", "picture", "link"]
    box: Box
    text: str = ""
    ink: str = "text"  # A field of the theme, or #rrggbb.
    picture: PhotoOrPiece | None = None
    photos: np.ndarray | None = None


Band = list[SheetElement]  # Across the sheet, from a height of 0. A page never ends within one.


def height_of(band: Band) -> float:
    return max(mark.box.y2 for mark in band) + 22


def lay_out(comparison: SetComparison, width: float) -> list[Band]:
    half = (width - _GUTTER) / 2

    def beside(*columns: Iterator[SheetElement] | None) -> Band:
        return [
            mark._replace(box=Box(mark.box.x1 + x, mark.box.y1, mark.box.x2 + x, mark.box.y2))
            for x, column in zip((0, half + _GUTTER), columns, strict=True)
            for mark in column or ()
        ]

    first, second = comparison.sides
    bands = [
        beside(*(_summary(side, ink, half) for side, ink in zip(comparison.sides, _SIDE_INKS, strict=True)))
    ]
    notable = sorted(
        (share for share in comparison.shares if share.notable), key=lambda share: -abs(share.change)
    )
    if notable:
        more = [text.format(name=second.name) for text in (_("Grew in {name}"), _("Shrank in {name}"))]
        bands.append(
            beside(
                *(
                    _bars(
                        title,
                        [share for share in notable if share.change * sign > 0][:_MOST_CHANGES],
                        comparison,
                        half,
                    )
                    for title, sign in zip(more, (1, -1), strict=True)
                )
            )
        )
    else:
        bands.append(
            [
                SheetElement(
                    "strong", Box(0, 0, width, _LINE), _("No difference is larger than chance would give.")
                )
            ]
        )
    bands.append(beside(_unmatched(first, second, half), _unmatched(second, first, half)))
    sections: dict[str, list[LabelShare]] = {}
    for share in comparison.shares:
        group = comparison.groups.get(share.name) if share.facet == "attribute" else None
        sections.setdefault(label_title(group) if group else _(_TITLES[share.facet]), []).append(share)
    charts = [
        _bars(
            title,
            [share for rank, share in enumerate(shares) if rank < _MOST_ROWS or share.notable][
                : 3 * _MOST_ROWS
            ],
            comparison,
            half,
        )
        for title, shares in sections.items()
    ]
    bands += [beside(*pair) for pair in zip_longest(charts[::2], charts[1::2])]
    note = _("Shares are of pieces. An arrow marks a difference that chance is unlikely to give.")
    return [*bands, [SheetElement("small", Box(0, 0, width, _LINE), note, "muted")]]


def _summary(side: SideSummary, ink: str, width: float) -> Iterator[SheetElement]:
    yield SheetElement("fill", Box(0, 9, 12, 21), ink=ink)
    yield SheetElement("title", Box(20, 0, width, 30), side.name)
    pieces = plural("{count} piece", "{count} pieces", side.pieces)
    yield SheetElement(
        "text", Box(0, 30, width, 30 + _LINE), f"{photo_count(side.photos)} · {pieces}", "muted"
    )
    edges = np.cumsum([0, *(colour.share for colour in side.palette)])
    for colour, left, right in zip(side.palette, edges, edges[1:], strict=False):
        yield SheetElement(
            "fill", Box(width * left / edges[-1], 60, width * right / edges[-1], 108), ink=colour.hex
        )


def _bars(
    title: str, shares: Sequence[LabelShare], comparison: SetComparison, width: float
) -> Iterator[SheetElement]:
    yield SheetElement("strong", Box(0, 0, width, _LINE), title)
    if not shares:
        yield SheetElement("text", Box(0, _LINE, width, 2 * _LINE), _("Nothing beyond chance."), "muted")
    left, longest = (
        min(0.36 * width, 150),
        max((one.share for share in shares for one in share.tallies), default=1),
    )
    for row, share in enumerate(shares):
        top, name = _LINE + 4 + row * _ROW, label_title(share.name)
        arrow = "" if not share.notable else " ↑" if share.change > 0 else " ↓"
        yield SheetElement(
            "text", Box(0, top, left - 6, top + 2 * _BAR), name + arrow, "accent_text" if arrow else "text"
        )
        for own, (side, tally, photos) in enumerate(
            zip(comparison.sides, share.tallies, share.photos, strict=True)
        ):
            y, end = top + own * _BAR, left + max((width - left - 44) * tally.share / longest, 1)
            figure = "<1%" if 0 < tally.share < 0.005 else percent(tally.share)
            yield SheetElement("fill", Box(left, y + 2, end, y + _BAR - 2), ink=_SIDE_INKS[own])
            yield SheetElement("small", Box(end + 6, y, width, y + _BAR), figure, "muted")
            if len(photos):
                said = f"{name} · {side.name} · {photo_count(len(photos))}"
                yield SheetElement("link", Box(left, y, width, y + _BAR), said, photos=photos)


def _unmatched(side: SideSummary, other: SideSummary, width: float) -> Iterator[SheetElement]:
    yield SheetElement("strong", Box(0, 0, width, _LINE), _("Only in {name}").format(name=side.name))
    line, count = Box(0, _LINE, width, 2 * _LINE), len(side.unmatched)
    if not count:
        yield SheetElement(
            "text", line, _("{name} has something like every piece.").format(name=other.name), "muted"
        )
        return
    said = plural(
        "{count} piece has nothing like it in {name}",
        "{count} pieces have nothing like them in {name}",
        count,
        name=other.name,
    )
    yield SheetElement("text", line, said, "accent_text")
    yield SheetElement("link", line, said, photos=np.unique([photo_of(shown) for shown in side.unmatched]))
    across = max(round(width / _TILE), 1)
    step = (width + 6) / across
    for place, shown in enumerate(side.unmatched[: 2 * across]):
        x, y = place % across * step, 2 * _LINE + 4 + place // across * step
        tile = Box(x, y, x + step - 6, y + step - 6)
        yield SheetElement("picture", tile, picture=shown)
        yield SheetElement("link", tile, photo_count(1), photos=np.array([photo_of(shown)]))
