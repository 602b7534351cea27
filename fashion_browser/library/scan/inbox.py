"""Keeps pasted and dragged pictures, as ordinary files in a folder of the user's."""

import os
import re
from datetime import datetime
from pathlib import Path, PurePosixPath
from urllib.parse import unquote, urlsplit

from fashion_browser.errors import LibraryError
from fashion_browser.imaging.decode import load_photo
from fashion_browser.imaging.formats import SIGNATURE_SIZE, format_of
from fashion_browser.imaging.scan import require_folder
from fashion_browser.library.edits.history import storable
from fashion_browser.library.listing.photos import Photos
from fashion_browser.library.records import IndexReport
from fashion_browser.library.scan.folders import Folders
from fashion_browser.library.scan.pictures import Pictures
from fashion_browser.library.scan.scanner import scan_folders
from fashion_browser.library.storage.catalog import Catalog
from fashion_browser.library.storage.paths import as_path, stored_path
from fashion_browser.library.storage.work_rows import write
from fashion_browser.locations import default_inbox_dir
from fashion_browser.outputs import output_file, path_for
from fashion_browser.progress import Progress, no_progress
from fashion_browser.translation import _

_SETTING = "inbox"
_SUFFIXES = {"jpeg": "jpg", "tiff": "tif", "heif": "heic"}
_LONGEST_STEM, _LONGEST_ADDRESS = 50, 4000


class Inbox:
    def __init__(self, catalog: Catalog, folders: Folders, photos: Photos) -> None:
        self._catalog, self._folders, self._photos = catalog, folders, photos

    @property
    def folder(self) -> Path:
        return self._chosen() or default_inbox_dir()

    def choose_folder(self, folder: Path) -> None:
        """Sets the folder for the pictures that are kept from now on."""
        require_folder(folder)
        with self._catalog.changing(back_up=True) as change:
            write(change, {"settings": {(_SETTING,): (stored_path(folder),)}})

    def keep(self, data: bytes, address: str = "", name: str = "") -> int:
        """Saves the bytes as they are, once, and returns the photo's id. Indexing then analyses it."""
        load_photo(data, 64)
        address = _public_address(address)
        path = _free_path(self._reachable_folder(), _stem(name or unquote(urlsplit(address).path)), data)
        if not path.exists():
            with output_file(path, force=False) as draft:
                draft.write_bytes(data)
        (photo,) = self._scanned(path.parent, [path])
        if address:
            with self._catalog.changing(back_up=True) as change:
                write(change, {"addresses": {(photo,): (address,)}})
        Pictures(self._catalog).remember([photo])
        return photo

    def keep_lookbook(self, lookbook: Path, progress: Progress = no_progress) -> list[int]:
        """Saves a PDF's pictures in a folder with its name, and returns their ids, page by page."""
        from fashion_browser.imaging import lookbooks  # PDFium would slow every start.

        inbox = self._reachable_folder()
        saved = lookbooks.save_pictures(lookbook, inbox / lookbooks.short_name(lookbook), progress)
        return self._scanned(inbox, [picture.path for picture in saved])

    def address_of(self, photo: int) -> str:
        """Returns the web address that the photo came from, or an empty string."""
        return self._catalog.database.value("SELECT address FROM addresses WHERE photo = ?", int(photo)) or ""

    def _reachable_folder(self) -> Path:
        if chosen := self._chosen():
            require_folder(chosen)  # Or an unplugged drive's mount point would be filled.
        return self.folder

    def _scanned(self, inbox: Path, paths: list[Path]) -> list[int]:
        """Adds the inbox to the library, and returns the ids of these files in it."""
        scan_folders(self._catalog, [os.fsencode(self._folders.add(inbox))], IndexReport(), lambda seen: None)
        if None in (photos := [self._photos.find(path) for path in paths]):
            message = _(
                "The picture was saved as {path}, where the library doesn't look; choose another inbox."
            )
            raise LibraryError(message.format(path=paths[photos.index(None)]))
        return list(filter(None, photos))

    def _chosen(self) -> Path | None:
        chosen = self._catalog.database.value("SELECT value FROM settings WHERE name = ?", _SETTING)
        return as_path(chosen) if chosen else None


def _public_address(address: str) -> str:
    """Returns a web address without any password in it, or an empty string for any other."""
    try:
        parts = urlsplit(storable(address).strip())
    except ValueError:
        return ""
    on_the_web = parts.scheme in ("http", "https") and len(address) <= _LONGEST_ADDRESS
    return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl() if on_the_web else ""


def _stem(source: str) -> str:
    """Returns a name with the date first, so that files sort by it and none is reserved on Windows."""
    words = re.findall(r"[\w-]+", PurePosixPath(storable(source)).stem)
    return " ".join([f"{datetime.now():%Y-%m-%d}", *words])[:_LONGEST_STEM].strip()


def _free_path(folder: Path, stem: str, data: bytes) -> Path:
    """Returns an unused path, or that of the file which holds these bytes already."""
    kind = "avif" if data[4:11] == b"ftypavi" else format_of(data[:SIGNATURE_SIZE]) or "jpg"
    return path_for(data, folder / f"{stem}.{_SUFFIXES.get(kind, kind)}")
