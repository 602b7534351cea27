"""The view of one photo, with its finding, annotations and neighbours, and the loading of the next ones."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Generic, TypeVar

import numpy as np
from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QLayout, QWidget

from fashion_browser.curation import outlining
from fashion_browser.curation.audit.findings import Finding
from fashion_browser.curation.edits.changes import BOX, CATEGORY, DELETED, Change
from fashion_browser.curation.review.open_photo import OpenPhoto, predicted_points
from fashion_browser.curation.review.overview import RowFilter
from fashion_browser.errors import BackboneMissingError, PhotoError
from fashion_browser.imaging.decode import load_photo
from fashion_browser.imaging.silhouette import Silhouette
from fashion_browser.inference.analysis import Analysis
from fashion_browser.inference.tracing import TRACING_SIDE
from fashion_browser.translation import _
from fashion_browser.ui import widgets
from fashion_browser.ui.grid import ThumbnailGrid
from fashion_browser.ui.mending import Draft, MendingDialog, MendingSource
from fashion_browser.ui.review.editor import BoxOverlay, LabelEditor
from fashion_browser.ui.review.panels import BoxesPanel, ColumnsPanel, LabelsPanel, LandmarksPanel, VerdictBar
from fashion_browser.ui.review.sources import NeighbourSource, load_crop
from fashion_browser.ui.review.state import OpenReview
from fashion_browser.ui.tasks import Task, Worker
from fashion_browser.ui.thumbnails import Thumbnail
from fashion_browser.ui.widgets import TextLabel, column, container, row
from fashion_browser.wording import class_text

_SIDE = 1600  # Pixels, of the photo on show.
_KEPT = 10  # Photos, with their analyses.
_Value = TypeVar("_Value")


class _Prefetcher(Generic[_Value]):
    """Loads a value for each row that will soon be shown, and keeps the last few."""

    def __init__(
        self, worker: Worker, load: Callable[[int], _Value], announce: Callable[[int], object]
    ) -> None:
        self._worker, self._load, self._announce = worker, load, announce
        self.values: dict[int, _Value] = {}  # Least recently wanted first.

    def request(self, rows: Sequence[int]) -> None:
        self.values |= {row: self.values.pop(row) for row in dict.fromkeys(rows) if row in self.values}
        missing = [row for row in dict.fromkeys(rows) if row not in self.values]

        def load(task: Task) -> None:
            for wanted in missing:
                task.progress(0, 0)
                task.post(self._keep, wanted, self._load(wanted))

        self._worker.latest(load)

    def _keep(self, row: int, value: _Value) -> None:
        self.values[row] = value
        if len(self.values) > _KEPT:
            del self.values[next(iter(self.values))]
        self._announce(row)


class DetailView(QWidget):
    """One photo in an editor, with the panels round it. Its public methods are the menus' commands."""

    decided = Signal()  # The next photo should be shown.
    stepped = Signal(int)

    def __init__(self, review: OpenReview) -> None:
        super().__init__()
        self._review = review
        self.photo = OpenPhoto(review.session, 0, None, None)
        self._wanted: Sequence[int] = ()  # The first rows of the photo on show, and of the next few.
        self._nearby: list[int] = []  # The rows of the copies and neighbours on show,
        self._topic = CATEGORY  # and the label that they are captioned with.
        # They have a thread each, so that an analysis never delays a picture.
        self._pictures = _Prefetcher(review.context.worker(self), self._load_picture, self._take_loaded)
        self._analyses = _Prefetcher(review.context.worker(self), self._load_analysis, self._take_loaded)
        self.reason = TextLabel(role="heading", wrap=True)
        self._location = widgets.ElidedLabel(role="caption")
        self.editor = LabelEditor()
        self._unreadable = widgets.EmptyState("image", _("This photo can't be shown"))
        self._stage = widgets.stack(self.editor, self._unreadable)
        self.verdicts = VerdictBar(self.accept, self.keep, self.exclude, self.accept_alike)
        self.neighbours = ThumbnailGrid(_("Nearest neighbours"), size=68, shape=1.0)
        self._neighbours_title = TextLabel(_("Nearest neighbours"), "section")
        self.boxes = BoxesPanel(
            self.add_box, self.editor.start_drawing, self.outline, self.delete_box, self.confirm
        )
        self.labels, self.landmarks = LabelsPanel(review.session), LandmarksPanel(self.editor)
        self.columns = ColumnsPanel(review)
        self._lay_out()
        self.columns.setVisible(bool(self.columns.columns))
        self.setFocusProxy(self.editor)

        for source in (self.editor, self.labels):
            source.changed.connect(self._change)
        for signal in (self.editor.picked, self.boxes.picked):
            signal.connect(self._pick)
        self.editor.chosen_changed.connect(self._show_boxes)
        self.labels.finished.connect(self.editor.take_keyboard)
        self.neighbours.activated.connect(lambda tile: review.photo_requested.emit(self._nearby[tile]))
        for signal in (review.edited, review.audited):
            signal.connect(self._refresh)
        review.context.model_changed.connect(self._analyse_again)
        review.closed.connect(self.editor.commit)
        review.closed.connect(self.neighbours.shut_down)

    def show_photo(self, row: int, finding: Finding | None, upcoming: Sequence[int] = ()) -> None:
        self.editor.commit()
        session = self._review.session
        before, self._wanted = self._wanted, list(map(session.first_row, (row, *upcoming)))
        if before[:1] != self._wanted[:1]:
            self.editor.set_photo(None)
        self.editor.choose(None)
        self.photo = OpenPhoto(session, row, finding, self._review.queue)
        self._pictures.request(self._wanted)
        self._analyses.request(self._wanted)
        self._refresh()

    def reword(self, finding: Finding) -> None:
        """Shows what a later audit says of the same fault, and leaves the selection as it is."""
        self.photo.finding = finding
        self._refresh()

    def add_above(self, tools: QLayout) -> None:
        self._heading.insertLayout(0, tools)

    def accept(self) -> None:
        if self._review.announce(self.photo.accept()):
            self.decided.emit()

    def accept_alike(self) -> None:
        if alike := self.photo.alike:
            make = partial(self._review.session.edit, alike)
            self._review.apply(make, len(alike), lambda _edit: self.decided.emit(), notify=True)

    def keep(self) -> None:
        self._review.announce(self.photo.keep())
        self.decided.emit()

    def exclude(self) -> None:
        self._review.announce(self.photo.toggle_excluded())
        if self.photo.labels.excluded:
            self.decided.emit()

    def confirm(self) -> None:
        self._review.announce(self.photo.confirm())

    def find_similar(self) -> None:
        self._review.rows_chosen.emit(RowFilter(example=self.photo.row))

    def next_box(self, step: int) -> None:
        self.editor.commit()
        self.photo.select_next(step if self.editor.chosen else 0)
        self._pick(self.photo.selected)

    def add_box(self) -> None:
        if self.editor.image is not None and not self.photo.labels.excluded:
            self.editor.commit()
            self._review.announce(self.photo.add_box(*self.editor.content.size().toTuple()))
            self.editor.start_drawing()

    def delete_box(self) -> None:
        """Deletes the selected annotation, or turns down the selected proposal."""
        if self.photo.proposal:
            self._review.announce(self.photo.keep())
        elif self.photo.annotations:
            self.editor.choose(None)
            self._change({DELETED: True})

    def outline(self) -> None:
        """Opens the mending tool on the selected outline or, without one, on what its box holds."""
        if self.editor.image is None or self.photo.labels.excluded:
            return
        self.editor.commit()
        labels, path = self.photo.labels, self._review.session.path(self.photo.row)
        box, size = labels.box, self.editor.content.size().toSize().toTuple()
        before = outlining.as_silhouette(labels.outline, *size) if labels.outline else Silhouette()

        def load() -> MendingSource:
            trace = (lambda tracer: tracer.boxed(box)) if box and not before else None
            return MendingSource(load_photo(path, TRACING_SIDE), Draft(before), trace)

        def keep(draft: Draft) -> None:
            if draft.silhouette != before:
                self._change(outlining.redrawn(outlining.as_outline(draft.silhouette, *size)))

        dialog = MendingDialog(self._review.context, self, load)
        dialog.mended.connect(keep)
        dialog.open()

    def remove(self) -> None:
        """Removes the selected landmark, or else the box. One of several boxes takes its labels with it."""
        if self.editor.chosen in (BOX, None) and self.boxes.chips:
            self.delete_box()
        else:
            self.editor.remove_chosen()

    def type_category(self) -> None:
        self.labels.fields[CATEGORY].begin()

    def type_attribute(self) -> None:
        """Focuses the field of the attribute in question, or else that for new tags."""
        topic = question.topic if (question := self.photo.question) else CATEGORY
        in_question = None if topic == CATEGORY else self.labels.fields.get(topic)
        (in_question or self.labels.tag_field).begin()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Right, Qt.Key.Key_Down, Qt.Key.Key_Left, Qt.Key.Key_Up):
            self.stepped.emit(1 if event.key() in (Qt.Key.Key_Right, Qt.Key.Key_Down) else -1)
        else:
            event.ignore()

    def _lay_out(self) -> None:
        self._neighbours_title.setIndent(12)
        self._side = container(column(self._neighbours_title, self.neighbours, spacing=0), width=196)
        self._heading = column(self.reason, self._location, spacing=2, margin=(0, 0, 12, 0))
        photos = row(self._stage, self._side, spacing=4)
        middle = column(self._heading, photos, self.verdicts, spacing=10, margin=(16, 12, 2, 12), grow=photos)
        panels = container(column(self.boxes, self.labels, self.columns, self.landmarks, None, margin=12))
        side = container(column(widgets.scrolling(panels)), "panel", width=352)
        self.setLayout(row(middle, side, spacing=0))

    def _pick(self, key: int) -> None:
        self.photo.picked = key
        self._refresh()
        self.editor.choose(BOX if self.editor.box else None)
        self.editor.take_keyboard()

    def _change(self, change: Change) -> None:
        answered = self.photo.is_answered_by(change)
        self._review.announce(self.photo.change(change))
        if answered:
            self.decided.emit()

    def _load_picture(self, row: int) -> Thumbnail:
        try:
            return load_crop(self._review.session.source.paths[row], None, _SIDE, _SIDE)
        except PhotoError as error:
            return Thumbnail(problem=str(error))

    def _load_analysis(self, row: int) -> Analysis | None:
        context = self._review.context
        try:
            return context.library.features.analyze(context.model, self._review.session.source.paths[row])
        except (PhotoError, BackboneMissingError):  # The audit reports both.
            return None

    def _take_loaded(self, row: int) -> None:
        if row in self._wanted[:1]:
            self._refresh()

    def _analyse_again(self) -> None:
        self._analyses.values.clear()
        self._analyses.request(self._wanted)

    def _refresh(self) -> None:
        if not self._wanted:
            return
        photo, session = self.photo, self._review.session
        photo.queue, photo.analysis = self._review.queue, self._analyses.values.get(self._wanted[0])
        labels, analysis, path = photo.labels, photo.box_analysis, session.path(photo.row)
        self._show_picture()
        by_box = session.by_box or bool(photo.proposals)
        with_landmarks = session.has_landmarks or bool(labels.landmarks) or not by_box
        if self.editor.image is not None:
            if analysis and with_landmarks:
                names = labels.landmarks or predicted_points(analysis)
                self.editor.set_heatmaps(analysis.heatmaps, analysis.crop, list(names))
            else:
                self.editor.set_analysis(None)
        boxes = photo.boxes if by_box else {}
        self.editor.show_labels(labels, BoxOverlay(session.schema, boxes, photo.selected, photo.suggested))
        self.landmarks.show_analysis(analysis)
        self.landmarks.setVisible(with_landmarks)
        self.labels.show_labels(labels, photo.predicted)
        self.labels.setVisible(photo.takes_labels)
        self.columns.show_row(photo.row if photo.row < len(session.source) else self._wanted[0])
        self._show_boxes()
        self._show_neighbours()
        self.reason.setText(photo.heading)
        sureness = question.sureness if (question := photo.question) else ""
        location = sureness, class_text(labels.split), "/".join(path.parts[-2:])
        self._location.setText(" · ".join(filter(None, location)))
        self._location.setToolTip(widgets.plain_tooltip(str(path)))
        self.verdicts.show_photo(photo)

    def _show_boxes(self) -> None:
        if self._wanted:
            editor = self.editor
            self.boxes.show_photo(self.photo, drawing=editor.draws_boxes, moving=editor.chosen == BOX)

    def _show_neighbours(self) -> None:
        photo, (copies, others) = self.photo, self.photo.nearby
        topic = photo.finding.topic if photo.finding else CATEGORY
        if (self._nearby, self._topic) != (copies + others, topic):
            self._nearby, self._topic = copies + others, topic
            self.neighbours.set_source(NeighbourSource(photo.session, np.array(self._nearby), copies, topic))
        self._side.setVisible(bool(self._nearby))
        self.neighbours.viewport().update()

    def _show_picture(self) -> None:
        picture = self._pictures.values.get(self._wanted[0])
        if picture and picture.image is not None and self.editor.image is None:
            self.editor.set_photo(picture.image, picture.width, picture.height)
        self._unreadable.text.setText(picture.problem if picture else "")
        self._stage.setCurrentWidget(self._unreadable if picture and picture.problem else self.editor)
