"""Large libraries, made from real photos' features and kept for the next run."""

import hashlib
import shutil
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fashion_browser.benchmarks.bench import Bench
from fashion_browser.benchmarks.bulk import insert_photos
from fashion_browser.benchmarks.vectors import mixed_photos
from fashion_browser.imaging.decode import load_photo
from fashion_browser.imaging.scan import find_photos
from fashion_browser.inference.analysis import Analysis
from fashion_browser.inference.features import Features
from fashion_browser.inference.model import Model
from fashion_browser.inference.spaces import LOOK, PIECE
from fashion_browser.library.features.store import FeatureStore
from fashion_browser.library.library import Library
from fashion_browser.library.storage.feature_rows import quantised, restored
from fashion_browser.progress import Progress

PART = "collar"
_QUERIES = 200
_THUMBNAILS = 10


def measured_spaces(model: Model) -> tuple[str, ...]:
    return PIECE if model.has_pieces else LOOK, PART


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
        """Where its photos would be."""
        return self.folder / "photos"

    def gallery(self, space: str) -> tuple[np.ndarray, np.ndarray]:
        """Rows of the library's table of pieces, and their vectors, kept apart so that they can judge it."""
        rows = np.flatnonzero(np.fromfile(self.folder / f"{space}.members", bool))
        vectors = np.memmap(self.folder / f"{space}.float32", np.float32, "r") if len(rows) else np.zeros(0)
        return rows, vectors.reshape(len(rows), -1 if len(rows) else 0)


def large_library(bench: Bench, size: int) -> LargeLibrary:
    model = bench.model
    paths = [path for folder in (bench.photos, *bench.more_photos) for path in find_photos(folder)]
    with FeatureStore(bench.work / "real") as store:
        with bench.step("Analysing the real photos") as progress:
            table = store.collect(model, paths, progress=progress)
        contents, rows = np.unique(
            table.content_hashes, return_index=True
        )  # Each file once, in no special order.
        rows = rows[table.ready[rows]]
        asked, mixed_from = np.split(rows, [min(_QUERIES, len(rows) // 4)])
        keys = f"2 {model.search_key} {model.tags_key} {model.pieces_key}"
        key = hashlib.sha256(keys.encode() + contents.tobytes()).hexdigest()[:8]
        large = LargeLibrary(bench.work / f"{size}-{key}", size, list(table.analyses(asked)))
        finished = large.folder / "finished"
        real = [] if finished.exists() else [table.features(row) for row in mixed_from]

    if real:
        shutil.rmtree(large.folder, ignore_errors=True)
        pictures = [load_photo(paths[row]) for row in mixed_from[:_THUMBNAILS]]
        with (
            Library(large.library, model) as library,
            bench.step(f"Making a library of {size:,}") as progress,
        ):
            insert_photos(library, large.root, _recorded(model, large, real, progress), pictures)
        finished.touch()
    with (
        Library(large.library, model) as library,
        bench.step(f"Indexing the vectors of {size:,}") as progress,
    ):
        library.index([], lambda status: progress(status.done, status.total))
    return large


def _recorded(
    model: Model, large: LargeLibrary, real: list[Features], progress: Progress
) -> Iterator[list[Features]]:
    """The library's photos, whose pieces are written to the galleries on their way in."""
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
                stored = restored([quantised(vector) for vector in stored], model.card.layout.size)
            for space, (flags, vectors) in files.items():
                members = model.spaces.members(space, stored)
                flags.write(members.tobytes())
                vectors.write(model.spaces.vectors(space, stored[members]).astype(np.float32).tobytes())
            yield batch
            done += len(batch)
            progress(done, large.size)
