"""Large libraries, made from real photos' vectors and kept for the next run."""

import hashlib
import shutil
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fashion_browser.benchmarks.bench import Bench
from fashion_browser.benchmarks.bulk import insert_photos
from fashion_browser.benchmarks.vectors import mixed
from fashion_browser.imaging.decode import load_photo
from fashion_browser.imaging.scan import find_photos
from fashion_browser.inference.analysis import Analysis
from fashion_browser.inference.spaces import LOOK
from fashion_browser.library.features.store import FeatureStore
from fashion_browser.library.library import Library
from fashion_browser.progress import Progress

PART = "collar"
SPACES = (LOOK, PART)
_QUERIES = 200
_IMITATED, _THUMBNAILS = 100, 10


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
        """Ids and search vectors, kept apart from the library so that they can judge it."""
        ids = np.load(self.folder / f"{space}-ids.npy")
        return ids, np.fromfile(self.folder / f"{space}.float32", np.float32).reshape(len(ids), -1)


def large_library(bench: Bench, size: int) -> LargeLibrary:
    model = bench.model
    paths = [path for folder in (bench.photos, *bench.more_photos) for path in find_photos(folder)]
    with FeatureStore(bench.work / "real") as store:
        with bench.step("Analysing the real photos") as progress:
            table = store.collect(model, paths, progress=progress)
        contents, rows = np.unique(table.contents, return_index=True)  # Each file once, in no special order.
        rows = rows[table.ready[rows]]
        asked, mixed_from = np.split(rows, [min(_QUERIES, len(rows) // 4)])
        key = hashlib.sha256((model.search_key + model.tags_key).encode() + contents.tobytes()).hexdigest()[
            :8
        ]
        large = LargeLibrary(bench.work / f"{size}-{key}", size, list(table.analyses(asked)))
        like = [table.features(row) for row in mixed_from[:_IMITATED]]

    finished = large.folder / "finished"
    if not finished.exists():
        shutil.rmtree(large.folder, ignore_errors=True)
        members: dict[str, list[np.ndarray]] = {space: [] for space in SPACES}
        pictures = [load_photo(paths[row]) for row in mixed_from[:_THUMBNAILS]]
        with (
            Library(large.library, model) as library,
            bench.step(f"Making a library of {size:,}") as progress,
        ):
            batches = _recorded(bench, large, table.vectors[mixed_from], members, progress)
            ids = insert_photos(library, large.root, batches, like, pictures)
        for space in SPACES:
            np.save(large.folder / f"{space}-ids.npy", ids[np.concatenate(members[space])])
        finished.touch()
    with (
        Library(large.library, model) as library,
        bench.step(f"Indexing the vectors of {size:,}") as progress,
    ):
        library.index([], lambda status: progress(status.done, status.total))
    return large


def _recorded(
    bench: Bench,
    large: LargeLibrary,
    real: np.ndarray,
    members: dict[str, list[np.ndarray]],
    progress: Progress,
) -> Iterator[np.ndarray]:
    """The library's vectors, written to the galleries on their way in."""
    spaces, done = bench.model.spaces, 0
    with ExitStack() as stack:
        files = {
            space: stack.enter_context((large.folder / f"{space}.float32").open("wb")) for space in SPACES
        }
        for batch in mixed(real, bench.model.card.layout, large.size):
            for space, file in files.items():
                members[space].append(spaces.members(space, batch))
                file.write(spaces.vectors(space, batch[members[space][-1]]).astype(np.float32).tobytes())
            yield batch
            done += len(batch)
            progress(done, large.size)
