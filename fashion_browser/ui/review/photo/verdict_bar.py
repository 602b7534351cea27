"""The three answers to a suspect."""

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QPushButton, QWidget

from fashion_browser.curation.audit.findings import Finding
from fashion_browser.curation.edits.annotation import EXCLUDED, Change
from fashion_browser.ui.widgets import button, named, plain_caption, plain_tooltip, row

_Slot = Callable[[], object]
_LONGEST_REMEDY = 190


class VerdictBar(QWidget):
    def __init__(self, accept: _Slot, keep: _Slot, exclude: _Slot, accept_pair: _Slot) -> None:
        super().__init__()
        self.accept, self.keep = button("", accept, "primary"), button("", keep)
        self.exclude, self.pair = button("", exclude), button("", accept_pair, "link")
        self.setLayout(row(self.accept, self.keep, self.exclude, None, self.pair, 8, spacing=6))

    def show_choices(
        self, remedy: str | None, change: Change | None, waiting: Finding | None, excluded: bool, pair: int
    ) -> None:
        _label(self.accept, remedy or "", "A")
        _label(self.keep, "Keep" if waiting else "Next", "K")
        _label(self.exclude, "Include again" if excluded else "Exclude", "X")
        self.accept.setVisible(bool(remedy))
        self.exclude.setVisible(EXCLUDED not in (change or {}))
        self.pair.setVisible(pair > 1)
        if waiting and pair > 1:
            self.pair.setText(f"All {pair:,} like this")
            meaning = (
                f"{waiting.remedy} on all {pair:,} suspects with this given and suggested label (Shift+A)"
            )
            named(self.pair, meaning).setToolTip(plain_tooltip(meaning))


def _label(control: QPushButton, text: str, key: str) -> None:
    short = control.fontMetrics().elidedText(text, Qt.TextElideMode.ElideRight, _LONGEST_REMEDY)
    control.setText(plain_caption(f"{short}  ({key})"))
    named(control, text)
