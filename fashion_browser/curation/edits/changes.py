"""An annotation's labels, changes to them, an undoable edit, and the dataset with all edits applied."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np

from fashion_browser.datasets.dataset import (
    UNKNOWN,
    Dataset,
    add_annotations,
    clear_labels,
    remove_annotations,
)
from fashion_browser.datasets.labels import in_wider_schema
from fashion_browser.datasets.outline import Outline
from fashion_browser.garments import LANDMARKS, AttributeGroup, Box, LabelSchema, Visibility
from fashion_browser.inference.analysis import Landmark
from fashion_browser.translation import _
from fashion_browser.wording import class_text, plural

# New values by key, in JSON's types. Changes are stored as they are, so these keys are a file format:
#   "category": a name or null            "choice:GROUP": a name or null     "tag:GROUP:NAME": true or false
#   "box": [x1, y1, x2, y2] or null       "landmark:NAME": [x, y, visibility] or null
#   "outline": COCO's polygons or null
#   "deleted", "model_labelled": true or false
#   and for the whole photo, "excluded": true or false, and "split": a name
# A colon inside GROUP is written as %3A, and a percent sign as %25.
Change = Mapping[str, Any]
CATEGORY, BOX, DELETED, MODEL_LABELLED = "category", "box", "deleted", "model_labelled"
OUTLINE = "outline"
PHOTO_KEYS = EXCLUDED, SPLIT = "excluded", "split"
CONFIRM: Change = {MODEL_LABELLED: False}

# A topic is what one decision settles: a key, or one of these. They are stored too.
LANDMARKS_TOPIC = "landmarks"  # The box as well.
EMPTY_BOX, DOUBLED_BOX = "empty_box", "doubled_box"
PHOTO_TOPICS = LEAK, UNREADABLE, NO_GARMENT, UNBOXED = "leak", "unreadable", "no_garment", "unboxed"


class LabelledPoint(NamedTuple):
    x: float
    y: float
    visibility: Visibility


@dataclass(frozen=True)
class Annotation:
    """One row's labels, by name."""

    category: str | None = None
    attributes: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # The values that hold, by group.
    box: Box | None = None
    landmarks: Mapping[str, LabelledPoint] = field(default_factory=dict)  # Only those that the garment has.
    model_labelled: bool = False
    deleted: bool = False
    excluded: bool = False
    split: str = ""
    outline: Outline | None = field(default=None, compare=False)

    @classmethod
    def of(cls, dataset: Dataset, row: int) -> "Annotation":
        """Reads a row. One past the dataset's end is room for a new annotation, and counts as deleted."""
        if row >= len(dataset):
            return cls(deleted=True)
        schema = dataset.schema
        attributes: dict[str, tuple[str, ...]] = {}
        for column in np.flatnonzero(dataset.attributes[row] == 1):
            group = schema.attribute_groups[column]
            attributes[group] = (*attributes.get(group, ()), schema.attributes[column])
        positions, visibility = dataset.landmarks[row].tolist(), dataset.visibility[row].tolist()
        return cls(
            category=dataset.category(row) or None,
            attributes=attributes,
            box=dataset.box(row),
            landmarks={
                name: LabelledPoint(x, y, Visibility(shown))
                for name, (x, y), shown in zip(LANDMARKS, positions, visibility, strict=True)
                if shown > Visibility.ABSENT and np.isfinite(x + y)
            },
            model_labelled=bool(dataset.model_labelled[row]),
            split=dataset.splits[row],
            outline=dataset.outlines[row],
        )

    @property
    def is_bare(self) -> bool:
        return not (self.category or self.box or self.landmarks or any(self.attributes.values()))

    @property
    def markers(self) -> list[Landmark]:
        """The landmarks in the form that is drawn."""
        points = self.landmarks.items()
        return [Landmark(name, x, y, 1, shown == Visibility.VISIBLE) for name, (x, y, shown) in points]

    def value(self, key: str) -> Any:
        """Returns the value for a change key, in the form that a change holds it."""
        what, group, name = split_key(key)
        if what == "choice":
            return next(iter(self.attributes.get(group, ())), None)
        if what == "tag":
            return name in self.attributes.get(group, ())
        if what == OUTLINE:
            return set_outline(self.outline)[OUTLINE]
        value = self.landmarks.get(group) if what == "landmark" else getattr(self, what)
        return list(value) if isinstance(value, tuple) else value

    def changed(self, change: Change) -> "Annotation":
        attributes, landmarks = dict(self.attributes), dict(self.landmarks)
        fields: dict[str, Any] = {}
        for key, value in change.items():
            what, group, name = split_key(key)
            if what == "choice":
                attributes[group] = (value,) if value else ()
            elif what == "tag":
                others = tuple(tag for tag in attributes.get(group, ()) if tag != name)
                attributes[group] = (*others, name) if value else others
            elif what == "landmark" and value:
                landmarks[group] = LabelledPoint(value[0], value[1], Visibility(value[2]))
            elif what == "landmark":
                landmarks.pop(group, None)
            elif what == OUTLINE:
                fields[what] = value and Outline.of_polygons(value)
            else:
                fields[what] = Box(*value) if what == BOX and value else value
        if BOX in fields:
            fields[OUTLINE] = _outline_in(fields[BOX], fields.get(OUTLINE, self.outline))
        return replace(self, attributes=attributes, landmarks=landmarks, **fields)


def choice_key(group: str) -> str:
    return f"choice:{_escaped(group)}"


def tag_key(group: str, name: str) -> str:
    return f"tag:{_escaped(group)}:{name}"


@lru_cache(maxsize=4096)
def split_key(key: str) -> tuple[str, str, str]:
    """Returns what a key changes, its group or landmark, and its tag."""
    what, group, name, *_ = (*key.split(":", 2), "", "")
    return what, group.replace("%3A", ":").replace("%25", "%"), name


def topic_of(key: str) -> str:
    return LANDMARKS_TOPIC if key == BOX or key.startswith("landmark:") else key


def is_about_photo(key_or_topic: str) -> bool:
    return key_or_topic.partition(":")[0] in PHOTO_KEYS + PHOTO_TOPICS


def relabels(change: Change) -> bool:
    """Returns whether anything but the split changes. A new split changes most photos."""
    return len(change) > (SPLIT in change)


def names_in(change: Change) -> list[tuple[str, Any]]:
    """Returns the keys and values of a change that give a category or an attribute."""
    naming = (CATEGORY, "choice", "tag")
    return [(key, value) for key, value in change.items() if value and split_key(key)[0] in naming]


def by_model(change: Change) -> Change:
    """Returns the change, marked as a model's work that no person has confirmed."""
    return {**change, MODEL_LABELLED: True}


def set_attribute(group: AttributeGroup, name: str) -> Change:
    return {choice_key(group.name): name} if group.exclusive else {tag_key(group.name, name): True}


def set_landmarks(points: Mapping[str, LabelledPoint | None]) -> Change:
    return {
        f"landmark:{name}": point and [round(point.x, 2), round(point.y, 2), int(point.visibility)]
        for name, point in points.items()
    }


def set_box(box: Box | None) -> Change:
    return {BOX: box and [round(float(edge), 2) for edge in box]}


def set_outline(outline: Outline | None) -> Change:
    return {OUTLINE: outline and outline.to_coco()}


def _outline_in(box: Box | None, outline: Outline | None) -> Outline | None:
    """Returns the outline, unless its box has gone or now marks something else."""
    return outline if box and outline and outline.box.iou(box) else None


def _escaped(group: str) -> str:
    return group.replace("%", "%25").replace(":", "%3A")


Topic = tuple[int, str]  # A row, and what about it is in question.


@dataclass(frozen=True, eq=False)
class Edit:
    """One undoable step of a review. Changes to a whole photo are kept on the photo's first row."""

    changes: Mapping[int, Change]
    kept: Mapping[int, str] = field(default_factory=dict)  # By row, a topic that was found to be right.
    hit: bool | None = None  # For a decision on one suspect: whether it was really wrong.

    @property
    def rows(self) -> list[int]:
        return list({**self.changes, **self.kept})

    @cached_property
    def topics(self) -> list[Topic]:
        """The topics that this edit decides. A change of split decides none."""
        keys = ((row, key) for row, change in self.changes.items() for key in change)
        changed = [(row, topic_of(key)) for row, key in keys if key != SPLIT]
        return [*changed, *self.kept.items()]

    @property
    def title(self) -> str:
        if not self.changes:
            return _("Keep the label")
        first, count = next(iter(self.changes.values())), len(self.changes)
        if SPLIT in first:
            return plural("Change the split of {count} photo", "Change the split of {count} photos", count)
        if EXCLUDED in first and count > 1:
            if first[EXCLUDED]:
                return plural("Exclude {count} photo", "Exclude {count} photos", count)
            return plural("Include {count} photo", "Include {count} photos", count)
        if count == 1:
            return describe_change(first)
        if OUTLINE in first:
            return plural("Outline {count} box", "Outline {count} boxes", count)
        if first.get(MODEL_LABELLED):
            return plural("Accept {count} prediction", "Accept {count} predictions", count)
        return _("{change} (×{count:,})", change=describe_change(first), count=count)


def describe_change(change: Change) -> str:
    if EXCLUDED in change:
        return _("Exclude the photo") if change[EXCLUDED] else _("Include the photo")
    if DELETED in change:
        return _("Delete the box") if change[DELETED] else _("Add a box")
    if OUTLINE in change:
        return _("Change the outline") if change[OUTLINE] else _("Remove the outline")
    labels = [key for key in change if key != MODEL_LABELLED]
    if not labels:
        return _("Confirm the labels")
    if len(labels) == 2 and labels[0].startswith("tag:") and not change[labels[0]]:
        return _("Change to {name}", name=class_text(split_key(labels[1])[2]))
    if len(labels) > 1:
        only_landmarks = all(topic_of(key) == LANDMARKS_TOPIC for key in labels)
        return _("Change the landmarks") if only_landmarks else _("Use the predictions")
    (what, group, tag), value = split_key(labels[0]), change[labels[0]]
    if what == BOX:
        return _("Change the box") if value else _("Remove the box")
    if what == "landmark":
        return (_("Change the {name}") if value else _("Remove the {name}")).format(name=class_text(group))
    if what == "tag":
        return (_("Add {name}") if value else _("Remove {name}")).format(name=class_text(tag))
    return _("Label as {name}", name=class_text(value)) if value else _("Clear the label")


@dataclass(frozen=True, eq=False)
class DatasetEdits:
    """An immutable snapshot of a review's edits, which any thread may read."""

    source: Dataset
    changes: Mapping[int, Change] = field(default_factory=dict)  # Only where they differ from the source.
    added: Sequence[int] = ()  # For each row past the source's, one of the source's on the same photo.
    names: Collection[tuple[str, Any]] | None = None  # `names_in` all the changes, where that is known.

    @cached_property
    def schema(self) -> LabelSchema:
        """The source's labels, followed by the names that the curator has added."""
        schema = self.source.schema
        categories = dict.fromkeys(schema.categories)
        groups = {group.name: (dict.fromkeys(group.values), group.exclusive) for group in schema.groups}
        found = (pair for change in self.changes.values() for pair in names_in(change))
        for key, value in found if self.names is None else self.names:
            what, group, name = split_key(key)
            if what == CATEGORY:
                categories[value] = None
            else:
                groups.setdefault(group, ({}, what == "choice"))[0][name or value] = None
        extended = (AttributeGroup(name, tuple(values), is_one) for name, (values, is_one) in groups.items())
        return LabelSchema(tuple(categories), tuple(extended), schema.garment_types)

    @cached_property
    def dataset(self) -> Dataset:
        """The edited dataset. Every row stays, a deleted one as a bare row; unedited values stay exact."""
        if not (self.changes or self.added):
            return self.source
        schema = self.schema
        spans = {group.name: span for group, span in zip(schema.groups, schema.group_columns, strict=True)}
        columns = {pair: column for column, pair in enumerate(schema.attribute_pairs)}
        classes = {name: index for index, name in enumerate(schema.categories)}
        edited = add_annotations(in_wider_schema(self.source, schema), self.added)
        for row, what, group, name, value in self._changed_values():
            if what == CATEGORY:
                edited.categories[row] = classes.get(value, UNKNOWN)
            elif what == "choice" and group in spans:
                edited.attributes[row, spans[group]] = 0 if value else UNKNOWN
                if value:
                    edited.attributes[row, columns[group, value]] = 1
            elif what == "tag" and (group, name) in columns:
                if (edited.attributes[row, spans[group]] == UNKNOWN).all():  # A blank is filled as a whole.
                    edited.attributes[row, spans[group]] = 0
                edited.attributes[row, columns[group, name]] = value
            elif what == BOX:
                edited.boxes[row] = value or np.nan
                edited.outlines[row] = _outline_in(value and Box(*value), edited.outlines[row])
            elif what == OUTLINE:
                edited.outlines[row] = value and Outline.of_polygons(value)
            elif what == "landmark":
                *position, shown = value or (np.nan, np.nan, Visibility.ABSENT)
                landmark = LANDMARKS.index(group)
                edited.landmarks[row, landmark], edited.visibility[row, landmark] = position, shown
            elif what == MODEL_LABELLED:
                edited.model_labelled[row] = value
            elif what == SPLIT:
                for sibling in edited.photo_rows[edited.photo_of[row]]:
                    edited.splits[sibling] = value
        clear_labels(edited, np.flatnonzero(self.deleted))
        return edited

    @cached_property
    def deleted(self) -> np.ndarray:
        mask = np.arange(len(self.source) + len(self.added)) >= len(self.source)
        for row, change in self.changes.items():
            mask[row] = change.get(DELETED, mask[row])
        return mask

    @cached_property
    def excluded(self) -> np.ndarray:
        """A mask of all rows of the excluded photos."""
        photos = self.dataset.photo_of
        return np.isin(photos, photos[[row for row, change in self.changes.items() if EXCLUDED in change]])

    @cached_property
    def relabelled(self) -> list[int]:
        """The rows with any change but their split."""
        return [row for row, change in self.changes.items() if relabels(change)]

    @property
    def is_first(self) -> np.ndarray:
        """A mask of each photo's first row, which stands for the photo."""
        mask = np.zeros(len(self.dataset), bool)
        mask[np.unique(self.dataset.photo_of, return_index=True)[1]] = True
        return mask

    def corrected(self) -> Dataset:
        """Returns the edited dataset without its deleted annotations and excluded photos."""
        kept = np.flatnonzero(~self.excluded)
        return remove_annotations(self.dataset.take(kept), np.flatnonzero(self.deleted[kept]))

    def _changed_values(self) -> Iterator[tuple[int, str, str, str, Any]]:
        for row, change in self.changes.items():
            # The outline comes first, since a new box may remove it.
            for key in sorted(change, key=lambda key: key != OUTLINE):
                yield row, *split_key(key), change[key]
