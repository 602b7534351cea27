"""Two sets of photos compared: choosing them, what sets them apart, and the layout of the resulting sheet."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from fashion_browser.datasets.values import label_key
from fashion_browser.desk.pieces import PhotoOrPiece, photo_of, photos_or_pieces_at, table_palette
from fashion_browser.desk.shares import Chart, LabelShare, Tally, charts_of, whole_percents
from fashion_browser.errors import LibraryError
from fashion_browser.files import true_path
from fashion_browser.garments import Box
from fashion_browser.imaging.colours import Colour
from fashion_browser.library.library import Library
from fashion_browser.library.listing.photos import PieceTable
from fashion_browser.library.query import Filters, Query
from fashion_browser.library.records import FolderRecord, PieceRecord
from fashion_browser.progress import Progress, no_progress
from fashion_browser.translation import _
from fashion_browser.vocabulary import narrowest
from fashion_browser.wording import label_title, percent, photo_count, plural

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


_PALETTE_SIZE = 10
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
    return SetComparison((summaries[0], summaries[1]), charts_of(*tables))


def read_side(library: Library, side: Side) -> PieceTable:
    table = library.pieces.table(side.as_filters(library))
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
        best[rows] = _best_nearby(vectors[rows], candidates)  # Most find a match there.
        for start in range(0, len(candidates), _BATCH):
            rows = rows[best[rows] < threshold]
            best[rows] = np.maximum(best[rows], _best(vectors[rows], candidates[start : start + _BATCH]))
    rows = np.flatnonzero(best < threshold)
    return rows[np.argsort(best[rows], kind="stable")]


def _best(vectors: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """Returns each vector's highest inner product with a candidate, or -1 with none."""
    batches = np.array_split(vectors, len(vectors) // _BATCH + 1)
    return np.concatenate([(batch @ candidates.T).max(axis=1, initial=-1) for batch in batches])


def _best_nearby(vectors: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """Does as `_best`, but only among the candidates that are nearest to the same one of a few pivots."""
    best, pivots = np.full(len(vectors), -1.0), candidates[:: len(candidates) // _PIVOTS + 1]
    if len(pivots):
        cells, candidates_cells = ((each @ pivots.T).argmax(axis=1) for each in (vectors, candidates))
        for cell in np.unique(cells):
            best[cells == cell] = _best(vectors[cells == cell], candidates[candidates_cells == cell][:_BATCH])
    return best


def _similarity_threshold(vectors: np.ndarray) -> float:
    """Returns the similarity that nearly all of a set's pieces reach with another piece of that set.

    It depends on the set, since one studio's photos are all somewhat alike.
    """
    sample = vectors[:: len(vectors) // _SAMPLE + 1]
    others = np.full(len(sample), -np.inf)
    for start in range(0, len(vectors), _BATCH):
        scores = vectors[start : start + _BATCH] @ sample.T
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
        bars = list(map(_bar, _largest_changes(comparison.shares, sign)))
        return _bars(title.format(name=second.name), bars, comparison, half)

    bands = [beside(_summary(first, _SIDE_INKS[0], half), _summary(second, _SIDE_INKS[1], half))]
    line = Box(0, 0, width, _LINE)
    if any(share.notable for share in comparison.shares):
        bands.append(beside(changes(_("Grew in {name}"), 1), changes(_("Shrank in {name}"), -1)))
    else:
        bands.append([SheetElement("strong", line, _("No difference is larger than chance would give."))])
    bands.append(beside(_unmatched_tiles(first, second, half), _unmatched_tiles(second, first, half)))
    charts = [_bars(chart.title, _chart_bars(chart), comparison, half) for chart in comparison.charts]
    bands += [beside(*pair) for pair in zip_longest(charts[::2], charts[1::2])]
    note = _("A share is of the pieces that can have that label. An arrow marks a difference beyond chance.")
    return [*bands, [SheetElement("small", line, note, "muted")]]


def _largest_changes(shares: Sequence[LabelShare], sign: int) -> list[LabelShare]:
    """Returns what grew or shrank most, without saying twice: oversized is loose, and Shoes are shoes."""
    kinds = {share.name for share in shares if share.facet == "kind"}
    changed = [share for share in shares if share.notable and share.change * sign > 0]
    names = narrowest([x.name for x in changed if not (x.facet == "category" and label_key(x.name) in kinds)])
    return sorted((x for x in changed if x.name in names), key=lambda x: -abs(x.change))[:_MAX_CHANGES]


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


class _Bar(NamedTuple):
    """A row of a chart, with a value for each side."""

    name: str
    arrow: str
    tallies: Sequence[Tally]
    percents: Sequence[int]
    photos: Sequence[np.ndarray]


def _bar(share: LabelShare) -> _Bar:
    arrow = "" if not share.notable else " ↑" if share.change > 0 else " ↓"
    percents = [round(100 * tally.share) for tally in share.tallies]
    return _Bar(label_title(share.name), arrow, share.tallies, percents, share.photos)


def _chart_bars(chart: Chart) -> list[_Bar]:
    """Returns the commonest labels and the notable. Where they exclude each other, they add up."""
    shown = [share for rank, share in enumerate(chart.shares) if rank < _MAX_ROWS or share.notable]
    bars = list(map(_bar, shown[: 3 * _MAX_ROWS]))
    if not chart.adds_up:
        return bars
    sides = list(zip(*(bar.tallies for bar in bars), strict=True))
    rest = [Tally(side[0].pieces - sum(tally.having for tally in side), side[0].pieces, 0) for side in sides]
    if any(tally.having for tally in rest):
        bars.append(_Bar(_("Other, or not sure"), "", rest, (), [np.zeros(0)] * 2))
    percents = (whole_percents([bar.tallies[side].having for bar in bars]) for side in (0, 1))
    return [bar._replace(percents=pair) for bar, *pair in zip(bars, *percents, strict=True)]


def _bars(
    title: str, bars: Sequence[_Bar], comparison: SetComparison, width: float
) -> Iterator[SheetElement]:
    yield SheetElement("strong", Box(0, 0, width, _LINE), title)
    if not bars:
        yield SheetElement("text", Box(0, _LINE, width, 2 * _LINE), _("Nothing beyond chance."), "muted")
    left = min(0.36 * width, 150)
    longest = max((tally.share for bar in bars for tally in bar.tallies), default=1)
    for row, bar in enumerate(bars):
        top, ink = _LINE + 4 + row * _ROW, "accent_text" if bar.arrow else "text"
        yield SheetElement("text", Box(0, top, left - 6, top + 2 * _BAR), bar.name + bar.arrow, ink)
        for index, side in enumerate(comparison.sides):
            tally, photos, whole = bar.tallies[index], bar.photos[index], bar.percents[index]
            y, end = top + index * _BAR, left + max((width - left - _FIGURE) * tally.share / longest, 1)
            share = "<1%" if tally.having and not whole else percent(whole / 100)
            figure = f"{share} · {tally.having:,}/{tally.pieces:,}" if tally.pieces else "–"
            yield SheetElement("fill", Box(left, y + 2, end, y + _BAR - 2), ink=_SIDE_INKS[index])
            yield SheetElement("small", Box(end + 6, y, width, y + _BAR), figure, "muted")
            if len(photos):
                text = f"{bar.name} · {side.name} · {photo_count(len(photos))}"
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
