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

from fashion_browser import vocabulary
from fashion_browser.errors import LibraryError
from fashion_browser.garments import PIECE_KINDS, LabelSchema, label_key
from fashion_browser.imaging import palettes
from fashion_browser.imaging.colours import COLOUR_NAMES, FAMILIES, colour_name
from fashion_browser.imaging.xmp import PATH_SEPARATOR
from fashion_browser.library.listing.snapshot import LibrarySnapshot, Snapshot, remembered
from fashion_browser.library.query import NO_FILTERS, Counts, Filters
from fashion_browser.library.records import MOST_STARS
from fashion_browser.library.storage import meanings
from fashion_browser.library.storage.labels import ATTRIBUTE, CATEGORY, COLOUR, TAG, Label, by_key, labels_of
from fashion_browser.translation import _

KIND = "kind"
# The field of `Filters` for each type of label.
FILTER_FIELDS = {
    TAG: "tags",
    CATEGORY: "categories",
    ATTRIBUTE: "attributes",
    COLOUR: "colours",
    KIND: "kinds",
}

_NO_CHOICE: Any = frozenset()


class Matches(NamedTuple):
    photos: np.ndarray  # A mask by photo id.
    regions: np.ndarray  # A mask by region id: of pieces, and of the wholes of photos that have none.


@remembered
def apply_filters(snapshot: Snapshot, filters: Filters) -> Matches:
    """Returns the photos that pass the filters, and the garments by which they do."""
    photos = snapshot.listed.copy()
    for mask in _photo_conditions(snapshot, filters):
        photos &= mask
    garments = snapshot.of_kinds(filters.kinds) if filters.kinds else snapshot.filterable.copy()
    if filters.categories:
        garments &= showing(snapshot, CATEGORY, filters.categories)
    if filters.without:
        subjects = garments if filters.kinds or filters.categories else None
        photos &= ~showing_any(snapshot, filters.without, subjects).photos
    if filters.colours:
        families = (snapshot.labels.find(Label(COLOUR, name)) for name in filters.colours)
        garments &= snapshot.regions.showing(families) | _in_shades(snapshot, filters.colours)
    for names in attribute_alternatives(filters, snapshot.schema):
        garments &= showing(snapshot, ATTRIBUTE, names)
    if filters.on_garments:
        photos &= snapshot.photos_with(garments)
    return Matches(photos, garments & photos[snapshot.photo_of])


def showing_any(snapshot: Snapshot, names: Collection[str], subjects: np.ndarray | None = None) -> Matches:
    """Returns what shows any of the names, as a kind, a label or a shade. Exclusions rule these out.

    In a photo that has some of the `subjects`, only their colours and attributes count: white trousers
    under a black top are trousers without black.
    """
    regions, labels = snapshot.regions, snapshot.labels
    by_type: dict[str, list[int]] = defaultdict(list)
    for label in (named := labels.named(_found_by(snapshot, names))):
        by_type[labels.by_id[label].type].append(label)
    # Denim is a colour only in a library that has no such label.
    shades = [shade for name in names if (shade := colour_name(name)) and not labels.named([name])]
    of_that_kind = snapshot.of_kinds(map(label_key, names)) | regions.showing(by_type[CATEGORY])
    garments = (of_that_kind | regions.showing(named) | _in_shades(snapshot, shades)) & snapshot.filterable
    counted = garments
    if subjects is not None:
        counted = garments & (of_that_kind | subjects | ~snapshot.photos_with(subjects)[snapshot.photo_of])
    return Matches(snapshot.photos_with(counted) | snapshot.photos_showing(by_type[TAG]), garments)


def showing(snapshot: Snapshot, label_type: str, names: Iterable[str]) -> np.ndarray:
    """Returns a mask of the regions that have any of these categories or attributes, or a narrower one."""
    labels = (Label(label_type, name) for name in _found_by(snapshot, names))
    return snapshot.regions.showing(map(snapshot.labels.find, labels))


def _found_by(snapshot: Snapshot, names: Iterable[str]) -> set[str]:
    """Returns the names with their synonyms and narrower labels.

    A name of the user's own, such as a class "Slim", isn't taken for the vocabulary's synonym.
    """
    labels, known, names = snapshot.labels, vocabulary.labels(), set(names)
    custom = {
        name
        for name in names - known.keys()
        if any(labels.by_id[label].name not in known for label in labels.named([name]))
    }
    return custom | meanings.found_by(names - custom)


def _photo_conditions(snapshot: Snapshot, filters: Filters) -> Iterator[np.ndarray]:
    photos, labels = snapshot.photos, snapshot.labels
    if isinstance(snapshot, LibrarySnapshot):
        if filters.folders:
            yield snapshot.in_folders(filters.folders)
        if filters.board is not None:
            yield photos.mask(snapshot.on_board(filters.board))
    for name in filters.tags:
        yield snapshot.photos_showing(tag for tag in labels.named([name]) if labels.by_id[tag].type == TAG)
    if filters.photos is not None:
        yield photos.mask(np.fromiter(filters.photos, np.int64))
    if filters.stars:
        yield photos["stars"] >= filters.stars
    for column, first, last in date_limits(filters):
        yield (photos[column] != 0) & (photos[column] >= first) & (photos[column] <= last)  # 0 is no date.


def _in_shades(snapshot: Snapshot, names: Collection[str]) -> np.ndarray:
    """Returns a mask of the regions in the trade's finer colours, which aren't labels as families are."""
    mask = np.zeros(len(snapshot.regions), bool)
    for name in names:
        if name not in FAMILIES and colour_name(name) == name:
            mask |= palettes.holds(snapshot.regions["palette"], name)
    return mask


def attribute_alternatives(filters: Filters, schema: LabelSchema) -> list[list[str]]:
    """Returns the chosen attributes in lists of rivals, of each of which a garment must show one."""
    alternatives: list[list[str]] = []
    for name in sorted(filters.attributes):
        rivals = _rivals(name, schema)
        if names := next((names for names in alternatives if rivals.intersection(names)), None):
            names.append(name)
        else:
            alternatives.append([name])
    return alternatives


def _rivals(attribute: str, schema: LabelSchema) -> set[str]:
    """Returns the attributes that can't hold beside it, by the vocabulary or in its one-of-N group."""
    groups = (group.values for group in schema.groups if group.exclusive and attribute in group.values)
    return set(meanings.rivals(attribute)).union(*groups)


def date_limits(filters: Filters) -> Iterator[tuple[str, int, int]]:
    """Yields each date that is filtered by, with its first and last second. A camera's clock has no zone."""
    for column, days, zone in (("taken", filters.taken, UTC), ("added", filters.added, None)):
        if any(days):
            first = _seconds(days.first or date.min, time.min, zone)
            yield column, first, _seconds(days.last or date.max, time(23, 59, 59), zone)


def _seconds(day: date, hour: time, zone: tzinfo | None) -> int:
    # Local time is unknown near the calendar's ends, and on Windows before 1970.
    return int(datetime.combine(day, hour, zone if 1970 < day.year < 3000 else UTC).timestamp())


def count_choices(snapshot: LibrarySnapshot, filters: Filters) -> Counts:
    """Counts the photos that each choice would show.

    Where choices add to each other, as categories do, each is counted as if none of them were made.
    """
    widened = {
        CATEGORY: replace(filters, categories=_NO_CHOICE),
        COLOUR: replace(filters, colours=_NO_CHOICE),
    }
    counts: dict[str, dict[str, int]] = {label_type: {} for label_type in (CATEGORY, ATTRIBUTE, TAG, COLOUR)}
    for (label_type, name), labels in snapshot.implied.items():
        others = widened.get(label_type, filters)
        if label_type == ATTRIBUTE and filters.attributes:
            others = replace(filters, attributes=filters.attributes - _rivals(name, snapshot.schema) - {name})
        matches, ids = apply_filters(snapshot, others), snapshot.regions.ids_with(labels)
        ids = ids[matches.photos[snapshot.photo_of[ids]] if label_type == TAG else matches.regions[ids]]
        counts[label_type][name] = int(np.count_nonzero(snapshot.photos_with(ids)))

    anywhere = snapshot.folder_totals(snapshot.listed)
    folders = snapshot.folder_totals(apply_filters(snapshot, replace(filters, folders=_NO_CHOICE)).photos)
    return Counts(
        total=int(np.count_nonzero(apply_filters(snapshot, filters).photos)),
        **{FILTER_FIELDS[label_type]: by_name for label_type, by_name in counts.items()},
        folders={path: count for path, count in folders.items() if anywhere[path]},
        kinds=_count_kinds(snapshot, filters),
        stars=_count_stars(snapshot, filters),
    )


def _count_kinds(snapshot: LibrarySnapshot, filters: Filters) -> dict[str, int]:
    listed = apply_filters(snapshot, NO_FILTERS).regions
    passed = apply_filters(snapshot, replace(filters, kinds=_NO_CHOICE)).regions
    masks = ((kind, snapshot.of_kinds([kind])) for kind in PIECE_KINDS)
    return {
        kind: int(np.count_nonzero(snapshot.photos_with(mask & passed)))
        for kind, mask in masks
        if (mask & listed).any()
    }


def _count_stars(snapshot: LibrarySnapshot, filters: Filters) -> dict[int, int]:
    stars = snapshot.photos["stars"]
    passed = stars[apply_filters(snapshot, replace(filters, stars=0)).photos]
    most = min(stars[snapshot.listed].max(initial=0), MOST_STARS)
    return {least: int(np.count_nonzero(passed >= least)) for least in range(1, most + 1)}


def add_name_filters(
    base: Filters, names: Iterable[str], schema: LabelSchema, in_use: Iterable[Label], *, without: bool
) -> Filters:
    """Adds a filter for each name that a person typed: a tag, category, attribute, colour or kind.

    The vocabulary's words may be in any of its languages.
    """
    in_use = list(in_use)
    nested = [
        tag.name.split(PATH_SEPARATOR) for tag in in_use if tag.type == TAG and PATH_SEPARATOR in tag.name
    ]
    possible = [
        *(Label(KIND, name) for name in PIECE_KINDS),
        *(Label(COLOUR, name) for name in COLOUR_NAMES),
        *reversed(labels_of(schema)),
        *(Label(TAG, terms[-1]) for terms in nested),
        # Of two with one name, the later wins.
        *sorted(in_use, key=lambda label: -list(FILTER_FIELDS).index(label.type)),
    ]
    known = by_key(possible)
    for name in (term for typed in names for term in _keyword_tags(typed, known, nested, without)):
        for label in _labels_typed(name, known):
            field = "without" if without else FILTER_FIELDS[label.type]
            base = replace(base, **{field: getattr(base, field) | {label.name}})
    return base


def _labels_typed(name: str, known: dict[str, Label]) -> list[Label]:
    """Returns what a name stands for, which is one label unless the word joins several."""
    if label := meanings.meant(name, known) or known.get(colour_name(name) or ""):
        return [label]
    if word := meanings.word_for(name):
        if word.role == vocabulary.COLOUR and (colour := colour_name(word.name)):
            return [Label(COLOUR, colour)]
        if word.role == vocabulary.KIND and not word.id:
            parts = [meanings.meant(part, known) for part in word.name.split()]  # As in "mini skirt".
            return list(filter(None, parts)) if all(parts) else [Label(KIND, kind) for kind in word.kinds]
    usual = (word.name for word in vocabulary.labels().values() if label_key(word.id) in known)
    names = {label_key(name): name for name in usual} | {key: label.name for key, label in known.items()}
    if close := get_close_matches(label_key(name), names, 1):
        reason = _("No photo is tagged “{name}”; did you mean “{close}”?", name=name, close=names[close[0]])
        raise LibraryError(reason)
    raise LibraryError(_("No photo is tagged “{name}”; check its spelling.", name=name))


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
