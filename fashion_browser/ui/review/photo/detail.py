"""One photo: why it is suspect, its labels, its landmarks and its neighbours."""

from collections.abc import Sequence

import numpy as np
from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QLayout, QStackedWidget, QWidget

from fashion_browser.curation.audit.findings import Finding
from fashion_browser.curation.edits.annotation import (
    CATEGORY,
    EXCLUDED,
    LANDMARKS_TOPIC,
    Change,
    Point,
    predicted_points,
    topic_of,
)
from fashion_browser.curation.review.suggestions import Predicted, predicted_labels, starting_labels
from fashion_browser.ui.grid.view import ThumbnailGrid
from fashion_browser.ui.review.photo.editor import LabelEditor
from fashion_browser.ui.review.photo.labels_panel import LabelsPanel
from fashion_browser.ui.review.photo.landmarks_panel import LandmarksPanel
from fashion_browser.ui.review.photo.prefetch import Prefetcher
from fashion_browser.ui.review.photo.verdict_bar import VerdictBar
from fashion_browser.ui.review.sources import NeighbourSource
from fashion_browser.ui.review.state import OpenReview
from fashion_browser.ui.widgets import (
    ElidedLabel,
    EmptyState,
    Label,
    column,
    container,
    plain_tooltip,
    row,
    scrolling,
)

_NEIGHBOURS_WIDTH, _PANEL_WIDTH = 196, 352


class DetailView(QWidget):
    decided = Signal()  # Time to move on.
    stepped = Signal(int)
    photo_requested = Signal(int)

    def __init__(self, review: OpenReview) -> None:
        super().__init__()
        self._review = review
        self.row: int | None = None
        self.finding: Finding | None = None
        self._upcoming: Sequence[int] = ()
        self._predicted: Predicted = {}
        self.photos = Prefetcher(review, self)
        self.reason, self._place = Label(role="heading", wrap=True), ElidedLabel(role="caption")
        self.editor = LabelEditor()
        self._unreadable = EmptyState("image", "This photo can't be shown")
        self._stage = QStackedWidget()
        for widget in (self.editor, self._unreadable):
            self._stage.addWidget(widget)
        self.verdicts = VerdictBar(self.accept, self.keep, self.exclude, self.accept_pair)
        self.neighbours = ThumbnailGrid("Nearest neighbours", size=68, shape=1.0)
        self._neighbours_title = Label(role="section")
        self.labels, self.landmarks = LabelsPanel(review.session.schema), LandmarksPanel(self.editor)
        self._lay_out()
        self.setFocusProxy(self.editor)

        for source in (self.editor, self.labels):
            source.changed.connect(self._change)
        self.labels.finished.connect(self.take_keyboard)
        self.neighbours.activated.connect(lambda at: self.photo_requested.emit(self._nearby()[at]))
        self.photos.loaded.connect(self._take_loaded)
        review.edited.connect(self._refresh)
        review.audited.connect(self._show_neighbours)
        review.context.model_changed.connect(self._analyse_again)

    @property
    def is_waiting(self) -> bool:
        """True while the suspect on show has yet to be decided."""
        return bool(
            self.finding and not self._review.session.is_settled(self.finding.row, self.finding.topic)
        )

    def show_photo(self, row: int, finding: Finding | None, upcoming: Sequence[int] = ()) -> None:
        if row != self.row:
            self.editor.set_photo(None)
        self.row, self.finding, self._upcoming = row, finding, upcoming
        self.photos.want([row, *upcoming])
        source = self._review.session.source
        self._place.setText(
            " · ".join(filter(None, (source.splits[row], "/".join(source.paths[row].parts[-2:]))))
        )
        self._place.setToolTip(plain_tooltip(str(source.paths[row])))
        self._show_neighbours()

    def add_above(self, tools: QLayout) -> None:
        self._heading.insertLayout(0, tools)

    def take_keyboard(self) -> None:
        self.editor.setFocus(Qt.FocusReason.MouseFocusReason)  # This reason draws no ring round the photo.

    def accept(self) -> None:
        if self.row is not None and (proposal := self._proposal()):
            self._review.edit(proposal[0], {self.row: proposal[1]}, self.finding)
            self.decided.emit()

    def accept_pair(self) -> None:
        queue, finding = self._review.queue, self.finding
        if queue and finding and self.is_waiting and len(changes := queue.pair_changes(finding)) > 1:
            title = f"{finding.remedy}, on {len(changes):,} photos"
            self._review.edit(title, changes)
            self._review.context.notify(f"{title}.", ("Undo", self._review.undo))
            self.decided.emit()

    def keep(self) -> None:
        if self.finding and self.is_waiting:
            self._review.keep(self.finding)
        self.decided.emit()

    def exclude(self) -> None:
        if self.row is None:
            return
        excluded = not self._review.session.labels(self.row).excluded
        self._review.edit(
            f"{'Exclude' if excluded else 'Include'} the photo",
            {self.row: {EXCLUDED: excluded}},
            self.finding,
        )
        if excluded:
            self.decided.emit()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Right, Qt.Key.Key_Down, Qt.Key.Key_Left, Qt.Key.Key_Up):
            self.stepped.emit(1 if event.key() in (Qt.Key.Key_Right, Qt.Key.Key_Down) else -1)
        else:
            event.ignore()

    def _lay_out(self) -> None:
        self._neighbours_title.setIndent(12)
        side = container(column(self._neighbours_title, self.neighbours, spacing=0))
        side.setFixedWidth(_NEIGHBOURS_WIDTH)
        self._heading = column(self.reason, self._place, spacing=2)
        self._heading.setContentsMargins(0, 0, 12, 0)
        middle = column(self._heading, row(self._stage, side, spacing=4), self.verdicts, spacing=10)
        middle.setStretch(1, 1)
        middle.setContentsMargins(16, 12, 2, 12)
        panel = container(
            column(scrolling(container(column(self.labels, self.landmarks, None, margin=12)))), "panel"
        )
        panel.setFixedWidth(_PANEL_WIDTH)
        self.setLayout(row(middle, panel, spacing=0))

    def _proposal(self) -> tuple[str, Change] | None:
        """What Accept would do. A photo with no category takes every prediction that it has no label for."""
        if self.row is None or (labels := self._review.session.labels(self.row)).excluded:
            return None
        finding = self.finding if self.is_waiting else None
        if labels.category is None and (finding is None or finding.topic == CATEGORY):
            source = self._review.session.source
            wants_landmarks = self._review.session.has_landmarks or not source.schema.categories
            analysis = self.photos.analyses.get(self.row) if wants_landmarks else None
            start = {
                **starting_labels(labels, self._predicted, analysis),
                **((finding and finding.change) or {}),
            }
            if start:
                return (finding.remedy if finding and len(start) == 1 else "Use the predictions"), start
        return (finding.remedy, finding.change) if finding and finding.change else None

    def _change(self, title: str, change: Change) -> None:
        if self.row is None:
            return
        # Landmarks take several moves to mend, so there the curator says when to go on.
        topic = self.finding.topic if self.finding and self.is_waiting else None
        answered = topic != LANDMARKS_TOPIC and topic in {topic_of(key) for key in change}
        self._review.edit(title, {self.row: change}, self.finding)
        if answered:
            self.decided.emit()

    def _nearby(self) -> list[int]:
        audit, row = self._review.audit, self.row
        return (
            [*audit.copies_of(row), *audit.neighbours_of(row).tolist()] if audit and row is not None else []
        )

    def _show_neighbours(self) -> None:
        if self.row is None:
            return
        audit, rows = self._review.audit, np.array(self._nearby(), int)
        copies, topic = (
            audit.copies_of(self.row) if audit else [],
            self.finding.topic if self.finding else CATEGORY,
        )
        self.neighbours.set_source(NeighbourSource(self._review.session, rows, copies, topic))
        self._neighbours_title.setText("Nearest neighbours" if len(rows) else "")
        self._refresh()

    def _take_loaded(self, row: int) -> None:
        if row == self.row:
            self._refresh()

    def _analyse_again(self) -> None:
        self.photos.analyses.clear()
        if self.row is not None:
            self.photos.want([self.row, *self._upcoming])

    def _refresh(self) -> None:
        if self.row is None:
            return
        session, queue = self._review.session, self._review.queue
        labels, analysis = session.labels(self.row), self.photos.analyses.get(self.row)
        waiting = self.finding if self.is_waiting else None
        self._predicted = predicted_labels(self.row, session.schema, self._review.audit, analysis)
        self._show_picture(self.row)
        if analysis and self.editor.image is not None:
            self.editor.set_heatmaps(
                analysis.heatmaps, analysis.region, list(labels.landmarks or predicted_points(analysis))
            )
        moves = labels.changed(waiting.change or {}).landmarks if waiting else {}
        suggested: dict[str, Point] = {
            name: to for name, to in moves.items() if to != labels.landmarks.get(name)
        }
        self.editor.show_labels(labels, suggested)
        self.landmarks.show_analysis(analysis)
        self.labels.show_labels(labels, session.schema, self._predicted)
        self.neighbours.viewport().update()
        self.reason.setText(self.finding.sentence if self.finding else session.source.paths[self.row].name)
        proposal, pair = self._proposal(), len(queue.pair_changes(waiting)) if queue and waiting else 0
        self.verdicts.show_choices(
            proposal and proposal[0], proposal and proposal[1], waiting, labels.excluded, pair
        )

    def _show_picture(self, row: int) -> None:
        picture = self.photos.pictures.get(row)
        if picture and picture.image is not None and self.editor.image is None:
            self.editor.set_photo(picture.image, picture.width, picture.height)
        self._unreadable.text.setText(picture.problem if picture else "")
        self._stage.setCurrentWidget(self._unreadable if picture and picture.problem else self.editor)
