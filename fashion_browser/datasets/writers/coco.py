"""Writes COCO keypoints. A source keeps its ids, its other fields and its other annotations."""

import json
from collections.abc import Iterator
from contextlib import suppress
from itertools import count

import numpy as np

from fashion_browser.datasets.dataset import Dataset
from fashion_browser.datasets.formats import coco
from fashion_browser.datasets.formats.coco import Document, Record, id_of
from fashion_browser.datasets.names import is_placeholder, label_key
from fashion_browser.datasets.numbers import rounded
from fashion_browser.datasets.rows import answer_of, category_of
from fashion_browser.datasets.writers.output import Output
from fashion_browser.datasets.writers.revision import Revision
from fashion_browser.errors import PhotoError
from fashion_browser.garments import LANDMARKS, Visibility, display_name
from fashion_browser.imaging.decode import read_header

_INDENTED_UP_TO = 2000  # Photos; a larger file isn't read by eye.


def write(revision: Revision, output: Output) -> None:
    for index, out in enumerate(output.files):
        source = revision.source
        document = coco.read_document(source.files[index]) if source else _blank(revision.dataset, output)
        editor = _Editor(document, revision.dataset)
        for name in () if source else revision.dataset.schema.categories:
            editor.category(name)
        editor.apply(revision, index)
        editor.drop({record for file, record in revision.dropped if file == index})
        indent = 1 if len(document.fields["images"]) <= _INDENTED_UP_TO else None
        output.write_lines(out, [json.dumps(document.fields, ensure_ascii=False, indent=indent)])


def _blank(dataset: Dataset, output: Output) -> Document:
    images = []
    for row, path in enumerate(dataset.paths):
        images.append({"id": row + 1, "file_name": output.photo_name(row)})
        with suppress(PhotoError):
            header = read_header(path)
            images[-1] |= {"width": header.width, "height": header.height}
        output.progress(row + 1, len(dataset))
    info = {"description": ". ".join(filter(None, (dataset.name, dataset.terms)))}
    return Document({"info": info, "images": images, "annotations": [], "categories": []}, {}, {})


class _Editor:
    def __init__(self, document: Document, dataset: Dataset) -> None:
        self._document, self._dataset, self._fields = document, dataset, document.fields
        categories = reversed(document.categories.values())
        self._categories = {label_key(str(category.get("name") or "")): category for category in categories}
        self._ids = {
            name: _unused_ids(self._fields.get(name) or []) for name in ("annotations", "categories")
        }

    def category(self, name: str) -> Record:
        """Adds it if need be. An annotation has to have one, so a placeholder stands for none."""
        if not name and not any(map(is_placeholder, self._dataset.schema.categories)):
            name = "unlabelled"
        if label_key(name) not in self._categories:
            kind = self._dataset.schema.garment_types.get(name, "garment")
            fields = {"name": name, "supercategory": kind, "keypoints": [*map(display_name, LANDMARKS)]}
            category = self._add("categories", fields | {"skeleton": []})
            self._categories[label_key(name)] = self._document.categories[id_of(category)] = category
        return self._categories[label_key(name)]

    def apply(self, revision: Revision, file: int) -> None:
        dataset, changed, images = self._dataset, revision.changed, self._fields["images"]
        texts = {name: (dataset.columns[name], flags) for name, flags in changed.columns.items()}
        texts = {name: pair for name, pair in texts.items() if name not in coco.IMAGE_FIELDS}
        texts |= {"split": (dataset.splits, changed.splits), "item": (dataset.items, changed.items)}
        for name, (values, flags) in texts.items():
            for row, record in revision.rows_of(file, flags):
                images[record][name] = values[row]

        moved = changed.landmarks
        for row, record in revision.rows_of(
            file, changed.categories | changed.boxes | moved | changed.attributes
        ):
            annotation = self._annotation(images[record], row)
            before = self._document.categories.get(id_of(annotation, "category_id"), {})
            category = self.category(category_of(dataset, row)) if changed.categories[row] else before
            if changed.categories[row]:
                annotation["category_id"] = category["id"]
            if moved[row] or coco.keypoint_slots(category) != coco.keypoint_slots(before):
                self._put_keypoints(annotation, row, before, category)
            if changed.boxes[row]:
                self._put_box(annotation, row)
            for group in (index for index, flags in enumerate(changed.groups) if flags[row]):
                self._put_answer(annotation, row, group)

    def drop(self, records: set[int]) -> None:
        images = self._fields["images"]
        kept = [image for record, image in enumerate(images) if record not in records]
        gone = {id_of(images[record]) for record in records}
        gone -= {id_of(image) for image in kept if isinstance(image, dict)}
        self._fields["images"] = kept
        if annotations := self._fields.get("annotations"):
            annotations[:] = [
                a for a in annotations if not (isinstance(a, dict) and id_of(a, "image_id") in gone)
            ]

    def _annotation(self, image: Record, row: int) -> Record:
        if annotations := self._document.annotations.get(id_of(image)):
            return annotations[0]
        category = self.category(category_of(self._dataset, row))
        keypoints = [0] * 3 * len(coco.keypoint_slots(category))
        fields = {"image_id": image.get("id"), "category_id": category["id"], "iscrowd": 0}
        return self._add("annotations", fields | {"keypoints": keypoints, "num_keypoints": 0})

    def _add(self, name: str, fields: Record) -> Record:
        self._fields[name] = records = self._fields.get(name) or []
        records.append({"id": next(self._ids[name]), **fields})
        return records[-1]

    def _put_box(self, annotation: Record, row: int) -> None:
        box = self._dataset.box(row)
        annotation["bbox"] = [rounded(n) for n in (box.x1, box.y1, box.width, box.height)] if box else []
        if not annotation.get("segmentation"):
            annotation["area"] = rounded(box.width * box.height) if box else 0

    def _put_keypoints(self, annotation: Record, row: int, before: Record, category: Record) -> None:
        """Keypoints that aren't landmarks stay as they are."""
        slots = coco.keypoint_slots(category)
        numbers: list[float] = annotation.get("keypoints", [])
        if not (
            slots == coco.keypoint_slots(before)
            and isinstance(numbers, list)
            and len(numbers) == 3 * len(slots)
        ):
            numbers = [0] * (3 * len(slots))
        for index, slot in enumerate(slots):
            if slot is not None:
                visibility = int(max(self._dataset.visibility[row, slot], Visibility.ABSENT))
                point = np.nan_to_num(self._dataset.landmarks[row, slot])
                numbers[3 * index : 3 * index + 3] = *map(rounded, point), visibility
        annotation |= {"keypoints": numbers, "num_keypoints": sum(map(bool, numbers[2::3]))}

    def _put_answer(self, annotation: Record, row: int, index: int) -> None:
        group, answer = self._dataset.schema.groups[index], answer_of(self._dataset, row, index)
        if not isinstance(annotation.get("attributes"), dict):
            annotation["attributes"] = {}
        attributes = annotation["attributes"]
        if isinstance(annotation.get(coco.UNKNOWN_FIELD), dict):
            annotation[coco.UNKNOWN_FIELD].pop(group.name, None)
        flags = coco.flags_of(attributes) if group.name == coco.FLAG_GROUP else {}
        for name in (group.name, *flags):
            attributes.pop(name, None)
        if answer is None:
            return
        if flags:
            attributes |= {
                name: name in answer.present for name in group.values if name not in answer.unknown
            }
        else:
            single = group.exclusive and len(answer.present) == 1
            attributes[group.name] = answer.present[0] if single else list(answer.present)
        if answer.unknown:
            annotation.setdefault(coco.UNKNOWN_FIELD, {})[group.name] = list(answer.unknown)


def _unused_ids(records: list[object]) -> Iterator[int]:
    ids = (id_of(record) for record in records if isinstance(record, dict))
    return count(1 + max((int(text) for text in ids if text.isdecimal()), default=0))
