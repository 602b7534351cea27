"""Reads Anno_fine."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from fashion_browser.datasets.answers import is_one_of_many
from fashion_browser.datasets.dataset import SPLITS, UNKNOWN, Dataset
from fashion_browser.datasets.formats.deepfashion import shared
from fashion_browser.datasets.options import ReadOptions
from fashion_browser.datasets.reading.files import filled_lines
from fashion_browser.datasets.reading.frames import made_upright
from fashion_browser.datasets.reading.photos import PhotoFinder
from fashion_browser.datasets.reading.source import Source
from fashion_browser.datasets.values import LABEL_LEFT_OUT, SKIPPED, Problem, RowError, parse_number
from fashion_browser.errors import DatasetError
from fashion_browser.garments import LANDMARKS, TYPE_LANDMARKS, Visibility
from fashion_browser.translation import N_, _

FOLDER = "Anno_fine"
GROUPS = ("pattern", "sleeve", "length", "neckline", "fabric", "fit")
_COARSE_NOTE = N_("These are the fine labels. For the coarse ones, choose the folder Anno_coarse.")


def holds_labels(folder: Path) -> bool:
    lists = [name for name in SPLITS if (folder / f"{name}.txt").is_file()]
    labelled = any((folder / f"{name}_{part}.txt").is_file() for name in lists for part in _READERS)
    return labelled or (bool(lists) and folder.name == FOLDER)


def read(source: Source, options: ReadOptions) -> Dataset:
    folder = source.files[0]
    schema, order = shared.read_schema(folder, GROUPS)
    finder = PhotoFinder(options.photos or source.path)
    paths, records, problems = [], [], []
    lists = [list(filled_lines(folder / f"{name}.txt")) for name in SPLITS]
    found = iter(finder.locate([line for lines in lists for number, line in lines]))
    for index, lines in enumerate(lists):
        for record, (number, _line) in enumerate(lines):
            if isinstance(path := next(found), RowError):
                problems.append(Problem.of(folder / f"{SPLITS[index]}.txt", number, path, SKIPPED))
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
                try:
                    read_row(dataset, row, line.split())
                except RowError as error:
                    problems.append(Problem.of(files[index], number, error, LABEL_LEFT_OUT))
    flags = dataset.attributes[:, order]
    groups = tuple(
        replace(group, exclusive=is_one_of_many(flags[:, columns]))
        for group, columns in zip(schema.groups, schema.group_columns, strict=True)
    )
    dataset = replace(
        dataset,
        schema=replace(schema, groups=groups),
        attributes=flags,
        splits=[SPLITS[index] for index, record in records],
        terms=shared.TERMS,
        problems=tuple(problems),
        records=np.array([(*record, 0) for record in records], np.int32).reshape(-1, 3),
        options=options,
        notes=(*finder.notes, *[_(_COARSE_NOTE)] * (source.path / "Anno_coarse").is_dir()),
    )
    return made_upright(shared.with_declared_groups(dataset))


def _aligned_lines(path: Path, photos: int) -> list[tuple[int, str]]:
    lines = list(filled_lines(path))
    if lines and len(lines) != photos:
        cause = _(
            "{path} has {rows} rows for {photos} photos, so its labels can't be matched to them; "
            "restore the file, or remove it to do without those labels."
        )
        raise DatasetError(cause.format(path=path, rows=f"{len(lines):,}", photos=f"{photos:,}"))
    return lines


def _read_attributes(dataset: Dataset, row: int, fields: Sequence[str]) -> None:
    if len(fields) != dataset.attributes.shape[1] or not set(fields) <= {"0", "1", "-1"}:
        raise RowError(
            _("The row should be {count} flags of 0 or 1").format(count=dataset.attributes.shape[1])
        )
    dataset.attributes[row] = [int(field) for field in fields]


def _read_landmarks(dataset: Dataset, row: int, fields: Sequence[str]) -> None:
    slots = TYPE_LANDMARKS[shared.garment_type(dataset, row) or "full"]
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
    "cate": shared.read_category,
    "attr": _read_attributes,
    "bbox": shared.read_box,
    "landmarks": _read_landmarks,
}
