"""Writes CVAT's XML for images. Of a source, only the shapes that changed are touched."""

from copy import deepcopy
from pathlib import Path

import numpy as np
from lxml import etree

from fashion_browser.datasets.dataset import UNKNOWN, Dataset
from fashion_browser.datasets.formats.cvat.document import COLUMNS, CORNERS, OUTLINES, read_document
from fashion_browser.datasets.formats.cvat.meta import blank_document, declare_labels
from fashion_browser.datasets.formats.cvat.read import read_image
from fashion_browser.datasets.outline import Outline
from fashion_browser.datasets.reading.builder import DatasetBuilder
from fashion_browser.datasets.reading.files import Element, add, remove, xml_text
from fashion_browser.datasets.tables import printable
from fashion_browser.datasets.values import format_number, label_key
from fashion_browser.datasets.writing.labels import attribute_texts, given_points, group_of
from fashion_browser.datasets.writing.output import Output, size_of
from fashion_browser.datasets.writing.revision import Revision
from fashion_browser.garments import Visibility


def write(revision: Revision, output: Output) -> None:
    dataset, changed = revision.dataset, revision.changed
    roots = (
        [read_document(file) for file in revision.source.files]
        if revision.source
        else [blank_document(dataset)]
    )
    for _ in revision.files[len(roots) :]:
        roots.append(etree.Element("annotations"))
        roots[-1].extend(deepcopy(each) for each in roots[0] if each.tag != "image")
    for number, path in enumerate(() if revision.source else dataset.photos):
        add(roots[0], "image", id=number, name=output.photo_name(path), **size_of(path))
    images, edited = [root.findall("image") for root in roots], {record[:2] for record in revision.dropped}
    unused = 1 + max(
        (int(key) for own in images for each in own if (key := each.get("id", "")).isdecimal()), default=0
    )
    for file, photo in revision.dropped_photos:
        remove(images[file][photo])
    for done, ((file, photo), rows) in enumerate(revision.photos.items(), 1):
        image = images[file][photo]
        if (file, photo) in edited or changed.labels[rows].any():
            _edit_image(revision, image, rows)
        if changed.splits[rows[0]]:
            image.set("subset", dataset.splits[rows[0]])
        if (target := revision.moves_to(rows[0])) is not None:
            image.attrib.update(
                {"name": printable(revision.name_in(target, rows[0])), "id": str(unused + done)}
            )
            roots[target].append(image)
        output.progress(done, len(revision.photos))
    for root, out in zip(roots, output.files, strict=True):
        declare_labels(root, dataset)
        output.write_lines(out, [xml_text(root)])


def _edit_image(revision: Revision, image: Element, rows: list[int]) -> None:
    scratch = DatasetBuilder("", revision.dataset.options)
    annotations = [shapes for _, shapes in read_image(scratch, image, Path(), Path(), set())]
    file, photo, _ = revision.records[rows[0]].tolist()
    for place, shapes in enumerate(annotations):
        for shape in shapes if (file, photo, place) in revision.dropped else ():
            remove(shape)
    for row in (row for row in rows if revision.changed.labels[row]):
        place = revision.records[row, 2]
        _edit(revision, row, image, annotations[place] if place != UNKNOWN else [])


def _edit(revision: Revision, row: int, image: Element, old: list[Element]) -> None:
    """Shapes that didn't change stay. The first holds the attributes."""
    dataset, changed = revision.dataset, revision.changed
    box, outline, named = dataset.box(row), dataset.outlines[row], [s for s in old if s.tag != "points"]
    label = named[0].get("label") if named and not changed.categories[row] else revision.category(row)
    shapes = [shape for shape in old if shape.tag == "box" and box]
    if box and (changed.boxes[row] or changed.outlines[row]) and (shapes or not _implies(outline, box)):
        shapes = shapes or [add(image, "box")]
        if changed.boxes[row] or not shapes[0].attrib:
            shapes[0].attrib.pop("rotation", None)
            shapes[0].attrib.update(dict(zip(CORNERS, map(format_number, box), strict=True)))
    shapes += (
        _outline_shapes(image, outline) if changed.outlines[row] else [s for s in old if s.tag in OUTLINES]
    )
    points = [shape for shape in old if shape.tag in ("skeleton", "points")]
    if changed.landmarks[row] or changed.keypoints[row]:
        points = _point_shapes(image, dataset, row, [shape for shape in points if shape.tag == "skeleton"])
    shapes += [shape for shape in points if shape.tag == "skeleton"]
    shapes += [shape for shape in old if shape.tag == "tag" and not shapes] or [
        add(image, "tag") for _ in range(not shapes)
    ]
    attributes = [
        each for shape in old for each in shape.findall("attribute") if shape not in shapes + points
    ]
    shapes[0].extend(attributes)
    for shape in shapes:
        shape.set("label", printable(label))
        if changed.model_labelled[row] or shape not in old:
            shape.set("source", "auto" if dataset.model_labelled[row] else "manual")
        for name in COLUMNS if shape not in old else ():
            shape.set(name, (dataset.columns[name][row] if name in dataset.columns else "") or "0")
    _put_answers(revision, row, shapes)
    shapes += [shape for shape in points if shape.tag == "points"]
    if old and shapes[0] not in old:
        old[0].addprevious(shapes[0])  # The annotation keeps its place among the photo's.
    for shape in (shape for shape in old if shape not in shapes):
        remove(shape)
    if len(shapes) > 1 and shapes != old:
        used = (int(key) for shape in image if (key := shape.get("group_id", "")).isdecimal())
        group = next(
            (s.get("group_id") for s in old if s.get("group_id", "0") != "0"), str(max(used, default=0) + 1)
        )
        for shape in shapes:
            shape.set("group_id", group)


def _implies(outline: Outline | None, box: tuple[float, ...]) -> bool:
    return bool(outline and np.allclose(outline.box, box, rtol=0, atol=0.005))


def _outline_shapes(image: Element, outline: Outline | None) -> list[Element]:
    if not outline or not outline.runs:
        return [
            add(image, "polygon", points=_points_text(each)) for each in (outline.shapes if outline else ())
        ]
    x1, y1, x2, y2 = map(int, outline.box)
    flat = outline.mask(*outline.runs["size"][::-1])[y1:y2, x1:x2].ravel()
    runs = np.diff([0, *np.flatnonzero(np.diff(flat, prepend=0)), len(flat)])
    return [add(image, "mask", rle=", ".join(map(str, runs)), left=x1, top=y1, width=x2 - x1, height=y2 - y1)]


def _point_shapes(image: Element, dataset: Dataset, row: int, skeletons: list[Element]) -> list[Element]:
    """A skeleton keeps its points, which are marked as outside once they are gone. Others are grouped."""
    given = {label_key(name): (name, point) for name, point in given_points(dataset, row).items()}
    inside = {
        label_key(each.get("label", "")): each for shape in skeletons for each in shape.iterfind("points")
    }
    for key, shape in inside.items():
        shape.set("outside", "0" if key in given else "1")
    grouped = {key: add(image, "points", label=name) for key, (name, _) in given.items() if key not in inside}
    for key, (_, (x, y, shown)) in given.items():
        occluded = str(int(shown == Visibility.HIDDEN))
        (inside | grouped)[key].attrib.update(
            {"points": _points_text(np.array([(x, y)])), "occluded": occluded}
        )
    return [*skeletons, *grouped.values()]


def _put_answers(revision: Revision, row: int, shapes: list[Element]) -> None:
    for index, group in enumerate(revision.dataset.schema.groups):
        if revision.changed.groups[index][row]:
            for each in (each for shape in shapes for each in shape.findall("attribute")):
                if group_of(each.get("name", ""), each.text or "") == group.name:
                    remove(each)
            for name, text in attribute_texts(revision.dataset, row, index).items():
                add(shapes[0], "attribute", text, name=name)


def _points_text(points: np.ndarray) -> str:
    return ";".join(f"{format_number(x)},{format_number(y)}" for x, y in points.tolist())
