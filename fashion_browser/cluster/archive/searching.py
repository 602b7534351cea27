"""Searches a shared archive. Milvus proposes photos, and the library's `rank` filters and scores them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fashion_browser.cluster.archive import archive as marks
from fashion_browser.cluster.archive.archive import Archive, ArchiveEntry, ArchiveRegion, SharedPhoto
from fashion_browser.cluster.archive.milvus import MOST_RESULTS, PALETTE
from fashion_browser.cluster.extra import ClusterError
from fashion_browser.garments import ACCESSORIES, PIECE_KINDS, LabelSchema
from fashion_browser.imaging.colours import FAMILIES, Colour
from fashion_browser.inference.features import Features
from fashion_browser.inference.model import Model
from fashion_browser.inference.spaces import LOOK, WORDS
from fashion_browser.library.listing.filtering import keyword_terms, with_names
from fashion_browser.library.listing.gallery import MemoryGallery
from fashion_browser.library.listing.snapshot import PhotoSet
from fashion_browser.library.query import NO_FILTERS, Filters, Query
from fashion_browser.library.search import planning, ranking
from fashion_browser.library.search.ranking import Candidates, SearchPlan, Target, rank
from fashion_browser.library.storage.labels import (
    ATTRIBUTE,
    CATEGORY,
    COLOUR,
    FROM_USER,
    TAG,
    Label,
    leaf_key,
)
from fashion_browser.library.storage.paths import exact_names, name_words, search_terms
from fashion_browser.library.storage.regions import WHOLE_BOX, Region, Role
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
        return marks.path_of(self.entry)


def search(archive: Archive, query: Query, filters: Filters = NO_FILTERS, k: int = 100) -> list[ArchiveHit]:
    """Returns the k best photos, best first. An empty query gives any that pass the filters."""
    if k > MOST_FOUND:
        reason = _("An archive gives at most {count} results; ask for fewer.")
        raise ClusterError(reason.format(count=MOST_FOUND))
    archive.is_set_up()
    query, model = replace(query, words=query.words.strip()), archive.model
    if not (query.by_photo or query.words or query.colour):
        shortlist = _Shortlist(archive, filters)
        anything = [Target(among="pieces" if filters.on_garments else "photos")]
        shortlist.fetch(anything, k)
        return [hit._replace(score=1.0) for hit in shortlist.ranked(SearchPlan(anything))[:k]]
    planning.require_answerable(query, k)
    if query.photo is not None and query.analysis is None:
        query = replace(
            query, analysis=model.analyze(planning.decode_file(query.photo, query.box), query.box)
        )
    shortlist = _Shortlist(archive, filters, _examples(query))
    wanted, unwanted = planning.name_searches(query)
    named = marks.all_of(marks.named(wanted), *marks.on_photos(filters)) if search_terms(wanted) else ""
    any_named = bool(named and _any_photo(archive, named))
    plan = planning.plan_search(query, model, named=any_named)
    if any_named:
        shortlist.fetch(plan.targets, k, named)
        shortlist.fetch(plan.targets, k, named, f'words like "%{name_words(wanted)}%"')  # The exact name.
    if not plan.names_only:
        shortlist.fetch(plan.targets, k, *(f"not ({held})" for held in map(marks.named, unwanted) if held))
    return shortlist.ranked(plan, wanted, unwanted)[:k]


def count(archive: Archive, filters: Filters = NO_FILTERS) -> int:
    """Counts the photos that the server looks among. Exclusions and some colours rule out more afterwards."""
    conditions = *marks.on_photos(filters), *marks.on_garments(filters, archive.model.schema)
    return archive.milvus.count(*_among_photos(archive, *conditions))


def filters_for(
    archive: Archive, names: Sequence[str], base: Filters = NO_FILTERS, *, without: bool = False
) -> Filters:
    """Adds a filter for each tag, category, attribute, colour or kind, however it is spelt."""
    in_use: list[Label] = []
    terms = dict.fromkeys(term for name in names for term in (name, *keyword_terms(name)))
    for name in terms if names and archive.is_set_up() else ():
        for kind in (TAG, CATEGORY, ATTRIBUTE):
            for photo in archive.get(_any_photo(archive, marks.any_of(kind, [name]))):
                labels = (label for region in photo.entry.regions for label in region.labels)
                in_use += [x for x in labels if leaf_key(x.name) == leaf_key(name) or x.kind == TAG]
    # Version 0.2 gave shoes, bags and hats no category, and its photos stay until their publisher upgrades.
    kinds = PIECE_KINDS if archive.about.format == 1 else ()
    schema, accessories = archive.model.schema, ACCESSORIES if archive.model.finds_pieces else ()
    categories = tuple(name for name in schema.categories if name.lower() not in (*kinds, *accessories))
    in_use = [x for x in in_use if not (x.kind == CATEGORY and x.name.lower() in accessories)]
    schema = LabelSchema(categories, schema.groups)
    return with_names(base, names, schema, in_use, without=without)


def _among_photos(archive: Archive, *conditions: str) -> tuple[str, str]:
    """Returns a collection and a condition that give one row for each photo that meets the conditions."""
    name = archive.collection(LOOK) or archive.collection(WORDS) or PALETTE
    return name, marks.all_of(marks.any_of(marks.ROLE, ["photos"]), *conditions)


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
            self._photos |= {x.id: x for x in self._archive.get(sorted(proposed - self._photos.keys()))}
            if limit == MOST_RESULTS or all(len(answer) < limit for answer in answers):
                return
            if sum(hit.id in proposed for hit in self.ranked(SearchPlan(targets))) >= k:
                return
            limit = min(4 * limit, MOST_RESULTS)

    def ranked(self, plan: SearchPlan, wanted: str = "", unwanted: Sequence[str] = ()) -> list[ArchiveHit]:
        """Ranks all that pass. `wanted` and `unwanted` are words to look for in their names."""
        photos = sorted(self._photos.values(), key=lambda photo: photo.entry.path)
        entries = [photo.entry for photo in photos]
        gallery = _gallery(self._archive.model, photos)
        names = {photo: marks.path_of(entry).name for photo, entry in enumerate(entries, 1)} if wanted else {}
        exact = np.array(exact_names(names, wanted), np.int64)
        named, excluded = _named(entries, [wanted]), _named(entries, unwanted)
        candidates = Candidates(gallery, self._filters, named, exact, excluded)
        pieces = [None, *(piece for entry in entries for piece in (None, *entry.pieces))]
        hits: dict[tuple[str, int], ArchiveHit] = {}
        for photo, region, score in zip(*rank(plan, candidates, len(photos) + 1), strict=True):
            hit = ArchiveHit(photos[photo - 1].id, entries[photo - 1], pieces[region], float(score))
            # Two people may have published one file of a shared drive.
            hits.setdefault((hit.entry.path, hit.entry.whole.key), hit)
        return list(hits.values())

    def _ask(self, request: "_Request", conditions: Sequence[str], limit: int) -> list[int]:
        milvus, condition = self._archive.milvus, marks.all_of(request.condition, *conditions)
        name = self._archive.collection(request.space) or request.space
        if request.vector is None:
            return [row["photo"] for row in milvus.first(name, condition, limit, "photo")]
        return milvus.nearest(name, request.vector, condition, limit)

    def _answerable(self, request: "_Request") -> list["_Request"]:
        """Where the archive lacks a request's space, asks by the example's unprojected vector and colour."""
        archive, spaces = self._archive, self._archive.model.spaces
        if archive.collection(request.space):
            return [request]
        vectors = {}
        if request.vector is not None and self._examples:
            stored = np.array([example.vector for example in self._examples])
            nearest = int((spaces.vectors(request.space, stored) @ request.vector).argmax())
            if archive.collection(WORDS):
                vectors[WORDS] = spaces.query(WORDS, stored[nearest])
            if colours := self._examples[nearest].colours:
                vectors[PALETTE] = marks.palette_vector(colours[0])
        stand_ins = [_Request(space, vector, request.condition) for space, vector in vectors.items()]
        return stand_ins or [_Request(PALETTE, None, request.condition)]


def _gallery(model: Model, photos: Sequence[SharedPhoto]) -> MemoryGallery:
    """Photos and their regions get ids in order, from 1."""

    def region(garment: ArchiveRegion) -> Region:
        role = Role.FOUND if garment.kind else Role.WHOLE
        labels = dict.fromkeys(garment.labels, _SCORE) | dict.fromkeys(garment.given or (), FROM_USER)
        return Region(role, garment.kind, garment.box or WHOLE_BOX, garment.key, garment.palette, labels)

    entries = [photo.entry for photo in photos]
    columns = {name: [getattr(entry, name) for entry in entries] for name in ("stars", "taken", "added")}
    photo_set = PhotoSet.of([list(map(region, entry.regions)) for entry in entries], model.schema, **columns)
    photo_set.regions["edited"][1:] = [x.given is not None for entry in entries for x in entry.regions]
    return MemoryGallery(photo_set, model, [photo.stored for photo in photos])


def _named(entries: Sequence[ArchiveEntry], searches: Iterable[str]) -> np.ndarray:
    """Returns the ids of the photos whose names hold all the words of any of the searches."""
    term_lists = [terms for terms in map(search_terms, searches) if terms]
    held = [any(all(term in entry.words for term in terms) for terms in term_lists) for entry in entries]
    return np.flatnonzero(held) + 1


class _Request(NamedTuple):
    space: str
    vector: np.ndarray | None  # With none, any rows will do.
    condition: str


def _requests(targets: Sequence[Target], filters: Filters, schema: LabelSchema) -> Iterator[_Request]:
    """Yields what to ask for each target: all that it may match, and then ever fewer that it prefers."""
    for target in targets:
        if target.unwanted:
            continue
        allowed = [*marks.on_photos(filters), marks.any_of(marks.ROLE, {target.among} - {"both"})]
        if target is targets[0]:
            allowed += marks.on_garments(filters, schema)
            if target.among == "pieces":
                allowed.append(marks.none_of([*filters.without, *target.without]))
        colours = [_parsed(colour) for colour, weight in target.colours if weight > 0]
        shades = [_parsed(name) for name in filters.colours if name not in FAMILIES]
        vectors: list[tuple[str, np.ndarray | None]] = [
            *((space, rows.mean(axis=0)) for space, rows in target.queries),
            *((PALETTE, marks.palette_vector(colour, 1)) for colour in colours),
        ]
        asked = [names for names, weight in target.labels if weight >= ranking.LABEL_WEIGHT]
        hints = [name for names, weight in target.labels if weight < ranking.LABEL_WEIGHT for name in names]
        preferred = [
            marks.any_of(marks.KIND, target.kinds),
            *map(_labelled, asked),
            marks.any_of(COLOUR, [colour.family for colour in (*colours, *shades)]),
            _labelled(hints),
        ]
        for condition in ("", *filter(None, preferred)):
            allowed.append(condition)
            for space, vector in vectors or [(LOOK if target.among == "photos" else PALETTE, None)]:
                yield _Request(space, vector, marks.all_of(*allowed))


def _labelled(names: Sequence[str]) -> str:
    return f"{marks.any_of(CATEGORY, names)} or {marks.any_of(ATTRIBUTE, names)}" if names else ""


def _parsed(colour: Colour | str) -> Colour:
    return Colour.parse(colour) if isinstance(colour, str) else colour
