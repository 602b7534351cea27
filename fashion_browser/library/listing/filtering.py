"""Which photos and pieces pass filters. Garment filters combine within a piece, and the rest on the photo."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from datetime import UTC, date, datetime, time, tzinfo
from difflib import get_close_matches
from typing import NamedTuple

import numpy as np

from fashion_browser.datasets.values import label_key
from fashion_browser.errors import LibraryError
from fashion_browser.garments import PIECE_KINDS, LabelSchema
from fashion_browser.imaging.colours import COLOUR_NAMES, FAMILIES, colour_name
from fashion_browser.library.listing import swatches
from fashion_browser.library.listing.snapshot import Columns, Snapshot
from fashion_browser.library.query import NO_FILTERS, Counts, DateRange, Filters
from fashion_browser.library.storage.database import Database
from fashion_browser.library.storage.labels import ATTRIBUTE, CATEGORY, COLOUR, TAG, Label
from fashion_browser.library.storage.listing_rows import on_board
from fashion_browser.translation import _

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


_NO_CHOICE: frozenset = frozenset()
_NO_IDS = np.zeros(0, np.int32)
_MOST_STARS = 5


def count_choices(filtering: Filtering, filters: Filters) -> Counts:
    """Where choices add to each other, as categories do, each is counted as if none of them were made."""
    snapshot = filtering.snapshot
    owners, wholes = snapshot.pieces["photo"], ~snapshot.with_pieces
    widened = {
        CATEGORY: replace(filters, categories=_NO_CHOICE),
        COLOUR: replace(filters, colours=_NO_CHOICE),
    }
    by_label: dict[str, dict[str, int]] = {facet: {} for facet in (CATEGORY, ATTRIBUTE, TAG, COLOUR)}
    for label, (facet, name) in snapshot.in_use.items():
        among = widened.get(facet, filters)
        if facet == ATTRIBUTE and (group := snapshot.one_of_n.get(name)):
            others = (value for value in filters.attributes if snapshot.one_of_n.get(value) != group)
            among = replace(filters, attributes=frozenset(others))
        passing = filtering.passing(among)
        photos, pieces = (own.with_label.get(label, _NO_IDS) for own in (snapshot.columns, snapshot.pieces))
        photos = photos if facet == TAG else photos[wholes[photos]]
        # A photo's pieces lie side by side, so each change of owner is one more photo.
        by_pieces = np.count_nonzero(np.diff(owners[pieces[passing.pieces[pieces]]], prepend=0))
        by_label[facet][name] = int(np.count_nonzero(passing.photos[photos]) + by_pieces)

    anywhere = snapshot.folder_totals(snapshot.listed)
    folders = snapshot.folder_totals(filtering.passing(replace(filters, folders=_NO_CHOICE)).photos)
    return Counts(
        int(np.count_nonzero(filtering.passing(filters).photos)),
        by_label[CATEGORY],
        by_label[ATTRIBUTE],
        by_label[TAG],
        by_label[COLOUR],
        {path: count for path, count in folders.items() if anywhere[path]},
        _kinds(filtering, filters),
        _stars(filtering, filters),
    )


def _kinds(filtering: Filtering, filters: Filters) -> dict[str, int]:
    snapshot = filtering.snapshot
    listed, passing = (
        filtering.passing(own).pieces for own in (NO_FILTERS, replace(filters, kinds=_NO_CHOICE))
    )
    kinds = ((kind, snapshot.of_kinds([kind])) for kind in PIECE_KINDS)
    return {
        kind: int(np.count_nonzero(snapshot.photos_of(own & passing)))
        for kind, own in kinds
        if (own & listed).any()
    }


def _stars(filtering: Filtering, filters: Filters) -> dict[int, int]:
    stars = filtering.snapshot.columns["stars"]
    passing = stars[filtering.passing(replace(filters, stars=0)).photos]
    most = min(stars[filtering.snapshot.listed].max(initial=0), _MOST_STARS)
    return {least: int(np.count_nonzero(passing >= least)) for least in range(1, most + 1)}


KIND = "kind"
_FIELDS = {TAG: "tags", CATEGORY: "categories", ATTRIBUTE: "attributes", COLOUR: "colours", KIND: "kinds"}


def with_names(
    base: Filters, names: Iterable[str], schema: LabelSchema, in_use: Iterable[Label], *, without: bool
) -> Filters:
    possible = [
        *(Label(KIND, name) for name in PIECE_KINDS),
        *(Label(COLOUR, name) for name in COLOUR_NAMES),
        *(Label(ATTRIBUTE, name) for name in schema.attributes),
        *(Label(CATEGORY, name) for name in schema.categories),
        # Of two with one name, the later wins.
        *sorted(in_use, key=lambda label: -list(_FIELDS).index(label.kind)),
    ]
    known = {label_key(label.name): label for label in possible}
    for name in names:
        if (label := known.get(label_key(name)) or known.get(colour_name(name) or "")) is None:
            if close := get_close_matches(label_key(name), known, 1):
                reason = _("No photo is tagged “{name}”; did you mean “{close}”?")
                raise LibraryError(reason.format(name=name, close=known[close[0]].name))
            raise LibraryError(_("No photo is tagged “{name}”; check its spelling.").format(name=name))
        field = "without" if without else _FIELDS[label.kind]
        base = replace(base, **{field: getattr(base, field) | {label.name}})
    return base
