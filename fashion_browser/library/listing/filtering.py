"""Filters: which photos and regions pass them, how many each choice would show, and filters by name.

Kinds, categories, attributes and colours must hold in one garment. The other filters are about the photo.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from datetime import UTC, date, datetime, time, tzinfo
from difflib import get_close_matches
from typing import Any, NamedTuple

import numpy as np

from fashion_browser.datasets.values import label_key
from fashion_browser.errors import LibraryError
from fashion_browser.garments import PIECE_KINDS, LabelSchema
from fashion_browser.imaging.colours import COLOUR_NAMES, FAMILIES, colour_name
from fashion_browser.imaging.metadata.xmp import PATH_SEPARATOR
from fashion_browser.library.listing import swatches
from fashion_browser.library.listing.snapshot import PhotoSet, Snapshot
from fashion_browser.library.query import NO_FILTERS, Counts, Filters
from fashion_browser.library.storage.labels import ATTRIBUTE, CATEGORY, COLOUR, TAG, Label
from fashion_browser.translation import _

KIND = "kind"
# The field of `Filters` for each kind of label.
FILTER_FIELDS = {
    TAG: "tags",
    CATEGORY: "categories",
    ATTRIBUTE: "attributes",
    COLOUR: "colours",
    KIND: "kinds",
}

_NO_CHOICE: Any = frozenset()
_MOST_STARS = 5


class Masks(NamedTuple):
    photos: np.ndarray
    garments: np.ndarray  # By region id: among the pieces, and the wholes of photos that have none.


def passing(photo_set: PhotoSet, filters: Filters) -> Masks:
    """Returns the photos that pass the filters, and the garments by which they do."""
    return photo_set.filtered.get(filters, lambda: _apply(photo_set, filters))


def showing_any(photo_set: PhotoSet, names: Collection[str], subjects: np.ndarray | None = None) -> Masks:
    """Returns what shows any of the names, as a kind, a label or a shade. Exclusions rule these out.

    In a photo that has some of the `subjects`, only their colours and attributes count: white trousers
    under a black top are trousers without black.
    """
    regions, labels = photo_set.regions, photo_set.labels
    by_kind: dict[str, list[int]] = defaultdict(list)
    for label in (named := labels.named(names)):
        by_kind[labels.by_id[label].kind].append(label)
    # Denim is a colour only in a library that has no such label.
    shades = [shade for name in names if (shade := colour_name(name)) and not labels.named([name])]
    of_that_kind = photo_set.of_kinds(map(label_key, names)) | regions.showing(by_kind[CATEGORY])
    garments = (of_that_kind | regions.showing(named) | _in_shades(photo_set, shades)) & photo_set.garments
    counted = garments
    if subjects is not None:
        counted = garments & (of_that_kind | subjects | ~photo_set.photos_with(subjects)[photo_set.photo_of])
    return Masks(photo_set.photos_with(counted) | photo_set.photos_showing(by_kind[TAG]), garments)


def _apply(photo_set: PhotoSet, filters: Filters) -> Masks:
    def showing(kind: str, names: Iterable[str]) -> np.ndarray:
        return photo_set.regions.showing(photo_set.labels.find(Label(kind, name)) for name in names)

    photos = photo_set.listed.copy()
    for mask in _photo_conditions(photo_set, filters):
        photos &= mask
    garments = photo_set.of_kinds(filters.kinds) if filters.kinds else photo_set.garments.copy()
    if filters.categories:
        garments &= showing(CATEGORY, filters.categories)
    if filters.without:
        subjects = garments if filters.kinds or filters.categories else None
        photos &= ~showing_any(photo_set, filters.without, subjects).photos
    if filters.colours:
        garments &= showing(COLOUR, filters.colours) | _in_shades(photo_set, filters.colours)
    for names in attribute_alternatives(filters, photo_set.schema):
        garments &= showing(ATTRIBUTE, names)
    if filters.on_garments:
        photos &= photo_set.photos_with(garments)
    return Masks(photos, garments & photos[photo_set.photo_of])


def _photo_conditions(photo_set: PhotoSet, filters: Filters) -> Iterator[np.ndarray]:
    photos = photo_set.photos
    yield from photo_set.in_collections(filters)
    for name in filters.tags:
        labels = photo_set.labels
        yield photo_set.photos_showing(x for x in labels.named([name]) if labels.by_id[x].kind == TAG)
    if filters.photos is not None:
        yield photos.mask(np.fromiter(filters.photos, np.int64))
    if filters.stars:
        yield photos["stars"] >= filters.stars
    for column, first, last in date_limits(filters):
        yield (photos[column] != 0) & (photos[column] >= first) & (photos[column] <= last)  # 0 is no date.


def _in_shades(photo_set: PhotoSet, names: Collection[str]) -> np.ndarray:
    """Returns a mask of the regions in the trade's finer colours, which aren't labels as families are."""
    mask = np.zeros(len(photo_set.regions), bool)
    for name in names:
        if name not in FAMILIES and colour_name(name) == name:
            mask |= swatches.holds(photo_set.regions["palette"], name)
    return mask


def attribute_alternatives(filters: Filters, schema: LabelSchema) -> list[list[str]]:
    """Returns the chosen attributes in lists, of each of which a garment must show one."""
    groups = one_of_n(schema) if filters.attributes else {}
    alternatives: dict[object, list[str]] = defaultdict(list)
    for name in filters.attributes:
        alternatives[groups.get(name, (name,))].append(name)
    return list(alternatives.values())


def one_of_n(schema: LabelSchema) -> dict[str, str]:
    """Returns the group of each attribute that excludes the others in it."""
    return {value: group.name for group in schema.groups if group.exclusive for value in group.values}


def date_limits(filters: Filters) -> Iterator[tuple[str, int, int]]:
    """Yields each date that is filtered by, with its first and last second. A camera's clock has no zone."""
    for column, days, zone in (("taken", filters.taken, UTC), ("added", filters.added, None)):
        if any(days):
            first = _seconds(days.first or date.min, time.min, zone)
            yield column, first, _seconds(days.last or date.max, time(23, 59, 59), zone)


def _seconds(day: date, hour: time, zone: tzinfo | None) -> int:
    # Local time is unknown near the calendar's ends, and on Windows before 1970.
    return int(datetime.combine(day, hour, zone if 1970 < day.year < 3000 else UTC).timestamp())


def count_choices(snapshot: Snapshot, filters: Filters) -> Counts:
    """Counts the photos that each choice would show.

    Where choices add to each other, as categories do, each is counted as if none of them were made.
    """
    widened = {kind: replace(filters, **{FILTER_FIELDS[kind]: _NO_CHOICE}) for kind in (CATEGORY, COLOUR)}
    counts: dict[str, dict[str, int]] = {kind: {} for kind in (CATEGORY, ATTRIBUTE, TAG, COLOUR)}
    groups = one_of_n(snapshot.schema)
    for label, (kind, name) in snapshot.in_use.items():
        among = widened.get(kind, filters)
        if kind == ATTRIBUTE and (group := groups.get(name)):
            others = (value for value in filters.attributes if groups.get(value) != group)
            among = replace(filters, attributes=frozenset(others))
        masks, ids = passing(snapshot, among), snapshot.regions.with_label(label).ids
        ids = ids[masks.photos[snapshot.photo_of[ids]] if kind == TAG else masks.garments[ids]]
        # A photo's regions lie side by side, so each change of photo is one more.
        counts[kind][name] = int(np.count_nonzero(np.diff(snapshot.photo_of[ids], prepend=0)))

    anywhere = snapshot.folder_totals(snapshot.listed)
    folders = snapshot.folder_totals(passing(snapshot, replace(filters, folders=_NO_CHOICE)).photos)
    return Counts(
        total=int(np.count_nonzero(passing(snapshot, filters).photos)),
        **{FILTER_FIELDS[kind]: by_name for kind, by_name in counts.items()},
        folders={path: count for path, count in folders.items() if anywhere[path]},
        kinds=_count_kinds(snapshot, filters),
        stars=_count_stars(snapshot, filters),
    )


def _count_kinds(snapshot: Snapshot, filters: Filters) -> dict[str, int]:
    listed = passing(snapshot, NO_FILTERS).garments
    passed = passing(snapshot, replace(filters, kinds=_NO_CHOICE)).garments
    masks = ((kind, snapshot.of_kinds([kind])) for kind in PIECE_KINDS)
    return {
        kind: int(np.count_nonzero(snapshot.photos_with(mask & passed)))
        for kind, mask in masks
        if (mask & listed).any()
    }


def _count_stars(snapshot: Snapshot, filters: Filters) -> dict[int, int]:
    stars = snapshot.photos["stars"]
    passed = stars[passing(snapshot, replace(filters, stars=0)).photos]
    most = min(stars[snapshot.listed].max(initial=0), _MOST_STARS)
    return {least: int(np.count_nonzero(passed >= least)) for least in range(1, most + 1)}


def with_names(
    base: Filters, names: Iterable[str], schema: LabelSchema, in_use: Iterable[Label], *, without: bool
) -> Filters:
    """Adds a filter for each name that a person typed: a tag, category, attribute, colour or kind."""
    in_use = list(in_use)
    nested = [name.split(PATH_SEPARATOR) for kind, name in in_use if kind == TAG and PATH_SEPARATOR in name]
    possible = [
        *(Label(KIND, name) for name in PIECE_KINDS),
        *(Label(COLOUR, name) for name in COLOUR_NAMES),
        *(Label(ATTRIBUTE, name) for name in schema.attributes),
        *(Label(CATEGORY, name) for name in schema.categories),
        *(Label(TAG, terms[-1]) for terms in nested),
        # Of two with one name, the later wins.
        *sorted(in_use, key=lambda label: -list(FILTER_FIELDS).index(label.kind)),
    ]
    known = {label_key(label.name): label for label in possible}
    for name in (term for typed in names for term in _keyword_tags(typed, known, nested, without)):
        if (label := known.get(label_key(name)) or known.get(colour_name(name) or "")) is None:
            if close := get_close_matches(label_key(name), known, 1):
                reason = _("No photo is tagged “{name}”; did you mean “{close}”?")
                raise LibraryError(reason.format(name=name, close=known[close[0]].name))
            raise LibraryError(_("No photo is tagged “{name}”; check its spelling.").format(name=name))
        field = "without" if without else FILTER_FIELDS[label.kind]
        base = replace(base, **{field: getattr(base, field) | {label.name}})
    return base


def keyword_terms(typed: str) -> list[str]:
    """Splits a keyword's path, as any program writes it."""
    return re.split(r"\s*[|/>›]\s*", typed)


def _keyword_tags(typed: str, known: Collection[str], nested: list[list[str]], without: bool) -> list[str]:
    """Returns the tags that a path such as `Supplier|Coral` stands for. Any other name stands for itself."""
    keys = list(map(label_key, terms := keyword_terms(typed)))
    if label_key(typed) in known or not all(key in known for key in keys):
        return [typed]
    paths = [
        path for path in nested if label_key(path[-1]) == keys[-1] and {*keys} <= {*map(label_key, path)}
    ]
    if len(paths) == 1 or (paths and without):
        return list(map(PATH_SEPARATOR.join, paths))
    return terms[-1:] if without else terms
