"""Pascal VOC: an XML file for each photo, in Annotations or beside the photo."""

import re
from collections import defaultdict
from pathlib import Path

from lxml import etree

from fashion_browser.datasets.dataset import SPLITS, UNKNOWN, Dataset
from fashion_browser.datasets.formats.format import Format
from fashion_browser.datasets.options import ReadOptions
from fashion_browser.datasets.reading.builder import DatasetBuilder, Row
from fashion_browser.datasets.reading.files import (
    Element,
    add,
    attribute_value,
    child,
    filled_lines,
    read_xml,
    remove,
    start_of,
    xml_text,
)
from fashion_browser.datasets.reading.photos import plain_name
from fashion_browser.datasets.reading.source import Source, files_in, label_folders
from fashion_browser.datasets.tables import printable
from fashion_browser.datasets.values import (
    BOX_LEFT_OUT,
    FILE_SKIPPED,
    Problem,
    RowError,
    format_number,
    parse_box,
    parse_size,
    split_in_path,
)
from fashion_browser.datasets.writing import Output, Revision, attribute_texts, group_of, size_of
from fashion_browser.translation import N_, _

CORNERS = ("xmin", "ymin", "xmax", "ymax")
# An object's fields that are kept as columns, with the value that says nothing.
COLUMNS = {"pose": "Unspecified", "truncated": "0", "difficult": "0", "occluded": "0"}
LISTS = Path("ImageSets", "Main")
_READ = ("name", "bndbox", "attributes", "model_labelled", *COLUMNS)


def label_files(source: Source) -> list[Path]:
    return [file for folder in source.files for file in files_in(folder, ".xml")]


def first_pixel(root: Element) -> int:
    """The challenge's own files count pixels from 1, and those of labelling tools from 0."""
    origin = f"{root.findtext('source/database')} {root.findtext('source/annotation')}"
    return int("VOC" in origin)


def read(source: Source, options: ReadOptions) -> Dataset:
    builder, files = DatasetBuilder(source.name, options), label_files(source)
    root, listed = options.photos or source.path, _listed_splits(source.path)
    places = [file.relative_to(source.path) for file in files]
    splits = [listed.get(place.stem) or split_in_path(place) for place in places]
    labels = [_read_file(builder, file) for file in files]
    finder, stated = builder.finder(root), [own[0] if own else "" for own in labels]
    by_name = finder.locate_beside(places, stated, splits)
    by_stem = finder.locate_beside(places, [place.stem for place in places], splits)
    for record, (file, own, named, namesake) in enumerate(zip(files, labels, by_name, by_stem, strict=True)):
        found = {path for path in (named, namesake) if isinstance(path, Path)}
        if own and len(found) != 1:
            cause = _(
                "These labels could belong to “{named}”, which they name, or to the photo of their own name"
            )
            problem = cause.format(named=own[0]) if found else named if own[0] else namesake
            builder.problems.append(Problem.of(file, 1, problem, FILE_SKIPPED))
        elif own:
            path = found.pop()
            builder.sizes |= {path: own[1]} if own[1] else {}
            for row in own[2] or [Row(path, (0, 0, UNKNOWN), file)]:
                row.path, row.record, row.split = path, (0, record, row.record[2]), splits[record]
                builder.rows.append(row)
    claimed = {path for path in (*by_name, *by_stem) if isinstance(path, Path)}
    for record, path in enumerate(
        finder.others(claimed), len(files)
    ):  # Tools write no file for an empty photo.
        split = listed.get(path.stem) or split_in_path(path.relative_to(root))
        builder.rows.append(Row(path, (0, record, UNKNOWN), split=split))
    return builder.build()


def _read_file(
    builder: DatasetBuilder, file: Path
) -> tuple[str, tuple[float, float] | None, list[Row]] | None:
    """The photo's name, its size and its annotations."""
    try:
        root = read_xml(file)
    except RowError as error:
        builder.problems.append(Problem.of(file, None, error, FILE_SKIPPED))
        return None
    if root.tag != "annotation":
        return None
    rows, first = [], first_pixel(root)
    for place, element in enumerate(root.iterfind("object")):
        fields = {child.tag: child for child in element if isinstance(child.tag, str)}
        texts = {tag: (child.text or "").strip() for tag, child in fields.items()}
        row = Row(file, (0, 0, place), file, element.sourceline, category=texts.get("name", ""))
        if "bndbox" in fields:
            numbers = {child.tag: child.text for child in fields["bndbox"]}
            given = [numbers[corner] for corner in CORNERS if corner in numbers]
            box = builder.attempt(row, BOX_LEFT_OUT, parse_box, given)
            row.box = box._replace(x1=box.x1 - first, y1=box.y1 - first) if box and first else box
        if "attributes" in fields:
            pairs = ((each.findtext("name"), each.findtext("value")) for each in fields["attributes"])
            builder.put_attributes(row, {name: attribute_value(value) for name, value in pairs if name})
        row.model_labelled = texts.get("model_labelled") == "1"
        row.columns = {
            tag: texts[tag] for tag, usual in COLUMNS.items() if texts.get(tag, usual) not in (usual, "")
        }
        builder.unread |= dict.fromkeys(tag for tag in fields if tag not in _READ)
        rows.append(row)
    name = plain_name(root.findtext("filename") or "").rpartition("/")[2]
    return name, parse_size(root.findtext("size/width"), root.findtext("size/height")), rows


def _listed_splits(folder: Path) -> dict[str, str]:
    """By a photo's stem. trainval is the training split where nothing parts it."""
    lists = (("trainval", "train"), *((split, split) for split in SPLITS))
    return {
        line.strip(): split
        for name, split in lists
        for _n, line in filled_lines(folder / LISTS / f"{name}.txt")
    }


_SPLITS = {"query": "test", "gallery": "test"}


def write(revision: Revision, output: Output) -> None:
    dataset, source = revision.dataset, revision.source
    files, lists = label_files(source) if source else [], defaultdict(list)
    root = (dataset.options.photos or source.path) if source else None
    in_place = (
        root and not revision.changed.splits.any() and all(p.is_relative_to(root) for p in dataset.photos)
    )
    edited = {record[1] for record in revision.dropped}
    for done, ((_file, record), rows) in enumerate(revision.photos.items(), 1):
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


def _find(folder: Path) -> Source | None:
    root, folders = label_folders(
        folder, ".xml", lambda file: re.search(rb"<annotation[\s>]", start_of(file))
    )
    return Source("voc", root, folders) if folders else None


FORMAT = Format(
    "voc",
    N_("Pascal VOC"),
    read,
    write,
    (".xml",),
    find=_find,
    holds=frozenset({"attributes", "group names"}),
)
