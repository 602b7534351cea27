"""The dialog that compares two runs."""

from functools import partial

from PySide6.QtWidgets import QWidget

from fashion_browser.datasets.dataset import Dataset
from fashion_browser.evaluation.comparison import RunComparison, compare_runs, differences, likeliest_pair
from fashion_browser.inference import store
from fashion_browser.inference.model import Model
from fashion_browser.translation import _
from fashion_browser.ui import dialogs
from fashion_browser.ui.forms import tabbed
from fashion_browser.ui.grid.view import ThumbnailGrid
from fashion_browser.ui.models import origin_of
from fashion_browser.ui.page import AppContext
from fashion_browser.ui.tasks import Task
from fashion_browser.ui.widgets import TextLabel, button, choice_box, column, container, row
from fashion_browser.ui.wizard.common import LabelledPhotos
from fashion_browser.ui.wizard.scores import ScoreTable, ScoringSummary
from fashion_browser.wording import class_text, model_title


class ComparisonDialog(dialogs.Dialog):
    """Two runs side by side, on the photos that neither learned from."""

    def __init__(
        self, parent: QWidget, context: AppContext, dataset: Dataset, latest: store.StoredModel | None
    ) -> None:
        self.before, self.after = choice_box(_("Before"), {}), choice_box(_("After"), {})
        self.summary, self.table = ScoringSummary(context, None), ScoreTable()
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
            return " → ".join(map(class_text, filter(None, comparison.answers(row))))

        titles = (_("Mended ({count:,})"), _("Broken ({count:,})"))
        for tab, rows in enumerate((chosen.mended, chosen.broken)):
            self.grids[tab].set_source(LabelledPhotos(comparison.dataset, rows, answers))
            self.tabs.setTabText(tab, titles[tab].format(count=len(rows)))

    def _shut_down(self) -> None:
        self.summary.worker.cancel()
        for grid in self.grids:
            grid.shut_down()
