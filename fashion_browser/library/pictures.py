"""Remembers which picture each photo is, well enough to tell it from the next file under its name."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from PIL import Image

from fashion_browser.errors import PhotoError
from fashion_browser.imaging.decode import load_photo
from fashion_browser.imaging.formats import is_placeholder
from fashion_browser.imaging.likeness import Alignment, Likeness, align
from fashion_browser.imaging.scan import inode_and_ctime, modified_ns
from fashion_browser.library.features.store import ThumbnailCache
from fashion_browser.library.storage import photo_rows
from fashion_browser.library.storage.catalog import Catalog, State
from fashion_browser.library.storage.database import IN_LIST, Ids
from fashion_browser.library.storage.feature_rows import content_hash_of
from fashion_browser.library.storage.migrations import work_tables
from fashion_browser.library.storage.photo_rows import CatalogPhoto

# By photo: where the parts of its old picture lie in its new one.
BoxMoves = Mapping[int, Alignment]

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
            # They are pinned to what was read, unless another process has since seen their files change.
            where = "id = ? AND size = ? AND mtime_ns = ? AND inode = ? AND identity = 0"
            rows = [(found, *row.file_version) for row, found in hashes.items()]
            with self._database.writing() as connection:
                connection.executemany(f"UPDATE photos SET identity = ? WHERE {where}", rows)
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
        ids = set()
        with self._database.connection() as connection:
            for table in work_tables(connection):
                if table.names_pieces or table.name == "canvas_items":
                    sql = f"SELECT photo FROM {table.name} WHERE photo {IN_LIST}"
                    ids.update(connection.column(sql, successors))
        involved = photo_rows.by_ids(self._database, [*ids, *(successors[photo] for photo in ids)])
        photos = {photo.id: photo for photo in self.identified(involved)}
        alignments = {
            photo: self.align_photos(photos[photo], photos[successors[photo]])
            for photo in sorted(ids)
            if photo in photos and successors[photo] in photos
        }
        return {photo: alignment for photo, alignment in alignments.items() if alignment.moved}

    def has_thumbnail(self, photo: CatalogPhoto) -> bool:
        return bool(photo.content_hash and self._thumbnails.get(photo.content_hash))

    def thumbnail_of(self, photo: CatalogPhoto) -> Image.Image | None:
        return self.thumbnail(photo.content_hash, photo.path if is_as_listed(photo) else None)

    def thumbnail(self, content_hash: int, path: Path | None = None) -> Image.Image | None:
        """Returns the stored thumbnail, or makes and keeps one from `path`, which must hold that picture."""
        with suppress(OSError, PhotoError):
            data = self._thumbnails.get(content_hash)
            if content_hash and path and not data and not is_placeholder(status := path.stat()):
                data = self._thumbnails.make(content_hash, path, status)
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
