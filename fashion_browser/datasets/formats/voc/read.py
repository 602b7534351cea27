"""Reads Pascal VOC. Attributes are as CVAT writes them."""

from pathlib import Path

from fashion_browser.datasets.dataset import SPLITS, UNKNOWN, Dataset
from fashion_browser.datasets.options import ReadOptions
from fashion_browser.datasets.reading.builder import DatasetBuilder, Row
from fashion_browser.datasets.reading.files import Element, attribute_value, filled_lines, read_xml
from fashion_browser.datasets.reading.photos import plain_name
from fashion_browser.datasets.reading.source import Source, files_in
from fashion_browser.datasets.values import (
    BOX_LEFT_OUT,
    FILE_SKIPPED,
    Problem,
    RowError,
    parse_box,
    parse_size,
    split_in_path,
)
from fashion_browser.translation import _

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
