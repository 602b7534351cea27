"""Step 4: how the model does on photos that it wasn't trained on."""

from collections.abc import Callable

from PySide6.QtWidgets import QWidget

from fashion_browser.evaluation.outcome import Outcome, Scores, score
from fashion_browser.translation import N_, _
from fashion_browser.ui import dialogs
from fashion_browser.ui.charts.confusion import ConfusionMatrix
from fashion_browser.ui.charts.matrix_view import cell_text
from fashion_browser.ui.context import AppContext, sentence_for
from fashion_browser.ui.controls.progress_strip import ProgressStrip
from fashion_browser.ui.grid.view import ThumbnailGrid
from fashion_browser.ui.widgets import Label, StatusLabel, button, column, row
from fashion_browser.ui.wizard.samples import LabelledPhotos
from fashion_browser.ui.wizard.score_table import ScoreTable
from fashion_browser.ui.wizard.wording import detail_of, headline_of
from fashion_browser.wording import label_text

_OTHERS = {"plain_bce": N_("F1,\nplain BCE"), "current": N_("F1,\ncurrent")}


class ResultsStep(QWidget):
    def __init__(self, context: AppContext, compare: Callable[[], object]) -> None:
        super().__init__()
        self._context = context
        self._worker = context.worker(self)
        self.scores: Scores | None = None
        self.headline, self.detail = Label(role="heading", wrap=True), StatusLabel()
        self.progress = ProgressStrip(_("Skip"))
        self.table, self.confusion = ScoreTable(), ConfusionMatrix()
        charts = row(self.table, self.confusion, spacing=16)
        charts.setStretchFactor(self.confusion, 1)
        self.compare_button = button(_("Compare with another run…"), compare)
        heading = row(
            column(self.headline, self.detail, spacing=4), column(self.compare_button, None), spacing=16
        )
        heading.setStretch(0, 1)
        layout = column(heading, self.progress, 6, charts, None, spacing=4, margin=14)
        layout.setStretchFactor(charts, 1000)
        self.setLayout(layout)
        self.confusion.cell_clicked.connect(self.show_photos)
        self.progress.cancelled.connect(self._skip)

    def show_outcome(self, outcome: Outcome) -> None:
        self.scores = None
        self.table.hide()
        self.confusion.hide()
        self.headline.setText(_("“{name}” is ready").format(name=outcome.stored.name))
        if not len(outcome.held_out):
            self.detail.say(_("There were too few photos to hold any back, so it can't be scored."))
            return
        self.detail.say("")
        self.progress.start(_("Scoring it on photos that it wasn't trained on"))
        current, features = self._context.model, self._context.library.features
        self._worker.latest(
            lambda task: score(outcome, current, features, task.progress),
            lambda scores: self._show_scores(outcome, scores),
            failed=self._fail,
            progress=self.progress.advance,
        )

    def show_photos(self, given: int, predicted: int) -> None:
        if self.scores is None:
            return
        report = self.scores.own
        rows = report.rows_in(given, predicted)
        title = cell_text(len(rows), label_text(report.names[given]), label_text(report.names[predicted]))
        grid = ThumbnailGrid(title, size=160, caption_lines=2)
        grid.set_source(LabelledPhotos(report.dataset, rows))
        dialog = dialogs.Dialog(self, title, Label(title, "heading", wrap=True), grid)
        dialog.finished.connect(grid.shut_down)
        dialog.resize(820, 560)
        dialog.open()

    def _show_scores(self, outcome: Outcome, scores: Scores) -> None:
        self.scores, own = scores, scores.own
        self.progress.finish()
        self.headline.setText(headline_of(outcome, scores))
        self.detail.say(detail_of(outcome, scores))
        columns = {
            _("Precision"): _("Of what the model gave this label, the share that has it."),
            _("Recall"): _("Of what has this label, the share that the model found."),
            _("F1"): _("Precision and recall in one figure."),
        }
        columns |= {_(_OTHERS[name]): _("Shown where it has the same label.") for name in scores.others}
        self.table.show_rows(columns, scores.rows())
        self.table.setVisible(bool(own.rows))
        self.confusion.set_matrix(own.names, own.confusion)
        self.confusion.setVisible(bool(own.confusion.any()))

    def _skip(self) -> None:
        self._worker.cancel()
        self.progress.finish()
        self.detail.say(_("Scoring was skipped."))

    def _fail(self, error: Exception) -> None:
        self.progress.finish()
        self.detail.say(sentence_for(error), "danger")
