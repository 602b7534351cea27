"""What the workbench asks of each of its tabs."""

from PySide6.QtCore import Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QWidget

from fashion_browser.ui.review.photo.detail import DetailView
from fashion_browser.ui.review.state import OpenReview


class View(QWidget):
    """Every method is optional."""

    rows_chosen = Signal(object)  # A Filter, for the Photos tab.
    photo_requested = Signal(int)  # A row, to open there.

    def __init__(self, review: OpenReview) -> None:
        super().__init__()
        self._review, self._worker = review, review.context.worker(self)
        for signal in (review.edited, review.audited):
            signal.connect(self._refresh_if_shown)

    @property
    def shown_detail(self) -> DetailView | None:
        return None

    def refresh(self) -> None:
        """Called when the tab is shown, and while it is, after each edit and each audit."""

    def take_keyboard(self) -> None:
        pass

    def shut_down(self) -> None:
        pass

    def showEvent(self, event: QShowEvent) -> None:
        self.refresh()

    def _refresh_if_shown(self) -> None:
        if self.isVisible():
            self.refresh()
