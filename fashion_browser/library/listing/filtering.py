"""Which photos and pieces pass filters. Garment filters combine within a piece, and the rest on the photo."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from datetime import UTC, date, datetime, time, tzinfo
from typing import NamedTuple

import numpy as np

from fashion_browser.datasets.values import label_key
from fashion_browser.garments import PIECE_KINDS
from fashion_browser.imaging.colours import FAMILIES, colour_name
from fashion_browser.library.listing import swatches
from fashion_browser.library.listing.columns import Columns
from fashion_browser.library.listing.snapshot import Snapshot
from fashion_browser.library.query import DateRange, Filters
from fashion_browser.library.storage.database import Database
from fashion_browser.library.storage.photos.labels import ATTRIBUTE, CATEGORY, COLOUR, TAG, Label
from fashion_browser.library.storage.photos.listing_rows import on_board

_REMEMBERED = 24  # Counting needs one for each one-of-N group in use.


class Passing(NamedTuple):
    """Shared flags. A photo passes by one of its pieces or, where it has none, as a whole."""

    photos: np.ndarray
    pieces: np.ndarray


class Filtering:
    """For one snapshot."""

    def __init__(self, snapshot: Snapshot, database: Database) -> None:
        self.snapshot, self._database = snapshot, database
        self._passing: dict[Filters, Passing] = {}

    def passing(self, filters: Filters) -> Passing:
        if (passing := self._passing.get(filters)) is None:
            if len(self._passing) >= _REMEMBERED:
                self._passing = {}
            passing = self._passing[filters] = self._apply(filters)
        return passing

    def breaking(self, names: Collection[str], garments: np.ndarray | None = None) -> Passing:
        """What shows any of the names.

        Where a photo has `garments`, only their colours and attributes count: white trousers under
        a black top are trousers without black.
        """
        snapshot, pieces = self.snapshot, self.snapshot.pieces
        labels = snapshot.called(names)
        own_tags = [label for label in labels if snapshot.labels.by_id[label].kind == TAG]
        # Denim is a colour only in a library that has no such tag.
        shades = [own for name in names if (own := colour_name(name)) and not snapshot.called([name])]
        kinds = snapshot.of_kinds(set(map(label_key, names)).intersection(PIECE_KINDS))
        kinds |= pieces.showing(label for label in labels if snapshot.labels.by_id[label].kind == CATEGORY)
        showing, wholes = (
            own.showing(labels) | _in_shades(own, shades) for own in (pieces, snapshot.columns)
        )
        counted = (
            showing
            if garments is None
            else showing & (garments | ~snapshot.photos_of(garments)[pieces["photo"]])
        )
        photos = snapshot.photos_of(counted | kinds) | (wholes & ~snapshot.with_pieces)
        return Passing(photos | snapshot.columns.showing(own_tags), showing | kinds)

    def _apply(self, filters: Filters) -> Passing:
        snapshot = self.snapshot
        photos = snapshot.listed.copy()
        for flags in self._photo_conditions(filters):
            photos &= flags
        pieces = snapshot.of_kinds(filters.kinds) if filters.kinds else snapshot.pieces["photo"] != 0
        if filters.categories:
            pieces &= self._showing(snapshot.pieces, CATEGORY, filters.categories)
        if filters.without:
            broken = self.breaking(filters.without, pieces if filters.kinds or filters.categories else None)
            photos &= ~broken.photos
        if filters.on_garments:
            wholes = ~snapshot.with_pieces & (not filters.kinds)
            for columns, passing in ((snapshot.pieces, pieces), (snapshot.columns, wholes)):
                for flags in self._garment_conditions(columns, filters):
                    passing &= flags
            photos &= wholes | snapshot.photos_of(pieces)
        return Passing(photos, pieces & photos[snapshot.pieces["photo"]])

    def _photo_conditions(self, filters: Filters) -> Iterator[np.ndarray]:
        snapshot, columns = self.snapshot, self.snapshot.columns
        for name in filters.tags:
            yield self._showing(columns, TAG, [name])
        if filters.folders:
            yield snapshot.folder_tree.within(filters.folders)[columns["folder"]]
        if filters.board is not None:
            yield snapshot.flags(on_board(self._database, filters.board))
        if filters.photos is not None:
            yield snapshot.flags(np.fromiter(filters.photos, np.int64))
        if filters.stars:
            yield columns["stars"] >= filters.stars
        if any(filters.taken):  # A camera's clock knows no zone.
            yield _within(columns["taken"], filters.taken, UTC)
        if any(filters.added):
            yield _within(columns["added"], filters.added, None)

    def _garment_conditions(self, columns: Columns, filters: Filters) -> Iterator[np.ndarray]:
        if filters.categories:
            yield self._showing(columns, CATEGORY, filters.categories)
        if filters.colours:
            yield self._showing(columns, COLOUR, filters.colours) | _in_shades(columns, filters.colours)
        rivals: dict[object, list[str]] = defaultdict(list)
        for name in filters.attributes:
            rivals[self.snapshot.one_of_n.get(name, (name,))].append(name)
        for names in rivals.values():
            yield self._showing(columns, ATTRIBUTE, names)

    def _showing(self, columns: Columns, facet: str, any_of: Collection[str]) -> np.ndarray:
        return columns.showing(self.snapshot.labels.find(Label(facet, name)) for name in any_of)


def _in_shades(columns: Columns, names: Collection[str]) -> np.ndarray:
    """Families are labels. The trade's finer names are read from the palettes."""
    flags = np.zeros(len(columns), bool)
    for name in names:
        if name not in FAMILIES and colour_name(name) == name:
            flags |= swatches.holds(columns["palette"], name)
    return flags


def _within(seconds: np.ndarray, days: DateRange, zone: tzinfo | None) -> np.ndarray:
    """0 is no date."""
    first, last = seconds_of(days, zone)
    return (seconds != 0) & (seconds >= first) & (seconds <= last)


def seconds_of(days: DateRange, zone: tzinfo | None) -> tuple[int, int]:
    """The first and the last."""
    return _moment(days.first or date.min, time.min, zone), _moment(
        days.last or date.max, time(23, 59, 59), zone
    )


def _moment(day: date, hour: time, zone: tzinfo | None) -> int:
    # Local time is unknown near the calendar's ends, and on Windows before 1970.
    return int(datetime.combine(day, hour, zone if 1970 < day.year < 3000 else UTC).timestamp())
