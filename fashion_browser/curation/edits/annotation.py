"""One annotation's labels by name, and changes to them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from fashion_browser.datasets.dataset import Dataset
from fashion_browser.garments import LANDMARKS, AttributeGroup, Box, Visibility

# New values by key, in JSON's types. Changes are stored as they are, so these keys are a file format:
#   "category": a name or null            "choice:GROUP": a name or null     "tag:GROUP:NAME": true or false
#   "box": [x1, y1, x2, y2] or null       "landmark:NAME": [x, y, visibility] or null
#   "deleted", "model_labelled": true or false
#   and for the whole photo, "excluded": true or false, and "split": a name
# A colon inside GROUP is written as %3A, and a percent sign as %25.
Change = Mapping[str, Any]
CATEGORY, BOX, DELETED, MODEL_LABELLED = "category", "box", "deleted", "model_labelled"
PHOTO_KEYS = EXCLUDED, SPLIT = "excluded", "split"
CONFIRM: Change = {MODEL_LABELLED: False}

# A topic is what one decision settles: a key, or one of these. They are stored too.
LANDMARKS_TOPIC = "landmarks"  # The box as well.
EMPTY_BOX, DOUBLED_BOX = "empty_box", "doubled_box"
PHOTO_TOPICS = LEAK, UNREADABLE, NO_GARMENT, UNBOXED = "leak", "unreadable", "no_garment", "unboxed"


class Point(NamedTuple):
    x: float
    y: float
    visibility: Visibility


@dataclass(frozen=True)
class Annotation:
    category: str | None = None
    attributes: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # The values that hold, by group.
    box: Box | None = None
    landmarks: Mapping[str, Point] = field(default_factory=dict)  # Only those that the garment has.
    model_labelled: bool = False
    deleted: bool = False
    excluded: bool = False
    split: str = ""

    @classmethod
    def of(cls, dataset: Dataset, row: int) -> "Annotation":
        """A row past the dataset's end is a place for a new annotation, and counts as deleted."""
        if row >= len(dataset):
            return cls(deleted=True)
        schema = dataset.schema
        attributes: dict[str, tuple[str, ...]] = {}
        for column in np.flatnonzero(dataset.attributes[row] == 1):
            group = schema.attribute_groups[column]
            attributes[group] = (*attributes.get(group, ()), schema.attributes[column])
        points = zip(
            LANDMARKS, dataset.landmarks[row].tolist(), dataset.visibility[row].tolist(), strict=True
        )
        return cls(
            category=dataset.category(row) or None,
            attributes=attributes,
            box=dataset.box(row),
            landmarks={
                name: Point(x, y, Visibility(shown))
                for name, (x, y), shown in points
                if shown > Visibility.ABSENT and np.isfinite(x + y)
            },
            model_labelled=bool(dataset.model_labelled[row]),
            split=dataset.splits[row],
        )

    @property
    def is_bare(self) -> bool:
        return not (self.category or self.box or self.landmarks or any(self.attributes.values()))

    def value(self, key: str) -> Any:
        """As a change would give it."""
        what, group, name = split_key(key)
        if what == "choice":
            return next(iter(self.attributes.get(group, ())), None)
        if what == "tag":
            return name in self.attributes.get(group, ())
        value = self.landmarks.get(group) if what == "landmark" else getattr(self, what)
        return list(value) if isinstance(value, tuple) else value

    def changed(self, change: Change) -> "Annotation":
        attributes, landmarks = dict(self.attributes), dict(self.landmarks)
        plain: dict[str, Any] = {}
        for key, value in change.items():
            what, group, name = split_key(key)
            if what == "choice":
                attributes[group] = (value,) if value else ()
            elif what == "tag":
                others = tuple(tag for tag in attributes.get(group, ()) if tag != name)
                attributes[group] = (*others, name) if value else others
            elif what == "landmark" and value:
                landmarks[group] = Point(value[0], value[1], Visibility(value[2]))
            elif what == "landmark":
                landmarks.pop(group, None)
            else:
                plain[what] = Box(*value) if what == BOX and value else value
        return replace(self, attributes=attributes, landmarks=landmarks, **plain)


def choice_key(group: str) -> str:
    return f"choice:{_escaped(group)}"


def tag_key(group: str, name: str) -> str:
    return f"tag:{_escaped(group)}:{name}"


@lru_cache(maxsize=4096)
def split_key(key: str) -> tuple[str, str, str]:
    """What it changes, the group or landmark, and the tag."""
    what, group, name, *_ = (*key.split(":", 2), "", "")
    return what, group.replace("%3A", ":").replace("%25", "%"), name


def topic_of(key: str) -> str:
    return LANDMARKS_TOPIC if key == BOX or key.startswith("landmark:") else key


def is_about_photo(key_or_topic: str) -> bool:
    return key_or_topic.partition(":")[0] in PHOTO_KEYS + PHOTO_TOPICS


def set_attribute(group: AttributeGroup, name: str, present: bool = True) -> Change:
    if group.exclusive:
        return {choice_key(group.name): name if present else None}
    return {tag_key(group.name, name): present}


def set_landmarks(points: Mapping[str, Point | None]) -> Change:
    return {
        f"landmark:{name}": point and [round(point.x, 2), round(point.y, 2), int(point.visibility)]
        for name, point in points.items()
    }


def set_box(box: Box | None) -> Change:
    return {BOX: box and [round(float(edge), 2) for edge in box]}


def _escaped(group: str) -> str:
    return group.replace("%", "%25").replace(":", "%3A")
