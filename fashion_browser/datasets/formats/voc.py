"""Pascal VOC: an XML file for each photo, in Annotations or beside the photo. Attributes are as CVAT's."""

import json
import math
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from lxml import etree

from fashion_browser.datasets import values
from fashion_browser.datasets.builder import DatasetBuilder, Row
from fashion_browser.datasets.dataset import UNKNOWN, Dataset
from fashion_browser.datasets.formats import xml
from fashion_browser.datasets.formats.xml import Element
from fashion_browser.datasets.outline import Outline, parse_outline, turned_box
from fashion_browser.datasets.photo_finder import is_photo_name, plain_name
from fashion_browser.datasets.source import Source, files_in, filled_lines, find_per_photo, start_of
from fashion_browser.datasets.values import Outcome, RowError
from fashion_browser.datasets.writing import Output, Revision, size_of, standard_split
from fashion_browser.garments import Box
from fashion_browser.tables import printable
from fashion_browser.translation import _

_CORNERS = ("xmin", "ymin", "xmax", "ymax")
# An object's fields that are kept as columns, each with the value that says nothing.
_COLUMNS = {"pose": "Unspecified", "truncated": "0", "difficult": "0", "occluded": "0"}
_KNOWN_FIELDS = {"name", "bndbox", "robndbox", "polygon", "deleted", "attributes", "model_labelled"}
_KNOWN_FIELDS |= _COLUMNS.keys()
_LISTS = Path("ImageSets", "Main")
_LABEL_MAP = Path("labelmap.txt")
# Other readers refuse an <object> without a box, and pass over this element.
_BOXLESS = "tag"


def find(folder: Path) -> Source | None:
    return find_per_photo("voc", ".xml", lambda file: re.search(rb"<annotation[\s>]", start_of(file)), folder)


def _annotations(root: Element) -> list[Element]:
    return [element for element in root if element.tag in ("object", _BOXLESS)]


def _first_pixel(root: Element) -> int:
    """Returns 1 for the challenge's files, which count pixels from there. Labelling tools count from 0."""
    return int("VOC" in f"{root.findtext('source/database')} {root.findtext('source/annotation')}")


# Reading


def read(source: Source, builder: DatasetBuilder) -> Dataset:
    files = source.files_in_folders(".xml")
    root, listed = builder.options.photos or source.path, _listed_splits(source.path)

    def split_of(relative: Path) -> str:
        nested = Path(*relative.parts[1:]).with_suffix("").as_posix() if relative.parent.name else ""
        return listed.get(nested) or listed.get(relative.stem) or values.split_in_path(relative)

    places = [file.relative_to(source.path) for file in files]
    splits = list(map(split_of, places))
    contents = [_read_file(builder, file, record) for record, file in enumerate(files)]
    names = [name for name, _rows in contents]
    photos, unlabelled = builder.finder(root).pair_label_files(places, names, splits)
    for file, (_name, rows), photo, split in zip(files, contents, photos, splits, strict=True):
        if isinstance(photo, Path):
            for row in rows:
                row.path, row.split = photo, split
            builder.rows += rows
        elif rows:
            builder.report_at(file, 1, photo, Outcome.NO_FILE)
    for record, photo in enumerate(unlabelled, len(files)):
        builder.rows.append(Row(photo, (0, record, UNKNOWN), split=split_of(photo.relative_to(root))))
    if all(row.record[2] == UNKNOWN for _name, rows in contents for row in rows):
        builder.rows = list(_with_listed_classes(builder.rows, source.path))
    return builder.build()


def _read_file(builder: DatasetBuilder, file: Path, record: int) -> tuple[str, list[Row]]:
    """Returns the photo's name, and rows that still lack its path. A file that isn't VOC has none."""
    try:
        root = xml.read(file)
    except RowError as error:
        builder.report_at(file, None, error, Outcome.NO_FILE)
        return "", []
    if root.tag != "annotation":
        return "", []
    size = values.parse_size(root.findtext("size/width"), root.findtext("size/height"))
    photo, first = Row(file, (0, record, UNKNOWN), file, size=size), _first_pixel(root)
    rows = []
    for place, element in enumerate(_annotations(root)):
        fields = {field.tag: field for field in element if isinstance(field.tag, str)}
        texts = {tag: (field.text or "").strip() for tag, field in fields.items()}
        if texts.get("deleted") == "1":  # MIT's LabelMe keeps what was deleted.
            continue
        row = photo.annotation(element.sourceline, place)
        row.category = texts.get("name", "")
        row.box = builder.attempt(row, Outcome.NO_BOX, _read_box, fields, first)
        row.outline = builder.attempt(row, Outcome.NO_OUTLINE, _read_outline, element)
        pairs = ((pair.findtext("name"), pair.findtext("value")) for pair in fields.get("attributes", ()))
        builder.put_attributes(row, {name: xml.attribute_value(value) for name, value in pairs if name})
        row.model_labelled = texts.get("model_labelled") == "1"
        row.columns = {tag: texts[tag] for tag in _COLUMNS if texts.get(tag, "") not in (_COLUMNS[tag], "")}
        builder.unread |= dict.fromkeys(tag for tag in fields if tag not in _KNOWN_FIELDS)
        rows.append(row)
    return plain_name(root.findtext("filename") or "").rpartition("/")[2], rows or [photo]


def _read_box(fields: dict[str, Element], first: int) -> Box | None:
    """Returns an object's box. Of roLabelImg's turned one, that is the upright box round it."""
    if "bndbox" in fields:
        numbers = {corner.tag: corner.text for corner in fields["bndbox"]}
        box = values.parse_box([numbers[corner] for corner in _CORNERS if corner in numbers])
        return box and box._replace(x1=box.x1 - first, y1=box.y1 - first)
    if "robndbox" not in fields:
        return None
    texts = map(fields["robndbox"].findtext, ("cx", "cy", "w", "h", "angle"))
    x, y, width, height, angle = map(values.parse_number, texts)
    return turned_box(Box(x - width / 2, y - height / 2, x + width / 2, y + height / 2), math.degrees(angle))


def _read_outline(element: Element) -> Outline | None:
    """Returns an object's polygons. Roboflow numbers their x and y, and MIT's LabelMe wraps each pair."""
    polygons = [
        [values.parse_number(axis.text) for axis in polygon.iter() if re.fullmatch(r"[xy]\d*", str(axis.tag))]
        for polygon in element.iterfind("polygon")
    ]
    return parse_outline(polygons)


def _listed_splits(folder: Path) -> dict[str, str]:
    """Returns the split of each name in ImageSets. trainval is train, unless other lists part it."""
    splits: dict[str, str] = {}
    for file in sorted(files_in(folder / _LISTS, ".txt"), key=lambda file: file.stem.lower() != "trainval"):
        if split := "train" if file.stem.lower() == "trainval" else values.split_named(file.stem):
            splits |= {_stem(line): split for _number, line in filled_lines(file)}
    return splits


def _stem(line: str) -> str:
    name = plain_name(line)
    return name.rpartition(".")[0] if is_photo_name(name) else name


def _class_line(line: str) -> tuple[str, bool]:
    """Returns the photo in a line of a list such as dress_train.txt, and whether it shows that class."""
    found = re.fullmatch(r"(.*?)\s+(-?[01])\s*", line)
    return (_stem(found[1]), found[2] == "1") if found else (_stem(line), False)


def _with_listed_classes(rows: list[Row], folder: Path) -> Iterator[Row]:
    """Yields a row for each class that ImageSets gives a photo, which is how CVAT exports tags."""
    classes: dict[str, dict[str, None]] = defaultdict(dict)
    for file in files_in(folder / _LISTS, ".txt"):
        for stem, shown in (_class_line(line) for _number, line in filled_lines(file)):
            if shown and "_" in file.stem:
                classes[stem.rpartition("/")[2]][file.stem.rpartition("_")[0]] = None
    for row in rows:
        for name in classes.get(row.path.stem) or [""]:
            yield replace(row, category=name)


# Writing


def write(revision: Revision, output: Output) -> None:
    """Writes the labels, with copies of the photos. Of a source, only the files that changed are touched."""
    dataset, source = revision.dataset, revision.source
    files = source.files_in_folders(".xml") if source else []
    rows_by_list: dict[str, dict[str, list[int]]] = defaultdict(dict)
    root = (dataset.options.photos or source.path) if source else None
    inside = root and all(photo.is_relative_to(root) for photo in dataset.photos)
    in_place = inside and not revision.changed.splits.any()
    edited = {record[1] for record in revision.dropped}
    for done, ((_file, record), rows) in enumerate(revision.photos.items(), 1):
        photo, file = dataset.paths[rows[0]], files[record] if record < len(files) else None
        if source and root and in_place:
            copy = output.copy_photo(photo, photo.relative_to(root))
            default = source.files[0].relative_to(source.path) / copy.name if len(source.files) == 1 else copy
            place = file.relative_to(source.path) if file else default.with_suffix(".xml")
        else:
            copy = output.copy_for_training(photo, Path("JPEGImages"))
            place, split = Path("Annotations", copy.name).with_suffix(".xml"), dataset.splits[rows[0]]
            rows_by_list[standard_split(split, "default")][copy.stem] = rows
        if record in edited or revision.changed.labels[rows].any() or not in_place:
            element = xml.read(file) if file else _blank_file(photo, copy)
            if copy.name != photo.name or not in_place:
                xml.child(element, "filename").text = printable(copy.name)
            _edit_file(revision, element, rows)
            output.write_lines(place, [xml.to_text(element)])
        elif file:
            output.copy_file(file, place)
        output.progress(done, len(revision.photos))
    if source and in_place:
        _copy_the_rest(revision, source.path, files, output)
    else:
        _write_lists(revision, rows_by_list, output)
    if not in_place or (source and (source.path / _LABEL_MAP).is_file()):
        _write_label_map(revision, output)


def _write_lists(revision: Revision, rows_by_list: dict[str, dict[str, list[int]]], output: Output) -> None:
    """Writes ImageSets: each split's photos, and a list for each class that has annotations with no box."""
    dataset = revision.dataset
    boxless = {row: dataset.category(row) for row in range(len(dataset)) if not dataset.box(row)}
    names = [name for name in dict.fromkeys(boxless.values()) if re.fullmatch(r"\w[\w ',&+-]{0,60}", name)]
    for split, photos in rows_by_list.items():
        output.write_lines(_LISTS / f"{split}.txt", photos)
        for name in names:
            lines = (f"{stem} {1 if name in map(boxless.get, rows) else -1}" for stem, rows in photos.items())
            output.write_lines(_LISTS / f"{name}_{split}.txt", lines)
    if not dataset.is_bare[list(boxless)].all():
        note = _("Annotations with no box are no objects in VOC; other tools find their classes in {folder}.")
        output.notes.append(note.format(folder=_LISTS.as_posix()))


def _write_label_map(revision: Revision, output: Output) -> None:
    """Writes the list of classes, without which CVAT and Datumaro know only the challenge's twenty."""
    used = map(revision.category, (~revision.dataset.is_bare).nonzero()[0].tolist())
    names = [*filter(None, map(printable, dict.fromkeys((*revision.dataset.schema.categories, *used))))]
    before = filled_lines(revision.source.path / _LABEL_MAP) if revision.source else ()
    lines = {line.partition(":")[0]: line for _number, line in before}
    plain = [name for name in names if not re.search("^#|:", name)]
    output.write_lines(_LABEL_MAP, ({name: f"{name}:::" for name in plain} | lines).values())
    if plain != names:  # They read this file first, and it takes any name.
        output.write_lines(Path("dataset_meta.json"), [json.dumps({"labels": names})])


def _copy_the_rest(revision: Revision, folder: Path, files: list[Path], output: Output) -> None:
    """Copies the files that couldn't be read, and the lists, less the photos that they no longer fit."""
    dataset = revision.dataset
    for record, file in enumerate(files):
        if (0, record) not in revision.photos and (0, record) not in revision.dropped_photos:
            output.copy_file(file, file.relative_to(folder))
    gone = {path.stem for record, path in revision.dropped.items() if record[:2] in revision.dropped_photos}
    classes = {(path.stem, dataset.category(row)) for row, path in enumerate(dataset.paths)}
    for file in files_in(folder / _LISTS, ".txt"):
        lines = []
        for _number, line in filled_lines(file):
            name, shown = _class_line(line)
            stem = name.rpartition("/")[2]
            if shown and "_" in file.stem and (stem, file.stem.rpartition("_")[0]) not in classes:
                line = f"{name} -1"
            if not gone & {stem, _stem(line)}:
                lines.append(line)
        output.write_lines(_LISTS / file.name, lines)


def _blank_file(photo: Path, copy: Path) -> Element:
    root = etree.Element("annotation")
    xml.add(root, "folder", copy.parent.name)
    xml.add(root, "filename", copy.name)
    xml.add_record(root, "size", **size_of(photo), depth=3)
    xml.add(root, "segmented", 0)
    return root


def _edit_file(revision: Revision, root: Element, rows: list[int]) -> None:
    dataset, changed, elements = revision.dataset, revision.changed, _annotations(root)
    xml.remove(*(elements[place] for place in revision.dropped_places(rows[0], len(elements))))
    for row in (row for row in rows if changed.labels[row]):
        new = revision.records[row, 2] == UNKNOWN
        element = xml.add(root, _BOXLESS) if new else elements[revision.records[row, 2]]
        if new or changed.categories[row]:
            xml.child(element, "name").text = printable(revision.category(row))
        for tag, usual in _COLUMNS.items() if new else ():
            xml.add(element, tag, (dataset.columns[tag][row] if tag in dataset.columns else "") or usual)
        if changed.boxes[row] or changed.outlines[row]:
            _put_box(element, dataset.box(row), _first_pixel(root))
        if changed.outlines[row]:
            xml.remove(*element.findall("polygon"))
        for group in changed.groups_of(row):
            _put_answer(xml.child(element, "attributes"), dataset, row, group)
        xml.remove(*element.findall("model_labelled"))
        if dataset.model_labelled[row]:
            xml.add(element, "model_labelled", 1)


def _put_box(element: Element, box: Box | None, first: int) -> None:
    """Writes whole pixels, since VOC's readers call int()."""
    element.tag = "object" if box else _BOXLESS
    xml.remove(*element.findall("robndbox"))
    if not box:
        xml.remove(*element.findall("bndbox"))
        return
    x1, y1, x2, y2 = map(round, box)
    for tag, number in zip(_CORNERS, (x1 + first, y1 + first, max(x2, x1 + 1), max(y2, y1 + 1)), strict=True):
        xml.child(xml.child(element, "bndbox"), tag).text = str(number)


def _put_answer(attributes: Element, dataset: Dataset, row: int, group: int) -> None:
    for attribute in attributes.findall("attribute"):
        name, text = attribute.findtext("name") or "", attribute.findtext("value") or ""
        if xml.group_of(name, text) == dataset.schema.groups[group].name:
            xml.remove(attribute)
    for name, text in xml.attribute_texts(dataset, row, group).items():
        xml.add_record(attributes, "attribute", name=name, value=text)
