"""Reads COCO. Attributes are as CVAT or Fashionpedia write them, and an image's extra fields are columns."""

import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from fashion_browser.datasets.answers import FLAG_GROUP, Answer
from fashion_browser.datasets.dataset import UNKNOWN, Crowd, Dataset
from fashion_browser.datasets.formats.coco.document import (
    ANNOTATION_FIELDS,
    IMAGE_FIELDS,
    UNKNOWN_FIELD,
    Document,
    Fields,
    id_of,
    keypoint_names,
)
from fashion_browser.datasets.formats.deepfashion.shared import TERMS
from fashion_browser.datasets.options import ReadOptions
from fashion_browser.datasets.outline import Outline
from fashion_browser.datasets.reading.builder import DatasetBuilder, Row
from fashion_browser.datasets.reading.files import Record, line_of, list_of, text_of
from fashion_browser.datasets.reading.shapes import parse_outline, put_points
from fashion_browser.datasets.reading.source import Source
from fashion_browser.datasets.values import (
    BOX_LEFT_OUT,
    KEPT,
    LABEL_LEFT_OUT,
    LANDMARKS_LEFT_OUT,
    OUTLINE_LEFT_OUT,
    SKIPPED,
    SPLIT_LEFT_OUT,
    Problem,
    RowError,
    parse_box,
    parse_size,
    parse_split,
)
from fashion_browser.garments import GarmentType
from fashion_browser.translation import _

GARMENT_TYPES: dict[str, GarmentType] = {"upper": "upper", "lower": "lower", "full": "full"}
GARMENT_TYPES |= {"upperbody": "upper", "lowerbody": "lower", "wholebody": "full"}
_CATEGORY_FIELDS = ("id", "name", "supercategory", "keypoints", "placeholder")


def read(source: Source, options: ReadOptions) -> Dataset:
    builder, terms = DatasetBuilder(source.name, options), ""
    for index, file in enumerate(source.files):
        document = Document.read(file, _compact)
        terms = TERMS if re.search("deepfashion", str(document.fields.get("info")), re.IGNORECASE) else terms
        _Reader(builder, document, file).read(index, source)
        del document
    return replace(builder.build(), terms=terms)


def _compact(record: Record) -> None:
    """Polygons take an eighth of the memory as arrays."""
    if record.get("segmentation"):
        try:
            record["segmentation"] = parse_outline(record["segmentation"])
        except RowError as error:
            record["segmentation"] = error


class _Reader:
    def __init__(self, builder: DatasetBuilder, document: Document, file: Path) -> None:
        self._builder, self._document, self._file = builder, document, file
        self._names = {key: self._declare(key, own) for key, own in document.categories.items()}
        self._attributes = {
            key: (
                text_of(own.get("supercategory")) or FLAG_GROUP,
                text_of(own.get("name")) or f"attribute {key}",
            )
            for key, own in document.attributes.items()
        }
        self._alone = {key: Answer((name,)) for key, (group, name) in self._attributes.items()}
        self._no_answers = dict.fromkeys((group for group, name in self._attributes.values()), Answer())
        for group, name in self._attributes.values():
            builder.declare(group, [name])

    def read(self, index: int, source: Source) -> None:
        builder, document = self._builder, self._document
        images = [image if isinstance(image, dict) else {} for image in document.images]
        splits = [self._split(image) or source.split_of(self._file) for image in images]
        finder = builder.finder(source.photo_root(self._file, builder.options))
        paths = finder.locate([text_of(image.get("file_name")) for image in images], splits)
        owners = defaultdict(set)
        for image, path in zip(images, paths, strict=True):
            owners[id_of(image)].add(path)
        waiting = dict(document.by_image)
        for record, (image, path, split) in enumerate(zip(images, paths, splits, strict=True)):
            places = waiting.pop(key, []) if (key := id_of(image)) else []
            if key and key in document.by_image and len(owners[key]) > 1:
                cause = _("Several images have this id, so their annotations could belong to any of them")
                self._report(image, cause, LABEL_LEFT_OUT)
                places = []
            if isinstance(path, RowError):
                self._report(image, path, SKIPPED)
                continue
            if size := parse_size(image.get("width"), image.get("height")):
                builder.sizes[path] = size
            plain = ((k, v) for k, v in image.items() if isinstance(v, str | int | float))
            columns, item = {k: str(v) for k, v in plain if k not in IMAGE_FIELDS}, text_of(image.get("item"))
            builder.unread |= {k: None for k in IMAGE_FIELDS[-3:] if image.get(k)}
            before = len(builder.rows)
            for place in places:
                row = Row(path, (index, record, place), self._file, split=split, item=item, columns=columns)
                self._read_annotation(row, document.annotations[place])
            if len(builder.rows) == before:
                builder.rows.append(
                    Row(
                        path,
                        (index, record, UNKNOWN),
                        self._file,
                        line_of(image),
                        split,
                        item=item,
                        columns=columns,
                    )
                )
        for key, places in waiting.items():
            for annotation in (document.annotations[place] for place in places):
                row = Row(self._file, line=line_of(annotation), id=text_of(annotation.get("id")))
                builder.report(row, _("There is no image {id}").format(id=key), SKIPPED)

    def _declare(self, key: str, categories: list[Fields]) -> str | None:
        """The name of the category with this id, or None where several differ."""
        for category in categories:
            if not (name := text_of(category.get("name"))) and not category.get("placeholder"):
                name = f"category {key}"
                cause = _("Category {id} has no name, so it is called “{name}”").format(id=key, name=name)
                self._builder.problems.append(Problem.of(self._file, line_of(category), cause, KEPT))
            above = text_of(category.get("supercategory"))
            self._builder.categories[name] = GARMENT_TYPES.get(above) or self._builder.categories.get(name)
            if above not in ("", "none", "garment", "upper", "lower", "full"):
                self._builder.supercategories[name] = above
            self._builder.unread |= {k: None for k, v in category.items() if v and k not in _CATEGORY_FIELDS}
        return name if len({text_of(category.get("name")) for category in categories}) == 1 else None

    def _split(self, image: Fields) -> str:
        try:
            return parse_split(text_of(image.get("split")))
        except RowError as error:
            self._report(image, error, SPLIT_LEFT_OUT)
            return ""

    def _report(self, image: Fields, cause: object, outcome: str) -> None:
        cause = _("Image {id}: {cause}").format(id=text_of(image.get("id")) or "?", cause=cause)
        self._builder.problems.append(Problem.of(self._file, line_of(image), cause, outcome))

    def _read_annotation(self, row: Row, fields: Fields) -> None:
        builder, key = self._builder, id_of(fields, "category_id")
        row.line, row.id = line_of(fields), text_of(fields.get("id"))
        if key and (name := self._names.get(key)) is None:
            cause = (
                _("Several categories have the id {id}")
                if key in self._names
                else _("There is no category {id}")
            )
            builder.report(row, cause.format(id=key), LABEL_LEFT_OUT)
        elif key:
            row.category = name or ""
        if box := fields.get("bbox"):
            row.box = builder.attempt(row, BOX_LEFT_OUT, parse_box, list_of(box), sized=True)
        if isinstance(outline := fields.get("segmentation"), Outline):
            row.outline = outline
        elif outline:
            builder.report(row, outline, OUTLINE_LEFT_OUT)
        if fields.get("iscrowd") in (1, "1"):
            builder.crowds[row.path].append(Crowd(row.category, row.box, row.outline))
            return
        if numbers := list_of(fields.get("keypoints") or []):
            names = keypoint_names(self._document.categories.get(key, [{}])[0], len(numbers) // 3)
            builder.attempt(row, LANDMARKS_LEFT_OUT, put_points, row, names, numbers)
        self._read_attributes(row, fields)
        row.model_labelled, row.item = (
            fields.get("model_labelled") is True,
            text_of(fields.get("item", row.item)),
        )
        if isinstance(columns := fields.get("columns"), dict):
            row.columns = row.columns | {heading: text_of(value) for heading, value in columns.items()}
        if not ANNOTATION_FIELDS.issuperset(fields):
            builder.unread |= {k: None for k, v in fields.items() if v and k not in ANNOTATION_FIELDS}
        builder.rows.append(row)

    def _read_attributes(self, row: Row, fields: Fields) -> None:
        if isinstance(numbers := fields.get("attribute_ids"), list):
            row.answers = self._no_answers.copy()
            for key in map(text_of, numbers):
                if pair := self._attributes.get(key):
                    before = row.answers[pair[0]].present
                    row.answers[pair[0]] = Answer((*before, pair[1])) if before else self._alone[key]
                else:
                    self._builder.report(row, _("There is no attribute {id}").format(id=key), LABEL_LEFT_OUT)
        attributes, unknown = fields.get("attributes"), fields.get(UNKNOWN_FIELD)
        if isinstance(attributes, dict):
            self._builder.put_attributes(row, attributes)
        if isinstance(unknown, dict):
            for name in unknown.keys() & row.answers.keys():
                row.answers[name] = Answer(row.answers[name].present, tuple(map(str, list_of(unknown[name]))))
