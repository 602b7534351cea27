"""Thumbnails, named by their pictures' content hashes, so that none can be stale."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from fashion_browser.imaging.decode import Photo, make_thumbnail


class ThumbnailCache:
    def __init__(self, folder: Path) -> None:
        self._folder = folder / "thumbnails"

    def get(self, content_hash: int) -> bytes | None:
        with suppress(OSError):
            data = self._path(content_hash).read_bytes()
            # WebP states its length, which a file cut off by a power cut no longer has.
            if data[:4] == b"RIFF" and int.from_bytes(data[4:8], "little") + 8 == len(data):
                return data
        return None

    def make(self, content_hash: int, photo: Photo) -> bytes:
        return self.put(content_hash, make_thumbnail(photo))

    def put(self, content_hash: int, data: bytes) -> bytes:
        path = self._path(content_hash)
        with suppress(OSError):  # It can be made again.
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)
        return data

    def link(self, content_hash: int, others: Iterable[int]) -> None:
        """Gives other pictures the same thumbnail, at no cost on the disk."""
        source = self._path(content_hash)
        for link in map(self._path, others):
            try:
                link.hardlink_to(source)
            except FileNotFoundError:
                link.parent.mkdir()
                link.hardlink_to(source)

    def discard(self, content_hash: int) -> None:
        with suppress(OSError):
            self._path(content_hash).unlink()

    def files(self) -> Iterator[tuple[int, Path]]:
        """Yields every thumbnail's content hash and path."""
        for path in self._folder.glob("*/*.webp"):
            with suppress(ValueError):
                yield int(path.stem, 16), path

    def _path(self, content_hash: int) -> Path:
        name = f"{content_hash:016x}"
        return self._folder / f"{name[-2:]}/{name}.webp"
