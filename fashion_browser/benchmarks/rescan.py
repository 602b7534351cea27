"""Rescanning a large library in which nothing has changed."""

import os
import time
from collections.abc import Iterator

from fashion_browser.benchmarks.bench import Bench
from fashion_browser.benchmarks.figure import Figure, amount
from fashion_browser.benchmarks.large import LargeLibrary
from fashion_browser.errors import FashionBrowserError
from fashion_browser.library.library import Library

RESCANNED = 100_000


def measure_rescan(bench: Bench, large: LargeLibrary) -> Iterator[Figure]:
    if not large.root.exists():
        with bench.step(f"Making {large.size:,} files"):
            _write_placeholders(bench, large)
    with bench.step(f"Rescanning {large.size:,} photos"):
        run = bench.run_index(large.root, large.library)
        start = time.perf_counter()
        for folder, _, names in os.walk(large.root):
            for name in names:
                os.lstat(f"{folder}/{name}")
        walk = time.perf_counter() - start
    if run.result["unchanged"] != large.size:
        raise FashionBrowserError(
            f"The files in {large.folder} have changed; delete that folder and run again."
        )
    measure = f"rescanning {large.size:,} unchanged photos, whole process"
    yield Figure(measure, run.seconds, "s", ("<", 10), f"{amount(walk, 's')} to walk the folders")


def _write_placeholders(bench: Bench, large: LargeLibrary) -> None:
    """Blank files with the recorded sizes and dates: a rescan that opened one would report it."""
    draft = large.root.with_suffix(".part")
    with Library(large.library, bench.model) as library:
        for record in library.photos.records(library.photos.ids()):
            path = draft / record.path.relative_to(large.root)
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("wb") as file:
                file.truncate(record.size)
            os.utime(path, (record.modified, record.modified))
        draft.rename(large.root)
        library.index([])  # Brings them online.
