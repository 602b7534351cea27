"""Files that can be made again: a damaged one reads as absent, and failing to write one is no error."""

import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from fashion_browser.files import atomic_write

CACHES = "indexes"  # The folder. A file's name ends in the number of its layout.
COLUMNS_CACHE, NAME_ORDER_CACHE, INDEX_SUFFIX = "columns-4.cache", "name-order-1.cache", "-3.index"

_BLOCK = 1 << 22


class _ChecksumWriter:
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
        checked: Any = _ChecksumWriter(file, path.name)
        write_arrays(checked, *arrays)
        for write in writers:
            write(checked)
        file.seek(0)
        file.write(checked.checksum.to_bytes(4))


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


def unused_caches(folder: Path, *search_keys: str) -> list[Path]:
    """Returns a library's cache files that belong to earlier releases, or to models with other keys."""
    return [
        path
        for path in (*folder.glob(f"{CACHES}/*.index"), *folder.glob(f"{CACHES}/*.cache"))
        if not (path.name.startswith(search_keys) and path.name.endswith(INDEX_SUFFIX))
        and path.name not in (COLUMNS_CACHE, NAME_ORDER_CACHE)
    ]


def file_size(path: Path) -> int:
    """Returns a file's size in bytes, or 0 if it isn't there."""
    with suppress(OSError):
        return path.stat().st_size
    return 0
