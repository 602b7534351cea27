"""Builds a Dataset from rows whose labels are names, as every reader finds them."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from fashion_browser.datasets import values
from fashion_browser.datasets.answers import FLAG_GROUP, Answer, is_one_of_many
from fashion_browser.datasets.dataset import UNKNOWN, Crowd, Dataset, Keypoints, unique_ids
from fashion_browser.datasets.options import ReadOptions
from fashion_browser.datasets.outline import Outline
from fashion_browser.datasets.reading.files import list_of
from fashion_browser.datasets.reading.frames import Size, to_upright_pixels
from fashion_browser.datasets.reading.photos import PhotoFinder
from fashion_browser.datasets.reading.source import Source
from fashion_browser.datasets.values import Outcome, Problem, RowError, label_key
from fashion_browser.garments import AttributeGroup, Box, LabelSchema, Visibility
from fashion_browser.translation import _
from fashion_browser.wording import listed, plural

Landmarks = dict[int, tuple[float, float, int]]  # By slot: x, y and Visibility.


@dataclass(slots=True)
class Row:
    """One annotation as a reader finds it, with its labels by name."""

    path: Path
    record: tuple[int, int, int] = (0, 0, UNKNOWN)  # As in `Dataset.records`.
    file: Path | None = None  # With `line`, where to send the user for a problem.
    line: int | None = None
    split: str = ""
    id: str = ""
    category: str = ""
    answers: dict[str, Answer] = field(default_factory=dict)  # A group that is left out is unknown.
    box: Box | None = None
    outline: Outline | None = None
    landmarks: Landmarks | None = None
    keypoints: Keypoints | None = None
    model_labelled: bool = False
    item: str = ""
    columns: dict[str, str] = field(default_factory=dict)


# Free tags get a column each until the array has so many cells, but there is always room for DeepFashion's.
_MOST_CELLS = 50_000_000
_FEWEST_COLUMNS = 1000
_NO_VALUES = Answer()


class LabelNames:
    """Label names. Of spellings that differ only in case, spaces or hyphens, the commonest stands for all."""

    def __init__(self, declared: Iterable[str], used: Iterable[str]) -> None:
        declared, counts = list(declared), Counter(used)
        keys = {name: label_key(name) for name in (*declared, *counts)}
        spellings: dict[str, str] = {}
        for name in sorted(keys, key=lambda name: (-counts[name], name)):
            spellings.setdefault(keys[name], values.tidy(name))
        self.spelling = {name: spellings[key] for name, key in keys.items()}
        self.declared = dict.fromkeys(self.spelling[name] for name in declared)
        self.names = tuple(self.declared | dict.fromkeys(spellings[key] for key in sorted(spellings)))
        self.counts = Counter[str]()
        for name, count in counts.items():
            self.counts[self.spelling[name]] += count


def with_attributes(dataset: Dataset, rows: Sequence[Row], groups: Mapping[str, AttributeGroup]) -> Dataset:
    """Returns the dataset with the rows' attributes. The names in `groups` are kept even if unused."""
    answers = {name: [row.answers.get(name) for row in rows] for name in groups}
    names = {
        name: LabelNames(groups[name].values, chain.from_iterable(chain.from_iterable(filter(None, given))))
        for name, given in answers.items()
    }
    kept = _commonest(names, max(_FEWEST_COLUMNS, _MOST_CELLS // max(len(rows), 1)))
    schema = replace(dataset.schema, groups=tuple(replace(groups[g], values=v) for g, v in kept.items() if v))
    attributes, made = np.full((len(rows), len(schema.attributes)), UNKNOWN, np.int8), []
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
        made.append(replace(group, exclusive=group.exclusive and is_one_of_many(states)))
    return replace(dataset, schema=replace(schema, groups=tuple(made)), attributes=attributes)


def _commonest(names: Mapping[str, LabelNames], most: int) -> dict[str, tuple[str, ...]]:
    """Returns each group's names that get a column, `most` in all. Every group keeps some."""
    room = most - sum(len(labels.declared) for labels in names.values())
    kept = {}
    for left, (group, labels) in enumerate(sorted(names.items(), key=lambda pair: len(pair[1].names))):
        free = [name for name in labels.names if name not in labels.declared]
        free.sort(key=labels.counts.__getitem__, reverse=True)
        chosen = set(free[: max(room // (len(names) - left), not labels.declared)])
        room -= len(chosen)
        kept[group] = tuple(name for name in labels.names if name in chosen or name in labels.declared)
    return {group: kept[group] for group in names}


NO_CATEGORY = "unlabelled"  # What is written where a format insists on one.
CVAT_FIELDS = ("occluded", "keyframe", "outside", "track_id", "rotation")
_Value = TypeVar("_Value")


class DatasetBuilder:
    """Collects a reader's rows, problems and notes, and makes a Dataset of them."""

    def __init__(self, name: str, options: ReadOptions) -> None:
        self.name = name
        self.options = options
        self.rows: list[Row] = []
        self.problems: list[Problem] = []
        self.notes: list[str] = []
        self.unread: dict[str, None] = {}
        self.sizes: dict[Path, Size] = {}  # What the label file says that its coordinates refer to.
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
            cause = _("Annotation {id}: {cause}").format(id=row.id, cause=cause)
        self.report_at(row.file or row.path, row.line, cause, outcome)

    def attempt(
        self, row: Row, outcome: Outcome, read: Callable[..., _Value], *given: Any, **how: Any
    ) -> _Value | None:
        """Returns what `read` gives. If that raises RowError, it reports the problem and returns None."""
        try:
            return read(*given, **how)
        except RowError as error:
            self.report(row, error, outcome)
            return None

    def put_attributes(self, row: Row, attributes: Mapping[str, Any]) -> None:
        """Sets a row's attributes: a text is one of many, a list any number, and a boolean a flag."""
        for name, value in attributes.items():
            group, colon, flag = name.partition(":")
            if not is_label(name, value):
                self.unread |= dict.fromkeys([name] * bool(value))
            elif isinstance(value, bool) or (colon and value == "__undefined__"):
                group, flag = (group, flag) if colon and flag.strip() else (FLAG_GROUP, name)
                self.declare(group, [flag])
                present, unknown = row.answers.get(group, Answer())
                doubtful = isinstance(value, str)
                row.answers[group] = Answer(present + (flag,) * (value is True), unknown + (flag,) * doubtful)
            elif isinstance(value, list) or value == "NA" or not values.is_blank(value):
                self.declare(name, (), exclusive=isinstance(value, str))
                row.answers[name] = Answer(tuple(filter(str.strip, map(str, list_of(value)))))

    def declare(self, name: str, names: Sequence[str], exclusive: bool = False) -> None:
        group = self.groups.get(name) or AttributeGroup(name, (), exclusive)
        new = tuple(value for value in dict.fromkeys(names) if value not in group.values)
        self.groups[name] = replace(group, values=group.values + new) if new else group

    def build(self) -> Dataset:
        rows, names = self.rows, self._category_names()
        spelling = names.spelling
        types = {spelling[n]: each for n, each in self.categories.items() if each and n in spelling}
        dataset = Dataset.unlabelled(self.name, LabelSchema(names.names, (), types), [r.path for r in rows])
        indexes = {name: index for index, name in enumerate(names.names)}
        dataset.categories[:] = [indexes.get(names.spelling.get(row.category, ""), UNKNOWN) for row in rows]
        dataset.model_labelled[:] = [row.model_labelled for row in rows]
        self._fill_coordinates(dataset)
        has_ids = any(row.id for row in rows)
        headings = dict.fromkeys(heading for row in rows for heading in row.columns)
        roles = {heading: role_of_field(heading) for heading in headings} | self.options.roles
        dataset = replace(
            with_attributes(dataset, rows, self.groups),
            ids=unique_ids(dataset.paths, (row.id for row in rows)) if has_ids else dataset.ids,
            has_source_ids=has_ids,
            outlines=[row.outline for row in rows],
            keypoints=[row.keypoints for row in rows],
            splits=[row.split for row in rows],
            items=[row.item for row in rows],
            columns={heading: [row.columns.get(heading, "") for row in rows] for heading in headings},
            description_columns=tuple(heading for heading in headings if roles[heading] == "description"),
            crowds={path: tuple(crowds) for path, crowds in self.crowds.items()},
            supercategories={spelling[n]: s for n, s in self.supercategories.items() if n in spelling},
            unread=tuple(self.unread),
            options=self.options,
            records=np.array([row.record for row in rows], np.int32).reshape(-1, 3),
        )
        dataset = to_upright_pixels(dataset, self.sizes, lambda at, *problem: self.report(rows[at], *problem))
        return self.with_remarks(dataset, *_rare_tags_note(dataset))

    def with_remarks(self, dataset: Dataset, *last_notes: str) -> Dataset:
        """Returns the dataset with the problems and notes that were collected."""
        found = (note for finder in self._finders.values() for note in finder.notes)
        notes = dict.fromkeys((*found, *self.notes, *dataset.notes, *last_notes))
        return replace(dataset, problems=tuple(self.problems), notes=tuple(notes))

    def _category_names(self) -> LabelNames:
        counts = Counter(row.category for row in self.rows)
        named = {name for name in (*self.categories, *counts) if label_key(name)}
        skipped = set() if self.options.keep_placeholders else set(filter(values.is_placeholder, named))
        if self.options.labels and NO_CATEGORY not in self.options.labels.categories:
            named.discard(NO_CATEGORY)
        skipped &= named
        if photos := {row.path for row in self.rows if row.category in skipped}:
            note = plural(
                "Not taken as classes: {names}. That leaves {count} photo without a category.",
                "Not taken as classes: {names}. That leaves {count} photos without a category.",
                len(photos),
                names=listed(LabelNames((), skipped & set(counts)).names),
            )
            self.notes.append(note)
        named -= skipped
        used = (row.category for row in self.rows if row.category in named)
        return LabelNames(filter(named.__contains__, self.categories), used)

    def _fill_coordinates(self, dataset: Dataset) -> None:
        corners = chain.from_iterable(row.box or (np.nan,) * 4 for row in self.rows)
        dataset.boxes[:] = np.fromiter(corners, np.float32).reshape(-1, 4)
        for index, row in enumerate(self.rows):
            if row.landmarks:
                slots, points = list(row.landmarks), np.array(list(row.landmarks.values()))
                dataset.landmarks[index, slots] = points[:, :2]
                dataset.visibility[index, slots] = points[:, 2]
        dataset.landmarks[dataset.visibility <= Visibility.ABSENT] = np.nan


def is_label(name: str, value: object) -> bool:
    """Returns whether an attribute is a label, and not a number or one of CVAT's own fields."""
    return name not in CVAT_FIELDS and isinstance(value, bool | str | list)


def role_of_field(name: str) -> str:
    """Returns the role of a field of text that the user gave none."""
    return "description" if label_key(name) in ("description", "caption", "title") else "other"


def _rare_tags_note(dataset: Dataset) -> list[str]:
    count = len({tag for tags in dataset.rare_tags for tag in tags})
    note = plural(
        "{count} rare tag is kept for export, but is not learned or audited.",
        "The {count} rarest tags are kept for export, but are not learned or audited.",
        count,
    )
    return [note] if count else []


_TAG_GROUP = "tags"


def dataset_from_tags(name: str, photos: Iterable[tuple[Path, str | None, Sequence[str]]]) -> Dataset:
    """Returns a dataset of a library's photos, from each one's path, category and other tags.

    Where no photo has a category and none has two tags, the tags sort the photos: they become the categories.
    """
    photos = list(photos)
    sorting = all(not category and len(tags) <= 1 for _, category, tags in photos)
    builder = DatasetBuilder(name, ReadOptions(keep_placeholders=True))
    builder.groups[_TAG_GROUP] = AttributeGroup(_TAG_GROUP, (), exclusive=False)
    for path, category, tags in photos:
        if sorting:
            builder.rows.append(Row(path, category="".join(tags)))
        else:
            builder.rows.append(Row(path, category=category or "", answers={_TAG_GROUP: Answer(tuple(tags))}))
    return builder.build()
