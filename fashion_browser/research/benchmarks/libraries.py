"""Makes libraries of any size, from vectors that resemble a few thousand real photos' and have no files."""

import json
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from fashion_browser.arrays import chunks
from fashion_browser.files import atomic_write, sha256_hex
from fashion_browser.imaging.decode import load_photo, make_thumbnail
from fashion_browser.imaging.scan import ScannedPhoto, find_photos
from fashion_browser.inference.analysis import Analysis
from fashion_browser.inference.card import SUBJECTS_FILE, VectorLayout
from fashion_browser.inference.features import Features
from fashion_browser.inference.model import Model
from fashion_browser.library.features.store import FeatureStore
from fashion_browser.library.library import Library
from fashion_browser.library.listing.gallery import READ_AT_ONCE
from fashion_browser.library.storage import photo_rows
from fashion_browser.library.storage.cache_files import CACHES
from fashion_browser.library.storage.catalog import State
from fashion_browser.library.storage.feature_rows import (
    PackedPhoto,
    PhotoFeatures,
    content_hash_of,
    found_key,
    quantised_rows,
)
from fashion_browser.library.storage.paths import joined, stored_path
from fashion_browser.library.storage.photo_rows import Arrival
from fashion_browser.library.storage.regions import Role, pieces_version
from fashion_browser.library.storage.user_edits import main_garment
from fashion_browser.library.tagging import (
    TaggedPhoto,
    pending_photos,
    save_analysed,
    tag_photos,
    tag_pieces,
)
from fashion_browser.progress import Progress, no_progress
from fashion_browser.research.benchmarks.bench import Bench

PIECES_PER_PHOTO = 4

_BATCH = 2_000
_PACKED_AT_ONCE = 64  # So many vectors fit the processor's cache.
_MAIN_SHARE = (0.5, 0.9)
_PERTURBATION = 0.25


def mixed(
    real: np.ndarray, layout: VectorLayout, main: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """Returns each of the rows `main`, blended with another and moved by the difference of two more.

    That perturbation has the covariance of real photos, which plain noise would lack.
    """
    rows = np.column_stack([main, random.integers(len(real), size=(len(main), 3))])
    share = random.uniform(*_MAIN_SHARE, (len(main), 1))
    weights = (share * (1, -1, 0, 0) + (0, 1, _PERTURBATION, -_PERTURBATION)).astype(np.float32)
    blends = csr_array((weights.ravel(), rows.ravel(), 4 * np.arange(len(main) + 1)), (len(main), len(real)))
    batch = blends @ real
    batch[:, layout.presence] = real[main, layout.presence]
    batch[:, layout.colour] = batch[:, layout.colour].clip(0)
    return batch


class Mixture(NamedTuple):
    """A batch of photos. Each region has a vector of its own, and all else from a real one."""

    photos: np.ndarray  # Positions among the real photos.
    vectors: np.ndarray
    pieces: np.ndarray  # (photos, pieces a photo): positions among the real photos' pieces.
    piece_vectors: np.ndarray  # A row for each of those.


def mixed_photos(
    real: Sequence[Features], layout: VectorLayout, count: int, progress: Progress = no_progress
) -> Iterator[Mixture]:
    """Yields batches of photos. If the real ones have pieces, each gets four, mixed within their kinds."""
    random = np.random.default_rng(0)
    wholes = np.array([features.vector for features in real], np.float32)
    pieces = [piece for features in real for piece in features.pieces]
    kinds = np.array([piece.kind for piece in pieces])
    rows_of = {kind: np.flatnonzero(kinds == kind) for kind in np.unique(kinds)}
    piece_vectors = np.array([piece.features.vector for piece in pieces], np.float32)
    of_kind = {kind: piece_vectors[rows] for kind, rows in rows_of.items()}
    for start in range(0, count, _BATCH):
        progress(start, count)
        size = min(_BATCH, count - start)
        chosen = random.integers(max(len(pieces), 1), size=size * PIECES_PER_PHOTO * bool(pieces))
        vectors = np.zeros((len(chosen), layout.size), np.float32)
        for kind, rows in rows_of.items():
            places = np.flatnonzero(np.isin(chosen, rows))
            vectors[places] = mixed(of_kind[kind], layout, np.searchsorted(rows, chosen[places]), random)
        main = random.integers(len(real), size=size)
        yield Mixture(main, mixed(wholes, layout, main, random), chosen.reshape(size, -1), vectors)


_PHOTOS_PER_FOLDER = 1000
_SIZE = (600, 800)


def insert_photos(
    library: Library,
    root: Path,
    real: Sequence[Features],
    batches: Iterable[Mixture],
    thumbnails: Sequence[bytes] = (),
) -> np.ndarray:
    """Adds offline photos under `root`, with the thumbnails in turn, and returns their ids."""
    data, top = library.data, stored_path(root)
    copier, inserted = _Copier(library.required_model(), real), [np.zeros(0, np.int64)]
    for batch in batches:
        ids = _add_rows(library, top, len(batch.photos))
        hashes = [content_hash_of(top + b"%d" % photo) for photo in ids]
        data.features.rows.put_packed(copier.model, dict(zip(hashes, copier.packed(batch), strict=True)))
        tagged = map(copier.tagged, hashes, batch.photos.tolist(), batch.pieces.tolist())
        pending = pending_photos(data.catalog.database, ids)
        save_analysed(data.catalog, copier.model, dict(zip(pending, tagged, strict=True)), {}, {})
        for turn, thumbnail in enumerate(thumbnails[: len(hashes)]):
            first, *others = hashes[turn :: len(thumbnails)]
            data.thumbnails.put(first, thumbnail)
            data.thumbnails.link(first, others)
        inserted.append(np.array(ids))
    data.snapshots.current()  # As indexing does, so that the next start finds the columns saved.
    return np.concatenate(inserted)


class _Copier:
    """Gives mixed regions the tags and details of real ones, which are worked out only once."""

    def __init__(self, model: Model, real: Sequence[Features]) -> None:
        tagged = tag_photos(model, {row: PhotoFeatures(photo, *_SIZE) for row, photo in enumerate(real)})
        self.model, self._version = model, pieces_version(model)
        self._wholes = [photo.regions[0] for photo in tagged.values()]
        pieces = [piece for photo in real for piece in photo.pieces]
        self._pieces = tag_pieces(model, dict(enumerate(pieces)), Role.FOUND)
        self._details = [photo.details() for photo in real]
        self._piece_details = [piece.details() for piece in pieces]

    def packed(self, batch: Mixture) -> Iterator[PackedPhoto]:
        vectors = (
            row for rows in chunks(batch.piece_vectors, _PACKED_AT_ONCE) for row in quantised_rows(rows)
        )
        for photo, vector, pieces in zip(batch.photos, batch.vectors, batch.pieces.tolist(), strict=True):
            packed = [(next(vectors), self._piece_details[piece]) for piece in pieces]
            yield PackedPhoto(*_SIZE, vector.astype("<f2").tobytes(), self._details[photo], packed)

    def tagged(self, content_hash: int, photo: int, rows: list[int]) -> TaggedPhoto:
        pieces = [
            self._pieces[row]._replace(key=found_key(self.model, content_hash, position))
            for position, row in enumerate(rows)
        ]
        like = pieces[main_garment([piece.ref for piece in pieces])] if pieces else self._wholes[photo]
        whole = self._wholes[photo]._replace(key=content_hash, palette=like.palette, labels=like.labels)
        return TaggedPhoto(content_hash, *_SIZE, self._version, [whole, *pieces])


def _add_rows(library: Library, top: bytes, count: int) -> range:
    def arrival(photo: int) -> Arrival:
        folder, name = joined(top, b"shoot %d" % (photo // _PHOTOS_PER_FOLDER)), b"IMG_%07d.jpg" % photo
        modified = 1_500_000_000 + photo * 7919 % 200_000_000
        return Arrival(folder, name, ScannedPhoto(name, 1 + photo % 64, modified * 10**9))

    first = photo_rows.last_id(library.data.catalog.database) + 1
    with library.data.catalog.changing(paths=True) as change:
        photo_rows.set_root(change, top, offline=True)
        ids = photo_rows.add_photos(change, list(map(arrival, range(first, first + count))))
        photo_rows.set_state(change, ids, State.OFFLINE)
    return ids


PART = "collar"
_QUERIES = 200
_THUMBNAILS = 10
_PROBES = 8


def measured_spaces(model: Model) -> tuple[str, ...]:
    return model.spaces.for_pieces, PART


@dataclass(frozen=True)
class LargeLibrary:
    folder: Path
    size: int
    queries: list[Analysis]  # Real photos that had no part in it.

    @property
    def library(self) -> Path:
        return self.folder / "library"

    @property
    def root(self) -> Path:
        """Returns the folder where its photos would be."""
        return self.folder / "photos"

    def gallery(self, model: Model, space: str) -> tuple[np.ndarray, np.ndarray]:
        """Returns rows of the library's pieces and their vectors, kept outside it to check its results."""
        members, vectors = self._gallery_files(model, space)
        rows = np.flatnonzero(np.fromfile(members, bool))
        mapped = np.memmap(vectors, np.float32, "r") if len(rows) else np.zeros(0, np.float32)
        return rows, mapped.reshape(len(rows), model.spaces.sizes[space])

    def write_galleries(self, library: Library, progress: Progress) -> None:
        """Writes the files of `gallery` for each measured space that has changed."""
        model, table = library.required_model(), library.pieces.table()
        with ExitStack() as stack:
            files = {}
            for space in measured_spaces(model):
                if not all(map(Path.exists, paths := self._gallery_files(model, space))):
                    for stale in list(self.folder.glob(f"{space}-*")):
                        stale.unlink()
                    files[space] = [stack.enter_context(atomic_write(path)) for path in paths]
            for rows in chunks(np.arange(len(table) if files else 0), READ_AT_ONCE):
                progress(int(rows[0]), len(table))
                stored = table.read(rows)
                for space, (masks, vectors) in files.items():
                    projected, members = table.gallery.project(space, stored)
                    masks.write(members.tobytes())
                    vectors.write(projected[members].astype(np.float32).tobytes())

    def _gallery_files(self, model: Model, space: str) -> list[Path]:
        return [self.folder / f"{space}-{_signature(model, space)}.{end}" for end in ("members", "float32")]


@cache
def large_library(bench: Bench, size: int) -> LargeLibrary:
    """Returns a library of this size, which is made on the first run and kept."""
    model = bench.model
    paths = [path for folder in (bench.photos, *bench.more_photos) for path in find_photos(folder)]
    with FeatureStore(bench.work / "real") as store:
        # Each file is taken once, in no special order.
        hashes, rows = np.unique([store.content_hash(path) for path in paths], return_index=True)
        name = f"3 {model.features_key} {model.finds_pieces}".encode() + hashes.tobytes()
        folder = bench.work / f"{size}-{sha256_hex(name)[:8]}"
        finished, queries = folder / "finished", min(_QUERIES, len(rows) // 4)
        paths = [paths[row] for row in (rows[:queries] if finished.exists() else rows)]
        with bench.step("Analysing the real photos") as progress:
            table = store.collect(model, paths, progress=progress)
        ready = np.flatnonzero(table.ready)
        large = LargeLibrary(folder, size, list(table.analyses(ready[ready < queries])))
        mixed_from = ready[ready >= queries]
        real = model.refine_pieces([table.features(row) for row in mixed_from])

    if not finished.exists():
        shutil.rmtree(folder, ignore_errors=True)
        thumbnails = [make_thumbnail(load_photo(paths[row])) for row in mixed_from[:_THUMBNAILS]]
        step = bench.step(f"Making a library of {size:,}")
        with Library(large.library, model) as library, step as progress:
            _without_journals(library)
            batches = mixed_photos(real, model.card.layout, size, progress)
            insert_photos(library, large.root, real, batches, thumbnails)
        finished.touch()
    step = bench.step(f"Indexing the vectors of {size:,}")
    with Library(large.library, model) as library, step as progress:
        _adopt(library, model, folder)
        library.index([], lambda status: progress(status.done, status.total))
        large.write_galleries(library, progress)
    return large


def _without_journals(library: Library) -> None:
    """Writes each page once until the library is closed. One that was cut short is made again anyway."""
    for database in (library.data.catalog.database, library.features.rows.database):
        for setting in ("journal_mode = OFF", "synchronous = OFF", "cache_size = -400000"):
            database.rows(f"PRAGMA {setting}")


def _signature(model: Model, space: str) -> str:
    """Returns a text that differs where a space gives other vectors."""
    probes = np.random.default_rng(0).standard_normal((_PROBES, model.card.layout.size), np.float32)
    vectors, subjects = model.spaces.vectors(space, probes), model.card.files.get(SUBJECTS_FILE, "")
    return sha256_hex(np.rint(100 * vectors).astype(np.int8).tobytes() + subjects.encode())[:8]


def _adopt(library: Library, model: Model, folder: Path) -> None:
    """Marks the photos as this model's work, and hands it each index whose space is unchanged.

    The pieces and tags are made up anyway, so a new piece head or classifier needn't make a million again.
    """
    catalog, version = library.data.catalog, pieces_version(model)
    if catalog.database.value("SELECT pieces_version FROM photos LIMIT 1") != version:
        # With no new revision, so that the indexes don't count as outdated.
        catalog.database.rows("UPDATE photos SET pieces_version = ?", version)
        library.data.snapshots.path.unlink(missing_ok=True)
    catalog.database.rows("DELETE FROM models WHERE id > 1")
    catalog.database.rows("UPDATE models SET tags_key = ?", model.tags_key)
    note = folder / "spaces.json"
    before = json.loads(note.read_bytes()) if note.exists() else {}
    now = {space: _signature(model, space) for space in model.spaces.names}
    for path in list((library.folder / CACHES).glob("*.index")):
        _key, among, space, ending = path.name.split("-")
        if before.get(space, "") == now.get(space):
            path.replace(path.with_name("-".join((model.search_key, among, space, ending))))
        else:
            path.unlink()
    note.write_text(json.dumps(now))
