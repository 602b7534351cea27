"""Writes DeepFashion's Anno_fine. Of a source, only the rows that changed are touched."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fashion_browser.datasets.dataset import SPLITS, UNKNOWN
from fashion_browser.datasets.formats import anno_fine
from fashion_browser.datasets.formats.deepfashion import read_schema
from fashion_browser.datasets.text import filled_lines
from fashion_browser.datasets.writers import deepfashion
from fashion_browser.datasets.writers.output import Output
from fashion_browser.datasets.writers.revision import Revision
from fashion_browser.garments import LANDMARKS, TYPE_LANDMARKS

_FOLDER = Path(anno_fine.FOLDER)
_FILE_OF_SPLIT = {"": 0, "train": 0, "val": 1, "test": 2, "query": 2, "gallery": 2}


class _Part(NamedTuple):
    changed: np.ndarray
    text: Callable[[int], str]
    blank: list[str]  # The fields of a row with no such label.


def write(revision: Revision, output: Output) -> None:
    folder = revision.source.files[0] if revision.source else None
    if folder:
        deepfashion.copy_labels(folder, output.draft / _FOLDER)
    else:
        revision = replace(revision, records=_records_by_split(revision.dataset.splits))
    source_order = read_schema(folder, anno_fine.GROUPS)[1] if folder else None
    order = deepfashion.attribute_order(revision, source_order)
    deepfashion.write_names(revision, output, _FOLDER, order)
    parts = _parts(revision, order)
    for file, split in enumerate(SPLITS):
        if folder:
            photos = _lines(folder / f"{split}.txt")
        else:
            photos = [output.photo_name(row) for row, _ in revision.rows_of(file)]
        kept = [record for record in range(len(photos)) if (file, record) not in revision.dropped]
        shorter = len(kept) < len(photos)
        if shorter or not folder:
            output.write_lines(_FOLDER / f"{split}.txt", (photos[record] for record in kept))
        for name, part in parts.items():
            lines = _lines(folder / f"{split}_{name}.txt") if folder else []
            edited = revision.rows_of(file, part.changed)
            reshaped = lines and (shorter or (name == "attr" and revision.adds_attributes))
            if edited or reshaped or (not folder and part.blank):
                lines = [_padded(line, part.blank) for line in lines or [""] * len(photos)]
                for row, record in edited:
                    lines[record] = part.text(row)
                output.write_lines(_FOLDER / f"{split}_{name}.txt", (lines[record] for record in kept))
        output.progress(file + 1, len(SPLITS))


def _parts(revision: Revision, order: np.ndarray) -> dict[str, _Part]:
    dataset, changed = revision.dataset, revision.changed
    kinds = deepfashion.category_kinds(dataset)

    def landmarks(row: int) -> str:
        category = dataset.categories[row]
        slots = TYPE_LANDMARKS["full" if category == UNKNOWN else kinds[category]]
        return deepfashion.numbers_text(
            np.pad(dataset.landmarks[row, slots], ((0, len(LANDMARKS) - len(slots)), (0, 0)))
        )

    repacked = changed.categories & np.isfinite(dataset.landmarks).any(axis=(1, 2))
    return {
        "cate": _Part(changed.categories, lambda row: deepfashion.category_text(dataset, row), ["0"]),
        "attr": _Part(
            changed.attributes | (revision.adds_attributes and len(order) > 0),
            lambda row: " ".join(map(str, dataset.attributes[row, order].tolist())),
            [str(UNKNOWN)] * len(order),
        ),
        "bbox": _Part(changed.boxes, lambda row: deepfashion.numbers_text(dataset.boxes[row]), ["0"] * 4),
        "landmarks": _Part(changed.landmarks | repacked, landmarks, ["0"] * 2 * len(LANDMARKS)),
    }


def _records_by_split(splits: list[str]) -> np.ndarray:
    files = np.array([_FILE_OF_SPLIT[split] for split in splits])
    records = np.zeros_like(files)
    for file in range(len(SPLITS)):
        records[files == file] = np.arange((files == file).sum())
    return np.column_stack([files, records])


def _lines(path: Path) -> list[str]:
    return [line for _, line in filled_lines(path)]


def _padded(line: str, blank: list[str]) -> str:
    missing = blank[len(line.split()) :]
    return " ".join([*line.split(), *missing]) if missing else line
