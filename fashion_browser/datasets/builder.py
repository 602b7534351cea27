"""Builds a Dataset from rows whose labels are names, as every reader finds them."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from fashion_browser.datasets import values
from fashion_browser.datasets.dataset import UNKNOWN, Crowd, Dataset, Keypoints, unique_ids
from fashion_browser.datasets.frames import to_upright_pixels
from fashion_browser.datasets.labels import FLAG_GROUP, Answer, is_one_of_many
from fashion_browser.datasets.options import ReadOptions
from fashion_browser.datasets.outline import Outline
from fashion_browser.datasets.photo_finder import PhotoFinder
from fashion_browser.datasets.source import Source
from fashion_browser.datasets.values import Outcome, Problem, RowError, Size
from fashion_browser.garments import LANDMARKS, AttributeGroup, Box, LabelSchema, Visibility, label_key, tidy
from fashion_browser.translation import _
from fashion_browser.wording import listed, plural

Landmarks = dict[int, tuple[float, float, int]]  # By slot: x, y and Visibility.
ALL_ABSENT: Landmarks = dict.fromkeys(range(len(LANDMARKS)), (math.nan, math.nan, Visibility.ABSENT))
NO_CATEGORY = "unlabelled"  # What is written where a format insists on one.
CVAT_FIELDS = ("occluded", "keyframe", "outside", "track_id", "rotation")
_SLOTS = {label_key(name): slot for slot, name in enumerate(LANDMARKS)}
_TAG_GROUP = "tags"
_Value = TypeVar("_Value")


@dataclass(slots=True)
class Row:
    """One annotation as a reader finds it, with its labels by name. Without labels, it is only a photo."""

    path: Path
    record: tuple[int, int, int] = (0, 0, UNKNOWN)  # As in `Dataset.records`.
    file: Path | None = None  # With `line`, where to send the user for a problem.
    line: int | None = None
    split: str = ""
    size: Size | None = None  # Of the photo, in the label file's coordinates, where that states it.
    item: str = ""
    columns: dict[str, str] = field(default_factory=dict)  # Never changed in place: a photo's rows share it.
    model_labelled: bool = False
    id: str = ""
    category: str = ""
    answers: dict[str, Answer] = field(default_factory=dict)  # A group that is left out is unknown.
    box: Box | None = None
    outline: Outline | None = None
    landmarks: Landmarks | None = None
    keypoints: Keypoints | None = None

    def annotation(self, line: int | None, place: int = UNKNOWN) -> "Row":
        """Returns a blank annotation on this row's photo. `place` is its index in the label file's list."""
        record = (*self.record[:2], place)
        return Row(self.path, record, self.file, line, self.split, self.size, self.item, self.columns)

    def put_points(self, names: tuple[str, ...], fields: Sequence[object]) -> None:
        """Sets the points from an x, a y and COCO's visibility a name. All zeros mean "not labelled"."""
        if len(fields) != 3 * len(names):
            cause = _("There are {given} keypoint numbers where its category has {wanted}")
            raise RowError(cause.format(given=len(fields), wanted=3 * len(names)))
        numbers = list(map(values.parse_number, fields))
        if not set(numbers[2::3]) <= {0, 1, 2}:
            raise RowError(_("A keypoint's visibility should be 0, 1 or 2"))
        points = list(zip(numbers[::3], numbers[1::3], map(int, numbers[2::3]), strict=True))
        slots = landmark_slots(names)
        pairs = zip(slots, points, strict=True)
        given = {slot: point for slot, point in pairs if slot is not None and point[2]}
        self.landmarks = ALL_ABSENT | given if given else None
        others = [index for index, slot in enumerate(slots) if slot is None]
        if any(points[index][2] for index in others):
            other_names = names if len(others) == len(names) else tuple(names[index] for index in others)
            self.keypoints = Keypoints(other_names, np.array([points[index] for index in others], np.float32))


@lru_cache(256)
def landmark_slots(names: tuple[str, ...]) -> tuple[int | None, ...]:
    """Returns the landmark that each keypoint's name means, or None."""
    return tuple(_SLOTS.get(label_key(name)) for name in names)


def default_point_names(count: int) -> tuple[str, ...]:
    """Returns names for keypoints that have none: eight are the landmarks, and others are numbered."""
    return LANDMARKS if count == len(LANDMARKS) else tuple(map(str, range(1, count + 1)))


def owner_of(x: float, y: float, rows: Sequence[Row]) -> int:
    """Returns the index of the annotation that an ungrouped point belongs to."""
    boxes = (row.box or (row.outline and row.outline.box) for row in rows)
    padded = {index: box.padded(0.1) for index, box in enumerate(boxes) if box}
    around = [index for index, box in padded.items() if box.x1 <= x <= box.x2 and box.y1 <= y <= box.y2]
    if len(rows) > 1 and len(around) != 1:
        raise RowError(_("A point could belong to several annotations, so it needs grouping with one"))
    return around[0] if around else 0


# Free tags get a column each until the array has so many cells, but there is always room for DeepFashion's.
_MOST_CELLS = 50_000_000
_FEWEST_COLUMNS = 1000
_NO_VALUES = Answer()


class _LabelNames:
    """Label names. Of spellings that differ only in case, spaces or hyphens, the commonest stands for all."""

    def __init__(self, declared: Iterable[str], used: Iterable[str]) -> None:
        declared, counts = list(declared), Counter(used)
        keys = {name: label_key(name) for name in (*declared, *counts)}
        spellings: dict[str, str] = {}
        for name in sorted(keys, key=lambda name: (-counts[name], name)):
            spellings.setdefault(keys[name], tidy(name))
        self.spelling = {name: spellings[key] for name, key in keys.items()}
        self.declared = dict.fromkeys(self.spelling[name] for name in declared)
        self.names = tuple(self.declared | dict.fromkeys(spellings[key] for key in sorted(spellings)))
        self.counts = Counter[str]()
        for name, count in counts.items():
            self.counts[self.spelling[name]] += count


def _add_attributes(dataset: Dataset, rows: Sequence[Row], groups: Mapping[str, AttributeGroup]) -> Dataset:
    """Returns the dataset with the rows' attributes. The names in `groups` are kept even if unused."""
    answers = {name: [row.answers.get(name) for row in rows] for name in groups}
    names = {
        name: _LabelNames(groups[name].values, chain.from_iterable(chain.from_iterable(filter(None, given))))
        for name, given in answers.items()
    }
    kept = _commonest(names, max(_FEWEST_COLUMNS, _MOST_CELLS // max(len(rows), 1)))
    filled = tuple(replace(groups[name], values=kept[name]) for name in groups if kept[name])
    schema = replace(dataset.schema, groups=filled)
    attributes = np.full((len(rows), len(schema.attributes)), UNKNOWN, np.int8)
    finished_groups = []
    for group, span in zip(schema.groups, schema.group_columns, strict=True):
        states, spelling = attributes[:, span], names[group.name].spelling
        columns = {name: column for column, name in enumerate(group.values)}
        states[np.array([answer is not None for answer in answers[group.name]], bool)] = 0
        for index, answer in enumerate(answers[group.name]):
            if not answer or answer == _NO_VALUES:
                continue
            present, unknown = answer
            for value in unknown:
                if spelling[value] in columns:
                    states[index, columns[spelling[value]]] = UNKNOWN
            for value in present:
                if spelling[value] in columns:
                    states[index, columns[spelling[value]]] = 1
                else:
                    dataset.rare_tags[index] += ((group.name, spelling[value]),)
        finished_groups.append(replace(group, exclusive=group.exclusive and is_one_of_many(states)))
    return replace(dataset, schema=replace(schema, groups=tuple(finished_groups)), attributes=attributes)


def _commonest(names: Mapping[str, _LabelNames], most: int) -> dict[str, tuple[str, ...]]:
    """Returns each group's names that get a column, `most` in all. Every group keeps some."""
    room = most - sum(len(labels.declared) for labels in names.values())
    kept = {}
    for done, (group, labels) in enumerate(sorted(names.items(), key=lambda pair: len(pair[1].names))):
        free = [name for name in labels.names if name not in labels.declared]
        free.sort(key=labels.counts.__getitem__, reverse=True)
        chosen = set(free[: max(room // (len(names) - done), not labels.declared)])
        room -= len(chosen)
        kept[group] = tuple(name for name in labels.names if name in chosen or name in labels.declared)
    return kept


class DatasetBuilder:
    """Collects a reader's rows, problems and notes, and makes a Dataset of them."""

    def __init__(self, options: ReadOptions) -> None:
        self.options = options
        self.rows: list[Row] = []
        self.problems: list[Problem] = []
        self.notes: list[str] = []
        self.unread: dict[str, None] = {}  # An ordered set: see `Dataset.unread`.
        self.crowds: dict[Path, list[Crowd]] = defaultdict(list)
        self.supercategories = dict(options.supercategories)
        # Declared names are kept even with no photos. Those that rows use are added to them.
        declared = options.labels or LabelSchema()
        self.categories = {name: declared.garment_types.get(name) for name in declared.categories}
        self.groups = {group.name: group for group in declared.groups}
        self._finders: dict[Path, PhotoFinder] = {}

    def finder(self, root: Path) -> PhotoFinder:
        return self._finders.setdefault(root, PhotoFinder(root))

    def finder_for(self, source: Source, file: Path) -> PhotoFinder:
        return self.finder(source.photo_root(file, self.options))

    def report_at(self, file: Path, line: int | None, cause: object, outcome: Outcome) -> None:
        self.problems.append(Problem.of(file, line, cause, outcome))

    @contextmanager
    def reporting(self, file: Path, line: int | None, outcome: Outcome) -> Iterator[None]:
        """Reports the RowError that ends the block, if any."""
        try:
            yield
        except RowError as error:
            self.report_at(file, line, error, outcome)

    def report(self, row: Row, cause: object, outcome: Outcome) -> None:
        """Records a problem, with the annotation's id, which helps in a file that is one long line."""
        if row.id:
            cause = _("Annotation {id}: {cause}", id=row.id, cause=cause)
        self.report_at(row.file or row.path, row.line, cause, outcome)

    def attempt(self, row: Row, outcome: Outcome, read: Callable[..., _Value], *given: Any) -> _Value | None:
        """Returns `read(*given)`. If that raises RowError, it reports the problem and returns None."""
        try:
            return read(*given)
        except RowError as error:
            self.report(row, error, outcome)
            return None

    def put_attributes(self, row: Row, attributes: Mapping[str, Any]) -> None:
        """Sets a row's attributes: a text is one of many, a list any number, and a boolean a flag."""
        for name, value in attributes.items():
            group, colon, flag = name.partition(":")
            if not is_label(name, value):
                self.unread |= {name: None} if value else {}
            elif isinstance(value, bool) or (colon and value == "__undefined__"):
                group, flag = (group, flag) if colon and flag.strip() else (FLAG_GROUP, name)
                self.declare(group, [flag])
                present, unknown = row.answers.get(group, Answer())
                if value is True:
                    present += (flag,)
                elif value is not False:
                    unknown += (flag,)
                row.answers[group] = Answer(present, unknown)
            elif isinstance(value, list) or value == "NA" or not values.is_blank(value):
                self.declare(name, (), exclusive=isinstance(value, str))
                row.answers[name] = Answer(tuple(filter(str.strip, map(str, values.list_of(value)))))

    def declare(self, name: str, names: Sequence[str], exclusive: bool = False) -> None:
        group = self.groups.get(name) or AttributeGroup(name, (), exclusive)
        new = tuple(value for value in dict.fromkeys(names) if value not in group.values)
        self.groups[name] = replace(group, values=group.values + new) if new else group

    def build(self) -> Dataset:
        """Returns the rows as a dataset, which has no name yet."""
        rows, names = self.rows, self._category_names()
        spelling = names.spelling
        types = {spelling[name]: kind for name, kind in self.categories.items() if kind and name in spelling}
        above = {spelling[name]: parent for name, parent in self.supercategories.items() if name in spelling}
        dataset = Dataset.unlabelled("", LabelSchema(names.names, (), types), [row.path for row in rows])
        indexes = {name: index for index, name in enumerate(names.names)}
        dataset.categories[:] = [indexes.get(spelling.get(row.category, ""), UNKNOWN) for row in rows]
        dataset.model_labelled[:] = [row.model_labelled for row in rows]
        corners = chain.from_iterable(row.box or (np.nan,) * 4 for row in rows)
        dataset.boxes[:] = np.fromiter(corners, np.float32).reshape(-1, 4)
        for index, row in enumerate(rows):
            if row.landmarks:
                slots, points = list(row.landmarks), np.array(list(row.landmarks.values()))
                dataset.landmarks[index, slots] = points[:, :2]
                dataset.visibility[index, slots] = points[:, 2]
        dataset.landmarks[dataset.visibility <= Visibility.ABSENT] = np.nan
        has_ids = any(row.id for row in rows)
        headings = dict.fromkeys(heading for row in rows for heading in row.columns)
        roles = {heading: role_of_field(heading) for heading in headings} | self.options.roles
        dataset = replace(
            _add_attributes(dataset, rows, self.groups),
            ids=unique_ids(dataset.paths, (row.id for row in rows)) if has_ids else dataset.ids,
            has_source_ids=has_ids,
            outlines=[row.outline for row in rows],
            keypoints=[row.keypoints for row in rows],
            splits=[row.split for row in rows],
            items=[row.item for row in rows],
            columns={heading: [row.columns.get(heading, "") for row in rows] for heading in headings},
            description_columns=tuple(heading for heading in headings if roles[heading] == "description"),
            crowds={path: tuple(crowds) for path, crowds in self.crowds.items()},
            supercategories=above,
            unread=tuple(self.unread),
            options=self.options,
            records=np.array([row.record for row in rows], np.int32).reshape(-1, 3),
        )
        sizes = {row.path: row.size for row in rows if row.size}
        dataset = to_upright_pixels(dataset, sizes, lambda row, *problem: self.report(rows[row], *problem))
        return self.finish(dataset)

    def finish(self, dataset: Dataset) -> Dataset:
        """Returns the dataset with the problems and notes that were collected."""
        notes = [note for finder in self._finders.values() for note in finder.notes]
        notes += [*self.notes, *dataset.notes]
        if rare := {tag for tags in dataset.rare_tags for tag in tags}:
            note = plural(
                "{count} rare tag is kept for export, but is not learned or audited.",
                "The {count} rarest tags are kept for export, but are not learned or audited.",
                len(rare),
            )
            notes.append(note)
        return replace(dataset, problems=tuple(self.problems), notes=tuple(dict.fromkeys(notes)))

    def _category_names(self) -> _LabelNames:
        counts = Counter(row.category for row in self.rows)
        named = {name for name in (*self.categories, *counts) if label_key(name)}
        if self.options.labels and NO_CATEGORY not in self.options.labels.categories:
            named.discard(NO_CATEGORY)
        skipped = set() if self.options.keep_placeholders else set(filter(values.is_placeholder, named))
        if photos := {row.path for row in self.rows if row.category in skipped}:
            note = plural(
                "Not taken as classes: {names}. That leaves {count} photo without a category.",
                "Not taken as classes: {names}. That leaves {count} photos without a category.",
                len(photos),
                names=listed(_LabelNames((), skipped & set(counts)).names),
            )
            self.notes.append(note)
        named -= skipped
        used = (row.category for row in self.rows if row.category in named)
        return _LabelNames(filter(named.__contains__, self.categories), used)


def is_label(name: str, value: object) -> bool:
    """Returns whether an attribute is a label, and not a number or one of CVAT's own fields."""
    return name not in CVAT_FIELDS and isinstance(value, bool | str | list)


def role_of_field(name: str) -> str:
    """Returns the role of a field of text that the user gave none."""
    return "description" if label_key(name) in ("description", "caption", "title") else "other"


def dataset_from_tags(name: str, photos: Iterable[tuple[Path, str | None, Sequence[str]]]) -> Dataset:
    """Returns a dataset of a library's photos, from each one's path, category and other tags.

    Where no photo has a category and none has two tags, the tags sort the photos: they become the categories.
    """
    photos = list(photos)
    sorting = all(not category and len(tags) <= 1 for _, category, tags in photos)
    builder = DatasetBuilder(ReadOptions(keep_placeholders=True))
    builder.groups[_TAG_GROUP] = AttributeGroup(_TAG_GROUP, (), exclusive=False)
    for path, category, tags in photos:
        if sorting:
            builder.rows.append(Row(path, category="".join(tags)))
        else:
            builder.rows.append(Row(path, category=category or "", answers={_TAG_GROUP: Answer(tuple(tags))}))
    return replace(builder.build(), name=name)
