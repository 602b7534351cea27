"""The Dataset that every label format is read into, edits of its rows, and its snapshot for the trainer."""

import html
import itertools
import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pydantic import TypeAdapter

from fashion_browser.datasets.options import ReadOptions
from fashion_browser.datasets.outline import Outline
from fashion_browser.datasets.values import Problem, is_blank
from fashion_browser.files import atomic_write
from fashion_browser.garments import LANDMARKS, Box, LabelSchema, Visibility, tidy
from fashion_browser.translation import _

UNKNOWN = -1
SPLITS = ("train", "val", "test")
ARRAYS = ("categories", "attributes", "boxes", "landmarks", "visibility", "model_labelled")
LISTS = ("paths", "ids", "outlines", "keypoints", "rare_tags", "splits", "items")
_PART_GROUPS = ("garment parts", "closures", "decorations")  # Fashionpedia's supercategories.


class Keypoints(NamedTuple):
    """Points that are none of the eight landmarks. They are only passed from format to format."""

    names: tuple[str, ...]
    points: np.ndarray  # (k, 3) float32: x, y and Visibility.


class Crowd(NamedTuple):
    """A region of many garments that weren't labelled one by one."""

    category: str
    box: Box | None
    outline: Outline | None


class SourceFrame(NamedTuple):
    """The size and orientation that the source's coordinates refer to, where not the upright photo's."""

    size: tuple[int, int]  # Of the upright photo.
    stated: tuple[float, float]  # The width and height in the source's coordinates.
    orientation: int  # EXIF's, where they are on the stored pixels, and otherwise 1.


@dataclass(frozen=True, eq=False)
class Dataset:
    """Photos and their annotations: one row an annotation, and one bare row for a photo with none.

    It is stored by column, so that 300,000 rows with 1,000 attributes fit in memory. Coordinates are pixels
    of the upright photo.
    """

    name: str
    schema: LabelSchema
    paths: list[Path]  # Absolute, and repeated for each annotation of a photo.
    ids: list[str]  # Unique within a photo: the source's, or else the annotation's number from 1.
    categories: np.ndarray  # (n,) int32 into schema.categories, or UNKNOWN.
    attributes: np.ndarray  # (n, attributes) int8: 1, 0 or UNKNOWN.
    boxes: np.ndarray  # (n, 4) float32, NaN where there is none.
    outlines: list[Outline | None]
    landmarks: np.ndarray  # (n, 8, 2) float32, NaN where there is none.
    visibility: np.ndarray  # (n, 8) int8 of Visibility.
    keypoints: list[Keypoints | None]
    rare_tags: list[tuple[tuple[str, str], ...]]  # Group and name of those too rare for a column.
    model_labelled: np.ndarray  # (n,) bool: a model's work that no person has confirmed.
    splits: list[str]  # One of SPLITS, "query", "gallery", or "" where none is given.
    items: list[str]  # Equal for photos of one item; "" where none is given.
    columns: dict[str, list[str]] = field(default_factory=dict)  # The source's other columns.
    description_columns: tuple[str, ...] = ()  # Those of `columns` that hold prose, such as a title.
    described_attributes: tuple[str, ...] = ()  # The schema's last ones, which were read from that prose.
    crowds: dict[Path, tuple[Crowd, ...]] = field(default_factory=dict)
    supercategories: dict[str, str] = field(default_factory=dict)  # By category, where one is given.
    source: Path | None = None
    format: str = ""
    terms: str = ""  # Limits on use that a model trained on it inherits.
    problems: tuple[Problem, ...] = ()
    notes: tuple[str, ...] = ()  # What was assumed while reading, in sentences for the user.
    unread: tuple[str, ...] = ()  # The source's fields that only an export in the same format keeps.
    options: ReadOptions = field(default_factory=ReadOptions)  # As read, with every guess filled in.
    has_source_ids: bool = False
    frames: dict[Path, SourceFrame] = field(default_factory=dict)
    # (n, 3): each row's file, photo and annotation in the source, for export. UNKNOWN where it has none.
    records: np.ndarray | None = None

    @property
    def title(self) -> str:
        """The name to show. A dataset with no source was named by the program, so that is translated."""
        return self.name if self.source else _(self.name)

    @classmethod
    def unlabelled(cls, name: str, schema: LabelSchema, paths: Sequence[Path]) -> "Dataset":
        """Returns a dataset of these photos with every label unknown."""
        count, numbers = len(paths), defaultdict[Path, Iterator[int]](partial(itertools.count, 1))
        return cls(
            name=name,
            schema=schema,
            paths=list(paths),
            ids=[str(next(numbers[path])) for path in paths],
            categories=np.full(count, UNKNOWN, np.int32),
            attributes=np.full((count, len(schema.attributes)), UNKNOWN, np.int8),
            boxes=np.full((count, 4), np.nan, np.float32),
            outlines=[None] * count,
            landmarks=np.full((count, len(LANDMARKS), 2), np.nan, np.float32),
            visibility=np.full((count, len(LANDMARKS)), Visibility.UNKNOWN, np.int8),
            keypoints=[None] * count,
            rare_tags=[()] * count,
            model_labelled=np.zeros(count, bool),
            splits=[""] * count,
            items=[""] * count,
        )

    def __len__(self) -> int:
        return len(self.paths)

    @cached_property
    def photos(self) -> list[Path]:
        return list(dict.fromkeys(self.paths))

    @cached_property
    def photo_of(self) -> np.ndarray:
        """Each row's index in `photos`."""
        indexes = {path: index for index, path in enumerate(self.photos)}
        return np.array([indexes[path] for path in self.paths], np.intp)

    @cached_property
    def photo_rows(self) -> list[np.ndarray]:
        """The rows of each of `photos`."""
        return rows_by_number(self.photo_of)

    @cached_property
    def descriptions(self) -> list[str]:
        """Each row's prose, without HTML: a line for each of `description_columns` that it has."""
        columns = [self.columns[heading] for heading in self.description_columns if heading in self.columns]
        plain = {text: without_markup(text) for column in columns for text in set(column)}
        return [
            "\n".join(filter(None, (plain[column[row]] for column in columns))) for row in range(len(self))
        ]

    @property
    def is_bare(self) -> np.ndarray:
        """A mask of the rows that have no label, and only stand for their photo."""
        return (
            (self.categories == UNKNOWN)
            & (self.attributes.max(axis=1, initial=UNKNOWN) == UNKNOWN)
            & ~self.has_box
            & (self.visibility.max(axis=1) == Visibility.UNKNOWN)
            & np.array([not (a or b) for a, b in zip(self.outlines, self.keypoints, strict=True)], bool)
        )

    @property
    def is_part(self) -> np.ndarray:
        """A mask of the rows that mark a part of a garment, such as a sleeve or a pocket."""
        parts = [self.supercategories.get(name) in _PART_GROUPS for name in self.schema.categories]
        return np.array([*parts, False])[self.categories]

    @property
    def has_landmarks(self) -> bool:
        return bool((self.visibility > Visibility.ABSENT).any())

    @property
    def has_box(self) -> np.ndarray:
        """A mask of the rows that have a box."""
        return ~np.isnan(self.boxes[:, 0])

    @property
    def has_several_boxes(self) -> bool:
        """Whether any photo has more than one box, so that a photo's vector can't stand for a row."""
        return bool(np.bincount(self.photo_of[self.has_box]).max(initial=0) > 1)

    def box(self, row: int) -> Box | None:
        return None if np.isnan(self.boxes[row]).any() else Box(*self.boxes[row].tolist())

    def boxes_by_row(self, rows: np.ndarray) -> dict[int, Box]:
        """Returns the box of each of these rows that has one."""
        return {row: box for row in rows.tolist() if (box := self.box(row))}

    def category(self, row: int) -> str:
        return "" if self.categories[row] == UNKNOWN else self.schema.categories[self.categories[row]]

    def rows_in(self, *splits: str) -> np.ndarray:
        return np.flatnonzero([split in splits for split in self.splits])

    def take_splits(self, *splits: str) -> "Dataset":
        return self.take(self.rows_in(*splits))

    def take(self, rows: Sequence[int] | np.ndarray) -> "Dataset":
        """Returns a copy with these rows. A photo none of whose rows is taken is left out."""
        chosen = np.asarray(rows, np.intp)
        indexes = chosen.tolist()
        taken: dict[str, Any] = {name: getattr(self, name)[chosen] for name in ARRAYS}
        taken |= {name: list(map(getattr(self, name).__getitem__, indexes)) for name in LISTS}
        return replace(
            self,
            **taken,
            columns={name: [values[row] for row in indexes] for name, values in self.columns.items()},
            records=None if self.records is None else self.records[chosen],
        )


def without_markup(text: str) -> str:
    """Returns the text without HTML, with a line for each paragraph or list item."""
    # The end of a line ends a phrase, which matters to words such as "no".
    lines = re.split(r"</(?:p|li|div|h\d)>|<br */?>", text)
    texts = (tidy(html.unescape(re.sub(r"</?[A-Za-z][^<>]*>", " ", line))) for line in lines)
    return "\n".join(text for text in texts if not is_blank(text))


def rows_by_number(numbers: np.ndarray) -> list[np.ndarray]:
    """Returns the rows whose number is 0, those whose number is 1, and so on."""
    return np.split(np.argsort(numbers, kind="stable"), np.cumsum(np.bincount(numbers)))[:-1]


def unique_ids(paths: Sequence[Path], given: Iterable[str]) -> list[str]:
    """Returns the ids, with each missing or repeated one replaced by its photo's next free number."""
    ids = list(given)
    if all(ids) and len(set(ids)) == len(ids):
        return ids
    taken = {pair for pair in zip(paths, ids, strict=True) if pair[1]}
    unused, last = set(taken), Counter[Path]()
    for row, path in enumerate(paths):
        if (path, ids[row]) in unused:
            unused.remove((path, ids[row]))
            continue
        last[path] += 1
        while (path, str(last[path])) in taken:
            last[path] += 1
        ids[row] = str(last[path])
    return ids


def add_annotations(
    dataset: Dataset, rows: Sequence[int] | np.ndarray, ids: Sequence[str] | None = None
) -> Dataset:
    """Returns a copy with a blank annotation appended for each of `rows`, on that row's photo."""
    longer = dataset.take([*range(len(dataset)), *rows])
    clear_labels(longer, np.arange(len(dataset), len(longer)))
    shared = photo_level_columns(dataset)
    for name, values in (*longer.columns.items(), ("item", longer.items)):
        if name not in shared:
            values[len(dataset) :] = [""] * len(rows)
    if longer.records is not None:
        longer.records[len(dataset) :, -1] = UNKNOWN
    return replace(longer, ids=unique_ids(longer.paths, [*dataset.ids, *(ids or [""] * len(rows))]))


def remove_annotations(dataset: Dataset, rows: Sequence[int] | np.ndarray) -> Dataset:
    """Returns a copy without these annotations. A photo that loses them all keeps one bare row."""
    gone = np.zeros(len(dataset), bool)
    gone[np.asarray(rows, np.intp)] = True
    emptied = np.setdiff1d(dataset.photo_of[gone], dataset.photo_of[~gone])
    kept = ~gone
    kept[[dataset.photo_rows[photo][0] for photo in emptied]] = True
    shorter = dataset.take(np.flatnonzero(kept))
    clear_labels(shorter, np.flatnonzero(gone[kept]))
    return shorter


def photo_level_columns(dataset: Dataset) -> set[str]:
    """Returns the columns, and "item", in which all annotations of a photo agree."""
    firsts = np.unique(dataset.photo_of, return_index=True)[1][dataset.photo_of].tolist()
    texts = dataset.columns | {"item": dataset.items}
    return {name for name, values in texts.items() if values == [values[row] for row in firsts]}


def clear_coordinates(dataset: Dataset, rows: np.ndarray) -> None:
    """Removes these rows' boxes, outlines and points, in place."""
    dataset.boxes[rows], dataset.landmarks[rows] = np.nan, np.nan
    dataset.visibility[rows] = Visibility.UNKNOWN
    for row in rows.tolist():
        dataset.outlines[row] = dataset.keypoints[row] = None


def clear_labels(dataset: Dataset, rows: np.ndarray) -> None:
    """Removes every label from these rows, in place."""
    clear_coordinates(dataset, rows)
    dataset.categories[rows], dataset.attributes[rows], dataset.model_labelled[rows] = UNKNOWN, UNKNOWN, False
    for row in rows.tolist():
        dataset.rare_tags[row] = ()


def is_one_of_several(dataset: Dataset) -> np.ndarray:
    """Returns a mask of the boxed rows whose photo has other boxes too.

    Only its box tells which garment such a row means, so it is learned from the box and not the photo.
    """
    return dataset.has_box & (np.bincount(dataset.photo_of, dataset.has_box)[dataset.photo_of] > 1)


def fully_boxed_photos(dataset: Dataset) -> np.ndarray:
    """Returns the photos on which finding can be learned or scored: each of their categories has its box."""
    boxed = (dataset.boxes[:, 2:] > dataset.boxes[:, :2]).all(axis=1)
    return np.setdiff1d(dataset.photo_of, dataset.photo_of[(dataset.categories >= 0) & ~boxed])


def is_findable(dataset: Dataset) -> np.ndarray:
    """Returns a mask of the rows that have a category, on `fully_boxed_photos`."""
    return (dataset.categories >= 0) & np.isin(dataset.photo_of, fully_boxed_photos(dataset))


def main_rows(dataset: Dataset) -> np.ndarray:
    """Returns the row of each photo's largest box, whose labels the whole photo takes.

    A photo that has a row without a box is left out.
    """
    areas = np.prod(dataset.boxes[:, 2:] - dataset.boxes[:, :2], axis=1)
    order = np.lexsort((-np.nan_to_num(areas, nan=np.inf), dataset.photo_of))
    firsts = order[np.unique(dataset.photo_of[order], return_index=True)[1]]
    return firsts[~np.isnan(areas[firsts])]


_JSON_FIELDS = ("ids", "splits", "items", "columns", "supercategories", "format", "terms")


def save_snapshot(dataset: Dataset, path: Path) -> None:
    """Saves a dataset for the trainer, without what is only passed from format to format."""
    shapes = [outline.shapes if outline else () for outline in dataset.outlines]
    text = {name: getattr(dataset, name) for name in _JSON_FIELDS} | {
        "name": dataset.name,
        "description_columns": dataset.description_columns,
        "described_attributes": dataset.described_attributes,
        "schema": asdict(dataset.schema),
        "paths": [str(photo) for photo in dataset.paths],
        "source": dataset.source and str(dataset.source),
        "outlines": [shape and (shape.runs or list(map(len, shape.shapes))) for shape in dataset.outlines],
    }
    arrays = {name: getattr(dataset, name) for name in ARRAYS}
    arrays["corners"] = np.concatenate([np.zeros((0, 2), np.float32), *itertools.chain.from_iterable(shapes)])
    with atomic_write(path) as file:
        np.savez_compressed(file, text=np.frombuffer(json.dumps(text).encode(), np.uint8), **arrays)


def load_snapshot(path: Path) -> Dataset:
    """Reads a snapshot. Whatever an older one lacks is unlabelled."""
    with np.load(path, allow_pickle=False) as file:
        text = json.loads(file["text"].tobytes())
        schema = TypeAdapter(LabelSchema).validate_python(text["schema"])
        dataset = replace(
            Dataset.unlabelled(text["name"], schema, [Path(photo) for photo in text["paths"]]),
            source=Path(text["source"]) if text["source"] else None,
            description_columns=tuple(text.get("description_columns", ())),
            described_attributes=tuple(text.get("described_attributes", ())),
            **{name: text[name] for name in _JSON_FIELDS if name in text},
            **{name: file[name] for name in ARRAYS if name in file},
        )
        corners = file.get("corners")
    for row, stored in enumerate(text.get("outlines", ())):
        if isinstance(stored, dict):
            dataset.outlines[row] = Outline(runs=stored)
        elif stored:
            *shapes, corners = np.split(corners, np.cumsum(stored))
            dataset.outlines[row] = Outline(tuple(shapes))
    return dataset
