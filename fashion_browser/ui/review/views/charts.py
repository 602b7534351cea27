"""The Charts view: photos per category, and given against predicted categories."""

from PySide6.QtCore import Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QWidget

from fashion_browser.curation.review.overview import Overview
from fashion_browser.garments import display_name
from fashion_browser.ui.charts.confusion import ConfusionMatrix
from fashion_browser.ui.charts.distribution import DistributionChart
from fashion_browser.ui.review.state import OpenReview
from fashion_browser.ui.widgets import EmptyState, Label, column, container, counted, row


class ChartsView(QWidget):
    rows_chosen = Signal(str, object)  # A title, and the dataset's rows.
    shown_detail = None

    def __init__(self, review: OpenReview) -> None:
        super().__init__()
        self._review = review
        self._worker = review.context.worker(self)
        self.overview: Overview | None = None
        self.distribution, self.confusion = DistributionChart(), ConfusionMatrix()
        self._spread, self._agreement = Label(role="caption", wrap=True), Label(role="caption", wrap=True)
        self._unjudged = EmptyState(
            "grid-four",
            "No predictions yet",
            "They appear once some photos with categories have been analysed.",
        )
        left = container(
            column(
                Label("Photos per category", "heading"), self._spread, self.distribution, spacing=4, margin=14
            ),
            "panel",
        )
        left.setFixedWidth(330)
        title = Label("Given against predicted", "heading")
        right = column(title, self._agreement, 4, self.confusion, self._unjudged, spacing=4, margin=14)
        for widget in (self.confusion, self._unjudged):
            right.setStretchFactor(widget, 1)
        self.setLayout(row(left, right, spacing=0))
        self.distribution.bar_clicked.connect(self._open)
        self.confusion.cell_clicked.connect(self._open)
        for signal in (review.edited, review.audited):
            signal.connect(self._refresh)

    def take_keyboard(self) -> None:
        self.distribution.setFocus()

    def showEvent(self, event: QShowEvent) -> None:
        self._refresh()

    def _refresh(self) -> None:
        if self.isVisible():
            session, audit = self._review.session, self._review.audit
            self._worker.latest(lambda _: Overview.of(session.source, session.changes, audit), self._show)

    def _show(self, overview: Overview) -> None:
        self.overview, counts, confusion = overview, overview.counts, overview.confusion
        used = counts[counts > 0]
        self.distribution.set_counts(overview.names, counts)
        spread = "No photo has a category yet."
        if len(used):
            classes = counted(len(used), "category", "categories")
            spread = f"{classes} in use, with {used.min():,} to {used.max():,} photos. Click one to see them."
        self._spread.setText(spread)
        self.confusion.set_matrix(overview.names, confusion)
        self.confusion.setVisible(bool(confusion.any()))
        self._unjudged.setVisible(not confusion.any())
        agreeing = confusion.trace() / max(confusion.sum(), 1)
        self._agreement.setText(
            f"Each photo is predicted from the others, and {agreeing:.0%} agree with their label. "
            "Click a cell to see its photos."
        )
        self._agreement.setVisible(bool(confusion.any()))

    def _open(self, given: int, predicted: int | None = None) -> None:
        if overview := self.overview:
            title = f"Labelled {display_name(overview.names[given])}"
            if predicted is not None:
                title += f", predicted {display_name(overview.names[predicted])}"
            self.rows_chosen.emit(title, overview.rows_of(given, predicted))
