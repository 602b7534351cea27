"""CVAT's XML, version 1.1: read for images or video, and written for images."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from copy import deepcopy
from pathlib import Path

import numpy as np
from lxml import etree

from fashion_browser.datasets import values, writing
from fashion_browser.datasets.builder import DatasetBuilder, Row, landmark_slots, owner_of
from fashion_browser.datasets.dataset import UNKNOWN, Dataset
from fashion_browser.datasets.formats import xml
from fashion_browser.datasets.formats.xml import Element
from fashion_browser.datasets.outline import (
    MOST_MASK_PIXELS,
    Outline,
    OutlineError,
    parse_outline,
    turned_box,
)
from fashion_browser.datasets.source import Source, start_of
from fashion_browser.datasets.values import Outcome, RowError, Size, parse_number
from fashion_browser.datasets.writing import Output, Revision
from fashion_browser.errors import DatasetError
from fashion_browser.garments import LANDMARKS, Box, Visibility, label_key
from fashion_browser.tables import printable
from fashion_browser.translation import _

_CORNERS = ("xtl", "ytl", "xbr", "ybr")
_OUTLINES = ("polygon", "mask", "ellipse")
_COLUMNS = ("occluded", "z_order")  # A shape's fields that are kept as columns, unless they are 0.
_SHAPES = ("box", *_OUTLINES, "skeleton", "tag", "points")  # In the order in which they lead a group.


# Reading


def _read_document(path: Path) -> Element:
    """Returns a file's root, in which a video's tracks have become the shapes of its frames."""
    try:
        root = xml.read(path)
    except RowError as error:
        raise DatasetError(_("{path}: {cause}; export it again.", path=path, cause=error)) from error
    if root.tag != "annotations":
        cause = _("{path} is neither CVAT's XML nor Pascal VOC; export the labels in one of those formats.")
        raise DatasetError(cause.format(path=path))
    frames = {image.get("id"): image for image in root.iterfind("image")}
    size = {side.tag: side.text for side in root.iterfind("meta//original_size/*")}
    for track in root.findall("track"):
        shown = (shape for shape in track if shape.get("outside") != "1")
        for shape in [shape for shape in shown if shape.get("frame", "").isdecimal()]:
            if (frame := shape.attrib.pop("frame")) not in frames:
                frames[frame] = xml.add(root, "image", id=frame, name=f"frame_{int(frame):06}", **size)
            shape.attrib.update({name: track.get(name) for name in ("label", "source") if track.get(name)})
            frames[frame].append(shape)
        xml.remove(track)
    return root


def _group_shapes(image: Element) -> tuple[list[list[Element]], list[Element]]:
    """Returns each annotation's shapes, and the landmarks that are grouped with none.

    Grouped shapes of one label are one annotation, which its group's points join.
    """
    groups: dict[object, list[Element]] = {}
    loose, shapes = [], [shape for shape in image if shape.tag in _SHAPES and shape.get("outside") != "1"]
    first = {shape.get("group_id"): shape for shape in reversed(shapes) if shape.tag != "points"}
    for place, shape in enumerate(shapes):
        group = shape.get("group_id") if shape.get("group_id", "0") != "0" else None
        if shape.tag == "points" and group and group in first:
            groups.setdefault((group, first[group].get("label")), []).append(shape)
        elif shape.tag == "points" and landmark_slots((shape.get("label", ""),)) != (None,):
            loose.append(shape)
        else:
            members = groups.get((group, shape.get("label")), [])
            apart = not group or (shape.tag == "box" and any(member.tag == "box" for member in members))
            groups.setdefault(place if apart else (group, shape.get("label")), []).append(shape)
    for members in groups.values():
        members.sort(key=lambda shape: _SHAPES.index(shape.tag))
    return list(groups.values()), loose


def _coordinates(shape: Element) -> list[float]:
    pairs = filter(str.strip, shape.get("points", "").split(";"))
    return [parse_number(text) for pair in pairs for text in pair.split(",")]


def _read_box(shape: Element) -> Box | None:
    """Returns a box or, for a turned one, the upright box round it."""
    box = values.parse_box([shape.get(corner) for corner in _CORNERS if corner in shape.attrib])
    return turned_box(box, degrees) if box and (degrees := parse_number(shape.get("rotation", 0))) else box


def _read_ellipse(shape: Element) -> Outline:
    x, y, across, down = (parse_number(shape.get(name)) for name in ("cx", "cy", "rx", "ry"))
    return Outline.of_ellipse(x, y, across, down, parse_number(shape.get("rotation", 0)))


def _read_mask(shape: Element, size: Size | None) -> Outline:
    """Returns a mask, whose runs go along the rows of its box and start with the background."""
    x, y, width, height = (int(parse_number(shape.get(name))) for name in ("left", "top", "width", "height"))
    runs = np.array([int(parse_number(text)) for text in shape.get("rle", "").split(",")])
    whole = (round(size[0]), round(size[1])) if size else (x + width, y + height)
    largest = max(whole[0] * whole[1], width * height)
    if runs.sum() != width * height or min(x, y, width, height, runs.min()) < 0 or largest > MOST_MASK_PIXELS:
        raise OutlineError
    mask = np.repeat(np.arange(len(runs), dtype=np.uint8) % 2, runs).reshape(height, width)
    return Outline.of_mask(mask, x, y, whole)


def read(source: Source, builder: DatasetBuilder) -> Dataset:
    for index, file in enumerate(source.files):
        root = _read_document(file)
        free_texts, images = _read_label_list(builder, root), root.findall("image")
        splits = [values.split_named(image.get("subset", "")) or source.split_of(file) for image in images]
        paths = builder.finder_for(source, file).locate([image.get("name", "") for image in images], splits)
        for record, (image, path, split) in enumerate(zip(images, paths, splits, strict=True)):
            if isinstance(path, RowError):
                builder.report_at(file, image.sourceline, path, Outcome.NO_ROW)
                continue
            photo = Row(path, (index, record, UNKNOWN), file, split=split)
            builder.rows += [row for row, shapes in _read_image(builder, image, photo, free_texts)] or [photo]
    return builder.build()


def _read_image(
    builder: DatasetBuilder, image: Element, photo: Row, free_texts: set[str]
) -> list[tuple[Row, list[Element]]]:
    """Returns an image's annotations, each with its shapes."""
    annotations, loose = _group_shapes(image)
    photo.size = values.parse_size(image.get("width"), image.get("height"))
    builder.unread |= {shape.tag: None for shape in image.iterchildren("*") if shape.tag not in _SHAPES}
    rows = [photo.annotation(shapes[0].sourceline, place) for place, shapes in enumerate(annotations)]
    for row, shapes in zip(rows, annotations, strict=True):
        row.category = shapes[0].get("label", "")
        if shapes[0].tag == "box":
            row.box = builder.attempt(row, Outcome.NO_BOX, _read_box, shapes[0])
        if outlines := [shape for shape in shapes if shape.tag in _OUTLINES]:
            row.outline = builder.attempt(row, Outcome.NO_OUTLINE, _read_outline, outlines, row.size)
        texts = {attribute.get("name", ""): attribute.text for attribute in _attributes(shapes)}
        labels = {name: xml.attribute_value(text) for name, text in texts.items() if name not in free_texts}
        builder.put_attributes(row, labels)
        row.columns = {name: (texts[name] or "").strip() for name in texts if name in free_texts}
        row.columns |= {name: shapes[0].get(name) for name in _COLUMNS if shapes[0].get(name, "0") != "0"}
        row.model_labelled = shapes[0].get("source") == "auto"
    if loose and not rows:
        rows, annotations = [photo.annotation(loose[0].sourceline, 0)], [[]]
    for point in loose:
        with builder.reporting(photo.file or photo.path, point.sourceline, Outcome.NO_LANDMARKS):
            annotations[owner_of(*_named_points(point)[0][1:3], rows)].append(point)
    for row, shapes in zip(rows, annotations, strict=True):
        builder.attempt(row, Outcome.NO_LANDMARKS, _read_points, row, shapes)
    return list(zip(rows, annotations, strict=True))


def _attributes(shapes: Iterable[Element]) -> list[Element]:
    return [attribute for shape in shapes for attribute in shape.iterfind("attribute")]


def _read_label_list(builder: DatasetBuilder, root: Element) -> set[str]:
    """Declares the categories, and returns the attributes that are free text or numbers, not labels."""
    points = {shape.get("label") for shape in root.iterfind("image/points")}
    for label in root.iterfind("meta//labels/label"):
        name = label.findtext("name") or ""
        if label.find("parent") is None and label.findtext("type") != "points" and name not in points:
            builder.categories.setdefault(name, None)
    specs = root.iterfind("meta//labels/label/attributes/attribute")
    return {spec.findtext("name") for spec in specs if spec.findtext("input_type") in ("text", "number")}


def _read_outline(shapes: list[Element], size: Size | None) -> Outline | None:
    if len(shapes) == 1 and shapes[0].tag == "mask":
        return _read_mask(shapes[0], size)
    polygons: list[object] = []
    for shape in shapes:
        if shape.tag == "polygon":
            polygons.append(_coordinates(shape))
        else:
            polygons += (_read_mask(shape, size) if shape.tag == "mask" else _read_ellipse(shape)).polygons
    return parse_outline(polygons)


def _named_points(shape: Element) -> list[tuple[str, float, float, int]]:
    """Returns each point's name, x, y and visibility. Several under one label are numbered."""
    numbers, label = _coordinates(shape), shape.get("label", "")
    if len(numbers) % 2 or not numbers:
        raise RowError(_("A point needs an x and a y"))
    shown = 0 if shape.get("outside") == "1" else 1 if shape.get("occluded") == "1" else 2
    names = [label] if len(numbers) == 2 else [f"{label} {index + 1}" for index in range(len(numbers) // 2)]
    return [(name, x, y, shown) for name, x, y in zip(names, numbers[::2], numbers[1::2], strict=True)]


def _read_points(row: Row, shapes: list[Element]) -> None:
    points = [point for shape in shapes for part in shape.iter("points") for point in _named_points(part)]
    if points:
        row.put_points(tuple(point[0] for point in points), [n for point in points for n in point[1:]])


# Writing


def _new_document(dataset: Dataset, output: Output) -> Element:
    """Starts a document. Its photos are numbered in CVAT's order, which counts where no name matches."""
    root = etree.Element("annotations")
    xml.add(root, "version", "1.1")
    meta, size = xml.add(root, "meta"), len(dataset.photos)
    xml.add_record(meta, "task", name=dataset.name, size=size, mode="annotation", labels=None)
    output.use_relative_names(dataset.photos)
    names = list(map(output.photo_name, dataset.photos))
    frames = {name: frame for frame, name in enumerate(sorted(names))}
    for photo, name in zip(dataset.photos, names, strict=True):
        xml.add(root, "image", id=frames[name], name=name, **writing.size_of(photo))
    return root


def _declare_labels(root: Element, dataset: Dataset) -> None:
    """Completes the list of labels and attributes, without which CVAT can't import the shapes."""
    if (labels := root.find("meta//labels")) is None:
        return
    types = dict.fromkeys(map(printable, dataset.schema.categories), "any")
    texts: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)
    spelled = {label_key(label.findtext("name") or ""): label for label in labels.iterfind("label")}
    for shape in root.iterfind("image/*[@label]"):
        types.setdefault(shape.get("label"), "points" if shape.tag == "points" else "any")
        for attribute in shape.iterfind("attribute"):
            texts[shape.get("label"), attribute.get("name", "")][(attribute.text or "").strip()] = None
    for name, shape_type in types.items():
        if (key := label_key(name)) not in spelled:
            spelled[key] = xml.add_record(labels, "label", name=name, type=shape_type, attributes=None)
    for (label, name), used in texts.items():
        _declare_attribute(xml.child(spelled[label_key(label)], "attributes"), name, list(used))


def _declare_subsets(root: Element) -> None:
    """Describes a project with a task for each subset, without which Datumaro drops the subsets' images."""
    images, meta = root.findall("image"), root.find("meta")
    if meta is None or not any(image.get("subset") for image in images):
        return
    if (project := meta.find("project")) is None:
        earlier, project = meta.xpath("task | job"), xml.add(meta, "project")
        for element in earlier:
            project.extend(element.xpath("name | labels"))
            xml.remove(element)
    for image in images:
        image.set("subset", image.get("subset") or "default")
    sizes = Counter(image.get("subset") for image in images)
    declared = [subset.text for subset in project.iterfind("tasks/task/subset")]
    for name in (name for name in sizes if name not in declared):
        declared.append(name)
        tasks, size = xml.child(project, "tasks"), sizes[name]
        xml.add_record(tasks, "task", id=len(declared), name=name, size=size, mode="annotation", subset=name)
        xml.child(project, "subsets").text = "\n".join(dict.fromkeys(filter(None, declared)))


def _declare_attribute(attributes: Element, name: str, used: list[str]) -> None:
    attribute = next((spec for spec in attributes if spec.findtext("name") == name), None)
    if attribute is None:
        checkbox = any(isinstance(xml.attribute_value(text), bool) for text in used)
        input_type, default = ("checkbox", "false") if checkbox else ("select", "__undefined__")
        fields = {"name": name, "mutable": "False", "input_type": input_type}
        attribute = xml.add_record(attributes, "attribute", **fields, default_value=default, values=default)
    if attribute.findtext("input_type") in ("select", "radio"):
        listed = xml.child(attribute, "values")
        listed.text = "\n".join(dict.fromkeys([*(listed.text or "").split("\n"), *used]))


def write(revision: Revision, output: Output) -> None:
    """Writes CVAT's XML. Of a source, only the shapes that changed are touched."""
    dataset, source, changed = revision.dataset, revision.source, revision.changed
    roots = list(map(_read_document, source.files)) if source else [_new_document(dataset, output)]
    for _file in revision.files[len(roots) :]:
        roots.append(etree.Element("annotations"))
        roots[-1].extend(deepcopy(child) for child in roots[0] if child.tag != "image")
    images, edited = [root.findall("image") for root in roots], {record[:2] for record in revision.dropped}
    ids = (image.get("id", "") for in_file in images for image in in_file)
    unused = 1 + max(map(int, filter(str.isdecimal, ids)), default=0)
    for file, photo in revision.dropped_photos:
        xml.remove(images[file][photo])
    for done, ((file, photo), rows) in enumerate(revision.photos.items(), 1):
        image = images[file][photo]
        if (file, photo) in edited or changed.labels[rows].any():
            _edit_image(revision, image, rows)
        if changed.splits[rows[0]] and ("subset" in image.attrib or revision.moves_to(rows[0]) is None):
            image.set("subset", dataset.splits[rows[0]])
        if (target := revision.moves_to(rows[0])) is not None:
            image.set("name", printable(revision.name_in(target, rows[0])))
            image.set("id", str(unused + done))
            roots[target].append(image)
        output.progress(done, len(revision.photos))
    for root, out in zip(roots, output.files, strict=True):
        _declare_labels(root, dataset)
        _declare_subsets(root)
        output.write_lines(out, [xml.to_text(root)])


def _edit_image(revision: Revision, image: Element, rows: list[int]) -> None:
    scratch = DatasetBuilder(revision.dataset.options)  # Reading it again groups its shapes as before.
    annotations = [shapes for _row, shapes in _read_image(scratch, image, Row(Path()), set())]
    for place in revision.dropped_places(rows[0], len(annotations)):
        xml.remove(*annotations[place])
    for row in (row for row in rows if revision.changed.labels[row]):
        place = revision.records[row, 2]
        _edit_annotation(revision, row, image, annotations[place] if place != UNKNOWN else [])


def _edit_annotation(revision: Revision, row: int, image: Element, old: list[Element]) -> None:
    """Replaces the shapes of a row that changed. The first of its shapes holds the attributes."""
    dataset, changed = revision.dataset, revision.changed
    box, outline = dataset.box(row), dataset.outlines[row]
    named = [shape for shape in old if shape.tag != "points"]
    label = named[0].get("label") if named and not changed.categories[row] else revision.category(row)
    shapes = [shape for shape in old if shape.tag == "box" and box]
    if box and (changed.boxes[row] or changed.outlines[row]) and (shapes or not _is_box_of(outline, box)):
        shapes = shapes or [xml.add(image, "box")]
        if changed.boxes[row] or not shapes[0].attrib:
            shapes[0].attrib.pop("rotation", None)
            shapes[0].attrib.update(dict(zip(_CORNERS, map(values.format_number, box), strict=True)))
    drawn = [shape for shape in old if shape.tag in _OUTLINES]
    shapes += _outline_shapes(image, outline) if changed.outlines[row] else drawn
    points = [shape for shape in old if shape.tag in ("skeleton", "points")]
    if changed.landmarks[row] or changed.keypoints[row]:
        points = _point_shapes(image, dataset, row, [shape for shape in points if shape.tag == "skeleton"])
    shapes += [shape for shape in points if shape.tag == "skeleton"]
    shapes = shapes or [shape for shape in old if shape.tag == "tag"] or [xml.add(image, "tag")]
    shapes[0].extend(_attributes(shape for shape in old if shape not in shapes + points))
    for shape in shapes:
        shape.set("label", printable(label))
        if changed.model_labelled[row] or shape not in old:
            shape.set("source", "auto" if dataset.model_labelled[row] else "manual")
        for name in _COLUMNS if shape not in old else ():
            shape.set(name, (dataset.columns[name][row] if name in dataset.columns else "") or "0")
    _put_answers(revision, row, shapes)
    shapes += [shape for shape in points if shape.tag == "points"]
    if old and shapes[0] not in old:
        old[0].addprevious(shapes[0])  # The annotation keeps its place among the photo's.
    xml.remove(*(shape for shape in old if shape not in shapes))
    if len(shapes) > 1 and shapes != old:
        used = (int(key) for shape in image if (key := shape.get("group_id", "")).isdecimal())
        groups = (shape.get("group_id") for shape in old if shape.get("group_id", "0") != "0")
        group = next(groups, str(max(used, default=0) + 1))
        for shape in shapes:
            shape.set("group_id", group)


def _is_box_of(outline: Outline | None, box: tuple[float, ...]) -> bool:
    """Returns whether the box is only the outline's bounds, and so needs no shape."""
    return bool(outline and np.allclose(outline.box, box, rtol=0, atol=0.005))


def _outline_shapes(image: Element, outline: Outline | None) -> list[Element]:
    if not outline:
        return []
    if not outline.runs:
        return [xml.add(image, "polygon", points=_points_text(corners)) for corners in outline.shapes]
    x1, y1, x2, y2 = map(int, outline.box)
    flat = outline.mask(*outline.runs["size"][::-1])[y1:y2, x1:x2].ravel()
    text = ", ".join(map(str, np.diff([0, *np.flatnonzero(np.diff(flat, prepend=0)), len(flat)])))
    return [xml.add(image, "mask", rle=text, left=x1, top=y1, width=x2 - x1, height=y2 - y1)]


def _point_shapes(image: Element, dataset: Dataset, row: int, skeletons: list[Element]) -> list[Element]:
    """Returns the shapes of a row's points. A skeleton keeps its points, marked "outside" once gone."""
    names = LANDMARKS + writing.point_names(dataset, [row])
    points = zip(names, writing.points_of(dataset, row, names), strict=True)
    given = {label_key(name): (name, point) for name, point in points if point[2]}
    inside = {label_key(part.get("label", "")): part for shape in skeletons for part in shape.iter("points")}
    for key, shape in inside.items():
        shape.set("outside", "0" if key in given else "1")
    grouped = []
    for key, (name, (x, y, shown)) in given.items():
        if (shape := inside.get(key)) is None:
            grouped.append(shape := xml.add(image, "points", label=name))
        shape.set("points", _points_text(np.array([(x, y)])))
        shape.set("occluded", str(int(shown == Visibility.HIDDEN)))
    return [*skeletons, *grouped]


def _put_answers(revision: Revision, row: int, shapes: list[Element]) -> None:
    for index in revision.changed.groups_of(row):
        group = revision.dataset.schema.groups[index].name
        for attribute in _attributes(shapes):
            if xml.group_of(attribute.get("name", ""), attribute.text or "") == group:
                xml.remove(attribute)
        for name, text in xml.attribute_texts(revision.dataset, row, index).items():
            xml.add(shapes[0], "attribute", text, name=name)


def _points_text(points: np.ndarray) -> str:
    return ";".join(f"{values.format_number(x)},{values.format_number(y)}" for x, y in points.tolist())


def is_label_file(path: Path) -> bool:
    return bool(re.search(rb"<annotations[\s>]", start_of(path)))
