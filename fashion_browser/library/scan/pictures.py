"""Which picture each photo is, known well enough to tell it from the next file under its name."""

from contextlib import suppress
from pathlib import Path

from PIL import Image

from fashion_browser.errors import PhotoError
from fashion_browser.imaging.decode import THUMBNAIL_SIDE, load_photo
from fashion_browser.imaging.formats import is_placeholder
from fashion_browser.imaging.scan import inode_and_ctime, modified_ns
from fashion_browser.library.features.store import is_unchanged
from fashion_browser.library.features.thumbnails import ThumbnailCache
from fashion_browser.library.scan.likeness import Likeness, likeness
from fashion_browser.library.storage import photo_rows
from fashion_browser.library.storage.catalog import Catalog, State
from fashion_browser.library.storage.database import Ids
from fashion_browser.library.storage.feature_rows import content_hash_of
from fashion_browser.library.storage.photo_rows import CatalogPhoto

_READ_AT_AN_EDIT = 100  # Analysis reaches the others.


class Pictures:
    def __init__(self, catalog: Catalog) -> None:
        self._database = catalog.database
        self._thumbnails = ThumbnailCache(catalog.folder)
        self._compared: dict[tuple[int, int], Likeness] = {}

    def remember(self, ids: Ids) -> None:
        """For photos that have just been given work, even before they are analysed."""
        if not len(ids):
            return
        with self._database.writing() as connection:
            photo_rows.pin(connection, ids)
        for photo in self.identified(photo_rows.by_ids(self._database, ids[:_READ_AT_AN_EDIT])):
            if not self._thumbnails.get(photo.content) and is_as_listed(photo):
                self._image(photo.content, photo.path)

    def identified(self, photos: list[CatalogPhoto]) -> list[CatalogPhoto]:
        """Reads those whose content isn't known, and leaves out any that can't be."""
        unread = (photo for photo in photos if not photo.content and is_as_listed(photo))
        contents = {photo: content for photo in unread if (content := content_hash_at(photo.path))}
        if contents:
            with self._database.writing() as connection:
                photo_rows.pin_as_read(connection, contents)
        photos = [photo._replace(content=contents.get(photo, photo.content)) for photo in photos]
        return [photo for photo in photos if photo.content]

    def compare(self, before: int, now: int, path: Path) -> Likeness:
        """Two contents, the second of the file at `path`. With no thumbnail of the first, it can't tell."""
        if before and before == now:
            return Likeness.EDITED
        if (before, now) not in self._compared:
            first = self._image(before)
            second = first and self._image(now, path)
            self._compared[before, now] = likeness(first, second) if first and second else Likeness.DIFFERENT
        return self._compared[before, now]

    def _image(self, content: int, path: Path | None = None) -> Image.Image | None:
        with suppress(OSError, PhotoError):
            thumbnail = self._thumbnails.get(content)
            if content and path and not thumbnail and not is_placeholder(status := path.stat()):
                decoded = load_photo(path, THUMBNAIL_SIDE)
                thumbnail = self._thumbnails.make(content, decoded) if is_unchanged(path, status) else None
            if thumbnail:
                return load_photo(thumbnail).image
        return None


def content_hash_at(path: Path) -> int:
    try:
        return content_hash_of(path)
    except OSError:
        return 0


def is_as_listed(photo: CatalogPhoto) -> bool:
    """Its file is at hand, and is the very one that the last scan saw."""
    try:
        status = photo.path.stat()
    except OSError:
        return False
    seen = (status.st_size, modified_ns(status), *inode_and_ctime(status))
    listed = (photo.size, photo.mtime_ns, photo.inode, photo.ctime_ns)
    return photo.state == State.PRESENT and seen == listed and not is_placeholder(status)
