"""The archive as a map on which similar pieces lie together: its layout, named areas, colours and picking."""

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

from fashion_browser import vocabulary
from fashion_browser.files import atomic_write
from fashion_browser.garments import PIECE_KINDS, label_key
from fashion_browser.imaging.colours import FAMILIES
from fashion_browser.library.library import Library
from fashion_browser.library.listing.filtering import KIND
from fashion_browser.library.listing.photos import PieceTable
from fashion_browser.library.query import NO_FILTERS, Filters
from fashion_browser.library.search.neighbours import nearest
from fashion_browser.library.storage.labels import ATTRIBUTE, CATEGORY, COLOUR, TAG, Label
from fashion_browser.progress import Progress, no_progress
from fashion_browser.translation import _
from fashion_browser.wording import label_title


class Colouring(NamedTuple):
    groups: np.ndarray  # Each point's index in the legend, or -1.
    legend: list[tuple[str, str]]  # Names and colours.


class MapArea(NamedTuple):
    x: float
    y: float
    labels: tuple[str, ...]  # A category or kind, and perhaps an attribute, a colour or a tag of the user's.
    level: int  # 0 shows from afar.


ColourBy = Literal["category", "colour", "pattern", "fabric", "tag", "folder", "season"]
_KIND_WEIGHT = 0.45  # Or a red coat would lie nearer to red shoes than to a black coat.
_NAMED_FROM = 30_000  # Pieces. A mask of each label over millions would take gigabytes.
GREY = "#9a9aa0"  # For the points that are in no group.


@dataclass(frozen=True, eq=False)
class ArchiveMap:
    table: PieceTable
    positions: np.ndarray  # For the table's rows.
    areas: list[MapArea]

    def colouring(self, by: ColourBy) -> Colouring:
        """Returns the points' colours. The legend counts each one's points, and those that are left grey."""
        if by == "colour":
            groups = self.table.families
            legend = [(label_title(name), shades[0]) for name, shades in FAMILIES.items()]
        else:
            groups, legend = commonest(self._names(by))
        others, *counts = np.bincount(groups + 1, minlength=len(legend) + 1).tolist()
        entries = list(zip(legend, counts, strict=True))
        if others:
            entries.append(((_("Other"), GREY), others))
        return Colouring(groups, [(f"{name} {count:,}", colour) for (name, colour), count in entries])

    def _names(self, by: ColourBy) -> list[str | None]:
        """Returns each point's name in the legend, or None."""
        table = self.table
        if by not in ("folder", "season"):
            names = np.full(len(table), None)
            for kind in PIECE_KINDS if by == "category" else ():  # For the pieces that have no category.
                names[table.of_kinds([kind])] = label_title(kind)
            for label in _labels_to_colour(table, by):
                names[table.having(label, narrower=False)] = label_title(_legend_label(label.name))
            return names.tolist()
        folders, of_row = table.folders()
        if by == "folder":
            return np.array(folder_names(folders))[of_row].tolist()
        named, dated = [season_named(folder) for folder in folders], cache(season_on)
        days = (table.taken // 86400 + date(1970, 1, 1).toordinal()).tolist()
        return [
            named[folder] or (dated(date.fromordinal(day)) if taken else None)
            for folder, day, taken in zip(of_row.tolist(), days, table.taken.tolist(), strict=True)
        ]


def _labels_to_colour(table: PieceTable, by: ColourBy) -> list[Label]:
    """Returns the labels, of which later ones win. Those of a choice come last: lace satin is satin."""
    if by in (CATEGORY, TAG):
        return [label for label in table.labels() if label.type == by]
    schema, words = table.gallery.model.schema, vocabulary.labels()
    in_group = {
        name
        for name, group in zip(schema.attributes, schema.attribute_groups, strict=True)
        if (words[name].group if name in words else group) == by
    }
    labels = [label for label in table.labels() if label.type == ATTRIBUTE and label.name in in_group]
    labels.sort(key=lambda label: label.name in words and bool(words[_legend_label(label.name)].choice))
    return labels


def _legend_label(name: str) -> str:
    """Returns the broadest label that isn't vague, as colours are few: Chelsea boots are boots, not shoes."""
    vague = (*PIECE_KINDS, "patterned")
    broadest_first = reversed(vocabulary.with_broader(name))
    return next((label for label in broadest_first if label_key(label) not in vague), name)


def map_of(library: Library, filters: Filters = NO_FILTERS, progress: Progress = no_progress) -> ArchiveMap:
    """Returns the map of the pieces that pass the filters. Each keeps its position in the whole map."""
    whole = library.pieces.table()
    shown = whole.rows_matching(filters)

    def vectors_of(rows: np.ndarray) -> np.ndarray:
        of_kind = _KIND_WEIGHT * np.eye(len(PIECE_KINDS) + 1, dtype=np.float32)[whole.kinds[rows]]
        return np.hstack([whole.vectors(rows), of_kind])

    positions = lay_out_points(whole.keys, vectors_of, _cache_file(library), wanted=shown, progress=progress)
    table = whole.take(shown)
    sample = np.arange(0, len(table), len(table) // _NAMED_FROM + 1)
    return ArchiveMap(table, positions, name_areas(positions[sample], _label_masks(table.take(sample))))


def _label_masks(table: PieceTable) -> dict[tuple[str, str], np.ndarray]:
    """Returns a mask for each (facet, name) that occurs, narrower labels before broader ones."""
    labels = sorted(table.labels(), key=lambda label: -len(vocabulary.with_broader(label.name)))
    masks = {Label(KIND, kind): table.of_kinds([kind]) for kind in PIECE_KINDS}
    masks |= {label: table.having(label) for label in labels}
    return {key: mask for key, mask in masks.items() if mask.any()}


def forget_layout(library: Library) -> None:
    _cache_file(library).unlink(missing_ok=True)


def _cache_file(library: Library) -> Path:
    model = library.required_model()
    return library.folder / "maps" / f"{model.search_key}-{model.pieces_key}.npy"


_VectorsOf = Callable[[np.ndarray], np.ndarray]  # Returns the vectors of these rows.

_ANCHORS = 8000  # This many points settle among each other, and the rest among them.
_BATCH = 10_000
_DIMENSIONS = 96
_NEIGHBOURS = 10
_STEPS, _BATCH_STEPS = 400, 30
_CACHED = np.dtype([("key", np.int64), ("place", np.complex64)])


def lay_out_points(
    keys: np.ndarray,
    vectors_of: _VectorsOf,
    cache: Path | None = None,
    *,
    wanted: np.ndarray | None = None,
    progress: Progress = no_progress,
) -> np.ndarray:
    """Returns an (x, y) for all rows or the `wanted` ones. Equal keys share a position, which is cached."""
    unique, rows, of_row = np.unique(keys, return_index=True, return_inverse=True)
    asked = of_row if wanted is None else of_row[wanted]
    cached, positions = _read_cache(cache), np.full(len(unique), np.nan, np.complex64)
    _, in_keys, in_cache = np.intersect1d(unique, cached["key"], return_indices=True)
    positions[in_keys] = cached["place"][in_cache]
    if np.isnan(positions[asked]).any():
        _place_new(positions, np.unique(asked), lambda subset: vectors_of(rows[subset]), progress)
        if cache:
            placed = ~np.isnan(positions)
            # Pieces that are offline keep their positions, as their drive may come back.
            found = np.rec.fromarrays([unique[placed], positions[placed]], _CACHED)
            with suppress(OSError), atomic_write(cache) as file:
                np.save(file, np.concatenate([np.delete(cached, in_cache), found]), allow_pickle=False)
    return np.column_stack([positions.real, positions.imag])[asked]


def _read_cache(cache: Path | None) -> np.ndarray:
    with suppress(Exception):  # A damaged header raises all sorts, and the layout can be made again.
        if cache and (cached := np.load(cache, allow_pickle=False)).dtype == _CACHED:
            return cached[np.abs(cached["place"]) < 1e4]
    return np.zeros(0, _CACHED)


def _place_new(positions: np.ndarray, asked: np.ndarray, vectors_of: _VectorsOf, progress: Progress) -> None:
    """Places the `asked` points that have no position, and enough others to leave room for the rest."""
    rng = np.random.default_rng(0)
    unplaced = np.isnan(positions)
    old = np.sort(rng.permutation(np.flatnonzero(~unplaced))[:_ANCHORS])
    new = np.sort(rng.permutation(np.flatnonzero(unplaced))[:_ANCHORS])
    anchors = np.concatenate([old, new])
    rest = np.setdiff1d(asked[unplaced[asked]], new)
    total = 3 * len(new) + len(rest)  # An anchor takes about three times as long.
    progress(0, total)
    vectors = vectors_of(anchors).astype(np.float32)
    reduce = _reducer(vectors)
    vectors = reduce(vectors)
    if len(old):
        start = positions[old][nearest(vectors[: len(old)], vectors[len(old) :], 1)[1][:, 0]]
    else:
        start = vectors[:, :2] @ (8, 8j)
    # Each point finds itself too, which is harmless, as that pulls with no force.
    count = min(_NEIGHBOURS + 1, 2 + len(anchors) // 8, len(anchors))
    neighbours = nearest(vectors, vectors[len(old) :], count)[1]

    def report(done: int, steps: int) -> None:
        progress(3 * len(new) * done // steps, total)

    positions[new] = _settle(start, positions[old], neighbours, _STEPS, 1, rng, report)
    for first in range(0, len(rest), _BATCH):
        progress(3 * len(new) + first, total)
        batch = rest[first : first + _BATCH]
        neighbours = nearest(vectors, reduce(vectors_of(batch)), _NEIGHBOURS // 2)[1]
        start = positions[anchors][neighbours[:, 0]]
        positions[batch] = _settle(start, positions[anchors], neighbours, _BATCH_STEPS, 0.2, rng, no_progress)


def _reducer(vectors: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """Returns a function that projects onto these vectors' principal axes, and normalises."""
    mean = vectors.mean(axis=0)
    axes = np.linalg.eigh((vectors - mean).T @ (vectors - mean))[1][:, ::-1][:, :_DIMENSIONS].copy()

    def reduce(batch: np.ndarray) -> np.ndarray:
        batch = (batch - mean) @ axes
        return batch / np.maximum(np.linalg.norm(batch, axis=1, keepdims=True), 1e-9)

    return reduce


_NEGATIVE_SAMPLES = 16  # Random others that push each point in a step.
_REPULSION = 6.0
_GRAVITY = 0.004  # Closes the gaps between groups, which would be empty screen.
_MAX_STEP = 2.0


def _settle(
    moving: np.ndarray,
    fixed: np.ndarray,
    neighbours: np.ndarray,
    steps: int,
    learning_rate: float,
    rng: np.random.Generator,
    progress: Progress,
) -> np.ndarray:
    """Returns the `moving` points' positions after neighbours have pulled and others pushed, as in UMAP.

    `neighbours` has a row for each moving point, nearest first, indexing `fixed` and then `moving`. Only
    points that can be neighbours push, so a batch placed among `fixed` doesn't depend on its size.

    The libraries for this bring a compiler or a second OpenMP runtime, and none keeps old points still.
    Points are complex numbers, which halves the arrays' bookkeeping.
    """
    scatter = rng.normal(0, 0.1, (len(moving), 2)) @ (1, 1j)  # Points on one spot can't push each other.
    points = np.concatenate([fixed, moving + scatter]).astype(np.complex64)
    moved = points[len(fixed) :]
    mutual = bool((neighbours >= len(fixed)).any())
    weights = (np.arange(neighbours.shape[1], dtype=np.float32) + 1) ** -0.5
    for step in range(steps):
        progress(step, steps)
        gaps = moved[:, None] - points[neighbours]
        pulls = gaps * (weights / (1 + _squared_lengths(gaps)))
        force = -pulls.sum(axis=1)
        if mutual:
            force -= _GRAVITY * moved
            for unit, parts in ((1, pulls.real), (1j, pulls.imag)):
                force += unit * np.bincount(neighbours.ravel(), parts.ravel(), len(points))[len(fixed) :]
        others = rng.integers(len(points) if mutual else len(fixed), size=(len(moved), _NEGATIVE_SAMPLES))
        gaps = moved[:, None] - points[others]
        squared = _squared_lengths(gaps)
        # Weak at first, so that groups gather before they are spread.
        push = _REPULSION * min(4 * (step + 1) / steps, 1) * (1 if mutual else 0.3)
        force += push * (gaps / ((0.05 + squared) * (1 + squared))).sum(axis=1)
        force /= np.maximum(np.abs(force) / _MAX_STEP, 1)
        moved += force * (learning_rate * (1 - step / steps))
    return moved


def _squared_lengths(gaps: np.ndarray) -> np.ndarray:
    return gaps.real**2 + gaps.imag**2


_AREAS_BY_LEVEL = (12, 48)  # From afar, and closer.
_NOUNS = (CATEGORY, KIND)
_MIN_POINTS = 8
_AREA_SAMPLE = 5000
_MIN_SHARE, _MIN_LIFT = 0.55, 1.4


def name_areas(positions: np.ndarray, labels: Mapping[tuple[str, str], np.ndarray]) -> list[MapArea]:
    """Clusters the map and names each area, the largest first. `labels` has a mask for each (facet, name)."""
    areas: list[MapArea] = []
    if not labels:
        return areas
    keys, masks = list(labels), np.array(list(labels.values()))
    sample = np.unique(positions[:: len(positions) // _AREA_SAMPLE + 1].astype(float), axis=0)
    for level, most in enumerate(_AREAS_BY_LEVEL):
        if not (count := min(most, len(sample) // _MIN_POINTS)):
            break
        with warnings.catch_warnings(action="ignore"):  # K-means warns of an empty cluster.
            clusters = vq(positions, kmeans2(sample, count, minit="++", iter=20, seed=0)[0])[0]
        sizes, named = np.bincount(clusters), set()
        for cluster in np.argsort(-sizes)[: np.count_nonzero(sizes >= _MIN_POINTS / 2)]:
            name = _area_name(keys, masks, clusters == cluster)
            if name and name not in named:
                named.add(name)
                x, y = np.median(positions[clusters == cluster], axis=0).tolist()
                areas.append(MapArea(x, y, name, level))
    return areas


def _area_name(keys: list[tuple[str, str]], masks: np.ndarray, inside: np.ndarray) -> tuple[str, ...]:
    """Returns the narrowest category or kind that most of an area has, and a trait that sets it apart."""
    shares = masks[:, inside].mean(axis=1)
    common = np.flatnonzero(shares >= _MIN_SHARE).tolist()
    nouns = [index for index in common if keys[index][0] in _NOUNS]
    if not nouns:
        colours = [index for index in common if keys[index][0] == COLOUR]
        return (keys[max(colours, key=shares.__getitem__)][1],) if colours else ()
    noun = min(nouns, key=lambda index: (keys[index][0] == KIND, shares[index]))
    here, everywhere = (masks[:, among].mean(axis=1) for among in (inside & masks[noun], masks[noun]))
    traits = [
        index
        for index in np.argsort(everywhere - here, kind="stable").tolist()
        if keys[index][0] not in _NOUNS and here[index] >= max(_MIN_SHARE, _MIN_LIFT * everywhere[index])
    ]
    return tuple(keys[index][1] for index in (noun, *traits[:1]))


# Mid tones, which show on light and on dark.
_GROUP_COLOURS = [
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
]
_YEAR = r"[\W_]{0,2}(?:(?:19|20)?(\d\d)(?!\d))?"
_SEASONS = [
    re.compile(rf"(?<![a-z])(?:(?:{words})(?![a-z])|(?:{codes})(?=[\W_]{{0,2}}\d\d)){_YEAR}", re.IGNORECASE)
    for words, codes in (
        (r"spring[\W_]*summer|spring|summer|resort|cruise|春夏", r"s[-_ ]?s"),
        (r"(?:autumn|fall)[\W_]*winter|autumn|fall|winter|秋冬", r"[af][-_ ]?w"),
    )
]
_FULL_YEAR = re.compile(r"(?<!\d)(?:19|20)(\d\d)(?!\d)")


def commonest(names: Sequence[str | None]) -> Colouring:
    """Gives a colour to each of the commonest names only, as the eye tells few colours apart."""
    shown = [name for name, _count in Counter(filter(None, names)).most_common(len(_GROUP_COLOURS))]
    index_of = {name: index for index, name in enumerate(shown)}
    groups = np.array([index_of.get(name or "", -1) for name in names], int)
    return Colouring(groups, list(zip(shown, _GROUP_COLOURS, strict=False)))


def folder_names(folders: Sequence[Path]) -> list[str]:
    """Names each folder after its ancestor at the deepest level with a colour for each.

    If that level has only one folder, the first level with several is used.
    """
    distinct, depth = set(folders), 1
    counts = [len({folder.parts[:level] for folder in distinct}) for level in range(1, 64)]
    while depth < len(counts) and (counts[depth] <= len(_GROUP_COLOURS) or counts[depth - 1] == 1):
        depth += 1
    cut = {folder: folder.parts[:depth] for folder in distinct}
    namesakes = Counter(parts[-1] for parts in set(cut.values()))
    return ["/".join(cut[folder][-2 if namesakes[cut[folder][-1]] > 1 else -1 :]) for folder in folders]


def season_named(folder: Path) -> str | None:
    """Returns the season in the innermost folder with a name such as SS25, “FW 2024” or “2023 Autumn”."""
    for name in reversed(folder.parts[2:]):
        for cold, pattern in enumerate(_SEASONS):
            if found := pattern.search(name):
                years = [found[1]] if found[1] else _FULL_YEAR.findall(f"{folder.parent.name} {name}")
                return _season(bool(cold), years[-1] if years else "")
    return None


def season_on(day: date) -> str:
    """Returns a day's season. January and February end the winter that began the year before."""
    return _season(not 3 <= day.month <= 8, f"{(day.year - (day.month < 3)) % 100:02}")


def _season(cold: bool, year: str) -> str:
    return (_("Autumn/Winter {year}") if cold else _("Spring/Summer {year}")).format(year=year).strip()


_SPACING_SAMPLE = 2000


def lassoed(points: np.ndarray, lasso: np.ndarray) -> np.ndarray:
    """Returns the rows whose points lie inside the lasso. Both are in screen pixels."""
    corner = np.floor(lasso.min(axis=0))
    size = (lasso.max(axis=0) - corner).astype(int) + 1
    inside = Image.new("1", tuple(size.tolist()))
    ImageDraw.Draw(inside).polygon((lasso - corner).ravel().tolist(), 1)
    pixel = np.floor(points - corner).astype(int)
    near = np.flatnonzero(((pixel >= 0) & (pixel < size)).all(axis=1))
    return near[np.asarray(inside)[pixel[near, 1], pixel[near, 0]]]


def spacing(positions: np.ndarray) -> float:
    """Returns a point's typical distance from its fourth neighbour."""
    step = len(positions) // _SPACING_SAMPLE + 1
    points = np.unique(positions[::step], axis=0)
    if len(points) < 2:
        return 1.0
    return float(np.median(KDTree(points).query(points, min(5, len(points)))[0][:, -1])) / step**0.5


def spread_out(positions: np.ndarray, rows: np.ndarray, side: float) -> list[int]:
    """Returns some of the rows, at least `side` apart. Earlier rows win, so panning changes few."""
    cells = np.floor(positions[rows] / (side / 2)) @ (1, 1j)
    rows = rows[np.sort(np.unique(cells, return_index=True)[1])]
    points, free, chosen = positions[rows], np.ones(len(rows), bool), []
    while free.any():
        first = int(free.argmax())
        chosen.append(int(rows[first]))
        free &= np.abs(points - points[first]).max(axis=1) >= side
    return chosen
