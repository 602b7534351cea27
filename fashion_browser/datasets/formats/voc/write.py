"""Writes Pascal VOC, with copies of the photos. Of a source, only the files that changed are touched."""

from collections import defaultdict
from pathlib import Path

from lxml import etree

from fashion_browser.datasets.dataset import UNKNOWN, Dataset
from fashion_browser.datasets.formats.voc.read import COLUMNS, CORNERS, LISTS, first_pixel, label_files
from fashion_browser.datasets.reading.files import (
    Element,
    add,
    child,
    filled_lines,
    read_xml,
    remove,
    xml_text,
)
from fashion_browser.datasets.reading.source import files_in
from fashion_browser.datasets.tables import printable
from fashion_browser.datasets.values import format_number
from fashion_browser.datasets.writing.labels import attribute_texts, group_of
from fashion_browser.datasets.writing.output import Output, size_of
from fashion_browser.datasets.writing.revision import Revision

_SPLITS = {"query": "test", "gallery": "test"}


def write(revision: Revision, output: Output) -> None:
    dataset, source = revision.dataset, revision.source
    files, lists = label_files(source) if source else [], defaultdict(list)
    root = (dataset.options.photos or source.path) if source else None
    in_place = (
        root and not revision.changed.splits.any() and all(p.is_relative_to(root) for p in dataset.photos)
    )
    edited = {record[1] for record in revision.dropped}
    for done, ((_, record), rows) in enumerate(revision.photos.items(), 1):
        photo, file = dataset.paths[rows[0]], files[record] if record < len(files) else None
        if source and root and in_place:
            copy = output.copy_photo(photo, photo.relative_to(root))
            own = source.files[0].relative_to(source.path) / copy.name if len(source.files) == 1 else copy
            place = file.relative_to(source.path) if file else own.with_suffix(".xml")
        else:
            copy = output.copy_photo(photo, Path("JPEGImages", photo.name), own_stem=True)
            place = Path("Annotations", copy.name).with_suffix(".xml")
            lists[_SPLITS.get(dataset.splits[rows[0]], dataset.splits[rows[0]])].append(copy.stem)
        if record in edited or revision.changed.labels[rows].any() or not in_place:
            element = read_xml(file) if file else _blank(photo, copy)
            if copy.name != photo.name or not in_place:
                child(element, "filename").text = printable(copy.name)
            _edit(revision, element, rows)
            output.write_lines(place, [xml_text(element)])
        elif file:
            output.copy_file(file, place)
        output.progress(done, len(revision.photos))
    for split, stems in lists.items():
        if split:
            output.write_lines(LISTS / f"{split}.txt", stems)
    if source and in_place:
        _copy_the_rest(revision, source.path, files, output)


def _copy_the_rest(revision: Revision, folder: Path, files: list[Path], output: Output) -> None:
    """The lists of photos, and the files that couldn't be read."""
    for record, file in enumerate(files):
        if (0, record) not in revision.photos and (0, record) not in revision.dropped_photos:
            output.copy_file(file, file.relative_to(folder))
    gone = {path.stem for record, path in revision.dropped.items() if record[:2] in revision.dropped_photos}
    for file in files_in(folder / LISTS, ".txt"):
        lines = (line for _, line in filled_lines(file) if not {line.strip(), line.split()[0]} & gone)
        output.write_lines(LISTS / file.name, lines)


def _blank(photo: Path, copy: Path) -> Element:
    root = etree.Element("annotation")
    add(root, "folder", copy.parent.name)
    add(root, "filename", copy.name)
    size = add(root, "size")
    for tag, number in (size_of(photo) | {"depth": 3}).items():
        add(size, tag, number)
    add(root, "segmented", 0)
    return root


def _edit(revision: Revision, root: Element, rows: list[int]) -> None:
    dataset, changed, objects = revision.dataset, revision.changed, root.findall("object")
    file, photo, _ = revision.records[rows[0]].tolist()
    for place, element in enumerate(objects):
        if (file, photo, place) in revision.dropped:
            remove(element)
    for row in (row for row in rows if changed.labels[row]):
        new = revision.records[row, 2] == UNKNOWN
        element = add(root, "object") if new else objects[revision.records[row, 2]]
        if new or changed.categories[row]:
            child(element, "name").text = printable(revision.category(row))
        for tag, usual in COLUMNS.items() if new else ():
            add(element, tag, (dataset.columns[tag][row] if tag in dataset.columns else "") or usual)
        if changed.boxes[row]:
            _put_box(element, dataset, row, first_pixel(root))
        for group in (index for index, flags in enumerate(changed.groups) if flags[row]):
            _put_answer(child(element, "attributes"), dataset, row, group)
        remove(child(element, "model_labelled"))
        if dataset.model_labelled[row]:
            add(element, "model_labelled", 1)


def _put_box(element: Element, dataset: Dataset, row: int, first: int) -> None:
    if not (box := dataset.box(row)):
        remove(child(element, "bndbox"))
        return
    for tag, number in zip(CORNERS, (box.x1 + first, box.y1 + first, box.x2, box.y2), strict=True):
        child(child(element, "bndbox"), tag).text = format_number(number)


def _put_answer(attributes: Element, dataset: Dataset, row: int, group: int) -> None:
    for each in attributes.findall("attribute"):
        if (
            group_of(each.findtext("name") or "", each.findtext("value") or "")
            == dataset.schema.groups[group].name
        ):
            remove(each)
    for name, text in attribute_texts(dataset, row, group).items():
        attribute = add(attributes, "attribute")
        add(attribute, "name", name)
        add(attribute, "value", text)
