"""Two runs side by side, on the photos that neither learned from."""

from functools import partial

import numpy as np
from PySide6.QtWidgets import QTabWidget, QWidget

from fashion_browser.datasets.dataset import Dataset
from fashion_browser.evaluation.comparison import RunComparison, compare_runs
from fashion_browser.evaluation.runs import differences, likeliest_pair
from fashion_browser.inference import store
from fashion_browser.inference.model import Model
from fashion_browser.translation import _
from fashion_browser.ui import dialogs
from fashion_browser.ui.context import AppContext, sentence_for
from fashion_browser.ui.controls.progress_strip import ProgressStrip
from fashion_browser.ui.grid.view import ThumbnailGrid
from fashion_browser.ui.models.wording import origin_of
from fashion_browser.ui.tasks import Task
from fashion_browser.ui.widgets import Label, StatusLabel, button, choice_box, column, container, named, row
from fashion_browser.ui.wizard.samples import LabelledPhotos
from fashion_browser.ui.wizard.score_table import ScoreTable
from fashion_browser.wording import label_text, model_title


class ComparisonDialog(dialogs.Dialog):
    def __init__(
        self, parent: QWidget, context: AppContext, dataset: Dataset, latest: store.StoredModel | None
    ) -> None:
        self.before, self.after = choice_box(_("Before"), {}), choice_box(_("After"), {})
        self.verdict, self.detail = Label(role="heading", wrap=True), StatusLabel()
        self.progress, self.table = ProgressStrip(None), ScoreTable()
        self.grids = [ThumbnailGrid(name, size=128, caption_lines=2) for name in (_("Mended"), _("Broken"))]
        self.tabs = named(QTabWidget(), _("The photos that changed"))
        self.tabs.tabBar().setAccessibleName(self.tabs.accessibleName())
        for grid in self.grids:
            self.tabs.addTab(grid, "")
        self.all_button = button(_("Show every label's"), self.table.clearSelection, "link")
        self.tabs.setCornerWidget(self.all_button)
        changes = row(self.table, self.tabs, spacing=16)
        changes.setStretchFactor(self.tabs, 1)
        self._changes = container(changes)
        body = column(self.verdict, self.detail, self.progress, 6, self._changes, None, spacing=4)
        body.setStretchFactor(self._changes, 1000)
        runs = row(Label(_("Before")), self.before, 12, Label(_("After")), self.after, None)
        super().__init__(parent, _("Compare two runs"), runs, body)
        self._context, self._dataset, self._worker = context, dataset, context.worker(self)
        self._models: list[store.StoredModel] = []
        self.comparison: RunComparison | None = None
        self._changes.hide()
        self.resize(1100, 640)
        for box in (self.before, self.after):
            box.activated.connect(self._compare)
        self.table.itemSelectionChanged.connect(self._show_photos)
        self.finished.connect(self._shut_down)
        self._worker.latest(
            lambda task: store.list_models(context.first_model_dir), partial(self._offer, latest)
        )

    def _offer(self, latest: store.StoredModel | None, models: list[store.StoredModel]) -> None:
        self._models = models
        for box, place in zip(
            (self.before, self.after), likeliest_pair(models, self._dataset.name, latest), strict=True
        ):
            box.addItems([f"{model_title(model.name)} · {origin_of(model)}" for model in models])
            box.setCurrentIndex(place)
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
        self.verdict.clear()
        self.detail.say("")
        self.progress.start(_("Scoring both on the photos that neither learned from"))
        self._worker.latest(
            compare, lambda done: self._show(*done), failed=self._fail, progress=self.progress.advance
        )

    def _show(self, comparison: RunComparison, sentence: str) -> None:
        self.comparison = comparison
        self.progress.finish()
        self.verdict.setText(sentence)
        before, after = (model.card for model in comparison.models)
        self.detail.say(" ".join([*differences(before, after), *comparison.notes]))
        columns = {
            _("F1\nbefore"): "",
            _("F1\nafter"): "",
            _("Mended"): _("Wrong before, and right now."),
            _("Broken"): _("Right before, and wrong now."),
        }
        self.table.show_rows(
            columns, [(*one[:5], len(one.mended), len(one.broken)) for one in comparison.labels]
        )
        self._changes.show()
        self._show_photos()

    def _show_photos(self) -> None:
        if (comparison := self.comparison) is None:
            return
        place = self.table.selected()
        chosen = comparison if place is None else comparison.labels[place]
        self.all_button.setVisible(place is not None)
        titles = (_("Mended ({count:,})"), _("Broken ({count:,})"))
        for at, rows in enumerate((chosen.mended, chosen.broken)):
            self.grids[at].set_source(_changed_photos(comparison, rows))
            self.tabs.setTabText(at, titles[at].format(count=len(rows)))

    def _fail(self, error: Exception) -> None:
        self.progress.finish()
        self.detail.say(sentence_for(error), "danger")

    def _shut_down(self) -> None:
        self._worker.cancel()
        for grid in self.grids:
            grid.shut_down()


def _changed_photos(comparison: RunComparison, rows: np.ndarray) -> LabelledPhotos:
    def answers(row: int) -> str:
        return " → ".join(map(label_text, filter(None, comparison.answers(row))))

    return LabelledPhotos(comparison.dataset, rows, answers)
