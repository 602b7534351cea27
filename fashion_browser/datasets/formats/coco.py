"""COCO keypoints. Attributes are read as CVAT writes them, and an image's extra fields as columns."""

import json
import math
import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from fashion_browser.datasets.dataset import Dataset
from fashion_browser.datasets.formats.deepfashion import KINDS, TERMS
from fashion_browser.datasets.frames import made_upright
from fashion_browser.datasets.names import is_blank, label_key, parse_split
from fashion_browser.datasets.numbers import parse_box, parse_number
from fashion_browser.datasets.options import ReadOptions
from fashion_browser.datasets.photos import PhotoFinder
from fashion_browser.datasets.problems import Problem, RowError
from fashion_browser.datasets.rows import Answer, DatasetBuilder, Row
from fashion_browser.datasets.source import Source
from fashion_browser.datasets.text import counted, decode
from fashion_browser.errors import DatasetError
from fashion_browser.garments import LANDMARKS, AttributeGroup, Visibility

Record = dict[str, Any]
FLAG_GROUP = "attributes"
UNKNOWN_FIELD = "unknown_attributes"  # By group, the values that are neither present nor absent.
IMAGE_FIELDS = ("id", "file_name", "width", "height", "split", "item", "license", "coco_url", "flickr_url")
_SLOTS = {label_key(name): slot for slot, name in enumerate(LANDMARKS)}


@dataclass(frozen=True)
class Document:
    fields: Record
    annotations: dict[str, list[Record]]  # By image id, the largest garment first.
    categories: dict[str, Record]  # By id.


def holds_labels(path: Path) -> bool:
    data = path.read_bytes().replace(b"\0", b"")
    return b'"images"' in data and b'"file_name"' in data


def read_document(path: Path) -> Document:
    try:
        fields = json.loads(decode(path.read_bytes(), path)[0])
    except (ValueError, RecursionError) as error:
        raise DatasetError(f"{path} is not valid JSON ({error}); export it again.") from error
    if not (isinstance(fields, dict) and isinstance(fields.get("images"), list)):
        raise DatasetError(f"{path} has no list of “images”, so it is not COCO; export it in that format.")
    lists = [fields.get(name) or [] for name in ("annotations", "categories")]
    if not all(isinstance(records, list) for records in lists):
        raise DatasetError(f"The annotations and categories of {path} should be lists; export it again.")
    annotations, categories = ([r for r in records if isinstance(r, dict)] for records in lists)
    by_image = defaultdict(list)
    for annotation in sorted(annotations, key=_area, reverse=True):
        by_image[id_of(annotation, "image_id")].append(annotation)
    return Document(fields, by_image, {id_of(category): category for category in categories})


def id_of(record: Record, key: str = "id") -> str:
    return str(record.get(key)).removesuffix(".0")


def keypoint_slots(category: Record) -> list[int | None]:
    """For each of a category's keypoints, the landmark that it is."""
    names = category.get("keypoints")
    return [
        _SLOTS.get(label_key(str(name)))
        for name in (names if isinstance(names, list) and names else LANDMARKS)
    ]


def flags_of(attributes: Record) -> dict[str, bool]:
    """Less "occluded", which CVAT adds to every annotation."""
    return {name: flag for name, flag in attributes.items() if isinstance(flag, bool) and name != "occluded"}


def read(source: Source, options: ReadOptions) -> Dataset:
    builder = DatasetBuilder(source.name, options)
    sizes: dict[int, tuple[float, float]] = {}
    terms = ""
    for index, file in enumerate(source.files):
        document = read_document(file)
        terms = TERMS if re.search("deepfashion", str(document.fields.get("info")), re.IGNORECASE) else terms
        _declare(builder, document, file)
        finder = PhotoFinder(source.photo_root(file, options))
        for record, image in enumerate(document.fields["images"]):
            image = image if isinstance(image, dict) else {}
            report = partial(_report, builder, file, f"Image {image.get('id', f'number {record + 1}')}")
            split = source.split_of(file)
            try:
                split = parse_split(str(image.get("split") or "")) or split
            except RowError as error:
                report(f"{error}; the split is left out.")
            try:
                row = Row(finder.find(str(image.get("file_name") or ""), split), (index, record), split=split)
            except RowError as error:
                report(f"{error}; it is skipped.")
                continue
            row.item = str(image.get("item") or "")
            row.columns = {
                k: str(v)
                for k, v in image.items()
                if k not in IMAGE_FIELDS and isinstance(v, str | int | float)
            }
            if annotations := document.annotations.get(id_of(image)):
                _read_annotation(builder, row, annotations[0], document, report)
            if all(isinstance(image.get(edge), int | float) for edge in ("width", "height")):
                sizes[len(builder.rows)] = image["width"], image["height"]
            builder.rows.append(row)
    return made_upright(replace(builder.build(), terms=terms), sizes)


def _declare(builder: DatasetBuilder, document: Document, file: Path) -> None:
    for category in document.categories.values():
        kind = next((kind for kind in KINDS.values() if kind == category.get("supercategory")), None)
        builder.categories.setdefault(str(category.get("name") or ""), kind)
    if any(None in keypoint_slots(category) for category in document.categories.values()):
        builder.notes.append(f"Keypoints other than {', '.join(_SLOTS)} are left out.")
    if crowded := sum(len(annotations) > 1 for annotations in document.annotations.values()):
        builder.notes.append(
            f"Only the largest garment is read where there are several, as in {counted(crowded, 'photo')}."
        )
    known = {id_of(image) for image in document.fields["images"] if isinstance(image, dict)}
    for image in document.annotations.keys() - known:
        _report(
            builder,
            file,
            f"Image {image}",
            "It has an annotation but is not among the images; it is skipped.",
        )


def _read_annotation(
    builder: DatasetBuilder, row: Row, annotation: Record, document: Document, report: Callable[[str], None]
) -> None:
    category = document.categories.get(id_of(annotation, "category_id"), {})
    row.category = str(category.get("name") or "")
    if not category and annotation.get("category_id") is not None:
        report(f"There is no category {annotation['category_id']}; this label is left out.")
    try:
        row.box = parse_box(_texts(annotation["bbox"]), sized=True) if annotation.get("bbox") else None
    except RowError as error:
        report(f"{error}; the box is left out.")
    try:
        row.landmarks = _read_keypoints(_texts(annotation.get("keypoints") or []), keypoint_slots(category))
    except RowError as error:
        report(f"{error}; the landmarks are left out.")
    if isinstance(attributes := annotation.get("attributes"), dict):
        _read_attributes(builder, row, attributes)
    if isinstance(unknown := annotation.get(UNKNOWN_FIELD), dict):
        for name in unknown.keys() & row.answers.keys():
            row.answers[name] = row.answers[name]._replace(unknown=tuple(_texts(unknown[name])))


def _read_keypoints(texts: list[str], slots: list[int | None]) -> dict[int, tuple[float, float, Visibility]]:
    if texts and len(texts) != 3 * len(slots):
        raise RowError(f"There are {len(texts)} keypoint numbers where its category has {3 * len(slots)}")
    numbers = [parse_number(text) for text in texts]
    if not set(numbers[2::3]) <= {0, 1, 2}:
        raise RowError("A keypoint's visibility should be 0, 1 or 2")
    points = {
        slot: (numbers[3 * index], numbers[3 * index + 1], Visibility(int(numbers[3 * index + 2])))
        for index, slot in enumerate(slots if numbers else ())
        if slot is not None
    }
    if not any(visibility for *_, visibility in points.values()):
        return {}  # COCO's way of saying that keypoints weren't labelled.
    return dict.fromkeys(range(len(LANDMARKS)), (math.nan, math.nan, Visibility.ABSENT)) | points


def _read_attributes(builder: DatasetBuilder, row: Row, attributes: Record) -> None:
    """A text is one of many, a list any number, and true or false a flag."""
    flags = flags_of(attributes)
    for name, value in attributes.items():
        if isinstance(value, list) or (isinstance(value, str) and not is_blank(value)):
            builder.groups.setdefault(name, AttributeGroup(name, (), exclusive=isinstance(value, str)))
            row.answers[name] = Answer(tuple(filter(str.strip, _texts(value))))
    if flags and FLAG_GROUP not in row.answers:
        values = builder.groups.get(FLAG_GROUP, AttributeGroup(FLAG_GROUP, (), False)).values
        builder.groups[FLAG_GROUP] = AttributeGroup(
            FLAG_GROUP, tuple(dict.fromkeys((*values, *flags))), False
        )
        row.answers[FLAG_GROUP] = Answer(tuple(name for name, value in flags.items() if value))


def _report(builder: DatasetBuilder, file: Path, where: str, cause: str) -> None:
    builder.problems.append(Problem(file, None, f"{where}: {cause}"))


def _texts(values: object) -> list[str]:
    return [str(value) for value in (values if isinstance(values, list) else [values])]


def _area(annotation: Record) -> float:
    try:
        return float(annotation["bbox"][2]) * float(annotation["bbox"][3])
    except (LookupError, TypeError, ValueError):
        return 0.0
