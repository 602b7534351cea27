"""Writes COCO. A source keeps its ids, its other fields and the records that couldn't be read."""

import json

from fashion_browser.datasets.dataset import UNKNOWN, Dataset, per_photo
from fashion_browser.datasets.formats.coco.document import (
    ANNOTATION_FIELDS,
    IMAGE_FIELDS,
    Document,
    Fields,
    id_of,
)
from fashion_browser.datasets.formats.coco.editor import Editor
from fashion_browser.datasets.reading.builder import CVAT_FIELDS
from fashion_browser.datasets.reading.files import text_of
from fashion_browser.datasets.writing.output import Output, size_of
from fashion_browser.datasets.writing.revision import Revision

_INDENTED_UP_TO = 2000  # Annotations; a larger file isn't read by eye.
_FORMATS = ("coco", "fashionpedia")


def write(revision: Revision, output: Output, numbered_attributes: bool = False) -> None:
    if revision.source:
        documents = [Document.read(file) for file in revision.source.files]
        documents += [Document(_heading(documents[0])) for _ in revision.files[len(documents) :]]
        editors, origins = [Editor(document, revision) for document in documents], []
    else:
        known = (
            revision.origin and revision.origin.format in _FORMATS and revision.dataset.records is not None
        )
        origins = [Document.read(file) for file in revision.origin.files] if revision.origin and known else []
        editors, output.carried_over = [_blank(revision, output, origins, numbered_attributes)], bool(origins)
    gone = {
        id(editors[file].document.annotations[own]) for file, _, own in revision.dropped if own != UNKNOWN
    }
    for file, photo in revision.dropped_photos:
        document = editors[file].document
        gone |= set(map(id, (document.images[photo], *_annotations_of(document, document.images[photo]))))
    shared = per_photo(revision.dataset)
    for (file, photo), rows in revision.photos.items():
        editor, image = editors[file], editors[file].document.images[photo]
        added = _edit_photo(revision, editor, image, rows, shared, origins)
        if (target := revision.moves_to(rows[0])) is not None:
            own = [each for each in _annotations_of(editor.document, image) if id(each) not in gone] + added
            _copy(editor, editors[target], image | {"file_name": revision.name_in(target, rows[0])}, own)
            gone |= set(map(id, (image, *own)))
    for done, (editor, out) in enumerate(zip(editors, output.files, strict=True), 1):
        fields = editor.document.fields
        fields |= {
            n: [r for r in fields[n] if id(r) not in gone] for n in ("images", "annotations") if fields.get(n)
        }
        indent = (
            1 if max(len(fields["images"]), len(fields.get("annotations") or ())) <= _INDENTED_UP_TO else None
        )
        output.write_lines(
            out, [json.dumps(fields, indent=indent)]
        )  # ASCII, for readers that assume a code page.
        output.progress(done, len(editors))


def _heading(document: Document) -> Fields:
    """All but its images and annotations."""
    return json.loads(json.dumps(document.fields | {"images": [], "annotations": []}))


def _blank(revision: Revision, output: Output, origins: list[Document], numbered_attributes: bool) -> Editor:
    """With every image. From another COCO file it takes the ids, and the fields that weren't read."""
    dataset = revision.dataset
    info = {"description": ". ".join(filter(None, (dataset.name, dataset.terms)))}
    fields = {"info": info, "licenses": [], "images": [], "annotations": [], "categories": []}
    fields |= _heading(origins[0]) if origins else {}
    fields = fields | {"attributes": fields.get("attributes", [])} if numbered_attributes else fields
    editor = Editor(Document(fields), revision)
    for name in dataset.schema.categories:
        editor.category(name)["name"] = name
    for pair in zip(dataset.schema.attribute_groups, dataset.schema.attributes, strict=True):
        if "attributes" in fields:
            editor.attribute(*pair)
    for done, (path, rows) in enumerate(zip(dataset.photos, dataset.photo_rows, strict=True), 1):
        file, photo, _ = dataset.records[rows[0]] if origins and dataset.records is not None else (0, 0, 0)
        old = origins[file].images[photo] if origins else {}
        image = editor.add(
            "images", old | {"file_name": output.photo_name(path)} | size_of(path), old.get("id")
        )
        editor.document.images.append(image)
        for crowd in dataset.crowds.get(path, ()):
            editor.add_crowd(image, crowd)
        output.progress(done, len(dataset.photos))
    return editor


def _edit_photo(
    revision: Revision,
    editor: Editor,
    image: Fields,
    rows: list[int],
    shared: set[str],
    origins: list[Document],
) -> list[Fields]:
    """Gives the annotations that it added."""
    dataset, changed, added = revision.dataset, revision.changed, []
    if changed.splits[rows[0]] and ("split" in image or revision.moves_to(rows[0]) is None):
        image["split"] = dataset.splits[rows[0]]
    for row in rows:
        place = revision.records[row, 2]
        annotation = editor.document.annotations[place] if place != UNKNOWN else {}
        if place == UNKNOWN and changed.labels[row]:
            if "id" not in image:
                image["id"] = image.get("file_name")
            fields = {"image_id": image["id"], "category_id": None, "iscrowd": 0} | _unread(
                dataset, row, origins
            )
            annotation = editor.add("annotations", fields, dataset.ids[row] if dataset.has_own_ids else None)
            added.append(annotation)
        if changed.labels[row]:
            editor.edit(annotation, row, new=place == UNKNOWN)
        if changed.items[row]:
            (image if "item" in shared or not annotation else annotation)["item"] = dataset.items[row]
        for name in (name for name, flags in changed.columns.items() if flags[row]):
            on_image = name not in IMAGE_FIELDS and (name in shared or not annotation)
            holder = image if on_image else annotation.setdefault("columns", {})
            if str(holder.get(name, "")) != dataset.columns[name][row]:
                holder[name] = dataset.columns[name][row]
    return added


def _unread(dataset: Dataset, row: int, origins: list[Document]) -> Fields:
    if not origins or dataset.records is None or dataset.records[row, 2] == UNKNOWN:
        return {}
    old = origins[dataset.records[row, 0]].annotations[dataset.records[row, 2]]
    fields = {name: value for name, value in old.items() if name not in ANNOTATION_FIELDS}
    if isinstance(attributes := old.get("attributes"), dict):
        own = {
            n: v for n, v in attributes.items() if n in CVAT_FIELDS or not isinstance(v, bool | str | list)
        }
        fields |= {"attributes": own} if own else {}
    return fields


def _annotations_of(document: Document, image: Fields) -> list[Fields]:
    return [document.annotations[place] for place in document.by_image.get(id_of(image), ())]


def _copy(source: Editor, target: Editor, image: Fields, annotations: list[Fields]) -> None:
    """Into another split's file, whose ids may differ."""
    moved = target.add("images", image, image.get("id"))
    for annotation in annotations:
        fields = annotation | {"image_id": moved["id"]}
        if name := text_of(source.category_of(annotation).get("name")):
            fields["category_id"] = target.category(name)["id"]
        target.add("annotations", fields, annotation.get("id"))
