"""The photo on show: its annotations, the chosen one, and what each answer does."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from fashion_browser.curation.annotation_features import SAME_PIECE, paired
from fashion_browser.curation.audit.findings import Finding
from fashion_browser.curation.audit.report import Audit
from fashion_browser.curation.edits import changes
from fashion_browser.curation.edits.changes import (
    CATEGORY,
    CONFIRM,
    MODEL_LABELLED,
    Annotation,
    Change,
    Edit,
    Point,
)
from fashion_browser.curation.edits.session import ReviewSession
from fashion_browser.curation.review.queue import ReviewQueue
from fashion_browser.datasets.values import label_key, tidy
from fashion_browser.garments import AttributeGroup, Box, LabelSchema, Visibility
from fashion_browser.inference.analysis import Analysis, Tag
from fashion_browser.translation import _
from fashion_browser.wording import label_text, plural

_FREE_TAGS = "tags"

# By a change's key, best first. A yes-or-no attribute has one entry, and is left out unless it holds.
Predicted = dict[str, list[Tag]]


def predicted_labels(
    row: int, schema: LabelSchema, audit: Audit | None, analysis: Analysis | None
) -> Predicted:
    """Cross-validated where the audit has learned from the dataset, and otherwise the model's own."""
    predicted: Predicted = {}
    if audit and row < len(audit.dataset):
        tags = {changes.tag_key(group, name): [Tag(name, 1.0)] for group, name in audit.predicted_tags(row)}
        predicted = audit.predictions(row) | tags
    if predicted or analysis is None or not analysis.tagged:
        return predicted
    if analysis.categories:
        predicted[CATEGORY] = [
            Tag(own_spelling(tag.name, schema.categories), tag.score) for tag in analysis.categories
        ]
    known = {label_key(value): (group, value) for group in schema.groups for value in group.values}
    for attribute in analysis.tags:
        if found := known.get(label_key(attribute.name)):
            (key,) = changes.set_attribute(*found)
            predicted[key] = [Tag(found[1], attribute.score)]
    return predicted


def predicted_points(analysis: Analysis | None) -> dict[str, Point]:
    marks = analysis.landmarks if analysis and analysis.garment else ()
    return {
        mark.name: Point(round(mark.x), round(mark.y), Visibility.VISIBLE) for mark in marks if mark.visible
    }


def likely_box(points: dict[str, Point], width: float, height: float) -> Box:
    """Round the landmarks, or else in the middle of the photo."""
    xs, ys = [point.x for point in points.values()], [point.y for point in points.values()]
    box = Box(0, 0, width, height).padded(-0.15)
    if len(set(xs)) > 1 and len(set(ys)) > 1:
        box = Box(min(xs), min(ys), max(xs), max(ys)).padded(0.08).clipped(width, height)
    return Box(*map(round, box))


def starting_labels(labels: Annotation, predicted: Predicted, landmarks_from: Analysis | None) -> Change:
    """The predictions, for whatever the annotation lacks."""
    change: dict[str, object] = {}
    for key, tags in predicted.items():
        what, group, _name = changes.split_key(key)
        if not (labels.category if what == CATEGORY else labels.attributes.get(group)):
            change[key] = True if what == "tag" else tags[0].name
    if not labels.landmarks:
        change |= changes.set_landmarks(predicted_points(landmarks_from))
    return change


def choices(schema: LabelSchema, key: str) -> tuple[str, ...]:
    """The names that the category, or a one-of-N group, can take."""
    return {changes.choice_key(group.name): group.values for group in schema.groups}.get(
        key, schema.categories
    )


def attribute_completions(schema: LabelSchema) -> list[str]:
    pairs = zip(schema.attribute_groups, schema.attributes, strict=True)
    return [f"{label_text(group)}: {label_text(value)}" for group, value in pairs]


def typed_attribute(text: str, schema: LabelSchema) -> tuple[AttributeGroup, str]:
    """From "value" or "group: value". A new value without a group becomes a free tag."""
    group_name, _colon, value = text.partition(":")
    groups = {group.name: group for group in schema.groups}
    if tidy(value) and (group := groups.get(own_spelling(group_name, tuple(groups)))):
        return group, own_spelling(value, group.values)
    for group in schema.groups:
        if (name := own_spelling(text, group.values)) in group.values:
            return group, name
    free = [group for group in schema.groups if not group.exclusive and label_key(group.name) == _FREE_TAGS]
    return free[0] if free else AttributeGroup(_FREE_TAGS, (), exclusive=False), tidy(text)


def own_spelling(text: str, names: tuple[str, ...]) -> str:
    """A known name, however it was typed or is shown; or else the text, as a new one."""
    text, wanted = tidy(text), label_key(text)
    spelt = (name for name in names if wanted in (label_key(name), label_key(label_text(name))))
    return text if text in names else next(spelt, text)


class Offer(NamedTuple):
    """What accepting would do: change the annotation in `row`, or add annotations to its photo."""

    title: str
    row: int
    change: Change
    added: tuple[Change, ...] = ()


@dataclass
class OpenPhoto:
    session: ReviewSession
    wanted: int  # The row that was chosen last.
    finding: Finding | None = None
    queue: ReviewQueue | None = None
    analysis: Analysis | None = None  # Of the whole photo.

    @property
    def annotations(self) -> dict[int, Annotation]:
        return self.session.annotations(self.wanted)

    @property
    def row(self) -> int:
        """The chosen annotation's or, once that is deleted, another's."""
        rows = self.annotations
        return self.wanted if self.wanted in rows else next(iter(rows), self.session.first_row(self.wanted))

    @property
    def labels(self) -> Annotation:
        labels = self.session.labels(self.row)
        return Annotation(excluded=labels.excluded, split=labels.split) if labels.deleted else labels

    @property
    def waiting(self) -> Finding | None:
        """The finding on show, until it is decided."""
        finding, queue = self.finding, self.queue
        if not finding or self.session.is_settled(*finding.about):
            return None
        place = queue.place_of(*finding.about) if queue else None
        return finding if queue is None or place is None or queue.waiting[place] else None

    @property
    def heading(self) -> str:
        finding = self.finding
        if finding and not (finding.adds and finding.chance is not None):
            return finding.sentence
        if count := len(self.proposals):
            return plural("The model proposes {count} box", "The model proposes {count} boxes", count)
        return self.session.path(self.row).name

    @property
    def proposals(self) -> list[Finding]:
        """The boxes that accepting would add."""
        waiting = self.waiting
        if waiting and not (waiting.adds and waiting.chance is not None):
            return [waiting] * waiting.adds
        return self.queue.proposals(self.session.first_row(self.row)) if self.queue else []

    @property
    def seen(self) -> Analysis | None:
        """What the model makes of the chosen annotation's garment."""
        if not (self.analysis and self.session.by_box):
            return self.analysis
        box, pieces = self.labels.box, self.analysis.pieces
        marked = paired({self.row: box}, [piece.box for piece in pieces]) if box else {}
        return next((pieces[place].analysis for place in marked), None)

    @property
    def predicted(self) -> Predicted:
        schema, audit = self.session.schema, self.queue.audit if self.queue else None
        # The model's own names are no use among a dataset's boxes, which have theirs.
        return predicted_labels(self.row, schema, audit, None if self.session.by_box else self.seen)

    @property
    def suggested(self) -> Annotation:
        """The landmarks and the box that accepting would move, where they would go."""
        waiting, labels = self.waiting, self.labels
        if not (waiting and waiting.change and waiting.row == self.row) or waiting.adds:
            return Annotation()
        mended = labels.changed(waiting.change)
        moved: dict[str, Point] = {
            n: to for n, to in mended.landmarks.items() if to != labels.landmarks.get(n)
        }
        return Annotation(box=None if mended.box == labels.box else mended.box, landmarks=moved)

    @property
    def nearby(self) -> tuple[list[int], list[int]]:
        """The rows of the chosen annotation's copies, and of its neighbours."""
        if not self.queue or self.row >= len((audit := self.queue.audit).dataset) or self.proposals:
            return [], []
        return audit.copies_of(self.row), audit.neighbours_of(self.row).tolist()

    @property
    def offer(self) -> Offer | None:
        """An annotation with no category takes every prediction that it has no label for."""
        finding, labels, session = self.waiting, self.labels, self.session
        if labels.excluded:
            return None
        if finding and finding.adds and finding.chance is None:
            return Offer(finding.remedy, finding.row, {}, (finding.change or {},))
        if proposals := self.proposals:
            added = tuple({**(each.change or {}), MODEL_LABELLED: True} for each in proposals)
            return Offer(plural("Add {count} box", "Add {count} boxes", len(added)), self.row, {}, added)
        if labels.category is None and (finding is None or finding.about == (self.row, CATEGORY)):
            wants_landmarks = session.has_landmarks or not session.source.schema.categories
            start = starting_labels(labels, self.predicted, self.seen if wants_landmarks else None)
            if start := {**start, **((finding and finding.change) or {})}:
                title = finding.remedy if finding and len(start) == 1 else _("Use the predictions")
                return Offer(title, self.row, start)
        return Offer(finding.remedy, finding.row, finding.change) if finding and finding.change else None

    @property
    def alike(self) -> dict[int, Change]:
        """The finding's remedy for all like it, where there are others."""
        changes = self.queue.pair_changes(self.waiting) if self.queue and self.waiting else {}
        return changes if len(changes) > 1 else {}

    def choose_next(self, step: int) -> None:
        if rows := list(self.annotations):
            self.wanted = rows[(rows.index(self.row) + step) % len(rows)]

    def accept(self) -> Edit | None:
        if not (offer := self.offer):
            return None
        if offer.added:
            return self.session.add({offer.row: offer.added}, hit=True if self._is_suspect else None)
        return self._edit({offer.row: offer.change})

    def accept_alike(self) -> Edit | None:
        marked = {} if self._is_suspect else {MODEL_LABELLED: True}
        changes = {row: {**change, **marked} for row, change in self.alike.items()}
        return self.session.edit(changes) if changes else None

    def keep(self) -> Edit | None:
        if not (waiting := self.waiting):
            return None
        return self.session.keep(waiting.about, hit=False if self._is_suspect else None)

    def toggle_excluded(self) -> Edit:
        row = self.finding.row if self.finding else self.row
        return self._edit({row: {changes.EXCLUDED: not self.labels.excluded}})

    def answers(self, change: Change) -> bool:
        """Landmarks and boxes take several moves to mend, so there the curator says when to go on."""
        if not (waiting := self.waiting) or waiting.row != self.row or waiting.adds:
            return False
        deleted = change.get(changes.DELETED) and not changes.is_about_photo(waiting.topic)
        return bool(deleted) or (waiting.topic != changes.LANDMARKS_TOPIC and waiting.topic in change)

    def change(self, change: Change) -> Edit:
        """A category that a person gives confirms the annotation."""
        if self.session.labels(self.row).deleted:
            return self.add(change)
        if CATEGORY in change and self.labels.model_labelled:
            change = {**change, MODEL_LABELLED: False}
        return self._edit({self.row: change})

    def add(self, change: Change) -> Edit:
        edit = self.session.add({self.row: [change]})
        self.wanted = edit.rows[0]
        return edit

    def add_box(self, width: float, height: float) -> Edit:
        """On the first piece that has none, or else in the middle."""
        taken = [each.box for each in self.annotations.values() if each.box]
        pieces = [piece.box for piece in self.analysis.pieces] if self.analysis else []
        free = (piece for piece in pieces if all(piece.iou(box) < SAME_PIECE for box in taken))
        return self.add(changes.set_box(Box(*map(round, next(free, Box(0, 0, width, height).padded(-0.3))))))

    def confirm(self) -> Edit | None:
        """All that the photo has."""
        rows = [row for row, each in self.annotations.items() if each.model_labelled]
        return self.session.edit(dict.fromkeys(rows, changes.CONFIRM)) if rows else None

    @property
    def _is_suspect(self) -> bool:
        return bool(self.waiting and self.waiting.chance is None)

    def _edit(self, changes: dict[int, Change]) -> Edit:
        return self.session.edit(changes, self.waiting.about if self.waiting and self._is_suspect else None)


_MOST_LOOKED_AT = 500  # To decide which buttons show, at each change of the selection.


@dataclass(frozen=True)
class Selection:
    session: ReviewSession
    rows: Sequence[int]
    of_boxes: bool  # Otherwise each row stands for its photo.

    @property
    def takes_labels(self) -> bool:
        """A photo with several boxes has no one label."""
        return self.of_boxes or not self.session.by_box

    @property
    def is_excluded(self) -> bool:
        return bool(self.rows) and all(map(self.session.is_excluded, self.rows))

    @property
    def has_unconfirmed(self) -> bool:
        return next(self._unconfirmed(self.rows[:_MOST_LOOKED_AT]), None) is not None

    def changes(self, change: Change) -> dict[int, Change]:
        """A category that a person gives confirms the annotation."""
        return dict.fromkeys(self.rows, {**change, **CONFIRM} if CATEGORY in change else change)

    def confirming(self) -> dict[int, Change]:
        return dict.fromkeys(self._unconfirmed(self.rows), CONFIRM)

    def _unconfirmed(self, rows: Sequence[int]) -> Iterator[int]:
        for row in rows:
            shown = {row: self.session.labels(row)} if self.of_boxes else self.session.annotations(row)
            yield from (each for each, labels in shown.items() if labels.model_labelled)
