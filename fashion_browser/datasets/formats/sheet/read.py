"""Reads a sheet."""

from dataclasses import replace
from itertools import islice
from pathlib import Path

from fashion_browser.datasets.dataset import Dataset
from fashion_browser.datasets.formats.label_studio.results import read_regions
from fashion_browser.datasets.formats.sheet.columns import YES
from fashion_browser.datasets.formats.sheet.layout import Layout, results_in
from fashion_browser.datasets.formats.sheet.table import Table
from fashion_browser.datasets.formats.sheet.text_file import read_text_file
from fashion_browser.datasets.formats.sheet.workbook.read import read_workbook
from fashion_browser.datasets.names import is_blank, parse_split, split_named, tidy
from fashion_browser.datasets.options import ColumnGuess, Guesses, ReadOptions
from fashion_browser.datasets.problems import (
    BOX_LEFT_OUT,
    LANDMARKS_LEFT_OUT,
    SKIPPED,
    SPLIT_LEFT_OUT,
    Problem,
    RowError,
)
from fashion_browser.datasets.reading.builder import DatasetBuilder
from fashion_browser.datasets.reading.photo_names import is_photo_name
from fashion_browser.datasets.reading.row import Row
from fashion_browser.datasets.reading.source import Source
from fashion_browser.errors import DatasetError
from fashion_browser.translation import _
from fashion_browser.wording import listed

_CHANGE_LISTS = {"field", "changed photo"}
_SAMPLES = 4
_ROWS_TO_RECOGNISE = 100


def read_table(path: Path, encoding: str | None = None, most: int | None = None) -> Table:
    is_workbook = path.suffix.lower() in (".xlsx", ".xlsm")
    return read_workbook(path, most) if is_workbook else read_text_file(path, encoding, most)


def holds_labels(path: Path) -> bool:
    """False for other sheets that lie in a dataset's folder, such as a list of changes."""
    try:
        layout = Layout(read_table(path, most=_ROWS_TO_RECOGNISE), {})
    except DatasetError:
        return False
    return "photo" in layout.columns and not _CHANGE_LISTS & set(map(str.lower, layout.headings))


def guess(source: Source, options: ReadOptions) -> Guesses:
    table = read_table(source.files[0], options.encoding)
    layout = Layout(table, options.roles)
    columns = tuple(
        ColumnGuess(
            h, role, tuple(islice(filter(None, map(tidy, dict.fromkeys(layout.values[h]))), _SAMPLES))
        )
        for h, role in layout.roles.items()
    )
    return Guesses(source.format, (table.encoding or "").removesuffix("_sig") or None, columns)


def read(source: Source, options: ReadOptions) -> Dataset:
    builder = DatasetBuilder(source.name, options)
    roles: dict[str, str] = {}
    encodings = set()
    for index, file in enumerate(source.files):
        table = read_table(file, options.encoding)
        layout = Layout(table, roles | options.roles)
        _check_layout(layout, file)
        roles |= layout.roles
        encodings.add(table.encoding)
        builder.notes += [*table.notes, *_notes(layout)]
        for group in (*layout.groups, layout.flag_group):
            builder.groups.setdefault(group.name, group)
        _read_rows(builder, source, index, layout)
    builder.options = replace(options, roles=roles, encoding=encodings.pop() if len(encodings) == 1 else None)
    dataset = builder.build()
    return replace(dataset, records=None) if "regions" in roles.values() else dataset


def _check_layout(layout: Layout, file: Path) -> None:
    if not layout.headings:
        cause = _("{file} is empty; choose a sheet with one row for each photo.")
    elif "photo" not in layout.columns:
        cause = _("{file} has no photo column among {headings}; head one path, file, filename or image.")
    elif is_photo_name(layout.headings[layout.columns["photo"]]):
        cause = _("{file} has no header row; add one that names its columns, such as path and category.")
    else:
        return
    raise DatasetError(
        cause.format(file=file, headings=", ".join(listed([h[:30]]) for h in layout.headings[:6]))
    )


def _notes(layout: Layout) -> list[str]:
    notes = [_("This is read as a shop's export: each photo has its product's labels.")] * layout.is_shop
    for column in layout.groups.values():
        words = {value.strip() for value in set(layout.values[layout.headings[column]]) if is_blank(value)}
        if words := {word for word in words if len(word) > 1} - set(layout.words[column]):
            note = _(
                "In the column “{heading}”, {words} means “not labelled”; put a word in quotes to keep it."
            )
            notes.append(note.format(heading=layout.headings[column], words=listed(sorted(words))))
    return notes


def _read_rows(builder: DatasetBuilder, source: Source, index: int, layout: Layout) -> None:
    table, file, width = layout.table, source.files[index], len(layout.headings)
    pictures = {record: paths[0] for (record, column), paths in table.pictures.items()}
    named = []  # Each photo's record, its place in the row, its name and its split.
    for record, own in table.body():
        cells = layout.cells(record)
        split = split_named(layout.cell(cells, "split")) or source.split_of(file)
        if table.worksheet is None and "".join(own[width:]).strip():
            cause = _("The row has more cells than the header's {count}, perhaps from a “{mark}” in a name")
            cause = cause.format(count=width, mark=table.delimiter)
            builder.problems.append(Problem.of(file, table.lines[record], cause, SKIPPED))
        elif (photos := layout.photos(cells)) or not layout.is_shop:  # A shop's variant needs no photo.
            named += [
                (record, place, name, split) for place, (column, name) in enumerate(photos or [(0, "")])
            ]
    finder, seen = builder.finder(source.photo_root(file, builder.options)), set()
    paths = finder.locate([each[2] for each in named], [each[3] for each in named], addresses=layout.is_shop)
    for (record, place, _name, split), path in zip(named, paths, strict=True):
        if isinstance(path, RowError) and record in pictures and not place:
            builder.notes.append(_("Where a row names no photo that is there, its pasted picture is taken."))
            path = Path(pictures[record])
        if isinstance(path, RowError):
            builder.problems.append(Problem.of(file, table.lines[record], path, SKIPPED))
            continue
        cells, row = layout.cells(record), Row(path, (index, record, place), file, table.lines[record], split)
        _read_labels(builder, row, cells, layout)
        if (
            layout.is_shop and not row.box and (row.item, path) in seen
        ):  # A variant shows its product's photo.
            continue
        seen.add((row.item, path))
        results = [each for at in layout.regions for each in results_in(layout.headings[at], cells[at])]
        builder.rows += (results and read_regions(builder, row, results)) or [row]
    builder.problems.sort(key=lambda problem: (source.files.index(problem.file), problem.line or 0))


def _read_labels(builder: DatasetBuilder, row: Row, cells: list[str], layout: Layout) -> None:
    coordinates = layout.coordinates
    row.category, row.item, row.answers = (
        layout.category(cells),
        layout.item(row.record[1], cells),
        layout.answers(cells),
    )
    row.columns = {heading: cells[column].strip() for heading, column in layout.others.items()}
    row.model_labelled = layout.cell(cells, "model_labelled").casefold() in YES
    row.split = builder.attempt(row, SPLIT_LEFT_OUT, parse_split, layout.cell(cells, "split")) or row.split
    row.box = builder.attempt(row, BOX_LEFT_OUT, coordinates.box, cells)
    row.landmarks = builder.attempt(row, LANDMARKS_LEFT_OUT, coordinates.landmarks, cells)
    row.id = layout.cell(cells, "annotation_id")
    if size := coordinates.photo_size(cells):
        builder.sizes[row.path] = size
