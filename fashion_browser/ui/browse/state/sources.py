"""A photo's record, file and pixels, wherever it came from. Each may wait on the disk."""

from pathlib import Path

from fashion_browser.errors import PhotoError
from fashion_browser.imaging.decode import Photo, load_photo
from fashion_browser.library.library import Library
from fashion_browser.library.records import PhotoRecord
from fashion_browser.translation import _
from fashion_browser.ui.browse.state.place import PhotoSource


def record_of(library: Library, source: PhotoSource) -> PhotoRecord | None:
    photo_id = library.photos.find(source) if isinstance(source, Path) else source
    return library.photos.record(photo_id) if isinstance(photo_id, int) else None


def files_of(library: Library, sources: list[PhotoSource]) -> list[Path]:
    """A pasted picture has none."""
    records = library.photos.records([source for source in sources if isinstance(source, int)])
    return [record.path for record in records] + [source for source in sources if isinstance(source, Path)]


def stored_thumbnail(library: Library, record: PhotoRecord) -> Photo:
    data = library.photos.thumbnail(record.id)
    if data is None:
        raise PhotoError(
            _("{path} can't be read; check that its drive is plugged in.").format(path=record.path)
        )
    small = load_photo(data)
    return Photo(small.image, record.width or small.width, record.height or small.height)


def best_photo(library: Library, source: PhotoSource, side: int | None) -> Photo:
    """The original, or its thumbnail while the original is out of reach."""
    if not isinstance(source, int):
        return load_photo(source, side)
    record = library.photos.record(source)
    try:
        return load_photo(record.path, side)
    except PhotoError:
        return stored_thumbnail(library, record)
