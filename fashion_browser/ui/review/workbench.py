"""An open dataset: its tabs, under a bar with the actions on the whole."""

from PySide6.QtGui import QAction
from PySide6.QtWidgets import QTabBar, QWidget

from fashion_browser.translation import N_, _
from fashion_browser.ui import widgets
from fashion_browser.ui.dialogs import show_errors
from fashion_browser.ui.forms import Slot, set_working
from fashion_browser.ui.review.detail import DetailView
from fashion_browser.ui.review.grid_tabs import BlanksTab, PhotosTab
from fashion_browser.ui.review.overview_tabs import ChartsTab, MapTab, SplitsTab
from fashion_browser.ui.review.state import OpenReview
from fashion_browser.ui.review.suspects_tab import SuspectsTab
from fashion_browser.ui.review.tab import Tab
from fashion_browser.ui.widgets import ElidedLabel, button, column, container, row
from fashion_browser.wording import photo_count, plural

VIEWS = (N_("Suspects"), N_("Photos"), N_("Charts"), N_("Blanks"), N_("Splits"), N_("Map"))


class Workbench(QWidget):
    def __init__(self, review: OpenReview, export: Slot, train: Slot, *history: QAction) -> None:
        super().__init__()
        self.review = review
        review.setParent(self)
        self.suspects, self.photos, self.charts = SuspectsTab(review), PhotosTab(review), ChartsTab(review)
        self.blanks, self.splits, self.map = BlanksTab(review), SplitsTab(review), MapTab(review)
        self._views = (self.suspects, self.photos, self.charts, self.blanks, self.splits, self.map)
        self.tabs, self._stack = widgets.named(QTabBar(), _("Views")), widgets.stack(*self._views)
        self.tabs.setUsesScrollButtons(False)
        for title, view in zip(VIEWS, self._views, strict=True):
            self.tabs.addTab(_(title))
            view.rows_chosen.connect(lambda wanted: self.show_photos().show_chosen(wanted))
            view.photo_requested.connect(lambda row: self.show_photos().open_row(row))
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
        self._applying = widgets.ProgressStrip(None)
        self._progress = container(column(review.progress, self._applying, margin=8), "bar")
        self.setLayout(column(container(bar, "bar"), self._progress, self._stack, spacing=0))
        problems_button.setVisible(bool(source.problems))

        self.tabs.currentChanged.connect(self._stack.setCurrentIndex)
        self.tabs.tabBarClicked.connect(self.show_view)
        review.context.model_changed.connect(review.check)
        for signal in (review.edited, review.checking_changed):
            signal.connect(self._describe)
        review.check()

    @property
    def view(self) -> Tab:
        return self._views[self.tabs.currentIndex()]

    @property
    def detail(self) -> DetailView | None:
        return self.view.shown_detail

    def show_view(self, index: int) -> None:
        self.tabs.setCurrentIndex(index)
        self.view.take_keyboard()

    def show_photos(self) -> PhotosTab:
        self.show_view(self._views.index(self.photos))
        return self.photos

    def shut_down(self) -> None:
        self.review.stop()
        for view in self._views:
            view.shut_down()

    def _show_problems(self) -> None:
        problems = ((problem.file, str(problem)) for problem in self.review.session.source.problems)
        show_errors(self, _("Rows that were skipped, or read in part"), problems)

    def _describe(self) -> None:
        review, session = self.review, self.review.session
        summary = photo_count(len(session.source.photos))
        if changed := session.relabelled_count:
            summary = _("{photos} · {count:,} changed").format(photos=summary, count=changed)
        self._summary.setText(summary)
        self._progress.setVisible(review.checking or bool(review.applying))
        if bool(review.applying) == self._stack.isEnabled():
            set_working(self._applying, _("Applying the change") if review.applying else None, self._stack)
            if self.isVisible() and not review.applying:
                self.view.take_keyboard()
        self._resume.setVisible(not (review.checking or review.complete))
