"""What to search an archive for: words, a photo and its piece, and filters."""

from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QLineEdit, QWidget

from fashion_browser.garments import PIECE_KINDS
from fashion_browser.imaging.colours import FAMILIES
from fashion_browser.library.query import Filters, Query
from fashion_browser.translation import _
from fashion_browser.ui import dialogs
from fashion_browser.ui.widgets import button, choice_box, named, plain_caption, row
from fashion_browser.wording import label_title

_LONGEST_NAME = 24


class SearchBar(QWidget):
    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self._photo: Path | bytes | None = None
        self.words, self.tag = named(QLineEdit(), _("Search")), named(QLineEdit(), _("Tag"))
        self.words.setPlaceholderText(_("Describe a garment, or drop a photo"))
        self.tag.setPlaceholderText(_("With the tag"))
        self.tag.setMaximumWidth(150)
        self.piece = choice_box(_("Piece"), {"": _("Any piece"), **{k: label_title(k) for k in PIECE_KINDS}})
        self.colour = choice_box(_("Colour"), {"": _("Any colour"), **{c: label_title(c) for c in FAMILIES}})
        self._choose = button(_("Photo…"), self._choose_photo, icon="image")
        self._drop_photo = button("", lambda: self.set_photo(None), icon="x")
        self._drop_photo.hide()
        for field in (self.words, self.tag):
            field.setClearButtonEnabled(True)
            field.setAcceptDrops(False)
            field.returnPressed.connect(self.changed)
            field.textChanged.connect(lambda text: None if text else self.changed.emit())
        for box in (self.piece, self.colour):
            box.currentIndexChanged.connect(lambda: self.changed.emit())
        self.setLayout(row(self.words, self._choose, self._drop_photo, self.piece, self.colour, self.tag))

    def set_photo(self, photo: Path | bytes | None, name: str = "") -> None:
        self._photo = photo
        short = name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 1]}…"
        self._drop_photo.setText(plain_caption(_("Like {name}").format(name=short)))
        self._drop_photo.setVisible(photo is not None)
        self._choose.setVisible(photo is None)
        self.changed.emit()

    def search(self) -> tuple[Query, Filters, list[str]]:
        """With the names of tags, which only the archive can tell from categories and attributes."""
        kind, colour = self.piece.currentData(), self.colour.currentData()
        by_photo = self._photo is not None
        return (
            Query(self._photo, words=self.words.text(), piece=kind if kind and by_photo else None),
            Filters(
                kinds=frozenset([kind] if kind and not by_photo else []), colours=frozenset({colour} - {""})
            ),
            [self.tag.text()] if self.tag.text().strip() else [],
        )

    def _choose_photo(self) -> None:
        if path := dialogs.choose_file(self, _("Search by a photo")):
            self.set_photo(path, path.name)
