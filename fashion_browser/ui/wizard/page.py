"""The Train page: five steps, from labelled photos to a model in use."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import QMimeData
from PySide6.QtWidgets import QButtonGroup, QWidget

from fashion_browser.datasets.dataset import Dataset
from fashion_browser.translation import N_, _, pgettext
from fashion_browser.ui import widgets
from fashion_browser.ui.models import ModelPanel
from fashion_browser.ui.page import AppContext, Menus, Page, dropped_paths, drops_dataset, make_action
from fashion_browser.ui.widgets import IconLabel, Item, button, centred, column, container, row, scrolling
from fashion_browser.ui.wizard.data_step import DataStep
from fashion_browser.ui.wizard.results_step import ComparisonDialog, ResultsStep
from fashion_browser.ui.wizard.settings_step import SettingsStep
from fashion_browser.ui.wizard.train_step import TrainStep

_TITLES = (N_("Data"), N_("Settings"), N_("Train"), N_("Results"), N_("Use it"))
_NEXT_TITLES = (
    N_("Choose the settings"),
    N_("Start training"),
    N_("See the results"),
    N_("Put it to use"),
    N_("Go to Browse"),
)


class TrainPage(Page):
    def __init__(self, context: AppContext) -> None:
        super().__init__(context)
        self.data, self.settings, self.training = DataStep(context), SettingsStep(context), TrainStep(context)
        self.results = ResultsStep(context, self.compare_runs)
        self.model_panel = ModelPanel(context, button(_("All models…"), context.models_wanted.emit))
        self.use = container(column(scrolling(centred(column(None, self.model_panel, None), 640))))
        self._steps = (self.data, self.settings, self.training, self.results, self.use)
        self._stack, group = widgets.stack(*self._steps), QButtonGroup(self)
        self.step_buttons = []
        breadcrumbs: list[Item] = []
        for number, (title, step) in enumerate(zip(_TITLES, self._steps, strict=True), 1):
            tab = widgets.segment_button(group, f"{number}  {_(title)}", partial(self.show_step, step))
            self.step_buttons.append(tab)
            breadcrumbs += [IconLabel("caret-right", 14, "disabled"), tab]
        self.back_button = button(pgettext("a step", "Back"), self.go_back, "quiet")
        self.next_button = button("", self.go_on, "primary")
        buttons = self.back_button, self.next_button
        foot = row(*breadcrumbs[1:], None, *buttons, spacing=6, margin=(14, 9, 14, 9))
        self.setLayout(column(self._stack, container(foot, "foot"), spacing=0))

        action = partial(make_action, self)
        self._back = action(_("Previous step"), self.go_back, "Alt+Left")
        self._next = action(_("Next step"), self.go_on, "Alt+Right")
        self._stop = action(_("Stop training"), self.training.stop, "Ctrl+.")
        self._resume = action(_("Resume training"), self._resume_training)
        self._openers = self.data.opener.make_actions(_("Use my tags as a dataset"))
        self._merge = action(_("Merge or rename classes…"), self.data.classes.merge_selected, "Ctrl+M")
        self._compare = action(_("Compare two runs…"), self.compare_runs)
        self.data.opener.started.connect(lambda: self.show_step(self.data))
        self.data.changed.connect(self._take_dataset)
        self.settings.changed.connect(self._update)
        group_box = self.settings.group
        group_box.activated.connect(lambda: self.data.keep_together(group_box.currentData()))
        self.training.changed.connect(self._update)
        self.training.found_unfinished.connect(self._offer_unfinished)
        self.training.finished.connect(self._take_outcome)
        context.model_changed.connect(self._update)
        self._update()

    @property
    def step(self) -> QWidget:
        return self._steps[self._stack.currentIndex()]

    def show_step(self, step: QWidget) -> None:
        self._stack.setCurrentWidget(step)
        self._update()

    def go_back(self) -> None:
        earlier = [index for index in range(self._stack.currentIndex()) if self._reachable()[index]]
        self.show_step(self._steps[earlier[-1]])

    def go_on(self) -> None:
        if self.step is self.use:
            self.context.open_in("browse")
        elif self.step is not self.settings or self.training.start(self.settings.plan(self.training.folder)):
            self.show_step(self._steps[self._stack.currentIndex() + 1])

    def open(self, subject: Path | Dataset) -> None:
        self.data.open(subject)

    def compare_runs(self) -> None:
        outcome = self.training.outcome
        if dataset := self.data.dataset or (outcome and outcome.held_out):
            ComparisonDialog(self, self.context, dataset, outcome.stored if outcome else None).open()

    def menus(self) -> Menus:
        steps, run = (self._back, self._next), (self._stop, self._resume)
        return {"file": self._openers, "train": [*steps, None, self._merge, None, *run, None, self._compare]}

    def can_drop(self, mime: QMimeData) -> bool:
        return drops_dataset(mime)

    def drop(self, mime: QMimeData) -> None:
        self.open(dropped_paths(mime)[0])

    def closing_warning(self) -> str | None:
        if self.training.running:
            return _("A model is being trained. It stops now, and can be resumed from its last checkpoint.")
        return _("PyTorch is being installed.") if self.settings.setup.installing else None

    def shut_down(self) -> None:
        self.data.shut_down()
        self.settings.shut_down()
        self.training.shut_down()

    def _reachable(self) -> tuple[bool, ...]:
        trained = self.training.outcome is not None
        return (True, self.data.dataset is not None, self.training.has_run, trained, trained)

    def _update(self) -> None:
        index, reachable = self._stack.currentIndex(), self._reachable()
        for tab, enabled in zip(self.step_buttons, reachable, strict=True):
            tab.setEnabled(enabled)
        self.step_buttons[index].setChecked(True)
        can_go_on = self.step is self.use or reachable[index + 1]
        if self.step is self.settings:
            can_go_on = self.settings.ready and not self.training.running
        self.next_button.setText(_(_NEXT_TITLES[index]))
        self.next_button.setVisible(self.step is not self.use or self.model_panel.in_use)
        self.back_button.setVisible(index > 0)
        for control in (self.next_button, self._next):
            control.setEnabled(can_go_on)
        self._back.setEnabled(index > 0)
        self._merge.setEnabled(self.step is self.data and self.data.dataset is not None)
        self._compare.setEnabled(bool(self.data.dataset or self.training.outcome))
        self._stop.setEnabled(self.training.running)
        self._resume.setEnabled(self.training.resumable)
        self.settings.set_measuring(self.step is self.settings and not self.training.running)

    def _take_dataset(self) -> None:
        self.settings.set_dataset(self.data.dataset)
        self._update()

    def _resume_training(self) -> None:
        self.training.resume()
        self.show_step(self.training)

    def _offer_unfinished(self) -> None:
        if self.data.is_empty:
            self.show_step(self.training)

    def _take_outcome(self) -> None:
        if (outcome := self.training.outcome) is None:
            return
        self.results.show_outcome(outcome)
        self.model_panel.show_model(outcome.stored)
        if not outcome.stopped and self.step is self.training:
            self.show_step(self.results)
        if not self.isVisible():
            see = (_("See the results"), lambda: self.context.open_in("train"))
            self.context.notify(_("“{name}” has been trained.", name=outcome.stored.name), see)
