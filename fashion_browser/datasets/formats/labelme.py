"""labelme, and AnyLabeling, which saves the same: a JSON file of shapes for each photo."""

import base64
import io
import math
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from fashion_browser.datasets import values
from fashion_browser.datasets.builder import DatasetBuilder, Row, is_label, owner_of
from fashion_browser.datasets.dataset import Crowd, Dataset
from fashion_browser.datasets.outline import MOST_MASK_PIXELS, Outline, OutlineError, parse_outline
from fashion_browser.datasets.photo_finder import is_photo_name, plain_name
from fashion_browser.datasets.source import (
    Source,
    files_in,
    find_per_photo,
    line_of,
    read_json,
    start_of,
    subfolders,
    unpacked_picture,
)
from fashion_browser.datasets.values import Fields, Outcome, RowError, Size, fields_of, list_of, text_of
from fashion_browser.errors import DatasetError
from fashion_browser.translation import _
from fashion_browser.wording import listed

_BOXES = ("rectangle", "oriented_rectangle", "rotation")
_OUTLINES = ("polygon", "circle", "mask")
_POINTS = ("point", "points")
_NO_GARMENTS = ("__ignore__", "_background_")
_DEEPEST = 6


def _is_label_file(file: Path) -> bool:
    start = start_of(file)
    return bool(re.match(rb"\W*\{", start) and re.search(rb'"(imagePath|imageData|shape_type)"\s*:', start))


def find(folder: Path) -> Source | None:
    """Returns the dataset with the label files at every depth, as labelme opens a folder."""
    if not (found := find_per_photo("labelme", ".json", _is_label_file, folder)):
        return None
    return replace(found, files=tuple(sorted({*found.files, *_folders_with_labels(found.path, _DEEPEST)})))


def _folders_with_labels(folder: Path, depth: int) -> Iterator[Path]:
    if any(map(_is_label_file, files_in(folder, ".json"))):
        yield folder
    for below in subfolders(folder) if depth else ():
        yield from _folders_with_labels(below, depth - 1)


def read(source: Source, builder: DatasetBuilder) -> Dataset:
    root, files = builder.options.photos or source.path, source.files_in_folders(".json")
    contents = [_read_file(builder, file) for file in files]
    places = [file.relative_to(source.path) for file in files]
    splits = list(map(values.split_in_path, places))
    names = [_photo_name(root / place.parent, fields) for place, fields in zip(places, contents, strict=True)]
    photos, unlabelled = builder.finder(root).pair_label_files(places, names, splits)
    flagged = []
    for file, fields, photo, split in zip(files, contents, photos, splits, strict=True):
        if not fields:
            continue
        if isinstance(photo, RowError) and fields["imageData"]:
            photo = _embedded_photo(builder, file, fields["imagePath"]) or photo
        if isinstance(photo, RowError):
            builder.report_at(file, None, photo, Outcome.NO_FILE)
            continue
        size = values.parse_size(fields.get("imageWidth"), fields.get("imageHeight"))
        bare, flags = Row(photo, file=file, split=split, size=size), _flags(fields)
        rows = _read_shapes(builder, bare, values.records_in(fields.get("shapes")))
        builder.rows += rows or [bare]
        if not rows:
            flagged.append((bare, flags))
        elif ticked := "; ".join(filter(flags.get, flags)):
            for row in rows:
                row.columns = row.columns | {"flags": ticked}
    _put_photo_flags(builder, flagged)
    builder.rows += [Row(photo, split=values.split_in_path(photo.relative_to(root))) for photo in unlabelled]
    if builder.unread:
        note = _("These kinds of shape can't be read, and are left out: {names}.")
        builder.notes += [note.format(names=listed(list(builder.unread)))]
    return replace(builder.build(), unread=())


def _read_file(builder: DatasetBuilder, file: Path) -> Fields:
    """Returns a file's fields. A damaged file, which is reported, and JSON of another kind have none."""
    try:
        fields = fields_of(read_json(file))
    except DatasetError as error:
        cause = _("It is not valid JSON ({error})", error=error.__cause__ or error)
        builder.report_at(file, None, cause, Outcome.NO_FILE)
        return {}
    if not fields.keys() & {"shapes", "imagePath"}:
        return {}
    fields["imagePath"] = plain_name(text_of(fields.get("imagePath")))
    fields["imageData"] = bool(fields.get("imageData"))  # The photos of all files wouldn't fit in memory.
    return fields


def _flags(fields: Fields) -> dict[str, bool]:
    flags = fields_of(fields.get("flags"))
    return {name: flag is True for name, flag in flags.items() if name not in _NO_GARMENTS}


def _photo_name(folder: Path, fields: Fields) -> str:
    """Returns the photo's path if it is where the label file says, and otherwise only its name."""
    written = fields.get("imagePath", "")
    return str(folder / written) if os.path.isfile(folder / written) else written.rpartition("/")[2]  # noqa: PTH113


def _embedded_photo(builder: DatasetBuilder, file: Path, written: str) -> Path | None:
    """Unpacks the photo inside a label file into the cache, and returns its path, or None if it's damaged."""
    with suppress(ValueError, TypeError):
        data = base64.b64decode(read_json(file)["imageData"])
        name = Path(written).name if is_photo_name(written) else f"{file.stem}.jpg"
        builder.notes.append(_("Where a photo is missing, the copy inside its label file is taken."))
        return unpacked_picture(data, re.sub(r"[^\w. -]", "_", name)[-100:])
    return None


def _read_shapes(builder: DatasetBuilder, bare: Row, shapes: list[Fields]) -> list[Row]:
    """Returns a photo's annotations. Shapes with one label and one group are one, which its points join."""
    grouped: dict[object, list[Fields]] = defaultdict(list)
    points: list[Fields] = []
    for place, shape in enumerate(shapes):
        key = (_group(shape), text_of(shape.get("label")))
        if _type(shape) in _POINTS:
            points.append(shape)
        elif _type(shape) in _BOXES + _OUTLINES:
            grouped[key if _group(shape) else place].append(shape)
        else:
            builder.unread[_type(shape)] = None
    rows, row_of_group = list[Row](), dict[str, int]()
    for group in grouped.values():
        row = bare.annotation(line_of(group[0]))
        row.category = text_of(group[0].get("label"))
        with builder.reporting(row.file or row.path, row.line, Outcome.NO_ROW):
            _put_shapes(row, group)
            if row.category in _NO_GARMENTS:
                builder.crowds[row.path].append(Crowd(row.category, row.box, row.outline))
                continue
            _put_labels(builder, row, group)
            row_of_group.setdefault(_group(group[0]), len(rows))
            rows.append(row)
    if rows:
        row_of_group.pop("", None)
    else:  # Each group of points is then an annotation.
        row_of_group = {key: index for index, key in enumerate(dict.fromkeys(map(_group, points)))}
        rows = [bare.annotation(None) for _key in row_of_group]
    _put_keypoints(builder, rows, row_of_group, points)
    return rows


def _type(shape: Fields) -> str:
    return text_of(shape.get("shape_type")) or "polygon"  # The first versions had only these.


def _group(shape: Fields) -> str:
    return text_of(shape.get("group_id"))


def _corners(shape: Fields) -> np.ndarray:
    pairs = [list_of(pair) for pair in list_of(shape.get("points"))]
    if not pairs or any(len(pair) != 2 for pair in pairs):
        raise RowError(_("A point needs an x and a y"))
    return np.array([[values.parse_number(number) for number in pair] for pair in pairs])


def _put_shapes(row: Row, shapes: list[Fields]) -> None:
    """Gives a row its box and outline. A rectangle's corners come in the order in which it was dragged."""
    if boxes := [_corners(shape) for shape in shapes if _type(shape) in _BOXES]:
        corners = np.concatenate(boxes)
        row.box = values.parse_box([*corners.min(axis=0), *corners.max(axis=0)])
    outlines = [_outline(shape, row.size) for shape in shapes if _type(shape) in _OUTLINES]
    if len(outlines) > 1:
        outlines = [Outline.of_polygons(polygon for outline in outlines for polygon in outline.polygons)]
    row.outline = next(iter(outlines), None)


def _outline(shape: Fields, size: Size | None) -> Outline:
    corners, outline = _corners(shape), None
    if _type(shape) == "polygon":
        outline = parse_outline([corners])
    elif _type(shape) == "circle" and len(corners) == 2:  # Its centre, and a point on it.
        radius = math.dist(*corners)
        outline = Outline.of_ellipse(corners[0, 0], corners[0, 1], radius, radius)
    elif _type(shape) == "mask":  # A PNG that covers the box between its two points.
        x, y = corners.min(axis=0).clip(0).astype(int).tolist()
        with suppress(OSError, ValueError, TypeError, Image.DecompressionBombError):
            png = io.BytesIO(base64.b64decode(text_of(shape.get("mask"))))
            mask = np.asarray(Image.open(png, formats=["PNG"]).convert("L"))
            width, height = map(round, size or (x + mask.shape[1], y + mask.shape[0]))
            if width * height <= MOST_MASK_PIXELS and mask.any():
                outline = Outline.of_mask(mask, x, y, (width, height))
    if not outline:
        raise OutlineError
    return outline


def _put_labels(builder: DatasetBuilder, row: Row, shapes: list[Fields]) -> None:
    """Gives a row its flags and description, and AnyLabeling's attributes and score."""
    flags: dict[str, bool] = {}
    for shape in shapes:
        flags |= {name: flag or flags.get(name, False) for name, flag in _flags(shape).items()}
        attributes = fields_of(shape.get("attributes"))
        labels = {name: value for name, value in attributes.items() if is_label(name, value)}
        builder.put_attributes(row, labels)
        if description := text_of(shape.get("description")):
            row.columns = {"description": description}
        row.model_labelled |= isinstance(shape.get("score"), float)
    builder.put_attributes(row, flags)


def _put_keypoints(
    builder: DatasetBuilder, rows: list[Row], row_of_group: dict[str, int], points: list[Fields]
) -> None:
    """Gives each point to its group's row or, without one, to the row that it lies in."""
    named: dict[int, dict[str, list[float]]] = defaultdict(dict)
    for shape in points:
        with builder.reporting(rows[0].file or rows[0].path, line_of(shape), Outcome.NO_LANDMARKS):
            corners, label = _corners(shape).tolist(), text_of(shape.get("label"))
            (x, y), group = corners[0], _group(shape)
            owner = named[row_of_group[group] if group in row_of_group else owner_of(x, y, rows)]
            for x, y in corners:
                owner[f"{label} {len(owner) + 1}" if label in owner else label] = [x, y, 2]
    for index, by_name in named.items():
        rows[index].put_points(tuple(by_name), [number for point in by_name.values() for number in point])


def _put_photo_flags(builder: DatasetBuilder, flagged: list[tuple[Row, dict[str, bool]]]) -> None:
    """Labels photos that have no shapes. Their flags are categories if no photo has two ticked."""
    exclusive = all(sum(flags.values()) <= 1 for _row, flags in flagged)
    for row, flags in flagged:
        if exclusive:
            row.category = "".join(filter(flags.get, flags))
        else:
            builder.put_attributes(row, flags)
