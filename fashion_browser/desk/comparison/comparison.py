"""Two sides' palettes and shares, and the pieces of each that the other has nothing like."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fashion_browser.desk.comparison.chance import Tally, beyond_chance, tally
from fashion_browser.desk.comparison.sides import Side
from fashion_browser.desk.comparison.unmatched import unmatched
from fashion_browser.desk.palette import table_palette
from fashion_browser.desk.pieces import Shown, labels_of, shown_of
from fashion_browser.errors import LibraryError
from fashion_browser.imaging.colours import Colour
from fashion_browser.library.library import Library
from fashion_browser.library.listing.photos import PieceTable
from fashion_browser.library.records import PieceRecord
from fashion_browser.progress import Progress, no_progress
from fashion_browser.translation import _

FACETS = ("kind", "category", "attribute", "colour")
_PALETTE = 10
_GLIMPSE = 0.04  # Of a photo.


class Share(NamedTuple):
    facet: str
    name: str
    tallies: tuple[Tally, Tally]
    photos: tuple[np.ndarray, np.ndarray]
    notable: bool

    @property
    def change(self) -> float:
        return self.tallies[1].share - self.tallies[0].share


@dataclass(frozen=True)
class Summary:
    name: str
    photos: int
    pieces: int
    palette: list[Colour]
    unmatched: list[Shown]  # The most unlike first.


@dataclass(frozen=True)
class Contrast:
    sides: tuple[Summary, Summary]
    shares: list[Share]  # By facet, the commonest first.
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


def shares_of(first: PieceTable, second: PieceTable) -> list[Share]:
    """Of the pieces that have any label of the facet: shoes don't thin out the patterns."""
    tables, labels = (first, second), (labels_of(first), labels_of(second))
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
    shares = [Share(*key, pair, ids, notable) for key, pair, ids, notable in found]
    return sorted(shares, key=lambda one: (FACETS.index(one.facet), -sum(side.share for side in one.tallies)))


def contrast(library: Library, first: Side, second: Side, progress: Progress = no_progress) -> Contrast:
    sides, tables = (first, second), [read_side(library, side) for side in (first, second)]
    vectors, summaries = [table.vectors() for table in tables], []
    for own, (side, table) in enumerate(zip(sides, tables, strict=True)):
        progress(own, 2)
        shown = shown_of(table, unmatched(vectors[own], table.kinds, vectors[1 - own], tables[1 - own].kinds))
        # A glimpse of something is often unlike all else, and not worth the first look.
        shown.sort(key=lambda one: isinstance(one, PieceRecord) and one.box.area < _GLIMPSE)
        palette = table_palette(table.palettes, _PALETTE)
        name = side.full_name if first.name == second.name else side.name
        summaries.append(Summary(name, len(np.unique(table.photos)), len(table), palette, shown))
    schema = library.required_model().schema
    groups = dict(zip(schema.attributes, schema.attribute_groups, strict=True))
    return Contrast((summaries[0], summaries[1]), shares_of(*tables), groups)


def _pictures(table: PieceTable) -> np.ndarray:
    """A number for each piece's picture, which its copies share."""
    _photos, first, of_piece = np.unique(table.photos, return_index=True, return_inverse=True)
    return np.unique(table.keys[first], return_inverse=True)[1][of_piece]
