"""Searches an archive as a library is searched, with no library."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np

from fashion_browser.cluster.archive import archive as marks
from fashion_browser.cluster.archive.archive import Archive, Entry, Garment, Shared, palette_vector, path_of
from fashion_browser.cluster.archive.milvus import MOST_RESULTS, PALETTE
from fashion_browser.cluster.extra import ClusterError
from fashion_browser.datasets.values import label_key
from fashion_browser.garments import PIECE_KINDS, Box, LabelSchema
from fashion_browser.imaging.colours import FAMILIES, Colour
from fashion_browser.imaging.decode import Photo, load_for_analysis
from fashion_browser.inference.model import Model
from fashion_browser.inference.spaces import LOOK
from fashion_browser.library.listing.filtering import Filtering, with_names
from fashion_browser.library.listing.snapshot import Columns, Snapshot
from fashion_browser.library.listing.snapshots import Galleries
from fashion_browser.library.query import NO_FILTERS, Filters, Query, Source
from fashion_browser.library.search.local.engine import LocalEngine, Scopes
from fashion_browser.library.search.planning import example_of, require_answerable, targets_of
from fashion_browser.library.search.ranking import (
    LOOKS_COMPARED,
    Hits,
    Target,
    look_target,
    standing_out,
    view_scores,
)
from fashion_browser.library.search.searcher import name_searches
from fashion_browser.library.sentences.reading import read_sentence
from fashion_browser.library.storage.catalog import State
from fashion_browser.library.storage.labels import ATTRIBUTE, CATEGORY, COLOUR, TAG, Label, Labels
from fashion_browser.library.storage.listing_rows import PHOTO_FIELDS, Batch
from fashion_browser.library.storage.region_rows import PIECE_FIELDS, version_of
from fashion_browser.translation import _


class Request(NamedTuple):
    space: str
    vector: np.ndarray | None  # With none, any rows will do.
    condition: str


def requests_for(targets: Sequence[Target], filters: Filters, schema: LabelSchema) -> Iterator[Request]:
    for place, target in enumerate(targets):
        if target.unwanted:
            continue
        allowed = [*marks.on_photos(filters), marks.any_of(marks.ROLE, {target.among} - {"both"})]
        if place == 0:
            allowed += marks.on_garments(filters, schema)
            if target.among == "pieces":
                allowed.append(marks.none_of([*filters.without, *target.without]))
        colours = [_parsed(colour) for colour, weight in target.colours if weight > 0]
        shades = [_parsed(name) for name in filters.colours if name not in FAMILIES]
        vectors: list[tuple[str, np.ndarray | None]] = [
            *((space, own.mean(axis=0)) for space, own in target.terms),
            *((PALETTE, palette_vector(colour, 1)) for colour in colours),
        ]
        labels = [name for names, _weight in target.labels for name in names]
        preferred = [
            marks.any_of(marks.KIND, target.kinds),
            marks.any_of(COLOUR, [colour.family for colour in (*colours, *shades)]),
            labels and f"{marks.any_of(CATEGORY, labels)} or {marks.any_of(ATTRIBUTE, labels)}",
        ]
        # All that the target may match, and then ever fewer that it prefers.
        for condition in ("", *filter(None, preferred)):
            allowed.append(str(condition))
            for space, vector in vectors or [(LOOK if target.among == "photos" else PALETTE, None)]:
                yield Request(space, vector, marks.all_of(*allowed))


def _parsed(colour: Colour | str) -> Colour:
    return Colour.parse(colour) if isinstance(colour, str) else colour


# Folders, boards and indexes: the server has seen to the first, and an exact search asks for no others.
_UNUSED: Any = None


class _Labels(Labels):
    def __init__(self, labels: Sequence[Label]) -> None:
        self.by_id, self._ids = {}, {}
        for label in dict.fromkeys(labels):
            if self.find(label) is None:
                self._note(len(self.by_id) + 1, label)


class Shortlist:
    """Photos and pieces have their places as ids, counted from 1."""

    def __init__(self, model: Model, photos: Sequence[Shared]) -> None:
        self.photos = dict(enumerate(photos, 1))
        self.pieces = dict(enumerate((piece for own in photos for piece in own.entry.pieces), 1))
        blank = np.zeros((1, model.card.layout.size), np.float32)
        self._whole_vectors = np.vstack([blank, *(own.stored[:1] for own in photos)])
        self._piece_vectors = np.vstack([blank, *(own.stored[1:] for own in photos)])
        entries = [own.entry for own in photos]
        self._labels = _Labels([label for own in entries for each in own.garments for label in each.labels])
        wholes = self._columns(
            Columns.empty({name: own for name, (_sql, own) in PHOTO_FIELDS.items()}, state=State.GONE),
            [own.whole for own in entries],
            state=State.PRESENT,
            pieces_version=version_of(model),
            **{field: [getattr(own, field) for own in entries] for field in ("stars", "taken", "added")},
        )
        pieces = self._columns(
            Columns.empty(PIECE_FIELDS, kind=-1),
            list(self.pieces.values()),
            photo=[place for place, own in self.photos.items() for _piece in own.entry.pieces],
            kind=[PIECE_KINDS.index(str(piece.kind)) for piece in self.pieces.values()],
            key=list(self.pieces),
        )
        snapshot = Snapshot(wholes, pieces, _UNUSED, self._labels, model.schema)
        galleries = Galleries(snapshot, model, cast(Any, self), np.arange(len(wholes)))
        self._scopes = Scopes(Filtering(snapshot, _UNUSED), galleries)

    def best(self, targets: Sequence[Target], filters: Filters, k: int) -> Hits:
        engine = LocalEngine(self._scopes, _UNUSED, exact=True)
        return engine.best(targets, replace(filters, folders=frozenset()), k)

    # What galleries ask of a library's stored features.

    def vectors(self, model: Model, contents: np.ndarray) -> np.ndarray:
        return self._whole_vectors[contents]

    def piece_vectors(self, model: Model, keys: np.ndarray, contents: np.ndarray) -> np.ndarray:
        return self._piece_vectors[keys]

    def _columns(self, empty: Columns, garments: Sequence[Garment], **fields: Any) -> Columns:
        fields["palette"] = [own.palette for own in garments]
        labels = [number for own in garments for number in (*map(self._labels.find, own.labels), 0)]
        batch = Batch(np.arange(1, len(garments) + 1), fields, np.array(labels, int))
        return empty.updated(np.zeros(0, int), len(garments), [batch])


MOST_FOUND = 1000
_SPARE, _POOL = 40, 150  # Rows asked for beyond 2 k: where one vector decides, and where more do.


class ArchiveHit(NamedTuple):
    id: int
    entry: Entry
    piece: Garment | None  # None where the whole photo matched.
    score: float

    @property
    def path(self) -> Path:
        """On its publisher's computer."""
        return path_of(self.entry)


def search(archive: Archive, query: Query, filters: Filters = NO_FILTERS, k: int = 100) -> list[ArchiveHit]:
    """Best first. With an empty query, any photos that pass the filters."""
    if k > MOST_FOUND:
        reason = _("An archive gives at most {count} results; ask for fewer.")
        raise ClusterError(reason.format(count=MOST_FOUND))
    archive.is_set_up()
    query, model = replace(query, words=query.words.strip()), archive.model
    if not (query.by_photo or query.words or query.colour):
        any_garment = Target(among="pieces" if filters.on_garments else "photos")
        return [own._replace(score=1.0) for own in _best(archive, [any_garment], filters, k)]
    require_answerable(query, k)
    example, analysis, sentence = None, query.analysis, read_sentence(query.words)
    if isinstance(source := query.photo, Path | bytes | Photo):

        def decode(_source: Source, box: Box | None) -> Photo:
            return source if isinstance(source, Photo) else load_for_analysis(source, box)

        analysis = analysis or model.analyze(decode(source, query.box), query.box)
        example = example_of(model, query, analysis, decode)
    wanted, unwanted = name_searches(sentence)
    by_name = "" if query.by_photo or query.colour else marks.named(wanted)
    if (
        by_name
        and not model.has_text
        and (named := _best(archive, [Target(among="photos")], filters, k, by_name))
    ):
        return [own._replace(score=0.5) for own in named]
    targets = targets_of(query, sentence, example, model)
    unnamed = marks.all_of(*(f"not ({own})" for own in map(marks.named, unwanted) if own))
    found = _best(archive, targets, filters, k, unnamed)
    if look := look_target(replace(query, analysis=analysis), model):
        looks = _best(archive, [look], filters, LOOKS_COMPARED)
        flags = standing_out(np.array([own.score for own in looks]))
        if by_photo := {own.id: np.array(own.score) for own in compress(looks, flags)}:
            for own in _best(archive, targets, filters, len(by_photo), f"photo in {list(by_photo)}"):
                score = float(view_scores(by_photo[own.id], np.array(own.score)))
                found.append(own._replace(score=min(score, 1)))
            found.sort(key=lambda own: -own.score)
    if by_name and model.has_text and archive.milvus.first(LOOK, by_name, 1, "photo"):
        least = max((own.score for own in found), default=0)
        named = _best(archive, targets, filters, k, by_name)
        found = [own._replace(score=max((1 + own.score) / 2, least)) for own in named] + found
    return _once(found)[:k]


def count(archive: Archive, filters: Filters = NO_FILTERS) -> int:
    """Of the photos that the server looks among. Exclusions, and some colours, rule out more afterwards."""
    conditions = *marks.on_photos(filters), *marks.on_garments(filters, archive.model.schema)
    return archive.milvus.count(LOOK, marks.all_of(*conditions))


def filters_for(
    archive: Archive, names: Sequence[str], base: Filters = NO_FILTERS, *, without: bool = False
) -> Filters:
    """Adds a filter for each tag, category, attribute, colour or kind, however it is spelt."""
    in_use: list[Label] = []
    for name in names if names and archive.is_set_up() else ():
        for facet in (TAG, CATEGORY, ATTRIBUTE):
            rows = archive.milvus.first(LOOK, marks.any_of(facet, [name]), 1, "photo")
            for photo in archive.get([row["photo"] for row in rows]):
                labels = (label for garment in photo.entry.garments for label in garment.labels)
                in_use += [label for label in labels if label_key(label.name) == label_key(name)]
    return with_names(base, names, archive.model.schema, in_use, without=without)


def _best(
    archive: Archive, targets: Sequence[Target], filters: Filters, k: int, condition: str = ""
) -> list[ArchiveHit]:
    """Asks for ever more, until k have passed or the server has no more."""
    requests = list(requests_for(targets, filters, archive.model.schema))
    alone = len(targets) == 1 and len(targets[0].terms) <= 1 and not (targets[0].colours or targets[0].labels)
    limit = 2 * k + (_SPARE if alone else _POOL)
    photos: dict[int, Shared] = {}
    while True:
        proposed = [_ask(archive, request, condition, limit) for request in requests]
        fresh = {photo for own in proposed for photo in own} - photos.keys()
        photos |= {photo.id: photo for photo in archive.get(sorted(fresh))}
        shortlist = Shortlist(archive.model, sorted(photos.values(), key=lambda own: own.entry.path))
        hits = (own.tolist() for own in shortlist.best(targets, filters, max(len(photos), 1)))
        found = _once(
            ArchiveHit(*shortlist.photos[photo][:2], shortlist.pieces.get(piece), min(score, 1))
            for photo, piece, score in zip(*hits, strict=True)
        )
        if len(found) >= k or limit == MOST_RESULTS or all(len(own) < limit for own in proposed):
            return found[:k]
        limit = min(4 * limit, MOST_RESULTS)


def _ask(archive: Archive, request: Request, condition: str, limit: int) -> list[int]:
    condition = marks.all_of(request.condition, condition)
    if request.vector is None:
        return [row["photo"] for row in archive.milvus.first(request.space, condition, limit, "photo")]
    return archive.milvus.nearest(request.space, request.vector, condition, limit)


def _once(found: Iterable[ArchiveHit]) -> list[ArchiveHit]:
    """Two people may have published one file of a shared drive."""
    first: dict[tuple[str, int], ArchiveHit] = {}
    for own in found:
        first.setdefault((own.entry.path, own.entry.whole.key), own)
    return list(first.values())
