"""The offer to give a photo the tags of the picture that its file used to show."""

from PySide6.QtWidgets import QWidget

from fashion_browser.library.records import KeptAside
from fashion_browser.translation import _
from fashion_browser.ui import theme
from fashion_browser.ui.browse.browse import Browse
from fashion_browser.ui.widgets import Label, button, column, row
from fashion_browser.wording import label_text, listed


class KeptAsideBanner(QWidget):
    def __init__(self, browse: Browse) -> None:
        super().__init__()
        self._browse = browse
        self.text = Label(wrap=True)
        self.give_back = button(_("Give them back"), lambda: browse.edits.give_back(self._kept()), "link")
        self.setLayout(column(self.text, row(self.give_back, None), spacing=2, margin=8))
        theme.set_role(self, "banner")
        self.hide()
        browse.photo.changed.connect(self._follow)
        browse.outline.changed.connect(self._follow)

    def _kept(self) -> list[KeptAside]:
        decoded = self._browse.photo.decoded
        photo = decoded.record.id if decoded and decoded.record else None
        return [kept for kept in self._browse.outline.latest.kept_aside if kept.photo == photo][:1]

    def _follow(self) -> None:
        for kept in (found := self._kept()):
            names = [*map(label_text, kept.tags), *kept.boards]
            text = (
                _("This file has changed, so its tags and boards were kept aside: {names}.")
                if names
                else _("This file has changed, so your work on it was kept aside.")
            )
            self.text.setText(text.format(names=listed(names)))
        self.setVisible(bool(found))
