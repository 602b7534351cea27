"""The rules for editing the photo on show, or a grid's selection, and the labels that are offered."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from fashion_browser.curation.annotation_features import SAME_PIECE, match_boxes
from fashion_browser.curation.audit.findings import Audit, Finding
from fashion_browser.curation.edits import changes
from fashion_browser.curation.edits.changes import CATEGORY, Annotation, Change, Edit, LabelledPoint, Topic
from fashion_browser.curation.edits.session import ReviewSession
from fashion_browser.curation.review.queue import ReviewQueue
from fashion_browser.garments import AttributeGroup, Box, LabelSchema, Visibility, label_key, tidy
from fashion_browser.inference.analysis import Analysis, Category
from fashion_browser.wording import class_text, plural

_FREE_TAGS = "tags"

# Predictions by change key, best first. A yes-or-no attribute is listed only if it is predicted to hold.
Predicted = dict[str, list[Category]]


def _model_labels(analysis: Analysis, schema: LabelSchema) -> Predicted:
    """Returns the model's categories, and the tags that the dataset also has, in its spelling."""
    best = [Category(known_spelling(tag.name, schema.categories), tag.score) for tag in analysis.categories]
    predicted = {CATEGORY: best} if best else {}
    known = {label_key(value): (group, value) for group in schema.groups for value in group.values}
    for attribute in analysis.shown_attributes:
        if found := known.get(label_key(attribute.name)):
            (key,) = changes.set_attribute(*found)
            predicted[key] = [Category(found[1], attribute.score)]
    return predicted


def predicted_points(analysis: Analysis | None) -> dict[str, LabelledPoint]:
    marks = analysis.landmarks if analysis and analysis.garment else ()
    shown = (mark for mark in marks if mark.visible)
    return {mark.name: LabelledPoint(round(mark.x), round(mark.y), Visibility.VISIBLE) for mark in shown}


def likely_box(points: dict[str, LabelledPoint], width: float, height: float) -> Box:
    """Returns a box round the landmarks, or else in the middle of the photo."""
    xs, ys = [point.x for point in points.values()], [point.y for point in points.values()]
    box = Box(0, 0, width, height).padded(-0.15)
    if len(set(xs)) > 1 and len(set(ys)) > 1:
        box = Box(min(xs), min(ys), max(xs), max(ys)).padded(0.08).clipped(width, height)
    return Box(*map(round, box))


def completions(schema: LabelSchema, key: str | None) -> list[str]:
    """Returns the names to offer for the label with this change key or, with None, for any attribute."""
    if key:
        return [class_text(name) for name in _choices(schema, key)]
    return [f"{class_text(group)}: {class_text(value)}" for group, value in schema.attribute_pairs]


def typed_change(text: str, schema: LabelSchema, key: str | None) -> Change:
    """Returns the change for text that was typed for that label. No text clears a label, and adds no tag."""
    if key:
        return {key: known_spelling(text, _choices(schema, key)) or None}
    return changes.set_attribute(*parse_attribute(text, schema)) if text else {}


def _choices(schema: LabelSchema, key: str) -> tuple[str, ...]:
    by_key = {changes.choice_key(group.name): group.values for group in schema.groups}
    return by_key.get(key, schema.categories)


def parse_attribute(text: str, schema: LabelSchema) -> tuple[AttributeGroup, str]:
    """Reads "value" or "group: value". A new value without a group becomes a free tag."""
    group_name, _colon, value = text.partition(":")
    groups = {group.name: group for group in schema.groups}
    if tidy(value) and (group := groups.get(known_spelling(group_name, tuple(groups)))):
        return group, known_spelling(value, group.values)
    for group in schema.groups:
        if (name := known_spelling(text, group.values)) in group.values:
            return group, name
    free = [group for group in schema.groups if not group.exclusive and label_key(group.name) == _FREE_TAGS]
    return free[0] if free else AttributeGroup(_FREE_TAGS, (), exclusive=False), tidy(text)


def known_spelling(text: str, names: tuple[str, ...]) -> str:
    """Returns the name that the text means, in any case or language, or else the tidied text."""
    text, wanted = tidy(text), label_key(text)
    spelt = (name for name in names if wanted in (label_key(name), label_key(class_text(name))))
    return text if text in names else next(spelt, text)


class Offer(NamedTuple):
    """What accepting would do: change the annotation in `row`, or add annotations to its photo."""

    title: str
    row: int
    change: Change
    added: tuple[Change, ...] = ()


class OpenPhoto:
    """The photo on show. Every edit applies to the selected box, which is an annotation or a proposal.

    A box's key is its row for an annotation, and the complement (~) of its index for one of `proposals`.
    """

    def __init__(
        self, session: ReviewSession, row: int, finding: Finding | None, queue: ReviewQueue | None
    ) -> None:
        self.session, self.finding, self.queue, self._opened_row = session, finding, queue, row
        self.analysis: Analysis | None = None  # Of the whole photo.
        self.picked = None if finding and finding.adds else row  # The key of the box that was picked last.

    @property
    def annotations(self) -> dict[int, Annotation]:
        return self.session.annotations(self._opened_row)

    @property
    def proposals(self) -> list[Finding]:
        """The boxes that accepting would add."""
        finding = self._undecided
        if finding and not (finding.adds and finding.is_blank):
            return [finding] if finding.adds else []
        return self.queue.proposals(self.session.first_row(self._opened_row)) if self.queue else []

    @property
    def boxes(self) -> dict[int, Annotation]:
        """The annotations and the proposals, by key."""
        split = self.session.labels(self._opened_row).split
        return self.annotations | {
            ~index: Annotation(split=split).changed(proposal.change)
            for index, proposal in enumerate(self.proposals)
        }

    @property
    def selected(self) -> int:
        """The key of the picked box or, where that has gone, of the one in question, or else the first."""
        boxes, finding = self.boxes, self._undecided
        if self.picked is not None and self.picked in boxes:
            return self.picked
        if finding and not changes.is_about_photo(finding.topic):
            return finding.row  # It may be bare, and so not among the boxes.
        asked = [key for key in boxes if key < 0 and finding and boxes[key].box == finding.box]
        return next(iter([*asked, *boxes]), self.session.first_row(self._opened_row))

    @property
    def proposal(self) -> Finding | None:
        """The selected box, if that is a proposal."""
        return self.proposals[~key] if (key := self.selected) < 0 else None

    @property
    def row(self) -> int:
        """The selected annotation's row or, for a proposal, the row that stands for the photo."""
        return key if (key := self.selected) >= 0 else self.session.first_row(self._opened_row)

    @property
    def labels(self) -> Annotation:
        """The selected box's labels."""
        if (key := self.selected) < 0:
            return self.boxes[key]
        labels = self.session.labels(key)
        return Annotation(excluded=labels.excluded, split=labels.split) if labels.deleted else labels

    @property
    def takes_labels(self) -> bool:
        """False on an empty photo of a dataset of boxes, where a label would have no box to go on."""
        return bool(self.boxes) or not self.session.by_box

    @property
    def question(self) -> Finding | None:
        """The finding that the curator is being asked about."""
        if proposal := self.proposal:
            return proposal
        return self._undecided if self._finding_is_shown else None

    @property
    def heading(self) -> str:
        """The finding's reason, or else the number of proposals, or else the file's name."""
        finding = self.finding
        if finding and self._finding_is_shown and not (finding.adds and finding.is_blank):
            return finding.sentence
        if count := len(self.proposals):
            return plural("The model proposes {count} box", "The model proposes {count} boxes", count)
        return self.session.path(self.row).name

    @property
    def box_analysis(self) -> Analysis | None:
        """The model's analysis of the selected garment."""
        if not (self.analysis and (self.session.by_box or self.proposal)):
            return self.analysis
        pieces = self.analysis.pieces
        boxes = {key: labels.box for key, labels in self.boxes.items() if labels.box}
        matched, selected = match_boxes(boxes, [piece.box for piece in pieces]), self.selected
        return next((pieces[index].analysis for index, key in matched.items() if key == selected), None)

    @property
    def predicted(self) -> Predicted:
        """The selected annotation's cross-validated predictions or, where the audit has none, the model's."""
        if self.proposal:
            return {}
        audit = self._audit
        if audit and (predicted := audit.predictions(self.row)):
            return predicted
        # A dataset of boxes has names of its own, so the model's are of no use there.
        if self.analysis and self.analysis.tagged and not self.session.by_box:
            return _model_labels(self.analysis, self.session.schema)
        return {}

    @property
    def suggested(self) -> Annotation:
        """The box and the landmarks that accepting would move, at their new positions."""
        question, labels = self.question, self.labels
        if not (question and question.change and question.row == self.row) or question.adds:
            return Annotation()
        fixed = labels.changed(question.change)
        moved = {name: to for name, to in fixed.landmarks.items() if to != labels.landmarks.get(name)}
        return Annotation(box=None if fixed.box == labels.box else fixed.box, landmarks=moved)

    @property
    def nearby(self) -> tuple[list[int], list[int]]:
        """The rows of the selected annotation's copies, and those of its neighbours."""
        audit = self._audit
        if not audit or self.proposal:
            return [], []
        return audit.copies_of(self.row), audit.neighbours_of(self.row).tolist()

    @property
    def offer(self) -> Offer | None:
        """What accepting would do. That is never more than its title says."""
        finding, labels = self.question, self.labels
        if labels.excluded:
            return None
        if finding and finding.adds and not finding.is_blank:
            return Offer(finding.remedy, finding.row, {}, (finding.change,))
        if proposals := self.proposals:
            added = tuple(changes.by_model(proposal.change) for proposal in proposals)
            return Offer(plural("Add {count} box", "Add {count} boxes", len(added)), self.row, {}, added)
        if finding:
            return Offer(finding.remedy, finding.row, finding.change) if finding.change else None
        if labels.category is None and self.takes_labels and (guesses := self.predicted.get(CATEGORY)):
            change = {CATEGORY: guesses[0].name}
            return Offer(changes.describe_change(change), self.row, change)
        return None

    @property
    def alike(self) -> dict[int, Change]:
        """The remedy for every finding like this one, by row. Empty where there is no other.

        Nobody will have seen them all, so they count as model-labelled.
        """
        question = self.question
        if not (self.queue and question) or len(rows := self.queue.rows_like(question)) < 2:
            return {}
        return dict.fromkeys(rows, changes.by_model(question.change))

    def select_next(self, step: int) -> None:
        keys = list(dict.fromkeys([*self.boxes, self.selected]))
        self.picked = keys[(keys.index(self.selected) + step) % len(keys)]

    def accept(self) -> Edit | None:
        if not (offer := self.offer):
            return None
        if offer.added:
            return self.session.add({offer.row: offer.added}, hit=True if self._suspect else None)
        return self.session.edit({offer.row: offer.change}, self._suspect)

    def keep(self) -> Edit | None:
        if not (question := self.question):
            return None
        return self.session.keep(question.about, hit=False if self._suspect else None)

    def toggle_excluded(self) -> Edit:
        row = self.finding.row if self.finding else self.row
        return self.session.edit({row: {changes.EXCLUDED: not self.labels.excluded}}, self._suspect)

    def is_answered_by(self, change: Change) -> bool:
        """Returns whether this change settles the question, so that the next one should be shown.

        Landmarks and boxes take several moves to fix, and a deleted box is often drawn anew, so there the
        curator says when to go on.
        """
        if not (question := self.question) or question.row != self.row:
            return False
        if question.adds:
            return bool(self.proposal and CATEGORY in change and len(self.proposals) == 1)
        return question.topic != changes.LANDMARKS_TOPIC and question.topic in change

    def change(self, change: Change) -> Edit:
        """Changes the selected box. A proposal becomes an annotation; a typed category confirms it."""
        if proposal := self.proposal:
            proposed = {**proposal.change, changes.MODEL_LABELLED: CATEGORY not in change}
            return self._add({**proposed, **change}, hit=True if self._suspect else None)
        if self.session.labels(self.row).deleted:
            return self._add(change)
        if CATEGORY in change and self.labels.model_labelled:
            change = {**change, **changes.CONFIRM}
        return self.session.edit({self.row: change}, self._suspect)

    def add_box(self, width: float, height: float) -> Edit:
        """Adds a box on the selected proposal, on the first piece that has none, or else in the middle."""
        taken = [labels.box for labels in self.annotations.values() if labels.box]
        pieces = [piece.box for piece in self.analysis.pieces] if self.analysis else []
        free = (piece for piece in pieces if all(piece.iou(box) < SAME_PIECE for box in taken))
        box = (self.proposal and self.labels.box) or next(free, Box(0, 0, width, height).padded(-0.3))
        return self._add(changes.set_box(Box(*map(round, box))))

    def confirm(self) -> Edit | None:
        """Confirms all of the photo's model-labelled annotations."""
        rows = [row for row, labels in self.annotations.items() if labels.model_labelled]
        return self.session.edit(dict.fromkeys(rows, changes.CONFIRM)) if rows else None

    @property
    def _audit(self) -> Audit | None:
        """The last audit, unless the selected annotation was added since."""
        return self.queue.audit if self.queue and self.row < len(self.queue.audit.dataset) else None

    @property
    def _undecided(self) -> Finding | None:
        """The finding that the photo was opened for, until an edit has answered it."""
        finding, queue = self.finding, self.queue
        if not finding or self.session.is_settled(*finding.about):
            return None
        if finding.adds and finding.box:
            drawn = (labels.box for row, labels in self.annotations.items() if row in self.session.changes)
            if any(box and box.iou(finding.box) >= SAME_PIECE for box in drawn):
                return None
        index = queue.index_of(*finding.about) if queue else None
        return finding if queue is None or index is None or queue.waiting[index] else None

    @property
    def _finding_is_shown(self) -> bool:
        """False while another annotation is selected than the one that the finding is about."""
        finding = self.finding
        return bool(finding and (changes.is_about_photo(finding.topic) or finding.row == self.selected))

    @property
    def _suspect(self) -> Topic | None:
        """What the question is about, if that is a wrong label. Blanks don't count towards the hit rate."""
        return question.about if (question := self.question) and not question.is_blank else None

    def _add(self, change: Change, *, hit: bool | None = None) -> Edit:
        edit = self.session.add({self.row: [change]}, hit=hit)
        self.picked = edit.rows[0]
        return edit


_MOST_CHECKED = 500  # Tiles that are read, at each change of the selection, to decide which buttons show.


@dataclass(frozen=True)
class TileSelection:
    """The tiles that are selected in a grid, to be edited together."""

    session: ReviewSession
    rows: Sequence[int]
    of_boxes: bool  # Otherwise each row stands for its photo.

    @property
    def takes_labels(self) -> bool:
        """False for whole photos in a dataset of boxes, since a photo has no one label there."""
        return self.of_boxes or not self.session.by_box

    @property
    def is_excluded(self) -> bool:
        return bool(self.rows) and all(map(self.session.is_excluded, self.rows))

    @property
    def has_unconfirmed(self) -> bool:
        return next(self._unconfirmed(self.rows[:_MOST_CHECKED]), None) is not None

    def changes(self, change: Change) -> dict[int, Change]:
        """Returns the change for each row. A typed category also confirms the annotation."""
        return dict.fromkeys(self.rows, {**change, **changes.CONFIRM} if CATEGORY in change else change)

    def confirmations(self) -> dict[int, Change]:
        return dict.fromkeys(self._unconfirmed(self.rows), changes.CONFIRM)

    def _unconfirmed(self, rows: Sequence[int]) -> Iterator[int]:
        for tile in rows:
            shown = {tile: self.session.labels(tile)} if self.of_boxes else self.session.annotations(tile)
            yield from (row for row, labels in shown.items() if labels.model_labelled)
