"""The three answers to a suspect."""

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QPushButton, QWidget

from fashion_browser.curation.edits.annotation import EXCLUDED
from fashion_browser.curation.review.open_photo import OpenPhoto
from fashion_browser.translation import _, pgettext
from fashion_browser.ui.widgets import button, named, plain_caption, plain_tooltip, row

_Slot = Callable[[], object]
_LONGEST_REMEDY = 190


class VerdictBar(QWidget):
    def __init__(self, accept: _Slot, keep: _Slot, exclude: _Slot, accept_alike: _Slot) -> None:
        super().__init__()
        self.accept, self.keep = button("", accept, "primary"), button("", keep)
        self.exclude, self.alike = button("", exclude), button("", accept_alike, "link")
        self.setLayout(row(self.accept, self.keep, self.exclude, None, self.alike, 8, spacing=6))

    def show_photo(self, photo: OpenPhoto) -> None:
        offer, waiting, alike = photo.offer, photo.waiting, len(photo.alike)
        _label(self.accept, offer.title if offer else "", "A")
        leaving = (
            _("Skip")
            if waiting and (waiting.adds or waiting.chance is not None)
            else pgettext("a label", "Keep")
        )
        _label(self.keep, leaving if waiting else _("Next"), "K")
        _label(self.exclude, _("Include again") if photo.labels.excluded else _("Exclude"), "X")
        self.accept.setVisible(offer is not None)
        self.exclude.setVisible(not (offer and EXCLUDED in offer.change))
        self.alike.setVisible(alike > 0)
        if waiting and alike:
            self.alike.setText(_("All {count:,} like this").format(count=alike))
            meaning = _("{remedy}, for all {count:,} with this given and suggested label (Shift+A)")
            meaning = meaning.format(remedy=waiting.remedy, count=alike)
            named(self.alike, meaning).setToolTip(plain_tooltip(meaning))


def _label(control: QPushButton, text: str, key: str) -> None:
    short = control.fontMetrics().elidedText(text, Qt.TextElideMode.ElideRight, _LONGEST_REMEDY)
    control.setText(plain_caption(f"{short}  ({key})"))
    named(control, text)
