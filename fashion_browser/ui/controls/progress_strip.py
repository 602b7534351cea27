"""One line of progress, with time left and a way to cancel."""

from collections.abc import Callable

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QProgressBar, QSizePolicy, QWidget

from fashion_browser.progress import TimeLeft
from fashion_browser.translation import _
from fashion_browser.ui.widgets import ElidedLabel, Label, button, column, named, row
from fashion_browser.wording import describe_duration

_STEPS = 1000  # A progress bar's own range can't count bytes.


class ProgressStrip(QWidget):
    """Hidden until `start`. `advance` is a `Progress`; `amount` words its numbers.

    With a `cancel_text` of None it has no button.
    """

    cancelled = Signal()

    def __init__(self, cancel_text: str | None = "", amount: Callable[[int], str] = "{:,}".format):
        super().__init__()
        self._amount = amount
        self._time_left = TimeLeft()
        self.title, self.detail = ElidedLabel(), Label(role="muted")
        self.bar = named(QProgressBar(), _("Progress"))
        self.bar.setTextVisible(False)
        self.cancel_button = button(cancel_text or _("Cancel"), self.cancelled.emit)
        text_and_bar = column(None, row(self.title, None, self.detail), self.bar, None, spacing=4)
        self.setLayout(row(text_and_bar, self.cancel_button, spacing=14))
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
        self.cancel_button.setVisible(cancel_text is not None)
        self.hide()

    def start(self, title: str) -> None:
        self._time_left = TimeLeft()
        self.title.setText(title)
        self.detail.clear()
        self.bar.setRange(0, 0)
        self.show()

    def advance(self, done: int, total: int, seconds_left: float | None = None) -> None:
        if total <= 1:  # A single step has no progress to show.
            return
        self.bar.setRange(0, _STEPS)
        self.bar.setValue(_STEPS * min(done, total) // total)
        estimate = self._time_left.update(done, total)
        seconds = estimate if seconds_left is None else seconds_left
        text = _("{done} of {total} · {time} left") if seconds and done < total else _("{done} of {total}")
        time = describe_duration(seconds or 0)
        self.detail.setText(text.format(done=self._amount(done), total=self._amount(total), time=time))

    def advance_stage(self, stage: str, done: int, total: int, seconds_left: float | None = None) -> None:
        if stage != self.title.text() or self.isHidden():
            self.start(stage)
        self.advance(done, total, seconds_left)

    def finish(self) -> None:
        self.hide()
