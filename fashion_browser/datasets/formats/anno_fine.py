"""DeepFashion's Anno_fine: for each split, a list of photos and label files that align with it by row."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fashion_browser.datasets.answers import is_one_of_many
from fashion_browser.datasets.dataset import SPLITS, UNKNOWN, Dataset
from fashion_browser.datasets.formats import deepfashion
from fashion_browser.datasets.formats.format import Format
from fashion_browser.datasets.options import ReadOptions
from fashion_browser.datasets.reading.builder import DatasetBuilder
from fashion_browser.datasets.reading.files import filled_lines
from fashion_browser.datasets.reading.source import Source
from fashion_browser.datasets.values import Outcome, RowError, parse_number
from fashion_browser.datasets.writing import Output, Revision
from fashion_browser.errors import DatasetError
from fashion_browser.garments import LANDMARKS, TYPE_LANDMARKS, Visibility
from fashion_browser.translation import N_, _

_FOLDER = "Anno_fine"
_GROUPS = ("pattern", "sleeve", "length", "neckline", "fabric", "fit")


def _holds_labels(folder: Path) -> bool:
    lists = [name for name in SPLITS if (folder / f"{name}.txt").is_file()]
    labelled = any((folder / f"{name}_{part}.txt").is_file() for name in lists for part in _READERS)
    return labelled or (bool(lists) and folder.name == _FOLDER)


# Reading


def read(source: Source, options: ReadOptions) -> Dataset:
    builder, folder = DatasetBuilder(source.name, options), source.files[0]
    schema, order = deepfashion.read_schema(folder, _GROUPS)
    finder, paths, records = builder.finder(options.photos or source.path), [], []
    lists = [list(filled_lines(folder / f"{name}.txt")) for name in SPLITS]
    found = iter(finder.locate([line for lines in lists for number, line in lines]))
    for index, lines in enumerate(lists):
        for record, (number, _line) in enumerate(lines):
            if isinstance(path := next(found), RowError):
                builder.report_at(folder / f"{SPLITS[index]}.txt", number, path, Outcome.NO_ROW)
            else:
                paths.append(path)
                records.append((index, record))
    dataset = Dataset.unlabelled(source.name, schema, paths)
    for part, read_row in _READERS.items():
        files = [folder / f"{name}_{part}.txt" for name in SPLITS]
        labels = [_aligned_lines(file, len(photos)) for file, photos in zip(files, lists, strict=True)]
        for row, (index, record) in enumerate(records):
            if labels[index]:
                number, line = labels[index][record]
                with builder.reporting(files[index], number, Outcome.NO_LABEL):
                    read_row(dataset, row, line.split())
    flags = dataset.attributes[:, order]
    groups = tuple(
        replace(group, exclusive=is_one_of_many(flags[:, columns]))
        for group, columns in zip(schema.groups, schema.group_columns, strict=True)
    )
    dataset.splits[:] = [SPLITS[index] for index, record in records]
    if (source.path / "Anno_coarse").is_dir():
        builder.notes.append(
            _("These are the fine labels. For the coarse ones, choose the folder Anno_coarse.")
        )
    dataset = replace(dataset, schema=replace(schema, groups=groups), attributes=flags)
    return deepfashion.finished(builder, dataset, records)


def _aligned_lines(path: Path, photos: int) -> list[tuple[int, str]]:
    """Returns a label file's lines, which must be as many as its photos."""
    lines = list(filled_lines(path))
    if lines and len(lines) != photos:
        cause = _(
            "{path} has {rows} rows for {photos} photos, so its labels can't be matched to them; "
            "restore the file, or remove it to do without those labels."
        )
        raise DatasetError(cause.format(path=path, rows=f"{len(lines):,}", photos=f"{photos:,}"))
    return lines


def _read_attributes(dataset: Dataset, row: int, fields: Sequence[str]) -> None:
    count = dataset.attributes.shape[1]
    if len(fields) != count or not set(fields) <= {"0", "1", "-1"}:
        raise RowError(_("The row should be {count} flags of 0 or 1").format(count=count))
    dataset.attributes[row] = [int(field) for field in fields]


def _read_landmarks(dataset: Dataset, row: int, fields: Sequence[str]) -> None:
    """Sets a row's landmarks, which are packed by its category's garment type."""
    slots = TYPE_LANDMARKS[deepfashion.garment_type(dataset, row) or "full"]
    if len(fields) not in (2 * len(slots), 2 * len(LANDMARKS)):
        raise RowError(_("The row should be 8 pairs of x and y"))
    points = np.array([parse_number(field) for field in fields]).reshape(-1, 2)
    given = np.count_nonzero(points, axis=1) > 0
    if not given.any():
        return
    if given[len(slots) :].any():
        raise RowError(_("The row has more landmarks than a garment of its category"))
    if dataset.categories[row] == UNKNOWN and dataset.schema.garment_types and not given[-2:].any():
        raise RowError(_("Without a category there is no telling which landmarks these are"))
    dataset.visibility[row] = Visibility.ABSENT
    filled = np.array(slots)[given[: len(slots)]]
    dataset.landmarks[row, filled] = points[given]
    dataset.visibility[row, filled] = Visibility.VISIBLE


# Categories come first: they say how landmarks are packed.
_READERS: dict[str, Callable[[Dataset, int, Sequence[str]], None]] = {
    "cate": deepfashion.read_category,
    "attr": _read_attributes,
    "bbox": deepfashion.read_box,
    "landmarks": _read_landmarks,
}


# Writing


_FILE_OF_SPLIT = {"": 0, "train": 0, "val": 1, "test": 2, "query": 2, "gallery": 2}


class _AlignedFile(NamedTuple):
    """How to write one kind of label."""

    changed: np.ndarray
    text: Callable[[int], str]
    blank: list[str]  # The fields of a row with no such label.


def write(revision: Revision, output: Output) -> None:
    """Writes Anno_fine. Of a source, only the rows that changed are touched."""
    folder = revision.source.files[0] if revision.source else None
    if folder:
        deepfashion.copy_labels(folder, output, Path(_FOLDER))
    source_order = deepfashion.read_schema(folder, _GROUPS)[1] if folder else None
    order = deepfashion.attribute_order(revision, source_order)
    deepfashion.write_names(revision, output, Path(_FOLDER), order)
    photos = _lines_by_split(folder, "")
    origins = _line_origins(revision, photos)
    for name, part in {"": None, **_aligned_files(revision, order)}.items():
        old = _lines_by_split(folder, name)
        for split, in_split, before in zip(SPLITS, origins, old, strict=True):
            lines = [
                old[file][record] if old[file] and record != UNKNOWN else "" for file, record, _ in in_split
            ]
            for at, (file, _line, row) in enumerate(in_split):
                if part and row is not None and part.changed[row]:
                    lines[at] = part.text(row)
                elif not part and row is not None and not lines[at]:
                    named = photos[file][revision.records[row, 1]] if folder else ""
                    lines[at] = named or output.photo_name(revision.dataset.paths[row])
            if part and (any(lines) or not folder):
                lines = [_padded(line, part.blank) for line in lines]
            if lines != before if any(lines) or before else not folder and (not part or part.blank):
                output.write_lines(Path(_FOLDER) / _file_name(split, name), lines)
    output.progress(1, 1)


def _line_origins(revision: Revision, photos: list[list[str]]) -> list[list[tuple[int, int, int | None]]]:
    """Returns, for each line of each split, the source's file and line, and the dataset's row if any."""
    rows = {
        (file, line): row
        for row, (file, line, place) in enumerate(revision.records.tolist())
        if place != UNKNOWN
    }
    lines = [
        (file, line, rows.get((file, line)))
        for file, names in enumerate(photos)
        for line in range(len(names))
        if (file, line, 0) not in revision.dropped
    ]
    added = np.flatnonzero(revision.records[:, 2] == UNKNOWN).tolist()
    origins: list[list[tuple[int, int, int | None]]] = [[] for _ in SPLITS]
    for file, line, row in (*lines, *((int(revision.records[row, 0]), UNKNOWN, row) for row in added)):
        split = file if row is None else _FILE_OF_SPLIT[revision.dataset.splits[row]]
        origins[split].append((file, line, row))
    return origins


def _aligned_files(revision: Revision, order: np.ndarray) -> dict[str, _AlignedFile]:
    dataset, changed = revision.dataset, revision.changed
    types = deepfashion.category_types(dataset)

    def landmarks(row: int) -> str:
        category = dataset.categories[row]
        slots = TYPE_LANDMARKS["full" if category == UNKNOWN else types[category]]
        packed = np.pad(dataset.landmarks[row, slots], ((0, len(LANDMARKS) - len(slots)), (0, 0)))
        return deepfashion.numbers_text(packed)

    repacked = changed.categories & np.isfinite(dataset.landmarks).any(axis=(1, 2))
    return {
        "cate": _AlignedFile(changed.categories, lambda row: str(dataset.categories[row] + 1), ["0"]),
        "attr": _AlignedFile(
            changed.attributes | (revision.adds_attributes and len(order) > 0),
            lambda row: " ".join(map(str, dataset.attributes[row, order].tolist())),
            [str(UNKNOWN)] * len(order),
        ),
        "bbox": _AlignedFile(
            changed.boxes, lambda row: deepfashion.numbers_text(dataset.boxes[row]), ["0"] * 4
        ),
        "landmarks": _AlignedFile(changed.landmarks | repacked, landmarks, ["0"] * 2 * len(LANDMARKS)),
    }


def _file_name(split: str, part: str) -> str:
    return f"{split}_{part}.txt" if part else f"{split}.txt"


def _lines_by_split(folder: Path | None, part: str) -> list[list[str]]:
    return [
        [line for _, line in filled_lines(folder / _file_name(s, part))] if folder else [] for s in SPLITS
    ]


def _padded(line: str, blank: list[str]) -> str:
    missing = blank[len(line.split()) :]
    return " ".join([*line.split(), *missing]) if missing else line


def _find(folder: Path) -> Source | None:
    if _holds_labels(folder):
        root = folder.parent if folder.name.lower().startswith("anno") else folder
        return Source("anno_fine", root, (folder,))
    return Source("anno_fine", folder, (folder / _FOLDER,)) if _holds_labels(folder / _FOLDER) else None


FORMAT = Format(
    "anno_fine",
    N_("DeepFashion Anno_fine"),
    read,
    write,
    (".txt",),
    find=_find,
    unit="row",
    holds=deepfashion.HOLDS,
)
