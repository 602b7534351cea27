"""Writes a sheet. Of a source, only the cells that changed are touched."""

from dataclasses import replace
from functools import partial
from itertools import compress

import numpy as np

from fashion_browser.datasets.dataset import UNKNOWN, Dataset
from fashion_browser.datasets.formats.sheet_columns import is_flag_column
from fashion_browser.datasets.formats.sheet_file import read_table
from fashion_browser.datasets.formats.sheet_layout import FLAG_GROUP, FlagColumn, list_text
from fashion_browser.datasets.numbers import format_number
from fashion_browser.datasets.rows import answer_of, category_of
from fashion_browser.datasets.writers.output import Output
from fashion_browser.datasets.writers.revision import Revision
from fashion_browser.datasets.writers.sheet_editor import SheetEditor, blank_table
from fashion_browser.garments import LANDMARKS, Visibility

_MOST_FLAG_COLUMNS = 60
_Rows = list[tuple[int, int]]  # Rows of the dataset, each with its record in the sheet.


def write(revision: Revision, output: Output) -> None:
    dataset, source = revision.dataset, revision.source
    if source is None:
        revision = replace(revision, records=np.add(revision.records, (0, 1)))  # Below the header.
    for index, out in enumerate(output.files):
        if file := source.files[index] if source else None:
            table = read_table(file, dataset.options.encoding)
        else:
            table = blank_table(map(output.photo_name, range(len(dataset))))
        editor = SheetEditor(table, dataset.options.roles)
        _edit(editor, revision, index)
        editor.save(out, file, {record for at, record in revision.dropped if at == index})
        output.roles |= editor.added_roles
        output.progress(index + 1, len(output.files))


def _edit(editor: SheetEditor, revision: Revision, file: int) -> None:
    dataset, changed, rows = revision.dataset, revision.changed, partial(revision.rows_of, file)
    for row, record in rows(changed.categories):
        editor.put(record, editor.column("category"), category_of(dataset, row))
    for row, record in rows(changed.splits):
        editor.put(record, editor.column("split"), dataset.splits[row])
    for row, record in rows(changed.items):
        editor.put(record, editor.column("item"), dataset.items[row])
    for index in range(len(dataset.schema.groups)):
        if _has_flag_columns(editor, dataset, index):
            _put_flags(editor, dataset, index, rows(changed.groups[index]), rows())
        else:
            for row, record in rows(changed.groups[index]):
                text = list_text(answer_of(dataset, row, index))
                editor.put(record, _group_column(editor, dataset, index), text)
    for row, record in rows(changed.boxes):
        _put_box(editor, record, dataset.boxes[row])
    _put_landmarks(editor, dataset, rows(changed.landmarks), rows())
    for heading, flags in changed.columns.items():
        if edited := rows(flags):
            column = editor.layout.others.get(heading)
            column = editor.add(heading, "other") if column is None else column
            for row, record in edited:
                editor.put(record, column, dataset.columns[heading][row])


def _has_flag_columns(editor: SheetEditor, dataset: Dataset, index: int) -> bool:
    group, flags = dataset.schema.groups[index], dataset.attributes[:, dataset.schema.group_columns[index]]
    if editor.layout.flags:
        return group.name == editor.layout.flag_group.name
    fitting = group.name == FLAG_GROUP and not group.exclusive and len(group.values) <= _MOST_FLAG_COLUMNS
    # A column with no yes or no in it wouldn't be recognised.
    return fitting and group.name not in editor.groups and bool((flags != UNKNOWN).any(axis=0).all())


def _group_column(editor: SheetEditor, dataset: Dataset, index: int) -> int:
    group = dataset.schema.groups[index]
    if group.name not in editor.groups:
        used = (dataset.attributes[:, dataset.schema.group_columns[index]] == 1).any(axis=0)
        # A column of attributes that only says yes or no would be read as one flag.
        like_a_flag = is_flag_column(list(compress(group.values, used)))
        role = "attribute" if group.exclusive and not like_a_flag else "tags"
        heading = role if group.name == role == "tags" else f"{role}:{group.name}"
        editor.groups[group.name] = editor.add(heading, role)
    return editor.groups[group.name]


def _put_flags(editor: SheetEditor, dataset: Dataset, group: int, edited: _Rows, every: _Rows) -> None:
    flags = dataset.attributes[:, dataset.schema.group_columns[group]]
    for index, name in enumerate(dataset.schema.groups[group].values if edited else ()):
        present = editor.layout.flags.get(name)
        column, yes, no = present or FlagColumn(editor.add(f"attribute:{name}", "attribute"), "yes", "no")
        for row, record in edited if present else every:
            editor.put(record, column, {1: yes, 0: no, UNKNOWN: "?"}[flags[row, index]])


def _put_box(editor: SheetEditor, record: int, box: np.ndarray) -> None:
    columns, numbers = editor.layout.columns, box.copy()
    if "box" in columns:
        editor.put(record, columns["box"], "" if np.isnan(box).any() else ", ".join(map(format_number, box)))
        return
    roles = ("x1", "y1", "x2", "y2")
    if "width" in columns and "x2" not in columns:
        roles, numbers[2:] = ("x1", "y1", "width", "height"), box[2:] - box[:2]
    for role, number in zip(roles, numbers, strict=True):
        editor.put_number(record, editor.column(role), number)


def _put_landmarks(editor: SheetEditor, dataset: Dataset, edited: _Rows, every: _Rows) -> None:
    if not edited:
        return
    layout, shown = editor.layout, dataset.visibility[[row for row, _ in every]]
    hidden = bool((shown == Visibility.HIDDEN).any())
    words, unsaid = layout.visibility_words(hidden), _needs_visibility(shown)
    for slot, name in enumerate(LANDMARKS):
        if f"{name}_x" not in layout.columns and (shown[:, slot] == Visibility.UNKNOWN).all():
            continue
        for row, record in edited:
            for axis, number in zip("xy", dataset.landmarks[row, slot], strict=True):
                editor.put_number(record, editor.column(f"{name}_{axis}"), number)
        exists = (role := f"{name}_visibility") in layout.columns
        if exists or unsaid[slot]:
            # Beside the word "hidden", a 1 would no longer mean visible.
            as_before = exists and not (hidden and layout.visible_or_not)
            for row, record in edited if as_before else every:
                editor.put(record, editor.column(role), words.get(dataset.visibility[row, slot], ""))


def _needs_visibility(shown: np.ndarray) -> np.ndarray:
    """For each landmark. Coordinates alone mean visible, and their lack beside others means absent."""
    given, said = (
        (shown > least).any(axis=1, keepdims=True) for least in (Visibility.ABSENT, Visibility.UNKNOWN)
    )
    absent, unknown = shown == Visibility.ABSENT, shown == Visibility.UNKNOWN
    return ((shown == Visibility.HIDDEN) | (absent & ~given) | (unknown & said)).any(axis=0)
