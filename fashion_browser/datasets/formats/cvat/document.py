"""A CVAT file's images, and which of their shapes make one annotation."""

import math
from pathlib import Path

import numpy as np

from fashion_browser.datasets.outline import Outline
from fashion_browser.datasets.reading.files import Element, add, read_xml, remove
from fashion_browser.datasets.reading.shapes import MOST_MASK_PIXELS, landmark_slots, turned_corners
from fashion_browser.datasets.values import RowError, parse_box, parse_number
from fashion_browser.errors import DatasetError
from fashion_browser.garments import Box
from fashion_browser.translation import _

CORNERS = ("xtl", "ytl", "xbr", "ybr")
OUTLINES = ("polygon", "mask", "ellipse")
COLUMNS = ("occluded", "z_order")  # A shape's fields that are kept as columns, unless they are 0.
SHAPES = ("box", *OUTLINES, "skeleton", "points", "tag")


def read_document(path: Path) -> Element:
    """A video's tracks become the shapes of its frames."""
    try:
        root = read_xml(path)
    except RowError as error:
        raise DatasetError(_("{path}: {cause}; export it again.").format(path=path, cause=error)) from error
    if root.tag != "annotations":
        cause = _("{path} is neither CVAT's XML nor Pascal VOC; export the labels in one of those formats.")
        raise DatasetError(cause.format(path=path))
    frames = {image.get("id"): image for image in root.iterfind("image")}
    size = {each.tag: each.text for each in root.iterfind("meta//original_size/*")}
    for track in root.findall("track"):
        for shape in [
            each for each in track if each.get("outside") != "1" and each.get("frame", "").isdecimal()
        ]:
            if (frame := shape.attrib.pop("frame")) not in frames:
                frames[frame] = add(root, "image", id=frame, name=f"frame_{int(frame):06}", **size)
            shape.attrib.update({name: track.get(name) for name in ("label", "source") if track.get(name)})
            frames[frame].append(shape)
        remove(track)
    return root


def annotations_of(image: Element) -> tuple[list[list[Element]], list[Element]]:
    """Each annotation's shapes, and the landmarks that are grouped with none.

    Grouped shapes of one label are one annotation, which its group's points join.
    """
    groups: dict[object, list[Element]] = {}
    loose, shapes = [], [shape for shape in image if shape.tag in SHAPES and shape.get("outside") != "1"]
    first = {shape.get("group_id"): shape for shape in reversed(shapes) if shape.tag != "points"}
    for place, shape in enumerate(shapes):
        group = shape.get("group_id") if shape.get("group_id", "0") != "0" else None
        if shape.tag == "points" and group and group in first:
            groups.setdefault((group, first[group].get("label")), []).append(shape)
        elif shape.tag == "points" and landmark_slots((shape.get("label", ""),)) != (None,):
            loose.append(shape)
        else:
            own = groups.get((group, shape.get("label")), [])
            apart = not group or (shape.tag == "box" and any(each.tag == "box" for each in own))
            groups.setdefault(place if apart else (group, shape.get("label")), []).append(shape)
    return [
        sorted(own, key=lambda shape: SHAPES.index(shape.tag) if shape.tag != "points" else 9)
        for own in groups.values()
    ], loose


def points_in(shape: Element) -> list[float]:
    return [
        parse_number(text)
        for pair in shape.get("points", "").split(";")
        for text in pair.split(",")
        if pair.strip()
    ]


def box_of(shape: Element) -> Box | None:
    """Of a turned box, the upright one round it."""
    box = parse_box([shape.get(corner) for corner in CORNERS if corner in shape.attrib])
    if not box or not (degrees := parse_number(shape.get("rotation", 0))):
        return box
    return Outline.of_polygons(
        [turned_corners(box, degrees, ((box.x1 + box.x2) / 2, (box.y1 + box.y2) / 2))]
    ).box


def ellipse_of(shape: Element) -> list[float]:
    x, y, across, down = (parse_number(shape.get(name)) for name in ("cx", "cy", "rx", "ry"))
    angles = np.linspace(0, 2 * math.pi, 32, endpoint=False)
    turn = np.exp(1j * math.radians(parse_number(shape.get("rotation", 0))))
    ring = complex(x, y) + (across * np.cos(angles) + 1j * down * np.sin(angles)) * turn
    return np.column_stack([ring.real, ring.imag]).ravel().tolist()


def mask_of(shape: Element, size: tuple[float, float] | None) -> Outline:
    """Its runs go along the rows of its own box, and start with the background."""
    x, y, width, height = (int(parse_number(shape.get(name))) for name in ("left", "top", "width", "height"))
    runs = np.array([int(parse_number(text)) for text in shape.get("rle", "").split(",")])
    whole = (round(size[0]), round(size[1])) if size else (x + width, y + height)
    largest = max(whole[0] * whole[1], width * height)
    if runs.sum() != width * height or min(x, y, width, height, runs.min()) < 0 or largest > MOST_MASK_PIXELS:
        raise RowError(_("The outline is neither polygons of x and y, nor a mask of its size"))
    return Outline.of_mask(
        np.repeat(np.arange(len(runs), dtype=np.uint8) % 2, runs).reshape(height, width), x, y, whole
    )
