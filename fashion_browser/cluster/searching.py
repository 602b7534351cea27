"""Searches a shared archive. Milvus proposes photos, and the library's `rank` filters and scores them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fashion_browser.cluster.archive import (
    ROLE,
    Archive,
    ArchiveEntry,
    ArchiveRegion,
    SharedPhoto,
    folder_mark,
    label_mark,
    palette_vector,
)
from fashion_browser.cluster.milvus import MOST_RESULTS, PALETTE
from fashion_browser.errors import ClusterError
from fashion_browser.garments import ACCESSORIES, PIECE_KINDS, WHOLE_BOX, LabelSchema
from fashion_browser.imaging.colours import FAMILIES, Colour
from fashion_browser.inference.features import Features
from fashion_browser.inference.model import Model
from fashion_browser.inference.spaces import LOOK, WORDS
from fashion_browser.library.listing.filtering import (
    KIND,
    add_name_filters,
    attribute_alternatives,
    date_limits,
    keyword_terms,
)
from fashion_browser.library.listing.gallery import MemoryGallery
from fashion_browser.library.listing.snapshot import Snapshot
from fashion_browser.library.query import NO_FILTERS, Filters, Query
from fashion_browser.library.search import planning, ranking
from fashion_browser.library.search.ranking import SearchPlan, SearchScope, Target, rank
from fashion_browser.library.storage.labels import (
    ATTRIBUTE,
    CATEGORY,
    COLOUR,
    FROM_USER,
    TAG,
    Label,
    leaf_key,
)
from fashion_browser.library.storage.meanings import found_by
from fashion_browser.library.storage.paths import exact_names, name_words, search_terms
from fashion_browser.library.storage.regions import Region, Role
from fashion_browser.translation import _

MOST_FOUND = 1000
_SPARE, _POOL = 40, 150  # Rows asked for beyond 2 k: where one vector decides, and where more do.
_STAND_IN_POOL = 300  # And where another space has to propose them.
_SCORE = 100  # Of every predicted label, since an archive keeps no scores.


class ArchiveHit(NamedTuple):
    id: int
    entry: ArchiveEntry
    piece: ArchiveRegion | None  # None where the whole photo matched.
    score: float

    @property
    def path(self) -> Path:
        """The photo's path on its publisher's computer."""
        return self.entry.file


class _Request(NamedTuple):
    space: str
    vector: np.ndarray | None  # With none, any rows will do.
    condition: str


def search(archive: Archive, query: Query, filters: Filters = NO_FILTERS, k: int = 100) -> list[ArchiveHit]:
    """Returns the k best photos, best first. An empty query gives any that pass the filters."""
    if k > MOST_FOUND:
        raise ClusterError(_("An archive gives at most {count} results; ask for fewer.", count=MOST_FOUND))
    archive.is_set_up()
    query, model = replace(query, words=query.words.strip()), archive.model
    if query.is_blank:
        shortlist = _Shortlist(archive, filters)
        anything = [Target(level="pieces" if filters.on_garments else "photos")]
        shortlist.fetch(anything, k)
        return [hit._replace(score=1.0) for hit in shortlist.rank(SearchPlan(anything))[:k]]
    planning.require_answerable(query, k)
    if query.photo is not None and query.analysis is None:
        query = replace(
            query, analysis=model.analyze(planning.decode_file(query.photo, query.box), query.box)
        )
    shortlist = _Shortlist(archive, filters, _examples(query))
    wanted, unwanted = planning.name_searches(query)
    named = _all_of(_name_matches(wanted), *_photo_conditions(filters)) if search_terms(wanted) else ""
    any_named = bool(named and _any_photo(archive, named))
    plan = planning.plan_search(query, model, has_name_matches=any_named)
    if any_named:
        shortlist.fetch(plan.targets, k, named)
        shortlist.fetch(plan.targets, k, named, f'words like "%{name_words(wanted)}%"')  # The exact name.
    if not plan.names_only:
        shortlist.fetch(plan.targets, k, *(f"not ({name})" for name in map(_name_matches, unwanted) if name))
    return shortlist.rank(plan, wanted, unwanted)[:k]


def count(archive: Archive, filters: Filters = NO_FILTERS) -> int:
    """Counts the photos that the server looks among. Exclusions and some colours rule out more afterwards."""
    conditions = *_photo_conditions(filters), *_garment_conditions(filters, archive.model.schema)
    return archive.milvus.count(*_among_photos(archive, *conditions))


def filters_for(
    archive: Archive, names: Sequence[str], base: Filters = NO_FILTERS, *, without: bool = False
) -> Filters:
    """Adds a filter for each tag, category, attribute, colour or kind, however it is spelt."""
    in_use: list[Label] = []
    terms = dict.fromkeys(term for name in names for term in (name, *keyword_terms(name)))
    for name in terms if names and archive.is_set_up() else ():
        key = leaf_key(name)
        for kind in (TAG, CATEGORY, ATTRIBUTE):
            for photo in archive.get(_any_photo(archive, _any_of(kind, [name]))):
                labels = (label for region in photo.entry.regions for label in region.labels)
                in_use += [label for label in labels if leaf_key(label.name) == key or label.type == TAG]
    # Version 0.2 gave shoes, bags and hats no category, and its photos stay until their publisher upgrades.
    kinds = PIECE_KINDS if archive.about.format == 1 else ()
    schema, accessories = archive.model.schema, ACCESSORIES if archive.model.finds_pieces else ()
    categories = tuple(name for name in schema.categories if name.lower() not in (*kinds, *accessories))
    in_use = [label for label in in_use if not (label.type == CATEGORY and label.name.lower() in accessories)]
    return add_name_filters(base, names, LabelSchema(categories, schema.groups), in_use, without=without)


def _among_photos(archive: Archive, *conditions: str) -> tuple[str, str]:
    """Returns a collection and a condition that give one row for each photo that meets the conditions."""
    name = archive.collection(LOOK) or archive.collection(WORDS) or PALETTE
    return name, _all_of(_any_of(ROLE, ["photos"]), *conditions)


def _any_photo(archive: Archive, condition: str) -> list[int]:
    return [row["photo"] for row in archive.milvus.first(*_among_photos(archive, condition), 1, "photo")]


def _examples(query: Query) -> list[Features]:
    """Returns the features of every region that the query may be by."""
    if query.analysis:
        return query.analysis.features.regions
    return [
        replace(Features.blank(0), vector=row) for row in (() if query.examples is None else query.examples)
    ]


class _Shortlist:
    """The photos that the server has proposed for one search."""

    def __init__(self, archive: Archive, filters: Filters, examples: Sequence[Features] = ()) -> None:
        self._archive, self._filters, self._examples = archive, filters, examples
        self._photos: dict[int, SharedPhoto] = {}

    def fetch(self, targets: Sequence[Target], k: int, *conditions: str) -> None:
        """Asks for ever more photos, until k have passed the filters or the server has no more."""
        requests = list(_requests(targets, self._filters, self._archive.model.schema))
        limit = 2 * k + (_SPARE if len(targets) == 1 and targets[0].is_one_vector else _POOL)
        if not all(self._archive.collection(request.space) for request in requests):
            requests = [answerable for request in requests for answerable in self._answerable(request)]
            limit = 2 * k + _STAND_IN_POOL
        while True:
            answers = [self._ask(request, conditions, limit) for request in requests]
            proposed = {photo for answer in answers for photo in answer}
            for photo in self._archive.get(sorted(proposed - self._photos.keys())):
                self._photos[photo.id] = photo
            if limit == MOST_RESULTS or all(len(answer) < limit for answer in answers):
                return
            if sum(hit.id in proposed for hit in self.rank(SearchPlan(targets))) >= k:
                return
            limit = min(4 * limit, MOST_RESULTS)

    def rank(self, plan: SearchPlan, wanted: str = "", unwanted: Sequence[str] = ()) -> list[ArchiveHit]:
        """Ranks all that pass. `wanted` and `unwanted` are words to look for in their names."""
        photos = sorted(self._photos.values(), key=lambda photo: photo.entry.path)
        entries = [photo.entry for photo in photos]
        gallery = _gallery(self._archive.model, photos)
        names = {photo: entry.file.name for photo, entry in enumerate(entries, 1)} if wanted else {}
        exact = np.array(exact_names(names, wanted), np.int64)
        named, excluded = _ids_named(entries, [wanted]), _ids_named(entries, unwanted)
        candidates = SearchScope(gallery, self._filters, named, exact, excluded)
        pieces = [None, *(piece for entry in entries for piece in (None, *entry.pieces))]
        hits: dict[tuple[str, int], ArchiveHit] = {}
        for photo, region, score in zip(*rank(plan, candidates, len(photos) + 1), strict=True):
            hit = ArchiveHit(photos[photo - 1].id, entries[photo - 1], pieces[region], float(score))
            # Two people may have published one file of a shared drive.
            hits.setdefault((hit.entry.path, hit.entry.whole.key), hit)
        return list(hits.values())

    def _ask(self, request: _Request, conditions: Sequence[str], limit: int) -> list[int]:
        milvus, condition = self._archive.milvus, _all_of(request.condition, *conditions)
        name = self._archive.collection(request.space) or request.space
        if request.vector is None:
            return [row["photo"] for row in milvus.first(name, condition, limit, "photo")]
        return milvus.nearest(name, request.vector, condition, limit)

    def _answerable(self, request: _Request) -> list[_Request]:
        """Where the archive lacks a request's space, asks by the example's unprojected vector and colour."""
        archive, spaces = self._archive, self._archive.model.spaces
        if archive.collection(request.space):
            return [request]
        vectors = {}
        if request.vector is not None and self._examples:
            stored = np.array([example.vector for example in self._examples])
            nearest = int((spaces.vectors(request.space, stored) @ request.vector).argmax())
            if archive.collection(WORDS):
                vectors[WORDS] = spaces.query_vector(WORDS, stored[nearest])
            if colours := self._examples[nearest].colours:
                vectors[PALETTE] = palette_vector(colours[0])
        stand_ins = [_Request(space, vector, request.condition) for space, vector in vectors.items()]
        return stand_ins or [_Request(PALETTE, None, request.condition)]


def _gallery(model: Model, photos: Sequence[SharedPhoto]) -> MemoryGallery:
    """Returns the photos as a gallery, in which they and their regions have ids in order, from 1."""

    def as_region(shared: ArchiveRegion) -> Region:
        role = Role.FOUND if shared.kind else Role.WHOLE
        labels = dict.fromkeys(shared.labels, _SCORE) | dict.fromkeys(shared.given or (), FROM_USER)
        return Region(role, shared.kind, shared.box or WHOLE_BOX, shared.key, shared.palette, labels)

    entries = [photo.entry for photo in photos]
    columns = {name: [getattr(entry, name) for entry in entries] for name in ("stars", "taken", "added")}
    snapshot = Snapshot.of([list(map(as_region, e.regions)) for e in entries], model.schema, **columns)
    snapshot.regions["edited"][1:] = [r.given is not None for entry in entries for r in entry.regions]
    return MemoryGallery(snapshot, model, [photo.stored for photo in photos])


def _ids_named(entries: Sequence[ArchiveEntry], searches: Iterable[str]) -> np.ndarray:
    """Returns the ids of the photos whose names hold all the words of any of the searches."""
    term_lists = [terms for terms in map(search_terms, searches) if terms]
    found = [any(all(term in entry.words for term in terms) for terms in term_lists) for entry in entries]
    return np.flatnonzero(found) + 1


def _requests(targets: Sequence[Target], filters: Filters, schema: LabelSchema) -> Iterator[_Request]:
    """Yields what to ask for each target: all that it may match, and then ever fewer that it prefers."""
    for target in targets:
        if target.unwanted:
            continue
        allowed = [*_photo_conditions(filters), _any_of(ROLE, {target.level} - {"both"})]
        if target is targets[0]:
            allowed += _garment_conditions(filters, schema)
            if target.level == "pieces":
                allowed.append(_none_of([*filters.without, *target.without]))
        colours = [_as_colour(colour) for colour, weight in target.colours if weight > 0]
        shades = [Colour.parse(name) for name in filters.colours if name not in FAMILIES]
        vectors: list[tuple[str, np.ndarray | None]] = [
            *((space, rows.mean(axis=0)) for space, rows in target.queries),
            *((PALETTE, palette_vector(colour, 1)) for colour in colours),
        ]
        asked = [names for names, weight in target.labels if weight >= ranking.LABEL_WEIGHT]
        hints = [name for names, weight in target.labels if weight < ranking.LABEL_WEIGHT for name in names]
        preferred = [
            _any_of(KIND, target.kinds),
            *map(_has_label, asked),
            _any_of(COLOUR, [colour.family for colour in (*colours, *shades)]),
            _has_label(hints),
        ]
        for condition in ("", *filter(None, preferred)):
            allowed.append(condition)
            for space, vector in vectors or [(LOOK if target.level == "photos" else PALETTE, None)]:
                yield _Request(space, vector, _all_of(*allowed))


def _as_colour(colour: Colour | str) -> Colour:
    return Colour.parse(colour) if isinstance(colour, str) else colour


# The functions below write conditions in Milvus's language. An empty one passes every row.


def _any_of(kind: str, names: Iterable[str]) -> str:
    return _has_mark(label_mark(kind, name) for name in names)


def _none_of(names: Iterable[str]) -> str:
    kinds = TAG, KIND, CATEGORY, ATTRIBUTE, COLOUR
    condition = _has_mark(label_mark(kind, name) for name in names for kind in kinds)
    return condition and f"not {condition}"


def _name_matches(words: str) -> str:
    """Returns the condition for a search by name. Its terms hold only letters, digits and spaces."""
    return _all_of(*(f'words like "%{term}%"' for term in search_terms(words)))


def _all_of(*conditions: str) -> str:
    return " and ".join(f"({condition})" for condition in conditions if condition)


def _photo_conditions(filters: Filters) -> Iterator[str]:
    yield from (_any_of(TAG, [name]) for name in filters.tags)
    yield _has_mark(map(folder_mark, filters.folders))
    if filters.stars:
        yield f"stars >= {filters.stars:d}"
    for field, first, last in date_limits(filters):
        yield f"{field} != 0 and {field} >= {first:d} and {field} <= {last:d}"


def _garment_conditions(filters: Filters, schema: LabelSchema) -> Iterator[str]:
    """Yields conditions that pass all that the filters do, and a little more: shades are told apart later."""
    yield _any_of(KIND, filters.kinds)
    yield _any_of(CATEGORY, found_by(filters.categories))
    if filters.colours <= set(FAMILIES):
        yield _any_of(COLOUR, filters.colours)
    yield from (_any_of(ATTRIBUTE, found_by(names)) for names in attribute_alternatives(filters, schema))


def _has_mark(marks: Iterable[int]) -> str:
    wanted = sorted(marks)
    return f"array_contains_any(marks, {wanted})" if wanted else ""


def _has_label(names: Sequence[str]) -> str:
    return f"{_any_of(CATEGORY, names)} or {_any_of(ATTRIBUTE, names)}" if names else ""
