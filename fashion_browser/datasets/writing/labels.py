"""An annotation's keypoints and attributes, as several formats write them."""

from collections.abc import Iterable
from itertools import compress

from fashion_browser.datasets.answers import FLAG_GROUP, answer_of
from fashion_browser.datasets.dataset import Dataset
from fashion_browser.datasets.reading.builder import CVAT_FIELDS
from fashion_browser.datasets.reading.files import attribute_value
from fashion_browser.datasets.reading.shapes import landmark_slots
from fashion_browser.datasets.values import is_blank
from fashion_browser.garments import LANDMARKS, Visibility


def has_telling_ids(dataset: Dataset) -> bool:
    """Ids that merely count the annotations are no loss."""
    ids = list(compress(dataset.ids, ~dataset.bare)) if dataset.has_own_ids else []
    return ids != list(map(str, range(1, len(ids) + 1)))


def point_names(dataset: Dataset, rows: Iterable[int]) -> tuple[str, ...]:
    """The other keypoints that these rows have."""
    lists = dict.fromkeys(each.names for row in rows if (each := dataset.keypoints[row]))
    return tuple(dict.fromkeys(name for names in lists for name in names))


def points_of(dataset: Dataset, row: int, names: tuple[str, ...]) -> list[tuple[float, float, int]]:
    """An x, a y and COCO's visibility for each name, and zeros for a point that the row lacks."""
    own = dataset.keypoints[row]
    others = dict(zip(own.names, own.points.tolist(), strict=True)) if own else {}
    landmarks, visibility = dataset.landmarks[row].tolist(), dataset.visibility[row].tolist()
    points = (
        others.get(name, (0, 0, 0)) if slot is None else (*landmarks[slot], visibility[slot])
        for name, slot in zip(names, landmark_slots(names), strict=True)
    )
    return [(x, y, int(shown)) if shown > Visibility.ABSENT else (0, 0, 0) for x, y, shown in points]


def given_points(dataset: Dataset, row: int) -> dict[str, tuple[float, float, int]]:
    names = LANDMARKS + point_names(dataset, [row])
    return {
        name: point for name, point in zip(names, points_of(dataset, row, names), strict=True) if point[2]
    }


def attribute_texts(dataset: Dataset, row: int, index: int) -> dict[str, str]:
    """One group as CVAT's attributes: a choice, or else checkboxes. One that is left out is absent."""
    group, answer = dataset.schema.groups[index], answer_of(dataset, row, index)
    if answer is None:
        return {}
    if group.exclusive and len(answer.present) == 1 and not answer.unknown:
        value = answer.present[0]
        if attribute_value(value) == value and not is_blank(value):
            return {group.name: value}
    words = dict.fromkeys(answer.present, "true") | dict.fromkeys(answer.unknown, "__undefined__")
    if group.name == FLAG_GROUP:
        words = dict.fromkeys(group.values, "false") | words
    plain = (
        group.name == FLAG_GROUP
        and not answer.unknown
        and not any(":" in n or n in CVAT_FIELDS for n in words)
    )
    words = words or {group.values[0]: "false"}
    return {name if plain else f"{group.name}:{name}": word for name, word in words.items()}


def group_of(name: str, text: str) -> str:
    """The group that one of CVAT's attributes is read into, if any."""
    value, (group, _colon, flag) = attribute_value(text), name.partition(":")
    if name in CVAT_FIELDS or isinstance(value, float):
        return ""
    if flag.strip() and (isinstance(value, bool) or value == "__undefined__"):
        return group
    return FLAG_GROUP if isinstance(value, bool) else name
