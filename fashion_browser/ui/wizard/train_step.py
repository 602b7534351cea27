"""Step 3: the trainer at work."""

import math
from functools import partial

import pyqtgraph
from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QWidget

from fashion_browser.curation.training import TrainingPlan
from fashion_browser.errors import BackboneMissingError, CancelledError, TrainingError
from fashion_browser.evaluation.outcome import TrainingOutcome, collect_outcome
from fashion_browser.jobs.job import Epoch, Event, Note, Step, TrainingJob
from fashion_browser.jobs.run import JobRunner, locked_folder, log_line, resumable_job
from fashion_browser.translation import _
from fashion_browser.ui import dialogs, theme, widgets
from fashion_browser.ui.page import AppContext, TaskStrip
from fashion_browser.ui.tasks import Task, sentence_for
from fashion_browser.ui.widgets import TextLabel, button, column, container, log_view, row


class Curves(pyqtgraph.PlotWidget):
    """Values against the epoch. The first line takes the accent colour, and the others are dashed."""

    def __init__(self, name: str, *, legend: bool = True) -> None:
        super().__init__(enableMenu=False)
        widgets.named(self, name)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.points: dict[str, dict[int, float]] = {}
        self._epochs, self._with_legend = 1, legend
        plot = self.getPlotItem()
        plot.setMouseEnabled(False, False)
        plot.hideButtons()
        plot.showGrid(y=True, alpha=0.25)
        plot.getAxis("left").enableAutoSIPrefix(False)
        self._legend = plot.addLegend(offset=(-8, 0.01))
        theme.current().changed.connect(self._redraw)
        self._redraw()

    def add_point(self, line: str, epoch: int, epochs: int, value: float) -> None:
        if math.isfinite(value):
            self.points.setdefault(line, {})[epoch] = value
            self._epochs = max(self._epochs, epochs)
            text = _("{line}: {value:.3g} after epoch {epoch} of {epochs}")
            self.setAccessibleDescription(text.format(line=_(line), value=value, epoch=epoch, epochs=epochs))
            self._redraw()

    def reset(self) -> None:
        self.points, self._epochs = {}, 1
        self._redraw()

    def _redraw(self) -> None:
        colours, plot = theme.colours(), self.getPlotItem()
        self.setBackground(colours.raised)
        for side in ("left", "bottom"):
            plot.getAxis(side).setPen(colours.strong_border)
            plot.getAxis(side).setTextPen(colours.muted)
        plot.getAxis("bottom").setTickSpacing(levels=[(max(round(self._epochs / 5), 1), 0)])
        plot.setXRange(1, max(self._epochs, 2))
        plot.clear()
        self._legend.setLabelTextColor(colours.muted)
        self._legend.setVisible(self._with_legend and len(self.points) > 1)
        for number, (line, points) in enumerate(self.points.items()):
            ink = colours.muted if number else colours.accent_text
            style = Qt.PenStyle.DashLine if number else Qt.PenStyle.SolidLine
            look = {"pen": pyqtgraph.mkPen(ink, width=2, style=style), "antialias": True}
            if len(points) < 15:
                look |= {"symbol": "o", "symbolSize": 5, "symbolPen": None, "symbolBrush": ink}
            epochs = sorted(points)
            plot.plot(epochs, [points[epoch] for epoch in epochs], name=_(line), **look)


class TrainStep(QWidget):
    """Runs the trainer. A library has one run at a time, which stays in `folder` until it finishes."""

    changed = Signal()
    found_unfinished = Signal()  # From an earlier start of the program.
    finished = Signal()  # `outcome` holds a model.

    def __init__(self, context: AppContext) -> None:
        super().__init__()
        self._context = context
        self.folder = context.library.folder / "training"
        self.run: JobRunner | None = None
        self.outcome: TrainingOutcome | None = None
        self.resumable = False
        self._stopping = False
        self._unprepared: TrainingPlan | None = None  # Until it is written out, resuming starts from here.
        self.progress, self.log = TaskStrip(context.worker(self)), log_view(_("Training log"))
        self.title, self.status = widgets.ElidedLabel(role="heading"), self.progress.status
        self.stop_button = button(_("Stop"), self.stop, icon="stop")
        self.resume_button = button(_("Resume"), self.resume, "primary", "play")
        self.loss = Curves(_("Loss by epoch"))
        self.validation = Curves(_("Validation by epoch"), legend=False)
        self._metric = TextLabel(_("Validation"), "section")
        charts = row(spacing=12)
        for title, chart in ((TextLabel(_("Loss"), "section"), self.loss), (self._metric, self.validation)):
            charts.addWidget(container(column(title, chart, spacing=4, margin=12), "card"))
        heading = row(column(self.title, self.status, spacing=2), self.stop_button, self.resume_button)
        layout = column(heading, self.progress, charts, self.log, spacing=12, margin=14, grow=self.log)
        layout.setStretchFactor(charts, 2)
        self.setLayout(layout)
        self.progress.worker.latest(lambda task: resumable_job(self.folder), self._offer_unfinished)

    @property
    def running(self) -> bool:
        return self.run is not None

    @property
    def has_run(self) -> bool:
        return bool(self.title.text())

    def start(self, plan: TrainingPlan) -> bool:
        """Starts a run. Returns False where the user would rather keep the unfinished one."""
        text = _("The last run hasn't finished, and can't be resumed once another has started.")
        would_lose_run = self.resumable and self._unprepared is None
        question = _("Give up the unfinished run?")
        if would_lose_run and not dialogs.confirm(self, question, text, _("Start afresh")):
            return False
        self._unprepared = plan
        self.title.setText(_("Training “{name}”", name=plan.job.name))
        for view in (self.loss, self.validation):
            view.reset()
        self.log.clear()
        self.resume()
        return True

    def resume(self) -> None:
        self.run, self.outcome, self.resumable, self._stopping = JobRunner(), None, False, False
        work = partial(self._work, self.run, self._unprepared)
        self.progress.run(_("Getting ready"), work, self._finish, self._fail)
        self._show_state(_("You can go on browsing meanwhile."))

    def stop(self) -> None:
        """Asks the trainer to stop. A second call ends it at once."""
        if self.run:
            (self.run.kill if self._stopping else self.run.stop)()
            self._stopping = True
            self._show_state(_("Stopping, and keeping the best checkpoint…"))

    def shut_down(self) -> None:
        if self.run:
            self.run.kill()

    def _work(self, run: JobRunner, plan: TrainingPlan | None, task: Task) -> TrainingOutcome | None:
        """Prepares and runs the job. Returns None if it was stopped before there was a model."""
        advance = task.stages(self.progress.advance_stage)

        def show(event: Event) -> None:
            if isinstance(event, Step):
                advance(event.stage, event.done, event.total)
            elif isinstance(event, Epoch | Note):
                task.post(self._record, event)

        try:
            with locked_folder(self.folder):
                store = self._context.library.features
                job = plan.prepare(store, run, show) if plan else resumable_job(self.folder)
                if job is None:
                    raise TrainingError(_("The run's files are gone; start it again from the settings."))
                task.post(self._forget_plan)
                advance(_("Starting the trainer"), 0, 0)
                finished = run.train(job, show)
                return collect_outcome(job, finished) if finished.has_model else None
        except CancelledError:
            return None

    def _forget_plan(self) -> None:
        self._unprepared = None

    def _record(self, event: Epoch | Note) -> None:
        self.log.appendPlainText(log_line(event))
        if isinstance(event, Note):
            return
        if self._metric.text() != (metric := _("Validation: {metric}", metric=_(event.metric))):
            # A new stage has its own scale.
            self._metric.setText(metric)
            self.loss.reset()
            self.validation.reset()
        self.loss.add_point(event.curve, event.epoch, event.epochs, event.loss)
        if event.validation is not None:
            self.validation.add_point(event.curve, event.epoch, event.epochs, event.validation)

    def _finish(self, outcome: TrainingOutcome | None) -> None:
        self.outcome = outcome
        if outcome is None:
            self._end(_("Stopped before there was a model. What is done is kept, so it can be resumed."))
            return
        if outcome.stopped:
            self._end(_("Stopped. The best checkpoint so far is in your list of models; use it, or resume."))
        else:
            self._end(_("Finished. The model is in your list of models."), "success", resumable=False)
        self.finished.emit()

    def _fail(self, error: Exception) -> None:
        self._end(_("{cause} The model in use is as it was.", cause=sentence_for(error)), "danger")
        if isinstance(error, BackboneMissingError):
            self._context.report(error)
        elif not self.isVisible():
            see = (_("See why"), lambda: self._context.open_in("train"))
            self._context.notify(_("Training has failed."), see, problem=True)

    def _offer_unfinished(self, job: TrainingJob | None) -> None:
        if job:
            self.title.setText(_("Training “{name}”", name=job.name))
            self._end(
                _("This run didn't finish. Resume it from its last checkpoint, or go back to start another.")
            )
            self.found_unfinished.emit()

    def _end(self, text: str, role: str = "muted", *, resumable: bool = True) -> None:
        self.run, self.resumable = None, resumable
        self._show_state(text, role)

    def _show_state(self, text: str, role: str = "muted") -> None:
        self.status.say(text, role)
        self.stop_button.setText(_("End now") if self._stopping else _("Stop"))
        self.stop_button.setVisible(self.running)
        self.resume_button.setVisible(self.resumable)
        self.changed.emit()
