"""Remembers which picture each photo is, well enough to tell it from the next file under its name."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from PIL import Image

from fashion_browser.errors import PhotoError
from fashion_browser.imaging.decode import THUMBNAIL_SIDE, load_photo
from fashion_browser.imaging.formats import is_placeholder
from fashion_browser.imaging.scan import inode_and_ctime, modified_ns
from fashion_browser.library.features.store import is_unchanged
from fashion_browser.library.features.thumbnails import ThumbnailCache
from fashion_browser.library.scan.likeness import Alignment, Likeness, align
from fashion_browser.library.storage import heirs, photo_rows
from fashion_browser.library.storage.catalog import Catalog, State
from fashion_browser.library.storage.database import Ids
from fashion_browser.library.storage.feature_rows import content_hash_of
from fashion_browser.library.storage.photo_rows import CatalogPhoto
from fashion_browser.library.storage.work_rows import BoxMoves

_READ_AT_AN_EDIT = 100  # Analysis reaches the others.


class Pictures:
    """Knows a picture by its content hash and its thumbnail, both of which outlast its file."""

    def __init__(self, catalog: Catalog) -> None:
        self._database = catalog.database
        self._thumbnails = ThumbnailCache(catalog.folder)

    def remember(self, ids: Ids) -> None:
        """Pins photos that have just been given work to their pictures, even before they are analysed."""
        if not len(ids):
            return
        with self._database.writing() as connection:
            photo_rows.pin(connection, ids)
        for photo in self.identified(photo_rows.by_ids(self._database, ids[:_READ_AT_AN_EDIT])):
            if not self.has_thumbnail(photo):
                self.thumbnail_of(photo)

    def identified(self, photos: list[CatalogPhoto]) -> list[CatalogPhoto]:
        """Returns the photos with their content hashes, and leaves out any that can't be read."""
        unread = (photo for photo in photos if not photo.content_hash and is_as_listed(photo))
        hashes = {photo: found for photo in unread if (found := content_hash_at(photo.path))}
        if hashes:
            with self._database.writing() as connection:
                photo_rows.pin_as_read(connection, hashes)
        photos = [photo._replace(content_hash=hashes.get(photo, photo.content_hash)) for photo in photos]
        return [photo for photo in photos if photo.content_hash]

    def align(self, old_hash: int, new_hash: int, new_path: Path | None) -> Alignment:
        """Compares two pictures. Without a thumbnail of the old one, they count as different."""
        if old_hash and old_hash == new_hash:
            return Alignment(Likeness.SAME, 1)
        if (old := self.thumbnail(old_hash)) and (new := self.thumbnail(new_hash, new_path)):
            return align(old, new)
        return Alignment(Likeness.DIFFERENT)

    def align_photos(self, old: CatalogPhoto, new: CatalogPhoto) -> Alignment:
        return self.align(old.content_hash, new.content_hash, new.path if is_as_listed(new) else None)

    def box_moves(self, successors: Mapping[int, int]) -> BoxMoves:
        """Returns how boxes move from each photo's picture to its successor's, for those with pieces."""
        with self._database.connection() as connection:
            ids = heirs.with_work_on_pieces(connection, successors)
        involved = photo_rows.by_ids(self._database, [*ids, *map(successors.__getitem__, ids)])
        photos = {photo.id: photo for photo in self.identified(involved)}
        pairs = {x: (photos[x], photos[successors[x]]) for x in ids if {x, successors[x]} <= photos.keys()}
        return {x: found for x, pair in pairs.items() if (found := self.align_photos(*pair)).moved}

    def has_thumbnail(self, photo: CatalogPhoto) -> bool:
        return bool(photo.content_hash and self._thumbnails.get(photo.content_hash))

    def thumbnail_of(self, photo: CatalogPhoto) -> Image.Image | None:
        return self.thumbnail(photo.content_hash, photo.path if is_as_listed(photo) else None)

    def thumbnail(self, content_hash: int, path: Path | None = None) -> Image.Image | None:
        """Returns the stored thumbnail, or makes and keeps one from `path`, which must hold that picture."""
        with suppress(OSError, PhotoError):
            data = self._thumbnails.get(content_hash)
            if content_hash and path and not data and not is_placeholder(status := path.stat()):
                decoded = load_photo(path, THUMBNAIL_SIDE)
                data = self._thumbnails.make(content_hash, decoded) if is_unchanged(path, status) else None
            if data:
                return load_photo(data).image
        return None


def content_hash_at(path: Path) -> int:
    """Returns the file's content hash, or 0 if it can't be read."""
    with suppress(OSError):
        return content_hash_of(path)
    return 0


def is_as_listed(photo: CatalogPhoto) -> bool:
    """Returns whether the photo's file is at hand, and is the very one that the last scan saw."""
    try:
        status = photo.path.stat()
    except OSError:
        return False
    seen = (status.st_size, modified_ns(status), *inode_and_ctime(status))
    listed = (photo.size, photo.mtime_ns, photo.inode, photo.ctime_ns)
    return photo.state == State.PRESENT and seen == listed and not is_placeholder(status)
