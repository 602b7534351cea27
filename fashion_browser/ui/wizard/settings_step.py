"""Step 2: how to train, and what that will take."""

import shutil
from functools import partial
from pathlib import Path

from PySide6.QtCore import QTimer, Signal
from PySide6.QtGui import QMouseEvent
from PySide6.QtWidgets import QButtonGroup, QCheckBox, QLineEdit, QRadioButton, QWidget

from fashion_browser.curation.training import (
    FEWEST_LANDMARK_PHOTOS,
    TrainingPlan,
    has_few_landmarks,
    scarce_classes_note,
)
from fashion_browser.datasets.dataset import Dataset
from fashion_browser.datasets.splits import suggest_group
from fashion_browser.errors import BackboneMissingError
from fashion_browser.jobs import trainer
from fashion_browser.jobs.job import AS_IN_THE_PAPER, BACKBONES, LOSSES, TrainingEstimate, TrainingJob
from fashion_browser.jobs.run import JobRunner, new_job
from fashion_browser.translation import N_, _
from fashion_browser.ui import dialogs, theme, widgets
from fashion_browser.ui.datasets import offer_groups
from fashion_browser.ui.page import AppContext, TaskStrip
from fashion_browser.ui.tasks import Task
from fashion_browser.ui.widgets import TextLabel, button, choice_box, choose, column, form, number_box, row
from fashion_browser.wording import describe_duration, describe_size, model_title

_TITLES = {
    "cost-sensitive": N_("Cost-sensitive (w1 + w2)"),
    "bce": N_("Plain BCE"),
    "weighted": N_("BCE, weighted by inverse frequency"),
    "focal": N_("Focal"),
    "w1": N_("w1 alone (rarity)"),
    "w2": N_("w2 alone (difficulty)"),
    "siglip": N_("SigLIP (searches by words too)"),
    "resnet50": N_("ResNet-50"),
    "resnet18": N_("ResNet-18"),
    "vgg16": N_("VGG-16 (the paper's)"),
    "tiny": N_("Tiny (random, only for a trial)"),
}


class Choice(QWidget):
    """A radio button with an explanation, on a card that a click anywhere chooses."""

    def __init__(self, group: QButtonGroup, title: str, text: str) -> None:
        super().__init__()
        theme.set_role(self, "card")
        self.radio = QRadioButton(widgets.plain_caption(title))
        self.radio.setAccessibleDescription(text)
        self.radio.toggled.connect(lambda chosen: theme.set_role(self, "chosen" if chosen else "card"))
        theme.set_role(self.radio, "section")
        group.addButton(self.radio)
        explanation = TextLabel(text, "muted", wrap=True)
        self.setLayout(column(self.radio, row(24, explanation, spacing=0), None, spacing=4, margin=14))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.radio.click()


class TrainerSetup(QWidget):
    """Installs or finds the trainer. It is hidden once there is one."""

    changed = Signal()

    def __init__(self, context: AppContext) -> None:
        super().__init__()
        theme.set_role(self, "banner")
        self.found = False
        if trainer.is_bundled():
            title = _("This copy was built without the trainer")
            text = _("Choose a Python in which Fashion Browser is installed with its “train” extra.")
        else:
            title = _("Training needs PyTorch")
            text = _("It is one download of about {size}. You can go on browsing meanwhile.")
            text = text.format(size=describe_size(trainer.DOWNLOAD_SIZE))
        self.text = TextLabel(text, wrap=True)
        self.install_button = button(_("Install PyTorch"), self.install, "primary", "download-simple")
        self.python_button = button(_("Choose a Python…"), self.choose_python)
        self.log = widgets.log_view(_("Installation log"))
        self.progress = TaskStrip(context.worker(self), _("Cancel"))
        self.progress.controls = self.install_button, self.python_button
        self.log.setFixedHeight(110)
        offer = TextLabel(title, "section"), self.text, row(*self.progress.controls, None)
        self.setLayout(column(*offer, self.progress, self.progress.status, self.log, margin=14))
        self.install_button.setHidden(trainer.is_bundled())
        self.log.hide()
        self.hide()
        self.progress.cancelled.connect(self._find_trainer)
        self._find_trainer()

    @property
    def installing(self) -> bool:
        return not self.progress.isHidden()

    def install(self) -> None:
        def install(task: Task) -> None:
            trainer.install_trainer(partial(task.post, self.log.appendPlainText), lambda: task.cancelled)

        self.log.show()
        self.progress.run(_("Installing PyTorch"), install, self._find_trainer)

    def choose_python(self) -> None:
        if python := dialogs.choose_program(self, _("A Python that has the trainer")):
            title = _("Checking that Python")
            self.progress.run(title, lambda _task: trainer.choose_python(python), self._find_trainer)

    def _find_trainer(self, _result: None = None) -> None:
        self.progress.worker.latest(lambda _task: trainer.find_trainer() is not None, self._show)

    def _show(self, found: bool) -> None:
        self.found = found
        self.progress.end()
        self.setHidden(found)
        self.changed.emit()


_SETTLE_MILLISECONDS = 400


class SettingsStep(QWidget):
    changed = Signal()

    def __init__(self, context: AppContext) -> None:
        super().__init__()
        self._context = context
        self._suggester, self._estimator = context.worker(self), context.worker(self)
        self._dataset: Dataset | None = None
        self._suggested_for: tuple[object, ...] = ()
        self._estimate_run, self._measuring = JobRunner(), False
        self._settle = QTimer(self, singleShot=True, interval=_SETTLE_MILLISECONDS)
        self.setup = TrainerSetup(context)
        modes = QButtonGroup(self)
        text = _("Keeps the backbone as it is, and learns your labels on top. Best for most datasets.")
        self.quick = Choice(modes, _("Quick"), text)
        text = _("Fine-tunes the backbone too. It needs thousands of photos, and is slow without a GPU.")
        self.thorough = Choice(modes, _("Thorough"), text)
        text = _("The published network, on VGG-16. It is less accurate, and can't search by words.")
        self.paper = Choice(modes, _("As in the paper"), text)
        self.quick.radio.setChecked(True)
        self.estimate, self.landmarks = widgets.StatusLabel(), TextLabel(role="muted", wrap=True)
        self.find_classes = QCheckBox(_("Also learn to find your classes in photos that have no boxes"))
        self.find_classes.setChecked(True)
        self.scarce = widgets.StatusLabel()
        self.name = widgets.named(QLineEdit(maxLength=80), _("The model's name"))
        self.group = choice_box(_("Keep together, when splitting"), {})
        self.compare = QCheckBox(_("Also train with plain BCE, to show what the cost-sensitive loss gains"))
        text = _("Where too few photos are held out, score every label by cross-validation")
        self.cross_validate = QCheckBox(text)
        self.cross_validate.setChecked(True)
        self.loss = choice_box(_("Loss"), {name: _(_TITLES.get(name, name)) for name in LOSSES})
        self.backbone = choice_box(_("Backbone"), {name: _(_TITLES.get(name, name)) for name in BACKBONES})
        choose(self.loss, TrainingJob.model_fields["loss"].default)
        self.epochs = number_box(_("Epochs"), maximum=10_000, specialValueText=_("Automatic"))
        self.seed = number_box(_("Seed"), maximum=2**31 - 1)
        self.cache_limit = number_box(_("Feature cache limit"), minimum=1, maximum=100_000, suffix=" GB")
        self.cache_limit.setValue(TrainingJob.model_fields["cache_limit_gb"].default)
        boxes, numbers = (self.loss, self.backbone), (self.epochs, self.seed, self.cache_limit)
        self.advanced = widgets.container(row(form(*boxes), form(*numbers), spacing=24))
        self.advanced_button = button(_("Advanced"), self._toggle_advanced, "quiet", "caret-right")
        self._form = form(self.name, self.group)
        self._lay_out()
        self._follow_model()
        for toggle in (self.thorough.radio, self.compare, self.cross_validate, self.find_classes):
            toggle.toggled.connect(self._take_change)
        for box in boxes:
            box.currentIndexChanged.connect(self._take_change)
        for number in numbers:
            number.valueChanged.connect(self._take_change)
        self.setup.changed.connect(self._take_change)
        self.paper.radio.toggled.connect(self._follow_model)
        self._settle.timeout.connect(self._measure)
        context.model_changed.connect(self._follow_model)

    @property
    def ready(self) -> bool:
        return self._dataset is not None and self.setup.found

    def set_dataset(self, dataset: Dataset | None) -> None:
        self._dataset = dataset
        if dataset is not None:
            self._suggest(dataset)
        self._take_change()

    def set_measuring(self, measuring: bool) -> None:
        """Turns the timing on or off. It takes the processor, so it runs only while this step is shown."""
        if measuring != self._measuring:
            self._measuring = measuring
            self._take_change()

    def plan(self, out: Path) -> TrainingPlan:
        assert self._dataset is not None
        job = new_job(
            out,
            name=self.name.text().strip() or self._dataset.name,
            fine_tune=self.thorough.radio.isChecked(),
            compare_bce=self.compare.isChecked() and self.compare.isEnabled(),
            cross_validate=self.cross_validate.isChecked(),
            finds_classes=self.find_classes.isChecked(),
            backbone_dir=self._context.model.backbone_dir,
            loss=self.loss.currentData(),
            backbone=self.backbone.currentData(),
            epochs=self.epochs.value() or None,
            seed=self.seed.value(),
            cache_limit_gb=self.cache_limit.value(),
        )
        return TrainingPlan(job, self._dataset, self._context.model, self.group.currentData() or None)

    def shut_down(self) -> None:
        self._settle.stop()
        self._estimate_run.kill()

    def _suggest(self, dataset: Dataset) -> None:
        """Suggests a name and a grouping, unless only the dataset's classes or labels have changed."""
        identity = (dataset.source, dataset.name, dataset.options.group_by, *dataset.columns)
        if identity != self._suggested_for:
            self._suggested_for = identity
            self.name.setText(dataset.name)
            offer_groups(self.group, list(dataset.columns), None)
            self._form.setRowVisible(self.group, bool(dataset.columns))
            self._suggester.latest(lambda _task: suggest_group(dataset), partial(choose, self.group))

    def _lay_out(self) -> None:
        self.advanced.hide()
        self.estimate.setMinimumHeight(2 * self.fontMetrics().height())
        heading = TextLabel(_("How should it be trained?"), "heading")
        modes = row(self.quick, self.thorough, self.paper, spacing=12)
        scoring = column(self.cross_validate, self.compare)
        self._finding = widgets.container(column(self.find_classes, self.scarce))
        method = heading, self.setup, modes, self._finding, self.estimate
        details = self._form, scoring, self.landmarks, row(self.advanced_button, None), self.advanced
        content = column(*method, *details, None, spacing=12)
        self.setLayout(column(widgets.scrolling(widgets.centred(content, 820))))

    def _toggle_advanced(self) -> None:
        self.advanced.setVisible(self.advanced.isHidden())
        self.advanced_button.setIcon(theme.icon("caret-right" if self.advanced.isHidden() else "caret-down"))

    def _follow_model(self) -> None:
        """Chooses the backbone of the model in use, unless the paper fixes the backbone and the loss."""
        backbone, as_in_paper = self._context.model.card.backbone.name, self.paper.radio.isChecked()
        default = TrainingJob.model_fields["backbone"].default
        choose(self.backbone, backbone if backbone in BACKBONES else default)
        for field, box in (("backbone", self.backbone), ("loss", self.loss)):
            box.setEnabled(not as_in_paper)
            if as_in_paper:
                choose(box, AS_IN_THE_PAPER[field])
        self._take_change()

    def _take_change(self) -> None:
        self._estimate_run.kill()
        self._estimator.cancel()
        self._settle.stop()
        self.compare.setEnabled(self.loss.currentData() != "bce")
        self.estimate.say("")
        if self._dataset is not None and self._measuring:
            plan = self.plan(Path())
            self.landmarks.setText(_describe_landmarks(plan))
            self._finding.setVisible(plan.can_find)
            is_finding = plan.job.finds_classes and plan.can_find
            self.scarce.say(scarce_classes_note(plan.dataset) if is_finding else "", "warning")
            self.cross_validate.setEnabled(plan.keeps_features)
            if self.setup.found:
                self.estimate.say(_("Timing a few steps on this computer… You needn't wait for it."))
                self._settle.start()
        self.changed.emit()

    def _measure(self) -> None:
        library, plan = self._context.library, self.plan(Path())
        self._estimate_run = run = JobRunner()

        def measure(task: Task) -> None:
            estimate = plan.estimate(library.features, run)
            task.post(self._show_estimate, estimate, shutil.disk_usage(library.folder).free)

        self._estimator.latest(measure, failed=self._fail)

    def _show_estimate(self, estimate: TrainingEstimate, free: int) -> None:
        too_large = estimate.disk_bytes > free
        if too_large:
            text = _("Measured on this computer: {time}, and {size} of disk (only {free} is free).")
        else:
            text = _("Measured on this computer: {time}, and {size} of disk ({free} is free).")
        time, size = describe_duration(estimate.seconds), describe_size(estimate.disk_bytes)
        text = text.format(time=time, size=size, free=describe_size(free))
        if estimate.download_bytes:
            download = _("The backbone is downloaded first, once: {size}.")
            text += " " + download.format(size=describe_size(estimate.download_bytes))
        self.estimate.say(text, "warning" if too_large else "section")

    def _fail(self, error: Exception) -> None:
        self.estimate.show_error(error)
        if isinstance(error, BackboneMissingError):
            self._context.report(error)


def _describe_landmarks(plan: TrainingPlan) -> str:
    if plan.base is None:
        origin = _("Landmarks are learned from the dataset's own.")
    elif not plan.dataset.has_landmarks:
        origin = _("The dataset has no landmarks, so they come from “{name}”.")
    elif has_few_landmarks(plan.dataset):
        origin = _("The dataset has landmarks on fewer than {count} photos, so they come from “{name}”.")
    else:
        origin = _("Each piece's outline and landmarks are found as “{name}” finds them.")
    origin = origin.format(name=plan.base and model_title(plan.base.card.name), count=FEWEST_LANDMARK_PHOTOS)
    terms = dict.fromkeys([*(plan.base.card.terms if plan.base else ()), plan.dataset.terms])
    inherited = _("The new model inherits these terms: {terms}", terms=" ".join(map(_, terms)))
    return f"{origin} {inherited}" if any(terms) else origin
