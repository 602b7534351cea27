"""Step 4: how the model does on photos that it wasn't trained on."""

from PySide6.QtWidgets import QWidget

from fashion_browser.garments import display_name
from fashion_browser.ui import dialogs
from fashion_browser.ui.charts.confusion import ConfusionMatrix
from fashion_browser.ui.context import AppContext, sentence_for
from fashion_browser.ui.controls.progress_strip import ProgressStrip
from fashion_browser.ui.grid.view import ThumbnailGrid
from fashion_browser.ui.widgets import Label, StatusLabel, column, counted, row
from fashion_browser.ui.wizard.outcome import PLAIN_BCE, Outcome, Scores, score
from fashion_browser.ui.wizard.samples import LabelledPhotos
from fashion_browser.ui.wizard.score_table import ScoreTable

_SPLITS = {"test": "test photo", "val": "validation photo"}


class ResultsStep(QWidget):
    def __init__(self, context: AppContext) -> None:
        super().__init__()
        self._context = context
        self._worker = context.worker(self)
        self.scores: Scores | None = None
        self.headline, self.detail = Label(role="heading", wrap=True), StatusLabel()
        self.progress = ProgressStrip("Skip")
        self.table, self.confusion = ScoreTable(), ConfusionMatrix()
        charts = row(self.table, self.confusion, spacing=16)
        charts.setStretchFactor(self.confusion, 1)
        layout = column(self.headline, self.detail, self.progress, 6, charts, None, spacing=4, margin=14)
        layout.setStretchFactor(charts, 1000)
        self.setLayout(layout)
        self.confusion.cell_clicked.connect(self.show_photos)
        self.progress.cancelled.connect(self._skip)

    def show_outcome(self, outcome: Outcome) -> None:
        self.scores = None
        self.table.hide()
        self.confusion.hide()
        self.headline.setText(f"“{outcome.stored.name}” is ready")
        if not len(outcome.held_out):
            self.detail.say("There were too few photos to hold any back, so it can't be scored.")
            return
        self.detail.say("")
        self.progress.start("Scoring it on photos that it wasn't trained on")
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
        labelled, taken_for = (display_name(report.names[index]) for index in (given, predicted))
        title = f"{counted(len(rows), 'photo')} labelled {labelled}, predicted {taken_for}"
        grid = ThumbnailGrid(title, size=160, caption_lines=2)
        grid.set_source(LabelledPhotos(report.dataset, rows))
        dialog = dialogs.Dialog(self, title, Label(title, "heading", wrap=True), grid)
        dialog.finished.connect(grid.shut_down)
        dialog.resize(820, 560)
        dialog.open()

    def _show_scores(self, outcome: Outcome, scores: Scores) -> None:
        self.scores, own = scores, scores.own
        self.progress.finish()
        photos = counted(int(own.confusion.sum()) or len(own.dataset), _SPLITS[outcome.split])
        sentences = ["None of them was trained on."]
        if own.confusion.any():
            self.headline.setText(f"The top category is right for {own.accuracy:.0%} of {photos}")
            sentences.append(f"Mean F1 over the categories is {own.macro_f1:.0%}.")
            if plain := scores.others.get(PLAIN_BCE):
                sentences.append(
                    f"Plain BCE, on the same features, gets {plain.accuracy:.0%} right, "
                    f"with a mean F1 of {plain.macro_f1:.0%}."
                )
        else:
            self.headline.setText(f"Scores on {photos}")
        if (error := outcome.model.card.scores.get("landmark_ne_median")) is not None:
            sentences.append(
                f"On validation photos, a landmark is typically {error:.1%} of the garment's size out."
            )
        self.detail.say(" ".join(sentences))
        self.table.show_scores(scores)
        self.table.setVisible(bool(own.rows))
        self.confusion.set_matrix(own.names, own.confusion)
        self.confusion.setVisible(bool(own.confusion.any()))

    def _skip(self) -> None:
        self._worker.cancel()
        self.progress.finish()
        self.detail.say("Scoring was skipped.")

    def _fail(self, error: Exception) -> None:
        self.progress.finish()
        self.detail.say(sentence_for(error), "danger")
