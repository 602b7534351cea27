"""The archive as a map on which similar pieces lie together."""

import re
import warnings
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from PIL import Image, ImageDraw
from scipy.cluster.vq import kmeans2, vq
from scipy.spatial import KDTree

from fashion_browser.desk.pieces import label_masks
from fashion_browser.files import atomic_write
from fashion_browser.garments import PIECE_KINDS
from fashion_browser.imaging.colours import FAMILIES
from fashion_browser.library.library import Library
from fashion_browser.library.listing import swatches
from fashion_browser.library.listing.photos import PieceTable
from fashion_browser.library.query import NO_FILTERS, Filters
from fashion_browser.library.search.neighbours import nearest
from fashion_browser.progress import Progress, no_progress
from fashion_browser.translation import _
from fashion_browser.wording import label_title

# Mid tones, which show on light and on dark.
_INKS = (
    "#4e79d9",
    "#f28e2b",
    "#2fa37a",
    "#e15759",
    "#a879d1",
    "#d4b320",
    "#35b6cf",
    "#f08cb8",
    "#9c6b4a",
    "#8ab83c",
)
_YEAR = r"[\W_]{0,2}(?:(?:19|20)?(\d\d)(?!\d))?"
_SEASONS = [
    re.compile(rf"(?<![a-z])(?:(?:{words})(?![a-z])|(?:{codes})(?=[\W_]{{0,2}}\d\d)){_YEAR}", re.IGNORECASE)
    for words, codes in (
        (r"spring[\W_]*summer|spring|summer|resort|cruise|春夏", r"s[-_ ]?s"),
        (r"(?:autumn|fall)[\W_]*winter|autumn|fall|winter|秋冬", r"[af][-_ ]?w"),
    )
]
_FULL_YEAR = re.compile(r"(?<!\d)(?:19|20)(\d\d)(?!\d)")


class Colouring(NamedTuple):
    groups: np.ndarray  # Each point's place in the legend, or -1.
    legend: list[tuple[str, str]]  # Names and colours.


def commonest(names: Sequence[str | None]) -> Colouring:
    """A colour for each of the commonest names, as the eye tells only so many apart."""
    shown = [name for name, _count in Counter(filter(None, names)).most_common(len(_INKS))]
    places = {name: place for place, name in enumerate(shown)}
    return Colouring(
        np.array([places.get(name or "", -1) for name in names], int), list(zip(shown, _INKS, strict=False))
    )


def folder_names(folders: Sequence[Path]) -> list[str]:
    """At the deepest level that has few enough folders to colour, or else the first that has several."""
    distinct, depth = set(folders), 1
    counts = [len({folder.parts[:level] for folder in distinct}) for level in range(1, 64)]
    while depth < len(counts) and (counts[depth] <= len(_INKS) or counts[depth - 1] == 1):
        depth += 1
    cut = {folder: folder.parts[:depth] for folder in distinct}
    namesakes = Counter(parts[-1] for parts in set(cut.values()))
    return ["/".join(cut[folder][-2 if namesakes[cut[folder][-1]] > 1 else -1 :]) for folder in folders]


def season_named(folder: Path) -> str | None:
    """By the innermost folder with a name such as SS25, “FW 2024” or “2023 Autumn”."""
    for name in reversed(folder.parts[2:]):
        for cold, pattern in enumerate(_SEASONS):
            if found := pattern.search(name):
                years = [found[1]] if found[1] else _FULL_YEAR.findall(f"{folder.parent.name} {name}")
                return _season(bool(cold), years[-1] if years else "")
    return None


def season_on(day: date) -> str:
    """January and February end the winter that began the year before."""
    return _season(not 3 <= day.month <= 8, f"{(day.year - (day.month < 3)) % 100:02}")


def _season(cold: bool, year: str) -> str:
    return (_("Autumn/Winter {year}") if cold else _("Spring/Summer {year}")).format(year=year).strip()


_PUSHERS = 16  # Random others that push each point in a step.
_PUSH = 6.0
_GRAVITY = 0.004  # Closes the gaps between groups, which would be empty screen.
_LONGEST_STEP = 2.0


def settle(
    moving: np.ndarray,
    fixed: np.ndarray,
    neighbours: np.ndarray,
    steps: int,
    heat: float,
    rng: np.random.Generator,
    progress: Progress,
) -> np.ndarray:
    """`neighbours` has a row a moving point, nearest first, counting through `fixed` and then `moving`.

    Only points that can be neighbours push, so a batch placed among `fixed` doesn't depend on its size.
    """
    scatter = rng.normal(0, 0.1, (len(moving), 2)) @ (1, 1j)  # Points on one spot can't push each other.
    points = np.concatenate([fixed, moving + scatter]).astype(np.complex64)
    moved = points[len(fixed) :]
    mutual = bool((neighbours >= len(fixed)).any())
    weights = (np.arange(neighbours.shape[1], dtype=np.float32) + 1) ** -0.5
    for step in range(steps):
        progress(step, steps)
        gaps = moved[:, None] - points[neighbours]
        pulls = gaps * (weights / (1 + _squared(gaps)))
        force = -pulls.sum(axis=1)
        if mutual:
            force -= _GRAVITY * moved
            for unit, parts in ((1, pulls.real), (1j, pulls.imag)):
                force += unit * np.bincount(neighbours.ravel(), parts.ravel(), len(points))[len(fixed) :]
        others = rng.integers(len(points) if mutual else len(fixed), size=(len(moved), _PUSHERS))
        gaps = moved[:, None] - points[others]
        squared = _squared(gaps)
        # Weak at first, so that groups gather before they are spread.
        push = _PUSH * min(4 * (step + 1) / steps, 1) * (1 if mutual else 0.3)
        force += push * (gaps / ((0.05 + squared) * (1 + squared))).sum(axis=1)
        force /= np.maximum(np.abs(force) / _LONGEST_STEP, 1)
        moved += force * (heat * (1 - step / steps))
    return moved


def _squared(gaps: np.ndarray) -> np.ndarray:
    return gaps.real**2 + gaps.imag**2


VectorsOf = Callable[[np.ndarray], np.ndarray]  # For rows; all of one length.

_ANCHORS = 8000  # So many settle among each other, and the rest among them.
_BATCH = 10_000
_DIMENSIONS = 96
_NEIGHBOURS = 10
_STEPS, _BATCH_STEPS = 400, 30
_KEPT = np.dtype([("key", np.int64), ("place", np.complex64)])


def map_places(
    keys: np.ndarray,
    vectors_of: VectorsOf,
    cache: Path | None = None,
    *,
    wanted: np.ndarray | None = None,
    progress: Progress = no_progress,
) -> np.ndarray:
    """(rows, 2), for all rows or the `wanted` ones. Rows with equal keys share a place."""
    unique, rows, of_row = np.unique(keys, return_index=True, return_inverse=True)
    asked = of_row if wanted is None else of_row[wanted]
    kept, places = _read(cache), np.full(len(unique), np.nan, np.complex64)
    _, here, there = np.intersect1d(unique, kept["key"], return_indices=True)
    places[here] = kept["place"][there]
    if np.isnan(places[asked]).any():
        _fill(places, np.unique(asked), lambda some: vectors_of(rows[some]), progress)
        if cache:
            placed = ~np.isnan(places)
            # Pieces that are away keep their places, as their drive may come back.
            found = np.rec.fromarrays([unique[placed], places[placed]], _KEPT)
            with suppress(OSError), atomic_write(cache) as file:
                np.save(file, np.concatenate([np.delete(kept, there), found]), allow_pickle=False)
    return np.column_stack([places.real, places.imag])[asked]


def _read(cache: Path | None) -> np.ndarray:
    with suppress(Exception):  # A damaged header raises all sorts, and the layout can be made again.
        if cache and (kept := np.load(cache, allow_pickle=False)).dtype == _KEPT:
            return kept[np.abs(kept["place"]) < 1e4]
    return np.zeros(0, _KEPT)


def _fill(places: np.ndarray, asked: np.ndarray, vectors_of: VectorsOf, progress: Progress) -> None:
    """Gives places to the `asked` that lack one, and to enough others that the map has room for them all."""
    rng = np.random.default_rng(0)
    old, new = (
        np.sort(rng.permutation(np.flatnonzero(np.isnan(places) == lacking))[:_ANCHORS])
        for lacking in (False, True)
    )
    anchors = np.concatenate([old, new])
    rest = np.setdiff1d(asked[np.isnan(places[asked])], new)
    total = 3 * len(new) + len(rest)  # An anchor takes about three times as long.
    progress(0, total)
    vectors = vectors_of(anchors).astype(np.float32)
    reduced = _reducer(vectors)
    vectors = reduced(vectors)
    if len(old):
        start = places[old][nearest(vectors[: len(old)], vectors[len(old) :], 1)[1][:, 0]]
    else:
        start = vectors[:, :2] @ (8, 8j)
    # Each finds itself too, which pulls with no force.
    neighbours = nearest(
        vectors, vectors[len(old) :], min(_NEIGHBOURS + 1, 2 + len(anchors) // 8, len(anchors))
    )[1]
    places[new] = settle(
        start,
        places[old],
        neighbours,
        _STEPS,
        1,
        rng,
        lambda done, steps: progress(3 * len(new) * done // steps, total),
    )
    for first in range(0, len(rest), _BATCH):
        progress(3 * len(new) + first, total)
        batch = rest[first : first + _BATCH]
        neighbours = nearest(vectors, reduced(vectors_of(batch)), _NEIGHBOURS // 2)[1]
        start = places[anchors][neighbours[:, 0]]
        places[batch] = settle(start, places[anchors], neighbours, _BATCH_STEPS, 0.2, rng, no_progress)


def _reducer(vectors: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """To unit vectors along these vectors' principal axes, the strongest first."""
    mean = vectors.mean(axis=0)
    axes = np.linalg.eigh((vectors - mean).T @ (vectors - mean))[1][:, ::-1][:, :_DIMENSIONS].copy()

    def reduced(some: np.ndarray) -> np.ndarray:
        some = (some - mean) @ axes
        return some / np.maximum(np.linalg.norm(some, axis=1, keepdims=True), 1e-9)

    return reduced


_COUNTS = (12, 48)  # From afar, and closer.
_NOUNS = ("category", "kind")
_FEWEST_POINTS = 8
_REGION_SAMPLE = 5000
_LEAST_SHARE, _LEAST_LIFT = 0.55, 1.4


class Region(NamedTuple):
    x: float
    y: float
    labels: tuple[str, ...]  # What it holds, then what those are like.
    level: int  # 0 shows from afar.


def name_regions(places: np.ndarray, labels: Mapping[tuple[str, str], np.ndarray]) -> list[Region]:
    """The largest first at each level. `labels` has a flag a point for each (facet, name)."""
    regions: list[Region] = []
    if not labels:
        return regions
    keys, flags = list(labels), np.array(list(labels.values()))
    for level, most in enumerate(_COUNTS):
        sample = np.unique(places[:: len(places) // _REGION_SAMPLE + 1].astype(float), axis=0)
        if not (count := min(most, len(sample) // _FEWEST_POINTS)):
            break
        with warnings.catch_warnings(action="ignore"):  # Of an area left empty, which is passed over.
            areas = vq(places, kmeans2(sample, count, minit="++", iter=20, seed=0)[0])[0]
        sizes, named = np.bincount(areas), set()
        for area in np.argsort(-sizes)[: np.count_nonzero(sizes >= _FEWEST_POINTS / 2)]:
            name = _name(keys, flags, areas == area)
            if name and name not in named:
                named.add(name)
                x, y = np.median(places[areas == area], axis=0).tolist()
                regions.append(Region(x, y, name, level))
    return regions


def _name(keys: list[tuple[str, str]], flags: np.ndarray, inside: np.ndarray) -> tuple[str, ...]:
    """What most of the area is, and what most of those have that others of their sort lack."""
    shares = flags[:, inside].mean(axis=1)
    by_share = np.argsort(-shares, kind="stable").tolist()
    categories, kinds = ([index for index in by_share if keys[index][0] == facet] for facet in _NOUNS)
    noun = next((index for index in (*categories, *kinds) if shares[index] >= _LEAST_SHARE), None)
    if noun is None:
        return tuple(
            keys[index][1]
            for index in by_share
            if keys[index][0] == "colour" and shares[index] >= _LEAST_SHARE
        )[:1]
    here, everywhere = (flags[:, among].mean(axis=1) for among in (inside & flags[noun], flags[noun]))
    traits = [
        index
        for index in np.argsort(everywhere - here, kind="stable").tolist()
        if keys[index][0] not in _NOUNS and here[index] >= max(_LEAST_SHARE, _LEAST_LIFT * everywhere[index])
    ]
    return tuple(keys[index][1] for index in (noun, *traits[:1]))


ColourBy = Literal["category", "colour", "folder", "season"]
_KIND_WEIGHT = 0.45  # Or a red coat would lie nearer to red shoes than to a black coat.


@dataclass(frozen=True, eq=False)
class ArchiveMap:
    table: PieceTable
    places: np.ndarray  # For the table's rows.
    regions: list[Region]

    def colouring(self, by: ColourBy) -> Colouring:
        table = self.table
        if by == "colour":
            return _in_their_colours(table)
        if by == "category":
            names = np.full(len(table), None)
            for (facet, name), flags in label_masks(
                table
            ).items():  # Kinds come first, for what has no category.
                if facet in ("kind", "category"):
                    names[flags] = label_title(name)
            return commonest(names.tolist())
        folders, of_row = table.folders()
        if by == "folder":
            return commonest(np.array(folder_names(folders))[of_row].tolist())
        named, dated = [season_named(folder) for folder in folders], cache(season_on)
        days = (table.taken // 86400 + date(1970, 1, 1).toordinal()).tolist()
        return commonest(
            [
                named[folder] or (dated(date.fromordinal(day)) if taken else None)
                for folder, day, taken in zip(of_row.tolist(), days, table.taken.tolist(), strict=True)
            ]
        )


def map_of(library: Library, filters: Filters = NO_FILTERS, progress: Progress = no_progress) -> ArchiveMap:
    """A filter only hides pieces: each keeps its place in the map of the whole archive."""
    whole = library.pieces.table(NO_FILTERS)
    table = whole if filters == NO_FILTERS else library.pieces.table(filters)
    # The filtered table comes first, as photos may have been analysed since the whole was read.
    keys, own = np.concatenate([table.keys, whole.keys]), len(table)

    kinds = np.concatenate([table.kinds, whole.kinds])

    def vectors_of(rows: np.ndarray) -> np.ndarray:
        first = rows < own
        vectors = np.concatenate([table.vectors(rows[first]), whole.vectors(rows[~first] - own)])
        of_kind = _KIND_WEIGHT * np.eye(len(PIECE_KINDS) + 1, dtype=np.float32)[kinds[rows]]
        return np.hstack([vectors[np.argsort(np.argsort(~first, kind="stable"))], of_kind])

    places = map_places(keys, vectors_of, _cache(library), wanted=np.arange(own), progress=progress)
    return ArchiveMap(table, places, name_regions(places, label_masks(table)))


def forget_layout(library: Library) -> None:
    _cache(library).unlink(missing_ok=True)


def _cache(library: Library) -> Path:
    model = library.required_model()
    return library.folder / "maps" / f"{model.search_key}-{model.pieces_key}.npy"


def _in_their_colours(table: PieceTable) -> Colouring:
    """Each in the family of its main colour."""
    names = list(FAMILIES)
    _codes, first, of_row = np.unique(
        table.palettes & swatches.FIRST_COLOUR, return_index=True, return_inverse=True
    )
    palettes = map(swatches.unpack, table.palettes[first].tolist())
    groups = np.array([names.index(colours[0].family) if colours else -1 for colours in palettes], int)
    return Colouring(groups[of_row], [(label_title(name), shades[0]) for name, shades in FAMILIES.items()])


_SAMPLE = 2000


def lassoed(points: np.ndarray, lasso: np.ndarray) -> np.ndarray:
    """The rows inside. Both are in pixels of the screen."""
    corner = np.floor(lasso.min(axis=0))
    size = (lasso.max(axis=0) - corner).astype(int) + 1
    inside = Image.new("1", tuple(size.tolist()))
    ImageDraw.Draw(inside).polygon((lasso - corner).ravel().tolist(), 1)
    at = np.floor(points - corner).astype(int)
    near = np.flatnonzero(((at >= 0) & (at < size)).all(axis=1))
    return near[np.asarray(inside)[at[near, 1], at[near, 0]]]


def spacing(places: np.ndarray) -> float:
    """How far a point typically lies from its fourth neighbour."""
    step = len(places) // _SAMPLE + 1
    points = np.unique(places[::step], axis=0)
    if len(points) < 2:
        return 1.0
    return float(np.median(KDTree(points).query(points, min(5, len(points)))[0][:, -1])) / step**0.5


def spread_out(places: np.ndarray, rows: np.ndarray, side: float) -> list[int]:
    """Of the rows, some that lie at least `side` apart. Earlier rows win, so panning changes few."""
    cells = np.floor(places[rows] / (side / 2)) @ (1, 1j)
    rows = rows[np.sort(np.unique(cells, return_index=True)[1])]
    points, free, chosen = places[rows], np.ones(len(rows), bool), []
    while free.any():
        first = int(free.argmax())
        chosen.append(int(rows[first]))
        free &= np.abs(points - points[first]).max(axis=1) >= side
    return chosen
