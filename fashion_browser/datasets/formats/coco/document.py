"""A COCO file's lists, and how its records refer to each other."""

from collections import defaultdict
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

from fashion_browser.datasets.reading.files import Record, read_json, records_in, text_of
from fashion_browser.errors import DatasetError
from fashion_browser.garments import LANDMARKS
from fashion_browser.translation import _

Fields = dict[str, Any]
UNKNOWN_FIELD = "unknown_attributes"  # By group, the values that are neither present nor absent.
# Any other plain field of an image is a column.
IMAGE_FIELDS = ("id", "file_name", "width", "height", "split", "item", "license", "coco_url", "flickr_url")
ANNOTATION_FIELDS = frozenset(
    {"id", "image_id", "category_id", "bbox", "area", "iscrowd", "segmentation", "keypoints", "num_keypoints"}
    | {"attributes", "attribute_ids", UNKNOWN_FIELD, "model_labelled", "item", "columns"}
)
_LISTS = ("images", "annotations", "categories")


class Document:
    def __init__(self, fields: Fields) -> None:
        self.fields = fields
        self.images, self.annotations = (list(fields.get(name) or []) for name in _LISTS[:2])
        self.categories = _by_id(fields.get("categories"))
        self.attributes = {key: own[0] for key, own in _by_id(fields.get("attributes")).items()}

    @classmethod
    def read(cls, path: Path, compact: Callable[[Record], None] | None = None) -> "Document":
        fields = read_json(path, compact)
        if not (isinstance(fields, dict) and isinstance(fields.get("images"), list)):
            cause = _("{path} has no list of “images”, so it is not COCO; export it in that format.")
            raise DatasetError(cause.format(path=path))
        if not all(isinstance(fields.get(name) or [], list) for name in _LISTS):
            cause = _("The annotations and categories of {path} should be lists; export it again.")
            raise DatasetError(cause.format(path=path))
        return cls(fields)

    @cached_property
    def by_image(self) -> dict[str, list[int]]:
        """The annotations' places, by the id of their image."""
        places = defaultdict(list)
        for place, annotation in enumerate(self.annotations):
            if isinstance(annotation, dict):
                places[id_of(annotation, "image_id")].append(place)
        return places


def id_of(record: Fields, key: str = "id") -> str:
    """Equal for 7, 7.0 and "007", as tools mix them."""
    value = record.get(key)
    if type(value) is int:
        return str(value)
    text = text_of(value)
    return text.lstrip("0") or "0" if text.isdecimal() else text


def keypoint_names(category: Fields, count: int = len(LANDMARKS)) -> tuple[str, ...]:
    """Where the category names none, eight are the landmarks, and any other `count` is numbered."""
    names = category.get("keypoints")
    if isinstance(names, list) and names:
        return tuple(map(str, names))
    return LANDMARKS if count == len(LANDMARKS) else tuple(map(str, range(1, count + 1)))


def _by_id(records: object) -> dict[str, list[Fields]]:
    """Several may have been given one id."""
    found = defaultdict(list)
    for record in records_in(records):
        found[id_of(record)].append(record)
    return dict(found)
