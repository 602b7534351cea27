"""Step 4: how well the model does on each label, on photos that it didn't learn from."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QGridLayout, QWidget

from fashion_browser.datasets.finding import FindingScores
from fashion_browser.datasets.report import THIRDS, Confusion
from fashion_browser.evaluation.outcome import CURRENT, PLAIN_BCE, RunScores, TrainingOutcome, score_outcome
from fashion_browser.translation import N_, _
from fashion_browser.ui import dialogs, theme
from fashion_browser.ui.charts import ConfusionMatrix, cell_text
from fashion_browser.ui.forms import tabbed
from fashion_browser.ui.grid.view import ThumbnailGrid
from fashion_browser.ui.page import AppContext
from fashion_browser.ui.tasks import Task
from fashion_browser.ui.widgets import TextLabel, button, choice_box, choose, column, container, row
from fashion_browser.ui.wizard.common import LabelledPhotos, name_text
from fashion_browser.ui.wizard.scores import ScoreTable, ScoringSummary
from fashion_browser.wording import label_title, percent

_OTHERS = {PLAIN_BCE: N_("F1,\nplain BCE"), CURRENT: N_("F1,\ncurrent")}
_KINDS = {"categories": N_("Categories"), "attributes": N_("Attributes")}
_THIRDS = (N_("Commonest\nthird"), N_("Middle\nthird"), N_("Rarest\nthird"))


class _Shown(NamedTuple):
    """All that the step shows. It is worked out off the UI thread."""

    scores: RunScores
    headline: str
    detail: str
    rows: list[tuple[object, ...]]
    thirds: list[list[str]]
    confusions: dict[str, Confusion]  # By group.

    @classmethod
    def of(cls, outcome: TrainingOutcome, scores: RunScores) -> "_Shown":
        report, notes = scores.trained, scores.notes
        shown = partial(name_text, report.dataset)
        if (error := outcome.model.card.scores.get("landmark_ne_median")) is not None:
            text = _("On validation photos, a landmark is typically {error:.1%} of the garment's size out.")
            notes.append(text.format(error=error))
        rows: list[tuple[object, ...]] = [(shown(name), group, 0, 0) for name, group in scores.unscored]
        for label, scored in report.rows.items():
            interval = f"{100 * scored.f1_interval[0]:.0f}–{scored.f1_interval[1]:.0%}"
            others = ((same := other.rows.get(label)) and same.f1 for other in scores.others.values())
            shares = scored.precision, scored.recall, scored.f1
            counts = scored.photos, scored.items
            rows.append((shown(scored.name), scored.group, *counts, *shares, interval, *others))
        plain, thirds = scores.others[PLAIN_BCE].thirds if PLAIN_BCE in scores.others else {}, []
        for kind, means in report.thirds.items():
            thirds.append([_(_KINDS[kind]), *map(percent, means.values())])
            if kind in plain:
                thirds.append([_("with plain BCE"), *(percent(plain[kind][third]) for third in THIRDS)])
        confusions = {}
        for group in report.scored_groups:
            confusion = report.confusion(group)
            confusions[group] = replace(confusion, names=tuple(map(shown, confusion.names)))
        return cls(scores, "\n".join(scores.headlines), " ".join(notes), rows, thirds, confusions)


class ThirdsCard(QWidget):
    """The mean F1 along the long tail."""

    def __init__(self) -> None:
        super().__init__()
        theme.set_role(self, "card")
        self._grid = QGridLayout(self)
        self._grid.setContentsMargins(12, 8, 12, 8)
        self._grid.setHorizontalSpacing(14)
        self._grid.setVerticalSpacing(1)
        self.rows: list[list[str]] = []

    def show_rows(self, rows: list[list[str]]) -> None:
        self.rows = rows
        for label in self.findChildren(TextLabel):
            label.hide()
            label.deleteLater()
        ours = set(map(_, _KINDS.values()))
        for line, cells in enumerate([[_("Mean F1"), *map(_, _THIRDS)], *rows]):
            for place, text in enumerate(cells):
                side = Qt.AlignmentFlag.AlignRight if place else Qt.AlignmentFlag.AlignLeft
                label = TextLabel(text, "section" if cells[0] in ours else "muted")
                label.setAlignment(side | Qt.AlignmentFlag.AlignBottom)
                self._grid.addWidget(label, line, place)
        self.setVisible(bool(rows))


class ResultsStep(QWidget):
    def __init__(self, context: AppContext, compare: Callable[[], object]) -> None:
        super().__init__()
        self._context = context
        self._shown: _Shown | None = None
        self.summary, self.thirds = ScoringSummary(context, _("Skip")), ThirdsCard()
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
        summary = column(self.summary, None)
        heading = row(summary, column(self.thirds, None), spacing=16, grow=summary)
        layout = column(heading, self.tabs, None, spacing=4, margin=14)
        layout.setStretchFactor(self.tabs, 1000)
        self.setLayout(layout)
        self.confusion.cell_clicked.connect(self.show_photos)
        self.group.currentIndexChanged.connect(self._show_confusion)
        self.table.itemSelectionChanged.connect(self._follow_table)
        self.table.itemActivated.connect(lambda: self.tabs.setCurrentWidget(self._mistakes))

    @property
    def scores(self) -> RunScores | None:
        return self._shown and self._shown.scores

    def show_outcome(self, outcome: TrainingOutcome) -> None:
        self._shown = None
        self.tabs.hide()
        self.thirds.hide()
        self.summary.headline.setText(_("“{name}” is ready").format(name=outcome.stored.name))
        if not (len(outcome.held_out) or outcome.cross_validated):
            self.summary.end(_("There were too few photos to hold any back, so it can't be scored."))
            return
        current, features = self._context.model, self._context.library.features

        def score(task: Task) -> _Shown:
            return _Shown.of(outcome, score_outcome(outcome, current, features, task.progress))

        self.summary.start(_("Scoring it on photos that it wasn't trained on"), score, self._show)

    def show_photos(self, given: int, predicted: int) -> None:
        if self._shown is None:
            return
        confusion = self._shown.confusions[self.group.currentData()]
        rows, names = confusion.rows_in(given, predicted), confusion.names
        title = cell_text(len(rows), names[given], names[predicted])
        grid = ThumbnailGrid(title, size=160, caption_lines=2)
        grid.set_source(LabelledPhotos(self._shown.scores.trained.dataset, rows))
        dialog = dialogs.Dialog(self, title, TextLabel(title, "heading", wrap=True), grid)
        dialog.finished.connect(grid.shut_down)
        dialog.resize(820, 560)
        dialog.open()

    def _show(self, shown: _Shown) -> None:
        self.summary.headline.setText(shown.headline)
        self.summary.end(shown.detail)
        self.thirds.show_rows(shown.thirds)
        columns = {
            _("Distinct\nitems"): _("Copies, views of one item and photos kept together count as one."),
            _("Precision"): _("Of what the model gave this label, the share that has it."),
            _("Recall"): _("Of what has this label, the share that the model found."),
            _("F1"): _("Precision and recall in one figure."),
            _("Likely\nrange"): _("The 95% interval of F1, which is wide where there are few items."),
        }
        columns |= {_(_OTHERS[name]): _("Shown where it has the same label.") for name in shown.scores.others}
        self.table.show_rows(columns, shown.rows)
        self._show_finding(shown.scores.finding)
        self.group.clear()
        self._shown = shown
        for group in shown.confusions:
            self.group.addItem(label_title(group) if group else _("Categories"), group)
        self.tabs.setVisible(bool(shown.confusions))

    def _show_finding(self, finding: FindingScores | None) -> None:
        columns = {
            _("Precision"): _("Of the boxes that the model drew for this class, the share that is right."),
            _("Recall"): _("Of this class's labelled boxes, the share that the model found by itself."),
            _("F1"): _("Precision and recall in one figure."),
            _("AP"): _("Average precision, as in COCO, where a box must overlap the labelled one by half."),
        }
        classes = finding.classes if finding else []
        self.finding.show_rows(
            columns, [(x.name, "", x.labelled, x.precision, x.recall, x.f1, x.ap50) for x in classes]
        )
        self.tabs.setTabVisible(0, bool(finding))
        self.tabs.setTabText(1, _("Naming a given box") if finding else _("Every label"))
        self.tabs.setCurrentIndex(0 if finding else 1)

    def _follow_table(self) -> None:
        if self._shown and (index := self.table.selected()) is not None:
            group = str(self._shown.rows[index][1])
            if group in self._shown.confusions:
                choose(self.group, group)

    def _show_confusion(self) -> None:
        if self._shown and (confusion := self._shown.confusions.get(self.group.currentData())):
            self.confusion.set_matrix(confusion.names, confusion.counts)
