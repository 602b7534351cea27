"""A sheet with one row a photo."""

from dataclasses import replace
from itertools import islice
from pathlib import Path

from fashion_browser.datasets.dataset import Dataset
from fashion_browser.datasets.formats.sheet_columns import is_photo_name
from fashion_browser.datasets.formats.sheet_file import Table, read_table
from fashion_browser.datasets.formats.sheet_layout import Layout
from fashion_browser.datasets.frames import made_upright
from fashion_browser.datasets.names import is_blank, parse_split, split_named, tidy
from fashion_browser.datasets.options import ColumnGuess, Guesses, ReadOptions
from fashion_browser.datasets.photos import PhotoFinder
from fashion_browser.datasets.problems import Problem, RowError
from fashion_browser.datasets.rows import DatasetBuilder, Row
from fashion_browser.datasets.source import Source
from fashion_browser.errors import DatasetError

_SAMPLES = 4
_ROWS_TO_RECOGNISE = 100


def holds_labels(path: Path) -> bool:
    """False for other sheets that lie in a dataset's folder, such as a list of changes."""
    try:
        layout = Layout(read_table(path, most=_ROWS_TO_RECOGNISE), {})
    except DatasetError:
        return False
    return "photo" in layout.columns and "field" not in map(str.lower, layout.headings)


def guess(source: Source, options: ReadOptions) -> Guesses:
    table = read_table(source.files[0], options.encoding)
    layout = Layout(table, options.roles)
    columns = tuple(
        ColumnGuess(
            heading,
            role,
            tuple(islice(filter(None, map(tidy, dict.fromkeys(layout.values[heading]))), _SAMPLES)),
        )
        for heading, role in layout.roles.items()
    )
    return Guesses(source.format, table.encoding, columns)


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
        builder.notes += table.notes
        for group in (*layout.groups, layout.flag_group):
            builder.groups.setdefault(group.name, group)
        _read_rows(builder, source, index, table, layout)
    builder.options = replace(options, roles=roles, encoding=encodings.pop() if len(encodings) == 1 else None)
    return made_upright(builder.build())


def _check_layout(layout: Layout, file: Path) -> None:
    if not layout.headings:
        raise DatasetError(f"{file} is empty; choose a sheet with one row for each photo.")
    if "photo" not in layout.columns:
        headings = ", ".join(f"“{heading[:30]}”" for heading in layout.headings[:6])
        raise DatasetError(
            f"{file} has no photo column among {headings}; head one path, file, filename or image."
        )
    if is_photo_name(layout.headings[layout.columns["photo"]]):
        raise DatasetError(
            f"{file} has no header row; add one that names its columns, such as path and category."
        )


def _read_rows(builder: DatasetBuilder, source: Source, index: int, table: Table, layout: Layout) -> None:
    file = source.files[index]
    finder = PhotoFinder(source.photo_root(file, builder.options))
    width, file_split = len(layout.headings), source.split_of(file)
    for record, cells in table.body():
        causes: list[str] = []
        try:
            if table.worksheet is None and "".join(cells[width:]).strip():
                raise RowError(
                    f"The row has more cells than the header's {width}, "
                    f"perhaps from a “{table.delimiter}” in a name"
                )
            cells = cells + [""] * (width - len(cells))
            split = split_named(layout.cell(cells, "split")) or file_split
            row = Row(finder.find(layout.cell(cells, "photo"), split), (index, record), split=split)
        except RowError as error:
            causes.append(f"{error}; the row is skipped.")
        else:
            causes += _read_labels(row, cells, layout)
            builder.rows.append(row)
        builder.problems += [Problem(file, table.lines[record], cause) for cause in causes]


def _read_labels(row: Row, cells: list[str], layout: Layout) -> list[str]:
    """Returns what was wrong."""
    causes = []
    row.category = layout.cell(cells, "category")
    row.item = "" if is_blank(item := layout.cell(cells, "item")) else tidy(item)
    row.answers = layout.answers(cells)
    row.columns = {heading: cells[column].strip() for heading, column in layout.others.items()}
    try:
        row.split = parse_split(layout.cell(cells, "split")) or row.split
    except RowError as error:
        causes.append(f"{error}; the split is left out.")
    try:
        row.box = layout.box(cells)
    except RowError as error:
        causes.append(f"{error}; the box is left out.")
    try:
        row.landmarks = layout.landmarks(cells)
    except RowError as error:
        causes.append(f"{error}; the landmarks are left out.")
    return causes
