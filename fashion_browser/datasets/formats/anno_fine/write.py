"""Writes DeepFashion's Anno_fine. Of a source, only the rows that changed are touched."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fashion_browser.datasets.dataset import SPLITS, UNKNOWN
from fashion_browser.datasets.formats.anno_fine.read import FOLDER, GROUPS
from fashion_browser.datasets.formats.deepfashion import shared_writing
from fashion_browser.datasets.formats.deepfashion.shared import read_schema
from fashion_browser.datasets.reading.files import filled_lines
from fashion_browser.datasets.writing.output import Output
from fashion_browser.datasets.writing.revision import Revision
from fashion_browser.garments import LANDMARKS, TYPE_LANDMARKS

_FOLDER = Path(FOLDER)
_FILE_OF_SPLIT = {"": 0, "train": 0, "val": 1, "test": 2, "query": 2, "gallery": 2}


class _Part(NamedTuple):
    changed: np.ndarray
    text: Callable[[int], str]
    blank: list[str]  # The fields of a row with no such label.


def write(revision: Revision, output: Output) -> None:
    folder = revision.source.files[0] if revision.source else None
    if folder:
        shared_writing.copy_labels(folder, output, _FOLDER)
    order = shared_writing.attribute_order(revision, read_schema(folder, GROUPS)[1] if folder else None)
    shared_writing.write_names(revision, output, _FOLDER, order)
    photos = _lines(folder, "")
    entries = _entries(revision, photos)
    for name, part in {"": None, **_parts(revision, order)}.items():
        old = _lines(folder, name)
        for split, own, before in zip(SPLITS, entries, old, strict=True):
            lines = [old[file][record] if old[file] and record != UNKNOWN else "" for file, record, _ in own]
            for at, (file, _, row) in enumerate(own):
                if part and row is not None and part.changed[row]:
                    lines[at] = part.text(row)
                elif not part and row is not None and not lines[at]:
                    named = photos[file][revision.records[row, 1]] if folder else ""
                    lines[at] = named or output.photo_name(revision.dataset.paths[row])
            if part and (any(lines) or not folder):
                lines = [_padded(line, part.blank) for line in lines]
            if lines != before if any(lines) or before else not folder and (not part or part.blank):
                output.write_lines(_FOLDER / _file_name(split, name), lines)
    output.progress(1, 1)


def _entries(revision: Revision, photos: list[list[str]]) -> list[list[tuple[int, int, int | None]]]:
    """For each split's files, their lines: from which file and line of the source, and for which row."""
    rows = {
        (file, line): row for row, (file, line, own) in enumerate(revision.records.tolist()) if own != UNKNOWN
    }
    lines = [
        (file, line, rows.get((file, line)))
        for file, names in enumerate(photos)
        for line in range(len(names))
        if (file, line, 0) not in revision.dropped
    ]
    added = np.flatnonzero(revision.records[:, 2] == UNKNOWN).tolist()
    entries: list[list[tuple[int, int, int | None]]] = [[] for _ in SPLITS]
    for file, line, row in (*lines, *((int(revision.records[row, 0]), UNKNOWN, row) for row in added)):
        entries[file if row is None else _FILE_OF_SPLIT[revision.dataset.splits[row]]].append(
            (file, line, row)
        )
    return entries


def _parts(revision: Revision, order: np.ndarray) -> dict[str, _Part]:
    dataset, changed = revision.dataset, revision.changed
    types = shared_writing.category_types(dataset)

    def landmarks(row: int) -> str:
        category = dataset.categories[row]
        slots = TYPE_LANDMARKS["full" if category == UNKNOWN else types[category]]
        return shared_writing.numbers_text(
            np.pad(dataset.landmarks[row, slots], ((0, len(LANDMARKS) - len(slots)), (0, 0)))
        )

    repacked = changed.categories & np.isfinite(dataset.landmarks).any(axis=(1, 2))
    return {
        "cate": _Part(changed.categories, lambda row: shared_writing.category_text(dataset, row), ["0"]),
        "attr": _Part(
            changed.attributes | (revision.adds_attributes and len(order) > 0),
            lambda row: " ".join(map(str, dataset.attributes[row, order].tolist())),
            [str(UNKNOWN)] * len(order),
        ),
        "bbox": _Part(changed.boxes, lambda row: shared_writing.numbers_text(dataset.boxes[row]), ["0"] * 4),
        "landmarks": _Part(changed.landmarks | repacked, landmarks, ["0"] * 2 * len(LANDMARKS)),
    }


def _file_name(split: str, part: str) -> str:
    return f"{split}_{part}.txt" if part else f"{split}.txt"


def _lines(folder: Path | None, part: str) -> list[list[str]]:
    """By split."""
    return [
        [line for _, line in filled_lines(folder / _file_name(s, part))] if folder else [] for s in SPLITS
    ]


def _padded(line: str, blank: list[str]) -> str:
    missing = blank[len(line.split()) :]
    return " ".join([*line.split(), *missing]) if missing else line
