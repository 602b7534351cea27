"""Changing a COCO document's annotations."""

from collections.abc import Iterator
from itertools import count

import numpy as np

from fashion_browser.datasets.answers import FLAG_GROUP, answer_of
from fashion_browser.datasets.dataset import Crowd
from fashion_browser.datasets.formats.coco.document import (
    UNKNOWN_FIELD,
    Document,
    Fields,
    id_of,
    keypoint_names,
)
from fashion_browser.datasets.outline import Outline
from fashion_browser.datasets.reading.builder import CVAT_FIELDS
from fashion_browser.datasets.reading.files import records_in, text_of
from fashion_browser.datasets.values import is_blank, label_key, rounded
from fashion_browser.datasets.writing.labels import point_names, points_of
from fashion_browser.datasets.writing.revision import Revision
from fashion_browser.garments import LANDMARKS, Box


class Editor:
    def __init__(self, document: Document, revision: Revision) -> None:
        self.document, self._revision, self._dataset = document, revision, revision.dataset
        self._used: dict[str, set[str]] = {}
        self._unused: dict[str, Iterator[int]] = {}
        self._categories = {
            label_key(text_of(own.get("name")) or ("" if own.get("placeholder") else f"category {key}")): own
            for key, each in reversed(document.categories.items())
            for own in each
        }
        self._attributes = {
            (text_of(own.get("supercategory")) or FLAG_GROUP, label_key(text_of(own.get("name")))): own["id"]
            for own in document.attributes.values()
            if "id" in own
        }
        self._numbered = isinstance(document.fields.get("attributes"), list)
        self._has_landmarks = revision.dataset.has_landmarks

    def add(self, name: str, fields: Fields, wanted: object = None) -> Fields:
        """To one of the document's lists, with the wanted id if that is a number that is free."""
        records = self.document.fields[name] = self.document.fields.get(name) or []
        if name not in self._used:
            self._used[name] = {id_of(record) for record in records_in(records)}
            own = self._dataset.ids if name == "annotations" and self._dataset.has_own_ids else ()
            self._unused[name] = count(
                1 + max((int(k) for k in (*self._used[name], *own) if k.isdecimal()), default=0)
            )
        key = text_of(wanted)
        if not key.isdecimal() or str(int(key)) in self._used[name]:
            key = next(key for key in map(str, self._unused[name]) if key not in self._used[name])
        self._used[name].add(str(int(key)))
        records.append({"id": 0, **fields} | {"id": int(key)})
        return records[-1]

    def category(self, name: str) -> Fields:
        """Adds it if need be."""
        if label_key(name) not in self._categories:
            dataset = self._dataset
            above = dataset.supercategories.get(name) or dataset.schema.garment_types.get(name, "garment")
            fields: Fields = {"name": name, "supercategory": above} | ({} if name else {"placeholder": True})
            place = dataset.schema.categories.index(name) if name in dataset.schema.categories else -1
            others = point_names(dataset, np.flatnonzero(dataset.categories == place).tolist())
            if names := LANDMARKS * self._has_landmarks + others:
                fields |= {"keypoints": list(names), "skeleton": []}
            category = self._categories[label_key(name)] = self.add("categories", fields)
            self.document.categories[id_of(category)] = [category]
        return self._categories[label_key(name)]

    def category_of(self, annotation: Fields) -> Fields:
        return self.document.categories.get(id_of(annotation, "category_id"), [{}])[0]

    def attribute(self, group: str, name: str) -> object:
        """Its id in Fashionpedia's list. Adds it if need be."""
        if (key := (group, label_key(name))) not in self._attributes:
            self._attributes[key] = self.add("attributes", {"name": name, "supercategory": group})["id"]
        return self._attributes[key]

    def add_crowd(self, image: Fields, crowd: Crowd) -> None:
        fields = {"image_id": image["id"], "category_id": self.category(crowd.category)["id"], "iscrowd": 1}
        annotation = self.add("annotations", fields)
        _put_shapes(annotation, crowd.box or (crowd.outline.box if crowd.outline else None), crowd.outline)

    def edit(self, annotation: Fields, row: int, new: bool) -> None:
        dataset, changed, before = self._dataset, self._revision.changed, self.category_of(annotation)
        category = self.category(self._revision.category(row)) if new or changed.categories[row] else before
        if category is not before:
            annotation["category_id"] = category.get("id")
        if new or changed.outlines[row]:
            _put_shapes(annotation, dataset.box(row), dataset.outlines[row])
        elif changed.boxes[row]:
            _put_box(annotation, dataset.box(row))
        renamed = keypoint_names(category) != keypoint_names(before) and annotation.get("keypoints")
        if changed.landmarks[row] or changed.keypoints[row] or renamed or (new and category.get("keypoints")):
            self._put_keypoints(annotation, row, category)
        if self._numbered and (new or changed.attributes[row]):
            self._put_attribute_ids(annotation, row)
        for group in (index for index, flags in enumerate(changed.groups) if flags[row]):
            self._put_answer(annotation, row, group)
        if dataset.model_labelled[row]:
            annotation["model_labelled"] = True
        else:
            annotation.pop("model_labelled", None)

    def _put_keypoints(self, annotation: Fields, row: int, category: Fields) -> None:
        own = self._dataset.keypoints[row]
        if not category.get("keypoints"):
            category["keypoints"] = list(own.names if own else LANDMARKS)
        points = points_of(self._dataset, row, keypoint_names(category))
        annotation["keypoints"] = [rounded(number) for point in points for number in point]
        annotation["num_keypoints"] = sum(bool(point[2]) for point in points)

    def _put_attribute_ids(self, annotation: Fields, row: int) -> None:
        """Fashionpedia has no word for unknown but to leave the list out."""
        groups = self._dataset.schema.groups
        answers = [answer_of(self._dataset, row, index) for index in range(len(groups))]
        annotation.pop(UNKNOWN_FIELD, None)
        if all(answer is None for answer in answers) and groups:
            annotation.pop("attribute_ids", None)
            return
        before, now, unknown = annotation.get("attribute_ids") or [], [], {}
        for group, answer in zip(groups, answers, strict=True):
            now += [self.attribute(group.name, name) for name in (answer.present if answer else ())]
            if doubtful := answer.unknown if answer else group.values:
                unknown[group.name] = list(doubtful)
                self.attribute(group.name, doubtful[0])
        annotation["attribute_ids"] = sorted(
            now, key=lambda key: before.index(key) if key in before else len(before)
        )
        annotation |= {UNKNOWN_FIELD: unknown} if unknown else {}

    def _put_answer(self, annotation: Fields, row: int, index: int) -> None:
        group, answer = self._dataset.schema.groups[index], answer_of(self._dataset, row, index)
        attributes = annotation["attributes"] if isinstance(annotation.get("attributes"), dict) else {}
        flags = [n for n, flag in attributes.items() if isinstance(flag, bool) and n not in CVAT_FIELDS]
        flags = [n for n in flags if (n.partition(":")[0] if ":" in n else FLAG_GROUP) == group.name]
        for name in (group.name, *flags):
            attributes.pop(name, None)
        if self._numbered:
            return
        if isinstance(annotation.get(UNKNOWN_FIELD), dict):
            annotation[UNKNOWN_FIELD].pop(group.name, None)
        if answer is None:
            return
        if flags:
            prefix = f"{group.name}:" * (group.name != FLAG_GROUP)
            attributes |= {prefix + n: n in answer.present for n in group.values if n not in answer.unknown}
        else:
            single = group.exclusive and len(answer.present) == 1 and not is_blank(answer.present[0])
            attributes[group.name] = answer.present[0] if single else list(answer.present)
        annotation["attributes"] = attributes
        if answer.unknown:
            annotation.setdefault(UNKNOWN_FIELD, {})[group.name] = list(answer.unknown)


def _put_shapes(annotation: Fields, box: Box | None, outline: Outline | None) -> None:
    annotation["segmentation"] = outline.to_coco() if outline else []
    _put_box(annotation, box)
    if outline:
        annotation["area"] = rounded(outline.area)


def _put_box(annotation: Fields, box: Box | None) -> None:
    annotation["bbox"] = [rounded(n) for n in (box.x1, box.y1, box.width, box.height)] if box else []
    if not annotation.get("segmentation"):
        annotation["area"] = rounded(box.area) if box else 0
