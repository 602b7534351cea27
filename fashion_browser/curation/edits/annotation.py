"""One photo's labels by name, and changes to them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from fashion_browser.datasets.dataset import UNKNOWN, Dataset
from fashion_browser.garments import LANDMARKS, AttributeGroup, Box, Visibility, display_name
from fashion_browser.inference.analysis import Analysis

# New values by key, in JSON's types. Changes are stored as they are, so these keys are a file format:
#   "category": a name or null            "choice:GROUP": a name or null     "tag:GROUP:NAME": true or false
#   "box": [x1, y1, x2, y2] or null       "landmark:NAME": [x, y, visibility] or null
#   "excluded": true or false
# A colon inside GROUP is written as %3A, and a percent sign as %25.
Change = Mapping[str, Any]
CATEGORY, BOX, EXCLUDED = "category", "box", "excluded"
LANDMARKS_TOPIC = "landmarks"


class Point(NamedTuple):
    x: float
    y: float
    visibility: Visibility


@dataclass(frozen=True)
class PhotoLabels:
    category: str | None
    attributes: Mapping[str, tuple[str, ...]]  # The values that hold, by group.
    box: Box | None
    landmarks: Mapping[str, Point]  # Only those that the garment has.
    excluded: bool = False

    @classmethod
    def of(cls, dataset: Dataset, row: int) -> "PhotoLabels":
        schema, category = dataset.schema, dataset.categories[row]
        attributes: dict[str, tuple[str, ...]] = {}
        for column in np.flatnonzero(dataset.attributes[row] == 1):
            group = schema.attribute_groups[column]
            attributes[group] = (*attributes.get(group, ()), schema.attributes[column])
        points = zip(
            LANDMARKS, dataset.landmarks[row].tolist(), dataset.visibility[row].tolist(), strict=True
        )
        return cls(
            category=None if category == UNKNOWN else schema.categories[category],
            attributes=attributes,
            box=dataset.box(row),
            landmarks={
                name: Point(x, y, Visibility(shown))
                for name, (x, y), shown in points
                if shown > Visibility.ABSENT and np.isfinite(x + y)
            },
        )

    def value(self, key: str) -> Any:
        """As a change would give it."""
        kind, group, name = split_key(key)
        if kind == "choice":
            return next(iter(self.attributes.get(group, ())), None)
        if kind == "tag":
            return name in self.attributes.get(group, ())
        value = self.landmarks.get(group) if kind == "landmark" else getattr(self, kind)
        return list(value) if isinstance(value, tuple) else value

    def changed(self, change: Change) -> "PhotoLabels":
        attributes, landmarks = dict(self.attributes), dict(self.landmarks)
        plain: dict[str, Any] = {}
        for key, value in change.items():
            kind, group, name = split_key(key)
            if kind == "choice":
                attributes[group] = (value,) if value else ()
            elif kind == "tag":
                others = tuple(tag for tag in attributes.get(group, ()) if tag != name)
                attributes[group] = (*others, name) if value else others
            elif kind == "landmark" and value:
                landmarks[group] = Point(value[0], value[1], Visibility(value[2]))
            elif kind == "landmark":
                landmarks.pop(group, None)
            else:
                plain[kind] = Box(*value) if kind == BOX and value else value
        return replace(self, attributes=attributes, landmarks=landmarks, **plain)


def choice_key(group: str) -> str:
    return f"choice:{_escaped(group)}"


def tag_key(group: str, name: str) -> str:
    return f"tag:{_escaped(group)}:{name}"


def split_key(key: str) -> tuple[str, str, str]:
    """The kind, the group or landmark, and the tag."""
    kind, group, name, *_ = (*key.split(":", 2), "", "")
    return kind, group.replace("%3A", ":").replace("%25", "%"), name


def topic_of(key: str) -> str:
    return LANDMARKS_TOPIC if split_key(key)[0] in ("landmark", BOX) else key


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


def predicted_points(analysis: Analysis) -> dict[str, Point]:
    return {
        mark.name: Point(round(mark.x), round(mark.y), Visibility.VISIBLE)
        for mark in analysis.landmarks
        if mark.visible and analysis.garment
    }


def listed(names: Iterable[str]) -> str:
    *others, last = map(display_name, names)
    return f"{', '.join(others)} and {last}" if others else last


def _escaped(group: str) -> str:
    return group.replace("%", "%25").replace(":", "%3A")
