"""The Review page: opening a dataset, its tabs, and the menu entries and keys that act on it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter
from PySide6.QtCore import QMimeData, QObject
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QStackedWidget, QTabBar, QWidget

from fashion_browser.curation.edits.session import ReviewSession
from fashion_browser.curation.opening import DatasetRequest, OpenedDataset, SavedSetup, Setup
from fashion_browser.datasets.options import ReadOptions
from fashion_browser.datasets.splits import choose_group
from fashion_browser.translation import N_, _
from fashion_browser.ui import page, widgets
from fashion_browser.ui.datasets import DatasetOpener, SetupScreen
from fashion_browser.ui.dialogs import show_errors
from fashion_browser.ui.review.detail import DetailView
from fashion_browser.ui.review.dialogs import ExportDialog, OutliningDialog
from fashion_browser.ui.review.grid_tabs import BlanksTab, GridTab, PhotosTab
from fashion_browser.ui.review.overview_tabs import ChartsTab, MapTab, SplitsTab
from fashion_browser.ui.review.state import OpenReview, Tab
from fashion_browser.ui.review.suspects_tab import SuspectsTab
from fashion_browser.ui.tasks import Task, sentence_for
from fashion_browser.ui.widgets import ElidedLabel, Slot, button, column, container, row
from fashion_browser.wording import photo_count, plural

VIEWS = (N_("Suspects"), N_("Photos"), N_("Charts"), N_("Blanks"), N_("Splits"), N_("Map"))
KEYS = (
    (N_("Arrows"), N_("Next or previous photo; with a landmark or a box chosen, move it")),
    (N_("Shift+Arrows"), N_("Move the landmark or the box further")),
    (N_("Ctrl+Arrows"), N_("Resize the chosen box")),
    (N_("Double-click"), N_("On an outline: add a corner")),
    (N_("Alt+click"), N_("On an outline's corner: remove it")),
    (N_("Enter"), N_("Open the photo under the cursor in a grid")),
    (N_("Esc"), N_("Let go of the landmark or the box, or go back to the grid")),
)
_Standard = QKeySequence.StandardKey


class Workbench(QWidget):
    """An open dataset: its tabs, under a bar with the actions on the whole."""

    def __init__(self, review: OpenReview, export: Slot, train: Slot, *history: QAction) -> None:
        super().__init__()
        self.review = review
        review.setParent(self)
        self.suspects, self.photos, self.charts = SuspectsTab(review), PhotosTab(review), ChartsTab(review)
        self.blanks, self.splits, self.map = BlanksTab(review), SplitsTab(review), MapTab(review)
        self._views = (self.suspects, self.photos, self.charts, self.blanks, self.splits, self.map)
        self.tabs, self._stack = widgets.named(QTabBar(), _("Views")), widgets.stack(*self._views)
        self.tabs.setUsesScrollButtons(False)
        for title in VIEWS:
            self.tabs.addTab(_(title))
        source = review.session.source
        name, self._summary = ElidedLabel(source.title, "section"), ElidedLabel(role="muted")
        name.setToolTip(widgets.plain_tooltip("\n".join((str(source.source or source.title), *source.notes))))
        problems = plural("{count} bad row", "{count} bad rows", len(source.problems))
        problems_button = button(problems, self._show_problems, "link")
        self._resume = button(_("Finish checking"), review.check, "link")
        self.export_button = button(_("Export…"), export, icon="export")
        self.train_button = button(_("Train on this"), train, icon="graduation-cap")
        ends = (*map(widgets.action_button, history), self.export_button, self.train_button)
        bar = row(self.tabs, 16, name, self._summary, problems_button, self._resume, None, *ends, spacing=6)
        bar.setContentsMargins(10, 5, 10, 5)
        self._applying = widgets.ProgressStrip()
        self._applying.controls = [self._stack]
        self._progress = container(column(review.progress, self._applying, margin=8), "bar")
        self.setLayout(column(container(bar, "bar"), self._progress, self._stack, spacing=0))
        problems_button.setVisible(bool(source.problems))

        self.tabs.currentChanged.connect(self._stack.setCurrentIndex)
        self.tabs.tabBarClicked.connect(self.show_tab)
        review.rows_chosen.connect(lambda wanted: self.show_photos().show_chosen(wanted))
        review.photo_requested.connect(lambda row: self.show_photos().open_row(row))
        review.context.model_changed.connect(review.check)
        for signal in (review.edited, review.status_changed):
            signal.connect(self._show_status)
        review.check()

    @property
    def view(self) -> Tab:
        return self._views[self.tabs.currentIndex()]

    @property
    def detail(self) -> DetailView | None:
        """The single photo that is shown, if any."""
        return self.view.shown_detail if isinstance(self.view, GridTab | SuspectsTab) else None

    def show_tab(self, index: int) -> None:
        self.tabs.setCurrentIndex(index)
        self.view.take_keyboard()

    def show_photos(self) -> PhotosTab:
        self.show_tab(self._views.index(self.photos))
        return self.photos

    def outline_boxes(self) -> None:
        OutliningDialog(self.review, self).open()

    def _show_problems(self) -> None:
        problems = ((problem.file, str(problem)) for problem in self.review.session.source.problems)
        show_errors(self, _("Rows that were skipped, or read in part"), problems)

    def _show_status(self) -> None:
        review, session = self.review, self.review.session
        summary = photo_count(len(session.source.photos))
        if changed := session.relabelled_count:
            summary = _("{photos} · {count:,} changed", photos=summary, count=changed)
        self._summary.setText(summary)
        self._progress.setVisible(review.checking or bool(review.applying))
        if review.applying and self._stack.isEnabled():
            self._applying.start(_("Applying the change"))
        elif not review.applying and not self._stack.isEnabled():
            self._applying.finish()
            if self.isVisible():
                self.view.take_keyboard()
        self._resume.setVisible(not (review.checking or review.complete))


class ReviewActions(QObject):
    """Menu entries and keys. They are enabled while `screens` shows a workbench, and act on what it shows."""

    def __init__(self, screens: QStackedWidget) -> None:
        super().__init__(screens)
        self._screens = screens
        on_workbench, on_photo = self._on_workbench, self._on_photo
        self.undo = on_workbench(
            _("Undo"), lambda workbench: workbench.review.undo(), _Standard.Undo, "arrow-counter-clockwise"
        )
        self.redo = on_workbench(
            _("Redo"), lambda workbench: workbench.review.redo(), _Standard.Redo, "arrow-clockwise"
        )
        views = [
            on_workbench(_(title), partial(Workbench.show_tab, index=index), str(index + 1))
            for index, title in enumerate(VIEWS)
        ]
        remove = on_photo(_("Delete the box or landmark"), DetailView.remove, None, PhotosTab.delete_boxes)
        self.menus: page.Menus = {
            "edit": [self.undo, self.redo],
            "view": views,
            "search": [
                on_workbench(
                    _("By words"), lambda workbench: workbench.show_photos().start_typing(), _Standard.Find
                ),
                on_workbench(
                    _("Search by a photo"), lambda workbench: workbench.show_photos().search.choose_photo()
                ),
                on_photo(_("Find similar"), DetailView.find_similar, "F", PhotosTab.find_similar),
            ],
            "labels": [
                on_photo(_("Accept the suggestion"), DetailView.accept, "A"),
                on_photo(_("Accept all like this"), DetailView.accept_alike, "Shift+A"),
                on_photo(_("Keep the label"), DetailView.keep, "K"),
                on_photo(_("Confirm the model's labels"), DetailView.confirm, "C", PhotosTab.confirm),
                on_photo(_("Exclude or include"), DetailView.exclude, "X", PhotosTab.exclude),
                None,
                on_photo(_("Type the category"), DetailView.type_category, "L", PhotosTab.type_category),
                on_photo(_("Type an attribute"), DetailView.type_attribute, "T", PhotosTab.type_attribute),
                None,
                on_photo(_("Next photo"), lambda view: view.stepped.emit(1), "N"),
                on_photo(_("Previous photo"), lambda view: view.stepped.emit(-1), "P"),
                on_workbench(
                    _("Check the labels again"), lambda workbench: workbench.review.check(), "Ctrl+R"
                ),
                None,
                on_photo(_("Choose the next box"), lambda view: view.next_box(1), "G"),
                on_photo(_("Choose the previous box"), lambda view: view.next_box(-1), "Shift+G"),
                on_photo(_("Add a box"), DetailView.add_box, "Shift+B"),
                on_photo(_("Redraw the box"), lambda view: view.editor.start_drawing(), "B"),
                remove,
                on_photo(_("Outline it…"), DetailView.outline, "O"),
                on_workbench(_("Turn all boxes into outlines…"), Workbench.outline_boxes),
                None,
                on_photo(_("Choose the next landmark"), lambda view: view.landmarks.step(1), "M"),
                on_photo(_("Choose the previous landmark"), lambda view: view.landmarks.step(-1), "Shift+M"),
                on_photo(_("Mark it hidden or visible"), lambda view: view.editor.toggle_hidden(), "H"),
                on_photo(_("Use the predicted landmarks"), lambda view: view.landmarks.use_predicted()),
            ],
        }
        remove.setShortcuts([QKeySequence("Del"), QKeySequence("Backspace")])
        screens.currentChanged.connect(self._enable)
        self._enable()

    @property
    def _workbench(self) -> Workbench | None:
        screen = self._screens.currentWidget()
        return screen if isinstance(screen, Workbench) else None

    def _enable(self) -> None:
        for action in self.findChildren(QAction):
            action.setEnabled(self._workbench is not None)
        self.name_history()

    def name_history(self) -> None:
        """Names the edits that Undo and Redo would act on."""
        session = self._workbench.review.session if self._workbench else None
        for action, edit, title, bare in (
            (self.undo, session and session.next_undo, _("Undo: {edit}"), _("Undo")),
            (self.redo, session and session.next_redo, _("Redo: {edit}"), _("Redo")),
        ):
            text = title.format(edit=edit.title) if edit else bare
            action.setText(widgets.plain_caption(text))
            action.setToolTip(widgets.plain_tooltip(text))
            action.setEnabled(bool(edit))

    def _on_workbench(
        self, text: str, act: Callable[[Workbench], object], key: page.Shortcut | None = None, icon: str = ""
    ) -> QAction:
        def trigger() -> None:
            if self._workbench and not self._workbench.review.applying:
                act(self._workbench)

        action = page.make_action(self, text, trigger, key, icon)
        action.setAutoRepeat(False)  # A key held too long mustn't decide on photos that nobody has seen.
        return action

    def _on_photo(
        self,
        text: str,
        act: Callable[[DetailView], object],
        key: page.Shortcut | None = None,
        on_selection: Callable[[PhotosTab], object] | None = None,
    ) -> QAction:
        """Returns an action on the photo that is shown or, with `on_selection`, on the selected tiles."""

        def trigger(workbench: Workbench) -> None:
            if workbench.detail:
                act(workbench.detail)
            elif on_selection and workbench.view is workbench.photos:
                on_selection(workbench.photos)

        return self._on_workbench(text, trigger, key)


class ReviewPage(page.Page):
    def __init__(self, context: page.AppContext) -> None:
        super().__init__(context)
        self.workbench: Workbench | None = None
        self._opened = OpenedDataset(DatasetRequest(), None)  # The dataset on the workbench.
        self._first_view = 0
        self._worker = context.worker(self)
        invitation = _(
            "Drop a dataset here: a sheet of labels, COCO, YOLO, Pascal VOC, DeepFashion, or a folder with "
            "one folder a class. Its files are never changed."
        )
        if context.demo:
            invitation += "\n\n" + _("The demo's dataset is drawn, and has errors planted in it.")
        title = _("Find the wrong labels in a dataset")
        self.opener = opener = DatasetOpener(context, "check-square-offset", title, invitation)
        self.setup = SetupScreen(opener, lambda: self._load_edits(self.setup.opened), self._cancel_setup)
        self._stack = widgets.stack(opener, self.setup)
        self.setLayout(column(self._stack))
        self.commands = ReviewActions(self._stack)
        self._openers = opener.make_actions(_("Review my tags"))
        action = partial(page.make_action, self)
        self._reading = action(_("How the dataset is read…"), self.choose_reading)
        self._with_dataset = (
            action(_("Export the corrected dataset…"), self.export, "Ctrl+E"),
            action(_("Train on this"), self.train, "Ctrl+T"),
            action(_("Close the dataset"), self.close_dataset),
        )
        opener.started.connect(self._show_opener)
        opener.opened.connect(self._take_dataset)
        opener.stopped.connect(self._stop_opening)
        self.close_dataset()

    def menus(self) -> page.Menus:
        return {"file": [*self._openers, None, self._reading, *self._with_dataset], **self.commands.menus}

    def keys(self) -> Sequence[tuple[str, str]]:
        return [(_(key), _(meaning)) for key, meaning in KEYS]

    def open(self, subject: Path) -> None:
        self.opener.open(subject)

    def choose_reading(self) -> None:
        if self.workbench and self._opened.guesses:
            guesses = replace(self._opened.guesses, group_by=self.workbench.review.group_by)
            self._show_setup(replace(self._opened, request=self._request, guesses=guesses))

    def export(self) -> None:
        if self.workbench:
            ExportDialog(self, self.workbench.review).open()

    def train(self) -> None:
        if self.workbench:
            edits, group_by = self.workbench.review.session.edits, self.workbench.review.group_by
            self._worker.queue(
                lambda task: choose_group(edits.corrected(), group_by),
                lambda dataset: self.context.open_in("train", dataset),
            )

    def close_dataset(self) -> None:
        self._set_workbench(None)

    def can_drop(self, mime: QMimeData) -> bool:
        is_picture = bool(page.dropped_paths(mime)) or mime.hasImage()
        return page.drops_dataset(mime) or (is_picture and self._stack.currentWidget() is self.workbench)

    def drop(self, mime: QMimeData) -> None:
        if page.drops_dataset(mime):
            self.open(page.dropped_paths(mime)[0])
        elif self.workbench:
            self.workbench.show_photos().show_grid()
            self.workbench.photos.search.take(mime)

    def save_state(self) -> dict[str, Any]:
        if not self.workbench:
            return {}
        source = self._opened.request.source
        return {"source": source and str(source.absolute()), "view": self.workbench.tabs.currentIndex()}

    def restore_state(self, state: dict[str, Any]) -> None:
        if "source" in state:
            # Earlier versions kept the open dataset's options here, and nowhere else.
            options = TypeAdapter(ReadOptions).validate_python(state.get("options", {}))
            source = state["source"] and Path(state["source"])
            self.opener.open(DatasetRequest(source, options, sets_up="options" in state))
            self._first_view = state["view"] if state.get("view") in range(len(VIEWS)) else 0

    def closing_warning(self) -> str | None:
        if self.workbench and self.workbench.review.save_failed:
            return _("The last label edits couldn't be saved, and will be lost.")
        return None

    def shut_down(self) -> None:
        if self.workbench:
            self.workbench.review.close()

    def _show_opener(self) -> None:
        self._first_view = 0
        self._worker.cancel()
        self._stack.setCurrentWidget(self.opener)

    @property
    def _request(self) -> DatasetRequest:
        """The open dataset's request, with the grouping that may since have been chosen under Splits."""
        request = self._opened.request
        return replace(request, options=self.workbench.review.setup.options) if self.workbench else request

    def _take_dataset(self, opened: OpenedDataset) -> None:
        """Opens a dataset on the workbench. A sheet that is new or won't load first shows how it is read."""
        demo = self.context.demo
        is_demo = bool(demo and demo.dataset == opened.request.source)
        is_guessed = opened.is_new and bool(opened.guesses and opened.guesses.columns) and not is_demo
        if is_guessed or opened.dataset is None or self._stack.currentWidget() is self.setup:
            self._show_setup(opened)
        else:
            self._load_edits(opened)
            if opened.problem:
                self.context.notify(opened.problem, (_("Show the set-up"), self.choose_reading), problem=True)

    def _show_setup(self, opened: OpenedDataset) -> None:
        self.setup.show_opened(opened)
        if self._stack.currentWidget() is not self.setup:
            self._stack.setCurrentWidget(self.setup)
            self.setup.accept_button.setFocus()

    def _cancel_setup(self) -> None:
        """Goes back to the open dataset. If the changes were to its set-up, they are taken back."""
        request, library = self._request, self.context.library
        if self.workbench and (source := request.source) and source == self.setup.opened.request.source:
            self._worker.queue(lambda task: SavedSetup(source, library).update(options=request.options))
        self.opener.stop()

    def _load_edits(self, opened: OpenedDataset) -> None:
        """Loads a dataset's edits and set-up on the worker, and then shows it on a new workbench."""
        dataset, source = opened.dataset, opened.request.source
        library, previous = self.context.library, self.workbench and self.workbench.review.session
        assert dataset is not None

        def load(task: Task) -> None:
            if previous:  # The same dataset may be opened again, and must find every edit.
                previous.save()
            saved = SavedSetup(source, library) if source else None
            session = ReviewSession(dataset, library)
            task.post(self._show_review, opened, session, saved, saved.update() if saved else Setup())

        self.setup.accept_button.setEnabled(False)
        self._worker.latest(load, failed=lambda error: self.opener.stop(sentence_for(error)))

    def _show_review(
        self, opened: OpenedDataset, session: ReviewSession, saved: SavedSetup | None, setup: Setup
    ) -> None:
        suggested = opened.guesses.group_by if opened.guesses else None
        review = OpenReview(self.context, session, saved, setup, suggested)
        review.edited.connect(self.commands.name_history)
        workbench = Workbench(review, self.export, self.train, self.commands.undo, self.commands.redo)
        self._opened = opened
        self._set_workbench(workbench)
        workbench.show_tab(self._first_view)
        if session.unplaced:
            notice = plural(
                "{count} edit is about a photo or box that is gone. It is kept in case that returns.",
                "{count} edits are about photos or boxes that are gone. They are kept in case those return.",
                session.unplaced,
            )
            self.context.notify(notice)

    def _set_workbench(self, workbench: Workbench | None) -> None:
        if self.workbench:
            self.workbench.review.close()
            self._stack.removeWidget(self.workbench)
            self.workbench.deleteLater()
        self.workbench = workbench
        if workbench:
            self._stack.addWidget(workbench)
        self._reading.setEnabled(bool(workbench and self._opened.guesses))
        for action in self._with_dataset:
            action.setEnabled(workbench is not None)
        self.opener.reset()
        self._stop_opening()

    def _stop_opening(self, problem: str = "") -> None:
        """Stops opening anything, and shows the dataset that is open, if any."""
        self._worker.cancel()
        self._stack.setCurrentWidget(self.workbench or self.opener)
        if problem and self.workbench:
            self.context.notify(problem, problem=True)
