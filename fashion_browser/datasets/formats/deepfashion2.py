"""DeepFashion2: a JSON file for each photo, in annos beside image."""

import math
import re
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from fashion_browser.datasets import values
from fashion_browser.datasets.builder import ALL_ABSENT, DatasetBuilder, Row
from fashion_browser.datasets.dataset import Dataset
from fashion_browser.datasets.outline import parse_outline
from fashion_browser.datasets.source import Source, find_per_photo, read_json, start_of
from fashion_browser.datasets.values import Fields, Outcome, RowError, fields_of, list_of, text_of
from fashion_browser.errors import DatasetError
from fashion_browser.garments import PART_LANDMARKS, GarmentType, Visibility
from fashion_browser.translation import N_, _

_TERMS = N_("DeepFashion2 (Ge et al. 2019): non-commercial research only.")
_COLUMNS = ("source", "pair_id", "style", "scale", "occlusion", "zoom_in", "viewpoint")


class _Category(NamedTuple):
    name: str
    garment_type: GarmentType
    points: int
    parts: dict[str, tuple[int, int]]  # Which two points, counted from 1, are each part's landmarks.


# In the order of their ids.
_CATEGORIES = (
    _Category("short sleeve top", "upper", 25, {"collar": (2, 6), "sleeve": (9, 23), "hem": (15, 17)}),
    _Category("long sleeve top", "upper", 33, {"collar": (2, 6), "sleeve": (11, 29), "hem": (19, 21)}),
    _Category("short sleeve outwear", "upper", 31, {"collar": (4, 6), "sleeve": (9, 23), "hem": (15, 17)}),
    _Category("long sleeve outwear", "upper", 39, {"collar": (2, 6), "sleeve": (11, 29), "hem": (19, 21)}),
    _Category("vest", "upper", 15, {"collar": (2, 6), "hem": (10, 12)}),
    _Category("sling", "upper", 15, {"collar": (2, 6), "hem": (10, 12)}),
    _Category("shorts", "lower", 10, {"waistline": (1, 3), "hem": (5, 9)}),
    _Category("trousers", "lower", 14, {"waistline": (1, 3), "hem": (6, 12)}),
    _Category("skirt", "lower", 8, {"waistline": (1, 3), "hem": (5, 7)}),
    _Category("short sleeve dress", "full", 29, {"collar": (2, 6), "sleeve": (9, 27), "hem": (17, 19)}),
    _Category("long sleeve dress", "full", 37, {"collar": (2, 6), "sleeve": (11, 33), "hem": (21, 23)}),
    _Category("vest dress", "full", 19, {"collar": (2, 6), "hem": (12, 14)}),
    _Category("sling dress", "full", 19, {"collar": (2, 6), "hem": (12, 14)}),
)
_BY_ID = {str(number): category for number, category in enumerate(_CATEGORIES, 1)}
_POINT_NAMES = {kind.points: tuple(map(str, range(1, kind.points + 1))) for kind in _CATEGORIES}


def read(source: Source, builder: DatasetBuilder) -> Dataset:
    files = source.files_in_folders(".json")
    places = [file.relative_to(source.path) for file in files]
    splits = [values.split_in_path(place) for place in places]
    finder = builder.finder(builder.options.photos or source.path)
    paths = finder.locate_beside(places, [file.stem for file in files], splits)
    for file, path, split in zip(files, paths, splits, strict=True):
        if isinstance(path, RowError):
            builder.report_at(file, None, path, Outcome.NO_FILE)
            continue
        try:
            fields = fields_of(read_json(file))
        except DatasetError as error:
            builder.report_at(file, None, str(error).rpartition(";")[0] or error, Outcome.NO_FILE)
            continue
        keys = sorted((key for key in fields if re.fullmatch(r"item\d+", key)), key=lambda key: int(key[4:]))
        items = [(key[4:], fields | fields[key]) for key in keys if isinstance(fields[key], dict)]
        for number, item in items or [("", fields)]:
            builder.rows.append(Row(path, file=file, split=split, id=number))
            _read_item(builder, builder.rows[-1], item)
    return replace(builder.build(), terms=_TERMS, has_source_ids=False)


def _read_item(builder: DatasetBuilder, row: Row, item: Fields) -> None:
    category = _BY_ID.get(key := text_of(item.get("category_id")))
    row.category = text_of(item.get("category_name")) or (category.name if category else "")
    if key and not row.category:
        builder.report(row, _("There is no category {id}", id=key), Outcome.NO_LABEL)
    category = category or next((known for known in _CATEGORIES if known.name == row.category), None)
    builder.categories.setdefault(row.category, category and category.garment_type)
    row.columns = {name: text_of(item[name]) for name in _COLUMNS if name in item}
    # Style 0 pairs with nothing. Pairs are numbered in each split.
    if re.fullmatch(r"[1-9]\d*", row.columns.get("style", "")):
        row.item = "-".join(filter(None, (row.split, row.columns.get("pair_id"), row.columns["style"])))
    if box := item.get("bounding_box"):
        row.box = builder.attempt(row, Outcome.NO_BOX, values.parse_box, list_of(box))
    if polygons := item.get("segmentation"):
        row.outline = builder.attempt(row, Outcome.NO_OUTLINE, parse_outline, polygons)
    if category and (numbers := item.get("landmarks")):
        names = _POINT_NAMES[category.points]
        builder.attempt(row, Outcome.NO_LANDMARKS, row.put_points, names, list_of(numbers))
    if category and row.keypoints:
        _pick_landmarks(row, category, row.keypoints.points.tolist())


def _pick_landmarks(row: Row, category: _Category, points: list[list[float]]) -> None:
    """Picks the eight landmarks from a category's dense points."""
    row.landmarks = dict(ALL_ABSENT)
    if category.garment_type == "full":  # No point of a dress is defined as its waist.
        row.landmarks |= dict.fromkeys(PART_LANDMARKS["waistline"], (math.nan, math.nan, Visibility.UNKNOWN))
    for part, numbers in category.parts.items():
        pair = [points[number - 1] for number in numbers]
        pair = sorted(pair) if pair[0][2] and pair[1][2] else pair  # Our left is the picture's.
        for slot, (x, y, shown) in zip(PART_LANDMARKS[part], pair, strict=True):
            row.landmarks[slot] = x, y, int(shown)


def find(folder: Path) -> Source | None:
    item = re.compile(rb'"item\d+"\s*:\s*\{')
    return find_per_photo("deepfashion2", ".json", lambda file: item.search(start_of(file)), folder)
