"""Thumbnails, named by the content that they show, so that none can be stale."""

from contextlib import suppress
from pathlib import Path

from fashion_browser.imaging.decode import Photo
from fashion_browser.imaging.thumbnails import make_thumbnail


class ThumbnailCache:
    def __init__(self, folder: Path) -> None:
        self._folder = folder / "thumbnails"

    def get(self, content: int) -> bytes | None:
        with suppress(OSError):
            data = self.path(content).read_bytes()
            # WebP states its own length, which a file cut off by a power cut no longer has.
            if data[:4] == b"RIFF" and int.from_bytes(data[4:8], "little") + 8 == len(data):
                return data
        return None

    def make(self, content: int, photo: Photo) -> bytes:
        data, path = make_thumbnail(photo), self.path(content)
        with suppress(OSError):  # It can be made again.
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)
        return data

    def discard(self, content: int) -> None:
        with suppress(OSError):
            self.path(content).unlink()

    def path(self, content: int) -> Path:
        name = f"{content:016x}"
        return self._folder / name[-2:] / f"{name}.webp"
