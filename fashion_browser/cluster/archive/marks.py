"""Milvus's filters. A name goes into them as a number, so no tag can be read as part of an expression."""

from collections.abc import Iterable, Iterator
from datetime import UTC
from itertools import groupby

from fashion_browser.cluster.archive.entries import Entry, Garment, number_for, path_of
from fashion_browser.datasets.names import label_key
from fashion_browser.garments import LabelSchema
from fashion_browser.imaging.colours import FAMILIES
from fashion_browser.library.listing.filtering import seconds_of
from fashion_browser.library.listing.named_filters import KIND
from fashion_browser.library.query import Filters
from fashion_browser.library.sentences.reading import kinds_named
from fashion_browser.library.storage.photos.labels import ATTRIBUTE, CATEGORY, COLOUR, TAG
from fashion_browser.library.storage.photos.names import search_terms

ROLE, _FOLDER = "role", "folder"


def marks_of(entry: Entry, garment: Garment) -> list[int]:
    """A whole photo bears its pieces' marks too. One with no pieces is searched as if it were one."""
    whole = garment is entry.whole
    shown = entry.garments if whole else [garment]
    names = [(ROLE, "photos")] * whole + [(ROLE, "pieces")] * (not (whole and entry.pieces))
    names += [label for own in shown for label in own.labels]
    names += [label for label in entry.whole.labels if label.kind == TAG]
    names += [(KIND, own.kind) for own in shown if own.kind]
    names += [(KIND, kind) for kind in kinds_named(garment.category or "") if whole]
    folders = path_of(entry).parents
    marks = [number_for(_FOLDER, folder.as_posix()) for folder in folders]
    return list(dict.fromkeys(marks + [_mark(facet, name) for facet, name in names]))


def any_of(facet: str, names: Iterable[str]) -> str:
    return _holding(_mark(facet, name) for name in names)


def none_of(names: Iterable[str]) -> str:
    facets = TAG, KIND, CATEGORY, ATTRIBUTE, COLOUR
    holding = _holding(_mark(facet, name) for name in names for facet in facets)
    return holding and f"not {holding}"


def named(words: str) -> str:
    """Search terms hold only letters, digits and spaces."""
    return all_of(*(f'words like "%{term}%"' for term in search_terms(words)))


def all_of(*conditions: str) -> str:
    return " and ".join(f"({condition})" for condition in conditions if condition)


def on_photos(filters: Filters) -> Iterator[str]:
    yield from (any_of(TAG, [name]) for name in filters.tags)
    yield _holding(number_for(_FOLDER, folder.as_posix()) for folder in filters.folders)
    if filters.stars:
        yield f"stars >= {filters.stars:d}"
    for field, days, zone in (("taken", filters.taken, UTC), ("added", filters.added, None)):
        if any(days):
            first, last = seconds_of(days, zone)
            yield f"{field} != 0 and {field} >= {first:d} and {field} <= {last:d}"


def on_garments(filters: Filters, schema: LabelSchema) -> Iterator[str]:
    """These let through all that passes, and a little more: shades are told apart afterwards."""
    yield any_of(KIND, filters.kinds)
    yield any_of(CATEGORY, filters.categories)
    if filters.colours <= set(FAMILIES):
        yield any_of(COLOUR, filters.colours)
    groups = {value: group.name for group in schema.groups if group.exclusive for value in group.values}
    rivals = sorted((groups.get(name, name), name) for name in filters.attributes)
    for _group, members in groupby(rivals, lambda member: member[0]):
        yield any_of(ATTRIBUTE, [name for _group, name in members])


def _mark(facet: str, name: str) -> int:
    return number_for(facet, label_key(name))


def _holding(marks: Iterable[int]) -> str:
    wanted = sorted(marks)
    return f"array_contains_any(marks, {wanted})" if wanted else ""
