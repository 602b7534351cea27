"""The sheet for a shop's feed: a row for each piece, and a column and a score for each group of tags."""

import io
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from PIL import ImageOps

from fashion_browser.arrays import chunks
from fashion_browser.datasets.labels import names_text
from fashion_browser.desk.pieces import PieceDescription, crop_box, describe_region, load_region
from fashion_browser.errors import LibraryError, PhotoError
from fashion_browser.exports.photos import check_not_empty
from fashion_browser.garments import AttributeGroup
from fashion_browser.library.library import Library
from fashion_browser.library.records import PhotoRecord, PieceRef, SkippedFile
from fashion_browser.library.storage.database import Ids
from fashion_browser.progress import Progress, no_progress
from fashion_browser.tables import printable, write_table
from fashion_browser.translation import _

_Groups = tuple[AttributeGroup, ...]

_FIRST_COLUMNS = ("path", "kind", "category", "category_score", "colour")
_LAST_COLUMNS = ("own_tags", "x1", "y1", "x2", "y2")
_READ_AT_ONCE = 500
_MOST_PICTURED = 10_000
_THUMBNAIL = 88  # Pixels on a screen. It is stored at twice that, for sharp ones.
_UNSURE = 0.7  # A lower score is highlighted.
_GREY = "#77777c"


class _Row(NamedTuple):
    record: PhotoRecord
    piece: PieceRef | None
    cells: list[object]


def write_feed(
    library: Library, ids: Ids, out: Path, progress: Progress = no_progress, force: bool = False
) -> list[SkippedFile]:
    """Writes the sheet as CSV, TSV or, with thumbnails, as xlsx. A photo with no pieces gets one row."""
    suffix, groups = out.suffix.lower(), library.required_model().schema.groups
    if suffix not in (".csv", ".tsv", ".xlsx"):
        raise LibraryError(_("A sheet is a .csv, .tsv or .xlsx file; give its name one of those endings."))
    check_not_empty(len(ids))
    if suffix == ".xlsx" and len(ids) > _MOST_PICTURED:
        reason = _("A sheet with thumbnails holds up to {most:,} photos; choose fewer, or save it as CSV.")
        raise LibraryError(reason.format(most=_MOST_PICTURED))
    header, rows = _header(groups), _rows(library, ids, groups, progress)
    with library.output_file(out, force=force) as draft:
        if suffix == ".xlsx":
            draft.write_bytes(_workbook(library, header, rows))
        else:
            write_table(draft, chain([header], (row.cells for row in rows)))
    return []


def _header(groups: _Groups) -> list[str]:
    # A user's model may have a group called "colour".
    taken = (*_FIRST_COLUMNS, *_LAST_COLUMNS)
    names = [f"{group.name}_tag" if group.name.lower() in taken else group.name for group in groups]
    scored = chain.from_iterable((name, f"{name}_score") for name in names)
    return [*_FIRST_COLUMNS, *scored, *_LAST_COLUMNS]


def _rows(library: Library, ids: Ids, groups: _Groups, progress: Progress) -> Iterator[_Row]:
    photos = chain.from_iterable(
        zip(library.photos.records(batch), library.pieces.regions(batch), strict=True)
        for batch in chunks(ids, _READ_AT_ONCE)
    )
    for done, (record, (whole, *pieces)) in enumerate(photos):
        progress(done, len(ids))
        for region in pieces or [whole]:
            piece = region.ref if pieces else None
            yield _Row(record, piece, _cells(record, piece, describe_region(library, region, whole), groups))


def _cells(
    record: PhotoRecord, piece: PieceRef | None, labels: PieceDescription, groups: _Groups
) -> list[object]:
    kind = piece.kind if piece else ""
    colour = labels.colours[0].family if labels.colours else ""
    cells: list[object] = [str(record.path), kind, labels.category, labels.score, colour]
    ungrouped = dict(labels.attributes)
    for group in groups:
        scores = {name: ungrouped.pop(name) for name in list(ungrouped) if name in group.values}
        cells += [names_text(scores), min(scores.values(), default=None)]
    box = map(round, piece.box.scaled(record.width, record.height)) if piece else [None] * 4
    return [*cells, names_text([*labels.tags, *ungrouped]), *box]


def _workbook(library: Library, header: list[str], rows: Iterator[_Row]) -> bytes:
    """Returns an xlsx file. A thumbnail lies in its path's cell, so that the columns are those of a CSV."""
    import xlsxwriter

    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"in_memory": True}) as book:
        sheet, wrapped = book.add_worksheet("Pieces"), {"valign": "vcenter", "text_wrap": True}
        text, path = book.add_format(wrapped), book.add_format(wrapped | {"indent": 11, "font_size": 9})
        score = book.add_format({"valign": "vcenter", "align": "left", "num_format": "0%", "color": _GREY})
        unsure = {"type": "cell", "criteria": "between", "minimum": 0.001, "maximum": _UNSURE - 0.001}
        unsure["format"] = book.add_format({"bg_color": "#fdf0d5"})
        styles = [path, *(score if name.endswith("_score") else text for name in header[1:])]
        heading = book.add_format({"bold": True, "bg_color": "#f1f1f3", "bottom": 1})
        line = 0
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
            if style is score:
                sheet.set_column(column, column, len(name) + 4)
                sheet.conditional_format(1, column, line, column, unsure)
            else:
                sheet.set_column(column, column, 48 if style is path else 16)
        sheet.freeze_panes(1, 1)
        sheet.autofilter(0, 0, line, len(header) - 1)
    return buffer.getvalue()


def _thumbnail(library: Library, row: _Row) -> io.BytesIO:
    side, buffer = 2 * _THUMBNAIL, io.BytesIO()
    picture = load_region(library, row.record, crop_box(row.piece), side)[0]
    ImageOps.pad(picture, (side, side), color="white").save(buffer, "JPEG", quality=82)
    return buffer
