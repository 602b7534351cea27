"""The map of a library's pieces, or of those that pass filters."""

from dataclasses import dataclass
from datetime import date
from functools import cache
from pathlib import Path
from typing import Literal

import numpy as np

from fashion_browser.desk.map.colouring import Colouring, commonest, folder_names, season_named, season_on
from fashion_browser.desk.map.layout import map_places
from fashion_browser.desk.map.regions import Region, name_regions
from fashion_browser.desk.pieces import labels_of
from fashion_browser.garments import PIECE_KINDS
from fashion_browser.imaging.colours import FAMILIES
from fashion_browser.library.library import Library
from fashion_browser.library.listing import swatches
from fashion_browser.library.listing.photos import PieceTable
from fashion_browser.library.query import NO_FILTERS, Filters
from fashion_browser.progress import Progress, no_progress
from fashion_browser.wording import label_title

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
            for (facet, name), flags in labels_of(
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
    return ArchiveMap(table, places, name_regions(places, labels_of(table)))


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
