"""Step 4: how well the model does on photos that it didn't learn from, alone or beside another run."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from PySide6 import QtWidgets
from PySide6.QtCore import QLocale, Qt
from PySide6.QtWidgets import QGridLayout, QHeaderView, QTableWidget, QTableWidgetItem, QWidget

from fashion_browser.datasets.dataset import Dataset
from fashion_browser.datasets.metrics import DetectionScores
from fashion_browser.datasets.report import THIRDS, Confusion
from fashion_browser.evaluation.comparison import RunComparison, compare_runs, differences, likeliest_pair
from fashion_browser.evaluation.outcome import CURRENT, PLAIN_BCE, RunScores, TrainingOutcome, score_outcome
from fashion_browser.inference import store
from fashion_browser.inference.model import Model
from fashion_browser.translation import N_, _
from fashion_browser.ui import dialogs, widgets
from fashion_browser.ui.charts import ConfusionMatrix, cell_text
from fashion_browser.ui.datasets import LabelledPhotos, name_text
from fashion_browser.ui.grid import ThumbnailGrid
from fashion_browser.ui.models import origin_of
from fashion_browser.ui.page import AppContext, TaskStrip
from fashion_browser.ui.tasks import Task
from fashion_browser.ui.widgets import TextLabel, button, choice_box, choose, column, container, row, tabbed
from fashion_browser.wording import class_text, label_title, model_title, percent

_NAME_WIDTH = 190
_INDEX_ROLE = Qt.ItemDataRole.UserRole


class ScoreTable(QTableWidget):
    """A table with a row a label, whose shares show as percentages and sort as numbers."""

    def __init__(self, number_width: int = 74) -> None:
        super().__init__()
        widgets.set_up_table(self, _("Scores by label"))
        self.setItemDelegate(_PercentDelegate(self))
        self.setEditTriggers(self.EditTrigger.NoEditTriggers)
        self.setSelectionBehavior(self.SelectionBehavior.SelectRows)
        self.setWordWrap(False)
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 9)
        self.horizontalHeader().setDefaultSectionSize(number_width)
        self.horizontalHeader().setHighlightSections(False)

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
        groups = list(dict.fromkeys(["", *(row[1] for row in rows)]))
        order = sorted(range(len(rows)), key=lambda index: (groups.index(rows[index][1]), -rows[index][2]))
        for position, index in enumerate(order):
            name, group, *values = rows[index]
            title = f"{class_text(name)} ({class_text(group)})" if group else class_text(name)
            for column_index, value in enumerate([title, *values]):
                cell = _cell(value, column_index)
                cell.setData(_INDEX_ROLE, index)
                self.setItem(position, column_index, cell)
        header = self.horizontalHeader()
        header.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        header.setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        self.setSortingEnabled(True)
        self.setMinimumWidth(_NAME_WIDTH + header.defaultSectionSize() * (len(columns) - 1))

    def selected(self) -> int | None:
        """Returns the selected row's index among those given to `show_rows`."""
        return next((cell.data(_INDEX_ROLE) for cell in self.selectedItems()), None)


def _cell(value: str | float | None, column_index: int) -> QTableWidgetItem:
    item = QTableWidgetItem()
    item.setData(Qt.ItemDataRole.DisplayRole, value)
    item.setTextAlignment(_side_of(column_index) | Qt.AlignmentFlag.AlignVCenter)
    if isinstance(value, str):
        item.setToolTip(widgets.plain_tooltip(value))
    return item


def _side_of(column_index: int) -> Qt.AlignmentFlag:
    return Qt.AlignmentFlag.AlignRight if column_index else Qt.AlignmentFlag.AlignLeft


class _PercentDelegate(QtWidgets.QStyledItemDelegate):
    def displayText(self, value: Any, locale: QLocale | QLocale.Language) -> str:
        return f"{value:.0%}" if isinstance(value, float) else super().displayText(value, locale)


_BASELINES = {PLAIN_BCE: N_("F1,\nplain BCE"), CURRENT: N_("F1,\ncurrent")}
_KINDS = {"categories": N_("Categories"), "attributes": N_("Attributes")}
_THIRDS = (N_("Commonest\nthird"), N_("Middle\nthird"), N_("Rarest\nthird"))


class _Tables:
    """A run's scores as the step's text and tables. Make it off the UI thread."""

    def __init__(self, outcome: TrainingOutcome, scores: RunScores) -> None:
        self.scores, report, notes = scores, scores.trained, scores.notes
        title_of = partial(name_text, report.dataset)
        if (error := outcome.model.card.scores.get("landmark_ne_median")) is not None:
            text = _("On validation photos, a landmark is typically {error:.1%} of the garment's size out.")
            notes.append(text.format(error=error))
        self.headline, self.notes = "\n".join(scores.headlines), " ".join(notes)

        self.rows: list[tuple[Any, ...]] = [(title_of(name), group, 0, 0) for name, group in scores.unscored]
        for label, score in report.rows.items():
            interval = f"{100 * score.f1_interval[0]:.0f}–{score.f1_interval[1]:.0%}"
            baselines = ((same := other.rows.get(label)) and same.f1 for other in scores.others.values())
            figures = score.photos, score.items, score.precision, score.recall, score.f1
            self.rows.append((title_of(score.name), score.group, *figures, interval, *baselines))

        # The mean F1 along the long tail: each line's look, and its cells.
        self.thirds: list[tuple[str, list[str]]] = []
        plain = scores.others[PLAIN_BCE].thirds if PLAIN_BCE in scores.others else {}
        for kind, means in report.thirds.items():
            self.thirds.append(("section", [_(_KINDS[kind]), *map(percent, means.values())]))
            if kind in plain:
                plain_means = (percent(plain[kind][third]) for third in THIRDS)
                self.thirds.append(("muted", [_("with plain BCE"), *plain_means]))

        self.confusions: dict[str, Confusion] = {}  # By group.
        for group in report.scored_groups:
            confusion = report.confusion(group)
            self.confusions[group] = replace(confusion, names=tuple(map(title_of, confusion.names)))


class ResultsStep(QWidget):
    def __init__(self, context: AppContext, compare: Callable[[], object]) -> None:
        super().__init__()
        self._context = context
        self.tables: _Tables | None = None
        self.headline = TextLabel(role="heading", wrap=True)
        self.scoring = TaskStrip(context.worker(self), _("Skip"))
        self._thirds = QGridLayout()
        self._thirds.setContentsMargins(12, 8, 12, 8)
        self._thirds.setHorizontalSpacing(14)
        self._thirds.setVerticalSpacing(1)
        self._thirds_card = container(self._thirds, "card")
        self.table, self.confusion = ScoreTable(number_width=104), ConfusionMatrix()
        self.group = choice_box(_("Show the confusions of"), {})
        chooser = row(TextLabel(self.group.accessibleName(), "muted"), self.group, None)
        self._mistakes = container(column(8, chooser, self.confusion, grow=self.confusion))
        self.finding = ScoreTable(number_width=104)
        pages = {
            container(column(8, self.finding)): _("Finding"),
            container(column(8, self.table)): _("Every label"),
            self._mistakes: _("Confusions"),
        }
        self.tabs = tabbed(_("Results"), pages)
        self.compare_button = button(_("Compare with another run…"), compare, "link")
        self.tabs.setCornerWidget(self.compare_button)
        summary = column(self.headline, self.scoring.status, self.scoring, None, spacing=4)
        heading = row(summary, column(self._thirds_card, None), spacing=16, grow=summary)
        layout = column(heading, self.tabs, None, spacing=4, margin=14)
        layout.setStretchFactor(self.tabs, 1000)
        self.setLayout(layout)
        self.scoring.cancelled.connect(lambda: self.scoring.end(_("Scoring was skipped.")))
        self.confusion.cell_clicked.connect(self.show_photos)
        self.group.currentIndexChanged.connect(self._show_confusion)
        self.table.itemSelectionChanged.connect(self._follow_table)
        self.table.itemActivated.connect(lambda: self.tabs.setCurrentWidget(self._mistakes))

    def show_outcome(self, outcome: TrainingOutcome) -> None:
        self.tables = None
        self.tabs.hide()
        self._thirds_card.hide()
        self.headline.setText(_("“{name}” is ready", name=outcome.stored.name))
        if not (len(outcome.held_out) or outcome.cross_validated):
            self.scoring.end(_("There were too few photos to hold any back, so it can't be scored."))
            return
        current, features = self._context.model, self._context.library.features

        def score(task: Task) -> _Tables:
            return _Tables(outcome, score_outcome(outcome, current, features, task.progress))

        self.scoring.run(_("Scoring it on photos that it wasn't trained on"), score, self._show)

    def show_photos(self, given: int, predicted: int) -> None:
        if self.tables is None:
            return
        confusion = self.tables.confusions[self.group.currentData()]
        rows, names = confusion.rows_in(given, predicted), confusion.names
        title = cell_text(len(rows), names[given], names[predicted])
        grid = ThumbnailGrid(title, size=160, caption_lines=2)
        grid.set_source(LabelledPhotos(self.tables.scores.trained.dataset, rows))
        dialog = dialogs.HeadedDialog(self, title, grid)
        dialog.finished.connect(grid.shut_down)
        dialog.resize(820, 560)
        dialog.open()

    def _show(self, tables: _Tables) -> None:
        self.headline.setText(tables.headline)
        self.scoring.status.say(tables.notes)
        self._show_thirds(tables.thirds)
        columns = {
            _("Distinct\nitems"): _("Copies, views of one item and photos kept together count as one."),
            _("Precision"): _("Of what the model gave this label, the share that has it."),
            _("Recall"): _("Of what has this label, the share that the model found."),
            _("F1"): _("Precision and recall in one figure."),
            _("Likely\nrange"): _("The 95% interval of F1, which is wide where there are few items."),
        }
        for name in tables.scores.others:
            columns[_(_BASELINES[name])] = _("Shown where it has the same label.")
        self.table.show_rows(columns, tables.rows)
        self._show_finding(tables.scores.finding)
        self.tables = tables
        titles = {group: label_title(group) if group else _("Categories") for group in tables.confusions}
        widgets.fill_choices(self.group, titles)
        self.tabs.setVisible(bool(tables.confusions))

    def _show_thirds(self, lines: list[tuple[str, list[str]]]) -> None:
        widgets.discard(*self._thirds_card.findChildren(TextLabel))
        for line, (role, cells) in enumerate([("muted", [_("Mean F1"), *map(_, _THIRDS)]), *lines]):
            for position, text in enumerate(cells):
                label = TextLabel(text, role)
                label.setAlignment(_side_of(position) | Qt.AlignmentFlag.AlignBottom)
                self._thirds.addWidget(label, line, position)
        self._thirds_card.setVisible(bool(lines))

    def _show_finding(self, finding: DetectionScores | None) -> None:
        columns = {
            _("Precision"): _("Of the boxes that the model drew for this class, the share that is right."),
            _("Recall"): _("Of this class's labelled boxes, the share that the model found by itself."),
            _("F1"): _("Precision and recall in one figure."),
            _("AP"): _("Average precision, as in COCO, where a box must overlap the labelled one by half."),
        }
        rows = [
            (score.name, "", score.labelled, score.precision, score.recall, score.f1, score.ap50)
            for score in (finding.classes if finding else [])
        ]
        self.finding.show_rows(columns, rows)
        self.tabs.setTabVisible(0, bool(finding))
        self.tabs.setTabText(1, _("Naming a given box") if finding else _("Every label"))
        self.tabs.setCurrentIndex(0 if finding else 1)

    def _follow_table(self) -> None:
        if self.tables and (index := self.table.selected()) is not None:
            group = self.tables.rows[index][1]
            if group in self.tables.confusions:
                choose(self.group, group)

    def _show_confusion(self) -> None:
        if self.tables and (confusion := self.tables.confusions.get(self.group.currentData())):
            self.confusion.set_matrix(confusion.names, confusion.counts)


class ComparisonDialog(dialogs.Dialog):
    """Two runs side by side, on the photos that neither learned from."""

    def __init__(
        self, parent: QWidget, context: AppContext, dataset: Dataset, latest: store.StoredModel | None
    ) -> None:
        self.before, self.after = choice_box(_("Before"), {}), choice_box(_("After"), {})
        self.headline, self.table = TextLabel(role="heading", wrap=True), ScoreTable()
        self.scoring = TaskStrip(context.worker(self.table))
        self.grids = [ThumbnailGrid(name, size=128, caption_lines=2) for name in (_("Mended"), _("Broken"))]
        self.tabs = tabbed(_("The photos that changed"), dict.fromkeys(self.grids, ""))
        self.all_button = button(_("Show every label's"), self.table.clearSelection, "link")
        self.tabs.setCornerWidget(self.all_button)
        self._changes = container(row(self.table, self.tabs, spacing=16, grow=self.tabs))
        summary = container(column(self.headline, self.scoring.status, self.scoring, spacing=4))
        body = column(summary, 6, self._changes, None, spacing=4)
        body.setStretchFactor(self._changes, 1000)
        runs = row(TextLabel(_("Before")), self.before, 12, TextLabel(_("After")), self.after, None)
        super().__init__(parent, _("Compare two runs"), runs, body)
        self._context, self._dataset = context, dataset
        self._models: list[store.StoredModel] = []
        self.comparison: RunComparison | None = None
        self._changes.hide()
        self.resize(1100, 640)
        for box in (self.before, self.after):
            box.setSizeAdjustPolicy(box.SizeAdjustPolicy.AdjustToContents)  # It is filled once it shows.
            box.setMinimumWidth(120)  # Or a long name would widen the dialog.
            box.activated.connect(self._compare)
        self.table.itemSelectionChanged.connect(self._show_photos)
        self.finished.connect(self._shut_down)
        self.scoring.worker.latest(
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
        self.headline.clear()
        title = _("Scoring both on the photos that neither learned from")
        self.scoring.run(title, compare, lambda done: self._show(*done))

    def _show(self, comparison: RunComparison, sentence: str) -> None:
        self.comparison = comparison
        self.headline.setText(sentence)
        before, after = (model.card for model in comparison.models)
        self.scoring.status.say(" ".join([*differences(before, after), *comparison.notes]))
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
            return " → ".join(map(class_text, filter(None, comparison.answers(row))))

        titles = (_("Mended ({count:,})"), _("Broken ({count:,})"))
        for tab, rows in enumerate((chosen.mended, chosen.broken)):
            self.grids[tab].set_source(LabelledPhotos(comparison.dataset, rows, answers))
            self.tabs.setTabText(tab, titles[tab].format(count=len(rows)))

    def _shut_down(self) -> None:
        self.scoring.worker.cancel()
        for grid in self.grids:
            grid.shut_down()
