"""Taking photos and tags out of the library. Each export returns the photos that it had to leave out."""

import filecmp
import itertools
import os
import shutil
from pathlib import Path

from PIL import Image

from fashion_browser.datasets.tables import write_table
from fashion_browser.errors import LibraryError, PhotoError
from fashion_browser.exports.contact_sheet import PICTURE_SIDE, write_contact_sheet
from fashion_browser.garments import display_name
from fashion_browser.imaging.decode import load_photo
from fashion_browser.imaging.metadata.keywords import read_keywords, write_sidecar
from fashion_browser.library.library import Library
from fashion_browser.library.records import PhotoRecord, SkippedFile
from fashion_browser.library.storage.database import Ids
from fashion_browser.outputs import output_file
from fashion_browser.progress import Progress, no_progress
from fashion_browser.translation import _

_UNREACHABLE = "This photo can't be read; plug in its drive, or locate its folder."


def contact_sheet(
    library: Library,
    ids: Ids,
    out: Path,
    progress: Progress = no_progress,
    title: str = "",
    force: bool = False,
) -> list[SkippedFile]:
    """PDF or PNG, by the file's ending. An offline photo appears as its thumbnail."""
    records, skipped = _records(library, ids), []

    def cell(position: int) -> tuple[Image.Image | None, str]:
        progress(position, len(records))
        record = records[position]
        try:
            return load_photo(record.path, PICTURE_SIDE).image, record.path.stem
        except PhotoError as error:
            if thumbnail := library.photos.thumbnail(record.id):
                return load_photo(thumbnail).image, record.path.stem
            skipped.append(SkippedFile(record.path, str(error)))
            return None, record.path.stem

    with output_file(out, force=force, is_original=library.photos.find) as draft:
        write_contact_sheet(draft, title, len(records), cell)
    return skipped


def copies(library: Library, ids: Ids, folder: Path, progress: Progress = no_progress) -> list[SkippedFile]:
    """Nothing in the folder is overwritten: a name that is taken gets a number."""
    skipped = []
    for done, record in enumerate(_records(library, ids)):
        progress(done, len(ids))
        try:
            original = record.path.open("rb")
        except OSError:
            skipped.append(SkippedFile(record.path, _UNREACHABLE))
            continue
        with original:
            if target := _free_name(record.path, folder):
                with output_file(target, force=False) as draft, draft.open("wb") as copy:
                    shutil.copyfileobj(original, copy)
                os.utime(target, (record.modified, record.modified))
    return skipped


def sheet(
    library: Library, ids: Ids, out: Path, progress: Progress = no_progress, force: bool = False
) -> list[SkippedFile]:
    """CSV, TSV or xlsx, which also opens as a dataset. `own_tags` repeats those that no model predicted."""
    rows: list[list[object]] = [["path", "category", "tags", "own_tags", "width", "height"]]
    for record, (_photo, tags, _removed) in zip(_records(library, ids), library.tags.each(ids), strict=True):
        progress(len(rows) - 1, len(ids))
        others = "; ".join(tag.name for tag in tags if tag.kind != "category")
        own = "; ".join(tag.name for tag in tags if tag.source != "model")
        rows.append(
            [str(record.path), record.category or "", others, own, record.width or "", record.height or ""]
        )
    with output_file(out, force=force, is_original=library.photos.find) as draft:
        write_table(draft, rows)
    return []


def sidecars(
    library: Library, ids: Ids, progress: Progress = no_progress, predicted: bool = False
) -> list[SkippedFile]:
    """The user's own tags, and the model's too if asked, as keywords in an XMP file beside each photo."""
    skipped = []
    each = zip(library.photos.records(ids), library.tags.each(ids), strict=True)
    for done, (record, (_photo, tags, removed)) in enumerate(each):
        progress(done, len(ids))
        words = [
            t.name if t.kind == "tag" else display_name(t.name)
            for t in tags
            if predicted or t.source != "model"
        ]
        try:
            if not record.path.is_file():
                raise PhotoError(_UNREACHABLE)
            if words or (removed and read_keywords(record.path)):
                write_sidecar(record.path, words, without=[*removed, *map(display_name, removed)])
        except PhotoError as error:
            skipped.append(SkippedFile(record.path, str(error)))
    return skipped


def _records(library: Library, ids: Ids) -> list[PhotoRecord]:
    if not len(ids):
        raise LibraryError(_("There are no photos to export; add some first."))
    return library.photos.records(ids)


def _free_name(original: Path, folder: Path) -> Path | None:
    """None where the folder has this very file already."""
    target, numbers = folder / original.name, itertools.count(2)
    while target.exists():
        if filecmp.cmp(original, target, shallow=False):
            return None
        target = folder / f"{original.stem} ({next(numbers)}){original.suffix}"
    return target
