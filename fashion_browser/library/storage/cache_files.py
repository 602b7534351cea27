"""Files that can be made again: a damaged one reads as absent, and failing to write one is no error."""

import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from fashion_browser.files import atomic_write

CACHES = "indexes"  # The folder. A file's name ends in the number of its layout.

_BLOCK = 1 << 22


class _Summing:
    def __init__(self, file: BinaryIO, name: str) -> None:
        self._file = file
        self.checksum = zlib.crc32(name.encode())

    def write(self, data: bytes) -> int:
        self.checksum = zlib.crc32(data, self.checksum)
        return self._file.write(data)


def write_cache(path: Path, arrays: Iterable[np.ndarray], *writers: Callable[[Any], object]) -> None:
    """Writes the arrays and then what each writer writes, after a checksum of that and of the file's name."""
    # FAISS passes on a failed write as a RuntimeError.
    with suppress(OSError, RuntimeError), atomic_write(path) as file:
        file.write(bytes(4))
        summing: Any = _Summing(file, path.name)
        write_arrays(summing, *arrays)
        for write in writers:
            write(summing)
        file.seek(0)
        file.write(summing.checksum.to_bytes(4))


def write_arrays(file: BinaryIO, *arrays: np.ndarray) -> None:
    """Writes arrays for `np.load` to read one by one."""
    for array in arrays:
        np.lib.format.write_array(file, array)


@contextmanager
def read_cache(path: Path) -> Iterator[BinaryIO | None]:
    """Opens a cache file once its checksum has passed, or gives None."""
    with ExitStack() as stack:
        sound = None
        with suppress(OSError):
            file = stack.enter_context(path.open("rb"))
            expected, checksum = file.read(4), zlib.crc32(path.name.encode())
            while block := file.read(_BLOCK):
                checksum = zlib.crc32(block, checksum)
            file.seek(4)
            sound = file if checksum.to_bytes(4) == expected else None
        yield sound


def file_size(path: Path) -> int:
    """Returns 0 for a file that isn't there."""
    with suppress(OSError):
        return path.stat().st_size
    return 0
