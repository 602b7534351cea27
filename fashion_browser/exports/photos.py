"""Exports photos as copies, a list or sidecars. Each export returns the photos that it had to leave out."""

import os
from collections.abc import Callable
from pathlib import Path

from fashion_browser.datasets.labels import names_text
from fashion_browser.desk.pieces import UNREACHABLE
from fashion_browser.errors import LibraryError, PhotoError
from fashion_browser.garments import display_name
from fashion_browser.imaging.metadata import embed_tags, read_metadata, write_sidecar
from fashion_browser.library.library import Library
from fashion_browser.library.records import PhotoRecord, SkippedFile
from fashion_browser.library.storage.database import Ids
from fashion_browser.outputs import output_file, path_for
from fashion_browser.progress import Progress, no_progress
from fashion_browser.tables import write_table
from fashion_browser.translation import _


def copies(
    library: Library,
    ids: Ids,
    folder: Path,
    progress: Progress = no_progress,
    *,
    tagged: bool = False,
    predicted: bool = False,
) -> list[SkippedFile]:
    """Copies photos into a folder. Nothing is overwritten: a name that is taken gets a number.

    With `tagged`, tags and stars go inside each copy, or in a sidecar where its format can't take them.
    """

    def copy(record: PhotoRecord, words: list[str], without: list[str], stars: int | None) -> None:
        try:
            embedded = embed_tags(record.path, words, without, stars) if tagged else None
            data = embedded or record.path.read_bytes()
        except OSError as error:
            raise PhotoError(_(UNREACHABLE)) from error
        if not (target := path_for(data, folder / record.path.name)).exists():
            with output_file(target, force=False) as draft:
                draft.write_bytes(data)
            os.utime(target, (record.modified, record.modified))
        if tagged and not embedded:
            write_sidecar(target, words, without=without, stars=stars)

    return _export_each(library, ids, copy, progress, predicted)


def sheet(
    library: Library, ids: Ids, out: Path, progress: Progress = no_progress, force: bool = False
) -> list[SkippedFile]:
    """Writes a CSV, TSV or xlsx table, which also opens as a dataset. `own_tags` leaves out predictions."""
    check_not_empty(len(ids))
    rows: list[list[object]] = [["path", "category", "tags", "own_tags", "width", "height"]]
    tagged = zip(library.photos.records(ids), library.tags.each(ids), strict=True)
    for record, (_photo, tags, _removed) in tagged:
        progress(len(rows) - 1, len(ids))
        others = names_text(tag.name for tag in tags if tag.kind != "category")
        unpredicted = names_text(tag.name for tag in tags if tag.source != "model")
        size = record.width or "", record.height or ""
        rows.append([str(record.path), record.category or "", others, unpredicted, *size])
    with library.output_file(out, force=force) as draft:
        write_table(draft, rows)
    return []


def sidecars(
    library: Library, ids: Ids, progress: Progress = no_progress, predicted: bool = False
) -> list[SkippedFile]:
    """Writes the user's tags and stars, and the `predicted` tags if asked, to each photo's XMP sidecars."""

    def write(record: PhotoRecord, words: list[str], without: list[str], stars: int | None) -> None:
        if not record.path.is_file():
            raise PhotoError(_(UNREACHABLE))
        if words or stars is not None or (without and read_metadata(record.path).keywords):
            write_sidecar(record.path, words, without=without, stars=stars)

    return _export_each(library, ids, write, progress, predicted)


def _export_each(
    library: Library,
    ids: Ids,
    export: Callable[[PhotoRecord, list[str], list[str], int | None], None],
    progress: Progress,
    predicted: bool,
) -> list[SkippedFile]:
    """Calls `export` with each photo, its keywords, those removed from it, and the user's stars."""
    check_not_empty(len(ids))
    skipped, stars = [], library.stars.given(ids)
    tagged = zip(library.photos.records(ids), library.tags.each(ids), strict=True)
    for done, (record, (_photo, tags, removed)) in enumerate(tagged):
        progress(done, len(ids))
        chosen = (tag for tag in tags if predicted or tag.source != "model")
        words = [tag.name if tag.kind == "tag" else display_name(tag.name) for tag in chosen]
        try:
            export(record, words, [*removed, *map(display_name, removed)], stars.get(record.id))
        except PhotoError as error:
            skipped.append(SkippedFile(record.path, str(error)))
    return skipped


def check_not_empty(count: int) -> None:
    if not count:
        raise LibraryError(_("There are no photos to export; add some first."))
