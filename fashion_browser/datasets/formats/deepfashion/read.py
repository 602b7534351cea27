"""Reads DeepFashion's lists."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from fashion_browser.datasets.dataset import UNKNOWN, Dataset
from fashion_browser.datasets.formats.deepfashion import shared
from fashion_browser.datasets.options import ReadOptions
from fashion_browser.datasets.reading.files import filled_lines
from fashion_browser.datasets.reading.frames import made_upright
from fashion_browser.datasets.reading.photos import PhotoFinder
from fashion_browser.datasets.reading.source import Source
from fashion_browser.datasets.values import (
    LABEL_LEFT_OUT,
    SKIPPED,
    Problem,
    RowError,
    parse_number,
    split_named,
)
from fashion_browser.garments import TYPE_LANDMARKS, LabelSchema, Visibility
from fashion_browser.translation import _

FOLDERS = ("Anno_coarse", "Anno", "Eval")
GROUPS = ("texture", "fabric", "shape", "part", "style")
FILES = {
    "split": ("list_eval_partition.txt",),
    "category": ("list_category_img.txt",),
    "box": ("list_bbox.txt", "list_bbox_inshop.txt"),
    "landmarks": ("list_landmarks.txt", "list_landmarks_inshop.txt"),
    "item_attributes": ("list_attr_items.txt",),
    "attributes": ("list_attr_img.txt",),
}
VISIBILITIES = {"0": Visibility.VISIBLE, "1": Visibility.HIDDEN, "2": Visibility.ABSENT}  # 2 is "cut off".
_FLAGS = np.full(256, 9, np.int8)
_FLAGS[list(b"1n0")] = 1, 0, UNKNOWN


def label_folders(root: Path) -> tuple[Path, ...]:
    candidates = [*(root / name for name in FOLDERS), root / "Anno" / "attributes", root]
    return tuple(
        folder for folder in candidates if any((folder / n).is_file() for ns in FILES.values() for n in ns)
    )


def label_files(source: Source) -> dict[str, Path]:
    candidates = (
        (part, folder / name) for folder in reversed(source.files) for part in FILES for name in FILES[part]
    )
    found = {part: path for part, path in candidates if path.is_file()}
    return {part: found[part] for part in FILES if part in found}


def root_of(source: Source) -> Path:
    return source.path.parent if source.path.name in FOLDERS else source.path


def names_folder(source: Source) -> Path:
    """Where the lists of category and attribute names are."""
    files = label_files(source)
    listed = (files[part].parent for part in ("item_attributes", "attributes", "category") if part in files)
    return next(listed, source.files[0])


def read_schema(source: Source) -> tuple[LabelSchema, np.ndarray]:
    return shared.read_schema(names_folder(source), GROUPS)


def keyed_lines(path: Path) -> Iterator[tuple[int, str, str]]:
    """Each row's line number, its photo or item, and the rest of it."""
    for number, line in filled_lines(path):
        fields = line.split(None, 1)
        if not shared.is_heading(fields):
            yield number, fields[0].replace("\\", "/"), "".join(fields[1:])


def photo_names(files: dict[str, Path]) -> dict[str, tuple[Path, int]]:
    """Every photo that is listed, and where first. The huge attribute file is asked only if it is alone."""
    small = [path for part, path in files.items() if not part.endswith("attributes")]
    names: dict[str, tuple[Path, int]] = {}
    for path in small or files.values():
        for number, name, _rest in keyed_lines(path):
            names.setdefault(name, (path, number))
    return names


def read(source: Source, options: ReadOptions) -> Dataset:
    files = label_files(source)
    schema, order = read_schema(source)
    finder = PhotoFinder(options.photos or root_of(source))
    rows: dict[str, list[int]] = defaultdict(list)
    paths, records, problems = list[Path](), [], []
    names = photo_names(files)
    for record, (name, path) in enumerate(zip(names, finder.locate(list(names)), strict=True)):
        if isinstance(path, RowError):
            problems.append(Problem.of(*names[name], path, SKIPPED))
        else:
            rows[name].append(len(paths))
            paths.append(path)
            records.append((0, record, 0))
    dataset = Dataset.unlabelled(source.name, schema, paths)
    readers: dict[str, Callable[[Dataset, int, str], None]] = {
        "split": _read_split,
        "category": lambda dataset, row, text: shared.read_category(dataset, row, text.split()),
        "box": lambda dataset, row, text: shared.read_box(dataset, row, text.split()[-4:]),
        "landmarks": _read_landmarks,
        "attributes": partial(_read_attributes, order),
        "item_attributes": partial(_read_attributes, order),
    }
    for part, file in files.items():
        if part == "item_attributes":
            for row, item in enumerate(dataset.items):
                rows[item].append(row)
        for number, name, text in keyed_lines(file):
            try:
                for row in rows.get(name, ()):
                    readers[part](dataset, row, text)
            except RowError as error:
                problems.append(Problem.of(file, number, error, LABEL_LEFT_OUT))
    dataset = replace(
        dataset,
        terms=shared.TERMS,
        problems=tuple(problems),
        options=options,
        records=np.array(records, np.int32).reshape(-1, 3),
        notes=tuple(finder.notes),
    )
    return made_upright(shared.with_declared_groups(dataset))


def _read_split(dataset: Dataset, row: int, text: str) -> None:
    *item, word = text.split() or [""]
    if len(item) > 1 or not (split := split_named(word)):
        raise RowError(_("The row should end in train, val, test, query or gallery"))
    dataset.splits[row], dataset.items[row] = split, "".join(item)


def _read_attributes(order: np.ndarray, dataset: Dataset, row: int, text: str) -> None:
    # One byte a flag, with no splitting: the full file has 289 million of them.
    flags = _FLAGS[np.frombuffer(text.encode().replace(b"-1", b"n").translate(None, b" \t"), np.uint8)]
    if len(flags) != len(order) or flags.max(initial=0) > 1:
        raise RowError(_("The row should be {count} flags of 1, -1 or 0").format(count=len(order)))
    dataset.attributes[row] = flags[order]


def _read_landmarks(dataset: Dataset, row: int, text: str) -> None:
    fields = text.split()
    garment = shared.GARMENT_TYPES.get(fields[0]) if fields else None
    slots = TYPE_LANDMARKS[garment or "full"]
    # A variation column may follow the type, whatever the header says.
    if not garment or len(fields) - 3 * len(slots) not in (1, 2):
        raise RowError(_("The row should be a garment type and its 4, 6 or 8 triples of visibility, x and y"))
    triples = fields[-3 * len(slots) :]
    if not set(triples[::3]) <= set(VISIBILITIES):
        raise RowError(_("A landmark's visibility should be 0, 1 or 2"))
    points = [(parse_number(x), parse_number(y)) for x, y in zip(triples[1::3], triples[2::3], strict=True)]
    dataset.visibility[row] = Visibility.ABSENT
    for slot, code, point in zip(slots, triples[::3], points, strict=True):
        if VISIBILITIES[code] != Visibility.ABSENT and any(point):
            dataset.landmarks[row, slot], dataset.visibility[row, slot] = point, VISIBILITIES[code]
