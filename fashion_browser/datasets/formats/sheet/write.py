"""Writes a sheet. Of a source, only the cells that changed are touched."""

from itertools import compress

import numpy as np

from fashion_browser.datasets.answers import FLAG_GROUP, answer_of, code_words, list_text
from fashion_browser.datasets.dataset import UNKNOWN, Dataset
from fashion_browser.datasets.formats.sheet.columns import is_flag_column
from fashion_browser.datasets.formats.sheet.editor import SheetEditor
from fashion_browser.datasets.formats.sheet.layout import FlagColumn
from fashion_browser.datasets.formats.sheet.read import read_table
from fashion_browser.datasets.formats.sheet.table import Table
from fashion_browser.datasets.numbers import format_number
from fashion_browser.datasets.writing.labels import has_telling_ids
from fashion_browser.datasets.writing.output import Output
from fashion_browser.datasets.writing.revision import Revision
from fashion_browser.garments import LANDMARKS, Visibility

_MOST_FLAG_COLUMNS = 60


def write(revision: Revision, output: Output) -> None:
    dataset, sources = revision.dataset, revision.source.files if revision.source else ()
    tables = [read_table(file, dataset.options.encoding) for file in sources]
    records = revision.records.tolist()
    if not sources:
        tables = [_table([["path"], *([output.photo_name(path)] for path in dataset.paths)])]
        records = [(0, row + 1, 0) for row in range(len(dataset))]
    tables += [_table([tables[0].headings]) for _ in revision.files[len(tables) :]]
    editors = [SheetEditor(table, dataset.options.roles) for table in tables]
    for index, editor in enumerate(editors):
        _edit(editor, revision, revision.records[:, 0] == index)
    places = {(*r[:2], path): r[2] for r, path in zip(records, dataset.paths, strict=True) if r[2] != UNKNOWN}
    for row, (file, record, place) in enumerate(records):
        if (target := revision.moves_to(row)) is None:
            editors[file].keep(row, record, places[file, record, dataset.paths[row]], new=place == UNKNOWN)
        else:
            editors[file].move(row, record, place == UNKNOWN, editors[target], revision.name_in(target, row))
            editors[file].drop(record, places[file, record, dataset.paths[row]])
    for file, record, place in revision.dropped:
        editors[file].drop(record, place)
    for index, (editor, out) in enumerate(zip(editors, output.files, strict=True)):
        editor.save(out, sources[index] if index < len(sources) else None)
        output.roles |= editor.added_roles
        output.progress(index + 1, len(editors))


def _table(rows: list[list[str]]) -> Table:
    return Table(rows, range(1, len(rows) + 1), header=0)


def _edit(editor: SheetEditor, revision: Revision, own: np.ndarray) -> None:
    dataset, changed = revision.dataset, revision.changed

    def rows(flags: np.ndarray | bool = True) -> list[int]:
        return np.flatnonzero(own & flags).tolist()

    for row in rows(changed.categories):
        category = dataset.category(row)
        editor.put(
            row,
            editor.column("category"),
            category.replace(",", "\\,") if editor.layout.is_shop else category,
        )
    for row in rows(changed.splits):
        if "split" in editor.layout.columns or revision.moves_to(row) is None:
            editor.put(row, editor.column("split"), dataset.splits[row])
    for row in rows(changed.items):
        editor.put(row, editor.column("item"), dataset.items[row])
    for index in range(len(dataset.schema.groups)):
        if _has_flag_columns(editor, dataset, index):
            _put_flags(editor, dataset, index, rows(changed.groups[index]), rows())
        elif edited := rows(changed.groups[index]):
            _put_lists(editor, dataset, index, edited)
    for row in rows(changed.boxes):
        _put_box(editor, row, dataset.boxes[row])
    _put_landmarks(editor, dataset, rows(changed.landmarks), rows())
    for row in rows(changed.model_labelled):
        editor.put(row, editor.column("model_labelled"), "yes" * bool(dataset.model_labelled[row]))
    numbered = "annotation_id" in editor.layout.columns or has_telling_ids(dataset)
    for row in rows(revision.records[:, 2] == UNKNOWN) if numbered else ():
        editor.put(row, editor.column("annotation_id"), dataset.ids[row] if changed.labels[row] else "")
    for heading, flags in changed.columns.items():
        if edited := rows(flags):
            column = editor.layout.others.get(heading)
            column = editor.add(heading, "other") if column is None else column
            for row in edited:
                editor.put(row, column, dataset.columns[heading][row])


def _put_lists(editor: SheetEditor, dataset: Dataset, index: int, edited: list[int]) -> None:
    column, span = _group_column(editor, dataset, index), dataset.schema.group_columns[index]
    words = code_words(
        compress(dataset.schema.groups[index].values, dataset.attributes[:, span].max(axis=0) == 1)
    )
    separator = editor.layout.separator(column)
    for row in edited:
        editor.put(row, column, list_text(answer_of(dataset, row, index), separator, words))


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


def _put_flags(
    editor: SheetEditor, dataset: Dataset, group: int, edited: list[int], every: list[int]
) -> None:
    flags = dataset.attributes[:, dataset.schema.group_columns[group]]
    for index, name in enumerate(dataset.schema.groups[group].values if edited else ()):
        present = editor.layout.flags.get(name)
        column, yes, no = present or FlagColumn(editor.add(f"attribute:{name}", "attribute"), "yes", "no")
        for row in edited if present else every:
            editor.put(row, column, {1: yes, 0: no, UNKNOWN: "?"}[flags[row, index]])


def _put_box(editor: SheetEditor, row: int, box: np.ndarray) -> None:
    columns, numbers = editor.layout.columns, box.copy()
    if "box" in columns:
        editor.put(row, columns["box"], "" if np.isnan(box).any() else ", ".join(map(format_number, box)))
        return
    roles = ("x1", "y1", "x2", "y2")
    if "width" in columns and "x2" not in columns:
        roles, numbers[2:] = ("x1", "y1", "width", "height"), box[2:] - box[:2]
    for role, number in zip(roles, numbers, strict=True):
        editor.put_number(row, editor.column(role), number)


def _put_landmarks(editor: SheetEditor, dataset: Dataset, edited: list[int], every: list[int]) -> None:
    if not edited:
        return
    layout, shown = editor.layout, dataset.visibility[every]
    hidden = bool((shown == Visibility.HIDDEN).any())
    words, unsaid = layout.coordinates.visibility_words(hidden), _needs_visibility(shown)
    for slot, name in enumerate(LANDMARKS):
        if f"{name}_x" not in layout.columns and (shown[:, slot] == Visibility.UNKNOWN).all():
            continue
        for row in edited:
            for axis, number in zip("xy", dataset.landmarks[row, slot], strict=True):
                editor.put_number(row, editor.column(f"{name}_{axis}"), number)
        exists = (role := f"{name}_visibility") in layout.columns
        if exists or unsaid[slot]:
            # Beside the word "hidden", a 1 would no longer mean visible.
            as_before = exists and not (hidden and layout.coordinates.visible_or_not)
            for row in edited if as_before else every:
                editor.put(row, editor.column(role), words.get(dataset.visibility[row, slot], ""))


def _needs_visibility(shown: np.ndarray) -> np.ndarray:
    """For each landmark. Coordinates alone mean visible, and their lack beside others means absent."""
    given, said = (
        (shown > least).any(axis=1, keepdims=True) for least in (Visibility.ABSENT, Visibility.UNKNOWN)
    )
    absent, unknown = shown == Visibility.ABSENT, shown == Visibility.UNKNOWN
    return ((shown == Visibility.HIDDEN) | (absent & ~given) | (unknown & said)).any(axis=0)
