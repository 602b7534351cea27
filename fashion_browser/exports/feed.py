"""The sheet for a shop's feed: a row for each piece, and a column and a score for each group of tags."""

import io
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from PIL import ImageOps

from fashion_browser.datasets.answers import names_text
from fashion_browser.datasets.tables import printable, write_table
from fashion_browser.desk.pieces import crop_box, load_region
from fashion_browser.errors import LibraryError, PhotoError
from fashion_browser.exports.descriptions import PieceDescription, describe_region
from fashion_browser.garments import AttributeGroup
from fashion_browser.library.library import Library
from fashion_browser.library.records import PhotoRecord, PieceRef, SkippedFile
from fashion_browser.library.storage.database import Ids, chunks
from fashion_browser.outputs import output_file
from fashion_browser.progress import Progress, no_progress
from fashion_browser.translation import _

_FIRST_COLUMNS = ("path", "kind", "category", "category_score", "colour")
_LAST_COLUMNS = ("own_tags", "x1", "y1", "x2", "y2")
_READ_AT_ONCE = 500
_MOST_PICTURED = 10_000
_THUMBNAIL = 88  # Pixels on a screen. It is stored at twice that, for sharp ones.
_UNSURE = 0.7


class _Row(NamedTuple):
    photo: int
    piece: PieceRef | None
    cells: list[object]


def write_feed(
    library: Library, ids: Ids, out: Path, progress: Progress = no_progress, force: bool = False
) -> list[SkippedFile]:
    """Writes the sheet as CSV, TSV or, with thumbnails, as xlsx. A photo with no pieces gets one row."""
    suffix, groups = out.suffix.lower(), library.required_model().schema.groups
    if suffix not in (".csv", ".tsv", ".xlsx"):
        raise LibraryError(_("A sheet is a .csv, .tsv or .xlsx file; give its name one of those endings."))
    if not len(ids):
        raise LibraryError(_("There are no photos to export; add some first."))
    if suffix == ".xlsx" and len(ids) > _MOST_PICTURED:
        reason = _("A sheet with thumbnails holds up to {most:,} photos; choose fewer, or save it as CSV.")
        raise LibraryError(reason.format(most=_MOST_PICTURED))
    rows = _rows(library, ids, groups, progress)
    with output_file(out, force=force, is_original=library.photos.find) as draft:
        if suffix == ".xlsx":
            draft.write_bytes(_workbook(library, _header(groups), rows))
        else:
            write_table(draft, chain([_header(groups)], (row.cells for row in rows)))
    return []


def _header(groups: tuple[AttributeGroup, ...]) -> list[str]:
    # A user's model may have a group called "colour".
    taken = (*_FIRST_COLUMNS, *_LAST_COLUMNS)
    names = [f"{group.name}_tag" if group.name.lower() in taken else group.name for group in groups]
    return [*_FIRST_COLUMNS, *(x for name in names for x in (name, f"{name}_score")), *_LAST_COLUMNS]


def _rows(
    library: Library, ids: Ids, groups: tuple[AttributeGroup, ...], progress: Progress
) -> Iterator[_Row]:
    done = 0
    for batch in chunks(ids, _READ_AT_ONCE):
        for record, (whole, *pieces) in zip(
            library.photos.records(batch), library.pieces.regions(batch), strict=True
        ):
            progress(done, len(ids))
            for region in pieces or [whole]:
                piece = region.ref if pieces else None
                yield _Row(
                    record.id, piece, _cells(record, piece, describe_region(library, region, whole), groups)
                )
            done += 1


def _cells(
    record: PhotoRecord, piece: PieceRef | None, said: PieceDescription, groups: tuple[AttributeGroup, ...]
) -> list[object]:
    colour = said.colours[0].family if said.colours else ""
    cells: list[object] = [str(record.path), piece.kind if piece else "", said.category, said.score, colour]
    others = dict(said.attributes)
    for group in groups:
        scores = {
            name: others.pop(name) for name in said.attributes if name in others and name in group.values
        }
        cells += [names_text(scores), min(scores.values(), default=None)]
    box = map(round, piece.box.scaled(record.width, record.height)) if piece else [None] * 4
    return [*cells, names_text([*said.tags, *others]), *box]


def _workbook(library: Library, header: list[str], rows: Iterator[_Row]) -> bytes:
    """Returns an xlsx file. A thumbnail lies in its path's cell, so that the columns are those of a CSV."""
    import xlsxwriter

    buffer = io.BytesIO()

    with xlsxwriter.Workbook(buffer, {"in_memory": True}) as book:
        sheet, wrapped = book.add_worksheet("Pieces"), {"valign": "vcenter", "text_wrap": True}
        text, path = book.add_format(wrapped), book.add_format(wrapped | {"indent": 11, "font_size": 9})
        score = book.add_format(
            {"valign": "vcenter", "align": "left", "num_format": "0%", "color": "#77777c"}
        )
        unsure = {"type": "cell", "criteria": "between", "minimum": 0.001, "maximum": _UNSURE - 0.001}
        unsure["format"] = book.add_format({"bg_color": "#fdf0d5"})
        styles = [path, *(score if name.endswith("_score") else text for name in header[1:])]
        heading, line = book.add_format({"bold": True, "bg_color": "#f1f1f3", "bottom": 1}), 0
        for line, row in enumerate(rows, 1):
            sheet.set_row_pixels(line, _THUMBNAIL + 8)
            for column, (cell, style) in enumerate(zip(row.cells, styles, strict=True)):
                if cell and isinstance(cell, str):
                    sheet.write_string(line, column, printable(cell), style)
                elif isinstance(cell, int | float):
                    sheet.write_number(line, column, cell, style)
            with suppress(PhotoError):
                place = {"x_offset": 4, "y_offset": 4, "x_scale": 0.5, "y_scale": 0.5, "object_position": 1}
                sheet.insert_image(line, 0, "piece.jpg", {"image_data": _thumbnail(library, row), **place})
        for column, (name, style) in enumerate(zip(header, styles, strict=True)):
            sheet.write_string(0, column, printable(name), heading)
            sheet.set_column(column, column, 48 if style is path else len(name) + 4 if style is score else 16)
            if style is score:
                sheet.conditional_format(1, column, line, column, unsure)
        sheet.freeze_panes(1, 1)
        sheet.autofilter(0, 0, line, len(header) - 1)
    return buffer.getvalue()


def _thumbnail(library: Library, row: _Row) -> io.BytesIO:
    side, buffer = 2 * _THUMBNAIL, io.BytesIO()
    picture = load_region(library, library.photos.record(row.photo), crop_box(row.piece), side)[0]
    ImageOps.pad(picture, (side, side), color="white").save(buffer, "JPEG", quality=82)
    return buffer
