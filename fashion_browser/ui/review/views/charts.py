"""The Charts view: photos per category, and given against predicted categories."""

from fashion_browser.curation.review.overview import Filter, Overview
from fashion_browser.translation import _
from fashion_browser.ui.charts.confusion import ConfusionMatrix
from fashion_browser.ui.charts.distribution import DistributionChart
from fashion_browser.ui.review.state import OpenReview
from fashion_browser.ui.review.views.view import View
from fashion_browser.ui.widgets import EmptyState, Label, column, container, row
from fashion_browser.wording import label_text, percent, plural


class ChartsView(View):
    def __init__(self, review: OpenReview) -> None:
        super().__init__(review)
        self.overview: Overview | None = None
        self.distribution, self.confusion = DistributionChart(), ConfusionMatrix()
        self._spread, self._agreement = Label(role="caption", wrap=True), Label(role="caption", wrap=True)
        self._unjudged = EmptyState(
            "grid-four",
            _("No predictions yet"),
            _("They appear once some photos with categories have been analysed."),
        )
        left = container(
            column(
                Label(_("Labels per category"), "heading"),
                self._spread,
                self.distribution,
                spacing=4,
                margin=14,
            ),
            "panel",
        )
        left.setFixedWidth(330)
        title = Label(_("Given against predicted"), "heading")
        right = column(title, self._agreement, 4, self.confusion, self._unjudged, spacing=4, margin=14)
        for widget in (self.confusion, self._unjudged):
            right.setStretchFactor(widget, 1)
        self.setLayout(row(left, right, spacing=0))
        self.distribution.bar_clicked.connect(self._open)
        self.confusion.cell_clicked.connect(self._open)

    def take_keyboard(self) -> None:
        self.distribution.setFocus()

    def refresh(self) -> None:
        corrections, queue = self._review.session.corrections, self._review.queue
        self._worker.latest(lambda task: Overview(corrections, queue).counted(), self._show)

    def _show(self, overview: Overview) -> None:
        self.overview, counts, confusion = overview, overview.counts, overview.confusion
        used = counts[counts > 0]
        self.distribution.set_counts(overview.names, counts)
        spread = _("No photo has a category yet.")
        if len(used):
            spread = plural(
                "{count} category is in use, {most:,} times. Click it to see where.",
                "{count} categories are in use, {least:,} to {most:,} times each. Click one to see where.",
                len(used),
                least=used.min(),
                most=used.max(),
            )
        self._spread.setText(spread)
        self.confusion.set_matrix(overview.names, confusion)
        self.confusion.setVisible(bool(confusion.any()))
        self._unjudged.setVisible(not confusion.any())
        agreeing = confusion.trace() / max(confusion.sum(), 1)
        self._agreement.setText(
            _(
                "Labels are predicted from the other photos, and {share} agree. Click a cell to see them."
            ).format(share=percent(agreeing))
        )
        self._agreement.setVisible(bool(confusion.any()))

    def _open(self, given: int, predicted: int | None = None) -> None:
        if not (overview := self.overview):
            return
        if predicted is None:
            self.rows_chosen.emit(Filter(category=overview.names[given]))
        else:
            title = _("Labelled {given}, predicted {predicted}")
            title = title.format(
                given=label_text(overview.names[given]), predicted=label_text(overview.names[predicted])
            )
            self.rows_chosen.emit(Filter(among=overview.confused(given, predicted), title=title))
