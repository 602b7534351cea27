"""Reads CVAT's XML."""

from pathlib import Path

from fashion_browser.datasets.dataset import UNKNOWN, Dataset
from fashion_browser.datasets.formats.cvat.document import (
    COLUMNS,
    OUTLINES,
    SHAPES,
    annotations_of,
    box_of,
    ellipse_of,
    mask_of,
    points_in,
    read_document,
)
from fashion_browser.datasets.options import ReadOptions
from fashion_browser.datasets.outline import Outline
from fashion_browser.datasets.reading.builder import DatasetBuilder, Row
from fashion_browser.datasets.reading.files import Element, attribute_value
from fashion_browser.datasets.reading.shapes import owner_of, parse_outline, put_points
from fashion_browser.datasets.reading.source import Source
from fashion_browser.datasets.values import (
    BOX_LEFT_OUT,
    LANDMARKS_LEFT_OUT,
    OUTLINE_LEFT_OUT,
    SKIPPED,
    Problem,
    RowError,
    parse_size,
    split_named,
)
from fashion_browser.translation import _


def read(source: Source, options: ReadOptions) -> Dataset:
    builder = DatasetBuilder(source.name, options)
    for index, file in enumerate(source.files):
        root = read_document(file)
        free_texts, images = _declare(builder, root), root.findall("image")
        splits = [split_named(image.get("subset", "")) or source.split_of(file) for image in images]
        finder = builder.finder(source.photo_root(file, options))
        paths = finder.locate([image.get("name", "") for image in images], splits)
        for record, (image, path, split) in enumerate(zip(images, paths, splits, strict=True)):
            if isinstance(path, RowError):
                builder.problems.append(Problem.of(file, image.sourceline, path, SKIPPED))
                continue
            if size := parse_size(image.get("width"), image.get("height")):
                builder.sizes[path] = size
            rows = [row for row, shapes in read_image(builder, image, path, file, free_texts)]
            for place, row in enumerate(rows or [Row(path)]):
                row.record, row.split = (index, record, place if rows else UNKNOWN), split
                builder.rows.append(row)
    return builder.build()


def read_image(
    builder: DatasetBuilder, image: Element, path: Path, file: Path, free_texts: set[str]
) -> list[tuple[Row, list[Element]]]:
    """Its annotations, each with its shapes."""
    annotations, loose = annotations_of(image)
    size = parse_size(image.get("width"), image.get("height"))
    builder.unread |= dict.fromkeys(s.tag for s in image if isinstance(s.tag, str) and s.tag not in SHAPES)
    rows = [
        Row(path, file=file, line=own[0].sourceline, category=own[0].get("label", "")) for own in annotations
    ]
    for row, shapes in zip(rows, annotations, strict=True):
        if shapes[0].tag == "box":
            row.box = builder.attempt(row, BOX_LEFT_OUT, box_of, shapes[0])
        if outlines := [shape for shape in shapes if shape.tag in OUTLINES]:
            row.outline = builder.attempt(row, OUTLINE_LEFT_OUT, _outline, outlines, size)
        texts = {each.get("name", ""): each.text for shape in shapes for each in shape.iterfind("attribute")}
        builder.put_attributes(
            row, {n: attribute_value(text) for n, text in texts.items() if n not in free_texts}
        )
        row.columns = {name: (texts[name] or "").strip() for name in texts if name in free_texts}
        row.columns |= {name: shapes[0].get(name) for name in COLUMNS if shapes[0].get(name, "0") != "0"}
        row.model_labelled = shapes[0].get("source") == "auto"
    if loose and not rows:
        rows, annotations = [Row(path, file=file, line=loose[0].sourceline)], [[]]
    for point in loose:
        try:
            annotations[owner_of(*_points(point)[0][1:3], rows)].append(point)
        except RowError as error:
            builder.problems.append(Problem.of(file, point.sourceline, error, LANDMARKS_LEFT_OUT))
    for row, shapes in zip(rows, annotations, strict=True):
        builder.attempt(row, LANDMARKS_LEFT_OUT, _read_points, row, shapes)
    return list(zip(rows, annotations, strict=True))


def _declare(builder: DatasetBuilder, root: Element) -> set[str]:
    """Gives the attributes that are free text or a number, and so no labels."""
    points = {each.get("label") for each in root.iterfind("image/points")}
    for label in root.iterfind("meta//labels/label"):
        name = label.findtext("name") or ""
        if label.find("parent") is None and label.findtext("type") != "points" and name not in points:
            builder.categories.setdefault(name, None)
    specified = root.iterfind("meta//labels/label/attributes/attribute")
    return {each.findtext("name") for each in specified if each.findtext("input_type") in ("text", "number")}


def _outline(shapes: list[Element], size: tuple[float, float] | None) -> Outline | None:
    if len(shapes) == 1 and shapes[0].tag == "mask":
        return mask_of(shapes[0], size)
    polygons: list[object] = []
    for shape in shapes:
        if shape.tag == "mask":
            polygons += mask_of(shape, size).polygons
        else:
            polygons.append(points_in(shape) if shape.tag == "polygon" else ellipse_of(shape))
    return parse_outline(polygons)


def _points(shape: Element) -> list[tuple[str, float, float, int]]:
    """Each with its name and COCO's visibility. Several under one label are numbered."""
    numbers, label = points_in(shape), shape.get("label", "")
    if len(numbers) % 2 or not numbers:
        raise RowError(_("A point needs an x and a y"))
    shown = 0 if shape.get("outside") == "1" else 1 if shape.get("occluded") == "1" else 2
    names = [label] if len(numbers) == 2 else [f"{label} {at + 1}" for at in range(len(numbers) // 2)]
    return [(name, x, y, shown) for name, x, y in zip(names, numbers[::2], numbers[1::2], strict=True)]


def _read_points(row: Row, shapes: list[Element]) -> None:
    if points := [point for shape in shapes for each in shape.iter("points") for point in _points(each)]:
        put_points(
            row, tuple(point[0] for point in points), [number for point in points for number in point[1:]]
        )
