"""A run's vectors, on disk so that memory doesn't grow with the dataset."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from fashion_browser.files import atomic_write
from fashion_browser.progress import Progress

_CHUNK = 64


class VectorFile:
    """One float16 row an example, NaN until it is filled, so that a resumed run knows where it was."""

    def __init__(self, path: Path, rows: int, size: int, *, resume: bool) -> None:
        if not (resume and path.exists()):
            for stale in path.parent.glob("vectors-*.npy"):
                stale.unlink()
            # Written out in full: a mapped file that meets a full disk kills the process.
            with atomic_write(path) as file:
                header = {"descr": "<f2", "fortran_order": False, "shape": (rows, size)}
                np.lib.format.write_array_header_1_0(file, header)
                file.writelines([np.full(size, np.nan, "<f2").tobytes()] * rows)
        self.vectors: np.memmap = np.load(path, mmap_mode="r+")

    def missing(self, progress: Progress) -> Iterator[list[int]]:
        """Chunks of rows for the caller to fill."""
        rows = np.flatnonzero(np.isnan(self.vectors[:, -1])).tolist()
        for start in range(0, len(rows), _CHUNK):
            progress(start, len(rows))
            yield rows[start : start + _CHUNK]
        self.vectors.flush()
        progress(len(rows), len(rows))
