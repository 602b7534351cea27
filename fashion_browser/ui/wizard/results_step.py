"""Step 4: the model's scores on held-out photos, and the dialog that compares two runs."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from PySide6.QtCore import QLocale, Qt
from PySide6.QtWidgets import QHeaderView, QStyledItemDelegate, QTableWidget, QTableWidgetItem, QWidget

from fashion_browser.datasets.dataset import Dataset
from fashion_browser.evaluation.comparison import (
    OutcomeScores,
    RunComparison,
    TrainingOutcome,
    compare_runs,
    differences,
    likeliest_pair,
    score_outcome,
)
from fashion_browser.inference import store
from fashion_browser.inference.model import Model
from fashion_browser.translation import N_, _
from fashion_browser.ui import dialogs
from fashion_browser.ui.charts import ConfusionMatrix, cell_text
from fashion_browser.ui.forms import set_up_table, tabbed
from fashion_browser.ui.grid.view import ThumbnailGrid
from fashion_browser.ui.models import origin_of
from fashion_browser.ui.page import AppContext, sentence_for
from fashion_browser.ui.tasks import Task
from fashion_browser.ui.widgets import (
    ProgressStrip,
    StatusLabel,
    TextLabel,
    button,
    choice_box,
    column,
    container,
    plain_tooltip,
    row,
)
from fashion_browser.ui.wizard.common import LabelledPhotos, results_detail, results_headline
from fashion_browser.wording import label_text, model_title

_NAME_WIDTH, _NUMBER_WIDTH = 140, 74
_INDEX_ROLE = Qt.ItemDataRole.UserRole


class ScoreTable(QTableWidget):
    """A table with a row a label, whose shares show as percentages and sort as numbers."""

    def __init__(self) -> None:
        super().__init__()
        set_up_table(self, _("Scores by label"))
        self.setItemDelegate(_PercentDelegate(self))
        self.setEditTriggers(self.EditTrigger.NoEditTriggers)
        self.setSelectionBehavior(self.SelectionBehavior.SelectRows)
        self.setWordWrap(False)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 9)
        self.horizontalHeader().setDefaultSectionSize(_NUMBER_WIDTH)

    def show_rows(self, columns: Mapping[str, str], rows: Sequence[Sequence[Any]]) -> None:
        """Shows rows of a label's name, group and count, and a value for each of `columns`.

        `columns` maps each title to its tooltip.
        """
        scored = _("How many of the scored photos or boxes have the label.")
        columns = {_("Label"): "", _("Scored"): scored, **columns}
        self.setSortingEnabled(False)
        self.clear()
        self.setColumnCount(len(columns))
        for column_index, (title, meaning) in enumerate(columns.items()):
            heading = _cell(title, column_index)
            heading.setToolTip(meaning)
            self.setHorizontalHeaderItem(column_index, heading)
        self.setRowCount(len(rows))
        order = sorted(range(len(rows)), key=lambda index: (rows[index][1], -rows[index][2]))
        for position, index in enumerate(order):
            name, group, *values = rows[index]
            title = f"{label_text(name)} ({label_text(group)})" if group else label_text(name)
            for column_index, value in enumerate([title, *values]):
                cell = _cell(value, column_index)
                cell.setData(_INDEX_ROLE, index)
                self.setItem(position, column_index, cell)
        header = self.horizontalHeader()
        header.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        header.setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        self.setSortingEnabled(True)
        self.setMinimumWidth(_NAME_WIDTH + _NUMBER_WIDTH * (len(columns) - 1))

    def selected(self) -> int | None:
        """Returns the selected row's index among those given to `show_rows`."""
        return next((cell.data(_INDEX_ROLE) for cell in self.selectedItems()), None)


def _cell(value: str | float | None, column_index: int) -> QTableWidgetItem:
    item = QTableWidgetItem()
    item.setData(Qt.ItemDataRole.DisplayRole, value)
    side = Qt.AlignmentFlag.AlignRight if column_index else Qt.AlignmentFlag.AlignLeft
    item.setTextAlignment(side | Qt.AlignmentFlag.AlignVCenter)
    if isinstance(value, str):
        item.setToolTip(plain_tooltip(value))
    return item


class _PercentDelegate(QStyledItemDelegate):
    def displayText(self, value: Any, locale: QLocale | QLocale.Language) -> str:
        return f"{value:.0%}" if isinstance(value, float) else super().displayText(value, locale)


class _Scoring(QWidget):
    """A headline and a line of detail, with the progress or the failure of the scoring behind them."""

    def __init__(self, context: AppContext, skip_text: str | None) -> None:
        super().__init__()
        self.worker = context.worker(self)
        self.headline, self.detail = TextLabel(role="heading", wrap=True), StatusLabel()
        self.progress = ProgressStrip(skip_text)
        self.setLayout(column(self.headline, self.detail, self.progress, spacing=4))
        self.progress.cancelled.connect(lambda: self.end(_("Scoring was skipped.")))

    def start(self, title: str, work: Callable[[Task], Any], done: Callable[[Any], object]) -> None:
        self.detail.say("")
        self.progress.start(title)
        self.worker.latest(work, done, failed=self._fail, progress=self.progress.advance)

    def end(self, detail: str, role: str = "muted") -> None:
        self.worker.cancel()
        self.progress.finish()
        self.detail.say(detail, role)

    def _fail(self, error: Exception) -> None:
        self.end(sentence_for(error), "danger")


_OTHERS = {"plain_bce": N_("F1,\nplain BCE"), "current": N_("F1,\ncurrent")}


class ResultsStep(QWidget):
    def __init__(self, context: AppContext, compare: Callable[[], object]) -> None:
        super().__init__()
        self._context = context
        self.scores: OutcomeScores | None = None
        self.summary = _Scoring(context, _("Skip"))
        self.table, self.confusion = ScoreTable(), ConfusionMatrix()
        charts = row(self.table, self.confusion, spacing=16, grow=self.confusion)
        self.compare_button = button(_("Compare with another run…"), compare)
        heading = row(self.summary, column(self.compare_button, None), spacing=16, grow=self.summary)
        layout = column(heading, 6, charts, None, spacing=4, margin=14)
        layout.setStretchFactor(charts, 1000)
        self.setLayout(layout)
        self.confusion.cell_clicked.connect(self.show_photos)

    def show_outcome(self, outcome: TrainingOutcome) -> None:
        self.scores = None
        self.table.hide()
        self.confusion.hide()
        self.summary.headline.setText(_("“{name}” is ready").format(name=outcome.stored.name))
        if not len(outcome.held_out):
            self.summary.end(_("There were too few photos to hold any back, so it can't be scored."))
            return
        current, features = self._context.model, self._context.library.features
        self.summary.start(
            _("Scoring it on photos that it wasn't trained on"),
            lambda task: score_outcome(outcome, current, features, task.progress),
            partial(self._show_scores, outcome),
        )

    def show_photos(self, given: int, predicted: int) -> None:
        if self.scores is None:
            return
        report = self.scores.trained
        rows = report.rows_in(given, predicted)
        title = cell_text(len(rows), label_text(report.names[given]), label_text(report.names[predicted]))
        grid = ThumbnailGrid(title, size=160, caption_lines=2)
        grid.set_source(LabelledPhotos(report.dataset, rows))
        dialog = dialogs.Dialog(self, title, TextLabel(title, "heading", wrap=True), grid)
        dialog.finished.connect(grid.shut_down)
        dialog.resize(820, 560)
        dialog.open()

    def _show_scores(self, outcome: TrainingOutcome, scores: OutcomeScores) -> None:
        self.scores, report = scores, scores.trained
        self.summary.headline.setText(results_headline(outcome, scores))
        self.summary.end(results_detail(outcome, scores))
        columns = {
            _("Precision"): _("Of what the model gave this label, the share that has it."),
            _("Recall"): _("Of what has this label, the share that the model found."),
            _("F1"): _("Precision and recall in one figure."),
        }
        columns |= {_(_OTHERS[name]): _("Shown where it has the same label.") for name in scores.others}
        self.table.show_rows(columns, scores.rows())
        self.table.setVisible(bool(report.rows))
        self.confusion.set_matrix(report.names, report.confusion)
        self.confusion.setVisible(bool(report.confusion.any()))


class ComparisonDialog(dialogs.Dialog):
    """Two runs side by side, on the photos that neither learned from."""

    def __init__(
        self, parent: QWidget, context: AppContext, dataset: Dataset, latest: store.StoredModel | None
    ) -> None:
        self.before, self.after = choice_box(_("Before"), {}), choice_box(_("After"), {})
        self.summary, self.table = _Scoring(context, None), ScoreTable()
        self.grids = [ThumbnailGrid(name, size=128, caption_lines=2) for name in (_("Mended"), _("Broken"))]
        self.tabs = tabbed(_("The photos that changed"), dict.fromkeys(self.grids, ""))
        self.all_button = button(_("Show every label's"), self.table.clearSelection, "link")
        self.tabs.setCornerWidget(self.all_button)
        self._changes = container(row(self.table, self.tabs, spacing=16, grow=self.tabs))
        body = column(self.summary, 6, self._changes, None, spacing=4)
        body.setStretchFactor(self._changes, 1000)
        runs = row(TextLabel(_("Before")), self.before, 12, TextLabel(_("After")), self.after, None)
        super().__init__(parent, _("Compare two runs"), runs, body)
        self._context, self._dataset = context, dataset
        self._models: list[store.StoredModel] = []
        self.comparison: RunComparison | None = None
        self._changes.hide()
        self.resize(1100, 640)
        for box in (self.before, self.after):
            box.activated.connect(self._compare)
        self.table.itemSelectionChanged.connect(self._show_photos)
        self.finished.connect(self._shut_down)
        self.summary.worker.latest(
            lambda task: store.list_models(context.first_model_dir), partial(self._offer, latest)
        )

    def _offer(self, latest: store.StoredModel | None, models: list[store.StoredModel]) -> None:
        self._models = models
        pair = likeliest_pair(models, self._dataset.name, latest)
        for box, index in zip((self.before, self.after), pair, strict=True):
            box.addItems([f"{model_title(model.name)} · {origin_of(model)}" for model in models])
            box.setCurrentIndex(index)
        self._compare()

    def _compare(self) -> None:
        folders = [self._models[box.currentIndex()].folder for box in (self.before, self.after)]
        backbone_dir, features = self._context.model.backbone_dir, self._context.library.features

        def compare(task: Task) -> tuple[RunComparison, str]:
            before, after = (Model(folder, backbone_dir) for folder in folders)
            comparison = compare_runs(self._dataset, before, after, features, progress=task.progress)
            return comparison, comparison.sentence

        self.comparison = None
        self._changes.hide()
        self.summary.headline.clear()
        title = _("Scoring both on the photos that neither learned from")
        self.summary.start(title, compare, lambda done: self._show(*done))

    def _show(self, comparison: RunComparison, sentence: str) -> None:
        self.comparison = comparison
        self.summary.headline.setText(sentence)
        before, after = (model.card for model in comparison.models)
        self.summary.end(" ".join([*differences(before, after), *comparison.notes]))
        columns = {
            _("F1\nbefore"): "",
            _("F1\nafter"): "",
            _("Mended"): _("Wrong before, and right now."),
            _("Broken"): _("Right before, and wrong now."),
        }
        rows = [(*label[:5], len(label.mended), len(label.broken)) for label in comparison.labels]
        self.table.show_rows(columns, rows)
        self._changes.show()
        self._show_photos()

    def _show_photos(self) -> None:
        if (comparison := self.comparison) is None:
            return
        index = self.table.selected()
        chosen = comparison if index is None else comparison.labels[index]
        self.all_button.setVisible(index is not None)

        def answers(row: int) -> str:
            return " → ".join(map(label_text, filter(None, comparison.answers(row))))

        titles = (_("Mended ({count:,})"), _("Broken ({count:,})"))
        for tab, rows in enumerate((chosen.mended, chosen.broken)):
            self.grids[tab].set_source(LabelledPhotos(comparison.dataset, rows, answers))
            self.tabs.setTabText(tab, titles[tab].format(count=len(rows)))

    def _shut_down(self) -> None:
        self.summary.worker.cancel()
        for grid in self.grids:
            grid.shut_down()
