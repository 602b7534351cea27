"""COCO's boxes, outlines and keypoints, and Fashionpedia, which adds a list of attributes."""

import json
import mmap
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np

from fashion_browser.datasets import values
from fashion_browser.datasets.builder import CVAT_FIELDS, DatasetBuilder, Row, default_point_names, is_label
from fashion_browser.datasets.dataset import UNKNOWN, Crowd, Dataset, photo_level_columns
from fashion_browser.datasets.formats.deepfashion import TERMS
from fashion_browser.datasets.labels import FLAG_GROUP, Answer, answer_of
from fashion_browser.datasets.outline import Outline, parse_outline
from fashion_browser.datasets.source import Source, line_of, read_json
from fashion_browser.datasets.values import Fields, Outcome, RowError, fields_of, list_of, records_in, text_of
from fashion_browser.datasets.writing import Output, Revision, point_names, points_of, size_of
from fashion_browser.errors import DatasetError
from fashion_browser.garments import LANDMARKS, Box, GarmentType, label_key
from fashion_browser.translation import _

_UNKNOWN_FIELD = "unknown_attributes"  # By group, the values that are neither present nor absent.
_UNREAD_IMAGE_FIELDS = ("license", "coco_url", "flickr_url")
# Any other plain field of an image is a column.
_IMAGE_FIELDS = ("id", "file_name", "width", "height", "split", "item", *_UNREAD_IMAGE_FIELDS)
_ANNOTATION_FIELDS = frozenset(
    {"id", "image_id", "category_id", "bbox", "area", "iscrowd", "segmentation", "keypoints", "num_keypoints"}
    | {"attributes", "attribute_ids", _UNKNOWN_FIELD, "model_labelled", "item", "columns"}
)
_GARMENT_TYPES: dict[str, GarmentType] = {"upper": "upper", "lower": "lower", "full": "full"}
_GARMENT_TYPES |= {"upperbody": "upper", "lowerbody": "lower", "wholebody": "full"}
_CATEGORY_FIELDS = frozenset({"id", "name", "supercategory", "keypoints", "placeholder"})
_parse_box = partial(values.parse_box, sized=True)
_INDENTED_UP_TO = 2000  # Annotations; a larger file isn't read by eye.


def _read_fields(path: Path, compact: Callable[[Fields], None] | None = None) -> Fields:
    fields = read_json(path, compact)
    if not (isinstance(fields, dict) and isinstance(fields.get("images"), list)):
        cause = _("{path} has no list of “images”, so it is not COCO; export it in that format.", path=path)
        raise DatasetError(cause)
    if not all(isinstance(fields.get(name) or [], list) for name in ("annotations", "categories")):
        cause = _("The annotations and categories of {path} should be lists; export it again.", path=path)
        raise DatasetError(cause)
    return fields


class _Document:
    """A COCO file's lists as they were read, and how its records refer to each other."""

    def __init__(self, fields: Fields) -> None:
        self.fields = fields
        self.images = list(fields["images"])
        self.annotations = list(fields.get("annotations") or [])
        self.categories = _by_id(fields.get("categories"))
        self.attributes = {key: records[0] for key, records in _by_id(fields.get("attributes")).items()}
        self.by_image = defaultdict(list)  # The positions in `annotations` of each image's, by its id.
        for place, annotation in enumerate(self.annotations):
            if isinstance(annotation, dict):
                self.by_image[_id_of(annotation, "image_id")].append(place)

    def annotations_of(self, image: Fields) -> list[Fields]:
        return [self.annotations[place] for place in self.by_image.get(_id_of(image), ())]

    def category_of(self, annotation: Fields) -> Fields:
        return self.categories.get(_id_of(annotation, "category_id"), [{}])[0]


def _without_images(fields: Fields) -> Fields:
    """Returns a copy of a file's fields, with no images and no annotations."""
    return json.loads(json.dumps(fields | {"images": [], "annotations": []}))


def _id_of(record: Fields, key: str = "id") -> str:
    """Returns an id as text, the same for 7, 7.0 and "007", which tools mix."""
    text = text_of(record.get(key))
    return text.lstrip("0") or "0" if text.isdecimal() else text


def _keypoint_names(category: Fields, count: int = len(LANDMARKS)) -> tuple[str, ...]:
    names = category.get("keypoints")
    return tuple(map(str, names)) if isinstance(names, list) and names else default_point_names(count)


def _by_id(records: object) -> dict[str, list[Fields]]:
    """Returns the records that have each id. A faulty file may give one id to several."""
    found = defaultdict(list)
    for record in records_in(records):
        found[_id_of(record)].append(record)
    return dict(found)


def _group_of(attribute: Fields) -> str:
    return text_of(attribute.get("supercategory")) or FLAG_GROUP


# Reading


def read(source: Source, builder: DatasetBuilder) -> Dataset:
    terms = ""
    for index, file in enumerate(source.files):
        reader = _Reader(builder, file)
        reader.read(index, source)
        if re.search("deepfashion", str(reader.fields.get("info")), re.IGNORECASE):
            terms = TERMS
        del reader  # Two large files needn't be in memory at once.
    return replace(builder.build(), terms=terms)


def _compact(record: Fields) -> None:
    """Turns a record's polygons into arrays, which take an eighth of the memory."""
    if record.get("segmentation"):
        try:
            record["segmentation"] = parse_outline(record["segmentation"])
        except RowError as error:
            record["segmentation"] = error


class _Reader(_Document):
    """Adds one file's rows to a builder. An image's extra fields become columns."""

    def __init__(self, builder: DatasetBuilder, file: Path) -> None:
        super().__init__(_read_fields(file, _compact))
        self._builder, self._file = builder, file
        self._names = {key: self._declare(key, records) for key, records in self.categories.items()}
        self._tags = {
            key: (_group_of(record), text_of(record.get("name")) or f"attribute {key}")
            for key, record in self.attributes.items()
        }
        # The commonest answers are made once, and shared by all rows.
        self._alone = {key: Answer((name,)) for key, (group, name) in self._tags.items()}
        self._no_answers = dict.fromkeys((group for group, name in self._tags.values()), Answer())
        for group, name in self._tags.values():
            builder.declare(group, [name])

    def read(self, index: int, source: Source) -> None:
        builder, images = self._builder, list(map(fields_of, self.images))
        splits = [self._split(image) or source.split_of(self._file) for image in images]
        finder = builder.finder_for(source, self._file)
        paths = finder.locate([text_of(image.get("file_name")) for image in images], splits)
        owners = defaultdict(set)
        for image, path in zip(images, paths, strict=True):
            owners[_id_of(image)].add(path)
        waiting = dict(self.by_image)
        for record, (image, path, split) in enumerate(zip(images, paths, splits, strict=True)):
            places = waiting.pop(key, []) if (key := _id_of(image)) else []
            if key and key in self.by_image and len(owners[key]) > 1:
                cause = _("Several images have this id, so their annotations could belong to any of them")
                self._report(image, RowError(cause), Outcome.NO_LABEL)
                places = []
            if isinstance(path, RowError):
                self._report(image, path, Outcome.NO_ROW)
                continue
            photo = Row(path, (index, record, UNKNOWN), self._file, line_of(image), split)
            photo.size = values.parse_size(image.get("width"), image.get("height"))
            photo.item = text_of(image.get("item"))
            plain = (name for name in image if isinstance(image[name], str | int | float))
            photo.columns = {name: str(image[name]) for name in plain if name not in _IMAGE_FIELDS}
            builder.unread |= dict.fromkeys(filter(image.get, _UNREAD_IMAGE_FIELDS))
            builder.rows += [row for place in places if (row := self._annotation(photo, place))] or [photo]
        for key, places in waiting.items():
            for annotation in (self.annotations[place] for place in places):
                row = Row(self._file, line=line_of(annotation), id=text_of(annotation.get("id")))
                builder.report(row, _("There is no image {id}", id=key), Outcome.NO_ROW)

    def _declare(self, key: str, categories: list[Fields]) -> str | None:
        """Declares the categories with one id, and returns their name, or None if their names differ."""
        for category in categories:
            if not (name := text_of(category.get("name"))) and not category.get("placeholder"):
                name = f"category {key}"
                cause = _("Category {id} has no name, so it is called “{name}”", id=key, name=name)
                self._builder.report_at(self._file, line_of(category), cause, Outcome.KEPT)
            above = text_of(category.get("supercategory"))
            self._builder.categories[name] = _GARMENT_TYPES.get(above) or self._builder.categories.get(name)
            if above not in ("", "none", "garment", "upper", "lower", "full"):
                self._builder.supercategories[name] = above
            self._note_unread(category, _CATEGORY_FIELDS)
        return name if len({text_of(category.get("name")) for category in categories}) == 1 else None

    def _split(self, image: Fields) -> str:
        try:
            return values.parse_split(text_of(image.get("split")))
        except RowError as error:
            self._report(image, error, Outcome.NO_SPLIT)
            return ""

    def _report(self, image: Fields, cause: RowError, outcome: Outcome) -> None:
        text = _("Image {id}: {cause}", id=text_of(image.get("id")) or "?", cause=cause)
        self._builder.report_at(self._file, line_of(image), type(cause)(text), outcome)

    def _note_unread(self, record: Fields, known: frozenset[str]) -> None:
        if not known.issuperset(record):
            self._builder.unread |= {name: None for name in record if record[name] and name not in known}

    def _annotation(self, photo: Row, place: int) -> Row | None:
        """Returns an annotation's row, or None for a crowd."""
        builder, fields = self._builder, self.annotations[place]
        row, key = photo.annotation(line_of(fields), place), _id_of(fields, "category_id")
        row.id = text_of(fields.get("id"))
        row.category = (self._names.get(key) or "") if key else ""
        if key and key not in self._names:
            builder.report(row, _("There is no category {id}", id=key), Outcome.NO_LABEL)
        elif key and self._names[key] is None:
            builder.report(row, _("Several categories have the id {id}", id=key), Outcome.NO_LABEL)
        if box := fields.get("bbox"):
            row.box = builder.attempt(row, Outcome.NO_BOX, _parse_box, list_of(box))
        if isinstance(outline := fields.get("segmentation"), Outline):
            row.outline = outline
        elif outline:
            builder.report(row, outline, Outcome.NO_OUTLINE)
        if fields.get("iscrowd") in (1, "1"):
            builder.crowds[row.path].append(Crowd(row.category, row.box, row.outline))
            return None
        if numbers := list_of(fields.get("keypoints") or []):
            names = _keypoint_names(self.category_of(fields), len(numbers) // 3)
            builder.attempt(row, Outcome.NO_LANDMARKS, row.put_points, names, numbers)
        self._read_attributes(row, fields)
        row.model_labelled = fields.get("model_labelled") is True
        row.item = text_of(fields.get("item", row.item))
        if isinstance(columns := fields.get("columns"), dict):
            row.columns = row.columns | {heading: text_of(value) for heading, value in columns.items()}
        self._note_unread(fields, _ANNOTATION_FIELDS)
        return row

    def _read_attributes(self, row: Row, fields: Fields) -> None:
        builder = self._builder
        if isinstance(numbers := fields.get("attribute_ids"), list):
            row.answers = self._no_answers.copy()
            for key in map(text_of, numbers):
                if key in self._tags:
                    group, name = self._tags[key]
                    before = row.answers[group].present
                    row.answers[group] = Answer((*before, name)) if before else self._alone[key]
                else:
                    builder.report(row, _("There is no attribute {id}", id=key), Outcome.NO_LABEL)
        builder.put_attributes(row, fields_of(fields.get("attributes")))
        for name, unknown in fields_of(fields.get(_UNKNOWN_FIELD)).items():
            if name in row.answers:
                row.answers[name] = Answer(row.answers[name].present, tuple(map(str, list_of(unknown))))


# Writing


class _Editor(_Document):
    """Puts a revision's changes into a file's fields."""

    def __init__(self, fields: Fields, revision: Revision, origins: Sequence[Fields] = ()) -> None:
        """`origins` are the COCO source of a new document, whose unread fields are passed on."""
        super().__init__(fields)
        self._revision, self._dataset, self._origins = revision, revision.dataset, origins
        self._used: dict[str, set[str]] = {}  # The ids in each of the file's lists.
        self._unused: dict[str, Iterator[int]] = {}
        self._categories: dict[str, Fields] = {}
        for key, records in reversed(self.categories.items()):
            for record in records:
                unnamed = "" if record.get("placeholder") else f"category {key}"
                self._categories[label_key(text_of(record.get("name")) or unnamed)] = record
        self._attributes = {
            (_group_of(record), label_key(text_of(record.get("name")))): record["id"]
            for record in self.attributes.values()
            if "id" in record
        }
        self._numbered = isinstance(fields.get("attributes"), list)
        self._has_landmarks = revision.dataset.has_landmarks

    def add(self, name: str, fields: Fields, wanted: object = None) -> Fields:
        """Adds a record to one of the document's lists, with the wanted id if that is a free number."""
        records = self.fields[name] = self.fields.get(name) or []
        if name not in self._used:
            self._used[name] = {_id_of(record) for record in records_in(records)}
            reserved = self._dataset.ids if name == "annotations" and self._dataset.has_source_ids else ()
            numbers = (int(key) for key in (*self._used[name], *reserved) if key.isdecimal())
            self._unused[name] = count(1 + max(numbers, default=0))
        key = text_of(wanted)
        if not key.isdecimal() or str(int(key)) in self._used[name]:
            key = next(key for key in map(str, self._unused[name]) if key not in self._used[name])
        self._used[name].add(str(int(key)))
        records.append({"id": 0, **fields} | {"id": int(key)})
        return records[-1]

    def category(self, name: str) -> Fields:
        """Returns the category of this name, which is added if it is new."""
        if label_key(name) not in self._categories:
            dataset = self._dataset
            above = dataset.supercategories.get(name) or dataset.schema.garment_types.get(name, "garment")
            fields: Fields = {"name": name, "supercategory": above} | ({} if name else {"placeholder": True})
            place = dataset.schema.categories.index(name) if name in dataset.schema.categories else -1
            others = point_names(dataset, np.flatnonzero(dataset.categories == place).tolist())
            if names := LANDMARKS * self._has_landmarks + others:
                fields |= {"keypoints": list(names), "skeleton": []}
            category = self._categories[label_key(name)] = self.add("categories", fields)
            self.categories[_id_of(category)] = [category]
        return self._categories[label_key(name)]

    def attribute(self, group: str, name: str) -> object:
        """Returns an attribute's id in Fashionpedia's list, to which it is added if it is new."""
        if (key := (group, label_key(name))) not in self._attributes:
            self._attributes[key] = self.add("attributes", {"name": name, "supercategory": group})["id"]
        return self._attributes[key]

    def add_crowd(self, image: Fields, crowd: Crowd) -> None:
        fields = {"image_id": image["id"], "category_id": self.category(crowd.category)["id"], "iscrowd": 1}
        annotation = self.add("annotations", fields)
        _put_shapes(annotation, crowd.box or (crowd.outline.box if crowd.outline else None), crowd.outline)

    def edit_photo(self, image: Fields, rows: list[int], shared: set[str]) -> list[Fields]:
        """Puts in a photo's changes, and returns the added annotations. `shared` columns go on the image."""
        revision, dataset, changed, added = self._revision, self._dataset, self._revision.changed, []
        if changed.splits[rows[0]] and ("split" in image or revision.moves_to(rows[0]) is None):
            image["split"] = dataset.splits[rows[0]]
        for row in rows:
            place = revision.records[row, 2]
            annotation = self.annotations[place] if place != UNKNOWN else {}
            if place == UNKNOWN and changed.labels[row]:
                image_id = image.setdefault("id", image.get("file_name"))
                fields = {"image_id": image_id, "category_id": None, "iscrowd": 0} | self._unread_fields(row)
                wanted = dataset.ids[row] if dataset.has_source_ids else None
                annotation = self.add("annotations", fields, wanted)
                added.append(annotation)
            if changed.labels[row]:
                self._edit(annotation, row, new=place == UNKNOWN)
            if changed.items[row]:
                holder = image if "item" in shared or not annotation else annotation
                holder["item"] = dataset.items[row]
            for name in (name for name, mask in changed.columns.items() if mask[row]):
                on_image = name not in _IMAGE_FIELDS and (name in shared or not annotation)
                holder = image if on_image else annotation.setdefault("columns", {})
                if str(holder.get(name, "")) != dataset.columns[name][row]:
                    holder[name] = dataset.columns[name][row]
        return added

    def copy_image(self, source: _Document, image: Fields, annotations: list[Fields]) -> None:
        """Copies an image and its annotations from another split's file, whose ids may differ."""
        moved = self.add("images", image, image.get("id"))
        for annotation in annotations:
            fields = annotation | {"image_id": moved["id"]}
            if name := text_of(source.category_of(annotation).get("name")):
                fields["category_id"] = self.category(name)["id"]
            self.add("annotations", fields, annotation.get("id"))

    def _unread_fields(self, row: int) -> Fields:
        """Returns the fields of a row's source annotation that weren't read, to be passed on."""
        records = self._dataset.records
        if not self._origins or records is None or records[row, 2] == UNKNOWN:
            return {}
        old = self._origins[records[row, 0]]["annotations"][records[row, 2]]
        fields = {name: value for name, value in old.items() if name not in _ANNOTATION_FIELDS}
        attributes = fields_of(old.get("attributes"))
        unread = {name: value for name, value in attributes.items() if not is_label(name, value)}
        return fields | {"attributes": unread} if unread else fields

    def _edit(self, annotation: Fields, row: int, new: bool) -> None:
        """Puts into an annotation whatever changed in its row or, if it is `new`, everything."""
        dataset, changed, before = self._dataset, self._revision.changed, self.category_of(annotation)
        category = self.category(self._revision.category(row)) if new or changed.categories[row] else before
        if category is not before:
            annotation["category_id"] = category.get("id")
        if new or changed.outlines[row]:
            _put_shapes(annotation, dataset.box(row), dataset.outlines[row])
        elif changed.boxes[row]:
            _put_box(annotation, dataset.box(row))
        renamed = _keypoint_names(category) != _keypoint_names(before) and annotation.get("keypoints")
        if changed.landmarks[row] or changed.keypoints[row] or renamed or (new and category.get("keypoints")):
            self._put_keypoints(annotation, row, category)
        if self._numbered and (new or changed.attributes[row]):
            self._put_attribute_ids(annotation, row)
        for group in changed.groups_of(row):
            self._put_answer(annotation, row, group)
        if dataset.model_labelled[row]:
            annotation["model_labelled"] = True
        else:
            annotation.pop("model_labelled", None)

    def _put_keypoints(self, annotation: Fields, row: int, category: Fields) -> None:
        keypoints = self._dataset.keypoints[row]
        if not category.get("keypoints"):
            category["keypoints"] = list(keypoints.names if keypoints else LANDMARKS)
        points = points_of(self._dataset, row, _keypoint_names(category))
        annotation["keypoints"] = [values.rounded(number) for point in points for number in point]
        annotation["num_keypoints"] = sum(bool(point[2]) for point in points)

    def _put_attribute_ids(self, annotation: Fields, row: int) -> None:
        """Writes Fashionpedia's list of attributes, or leaves it out if all are unknown."""
        groups = self._dataset.schema.groups
        answers = [answer_of(self._dataset, row, index) for index in range(len(groups))]
        annotation.pop(_UNKNOWN_FIELD, None)
        if all(answer is None for answer in answers) and groups:
            annotation.pop("attribute_ids", None)
            return
        before, now, unknown = annotation.get("attribute_ids") or [], [], {}
        for group, answer in zip(groups, answers, strict=True):
            now += [self.attribute(group.name, name) for name in (answer.present if answer else ())]
            if doubtful := answer.unknown if answer else group.values:
                unknown[group.name] = list(doubtful)
                self.attribute(group.name, doubtful[0])
        now.sort(key=lambda key: before.index(key) if key in before else len(before))
        annotation["attribute_ids"] = now
        annotation |= {_UNKNOWN_FIELD: unknown} if unknown else {}

    def _put_answer(self, annotation: Fields, row: int, index: int) -> None:
        """Writes one group of attributes as CVAT does: as flags if the annotation had those, else by name."""
        group, answer = self._dataset.schema.groups[index], answer_of(self._dataset, row, index)
        attributes = fields_of(annotation.get("attributes"))
        flags = [
            name
            for name, value in attributes.items()
            if isinstance(value, bool) and name not in CVAT_FIELDS
            if (name.partition(":")[0] if ":" in name else FLAG_GROUP) == group.name
        ]
        for name in (group.name, *flags):
            attributes.pop(name, None)
        if self._numbered:
            return
        fields_of(annotation.get(_UNKNOWN_FIELD)).pop(group.name, None)
        if answer is None:
            return
        if flags:
            prefix = "" if group.name == FLAG_GROUP else f"{group.name}:"
            known = (name for name in group.values if name not in answer.unknown)
            attributes |= {prefix + name: name in answer.present for name in known}
        else:
            single = group.exclusive and len(answer.present) == 1 and not values.is_blank(answer.present[0])
            attributes[group.name] = answer.present[0] if single else list(answer.present)
        annotation["attributes"] = attributes
        if answer.unknown:
            annotation.setdefault(_UNKNOWN_FIELD, {})[group.name] = list(answer.unknown)


def _put_shapes(annotation: Fields, box: Box | None, outline: Outline | None) -> None:
    annotation["segmentation"] = outline.to_coco() if outline else []
    _put_box(annotation, box)
    if outline:
        annotation["area"] = values.rounded(outline.area)


def _put_box(annotation: Fields, box: Box | None) -> None:
    """Writes four zeros for no box, as other readers insist on four numbers."""
    box = box or Box(0, 0, 0, 0)
    annotation["bbox"] = [values.rounded(number) for number in (box.x1, box.y1, box.width, box.height)]
    if not annotation.get("segmentation"):
        annotation["area"] = values.rounded(box.area)


def write(revision: Revision, output: Output, numbered_attributes: bool) -> None:
    """Writes COCO. A source keeps its ids, its other fields and the records that couldn't be read."""
    if revision.source:
        files = list(map(_read_fields, revision.source.files))
        files += [_without_images(files[0]) for _file in revision.files[len(files) :]]
        editors = [_Editor(fields, revision) for fields in files]
    else:
        editors = [_new_document(revision, output, numbered_attributes)]
    # The records to leave out, by their identity.
    gone = {id(editors[file].annotations[place]) for file, _photo, place in revision.dropped if place >= 0}
    for file, photo in revision.dropped_photos:
        image = editors[file].images[photo]
        gone |= set(map(id, (image, *editors[file].annotations_of(image))))
    shared = photo_level_columns(revision.dataset)
    for (file, photo), rows in revision.photos.items():
        editor, image = editors[file], editors[file].images[photo]
        added = editor.edit_photo(image, rows, shared)
        if (target := revision.moves_to(rows[0])) is not None:
            moving = [old for old in editor.annotations_of(image) if id(old) not in gone] + added
            renamed = image | {"file_name": revision.name_in(target, rows[0])}
            editors[target].copy_image(editor, renamed, moving)
            gone |= set(map(id, (image, *moving)))
    for done, (editor, out) in enumerate(zip(editors, output.files, strict=True), 1):
        fields = editor.fields
        for name in filter(fields.get, ("images", "annotations")):
            fields[name] = [record for record in fields[name] if id(record) not in gone]
        small = max(len(fields["images"]), len(fields.get("annotations") or ())) <= _INDENTED_UP_TO
        # ASCII, for readers that assume a code page.
        output.write_lines(out, [json.dumps(fields, indent=1 if small else None)])
        output.progress(done, len(editors))


def _new_document(revision: Revision, output: Output, numbered_attributes: bool) -> _Editor:
    """Starts a document with every image. Ids and unread fields come from the COCO source, if any."""
    dataset, origin, records = revision.dataset, revision.origin, revision.dataset.records
    is_from_coco = origin and origin.format in ("coco", "fashionpedia") and records is not None
    origins = list(map(_read_fields, origin.files)) if origin and is_from_coco else []
    output.carried_over = bool(origins)
    info = {"description": ". ".join(filter(None, (dataset.name, dataset.terms)))}
    fields = {"info": info, "licenses": [], "images": [], "annotations": [], "categories": []}
    fields |= _without_images(origins[0]) if origins else {}
    if numbered_attributes:
        fields.setdefault("attributes", [])
    editor = _Editor(fields, revision, origins)
    output.use_relative_names(dataset.photos)
    for name in dataset.schema.categories:
        editor.category(name)["name"] = name
    for pair in dataset.schema.attribute_pairs:
        if "attributes" in fields:
            editor.attribute(*pair)
    for done, (path, rows) in enumerate(zip(dataset.photos, dataset.photo_rows, strict=True), 1):
        old = {}
        if origins and records is not None:
            old = origins[records[rows[0], 0]]["images"][records[rows[0], 1]]
        stated = old | {"file_name": output.photo_name(path)} | size_of(path)
        image = editor.add("images", stated, old.get("id"))
        editor.images.append(image)
        for crowd in dataset.crowds.get(path, ()):
            editor.add_crowd(image, crowd)
        output.progress(done, len(dataset.photos))
    return editor


def is_label_file(path: Path, numbered_attributes: bool) -> bool:
    if not path.stat().st_size:
        return False
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as mapped:
        data = mapped[:].replace(b"\0", b"") if b"\0" in mapped[:4] else mapped
        is_coco = data.find(b'"images"') >= 0 and data.find(b'"file_name"') >= 0
        return is_coco and (data.find(b'"attribute_ids"') >= 0) == numbered_attributes
