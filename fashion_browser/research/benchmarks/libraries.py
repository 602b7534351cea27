"""Makes libraries of any size, from vectors that resemble a few thousand real photos' and have no files."""

import hashlib
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from fashion_browser.imaging.decode import Photo, load_photo
from fashion_browser.imaging.scan import ScannedPhoto, find_photos
from fashion_browser.inference.analysis import Analysis
from fashion_browser.inference.card import VectorLayout
from fashion_browser.inference.features import Features, PieceFeatures
from fashion_browser.inference.model import Model
from fashion_browser.library.features.store import FeatureStore
from fashion_browser.library.library import Library
from fashion_browser.library.storage import folder_rows, photo_rows
from fashion_browser.library.storage.catalog import State
from fashion_browser.library.storage.feature_rows import (
    PhotoFeatures,
    content_hash_of,
    dequantised,
    quantised,
)
from fashion_browser.library.storage.paths import joined, stored_path
from fashion_browser.library.storage.photo_rows import Arrival
from fashion_browser.library.tagging import pending_photos, save_analysed, tagged_photos
from fashion_browser.progress import Progress
from fashion_browser.research.benchmarks.bench import Bench

PIECES_A_PHOTO = 4

_BATCH = 2_000
_MAIN_SHARE = (0.5, 0.9)
_PERTURBATION = 0.25


def mixed(
    real: np.ndarray, layout: VectorLayout, main: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """Returns each of the rows `main`, blended with another and moved by the difference of two more.

    That perturbation has the covariance of real photos, which plain noise would lack.
    """
    other, plus, minus = random.integers(len(real), size=(3, len(main)))
    share = random.uniform(*_MAIN_SHARE, (len(main), 1)).astype(np.float32)
    batch = real[main] * share + real[other] * (1 - share) + (real[plus] - real[minus]) * _PERTURBATION
    batch[:, layout.presence] = real[main, layout.presence]
    batch[:, layout.colour] = batch[:, layout.colour].clip(0)
    return batch.astype(np.float16)


def mixed_photos(real: Sequence[Features], layout: VectorLayout, count: int) -> Iterator[list[Features]]:
    """Yields batches of photos. If the real ones have pieces, each gets four, mixed within their kinds."""
    random = np.random.default_rng(0)
    wholes = np.array([features.vector for features in real], np.float32)
    pieces = sorted((piece for features in real for piece in features.pieces), key=lambda piece: piece.kind)
    of_pieces = np.array([piece.features.vector for piece in pieces], np.float32)
    kinds, starts = np.unique([piece.kind for piece in pieces], return_index=True)
    for start in range(0, count, _BATCH):
        size = min(_BATCH, count - start)
        chosen = random.integers(max(len(pieces), 1), size=size * PIECES_A_PHOTO * bool(pieces))
        made: dict[int, PieceFeatures] = {}
        for first, last in zip(starts, [*starts[1:], len(pieces)][: len(kinds)], strict=True):
            places = np.flatnonzero((chosen >= first) & (chosen < last))
            vectors = mixed(of_pieces[first:last], layout, chosen[places] - first, random)
            for place, vector in zip(places.tolist(), vectors, strict=True):
                piece = pieces[chosen[place]]
                made[place] = replace(piece, features=replace(piece.features, vector=vector))
        main = random.integers(len(real), size=size)
        yield [
            replace(real[row], vector=vector, pieces=tuple(made[n] for n in range(place, len(made), size)))
            for place, (row, vector) in enumerate(zip(main, mixed(wholes, layout, main, random), strict=True))
        ]


_PHOTOS_A_FOLDER = 1000
_SIZE = (600, 800)


def insert_photos(
    library: Library, root: Path, batches: Iterable[Sequence[Features]], pictures: Sequence[Photo] = ()
) -> np.ndarray:
    """Adds offline photos under `root`, with the thumbnails of `pictures` in turn, and returns their ids."""
    model, stores, top = library.required_model(), library.stores, stored_path(root)
    inserted = [np.zeros(0, np.int64)]
    for batch in batches:
        ids = _add_rows(library, top, len(batch))
        photos = {
            content_hash_of(top + b"%d" % n): PhotoFeatures(features, *_SIZE)
            for n, features in zip(ids, batch, strict=True)
        }
        stores.features.rows.put(model, photos)
        pending = pending_photos(stores.catalog.database, ids)
        tagged = zip(pending, tagged_photos(model, photos).values(), strict=True)
        save_analysed(stores.catalog, model, dict(tagged), {}, {})
        for turn, picture in enumerate(pictures):
            _share_thumbnail(library, picture, list(photos)[turn :: len(pictures)])
        inserted.append(np.array(ids))
    stores.snapshots.current()  # As indexing does, so that the next start finds the columns saved.
    return np.concatenate(inserted)


def _add_rows(library: Library, top: bytes, count: int) -> range:
    first = photo_rows.last_id(library.stores.catalog.database) + 1
    with library.stores.catalog.changing(paths=True) as change:
        folder_rows.set_root(change, top, offline=True)
        ids = photo_rows.add_photos(change, [_arrival(top, photo) for photo in range(first, first + count)])
        photo_rows.set_state(change, ids, State.OFFLINE)
    return ids


def _share_thumbnail(library: Library, picture: Photo, hashes: list[int]) -> None:
    thumbnails = library.stores.thumbnails
    if hashes:
        thumbnails.make(hashes[0], picture)
        thumbnails.link(hashes[0], hashes[1:])


def _mtime_ns(photo: int) -> int:
    return (1_500_000_000 + photo * 7919 % 200_000_000) * 10**9


def _arrival(top: bytes, photo: int) -> Arrival:
    folder, name = joined(top, b"shoot %d" % (photo // _PHOTOS_A_FOLDER)), b"IMG_%07d.jpg" % photo
    return Arrival(folder, name, ScannedPhoto(name, 1 + photo % 64, _mtime_ns(photo)))


PART = "collar"
_QUERIES = 200
_THUMBNAILS = 10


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

    def gallery(self, space: str) -> tuple[np.ndarray, np.ndarray]:
        """Returns rows of the library's pieces and their vectors, kept outside it to check its results."""
        rows = np.flatnonzero(np.fromfile(self.folder / f"{space}.members", bool))
        vectors = np.memmap(self.folder / f"{space}.float32", np.float32, "r") if len(rows) else np.zeros(0)
        return rows, vectors.reshape(len(rows), -1 if len(rows) else 0)


def large_library(bench: Bench, size: int) -> LargeLibrary:
    """Returns a library of this size, which is made on the first run and kept."""
    model = bench.model
    paths = [path for folder in (bench.photos, *bench.more_photos) for path in find_photos(folder)]
    with FeatureStore(bench.work / "real") as store:
        with bench.step("Analysing the real photos") as progress:
            table = store.collect(model, paths, progress=progress)
        # Each file is taken once, in no special order.
        hashes, rows = np.unique(table.content_hashes, return_index=True)
        rows = rows[table.ready[rows]]
        asked, mixed_from = np.split(rows, [min(_QUERIES, len(rows) // 4)])
        keys = f"2 {model.search_key} {model.tags_key} {model.pieces_key}"
        key = hashlib.sha256(keys.encode() + hashes.tobytes()).hexdigest()[:8]
        large = LargeLibrary(bench.work / f"{size}-{key}", size, list(table.analyses(asked)))
        finished = large.folder / "finished"
        real = [] if finished.exists() else [table.features(row) for row in mixed_from]

    if real:
        shutil.rmtree(large.folder, ignore_errors=True)
        pictures = [load_photo(paths[row]) for row in mixed_from[:_THUMBNAILS]]
        step = bench.step(f"Making a library of {size:,}")
        with Library(large.library, model) as library, step as progress:
            insert_photos(library, large.root, _recorded(model, large, real, progress), pictures)
        finished.touch()
    step = bench.step(f"Indexing the vectors of {size:,}")
    with Library(large.library, model) as library, step as progress:
        library.index([], lambda status: progress(status.done, status.total))
    return large


def _recorded(
    model: Model, large: LargeLibrary, real: list[Features], progress: Progress
) -> Iterator[list[Features]]:
    """Yields the library's photos, writing their pieces to the galleries on the way."""
    done = 0
    with ExitStack() as stack:
        files = {
            space: [
                stack.enter_context((large.folder / f"{space}.{end}").open("wb"))
                for end in ("members", "float32")
            ]
            for space in measured_spaces(model)
        }
        for batch in mixed_photos(real, model.card.layout, large.size):
            pieces = [piece.features for photo in batch for piece in photo.pieces] or batch
            stored = np.array([features.vector for features in pieces])
            if pieces is not batch:  # As they are stored, which is what an exact search reads.
                stored = dequantised([quantised(vector) for vector in stored], model.card.layout.size)
            for space, (masks, vectors) in files.items():
                members = model.spaces.members(space, stored)
                masks.write(members.tobytes())
                vectors.write(model.spaces.vectors(space, stored[members]).astype(np.float32).tobytes())
            yield batch
            done += len(batch)
            progress(done, large.size)
