"""An open dataset: its three views, under a bar with what can be done to the whole."""

from collections.abc import Callable

import numpy as np
from PySide6.QtWidgets import QStackedWidget, QTabBar, QWidget

from fashion_browser.curation.edits.session import ReviewSession
from fashion_browser.ui.context import AppContext
from fashion_browser.ui.controls.error_list import show_errors
from fashion_browser.ui.review.photo.detail import DetailView
from fashion_browser.ui.review.state import OpenReview
from fashion_browser.ui.review.views.charts import ChartsView
from fashion_browser.ui.review.views.photos import PhotosView
from fashion_browser.ui.review.views.suspects import SuspectsView
from fashion_browser.ui.widgets import (
    ElidedLabel,
    button,
    column,
    container,
    counted,
    icon_button,
    named,
    plain_tooltip,
    row,
)

VIEWS = ("Suspects", "Photos", "Charts")
_Slot = Callable[[], object]


class Workbench(QWidget):
    def __init__(self, context: AppContext, session: ReviewSession, export: _Slot, train: _Slot) -> None:
        super().__init__()
        self.review = review = OpenReview(context, session, self)
        self.suspects, self.photos, self.charts = SuspectsView(review), PhotosView(review), ChartsView(review)
        self._views = (self.suspects, self.photos, self.charts)
        self.tabs, self._stack = named(QTabBar(), "Views"), QStackedWidget()
        for title, view in zip(VIEWS, self._views, strict=True):
            self.tabs.addTab(title)
            self._stack.addWidget(view)
        source = session.source
        name, self._summary = ElidedLabel(source.name, "section"), ElidedLabel(role="muted")
        name.setToolTip(plain_tooltip("\n".join((str(source.source or source.name), *source.notes))))
        problems = button(counted(len(source.problems), "bad row"), self._show_problems, "link")
        self._resume = button("Finish checking", review.check, "link")
        self._undo = icon_button("arrow-counter-clockwise", "Undo", review.undo)
        self._redo = icon_button("arrow-clockwise", "Redo", review.redo)
        self.export_button = button("Export…", export, icon="export")
        self.train_button = button("Train on this", train, icon="graduation-cap")
        ends = (self._undo, self._redo, self.export_button, self.train_button)
        bar = row(self.tabs, 16, name, self._summary, problems, self._resume, None, *ends, spacing=6)
        bar.setContentsMargins(10, 5, 10, 5)
        self._progress = container(column(review.progress, margin=8), "bar")
        self.setLayout(column(container(bar, "bar"), self._progress, self._stack, spacing=0))
        problems.setVisible(bool(source.problems))

        self.tabs.currentChanged.connect(self._stack.setCurrentIndex)
        self.tabs.tabBarClicked.connect(self.show_view)
        self.charts.rows_chosen.connect(self._show_rows)
        self.suspects.detail.photo_requested.connect(self._show_photo)
        context.model_changed.connect(self._check_again)
        for signal in (review.edited, review.checking_changed):
            signal.connect(self._describe)
        review.check()

    @property
    def view(self) -> SuspectsView | PhotosView | ChartsView:
        return self._views[self.tabs.currentIndex()]

    @property
    def detail(self) -> DetailView | None:
        return self.view.shown_detail

    def show_view(self, index: int) -> None:
        self.tabs.setCurrentIndex(index)
        self.view.take_keyboard()

    def shut_down(self) -> None:
        self.review.stop()
        self.suspects.list.thumbnails.close()
        for grid in (self.photos.grid, self.photos.detail.neighbours, self.suspects.detail.neighbours):
            grid.shut_down()

    def _check_again(self) -> None:
        self.review.check()

    def _show_rows(self, title: str, rows: np.ndarray) -> None:
        self.show_view(self._views.index(self.photos))
        self.photos.show_rows(title, rows)

    def _show_photo(self, photo: int) -> None:
        self.show_view(self._views.index(self.photos))
        self.photos.open_photo(photo)

    def _show_problems(self) -> None:
        problems = self.review.session.source.problems
        show_errors(
            self,
            "Rows that were skipped, or read in part",
            ((problem.file, str(problem)) for problem in problems),
        )

    def _describe(self) -> None:
        review, session = self.review, self.review.session
        edited = len(session.changes)
        self._summary.setText(counted(len(session.source), "photo") + f" · {edited:,} changed" * bool(edited))
        self._progress.setVisible(review.checking)
        self._resume.setVisible(not (review.checking or review.complete))
        for control, verb, title in (
            (self._undo, "Undo", session.undo_title),
            (self._redo, "Redo", session.redo_title),
        ):
            control.setEnabled(title is not None)
            control.setToolTip(plain_tooltip(f"{verb}: {title}" if title else verb))
